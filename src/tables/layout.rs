//! Finds the table in a file: its separator, its headers, and which column each cell belongs to.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::{Context, Result, bail, ensure};

use super::names::plain;
use super::{Row, Table, is_number};

const MAX_LINE: usize = 1 << 20;
const MAX_ROWS: usize = 100_000;
/// How far down the first header may lie.
const PREAMBLE: usize = 50;
const SEPARATORS: &[u8] = b",;\t|";

/// The names that the caller looks for, without case and punctuation.
struct Expected(HashSet<String>);

impl Expected {
    /// The columns in which a row has one of the names for the first time.
    fn columns(&self, row: &Row) -> Vec<usize> {
        let mut seen = HashSet::new();
        let is_name = |&column: &usize| {
            let name = plain(row.cell(column));
            !row.cell(column).is_empty() && self.0.contains(&name) && seen.insert(name)
        };
        (0..row.width()).filter(is_name).collect()
    }
}

fn has_number(row: &Row, columns: &[usize]) -> bool {
    columns.iter().any(|&column| is_number(row.cell(column)))
}

/// The rows that are not empty.
fn rows(text: &str, separator: u8) -> impl Iterator<Item = Row> {
    let reader = csv::ReaderBuilder::new()
        .delimiter(separator)
        .has_headers(false)
        .flexible(true)
        .from_reader(text.as_bytes());
    // The reader skips empty lines, which a spreadsheet counts.
    let mut number = 1;
    let mut counted = 0;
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
        Row {
            number,
            cells,
            follows_header: false,
        }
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
        let names = Expected(expected.iter().map(|name| plain(name)).collect());
        let fitness = |row: &Row| (names.columns(row).len(), row.width());
        let starts = SEPARATORS.iter().flat_map(|&separator| {
            rows(text, separator)
                .take(PREAMBLE)
                .map(move |row| (separator, row))
        });
        // Of equals, the first.
        let fittest = starts.min_by_key(|(_, row)| Reverse(fitness(row)));
        let (separator, fittest) = fittest.context("the table is empty")?;
        ensure!(
            fitness(&fittest).0 > 0,
            "no header row names any of the columns {}; add one",
            expected.join(", ")
        );

        let top: Vec<Row> = rows(text, separator).take(PREAMBLE + 1).collect();
        let header = first_header(&top, &fittest, &names);
        let named = names.columns(header);
        let is_stray = |row: &&Row| {
            let cells = named.iter().map(|&column| row.cell(column));
            let numbers = cells.clone().filter(|cell| is_number(cell)).count();
            // One number among gaps is as likely to be the date in a title.
            numbers > usize::from(cells.into_iter().any(str::is_empty))
        };
        let above = top.iter().take_while(|row| row.number < header.number);
        let mut table = Self {
            header: Vec::new(),
            rows: Vec::new(),
            strays: above.filter(is_stray).map(|row| row.number).collect(),
            separator,
            decimal: None,
        };
        let body = rows(text, separator).skip_while(|row| row.number < header.number);
        table.fill(body, &names, named.len())?;
        table.check_quotes(text)?;
        Ok(table)
    }

    /// Takes in the rows, of which the first and any other with `named` of the names is a header.
    fn fill(
        &mut self,
        rows: impl Iterator<Item = Row>,
        names: &Expected,
        named: usize,
    ) -> Result<()> {
        let mut section = Section::default();
        for row in rows {
            if !has_number(&row, &section.named) {
                let columns = names.columns(&row);
                if columns.len() >= named {
                    section = self.open_section(&row, columns);
                    continue;
                }
            }
            ensure!(
                self.rows.len() < MAX_ROWS,
                "the table has more than the limit of {MAX_ROWS} rows"
            );
            ensure!(
                row.width() <= section.places.len(),
                "row {} has {} cells, but the header has {}; put quotes around any cell that holds a `{}`",
                row.number,
                row.width(),
                section.places.len(),
                char::from(self.separator).escape_default()
            );
            self.rows.push(section.arranged(row, self.header.len()));
            section.has_rows = true;
        }
        while self.header.last().is_some_and(String::is_empty) {
            self.header.pop();
        }
        Ok(())
    }

    /// A later header may add columns, or have them in another order.
    fn open_section(&mut self, header: &Row, named: Vec<usize>) -> Section {
        let mut places: Vec<usize> = Vec::new();
        let known = self.header.len();
        for column in 0..header.cells.len() {
            let name = header.cell(column);
            let find = |is_same: &dyn Fn(&str) -> bool| {
                (0..known).find(|place| is_same(&self.header[*place]) && !places.contains(place))
            };
            let place =
                find(&|other| other == name).or_else(|| find(&|other| plain(other) == plain(name)));
            places.push(place.unwrap_or(self.header.len()));
            if place.is_none() {
                self.header.push(name.into());
            }
        }
        Section {
            is_in_order: places.iter().copied().eq(0..places.len()),
            places,
            named,
            has_rows: false,
        }
    }

    /// A stray quote swallows lines up to the next quote, or to the end.
    fn check_quotes(&self, text: &str) -> Result<()> {
        let is_row = |line: &str| {
            let cells = line.split(char::from(self.separator)).map(str::trim);
            cells.clone().count() >= self.header.len() && cells.into_iter().any(is_number)
        };
        let holds_rows = |row: &&Row| {
            row.cells
                .iter()
                .any(|cell| cell.split(['\r', '\n']).skip(1).any(is_row))
        };
        let runs_to_the_end = |row: &&Row| {
            let last = row.cells.iter().rfind(|cell| !cell.is_empty());
            last.is_some_and(|cell| cell.contains(['\r', '\n']))
                && !text
                    .trim_end_matches(['\r', '\n', ' ', char::from(self.separator)])
                    .ends_with('"')
        };
        let last = self.rows.last().filter(runs_to_the_end);
        if let Some(row) = self.rows.iter().find(holds_rows).or(last) {
            bail!(
                "a quote in row {} takes in the lines after it; close it or remove it",
                row.number
            );
        }
        Ok(())
    }
}

/// The fittest header, unless a lesser one above it has rows of its own.
fn first_header<'a>(top: &'a [Row], fittest: &'a Row, names: &Expected) -> &'a Row {
    let most = names.columns(fittest).len();
    let heads_rows = |pair: &&[Row]| {
        let named = names.columns(&pair[0]);
        let is_as_good = named.len() == most && most > 1;
        // One name alone is as likely to be a word of a title.
        named.len() >= most.min(2)
            && pair[0].number < fittest.number
            && (has_number(&pair[1], &named) || is_as_good)
    };
    top.windows(2)
        .find(heads_rows)
        .map_or(fittest, |pair| &pair[0])
}

/// The rows under one header.
#[derive(Default)]
struct Section {
    /// The table's column for each of its own.
    places: Vec<usize>,
    is_in_order: bool,
    /// Its own columns that have an expected name.
    named: Vec<usize>,
    has_rows: bool,
}

impl Section {
    fn arranged(&self, mut row: Row, width: usize) -> Row {
        if !self.is_in_order {
            let mut cells = vec![""; width];
            for (column, &place) in self.places.iter().enumerate() {
                cells[place] = row.cell(column);
            }
            row.cells = cells.into();
        }
        row.follows_header = !self.has_rows;
        row
    }
}
