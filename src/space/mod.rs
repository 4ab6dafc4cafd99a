//! The parameters of a study, and the one encoding between user units and the unit cube.
//!
//! Knows nothing of models, trials or storage.

mod cells;
mod change;
mod choice;
pub mod descriptors;
mod feasible;
mod parameter;
mod polytope;
mod pool;
mod range;
mod region;
mod rules;
#[cfg(test)]
mod tests;

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub use change::take_so_far;
pub use feasible::Feasible;
pub use parameter::Parameter;
pub use pool::Pool;
pub use region::{Bounds, Region};
pub use rules::{MAX_RULES, Rule};

/// Settings in user units, by parameter name.
pub type Config = Map<String, Value>;
/// Settings in the unit cube, one coordinate for each parameter.
pub type Point = Vec<f64>;

/// The Sobol tables end here.
pub const MAX_PARAMETERS: usize = 256;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "IndexMap<String, Parameter>")]
pub struct Space(IndexMap<String, Parameter>);

impl TryFrom<IndexMap<String, Parameter>> for Space {
    type Error = anyhow::Error;

    fn try_from(parameters: IndexMap<String, Parameter>) -> Result<Self> {
        ensure!(
            !parameters.is_empty(),
            "the space is empty; add a parameter with kind \"range\" or \"choice\""
        );
        ensure!(
            parameters.len() <= MAX_PARAMETERS,
            "{} parameters are more than the limit of {MAX_PARAMETERS}; leave some out",
            parameters.len()
        );
        for name in parameters.keys() {
            check_name("parameter", name)?;
        }
        Ok(Self(parameters))
    }
}

impl Space {
    pub fn dimensions(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Parameter)> {
        self.0.iter()
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub fn name(&self, axis: usize) -> &String {
        self.0.get_index(axis).expect("an axis of this space").0
    }

    pub fn parameter(&self, axis: usize) -> &Parameter {
        &self.0[axis]
    }

    pub fn axis(&self, name: &str) -> Result<usize> {
        let unknown = || {
            anyhow!(
                "unknown parameter `{name}`; the space has {}",
                listed(self.names())
            )
        };
        self.0.get_index_of(name).ok_or_else(unknown)
    }

    /// Checks a config from outside and gives it the one spelling that the study stores.
    pub fn canonical(&self, config: &Config) -> Result<Config> {
        self.checked(config, Parameter::canonical)
    }

    /// The same for settings that were run already, and so may lie outside the space.
    pub fn recorded(&self, config: &Config) -> Result<Config> {
        self.checked(config, Parameter::recorded)
    }

    fn checked(
        &self,
        config: &Config,
        check: fn(&Parameter, &Value) -> Result<Value>,
    ) -> Result<Config> {
        for name in config.keys() {
            self.axis(name)?;
        }
        let canonical = |(name, parameter): (&String, &Parameter)| {
            let Some(value) = config.get(name) else {
                bail!("`{name}` is missing; give a value for every parameter");
            };
            let value = check(parameter, value).with_context(|| format!("`{name}`"))?;
            Ok((name.clone(), value))
        };
        self.iter().map(canonical).collect()
    }

    /// Encodes a canonical config.
    pub fn encode(&self, config: &Config) -> Point {
        self.iter()
            .map(|(name, parameter)| parameter.encode(&config[name]))
            .collect()
    }

    /// Whether two canonical configs are one point, but for the rounding of a user's script.
    pub fn same(&self, first: &Config, second: &Config) -> bool {
        self.iter()
            .all(|(name, parameter)| parameter.same(&first[name], &second[name]))
    }
}

/// Names of parameters, metrics and slots end up in tables, logs and file names.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    ensure!(
        !name.trim().is_empty() && name.len() <= 200 && !name.contains(char::is_control),
        "the {kind} name {:?} is unusable; use 1 to 200 bytes without control characters",
        name.chars().take(40).collect::<String>()
    );
    Ok(())
}

/// Joins items for an error message, cutting a long list short.
pub fn listed(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 40;
    let mut items = items.into_iter();
    let shown: Vec<String> = items
        .by_ref()
        .take(SHOWN)
        .map(|item| item.to_string())
        .collect();
    match items.count() {
        0 if shown.is_empty() => "none".into(),
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
