//! The one CSV reader. It takes a table as a spreadsheet saves it, and never guesses at a cell.
//!
//! Knows nothing of parameters or metrics: callers name the columns that they expect.

mod number;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};

pub use number::{Decimal, is_number};

pub const MAX_BYTES: u64 = 64 << 20;
const MAX_LINE: usize = 1 << 20;
const MAX_ROWS: usize = 100_000;
/// How far down a header may lie.
const PREAMBLE: usize = 50;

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
    separator: u8,
    /// Set by the user, for files whose numbers could be read two ways.
    pub decimal: Option<Decimal>,
}

pub struct Row {
    /// As a spreadsheet would number it.
    pub number: u64,
    cells: csv::StringRecord,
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

/// A name without what people vary: case, spacing and punctuation.
pub fn plain(name: &str) -> String {
    name.chars()
        .filter(|c| c.is_alphanumeric())
        .flat_map(char::to_lowercase)
        .collect()
}

fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // The reader skips empty lines, which a spreadsheet counts.
    let (mut number, mut counted) = (1, 0);
    let row = move |cells: csv::StringRecord| {
        let end = cells
            .position()
            .map_or(counted, |position| position.byte() as usize);
        let start = end
            + text[end..]
                .bytes()
                .take_while(|byte| b"\r\n".contains(byte))
                .count();
        number += text[counted..start]
            .replace("\r\n", "\n")
            .matches(['\r', '\n'])
            .count() as u64;
        counted = start;
        Row { number, cells }
    };
    // Flexible records from valid text cannot fail.
    reader
        .into_records()
        .flatten()
        .map(row)
        .filter(|row| row.width() > 0)
}

impl Table {
    /// The separator and the header are those under which most of the `expected` names are found.
    pub fn parse(text: &str, expected: &[&str]) -> Result<Self> {
        ensure!(
            text.split(['\r', '\n']).all(|line| line.len() <= MAX_LINE),
            "a row is longer than the limit of 1 MiB"
        );
        let expected_plain: Vec<String> = expected.iter().map(|name| plain(name)).collect();
        let fitness = |row: &Row| {
            let names: Vec<String> = row.cells.iter().map(plain).collect();
            (
                expected_plain
                    .iter()
                    .filter(|name| names.contains(name))
                    .count(),
                row.width(),
            )
        };
        let starts = b",;\t|".iter().flat_map(|&separator| {
            rows(text, separator)
                .take(PREAMBLE)
                .map(move |row| (separator, row))
        });
        // Of equals, the first.
        let best = starts.min_by_key(|(_, row)| std::cmp::Reverse(fitness(row)));
        let (separator, header) = best.context("the table is empty")?;
        ensure!(
            fitness(&header).0 > 0,
            "no header row names any of the columns {}; add one",
            expected.join(", ")
        );

        let names: Vec<String> = (0..header.width())
            .map(|column| header.cell(column).to_string())
            .collect();
        let is_header = |row: &Row| {
            names
                .iter()
                .enumerate()
                .all(|(column, name)| row.cell(column) == name)
        };
        let rows: Vec<Row> = rows(text, separator)
            .filter(|row| row.number > header.number && !is_header(row))
            .take(MAX_ROWS + 1)
            .collect();
        ensure!(
            rows.len() <= MAX_ROWS,
            "the table has more than the limit of {MAX_ROWS} rows"
        );
        // A stray quote swallows lines up to the next quote, or to the end.
        let is_row = |line: &str| {
            let cells: Vec<&str> = line.split(char::from(separator)).map(str::trim).collect();
            cells.len() >= names.len() && cells.into_iter().any(is_number)
        };
        let holds_rows = |row: &&Row| {
            row.cells
                .iter()
                .any(|cell| cell.split(['\r', '\n']).skip(1).any(is_row))
        };
        let runs_to_the_end = |row: &&Row| {
            row.cells
                .iter()
                .next_back()
                .is_some_and(|cell| cell.contains(['\r', '\n']))
                && !text.trim_end().ends_with('"')
        };
        if let Some(row) = rows
            .iter()
            .find(holds_rows)
            .or(rows.last().filter(runs_to_the_end))
        {
            bail!(
                "a quote in row {} takes in the lines after it; close it or remove it",
                row.number
            );
        }
        if let Some(row) = rows.iter().find(|row| row.width() > header.cells.len()) {
            bail!(
                "row {} has {} cells, but the header has {}; put quotes around any cell that holds a `{}`",
                row.number,
                row.width(),
                header.cells.len(),
                char::from(separator).escape_default()
            );
        }
        Ok(Self {
            header: names,
            rows,
            separator,
            decimal: None,
        })
    }

    /// The column of that name, or else the one that differs only in case and punctuation.
    pub fn find(&self, name: &str) -> Result<Option<usize>> {
        let matching = |same: &dyn Fn(&str) -> bool| {
            (0..self.header.len())
                .filter(|&column| same(&self.header[column]))
                .collect::<Vec<_>>()
        };
        let exact = matching(&|header| header == name);
        match if exact.is_empty() {
            matching(&|header| plain(header) == plain(name) && !plain(name).is_empty())
        } else {
            exact
        }[..]
        {
            [] => Ok(None),
            [column] => Ok(Some(column)),
            [first, second, ..] => bail!(
                "columns {} and {} could both be `{name}`; rename one",
                first + 1,
                second + 1
            ),
        }
    }

    pub fn column(&self, name: &str) -> Result<usize> {
        self.find(name)?.with_context(|| {
            format!(
                "there is no column `{name}`; the header has {}",
                self.header.join(", ")
            )
        })
    }

    /// An error that says where a cell is.
    pub fn fault(&self, row: &Row, column: usize, cause: impl std::fmt::Display) -> anyhow::Error {
        let hint = if row.cell(column).contains('\u{FFFD}') {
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
