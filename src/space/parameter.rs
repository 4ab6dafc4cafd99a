//! One parameter, and how a value becomes its setting and then its coordinate.

use std::sync::Arc;

use anyhow::{Result, ensure};
use serde_json::Value;

use super::choice::Choice;
use super::range::Range;
use super::{Given, Level, Setting};

/// How many widths outside its range an earlier trial may count as lying.
const FARTHEST: f64 = 10.0;

/// The coordinate of an inactive parameter, so that one config is one point.
pub const AT_REST: f64 = 0.5;

#[derive(Clone, Debug, PartialEq)]
pub enum Parameter {
    Range(Range),
    Choice(Arc<Choice>),
}

impl Parameter {
    /// A setting that may be run.
    pub fn canonical(&self, given: &Given) -> Result<Setting> {
        match self {
            Self::Range(range) => range.canonical(given).map(Setting::Number),
            Self::Choice(choice) => {
                let level = &choice.levels()[choice.find(given)?];
                ensure!(
                    !choice.retired.contains(level),
                    "{level} is retired; `set-space` can bring it back"
                );
                Ok(Setting::Level(level.clone()))
            }
        }
    }

    /// A setting that was run already: any number on a range's scale, or any level, retired or not.
    pub fn recorded(&self, given: &Given) -> Result<Setting> {
        match self {
            Self::Range(range) => range.recorded(given).map(Setting::Number),
            Self::Choice(choice) => {
                Ok(Setting::Level(choice.levels()[choice.find(given)?].clone()))
            }
        }
    }

    /// A setting that an instrument reached, which may also lie between numeric levels.
    pub fn reached(&self, given: &Given) -> Result<Setting> {
        match (self, given.value.number()) {
            (Self::Choice(choice), Some(number))
                if choice.interpolate(number.float()).is_some() =>
            {
                Ok(self.restored(&number.into()))
            }
            _ => self.recorded(given),
        }
    }

    /// A setting that was checked before it was logged.
    pub fn restored(&self, value: &Value) -> Setting {
        let Ok(level) = Level::try_from(value) else {
            return Setting::Inactive;
        };
        let listed = match self {
            Self::Choice(choice) => choice.position(&level).map(|at| &choice.levels()[at]),
            Self::Range(_) => None,
        };
        match listed {
            Some(level) => Setting::Level(level.clone()),
            None => level.number().map_or(Setting::Inactive, Setting::Number),
        }
    }

    /// A setting's coordinate. Levels are evenly spaced, ordered or not.
    pub fn unit(&self, setting: &Setting) -> f64 {
        let unit = match (self, setting) {
            (_, Setting::Inactive) => Some(AT_REST),
            (Self::Choice(choice), Setting::Level(level)) => {
                choice.position(level).map(|at| choice.unit(at))
            }
            (Self::Choice(choice), Setting::Number(number)) => choice.interpolate(number.float()),
            (Self::Range(range), _) => setting.number().map(|number| range.unit(number.float())),
        };
        // A value has no place if its parameter has since become logarithmic, or unordered.
        let unit = unit.filter(|unit| !unit.is_nan()).unwrap_or(-FARTHEST);
        unit.clamp(-FARTHEST, 1.0 + FARTHEST)
    }

    /// Whether all levels are equally far apart, so that the coordinate is only a label.
    pub fn is_unordered(&self) -> bool {
        matches!(self, Self::Choice(choice) if !choice.ordered)
    }

    pub fn is_continuous(&self) -> bool {
        matches!(self, Self::Range(Range { step: None, .. }))
    }

    pub fn is_numeric(&self) -> bool {
        match self {
            Self::Range(_) => true,
            Self::Choice(choice) => choice.is_numeric(),
        }
    }

    pub fn takes_null(&self) -> bool {
        self.choice().is_some_and(|choice| choice.null().is_some())
    }

    pub fn choice(&self) -> Option<&Choice> {
        match self {
            Self::Range(_) => None,
            Self::Choice(choice) => Some(choice),
        }
    }
}
