//! The function's overall level.

use super::{At, LogNormal, Matrix, Pairs, Pull, Term};

pub struct Level {
    pub variance: f64,
}

impl Term for Level {
    fn priors(&self) -> Vec<LogNormal> {
        Vec::new()
    }

    fn tabulate(&self, _: &Pairs) -> Matrix {
        Matrix::zeros(0, 0)
    }

    fn add_covariance(&self, _: At, totals: &mut [f64]) -> Matrix {
        totals.iter_mut().for_each(|total| *total += self.variance);
        Matrix::zeros(0, 0)
    }

    fn variance(&self, _: &[f64], _: &[f64]) -> f64 {
        self.variance
    }

    fn pull_back(&self, _: &[f64], _: &Pull, _: &mut [f64]) {}
}
