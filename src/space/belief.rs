//! What a user expects of a parameter before any result. A belief limits nothing.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::choice::Choice;

use super::{Given, Parameter, Space};

crate::named!(Better as "direction" { Lower = "lower", Higher = "higher" });
crate::named!(Scale as "scale" { Linear = "linear", Log = "log" });

/// By parameter name.
pub type Beliefs = IndexMap<String, Belief>;

/// As a user writes it: a table, or `within` alone.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Belief {
    /// `[lower, upper]` for a range, and the likely levels of a choice.
    #[serde(skip_serializing_if = "Option::is_none")]
    within: Option<Vec<Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    better: Option<Better>,
    #[serde(skip_serializing_if = "Option::is_none")]
    scale: Option<Scale>,
}

/// A belief in the coordinates of a space, less whatever tells nothing there.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct PlacedBelief {
    pub axis: usize,
    pub within: Option<Within>,
    /// Which way along the coordinate is better.
    pub better: Option<Better>,
    /// Only if it differs from the range's own.
    pub scale: Option<Scale>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub enum Within {
    Interval(f64, f64),
    /// By their positions.
    Levels(Vec<usize>),
}

crate::shaped!(Belief, {"anyOf": [
    {"type": "array", "items": {}},
    {"type": "object", "properties": {
        "within": {"type": "array", "items": {}},
        "better": {"type": "string", "enum": Better::NAMES},
        "scale": {"type": "string", "enum": Scale::NAMES},
    }},
]});

impl TryFrom<Value> for Belief {
    type Error = anyhow::Error;

    fn try_from(written: Value) -> Result<Self> {
        let fields = match written {
            Value::Object(fields) => fields,
            within => [("within".into(), within)].into_iter().collect(),
        };
        let mut belief = Self::default();
        for (key, value) in fields {
            let name = || value.as_str().map_or_else(|| value.to_string(), Into::into);
            match (key.as_str(), &value) {
                ("within" | "better" | "scale", Value::Null) => {}
                ("within", Value::Array(values)) => belief.within = Some(values.clone()),
                ("within", alone) => belief.within = Some(vec![alone.clone()]),
                ("better", _) => belief.better = Some(name().try_into()?),
                ("scale", _) => belief.scale = Some(name().try_into()?),
                _ => bail!("unknown key `{key}`; a belief has `within`, `better` or `scale`"),
            }
        }
        Ok(belief)
    }
}

impl Belief {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    fn check(&self, parameter: &Parameter) -> Result<()> {
        if let Some(within) = &self.within {
            ensure!(
                !within.is_empty(),
                "the list is empty; say where the best lies"
            );
            check_within(parameter, within)?;
        }
        ensure!(
            self.better.is_none() || !parameter.is_unordered(),
            "`better` needs an order, and these levels have none; list the likely ones"
        );
        match (parameter, self.scale) {
            (Parameter::Choice(_), Some(_)) => bail!("`scale` is for a range, not for a choice"),
            (Parameter::Range(range), Some(Scale::Log)) if range.lower < 0.0 => {
                bail!("a log scale has no place for {}", range.lower)
            }
            _ => Ok(()),
        }
    }

    /// The space may have changed since it was checked, and then as much holds as still fits.
    fn placed(&self, axis: usize, parameter: &Parameter) -> PlacedBelief {
        let within = self.within.as_deref();
        match parameter {
            Parameter::Range(range) => {
                let unit = |end: &Value| {
                    let value = end.as_f64()?.clamp(range.lower, range.upper);
                    Some(range.unit(value))
                };
                let ends = within.and_then(|ends| unit(ends.first()?).zip(unit(ends.last()?)));
                let is_news = |scale: &Scale| match scale {
                    Scale::Linear => range.log,
                    Scale::Log => !range.log && range.lower >= 0.0,
                };
                PlacedBelief {
                    axis,
                    within: ends
                        .filter(|&ends| ends != (0.0, 1.0))
                        .map(|(lower, upper)| Within::Interval(lower, upper)),
                    better: self.better,
                    scale: self.scale.filter(is_news),
                }
            }
            Parameter::Choice(choice) => PlacedBelief {
                axis,
                within: within.and_then(|levels| likely_levels(choice, levels)),
                better: self.better.and_then(|better| along(choice, better)),
                scale: None,
            },
        }
    }
}

fn check_within(parameter: &Parameter, within: &[Value]) -> Result<()> {
    let Parameter::Range(range) = parameter else {
        for level in within {
            parameter.canonical(&Given::from_json(level)?)?;
        }
        return Ok(());
    };
    let numbers: Option<Vec<f64>> = within.iter().map(Value::as_f64).collect();
    let (lower, upper) = match numbers.as_deref() {
        Some(&[guess]) => (guess, guess),
        Some(&[lower, upper]) => (lower, upper),
        _ => bail!("give two numbers, [lower, upper], or one; a direction is written as `better`"),
    };
    ensure!(lower <= upper, "{lower} exceeds {upper}; swap them");
    // People and models round the ends of a range.
    const ROUNDING: f64 = 0.01;
    for end in [lower, upper] {
        let is_rounded = lower < upper && (-ROUNDING..=1.0 + ROUNDING).contains(&range.unit(end));
        ensure!(
            (range.lower..=range.upper).contains(&end) || is_rounded,
            "{end} is outside the space, which reaches from {} to {}",
            range.lower,
            range.upper
        );
    }
    Ok(())
}

/// `None` if that is all of them, or none.
fn likely_levels(choice: &Choice, levels: &[Value]) -> Option<Within> {
    let position = |level| choice.find(&Given::from_json(level).ok()?).ok();
    let named: Vec<usize> = levels.iter().filter_map(position).collect();
    let live = choice.live().map(|(position, _)| position);
    let (likely, others): (Vec<usize>, Vec<usize>) = live.partition(|at| named.contains(at));
    (!likely.is_empty() && !others.is_empty()).then_some(Within::Levels(likely))
}

/// "Higher" means a larger number, also where the numbers are listed downwards.
fn along(choice: &Choice, better: Better) -> Option<Better> {
    let levels = choice.levels();
    let descends = choice.is_numeric() && levels.first()?.number() > levels.last()?.number();
    choice.ordered.then_some(match (better, descends) {
        (better, false) => better,
        (Better::Lower, true) => Better::Higher,
        (Better::Higher, true) => Better::Lower,
    })
}

impl Space {
    /// Checks a new belief.
    pub fn check_belief(&self, name: &str, belief: &Belief) -> Result<()> {
        let parameter = self.parameter(self.axis(name)?);
        belief.check(parameter).with_context(|| format!("`{name}`"))
    }

    /// In the order of the axes.
    pub fn place(&self, beliefs: &Beliefs) -> Vec<PlacedBelief> {
        let place = |axis| {
            Some(
                beliefs
                    .get(self.name(axis))?
                    .placed(axis, self.parameter(axis)),
            )
        };
        self.axes().filter_map(place).collect()
    }
}
