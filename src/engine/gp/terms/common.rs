//! One slope or one curvature that several features have in common, so that a few results settle it
//! for them all. Its size has a normal prior, and is integrated out.

use super::trend::Form;
use super::{LogNormal, Matrix, Pairs, Pull, Term, add_columns};
use crate::engine::linalg::column;
use crate::engine::simd::{dot, update};

pub struct Common {
    pub form: Form,
    pub features: Vec<usize>,
    pub mean: f64,
    pub variance: f64,
}

impl Common {
    fn at(&self, point: &[f64]) -> f64 {
        let features = self.features.iter();
        features.map(|&feature| self.form.at(point[feature])).sum()
    }

    fn at_each(&self, inputs: &Matrix) -> Vec<f64> {
        let mut sums = vec![0.0; inputs.nrows()];
        for &feature in &self.features {
            update(&mut sums, column(inputs, feature), |sum, unit| {
                sum + self.form.at(unit)
            });
        }
        sums
    }
}

impl Term for Common {
    fn priors(&self) -> Vec<LogNormal> {
        Vec::new()
    }

    fn tabulate(&self, pairs: &Pairs) -> Matrix {
        let others = self.at_each(pairs.inputs);
        let mut table = Matrix::zeros(pairs.count(), 1);
        for run in &pairs.runs {
            let own = self.at(run.point);
            let products = &mut table.as_mut_slice()[run.span.clone()];
            update(products, &others[run.first_row..], |_, other| own * other);
        }
        table
    }

    fn add_covariance(&self, at: super::At, totals: &mut [f64]) -> Matrix {
        add_columns(at.table, &[self.variance], totals);
        Matrix::zeros(0, 0)
    }

    fn variance(&self, _: &[f64], point: &[f64]) -> f64 {
        self.variance * self.at(point).powi(2)
    }

    fn mean(&self, point: &[f64]) -> f64 {
        self.mean * self.at(point)
    }

    fn pull_back(&self, _: &[f64], pull: &Pull, gradient: &mut [f64]) {
        let with_others = dot(&self.at_each(pull.pairs.inputs), pull.by_covariance);
        let with_itself = 2.0 * pull.by_variance * self.at(pull.point);
        let by_sum = self.variance * (with_others + with_itself) + self.mean * pull.by_mean;
        for &feature in &self.features {
            gradient[feature] += by_sum * self.form.slope(pull.point[feature]);
        }
    }
}
