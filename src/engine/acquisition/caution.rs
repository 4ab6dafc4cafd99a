//! The factor by which the risk of a failed experiment lowers a score.

use anyhow::Result;

use crate::engine::failures::FailureModel;
use crate::engine::gp::{Fantasy, Moments, Slopes};
use crate::engine::normal::{LogValue, log_cdf};
use crate::engine::search::Score;
use crate::space::Point;

/// A failure wastes a whole experiment, so its probability counts twice.
const AVERSION: f64 = 2.0;
/// Where results improve towards a failing region, the safe side soon promises so little that any
/// weighting would keep sampling beyond the edge. So a wall stands at about 70% success.
const WALL: f64 = 0.5;
const STEEPNESS: f64 = 10.0;

pub struct Caution<'a> {
    model: &'a FailureModel,
    latent: Fantasy<'a>,
    wall: f64,
}

impl<'a> Caution<'a> {
    pub fn new(model: &'a FailureModel) -> Result<Self> {
        Ok(Self {
            model,
            latent: Fantasy::new(&model.gp, &[], &[], 1, |_, _| 0.0)?,
            // The wall always leaves room around some point that has worked.
            wall: (model.safest - 1.0).min(WALL),
        })
    }

    fn weigh(&self, latent: &Moments, candidate: usize) -> LogValue {
        let (mean, sd) = latent.at(0, candidate);
        let spread = sd.hypot(1.0);
        let z = mean / spread;
        let (success, by_success) = log_cdf(z);
        let (wall, by_wall) = log_cdf(STEEPNESS * (z - self.wall));
        let soft = AVERSION * self.model.regional;
        let hard = self.model.surely_regional();
        let by_z = soft * by_success + hard * STEEPNESS * by_wall;
        LogValue {
            value: soft * success + hard * wall,
            by_mean: by_z / spread,
            by_sd: -by_z * z * sd / spread.powi(2),
        }
    }
}

impl Score for Caution<'_> {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let latent = self.latent.at(points);
        (0..points.len())
            .map(|candidate| self.weigh(&latent, candidate).value)
            .collect()
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let latent = self.latent.at(&[point.to_vec()]);
        let factor = self.weigh(&latent, 0);
        let slopes = Slopes {
            by_means: vec![factor.by_mean],
            by_sd: factor.by_sd,
        };
        let mut gradient = vec![0.0; point.len()];
        self.latent
            .pull_back(point, &latent, &slopes, &mut gradient);
        (factor.value, gradient)
    }
}
