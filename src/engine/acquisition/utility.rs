//! What one draw of the posterior makes of a candidate. Sees only means and deviations.

use crate::engine::goal::MAX_OBJECTIVES;
use crate::engine::normal::{LogValue, log_between, log_improvement};
use crate::engine::pareto::Cells;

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
