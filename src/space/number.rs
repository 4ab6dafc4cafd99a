//! A number that is exact while it is whole, and that equals another by its value: 7 is 7.0.

use std::cmp::Ordering;
use std::hash::{Hash, Hasher};
use std::ops::{Add, Div, Mul, Neg};

use serde_json::Value;

use crate::tables::Numeral;

/// A float up to here converts to an `i128` exactly.
const LARGEST_WHOLE: f64 = 1e30;

/// The variant is only its spelling, which a job's command may depend on.
#[derive(Clone, Copy, Debug)]
pub enum Number {
    Whole(i128),
    Real(f64),
}

#[cold]
#[inline(never)]
fn wide(whole: i128) -> f64 {
    whole as f64
}

impl Number {
    pub const ZERO: Self = Self::Whole(0);
    pub const ONE: Self = Self::Whole(1);

    pub fn float(self) -> f64 {
        match self {
            // From 128 bits it takes a call, which a thousand rules would make for every trial.
            Self::Whole(whole) => {
                i64::try_from(whole).map_or_else(|_| wide(whole), |small| small as f64)
            }
            Self::Real(real) => real,
        }
    }

    /// Its exact value if that is whole, however it is spelt.
    pub fn whole(self) -> Option<i128> {
        match self {
            Self::Whole(whole) => Some(whole),
            Self::Real(real) if real.fract() == 0.0 && real.abs() < LARGEST_WHOLE => {
                Some(real as i128)
            }
            Self::Real(_) => None,
        }
    }

    fn combine(
        self,
        other: Self,
        exact: fn(i128, i128) -> Option<i128>,
        near: fn(f64, f64) -> f64,
    ) -> Self {
        let wholes = self.whole().zip(other.whole());
        match wholes.and_then(|(left, right)| exact(left, right)) {
            Some(whole) => Self::Whole(whole),
            None => Self::Real(near(self.float(), other.float())),
        }
    }
}

impl Add for Number {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        self.combine(other, i128::checked_add, f64::add)
    }
}

impl Mul for Number {
    type Output = Self;

    fn mul(self, other: Self) -> Self {
        self.combine(other, i128::checked_mul, f64::mul)
    }
}

impl Div for Number {
    type Output = Self;

    fn div(self, other: Self) -> Self {
        let exact = |left: i128, right| left.checked_div(right).filter(|_| left % right == 0);
        self.combine(other, exact, f64::div)
    }
}

impl Neg for Number {
    type Output = Self;

    fn neg(self) -> Self {
        self * Self::Whole(-1)
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        match self.whole().zip(other.whole()) {
            Some((left, right)) => left.partial_cmp(&right),
            None => self.float().partial_cmp(&other.float()),
        }
    }
}

impl PartialEq for Number {
    fn eq(&self, other: &Self) -> bool {
        self.partial_cmp(other) == Some(Ordering::Equal)
    }
}

/// A setting is always finite.
impl Eq for Number {}

impl Hash for Number {
    fn hash<H: Hasher>(&self, hasher: &mut H) {
        // Adding zero turns -0.0 into 0.0.
        (self.float() + 0.0).to_bits().hash(hasher);
    }
}

impl From<&serde_json::Number> for Number {
    fn from(number: &serde_json::Number) -> Self {
        match number.as_i128() {
            Some(whole) => Self::Whole(whole),
            None => Self::Real(number.as_f64().expect("a number is whole or a float")),
        }
    }
}

impl From<Numeral> for Number {
    fn from(numeral: Numeral) -> Self {
        numeral.whole.map_or(Self::Real(numeral.value), Self::Whole)
    }
}

impl From<Number> for Value {
    fn from(number: Number) -> Self {
        let whole = match number {
            Number::Whole(whole) => serde_json::Number::from_i128(whole),
            Number::Real(_) => None,
        };
        whole.map_or_else(|| number.float().into(), Self::Number)
    }
}

impl std::fmt::Display for Number {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        Value::from(*self).fmt(formatter)
    }
}
