//! One experiment, from the choice of its settings to its result.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Attempt, Domain, Ending, Memo, Timestamp};
use crate::engine::{Expectation, Metrics};
use crate::space::{Config, Partial, Space, Written};

pub type TrialId = usize;

crate::named!(Status as "status" {
    Pending = "pending",
    Observed = "observed",
    Failed = "failed",
    /// It was started, and nobody knows how it ended.
    InDoubt = "in_doubt",
    Lost = "lost",
    Cancelled = "cancelled",
    /// Early, for being behind.
    Stopped = "stopped",
    Retracted = "retracted",
});

crate::named!(
    /// Who chose a trial's settings.
    Source as "source" {
        Engine = "engine",
        Person = "person",
        Agent = "agent",
        Import = "import",
    }
);

impl Status {
    pub fn makes_a_result_late(self) -> bool {
        matches!(
            self,
            Self::InDoubt | Self::Lost | Self::Cancelled | Self::Stopped
        )
    }
}

/// What is known of a trial when it is opened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Opening {
    pub trial: TrialId,
    pub config: Written,
    pub source: Source,
    /// Why these settings: the engine's method, or its author's words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,

    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub expected: Option<Expectation>,
    /// Whether `run` is to start it.
    pub dispatch: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Trial {
    pub id: TrialId,
    pub config: Config,
    pub source: Source,
    pub reason: Option<String>,
    pub expected: Option<Expectation>,
    pub approved: bool,
    pub rejected: bool,
    pub dispatch: bool,
    pub status: Status,
    /// Why it failed, was lost or cancelled, or is in doubt.
    pub cause: Option<String>,
    pub metrics: Metrics,
    /// The settings that were really reached, where they are known.
    pub achieved: Partial,
    /// The cells of its imported row that were taken for rounded values.
    pub as_written: Partial,
    pub amendments: Vec<Amendment>,
    /// Some of the first objective's intermediate values, by ascending step.
    pub curve: Vec<(f64, f64)>,
    pub(super) standing: Standing,
    /// Its result came after it was closed or doubted.
    pub late: bool,
    /// Results that came after it was closed, and were not adopted.
    pub kept_aside: Vec<Metrics>,
    /// It failed for the set-up's sake, and is treated as never started.
    pub void: bool,
    pub attempts: Vec<Attempt>,
    /// The settings that it ran with and that a narrower `when` has since made inactive.
    shelved: Partial,
    pub opened_at: Timestamp,
    pub closed_at: Option<Timestamp>,
    /// See [`Study::objection`](super::Study::objection).
    pub(super) objection: Memo<Option<String>>,
}

/// How it is known whether a trial lies outside.
#[derive(Clone, Debug)]
pub(super) enum Standing {
    Logged {
        is_outside: bool,
    },
    /// The limits have changed since. Testing every trial at once would slow each verb's start.
    Under(Arc<Domain>, Memo<bool>),
}

/// It follows from the trial's config and the study's spec, which are compared themselves.
impl PartialEq for Standing {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Amendment {
    pub was: Metrics,
    #[serde(skip_serializing_if = "Partial::is_empty")]
    pub was_achieved: Partial,
    pub reason: String,
}

impl Trial {
    pub(super) fn new(opening: Opening, space: &Space, opened_at: Timestamp) -> Self {
        let Opening {
            trial: id,
            config,
            source,
            reason,
            expected,
            dispatch,
        } = opening;
        Self {
            id,
            config: space.restored(&config),
            source,
            reason,
            expected,
            dispatch,
            opened_at,
            approved: false,
            rejected: false,
            status: Status::Pending,
            cause: None,
            metrics: Metrics::new(),
            achieved: Partial::new(),
            as_written: Partial::new(),
            shelved: Partial::new(),
            objection: Memo::default(),
            amendments: Vec::new(),
            curve: Vec::new(),
            standing: Standing::Logged { is_outside: false },
            late: false,
            kept_aside: Vec::new(),
            void: false,
            attempts: Vec::new(),
            closed_at: None,
        }
    }

    /// Its config in a space that succeeds its own, with `so_far` for what it never had.
    pub(super) fn config_in(&self, space: &Space, so_far: &Partial) -> Config {
        if self.shelved.is_empty() {
            return space.adopted(&self.config, so_far);
        }
        let mut known = so_far.clone();
        known.extend(self.shelved.clone());
        space.adopted(&self.config, &known)
    }

    pub(super) fn move_to(&mut self, space: &Space, so_far: &Partial) {
        let moved = self.config_in(space, so_far);
        self.shelved.extend(self.config.lost_in(&moved));
        self.config = moved;
    }

    /// Whether it lies outside the space or its rules, as they are now.
    pub fn is_outside(&self) -> bool {
        match &self.standing {
            Standing::Logged { is_outside } => *is_outside,
            Standing::Under(domain, memo) => *memo.get(|| domain.is_outside(&self.config)),
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.status, Status::Pending | Status::InDoubt)
    }

    /// Whether an oracle has brought a result, as opposed to a person.
    pub fn was_measured(&self) -> bool {
        self.attempts
            .iter()
            .any(|attempt| matches!(attempt.ending(), Some(Ending::Measured { .. })))
    }

    /// Its metrics, and then each set that was replaced or kept aside.
    pub fn all_metrics(&self) -> impl Iterator<Item = &Metrics> {
        let replaced = self.amendments.iter().map(|amendment| &amendment.was);
        [&self.metrics]
            .into_iter()
            .chain(replaced)
            .chain(&self.kept_aside)
    }

    pub fn is_surprising(&self) -> bool {
        self.expected.as_ref().is_some_and(|(metric, low, high)| {
            self.measurements()
                .and_then(|metrics| metrics.get(metric))
                .is_some_and(|value| !(low..=high).contains(&value))
        })
    }

    /// Whether it waits for a slot.
    pub fn is_queued(&self) -> bool {
        self.status == Status::Pending
            && self.dispatch
            && !self.attempts.iter().any(Attempt::is_live)
    }

    /// How many of its attempts may have touched an instrument.
    pub fn starts(&self) -> usize {
        self.attempts
            .iter()
            .filter(|attempt| attempt.may_have_run())
            .count()
    }

    pub fn costs_budget(&self) -> bool {
        self.source != Source::Import
            && (self.status != Status::Cancelled || (!self.void && self.starts() > 0))
    }
}
