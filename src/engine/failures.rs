//! Where experiments fail: a probit GP classifier, fitted by expectation propagation.
//!
//! Propagation replaces each success or failure by a noisy value of a latent function, so the
//! regression GP does the rest. An experiment succeeds with probability Φ(mean / √(1 + variance)).

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::gp::{Belief, Gp, Likelihood, Prior, Shape, Targets, Terms};
use super::linalg::Matrix;
use super::metric::{FIT_LIMIT, is_fresh};
use super::normal::log_cdf;
use super::recipe::Recipe;
use super::{Task, subset};
use crate::space::Point;

const SWEEPS: usize = 6;
/// Updating all sites at once overshoots unless each keeps part of its old value.
const DAMPING: f64 = 0.3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailureFit {
    pub results: usize,
    pub theta: Vec<f64>,
}

/// Successes and failures, labelled +1 and -1.
pub struct Outcomes {
    shape: Shape,
    seen: Vec<Point>,
    inputs: Matrix,
    labels: Vec<f64>,
    results: usize,
}

pub struct FailureModel {
    pub gp: Gp,
    /// How likely it is that failures depend on the settings, rather than strike at random.
    pub regional: f64,
    /// The share of experiments that succeeded.
    pub rate: f64,
    /// Φ⁻¹ of the highest probability of success among the experiments.
    pub safest: f64,
}

impl Outcomes {
    /// `None` until there is one of each.
    pub fn new(task: &Task) -> Option<Self> {
        task.failed().next()?;
        let focus = &task.best()?.point;
        let labelled = task
            .evidence
            .iter()
            .filter_map(|row| Some((&row.point, row.has_worked()?)));
        let (points, has_worked): (Vec<&Point>, Vec<bool>) = labelled.unzip();
        if !has_worked.contains(&true) {
            return None;
        }
        let chosen = subset::select(&points, focus, FIT_LIMIT);
        let labels = chosen
            .iter()
            .map(|&index| if has_worked[index] { 1.0 } else { -1.0 })
            .collect();
        let seen: Vec<Point> = chosen.iter().map(|&index| points[index].clone()).collect();
        // Limits such as solubility are close to planes, which the trend extends beyond the data.
        let terms = Terms {
            trend: true,
            additive: false,
        };
        let shape = Shape {
            terms,
            constant: 4.0,
            ..Recipe::plain().shape(&task.space)
        };
        Some(Self {
            inputs: shape.inputs(&seen),
            shape,
            seen,
            labels,
            results: points.len(),
        })
    }

    fn prior(&self) -> Prior {
        let dimensions = self.shape.dimensions();
        let means = vec![(0.5 * (dimensions as f64).sqrt()).ln(); dimensions];
        Prior(vec![
            Belief {
                means,
                shared: 0.5,
                own: 1.0,
                limits: (-3.0, 6.0),
            },
            // A large latent variance makes the edge of a failing region sharp.
            Belief::single(3.0, 1.0, (-3.0, 7.0)),
            Belief::none(),
            Belief::single(3.0 - (dimensions as f64).ln(), 1.5, (-6.0, 6.0)),
        ])
    }

    pub fn fit(&self, previous: Option<&FailureFit>) -> Result<FailureFit> {
        if let Some(previous) = previous.filter(|fit| is_fresh(fit.results, self.results)) {
            return Ok(previous.clone());
        }
        let prior = self.prior();
        let likelihood = Likelihood::new(&self.shape, &prior, &self.inputs);
        let mut theta = previous.map_or_else(|| prior.mode(), |fit| fit.theta.clone());
        for _ in 0..if previous.is_some() { 1 } else { 3 } {
            theta = likelihood.fit(&self.propagate(&theta)?.0, &theta, 8).0;
        }
        Ok(FailureFit {
            results: self.results,
            theta,
        })
    }

    pub fn condition(&self, fit: &FailureFit) -> Result<FailureModel> {
        let (sites, held_out) = self.propagate(&fit.theta)?;
        let count = self.labels.len() as f64;
        let successes = self.labels.iter().filter(|&&label| label > 0.0).count() as f64;
        // The rival explanation is one failure rate everywhere, scored the same way.
        let by_chance = |alike: f64| alike * ((alike - 0.5).max(0.5) / count).ln();
        let advantage = held_out - by_chance(successes) - by_chance(count - successes);
        let gp = Gp::new(self.shape.kernel(&fit.theta), self.inputs.clone(), sites)?;
        let safest = gp
            .predict(&self.seen)
            .into_iter()
            .map(|(mean, variance)| mean / (1.0 + variance).sqrt())
            .fold(f64::MIN, f64::max);
        Ok(FailureModel {
            gp,
            safest,
            regional: 1.0 / (1.0 + (-advantage - 1.0).exp()),
            rate: successes / count,
        })
    }

    /// The sites, and the log probability of each label given the others.
    fn propagate(&self, theta: &[f64]) -> Result<(Targets, f64)> {
        let mut sites = Targets {
            values: self.labels.iter().map(|label| 3.0 * label).collect(),
            known_noise: vec![10.0; self.labels.len()],
        };
        let mut held_out = 0.0;
        for _ in 0..SWEEPS {
            let cavities = Gp::new(self.shape.kernel(theta), self.inputs.clone(), sites.clone())?
                .leave_one_out();
            held_out = 0.0;
            for (index, (mean, total)) in cavities.into_iter().enumerate() {
                let (label, noise) = (self.labels[index], sites.known_noise[index]);
                let variance = (total - noise).max(1e-6);
                let spread = (1.0 + variance).sqrt();
                let z = label * mean / spread;
                let (log_probability, hazard) = log_cdf(z);
                held_out += log_probability;
                let curvature = hazard * (z + hazard) / (1.0 + variance);
                let precision = (curvature / (1.0 - variance * curvature)).max(1e-5);
                let pull =
                    precision * mean + (1.0 + precision * variance) * label * hazard / spread;
                let blend = |old: f64, new: f64| DAMPING * old + (1.0 - DAMPING) * new;
                sites.known_noise[index] = 1.0 / blend(1.0 / noise, precision);
                sites.values[index] =
                    blend(sites.values[index] / noise, pull) * sites.known_noise[index];
            }
        }
        Ok((sites, held_out))
    }
}

impl FailureModel {
    pub fn success(&self, points: &[Point]) -> Vec<f64> {
        let probability = |(mean, variance): (f64, f64)| {
            self.regional * log_cdf(mean / (1.0 + variance).sqrt()).0.exp()
                + (1.0 - self.regional) * self.rate
        };
        self.gp
            .predict(points)
            .into_iter()
            .map(probability)
            .collect()
    }
}
