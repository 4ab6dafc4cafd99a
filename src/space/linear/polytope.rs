//! Linear rules within a box, without steps, and the nearest point that meets them.
//!
//! Values are in user units. Distances are measured in each variable's width, and each row is
//! scaled to match, so that neither units nor extreme magnitudes matter.

use std::sync::Arc;

use crate::space::rules::{Linear, Relation};

/// Two rows settle in a few rounds. Many that are nearly parallel may never, so there is a limit.
const ROUNDS: usize = 200;
/// A round that moves a point by less than this share of the widths is the last.
const SETTLED: f64 = 1e-13;

/// lower ≤ Σ factor · variable ≤ upper
#[derive(Clone, Debug)]
pub struct Row {
    /// Each variable, with its factor.
    pub terms: Vec<(usize, f64)>,
    pub lower: f64,
    pub upper: f64,
}

impl Row {
    /// `variable` numbers the axes.
    pub fn new(linear: &Linear, variable: impl Fn(usize) -> usize) -> Self {
        let terms = linear
            .terms
            .iter()
            .map(|term| (variable(term.axis), term.factor.float()));
        let limit = linear.limit.float();
        let (lower, upper) = match linear.relation {
            Relation::AtMost => (f64::NEG_INFINITY, limit),
            Relation::Equal => (limit, limit),
            Relation::AtLeast => (limit, f64::INFINITY),
        };
        Self {
            terms: terms.collect(),
            lower,
            upper,
        }
    }

    pub fn is_equality(&self) -> bool {
        self.lower == self.upper
    }

    pub fn sum(&self, values: &[f64]) -> f64 {
        self.terms
            .iter()
            .map(|&(variable, factor)| factor * values[variable])
            .sum()
    }

    pub fn scale(&mut self, by: f64) {
        for (_, factor) in &mut self.terms {
            *factor *= by;
        }
        let (a, b) = (self.lower * by, self.upper * by);
        (self.lower, self.upper) = (a.min(b), a.max(b));
    }
}

#[derive(Clone)]
pub struct Polytope {
    pub limits: Vec<(f64, f64)>,
    /// Those of the limits that it was made with.
    pub widths: Arc<[f64]>,
    pub rows: Arc<[Row]>,
}

impl Polytope {
    pub fn new(limits: Vec<(f64, f64)>, mut rows: Vec<Row>) -> Self {
        let widths: Arc<[f64]> = limits.iter().map(|(lower, upper)| upper - lower).collect();
        for row in &mut rows {
            let reaches = row
                .terms
                .iter()
                .map(|&(variable, factor)| (factor * widths[variable]).abs());
            let reach = reaches.fold(0.0, f64::max);
            // A power of two rounds nothing.
            let by = (-reach.log2().round()).exp2();
            if by.is_normal()
                && row
                    .terms
                    .iter()
                    .all(|(_, factor)| (factor * by).is_finite())
            {
                row.scale(by);
            }
        }
        Self {
            limits,
            widths,
            rows: rows.into(),
        }
    }

    pub fn is_fixed(&self, variable: usize) -> bool {
        self.limits[variable].0 == self.limits[variable].1
    }

    pub fn pin(&mut self, variable: usize, value: f64) {
        self.limits[variable] = (value, value);
    }

    pub fn clamp(&self, variable: usize, value: f64) -> f64 {
        let (lower, upper) = self.limits[variable];
        value.max(lower).min(upper)
    }

    /// How far values are from meeting the worst row, as a share of the widths.
    pub fn violation(&self, values: &[f64]) -> f64 {
        let of_row = |row: &Row| {
            let sum = row.sum(values);
            (row.lower - sum).max(sum - row.upper)
        };
        self.rows.iter().map(of_row).fold(0.0, f64::max)
    }

    /// Coordinate ascent on the dual (Hildreth's method). If the polytope is empty, the result
    /// breaks a rule.
    pub fn project(&self, target: &[f64]) -> Vec<f64> {
        let mut free = target.to_vec();
        let mut multipliers = vec![0.0; self.rows.len()];
        for _ in 0..ROUNDS {
            let mut largest_change: f64 = 0.0;
            for (row, multiplier) in self.rows.iter().zip(&mut multipliers) {
                self.pull(&mut free, row, -*multiplier);
                let next = self.multiplier(&free, row);
                self.pull(&mut free, row, next);
                largest_change = largest_change.max((next - *multiplier).abs());
                *multiplier = next;
            }
            if largest_change < SETTLED || self.rows.len() == 1 {
                break;
            }
        }
        free.iter()
            .enumerate()
            .map(|(variable, &value)| self.clamp(variable, value))
            .collect()
    }

    /// How fast a variable moves with a row's multiplier.
    fn rate(&self, (variable, factor): (usize, f64)) -> f64 {
        factor * self.widths[variable] * self.widths[variable]
    }

    fn pull(&self, free: &mut [f64], row: &Row, multiplier: f64) {
        if multiplier != 0.0 {
            for &term in &row.terms {
                free[term.0] += multiplier * self.rate(term);
            }
        }
    }

    /// The multiplier at which the clamped values meet a row. Their sum is piecewise linear in it,
    /// with a kink wherever a variable meets a limit.
    fn multiplier(&self, free: &[f64], row: &Row) -> f64 {
        let clamped = row
            .terms
            .iter()
            .map(|&(variable, factor)| factor * self.clamp(variable, free[variable]));
        let sum: f64 = clamped.sum();
        let needed = sum.max(row.lower).min(row.upper) - sum;
        if needed == 0.0 {
            return 0.0;
        }
        let side = needed.signum();
        let mut kinks = Vec::with_capacity(2 * row.terms.len());
        for &(variable, factor) in row.terms.iter().filter(|term| !self.is_fixed(term.0)) {
            let rate = self.rate((variable, factor));
            if rate != 0.0 {
                let (lower, upper) = self.limits[variable];
                let [a, b] =
                    [lower, upper].map(|limit| ((limit - free[variable]) / rate * side).max(0.0));
                kinks.extend([(a.min(b), factor * rate), (a.max(b), -factor * rate)]);
            }
        }
        kinks.sort_by(|a, b| a.0.total_cmp(&b.0));

        let mut at = 0.0;
        let mut left = needed.abs();
        let mut slope = 0.0;
        for (next, change) in kinks {
            let gained = slope * (next - at);
            if gained >= left {
                return side * (at + left / slope);
            }
            left -= gained;
            slope += change;
            at = next;
        }
        side * at
    }
}
