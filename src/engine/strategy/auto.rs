//! How the default strategy steers a search: boldly while there is budget left to use what it finds,
//! and as wary of edges as the results warrant. Its model is in `recipe`.

use super::Steering;
use super::edges::Edges;
use crate::engine::{Surrogate, Task};
use crate::space::Point;

/// Without a budget, a campaign is taken to last so many experiments, and so many more for each parameter.
const USUAL_BUDGET: f64 = 20.0;
const BUDGET_PER_PARAMETER: f64 = 8.0;
/// The last experiments are this share of the budget.
const CLOSING: f64 = 0.15;

pub(super) fn steering(
    task: &Task,
    surrogate: &Surrogate,
    best: Option<&Point>,
) -> Steering<'static> {
    Steering {
        boldness: boldness(task),
        factors: vec![Box::new(Edges::new(task, surrogate, best, progress(task)))],
    }
}

/// From 0 to 1, counting the experiment that is being chosen.
pub(super) fn progress(task: &Task) -> f64 {
    let begun = (task.spent + 1) as f64;
    let of_trials = task.budget.map(|budget| begun / budget as f64);
    let of_cost = task.spending.and_then(|spending| spending.share());
    let usual = USUAL_BUDGET + BUDGET_PER_PARAMETER * task.space.dimensions() as f64;
    of_trials
        .into_iter()
        .chain(of_cost)
        .reduce(f64::max)
        .unwrap_or((begun - task.savings().sum::<f64>()) / usual)
        .clamp(0.0, 1.0)
}

fn boldness(task: &Task) -> f64 {
    let tuning = &task.settings.tuning;
    let progress = progress(task);
    let mut log = (1.0 - progress) * tuning.early_boldness + progress * tuning.late_boldness;

    log += (1.0 - progress) * task.usual_saving() * tuning.stopping_boldness;
    if task.spending.is_some() {
        log += tuning.thrifty_boldness;
    }

    // Only a budget says that nothing comes after.
    if task.budget.is_some()
        || task
            .spending
            .is_some_and(|spending| spending.budget.is_some())
    {
        log += tuning.closing_boldness * (1.0 - (1.0 - progress) / CLOSING).max(0.0);
    }
    log.exp()
}
