//! What the study knows of its agent: its charter, a person's instructions, and what it has used.

use serde::{Deserialize, Serialize};

use super::{Instruction, Source, Study, Trial, Turns};
use crate::space::{Bounds, Region};

crate::named!(#[derive(Default)] Role as "role" {
    Full = "full",
    Handoff = "handoff",
    #[default]
    Adaptive = "adaptive",
    Policy = "policy",
    Direct = "direct",
});

/// What the agent may do, and at what cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Charter {
    pub role: Role,
    /// How many experiments it opens with before it hands off, unless that is left to the slots.
    pub opening: Option<usize>,
    pub may_stop: bool,
    pub token_cap: u64,
    pub spend_cap: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Usage {
    /// All input tokens, of which some came from the provider's cache.
    pub input_tokens: u64,
    pub cached_tokens: u64,
    pub output_tokens: u64,
    pub cost: f64,
    pub seconds: f64,
}

impl Charter {
    /// Unless it was set, the opening is whole rounds of the slots, so that none of them stands idle.
    pub fn opening_size(&self, slots: usize) -> usize {
        /// Enough to try rival ideas, and for the engine to take over.
        const USUAL: f64 = 5.0;
        let slots = slots.max(1);
        let rounds = (USUAL / slots as f64).round().max(1.0);
        self.opening.unwrap_or(slots * rounds as usize)
    }
    pub fn covers(&self, usage: &Usage) -> bool {
        usage.input_tokens.saturating_add(usage.output_tokens) < self.token_cap
            && self.spend_cap.is_none_or(|cap| usage.cost < cap)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, more: Self) {
        self.input_tokens = self.input_tokens.saturating_add(more.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(more.cached_tokens);
        self.output_tokens = self.output_tokens.saturating_add(more.output_tokens);
        self.cost += more.cost;
        self.seconds += more.seconds;
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Steering {
    pub instructions: Vec<Instruction>,
    pub usage: Usage,
    pub calls: u64,
    pub has_handed_off: bool,
    /// It has left the rest of the budget to the engine.
    pub has_retired: bool,
    pub turns: Turns,
    /// Why its last turn failed.
    pub trouble: Option<String>,
    /// How many results have come in under its bounds since they were last reopened.
    pub narrowed_results: usize,
    /// Those bounds, and how many trials there were when the engine reopened them.
    pub reopened: Option<(Bounds, usize)>,
    /// Its final report, and how many results that covers.
    pub report: Option<(String, usize)>,
}

impl Study {
    /// An open instruction may be about safety, so it holds everything that has not started.
    pub fn may_start(&self) -> bool {
        self.mode == super::Mode::Active && self.open_instructions().next().is_none()
    }

    /// The agent's own trials, less those that were cancelled before they cost anything.
    pub fn agents_trials(&self) -> impl Iterator<Item = &Trial> {
        let is_own = |trial: &&Trial| trial.source == Source::Agent && trial.costs_budget();
        self.trials.iter().filter(is_own)
    }

    /// The charter of an agent that has not reached a cap.
    pub fn funded_agent(&self) -> Option<&Charter> {
        self.spec
            .agent
            .as_ref()
            .filter(|charter| charter.covers(&self.steering.usage))
    }

    pub fn awaits_approval(&self, trial: &Trial) -> bool {
        self.spec.approval
            && trial.source != Source::Person
            && !trial.approved
            && trial.is_queued()
            && trial.starts() == 0
    }

    /// The trials that were observed or have failed, in the order in which they did.
    pub fn results(&self) -> impl DoubleEndedIterator<Item = &Trial> {
        self.arrivals.iter().map(|&trial| &self[trial])
    }

    /// How many results have come since one last improved an objective by more than `margin` of its
    /// range. A result that the search could not propose now neither counts nor sets a mark.
    pub fn stalled_for(&self, margin: f64) -> usize {
        let objectives = self.modelled_objectives();
        let losses = |trial: &Trial| {
            let metrics = trial
                .measurements()
                .filter(|metrics| self.spec.constraints.hold(metrics))?;
            objectives.losses(metrics)
        };
        let within_reach = self.results().filter(|trial| self.is_within_reach(trial));
        let all: Vec<Option<Vec<f64>>> = within_reach.map(losses).collect();
        let margin_of = |objective: usize| {
            let values = || {
                all.iter()
                    .flatten()
                    .map(|losses| margin * losses[objective])
            };
            values().fold(f64::MIN, f64::max) - values().fold(f64::MAX, f64::min)
        };
        let margins: Vec<f64> = (0..objectives.len()).map(margin_of).collect();
        let matches =
            |old: &[f64], new: &[f64]| (0..new.len()).all(|at| old[at] <= new[at] + margins[at]);

        let mut records: Vec<&[f64]> = Vec::new();
        let mut stalled = 0;
        for losses in &all {
            match losses {
                Some(new) if !records.iter().rev().any(|old| matches(old, new)) => {
                    records.push(new);
                    stalled = 0;
                }
                _ => stalled += 1,
            }
        }
        stalled
    }

    /// How many results without progress make a stall.
    pub fn patience(&self) -> usize {
        (self.spec.space.dimensions() + 4).clamp(8, 24)
    }

    /// After the agent's bounds were reopened, the engine alone chooses for so many more trials.
    pub fn left_to_the_engine(&self) -> usize {
        let reopened = self.steering.reopened.as_ref();
        reopened.map_or(0, |(_, at)| {
            (at + self.patience()).saturating_sub(self.trials.len())
        })
    }

    /// The region that the agent had narrowed to, once the best result has turned up outside it.
    pub fn discredited(&self) -> Option<Region> {
        let region = Region::whole(&self.spec.space)
            .within(&self.steering.reopened.as_ref()?.0)
            .ok()?;
        (!region.contains(&self.best(None)?.config)).then_some(region)
    }
}
