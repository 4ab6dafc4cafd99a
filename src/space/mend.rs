//! Puts a mixture back together whose parts were rounded, as 33.33 three times is 100.

use super::given::SINGLE_PRECISION;
use super::linear::{Polytope, Row};
use super::range::to_digits;
use super::rules::Linear;
use super::{Given, Number, Parameter, Rule, Setting, Space};

/// No part moves by more than this share of its mixture, however few digits it has.
const FARTHEST: f64 = 0.005;
/// A part with so many digits shows its own precision. A shorter one, such as 50 beside 16.67,
/// has only lost its zeros.
const TELLING_DIGITS: usize = 3;
/// As many as a proposal under rules has.
const DIGITS: i32 = 12;

/// The nearest settings that meet the rules, if these break one by no more than rounding explains.
/// `givens` are what the settings were read from.
pub(super) fn mended(
    space: &Space,
    rules: &[&Rule],
    settings: &[Setting],
    givens: &[Option<Given>],
) -> Option<Vec<Setting>> {
    let broken = rules.iter().filter(|rule| !rule.holds(settings));
    let broken: Vec<&Linear> = broken.map(|rule| rule.linear()).collect::<Option<_>>()?;
    if broken.is_empty() {
        return None;
    }
    let values: Vec<f64> = settings
        .iter()
        .map(|setting| setting.number().map_or(0.0, Number::float))
        .collect();
    let mut limits: Vec<(f64, f64)> = values.iter().map(|&value| (value, value)).collect();
    for linear in broken {
        for (axis, leeway) in leeways(linear, &values, givens) {
            if let Parameter::Range(range) = space.parameter(axis)
                && !range.integer
                && (range.lower..=range.upper).contains(&values[axis])
            {
                let value = values[axis];
                limits[axis] = (
                    (value - leeway).max(range.lower),
                    (value + leeway).min(range.upper),
                );
            }
        }
    }

    let is_active = |axis: usize| settings[axis].is_active();
    let linears = rules
        .iter()
        .filter_map(|rule| rule.linear())
        .filter(|linear| linear.applies(is_active));
    let polytope = Polytope::new(
        limits,
        linears
            .map(|linear| Row::new(linear, |axis| axis))
            .collect(),
    );
    let mut mended = settings.to_vec();
    for (axis, value) in polytope.project(&values).into_iter().enumerate() {
        if value != values[axis] {
            mended[axis] = Setting::Number(Number::Real(to_digits(value, value, DIGITS)));
        }
    }
    rules
        .iter()
        .all(|rule| rule.holds(&mended))
        .then_some(mended)
}

/// How far each part of a rule may lie from its value. One that is zero is absent, and stays so.
fn leeways(linear: &Linear, values: &[f64], givens: &[Option<Given>]) -> Vec<(usize, f64)> {
    let parts = || linear.terms.iter().filter(|term| values[term.axis] != 0.0);
    let size: f64 = parts()
        .map(|term| (term.factor.float() * values[term.axis]).abs())
        .sum();
    let digits = |axis: usize| Some(givens[axis].as_ref()?.numeral()?.digits);
    let finest = parts()
        .filter_map(|term| digits(term.axis))
        .map(|digits| digits.half_place)
        .reduce(f64::min);
    // Whole numbers above a mere limit are likelier to be above it than to be rounded.
    let finest = finest.filter(|&half_place| half_place < 0.5 || linear.is_equality());
    let leeway = |axis: usize, factor: f64| {
        let own =
            digits(axis).filter(|digits| digits.count >= TELLING_DIGITS && digits.half_place < 0.5);
        let rounding = own
            .map(|digits| digits.half_place)
            .or(finest)
            .unwrap_or(0.0);
        let single = SINGLE_PRECISION * values[axis].abs();
        rounding.min(FARTHEST * size / factor.abs()).max(single)
    };
    parts()
        .map(|term| (term.axis, leeway(term.axis, term.factor.float())))
        .collect()
}
