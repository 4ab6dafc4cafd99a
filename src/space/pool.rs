//! A list of allowed combinations for some or all of the parameters.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use anyhow::{Context, Result, anyhow, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{AT_REST, Config, Given, Parameter, Rule, Setting, SettingColumns, Space, Written};
use crate::tables::Table;

/// By columns, each with its distinct values once, which keeps a large pool quick to load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pool(IndexMap<String, Column>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Column {
    /// As they are logged, with `null` where the parameter is inactive.
    values: Vec<Value>,
    rows: Vec<u32>,
}

/// A pool in the unit cube.
#[derive(Debug)]
pub struct Encoded {
    pub axes: Vec<usize>,
    /// Row after row, a coordinate for each of `axes`.
    coordinates: Vec<f64>,
    /// Each coordinate's exact setting, by axis and the coordinate's bits.
    settings: HashMap<(usize, u64), Setting>,
    /// The bits of each row's coordinates.
    members: OnceLock<HashSet<Box<[u64]>>>,
    /// The values of each range, ascending.
    numbers: OnceLock<HashMap<usize, Vec<f64>>>,
}

impl Pool {
    /// Parameters without a column stay free. The `rules` tell which rounded rows are a mixture.
    pub fn read(text: &str, space: &Space, rules: &[String]) -> Result<Self> {
        let names: Vec<&str> = space.names().map(String::as_str).collect();
        let mut table = Table::parse(text, &names)?;
        table.refuse_strays()?;
        let columns = table.find(&names)?;
        let axes: Vec<usize> = space
            .axes()
            .filter(|&axis| columns[axis].is_some())
            .collect();
        ensure!(!axes.is_empty(), table.lacks(names[0]));
        check_parents(space, &axes)?;
        space.prepare(&mut table, &columns, &[], None);
        ensure!(!table.rows.is_empty(), "the pool has no rows");

        // A faulty rule is named when the spec is checked.
        let rules = Rule::parse_all(rules, space).unwrap_or_default();
        let reader = SettingColumns::new(&table, space, &rules, &columns);
        let mut read = vec![(IndexSet::new(), Vec::new()); axes.len()];
        for row in &table.rows {
            let settings = reader.read(row, Parameter::canonical);
            let config = settings
                .map_err(|faults| anyhow!("{:#}", faults[0]))?
                .config;
            for (&axis, (values, rows)) in axes.iter().zip(&mut read) {
                rows.push(values.insert_full(config[axis].clone()).0 as u32);
            }
        }
        let column = |(&axis, (values, rows)): (&usize, (IndexSet<Setting>, _))| {
            let values = values.into_iter().map(Value::from).collect();
            (space.name(axis).clone(), Column { values, rows })
        };
        Ok(Self(axes.iter().zip(read).map(column).collect()))
    }

    fn len(&self) -> usize {
        self.0[0].rows.len()
    }

    pub fn summary(&self) -> Value {
        serde_json::json!({"rows": self.len(), "parameters": self.0.keys().collect::<Vec<_>>()})
    }

    pub(super) fn encode(&self, space: &Space) -> Result<Encoded> {
        let axes = self.0.keys().map(|name| space.axis(name));
        let axes: Vec<usize> = axes.collect::<Result<_>>().context("the pool")?;
        check_parents(space, &axes)?;

        let mut settings = HashMap::new();
        let mut units: Vec<Vec<f64>> = Vec::new();
        for (column, &axis) in self.0.values().zip(&axes) {
            let parameter = space.parameter(axis);
            let unit = |value| {
                let setting = Given::from_json(value).and_then(|given| parameter.canonical(&given));
                // A value that the space no longer takes gets a coordinate that is in no region.
                let Ok(setting) = setting else {
                    return f64::NAN;
                };
                let unit = parameter.unit(&setting);
                settings.insert((axis, unit.to_bits()), setting);
                unit
            };
            units.push(column.values.iter().map(unit).collect());
        }

        let mut coordinates = Vec::with_capacity(axes.len() * self.len());
        let mut point = vec![AT_REST; space.dimensions()];
        for row in 0..self.len() {
            for ((column, units), &axis) in self.0.values().zip(&units).zip(&axes) {
                point[axis] = units[column.rows[row] as usize];
            }
            let settled = |&axis: &usize| {
                if space.is_active(axis, &point) {
                    point[axis]
                } else {
                    AT_REST
                }
            };
            coordinates.extend(axes.iter().map(settled));
        }
        Ok(Encoded {
            axes,
            coordinates,
            settings,
            members: OnceLock::new(),
            numbers: OnceLock::new(),
        })
    }
}

/// A row has to say by itself which of its parameters exist.
fn check_parents(space: &Space, axes: &[usize]) -> Result<()> {
    for &axis in axes {
        if let Some(parent) = space.parents(axis).find(|parent| !axes.contains(parent)) {
            anyhow::bail!(
                "the pool has `{}`, which depends on `{}`; give it a column for that too",
                space.name(axis),
                space.name(parent)
            );
        }
    }
    Ok(())
}

impl Encoded {
    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.coordinates.chunks(self.axes.len())
    }

    pub fn setting(&self, axis: usize, unit: f64) -> Option<&Setting> {
        self.settings.get(&(axis, unit.to_bits()))
    }

    /// The one listed value of a range that a given number is, but for rounding.
    pub(super) fn meant(&self, space: &Space, axis: usize, given: &Given) -> Option<Setting> {
        let Parameter::Range(range) = space.parameter(axis) else {
            return None;
        };
        let listed = self.numbers.get_or_init(|| self.sort()).get(&axis)?;
        let value = given.value.number()?.float();
        let above = listed.partition_point(|&other| other < value);
        let neighbours = &listed[above.saturating_sub(1)..listed.len().min(above + 1)];
        let mut meant = neighbours
            .iter()
            .filter(|&&exact| range.stands_for(given, exact));
        let only = meant.next().filter(|_| meant.next().is_none())?;
        Some(Setting::Number(range.number(*only)))
    }

    fn sort(&self) -> HashMap<usize, Vec<f64>> {
        let mut numbers: HashMap<usize, Vec<f64>> = HashMap::new();
        for ((axis, _), setting) in &self.settings {
            if let Setting::Number(number) = setting {
                numbers.entry(*axis).or_default().push(number.float());
            }
        }
        for values in numbers.values_mut() {
            values.sort_by(f64::total_cmp);
        }
        numbers
    }

    /// A config that was `written` with a listed row's numbers rounded, as that row.
    pub fn unrounded(&self, space: &Space, config: &Config, written: &Written) -> Config {
        let meant = |&axis: &usize| {
            let name = space.name(axis);
            let given = Given::from_json(written.get(name)?).ok()?;
            let setting = self.meant(space, axis, &given)?;
            config[axis].is_active().then(|| (name.clone(), setting))
        };
        config.with(&self.axes.iter().filter_map(meant).collect())
    }

    pub fn lists(&self, space: &Space, config: &Config) -> bool {
        let bits = |row: &[f64]| row.iter().map(|unit| unit.to_bits()).collect();
        let row: Vec<f64> = self
            .axes
            .iter()
            .map(|&axis| space.parameter(axis).unit(&config[axis]))
            .collect();
        let members = self.members.get_or_init(|| self.rows().map(bits).collect());
        members.contains(&bits(&row))
    }
}
