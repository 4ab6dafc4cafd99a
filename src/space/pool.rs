//! A list of allowed combinations for some or all of the parameters.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Config, Space};
use crate::tables::Table;

/// By columns, each with its distinct values once, which keeps a large pool quick to load.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pool(IndexMap<String, Column>);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Column {
    values: Vec<Value>,
    rows: Vec<u32>,
}

/// A pool in the unit cube.
#[derive(Debug)]
pub struct Encoded {
    pub axes: Vec<usize>,
    /// Row after row, a coordinate for each of `axes`.
    coordinates: Vec<f64>,
    /// Each coordinate's exact value, by axis and the coordinate's bits.
    values: HashMap<(usize, u64), Value>,
}

impl Pool {
    /// Parameters without a column stay free.
    pub fn read(text: &str, space: &Space) -> Result<Self> {
        let table = Table::parse(text, &space.names().map(String::as_str).collect::<Vec<_>>())?;
        ensure!(!table.rows.is_empty(), "the pool has no rows");
        let mut columns = IndexMap::new();
        for (name, parameter) in space.iter() {
            let Some(column) = table.find(name)? else {
                continue;
            };
            let mut values = IndexSet::new();
            let index = |(row, value): (_, Result<Value>)| {
                let value = parameter
                    .canonical(&value?)
                    .map_err(|error| table.fault(row, column, error))?;
                Ok(values.insert_full(value).0 as u32)
            };
            let rows = table
                .rows
                .iter()
                .zip(parameter.read(&table, column))
                .map(index)
                .collect::<Result<_>>()?;
            columns.insert(
                name.clone(),
                Column {
                    values: values.into_iter().collect(),
                    rows,
                },
            );
        }
        Ok(Self(columns))
    }

    pub fn summary(&self) -> Value {
        serde_json::json!({"rows": self.0[0].rows.len(), "parameters": self.0.keys().collect::<Vec<_>>()})
    }

    pub fn lists(&self, config: &Config) -> bool {
        let position = |(name, column): (&String, &Column)| {
            Some(column.values.iter().position(|value| {
                *value == config[name]
                    || value
                        .as_f64()
                        .is_some_and(|number| Some(number) == config[name].as_f64())
            })? as u32)
        };
        let Some(wanted) = self.0.iter().map(position).collect::<Option<Vec<u32>>>() else {
            return false;
        };
        (0..self.0[0].rows.len()).any(|row| {
            self.0
                .values()
                .zip(&wanted)
                .all(|(column, &wanted)| column.rows[row] == wanted)
        })
    }

    pub(super) fn encode(&self, space: &Space) -> Result<Encoded> {
        let axes: Vec<usize> = self
            .0
            .keys()
            .map(|name| space.axis(name))
            .collect::<Result<_>>()
            .context("the pool")?;
        let (mut coordinates, mut values) =
            (vec![0.0; axes.len() * self.0[0].rows.len()], HashMap::new());
        for (position, (column, &axis)) in self.0.values().zip(&axes).enumerate() {
            // A value that the space no longer takes gets a coordinate that is in no region.
            let encode = |value| {
                space
                    .parameter(axis)
                    .canonical(value)
                    .map_or(f64::NAN, |value| space.parameter(axis).encode(&value))
            };
            let units: Vec<f64> = column.values.iter().map(encode).collect();
            values.extend(units.iter().zip(&column.values).map(|(unit, value)| {
                (
                    (axis, unit.to_bits()),
                    space.parameter(axis).canonical(value).unwrap_or_default(),
                )
            }));
            coordinates
                .iter_mut()
                .skip(position)
                .step_by(axes.len())
                .zip(&column.rows)
                .for_each(|(unit, &row)| *unit = units[row as usize]);
        }
        Ok(Encoded {
            axes,
            coordinates,
            values,
        })
    }
}

impl Encoded {
    pub fn rows(&self) -> impl Iterator<Item = &[f64]> {
        self.coordinates.chunks(self.axes.len())
    }

    pub fn value(&self, axis: usize, unit: f64) -> Option<&Value> {
        self.values.get(&(axis, unit.to_bits()))
    }
}
