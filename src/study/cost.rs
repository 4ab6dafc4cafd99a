//! What trials have cost, and how many more a cost budget will pay for.

use anyhow::{Result, ensure};

use super::{Spec, Status, Study, Trial};
use crate::engine::Spending;
use crate::space::check_name;

/// The cost that labloop measures itself, unless a result has a metric of this name.
pub const SECONDS: &str = "seconds";
/// After so many results without a cost, its name is taken to be wrong. Failures tell none, so more of them may pass.
const MOST_UNPRICED_RESULTS: usize = 3;
const MOST_UNPRICED_TRIALS: usize = 30;

impl Spec {
    pub(super) fn check_cost(&self) -> Result<()> {
        if let Some(metric) = &self.cost {
            check_name("metric", metric)?;
        }
        let Some(budget) = self.cost_budget else {
            return Ok(());
        };
        ensure!(
            self.cost.is_some(),
            "`cost_budget` needs `cost`, the name of a metric or \"{SECONDS}\""
        );
        ensure!(
            budget.is_finite() && budget > 0.0,
            "`cost_budget` must be above 0, not {budget}"
        );
        Ok(())
    }
}

impl Trial {
    /// By its jobs' own clocks, or else from its start to its result.
    fn seconds(&self) -> Option<f64> {
        let outcomes = self
            .attempts
            .iter()
            .filter_map(|attempt| attempt.outcome.as_ref());
        let measured: f64 = outcomes.map(|outcome| outcome.seconds).sum();
        if measured > 0.0 {
            return Some(measured);
        }
        // A trial that was written off may have stood open for days.
        if !matches!(
            self.status,
            Status::Observed | Status::Failed | Status::Stopped
        ) {
            return None;
        }
        let started = self
            .attempts
            .last()
            .and_then(|attempt| attempt.confirmed_at);
        let millis = self
            .closed_at?
            .saturating_sub(started.unwrap_or(self.opened_at));
        (millis > 0).then(|| millis as f64 / 1e3)
    }
}

/// The costs of the trials that count.
struct Ledger {
    known: f64,
    /// The mean of those, once there are any.
    usual: Option<f64>,
    /// How many have none yet, or never told theirs.
    unknown: usize,
}

impl Ledger {
    fn total(&self) -> f64 {
        self.known + self.usual.unwrap_or(0.0) * self.unknown as f64
    }
}

impl Study {
    /// `None` while it is open, or if it never told.
    pub(super) fn cost_of(&self, trial: &Trial) -> Option<f64> {
        let metric = self.spec.cost.as_ref().filter(|_| !trial.is_open())?;
        let reported = trial.all_metrics().find_map(|metrics| metrics.get(metric));
        let measured = || trial.seconds().filter(|_| metric == SECONDS);
        Some(reported.copied().or_else(measured)?.max(0.0))
    }

    fn ledger(&self) -> Option<Ledger> {
        self.spec.cost.as_ref()?;
        let counting = || self.trials.iter().filter(|trial| trial.costs_budget());
        let costs: Vec<f64> = counting().filter_map(|trial| self.cost_of(trial)).collect();
        let known = costs.iter().fold(0.0, |total, cost| total + cost);
        Some(Ledger {
            known,
            usual: (!costs.is_empty()).then(|| known / costs.len() as f64),
            unknown: counting().count() - costs.len(),
        })
    }

    /// A trial without a known cost is charged the mean of the others.
    pub fn spending(&self) -> Option<Spending> {
        Some(Spending {
            spent: self.ledger()?.total(),
            budget: self.spec.cost_budget,
        })
    }

    /// A cost budget limits nothing while no trial has told its cost.
    pub fn check_cost_is_told(&self) -> Result<()> {
        let (Some(metric), Some(_)) = (&self.spec.cost, self.spec.cost_budget) else {
            return Ok(());
        };
        let closed = || {
            self.trials
                .iter()
                .filter(|trial| trial.costs_budget() && !trial.is_open())
        };
        let results = closed()
            .filter(|trial| trial.status == Status::Observed)
            .count();
        let is_early = results < MOST_UNPRICED_RESULTS && closed().count() < MOST_UNPRICED_TRIALS;
        let is_told = closed().any(|trial| self.cost_of(trial).is_some_and(|cost| cost > 0.0));
        ensure!(
            metric == SECONDS || is_early || is_told,
            "no result has the cost `{metric}` above 0, so the cost budget cannot be kept; `observe` it, or name another with `set-budget --cost`"
        );
        Ok(())
    }

    /// How many trials of the usual cost it takes to use up the cost budget.
    pub(super) fn affordable(&self) -> Option<u64> {
        let (budget, ledger) = (self.spec.cost_budget?, self.ledger()?);
        Some(((budget - ledger.total()) / ledger.usual?).ceil() as u64)
    }
}
