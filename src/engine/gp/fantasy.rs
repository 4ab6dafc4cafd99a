//! A posterior that also knows the function at some extra points, in each of several draws.
//!
//! The draws share one variance and differ in their means, so they cost one solve between them.

use std::borrow::Cow;

use anyhow::Result;

use super::{Gp, MIN_VARIANCE, factor_with_jitter};
use crate::engine::linalg::{Cholesky, Matrix, add_product, column, rows, view};
use crate::engine::simd::{dot, update};
use crate::space::Point;

/// A floor is a guess, so it gets this much noise and cannot bend the model sharply.
const FLOOR_NOISE: f64 = 1e-4;
/// Keeps a point that is drawn twice from making the covariance singular.
const DRAWN_NOISE: f64 = 1e-10;

pub struct Fantasy<'a> {
    gp: &'a Gp,
    /// X, and B below it.
    inputs: Matrix,
    /// The factor of their joint covariance. It whitens a candidate's into v, and u below it.
    factor: Cow<'a, Cholesky>,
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
    whitened: Matrix,
}

impl Moments {
    /// The mean and the deviation.
    pub fn at(&self, draw: usize, candidate: usize) -> (f64, f64) {
        (self.means[(draw, candidate)], self.deviations[candidate])
    }
}

/// A score's derivatives by the moments of one candidate.
#[derive(Clone)]
pub struct Slopes {
    pub by_means: Vec<f64>,
    pub by_sd: f64,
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
        let features = gp.features(points);
        let width = gp.inputs.matrix.ncols();
        let covariance = gp.covariance(&features);
        let means = gp.means_from(&features, &covariance);
        let whitened = gp.factor.solve(covariance);
        let factor = factor_with_jitter(|| {
            let mut posterior = gp.kernel.lower_triangle(&rows(&features, width), &features);
            add_product(
                &mut posterior,
                -1.0,
                view(&whitened).transpose(),
                view(&whitened),
            );
            for index in 0..points.len() {
                let is_floor = index < floors.len();
                posterior[(index, index)] += if is_floor { FLOOR_NOISE } else { DRAWN_NOISE };
            }
            posterior
        })?;

        let lifts = factor.solve(Matrix::from_fn(points.len(), 1, |index, _| {
            let floor = floors.get(index);
            floor.map_or(0.0, |floor| (floor - means[index]).max(0.0))
        }));
        let draws = Matrix::from_fn(points.len(), draws, |index, draw| {
            match index.checked_sub(floors.len()) {
                Some(drawn) => normal(draw, drawn),
                None => lifts[index],
            }
        });
        let mut values = Matrix::from_fn(points.len(), draws.ncols(), |index, _| means[index]);
        add_product(&mut values, 1.0, view(&factor.lower()), view(&draws));
        let all: Vec<&Point> = gp.inputs.points.iter().chain(&features).collect();
        Ok(Self {
            gp,
            inputs: rows(&all, width),
            factor: match points {
                [] => Cow::Borrowed(&gp.factor),
                _ => Cow::Owned(gp.factor.extended(&whitened, &factor)),
            },
            draws,
            values,
        })
    }

    pub fn at(&self, candidates: &[Point]) -> Moments {
        let features = self.gp.features(candidates);
        let covariance = self.gp.kernel.between(&self.inputs, &features);
        let centres = self.gp.means_from(&features, &covariance);
        let whitened = self.factor.solve(covariance);
        let means = Matrix::from_fn(self.draws.ncols(), candidates.len(), |draw, index| {
            let u = &column(&whitened, index)[self.gp.alpha.len()..];
            centres[index] + dot(u, column(&self.draws, draw))
        });
        let variances = self.gp.variances(&features, &whitened);
        Moments {
            means,
            deviations: variances.into_iter().map(f64::sqrt).collect(),
            whitened,
        }
    }

    /// Adds a score's gradient by the one candidate that `moments` describe.
    pub fn pull_back(
        &self,
        candidate: &[f64],
        moments: &Moments,
        slopes: &Slopes,
        gradient: &mut [f64],
    ) {
        let deviation = moments.deviations[0];
        let by_variance = if deviation > MIN_VARIANCE.sqrt() {
            0.5 * slopes.by_sd / deviation
        } else {
            0.0
        };
        let mut by_whitened = -2.0 * by_variance * &moments.whitened;
        let by_u = &mut by_whitened.as_mut_slice()[self.gp.alpha.len()..];
        for (draw, by_mean) in slopes.by_means.iter().enumerate() {
            update(by_u, column(&self.draws, draw), |sum, z| sum + by_mean * z);
        }
        let by_mean: f64 = slopes.by_means.iter().sum();
        let mut by_covariance = self.factor.solve_transposed(by_whitened);
        let by_covariance = by_covariance.as_mut_slice();
        update(by_covariance, &self.gp.alpha, |sum, alpha| {
            sum + by_mean * alpha
        });
        let by_prior = (&*by_covariance, by_variance, by_mean);
        let kernel = &self.gp.kernel;
        kernel.pull_back(&self.inputs, candidate, by_prior, gradient);
    }
}
