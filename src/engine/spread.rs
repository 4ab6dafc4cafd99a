//! The mean and the variance of some numbers.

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

/// `None` if either side hardly varies. Both are on the scale of standardized values.
pub fn correlation(first: &[f64], second: &[f64]) -> Option<f64> {
    const LEAST_VARIANCE: f64 = 1e-12;
    let (a, b) = (Spread::of(first), Spread::of(second));
    let products = first
        .iter()
        .zip(second)
        .map(|(x, y)| (x - a.mean) * (y - b.mean));
    let covariance = products.sum::<f64>() / first.len() as f64;
    (a.variance.min(b.variance) > LEAST_VARIANCE)
        .then(|| covariance / (a.variance * b.variance).sqrt())
}
