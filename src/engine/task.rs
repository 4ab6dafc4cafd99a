//! Everything that the engine knows of a study: a snapshot in the unit cube.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::series::Limits;
use super::{Constraints, Evidence, Fate, Fits, Objectives, Related, Settings, Spending, pareto};
use crate::space::{Feasible, Partial, PlacedBelief, Point, Region, Space};

/// How many of the best results get a stand-in.
const STAND_INS: usize = 32;

#[derive(Clone, Debug)]
pub struct Task {
    pub space: Space,
    /// Those that have results to model. One that has none yet waits its turn.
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
    /// In a study that is to buy the most for a cost.
    pub spending: Option<Spending>,
    /// Oldest first.
    pub evidence: Vec<Evidence>,
    /// While no result competes: the points within reach that are nearest to the best ones beyond
    /// it. What the model expects of them is then the mark to beat.
    pub stand_ins: Vec<Point>,
    /// The last logged hyperparameters, from which the next fit starts.
    pub fits: Fits,
    pub limits: Limits,
    pub beliefs: Vec<PlacedBelief>,
    pub related: Vec<Arc<Related>>,
    /// Settings that are still to be run before any of the engine's own, with the rest filled in.
    pub start: Vec<Partial>,
}

impl Task {
    /// One with default settings, that knows nothing yet.
    pub fn new(space: Space, objectives: Objectives) -> Self {
        Self {
            space,
            objectives,
            constraints: Constraints::default(),
            settings: Settings::default(),
            shared: Vec::new(),
            seed: 0,
            ordinal: 0,
            budget: None,
            spent: 0,
            spending: None,
            evidence: Vec::new(),
            stand_ins: Vec::new(),
            fits: Fits::default(),
            limits: Limits::default(),
            beliefs: Vec::new(),
            related: Vec::new(),
            start: Vec::new(),
        }
    }

    /// Lets only the results compete that a search of `region` could propose.
    pub fn confine(&mut self, region: &Region) {
        for row in &mut self.evidence {
            row.is_within_reach = region.admits(&row.config);
        }
        self.stand_ins.clear();
        if self.rivals().next().is_some() {
            return;
        }
        let beyond = self.evidence.iter().filter(|row| !row.is_within_reach);
        let (rows, losses): (Vec<_>, Vec<_>) = beyond
            .filter_map(|row| Some((row, self.feasible_losses(row)?)))
            .unzip();
        if !rows.is_empty() {
            let feasible = Feasible::new(region);
            let leaders = pareto::leading(&losses, STAND_INS)
                .into_iter()
                .take(STAND_INS);
            self.stand_ins = leaders
                .filter_map(|index| feasible.project(&rows[index].point))
                .collect();
        }
    }

    /// Each metric that needs a model, objectives first, with the sign that makes it a loss. For a
    /// constraint, more loss is towards breaking it.
    pub fn modelled(&self) -> Vec<(&str, f64)> {
        let objectives = self
            .objectives
            .iter()
            .map(|(metric, direction)| (metric.as_str(), direction.sign()));
        let others = self
            .constraints
            .iter()
            .filter(|constraint| !self.objectives.contains_key(&constraint.metric));
        let sign = |upper: Option<f64>| if upper.is_some() { 1.0 } else { -1.0 };
        objectives
            .chain(others.map(|constraint| (constraint.metric.as_str(), sign(constraint.upper))))
            .collect()
    }

    pub fn measurements(&self, metric: &str) -> impl Iterator<Item = f64> {
        self.evidence
            .iter()
            .filter_map(move |row| row.measured.get(metric).copied())
    }

    /// The share of a whole run that each stopped trial has saved.
    pub(super) fn savings(&self) -> impl Iterator<Item = f64> {
        let stopped = self.evidence.iter().filter_map(|row| row.imputed.as_ref());
        stopped.map(|imputed| imputed.saved)
    }

    /// The mean of those, or 0.
    pub(super) fn usual_saving(&self) -> f64 {
        self.savings().sum::<f64>() / self.savings().count().max(1) as f64
    }

    /// The most values that any objective has to learn from.
    pub fn results(&self) -> usize {
        let count = |metric: &String| {
            self.evidence
                .iter()
                .filter_map(|row| row.reading(metric))
                .count()
        };
        self.objectives.keys().map(count).max().unwrap_or(0)
    }

    /// A row's measured losses, if it has them all and meets the constraints.
    pub fn feasible_losses(&self, row: &Evidence) -> Option<Vec<f64>> {
        self.objectives
            .losses(&row.measured)
            .filter(|_| self.constraints.hold(&row.measured))
    }

    /// The results that a new point has to beat, with their losses.
    pub fn rivals(&self) -> impl Iterator<Item = (&Evidence, Vec<f64>)> {
        let within_reach = self.evidence.iter().filter(|row| row.is_within_reach);
        within_reach.filter_map(|row| Some((row, self.feasible_losses(row)?)))
    }

    /// The result with the best first objective: a rival, or failing that the nearest thing to one.
    pub fn best(&self) -> Option<&Evidence> {
        let (metric, direction) = self.objectives.leading();
        let rank = |row: &Evidence| {
            let loss = direction.sign() * row.measured.get(metric)?;
            Some((
                !self.constraints.hold(&row.measured),
                !row.is_within_reach,
                loss,
            ))
        };
        let ranked = self
            .evidence
            .iter()
            .filter_map(|row| Some((rank(row)?, row)));
        ranked
            .reduce(|best, next| if next.0 < best.0 { next } else { best })
            .map(|(_, row)| row)
    }

    /// The trials whose objectives are still to come.
    pub fn pending(&self) -> impl Iterator<Item = &Evidence> {
        let is_awaited = |row: &&Evidence| {
            row.fate == Fate::Pending && self.objectives.losses(&row.measured).is_none()
        };
        self.evidence.iter().filter(is_awaited)
    }

    pub fn failed(&self) -> impl DoubleEndedIterator<Item = &Evidence> {
        self.evidence.iter().filter(|row| row.fate == Fate::Failed)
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
            self.objectives,
            self.constraints,
            self.fits,
            self.settings.tuning,
            self.beliefs
        ]);
        (shape.to_string(), strategy, kernel).hash(&mut hasher);

        for related in &self.related {
            (&related.name, related.task.fingerprint()).hash(&mut hasher);
        }

        let modelled = self.modelled();
        let mut taught = 0;
        for row in self
            .evidence
            .iter()
            .filter(|row| row.has_worked().is_some() || !row.measured.is_empty())
        {
            taught += 1;
            (row.has_worked(), row.cost.map(f64::to_bits)).hash(&mut hasher);
            row.point
                .iter()
                .for_each(|unit| hasher.write_u64(unit.to_bits()));
            for (metric, _) in &modelled {
                row.reading(metric).map(f64::to_bits).hash(&mut hasher);
                hasher.write_u64(row.doubt(metric).to_bits());
            }
        }
        // Of many results, a fit sees those around the best.
        for unit in self
            .best()
            .filter(|_| taught > self.limits.fitted)
            .iter()
            .flat_map(|best| &best.point)
        {
            hasher.write_u64(unit.to_bits());
        }
        hasher.finish()
    }
}
