//! A part of the space that a search may use, and the one test of whether a config lies in it.

use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::extent::Extent;
use super::pool::Encoded;
use super::{Config, Given, Partial, Point, Pool, Rule, Setting, Space, Written, mend};

/// The last term of an equality makes up for the others, and may need so many digits for that.
const RULED_DIGITS: i32 = 12;

/// `[lower, upper]` for a range and the allowed values for a choice, by parameter name.
pub type Bounds = IndexMap<String, Vec<Value>>;

#[derive(Clone, Debug)]
pub struct Region {
    space: Space,
    extents: Vec<Extent>,
    rules: Arc<[Rule]>,
    /// The axes that some rule names.
    named: Arc<[usize]>,
    pool: Option<Arc<Encoded>>,
}

/// Why a config is not in a region.
#[derive(Clone, Debug, PartialEq)]
pub enum Objection {
    BreaksRule(String),
    OutsideSpace,
    OutOfBounds,
    NotInPool,
}

impl Region {
    pub fn whole(space: &Space) -> Self {
        Self {
            extents: space
                .iter()
                .map(|(_, parameter)| Extent::whole(parameter))
                .collect(),
            space: space.clone(),
            rules: Arc::default(),
            named: Arc::default(),
            pool: None,
        }
    }

    pub fn ruled(mut self, rules: Vec<Rule>) -> Self {
        let linears = rules.iter().filter_map(Rule::linear);
        for term in linears.flat_map(|linear| &linear.terms) {
            if let Extent::Interval { range, .. } = &mut self.extents[term.axis] {
                range.digits = RULED_DIGITS;
            }
        }
        let named: std::collections::BTreeSet<usize> = rules.iter().flat_map(Rule::axes).collect();
        Self {
            named: named.into_iter().collect(),
            rules: rules.into(),
            ..self
        }
    }

    pub fn pooled(mut self, pool: Option<&Pool>) -> Result<Self> {
        self.pool = pool
            .map(|pool| pool.encode(&self.space))
            .transpose()?
            .map(Arc::new);
        Ok(self)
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

    /// The region with these settings fixed.
    pub fn pinned(&self, pins: &Partial) -> Result<Self> {
        let mut region = self.clone();
        for (name, setting) in pins {
            region.extents[self.space.axis(name)?].pin(setting)?;
        }
        Ok(region)
    }

    /// The part of the region where these settings are fixed, and all of them are active.
    pub fn completing(&self, partial: &Partial) -> Result<Self> {
        let mut region = self.clone();
        for (name, setting) in partial {
            let axis = self.space.axis(name)?;
            ensure!(
                region.extents[axis].pin(setting).is_ok(),
                "the value of `{name}` lies outside the present bounds"
            );
            for (parent, needed) in self.space.condition(axis).clauses() {
                if let Extent::Levels { positions, .. } = &mut region.extents[parent] {
                    positions.retain(|position| needed.contains(position));
                    ensure!(
                        !positions.is_empty(),
                        "`{name}` exists at no level of `{}` that is left",
                        self.space.name(parent)
                    );
                }
            }
        }
        Ok(region)
    }

    /// The neighbourhood of `centre`. Each entry of `spec` is a radius, `{"fix": value}` or a list
    /// of choices. Other ranges get `radius`, and other choices are pinned. A parameter that is
    /// inactive at the centre has no neighbourhood, and stays free.
    pub fn around(
        mut self,
        centre: &Config,
        spec: &Map<String, Value>,
        radius: f64,
    ) -> Result<Self> {
        for name in spec.keys() {
            self.space.axis(name)?;
        }
        for (axis, (name, parameter)) in self.space.iter().enumerate() {
            let extent = &mut self.extents[axis];
            let at = parameter.unit(&centre[axis]);
            let narrowed = match spec.get(name) {
                None | Some(Value::Number(_)) if !centre[axis].is_active() => Ok(()),
                None if parameter.choice().is_some() || radius == 0.0 => extent.pin(&centre[axis]),
                None => Self::check_radius(radius).map(|radius| extent.shrink(at, radius)),
                Some(Value::Number(radius)) => Self::check_radius(radius.as_f64().unwrap_or(0.0))
                    .map(|radius| extent.shrink(at, radius)),
                Some(Value::Array(limits)) => extent.restrict(limits),
                Some(Value::Object(entry)) if entry.len() == 1 && entry.contains_key("fix") => {
                    Given::from_json(&entry["fix"])
                        .and_then(|given| parameter.canonical(&given))
                        .and_then(|setting| extent.pin(&setting))
                }
                Some(other) => {
                    bail!(
                        "`{name}`: {other} is not a radius, {{\"fix\": value}} or a list of choices"
                    )
                }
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

    /// The box of the given half-widths around `centre`. Unordered choices stay free, as do the
    /// parameters that are inactive there.
    pub fn boxed(&self, centre: &[f64], radius: impl Fn(usize) -> f64) -> Self {
        let mut region = self.clone();
        for (axis, extent) in region.extents.iter_mut().enumerate() {
            if !self.space.parameter(axis).is_unordered() && self.space.is_active(axis, centre) {
                extent.shrink(centre[axis], radius(axis));
            }
        }
        region
    }

    pub fn space(&self) -> &Space {
        &self.space
    }

    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn pool(&self) -> Option<&Encoded> {
        self.pool.as_deref()
    }

    pub(super) fn extent(&self, axis: usize) -> &Extent {
        &self.extents[axis]
    }

    /// Every parameter's limits, in the form that `within` reads.
    pub fn bounds(&self) -> Bounds {
        self.space
            .names()
            .cloned()
            .zip(self.extents.iter().map(Extent::bounds))
            .collect()
    }

    /// Checks settings from outside that are to be run. A mixture that was rounded is made whole.
    pub fn canonical(&self, written: &Written) -> Result<Config> {
        let config = self.space.canonical(written)?;
        if self.broken_rule(&config).is_none() {
            return Ok(config);
        }
        let given = |name: &String| Given::from_json(written.get(name)?).ok();
        let givens: Vec<_> = self.space.names().map(given).collect();
        let rules: Vec<&Rule> = self.rules.iter().collect();
        let mended = mend::mended(&self.space, &rules, &config.settings, &givens);
        let mended = mended.and_then(|settings| {
            self.space
                .canonical(&self.space.config(settings).written())
                .ok()
        });
        Ok(mended.unwrap_or(config))
    }

    /// Whether a config is within the bounds, whatever the steps, the rules and the pool say.
    pub fn contains(&self, config: &Config) -> bool {
        self.extents
            .iter()
            .zip(config.settings.iter())
            .all(|(extent, setting)| extent.contains(setting))
    }

    pub fn broken_rule(&self, config: &Config) -> Option<&Rule> {
        self.rules.iter().find(|rule| !rule.holds(&config.settings))
    }

    /// Why the search could not propose this config here, if it could not.
    pub fn objection(&self, config: &Config) -> Option<Objection> {
        let mut pairs = self.extents.iter().zip(config.settings.iter());
        if let Some(rule) = self.broken_rule(config) {
            Some(Objection::BreaksRule(rule.text.clone()))
        } else if !pairs.all(|(extent, setting)| extent.is_valid(setting))
            || self.space.lacking(config).is_some()
        {
            Some(Objection::OutsideSpace)
        } else if !self.contains(config) {
            Some(Objection::OutOfBounds)
        } else if self
            .pool()
            .is_some_and(|pool| !pool.lists(&self.space, config))
        {
            Some(Objection::NotInPool)
        } else {
            None
        }
    }

    pub fn admits(&self, config: &Config) -> bool {
        self.objection(config).is_none()
    }

    /// Whether a valid point meets the rules.
    pub fn obeys(&self, point: &[f64]) -> bool {
        if self.rules.is_empty() {
            return true;
        }
        let mut settings = vec![Setting::Inactive; point.len()];
        for &axis in self
            .named
            .iter()
            .filter(|&&axis| self.space.is_active(axis, point))
        {
            settings[axis] = self.setting(axis, point[axis]);
        }
        self.rules.iter().all(|rule| rule.holds(&settings))
    }

    /// Whether the bounds leave any branch in which a parameter exists.
    pub fn may_be_active(&self, axis: usize) -> bool {
        self.space
            .condition(axis)
            .clauses()
            .all(|(parent, needed)| match &self.extents[parent] {
                Extent::Levels { positions, .. } => {
                    positions.iter().any(|position| needed.contains(position))
                }
                Extent::Interval { .. } => false,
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

    /// Maps a uniform number in [0, 1) to a valid coordinate.
    pub fn sample(&self, axis: usize, uniform: f64) -> f64 {
        self.extents[axis].sample(uniform)
    }

    /// The nearest valid point: exactly what encoding its decoded config gives.
    pub fn snap(&self, point: &[f64]) -> Point {
        self.snap_except(point, &[])
    }

    /// The same for a point whose coordinates on the `kept` axes are valid already.
    pub(super) fn snap_except(&self, point: &[f64], kept: &[usize]) -> Point {
        let mut snapped: Point = self
            .extents
            .iter()
            .zip(point)
            .map(|(extent, &unit)| extent.snap(unit))
            .collect();
        for &axis in kept {
            snapped[axis] = point[axis];
        }
        self.space.settle(&mut snapped);
        snapped
    }

    pub fn decode(&self, point: &[f64]) -> Config {
        self.space
            .config(self.space.settings(|axis| self.setting(axis, point[axis])))
    }

    pub(super) fn setting(&self, axis: usize, unit: f64) -> Setting {
        let listed = self.pool().and_then(|pool| pool.setting(axis, unit));
        listed
            .cloned()
            .unwrap_or_else(|| self.extents[axis].setting(unit))
    }
}
