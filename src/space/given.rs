//! A value from outside, and which exact numbers it may stand for after being rounded on its way.

use anyhow::Result;
use serde_json::Value;

use super::{Level, Number};
use crate::tables::Numeral;

/// The residue of a few operations on 64-bit floats, as a share of the value.
pub(super) const RESIDUE: f64 = 1e-9;
/// The same on 32-bit floats.
pub(super) const SINGLE_PRECISION: f64 = 2.0 * f32::EPSILON as f64;
/// Whole numbers are exact up to here, as in JSON.
const LARGEST_EXACT: f64 = u64::MAX as f64;
/// A program or a person means what they write, unless it is as long as a rounded 33.33.
const ROUNDED_IN_JSON: usize = 4;

/// What a number becomes on its way through a 32-bit float.
pub fn widened(value: f64) -> f64 {
    f64::from(value as f32)
}

#[derive(Clone, Debug)]
pub struct Given {
    pub value: Level,
    /// How it was written. A table says so, and for JSON it is worked out on demand.
    cell: Option<Numeral>,
}

impl From<Level> for Given {
    fn from(value: Level) -> Self {
        Self { value, cell: None }
    }
}

impl From<Numeral> for Given {
    fn from(numeral: Numeral) -> Self {
        Self {
            value: Level::Number(numeral.into()),
            cell: Some(numeral),
        }
    }
}

impl Given {
    pub fn from_json(value: &Value) -> Result<Self> {
        Level::try_from(value).map(Self::from)
    }

    /// The same, with its digits counted once for many comparisons.
    pub(super) fn with_digits(self) -> Self {
        Self {
            cell: self.numeral(),
            ..self
        }
    }

    /// Its digits, if it may have been rounded to them.
    pub(super) fn numeral(&self) -> Option<Numeral> {
        self.cell.or_else(|| {
            let number = self
                .value
                .number()
                .filter(|number| number.whole().is_none())?;
            let numeral = Numeral::parse(&format!("{:e}", number.float()))?;
            (numeral.digits.count >= ROUNDED_IN_JSON).then_some(numeral)
        })
    }

    /// Whether it is `exact`, or what a spreadsheet or a 32-bit float would make of that.
    pub fn stands_for(&self, exact: Number) -> bool {
        let Some(number) = self.value.number() else {
            return false;
        };
        let size = exact.float().abs();
        let gap = (number.float() - exact.float()).abs();
        if exact.whole().is_some() && size <= LARGEST_EXACT {
            // The next whole number may be another level, such as the next lot.
            let is_residue = number.whole().is_none() && gap <= (RESIDUE * size).min(1e-3);
            return number == exact || is_residue;
        }
        // 0.3 is a setting of its own beside 0.25, and so is 33 beside 33.3.
        let is_long = |numeral: &Numeral| {
            let has_decimals = numeral.digits.half_place < 0.5;
            numeral.digits.count >= if has_decimals { 2 } else { 3 }
        };
        gap <= SINGLE_PRECISION * size
            || self
                .numeral()
                .filter(is_long)
                .is_some_and(|numeral| numeral.is_rounded(exact.float()))
    }
}
