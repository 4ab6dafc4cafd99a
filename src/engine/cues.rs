//! What the way in which a space is written says about the problem, before any result.

use crate::space::{Parameter, Space};

/// A range whose upper end is further from its lower one than this factor starts at next to nothing.
const AMOUNT_RATIO: f64 = 200.0;
/// With this share of its ranges on a log scale, a space counts as wholly wide.
const WIDE_SHARE: f64 = 0.4;

/// The upper end over the lower one, for a range of positive numbers on a linear scale.
pub fn ratio(parameter: &Parameter) -> Option<f64> {
    match parameter {
        Parameter::Range(range) if !range.log && range.lower > 0.0 => {
            Some(range.upper / range.lower)
        }
        _ => None,
    }
}

/// Whether it looks like so much of something: time, heat, catalyst, layers. People cut such a
/// range off at what they can afford, so its upper end is the best one more often than its lower.
pub fn is_amount(parameter: &Parameter) -> bool {
    ratio(parameter).is_some_and(|ratio| ratio <= AMOUNT_RATIO)
}

/// From 0 to 1. Ranges on log scales are drawn to cover all that is possible, and not around a
/// guess. In such a space the middle is nothing special, and the best often lies at an end.
pub fn wideness(space: &Space) -> f64 {
    let is_log = |axis| match space.parameter(axis) {
        Parameter::Range(range) => Some(range.log),
        Parameter::Choice(_) => None,
    };
    let ranges: Vec<bool> = space.axes().filter_map(is_log).collect();
    let logs = ranges.iter().filter(|&&is_log| is_log).count();
    (logs as f64 / ranges.len().max(1) as f64 / WIDE_SHARE).min(1.0)
}

#[test]
fn a_space_is_as_wide_as_its_ranges_are_on_log_scales() {
    let with_logs = |logs: usize| {
        let range = |axis: usize| {
            let range = serde_json::json!({"kind": "range", "lower": 1, "upper": 9, "log_scale": axis < logs});
            (format!("x{axis}"), range)
        };
        wideness(&serde_json::from_value((0..5).map(range).collect()).unwrap())
    };
    assert_eq!([0, 1, 2, 5].map(with_logs), [0.0, 0.5, 1.0, 1.0]);
}
