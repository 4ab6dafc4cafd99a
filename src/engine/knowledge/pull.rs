//! The log factor by which a belief draws a search.

use super::worth::sweep;
use super::{Claim, credences};
use crate::engine::search::Score;
use crate::engine::simd::update;
use crate::engine::{Surrogate, Task};
use crate::space::Point;

/// Each claim, with the nats that it costs to be far from it.
pub struct Pull(Vec<(Claim, f64)>);

impl Pull {
    /// Every claim, at one strength.
    pub fn even(task: &Task, strength: f64) -> Self {
        let claims = Claim::all(task).into_iter();
        Self(claims.map(|claim| (claim, strength)).collect())
    }

    /// It fades as results come, and at once for a claim that they speak against.
    pub fn new(task: &Task, surrogate: &Surrogate, best: &Point) -> Self {
        let tuning = &task.settings.tuning;
        let objectives = &surrogate.models[..task.objectives.len()];
        let kept = 1.0 / (1.0 + task.results() as f64 / tuning.belief_fade.exp());
        let weigh = |(claim, credence): (Claim, f64)| {
            let points = sweep(task, surrogate, &claim, best);
            let supports = objectives
                .iter()
                .map(|model| model.support(&claim, &points));
            let agreement = (2.0 * supports.fold(0.0, f64::max)).min(1.0);
            let trust = credence * agreement.powf(tuning.belief_doubt);
            (claim, tuning.belief_pull * kept * trust)
        };
        let claims = Claim::all(task);
        let credences = credences(task, &claims);
        Self(claims.into_iter().zip(credences).map(weigh).collect())
    }
}

impl Score for Pull {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let mut totals = vec![0.0; points.len()];
        for (claim, strength) in &self.0 {
            update(&mut totals, &claim.values(points), |total, cost| {
                total - strength * cost
            });
        }
        totals
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let mut total = 0.0;
        let mut gradient = vec![0.0; point.len()];
        for (claim, strength) in &self.0 {
            let (cost, slopes) = claim.gradient(point);
            total -= strength * cost;
            update(&mut gradient, &slopes, |sum, slope| sum - strength * slope);
        }
        (total, gradient)
    }
}
