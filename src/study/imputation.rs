//! What the engine takes a stopped trial to be worth: the final value that has, among finished
//! trials, the rank that its own had at its last step. It is never shown as a result.

use std::collections::HashMap;

use super::{Status, Study, Trial};
use crate::engine::Metrics;

/// The losses of the finished trials at one step, and their final ones. Each list ascends.
struct Ranking {
    thens: Vec<f64>,
    finals: Vec<f64>,
}

pub(super) struct Imputer<'a> {
    study: &'a Study,
    metric: &'a String,
    sign: f64,
    /// By the bits of the step.
    rankings: HashMap<u64, Ranking>,
}

impl<'a> Imputer<'a> {
    pub fn new(study: &'a Study) -> Self {
        let (metric, direction) = study.spec.objectives.leading();
        Self {
            study,
            metric,
            sign: direction.sign(),
            rankings: HashMap::new(),
        }
    }

    /// Nothing, until some trial that passed the same step has finished.
    pub fn worth(&mut self, trial: &Trial) -> Metrics {
        let Some(&(step, value)) = trial.rungs.last() else {
            return Metrics::new();
        };
        if !self.rankings.contains_key(&step.to_bits()) {
            self.rankings.insert(step.to_bits(), self.ranking(step));
        }
        let loss = self.rankings[&step.to_bits()].final_loss(self.sign * value);
        loss.map(|loss| (self.metric.clone(), self.sign * loss))
            .into_iter()
            .collect()
    }

    fn ranking(&self, step: f64) -> Ranking {
        let losses = |trial: &Trial| {
            Some((
                self.sign * trial.at_rung(step)?,
                self.sign * trial.metrics.get(self.metric)?,
            ))
        };
        let (mut thens, mut finals): (Vec<f64>, Vec<f64>) = self
            .study
            .with_status(Status::Observed)
            .filter_map(losses)
            .unzip();
        thens.sort_by(f64::total_cmp);
        finals.sort_by(f64::total_cmp);
        Ranking { thens, finals }
    }
}

impl Ranking {
    fn final_loss(&self, then: f64) -> Option<f64> {
        let Self { thens, finals } = self;
        let loss = match thens.partition_point(|&other| other < then) {
            0 => *finals.first()?,
            // Behind them all, it keeps its distance, so that stopped trials keep their order.
            rank if rank == thens.len() => finals[rank - 1] + (then - thens[rank - 1]),
            rank => {
                let share = (then - thens[rank - 1]) / (thens[rank] - thens[rank - 1]);
                finals[rank - 1] + share * (finals[rank] - finals[rank - 1])
            }
        };
        loss.is_finite().then_some(loss)
    }
}
