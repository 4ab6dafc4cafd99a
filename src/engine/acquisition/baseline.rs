//! The results that a new point has to beat.

use crate::engine::metric::MetricModel;
use crate::engine::{Evidence, Surrogate, Task, pareto};
use crate::space::Point;

/// Under noise, results this far down the ranking may really be the best.
const CONTENDERS: usize = 16;
/// The model ranks this many times as many again, from the best measured ones.
const SHORTLIST: usize = 8;

/// The leading rivals, best first, or by layers of the Pareto front. With `denoised`, the model's
/// estimates rank them and some runners-up are included.
pub fn contenders<'a>(task: &'a Task, surrogate: &Surrogate, denoised: bool) -> Vec<&'a Evidence> {
    let (rivals, losses): (Vec<&Evidence>, Vec<Vec<f64>>) = task.rivals().unzip();
    let count = if denoised { SHORTLIST * CONTENDERS } else { 1 };
    let leaders: Vec<&Evidence> = pareto::leading(&losses, count)
        .into_iter()
        .map(|index| rivals[index])
        .collect();
    if !denoised {
        return leaders;
    }
    let points: Vec<Point> = leaders.iter().map(|row| row.point.clone()).collect();
    let models = &surrogate.models[..task.objectives.len()];
    let estimates = expected(models, &points);
    pareto::leading(&estimates, CONTENDERS)
        .into_iter()
        .map(|index| leaders[index])
        .collect()
}

/// For each point, what each of the models expects there on its own scale.
pub fn expected(models: &[MetricModel], points: &[Point]) -> Vec<Vec<f64>> {
    let means: Vec<Vec<f64>> = models.iter().map(|model| model.gp.means(points)).collect();
    (0..points.len())
        .map(|index| means.iter().map(|means| means[index]).collect())
        .collect()
}

/// The task's stand-ins that are expected to meet the constraints, best first.
pub fn stand_ins(task: &Task, surrogate: &Surrogate) -> Vec<Point> {
    let points = surrogate.expected_feasible(task, task.stand_ins.clone());
    let estimates = expected(&surrogate.models[..1], &points);
    pareto::leading(&estimates, points.len())
        .into_iter()
        .map(|index| points[index].clone())
        .collect()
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
