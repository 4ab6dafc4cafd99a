//! Normal priors on the log hyperparameters.

use crate::engine::optimize::Variable;

/// A group of hyperparameters. Each is its mean, plus a deviation that the group shares, plus its own.
#[derive(Clone)]
pub struct Belief {
    pub means: Vec<f64>,
    pub shared: f64,
    pub own: f64,
    pub limits: (f64, f64),
}

impl Belief {
    /// A variance that is switched off.
    pub fn none() -> Self {
        Self::single(-40.0, 1.0, (-40.0, -40.0))
    }

    pub fn single(mean: f64, deviation: f64, limits: (f64, f64)) -> Self {
        Self {
            means: vec![mean],
            shared: 0.0,
            own: deviation,
            limits,
        }
    }
}

/// Beliefs in the order of θ.
#[derive(Clone)]
pub struct Prior(pub Vec<Belief>);

impl Prior {
    pub fn mode(&self) -> Vec<f64> {
        self.0
            .iter()
            .flat_map(|belief| belief.means.iter().copied())
            .collect()
    }

    pub fn variables(&self) -> Vec<Variable> {
        let group = |belief: &Belief| {
            let (lower, upper) = belief.limits;
            vec![
                Variable {
                    lower,
                    upper,
                    scale: 0.5 * belief.own.min(2.0)
                };
                belief.means.len()
            ]
        };
        self.0.iter().flat_map(group).collect()
    }

    /// The negative log density up to a constant, and its gradient.
    pub fn cost(&self, theta: &[f64]) -> (f64, Vec<f64>) {
        let (mut cost, mut gradient) = (0.0, Vec::with_capacity(theta.len()));
        for Belief {
            means, shared, own, ..
        } in &self.0
        {
            let offsets = theta[gradient.len()..]
                .iter()
                .zip(means)
                .map(|(value, mean)| value - mean);
            // Sherman-Morrison on own² I + shared² 1 1ᵀ.
            let common = offsets.clone().sum::<f64>() * shared.powi(2)
                / (own.powi(2) + means.len() as f64 * shared.powi(2));
            for offset in offsets {
                let slope = (offset - common) / own.powi(2);
                cost += 0.5 * offset * slope;
                gradient.push(slope);
            }
        }
        (cost, gradient)
    }
}
