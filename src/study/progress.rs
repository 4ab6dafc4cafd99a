//! What a job says before it ends, and the rule that stops one which is going badly.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Status, Study, Trial};
use crate::engine::Metrics;
use crate::space::Written;

/// Everything so far, so that a copy which is lost or comes twice does no harm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Final values, which came without a step.
    pub metrics: Metrics,
    pub achieved: Written,
    /// The instrument is free, though the job goes on.
    pub released: bool,
    /// Intermediate values by ascending step.
    pub curve: Vec<(f64, Metrics)>,
}

/// Asynchronous successive halving on the first objective.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EarlyStopping {
    /// The first step at which trials are compared.
    pub min_step: f64,
    /// The steps grow by this factor, and one trial in so many passes each.
    #[serde(default = "EarlyStopping::usual_factor")]
    pub factor: f64,
}

impl EarlyStopping {
    fn usual_factor() -> f64 {
        3.0
    }

    pub fn check(&self) -> Result<()> {
        ensure!(
            (1e-9..1e15).contains(&self.min_step) && (1.5..=100.0).contains(&self.factor),
            "`min_step` must be above 0, and `factor` from 1.5 to 100"
        );
        Ok(())
    }

    pub fn step(&self, rung: usize) -> f64 {
        self.min_step * self.factor.powi(rung as i32)
    }
}

impl Study {
    fn sign(&self) -> f64 {
        self.spec.objectives[0].sign()
    }

    /// Whether a trial is behind at the last rung that it has reached. It takes `factor` values to tell.
    pub fn is_behind(&self, trial: &Trial, rule: &EarlyStopping) -> bool {
        let Some(&(step, own)) = trial.rungs.last() else {
            return false;
        };
        let values: Vec<f64> = self
            .trials
            .iter()
            .filter_map(|other| other.at_rung(step))
            .collect();
        let better = values
            .iter()
            .filter(|&&value| self.sign() * value < self.sign() * own)
            .count();
        values.len() as f64 >= rule.factor
            && better as f64 >= (values.len() as f64 / rule.factor).ceil()
    }

    /// What the engine takes a stopped trial to be worth: the final value that has, among finished
    /// trials, the rank that its own had at its last step. It is never shown as a result.
    pub(super) fn imputed(&self, trial: &Trial) -> Option<Metrics> {
        let (&(step, own), metric) = (trial.rungs.last()?, self.spec.objectives.keys().next()?);
        let finished = self
            .with_status(Status::Observed)
            .filter_map(|other| Some((other.at_rung(step)?, *other.metrics.get(metric)?)));
        let (mut thens, mut finals): (Vec<f64>, Vec<f64>) = finished
            .map(|(then, last)| (self.sign() * then, self.sign() * last))
            .unzip();
        thens.sort_by(f64::total_cmp);
        finals.sort_by(f64::total_cmp);
        let own = self.sign() * own;
        let loss = match thens.partition_point(|&then| then < own) {
            0 => *finals.first()?,
            rank if rank == thens.len() => finals[rank - 1] + own - thens[rank - 1],
            rank => {
                let share = (own - thens[rank - 1]) / (thens[rank] - thens[rank - 1]);
                finals[rank - 1] + share * (finals[rank] - finals[rank - 1])
            }
        };
        Some(Metrics::from([(metric.clone(), self.sign() * loss)]))
    }
}

impl Trial {
    fn at_rung(&self, step: f64) -> Option<f64> {
        self.rungs
            .iter()
            .find(|rung| rung.0 == step)
            .map(|rung| rung.1)
    }
}
