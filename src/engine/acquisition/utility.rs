//! What one draw of the posterior makes of a candidate. Sees only means and deviations.

use super::baseline;
use crate::engine::goal::MAX_OBJECTIVES;
use crate::engine::metric::MetricModel;
use crate::engine::normal::{LogValue, log_between, log_improvement, softmax};
use crate::engine::pareto::Cells;
use crate::engine::warp::span;
use crate::engine::{Acqf, Task};

/// `pi` asks for this much improvement, in standard deviations, or it would never leave the best point.
const PI_MARGIN: f64 = 0.01;
/// `ucb` is measured from this many deviations beyond the worst result, which no likely bound passes.
const UCB_FLOOR: f64 = 3.0;

/// What the utilities of all draws have in common, on the scales of the objectives' models.
pub struct Stakes {
    acqf: Acqf,
    /// There are limits, and no result has met them yet.
    is_seeking: bool,
    /// What there is to beat in a draw without rivals.
    fallback: f64,
    worst: f64,
    reference: Vec<f64>,
    deviations: f64,
    /// Turns a utility into the user's units.
    pub log_unit: f64,
}

impl Stakes {
    /// `marks` are the feasible results.
    pub fn new(
        task: &Task,
        acqf: Acqf,
        models: &[MetricModel],
        mut marks: Vec<Vec<f64>>,
        has_limits: bool,
    ) -> Self {
        let is_seeking = marks.is_empty() && has_limits;
        let (best, worst) = span(models[0].gp.targets());
        let fallback = if marks.is_empty() { best } else { worst };
        if marks.is_empty() {
            // Without a feasible result, improvement is measured from the best result of any kind.
            marks.push(
                models
                    .iter()
                    .map(|model| span(model.gp.targets()).0)
                    .collect(),
            );
        }
        let mut reference = Vec::new();
        for (objective, (metric, direction)) in task.objectives.iter().enumerate() {
            reference.push(match task.settings.reference.get(metric) {
                Some(chosen) => models[objective].warp.forward(direction.sign() * chosen),
                None => baseline::default_reference(&marks, objective),
            });
        }
        let log_unit =
            |(model, &mark): (&MetricModel, &f64)| -model.warp.log_slope(model.warp.inverse(mark));
        let has_units = !is_seeking && !matches!(acqf, Acqf::Pi | Acqf::Ucb);
        Self {
            acqf,
            is_seeking,
            fallback,
            worst,
            reference,
            deviations: task.settings.beta().sqrt(),
            log_unit: if has_units {
                models.iter().zip(&marks[0]).map(log_unit).sum()
            } else {
                0.0
            },
        }
    }

    pub fn utility(&self, rivals: &[Vec<f64>]) -> Utility {
        let best = rivals
            .iter()
            .map(|rival| rival[0])
            .fold(self.fallback, f64::min);
        match self.acqf {
            // Once a pending point is expected to be feasible, the next one has to beat it.
            _ if self.is_seeking && rivals.is_empty() => Utility::Indifferent,
            Acqf::Ehvi | Acqf::Nehvi => Utility::Hypervolume(Cells::new(rivals, &self.reference)),
            Acqf::Pi => Utility::Chance {
                threshold: best - PI_MARGIN,
            },
            Acqf::Ucb => Utility::Optimism {
                floor: self.worst + UCB_FLOOR,
                deviations: self.deviations,
            },
            Acqf::NoisyLogEi | Acqf::LogEi | Acqf::Sobol => Utility::Improvement { best },
        }
    }
}

pub enum Utility {
    /// Expected improvement on one objective.
    Improvement { best: f64 },
    /// Expected hypervolume improvement on several.
    Hypervolume(Cells),
    /// The probability of beating a threshold.
    Chance { threshold: f64 },
    /// How far an optimistic bound lies below `floor`. Being positive, it can be weighed by feasibility.
    Optimism { floor: f64, deviations: f64 },
    /// Nothing is feasible yet, so any result is as good as another.
    Indifferent,
}

/// A log utility, and its derivatives by each objective's mean and deviation.
#[derive(Clone, Copy, Default)]
pub struct Gain {
    pub value: f64,
    pub slopes: [(f64, f64); MAX_OBJECTIVES],
}

impl Gain {
    /// Adds `weight` times the first objective's deviation to the utility.
    pub fn plus_deviation(self, weight: f64, sd: f64) -> Self {
        let mut shares = [self.value, (weight * sd).ln()];
        let value = softmax(&mut shares);
        let [own, added] = shares;
        let mut slopes = self
            .slopes
            .map(|(by_mean, by_sd)| (own * by_mean, own * by_sd));
        slopes[0].1 += added / sd;
        Self { value, slopes }
    }
}

impl Utility {
    pub fn gain(&self, moments: &[(f64, f64)]) -> Gain {
        let (mean, sd) = moments[0];
        let single = match *self {
            Self::Hypervolume(ref cells) => return hypervolume_gain(cells, moments),
            Self::Improvement { best } => log_improvement(best, mean, sd),
            Self::Chance { threshold } => log_between(f64::NEG_INFINITY, threshold, mean, sd),
            Self::Optimism { floor, deviations } => {
                // Improvement under a tiny deviation is a smooth max(·, 0).
                let smooth = log_improvement(floor, mean - deviations * sd, 1e-2);
                LogValue {
                    by_sd: -deviations * smooth.by_mean,
                    ..smooth
                }
            }
            Self::Indifferent => LogValue::default(),
        };
        Gain {
            value: single.value,
            slopes: [(single.by_mean, single.by_sd); MAX_OBJECTIVES],
        }
    }
}

/// A result y adds Π (max(upper - y, 0) - max(lower - y, 0)) of each box. The objectives are
/// independent, so the expectation of each factor is a difference of two expected improvements.
fn hypervolume_gain(cells: &Cells, moments: &[(f64, f64)]) -> Gain {
    let table = |(edges, &(mean, sd)): (&Vec<f64>, &(f64, f64))| -> Vec<LogValue> {
        [LogValue::ZERO]
            .into_iter()
            .chain(
                edges[1..]
                    .iter()
                    .map(|&edge| log_improvement(edge, mean, sd)),
            )
            .collect()
    };
    let tables: Vec<_> = cells.edges.iter().zip(moments).map(table).collect();
    let ceiling = |cell: &[(usize, usize)]| {
        tables
            .iter()
            .zip(cell)
            .map(|(table, side)| table[side.1].value)
            .sum::<f64>()
    };
    let top = cells.boxes().map(ceiling).fold(f64::MIN, f64::max);
    let (mut total, mut gain) = (f64::MIN_POSITIVE, Gain::default());
    // A box's ceiling is at most the whole gain, so those far below the highest add nothing.
    for cell in cells.boxes().filter(|cell| ceiling(cell) > top - 20.0) {
        let mut factors = [LogValue::default(); MAX_OBJECTIVES];
        for ((factor, table), &(lower, upper)) in factors.iter_mut().zip(&tables).zip(cell) {
            *factor = table[upper].minus(table[lower]);
        }
        let share = (factors.iter().map(|factor| factor.value).sum::<f64>() - top).exp();
        total += share;
        for (slope, factor) in gain.slopes.iter_mut().zip(factors) {
            *slope = (
                slope.0 + share * factor.by_mean,
                slope.1 + share * factor.by_sd,
            );
        }
    }
    Gain {
        value: top + total.ln(),
        slopes: gain
            .slopes
            .map(|(by_mean, by_sd)| (by_mean / total, by_sd / total)),
    }
}
