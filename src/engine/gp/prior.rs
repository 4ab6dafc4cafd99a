//! Priors on hyperparameters, which are fitted and logged as their logs, θ.

use std::collections::BTreeMap;
use std::ops::Range;

use crate::engine::optimize::Variable;

/// θ by the names of its groups.
pub type Named = BTreeMap<String, Vec<f64>>;

/// A search's first step is this share of a deviation, and no longer than `LONGEST_STEP`.
const STEP: f64 = 0.5;
const LONGEST_STEP: f64 = 1.0;

/// A named group. Each one's log is its mean, plus a deviation that the group shares, plus its own.
#[derive(Clone)]
pub struct LogNormal {
    pub name: &'static str,
    pub means: Vec<f64>,
    pub shared: f64,
    pub own: f64,
    pub limits: Range<f64>,
}

impl LogNormal {
    pub fn single(name: &'static str, mean: f64, deviation: f64, limits: Range<f64>) -> Self {
        Self {
            name,
            means: vec![mean],
            shared: 0.0,
            own: deviation,
            limits,
        }
    }
}

/// The groups, in the order of θ.
#[derive(Clone, Default)]
pub struct Prior(pub Vec<LogNormal>);

impl Prior {
    /// Each group, with its place in θ.
    pub fn groups(&self) -> impl Iterator<Item = (&LogNormal, Range<usize>)> {
        self.0.iter().scan(0, |end, group| {
            let start = *end;
            *end += group.means.len();
            Some((group, start..*end))
        })
    }

    pub fn mode(&self) -> Vec<f64> {
        let means = self.0.iter().flat_map(|group| &group.means);
        means.copied().collect()
    }

    pub fn named(&self, theta: &[f64]) -> Named {
        self.groups()
            .map(|(group, place)| (group.name.into(), theta[place].to_vec()))
            .collect()
    }

    /// `None` if these were fitted to another model.
    pub fn theta(&self, named: &Named) -> Option<Vec<f64>> {
        if named.len() != self.0.len() {
            return None;
        }
        let mut theta = Vec::new();
        for group in &self.0 {
            let logs = named.get(group.name)?;
            if logs.len() != group.means.len() {
                return None;
            }
            theta.extend(logs);
        }
        Some(theta)
    }

    pub fn variables(&self) -> Vec<Variable> {
        let of_group = |group: &LogNormal| {
            let variable = Variable {
                lower: group.limits.start,
                upper: group.limits.end,
                scale: (STEP * group.own).min(LONGEST_STEP),
            };
            std::iter::repeat_n(variable, group.means.len())
        };
        self.0.iter().flat_map(of_group).collect()
    }

    /// The negative log density up to a constant, and its gradient.
    pub fn cost(&self, theta: &[f64]) -> (f64, Vec<f64>) {
        let mut cost = 0.0;
        let mut gradient = Vec::with_capacity(theta.len());
        for (group, place) in self.groups() {
            let (own, shared) = (group.own.powi(2), group.shared.powi(2));
            let offsets = theta[place].iter().zip(&group.means);
            let offsets = offsets.map(|(log, mean)| log - mean);
            // Sherman-Morrison on own I + shared 1 1ᵀ.
            let count = group.means.len() as f64;
            let common = offsets.clone().sum::<f64>() * shared / (own + count * shared);
            for offset in offsets {
                let slope = (offset - common) / own;
                cost += 0.5 * offset * slope;
                gradient.push(slope);
            }
        }
        (cost, gradient)
    }
}
