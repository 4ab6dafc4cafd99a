//! Everything that the engine knows of a study: a snapshot in the unit cube.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Constraints, Fits, Metrics, Objectives, Settings};
use crate::space::{Point, Space};

#[derive(Clone, Debug)]
pub struct Task {
    pub space: Space,
    pub objectives: Objectives,
    pub constraints: Constraints,
    pub settings: Settings,
    /// The parameters that the points of one batch have in common.
    pub shared: Vec<String>,
    pub seed: u64,
    /// How many trials the study has. With the seed, it decides all randomness.
    pub ordinal: u64,
    /// The budget, and how much of it is used.
    pub budget: Option<u64>,
    pub spent: u64,
    /// Oldest first.
    pub observed: Vec<Observation>,
    pub pending: Vec<Point>,
    pub failed: Vec<Point>,
    /// Points that were run but teach nothing. They are not proposed again either.
    pub lost: Vec<Point>,
    /// The last logged hyperparameters, from which the next fit starts.
    pub fits: Fits,
}

#[derive(Clone, Debug)]
pub struct Observation {
    pub point: Point,
    pub metrics: Metrics,
    /// It lies outside the space, so it informs the model but is nothing to compete with.
    pub is_outside: bool,
}

impl Task {
    /// Each metric that needs a model, objectives first, with the sign that makes it a loss.
    pub fn modelled(&self) -> Vec<(&str, f64)> {
        let objectives = self
            .objectives
            .iter()
            .map(|(metric, direction)| (metric.as_str(), direction.sign()));
        let others = self
            .constraints
            .iter()
            .filter(|constraint| !self.objectives.contains_key(&constraint.metric));
        objectives
            .chain(others.map(|constraint| (constraint.metric.as_str(), 1.0)))
            .collect()
    }

    pub fn measurements(&self, metric: &str) -> impl Iterator<Item = (&Point, f64)> {
        self.observed
            .iter()
            .filter_map(move |seen| Some((&seen.point, *seen.metrics.get(metric)?)))
    }

    /// The fewest results that any objective has.
    pub fn results(&self) -> usize {
        self.objectives
            .keys()
            .map(|metric| self.measurements(metric).count())
            .min()
            .unwrap_or(0)
    }

    /// The result with the best first objective, feasible ones first.
    pub fn best(&self) -> Option<&Observation> {
        let rank = |seen: &Observation| {
            Some((
                seen.is_outside || !self.constraints.hold(&seen.metrics),
                self.objectives.losses(&seen.metrics)?[0],
            ))
        };
        let ranked = self
            .observed
            .iter()
            .filter_map(|seen| Some((rank(seen)?, seen)));
        ranked
            .reduce(|best, next| if next.0 < best.0 { next } else { best })
            .map(|(_, seen)| seen)
    }

    pub fn tried(&self) -> impl Iterator<Item = &Point> {
        self.observed
            .iter()
            .map(|seen| &seen.point)
            .chain(&self.pending)
            .chain(&self.failed)
            .chain(&self.lost)
    }

    /// Changes with anything that a fit depends on, so that a cache can tell when it is stale.
    pub fn fingerprint(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        let Settings {
            strategy, kernel, ..
        } = self.settings;
        let shape = serde_json::json!([
            env!("CARGO_PKG_VERSION"),
            self.space,
            self.constraints,
            self.fits
        ]);
        (
            shape.to_string(),
            strategy,
            kernel,
            self.objectives.len(),
            self.failed.len(),
        )
            .hash(&mut hasher);
        let mut add = |values: &[f64]| {
            values
                .iter()
                .for_each(|value| hasher.write_u64(value.to_bits()))
        };
        self.failed.iter().for_each(|point| add(point));
        for seen in &self.observed {
            add(&seen.point);
        }
        for (metric, sign) in self.modelled() {
            let value = |seen: &Observation| {
                seen.metrics
                    .get(metric)
                    .map_or(f64::NAN, |value| sign * value)
            };
            add(&self.observed.iter().map(value).collect::<Vec<_>>());
        }
        self.modelled()
            .iter()
            .for_each(|(metric, _)| metric.hash(&mut hasher));
        hasher.finish()
    }
}
