//! A parameter that takes one of a list of values.

use std::collections::HashSet;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use super::listed;

pub const MAX_CHOICES: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub values: Vec<Value>,
    pub ordered: bool,
}

impl Choice {
    /// Unless `ordered` says otherwise, numbers listed in order are ordered and all else is not.
    pub fn new(values: Vec<Value>, ordered: Option<bool>) -> Result<Self> {
        ensure!(
            (1..=MAX_CHOICES).contains(&values.len()),
            "`values` must list 1 to {MAX_CHOICES} choices, not {}",
            values.len()
        );
        let mut seen = HashSet::new();
        for value in &values {
            ensure!(
                value.is_string() || value.is_number() || value.is_boolean(),
                "`values` holds {value}; a choice is text, a finite number, true or false"
            );
            let spelling = value.as_f64().map_or_else(|| value.to_string(), |number| number.to_string());
            ensure!(seen.insert(spelling), "`values` lists {value} twice; remove one");
        }
        let numbers: Option<Vec<f64>> = values.iter().map(Value::as_f64).collect();
        let sorted = numbers.is_some_and(|numbers| numbers.is_sorted() || numbers.iter().rev().is_sorted());
        Ok(Self { ordered: ordered.unwrap_or(sorted), values })
    }

    pub fn level(&self, value: &Value) -> Result<usize> {
        let close = |level: &Value| match (level.as_f64(), value.as_f64()) {
            (Some(level), Some(value)) => (level - value).abs() <= 1e-9 * level.abs(),
            _ => false,
        };
        let exact = self.values.iter().position(|level| level == value);
        exact
            .or_else(|| self.values.iter().position(close))
            .ok_or_else(|| anyhow!("{value} is not a choice; use one of {}", listed(&self.values)))
    }

    pub fn unit(&self, level: usize) -> f64 {
        level as f64 / (self.values.len() - 1).max(1) as f64
    }
}
