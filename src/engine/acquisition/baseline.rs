//! The results that a new point has to beat.

use crate::engine::task::Observation;
use crate::engine::{Surrogate, Task, pareto};

/// Under noise, results this far down the ranking may really be the best.
const CONTENDERS: usize = 16;
/// The number of boxes grows quickly with the size of a front.
const MAX_FRONT: usize = 200;

/// Feasible results, best first, or by layers of the Pareto front. With `denoised`, the model's
/// estimates rank them and some runners-up are included.
pub fn contenders<'a>(
    task: &'a Task,
    surrogate: &Surrogate,
    denoised: bool,
) -> Vec<&'a Observation> {
    let feasible = task
        .observed
        .iter()
        .filter(|seen| !seen.is_outside && task.constraints.hold(&seen.metrics));
    let measured: Vec<_> = feasible
        .filter_map(|seen| Some((seen, task.objectives.losses(&seen.metrics)?)))
        .collect();
    if !denoised {
        return leading(measured, 1)
            .into_iter()
            .map(|(seen, _)| seen)
            .collect();
    }
    let mut shortlist = leading(measured, 8 * CONTENDERS);
    let points: Vec<_> = shortlist
        .iter()
        .map(|(seen, _)| seen.point.clone())
        .collect();
    for (objective, model) in surrogate
        .models
        .iter()
        .take(task.objectives.len())
        .enumerate()
    {
        shortlist
            .iter_mut()
            .zip(model.leader().gp.means(&points))
            .for_each(|(entry, mean)| entry.1[objective] = mean);
    }
    leading(shortlist, CONTENDERS)
        .into_iter()
        .map(|(seen, _)| seen)
        .collect()
}

type Ranked<'a> = (&'a Observation, Vec<f64>);

/// Whole layers of the front, until there are at least `count` entries.
fn leading(mut rest: Vec<Ranked>, count: usize) -> Vec<Ranked> {
    if rest.first().is_some_and(|entry| entry.1.len() == 1) {
        rest.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
        rest.truncate(count);
        return rest;
    }
    let mut chosen = Vec::new();
    while chosen.len() < count && !rest.is_empty() {
        let mut layer =
            pareto::front(&rest.iter().map(|entry| entry.1.clone()).collect::<Vec<_>>());
        layer.sort_unstable();
        // From the newest back, so that a cut drops the oldest.
        chosen.extend(
            layer
                .into_iter()
                .rev()
                .map(|index| rest.remove(index))
                .take(MAX_FRONT),
        );
    }
    chosen
}

/// A little beyond the front's worst value, so that its ends can still gain by moving outwards.
pub fn default_reference(front: &[Vec<f64>], objective: usize) -> f64 {
    let values: Vec<f64> = pareto::front(front)
        .into_iter()
        .map(|index| front[index][objective])
        .collect();
    let (best, worst) = crate::engine::warp::span(&values);
    // The values are standardized. A front of one point has no width of its own.
    worst + 0.4 * (worst - best).max(-best).max(0.25)
}
