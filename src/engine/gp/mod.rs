//! Gaussian-process regression on standardized values. Knows nothing of metrics or acquisitions.
//!
//! | symbol | shape | meaning |
//! |---|---|---|
//! | X | n × d | inputs: a row of encoded features for each point |
//! | y | n | targets |
//! | θ | | log hyperparameters, laid out by [`Shape`] |
//! | K = L Lᵀ | n × n | prior covariance of the targets, noise included |
//! | α = K⁻¹ y | n | the weights of the posterior mean |
//! | v = L⁻¹ k(X, x) | n | a candidate's whitened covariance with the data |
//! | B | m × d | fantasy points, at which the function is drawn without noise |
//! | u | m | a candidate's whitened posterior covariance with them |
//! | Z | m × s | standard normal draws; draw z moves the mean by uᵀ z |

mod fantasy;
mod kernel;
mod likelihood;
mod prior;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result};

pub use fantasy::{Fantasy, Moments};
pub use kernel::{Kernel, Shape, Terms};
pub use likelihood::Likelihood;
pub use prior::{Belief, Prior};

use super::linalg::{Cholesky, Matrix, column, column_mut, vector};
use super::simd::dot;
use crate::space::Point;

/// Targets, with any noise variance that is known beforehand.
#[derive(Clone)]
pub struct Targets {
    pub values: Vec<f64>,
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
    inputs: Matrix,
    targets: Targets,
    factor: Cholesky,
    alpha: Vec<f64>,
}

impl Gp {
    pub fn new(kernel: Kernel, inputs: Matrix, targets: Targets) -> Result<Self> {
        let factor = factor_with_jitter(|| {
            let mut covariance = kernel.lower_triangle(&inputs);
            for (index, known) in targets.known_noise.iter().enumerate() {
                covariance[(index, index)] += kernel.noise + known;
            }
            covariance
        })?;
        let alpha = factor
            .solve_transposed(factor.solve(vector(&targets.values)))
            .data
            .into();
        Ok(Self {
            kernel,
            inputs,
            targets,
            factor,
            alpha,
        })
    }

    pub fn targets(&self) -> &[f64] {
        &self.targets.values
    }

    fn features<'a>(&self, points: &'a [Point]) -> std::borrow::Cow<'a, [Point]> {
        self.kernel.shape.encoding.all_features(points)
    }

    /// k(X, features)
    fn covariance(&self, features: &[Point]) -> Matrix {
        self.kernel.between(&self.inputs, features)
    }

    pub fn means(&self, points: &[Point]) -> Vec<f64> {
        self.means_from(&self.covariance(&self.features(points)))
    }

    fn means_from(&self, covariance: &Matrix) -> Vec<f64> {
        (0..covariance.ncols())
            .map(|index| dot(column(covariance, index), &self.alpha))
            .collect()
    }

    /// The posterior mean and variance of the function, without the noise of a measurement.
    pub fn predict(&self, points: &[Point]) -> Vec<(f64, f64)> {
        let points = &*self.features(points);
        let covariance = self.covariance(points);
        let means = self.means_from(&covariance);
        let whitened = self.factor.solve(covariance);
        let moments = |(index, mean): (usize, f64)| {
            let v = column(&whitened, index);
            (
                mean,
                (self.kernel.variance(&points[index]) - dot(v, v)).max(MIN_VARIANCE),
            )
        };
        means.into_iter().enumerate().map(moments).collect()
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

/// Below this, a variance is rounding error.
const MIN_VARIANCE: f64 = 1e-14;

/// Factors a covariance, adding ever more to its diagonal while rounding keeps it singular.
fn factor_with_jitter(covariance: impl Fn() -> Matrix) -> Result<Cholesky> {
    let attempt = |jitter: f64| {
        let mut lower = covariance();
        (0..lower.ncols()).for_each(|index| column_mut(&mut lower, index)[index] += jitter);
        Cholesky::new(lower)
    };
    [0.0, 1e-8, 1e-6, 1e-4, 1e-2]
        .into_iter()
        .find_map(attempt)
        .context("the model's covariance is not positive definite")
}
