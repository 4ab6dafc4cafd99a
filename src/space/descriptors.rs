//! Numbers that describe each level of a choice, so that alike levels can share what is learnt.

use anyhow::{Result, ensure};
use indexmap::IndexMap;
use serde_json::Value;

use crate::tables::Table;

/// By the level's text.
pub type Descriptors = IndexMap<String, Vec<f64>>;

const MAX_LEVELS: usize = 2000;
const MAX_COLUMNS: usize = 2048;

pub fn key(level: &Value) -> String {
    level.as_str().map_or_else(|| level.to_string(), Into::into)
}

pub fn check(descriptors: &Descriptors, levels: &[Value]) -> Result<()> {
    let width = descriptors.values().next().map_or(0, Vec::len);
    ensure!(
        width > 0,
        "`descriptors` have no numbers for any of the levels"
    );
    ensure!(
        levels.len() <= MAX_LEVELS && width <= MAX_COLUMNS,
        "`descriptors` take at most {MAX_LEVELS} levels, with {MAX_COLUMNS} numbers each"
    );
    for level in levels {
        let is_whole = descriptors
            .get(&key(level))
            .is_some_and(|row| row.len() == width && row.iter().all(|number| number.abs() < 1e150));
        ensure!(
            is_whole,
            "`descriptors` need {width} finite numbers for {level}; add its row"
        );
    }
    Ok(())
}

/// Reads the rows of `levels`, named in the column `name`. A column without any number, such as SMILES, is left out.
pub fn read(text: &str, name: &str, levels: &[Value]) -> Result<Descriptors> {
    let mut table = Table::parse(text, &[name])?;
    let names = table.column(name)?;
    let choice = super::choice::Choice::new(levels.to_vec(), None)?;
    table
        .rows
        .retain(|row| choice.named(row.cell(names)).is_some());
    let mut rows = vec![Vec::new(); table.rows.len()];
    for column in (0..table.header.len())
        .filter(|&column| column != names && !table.header[column].is_empty())
    {
        let numbers = table.numbers(column);
        if table
            .rows
            .iter()
            .any(|row| crate::tables::is_number(row.cell(column)))
        {
            for ((values, number), row) in rows.iter_mut().zip(numbers).zip(&table.rows) {
                values.push(number?.ok_or_else(|| {
                    table.fault(
                        row,
                        column,
                        "the cell is empty; fill it in, or remove the column",
                    )
                })?);
            }
        }
    }
    let mut descriptors = Descriptors::new();
    for (row, values) in table.rows.iter().zip(rows) {
        let level = choice.named(row.cell(names)).map(key).unwrap_or_default();
        ensure!(
            descriptors.insert(level, values).is_none(),
            table.fault(row, names, "this level has a row already; remove one")
        );
    }
    descriptors.sort_keys();
    Ok(descriptors)
}
