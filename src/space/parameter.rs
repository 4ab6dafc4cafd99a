//! One parameter: its written form, and the checked form that everything else uses.

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{choice::Choice, descriptors::Descriptors, range::Range};

/// How many widths outside its range an earlier trial may count as lying.
const FARTHEST: f64 = 10.0;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Written", into = "Written")]
pub enum Parameter {
    Range(Range),
    Choice(Choice),
}

impl Parameter {
    pub fn canonical(&self, value: &Value) -> Result<Value> {
        Ok(match self {
            Self::Range(range) => range.json(range.canonical(value)?),
            Self::Choice(choice) => {
                let level = self.recorded(value)?;
                ensure!(
                    !choice.retired.contains(&level),
                    "{level} is retired; `set-space` can bring it back"
                );
                level
            }
        })
    }

    /// A value that was run already: any number on a range's scale, or any level, retired or not.
    pub fn recorded(&self, value: &Value) -> Result<Value> {
        match self {
            Self::Choice(choice) => Ok(choice.values[choice.level(value)?].clone()),
            Self::Range(range) => {
                let is_usable =
                    |number: &f64| number.abs() < 1e150 && (!range.log || *number > 0.0);
                self.canonical(value).or_else(|error| {
                    value
                        .as_f64()
                        .filter(is_usable)
                        .map(Value::from)
                        .ok_or(error)
                })
            }
        }
    }

    /// A value that an instrument reached, which may also lie between numeric levels.
    pub fn reached(&self, value: &Value) -> Result<Value> {
        match (self, value.as_f64()) {
            (Self::Choice(choice), Some(number)) if choice.interpolate(number).is_some() => {
                Ok(number.into())
            }
            _ => self.recorded(value),
        }
    }

    /// Encodes a checked value. Levels are evenly spaced, ordered or not.
    pub fn encode(&self, value: &Value) -> f64 {
        match self {
            Self::Range(range) => match range.unit(value.as_f64().expect("a checked number")) {
                unit if unit.is_nan() => -FARTHEST,
                unit => unit.clamp(-FARTHEST, 1.0 + FARTHEST),
            },
            Self::Choice(choice) => choice
                .level(value)
                .ok()
                .map(|level| choice.unit(level))
                .or_else(|| choice.interpolate(value.as_f64()?))
                .unwrap_or(-1.0),
        }
    }

    pub fn same(&self, first: &Value, second: &Value) -> bool {
        match self {
            Self::Range(Range { step: None, .. }) => {
                (self.encode(first) - self.encode(second)).abs() < 1e-9
            }
            _ => first == second,
        }
    }

    /// Whether all levels are equally far apart, so that the coordinate is only a label.
    pub fn is_unordered(&self) -> bool {
        matches!(self, Self::Choice(Choice { ordered: false, .. }))
    }
}

#[derive(Default, Serialize, Deserialize)]
#[serde(
    deny_unknown_fields,
    expecting = "a table with `kind` and either `lower` and `upper`, or `values`"
)]
struct Written {
    kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    lower: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    upper: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    step: Option<Value>,
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    number: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    log_scale: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    values: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ordered: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    retired: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    descriptors: Option<Descriptors>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    #[default]
    Range,
    Choice,
}

#[derive(PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Number {
    Float,
    Int,
}

impl TryFrom<Written> for Parameter {
    type Error = anyhow::Error;

    fn try_from(written: Written) -> Result<Self> {
        let Written {
            kind,
            lower,
            upper,
            step,
            number,
            log_scale,
            values,
            ordered,
            retired,
            descriptors,
        } = written;
        match kind {
            Kind::Range => {
                ensure!(
                    values.or(retired).is_none() && ordered.is_none() && descriptors.is_none(),
                    "a range takes no `values`, `ordered` or `descriptors`; remove them, or use kind \"choice\""
                );
                let read = |key: &str, value: Option<Value>| {
                    let number = value.as_ref().and_then(Value::as_f64);
                    number.with_context(|| {
                        format!("a range needs `{key}` as a finite number, without quotes")
                    })
                };
                let step = step.map(|step| read("step", Some(step))).transpose()?;
                let (integer, log) = (number == Some(Number::Int), log_scale.unwrap_or(false));
                Range::new(
                    read("lower", lower)?,
                    read("upper", upper)?,
                    step,
                    integer,
                    log,
                )
                .map(Self::Range)
            }
            Kind::Choice => {
                ensure!(
                    lower.or(upper).or(step).is_none() && number.is_none() && log_scale.is_none(),
                    "a choice takes only `values` and `ordered`; remove the rest, or use kind \"range\""
                );
                let mut choice = Choice::new(
                    values.context("a choice needs a list of `values`")?,
                    ordered,
                )?;
                choice.retired = retired
                    .iter()
                    .flatten()
                    .map(|value| Ok(choice.values[choice.level(value)?].clone()))
                    .collect::<Result<_>>()?;
                ensure!(
                    choice
                        .values
                        .iter()
                        .any(|value| !choice.retired.contains(value)),
                    "every value is retired; keep one"
                );
                choice.described(descriptors).map(Self::Choice)
            }
        }
    }
}

impl From<Parameter> for Written {
    fn from(parameter: Parameter) -> Self {
        match parameter {
            Parameter::Range(range) => Self {
                lower: Some(range.json(range.lower)),
                upper: Some(range.json(range.upper)),
                step: range
                    .step
                    .filter(|&step| !range.integer || step > 1.0)
                    .map(|step| range.json(step)),
                number: range.integer.then_some(Number::Int),
                log_scale: range.log.then_some(true),
                ..Self::default()
            },
            Parameter::Choice(Choice {
                values,
                ordered,
                retired,
                descriptors,
            }) => {
                let implied =
                    Choice::new(values.clone(), None).is_ok_and(|implied| implied.ordered);
                let ordered = (ordered || implied).then_some(ordered);
                Self {
                    kind: Kind::Choice,
                    values: Some(values),
                    ordered,
                    retired: (!retired.is_empty()).then_some(retired),
                    descriptors,
                    ..Self::default()
                }
            }
        }
    }
}
