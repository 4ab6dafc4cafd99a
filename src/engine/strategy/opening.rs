//! The first points after related campaigns: where those expect good results that meet the
//! constraints and do not fail, and apart from each other.

use anyhow::Result;

use crate::engine::Task;
use crate::engine::acquisition::Factor;
use crate::engine::knowledge::{Precedent, Pull};
use crate::engine::normal::{LogValue, log_between};
use crate::engine::random::{self, Generator};
use crate::engine::search::{Score, Search, Sum};
use crate::space::{Point, Space};

/// How far a metric is expected to have moved since a related campaign, in its deviations.
const DRIFT: f64 = 0.2;

/// `None` if the region is exhausted.
pub fn point(
    task: &Task,
    precedents: &[Precedent],
    search: &Search,
    rng: &mut Generator,
) -> Result<Option<Point>> {
    let beliefs = Pull::even(task, task.settings.tuning.belief_pull);
    let mut factors: Vec<Box<dyn Score>> = vec![Box::new(beliefs)];
    let share = 1.0 / precedents.len() as f64;
    for precedent in precedents {
        factors.extend(advice(task, precedent, share)?);
    }
    let spacing = Spacing::new(task);
    let found = search.maximize(&Sum::new(&spacing, &factors), &[], rng);
    Ok(found.map(|(point, _)| point))
}

/// The factors of one campaign, which has this `share` of the say.
fn advice<'a>(
    task: &Task,
    precedent: &'a Precedent,
    share: f64,
) -> Result<Vec<Box<dyn Score + 'a>>> {
    let wariness = task.settings.tuning.related_wariness;
    let mut factors: Vec<Box<dyn Score>> = Vec::new();
    for (metric, emphasis) in task.objectives.keys().zip(emphases(task)) {
        if let Some(model) = precedent.model(metric) {
            let weight = share * emphasis;
            let promise = Factor::new(&model.gp, move |mean, sd| LogValue {
                value: -weight * (mean + wariness * sd),
                by_mean: -weight,
                by_sd: -weight * wariness,
            })?;
            factors.push(Box::new(precedent.carry(promise)));
        }
    }
    for constraint in task.constraints.iter() {
        if let Some(model) = precedent.model(&constraint.metric) {
            let (lower, upper) = model.allowed();
            // In the new campaign, the limit need not lie just where it did.
            let chance = Factor::new(&model.gp, move |mean, sd| {
                let chance = log_between(lower, upper, mean, sd + DRIFT);
                LogValue {
                    value: share * chance.value,
                    by_mean: share * chance.by_mean,
                    by_sd: share * chance.by_sd,
                }
            })?;
            factors.push(Box::new(precedent.carry(chance)));
        }
    }
    if let Some(precaution) = precedent.precaution(task)? {
        factors.push(Box::new(precaution));
    }
    Ok(factors)
}

/// The weight of each objective: even at first, and then spread along the front.
fn emphases(task: &Task) -> Vec<f64> {
    let weight = |objective| match task.ordinal {
        0 => 1.0,
        index => -random::sobol(task.seed, index, objective).ln(),
    };
    let weights: Vec<f64> = (0..task.objectives.len()).map(weight).collect();
    let total: f64 = weights.iter().sum();
    weights.iter().map(|weight| weight / total).collect()
}

/// A bell-shaped cost around each point that has been chosen.
struct Spacing<'a> {
    space: &'a Space,
    chosen: Vec<&'a Point>,
    height: f64,
    /// One over the variance of a bell.
    sharpness: f64,
}

impl<'a> Spacing<'a> {
    fn new(task: &'a Task) -> Self {
        let tuning = &task.settings.tuning;
        let square_radius = (2.0 * tuning.related_radius).exp() * task.space.dimensions() as f64;
        Self {
            space: &task.space,
            chosen: task.evidence.iter().map(|row| &row.point).collect(),
            // The many bells of a large batch would otherwise outweigh all that the campaigns know.
            height: tuning.related_spacing.exp() / (task.evidence.len().max(1) as f64).sqrt(),
            sharpness: 1.0 / square_radius,
        }
    }
}

impl Score for Spacing<'_> {
    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        /// Unlike levels count as this share of a width apart.
        const LEVEL_GAP: f64 = 0.6;
        let mut total = 0.0;
        let mut gradient = vec![0.0; point.len()];
        for other in &self.chosen {
            let gap = |axis: usize| {
                if self.space.parameter(axis).is_unordered() {
                    LEVEL_GAP * f64::from(point[axis] != other[axis])
                } else {
                    point[axis] - other[axis]
                }
            };
            let square: f64 = self.space.axes().map(|axis| gap(axis).powi(2)).sum();
            let cost = self.height * (-0.5 * self.sharpness * square).exp();
            total -= cost;
            for (axis, slope) in gradient.iter_mut().enumerate() {
                *slope += cost * self.sharpness * gap(axis);
            }
        }
        (total, gradient)
    }
}
