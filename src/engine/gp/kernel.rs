//! A GP's prior: a sum of terms over a geometry's features, and the noise of a measurement.

use std::ops::Range;
use std::sync::Arc;

use super::Targets;
use super::geometry::{Geometry, Pairs};
use super::prior::{LogNormal, Prior};
use super::terms::{At, LENGTHSCALES, Pull, Term};
use crate::engine::linalg::{Matrix, column_mut};
use crate::space::Point;

/// The least noise variance, which keeps repeated points from making the covariance singular.
const NOISE_FLOOR: f64 = 1e-8;
/// So many squared distances at a time stay in the processor's cache.
const CHUNK: usize = 4096;

pub const NOISE: &str = "noise";

/// A kernel without its hyperparameters.
pub struct Shape {
    pub geometry: Geometry,
    pub prior: Prior,
    /// Each with the place of its hyperparameters.
    terms: Vec<(Box<dyn Term>, Range<usize>)>,
    ordered: Vec<usize>,
}

impl Shape {
    /// `noise` is named [`NOISE`]. Without it, targets have only the noise that is known.
    pub fn new(
        geometry: Geometry,
        terms: Vec<Box<dyn Term>>,
        noise: Option<LogNormal>,
    ) -> Arc<Self> {
        let mut prior = Prior::default();
        let mut placed = Vec::new();
        for term in terms {
            let start = prior.mode().len();
            prior.0.extend(term.priors());
            placed.push((term, start..prior.mode().len()));
        }
        prior.0.extend(noise);
        Arc::new(Self {
            ordered: geometry.ordered(),
            geometry,
            prior,
            terms: placed,
        })
    }

    pub fn kernel(self: &Arc<Self>, theta: &[f64]) -> Kernel {
        Kernel {
            shape: self.clone(),
            sizes: theta.iter().map(|log| log.exp()).collect(),
        }
    }

    pub fn tabulate(&self, pairs: &Pairs) -> Vec<Matrix> {
        let terms = self.terms.iter();
        terms.map(|(term, _)| term.tabulate(pairs)).collect()
    }

    pub fn mean(&self, point: &[f64]) -> f64 {
        self.terms.iter().map(|(term, _)| term.mean(point)).sum()
    }
}

#[derive(Clone)]
pub struct Kernel {
    pub shape: Arc<Shape>,
    /// exp θ
    sizes: Vec<f64>,
}

impl Kernel {
    /// The hyperparameters of this name, if it has any.
    pub fn sizes(&self, name: &str) -> &[f64] {
        let mut groups = self.shape.prior.groups();
        let found = groups.find(|(group, _)| group.name == name);
        found.map_or(&[], |(_, place)| &self.sizes[place])
    }

    pub fn lengthscales(&self) -> &[f64] {
        self.sizes(LENGTHSCALES)
    }

    /// The variance of a measurement.
    pub fn noise(&self) -> f64 {
        NOISE_FLOOR + self.sizes(NOISE).iter().sum::<f64>()
    }

    /// The variance of each target, given the function.
    pub fn noises(&self, targets: &Targets) -> impl Iterator<Item = f64> {
        let noise = self.noise();
        targets.known_noise.iter().map(move |known| noise + known)
    }

    fn terms(&self) -> impl Iterator<Item = (&dyn Term, &[f64])> {
        let terms = self.shape.terms.iter();
        terms.map(|(term, place)| (&**term, &self.sizes[place.clone()]))
    }

    /// The covariance of each pair, and what each term keeps for the gradient.
    pub fn evaluate(&self, pairs: &Pairs, tables: &[Matrix]) -> (Vec<f64>, Vec<Matrix>) {
        let mut totals = vec![0.0; pairs.count()];
        let mut kept = Vec::with_capacity(tables.len());
        for ((term, sizes), table) in self.terms().zip(tables) {
            let at = At {
                sizes,
                pairs,
                table,
            };
            kept.push(term.add_covariance(at, &mut totals));
        }
        (totals, kept)
    }

    /// The gradient by θ of Σ weight · covariance over the pairs, plus `by_noise` · noise.
    pub fn by_theta(
        &self,
        pairs: &Pairs,
        tables: &[Matrix],
        kept: Vec<Matrix>,
        weights: &[f64],
        by_noise: f64,
    ) -> Vec<f64> {
        let mut gradient = Vec::with_capacity(self.sizes.len());
        for (((term, sizes), table), kept) in self.terms().zip(tables).zip(kept) {
            let at = At {
                sizes,
                pairs,
                table,
            };
            gradient.extend(term.by_logs(at, kept, weights));
        }
        gradient.extend(self.sizes(NOISE).iter().map(|noise| noise * by_noise));
        gradient
    }

    /// k(inputs, points), a column for each point.
    pub fn between(&self, inputs: &Matrix, points: &[Point]) -> Matrix {
        self.columns(inputs, points, |_| 0)
    }

    /// k(inputs, inputs), given their rows as `points`.
    pub fn lower_triangle(&self, inputs: &Matrix, points: &[Point]) -> Matrix {
        self.columns(inputs, points, |index| index)
    }

    fn columns(&self, inputs: &Matrix, points: &[Point], first_row: fn(usize) -> usize) -> Matrix {
        let mut covariance = Matrix::zeros(inputs.nrows(), points.len());
        let at_once = CHUNK.div_ceil(inputs.len().max(1));
        for start in (0..points.len()).step_by(at_once) {
            let chunk = start..points.len().min(start + at_once);
            let runs = chunk
                .clone()
                .map(|index| (first_row(index), &points[index]));
            let pairs = Pairs::new(&self.shape.geometry, inputs, runs);
            let (values, _) = self.evaluate(&pairs, &self.shape.tabulate(&pairs));
            for (index, run) in chunk.zip(&pairs.runs) {
                column_mut(&mut covariance, index)[run.first_row..]
                    .copy_from_slice(&values[run.span.clone()]);
            }
        }
        covariance
    }

    /// k(point, point)
    pub fn variance(&self, point: &[f64]) -> f64 {
        let terms = self.terms();
        terms.map(|(term, sizes)| term.variance(sizes, point)).sum()
    }

    /// Adds a score's gradient by a point, given its derivatives by the prior there: by the
    /// covariance with each input, by the variance and by the mean.
    pub fn pull_back(
        &self,
        inputs: &Matrix,
        point: &[f64],
        (by_covariance, by_variance, by_mean): (&[f64], f64, f64),
        gradient: &mut [f64],
    ) {
        let geometry = &self.shape.geometry;
        let features = geometry.features(&[point.to_vec()]).remove(0);
        let pull = Pull {
            pairs: Pairs::new(geometry, inputs, [(0, &features)]),
            point: &features,
            ordered: &self.shape.ordered,
            by_covariance,
            by_variance,
            by_mean,
        };
        let mut by_features = vec![0.0; features.len()];
        for (term, sizes) in self.terms() {
            term.pull_back(sizes, &pull, &mut by_features);
        }
        geometry.pull_back(point, &by_features, gradient);
    }
}
