//! A part of the space that a search may use, and the valid points inside it.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use std::sync::Arc;

use super::pool::Encoded;
use super::range::{DIGITS, Range};
use super::{Config, Parameter, Point, Pool, Rule, Space, choice::Choice};

/// `[lower, upper]` for a range and the allowed values for a choice, by parameter name.
pub type Bounds = IndexMap<String, Vec<Value>>;

#[derive(Clone, Debug)]
pub struct Region {
    space: Arc<Space>,
    extents: Vec<Extent>,
    rules: Arc<Vec<Rule>>,
    pool: Option<Arc<Encoded>>,
}

#[derive(Clone, Debug)]
enum Extent {
    /// Both ends are valid values, in user units.
    Interval {
        range: Range,
        lower: f64,
        upper: f64,
    },
    /// Ascending, and never empty.
    Levels { choice: Choice, levels: Vec<usize> },
}

impl Region {
    pub fn whole(space: &Space) -> Self {
        let extent = |(_, parameter): (_, &Parameter)| match parameter.clone() {
            Parameter::Range(range) => {
                let (lower, upper) = range.inward(range.lower, range.upper);
                Extent::Interval {
                    range,
                    lower,
                    upper,
                }
            }
            Parameter::Choice(choice) => Extent::Levels {
                levels: (0..choice.values.len())
                    .filter(|&level| !choice.retired.contains(&choice.values[level]))
                    .collect(),
                choice,
            },
        };
        Self {
            extents: space.iter().map(extent).collect(),
            space: Arc::new(space.clone()),
            rules: Arc::default(),
            pool: None,
        }
    }

    pub fn governed(mut self, rules: Vec<Rule>, pool: Option<&Pool>) -> Result<Self> {
        // The last term of an equality makes up for the others, and may need more digits for that.
        for rule in &rules {
            let Rule::Linear { terms, .. } = rule else {
                continue;
            };
            for (axis, _) in terms {
                if let Extent::Interval { range, .. } = &mut self.extents[*axis] {
                    range.digits = 12;
                }
            }
        }
        self.pool = pool
            .map(|pool| pool.encode(&self.space))
            .transpose()?
            .map(Arc::new);
        Ok(Self {
            rules: Arc::new(rules),
            ..self
        })
    }

    pub(super) fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub(super) fn pool(&self) -> Option<&Encoded> {
        self.pool.as_deref()
    }

    /// Whether a valid point meets the rules.
    pub fn obeys(&self, point: &[f64]) -> bool {
        self.rules
            .iter()
            .all(|rule| rule.holds(|axis| self.value(axis, point[axis])))
    }

    /// The region with these settings fixed.
    pub fn pinned(&self, pins: &Config) -> Result<Self> {
        self.clone().within(
            &pins
                .iter()
                .map(|(name, value)| (name.clone(), vec![value.clone(); 2]))
                .collect(),
        )
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The part of this region that also lies within `bounds`.
    pub fn within(mut self, bounds: &Bounds) -> Result<Self> {
        for (name, limits) in bounds {
            let axis = self.space.axis(name)?;
            self.extents[axis]
                .restrict(limits)
                .with_context(|| format!("`{name}`"))?;
        }
        Ok(self)
    }

    /// The neighbourhood of `centre`. Each entry of `spec` is a radius, `{"fix": value}` or a list
    /// of choices. Other ranges get `radius`, and other choices are pinned.
    pub fn around(
        mut self,
        centre: &Config,
        spec: &Map<String, Value>,
        radius: f64,
    ) -> Result<Self> {
        for name in spec.keys() {
            self.space.axis(name)?;
        }
        for ((name, parameter), extent) in self.space.iter().zip(&mut self.extents) {
            let at = parameter.encode(&centre[name]);
            let narrowed = match spec.get(name) {
                None if matches!(extent, Extent::Levels { .. }) || radius == 0.0 => {
                    extent.pin(&centre[name])
                }
                None => Self::check_radius(radius).map(|radius| extent.shrink(at, radius)),
                Some(Value::Number(radius)) => Self::check_radius(radius.as_f64().unwrap_or(0.0))
                    .map(|radius| extent.shrink(at, radius)),
                Some(Value::Array(limits)) => extent.restrict(limits),
                Some(Value::Object(entry)) if entry.len() == 1 && entry.contains_key("fix") => {
                    parameter
                        .canonical(&entry["fix"])
                        .and_then(|value| extent.pin(&value))
                }
                Some(other) => bail!(
                    "`{name}`: {other} is not a radius, {{\"fix\": value}} or a list of choices"
                ),
            };
            narrowed.with_context(|| format!("`{name}`"))?;
        }
        Ok(self)
    }

    pub fn check_radius(radius: f64) -> Result<f64> {
        ensure!(
            radius > 0.0 && radius <= 1.0,
            "radius must be in (0, 1], not {radius}"
        );
        Ok(radius)
    }

    /// The box of the given half-widths around `centre`. Unordered choices stay free.
    pub fn boxed(&self, centre: &[f64], radius: impl Fn(usize) -> f64) -> Self {
        let mut region = self.clone();
        for (axis, extent) in region.extents.iter_mut().enumerate() {
            if !self.space.parameter(axis).is_unordered() {
                extent.shrink(centre[axis], radius(axis));
            }
        }
        region
    }

    /// Every parameter's limits, in the form that `within` reads.
    pub fn bounds(&self) -> Bounds {
        let limits = |extent: &Extent| match extent {
            Extent::Interval {
                range,
                lower,
                upper,
            } => vec![range.json(*lower), range.json(*upper)],
            Extent::Levels { choice, levels } => levels
                .iter()
                .map(|&level| choice.values[level].clone())
                .collect(),
        };
        self.space
            .names()
            .cloned()
            .zip(self.extents.iter().map(limits))
            .collect()
    }

    /// Whether a point is within the bounds, whatever the steps, the rules and the pool say.
    pub fn contains(&self, point: &[f64]) -> bool {
        point
            .iter()
            .enumerate()
            .all(|(axis, &unit)| self.test(axis)(unit))
    }

    pub(super) fn test(&self, axis: usize) -> impl Fn(f64) -> bool {
        let (extent, (lower, upper)) = (&self.extents[axis], self.limits(axis));
        let is_whole = match extent {
            Extent::Levels { choice, levels } => levels.len() == choice.values.len(),
            Extent::Interval { .. } => true,
        };
        move |unit| {
            (lower - 1e-12..=upper + 1e-12).contains(&unit)
                && (is_whole || extent.snap(unit) == unit)
        }
    }

    /// The lowest and highest coordinate along an axis.
    pub fn limits(&self, axis: usize) -> (f64, f64) {
        self.extents[axis].limits()
    }

    /// How many values an axis has here, unless it is continuous.
    pub fn count(&self, axis: usize) -> Option<u64> {
        self.extents[axis].count()
    }

    /// The coordinate of one of those values.
    pub fn level(&self, axis: usize, index: u64) -> f64 {
        self.extents[axis].level(index)
    }

    /// The index of the value nearest to a coordinate, on an axis that has a `count`.
    pub fn index(&self, axis: usize, unit: f64) -> u64 {
        self.extents[axis].index(unit)
    }

    /// Maps a uniform number in [0, 1) to a valid coordinate. End levels get a full share.
    pub fn sample(&self, axis: usize, uniform: f64) -> f64 {
        let extent = &self.extents[axis];
        match extent.count() {
            Some(count)
                if !matches!(
                    extent,
                    Extent::Interval {
                        range: Range { log: true, .. },
                        ..
                    }
                ) =>
            {
                extent.level(((uniform * count as f64) as u64).min(count - 1))
            }
            _ => {
                let (lower, upper) = extent.limits();
                extent.snap(lower + uniform * (upper - lower))
            }
        }
    }

    /// The nearest valid point: exactly what encoding its decoded config gives.
    pub fn snap(&self, point: &[f64]) -> Point {
        self.extents
            .iter()
            .zip(point)
            .map(|(extent, &unit)| extent.snap(unit))
            .collect()
    }

    pub fn decode(&self, point: &[f64]) -> Config {
        self.space
            .names()
            .enumerate()
            .map(|(axis, name)| (name.clone(), self.value(axis, point[axis])))
            .collect()
    }

    pub(super) fn value(&self, axis: usize, unit: f64) -> Value {
        match (
            self.pool().and_then(|pool| pool.value(axis, unit)),
            &self.extents[axis],
        ) {
            (Some(listed), _) => listed.clone(),
            (_, extent @ Extent::Interval { range, .. }) => range.json(extent.number(unit)),
            (_, extent @ Extent::Levels { choice, levels }) => {
                choice.values[levels[extent.index(unit) as usize]].clone()
            }
        }
    }

    /// The lowest and highest value of a numeric axis, in user units.
    pub(super) fn span(&self, axis: usize) -> (f64, f64) {
        match &self.extents[axis] {
            Extent::Interval { lower, upper, .. } => (*lower, *upper),
            extent => extent
                .numbers()
                .fold((f64::MAX, f64::MIN), |(low, high), (_, number)| {
                    (low.min(number), high.max(number))
                }),
        }
    }

    /// The number at a coordinate, neither rounded nor held within the bounds.
    pub(super) fn relaxed(&self, axis: usize, unit: f64) -> f64 {
        match &self.extents[axis] {
            Extent::Interval { range, .. } => range.value(unit.clamp(-2.0, 3.0)),
            Extent::Levels { .. } => self.value(axis, unit).as_f64().unwrap_or(f64::NAN),
        }
    }

    /// Valid coordinates near a number, the most natural first.
    pub(super) fn roundings(&self, axis: usize, number: f64) -> Vec<f64> {
        let mut near: Vec<(f64, f64)> = match &self.extents[axis] {
            Extent::Interval {
                range,
                lower,
                upper,
            } => {
                let unit = |value: f64| range.unit(value.clamp(*lower, *upper));
                let Some(step) = range.step else {
                    return vec![
                        unit(
                            Range {
                                digits: DIGITS,
                                ..range.clone()
                            }
                            .round(number),
                        ),
                        unit(range.round(number)),
                    ];
                };
                [0.0, -1.0, 1.0]
                    .map(|offset| range.round(number + offset * step))
                    .map(|value| (unit(value), value))
                    .into()
            }
            extent => extent.numbers().collect(),
        };
        near.sort_by(|a, b| (a.1 - number).abs().total_cmp(&(b.1 - number).abs()));
        near.into_iter().take(3).map(|(unit, _)| unit).collect()
    }
}

impl Extent {
    fn restrict(&mut self, limits: &[Value]) -> Result<()> {
        match self {
            Self::Interval {
                range,
                lower,
                upper,
            } => {
                let numbers: Option<Vec<f64>> = limits.iter().map(Value::as_f64).collect();
                let Some(&[from, to]) = numbers.as_deref() else {
                    bail!("the bounds of a range are two numbers, [lower, upper]");
                };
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
            Self::Levels { choice, levels } => {
                let allowed: Result<Vec<usize>> =
                    limits.iter().map(|value| choice.level(value)).collect();
                let allowed = allowed.context("not a subset of the original domain")?;
                levels.retain(|level| allowed.contains(level));
                ensure!(
                    !levels.is_empty(),
                    "no choice within the active bounds is left; list one that they allow"
                );
            }
        }
        Ok(())
    }

    /// The coordinate and the value of each numeric level.
    fn numbers(&self) -> impl Iterator<Item = (f64, f64)> {
        let choice = if let Self::Levels { choice, levels } = self {
            Some((choice, levels))
        } else {
            None
        };
        choice.into_iter().flat_map(|(choice, levels)| {
            levels
                .iter()
                .filter_map(|&level| Some((choice.unit(level), choice.values[level].as_f64()?)))
        })
    }

    fn pin(&mut self, value: &Value) -> Result<()> {
        self.restrict(&[value.clone(), value.clone()])
    }

    fn shrink(&mut self, centre: f64, radius: f64) {
        let centre = self.snap(centre);
        let (from, to) = (centre - radius - 1e-12, centre + radius + 1e-12);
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
            Self::Levels { choice, levels } if choice.ordered => {
                levels.retain(|&level| (from..=to).contains(&choice.unit(level)));
            }
            // All other levels of an unordered choice are a whole width away.
            Self::Levels { choice, levels } => {
                levels.retain(|&level| radius >= 1.0 || choice.unit(level) == centre)
            }
        }
    }

    fn limits(&self) -> (f64, f64) {
        match self {
            Self::Interval {
                range,
                lower,
                upper,
            } => (range.unit(*lower), range.unit(*upper)),
            Self::Levels { choice, levels } => (
                choice.unit(levels[0]),
                choice.unit(levels[levels.len() - 1]),
            ),
        }
    }

    fn count(&self) -> Option<u64> {
        match self {
            Self::Interval { lower, upper, .. } if lower == upper => Some(1),
            Self::Interval {
                range,
                lower,
                upper,
            } => range
                .step
                .map(|step| ((upper - lower) / step).round() as u64 + 1),
            Self::Levels { levels, .. } => Some(levels.len() as u64),
        }
    }

    fn level(&self, index: u64) -> f64 {
        match self {
            Self::Interval {
                range,
                lower,
                upper,
            } => range.unit(
                range
                    .round(lower + index as f64 * range.step.unwrap_or(0.0))
                    .clamp(*lower, *upper),
            ),
            Self::Levels { choice, levels } => choice.unit(levels[index as usize]),
        }
    }

    fn index(&self, unit: f64) -> u64 {
        match self {
            Self::Interval { range, lower, .. } => range.step.map_or(0, |step| {
                ((self.number(unit) - lower) / step).round() as u64
            }),
            Self::Levels { choice, levels } => {
                let above = levels
                    .partition_point(|&level| choice.unit(level) < unit)
                    .min(levels.len() - 1);
                let below = above.saturating_sub(1);
                let distance = |index: usize| (choice.unit(levels[index]) - unit).abs();
                (if distance(below) < distance(above) {
                    below
                } else {
                    above
                }) as u64
            }
        }
    }

    /// The valid number nearest to a coordinate. The ends are exact, however many digits they have.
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

    fn snap(&self, unit: f64) -> f64 {
        match self {
            Self::Interval { range, .. } => range.unit(self.number(unit)),
            Self::Levels { .. } => self.level(self.index(unit)),
        }
    }
}
