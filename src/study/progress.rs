//! What a job says before it ends, and the rule that stops one which is going badly.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::attempt::{Measured, measured};
use super::{Study, Trial};
use crate::engine::Metrics;
use crate::space::Written;

/// Everything so far, so that a copy which is lost or comes twice does no harm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Final values, which came without a step.
    #[serde(deserialize_with = "measured")]
    pub metrics: Metrics,
    pub achieved: Written,
    /// The instrument is free, though the job goes on.
    pub released: bool,
    /// Intermediate values by ascending step.
    #[serde(deserialize_with = "curve")]
    pub curve: Vec<(f64, Metrics)>,
    /// Why something that it said could not be taken, the first time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<String>,
}

fn curve<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<(f64, Metrics)>, D::Error> {
    let points = Vec::<(f64, Measured)>::deserialize(source)?;
    Ok(points
        .into_iter()
        .map(|(step, metrics)| (step, metrics.0))
        .collect())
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
        // The curve of a trial that went wrong, or was withdrawn, is no mark for others.
        let values: Vec<f64> = self
            .trials
            .iter()
            .filter(|other| other.measurements().is_some())
            .filter_map(|other| other.at_rung(step))
            .collect();
        let better = values
            .iter()
            .filter(|&&value| self.sign() * value < self.sign() * own)
            .count();
        values.len() as f64 >= rule.factor
            && better as f64 >= (values.len() as f64 / rule.factor).ceil()
    }
}

impl Trial {
    pub(super) fn at_rung(&self, step: f64) -> Option<f64> {
        self.rungs
            .iter()
            .find(|rung| rung.0 == step)
            .map(|rung| rung.1)
    }
}
