//! What a study is after: its objectives, and the constraints on its results.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::space::check_name;

/// Measured values, by metric name. All are finite.
pub type Metrics = IndexMap<String, f64>;

pub const MAX_OBJECTIVES: usize = 4;
pub const MAX_CONSTRAINTS: usize = 32;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Direction {
    #[serde(
        alias = "min",
        alias = "minimise",
        alias = "Minimize",
        alias = "MINIMIZE"
    )]
    Minimize,
    #[serde(
        alias = "max",
        alias = "maximise",
        alias = "Maximize",
        alias = "MAXIMIZE"
    )]
    Maximize,
}

crate::shaped!(Direction, {"type": "string", "enum": ["minimize", "maximize"]});

impl Direction {
    /// The factor that turns a metric into a loss. Inside the engine, lower is always better.
    pub fn sign(self) -> f64 {
        match self {
            Self::Minimize => 1.0,
            Self::Maximize => -1.0,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "IndexMap<String, Direction>")]
pub struct Objectives(IndexMap<String, Direction>);

impl TryFrom<IndexMap<String, Direction>> for Objectives {
    type Error = anyhow::Error;

    fn try_from(objectives: IndexMap<String, Direction>) -> Result<Self> {
        ensure!(
            (1..=MAX_OBJECTIVES).contains(&objectives.len()),
            "give 1 to {MAX_OBJECTIVES} metrics, each \"minimize\" or \"maximize\", not {}",
            objectives.len()
        );
        objectives
            .keys()
            .try_for_each(|metric| check_name("metric", metric))?;
        Ok(Self(objectives))
    }
}

impl std::ops::Deref for Objectives {
    type Target = IndexMap<String, Direction>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl Objectives {
    pub fn single(metric: &str, direction: Direction) -> Self {
        Self([(metric.into(), direction)].into())
    }

    /// The first, by which trials are ranked and stopped.
    pub fn leading(&self) -> (&String, Direction) {
        let (metric, direction) = self.first().expect("there is at least one");
        (metric, *direction)
    }

    /// Those that `keeps` accepts, or all of them if that is none.
    pub fn those(&self, keeps: impl Fn(&str) -> bool) -> Self {
        let mut kept = self.0.clone();
        kept.retain(|metric, _| keeps(metric));
        if kept.is_empty() {
            self.clone()
        } else {
            Self(kept)
        }
    }

    /// A result's losses, unless it lacks an objective.
    pub fn losses(&self, metrics: &Metrics) -> Option<Vec<f64>> {
        self.iter()
            .map(|(metric, direction)| Some(direction.sign() * metrics.get(metric)?))
            .collect()
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(
    deny_unknown_fields,
    expecting = "a `metric` with `lower`, `upper` or both"
)]
pub struct Constraint {
    pub metric: String,
    pub lower: Option<f64>,
    pub upper: Option<f64>,
}

impl Constraint {
    pub fn interval(&self) -> (f64, f64) {
        (
            self.lower.unwrap_or(f64::NEG_INFINITY),
            self.upper.unwrap_or(f64::INFINITY),
        )
    }
}

/// At most one for each metric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Constraint>")]
pub struct Constraints(Vec<Constraint>);

impl TryFrom<Vec<Constraint>> for Constraints {
    type Error = anyhow::Error;

    fn try_from(written: Vec<Constraint>) -> Result<Self> {
        ensure!(
            written.len() <= MAX_CONSTRAINTS,
            "give at most {MAX_CONSTRAINTS} constraints, not {}",
            written.len()
        );
        let mut merged: IndexMap<String, Constraint> = IndexMap::new();
        for constraint in written {
            let Constraint {
                metric,
                lower,
                upper,
            } = constraint.clone();
            check_name("metric", &metric)?;
            ensure!(
                lower.or(upper).is_some() && lower.into_iter().chain(upper).all(f64::is_finite),
                "the constraint on `{metric}` needs a finite `lower`, `upper` or both"
            );
            let entry = merged.entry(metric.clone()).or_insert(constraint);
            entry.lower = entry.lower.into_iter().chain(lower).reduce(f64::max);
            entry.upper = entry.upper.into_iter().chain(upper).reduce(f64::min);
            let (lower, upper) = entry.interval();
            ensure!(
                lower <= upper,
                "the constraint on `{metric}` has `lower` {lower} above `upper` {upper}; swap them"
            );
        }
        Ok(Self(merged.into_values().collect()))
    }
}

impl std::ops::Deref for Constraints {
    type Target = [Constraint];

    fn deref(&self) -> &[Constraint] {
        &self.0
    }
}

impl Constraints {
    pub fn on(&self, metric: &str) -> Option<&Constraint> {
        self.iter().find(|constraint| constraint.metric == metric)
    }

    /// A result that lacks a constrained metric is not assumed to meet it.
    pub fn hold(&self, metrics: &Metrics) -> bool {
        self.iter().all(|constraint| {
            let (lower, upper) = constraint.interval();
            metrics
                .get(&constraint.metric)
                .is_some_and(|value| (lower..=upper).contains(value))
        })
    }
}
