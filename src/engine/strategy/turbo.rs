//! TuRBO (Eriksson et al., 2019) with one trust region, and the study's acquisition in place of
//! Thompson sampling. The region's size is replayed from the results, so it needs no state.

use std::borrow::Cow;

use super::{Plan, design};
use crate::engine::acquisition::contenders;
use crate::engine::{Evidence, Fate, Surrogate, Task};
use crate::space::Region;

/// The sides, and the run that doubles one, are the paper's.
const FIRST_SIDE: f64 = 0.8;
const SHORTEST_SIDE: f64 = 1.0 / 128.0;
const LONGEST_SIDE: f64 = 1.6;
const SUCCESSES_TO_GROW: usize = 3;
/// A success beats the best loss by this share of it.
const MARGIN: f64 = 1e-3;

#[derive(Debug, PartialEq)]
struct TrustRegion {
    /// The index of the first row of evidence since the last restart, and the results since.
    start: usize,
    results: usize,
    side: f64,
    best: f64,
    successes: usize,
    failures: usize,
}

impl TrustRegion {
    fn fresh(start: usize) -> Self {
        Self {
            start,
            results: 0,
            side: FIRST_SIDE,
            best: f64::INFINITY,
            successes: 0,
            failures: 0,
        }
    }

    /// A front has no one centre, so its members take turns, with a region of fixed size.
    fn of(task: &Task) -> Self {
        if task.objectives.len() > 1 {
            return Self {
                side: FIRST_SIDE / 2.0,
                ..Self::fresh(0)
            };
        }
        let (metric, _) = task.objectives.leading();
        let is_result = |row: &Evidence| {
            row.is_within_reach && (row.fate == Fate::Stopped || row.measured.contains_key(metric))
        };
        let mut region = Self::fresh(0);
        for (index, row) in task
            .evidence
            .iter()
            .enumerate()
            .filter(|(_, row)| is_result(row))
        {
            region.take(task, row);
            if region.side < SHORTEST_SIDE {
                region = Self::fresh(index + 1);
            }
        }
        region
    }

    fn take(&mut self, task: &Task, row: &Evidence) {
        let loss = task
            .feasible_losses(row)
            .map_or(f64::INFINITY, |losses| losses[0]);
        let is_success = loss < self.best - MARGIN * (loss - origin(task)).abs();
        self.best = self.best.min(loss);
        self.results += 1;
        if self.results <= design::usual_size(task) {
            return;
        }
        self.successes = if is_success { self.successes + 1 } else { 0 };
        self.failures = if is_success { 0 } else { self.failures + 1 };
        if self.successes == SUCCESSES_TO_GROW {
            self.side = LONGEST_SIDE.min(2.0 * self.side);
            self.successes = 0;
        } else if self.failures == task.space.dimensions().max(4) {
            self.side /= 2.0;
            self.failures = 0;
        }
    }
}

/// The loss that a margin is measured from: the objective's own limit if it has one, or zero.
fn origin(task: &Task) -> f64 {
    let (metric, direction) = task.objectives.leading();
    let constraint = task.constraints.on(metric);
    let limit = constraint.and_then(|constraint| constraint.upper.or(constraint.lower));
    direction.sign() * limit.unwrap_or(0.0)
}

pub fn is_restarting(task: &Task) -> bool {
    let region = TrustRegion::of(task);
    region.start > 0 && region.results < design::usual_size(task)
}

pub(super) fn plan<'a>(task: &'a Task, region: &'a Region, surrogate: &Surrogate) -> Plan<'a> {
    let TrustRegion { start, side, .. } = TrustRegion::of(task);
    let mut rivals = task.clone();
    rivals.evidence[..start]
        .iter_mut()
        .for_each(|row| row.is_within_reach = false);
    let leaders = contenders(&rivals, surrogate, false);
    let Some(centre) = leaders.get(task.ordinal as usize % leaders.len().max(1)) else {
        return Plan::global(task, region);
    };
    let lengths = surrogate.models[0].gp.kernel.lengthscales();
    let active = task.space.active_axes(&centre.point);
    let logs: Vec<f64> = active.map(|axis| lengths[axis].ln()).collect();
    let typical = (logs.iter().sum::<f64>() / logs.len() as f64).exp();
    let trusted = region.boxed(&centre.point, |axis| 0.5 * side * lengths[axis] / typical);
    Plan {
        region: Cow::Owned(trusted),
        rivals: Cow::Owned(rivals),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::engine::testing::{add, observe, task};
    use crate::engine::{Fits, Strategy, propose};

    /// Two parameters: a design of five, and four failures to shrink.
    fn after(losses: impl IntoIterator<Item = f64>) -> Task {
        let mut task = task(2, json!({"y": "min"}), json!([]));
        task.settings.strategy = Strategy::Turbo;
        for loss in [14.0, 13.0, 12.0, 11.0, 10.0].into_iter().chain(losses) {
            let point = crate::engine::testing::points(1, 2, task.ordinal).remove(0);
            observe(&mut task, point, json!({"y": loss}));
        }
        task
    }

    fn side(task: &Task) -> f64 {
        TrustRegion::of(task).side
    }

    #[test]
    fn three_successes_in_a_row_double_the_side_up_to_its_limit() {
        assert_eq!(side(&after([9.0, 8.0])), 0.8);
        assert_eq!(side(&after([9.0, 8.0, 8.5, 7.0])), 0.8);
        assert_eq!(side(&after([9.0, 8.0, 7.0])), 1.6);
        assert_eq!(side(&after([9.0, 8.0, 7.0, 6.0, 5.0, 4.0])), 1.6);
    }

    #[test]
    fn four_failures_in_a_row_halve_it_and_a_negligible_gain_is_one() {
        assert_eq!(side(&after([20.0; 3])), 0.8);
        assert_eq!(side(&after([20.0, 20.0, 20.0, 9.0, 20.0])), 0.8);
        assert_eq!(side(&after([20.0, 20.0, 20.0, 9.999])), 0.4);
        assert_eq!(side(&after([20.0; 8])), 0.2);
    }

    #[test]
    fn below_its_shortest_side_it_starts_afresh_and_forgets_its_best() {
        let next = |task: Task| {
            let region = Region::whole(&task.space);
            propose(task, &region, 1, &Fits::new)
                .unwrap()
                .points
                .remove(0)
        };
        let worse = |count: usize| (0..count).map(|index| 20.0 + index as f64);
        // Seven halvings of 0.8 fall below 1/128.
        let before = after(worse(27));
        let point = before.space.encode(&next(before.clone()).config);
        let gaps = point
            .iter()
            .zip(&before.evidence[4].point)
            .map(|(own, best)| (own - best).abs());
        assert!(gaps.product::<f64>() <= (0.5 * side(&before)).powi(2) * 1.01);

        assert_eq!(TrustRegion::of(&after(worse(28))), TrustRegion::fresh(33));
        assert_eq!(next(after(worse(32))).method, "sobol");
        assert_eq!(next(after(worse(33))).method, "noisy_logei");
        assert_eq!(side(&after(worse(33).chain([30.0, 29.0, 28.0]))), 1.6);
    }

    #[test]
    fn a_result_beyond_reach_is_neither_a_mark_nor_a_failure_and_a_stopped_trial_is_a_failure() {
        let mut task = after([-1000.0, 9.0, 8.0, 7.0]);
        task.evidence[5].is_within_reach = false;
        assert_eq!(side(&task), 1.6);
        for _ in 0..4 {
            add(&mut task, vec![0.5, 0.5], Fate::Stopped).imputed = Some(crate::engine::Imputed {
                saved: 0.5,
                metric: "y".into(),
                mean: 0.0,
                sd: 0.0,
            });
        }
        assert_eq!(side(&task), 0.8);
    }
}
