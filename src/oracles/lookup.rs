//! Measurements looked up in a table, in place of new experiments.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Result, anyhow, ensure};
use rand::seq::IndexedRandom;

use crate::engine::{Metrics, random::Generator};
use crate::space::{Config, Given, Parameter, Setting, SettingColumns, Space, Written};
use crate::study::{Domain, Ending, SIMULATOR_COLUMN, Spec};
use crate::tables::{self, Table};

pub struct Lookup {
    space: Space,
    replicates: HashMap<Config, Vec<Metrics>>,
}

impl Lookup {
    /// Rows outside the space are left out. Any other column of numbers becomes a metric too.
    pub fn read(path: &Path, spec: &Spec) -> Result<Self> {
        let space = &spec.space;
        for (name, parameter) in space.iter() {
            ensure!(
                !parameter.is_continuous() || spec.pool.is_some(),
                "`space.{name}` is continuous, so no row would match; give it a `step`, make it a choice, or name the table as the `pool`"
            );
        }
        let names: indexmap::IndexSet<&String> = space.names().chain(spec.metrics()).collect();
        let headers: Vec<&str> = names.iter().map(|name| name.as_str()).collect();
        let mut table = Table::parse(&tables::read_text(path, tables::MAX_BYTES)?, &headers)?;
        table.refuse_strays()?;
        ensure!(
            !table.header.iter().any(|header| header == SIMULATOR_COLUMN),
            "the table is the export of a dry run, and its results would pass for real; use the `simulator` oracle"
        );
        let columns = table.columns(&headers)?;
        let settings: Vec<Option<usize>> = space.axes().map(|axis| Some(columns[axis])).collect();
        space.prepare(&mut table, &settings, &columns[space.dimensions()..], None);

        let wanted = names
            .into_iter()
            .zip(columns.iter().copied())
            .filter(|(name, _)| spec.metrics().contains(name));
        let results = results(&table, wanted.collect(), &columns)?;
        let domain = Domain::new(spec)?;
        let reader = SettingColumns::new(&table, space, domain.ruled.rules(), &settings);
        let mut replicates: HashMap<Config, Vec<Metrics>> = HashMap::new();
        for (row, metrics) in table.rows.iter().zip(results) {
            match reader.read(row, Parameter::canonical) {
                Ok(settings) => replicates.entry(settings.config).or_default().push(metrics),
                // A value that the space does not take is no fault, but one that cannot be read is.
                Err(_) => drop(
                    reader
                        .read(row, lenient)
                        .map_err(|faults| anyhow!("{:#}", faults[0]))?,
                ),
            }
        }
        let lookup = Self {
            space: space.clone(),
            replicates,
        };
        lookup.check_covers_the_levels()?;
        Ok(lookup)
    }

    fn check_covers_the_levels(&self) -> Result<()> {
        for (axis, (name, parameter)) in self.space.iter().enumerate() {
            for (_, level) in parameter
                .choice()
                .into_iter()
                .flat_map(|choice| choice.live())
            {
                let setting = Setting::Level(level.clone());
                ensure!(
                    self.replicates.keys().any(|config| config[axis] == setting),
                    "no row within the space has `{name}` = {level}; check its spelling"
                );
            }
        }
        ensure!(!self.replicates.is_empty(), "no row lies within the space");
        Ok(())
    }

    pub fn measure(&self, config: &Written, rng: &mut Generator) -> Ending {
        let replicates = self.replicates.get(&self.space.restored(config));
        match replicates.and_then(|replicates| replicates.choose(rng)) {
            Some(metrics) => Ending::Measured {
                metrics: metrics.clone(),
            },
            None => Ending::failed("the table has no row with these settings"),
        }
    }
}

fn lenient(parameter: &Parameter, given: &Given) -> Result<Setting> {
    Ok(parameter.recorded(given).unwrap_or(Setting::Inactive))
}

/// Each row's `wanted` metrics, and those of any column of numbers that is not `taken`.
fn results(table: &Table, wanted: Vec<(&String, usize)>, taken: &[usize]) -> Result<Vec<Metrics>> {
    let values = |column: usize| -> Result<Vec<Option<f64>>> {
        let numbers = table.numbers(column);
        table.rows.iter().map(|row| numbers.value(row)).collect()
    };
    let mut columns = Vec::new();
    for (metric, column) in wanted {
        columns.push((metric, values(column)?));
    }
    for (column, name) in table.header.iter().enumerate() {
        let is_extra = !taken.contains(&column) && !name.is_empty();
        if is_extra && let Ok(values) = values(column) {
            columns.push((name, values));
        }
    }
    let of_row = |row: usize| {
        let entries = columns
            .iter()
            .filter_map(|(metric, values)| Some((metric.to_string(), values[row]?)));
        entries.collect()
    };
    Ok((0..table.rows.len()).map(of_row).collect())
}
