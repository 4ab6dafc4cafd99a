//! Numbers that describe each level of a choice, so that alike levels can share what is learnt.

use anyhow::{Result, ensure};
use indexmap::IndexMap;

use super::choice::{Choice, typed_in};
use super::{Level, cells};
use crate::tables::{Table, is_number};

/// By the level's text.
pub type Descriptors = IndexMap<String, Vec<f64>>;

const MAX_LEVELS: usize = 2000;
const MAX_COLUMNS: usize = 2048;
/// Squares of numbers up to here are finite.
const LARGEST: f64 = 1e150;

/// The descriptors with a whole row under each level's own spelling.
pub(super) fn checked(mut rows: Descriptors, levels: &[Level]) -> Result<Descriptors> {
    let width = rows.values().next().map_or(0, Vec::len);
    ensure!(
        width > 0,
        "`descriptors` have no numbers for any of the levels"
    );
    ensure!(
        levels.len() <= MAX_LEVELS && width <= MAX_COLUMNS,
        "`descriptors` take at most {MAX_LEVELS} levels, with {MAX_COLUMNS} numbers each"
    );
    for level in levels {
        let key = level.text();
        if !rows.contains_key(&key) {
            let respelt = rows
                .keys()
                .position(|other| typed_in(other).as_ref() == Some(level));
            if let Some((_, row)) = respelt.and_then(|index| rows.shift_remove_index(index)) {
                rows.insert(key.clone(), row);
            }
        }
        let is_whole =
            |row: &Vec<f64>| row.len() == width && row.iter().all(|number| number.abs() < LARGEST);
        ensure!(
            rows.get(&key).is_some_and(is_whole),
            "`descriptors` need {width} finite numbers for {level}; add its row"
        );
    }
    Ok(rows)
}

/// Reads the rows of `levels`, named in the column `name`. A column without any number, such as
/// SMILES, is left out.
pub fn read(text: &str, name: &str, levels: &[Level]) -> Result<Descriptors> {
    let choice = Choice::new(levels.to_vec(), None)?;
    let mut table = Table::parse(text, &[name])?;
    let names = table.columns(&[name])?[0];

    let level_of = |table: &Table| -> Vec<Option<Level>> {
        let column = table.numbers(names);
        let position = |row| choice.find(&cells::level(&choice, &column, row).ok()?).ok();
        table
            .rows
            .iter()
            .map(|row| Some(levels[position(row)?].clone()))
            .collect()
    };
    let mut named = level_of(&table).into_iter();
    table.rows.retain(|_| named.next().flatten().is_some());

    let is_descriptor = |&column: &usize| {
        column != names
            && !table.header[column].is_empty()
            && table.rows.iter().any(|row| is_number(row.cell(column)))
    };
    let columns: Vec<usize> = (0..table.header.len()).filter(is_descriptor).collect();
    table.settle_decimal(None, &columns);
    let columns: Vec<_> = columns
        .into_iter()
        .map(|column| table.numbers(column))
        .collect();

    let mut descriptors = Descriptors::new();
    for (row, level) in table.rows.iter().zip(level_of(&table)) {
        let mut values = Vec::new();
        for column in &columns {
            let empty = || {
                table.fault(
                    row,
                    column.column,
                    "the cell is empty; fill it in, or remove the column",
                )
            };
            values.push(column.value(row)?.ok_or_else(empty)?);
        }
        let is_new = level.is_none_or(|level| descriptors.insert(level.text(), values).is_none());
        ensure!(
            is_new,
            table.fault(row, names, "this level has a row already; remove one")
        );
    }
    descriptors.sort_keys();
    Ok(descriptors)
}
