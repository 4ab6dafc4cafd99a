//! Turns a task into proposals. A strategy only chooses a region and a score for the search.

mod auto;
mod design;
mod edges;
mod turbo;

use std::borrow::Cow;

use anyhow::Result;

use super::acquisition::Acquisition;
use super::random::{Generator, generator};
use super::search::{Score, Search, Taken};
use super::warp::span;
use super::{Acqf, Fits, Fitter, Strategy, Surrogate, Task};
use crate::space::{Config, Point, Region};

/// The first objective, and the range outside which a result would surprise the model.
pub type Expectation = (String, f64, f64);

#[derive(Clone, Debug)]
pub struct Proposal {
    pub config: Config,
    /// The acquisition that chose it, or the way in which it was drawn.
    pub method: &'static str,
    pub value: Option<f64>,
    pub expected: Option<Expectation>,
}

#[derive(Clone, Debug, Default)]
pub struct Proposals {
    /// Fewer than were asked for only if the region is exhausted.
    pub points: Vec<Proposal>,
    /// New hyperparameters, worth logging for the next fit to start from.
    pub fits: Option<Fits>,
}

/// Where to maximize the acquisition, and what it has to beat.
struct Plan<'a> {
    region: Cow<'a, Region>,
    /// The task with only the results to compete with.
    rivals: Cow<'a, Task>,
    /// The weight of the penalty on edges.
    edges: f64,
}

impl<'a> Plan<'a> {
    fn global(task: &'a Task, region: &'a Region) -> Self {
        Self {
            region: Cow::Borrowed(region),
            rivals: Cow::Borrowed(task),
            edges: 0.0,
        }
    }

    fn search(
        &self,
        surrogate: &Surrogate,
        taken: &Taken,
        rng: &mut Generator,
    ) -> Result<Option<(Point, f64)>> {
        let task = &*self.rivals;
        let acquisition = Acquisition::new(task, surrogate, task.settings.acqf(&task.objectives))?;
        let score = edges::Penalized::new(
            &acquisition,
            &task.space,
            self.edges,
            acquisition.anchors.first(),
        );
        let found = Search::new(&self.region, taken).maximize(&score, &acquisition.anchors, rng);
        let value = |point: &Point| {
            acquisition.reported(acquisition.values(std::slice::from_ref(point))[0])
        };
        Ok(found.map(|(point, _)| (point.clone(), value(&point))))
    }
}

/// Proposes distinct, untried points. Each is pending while the next is chosen.
pub fn propose(mut task: Task, region: &Region, count: usize, fitter: Fitter) -> Result<Proposals> {
    let mut taken = Taken::default();
    task.tried().for_each(|point| taken.insert(point));
    let (mut surrogate, mut points): (Option<Surrogate>, Vec<Proposal>) = (None, Vec::new());
    let mut narrowed = Cow::Borrowed(region);
    while points.len() < count {
        let region = &*narrowed;
        let (search, rng) = (
            Search::new(region, &taken),
            &mut generator(task.seed, task.ordinal),
        );
        let drawn = |method, point: Option<Point>| point.map(|point| (point, method, None));
        let (strategy, acqf) = (task.settings.strategy, task.settings.acqf(&task.objectives));
        let chosen = match (strategy, task.best()) {
            _ if acqf == Acqf::Sobol => {
                drawn("sobol", search.first(design::sobol(&task, region), rng))
            }
            (Strategy::Random, _) => drawn("random", search.first(std::iter::empty(), rng)),
            (Strategy::Local, Some(best)) => {
                let steps: Vec<Point> = (0..32)
                    .filter_map(|_| search.perturbed(&best.point, rng))
                    .collect();
                drawn("local", search.first(steps.into_iter(), rng))
            }
            (Strategy::Auto, _) if !is_ready(&task, auto::design_size(&task)) => {
                drawn("sobol", search.first(design::short(&task, region), rng))
            }
            (Strategy::Sobol | Strategy::Local, _) => {
                drawn("sobol", search.first(design::sobol(&task, region), rng))
            }
            (Strategy::Gp | Strategy::Turbo, _)
                if !is_ready(&task, design::usual_size(&task)) || turbo::is_restarting(&task) =>
            {
                drawn("sobol", search.first(design::sobol(&task, region), rng))
            }
            (Strategy::Auto | Strategy::Gp | Strategy::Turbo, _) => {
                let surrogate = match &surrogate {
                    Some(surrogate) => surrogate,
                    None => surrogate.insert(Surrogate::new(&task, fitter)?),
                };
                let plan = match strategy {
                    Strategy::Auto => auto::plan(&task, region),
                    Strategy::Turbo => turbo::plan(&task, region, surrogate),
                    _ => Plan::global(&task, region),
                };
                let found = match plan.search(surrogate, &taken, rng)? {
                    // A small box on a coarse grid is soon used up.
                    None => Plan::global(&task, region).search(surrogate, &taken, rng)?,
                    found => found,
                };
                found.map(|(point, value)| (point, acqf.name(), Some(value)))
            }
        };
        let Some((point, method, value)) = chosen else {
            break;
        };
        let expected = surrogate
            .as_ref()
            .map(|surrogate| surrogate.models[0].expectation(&point));
        points.push(Proposal {
            config: region.decode(&point),
            method,
            value,
            expected,
        });
        if points.len() == 1 && !task.shared.is_empty() {
            narrowed = Cow::Owned(region.pinned(&points[0].config.part(&task.shared))?);
        }
        taken.insert(&point);
        task.pending.push(point);
        task.ordinal += 1;
        task.spent += 1;
    }
    Ok(Proposals {
        points,
        fits: surrogate
            .map(|surrogate| surrogate.fits)
            .filter(|fits| *fits != task.fits),
    })
}

/// Whether the initial design is over, and the results differ enough to learn from.
fn is_ready(task: &Task, design: usize) -> bool {
    let varies = |(metric, _): &(&str, f64)| {
        let (low, high) = span(
            &task
                .measurements(metric)
                .map(|(_, value)| value)
                .collect::<Vec<_>>(),
        );
        low < high
    };
    task.tried().count() >= design && task.results() >= 3 && task.modelled().iter().any(varies)
}
