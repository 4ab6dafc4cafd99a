//! A numeric parameter: continuous, integer or stepped, on a linear or logarithmic scale.

use anyhow::{Result, bail, ensure};
use serde_json::Value;

/// Integers up to here are exact as floats, with room for arithmetic.
const MAX_INTEGER: f64 = 1e15;
const MAX_STEPS: f64 = 1e12;
/// A value this close to a step, as a share of the step, is that step.
const STEP_TOLERANCE: f64 = 1e-6;
/// Proposals carry this many digits of the range: finer than any instrument, short enough to type.
pub const DIGITS: i32 = 6;

#[derive(Clone, Debug, PartialEq)]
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
            lower.abs() < 1e150 && upper.abs() < 1e150,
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

    pub fn unit(&self, value: f64) -> f64 {
        if self.log {
            (value / self.lower).ln() / (self.upper / self.lower).ln()
        } else {
            (value - self.lower) / (self.upper - self.lower)
        }
    }

    /// The inverse of `unit`, before any rounding.
    pub fn value(&self, unit: f64) -> f64 {
        if self.log {
            self.lower * (self.upper / self.lower).powf(unit)
        } else {
            self.lower + (self.upper - self.lower) * unit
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
        let first = ((lower - self.lower) / step - STEP_TOLERANCE).ceil();
        let last = ((upper - self.lower) / step + STEP_TOLERANCE).floor();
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

    pub fn canonical(&self, value: &Value) -> Result<f64> {
        let Self { lower, upper, .. } = *self;
        let Some(number) = value.as_f64() else {
            bail!("{value} is not a number; give one from {lower} to {upper}, without quotes");
        };
        let slack = self
            .step
            .map_or(1e-9 * (upper - lower), |step| STEP_TOLERANCE * step);
        let slack = if self.log {
            slack.min(1e-9 * lower)
        } else {
            slack
        };
        ensure!(
            (lower - slack..=upper + slack).contains(&number),
            "{number} is outside the space; give a value from {lower} to {upper}"
        );
        let Some(step) = self.step else {
            return Ok(number.clamp(lower, upper) + 0.0);
        };
        let nearest = self.round(number).min(self.inward(lower, upper).1);
        ensure!(
            (number - nearest).abs() <= STEP_TOLERANCE * step + 1e-14 * number.abs(),
            "{number} is not on a step of {step} from {lower}; the nearest is {nearest}"
        );
        Ok(nearest)
    }

    pub fn json(&self, value: f64) -> Value {
        if self.integer {
            Value::from(value as i64)
        } else {
            Value::from(value)
        }
    }
}

/// Rounds to `digits` decimal places after the leading digit of `magnitude`.
fn to_digits(value: f64, magnitude: f64, digits: i32) -> f64 {
    let places = digits - magnitude.log10().floor() as i32;
    let power = 10_f64.powi(places.abs().min(300));
    let rounded = if places >= 0 {
        (value * power).round() / power
    } else {
        (value / power).round() * power
    };
    // Adding zero turns -0.0 into 0.0.
    rounded + 0.0
}
