//! A model of what an experiment costs, and the factor by which a search prefers the cheap ones.

use anyhow::Result;

use super::acquisition::Factor;
use super::normal::LogValue;
use super::search::Score;
use super::series::Limits;
use super::{Direction, Evidence, Fate, Fits, Objectives, Surrogate, Task};

const LOG_COST: &str = "log_cost";
/// The broad shape is all that matters.
const LIMITS: Limits = Limits {
    fitted: 64,
    seen: 256,
};
/// An experiment that was free counts as this share of the dearest, so that it has a log.
const LEAST_SHARE: f64 = 1e-4;

#[derive(Clone, Copy, Debug)]
pub struct Spending {
    /// With what the pending trials are expected to cost.
    pub spent: f64,
    pub budget: Option<f64>,
}

impl Spending {
    /// From 0 to 1.
    pub fn share(&self) -> Option<f64> {
        Some((self.spent / self.budget?).min(1.0))
    }
}

/// The task of modelling the log of the cost, once there is enough to model. `fits` are the study's.
pub(super) fn task(study: &Task, fits: &Fits) -> Option<Task> {
    study.spending?;
    let dearest = study
        .evidence
        .iter()
        .filter_map(|row| row.cost)
        .fold(0.0, f64::max);
    let priced = |row: &Evidence| {
        let log = row.cost?.max(LEAST_SHARE * dearest).ln();
        log.is_finite().then(|| Evidence {
            measured: [(LOG_COST.into(), log)].into(),
            ..Evidence::new(row.config.clone(), row.point.clone(), Fate::Finished)
        })
    };
    // The prior of an objective expects more of each amount to bring more of it, which is true of a cost.
    let objectives = Objectives::single(LOG_COST, Direction::Maximize);
    let task = Task {
        evidence: study.evidence.iter().filter_map(priced).collect(),
        fits: fits.of_cost().cloned().unwrap_or_default(),
        limits: LIMITS,
        ..Task::new(study.space.clone(), objectives)
    };
    (task.results() >= Surrogate::MIN_RESULTS).then_some(task)
}

/// Divides a score by the expected cost to this power.
pub(super) fn thrift(cost: &Surrogate, power: f64) -> Result<impl Score> {
    let model = &cost.models[0];
    Factor::new(&model.gp, move |mean, _| {
        let loss = model.warp.inverse(mean);
        LogValue {
            value: power * loss,
            by_mean: power * (-model.warp.log_slope(loss)).exp(),
            by_sd: 0.0,
        }
    })
}
