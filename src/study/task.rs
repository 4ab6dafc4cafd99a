//! The engine's view of a study.

use super::{Status, Study};
use crate::engine::{Observation, Task};

impl Study {
    pub fn task(&self) -> Task {
        let spec = &self.spec;
        let shared = spec
            .shared
            .iter()
            .flat_map(|shared| shared.parameters.clone());
        let mut task = Task {
            space: spec.space.clone(),
            objectives: spec.objectives.clone(),
            constraints: spec.constraints.clone(),
            settings: spec.settings(),
            shared: shared.collect(),
            seed: spec.seed,
            ordinal: self.trials.len() as u64,
            budget: spec.budget,
            spent: self.spent(),
            observed: Vec::new(),
            pending: Vec::new(),
            failed: Vec::new(),
            lost: Vec::new(),
            fits: self.fits.clone(),
        };
        for trial in &self.trials {
            let mut point = spec.space.encode(&trial.config);
            if !trial.achieved.is_empty() {
                // The model learns from what was reached, and what was asked for is still used up.

                task.lost.push(std::mem::replace(
                    &mut point,
                    spec.space.encode_reached(&trial.config, &trial.achieved),
                ));
            }
            let metrics = match trial.status {
                Status::Stopped => self.imputed(trial),
                Status::Cancelled | Status::Retracted => None,
                _ => Some(trial.metrics.clone()).filter(|metrics| !metrics.is_empty()),
            };
            let has_objectives = metrics.as_ref().is_some_and(|metrics| {
                spec.objectives
                    .keys()
                    .all(|objective| metrics.contains_key(objective))
            });
            match trial.status {
                _ if has_objectives => {}
                Status::Pending | Status::InDoubt => task.pending.push(point.clone()),
                Status::Failed => task.failed.push(point.clone()),
                _ if metrics.is_none() && (trial.costs_budget() || trial.rejected) => {
                    task.lost.push(point.clone())
                }
                _ => {}
            }
            task.observed.extend(metrics.map(|metrics| Observation {
                point,
                metrics,
                is_outside: trial.outside,
            }));
        }
        task
    }
}
