//! The steps of a trial's life that people, the agent and the scheduler have in common.

use anyhow::{Context, Result, ensure};
use serde_json::{Map, Value};

use super::{Draft, Edit, Event, Opening, Source, Status, TrialId};
use crate::engine::{Metrics, Proposal, Proposals};
use crate::space::{Config, check_name};

const MAX_METRICS: usize = 1000;

/// Reads metrics from outside. Nothing but a finite number is ever stored as one.
pub fn check_metrics(written: &Map<String, Value>) -> Result<Metrics> {
    ensure!(written.len() <= MAX_METRICS, "{} metrics are more than the limit of {MAX_METRICS}", written.len());
    let check = |(metric, value): (&String, &Value)| {
        check_name("metric", metric)?;
        let shown = || value.to_string().chars().take(80).collect::<String>();
        let number = value.as_f64().with_context(|| format!("`{metric}` is {}, not a finite number", shown()))?;
        Ok((metric.clone(), number))
    };
    written.iter().map(check).collect()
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
    pub fn open(&mut self, config: Config, source: Source, reason: Option<String>, dispatch: bool) -> TrialId {
        let trial = self.trials.len() + 1;
        self.record(Event::Opened(Opening { trial, config, source, reason, expected: None, dispatch }));
        trial
    }

    /// Opens up to `limit` of the engine's points, as far as the budget allows.
    pub fn open_proposals(&mut self, proposals: Proposals, limit: usize, dispatch: bool) -> Vec<TrialId> {
        let limit = (limit as u64).min(self.budget_left()) as usize;
        if let Some(fits) = proposals.fits.filter(|_| limit > 0) {
            self.record(Event::Fitted { fits });
        }
        let points = proposals.points.into_iter().take(limit);
        let open = |Proposal { config, method, expected, .. }| {
            let trial = self.trials.len() + 1;
            self.record(Event::Opened(Opening {
                trial,
                config,
                source: Source::Engine,
                reason: Some(method.into()),
                expected,
                dispatch,
            }));
            trial
        };
        points.map(open).collect()
    }

    pub fn edit(&mut self, edit: Edit, by: Source) {
        self.record(Event::Edited { edit, by });
    }

    pub fn mark(&mut self, trial: TrialId, status: Status, cause: impl ToString) {
        self.record(Event::Marked { trial, status, cause: Some(cause.to_string()) });
    }

    /// Stores a result, whatever has become of its trial.
    pub fn receive(&mut self, trial: TrialId, metrics: Metrics) -> Arrival {
        let arrival = match self.trials[trial - 1].status {
            Status::Pending => Arrival::OnTime,
            Status::InDoubt | Status::Lost | Status::Cancelled => Arrival::Late,
            Status::Observed | Status::Failed => return self.keep_aside(trial, metrics),
        };
        self.record(Event::Observed { trial, metrics });
        arrival
    }

    pub fn keep_aside(&mut self, trial: TrialId, metrics: Metrics) -> Arrival {
        let known = &self.trials[trial - 1];
        if known.metrics == metrics || known.kept_aside.contains(&metrics) {
            return Arrival::Repeated;
        }
        self.record(Event::KeptAside { trial, metrics });
        Arrival::KeptAside
    }
}
