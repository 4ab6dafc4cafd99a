//! The facts that a study's log holds. Their JSON is the file format: see `store::FORMAT`.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{
    AttemptId, Filed, Hold, Mode, Opening, Outcome, Patch, RelatedTable, Source, Spec, Status,
    Timestamp, TrialId, Usage, Wake, rfc3339,
};
use crate::engine::{Fits, Metrics};
use crate::space::{Bounds, Written};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Created {
        id: String,
        spec: Box<Spec>,
    },
    Edited {
        edit: Box<Patch>,
        by: Source,
    },
    FileApplied {
        file: Box<Filed>,
    },
    ModeSet {
        mode: Mode,
    },
    /// The study is a dry run: all its results come from this simulator.
    Simulated {
        simulator: String,
    },
    /// The hyperparameters that the next fit starts from.
    Fitted {
        fits: Fits,
    },
    /// Something went wrong that changed no trial, such as a fit that failed.
    Noted {
        note: String,
    },

    /// A related campaign, in place of any of the same name.
    Related(Arc<RelatedTable>),
    Unrelated {
        name: String,
    },

    Opened(Opening),
    Observed {
        trial: TrialId,
        metrics: Metrics,
    },
    /// Part of a result.
    Progressed {
        trial: TrialId,
        metrics: Metrics,
        achieved: Written,
    },
    /// An intermediate value of the first objective.
    Reached {
        trial: TrialId,
        step: f64,
        value: f64,
    },
    Amended {
        trial: TrialId,
        metrics: Metrics,
        achieved: Written,
        reason: String,
    },
    /// What a trial reported early came from an attempt that went wrong, and is kept aside.
    Disowned {
        trial: TrialId,
    },
    Imported(Import),
    /// Any change of status that brings no result.
    Marked {
        trial: TrialId,
        status: Status,
        cause: Option<String>,
    },
    KeptAside {
        trial: TrialId,
        metrics: Metrics,
    },
    /// These trials failed for the set-up's sake. They teach nothing and cost nothing.
    SetupFailed {
        trials: Vec<TrialId>,
        cause: String,
    },

    Offered {
        trial: TrialId,
        attempt: AttemptId,
        slot: String,
        round: Option<AttemptId>,
    },
    Confirmed {
        trial: TrialId,
        attempt: AttemptId,
    },
    /// The job has freed its slot.
    Vacated {
        trial: TrialId,
        attempt: AttemptId,
    },
    Doubted {
        trial: TrialId,
        attempt: AttemptId,
    },
    Recovered {
        trial: TrialId,
        attempt: AttemptId,
    },
    Ended {
        trial: TrialId,
        attempt: AttemptId,
        outcome: Outcome,
    },

    Held {
        slot: String,
        hold: Hold,
    },
    Released {
        slot: String,
    },

    Approved {
        trial: TrialId,
    },
    Rejected {
        trial: TrialId,
        reason: String,
    },
    Instructed {
        text: String,
    },
    Answered {
        instruction: usize,
        answer: String,
    },
    Withdrawn {
        instruction: usize,
    },
    /// One call of the model: what it said, the tools that it called, and the cost.
    Consulted {
        text: String,
        calls: Vec<String>,
        usage: Usage,
    },
    /// The start of one of the agent's turns, with what it is told of the causes.
    Woken {
        wakes: Vec<Wake>,
        cause: String,
    },
    /// The agent wants its next turn after so many more results.
    WakeRequested {
        after: usize,
    },
    /// The end of one of the agent's turns.
    Deliberated {
        wake: String,
        trouble: Option<String>,
    },
    HandedOff {
        for_good: bool,
    },
    /// The search stalled within these bounds of the agent's.
    Reopened {
        bounds: Bounds,
    },
    Reported {
        text: String,
    },
}

/// A result from a table's row.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Import {
    pub trial: TrialId,
    pub row: u64,
    pub config: Written,
    /// The cells that were taken for rounded values, by which the row is known again.
    #[serde(default, skip_serializing_if = "Written::is_empty")]
    pub as_written: Written,
    pub achieved: Written,
    pub metrics: Metrics,
    pub has_failed: bool,
    pub outside: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Counts from 1, without gaps.
    pub seq: u64,
    pub at: Timestamp,
    pub event: Event,
}

impl Record {
    /// One flat object: `seq`, `at`, `event` (the kind) and the event's own fields.
    pub fn view(&self) -> Value {
        let Value::Object(tagged) = json!(self.event) else {
            unreachable!("every event has fields")
        };
        let mut view = Map::from_iter([
            ("seq".into(), json!(self.seq)),
            ("at".into(), json!(rfc3339(self.at))),
        ]);
        for (kind, fields) in tagged {
            view.insert("event".into(), kind.into());
            view.extend(fields.as_object().cloned().unwrap_or_default());
        }
        view.into()
    }
}
