//! One metric's results, as the losses that its model learns from.

use std::sync::Arc;

use super::gp::{Geometry, Inputs, Targets};
use super::warp::{Allowed, Warp, WarpKind};
use super::{Evidence, Task, outliers, subset};
use crate::space::Point;

/// In deviations of all results. A value that is this doubtful teaches next to nothing already.
const MOST_DOUBT: f64 = 10.0;

/// The most results that a model sees, since its cost is cubic.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// Hyperparameters settle long before the posterior does, so their fit sees fewer.
    pub fitted: usize,
    pub seen: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            fitted: 256,
            seen: 1024,
        }
    }
}

pub struct Series<'a> {
    pub metric: &'a str,
    /// The factor between the metric and the loss.
    pub sign: f64,
    pub rows: Vec<&'a Evidence>,
    pub limits: Limits,
    losses: Vec<f64>,
    allowed: Option<Allowed>,
    /// Where a subset is densest.
    focus: &'a [f64],
}

/// The part of a series that a model sees.
pub struct Subset<'a> {
    pub rows: Vec<&'a Evidence>,
    pub inputs: Arc<Inputs>,
    pub losses: Vec<f64>,
    doubts: Vec<f64>,
}

impl Subset<'_> {
    pub fn targets(&self, warp: &Warp) -> Targets {
        let mut targets = warp.targets(&self.losses);
        for (row, &doubt) in self
            .doubts
            .iter()
            .enumerate()
            .filter(|(_, doubt)| **doubt > 0.0)
        {
            // Towards the worse side, since a log has no room on the other.
            let shift = warp.forward(self.losses[row] + doubt) - targets.values[row];
            targets.known_noise[row] = shift.min(MOST_DOUBT).powi(2);
        }
        targets
    }
}

impl<'a> Series<'a> {
    /// `None` if nothing has the metric.
    pub fn new(task: &'a Task, metric: &'a str, sign: f64) -> Option<Self> {
        let readings = task
            .evidence
            .iter()
            .filter_map(|row| Some((row, sign * row.reading(metric)?)));
        let (rows, mut losses): (Vec<_>, Vec<_>) = readings.unzip();
        let first = *rows.first()?;
        let allowed = task.constraints.on(metric).map(|constraint| {
            let (lower, upper) = constraint.interval();
            if sign > 0.0 {
                (lower, upper)
            } else {
                (-upper, -lower)
            }
        });
        let limits = allowed
            .into_iter()
            .flat_map(|(lower, upper)| [lower, upper]);
        outliers::tame(
            &mut losses,
            &limits.filter(|limit| limit.is_finite()).collect::<Vec<_>>(),
        );
        let focus = &task.best().unwrap_or(first).point;
        Some(Self {
            metric,
            sign,
            rows,
            limits: task.limits,
            losses,
            allowed,
            focus,
        })
    }

    /// `None` if this kind does not apply to these losses.
    pub fn warp(&self, kind: WarpKind) -> Option<Warp> {
        Warp::new(kind, &self.losses, self.allowed)
    }

    pub fn subset(&self, geometry: &Geometry, limit: usize) -> Subset<'a> {
        let points: Vec<&Point> = self.rows.iter().map(|row| &row.point).collect();
        let chosen = subset::select(&points, self.focus, limit);
        Subset {
            rows: chosen.iter().map(|&index| self.rows[index]).collect(),
            inputs: Inputs::new(geometry, chosen.iter().map(|&index| points[index])),
            losses: chosen.iter().map(|&index| self.losses[index]).collect(),
            doubts: chosen
                .iter()
                .map(|&index| self.rows[index].doubt(self.metric))
                .collect(),
        }
    }

    /// The losses that a model counts as meeting the metric's constraint.
    pub fn modelled_limits(&self) -> Option<Allowed> {
        let (lower, upper) = self.allowed?;
        Some((
            self.modelled_limit(lower, -1.0),
            self.modelled_limit(upper, 1.0),
        ))
    }

    /// Results that repeat exactly on a limit, as those of a count or a flag do, meet it surely and
    /// not half the time. So the model draws its line halfway to the nearest miss, `outward`.
    fn modelled_limit(&self, limit: f64, outward: f64) -> f64 {
        if self.losses.iter().filter(|&&loss| loss == limit).count() < 2 {
            return limit;
        }
        let excesses = self.losses.iter().map(|loss| outward * (loss - limit));
        let nearest_miss = excesses
            .clone()
            .filter(|&excess| excess > 0.0)
            .reduce(f64::min);
        let nearest_pass = excesses.filter(|&excess| excess < 0.0).reduce(f64::max);
        let gap = nearest_miss.or(nearest_pass.map(f64::abs));
        limit + outward * 0.5 * gap.unwrap_or(limit.abs().max(1.0))
    }
}
