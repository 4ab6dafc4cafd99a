//! All the models of a study. Fitting finds hyperparameters, which can be logged and cached;
//! conditioning builds the posteriors from them.

use std::collections::BTreeMap;

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::failures::{FailureFit, FailureModel, Outcomes};
use super::fit::MetricFit;
use super::knowledge::Precedent;
use super::metric::MetricModel;
use super::recipe::Recipe;
use super::series::Series;
use super::{Task, cost};
use crate::space::Point;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Fits {
    metrics: BTreeMap<String, MetricFit>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    failures: Option<FailureFit>,
    /// Those of each related campaign, by its name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    related: BTreeMap<String, Fits>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    cost: Option<Box<Fits>>,
}

/// Where fitted hyperparameters come from: [`Fits::new`], or a cache in front of it.
pub type Fitter<'a> = &'a dyn Fn(&Task) -> Result<Fits>;

impl Fits {
    pub fn new(task: &Task) -> Result<Self> {
        let precedents = Precedent::all(task, &task.fits)?;
        let fit = |series: Series| {
            let recipe = Recipe::of(task, series.metric, &precedents);
            let previous = task.fits.metrics.get(series.metric);
            (
                series.metric.into(),
                MetricFit::new(&series, &recipe, previous),
            )
        };
        let (metrics, failures) = rayon::join(
            || all_series(task).into_par_iter().map(fit).collect(),
            || {
                Outcomes::new(task)
                    .map(|outcomes| outcomes.fit(task.fits.failures.as_ref()))
                    .transpose()
            },
        );
        let named = |precedent: Precedent| {
            (
                precedent.related.name.clone(),
                precedent.surrogate.fits.clone(),
            )
        };
        Ok(Self {
            metrics,
            failures: failures?,
            related: precedents.into_iter().map(named).collect(),
            cost: cost::task(task, &task.fits)
                .map(|task| Self::new(&task).map(Box::new))
                .transpose()?,
        })
    }

    pub(super) fn of_cost(&self) -> Option<&Self> {
        self.cost.as_deref()
    }

    pub(super) fn of_related(&self, name: &str) -> Option<&Self> {
        self.related.get(name)
    }
}

fn all_series(task: &Task) -> Vec<Series<'_>> {
    task.modelled()
        .into_iter()
        .filter_map(|(metric, sign)| Series::new(task, metric, sign))
        .collect()
}

pub struct Surrogate {
    pub fits: Fits,
    /// The objectives, then the constrained metrics that have results.
    pub models: Vec<MetricModel>,
    pub failures: Option<FailureModel>,
    pub cost: Option<Box<Surrogate>>,
}

impl Surrogate {
    /// The fewest results of each objective from which a model can be built.
    pub const MIN_RESULTS: usize = 2;

    pub fn new(task: &Task, fitter: Fitter) -> Result<Self> {
        crate::require!(
            NotReady,
            task.results() >= Self::MIN_RESULTS,
            "need observed trials: the model takes {} results of each objective and has {}; `suggest`, `submit` and `observe` work already",
            Self::MIN_RESULTS,
            task.results()
        );
        let fits = fitter(task)?;
        let precedents = Precedent::all(task, &fits)?;
        let condition = |series: Series| {
            let recipe = Recipe::of(task, series.metric, &precedents);
            MetricModel::new(&series, &recipe, &fits.metrics[series.metric])
        };
        let models = all_series(task)
            .into_par_iter()
            .map(condition)
            .collect::<Result<_>>()?;
        let failures = Outcomes::new(task)
            .zip(fits.failures.as_ref())
            .map(|(outcomes, fit)| outcomes.condition(fit));
        let cost = cost::task(task, &fits).map(|task| Self::new(&task, &Fits::new).map(Box::new));
        Ok(Self {
            cost: cost.transpose()?,
            models,
            failures: failures.transpose()?,
            fits,
        })
    }

    /// Those of the `points` at which each constrained metric is expected within its limits.
    pub fn expected_feasible(&self, task: &Task, mut points: Vec<Point>) -> Vec<Point> {
        let constraints = task.constraints.iter();
        for model in constraints.filter_map(|constraint| self.model(&constraint.metric)) {
            let (lower, upper) = model.allowed();
            let mut means = model.gp.means(&points).into_iter();
            points.retain(|_| {
                means
                    .next()
                    .is_some_and(|mean| (lower..=upper).contains(&mean))
            });
        }
        points
    }

    pub fn model(&self, metric: &str) -> Option<&MetricModel> {
        self.models.iter().find(|model| model.metric == metric)
    }
}
