//! How much the risk of a failed experiment lowers a score.

use super::utility::Gain;
use crate::engine::failures::FailureModel;
use crate::engine::normal::{LogValue, log_cdf, softmax};

/// A failure wastes a whole experiment, so its probability counts twice.
const AVERSION: f64 = 2.0;
/// Where results improve towards a failing region, the safe side soon promises so little that any
/// weighting would keep sampling beyond the edge. So a wall stands at about 70% success.
const WALL: f64 = 0.5;
const STEEPNESS: f64 = 10.0;
const CURIOSITY: f64 = 1e-3;

pub struct Caution {
    regional: f64,
    wall: f64,
}

impl Caution {
    pub fn new(model: &FailureModel) -> Self {
        // The wall always leaves room around some point that has worked.
        Self {
            regional: model.regional,
            wall: (model.safest - 1.0).min(WALL),
        }
    }

    /// Once only the edge of a failing region promises anything, a look elsewhere is worth more
    /// than another failure. So a candidate's uncertainty adds a little to its utility.
    pub fn with_curiosity(&self, mut gain: Gain, sd: f64) -> Gain {
        let mut shares = [gain.value, (CURIOSITY * self.regional.powi(16) * sd).ln()];
        gain.value = softmax(&mut shares);
        gain.slopes = gain
            .slopes
            .map(|(by_mean, by_sd)| (shares[0] * by_mean, shares[0] * by_sd));
        gain.slopes[0].1 += shares[1] / sd;
        gain
    }

    /// The log factor, given the latent function's mean and deviation.
    pub fn weigh(&self, mean: f64, sd: f64) -> LogValue {
        let spread = sd.hypot(1.0);
        let z = mean / spread;
        let (success, wall) = (log_cdf(z), log_cdf(STEEPNESS * (z - self.wall)));
        // The wall is only for failures that are almost surely regional.
        let (soft, hard) = (AVERSION * self.regional, self.regional.powi(16));
        let by_z = soft * success.1 + hard * STEEPNESS * wall.1;
        LogValue {
            value: soft * success.0 + hard * wall.0,
            by_mean: by_z / spread,
            by_sd: -by_z * z * sd / spread.powi(2),
        }
    }
}
