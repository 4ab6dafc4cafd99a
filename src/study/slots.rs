//! What each instrument is doing: the log's part, joined with what only a live `run` knows.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Phase, Record, Study, Timestamp, TrialId};

/// The `run` that holds a study's lease.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Holder {
    pub host: String,
    pub pid: u32,
    pub token: u32,
    pub heartbeat: Timestamp,
    #[serde(flatten)]
    pub live: Live,
}

/// What only a running scheduler knows.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Live {
    pub slots: BTreeMap<String, Presence>,
    /// Why the broker or the cluster takes no work at present.
    #[serde(default)]
    pub waiting_for: Option<String>,
}

/// A running campaign at one moment, for those who follow it.
pub struct Scene<'a> {
    pub study: &'a Study,
    pub slots: &'a [SlotView],
    pub waiting_for: Option<&'a String>,
    /// The events since the last scene, whichever process wrote them.
    pub news: &'a [Record],
}

/// An alert that a hook has not taken yet.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Undelivered {
    pub event: String,
    pub text: String,
    pub hook: String,
    /// Why that hook last failed.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Presence {
    Present,
    /// Its job waits in a cluster's queue.
    Queued,
    Silent,
    /// A simulator where the results are real, or the reverse.
    Unsuited,
}

crate::named!(SlotState as "state" {
    Idle = "idle",
    Queued = "queued",
    Busy = "busy",
    Silent = "silent",
    Held = "held",
    Unused = "unused",
});

#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct SlotView {
    pub name: String,
    pub state: SlotState,
    pub trial_id: Option<TrialId>,
    pub reason: Option<String>,
}

impl Study {
    pub fn slots(&self, presence: &BTreeMap<String, Presence>) -> Vec<SlotView> {
        let unfinished = self
            .attempts()
            .filter(|(_, attempt)| attempt.phase != Phase::Ended && !attempt.released);
        let jobs: BTreeMap<_, _> = unfinished
            .map(|(trial, attempt)| (&attempt.slot, (trial, attempt)))
            .collect();
        let mut names: Vec<&String> = presence
            .keys()
            .chain(self.holds.keys())
            .chain(jobs.keys().copied())
            .collect();
        names.sort_by_key(|name| (name.len(), *name));
        names.dedup();
        let view = |name: &String| {
            let (job, hold) = (jobs.get(name), self.holds.get(name));
            let is_live = job.is_some_and(|(_, attempt)| attempt.is_live());
            let state = match presence.get(name) {
                _ if hold.is_some_and(|hold| hold.until.is_none()) => SlotState::Held,
                Some(Presence::Unsuited) => SlotState::Unused,
                Some(Presence::Silent) => SlotState::Silent,
                None if job.is_some() && !is_live => SlotState::Silent,
                _ if hold.is_some() => SlotState::Held,
                Some(Presence::Queued) if is_live => SlotState::Queued,
                _ if is_live => SlotState::Busy,
                _ => SlotState::Idle,
            };
            let trial_id = job
                .filter(|_| state != SlotState::Idle)
                .map(|(trial, _)| trial.id);
            SlotView {
                name: name.clone(),
                state,
                trial_id,
                reason: match state {
                    SlotState::Unused => {
                        Some("a study never mixes simulated results with others".into())
                    }
                    _ => hold.map(|hold| hold.reason.clone()),
                },
            }
        };
        names.into_iter().map(view).collect()
    }
}
