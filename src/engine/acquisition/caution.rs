//! The factor by which the risk of a failed experiment lowers a score.

use anyhow::Result;

use super::Factor;
use crate::engine::failures::FailureModel;
use crate::engine::normal::{LogValue, log_cdf};
use crate::engine::search::Score;

/// A failure wastes a whole experiment, so its probability counts twice.
const AVERSION: f64 = 2.0;
/// Where results improve towards a failing region, the safe side soon promises so little that any
/// weighting would keep sampling beyond the edge. So a wall stands at about 70% success.
const WALL: f64 = 0.5;
const STEEPNESS: f64 = 10.0;

pub fn caution(model: &FailureModel) -> Result<impl Score> {
    // The wall always leaves room around some point that has worked.
    let place = (model.safest - 1.0).min(WALL);
    let soft = AVERSION * model.regional;
    let hard = model.surely_regional();
    Factor::new(&model.gp, move |mean, sd| {
        let spread = sd.hypot(1.0);
        let z = mean / spread;
        let (success, by_success) = log_cdf(z);
        let (wall, by_wall) = log_cdf(STEEPNESS * (z - place));
        let by_z = soft * by_success + hard * STEEPNESS * by_wall;
        LogValue {
            value: soft * success + hard * wall,
            by_mean: by_z / spread,
            by_sd: -by_z * z * sd / spread.powi(2),
        }
    })
}
