//! The one CSV reader. It takes a table as a spreadsheet saves it, and never guesses at a cell.
//!
//! Knows nothing of parameters or metrics: callers name the columns that they expect.

mod layout;
pub mod names;
mod number;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use number::{Decimal, Digits, Numbers, Numeral, is_missing, is_number};

pub const MAX_BYTES: u64 = 64 << 20;
/// Enough for `(mol per litre of solvent)`.
const LONGEST_UNIT: usize = 40;

/// Reads a text file of at most `limit` bytes: UTF-8, or UTF-16 with a byte-order mark.
/// A byte that is neither becomes U+FFFD.
pub fn read_text(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= limit,
        "{} is larger than the limit of {} MiB",
        path.display(),
        limit >> 20
    );
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

pub struct Table {
    pub header: Vec<String>,
    pub rows: Vec<Row>,
    /// The rows above the first header that look like results, by number.
    pub strays: Vec<u64>,
    separator: u8,
    decimal: Option<number::Mark>,
}

pub struct Row {
    /// As a spreadsheet would number it.
    pub number: u64,
    cells: csv::StringRecord,
    follows_header: bool,
}

impl Row {
    pub fn cell(&self, column: usize) -> &str {
        self.cells.get(column).unwrap_or_default().trim()
    }

    fn width(&self) -> usize {
        (0..self.cells.len())
            .rfind(|&column| !self.cell(column).is_empty())
            .map_or(0, |last| last + 1)
    }
}

impl Table {
    /// The column of each name. No column serves two: exact names are placed first, then those
    /// that differ in punctuation, and then in case.
    pub fn find(&self, wanted: &[&str]) -> Result<Vec<Option<usize>>> {
        let letters: Vec<String> = self
            .header
            .iter()
            .map(|name| names::letters(name))
            .collect();
        let wanted_letters: Vec<String> = wanted.iter().map(|name| names::letters(name)).collect();
        let likenesses: [&dyn Fn(usize, usize) -> bool; 3] = [
            &|column, name| self.header[column] == wanted[name],
            &|column, name| !letters[column].is_empty() && letters[column] == wanted_letters[name],
            &|column, name| {
                !letters[column].is_empty()
                    && names::is_recased(&letters[column], &wanted_letters[name])
            },
        ];
        let mut found = vec![None; wanted.len()];
        for is_alike in likenesses {
            let free: Vec<usize> = (0..self.header.len())
                .filter(|&column| !found.contains(&Some(column)))
                .collect();
            for name in 0..wanted.len() {
                let mut columns = free
                    .iter()
                    .copied()
                    .filter(|&column| is_alike(column, name))
                    .filter(|&column| {
                        !names::is_other_quantity(&self.header[column], wanted[name])
                    });
                let Some(column) = found[name].is_none().then(|| columns.next()).flatten() else {
                    continue;
                };
                if let Some(other) = columns.next() {
                    bail!(
                        "columns {} and {} could both be `{}`; rename one",
                        column + 1,
                        other + 1,
                        wanted[name]
                    );
                }
                if let Some(rival) = found.iter().position(|&taken| taken == Some(column)) {
                    bail!(
                        "the column `{}` could be `{}` or `{}`; give each a column of its own",
                        self.header[column],
                        wanted[rival],
                        wanted[name]
                    );
                }
                found[name] = Some(column);
            }
        }
        Ok(found)
    }

    /// The same, where each has to be there.
    pub fn columns(&self, wanted: &[&str]) -> Result<Vec<usize>> {
        let found = self.find(wanted)?.into_iter().zip(wanted);
        found
            .map(|(column, name)| column.ok_or_else(|| self.lacks(name)))
            .collect()
    }

    pub fn lacks(&self, name: &str) -> anyhow::Error {
        anyhow!(
            "there is no column `{name}`; the header has {}",
            self.header.join(", ")
        )
    }

    /// For a caller that has no way to warn.
    pub fn refuse_strays(&self) -> Result<()> {
        match self.strays.first() {
            Some(row) => {
                bail!("row {row} looks like data, but lies above the header; move or remove it")
            }
            None => Ok(()),
        }
    }

    /// Takes out each row of units, and gives their numbers. Such a row follows a header, has
    /// words in some of the `numeric` columns and numbers in none, and has no setting.
    pub fn take_units(
        &mut self,
        numeric: &[usize],
        has_setting: impl Fn(&Row) -> bool,
    ) -> Vec<u64> {
        let is_unit = |cell: &str| {
            let rest =
                cell.trim_start_matches(|c: char| "<>≤≥~+-−.,".contains(c) || c.is_whitespace());
            let is_quantity = rest.starts_with(|c: char| c.is_ascii_digit())
                && !rest.starts_with("1/")
                && !rest.starts_with("10^");
            !is_quantity && cell.len() <= LONGEST_UNIT
        };
        let is_units = |row: &mut Row| {
            let mut cells = numeric.iter().map(|&column| row.cell(column));
            row.follows_header
                && cells.clone().all(is_unit)
                && cells.any(|cell| !is_missing(cell))
                && !has_setting(row)
        };
        self.rows
            .extract_if(.., is_units)
            .map(|row| row.number)
            .collect()
    }

    /// An error that says where a cell is.
    pub fn fault(&self, row: &Row, column: usize, cause: impl std::fmt::Display) -> anyhow::Error {
        let is_garbled = row.cell(column).contains('\u{FFFD}');
        let hint = if is_garbled {
            ". Save the file as \"CSV UTF-8\""
        } else {
            ""
        };
        anyhow!(
            "row {}, column `{}`: {cause}{hint}",
            row.number,
            self.header[column]
        )
    }
}
