//! The default strategy: a short start, a richer model (see `recipe`), and a global search that
//! is wary of edges while there is budget left to regret them.

use super::{Plan, design};
use crate::engine::{Ingredient, Task};
use crate::space::Region;

const EDGE_PENALTY: f64 = 1.5;

pub fn design_size(task: &Task) -> usize {
    if task.settings.has(Ingredient::ShortStart) {
        4
    } else {
        design::usual_size(task)
    }
}

pub(super) fn plan<'a>(task: &'a Task, region: &'a Region) -> Plan<'a> {
    let dimensions = task.space.dimensions() as f64;
    let horizon = task
        .budget
        .map_or(20.0 + 8.0 * dimensions, |budget| budget as f64);
    let spent = (task.spent as f64 / horizon).min(1.0);
    // An acquisition that was asked for by name is maximized as it is.
    let is_wary = task.settings.acqf.is_none() && task.settings.has(Ingredient::EdgePenalty);
    let edges = if is_wary {
        EDGE_PENALTY * (1.0 - 0.8 * spent) * (10.0 / dimensions).min(1.0)
    } else {
        0.0
    };
    Plan {
        edges,
        ..Plan::global(task, region)
    }
}
