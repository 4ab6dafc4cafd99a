//! The log of a candidate's utility where it is feasible, averaged over draws of what the pending
//! and the noisy results really are.

use anyhow::Result;

use super::draws::Draws;
use super::utility::{Gain, Stakes, Utility};
use crate::engine::goal::MAX_OBJECTIVES;
use crate::engine::gp::{Fantasy, Moments, Slopes};
use crate::engine::normal::{LogValue, log_between, softmax};
use crate::engine::search::Score;
use crate::engine::warp::{Allowed, span};
use crate::engine::{Acqf, Surrogate, Task};
use crate::space::Point;

/// Once only the edge of a failing region promises anything, a look elsewhere is worth more than
/// another failure. So this share of a candidate's deviation is added to its utility.
const CURIOSITY: f64 = 1e-3;

pub struct Expected<'a> {
    /// One for each of the surrogate's models, so the objectives come first.
    fantasies: Vec<Fantasy<'a>>,
    objectives: usize,
    /// They are judged in each draw, since a pending point only competes where it is feasible.
    limits: Vec<Limit>,
    /// One for each draw.
    pub utilities: Vec<Utility>,
    /// Turns the sum over the draws into a mean in the user's units.
    offset: f64,
    curiosity: f64,
    /// A factor on the objectives' deviations.
    pub boldness: f64,
}

pub struct Limit {
    pub model: usize,
    /// On that model's scale.
    pub allowed: Allowed,
}

/// The parts of one candidate's score.
struct Parts {
    score: f64,
    /// These two are by draw.
    gains: Vec<Gain>,
    shares: Vec<f64>,
    /// By draw, and then by limit.
    chances: Vec<LogValue>,
}

impl<'a> Expected<'a> {
    pub fn new(task: &Task, surrogate: &'a Surrogate, acqf: Acqf, draws: &Draws) -> Result<Self> {
        let objectives = &surrogate.models[..task.objectives.len()];
        let marks = draws.marks(objectives);
        let mut fantasies = Vec::new();
        let mut limits = Vec::new();
        for (index, model) in surrogate.models.iter().enumerate() {
            let floor = if index < objectives.len() {
                let best = marks.iter().map(|mark| mark[index]).reduce(f64::min);
                best.unwrap_or(span(model.gp.targets()).0)
            } else {
                f64::MIN
            };
            fantasies.push(draws.fantasize(index, model, floor)?);
            if task.constraints.on(&model.metric).is_some() {
                limits.push(Limit {
                    model: index,
                    allowed: model.allowed(),
                });
            }
        }
        let rivals = draws.rivals(&fantasies, &limits, &marks);
        let stakes = Stakes::new(task, acqf, objectives, marks, !limits.is_empty());
        let failures = surrogate.failures.as_ref();
        Ok(Self {
            fantasies,
            objectives: objectives.len(),
            limits,
            utilities: rivals.iter().map(|rivals| stakes.utility(rivals)).collect(),
            offset: stakes.log_unit - (rivals.len() as f64).ln(),
            curiosity: failures.map_or(0.0, |model| CURIOSITY * model.surely_regional()),
            boldness: 1.0,
        })
    }

    fn moments(&self, points: &[Point]) -> Vec<Moments> {
        self.fantasies
            .iter()
            .map(|fantasy| fantasy.at(points))
            .collect()
    }

    fn parts(&self, moments: &[Moments], candidate: usize) -> Parts {
        let draws = self.utilities.len();
        let mut gains = Vec::with_capacity(draws);
        let mut shares = Vec::with_capacity(draws);
        let mut chances = Vec::with_capacity(draws * self.limits.len());
        for draw in 0..draws {
            let gain = self.gain(moments, draw, candidate);
            let mut share = gain.value;
            for limit in &self.limits {
                let (lower, upper) = limit.allowed;
                let (mean, sd) = moments[limit.model].at(draw, candidate);
                share += chances.push_mut(log_between(lower, upper, mean, sd)).value;
            }
            gains.push(gain);
            shares.push(share);
        }
        Parts {
            score: softmax(&mut shares) + self.offset,
            gains,
            shares,
            chances,
        }
    }

    /// Its slopes are by the deviations as boldness has scaled them.
    fn gain(&self, moments: &[Moments], draw: usize, candidate: usize) -> Gain {
        let mut own = [(0.0, 0.0); MAX_OBJECTIVES];
        let own = &mut own[..self.objectives];
        for (own, moments) in own.iter_mut().zip(moments) {
            let (mean, sd) = moments.at(draw, candidate);
            *own = (mean, self.boldness * sd);
        }
        let gain = self.utilities[draw].gain(own);
        if self.curiosity > 0.0 {
            gain.plus_deviation(self.curiosity, own[0].1)
        } else {
            gain
        }
    }

    /// One for each fantasy.
    fn slopes(&self, parts: &Parts) -> Vec<Slopes> {
        let none = Slopes {
            by_means: vec![0.0; self.utilities.len()],
            by_sd: 0.0,
        };
        let mut slopes = vec![none; self.fantasies.len()];
        for (draw, (gain, share)) in parts.gains.iter().zip(&parts.shares).enumerate() {
            for (total, (by_mean, by_sd)) in slopes[..self.objectives].iter_mut().zip(gain.slopes) {
                total.by_means[draw] += share * by_mean;
                total.by_sd += share * by_sd * self.boldness;
            }
            let chances = &parts.chances[draw * self.limits.len()..];
            for (limit, chance) in self.limits.iter().zip(chances) {
                slopes[limit.model].by_means[draw] += share * chance.by_mean;
                slopes[limit.model].by_sd += share * chance.by_sd;
            }
        }
        slopes
    }
}

impl Score for Expected<'_> {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let moments = self.moments(points);
        (0..points.len())
            .map(|candidate| self.parts(&moments, candidate).score)
            .collect()
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let moments = self.moments(&[point.to_vec()]);
        let parts = self.parts(&moments, 0);
        let slopes = self.slopes(&parts);
        let mut gradient = vec![0.0; point.len()];
        for ((fantasy, moments), slopes) in self.fantasies.iter().zip(&moments).zip(&slopes) {
            fantasy.pull_back(point, moments, slopes, &mut gradient);
        }
        (parts.score, gradient)
    }
}
