//! A related campaign, modelled on its own results and in its own space, and seen from the study's.

use std::sync::{Arc, OnceLock};

use anyhow::Result;
use rayon::prelude::*;

use crate::engine::acquisition::caution;
use crate::engine::metric::MetricModel;
use crate::engine::search::Score;
use crate::engine::series::Limits;
use crate::engine::{Constraints, Evidence, Fits, Objectives, Surrogate, Task};
use crate::space::{Overlap, Point};

/// A guide needs only the broad shape, and a study may have many.
const LIMITS: Limits = Limits {
    fitted: 96,
    seen: 400,
};

/// After so many experiments, a search may try once where a campaign failed, in case that has changed.
const UNTESTED_FOR: usize = 10;

pub struct Related {
    pub name: String,
    pub overlap: Overlap,
    pub task: Task,
    /// Its results never change, so it is modelled once.
    surrogate: OnceLock<Arc<Surrogate>>,
}

impl std::fmt::Debug for Related {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.name)
    }
}

impl Related {
    /// `evidence` lies in the overlap, and the goal is the study's.
    /// `None` if it has too few results of each objective.
    pub fn new(
        name: String,
        overlap: Overlap,
        evidence: Vec<Evidence>,
        objectives: &Objectives,
        constraints: &Constraints,
    ) -> Option<Self> {
        let mut task = Task {
            evidence,
            constraints: constraints.clone(),
            limits: LIMITS,
            ..Task::new(overlap.space.clone(), objectives.clone())
        };
        task.objectives =
            objectives.those(|metric| task.measurements(metric).count() >= Surrogate::MIN_RESULTS);
        (task.results() >= Surrogate::MIN_RESULTS).then(|| Self {
            name,
            overlap,
            task,
            surrogate: OnceLock::new(),
        })
    }

    fn modelled(&self, logged: Option<&Fits>) -> Result<Arc<Surrogate>> {
        if let Some(surrogate) = self.surrogate.get() {
            return Ok(surrogate.clone());
        }
        let task = Task {
            fits: logged.cloned().unwrap_or_default(),
            ..self.task.clone()
        };
        let surrogate = Surrogate::new(&task, &Fits::new)?;
        Ok(self.surrogate.get_or_init(|| surrogate.into()).clone())
    }
}

/// A related campaign with its models.
#[derive(Clone)]
pub struct Precedent {
    pub related: Arc<Related>,
    pub surrogate: Arc<Surrogate>,
}

impl Precedent {
    /// Those that `fits` has no hyperparameters for are fitted now.
    pub fn all(task: &Task, fits: &Fits) -> Result<Vec<Self>> {
        let model = |related: &Arc<Related>| {
            Ok(Self {
                surrogate: related.modelled(fits.of_related(&related.name))?,
                related: related.clone(),
            })
        };
        task.related.par_iter().map(model).collect()
    }

    /// Its model of a metric, if that has enough results to have a shape.
    pub fn model(&self, metric: &str) -> Option<&MetricModel> {
        let model = self.surrogate.model(metric)?;
        (model.measurements >= Surrogate::MIN_RESULTS).then_some(model)
    }

    /// A score of its points, as one of the study's.
    pub fn carry<S>(&self, score: S) -> Carried<S> {
        Carried {
            related: self.related.clone(),
            score,
        }
    }

    /// The factor that keeps a search from where it failed, for as long as that is heeded: at first,
    /// and later if the study has failed there too, but never once it has succeeded there.
    pub fn precaution(&self, task: &Task) -> Result<Option<impl Score + use<'_>>> {
        let Some(failures) = &self.surrogate.failures else {
            return Ok(None);
        };
        let outcome =
            |row: &Evidence| Some((row.has_worked()?, self.related.overlap.carry(&row.point)));
        let (outcomes, places): (Vec<bool>, Vec<Point>) =
            task.evidence.iter().filter_map(outcome).unzip();
        let means = failures.gp.means(&places);
        let has_there = |outcome: bool| {
            let mut rows = outcomes.iter().zip(&means);
            rows.any(|(&has_worked, &mean)| has_worked == outcome && mean < 0.0)
        };
        if has_there(true) || (outcomes.len() >= UNTESTED_FOR && !has_there(false)) {
            return Ok(None);
        }
        Ok(Some(self.carry(caution(failures)?)))
    }

    /// The loss that it expects of a metric, in deviations of its own results.
    pub fn guide(&self, metric: &str) -> Option<impl Score + Send + use<>> {
        self.model(metric)?;
        let models = &self.surrogate.models;
        Some(self.carry(Mean {
            place: models.iter().position(|model| model.metric == metric)?,
            surrogate: self.surrogate.clone(),
        }))
    }
}

pub struct Carried<S> {
    related: Arc<Related>,
    score: S,
}

impl<S: Score> Score for Carried<S> {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let carry = |point: &Point| self.related.overlap.carry(point);
        self.score.values(&Vec::from_iter(points.iter().map(carry)))
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let overlap = &self.related.overlap;
        let (value, by_carried) = self.score.gradient(&overlap.carry(point));
        let mut gradient = vec![0.0; point.len()];
        overlap.pull_back(&by_carried, &mut gradient);
        (value, gradient)
    }
}

/// The posterior mean of one of a surrogate's models.
struct Mean {
    surrogate: Arc<Surrogate>,
    place: usize,
}

impl Score for Mean {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        self.surrogate.models[self.place].gp.means(points)
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let gp = &self.surrogate.models[self.place].gp;
        (gp.means(&[point.to_vec()])[0], gp.slopes(point))
    }
}
