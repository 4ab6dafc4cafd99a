//! The messages and queues of the wire protocol.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::campaign::Label;
use crate::space::Written;
use crate::study::{Job, Outcome, Progress, TrialId};

const VERSION: u64 = 1;
const MAX_BYTES: usize = 2 << 20;
/// An outcome is a result, so it is read up to the most that RabbitMQ carries by default.
const MAX_OUTCOME_BYTES: usize = 16 << 20;

/// The queues of one lab.
#[derive(Clone)]
pub struct Queues(pub Label);

impl Queues {
    /// Heartbeats, which expire.
    pub fn status(&self) -> String {
        format!("labloop.{}.status", self.0)
    }

    /// Results, which wait for the campaign however long it is away.
    pub fn results(&self) -> String {
        format!("labloop.{}.results", self.0)
    }

    pub fn rejected(&self) -> String {
        format!("labloop.{}.rejected", self.0)
    }

    /// Held by the one process that may consume `inbox`.
    pub fn lock(&self, inbox: &str) -> String {
        let prefix = format!("labloop.{}.", self.0);
        format!(
            "{prefix}lock.{}",
            inbox.strip_prefix(&prefix).unwrap_or(inbox)
        )
    }

    pub fn worker(&self, name: &str) -> String {
        format!("labloop.{}.worker.{name}", self.0)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    pub study: Label,
    pub trial: TrialId,
    pub attempt: Label,
}

impl Ticket {
    pub fn of(job: &Job) -> Result<Self> {
        Ok(Self {
            study: job.study.parse()?,
            trial: job.trial,
            attempt: job.attempt.parse()?,
        })
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FromWorker {
    pub worker: Label,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub group: Option<Label>,
    /// The name of its simulator, unless it is a real instrument.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub simulator: Option<Label>,
    #[serde(flatten)]
    pub state: State,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum State {
    Idle,
    Leaving,
    Ready {
        #[serde(flatten)]
        ticket: Ticket,
        token: String,
    },
    Running {
        #[serde(flatten)]
        ticket: Ticket,
        #[serde(default, skip_serializing_if = "Option::is_none")]
        progress: Option<Box<Progress>>,
    },
    Ended {
        #[serde(flatten)]
        ticket: Ticket,
        outcome: Outcome,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ToWorker {
    #[serde(flatten)]
    pub ticket: Ticket,
    #[serde(flatten)]
    pub directive: Directive,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Directive {
    Offer {
        config: Written,
        /// The parameters that the config lacks.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        inactive: Vec<String>,
        confirmed: bool,
        timeout_seconds: Option<f64>,
        /// The metric whose intermediate values matter.
        #[serde(default)]
        objective: Option<String>,
        /// The simulator that it is meant for, in a dry run.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        simulator: Option<String>,
    },
    /// Echoes a recent `ready`, so that a start which waited in the queue is never obeyed.
    Start {
        token: String,
    },
    Abort,
    Stored,
}

pub fn encode(message: &impl Serialize) -> Vec<u8> {
    let mut message = json!(message);
    message["v"] = VERSION.into();
    message.to_string().into_bytes()
}

impl FromWorker {
    /// Within the limit: a curve loses every other point for as long as that takes. All else that
    /// a job may report comes to less.
    pub fn encode(mut self) -> Vec<u8> {
        loop {
            let body = encode(&self);
            let progress = match &mut self.state {
                State::Running { progress, .. }
                | State::Ended {
                    outcome: Outcome { progress, .. },
                    ..
                } => progress,
                _ => return body,
            };
            match progress {
                Some(progress) if body.len() > MAX_BYTES && !progress.curve.is_empty() => {
                    progress.curve = progress.curve.drain(..).skip(1).step_by(2).collect();
                }
                _ => return body,
            }
        }
    }
}

pub fn decode<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    const TOO_LARGE: &str = "it is larger than the limit of 2 MiB, or 16 MiB for an outcome";
    ensure!(body.len() <= MAX_OUTCOME_BYTES, TOO_LARGE);
    let message = serde_json::from_slice::<Value>(body);
    let is_outcome = message
        .as_ref()
        .is_ok_and(|message| message["type"] == "ended");
    ensure!(body.len() <= MAX_BYTES || is_outcome, TOO_LARGE);
    let message = message.context("it is not JSON")?;
    ensure!(
        message["v"] == VERSION,
        "its version `v` is {:.40}, and this labloop speaks {VERSION}",
        message["v"].to_string()
    );
    crate::decode(message).context("it is malformed")
}

#[test]
fn any_message_is_refused_or_survives_being_written_again() {
    let samples = [
        r#"{"v":1,"type":"ended","worker":"a","study":"s","trial":7,"attempt":"b1","outcome":{"ending":"measured","metrics":{"y":0.5},"seconds":4.5,"salvaged":{"z":1}}}"#,
        r#"{"v":1,"type":"running","worker":"a","group":"g","study":"s","trial":1,"attempt":"b","progress":{"curve":[[1,{"y":2}]],"achieved":{"x":1}}}"#,
        r#"{"v":1,"type":"offer","study":"s","trial":1,"attempt":"b","config":{"x":1},"confirmed":false,"timeout_seconds":9.5}"#,
    ];
    crate::fuzz::mutations(&samples, |text| {
        if let Ok(message) = decode::<FromWorker>(text.as_bytes()) {
            assert_eq!(
                encode(&decode::<FromWorker>(&encode(&message)).unwrap()),
                encode(&message)
            );
        }
        assert!(
            decode::<ToWorker>(text.as_bytes()).is_err()
                || decode::<ToWorker>(text.as_bytes())
                    .is_ok_and(|order| !order.ticket.attempt.contains('/'))
        );
    });
}
