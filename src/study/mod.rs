//! A study as a fold over its events. Pure: time is an argument, and storage is someone else's job.

mod attempt;
mod cost;
mod curves;
mod domain;
mod draft;
mod event;
mod evidence;
mod filed;
mod fold;

mod instruction;
mod lifecycle;
mod memo;
mod origin;
mod progress;
mod related;
mod setup;
mod slots;
mod spec;
mod start;
mod steering;
mod stopping;
#[cfg(test)]
mod tests;
mod trial;
mod view;
mod wake;

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

pub use attempt::{Attempt, AttemptId, Ending, Job, Outcome, Phase};
pub use domain::Domain;
pub use draft::Draft;
pub use event::{Event, Import, Record};
pub use filed::{Described, Filed, FiledOracle, OracleKind};
pub use fold::Damage;
pub use instruction::Instruction;
pub use lifecycle::{Arrival, MAX_METRICS, check_metrics, recheck_metrics};
use memo::Memo;
pub use origin::SIMULATOR_COLUMN;
pub use progress::Progress;
pub use related::{MAX_RELATED, MAX_RELATED_ROWS, RelatedRow, RelatedTable, RelatedView};
pub use setup::{Patch, Shared, Spec};
pub use slots::{Holder, Live, Presence, Scene, SlotState, SlotView, Undelivered};
pub use spec::{MAX_BUDGET, check_beta, check_budget};
use start::Start;
pub use steering::{Charter, Role, Steering, Usage};
pub use stopping::EarlyStopping;
use trial::Standing;
pub use trial::{Amendment, Opening, Source, Status, Trial, TrialId};
pub use view::TrialView;
pub use wake::{Turns, Wake};

use crate::engine::{Fits, Related, pareto};
use crate::space::Region;

/// Milliseconds since 1970, UTC.
pub type Timestamp = u64;

pub fn rfc3339(at: Timestamp) -> String {
    humantime::format_rfc3339_millis(std::time::UNIX_EPOCH + std::time::Duration::from_millis(at))
        .to_string()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Study {
    pub id: String,
    pub spec: Spec,
    /// In the order of their ids, which count from 1.
    pub trials: Vec<Trial>,
    /// The trials that were observed or have failed, in the order in which they did.
    pub arrivals: Vec<TrialId>,
    pub mode: Mode,
    pub steering: Steering,
    /// Slots that are out of service.
    pub holds: BTreeMap<String, Hold>,
    /// Each slot's failures since its last success or release.
    pub streaks: BTreeMap<String, usize>,
    /// How many trials there were when the oracle's set-up last changed or failed.
    pub setup_start: usize,
    /// The campaign file as it was last applied.
    pub file: Option<Filed>,
    /// The simulator that its results come from, once it is a dry run.
    pub simulator: Option<String>,
    /// Every metric that has been an objective.
    pub past_objectives: Vec<String>,
    /// By name.
    pub related: IndexMap<String, Arc<RelatedTable>>,
    modelled_related: Memo<Vec<Arc<Related>>>,
    starts: Vec<Start>,
    fits: Fits,
    domain: Memo<Arc<Domain>>,
    /// Counts the events, other than new trials, that can make a proposal invalid.
    revision: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    Active,
    Paused,
    Stopped,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Hold {
    pub reason: String,
    /// The silent attempt whose next sign of life ends the hold.
    pub until: Option<AttemptId>,
}

/// What a proposal was computed from. Results do not change it, so they never discard a proposal.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Basis {
    trials: usize,
    revision: u64,
}

impl std::ops::Index<TrialId> for Study {
    type Output = Trial;

    /// A trial that is known to exist. [`Study::trial`] takes an id from outside.
    fn index(&self, id: TrialId) -> &Trial {
        &self.trials[id - 1]
    }
}

impl Study {
    pub fn domain(&self) -> &Domain {
        self.shared_domain()
    }

    fn shared_domain(&self) -> &Arc<Domain> {
        self.domain.get(|| Domain::of_stored(&self.spec).into())
    }

    /// Why labloop itself must not start a trial, if it must not.
    pub fn objection<'a>(&self, trial: &'a Trial) -> Option<&'a str> {
        trial
            .objection
            .get(|| self.domain().objection(&trial.config))
            .as_deref()
    }

    /// Whether the engine could propose a trial's settings now.
    pub fn is_within_reach(&self, trial: &Trial) -> bool {
        self.objection(trial).is_none() && self.domain().focused.contains(&trial.config)
    }

    pub fn next_trial_id(&self) -> TrialId {
        self.trials.len() + 1
    }

    /// The kind of oracle in the campaign file, if the study has one.
    pub fn oracle_kind(&self) -> Option<OracleKind> {
        self.file.as_ref().map(|file| file.oracle.kind)
    }

    pub fn basis(&self) -> Basis {
        Basis {
            trials: self.trials.len(),
            revision: self.revision,
        }
    }

    pub fn trial(&self, id: TrialId) -> Result<&Trial> {
        let trial = self.trials.get(id.wrapping_sub(1));
        trial.with_context(|| {
            format!(
                "there is no trial {id}; the study has {}, which `trials` lists",
                self.trials.len()
            )
        })
    }

    pub fn with_status(&self, status: Status) -> impl DoubleEndedIterator<Item = &Trial> {
        self.trials
            .iter()
            .filter(move |trial| trial.status == status)
    }

    pub fn attempts(&self) -> impl Iterator<Item = (&Trial, &Attempt)> {
        self.trials
            .iter()
            .flat_map(|trial| trial.attempts.iter().map(move |attempt| (trial, attempt)))
    }

    /// The attempts that a run has to wait for.
    pub fn live(&self) -> impl Iterator<Item = (&Trial, &Attempt)> {
        self.attempts().filter(|(_, attempt)| attempt.is_live())
    }

    pub fn job(&self, trial: &Trial, attempt: &Attempt) -> Job {
        Job {
            study: self.id.clone(),
            trial: trial.id,
            attempt: attempt.id.clone(),
            slot: attempt.slot.clone(),
            config: trial.config.written(),
            inactive: trial.config.inactive().cloned().collect(),
            confirmed: attempt.confirmed_at.is_some(),
            objective: Some(self.spec.objectives.leading().0.clone()),
            simulator: self.simulator.clone(),
        }
    }

    /// Whether the oracle, as it is set up now, has ever run an experiment to its end.
    pub fn setup_has_run(&self) -> bool {
        let attempts = self.trials[self.setup_start..]
            .iter()
            .flat_map(|trial| &trial.attempts);
        attempts.filter_map(Attempt::ending).any(|ending| {
            matches!(
                ending,
                Ending::Measured { .. } | Ending::Failed { .. } | Ending::Exceeded { .. }
            )
        })
    }

    pub fn spent(&self) -> u64 {
        self.trials
            .iter()
            .filter(|trial| trial.costs_budget())
            .count() as u64
    }

    /// How many more trials may be opened. Under a cost budget, that is an estimate until it is 0.
    pub fn budget_left(&self) -> u64 {
        self.remaining().unwrap_or(u64::MAX)
    }

    /// The same, unless nothing limits it yet.
    pub fn remaining(&self) -> Option<u64> {
        let trials = self
            .spec
            .budget
            .map(|budget| budget.saturating_sub(self.spent()));
        trials.into_iter().chain(self.affordable()).min()
    }

    /// The observed trials that meet every constraint, with their losses.
    fn successes(&self) -> impl Iterator<Item = (&Trial, Vec<f64>)> {
        let observed = self.with_status(Status::Observed);
        let successes = observed.filter(|trial| self.spec.constraints.hold(&trial.metrics));
        successes.filter_map(|trial| Some((trial, self.spec.objectives.losses(&trial.metrics)?)))
    }

    /// Those of them that lie within the space.
    pub fn feasible(&self) -> impl Iterator<Item = (&Trial, Vec<f64>)> {
        self.successes().filter(|(trial, _)| !trial.is_outside())
    }

    /// The feasible trial with the best first objective; the oldest of equals.
    pub fn best(&self, within: Option<&Region>) -> Option<&Trial> {
        let mut best: Option<(&Trial, f64)> = None;
        for (trial, losses) in self.successes() {
            // The limits come last, since they can be a thousand rules.
            if best.is_none_or(|(_, least)| losses[0] < least)
                && !trial.is_outside()
                && within.is_none_or(|region| region.admits(&trial.config))
            {
                best = Some((trial, losses[0]));
            }
        }
        best.map(|(trial, _)| trial)
    }

    /// The feasible trials that no other beats on every objective, best first objective first.
    pub fn front(&self) -> Vec<&Trial> {
        let (trials, losses): (Vec<_>, Vec<_>) = self.feasible().unzip();
        let ties = |index: usize| {
            (index..trials.len())
                .filter(|&other| losses[other] == losses[index])
                .collect::<Vec<_>>()
        };
        pareto::front(&losses)
            .into_iter()
            .flat_map(ties)
            .map(|index| trials[index])
            .collect()
    }
}
