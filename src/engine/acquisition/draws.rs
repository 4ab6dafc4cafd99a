//! The points whose true values an acquisition averages over, and what has to be beaten in each draw.

use anyhow::Result;

use super::baseline;
use super::expected::Limit;
use crate::engine::gp::Fantasy;
use crate::engine::metric::MetricModel;
use crate::engine::warp::span;
use crate::engine::{Acqf, Evidence, Surrogate, Task, random};
use crate::space::Point;

/// How many of the most recent failures keep their surroundings from looking unexplored.
const RECENT_FAILURES: usize = 48;

/// How many draws are averaged. More objectives make each one dearer.
pub fn count(task: &Task, acqf: Acqf) -> usize {
    match task.objectives.len() {
        _ if !acqf.is_noisy() => 1,
        1 => 16,
        2 => 8,
        _ => 4,
    }
}

pub struct Draws<'t> {
    task: &'t Task,
    count: usize,
    /// How many metrics have a model. Each gets its own random numbers.
    models: usize,
    /// Whether the contenders' true values are drawn, or taken as they were measured.
    is_noisy: bool,
    contenders: Vec<&'t Evidence>,
    stand_ins: Vec<Point>,
    /// Failures, then pending trials, then any contenders that are drawn.
    points: Vec<Point>,
    failures: usize,
    /// The indices of the points that compete.
    competing: Vec<usize>,
}

impl<'t> Draws<'t> {
    pub fn new(task: &'t Task, surrogate: &Surrogate, is_noisy: bool, count: usize) -> Self {
        let contenders = baseline::contenders(task, surrogate, is_noisy);
        let are_regional = surrogate
            .failures
            .as_ref()
            .is_some_and(|model| model.regional > 0.5);
        let mut rows: Vec<&Evidence> = task
            .failed()
            .rev()
            .take(RECENT_FAILURES)
            .filter(|_| are_regional)
            .collect();
        rows.reverse();
        let failures = rows.len();
        rows.extend(task.pending());
        rows.extend(contenders.iter().filter(|_| is_noisy));
        Self {
            task,
            count,
            models: surrogate.models.len(),
            is_noisy,
            contenders,
            stand_ins: baseline::stand_ins(task, surrogate),
            points: rows.iter().map(|row| row.point.clone()).collect(),
            failures,
            competing: (failures..rows.len())
                .filter(|&index| rows[index].is_within_reach)
                .collect(),
        }
    }

    /// Good points, near which a search should look closely.
    pub fn anchors(&self) -> Vec<Point> {
        let contenders = self.contenders.iter().map(|row| &row.point);
        let best = self.task.best().map(|row| &row.point);
        contenders
            .chain(&self.stand_ins)
            .chain(best)
            .cloned()
            .collect()
    }

    /// What is known to be attainable, on the scales of the `objectives`: the contenders'
    /// measurements, or else the stand-ins' estimates.
    pub fn marks(&self, objectives: &[MetricModel]) -> Vec<Vec<f64>> {
        let warped = |(model, loss): (&MetricModel, f64)| {
            // The model has seen an absurdly good value only as tamed.
            model.warp.forward(loss).max(span(model.gp.targets()).0)
        };
        let losses = self
            .contenders
            .iter()
            .filter_map(|row| self.task.objectives.losses(&row.measured));
        let measured = losses.map(|losses| objectives.iter().zip(losses).map(warped).collect());
        measured
            .chain(baseline::expected(objectives, &self.stand_ins))
            .collect()
    }

    /// The posterior of the surrogate's model number `place`, given each draw. A failed point is
    /// believed to be no better than `floor`.
    pub fn fantasize<'a>(
        &self,
        place: usize,
        model: &'a MetricModel,
        floor: f64,
    ) -> Result<Fantasy<'a>> {
        let seed = self.task.seed ^ self.task.ordinal << 32;
        let normal = |draw, index| match self.count {
            1 => 0.0,
            _ => random::normal(seed, draw, index * self.models + place),
        };
        let floors = vec![floor; self.failures];
        Fantasy::new(&model.gp, &self.points, &floors, self.count, normal)
    }

    /// The losses to beat in each draw: those of the competing points that are feasible in it, and
    /// the `marks` unless they are among them.
    pub fn rivals(
        &self,
        fantasies: &[Fantasy],
        limits: &[Limit],
        marks: &[Vec<f64>],
    ) -> Vec<Vec<Vec<f64>>> {
        let are_drawn = self.is_noisy && !self.contenders.is_empty();
        let fixed = if are_drawn { &[] } else { marks };
        let of_draw = |draw: usize| {
            let is_feasible = |&&index: &&usize| {
                limits.iter().all(|limit| {
                    let (lower, upper) = limit.allowed;
                    (lower..=upper).contains(&fantasies[limit.model].values[(index, draw)])
                })
            };
            let losses = |&index: &usize| {
                fantasies[..self.task.objectives.len()]
                    .iter()
                    .map(|fantasy| fantasy.values[(index, draw)])
                    .collect()
            };
            self.competing
                .iter()
                .filter(is_feasible)
                .map(losses)
                .chain(fixed.iter().cloned())
                .collect()
        };
        (0..self.count).map(of_draw).collect()
    }
}
