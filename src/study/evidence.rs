//! What each trial teaches, decided here alone, and the engine's view of a study that follows.

use std::cell::LazyCell;

use super::curves::Forecaster;
use super::{Status, Study, Trial};
use crate::engine::{Evidence, Fate, Metrics, Objectives, Surrogate, Task};

impl Trial {
    /// Its fate, and the metrics that count as measured. `None` if it may as well never have been.
    pub(super) fn lesson(&self) -> Option<(Fate, Option<&Metrics>)> {
        let final_values = Some(&self.metrics);
        match self.status {
            Status::Pending | Status::InDoubt => Some((Fate::Pending, final_values)),
            Status::Observed => Some((Fate::Finished, final_values)),
            Status::Stopped => Some((Fate::Stopped, final_values)),
            // Whatever these reported early came from an experiment that went wrong.
            Status::Failed => Some((Fate::Failed, None)),
            Status::Lost => Some((Fate::Lost, None)),
            Status::Cancelled | Status::Retracted => {
                (self.costs_budget() || self.rejected).then_some((Fate::Lost, None))
            }
        }
    }

    pub fn measurements(&self) -> Option<&Metrics> {
        self.lesson()?.1
    }
}

impl Study {
    /// The objectives that have enough results for a model, or all of them while none has.
    pub(super) fn modelled_objectives(&self) -> Objectives {
        self.spec.objectives.those(|metric| {
            let results = self.trials.iter().filter_map(Trial::measurements);
            let mut having = results.filter(|metrics| metrics.contains_key(metric));
            having.nth(Surrogate::MIN_RESULTS - 1).is_some()
        })
    }

    fn evidence(&self) -> Vec<Evidence> {
        let mut forecaster = LazyCell::new(|| Forecaster::new(self));
        let row = |trial: &Trial| {
            let (fate, measured) = trial.lesson()?;
            // Format 1 could log a setting as null, which has no place in the space.
            if self.spec.space.lacking(&trial.config).is_some() {
                return None;
            }
            Some(Evidence {
                config: trial.config.clone(),
                point: self
                    .spec
                    .space
                    .encode_reached(&trial.config, &trial.achieved),
                measured: measured.cloned().unwrap_or_default(),
                imputed: match fate {
                    Fate::Stopped => forecaster
                        .as_mut()
                        .and_then(|forecaster| forecaster.imputed(trial)),
                    _ => None,
                },
                cost: self.cost_of(trial).filter(|_| fate == Fate::Finished),
                fate,
                // A search or a probe narrows this to its own region.
                is_within_reach: true,
            })
        };
        self.trials.iter().filter_map(row).collect()
    }

    /// The task of a search, which [confines](Task::confine) it to the region that it is given.
    pub fn task(&self) -> Task {
        let spec = &self.spec;
        let evidence = self.evidence();
        let objectives = spec.objectives.those(|metric| {
            let mut readings = evidence.iter().filter_map(|row| row.reading(metric));
            readings.nth(Surrogate::MIN_RESULTS - 1).is_some()
        });
        Task {
            constraints: spec.constraints.clone(),
            settings: spec.settings(),
            shared: spec
                .shared
                .iter()
                .flat_map(|shared| shared.parameters.clone())
                .collect(),
            seed: spec.seed,
            ordinal: self.trials.len() as u64,
            budget: spec.budget,
            spent: self.spent(),
            spending: self.spending(),
            evidence,
            fits: self.fits.clone(),
            beliefs: spec.space.place(&spec.belief),
            related: self.modelled_related().to_vec(),
            start: self.due_starts(),
            ..Task::new(spec.space.clone(), objectives)
        }
    }

    /// The task as the engine's next search would have it, for questions to the model.
    pub fn confined_task(&self) -> Task {
        let mut task = self.task();
        task.confine(&self.domain().focused);
        task
    }
}
