//! A parameter that takes one of a list of levels.

use std::collections::HashMap;

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;

use super::descriptors::{self, Descriptors};
use super::{Given, Level, Number, listed};
use crate::tables::{Numeral, names};

pub const MAX_CHOICES: usize = 10_000;
/// How tables have the level `null`. pandas leaves its cell empty.
const NULLS: [&str; 4] = ["", "null", "none", "nan"];

#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    levels: Vec<Level>,
    positions: HashMap<Level, usize>,
    pub ordered: bool,
    /// Levels that earlier trials may have, and new ones may not.
    pub retired: IndexSet<Level>,
    pub descriptors: Option<Descriptors>,
}

impl Choice {
    /// Unless `ordered` says otherwise, numbers listed in order are ordered and all else is not.
    pub fn new(levels: Vec<Level>, ordered: Option<bool>) -> Result<Self> {
        ensure!(
            (1..=MAX_CHOICES).contains(&levels.len()),
            "`values` must list 1 to {MAX_CHOICES} choices, not {}",
            levels.len()
        );
        let mut positions = HashMap::new();
        for (position, level) in levels.iter().enumerate() {
            let is_new = positions.insert(level.clone(), position).is_none();
            ensure!(is_new, "`values` lists {level} twice; remove one");
        }
        Ok(Self {
            ordered: ordered.unwrap_or_else(|| are_in_order(&levels)),
            levels,
            positions,
            retired: IndexSet::new(),
            descriptors: None,
        })
    }

    /// Descriptors take the place of an order.
    pub fn described(mut self, descriptors: Option<Descriptors>) -> Result<Self> {
        let checked = descriptors.map(|rows| descriptors::checked(rows, &self.levels));
        self.descriptors = checked.transpose()?;
        self.ordered &= self.descriptors.is_none();
        Ok(self)
    }

    /// Checks what only a new definition has to meet: a table can tell its levels apart.
    pub fn vet(&self) -> Result<()> {
        let mut cells = HashMap::new();
        for (_, level) in self.live() {
            let Level::Text(text) = level else { continue };
            let typed = typed_in(text.trim()).filter(|typed| self.is_live(typed));
            if let Some(twin) = typed.or(cells.insert(text.trim(), level).cloned()) {
                bail!("`values` lists {twin} and {level}, which are alike in a table; rename one");
            }
        }
        Ok(())
    }

    pub fn levels(&self) -> &[Level] {
        &self.levels
    }

    /// The levels that are not retired, with their positions.
    pub fn live(&self) -> impl Iterator<Item = (usize, &Level)> {
        let all = self.levels.iter().enumerate();
        all.filter(|(_, level)| !self.retired.contains(*level))
    }

    fn is_live(&self, level: &Level) -> bool {
        self.position(level).is_some() && !self.retired.contains(level)
    }

    pub fn is_numeric(&self) -> bool {
        self.levels.iter().all(|level| level.number().is_some())
    }

    pub fn position(&self, level: &Level) -> Option<usize> {
        self.positions.get(level).copied()
    }

    /// The position of the level that a given value is, or of the only one that it stands for.
    pub fn find(&self, given: &Given) -> Result<usize> {
        if let Some(position) = self.position(&given.value) {
            return Ok(position);
        }
        let is_meant = |&position: &usize| {
            self.levels[position]
                .number()
                .is_some_and(|number| given.stands_for(number))
        };
        let meant: Vec<usize> = (0..self.levels.len()).filter(is_meant).collect();
        match meant[..] {
            [only] => Ok(only),
            [] => bail!(
                "{} is not a choice; use one of {}",
                given.value,
                listed(&self.levels)
            ),
            [first, second, ..] => bail!(
                "{} could be {} or {}; give more digits",
                given.value,
                self.levels[first],
                self.levels[second]
            ),
        }
    }

    /// The level, other than a number, that a table's cell names.
    pub(super) fn named(&self, cell: &str) -> Option<&Level> {
        // `export` puts a quote before text that looks like a formula.
        self.spelt(cell)
            .or_else(|| self.spelt(cell.strip_prefix('\'')?))
            .or_else(|| {
                self.null()
                    .filter(|_| NULLS.contains(&cell.to_lowercase().as_str()))
            })
    }

    pub fn null(&self) -> Option<&Level> {
        Some(&self.levels[self.position(&Level::Null)?])
    }

    fn spelt(&self, cell: &str) -> Option<&Level> {
        if let Some(position) = self.position(&Level::Text(cell.into())) {
            return Some(&self.levels[position]);
        }
        let words = || self.levels.iter().filter(|level| level.number().is_none());
        let lowercase = cell.to_lowercase();
        let mut alike = words().filter(|level| level.text().trim().to_lowercase() == lowercase);
        let only = alike.next().filter(|_| alike.next().is_none())?;
        let text = only.text();
        (text.trim() == cell || names::is_recased(cell, text.trim())).then_some(only)
    }

    pub fn unit(&self, position: usize) -> f64 {
        position as f64 / (self.levels.len() - 1).max(1) as f64
    }

    /// The position of the level nearest to a coordinate.
    pub fn position_at(&self, unit: f64) -> usize {
        let last = self.levels.len() - 1;
        ((unit * last as f64).round() as usize).min(last)
    }

    /// The coordinate of a number between or beyond ordered, numeric levels.
    pub fn interpolate(&self, number: f64) -> Option<f64> {
        if !self.ordered {
            return None;
        }
        let numbers: Vec<f64> = numbers(&self.levels)?
            .into_iter()
            .map(Number::float)
            .collect();
        let last_gap = numbers.len().checked_sub(2)?;
        let share =
            |below: usize| (number - numbers[below]) / (numbers[below + 1] - numbers[below]);
        let below = (0..last_gap)
            .find(|&below| share(below) <= 1.0)
            .unwrap_or(last_gap);
        let unit = self.unit(below) + share(below).clamp(-1.0, 2.0) * self.unit(1);
        unit.is_finite().then_some(unit)
    }
}

fn numbers(levels: &[Level]) -> Option<Vec<Number>> {
    levels.iter().map(Level::number).collect()
}

pub(super) fn are_in_order(levels: &[Level]) -> bool {
    numbers(levels).is_some_and(|numbers| numbers.is_sorted() || numbers.iter().rev().is_sorted())
}

/// The number or the flag that this text would be in a cell.
pub(super) fn typed_in(text: &str) -> Option<Level> {
    let number = Numeral::parse(text).map(|numeral| Level::Number(numeral.into()));
    let flag = || text.to_lowercase().parse().ok().map(Level::Flag);
    number
        .or_else(flag)
        .or((text == "null").then_some(Level::Null))
}
