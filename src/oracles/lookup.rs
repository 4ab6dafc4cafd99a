//! Measurements looked up in a table, in place of new experiments.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, ensure};
use indexmap::IndexSet;
use rand::seq::IndexedRandom;

use crate::engine::{Metrics, random::Generator};
use crate::space::{Config, Region};
use crate::study::{Ending, Spec};
use crate::tables::{self, Table};

/// The replicates of each config.
pub struct Lookup(HashMap<Config, Vec<Metrics>>);

impl Lookup {
    /// Rows outside the space are left out. Any other column of numbers becomes a metric too.
    pub fn read(path: &Path, spec: &Spec) -> Result<Self> {
        let (space, metrics) = (&spec.space, spec.metrics());
        let expected: Vec<&str> = space
            .names()
            .chain(metrics.iter().copied())
            .map(String::as_str)
            .collect();
        let table = Table::parse(&tables::read_text(path, tables::MAX_BYTES)?, &expected)?;
        let mut rows = vec![(Config::new(), Metrics::new()); table.rows.len()];
        let mut others: IndexSet<usize> = (0..table.header.len()).collect();
        for (axis, (name, parameter)) in space.iter().enumerate() {
            ensure!(
                Region::whole(space).count(axis).is_some() || spec.pool.is_some(),
                "`space.{name}` is continuous, so no row would match; give it a `step`, make it a choice, or name the table as the `pool`"
            );
            let column = table.column(name)?;
            others.shift_remove(&column);
            for (row, value) in rows.iter_mut().zip(parameter.read(&table, column)) {
                row.0.insert(name.clone(), value?);
            }
        }
        let mut columns = Vec::new();
        for metric in metrics {
            let column = table.column(metric)?;
            others.shift_remove(&column);
            columns.push((
                metric,
                table
                    .numbers(column)
                    .into_iter()
                    .collect::<Result<Vec<_>>>()?,
            ));
        }
        let numeric = |column: usize| {
            Some((
                &table.header[column],
                table
                    .numbers(column)
                    .into_iter()
                    .collect::<Result<_>>()
                    .ok()?,
            ))
        };
        columns.extend(
            others
                .into_iter()
                .filter(|&column| !table.header[column].is_empty())
                .filter_map(numeric),
        );
        for (metric, values) in columns {
            rows.iter_mut()
                .zip(values)
                .for_each(|(row, value)| row.1.extend(value.map(|value| (metric.clone(), value))));
        }

        let mut measured: HashMap<Config, Vec<Metrics>> = HashMap::new();
        for (config, metrics) in &rows {
            if let Ok(config) = space.canonical(config) {
                measured.entry(config).or_default().push(metrics.clone());
            }
        }
        for (name, parameter) in space.iter() {
            let levels = if let crate::space::Parameter::Choice(choice) = parameter {
                &choice.values[..]
            } else {
                &[]
            };
            for level in levels
                .iter()
                .filter(|level| parameter.canonical(level).is_ok())
            {
                ensure!(
                    measured.keys().any(|config| config[name] == *level),
                    "no row within the space has `{name}` = {level}; check its spelling"
                );
            }
        }
        ensure!(!measured.is_empty(), "no row lies within the space");
        Ok(Self(measured))
    }

    pub fn measure(&self, config: &Config, rng: &mut Generator) -> Ending {
        match self
            .0
            .get(config)
            .and_then(|replicates| replicates.choose(rng))
        {
            Some(metrics) => Ending::Measured {
                metrics: metrics.clone(),
            },
            None => Ending::failed("the table has no row with these settings"),
        }
    }
}
