//! A function of all the features together, whose correlation falls with distance.

use multiversion::multiversion;

use super::{At, LogNormal, Matrix, Pairs, Pull, Term, add_columns, weigh_columns};
use crate::engine::Profile;
use crate::engine::linalg::{column, column_mut};
use crate::engine::simd::{decay, dot, update};

pub const LENGTHSCALES: &str = "lengthscales";

pub struct Stationary {
    pub profile: Profile,
    pub signal: LogNormal,
    /// One for each feature.
    pub lengthscales: LogNormal,
}

/// The columns of what `correlate` returns.
const CORRELATIONS: usize = 0;
const SLOPES: usize = 1;

fn parts(sizes: &[f64]) -> (f64, Vec<f64>) {
    let inverse_squares = sizes[1..].iter().map(|length| length.powi(-2));
    (sizes[0], inverse_squares.collect())
}

impl Term for Stationary {
    fn priors(&self) -> Vec<LogNormal> {
        vec![self.signal.clone(), self.lengthscales.clone()]
    }

    fn tabulate(&self, _: &Pairs) -> Matrix {
        Matrix::zeros(0, 0)
    }

    fn add_covariance(&self, at: At, totals: &mut [f64]) -> Matrix {
        let (signal, inverse_squares) = parts(at.sizes);
        let kept = correlate(self.profile, &inverse_squares, at.pairs);
        add_columns(&kept, &[signal], totals);
        kept
    }

    fn by_logs(&self, at: At, mut kept: Matrix, weights: &[f64]) -> Vec<f64> {
        let (signal, inverse_squares) = parts(at.sizes);
        let mut gradient = weigh_columns(&kept, &[signal], weights);
        let slopes = column_mut(&mut kept, SLOPES);
        update(slopes, weights, |slope, weight| {
            -2.0 * signal * slope * weight
        });
        gradient.extend(weigh_columns(&at.pairs.squares, &inverse_squares, slopes));
        gradient
    }

    fn variance(&self, sizes: &[f64], _: &[f64]) -> f64 {
        sizes[0]
    }

    fn pull_back(&self, sizes: &[f64], pull: &Pull, gradient: &mut [f64]) {
        let (signal, inverse_squares) = parts(sizes);
        let mut kept = correlate(self.profile, &inverse_squares, &pull.pairs);
        let slopes = column_mut(&mut kept, SLOPES);
        update(slopes, pull.by_covariance, |slope, weight| slope * weight);
        let total: f64 = slopes.iter().sum();
        for &feature in pull.ordered {
            let others = column(pull.pairs.inputs, feature);
            let by_gap = total * pull.point[feature] - dot(slopes, others);
            gradient[feature] += 2.0 * signal * inverse_squares[feature] * by_gap;
        }
    }
}

/// Each pair's correlation, and its derivative by the scaled squared distance.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn correlate(profile: Profile, inverse_squares: &[f64], pairs: &Pairs) -> Matrix {
    #[inline(always)]
    fn apply(kept: &mut Matrix, profile: impl Fn(f64) -> (f64, f64)) {
        let count = kept.nrows();
        let (values, slopes) = kept.as_mut_slice().split_at_mut(count);
        for (value, slope) in values.iter_mut().zip(slopes) {
            (*value, *slope) = profile(*value);
        }
    }
    let mut kept = Matrix::zeros(pairs.count(), 2);
    let distances = column_mut(&mut kept, CORRELATIONS);
    add_columns(&pairs.squares, inverse_squares, distances);
    match profile {
        Profile::Matern32 => apply(&mut kept, matern32),
        Profile::Matern52 => apply(&mut kept, matern52),
        Profile::SquaredExponential => apply(&mut kept, squared_exponential),
    }
    kept
}

/// The correlation at a scaled squared distance, and its derivative.
#[inline(always)]
fn matern52(square: f64) -> (f64, f64) {
    let distance = (5.0 * square).sqrt();
    let falloff = decay(-distance);
    (
        (1.0 + distance + square * (5.0 / 3.0)) * falloff,
        (-5.0 / 6.0) * (1.0 + distance) * falloff,
    )
}

#[inline(always)]
fn matern32(square: f64) -> (f64, f64) {
    let distance = (3.0 * square).sqrt();
    let falloff = decay(-distance);
    ((1.0 + distance) * falloff, -1.5 * falloff)
}

#[inline(always)]
fn squared_exponential(square: f64) -> (f64, f64) {
    let falloff = decay(-0.5 * square);
    (falloff, -0.5 * falloff)
}
