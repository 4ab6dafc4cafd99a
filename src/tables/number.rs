//! Numbers as spreadsheets write them: decimal commas, grouped thousands and percent signs.

use anyhow::Result;
use serde::Deserialize;

use super::Table;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    Point,
    Comma,
}

/// The cell's value if `decimal` is the decimal mark, and the other mark groups thousands.
fn read(cell: &str, decimal: Decimal) -> Option<f64> {
    let (mark, group) = if decimal == Decimal::Point {
        ('.', ',')
    } else {
        (',', '.')
    };
    let cell = cell
        .strip_suffix('%')
        .unwrap_or(cell)
        .trim_end()
        .replace('\u{2212}', "-");
    let (whole, fraction) = cell.split_once(mark).unwrap_or((&cell, ""));
    let groups: Vec<&str> = whole
        .split([group, ' ', '\u{A0}', '\u{202F}', '\''])
        .collect();
    if let [first, rest @ ..] = &groups[..]
        && !rest.is_empty()
    {
        let leading = first.trim_start_matches(['-', '+']);
        let is_digits =
            |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
        ((1..=3).contains(&leading.len())
            && !leading.starts_with('0')
            && rest.iter().all(is_digits))
        .then_some(())?;
    }
    let plain = if cell.contains(mark) {
        format!("{}.{fraction}", groups.concat())
    } else {
        groups.concat()
    };
    plain.parse().ok().filter(|number: &f64| number.is_finite())
}

pub fn is_number(cell: &str) -> bool {
    read(cell, Decimal::Point)
        .or(read(cell, Decimal::Comma))
        .is_some()
}

/// The one mark that the cells which can be read only one way agree on.
fn evidence<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let mut marks = cells
        .filter(|cell| cell.contains(['.', ',']))
        .filter_map(
            |cell| match (read(cell, Decimal::Point), read(cell, Decimal::Comma)) {
                (Some(_), None) => Some(Decimal::Point),
                (None, Some(_)) => Some(Decimal::Comma),
                _ => None,
            },
        );
    let first = marks.next()?;
    marks.all(|mark| mark == first).then_some(first)
}

impl Table {
    /// A column's numbers, with `None` for an empty cell. `85%` is 85.
    pub fn numbers(&self, column: usize) -> Vec<Result<Option<f64>>> {
        let cells = || self.rows.iter().map(|row| row.cell(column));
        // Only a cell such as 1,234 needs to know the mark, and the rest of the file usually shows it.
        let decimal = std::cell::LazyCell::new(|| {
            let anywhere = || {
                evidence(
                    self.rows
                        .iter()
                        .flat_map(|row| row.cells.iter().map(str::trim)),
                )
            };
            self.decimal.or_else(|| evidence(cells())).or_else(anywhere)
        });
        let has_percent = cells().any(|cell| cell.ends_with('%'));
        let number = |row| {
            let cell = super::Row::cell(row, column);
            let number = match (read(cell, Decimal::Point), read(cell, Decimal::Comma)) {
                _ if cell.is_empty() => return Ok(None),
                (None, None) => {
                    return Err(self.fault(
                        row,
                        column,
                        format!("`{cell}` is not a number; write one, or remove the row"),
                    ));
                }
                (Some(point), Some(comma)) if point != comma => match *decimal {
                    Some(Decimal::Point) => point,
                    Some(Decimal::Comma) => comma,
                    // Where commas separate the cells, a point is the decimal mark.
                    None if self.separator == b',' && cell.contains('.') => point,
                    None => {
                        let cause = format!(
                            "`{cell}` could be {point} or {comma}; write it with another number of decimals, or give `import` --decimal point or comma"
                        );
                        return Err(self.fault(row, column, cause));
                    }
                },
                (Some(number), _) | (None, Some(number)) => number,
            };
            if has_percent && !cell.ends_with('%') && number != 0.0 && number.abs() <= 1.0 {
                let cause = format!(
                    "among percentages, `{cell}` could be {number}% or {}%; add the % sign",
                    100.0 * number
                );
                return Err(self.fault(row, column, cause));
            }
            Ok(Some(number))
        };
        self.rows.iter().map(number).collect()
    }
}
