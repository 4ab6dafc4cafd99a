//! A log factor that depends on one GP's mean and deviation at the candidate.

use anyhow::Result;

use crate::engine::gp::{Fantasy, Gp, Moments, Slopes};
use crate::engine::normal::LogValue;
use crate::engine::search::Score;
use crate::space::Point;

pub struct Factor<'a, F> {
    posterior: Fantasy<'a>,
    weigh: F,
}

impl<'a, F: Fn(f64, f64) -> LogValue> Factor<'a, F> {
    /// `weigh` takes the mean and the deviation.
    pub fn new(gp: &'a Gp, weigh: F) -> Result<Self> {
        let posterior = Fantasy::new(gp, &[], &[], 1, |_, _| 0.0)?;
        Ok(Self { posterior, weigh })
    }

    fn at(&self, moments: &Moments, candidate: usize) -> LogValue {
        let (mean, sd) = moments.at(0, candidate);
        (self.weigh)(mean, sd)
    }
}

impl<F: Fn(f64, f64) -> LogValue + Sync> Score for Factor<'_, F> {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let moments = self.posterior.at(points);
        (0..points.len())
            .map(|candidate| self.at(&moments, candidate).value)
            .collect()
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let moments = self.posterior.at(&[point.to_vec()]);
        let factor = self.at(&moments, 0);
        let slopes = Slopes {
            by_means: vec![factor.by_mean],
            by_sd: factor.by_sd,
        };
        let mut gradient = vec![0.0; point.len()];
        self.posterior
            .pull_back(point, &moments, &slopes, &mut gradient);
        (factor.value, gradient)
    }
}
