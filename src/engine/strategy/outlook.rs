//! What the model expects of a proposal, for whoever has to judge it.

use schemars::JsonSchema;
use serde::Serialize;

use crate::engine::{Metrics, Surrogate, Task};
use crate::space::Point;

/// In the metrics' own units.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct Outlook {
    pub mean: Metrics,
    /// Of the true value, without the noise of one measurement.
    pub sd: Metrics,
    pub aim: Aim,
}

crate::named!(Aim as "aim" {
    /// It is expected to beat the best trial.
    Improve = "improve",
    /// It is expected within one deviation of the best trial.
    Contend = "contend",
    /// It is expected to be worse, and is uncertain enough to be worth a look.
    Explore = "explore",
    /// No result has met the constraints yet.
    Feasibility = "feasibility",
    /// It may add to the trade-off between the objectives.
    Front = "front",
});

impl Outlook {
    pub(super) fn new(task: &Task, surrogate: &Surrogate, point: &Point) -> Self {
        let prediction = surrogate
            .predict(task, std::slice::from_ref(point))
            .remove(0);
        Self {
            sd: prediction.sd(),
            mean: prediction.mean,
            aim: aim(task, surrogate, point),
        }
    }
}

fn aim(task: &Task, surrogate: &Surrogate, point: &Point) -> Aim {
    let Some(best) = task
        .best()
        .filter(|best| task.constraints.hold(&best.measured))
    else {
        return Aim::Feasibility;
    };
    if task.objectives.len() > 1 {
        return Aim::Front;
    }
    let (gap, variance) = surrogate.models[0]
        .gp
        .contrast(&[point.clone(), best.point.clone()]);
    if gap < 0.0 {
        Aim::Improve
    } else if gap < variance.sqrt() {
        Aim::Contend
    } else {
        Aim::Explore
    }
}
