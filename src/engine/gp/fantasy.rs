//! A posterior that also knows the function at some extra points, in each of several draws.
//!
//! The draws share one variance and differ in their means, so they cost one solve between them.

use anyhow::Result;

use super::{Gp, MIN_VARIANCE, factor_with_jitter};
use crate::engine::linalg::{Cholesky, Matrix, add_product, column, product, rows, vector, view};
use crate::engine::simd::dot;
use crate::space::Point;

pub struct Fantasy<'a> {
    gp: &'a Gp,
    points: Matrix,
    /// L⁻¹ k(X, B)
    whitened: Matrix,
    /// The factor of the posterior covariance at B.
    factor: Cholesky,
    /// Z
    draws: Matrix,
    /// The function at B, a column for each draw.
    pub values: Matrix,
}

/// The posterior at some candidates.
pub struct Moments {
    /// A row for each draw and a column for each candidate.
    pub means: Matrix,
    pub deviations: Vec<f64>,
    v: Matrix,
    u: Matrix,
}

impl<'a> Fantasy<'a> {
    /// `normal(draw, point)` gives Z. The leading points, one for each of `floors`, are not drawn:
    /// they take their posterior mean, or their floor if that is higher.
    pub fn new(
        gp: &'a Gp,
        points: &[Point],
        floors: &[f64],
        draws: usize,
        normal: impl Fn(usize, usize) -> f64,
    ) -> Result<Self> {
        let points = &*gp.features(points);
        let inputs = rows(points, gp.inputs.ncols());
        let covariance = gp.covariance(points);
        let means = gp.means_from(&covariance);
        let whitened = gp.factor.solve(covariance);
        let factor = factor_with_jitter(|| {
            let mut posterior = gp.kernel.lower_triangle(&inputs);
            add_product(
                &mut posterior,
                -1.0,
                view(&whitened).transpose(),
                view(&whitened),
            );
            // A floor is a guess, so it gets some noise and cannot bend the model sharply.
            (0..points.len()).for_each(|index| {
                posterior[(index, index)] += if index < floors.len() { 1e-4 } else { 1e-10 }
            });
            posterior
        })?;
        let lift = |index: usize| {
            floors
                .get(index)
                .map_or(0.0, |floor| (floor - means[index]).max(0.0))
        };
        let lifts = factor.solve(Matrix::from_fn(points.len(), 1, |index, _| lift(index)));
        let z = |index, draw| {
            if index < floors.len() {
                lifts[index]
            } else {
                normal(draw, index - floors.len())
            }
        };
        let draws = Matrix::from_fn(points.len(), draws, z);
        let mut values = Matrix::from_fn(points.len(), draws.ncols(), |index, _| means[index]);
        let lower = Matrix::from_fn(points.len(), points.len(), |row, column| {
            factor.entry(row, column)
        });
        add_product(&mut values, 1.0, view(&lower), view(&draws));
        Ok(Self {
            gp,
            points: inputs,
            whitened,
            factor,
            draws,
            values,
        })
    }

    pub fn at(&self, candidates: &[Point]) -> Moments {
        let candidates = &*self.gp.features(candidates);
        let covariance = self.gp.covariance(candidates);
        let centres = self.gp.means_from(&covariance);
        let v = self.gp.factor.solve(covariance);
        let mut posterior = self.gp.kernel.between(&self.points, candidates);
        add_product(
            &mut posterior,
            -1.0,
            view(&self.whitened).transpose(),
            view(&v),
        );
        let u = self.factor.solve(posterior);
        let mut means = Matrix::from_fn(self.draws.ncols(), candidates.len(), |_, index| {
            centres[index]
        });
        add_product(&mut means, 1.0, view(&self.draws).transpose(), view(&u));
        let deviation = |(index, candidate): (usize, &Point)| {
            let (v, u) = (column(&v, index), column(&u, index));
            (self.gp.kernel.variance(candidate) - dot(v, v) - dot(u, u))
                .max(MIN_VARIANCE)
                .sqrt()
        };
        Moments {
            deviations: candidates.iter().enumerate().map(deviation).collect(),
            means,
            v,
            u,
        }
    }

    /// Given a score's derivatives by the `moments` of one candidate, adds its gradient by that candidate.
    pub fn pull_back(
        &self,
        candidate: &[f64],
        moments: &Moments,
        by_means: &[f64],
        by_sd: f64,
        gradient: &mut [f64],
    ) {
        let deviation = moments.deviations[0];
        let by_variance = if deviation > MIN_VARIANCE.sqrt() {
            0.5 * by_sd / deviation
        } else {
            0.0
        };
        let by_u =
            product(view(&self.draws), view(&vector(by_means))) - 2.0 * by_variance * &moments.u;
        let by_fantasy = self.factor.solve_transposed(by_u);
        let mut by_v = -2.0 * by_variance * &moments.v;
        add_product(&mut by_v, -1.0, view(&self.whitened), view(&by_fantasy));
        let by_data = self.gp.factor.solve_transposed(by_v)
            + by_means.iter().sum::<f64>() * vector(&self.gp.alpha);
        let kernel = &self.gp.kernel;
        let candidate = &kernel.shape.encoding.features(candidate);
        kernel.pull_back(&self.gp.inputs, candidate, by_data.as_slice(), gradient);
        kernel.pull_back(&self.points, candidate, by_fantasy.as_slice(), gradient);
        kernel.pull_back_variance(candidate, by_variance, gradient);
    }
}
