//! The terms whose sum is a GP's prior. Each has its own named hyperparameters, with their priors
//! and gradients. A term's `sizes` are its hyperparameters, in the order of its priors.

mod common;
mod guided;
mod level;
mod stationary;
mod trend;

use multiversion::multiversion;

pub use common::Common;
pub use guided::{Guided, Weight};
pub use level::Level;
pub use stationary::{LENGTHSCALES, Stationary};
pub use trend::{Form, Trend};

use super::geometry::Pairs;
use super::prior::LogNormal;
use crate::engine::linalg::{Matrix, column};
use crate::engine::simd::{dot, update};

/// Unless a term says otherwise, its covariance is the sum of its table's columns, each times one size.
pub trait Term: Send + Sync {
    fn priors(&self) -> Vec<LogNormal>;

    /// Whatever it needs of each pair that no hyperparameter changes. A fit does this once.
    fn tabulate(&self, pairs: &Pairs) -> Matrix;

    /// Adds each pair's covariance to its total, and returns what `by_logs` needs of that work.
    fn add_covariance(&self, at: At, totals: &mut [f64]) -> Matrix {
        add_columns(at.table, at.sizes, totals);
        Matrix::zeros(0, 0)
    }

    /// The gradient of Σ weight · covariance, by the log of each size.
    fn by_logs(&self, at: At, _kept: Matrix, weights: &[f64]) -> Vec<f64> {
        weigh_columns(at.table, at.sizes, weights)
    }

    fn variance(&self, sizes: &[f64], point: &[f64]) -> f64;

    fn mean(&self, _point: &[f64]) -> f64 {
        0.0
    }

    /// Adds to a score's gradient by the features of one point.
    fn pull_back(&self, sizes: &[f64], pull: &Pull, gradient: &mut [f64]);
}

/// Where a term is evaluated.
#[derive(Clone, Copy)]
pub struct At<'a> {
    pub sizes: &'a [f64],
    pub pairs: &'a Pairs<'a>,
    pub table: &'a Matrix,
}

/// How a score depends on the prior at one point.
pub struct Pull<'a> {
    /// Those of the point with each input.
    pub pairs: Pairs<'a>,
    pub point: &'a [f64],
    /// The features that have a gradient.
    pub ordered: &'a [usize],
    pub by_covariance: &'a [f64],
    pub by_variance: f64,
    pub by_mean: f64,
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn add_columns(table: &Matrix, sizes: &[f64], totals: &mut [f64]) {
    for (index, &size) in sizes.iter().enumerate() {
        update(totals, column(table, index), |total, entry| {
            total + size * entry
        });
    }
}

/// For each column: its size, times its entries' weighted sum.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn weigh_columns(table: &Matrix, sizes: &[f64], weights: &[f64]) -> Vec<f64> {
    let mut sums = Vec::with_capacity(sizes.len());
    for (index, size) in sizes.iter().enumerate() {
        sums.push(size * dot(column(table, index), weights));
    }
    sums
}
