//! The posterior density of the hyperparameters, its gradient, and the search for its mode.

use std::sync::Arc;

use super::kernel::Pairs;
use super::{Prior, Shape, Targets};
use crate::engine::linalg::{Cholesky, Matrix, column, column_mut, vector};
use crate::engine::optimize::minimize;

/// One set of inputs, ready to be fitted to any targets.
pub struct Likelihood<'a> {
    shape: Shape,
    prior: &'a Prior,
    pairs: Arc<Pairs>,
}

impl<'a> Likelihood<'a> {
    pub fn new(shape: &Shape, prior: &'a Prior, inputs: &Matrix) -> Self {
        Self {
            shape: shape.clone(),
            prior,
            pairs: Arc::new(Pairs::within(shape, inputs)),
        }
    }

    /// The same inputs under another stationary term.
    pub fn with(&self, profile: crate::engine::Profile) -> Self {
        Self {
            shape: Shape {
                profile,
                ..self.shape.clone()
            },
            prior: self.prior,
            pairs: self.pairs.clone(),
        }
    }

    /// The negative log posterior up to a constant, infinite where the covariance is singular.
    pub fn cost(&self, targets: &Targets, theta: &[f64], with_gradient: bool) -> (f64, Vec<f64>) {
        let (kernel, size) = (self.shape.kernel(theta), targets.values.len());
        let evaluated = kernel.evaluate(&self.pairs);
        let (mut covariance, mut packed) = (Matrix::zeros(size, size), &evaluated.0[..]);
        for index in 0..size {
            let below = &mut column_mut(&mut covariance, index)[index..];
            below.copy_from_slice(packed.split_off(..size - index).expect("a packed triangle"));
            below[0] += kernel.noise + targets.known_noise[index];
        }
        let Some(factor) = Cholesky::new(covariance) else {
            return (f64::INFINITY, Vec::new());
        };
        let whitened = factor.solve(vector(&targets.values));
        let (prior_cost, mut gradient) = self.prior.cost(theta);
        let cost = prior_cost + 0.5 * whitened.norm_squared() + factor.half_log_determinant();
        if !with_gradient {
            return (cost, Vec::new());
        }

        // The cost changes by ½ tr((K⁻¹ - α αᵀ) dK). Each pair off the diagonal stands for two entries.
        let (alpha, precision) = (factor.solve_transposed(whitened), factor.inverse());
        let (alpha, mut weights, mut by_noise) =
            (alpha.as_slice(), Vec::with_capacity(evaluated.0.len()), 0.0);
        for index in 0..size {
            let diagonal = weights.len();
            let below = column(&precision, index)[index..]
                .iter()
                .zip(&alpha[index..]);
            weights.extend(below.map(|(entry, other)| entry - alpha[index] * other));
            weights[diagonal] *= 0.5;
            by_noise += weights[diagonal];
        }
        let slopes = kernel.by_theta(&self.pairs, evaluated, &weights, by_noise);
        gradient
            .iter_mut()
            .zip(slopes)
            .for_each(|(total, slope)| *total += slope);
        (cost, gradient)
    }

    /// Descends from `start`, or from the prior's mode if the covariance is singular there.
    pub fn fit(&self, targets: &Targets, start: &[f64], evaluations: usize) -> (Vec<f64>, f64) {
        let cost = |theta: &[f64]| self.cost(targets, theta, true);
        let descend =
            |start: &[f64]| minimize(&cost, start, &self.prior.variables(), evaluations, 0.03);
        let (mut theta, cost) = Some(descend(start))
            .filter(|fit| fit.1.is_finite())
            .unwrap_or_else(|| descend(&self.prior.mode()));
        // Three decimals are finer than the fit, and keep the log of a study small.
        theta
            .iter_mut()
            .for_each(|value| *value = (*value * 1e3).round() / 1e3);
        (theta, cost)
    }
}
