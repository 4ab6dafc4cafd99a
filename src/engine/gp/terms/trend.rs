//! A slope and a curvature for each ordered feature. Unlike a stationary term, it goes on beyond the data.

use multiversion::multiversion;

use super::{LogNormal, Matrix, Pairs, Pull, Term};
use crate::engine::linalg::{column, column_mut};
use crate::engine::simd::update;

pub struct Trend {
    /// The variance of a slope, and that of a curvature.
    pub weights: LogNormal,
    pub features: Vec<usize>,
}

/// The Legendre polynomials of degree one and two, on the unit interval.
#[derive(Clone, Copy)]
pub enum Form {
    Line,
    Parabola,
}

impl Form {
    const ALL: [Self; 2] = [Self::Line, Self::Parabola];

    #[inline(always)]
    pub fn at(self, unit: f64) -> f64 {
        let centred = 2.0 * unit - 1.0;
        match self {
            Self::Line => centred,
            Self::Parabola => 1.5 * centred * centred - 0.5,
        }
    }

    pub fn slope(self, unit: f64) -> f64 {
        match self {
            Self::Line => 2.0,
            Self::Parabola => 6.0 * (2.0 * unit - 1.0),
        }
    }
}

impl Term for Trend {
    fn priors(&self) -> Vec<LogNormal> {
        vec![self.weights.clone()]
    }

    fn tabulate(&self, pairs: &Pairs) -> Matrix {
        products(&self.features, pairs)
    }

    fn variance(&self, sizes: &[f64], point: &[f64]) -> f64 {
        let of_form = |(form, size): (Form, &f64)| {
            let values = self.features.iter().map(|&feature| form.at(point[feature]));
            size * values.map(|value| value * value).sum::<f64>()
        };
        Form::ALL.into_iter().zip(sizes).map(of_form).sum()
    }

    fn pull_back(&self, sizes: &[f64], pull: &Pull, gradient: &mut [f64]) {
        for (form, size) in Form::ALL.into_iter().zip(sizes) {
            for &feature in &self.features {
                let own = pull.point[feature];
                let others = column(pull.pairs.inputs, feature).iter();
                let with_others: f64 = others
                    .zip(pull.by_covariance)
                    .map(|(&other, weight)| weight * form.at(other))
                    .sum();
                let with_itself = 2.0 * pull.by_variance * form.at(own);
                gradient[feature] += size * form.slope(own) * (with_others + with_itself);
            }
        }
    }
}

/// A column for each form.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn products(features: &[usize], pairs: &Pairs) -> Matrix {
    let mut table = Matrix::zeros(pairs.count(), Form::ALL.len());
    for (index, form) in Form::ALL.into_iter().enumerate() {
        for run in &pairs.runs {
            let sums = &mut column_mut(&mut table, index)[run.span.clone()];
            for &feature in features {
                let own = form.at(run.point[feature]);
                update(sums, pairs.others(run, feature), |sum, other| {
                    sum + own * form.at(other)
                });
            }
        }
    }
    table
}
