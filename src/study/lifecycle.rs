//! The steps of a trial's life that people, the agent and the scheduler have in common.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use super::{Draft, Event, Opening, Patch, Source, Status, TrialId};
use crate::engine::{Metrics, Proposal, Proposals, START};
use crate::space::{Config, Space, Written, check_name};

pub const MAX_METRICS: usize = 1000;

/// Reads metrics from outside. Nothing but a finite number is ever stored as one.
pub fn check_metrics(written: &Map<String, Value>) -> Result<Metrics> {
    ensure!(
        written.len() <= MAX_METRICS,
        "{} metrics are more than the limit of {MAX_METRICS}",
        written.len()
    );
    let check = |(metric, value): (&String, &Value)| {
        check_name("metric", metric)?;
        let shown = || value.to_string().chars().take(80).collect::<String>();
        let number = value
            .as_f64()
            .with_context(|| format!("`{metric}` is {}, not a finite number", shown()))?;
        Ok((metric.clone(), number))
    };
    written.iter().map(check).collect()
}

/// Holds metrics that another program has parsed to the same limits.
pub fn recheck_metrics(metrics: &Metrics) -> Result<Metrics> {
    check_metrics(
        &metrics
            .iter()
            .map(|(name, &value)| (name.clone(), value.into()))
            .collect(),
    )
}

/// What became of a result.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Arrival {
    OnTime,
    Late,
    /// The study had it already.
    Repeated,
    /// It contradicts how the trial was closed.
    KeptAside,
}

impl Draft<'_> {
    pub fn open(
        &mut self,
        config: &Config,
        source: Source,
        reason: Option<String>,
        dispatch: bool,
    ) -> TrialId {
        let trial = self.next_trial_id();
        self.record(Event::Opened(Opening {
            trial,
            config: config.written(),
            source,
            reason,
            expected: None,
            dispatch,
        }));
        trial
    }

    /// Opens up to `limit` of the engine's points, as far as the budget allows.
    pub fn open_proposals(
        &mut self,
        proposals: Proposals,
        limit: usize,
        dispatch: bool,
    ) -> Vec<TrialId> {
        let limit = (limit as u64).min(self.budget_left()) as usize;
        if let Some(fits) = proposals.fits.filter(|_| limit > 0) {
            self.record(Event::Fitted { fits });
        }
        let points = proposals.points.into_iter().take(limit);
        let open = |Proposal {
                        config,
                        method,
                        expected,
                        ..
                    }| {
            let trial = self.next_trial_id();
            let is_a_persons = method == START && self.is_given_whole(&config);
            self.record(Event::Opened(Opening {
                trial,
                config: config.written(),
                source: if is_a_persons {
                    Source::Person
                } else {
                    Source::Engine
                },
                reason: Some(method.into()),
                expected,
                dispatch,
            }));
            trial
        };
        points.map(open).collect()
    }

    /// Applies a patch, if it leaves a sound spec.
    pub fn edit(&mut self, patch: Patch, by: Source) -> Result<()> {
        self.spec.patched(&patch)?;
        if let Some(space) = &patch.space {
            self.check_trials_fit(space, &patch.so_far)?;
        }
        let edit = Box::new(patch);
        self.record(Event::Edited { edit, by });
        Ok(())
    }

    fn check_trials_fit(&self, space: &Space, so_far: &Written) -> Result<()> {
        let so_far = space.restored_part(so_far);
        let is_whole = |trial: &&super::Trial| self.spec.space.lacking(&trial.config).is_none();
        for trial in self.trials.iter().filter(is_whole) {
            if let Some(name) = space.lacking(&trial.config_in(space, &so_far)) {
                bail!(
                    "`{name}` is new to trial {}, so give the value that it had in the trials so far, as `so_far`",
                    trial.id
                );
            }
        }
        Ok(())
    }

    /// Before a trial that failed or was lost gets `result` after all: what it reported early
    /// must not become part of that.
    pub fn disown_early_metrics(&mut self, trial: TrialId, result: &Metrics) {
        let known = &self[trial];
        let would_remain = known
            .metrics
            .keys()
            .any(|metric| !result.contains_key(metric));
        if would_remain && matches!(known.status, Status::Failed | Status::Lost) {
            self.record(Event::Disowned { trial });
        }
    }

    pub fn mark(&mut self, trial: TrialId, status: Status, cause: impl ToString) {
        self.record(Event::Marked {
            trial,
            status,
            cause: Some(cause.to_string()),
        });
    }

    /// Stores a result, whatever has become of its trial.
    pub fn receive(&mut self, trial: TrialId, metrics: Metrics) -> Arrival {
        let known = &self[trial];
        let is_new = |name: &String| !known.metrics.contains_key(name);
        let is_addition = metrics.keys().any(is_new)
            && metrics
                .iter()
                .all(|(name, value)| known.metrics.get(name).is_none_or(|old| old == value));
        let arrival = match known.status {
            Status::Observed if is_addition => Arrival::OnTime,
            Status::Pending => Arrival::OnTime,
            status if status.makes_a_result_late() => Arrival::Late,
            _ => return self.keep_aside(trial, metrics),
        };
        self.disown_early_metrics(trial, &metrics);
        self.record(Event::Observed { trial, metrics });
        arrival
    }

    pub fn keep_aside(&mut self, trial: TrialId, metrics: Metrics) -> Arrival {
        let known = &self[trial];
        let is_within = |old: &Metrics| {
            metrics
                .iter()
                .all(|(name, value)| old.get(name) == Some(value))
        };
        if is_within(&known.metrics)
            || known
                .amendments
                .iter()
                .any(|amendment| is_within(&amendment.was))
            || known.kept_aside.contains(&metrics)
        {
            return Arrival::Repeated;
        }
        self.record(Event::KeptAside { trial, metrics });
        Arrival::KeptAside
    }
}
