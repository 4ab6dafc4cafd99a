//! Gaussian-process regression on standardized values. Knows nothing of metrics or acquisitions.
//!
//! | symbol | shape | meaning |
//! |---|---|---|
//! | X | n × d | inputs: a row of features for each point |
//! | y | n | targets, less the prior's mean |
//! | θ | | the logs of the hyperparameters, laid out by [`Shape`] |
//! | K = L Lᵀ | n × n | prior covariance of the targets, noise included |
//! | α = K⁻¹ y | n | the weights of the posterior mean |
//! | v = L⁻¹ k(X, x) | n | a candidate's whitened covariance with the data |
//! | B | m × d | fantasy points, at which the function is drawn without noise |
//! | u | m | a candidate's whitened posterior covariance with them |
//! | Z | m × s | standard normal draws; draw z moves the mean by uᵀ z |

mod bend;
mod fantasy;
mod geometry;
mod kernel;
mod likelihood;
mod prior;
pub mod terms;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context, Result};

pub use bend::Bend;
pub use fantasy::{Fantasy, Moments, Slopes};
pub use geometry::Geometry;
use geometry::Pairs;
pub use kernel::{Kernel, NOISE, Shape};
pub use likelihood::Likelihood;
pub use prior::{LogNormal, Named};

use super::linalg::{Cholesky, Matrix, column, rows};
use super::simd::dot;
use crate::space::Point;

/// Below this, a variance is rounding error.
const MIN_VARIANCE: f64 = 1e-14;
/// What is added to a covariance's diagonal, in turn, while rounding keeps it singular.
const JITTERS: [f64; 5] = [0.0, 1e-8, 1e-6, 1e-4, 1e-2];

/// The features of some points, both point by point and as X.
pub struct Inputs {
    points: Vec<Point>,
    matrix: Matrix,
}

impl Inputs {
    pub fn new<'a>(geometry: &Geometry, points: impl IntoIterator<Item = &'a Point>) -> Arc<Self> {
        let points = geometry.features(&Vec::from_iter(points.into_iter().cloned()));
        Arc::new(Self {
            matrix: rows(&points, geometry.feature_count()),
            points,
        })
    }

    /// The lower triangle of all their pairs.
    fn pairs(&self, geometry: &Geometry) -> Pairs<'_> {
        Pairs::new(geometry, &self.matrix, self.points.iter().enumerate())
    }

    /// y
    fn residuals(&self, shape: &Shape, targets: &Targets) -> Matrix {
        Matrix::from_fn(self.points.len(), 1, |index, _| {
            targets.values[index] - shape.mean(&self.points[index])
        })
    }
}

#[derive(Clone)]
pub struct Targets {
    pub values: Vec<f64>,
    /// Any noise variance that is known beforehand.
    pub known_noise: Vec<f64>,
}

impl Targets {
    pub fn new(values: Vec<f64>) -> Self {
        Self {
            known_noise: vec![0.0; values.len()],

            values,
        }
    }
}

pub struct Gp {
    pub kernel: Kernel,
    inputs: Arc<Inputs>,
    targets: Targets,
    factor: Cholesky,
    alpha: Vec<f64>,
}

impl Gp {
    pub fn new(kernel: Kernel, inputs: Arc<Inputs>, targets: Targets) -> Result<Self> {
        let factor = factor_with_jitter(|| {
            let mut covariance = kernel.lower_triangle(&inputs.matrix, &inputs.points);
            for (index, noise) in kernel.noises(&targets).enumerate() {
                covariance[(index, index)] += noise;
            }
            covariance
        })?;
        let whitened = factor.solve(inputs.residuals(&kernel.shape, &targets));
        Ok(Self {
            alpha: factor.solve_transposed(whitened).data.into(),
            kernel,
            inputs,
            targets,
            factor,
        })
    }

    pub fn targets(&self) -> &[f64] {
        &self.targets.values
    }

    fn features(&self, points: &[Point]) -> Vec<Point> {
        self.kernel.shape.geometry.features(points)
    }

    /// k(X, features)
    fn covariance(&self, features: &[Point]) -> Matrix {
        self.kernel.between(&self.inputs.matrix, features)
    }

    pub fn means(&self, points: &[Point]) -> Vec<f64> {
        let features = self.features(points);
        self.means_from(&features, &self.covariance(&features))
    }

    /// The gradient of the posterior mean.
    pub fn slopes(&self, point: &[f64]) -> Vec<f64> {
        let mut gradient = vec![0.0; point.len()];
        let by_prior = (&self.alpha[..], 0.0, 1.0);
        self.kernel
            .pull_back(&self.inputs.matrix, point, by_prior, &mut gradient);
        gradient
    }

    /// The posterior mean and variance of the function at the first point less that at the second.
    pub fn contrast(&self, points: &[Point; 2]) -> (f64, f64) {
        let features = self.features(points);
        let covariance = self.covariance(&features);
        let means = self.means_from(&features, &covariance);
        let prior = self
            .kernel
            .between(&rows(&features, features[0].len()), &features);
        let gap = Matrix::from_fn(self.alpha.len(), 1, |row, _| {
            covariance[(row, 0)] - covariance[(row, 1)]
        });
        let variance = prior.trace() - 2.0 * prior[(1, 0)] - self.factor.solve(gap).norm_squared();
        (means[0] - means[1], variance.max(MIN_VARIANCE))
    }

    /// One feature of each target's point.
    pub fn feature(&self, feature: usize) -> &[f64] {
        column(&self.inputs.matrix, feature)
    }

    /// The posterior mean of one of the weights of a [`terms::Guided`].
    pub fn weight(&self, weight: &terms::Weight) -> f64 {
        let values = self.feature(weight.feature).iter().zip(&self.alpha);
        let pull: f64 = values
            .map(|(value, alpha)| (value - weight.centre) * alpha)
            .sum();
        weight.mean + weight.variance * pull
    }

    /// Only the first n rows of `covariance` count.
    fn means_from(&self, features: &[Point], covariance: &Matrix) -> Vec<f64> {
        let mean = |(index, point): (usize, &Point)| {
            let with_data = &column(covariance, index)[..self.alpha.len()];
            self.kernel.shape.mean(point) + dot(with_data, &self.alpha)
        };
        features.iter().enumerate().map(mean).collect()
    }

    /// The posterior mean and variance of the function, without the noise of a measurement.
    pub fn predict(&self, points: &[Point]) -> Vec<(f64, f64)> {
        let features = self.features(points);
        let covariance = self.covariance(&features);
        let means = self.means_from(&features, &covariance);
        let variances = self.variances(&features, &self.factor.solve(covariance));
        means.into_iter().zip(variances).collect()
    }

    /// What is left of each point's variance, given its whitened covariance with what is known.
    fn variances(&self, features: &[Point], whitened: &Matrix) -> Vec<f64> {
        let variance = |(index, point): (usize, &Point)| {
            let v = column(whitened, index);
            (self.kernel.variance(point) - dot(v, v)).max(MIN_VARIANCE)
        };
        features.iter().enumerate().map(variance).collect()
    }

    /// Each target's mean and variance, noise included, as predicted from all the others.
    pub fn leave_one_out(&self) -> Vec<(f64, f64)> {
        let precision = self.factor.inverse();
        let held_out = |(index, target): (usize, &f64)| {
            let variance = 1.0 / precision[(index, index)];
            (target - self.alpha[index] * variance, variance)
        };
        self.targets().iter().enumerate().map(held_out).collect()
    }
}

fn factor_with_jitter(covariance: impl Fn() -> Matrix) -> Result<Cholesky> {
    let attempt = |jitter: f64| {
        let mut lower = covariance();
        (0..lower.ncols()).for_each(|index| lower[(index, index)] += jitter);
        Cholesky::new(lower)
    };
    JITTERS
        .into_iter()
        .find_map(attempt)
        .context("the model's covariance is not positive definite")
}
