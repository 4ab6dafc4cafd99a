//! A parameter that takes one of a list of values.

use std::collections::HashSet;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use super::descriptors::{self, Descriptors};
use super::listed;

pub const MAX_CHOICES: usize = 10_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub values: Vec<Value>,
    pub ordered: bool,
    /// Values that earlier trials may have, and new ones may not.
    pub retired: Vec<Value>,
    pub descriptors: Option<Descriptors>,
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
            let spelling = value
                .as_f64()
                .map_or_else(|| value.to_string(), |number| number.to_string());
            ensure!(
                seen.insert(spelling),
                "`values` lists {value} twice; remove one"
            );
        }
        let numbers: Option<Vec<f64>> = values.iter().map(Value::as_f64).collect();
        let sorted =
            numbers.is_some_and(|numbers| numbers.is_sorted() || numbers.iter().rev().is_sorted());
        Ok(Self {
            ordered: ordered.unwrap_or(sorted),
            values,
            retired: Vec::new(),
            descriptors: None,
        })
    }

    /// Descriptors take the place of an order.
    pub fn described(self, descriptors: Option<Descriptors>) -> Result<Self> {
        descriptors
            .iter()
            .try_for_each(|descriptors| descriptors::check(descriptors, &self.values))?;
        Ok(Self {
            ordered: self.ordered && descriptors.is_none(),
            descriptors,
            ..self
        })
    }

    /// The coordinate of a number between or beyond ordered, numeric levels.
    pub fn interpolate(&self, number: f64) -> Option<f64> {
        let numbers: Vec<f64> = self
            .values
            .iter()
            .map(Value::as_f64)
            .collect::<Option<_>>()
            .filter(|_| self.ordered)?;
        let share =
            |level: usize| (number - numbers[level]) / (numbers[level + 1] - numbers[level]);
        let below = (0..numbers.len() - 1)
            .find(|&level| share(level) <= 1.0)
            .or(numbers.len().checked_sub(2))?;
        Some(self.unit(below) + share(below).clamp(-1.0, 2.0) * self.unit(1))
    }

    pub fn level(&self, value: &Value) -> Result<usize> {
        let close = |level: &Value| match (level.as_f64(), value.as_f64()) {
            (Some(level), Some(value)) => (level - value).abs() <= 1e-9 * level.abs(),
            _ => false,
        };
        let exact = self.values.iter().position(|level| level == value);
        exact
            .or_else(|| self.values.iter().position(close))
            .ok_or_else(|| {
                anyhow!(
                    "{value} is not a choice; use one of {}",
                    listed(&self.values)
                )
            })
    }

    pub fn unit(&self, level: usize) -> f64 {
        level as f64 / (self.values.len() - 1).max(1) as f64
    }
}
