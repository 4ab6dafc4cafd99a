//! What a parameter is set to, and the config of all of them. Their `==` is the one equality.

use std::sync::Arc;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use super::Number;

/// Values by parameter name as they stand in a request, the log or a job. A space reads them.
pub type Written = Map<String, Value>;

/// Checked settings for some of the parameters.
pub type Partial = IndexMap<String, Setting>;

/// One of a choice's values.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "Value")]
pub enum Level {
    Number(Number),
    Text(Arc<str>),
    Flag(bool),
    /// Python's `None`, which many libraries take as a setting.
    Null,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(into = "Value")]
pub enum Setting {
    Number(Number),
    Level(Level),
    /// Its parameter's `when` does not hold.
    Inactive,
}

/// A setting for each parameter of a space, which alone can make one.
#[derive(Clone, Debug)]
pub struct Config {
    pub(super) names: Arc<[String]>,
    pub(super) settings: Arc<[Setting]>,
}

crate::shaped!(Level, {"type": ["string", "number", "boolean", "null"]});
crate::shaped!(Setting, {"type": ["string", "number", "boolean", "null"]});
crate::shaped!(Config, {"type": "object"});

impl Level {
    pub fn number(&self) -> Option<Number> {
        match *self {
            Self::Number(number) => Some(number),
            _ => None,
        }
    }

    /// As in a table's cell: without quotes.
    pub fn text(&self) -> String {
        match self {
            Self::Text(text) => text.to_string(),
            other => other.to_string(),
        }
    }
}

impl TryFrom<&Value> for Level {
    type Error = anyhow::Error;

    fn try_from(value: &Value) -> Result<Self> {
        Ok(match value {
            Value::Number(number) => Self::Number(number.into()),
            Value::String(text) => Self::Text(text.as_str().into()),
            Value::Bool(flag) => Self::Flag(*flag),
            Value::Null => Self::Null,
            // TOML has no null.
            Value::Object(fields) if fields.is_empty() => Self::Null,
            _ => bail!("{value} is not a value; give text, a finite number, true, false or null"),
        })
    }
}

impl TryFrom<Value> for Level {
    type Error = anyhow::Error;

    fn try_from(value: Value) -> Result<Self> {
        Self::try_from(&value)
    }
}

impl From<Level> for Value {
    fn from(level: Level) -> Self {
        match level {
            Level::Number(number) => number.into(),
            Level::Text(text) => (*text).into(),
            Level::Flag(flag) => flag.into(),
            Level::Null => Self::Null,
        }
    }
}

impl std::fmt::Display for Level {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        Value::from(self.clone()).fmt(formatter)
    }
}

impl Setting {
    pub fn is_active(&self) -> bool {
        *self != Self::Inactive
    }

    /// Its number, also if that is a level.
    pub fn number(&self) -> Option<Number> {
        match self {
            Self::Number(number) => Some(*number),
            Self::Level(level) => level.number(),
            Self::Inactive => None,
        }
    }
}

impl From<Setting> for Value {
    fn from(setting: Setting) -> Self {
        match setting {
            Setting::Number(number) => number.into(),
            Setting::Level(level) => level.into(),
            Setting::Inactive => Self::Null,
        }
    }
}

impl Config {
    /// Its settings that are inactive in a config of a later space.
    pub fn lost_in(&self, later: &Self) -> Partial {
        let named = self.names.iter().zip(self.settings.iter()).enumerate();
        named
            .filter(|(axis, (_, setting))| setting.is_active() && !later[*axis].is_active())
            .map(|(_, (name, setting))| (name.clone(), setting.clone()))
            .collect()
    }

    /// The config as it comes out of 32-bit floats.
    pub fn widened(&self) -> Self {
        let widen = |setting: &Setting| match setting {
            Setting::Number(Number::Real(value)) if super::widened(*value).is_normal() => {
                Setting::Number(Number::Real(super::widened(*value)))
            }
            other => other.clone(),
        };
        Self {
            names: self.names.clone(),
            settings: self.settings.iter().map(widen).collect(),
        }
    }
    /// The active parameters, in the order of the space.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Setting)> {
        let all = self.names.iter().zip(self.settings.iter());
        all.filter(|(_, setting)| setting.is_active())
    }

    pub fn inactive(&self) -> impl Iterator<Item = &String> {
        let all = self.names.iter().zip(self.settings.iter());
        all.filter(|(_, setting)| !setting.is_active())
            .map(|(name, _)| name)
    }

    /// `None` for a parameter that is unknown or inactive.
    pub fn get(&self, name: &str) -> Option<&Setting> {
        let found = self.iter().find(|(own, _)| *own == name);
        found.map(|(_, setting)| setting)
    }

    /// The settings of those of the named parameters that are active.
    pub fn part(&self, names: &[String]) -> Partial {
        let named = self.iter().filter(|(name, _)| names.contains(name));
        named
            .map(|(name, setting)| (name.clone(), setting.clone()))
            .collect()
    }

    /// The config with some of its values replaced.
    pub fn with(&self, partial: &Partial) -> Self {
        let settings = self.names.iter().zip(self.settings.iter());
        Self {
            settings: settings
                .map(|(name, own)| partial.get(name).unwrap_or(own).clone())
                .collect(),
            names: self.names.clone(),
        }
    }

    pub fn agrees_with(&self, partial: &Partial) -> bool {
        partial
            .iter()
            .all(|(name, setting)| self.get(name) == Some(setting))
    }

    pub fn written(&self) -> Written {
        write(self.iter())
    }
}

pub fn write<'a>(settings: impl IntoIterator<Item = (&'a String, &'a Setting)>) -> Written {
    let entry = |(name, setting): (&String, &Setting)| (name.clone(), setting.clone().into());
    settings.into_iter().map(entry).collect()
}

impl std::ops::Index<usize> for Config {
    type Output = Setting;

    fn index(&self, axis: usize) -> &Setting {
        &self.settings[axis]
    }
}

impl PartialEq for Config {
    fn eq(&self, other: &Self) -> bool {
        self.settings == other.settings
    }
}

impl Eq for Config {}

impl std::hash::Hash for Config {
    fn hash<H: std::hash::Hasher>(&self, hasher: &mut H) {
        self.settings.hash(hasher);
    }
}

impl Serialize for Config {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
