//! Reads a parameter's values from a column of a table.

use anyhow::Result;
use serde_json::Value;

use super::{Parameter, choice::Choice};
use crate::tables::Table;

impl Parameter {
    /// The value in each row, not yet checked against the parameter's limits.
    pub fn read(&self, table: &Table, column: usize) -> Vec<Result<Value>> {
        let cell = |(row, number): (&crate::tables::Row, Result<Option<f64>>)| match (
            self,
            row.cell(column),
        ) {
            (_, "") => Err(table.fault(
                row,
                column,
                "the cell is empty; fill it in, or remove the row",
            )),
            (Self::Range(_), _) => Ok(number?.into()),
            (Self::Choice(choice), text) => match choice.named(text) {
                Some(level) => Ok(level.clone()),
                None if choice.values.iter().all(Value::is_number) => Ok(number?.into()),
                None => Ok(number
                    .ok()
                    .flatten()
                    .filter(|&number| choice.level(&number.into()).is_ok())
                    .map_or(text.into(), Value::from)),
            },
        };
        table
            .rows
            .iter()
            .zip(table.numbers(column))
            .map(cell)
            .collect()
    }
}

impl Choice {
    /// The level with this text, or else the only one that differs from it in case alone.
    pub(super) fn named(&self, text: &str) -> Option<&Value> {
        // `export` puts a quote before text that looks like a formula.
        self.spelt(text)
            .or_else(|| self.spelt(text.strip_prefix('\'')?))
    }

    fn spelt(&self, text: &str) -> Option<&Value> {
        if let Some(level) = self
            .values
            .iter()
            .find(|level| level.as_str() == Some(text))
        {
            return Some(level);
        }
        let spelling = |level: &Value| {
            level
                .as_str()
                .map_or_else(|| level.to_string(), |name| name.trim().to_lowercase())
        };
        let mut alike = self
            .values
            .iter()
            .filter(|level| !level.is_number() && spelling(level) == text.to_lowercase());
        alike.next().filter(|_| alike.next().is_none())
    }
}
