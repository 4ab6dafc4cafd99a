//! A numeric parameter: continuous, integer or stepped, on a linear or logarithmic scale.

use anyhow::{Result, bail, ensure};

use super::Number;
use super::given::{Given, RESIDUE, SINGLE_PRECISION, widened};

/// Squares of numbers up to here are finite.
const LARGEST: f64 = 1e150;
/// A width below this leaves too few floats for a proposal's digits.
const NARROWEST: f64 = 1e-290;
/// Rounding never moves a value by more than this share of its range.
const BLUR_LIMIT: f64 = 1e-3;
/// Integers up to here are exact as floats, with room for arithmetic.
const MAX_INTEGER: f64 = 1e15;
const MAX_STEPS: f64 = 1e12;
/// A value this close to a step, as a share of the step, is that step.
const STEP_TOLERANCE: f64 = 1e-6;
/// Proposals carry this many digits of the range: finer than any instrument, short enough to type.
pub const DIGITS: i32 = 6;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Range {
    pub lower: f64,
    pub upper: f64,
    pub step: Option<f64>,
    pub integer: bool,
    pub log: bool,
    /// How many digits of the range a proposal carries.
    pub digits: i32,
}

impl Range {
    pub fn new(
        lower: f64,
        upper: f64,
        step: Option<f64>,
        integer: bool,
        log: bool,
    ) -> Result<Self> {
        ensure!(
            lower.abs() < LARGEST && upper.abs() < LARGEST,
            "`lower` and `upper` must be finite numbers between -1e150 and 1e150"
        );
        ensure!(
            lower < upper,
            "`lower` ({lower}) must be below `upper` ({upper}); for a constant, use a choice with one value"
        );
        ensure!(
            !log || lower > 0.0,
            "`log_scale` needs a `lower` above 0, not {lower}"
        );
        let step = step.or(integer.then_some(1.0));
        if let Some(step) = step {
            let width = upper - lower;
            ensure!(
                step > 0.0 && step <= width * (1.0 + STEP_TOLERANCE),
                "`step` ({step}) must be above 0 and at most upper - lower ({width})"
            );
            ensure!(
                integer || lower.abs().max(upper.abs()) / step <= MAX_STEPS,
                "`step` ({step}) is too fine for this range; leave it out"
            );
            let whole = |x: f64| x.fract() == 0.0 && x.abs() <= MAX_INTEGER;
            ensure!(
                !integer || [lower, upper, step].into_iter().all(whole),
                "`type = \"int\"` needs whole numbers up to 1e15 in `lower`, `upper` and `step`"
            );
        }
        Ok(Self {
            lower,
            upper,
            step,
            integer,
            log,
            digits: DIGITS,
        })
    }

    /// Checks what only a new definition has to meet.
    pub fn vet(&self) -> Result<()> {
        let width = self.upper - self.lower;
        ensure!(
            width >= NARROWEST && (!self.log || self.lower >= NARROWEST),
            "the range is too small to compute with; use a smaller unit, so that it is above {NARROWEST:e}"
        );
        ensure!(
            self.integer || self.magnitude() / width <= MAX_STEPS,
            "`lower` and `upper` agree in more than 12 digits; use the offset from `lower` as the parameter"
        );
        Ok(())
    }

    fn magnitude(&self) -> f64 {
        self.lower.abs().max(self.upper.abs())
    }

    pub fn unit(&self, value: f64) -> f64 {
        if self.log {
            log_ratio(value, self.lower) / log_ratio(self.upper, self.lower)
        } else {
            (value - self.lower) / (self.upper - self.lower)
        }
    }

    /// The inverse of `unit`, before any rounding.
    pub fn value(&self, unit: f64) -> f64 {
        let ratio = self.upper / self.lower;
        if !self.log {
            self.lower + (self.upper - self.lower) * unit
        } else if ratio.is_finite() {
            self.lower * ratio.powf(unit)
        } else {
            (self.lower.ln() + unit * log_ratio(self.upper, self.lower)).exp()
        }
    }

    /// The nearest step, or without steps the value at the precision of a proposal.
    pub fn round(&self, value: f64) -> f64 {
        match self.step {
            Some(step) => self.on_step(((value - self.lower) / step).round(), step),
            None => {
                let width = self.upper - self.lower;
                to_digits(
                    value,
                    if self.log { value.min(width) } else { width },
                    self.digits,
                )
            }
        }
    }

    /// The outermost steps inside an interval, which cross if it holds none.
    pub fn inward(&self, lower: f64, upper: f64) -> (f64, f64) {
        let (lower, upper) = (lower.max(self.lower), upper.min(self.upper));
        let Some(step) = self.step else {
            return (lower, upper);
        };
        // Among whole numbers, a millionth of a large step could be another number.
        let tolerance = if self.integer {
            STEP_TOLERANCE / step
        } else {
            STEP_TOLERANCE
        };
        let first = ((lower - self.lower) / step - tolerance).ceil();
        let last = ((upper - self.lower) / step + tolerance).floor();
        (
            self.on_step(first, step),
            self.on_step(last, step).min(self.upper),
        )
    }

    fn on_step(&self, index: f64, step: f64) -> f64 {
        let value = self.lower + index * step;
        // Fourteen digits drop the binary residue that would print 0.3 as 0.30000000000000004.
        let magnitude = self.lower.abs().max(value.abs()).max(step);
        if self.integer {
            value
        } else {
            to_digits(value, magnitude, 14).max(self.lower)
        }
    }

    /// The valid value that a given one stands for.
    pub fn canonical(&self, given: &Given) -> Result<Number> {
        let Self { lower, upper, .. } = *self;
        let Some(number) = given.value.number() else {
            bail!(
                "{} is not a number; give one from {lower} to {upper}, without quotes",
                given.value
            );
        };
        let value = number.float();
        let nearest = match self.step {
            Some(_) => self
                .round(value.clamp(lower, upper))
                .min(self.inward(lower, upper).1),
            None => {
                let widened_end = [lower, upper]
                    .into_iter()
                    .find(|&end| widened(end) == value);
                let end = widened_end.filter(|&end| self.is_blurred(value, end));
                end.unwrap_or(value.clamp(lower, upper)) + 0.0
            }
        };
        if value == nearest || self.stands_for(given, nearest) {
            return Ok(self.number(nearest));
        }
        match self.step {
            Some(step) if (lower..=upper).contains(&value) => {
                bail!("{value} is not on a step of {step} from {lower}; the nearest is {nearest}")
            }
            _ => bail!("{value} is outside the space; give a value from {lower} to {upper}"),
        }
    }

    /// A value that was run already, which may be any number on the range's scale.
    pub fn recorded(&self, given: &Given) -> Result<Number> {
        self.canonical(given).or_else(|error| {
            let is_usable = |number: &Number| {
                number.float().abs() < LARGEST && (!self.log || number.float() > 0.0)
            };
            let number = given.value.number().filter(is_usable).ok_or(error)?;
            Ok(match number.whole() {
                Some(whole) if self.integer && number.float().abs() <= MAX_INTEGER => {
                    Number::Whole(whole)
                }
                _ => Number::Real(number.float()),
            })
        })
    }

    /// Whether a given value is `exact`, but for rounding.
    pub fn stands_for(&self, given: &Given, exact: f64) -> bool {
        let Some(number) = given.value.number() else {
            return false;
        };
        if self.integer && number.whole().is_some() {
            return number.float() == exact;
        }
        let is_among_steps = |step| {
            let numeral = given.numeral();
            numeral.is_some_and(|numeral| numeral.digits.half_place > 0.6 * step)
        };
        let is_rounded = || {
            let gap = (number.float() - exact).abs();
            // Coarse digits cannot tell which of several steps was meant.
            given.stands_for(Number::Real(exact))
                && !self.step.is_some_and(is_among_steps)
                && gap <= 10.0 * BLUR_LIMIT * (self.upper - self.lower)
        };
        self.is_blurred(number.float(), exact) || is_rounded()
    }

    /// Whether two values differ by no more than the arithmetic of a user's script explains.
    pub(super) fn is_blurred(&self, value: f64, exact: f64) -> bool {
        let width = self.upper - self.lower;
        let scale = if self.log { exact.min(width) } else { width };
        let residue = match self.step {
            Some(step) => STEP_TOLERANCE * step.min(scale),
            None => RESIDUE * scale,
        };
        let limit = self.step.map_or(BLUR_LIMIT * scale, |step| 0.1 * step);
        let single = (SINGLE_PRECISION * exact.abs()).min(limit);
        (value - exact).abs() <= residue.max(single)
    }

    pub fn number(&self, value: f64) -> Number {
        if self.integer {
            Number::Whole(value as i128)
        } else {
            Number::Real(value)
        }
    }
}

/// ln(value / base), also where that ratio overflows.
fn log_ratio(value: f64, base: f64) -> f64 {
    let ratio = value / base;
    if ratio.is_normal() {
        ratio.ln()
    } else {
        value.ln() - base.ln()
    }
}

/// Rounds to `digits` decimal places after the leading digit of `magnitude`.
pub(super) fn to_digits(value: f64, magnitude: f64, digits: i32) -> f64 {
    /// Higher powers of ten are not exact as floats.
    const EXACT_POWERS: i32 = 22;
    if !magnitude.is_normal() {
        return value + 0.0;
    }
    let places = digits - magnitude.abs().log10().floor() as i32;
    let power = 10_f64.powi(places.abs());
    let rounded = if places.abs() > EXACT_POWERS {
        let mantissa = value * 10_f64.powi(places / 2) * 10_f64.powi(places - places / 2);
        format!("{}e{}", mantissa.round(), -places)
            .parse()
            .unwrap_or(value)
    } else if places >= 0 {
        (value * power).round() / power
    } else {
        (value / power).round() * power
    };
    // Adding zero turns -0.0 into 0.0.
    rounded + 0.0
}
