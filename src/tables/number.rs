//! Numbers as spreadsheets write them: decimal commas, grouped thousands and percent signs.

use anyhow::Result;
use serde::Deserialize;

use super::{Row, Table};

/// A hair over, since a tie such as 0.125 written as 0.13 lies on the limit but for binary rounding.
const HALF: f64 = 0.500_001;
/// What spreadsheets and other optimizers write where nothing was measured. `n.d.` is not among
/// them, since it may mean that none was detected.
const MISSING: [&str; 9] = [
    "", "pending", "na", "n/a", "#n/a", "<na>", "nan", "-nan", "null",
];

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Decimal {
    Point,
    Comma,
}

/// A table's decimal mark, and how it is known.
#[derive(Clone, Copy)]
pub(super) enum Mark {
    Stated(Decimal),
    Shown(Decimal),
}

/// A number, and how finely it was written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numeral {
    pub value: f64,
    /// Its exact value, if it was written as a whole number that JSON could hold.
    pub whole: Option<i128>,
    pub digits: Digits,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Digits {
    /// From the first that is not zero.
    pub count: usize,
    /// Half a unit of the last: how far a value that was rounded to it may lie.
    pub half_place: f64,
}

impl Numeral {
    /// Reads a finite number as a program writes it.
    pub fn parse(text: &str) -> Option<Self> {
        let value = text.parse().ok().filter(|value: &f64| value.is_finite())?;
        let (mantissa, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let places = mantissa
            .split_once('.')
            .map_or(0, |(_, fraction)| fraction.len());
        let last_place = exponent.parse::<f64>().ok()? - places as f64;
        let digits = mantissa.bytes().filter(u8::is_ascii_digit);
        let fits = |whole: &i128| (i64::MIN.into()..=u64::MAX.into()).contains(whole);
        Some(Self {
            value,
            whole: text
                .parse()
                .ok()
                .or_else(|| large_whole(mantissa, last_place))
                .filter(fits),
            digits: Digits {
                count: digits.skip_while(|&digit| digit == b'0').count(),
                half_place: HALF * 10_f64.powi(last_place as i32),
            },
        })
    }

    /// Whether `exact` would be written so, with as many digits.
    pub fn is_rounded(&self, exact: f64) -> bool {
        (self.value - exact).abs() <= self.digits.half_place
    }
}

/// A whole number that a float would round, written in full but with a point or an exponent.
fn large_whole(mantissa: &str, last_place: f64) -> Option<i128> {
    if mantissa.len() <= f64::DIGITS as usize || last_place > 0.0 {
        return None;
    }
    let digits: i128 = mantissa.replace('.', "").parse().ok()?;
    let power = 10_i128.checked_pow(-last_place as u32)?;
    let whole = digits / power;
    (digits % power == 0 && whole.abs() >= 1 << f64::MANTISSA_DIGITS).then_some(whole)
}

/// The cell's value if `decimal` is the decimal mark, and the other mark groups thousands.
fn read(cell: &str, decimal: Decimal) -> Option<Numeral> {
    let (mark, group) = match decimal {
        Decimal::Point => ('.', ','),
        Decimal::Comma => (',', '.'),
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
    if groups.len() > 1 && !are_thousands(&groups) {
        return None;
    }
    let mut plain = groups.concat();
    if cell.contains(mark) {
        plain.extend([".", fraction]);
    }
    Numeral::parse(&plain)
}

fn are_thousands(groups: &[&str]) -> bool {
    let leading = groups[0].trim_start_matches(['-', '+']);
    let is_triple =
        |group: &&str| group.len() == 3 && group.bytes().all(|byte| byte.is_ascii_digit());
    (1..=3).contains(&leading.len())
        && !leading.starts_with('0')
        && groups[1..].iter().all(is_triple)
}

pub fn is_number(cell: &str) -> bool {
    read(cell, Decimal::Point)
        .or_else(|| read(cell, Decimal::Comma))
        .is_some()
}

/// Whether a cell says that nothing was measured.
pub fn is_missing(cell: &str) -> bool {
    MISSING.iter().any(|word| cell.eq_ignore_ascii_case(word))
}

/// The one mark that the cells which can be read only one way agree on.
fn shown_mark<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Decimal> {
    let mark = |cell| match (read(cell, Decimal::Point), read(cell, Decimal::Comma)) {
        (Some(_), None) => Some(Decimal::Point),
        (None, Some(_)) => Some(Decimal::Comma),
        _ => None,
    };
    let mut marks = cells
        .filter(|cell| cell.contains(['.', ',']))
        .filter_map(mark);
    let first = marks.next()?;
    marks.all(|mark| mark == first).then_some(first)
}

/// One column, read as numbers.
pub struct Numbers<'a> {
    table: &'a Table,
    pub column: usize,
    /// Only a cell such as 1,234 needs to know the mark, so it is looked for on demand.
    own_mark: std::cell::OnceCell<Option<Decimal>>,
    has_percent: bool,
}

impl Table {
    /// Settles the decimal mark of the columns that do not show their own: it is the one that the
    /// user `stated`, or that the `numeric` columns show. No other column has a say.
    pub fn settle_decimal(&mut self, stated: Option<Decimal>, numeric: &[usize]) {
        let cells = || {
            let rows = self.rows.iter();
            rows.flat_map(|row| numeric.iter().map(|&column| row.cell(column)))
        };
        self.decimal = match stated {
            Some(decimal) => Some(Mark::Stated(decimal)),
            None if cells().any(may_be_grouped) => shown_mark(cells()).map(Mark::Shown),
            None => None,
        };
    }

    pub fn numbers(&self, column: usize) -> Numbers<'_> {
        Numbers {
            table: self,
            column,
            own_mark: Default::default(),
            has_percent: self.rows.iter().any(|row| row.cell(column).ends_with('%')),
        }
    }
}

/// A quick test that every cell with two readings passes.
fn may_be_grouped(cell: &str) -> bool {
    let after_mark = cell.rsplit_once(['.', ',']).map(|(_, after)| after);
    after_mark.is_some_and(|after| after.bytes().filter(u8::is_ascii_digit).count() == 3)
}

impl Numbers<'_> {
    /// A row's number, or `None` if it has [none](is_missing). `85%` is 85.
    pub fn read(&self, row: &Row) -> Result<Option<Numeral>> {
        let cell = row.cell(self.column);
        if is_missing(cell) {
            return Ok(None);
        }
        let fault = |cause: String| self.table.fault(row, self.column, cause);
        let numeral = match (read(cell, Decimal::Point), read(cell, Decimal::Comma)) {
            (None, None) => {
                return Err(fault(format!(
                    "`{cell}` is not a number; write one, or remove the row"
                )));
            }
            (Some(point), Some(comma)) if point.value != comma.value => match self.mark_of(cell) {
                Some(Decimal::Point) => point,
                Some(Decimal::Comma) => comma,
                None => {
                    return Err(fault(format!(
                        "`{cell}` could be {} or {}; write it with another number of decimals, or give `import` --decimal point or comma",
                        point.value, comma.value
                    )));
                }
            },
            (Some(numeral), _) | (None, Some(numeral)) => numeral,
        };
        let number = numeral.value;
        if self.has_percent && !cell.ends_with('%') && number != 0.0 && number.abs() <= 1.0 {
            return Err(fault(format!(
                "among percentages, `{cell}` could be {number}% or {}%; add the % sign",
                100.0 * number
            )));
        }
        Ok(Some(numeral))
    }

    pub fn value(&self, row: &Row) -> Result<Option<f64>> {
        Ok(self.read(row)?.map(|numeral| numeral.value))
    }

    /// The decimal mark for a cell that has two readings.
    fn mark_of(&self, cell: &str) -> Option<Decimal> {
        let of_the_table = match self.table.decimal {
            Some(Mark::Stated(decimal)) => return Some(decimal),
            Some(Mark::Shown(decimal)) => Some(decimal),
            None => None,
        };
        let cells = self.table.rows.iter().map(|row| row.cell(self.column));
        let shown = self
            .own_mark
            .get_or_init(|| shown_mark(cells))
            .or(of_the_table);
        if self.table.separator != b',' || !cell.contains('.') {
            return shown;
        }
        // Where commas separate the cells, a point is the decimal mark. A cell that says
        // otherwise may be a list or a slip, so it leaves the matter open.
        (shown != Some(Decimal::Comma)).then_some(Decimal::Point)
    }
}
