//! The mean, the variance and the ranks of some numbers.

use super::simd::dot;

pub struct Spread {
    pub mean: f64,
    pub variance: f64,
}

impl Spread {
    pub fn of(values: &[f64]) -> Self {
        let count = values.len().max(1) as f64;
        let mean = values.iter().sum::<f64>() / count;
        let squares = values.iter().map(|value| (value - mean).powi(2));
        Self {
            mean,
            variance: squares.sum::<f64>() / count,
        }
    }
}

/// From -½ for the least to ½. Equal values share a rank.
pub fn centred_ranks(values: &[f64]) -> Vec<f64> {
    let mut sorted = values.to_vec();
    sorted.sort_by(f64::total_cmp);
    let rank = |value: &f64| {
        let below = sorted.partition_point(|other| other < value);
        let not_above = sorted.partition_point(|other| other <= value);
        0.5 * (below + not_above) as f64 / values.len() as f64 - 0.5
    };
    values.iter().map(rank).collect()
}

/// Spearman's, which no warp changes. `None` if either side is constant.
pub fn rank_correlation(first: &[f64], second: &[f64]) -> Option<f64> {
    let (first, second) = (centred_ranks(first), centred_ranks(second));
    let lengths = (dot(&first, &first) * dot(&second, &second)).sqrt();
    (lengths > 0.0).then(|| (dot(&first, &second) / lengths).clamp(-1.0, 1.0))
}
