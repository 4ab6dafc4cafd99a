//! One try at running a trial on a slot.
//!
//! ```text
//! offered ──confirmed──▶ running ◀──recovered / doubted──▶ silent
//!    └──────────────────────┴──────────ended─────────────────┴──▶ ended
//! ```

use serde::{Deserialize, Serialize};

use super::{Timestamp, TrialId};
use crate::engine::Metrics;
use crate::space::Written;

/// Random, so that an old result can never be taken for a new attempt's.
pub type AttemptId = String;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Phase {
    Offered,
    Running,
    Silent,
    Ended,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Attempt {
    pub id: AttemptId,
    pub slot: String,
    pub phase: Phase,
    /// The first attempt of its group's round, or its own id.
    pub round: AttemptId,
    /// It has freed its slot, and may still run.
    pub released: bool,
    pub confirmed_at: Option<Timestamp>,
    pub ended_at: Option<Timestamp>,
    pub outcome: Option<Outcome>,
}

impl Attempt {
    pub fn is_live(&self) -> bool {
        matches!(self.phase, Phase::Offered | Phase::Running)
    }

    pub fn holds_slot(&self) -> bool {
        self.is_live() && !self.released
    }

    pub fn ending(&self) -> Option<&Ending> {
        self.outcome.as_ref().map(|outcome| &outcome.ending)
    }

    pub fn may_have_run(&self) -> bool {
        self.confirmed_at.is_some()
            && !matches!(
                self.ending(),
                Some(Ending::Withdrawn | Ending::CannotStart { .. })
            )
    }
}

/// An attempt as an oracle sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Job {
    pub study: String,
    pub trial: TrialId,
    pub attempt: AttemptId,
    pub slot: String,
    pub config: Written,
    /// The parameters that the config lacks, since their `when` does not hold.
    #[serde(default)]
    pub inactive: Vec<String>,
    /// Its start was allowed before, so an oracle that has no trace of it must not run it.
    pub confirmed: bool,
    /// The metric whose intermediate values matter.
    #[serde(default)]
    pub objective: Option<String>,
    /// The simulator that is to run it, in a dry run.
    #[serde(default)]
    pub simulator: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub ending: Ending,
    /// Run time, without any time in a queue.
    #[serde(default)]
    pub seconds: f64,
    /// Why the instrument may still be running: its job was killed, and no cleanup succeeded.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unclean: Option<String>,
    /// Metrics that a job printed although it did not end well.
    #[serde(
        default,
        deserialize_with = "salvaged",
        skip_serializing_if = "Option::is_none"
    )]
    pub salvaged: Option<Metrics>,
    /// What it said on the way. The study keeps this in events of its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub progress: Option<Box<super::Progress>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "ending", rename_all = "snake_case")]
pub enum Ending {
    Measured {
        #[serde(deserialize_with = "measured")]
        metrics: Metrics,
    },
    /// The experiment failed, which teaches where experiments fail.
    Failed {
        reason: String,
        #[serde(default)]
        stderr: String,
    },
    /// It ran out of time or memory, which teaches the same.
    Exceeded {
        reason: String,
    },
    /// The instrument is at fault.
    Fault {
        reason: String,
    },
    CannotStart {
        reason: String,
    },
    /// It was ended from outside, as by pre-emption or a shutdown.
    Interrupted {
        reason: String,
    },
    /// It was started, and left neither a process nor a result.
    Vanished,
    /// It was ended on request.
    Aborted,
    /// It never started, and now never will.
    Withdrawn,
}

/// Reads metrics from another program, to which `null` is one that was not measured.
pub(super) fn measured<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Metrics, D::Error> {
    let written = indexmap::IndexMap::<String, Option<f64>>::deserialize(source)?;
    Ok(written
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?)))
        .collect())
}

#[derive(Deserialize)]
pub(super) struct Measured(#[serde(deserialize_with = "measured")] pub Metrics);

fn salvaged<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Option<Metrics>, D::Error> {
    Ok(Option::<Measured>::deserialize(source)?.map(|metrics| metrics.0))
}

impl From<Ending> for Outcome {
    fn from(ending: Ending) -> Self {
        Self {
            ending,
            seconds: 0.0,
            unclean: None,
            salvaged: None,
            progress: None,
        }
    }
}

impl Outcome {
    /// An outcome from another program, held to the same limits as a job's last line.
    pub fn checked(mut self) -> Self {
        let fault = |metrics: &Metrics| super::recheck_metrics(metrics).err();
        self.salvaged = self.salvaged.filter(|metrics| fault(metrics).is_none());
        if let Ending::Measured { metrics } = &self.ending
            && let Some(error) = fault(metrics)
        {
            self.ending = Ending::failed(error);
        }
        self
    }
}

impl Ending {
    pub fn failed(reason: impl ToString) -> Self {
        Self::Failed {
            reason: reason.to_string(),
            stderr: String::new(),
        }
    }
}
