//! CMA-ES with the default constants of Hansen's tutorial (arXiv:1604.00772), in the unit cube.
//!
//! The crates for it own their loop. Here results come in any order, and some points are a model's.

use nalgebra::{DMatrix, DVector};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::engine::random::Generator;
use crate::space::Point;

pub struct Cma {
    pub mean: DVector<f64>,
    pub sigma: f64,
    pub covariance: DMatrix<f64>,
    /// The evolution paths of the step size and of the covariance.
    paths: [DVector<f64>; 2],
    generation: Vec<(DVector<f64>, f64)>,
    generations: i32,
}

impl Cma {
    pub fn new(mean: Point, sigma: f64) -> Self {
        let n = mean.len();
        Self {
            mean: mean.into(),
            sigma,
            covariance: DMatrix::identity(n, n),
            paths: [DVector::zeros(n), DVector::zeros(n)],
            generation: Vec::new(),
            generations: 0,
        }
    }

    /// The covariance to a power.
    fn power(&self, exponent: f64) -> DMatrix<f64> {
        let mut eigen = self.covariance.clone().symmetric_eigen();
        eigen
            .eigenvalues
            .apply(|value| *value = value.max(1e-20).powf(exponent));
        eigen.recompose()
    }

    pub fn ask(&self, rng: &mut Generator) -> Point {
        let step =
            self.power(0.5) * DVector::from_fn(self.mean.len(), |_, _| rng.sample(StandardNormal));
        (&self.mean + self.sigma * step)
            .iter()
            .map(|x| x.clamp(0.0, 1.0))
            .collect()
    }

    pub fn tell(&mut self, point: &[f64], loss: f64) {
        self.generation
            .push((DVector::from_column_slice(point), loss));
        if self.generation.len() == 4 + (3.0 * (point.len() as f64).ln()) as usize {
            self.adapt();
        }
    }

    fn adapt(&mut self) {
        let mut ranked = std::mem::take(&mut self.generation);
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        let n = self.mean.len() as f64;
        let weights = DVector::from_fn(ranked.len() / 2, |rank, _| {
            (0.5 * (ranked.len() + 1) as f64 / (rank + 1) as f64).ln()
        });
        let weights = &weights / weights.sum();
        let mass = 1.0 / weights.norm_squared();
        let (c_sigma, c_path) = (
            (mass + 2.0) / (n + mass + 5.0),
            (4.0 + mass / n) / (n + 4.0 + 2.0 * mass / n),
        );
        let c_one = 2.0 / ((n + 1.3).powi(2) + mass);
        let c_mu = (2.0 * (mass - 2.0 + 1.0 / mass) / ((n + 2.0).powi(2) + mass)).min(1.0 - c_one);
        let damping = 1.0 + c_sigma + 2.0 * (((mass - 1.0) / (n + 1.0)).sqrt() - 1.0).max(0.0);
        let usual_length = n.sqrt() * (1.0 - 0.25 / n + 1.0 / (21.0 * n * n));

        // A point from elsewhere may be far off, so steps are cut to a length that a sample could have.
        let whiten = self.power(-0.5);
        let cut = |step: DVector<f64>| {
            &step * ((n.sqrt() + 2.0 * n / (n + 2.0)) / (&whiten * &step).norm()).min(1.0)
        };
        let steps: Vec<DVector<f64>> = ranked
            .iter()
            .take(weights.len())
            .map(|(point, _)| cut((point - &self.mean) / self.sigma))
            .collect();
        let shift = DMatrix::from_columns(&steps) * &weights;
        self.mean += self.sigma * &shift;
        self.generations += 1;

        let follow = |path: &DVector<f64>, rate: f64, step: DVector<f64>| {
            (1.0 - rate) * path + (rate * (2.0 - rate) * mass).sqrt() * step
        };
        self.paths[0] = follow(&self.paths[0], c_sigma, &whiten * &shift);
        let length = self.paths[0].norm() / usual_length;
        let is_steady = f64::from(
            length / (1.0 - (1.0 - c_sigma).powi(2 * self.generations)).sqrt()
                < 1.4 + 2.0 / (n + 1.0),
        );
        self.paths[1] = follow(&self.paths[1], c_path, is_steady * shift);
        self.covariance *= 1.0 - c_one - c_mu + c_one * (1.0 - is_steady) * c_path * (2.0 - c_path);
        self.covariance += c_one * &self.paths[1] * self.paths[1].transpose();
        steps
            .iter()
            .zip(&weights)
            .for_each(|(step, weight)| self.covariance += c_mu * weight * step * step.transpose());
        self.sigma *= (c_sigma / damping * (length - 1.0)).min(1.0).exp();
    }
}

#[test]
fn it_solves_a_narrow_rotated_valley() {
    let (mut cma, mut rng) = (
        Cma::new(vec![0.9; 4], 0.18),
        crate::engine::random::generator(1, 1),
    );
    let loss = |x: &[f64]| {
        x.windows(2)
            .map(|pair| 1e4 * (pair[0] - pair[1]).powi(2))
            .sum::<f64>()
            + (x[0] - 0.3).powi(2)
    };
    for _ in 0..2000 {
        let point = cma.ask(&mut rng);
        cma.tell(&point, loss(&point));
    }
    assert!(loss(cma.mean.as_slice()) < 1e-10);
}
