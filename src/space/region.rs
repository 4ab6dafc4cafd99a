//! A part of the space that a search may use, and the valid points inside it.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{Config, Parameter, Point, Space, choice::Choice, range::Range};

/// `[lower, upper]` for a range and the allowed values for a choice, by parameter name.
pub type Bounds = IndexMap<String, Vec<Value>>;

#[derive(Clone, Debug)]
pub struct Region {
    space: Space,
    extents: Vec<Extent>,
}

#[derive(Clone, Debug)]
enum Extent {
    /// Both ends are valid values, in user units.
    Interval { range: Range, lower: f64, upper: f64 },
    /// Ascending, and never empty.
    Levels { choice: Choice, levels: Vec<usize> },
}

impl Region {
    pub fn whole(space: &Space) -> Self {
        let extent = |(_, parameter): (_, &Parameter)| match parameter.clone() {
            Parameter::Range(range) => {
                let (lower, upper) = range.inward(range.lower, range.upper);
                Extent::Interval { range, lower, upper }
            }
            Parameter::Choice(choice) => Extent::Levels { levels: (0..choice.values.len()).collect(), choice },
        };
        Self { extents: space.iter().map(extent).collect(), space: space.clone() }
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The part of this region that also lies within `bounds`.
    pub fn within(mut self, bounds: &Bounds) -> Result<Self> {
        for (name, limits) in bounds {
            let axis = self.space.axis(name)?;
            self.extents[axis].restrict(limits).with_context(|| format!("`{name}`"))?;
        }
        Ok(self)
    }

    /// The neighbourhood of `centre`. Each entry of `spec` is a radius, `{"fix": value}` or a list
    /// of choices. Other ranges get `radius`, and other choices are pinned.
    pub fn around(mut self, centre: &Config, spec: &Map<String, Value>, radius: f64) -> Result<Self> {
        for name in spec.keys() {
            self.space.axis(name)?;
        }
        for ((name, parameter), extent) in self.space.iter().zip(&mut self.extents) {
            let at = parameter.encode(&centre[name]);
            let narrowed = match spec.get(name) {
                None if matches!(extent, Extent::Levels { .. }) || radius == 0.0 => extent.pin(&centre[name]),
                None => Self::check_radius(radius).map(|radius| extent.shrink(at, radius)),
                Some(Value::Number(radius)) => {
                    Self::check_radius(radius.as_f64().unwrap_or(0.0)).map(|radius| extent.shrink(at, radius))
                }
                Some(Value::Array(limits)) => extent.restrict(limits),
                Some(Value::Object(entry)) if entry.len() == 1 && entry.contains_key("fix") => {
                    parameter.canonical(&entry["fix"]).and_then(|value| extent.pin(&value))
                }
                Some(other) => bail!("`{name}`: {other} is not a radius, {{\"fix\": value}} or a list of choices"),
            };
            narrowed.with_context(|| format!("`{name}`"))?;
        }
        Ok(self)
    }

    pub fn check_radius(radius: f64) -> Result<f64> {
        ensure!(radius > 0.0 && radius <= 1.0, "radius must be in (0, 1], not {radius}");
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
            Extent::Interval { range, lower, upper } => vec![range.json(*lower), range.json(*upper)],
            Extent::Levels { choice, levels } => levels.iter().map(|&level| choice.values[level].clone()).collect(),
        };
        self.space.names().cloned().zip(self.extents.iter().map(limits)).collect()
    }

    pub fn contains(&self, point: &[f64]) -> bool {
        self.extents.iter().zip(point).all(|(extent, &unit)| match extent {
            Extent::Interval { .. } => {
                let (lower, upper) = extent.limits();
                (lower - 1e-12..=upper + 1e-12).contains(&unit)
            }
            Extent::Levels { .. } => extent.snap(unit) == unit,
        })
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
            Some(count) if !matches!(extent, Extent::Interval { range: Range { log: true, .. }, .. }) => {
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
        self.extents.iter().zip(point).map(|(extent, &unit)| extent.snap(unit)).collect()
    }

    pub fn decode(&self, point: &[f64]) -> Config {
        let value = |(extent, &unit): (&Extent, &f64)| match extent {
            Extent::Interval { range, .. } => range.json(extent.number(unit)),
            Extent::Levels { choice, levels } => choice.values[levels[extent.index(unit) as usize]].clone(),
        };
        self.space.names().cloned().zip(self.extents.iter().zip(point).map(value)).collect()
    }

    /// How many points the region holds: infinity if any axis is continuous.
    pub fn size(&self) -> f64 {
        self.extents.iter().map(|extent| extent.count().map_or(f64::INFINITY, |count| count as f64)).product()
    }

    /// The points of a finite region, lazily. A continuous region yields none.
    pub fn cells(&self) -> impl Iterator<Item = Point> {
        let total = if self.size().is_finite() { self.size() as u64 } else { 0 };
        (0..total).map(|mut cell| {
            let digit = |extent: &Extent| {
                let count = extent.count().unwrap_or(1);
                let index = cell % count;
                cell /= count;
                extent.level(index)
            };
            self.extents.iter().map(digit).collect()
        })
    }
}

impl Extent {
    fn restrict(&mut self, limits: &[Value]) -> Result<()> {
        match self {
            Self::Interval { range, lower, upper } => {
                let numbers: Option<Vec<f64>> = limits.iter().map(Value::as_f64).collect();
                let Some(&[from, to]) = numbers.as_deref() else {
                    bail!("the bounds of a range are two numbers, [lower, upper]");
                };
                ensure!(from <= to, "the lower bound {from} exceeds the upper bound {to}; swap them");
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
                let allowed: Result<Vec<usize>> = limits.iter().map(|value| choice.level(value)).collect();
                let allowed = allowed.context("not a subset of the original domain")?;
                levels.retain(|level| allowed.contains(level));
                ensure!(!levels.is_empty(), "no choice within the active bounds is left; list one that they allow");
            }
        }
        Ok(())
    }

    fn pin(&mut self, value: &Value) -> Result<()> {
        self.restrict(&[value.clone(), value.clone()])
    }

    fn shrink(&mut self, centre: f64, radius: f64) {
        let centre = self.snap(centre);
        let (from, to) = (centre - radius - 1e-12, centre + radius + 1e-12);
        let nearest = self.number(centre);
        match self {
            Self::Interval { range, lower, upper } => {
                let (from, to) = range.inward(range.value(from).max(*lower), range.value(to).min(*upper));
                *lower = range.round(from).clamp(*lower, nearest);
                *upper = range.round(to).clamp(nearest, *upper);
            }
            Self::Levels { choice, levels } if choice.ordered => {
                levels.retain(|&level| (from..=to).contains(&choice.unit(level)));
            }
            // All other levels of an unordered choice are a whole width away.
            Self::Levels { choice, levels } => levels.retain(|&level| radius >= 1.0 || choice.unit(level) == centre),
        }
    }

    fn limits(&self) -> (f64, f64) {
        match self {
            Self::Interval { range, lower, upper } => (range.unit(*lower), range.unit(*upper)),
            Self::Levels { choice, levels } => (choice.unit(levels[0]), choice.unit(levels[levels.len() - 1])),
        }
    }

    fn count(&self) -> Option<u64> {
        match self {
            Self::Interval { lower, upper, .. } if lower == upper => Some(1),
            Self::Interval { range, lower, upper } => {
                range.step.map(|step| ((upper - lower) / step).round() as u64 + 1)
            }
            Self::Levels { levels, .. } => Some(levels.len() as u64),
        }
    }

    fn level(&self, index: u64) -> f64 {
        match self {
            Self::Interval { range, lower, upper } => {
                range.unit(range.round(lower + index as f64 * range.step.unwrap_or(0.0)).clamp(*lower, *upper))
            }
            Self::Levels { choice, levels } => choice.unit(levels[index as usize]),
        }
    }

    fn index(&self, unit: f64) -> u64 {
        match self {
            Self::Interval { range, lower, .. } => {
                range.step.map_or(0, |step| ((self.number(unit) - lower) / step).round() as u64)
            }
            Self::Levels { choice, levels } => {
                let above = levels.partition_point(|&level| choice.unit(level) < unit).min(levels.len() - 1);
                let below = above.saturating_sub(1);
                let distance = |index: usize| (choice.unit(levels[index]) - unit).abs();
                (if distance(below) < distance(above) { below } else { above }) as u64
            }
        }
    }

    /// The valid number nearest to a coordinate. The ends are exact, however many digits they have.
    fn number(&self, unit: f64) -> f64 {
        let Self::Interval { range, lower, upper } = self else { return f64::NAN };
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
