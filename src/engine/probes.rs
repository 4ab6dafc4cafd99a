//! Questions to the model, answered in the user's units.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Serialize;

use super::acquisition::Acquisition;
use super::knowledge::{Likeness, Support};
use super::metric::MetricModel;
use super::normal::log_between;

use super::warp::{WarpKind, span};
use super::{Acqf, Evidence, Metrics, Surrogate, Task, random};
use crate::space::{Parameter, Point, Region};

/// Sums of squares of numbers up to here are finite.
const LARGEST: f64 = 1e150;
/// Far from the results, a warp can turn a guess into an impossible value. So an effect is reckoned no further
/// than the worst result, and this share of the results' range beyond the best.
const REACH: f64 = 0.1;

#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct Prediction {
    pub mean: Metrics,
    /// Of the true value, without the noise of one measurement.
    pub variance: Metrics,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prob_feasible: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub prob_success: Option<f64>,
}

impl Prediction {
    pub fn sd(&self) -> Metrics {
        let root = |(metric, variance): (&String, &f64)| (metric.clone(), variance.sqrt());
        self.variance.iter().map(root).collect()
    }
}

#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Diagnostics {
    pub n_observed: usize,
    /// Leave-one-out, on the scale that is modelled.
    pub cv_r2: Option<f64>,
    /// The variance of one measurement: at the best settings that were repeated, or else near the best result.
    pub noise: f64,
    pub noise_sd: f64,
    /// As a share of each parameter's range.
    pub lengthscales: IndexMap<String, f64>,
    /// The mean change across each parameter's range, positive where more is better.
    pub sensitivity: IndexMap<String, f64>,
    /// Each parameter's share of the model's variation, whatever its direction.
    pub importance: IndexMap<String, f64>,
    #[schemars(with = "String")]
    pub warp: WarpKind,
    pub kernel: super::Profile,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub belief: IndexMap<String, Support>,
    #[serde(skip_serializing_if = "IndexMap::is_empty")]
    pub related: IndexMap<String, Likeness>,
}

impl Surrogate {
    pub fn predict(&self, task: &Task, points: &[Point]) -> Vec<Prediction> {
        let blank = Prediction {
            prob_feasible: (!task.constraints.is_empty()).then_some(1.0),
            ..Prediction::default()
        };
        let mut predictions = vec![blank; points.len()];
        for model in &self.models {
            for (prediction, (mean, variance)) in predictions.iter_mut().zip(model.predict(points))
            {
                prediction.mean.insert(model.metric.clone(), mean);
                prediction.variance.insert(model.metric.clone(), variance);
            }
        }
        for constraint in task.constraints.iter() {
            let chances = match self.model(&constraint.metric) {
                // A metric that was never measured is as likely to miss its limit as to meet it.
                None => vec![0.5; points.len()],
                Some(model) => {
                    let (lower, upper) = model.allowed();
                    let chance = |(mean, variance): (f64, f64)| {
                        log_between(lower, upper, mean, variance.sqrt()).value.exp()
                    };
                    model.gp.predict(points).into_iter().map(chance).collect()
                }
            };
            for (prediction, chance) in predictions.iter_mut().zip(chances) {
                prediction.prob_feasible = prediction.prob_feasible.map(|others| others * chance);
            }
        }
        for (prediction, chance) in predictions
            .iter_mut()
            .zip(self.failures.iter().flat_map(|model| model.success(points)))
        {
            prediction.prob_success = Some(chance);
        }
        predictions
    }

    pub fn score(&self, task: &Task, acqf: Acqf, points: &[Point]) -> Result<Vec<f64>> {
        ensure!(
            acqf != Acqf::Sobol,
            "`sobol` draws points without scoring them; name another acqf"
        );
        Ok(Acquisition::new(task, self, acqf)?.reported(points))
    }

    /// The candidate with the best estimate after one deviation's discount, so that a recipe which
    /// did well several times can beat one lucky reading. Likely feasible ones come first.
    pub fn recommend(&self, task: &Task, candidates: &[Point]) -> Option<(usize, Prediction)> {
        let MetricModel { metric, sign, .. } = &self.models[0];
        let rank = |prediction: &Prediction| {
            let is_risky = prediction.prob_feasible.is_some_and(|chance| chance < 0.5);
            (
                is_risky,
                sign * prediction.mean[metric] + prediction.variance[metric].sqrt(),
            )
        };
        let predictions = self.predict(task, candidates).into_iter().enumerate();
        predictions.reduce(|best, next| {
            if rank(&next.1) < rank(&best.1) {
                next
            } else {
                best
            }
        })
    }
}

impl MetricModel {
    /// Each measurement that the model sees, and its prediction from all the others, as modelled.
    fn left_out(&self) -> Vec<[f64; 2]> {
        let gp = &self.gp;
        let pairs = gp
            .targets()
            .iter()
            .zip(gp.leave_one_out())
            .map(|(&target, (mean, _))| [target, mean]);
        pairs
            .zip(&self.is_measured)
            .filter(|(_, is_measured)| **is_measured)
            .map(|(pair, _)| pair)
            .collect()
    }

    /// The same in the metric's units.
    pub fn held_out(&self) -> Vec<[f64; 2]> {
        let unwarped = |value| self.unwarped(value);
        self.left_out()
            .into_iter()
            .map(|pair| pair.map(unwarped))
            .collect()
    }

    /// Leave-one-out R², unless the measurements are all alike.
    fn explained(&self) -> Option<f64> {
        let pairs = self.left_out();
        let centre = pairs.iter().map(|[target, _]| target).sum::<f64>() / pairs.len() as f64;
        let total: f64 = pairs
            .iter()
            .map(|[target, _]| (target - centre).powi(2))
            .sum();
        let missed: f64 = pairs
            .iter()
            .map(|[target, mean]| (target - mean).powi(2))
            .sum();
        (total > 1e-12).then(|| 1.0 - missed / total)
    }

    /// The median at each point, between the ends of its 95% interval.
    pub fn bands(&self, points: &[Point]) -> Vec<[f64; 3]> {
        let band = |(mean, variance): (f64, f64)| {
            [-1.96, 0.0, 1.96].map(|z| self.unwarped(mean + self.sign * z * variance.sqrt()))
        };
        self.gp.predict(points).into_iter().map(band).collect()
    }

    /// Under a warp the noise depends on the level, so it is given where replicates show it.
    fn noise_sd(&self, task: &Task) -> f64 {
        let level = |row: &Evidence| {
            Some(
                self.warp
                    .forward(self.sign * row.measured.get(&self.metric)?),
            )
        };
        let mut seen = HashSet::new();
        let replicated = task
            .evidence
            .iter()
            .filter_map(|row| level(row).filter(|_| !seen.insert(&row.config)));
        let level = replicated.reduce(f64::min).or_else(|| level(task.best()?));
        let (low, high) = span(self.gp.targets());
        // Targets are standardized, so zero is their mean.
        let loss = self.warp.inverse(level.unwrap_or(0.0).clamp(low, high));
        let log_sd = 0.5 * self.gp.kernel.noise().ln() - self.warp.log_slope(loss);
        log_sd.exp().min(f64::MAX)
    }

    pub fn diagnostics(&self, task: &Task, surrogate: &Surrogate) -> Diagnostics {
        let noise_sd = self.noise_sd(task);
        let (slopes, variations) = self.effects(task);
        let variation = variations.iter().sum::<f64>().max(f64::MIN_POSITIVE);
        // Only an objective has a better direction; for other metrics, positive means that they rise.
        let orientation = if task.objectives.contains_key(&self.metric) {
            -1.0
        } else {
            self.sign
        };
        let by_name = |values: Vec<f64>| task.space.names().cloned().zip(values).collect();
        let signed = |(axis, slope): (usize, f64)| {
            if task.space.parameter(axis).is_unordered() {
                slope
            } else {
                orientation * slope
            }
        };
        Diagnostics {
            n_observed: self.measurements,
            cv_r2: self.explained(),
            noise: noise_sd.powi(2).min(f64::MAX),
            noise_sd,
            lengthscales: by_name(self.gp.kernel.lengthscales().to_vec()),
            sensitivity: by_name(slopes.into_iter().enumerate().map(signed).collect()),
            importance: by_name(
                variations
                    .into_iter()
                    .map(|share| share / variation)
                    .collect(),
            ),
            warp: self.kind,
            kernel: task.settings.kernel.unwrap_or_default(),
            belief: self.supports(task, surrogate),
            related: self.likenesses(),
        }
    }

    /// Sweeps each parameter from many backgrounds. Gives its mean end-to-end change in the loss
    /// (for an unordered choice, the gap between its best and worst level), and its mean variance.
    fn effects(&self, task: &Task) -> (Vec<f64>, Vec<f64>) {
        let backgrounds = (320 / task.space.dimensions() as u64).clamp(4, 32);
        let region = Region::whole(&task.space);
        let axes = 0..task.space.dimensions();
        let unit = self.warp.unit();
        let (best, worst) = span(self.gp.targets());
        let sweep = |axis: usize| {
            let count = match task.space.parameter(axis) {
                Parameter::Choice(choice) => choice.levels().len().min(32),
                Parameter::Range(_) => 5,
            };
            let (mut profile, mut variance) = (vec![0.0; count], 0.0);
            for background in 0..backgrounds {
                let mut base: Point = axes
                    .clone()
                    .map(|axis| region.sample(axis, random::sobol(0, background, axis)))
                    .collect();
                task.space.activate(axis, &mut base);
                let place = |step: usize| {
                    let mut point = base.clone();
                    point[axis] = step as f64 / (count - 1).max(1) as f64;
                    region.snap(&point)
                };
                let means = self.gp.means(&(0..count).map(place).collect::<Vec<_>>());
                let loss = |mean: f64| {
                    let credible = mean.clamp(best - REACH * (worst - best), worst);
                    (self.warp.inverse(credible) / unit).clamp(-LARGEST, LARGEST)
                };
                let losses: Vec<f64> = means.into_iter().map(loss).collect();
                let centre = losses.iter().sum::<f64>() / count as f64;
                variance += losses
                    .iter()
                    .map(|loss| (loss - centre).powi(2))
                    .sum::<f64>()
                    / count as f64;
                profile
                    .iter_mut()
                    .zip(losses)
                    .for_each(|(total, loss)| *total += loss / backgrounds as f64);
            }
            let (low, high) = span(&profile);
            let is_unordered = task.space.parameter(axis).is_unordered();
            let change = if is_unordered {
                high - low
            } else {
                profile[count - 1] - profile[0]
            };
            ((change * unit).clamp(f64::MIN, f64::MAX), variance)
        };
        axes.clone().map(sweep).unzip()
    }
}
