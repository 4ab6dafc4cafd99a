//! The posterior density of the hyperparameters, its gradient, and the search for its mode.

use std::sync::Arc;

use super::geometry::Pairs;
use super::{Inputs, Shape, Targets};
use crate::engine::linalg::{Cholesky, Matrix, column, column_mut};
use crate::engine::optimize::minimize;

/// A fit ends where a step would gain less than this, in nats.
const FLAT: f64 = 0.03;
/// Three decimals are finer than a fit, and keep the log of a study small.
const PRECISION: f64 = 1e3;

/// One shape at one set of inputs, ready to be fitted to any targets.
pub struct Likelihood<'a> {
    shape: &'a Arc<Shape>,
    inputs: &'a Inputs,
    pairs: Pairs<'a>,
    tables: Vec<Matrix>,
}

impl<'a> Likelihood<'a> {
    pub fn new(shape: &'a Arc<Shape>, inputs: &'a Inputs) -> Self {
        let pairs = inputs.pairs(&shape.geometry);
        Self {
            shape,
            inputs,
            tables: shape.tabulate(&pairs),
            pairs,
        }
    }

    /// The negative log posterior up to a constant, infinite where the covariance is singular.
    pub fn cost(&self, targets: &Targets, theta: &[f64]) -> (f64, Vec<f64>) {
        let kernel = self.shape.kernel(theta);
        let size = targets.values.len();
        let (packed, kept) = kernel.evaluate(&self.pairs, &self.tables);
        let mut covariance = Matrix::zeros(size, size);
        for (run, noise) in self.pairs.runs.iter().zip(kernel.noises(targets)) {
            let below = &mut column_mut(&mut covariance, run.first_row)[run.first_row..];
            below.copy_from_slice(&packed[run.span.clone()]);
            below[0] += noise;
        }
        let Some(factor) = Cholesky::new(covariance) else {
            return (f64::INFINITY, Vec::new());
        };
        let whitened = factor.solve(self.inputs.residuals(self.shape, targets));
        let (prior_cost, mut gradient) = self.shape.prior.cost(theta);
        let cost = prior_cost + 0.5 * whitened.norm_squared() + factor.half_log_determinant();

        // The cost changes by ½ tr((K⁻¹ - α αᵀ) dK). Each pair off the diagonal stands for two entries.
        let alpha = factor.solve_transposed(whitened);
        let precision = factor.inverse();
        let mut weights = Vec::with_capacity(packed.len());
        for index in 0..size {
            let diagonal = weights.len();
            let below = column(&precision, index)[index..].iter();
            let below = below.zip(&alpha.as_slice()[index..]);
            weights.extend(below.map(|(entry, other)| entry - alpha[index] * other));
            weights[diagonal] *= 0.5;
        }
        let by_noise = self.pairs.runs.iter().map(|run| weights[run.span.start]);

        let slopes = kernel.by_theta(&self.pairs, &self.tables, kept, &weights, by_noise.sum());
        for (total, slope) in gradient.iter_mut().zip(slopes) {
            *total += slope;
        }
        (cost, gradient)
    }

    /// Descends from `start`, or from the prior's mode if the covariance is singular there.
    pub fn fit(&self, targets: &Targets, start: &[f64], evaluations: usize) -> (Vec<f64>, f64) {
        let prior = &self.shape.prior;
        let cost = |theta: &[f64]| self.cost(targets, theta);
        let descend = |start: &[f64]| minimize(&cost, start, &prior.variables(), evaluations, FLAT);
        let (theta, cost) = Some(descend(start))
            .filter(|(_, cost)| cost.is_finite())
            .unwrap_or_else(|| descend(&prior.mode()));
        let rounded = |log: &f64| (log * PRECISION).round() / PRECISION;
        (theta.iter().map(rounded).collect(), cost)
    }
}
