//! The values that one parameter may take within a region.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::choice::Choice;
use super::range::Range;
use super::{Given, Level, Parameter, Setting};

/// Room for the binary rounding of a coordinate.
const SLACK: f64 = 1e-12;

#[derive(Clone, Debug)]
pub(super) enum Extent {
    /// Both ends are valid values, in user units.
    Interval {
        range: Range,
        lower: f64,
        upper: f64,
    },
    /// The positions ascend, and there is at least one.
    Levels {
        choice: Arc<Choice>,
        positions: Vec<usize>,
    },
}

impl Extent {
    pub fn whole(parameter: &Parameter) -> Self {
        match parameter {
            &Parameter::Range(range) => {
                let (lower, upper) = range.inward(range.lower, range.upper);
                Self::Interval {
                    range,
                    lower,
                    upper,
                }
            }
            Parameter::Choice(choice) => Self::Levels {
                positions: choice.live().map(|(position, _)| position).collect(),
                choice: choice.clone(),
            },
        }
    }

    /// Narrows it to `[lower, upper]`, or to a list of levels.
    pub fn restrict(&mut self, limits: &[Value]) -> Result<()> {
        match self {
            Self::Interval {
                range,
                lower,
                upper,
            } => {
                let [from, to] = limits else {
                    bail!("the bounds of a range are two numbers, [lower, upper]");
                };
                let (from, to) = (bound(range, from)?, bound(range, to)?);
                ensure!(
                    from <= to,
                    "the lower bound {from} exceeds the upper bound {to}; swap them"
                );
                ensure!(
                    range.lower <= from && to <= range.upper,
                    "[{from}, {to}] is not a subset of the original domain [{}, {}]",
                    range.lower,
                    range.upper
                );
                let (first, last) = range.inward(from.max(*lower), to.min(*upper));
                ensure!(
                    first <= last,
                    "[{from}, {to}] holds no valid value within the active bounds [{lower}, {upper}]; widen it or them"
                );
                (*lower, *upper) = (first, last);
            }
            Self::Levels { choice, positions } => {
                let position = |value| choice.find(&Given::from_json(value)?);
                let allowed: Result<std::collections::HashSet<usize>> =
                    limits.iter().map(position).collect();
                let allowed = allowed.context("not a subset of the original domain")?;
                positions.retain(|position| allowed.contains(position));
                ensure!(
                    !positions.is_empty(),
                    "no choice within the active bounds is left; list one that they allow"
                );
            }
        }
        Ok(())
    }

    pub fn pin(&mut self, setting: &Setting) -> Result<()> {
        self.restrict(&[setting.clone().into(), setting.clone().into()])
    }

    /// Narrows it to the coordinates within `radius` of `centre`.
    pub fn shrink(&mut self, centre: f64, radius: f64) {
        let centre = self.snap(centre);
        let (from, to) = (centre - radius - SLACK, centre + radius + SLACK);
        let nearest = self.number(centre);
        match self {
            Self::Interval {
                range,
                lower,
                upper,
            } => {
                let (from, to) =
                    range.inward(range.value(from).max(*lower), range.value(to).min(*upper));
                *lower = range.round(from).clamp(*lower, nearest);
                *upper = range.round(to).clamp(nearest, *upper);
            }
            Self::Levels { choice, positions } if choice.ordered => {
                positions.retain(|&position| (from..=to).contains(&choice.unit(position)));
            }
            // All other levels of an unordered choice are a whole width away.
            Self::Levels { choice, positions } => {
                positions.retain(|&position| radius >= 1.0 || choice.unit(position) == centre);
            }
        }
    }

    /// Its limits, in the form that `restrict` reads.
    pub fn bounds(&self) -> Vec<Value> {
        match self {
            Self::Interval {
                range,
                lower,
                upper,
            } => {
                vec![range.number(*lower).into(), range.number(*upper).into()]
            }
            Self::Levels { choice, positions } => positions
                .iter()
                .map(|&position| choice.levels()[position].clone().into())
                .collect(),
        }
    }

    /// Whether a setting lies within it, on a step or not. An inactive one lies within any.
    pub fn contains(&self, setting: &Setting) -> bool {
        match (self, setting) {
            (_, Setting::Inactive) => true,
            (
                Self::Interval {
                    range,
                    lower,
                    upper,
                    ..
                },
                Setting::Number(number),
            ) => {
                let value = number.float();
                let is_end =
                    |end: f64| super::widened(end) == value && range.is_blurred(value, end);
                (*lower..=*upper).contains(&value) || is_end(*lower) || is_end(*upper)
            }
            (Self::Levels { choice, positions }, Setting::Level(level)) => choice
                .position(level)
                .is_some_and(|at| positions.binary_search(&at).is_ok()),
            _ => false,
        }
    }

    /// Whether a setting is a valid value of the parameter, within this extent or not.
    pub fn is_valid(&self, setting: &Setting) -> bool {
        match (self, setting) {
            (Self::Interval { range, .. }, Setting::Number(number)) => {
                range.canonical(&Level::Number(*number).into()).is_ok()
            }
            (Self::Levels { choice, .. }, Setting::Level(level)) => !choice.retired.contains(level),
            _ => !setting.is_active(),
        }
    }

    /// Tells whether the coordinate of a valid value lies within it.
    pub fn test(&self) -> impl Fn(f64) -> bool {
        let (lower, upper) = self.limits();
        let has_gaps = match self {
            Self::Levels { choice, positions } => positions.len() < choice.levels().len(),
            Self::Interval { .. } => false,
        };
        move |unit| (lower..=upper).contains(&unit) && (!has_gaps || self.snap(unit) == unit)
    }

    /// The lowest and the highest coordinate.
    pub fn limits(&self) -> (f64, f64) {
        match self {
            Self::Interval {
                range,
                lower,
                upper,
            } => (range.unit(*lower), range.unit(*upper)),
            Self::Levels { choice, positions } => (
                choice.unit(positions[0]),
                choice.unit(positions[positions.len() - 1]),
            ),
        }
    }

    /// How many values it has, unless it is continuous.
    pub fn count(&self) -> Option<u64> {
        match self {
            Self::Interval { lower, upper, .. } if lower == upper => Some(1),
            Self::Interval {
                range,
                lower,
                upper,
            } => range
                .step
                .map(|step| ((upper - lower) / step).round() as u64 + 1),
            Self::Levels { positions, .. } => Some(positions.len() as u64),
        }
    }

    /// The coordinate of one of those values.
    pub fn level(&self, index: u64) -> f64 {
        match self {
            Self::Interval {
                range,
                lower,
                upper,
            } => {
                let value = lower + index as f64 * range.step.unwrap_or(0.0);
                range.unit(range.round(value).clamp(*lower, *upper))
            }
            Self::Levels { choice, positions } => choice.unit(positions[index as usize]),
        }
    }

    /// The index of the value nearest to a coordinate.
    pub fn index(&self, unit: f64) -> u64 {
        match self {
            Self::Interval { range, lower, .. } => range.step.map_or(0, |step| {
                ((self.number(unit) - lower) / step).round() as u64
            }),
            Self::Levels { choice, positions } => {
                let above = positions.partition_point(|&position| choice.unit(position) < unit);
                let above = above.min(positions.len() - 1);
                let below = above.saturating_sub(1);
                let distance = |index: usize| (choice.unit(positions[index]) - unit).abs();
                (if distance(below) < distance(above) {
                    below
                } else {
                    above
                }) as u64
            }
        }
    }

    /// Maps a uniform number in [0, 1) to a valid coordinate. End levels get a full share.
    pub fn sample(&self, uniform: f64) -> f64 {
        let is_log = matches!(self, Self::Interval { range, .. } if range.log);
        match self.count().filter(|_| !is_log) {
            Some(count) => self.level(((uniform * count as f64) as u64).min(count - 1)),
            None => {
                let (lower, upper) = self.limits();
                self.snap(lower + uniform * (upper - lower))
            }
        }
    }

    /// An interval's valid number nearest to a coordinate. The ends are exact, however many digits
    /// they have.
    fn number(&self, unit: f64) -> f64 {
        let Self::Interval {
            range,
            lower,
            upper,
        } = self
        else {
            return f64::NAN;
        };
        match self.limits() {
            (from, _) if unit <= from => *lower,
            (_, to) if unit >= to => *upper,
            _ => range.round(range.value(unit)).clamp(*lower, *upper),
        }
    }

    pub fn snap(&self, unit: f64) -> f64 {
        match self {
            Self::Interval { range, .. } => range.unit(self.number(unit)),
            Self::Levels { .. } => self.level(self.index(unit)),
        }
    }

    /// The valid setting nearest to a coordinate.
    pub fn setting(&self, unit: f64) -> Setting {
        match self {
            Self::Interval { range, .. } => Setting::Number(range.number(self.number(unit))),
            Self::Levels { choice, positions } => {
                Setting::Level(choice.levels()[positions[self.index(unit) as usize]].clone())
            }
        }
    }
}

/// One end of some bounds. Where it is an end of the range but for rounding, it is that end.
fn bound(range: &Range, value: &Value) -> Result<f64> {
    let number = value
        .as_f64()
        .context("the bounds of a range are two numbers, [lower, upper]")?;
    let end = number.clamp(range.lower, range.upper);
    Ok(if range.stands_for(&Given::from_json(value)?, end) {
        end
    } else {
        number
    })
}
