//! A penalty near the ends of each range. A GP is least sure in the corners, so it would spend its
//! first experiments there, where each tells least about the rest of the space.

use crate::engine::search::Score;
use crate::space::{Point, Region, Space};

/// With no more levels than this, the ends of a range are ordinary choices.
const COARSE: u64 = 8;

pub struct Penalized<'a> {
    score: &'a dyn Score,
    /// For each axis, at its lower and its upper end.
    weights: Vec<[f64; 2]>,
}

impl<'a> Penalized<'a> {
    /// An end loses its penalty as the `best` result nears it, since some optima do lie on an edge.
    pub fn new(score: &'a dyn Score, space: &Space, weight: f64, best: Option<&Point>) -> Self {
        let whole = Region::whole(space);
        let of_axis = |axis: usize| {
            let is_smooth = !space.parameter(axis).is_unordered()
                && whole.count(axis).is_none_or(|count| count > COARSE);
            let lean = best.map_or(0.0, |best| 2.0 * best[axis] - 1.0);
            [-lean, lean].map(|towards| {
                if is_smooth {
                    weight * (1.0 - towards.clamp(0.0, 1.0).powi(2))
                } else {
                    0.0
                }
            })
        };
        Self {
            score,
            weights: (0..space.dimensions()).map(of_axis).collect(),
        }
    }

    /// Each axis's penalty, and its slope.
    fn terms(&self, point: &[f64]) -> impl Iterator<Item = (f64, f64)> {
        let term = |(x, weights): (&f64, &[f64; 2])| {
            let (weight, centred) = (weights[usize::from(*x > 0.5)], 2.0 * x - 1.0);
            (weight * centred.powi(4), 8.0 * weight * centred.powi(3))
        };
        point.iter().zip(&self.weights).map(term)
    }
}

impl Score for Penalized<'_> {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let penalty = |point: &Point| self.terms(point).map(|term| term.0).sum::<f64>();
        self.score
            .values(points)
            .into_iter()
            .zip(points)
            .map(|(value, point)| value - penalty(point))
            .collect()
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let (mut value, mut gradient) = self.score.gradient(point);
        for (total, (penalty, slope)) in gradient.iter_mut().zip(self.terms(point)) {
            (value, *total) = (value - penalty, *total - slope);
        }
        (value, gradient)
    }
}
