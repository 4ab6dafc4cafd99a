//! The form in which every interface shows a trial.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::{Amendment, Ending, Source, Status, Trial, TrialId, rfc3339};
use crate::engine::Metrics;
use crate::space::{Config, Partial};

#[derive(Serialize, JsonSchema)]
pub struct TrialView {
    pub trial_id: TrialId,
    status: Status,
    config: Config,
    metrics: Metrics,
    /// The settings that were really reached.
    #[serde(skip_serializing_if = "Partial::is_empty")]
    achieved: Partial,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    amendments: Vec<Amendment>,
    source: Source,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    /// Why it has no result.
    #[serde(skip_serializing_if = "Option::is_none")]
    cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    stderr: Option<String>,
    flags: Vec<&'static str>,
    /// Results that contradict how it was closed. They train nothing.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    kept_aside: Vec<Metrics>,
    /// The last intermediate value that was logged, until it has a result.
    #[serde(skip_serializing_if = "Option::is_none")]
    progress: Option<Reached>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slot: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    attempts: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    seconds: Option<f64>,
    opened_at: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    closed_at: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Reached {
    step: f64,
    value: f64,
}

impl From<&Trial> for TrialView {
    fn from(trial: &Trial) -> Self {
        let flags = [
            ("late", trial.late),
            ("conflict", !trial.kept_aside.is_empty()),
            ("amended", !trial.amendments.is_empty()),
            ("outside_space", trial.is_outside()),
        ];
        let last = trial.attempts.last();
        let outcome = last.and_then(|attempt| attempt.outcome.as_ref());
        let reached = trial
            .curve
            .last()
            .filter(|_| trial.status != Status::Observed);
        Self {
            trial_id: trial.id,
            status: trial.status,
            config: trial.config.clone(),
            metrics: trial.metrics.clone(),
            achieved: trial.achieved.clone(),
            amendments: trial.amendments.clone(),
            source: trial.source,
            reason: trial.reason.clone(),
            cause: trial.cause.clone(),
            stderr: outcome.and_then(|outcome| match &outcome.ending {
                Ending::Failed { stderr, .. } if !stderr.is_empty() => Some(stderr.clone()),
                _ => None,
            }),
            flags: flags
                .into_iter()
                .filter_map(|(flag, is_set)| is_set.then_some(flag))
                .collect(),
            kept_aside: trial.kept_aside.clone(),
            progress: reached.map(|&(step, value)| Reached { step, value }),
            slot: last.map(|attempt| attempt.slot.clone()),
            attempts: last.map(|_| trial.starts()),
            seconds: outcome.map(|outcome| outcome.seconds),
            opened_at: rfc3339(trial.opened_at),
            closed_at: trial.closed_at.map(rfc3339),
        }
    }
}

impl Trial {
    pub fn view(&self) -> Value {
        json!(TrialView::from(self))
    }
}
