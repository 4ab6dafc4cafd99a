//! Where experiments fail: a probit GP classifier, fitted by expectation propagation.
//!
//! Propagation replaces each success or failure by a noisy value of a latent function, so the
//! regression GP does the rest. An experiment succeeds with probability Φ(mean / √(1 + variance)).

use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::fit::is_fresh;
use super::gp::terms::{LENGTHSCALES, Level, Stationary, Term, Trend};
use super::gp::{Bend, Geometry, Gp, Inputs, Likelihood, LogNormal, Named, Shape, Targets};
use super::normal::log_cdf;
use super::{Profile, Task, subset};
use crate::space::{Point, Space};

const SWEEPS: usize = 6;
/// Updating all sites at once overshoots unless each keeps part of its old value.
const DAMPING: f64 = 0.3;
/// A fit alternates so often between the sites and the hyperparameters, or once from an earlier fit.
const ROUNDS: usize = 3;
const EVALUATIONS: usize = 8;
/// The latent function's log variance. A large one makes the edge of a failing region sharp.
const SHARPNESS: f64 = 3.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailureFit {
    pub results: usize,
    #[serde(default)]
    pub hyperparameters: Named,
}

/// Successes and failures, labelled +1 and -1.
pub struct Outcomes {
    shape: Arc<Shape>,
    seen: Vec<Point>,
    inputs: Arc<Inputs>,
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

fn shape(space: &Space) -> Arc<Shape> {
    let geometry = Geometry::new(space, |_| Bend::default());
    let width = geometry.width() as f64;
    let level = Level { variance: 4.0 };
    let stationary = Stationary {
        profile: Profile::Matern52,
        signal: LogNormal::single("signal", SHARPNESS, 1.0, -3.0..7.0),
        lengthscales: LogNormal {
            name: LENGTHSCALES,
            means: vec![(0.5 * width.sqrt()).ln(); geometry.width()],
            shared: 0.5,
            own: 1.0,
            limits: -3.0..6.0,
        },
    };
    // Limits such as solubility are close to planes, which the trend extends beyond the data.
    let trend = Trend {
        weights: LogNormal {
            name: "trend",
            means: vec![SHARPNESS - width.ln(); 2],
            shared: 1.5,
            own: 0.3,
            limits: -6.0..6.0,
        },

        features: geometry.ordered(),
    };
    let terms: Vec<Box<dyn Term>> = vec![Box::new(level), Box::new(stationary), Box::new(trend)];
    Shape::new(geometry, terms, None)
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
        let chosen = subset::select(&points, focus, task.limits.fitted);
        let labels = chosen
            .iter()
            .map(|&index| if has_worked[index] { 1.0 } else { -1.0 })
            .collect();
        let seen: Vec<Point> = chosen.iter().map(|&index| points[index].clone()).collect();
        let shape = shape(&task.space);
        Some(Self {
            inputs: Inputs::new(&shape.geometry, &seen),
            shape,
            seen,
            labels,
            results: points.len(),
        })
    }

    pub fn fit(&self, previous: Option<&FailureFit>) -> Result<FailureFit> {
        let prior = &self.shape.prior;
        let start = previous.and_then(|fit| prior.theta(&fit.hyperparameters));
        if let Some(previous) = previous
            && start.is_some()
            && is_fresh(previous.results, self.results)
        {
            return Ok(previous.clone());
        }
        let likelihood = Likelihood::new(&self.shape, &self.inputs);
        let rounds = if start.is_some() { 1 } else { ROUNDS };
        let mut theta = start.unwrap_or_else(|| prior.mode());
        for _ in 0..rounds {
            theta = likelihood
                .fit(&self.propagate(&theta)?.0, &theta, EVALUATIONS)
                .0;
        }
        Ok(FailureFit {
            results: self.results,
            hyperparameters: prior.named(&theta),
        })
    }

    pub fn condition(&self, fit: &FailureFit) -> Result<FailureModel> {
        let prior = &self.shape.prior;
        let theta = prior
            .theta(&fit.hyperparameters)
            .unwrap_or_else(|| prior.mode());
        let (sites, held_out) = self.propagate(&theta)?;
        let count = self.labels.len() as f64;
        let successes = self.labels.iter().filter(|&&label| label > 0.0).count() as f64;
        // The rival explanation is one failure rate everywhere, scored the same way.
        let by_chance = |alike: f64| alike * ((alike - 0.5).max(0.5) / count).ln();
        let advantage = held_out - by_chance(successes) - by_chance(count - successes);
        let gp = Gp::new(self.shape.kernel(&theta), self.inputs.clone(), sites)?;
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
            known_noise: vec![10.0; self.labels.len()],
            values: self.labels.iter().map(|label| 3.0 * label).collect(),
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
    /// Near 1 only if there is hardly any doubt: it is a half where `regional` is 0.96.
    pub fn surely_regional(&self) -> f64 {
        const STRICTNESS: i32 = 16;
        self.regional.powi(STRICTNESS)
    }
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
