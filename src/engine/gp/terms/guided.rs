//! A weighted sum of features that are expected to resemble the function. Each weight has a normal
//! prior of its own, and is integrated out, so results can overrule one feature and keep the others.

use super::{At, LogNormal, Matrix, Pairs, Pull, Term, add_columns};
use crate::engine::linalg::column;
use crate::engine::simd::update;

pub struct Guided(pub Vec<Weight>);

#[derive(Clone, Copy)]
pub struct Weight {
    pub feature: usize,
    /// The feature's value where it adds nothing.
    pub centre: f64,
    pub mean: f64,
    pub variance: f64,
}

impl Weight {
    fn at(&self, point: &[f64]) -> f64 {
        point[self.feature] - self.centre
    }
}

impl Term for Guided {
    fn priors(&self) -> Vec<LogNormal> {
        Vec::new()
    }

    fn tabulate(&self, pairs: &Pairs) -> Matrix {
        let mut table = Matrix::zeros(pairs.count(), 1);
        for run in &pairs.runs {
            let sums = &mut table.as_mut_slice()[run.span.clone()];
            for weight in &self.0 {
                let own = weight.variance * weight.at(run.point);
                update(sums, pairs.others(run, weight.feature), |sum, other| {
                    sum + own * (other - weight.centre)
                });
            }
        }
        table
    }

    fn add_covariance(&self, at: At, totals: &mut [f64]) -> Matrix {
        add_columns(at.table, &[1.0], totals);
        Matrix::zeros(0, 0)
    }

    fn variance(&self, _: &[f64], point: &[f64]) -> f64 {
        let weights = self.0.iter();
        weights
            .map(|weight| weight.variance * weight.at(point).powi(2))
            .sum()
    }

    fn mean(&self, point: &[f64]) -> f64 {
        let weights = self.0.iter();
        weights.map(|weight| weight.mean * weight.at(point)).sum()
    }

    fn pull_back(&self, _: &[f64], pull: &Pull, gradient: &mut [f64]) {
        for weight in &self.0 {
            let others = column(pull.pairs.inputs, weight.feature).iter();
            let with_others: f64 = others
                .zip(pull.by_covariance)
                .map(|(other, by_covariance)| by_covariance * (other - weight.centre))
                .sum();
            let with_itself = 2.0 * pull.by_variance * weight.at(pull.point);
            gradient[weight.feature] +=
                weight.variance * (with_others + with_itself) + weight.mean * pull.by_mean;
        }
    }
}
