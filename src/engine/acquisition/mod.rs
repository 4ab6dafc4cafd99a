//! Scores a candidate: the log of its expected utility, plus the log of each factor that weighs it.

mod baseline;
mod caution;
mod draws;
mod expected;
mod factor;
#[cfg(test)]
mod tests;
mod utility;

use anyhow::Result;

use super::search::{Score, Sum};
use super::warp::Warp;
use super::{Acqf, Surrogate, Task};
use crate::space::Point;
pub use baseline::contenders;
pub use caution::caution;
use draws::Draws;
use expected::Expected;
pub use factor::Factor;
use utility::Utility;

pub struct Acquisition<'a> {
    acqf: Acqf,
    /// That of the first objective.
    warp: &'a Warp,
    expected: Expected<'a>,
    factors: Vec<Box<dyn Score + 'a>>,
    /// Good points, best first, near which a search should look closely.
    pub anchors: Vec<Point>,
}

impl<'a> Acquisition<'a> {
    pub fn new(task: &Task, surrogate: &'a Surrogate, acqf: Acqf) -> Result<Self> {
        Self::with_draws(task, surrogate, acqf, draws::count(task, acqf))
    }

    fn with_draws(task: &Task, surrogate: &'a Surrogate, acqf: Acqf, count: usize) -> Result<Self> {
        let draws = Draws::new(task, surrogate, acqf.is_noisy(), count);
        let mut factors: Vec<Box<dyn Score>> = Vec::new();
        if let Some(failures) = &surrogate.failures {
            factors.push(Box::new(caution(failures)?));
        }
        Ok(Self {
            acqf,
            warp: &surrogate.models[0].warp,
            expected: Expected::new(task, surrogate, acqf, &draws)?,
            factors,
            anchors: draws.anchors(),
        })
    }

    /// Scales the objectives' deviations. Below 1, a search stays nearer to what is known to be good.
    pub fn set_boldness(&mut self, boldness: f64) {
        self.expected.boldness = boldness;
    }

    /// Scores as users see them. Higher is better.
    pub fn reported(&self, points: &[Point]) -> Vec<f64> {
        let report = |score: f64| match (self.acqf, &self.expected.utilities[0]) {
            (_, Utility::Optimism { floor, .. }) => -self.warp.inverse(floor - score.exp()),
            (Acqf::Pi | Acqf::Ucb, _) => score.exp(),
            _ => score.max(f64::MIN),
        };
        self.values(points).into_iter().map(report).collect()
    }
}

impl Score for Acquisition<'_> {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        Sum::new(&self.expected, &self.factors).values(points)
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        Sum::new(&self.expected, &self.factors).gradient(point)
    }
}
