//! Turns a task into proposals. A strategy only chooses a region and a score for the search.

mod auto;
mod believing;
mod design;
mod edges;
mod opening;
mod outlook;
mod plan;
mod turbo;

use std::borrow::Cow;

use anyhow::Result;

use super::knowledge::Precedent;
use super::random::{Generator, generator};
use super::search::{Search, Taken};
use super::warp::span;
use super::{Acqf, Evidence, Fate, Fits, Fitter, Strategy, Surrogate, Task};
use crate::space::{Config, Point, Region};
pub use outlook::{Aim, Outlook};
use plan::{Plan, Steering};

/// Two results always lie on a line, which would send the search to a corner.
const FEWEST_RESULTS: usize = 3;
/// How many steps `local` draws, of which it takes the first that is new.
const LOCAL_STEPS: usize = 32;

/// The method of a point that a task's `start` asked for.
pub const START: &str = "start";

/// The first objective, and the range outside which a result would surprise the model.
pub type Expectation = (String, f64, f64);

#[derive(Clone, Debug)]
pub struct Proposal {
    pub config: Config,
    /// The acquisition that chose it, or the way in which it was drawn.
    pub method: &'static str,
    pub value: Option<f64>,
    pub expected: Option<Expectation>,
    /// Unless it was drawn without a model.
    pub outlook: Option<Outlook>,
}

#[derive(Clone, Debug, Default)]
pub struct Proposals {
    /// Fewer than were asked for only if the region is exhausted.
    pub points: Vec<Proposal>,
    /// New hyperparameters, worth logging for the next fit to start from.
    pub fits: Option<Fits>,
}

/// Proposes distinct, untried points. Each is pending while the next is chosen.
pub fn propose(mut task: Task, region: &Region, count: usize, fitter: Fitter) -> Result<Proposals> {
    task.confine(region);
    let mut taken = Taken::default();
    for row in &task.evidence {
        taken.insert(&row.point);
        taken.insert(&task.space.encode(&row.config));
    }
    let mut proposer = Proposer {
        task,
        taken,
        fitter,
        surrogate: None,
        fits: None,
    };
    let mut region = Cow::Borrowed(region);
    let mut points: Vec<Proposal> = Vec::new();
    while points.len() < count {
        let Some(proposal) = proposer.next(&region)? else {
            break;
        };
        if points.is_empty() && count > 1 && !proposer.task.shared.is_empty() {
            region = Cow::Owned(region.pinned(&proposal.config.part(&proposer.task.shared))?);
            proposer.task.confine(&region);
        }
        points.push(proposal);
    }
    Ok(Proposals {
        points,
        fits: proposer.fits.filter(|fits| *fits != proposer.task.fits),
    })
}

struct Proposer<'a> {
    task: Task,
    taken: Taken,
    fitter: Fitter<'a>,
    /// Built for the first point that needs it.
    surrogate: Option<Surrogate>,
    /// Those of the last models that were built.
    fits: Option<Fits>,
}

/// A point, before it is decoded.
struct Choice {
    point: Point,
    method: &'static str,
    value: Option<f64>,
}

impl Proposer<'_> {
    /// `None` if the region is exhausted.
    fn next(&mut self, region: &Region) -> Result<Option<Proposal>> {
        if let Some(proposal) = self.complete_a_start(region)? {
            return Ok(Some(proposal));
        }
        Ok(self.choose(region)?.map(|choice| self.take(choice, region)))
    }

    /// The first of the task's starts that has an untried point in the region.
    fn complete_a_start(&mut self, region: &Region) -> Result<Option<Proposal>> {
        for index in 0..self.task.start.len() {
            let Ok(narrowed) = region.completing(&self.task.start[index]) else {
                continue;
            };
            self.task.confine(&narrowed);
            let choice = self.choose(&narrowed)?;
            let proposal = choice.map(|choice| Proposal {
                method: START,
                value: None,
                ..self.take(choice, &narrowed)
            });
            self.task.confine(region);
            if proposal.is_some() {
                self.task.start.remove(index);
                return Ok(proposal);
            }
        }
        Ok(None)
    }

    fn choose(&mut self, region: &Region) -> Result<Option<Choice>> {
        let rng = &mut generator(self.task.seed, self.task.ordinal);
        let drawn = if follows_precedents(&self.task) {
            Some(("related", self.open(region, rng)?))
        } else {
            self.draw(region, rng)
        };
        if let Some((method, point)) = drawn {
            return Ok(point.map(|point| Choice {
                point,
                method,
                value: None,
            }));
        }
        let method = self.task.settings.acqf(&self.task.objectives).name();
        let found = self.search(region, rng)?;
        Ok(found.map(|(point, value)| Choice {
            point,
            method,
            value: Some(value),
        }))
    }

    /// Makes a point pending.
    fn take(&mut self, choice: Choice, region: &Region) -> Proposal {
        let Choice {
            point,
            method,
            value,
        } = choice;
        let surrogate = self.surrogate.as_ref();
        let outlook = surrogate.map(|surrogate| Outlook::new(&self.task, surrogate, &point));
        let expected = surrogate.map(|surrogate| surrogate.models[0].expectation(&point));
        let config = region.decode(&point);

        self.taken.insert(&point);
        self.task
            .evidence
            .push(Evidence::new(config.clone(), point, Fate::Pending));
        self.task.ordinal += 1;
        self.task.spent += 1;
        Proposal {
            config,
            method,
            value,
            expected,
            outlook,
        }
    }

    fn open(&mut self, region: &Region, rng: &mut Generator) -> Result<Option<Point>> {
        let without_results = Task {
            evidence: Vec::new(),
            ..self.task.clone()
        };
        let fits = self.fits.insert((self.fitter)(&without_results)?);
        let precedents = Precedent::all(&self.task, fits)?;
        opening::point(
            &self.task,
            &precedents,
            &Search::new(region, &self.taken),
            rng,
        )
    }

    /// The way in which a point is drawn without a model, and that point, unless it is the model's turn.
    fn draw(&self, region: &Region, rng: &mut Generator) -> Option<(&'static str, Option<Point>)> {
        let task = &self.task;
        let search = || Search::new(region, &self.taken);
        let sobol = |rng| Some(("sobol", search().first(design::sobol(task, region), rng)));
        let believing = |design: &mut dyn Iterator<Item = Point>, rng| {
            Some((
                "sobol",
                believing::point(task, region, &self.taken, design, rng),
            ))
        };
        let spread = |rng| believing(&mut design::sobol(task, region), rng);
        if task.settings.acqf == Some(Acqf::Sobol) {
            return sobol(rng);
        }
        match task.settings.strategy {
            Strategy::Random => Some(("random", search().first(std::iter::empty(), rng))),
            Strategy::Sobol => sobol(rng),
            Strategy::Local => {
                let Some(best) = task.best() else {
                    return spread(rng);
                };
                let search = search();
                let steps: Vec<Point> = (0..LOCAL_STEPS)
                    .filter_map(|_| search.perturbed(&best.point, rng))
                    .collect();
                Some(("local", search.first_of(steps, rng)))
            }
            Strategy::Auto if !is_ready(task) => believing(&mut design::short(task, region), rng),
            Strategy::Gp | Strategy::Turbo if !is_ready(task) => spread(rng),
            Strategy::Turbo if turbo::is_restarting(task) => sobol(rng),
            Strategy::Auto | Strategy::Gp | Strategy::Turbo => None,
        }
    }

    fn search(&mut self, region: &Region, rng: &mut Generator) -> Result<Option<(Point, f64)>> {
        let task = &self.task;
        let surrogate = match &self.surrogate {
            Some(surrogate) => surrogate,
            None => {
                let surrogate = Surrogate::new(task, self.fitter)?;
                self.fits = Some(surrogate.fits.clone());
                self.surrogate.insert(surrogate)
            }
        };
        let plan = match task.settings.strategy {
            Strategy::Turbo => turbo::plan(task, region, surrogate),
            _ => Plan::global(task, region),
        };
        match plan.search(surrogate, &self.taken, rng)? {
            // A small box on a coarse grid is soon used up.
            None => Plan::global(task, region).search(surrogate, &self.taken, rng),
            found => Ok(found),
        }
    }
}

/// Whether related campaigns choose the next point. If their first points teach nothing, they have had their chance.
fn follows_precedents(task: &Task) -> bool {
    let is_opening = match task.settings.strategy {
        Strategy::Auto | Strategy::Gp | Strategy::Turbo => !is_ready(task),
        Strategy::Local => task.best().is_none(),
        Strategy::Sobol | Strategy::Random => false,
    };
    let closed = task.evidence.iter().filter(|row| row.fate != Fate::Pending);
    !task.related.is_empty()
        && task.settings.acqf != Some(Acqf::Sobol)
        && is_opening
        && (closed.count() as u64) < design::SHORT_START
}

/// Whether the initial design is over, and the results differ enough to learn from.
fn is_ready(task: &Task) -> bool {
    let design = match task.settings.strategy {
        _ if !task.related.is_empty() => FEWEST_RESULTS,
        // The design takes no heed of cost.
        Strategy::Auto if task.spending.is_some() => FEWEST_RESULTS,
        Strategy::Auto => design::short_size(task),
        _ => design::usual_size(task),
    };
    let varies = |(metric, _): &(&str, f64)| {
        let readings: Vec<f64> = task
            .evidence
            .iter()
            .filter_map(|row| row.reading(metric))
            .collect();
        let (low, high) = span(&readings);
        low < high
    };
    task.evidence.len() >= design
        && task.results() >= FEWEST_RESULTS
        && task.modelled().iter().any(varies)
}
