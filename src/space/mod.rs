//! The parameters of a study, and the one encoding between user units and the unit cube.
//!
//! Knows nothing of models, trials or storage.

mod belief;
mod cells;
mod change;
mod choice;
mod condition;
mod definition;
pub mod descriptors;
mod encoding;
mod extent;
mod feasible;
mod given;
mod linear;
mod mend;
mod number;
mod overlap;
mod parameter;
mod pool;
mod range;
mod reading;
mod region;
mod rules;
#[cfg(test)]
mod sampling_tests;
mod setting;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};

pub use belief::{Belief, Beliefs, Better, PlacedBelief, Scale, Within};
pub use cells::{RowSettings, SettingColumns};
pub use change::take_so_far;
use condition::Condition;
pub use definition::Definition;
pub use encoding::{Column, Encoding};
pub use feasible::Feasible;
pub use given::{Given, widened};
pub use number::Number;
pub use overlap::{Cells, Overlap};
pub use parameter::{AT_REST, Parameter};
pub use pool::Pool;
pub use region::{Bounds, Objection, Region};
pub use rules::Rule;
pub use setting::{Config, Level, Partial, Setting, Written, write};
/// Settings in the unit cube, one coordinate for each parameter.
pub type Point = Vec<f64>;

/// The Sobol tables end here.
pub const MAX_PARAMETERS: usize = 256;

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "IndexMap<String, Definition>")]
pub struct Space(Arc<Parts>);

#[derive(Debug, PartialEq)]
struct Parts {
    definitions: IndexMap<String, Definition>,
    /// These and the conditions are by axis.
    names: Arc<[String]>,
    conditions: Vec<Condition>,
    /// The axes, each after those that its condition names.
    parents_first: Vec<usize>,
}

impl Serialize for Space {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.definitions.serialize(serializer)
    }
}

impl TryFrom<IndexMap<String, Definition>> for Space {
    type Error = anyhow::Error;

    fn try_from(parameters: IndexMap<String, Definition>) -> Result<Self> {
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
        // Serde would show only the outermost message.
        let conditions = condition::resolve(&parameters).map_err(|error| anyhow!("{error:#}"))?;
        let mut parents_first: Vec<usize> = (0..parameters.len()).collect();
        parents_first.sort_by_key(|&axis| conditions[axis].clauses().count());
        Ok(Self(Arc::new(Parts {
            names: parameters.keys().cloned().collect(),
            definitions: parameters,
            conditions,
            parents_first,
        })))
    }
}

impl Space {
    /// Checks what only a new definition has to meet. Those of the `stored` space stand as they are.
    pub fn vet(&self, stored: Option<&Self>) -> Result<()> {
        let is_new = |name: &String| {
            stored.and_then(|space| space.definitions().get(name)) != self.definitions().get(name)
        };
        for (name, parameter) in self.iter().filter(|(name, _)| is_new(name)) {
            let vetted = match parameter {
                Parameter::Range(range) => range.vet(),
                Parameter::Choice(choice) => choice.vet(),
            };
            vetted.with_context(|| format!("`space`: `{name}`"))?;
        }
        Ok(())
    }

    pub fn dimensions(&self) -> usize {
        self.0.names.len()
    }

    pub fn axes(&self) -> std::ops::Range<usize> {
        0..self.dimensions()
    }

    pub fn definitions(&self) -> &IndexMap<String, Definition> {
        &self.0.definitions
    }

    pub fn iter(&self) -> impl Iterator<Item = (&String, &Parameter)> {
        let definitions = self.definitions().iter();
        definitions.map(|(name, definition)| (name, &definition.parameter))
    }

    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.0.names.iter()
    }

    pub fn name(&self, axis: usize) -> &String {
        &self.0.names[axis]
    }

    pub fn parameter(&self, axis: usize) -> &Parameter {
        &self.definitions()[axis].parameter
    }

    pub fn axis(&self, name: &str) -> Result<usize> {
        let unknown = || {
            anyhow!(
                "unknown parameter `{name}`; the space has {}",
                listed(self.names())
            )
        };
        self.definitions().get_index_of(name).ok_or_else(unknown)
    }

    fn condition(&self, axis: usize) -> &Condition {
        &self.0.conditions[axis]
    }

    pub fn is_conditional(&self, axis: usize) -> bool {
        !self.condition(axis).is_unconditional()
    }

    /// The choices that decide whether a parameter exists.
    pub fn parents(&self, axis: usize) -> impl Iterator<Item = usize> {
        self.condition(axis).clauses().map(|(parent, _)| parent)
    }

    /// Whether a parameter exists at a point.
    pub fn is_active(&self, axis: usize, point: &[f64]) -> bool {
        let position = |parent| Some(self.parameter(parent).choice()?.position_at(point[parent]));
        self.condition(axis).holds(position)
    }

    /// The axes whose parameters exist at a point.
    pub fn active_axes(&self, point: &[f64]) -> impl Iterator<Item = usize> {
        self.axes().filter(move |&axis| self.is_active(axis, point))
    }

    /// Changes as few choices of a point as it takes for a parameter to exist there.
    pub fn activate(&self, axis: usize, point: &mut [f64]) {
        for (parent, positions) in self.condition(axis).clauses() {
            if let (Some(choice), Some(&first)) =
                (self.parameter(parent).choice(), positions.first())
                && !positions.contains(&choice.position_at(point[parent]))
            {
                point[parent] = choice.unit(first);
            }
        }
    }

    /// Puts the inactive parameters of a point at rest.
    pub fn settle(&self, point: &mut [f64]) {
        for axis in self.axes() {
            if !self.is_active(axis, point) {
                point[axis] = AT_REST;
            }
        }
    }

    pub fn encode(&self, config: &Config) -> Point {
        self.axes()
            .map(|axis| self.parameter(axis).unit(&config[axis]))
            .collect()
    }

    /// The point that was really reached.
    pub fn encode_reached(&self, config: &Config, reached: &Partial) -> Point {
        let mut point = self.encode(config);
        for (name, setting) in reached {
            if let Ok(axis) = self.axis(name) {
                point[axis] = self.parameter(axis).unit(setting);
            }
        }
        self.settle(&mut point);
        point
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
