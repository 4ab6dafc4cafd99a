//! Turns a task into proposals. A strategy only chooses a region and a score for the search.

use anyhow::Result;

use super::acquisition::Acquisition;
use super::search::{Search, Taken};
use super::warp::span;
use super::{Acqf, Fits, Fitter, Surrogate, Task, random};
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

/// Proposes distinct, untried points. Each is pending while the next is chosen.
pub fn propose(mut task: Task, region: &Region, count: usize, fitter: Fitter) -> Result<Proposals> {
    let mut taken = Taken::default();
    task.tried().for_each(|point| taken.insert(point));
    let acqf = task.settings.acqf(&task.objectives);
    let (mut surrogate, mut points) = (None, Vec::new());
    while points.len() < count {
        let search = Search { region, taken: &taken };
        let chosen = if acqf == Acqf::Sobol || !is_ready(&task) {
            search.first(sobol_points(&task, region)).map(|point| (point, Acqf::Sobol.name(), None))
        } else {
            let surrogate = match &surrogate {
                Some(surrogate) => surrogate,
                None => surrogate.insert(Surrogate::new(&task, fitter)?),
            };
            let acquisition = Acquisition::new(&task, surrogate, acqf)?;
            let best =
                search.maximize(&acquisition, &acquisition.anchors, &mut random::generator(task.seed, task.ordinal));
            best.map(|(point, score)| (point, acqf.name(), Some(acquisition.reported(score))))
        };
        let Some((point, method, value)) = chosen else { break };
        let expected = surrogate.as_ref().map(|surrogate: &Surrogate| surrogate.models[0].expectation(&point));
        points.push(Proposal { config: region.decode(&point), method, value, expected });
        taken.insert(&point);
        task.pending.push(point);
        task.ordinal += 1;
        task.spent += 1;
    }
    Ok(Proposals { points, fits: surrogate.map(|surrogate| surrogate.fits).filter(|fits| *fits != task.fits) })
}

/// Whether the initial design is over, and the results differ enough to learn from.
fn is_ready(task: &Task) -> bool {
    let varies = |(metric, _): &(&str, f64)| {
        let (low, high) = span(&task.measurements(metric).map(|(_, value)| value).collect::<Vec<_>>());
        low < high
    };
    let design = (task.space.dimensions() + 1).clamp(5, 10);
    task.tried().count() >= design && task.results() >= 3 && task.modelled().iter().any(varies)
}

fn sobol_points(task: &Task, region: &Region) -> impl Iterator<Item = Point> {
    let point = |index| {
        (0..task.space.dimensions()).map(|axis| region.sample(axis, random::sobol(task.seed, index, axis))).collect()
    };
    (task.ordinal..).map(point)
}
