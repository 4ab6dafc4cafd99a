//! How far a model bears knowledge out.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::Claim;
use super::claim::Statement;
use crate::engine::metric::MetricModel;
use crate::engine::normal::log_cdf;
use crate::engine::spread::{Spread, rank_correlation};
use crate::engine::{Surrogate, Task};
use crate::space::{Point, Region};

/// How many values of a parameter are compared: from all of them, and from those that a claim favours.
const SWEPT: usize = 16;
const FAVOURED: usize = 4;
/// The model itself may be wrong, so no chance that it reports goes beyond this.
const SUREST: f64 = 0.99;
/// Two results correlate perfectly with anything.
const FEWEST_COMPARED: usize = 3;

/// For each part of a belief, from 0 to 1. Above a half, the model now agrees with it.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Support {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub within: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub better: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scale: Option<f64>,
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Likeness {
    /// How many results the campaign has of this metric.
    pub results: usize,
    /// Of the ranks that it would have predicted with those of the study's own results.
    pub correlation: Option<f64>,
    /// Its share in the model: 1 would explain the results alone, and 0 is ignored.
    pub weight: f64,
}

/// The points that differ from `best` in a claim's parameter alone, and are expected to be feasible.
pub(super) fn sweep(task: &Task, surrogate: &Surrogate, claim: &Claim, best: &Point) -> Vec<Point> {
    let whole = Region::whole(&task.space);
    let shares = |count: usize| (0..count).map(move |step| step as f64 / (count - 1) as f64);
    let swept = shares(SWEPT).map(|share| whole.sample(claim.axis, share));
    let favoured = shares(FAVOURED).map(|share| claim.favoured(share));
    let mut base = best.clone();
    task.space.activate(claim.axis, &mut base);
    let moved = |unit: f64| {
        let mut point = base.clone();
        point[claim.axis] = unit;
        point
    };
    let mut points = surrogate.expected_feasible(task, swept.chain(favoured).map(moved).collect());
    points.push(base);
    points
}

impl MetricModel {
    /// The chance that the best of the `points` which a claim favours beats the best other one.
    pub(super) fn support(&self, claim: &Claim, points: &[Point]) -> f64 {
        let means = self.gp.means(points);
        let leader = |is_favoured: bool| {
            let side = points
                .iter()
                .zip(&means)
                .filter(|(point, _)| claim.favours(point[claim.axis]) == is_favoured);
            side.min_by(|a, b| a.1.total_cmp(b.1))
                .map(|(point, _)| point.clone())
        };
        match (leader(false), leader(true)) {
            (Some(other), Some(own)) => {
                let (gap, variance) = self.gp.contrast(&[other, own]);
                log_cdf(gap / variance.sqrt()).0.exp()
            }
            (_, own) => f64::from(own.is_some()),
        }
    }

    /// By parameter. It is empty unless this is the model of an objective.
    pub fn supports(&self, task: &Task, surrogate: &Surrogate) -> IndexMap<String, Support> {
        let mut supports: IndexMap<String, Support> = IndexMap::new();
        let Some(best) = self
            .leader(task)
            .filter(|_| task.objectives.contains_key(&self.metric))
        else {
            return supports;
        };
        for claim in Claim::all(task) {
            let chance = self.support(&claim, &sweep(task, surrogate, &claim, best));
            let chance = Some(chance.clamp(1.0 - SUREST, SUREST));
            let entry = supports
                .entry(task.space.name(claim.axis).clone())
                .or_default();
            match claim.statement {
                Statement::Interval(..) | Statement::Levels(_) => entry.within = chance,
                Statement::Direction(_) => entry.better = chance,
            }
        }
        let relevance = |column: usize| self.gp.kernel.lengthscales()[column].powi(-2);
        for &(axis, declared) in &self.guidance.declared {
            let entry = supports.entry(task.space.name(axis).clone()).or_default();
            entry.scale = Some(relevance(axis) / (relevance(axis) + relevance(declared)));
        }
        supports
    }

    /// The point of this metric's best feasible result, or else of the study's best.
    fn leader<'a>(&self, task: &'a Task) -> Option<&'a Point> {
        let feasible = task
            .evidence
            .iter()
            .filter(|row| task.constraints.hold(&row.measured));
        let losses =
            feasible.filter_map(|row| Some((row, self.sign * row.measured.get(&self.metric)?)));
        let best = losses
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .map(|(row, _)| row);
        Some(&best.or_else(|| task.best())?.point)
    }

    /// By the campaign's name.
    pub fn likenesses(&self) -> IndexMap<String, Likeness> {
        let mut likenesses = IndexMap::new();
        let targets = self.gp.targets();
        for guide in &self.guidance.related {
            let related = &guide.precedent.related;
            let predicted = self.gp.feature(guide.weight.feature);
            let likeness = Likeness {
                results: related.task.measurements(&self.metric).count(),
                correlation: rank_correlation(predicted, targets)
                    .filter(|_| targets.len() >= FEWEST_COMPARED),
                weight: self.gp.weight(&guide.weight) * Spread::of(predicted).variance.sqrt(),
            };
            likenesses.insert(related.name.clone(), likeness);
        }
        likenesses
    }
}
