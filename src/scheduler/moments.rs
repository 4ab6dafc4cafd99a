//! The moments at which the agent's judgement is worth a turn, each with the words that name it.

use serde_json::json;

use crate::engine::contradicted;
use crate::space::{Parameter, listed};
use crate::study::{Charter, Role, Source, Status, Study, Trial, Wake};

/// How many results pass between two reviews of a policy, or of narrowed bounds.
const REVIEW: usize = 5;
const FAILURE_RUN: usize = 3;
/// What is not urgent waits for so many new results, so that the engine gets to work.
const REST: usize = 3;
/// A gain below this share of the results' range may well be noise, and does not end a stall.
const STALL_MARGIN: f64 = 0.01;
/// On a single instrument, the last batch is so many experiments.
const SMALLEST_LAST_BATCH: usize = 3;
/// A setting within this share of its range from a bound is at that bound.
const AT_THE_BOUND: f64 = 0.01;

pub(super) struct Cause {
    pub wake: Wake,
    pub words: String,
}

impl Cause {
    pub fn new(wake: Wake, words: impl Into<String>) -> Self {
        Self {
            wake,
            words: words.into(),
        }
    }
}

/// A study while a slot is free.
pub(super) struct Moment<'a> {
    pub study: &'a Study,
    pub charter: &'a Charter,
    pub capacity: usize,
}

impl Moment<'_> {
    /// Why the agent should decide about the free slots, the weightiest first. Empty if it should not.
    pub fn causes(&self) -> Vec<Cause> {
        if self.study.steering.has_retired {
            return Vec::new();
        }
        let causes = match self.charter.role {
            Role::Full | Role::Adaptive if self.study.left_to_the_engine() > 0 => {
                vec![self.reopening()]
            }
            _ if self.study.left_to_the_engine() > 0 => Vec::new(),
            Role::Full | Role::Direct => vec![Some(Cause::new(Wake::Slots, "A slot is free."))],
            Role::Policy => vec![self.policy_review()],
            _ if self.opening_left() > 0 => vec![Some(self.opening())],
            Role::Handoff => Vec::new(),
            Role::Adaptive => self.adaptive(),
        };
        causes.into_iter().flatten().collect()
    }

    fn adaptive(&self) -> Vec<Option<Cause>> {
        let mut causes = vec![
            self.opening_results(),
            self.reopening(),
            self.requested(),
            self.failures(),
            self.last_batch(),
        ];
        let is_awake = causes.iter().any(Option::is_some);
        if is_awake || self.news() >= REST {
            causes.push(self.contradiction());
        }
        // An agent that has named its time is left alone until then, unless something has gone wrong.
        if is_awake || (self.news() >= REST && self.study.steering.turns.requested.is_none()) {
            causes.extend([
                self.surprise(),
                self.stall(),
                self.corner(),
                self.bounds_review(),
            ]);
        }
        causes
    }

    /// How many results have come since its last turn began.
    fn news(&self) -> usize {
        self.study.arrivals.len() - self.study.steering.turns.last().unwrap_or(0)
    }

    fn newest(&self) -> impl Iterator<Item = &Trial> {
        self.study.results().rev().take(self.news())
    }

    /// How many results have come since it was last woken for this cause, if it ever was.
    fn since(&self, wake: Wake) -> Option<usize> {
        Some(self.study.arrivals.len() - self.study.steering.turns.last_for(wake)?)
    }

    fn opening_size(&self) -> usize {
        self.charter.opening_size(self.capacity)
    }

    pub fn opening_left(&self) -> usize {
        if self.study.steering.has_handed_off || self.since(Wake::OpeningResults).is_some() {
            return 0;
        }
        let commits = self.study.agents_trials().count();
        let budget_left = self.study.budget_left().try_into().unwrap_or(usize::MAX);
        self.opening_size().saturating_sub(commits).min(budget_left)
    }

    fn opening(&self) -> Cause {
        let (left, made) = (self.opening_left(), self.study.agents_trials().count());
        let mut words = if made == 0 {
            format!(
                "Open the campaign. The opening lasts {left} experiments; then the engine takes over."
            )
        } else {
            format!("Opening: you have chosen {made} experiments, and {left} are left to choose.")
        };
        if self.charter.role == Role::Adaptive {
            words += " You may commit more at once. While they run, the engine fills each slot that comes free, unless you `wait`.";
        } else if left > 1 {
            words += " You may commit them all now, or as slots come free.";
        }
        Cause::new(Wake::Opening, words)
    }

    fn opening_results(&self) -> Option<Cause> {
        let size = self.opening_size();
        if size == 0 || self.since(Wake::OpeningResults).is_some() {
            return None;
        }
        let own: Vec<&Trial> = self.study.agents_trials().take(size).collect();
        let is_in = if own.is_empty() {
            let is_run_here = |trial: &&Trial| trial.source != Source::Import;
            self.study.results().filter(is_run_here).count() >= size
        } else {
            own.iter().all(|trial| trial.status != Status::Pending)
        };
        is_in.then(|| Cause::new(Wake::OpeningResults, "The opening's results are in."))
    }

    fn reopening(&self) -> Option<Cause> {
        let (bounds, _) = self.study.steering.reopened.as_ref()?;
        if self.since(Wake::Reopened).is_some() {
            return None;
        }
        let words = format!(
            "The search stalled within your bounds, {}, so they were reopened. The engine chooses the next {} experiments; a belief still guides it.",
            json!(bounds),
            self.study.left_to_the_engine()
        );
        Some(Cause::new(Wake::Reopened, words))
    }

    fn requested(&self) -> Option<Cause> {
        let is_due = self.study.arrivals.len() >= self.study.steering.turns.requested?;
        is_due.then(|| Cause::new(Wake::Requested, "You asked to be woken now."))
    }

    fn failures(&self) -> Option<Cause> {
        let failed = self
            .newest()
            .take_while(|trial| trial.status == Status::Failed);
        let mut ids: Vec<_> = failed.map(|trial| trial.id).collect();
        ids.reverse();
        (ids.len() >= FAILURE_RUN).then(|| {
            let words = format!("Trials {} have failed, one after another.", listed(ids));
            Cause::new(Wake::Failures, words)
        })
    }

    fn surprise(&self) -> Option<Cause> {
        let trial = self.newest().find(|trial| trial.is_surprising())?;
        let (metric, low, high) = trial.expected.as_ref()?;
        let words = format!(
            "In trial {}, `{metric}` is far from what the model expected, which was between {} and {}.",
            trial.id, *low as f32, *high as f32
        );
        Some(Cause::new(Wake::Surprise, words))
    }

    fn last_batch(&self) -> Option<Cause> {
        let left = self.study.budget_left();
        let is_last = left <= self.capacity.max(SMALLEST_LAST_BATCH) as u64;
        (is_last && self.news() > 0 && self.since(Wake::LastBatch).is_none()).then(|| {
            let words = format!("This is the last batch: the budget has {left} left, and you may commit them all now.");
            Cause::new(Wake::LastBatch, words)
        })
    }

    fn contradiction(&self) -> Option<Cause> {
        if self.study.spec.belief.is_empty() || self.since(Wake::Contradiction).is_some() {
            return None;
        }
        let names = contradicted(&self.study.task());
        (!names.is_empty()).then(|| {
            let words = format!("The results contradict the belief about {}.", listed(names));
            Cause::new(Wake::Contradiction, words)
        })
    }

    fn stall(&self) -> Option<Cause> {
        let stalled = self.study.stalled_for(STALL_MARGIN);
        // A campaign that has converged stalls for good, so each reminder comes later than the last.
        let interval = self.study.patience().max(stalled / 2);
        let is_due = self
            .since(Wake::Stall)
            .is_none_or(|since| since >= interval);
        (stalled >= self.study.patience() && is_due).then(|| {
            let words = format!(
                "The best has not improved in {stalled} results by as much as {}% of their range.",
                100.0 * STALL_MARGIN
            );
            Cause::new(Wake::Stall, words)
        })
    }

    fn corner(&self) -> Option<Cause> {
        let best = self.study.best(None)?;
        let is_rested = |since: usize| {
            let mut later = self.study.results().rev().take(since);
            since >= 2 * self.study.patience() && later.any(|trial| trial.id == best.id)
        };
        if !self.since(Wake::Corner).is_none_or(is_rested) {
            return None;
        }
        let (space, region) = (&self.study.spec.space, &self.study.domain().focused);
        let point = space.encode(&best.config);
        let is_range = |&axis: &usize| matches!(space.parameter(axis), Parameter::Range(_));
        let ranges: Vec<usize> = space.active_axes(&point).filter(is_range).collect();
        let end = |&axis: &usize| {
            let (lower, upper) = region.limits(axis);
            let (_, side) = [(lower, "lower"), (upper, "upper")]
                .into_iter()
                .find(|(end, _)| (point[axis] - end).abs() <= AT_THE_BOUND * (upper - lower))?;
            (lower < upper).then(|| format!("`{}` at or near its {side} bound", space.name(axis)))
        };
        let ends: Vec<String> = ranges.iter().filter_map(end).collect();
        let is_corner = ends.len() >= ranges.len().clamp(1, 2) && 2 * ends.len() >= ranges.len();
        is_corner.then(|| {
            let words = format!(
                "The best trial, {}, lies in a corner: {}. Has each been tried further in? Only a person can widen the space.",
                best.id,
                listed(ends)
            );
            Cause::new(Wake::Corner, words)
        })
    }

    fn bounds_review(&self) -> Option<Cause> {
        (self.news() >= REVIEW && !self.study.spec.focus.is_empty())
            .then(|| Cause::new(Wake::Review, "Review the bounds that you have narrowed."))
    }

    fn policy_review(&self) -> Option<Cause> {
        let turns = &self.study.steering.turns;
        if turns.requested.is_some() {
            return self.requested();
        }
        (turns.last().is_none() || self.news() >= REVIEW)
            .then(|| Cause::new(Wake::Review, "Review how the engine searches."))
    }
}
