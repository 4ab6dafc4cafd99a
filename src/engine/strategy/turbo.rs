//! TuRBO (Eriksson et al., 2019) with one trust region, and the study's acquisition in place of
//! Thompson sampling. The region's size is replayed from the results, so it needs no state.

use std::borrow::Cow;

use super::{Plan, design};
use crate::engine::{Strategy, Surrogate, Task};
use crate::space::Region;

const FIRST_SIDE: f64 = 0.8;
const SIDES: (f64, f64) = (1.0 / 128.0, 1.6);
const SUCCESSES_TO_GROW: usize = 3;

/// The index of the first result since the last restart, and the side of the region.
fn replay(task: &Task) -> (usize, f64) {
    let (mut start, mut side, mut best, mut successes, mut failures) =
        (0, FIRST_SIDE, f64::INFINITY, 0, 0);
    for (index, seen) in task.observed.iter().enumerate() {
        let losses = task
            .objectives
            .losses(&seen.metrics)
            .filter(|_| task.constraints.hold(&seen.metrics));
        let loss = losses.map_or(f64::INFINITY, |losses| losses[0]);
        let is_success = loss < best - 1e-3 * loss.abs();
        best = best.min(loss);
        if index - start >= design::usual_size(task) {
            (successes, failures) = if is_success {
                (successes + 1, 0)
            } else {
                (0, failures + 1)
            };
        }
        if successes == SUCCESSES_TO_GROW {
            (side, successes) = (SIDES.1.min(2.0 * side), 0);
        } else if failures == task.space.dimensions().max(4) {
            (side, failures) = (side / 2.0, 0);
        }
        if side < SIDES.0 {
            (start, side, best) = (index + 1, FIRST_SIDE, f64::INFINITY);
        }
    }
    (start, side)
}

pub fn is_restarting(task: &Task) -> bool {
    let start = if task.settings.strategy == Strategy::Turbo && task.objectives.len() == 1 {
        replay(task).0
    } else {
        0
    };
    start > 0 && task.observed.len() - start < design::usual_size(task)
}

pub(super) fn plan<'a>(task: &'a Task, region: &'a Region, surrogate: &Surrogate) -> Plan<'a> {
    // A front has no one centre, so its members take turns, with a region of fixed size.
    let (start, side) = if task.objectives.len() == 1 {
        replay(task)
    } else {
        (0, FIRST_SIDE / 2.0)
    };
    let rivals = Task {
        observed: task.observed[start..].to_vec(),
        ..task.clone()
    };
    let leaders = crate::engine::acquisition::contenders(&rivals, surrogate, false);
    let Some(centre) = leaders.get(task.ordinal as usize % leaders.len().max(1)) else {
        return Plan::global(task, region);
    };
    let lengths = surrogate.models[0].leader().gp.kernel.lengthscales();
    let typical =
        (lengths.iter().map(|length| length.ln()).sum::<f64>() / lengths.len() as f64).exp();
    let region = region.boxed(&centre.point, |axis| 0.5 * side * lengths[axis] / typical);
    Plan {
        region: Cow::Owned(region),
        rivals: Cow::Owned(rivals),
        edges: 0.0,
    }
}
