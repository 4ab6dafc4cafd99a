//! How a strategy models a metric: the kernel's terms, the priors and the warps to choose from.

use super::gp::{Belief, Prior, Shape, Terms};
use super::warp::WarpKind;
use super::{Profile, Task};
use crate::space::Space;

pub struct Recipe {
    pub profile: Profile,
    pub terms: Terms,
    pub warps: &'static [WarpKind],
    /// How many of the best warps are averaged.
    pub averaged: usize,
    /// The typical lengthscale in one dimension. Distances grow with √d, and so does its prior.
    pub lengthscale: f64,
    /// The deviations of a log lengthscale: shared by all parameters, and each one's own.
    pub spread: (f64, f64),
}

impl Recipe {
    pub fn plain() -> Self {
        Self {
            profile: Profile::Matern52,
            terms: Terms::default(),
            warps: &[WarpKind::Identity, WarpKind::Log],
            averaged: 1,
            lengthscale: 0.3,
            spread: (0.5, 0.8),
        }
    }

    pub fn of(task: &Task) -> Self {
        Self { profile: task.settings.kernel.unwrap_or_default(), ..Self::plain() }
    }

    pub fn shape(&self, space: &Space) -> Shape {
        let unordered = space.iter().map(|(_, parameter)| parameter.is_unordered()).collect();
        Shape { unordered, profile: self.profile, terms: self.terms, constant: 1.0 }
    }

    pub fn prior(&self, shape: &Shape) -> Prior {
        let dimensions = shape.dimensions() as f64;
        let typical = self.lengthscale * dimensions.sqrt();
        // Any two levels of an unordered choice are a whole width apart, twice the usual distance.
        let means = shape.unordered.iter().map(|&unordered| (typical * if unordered { 2.0 } else { 1.0 }).ln());
        let (shared, own) = self.spread;
        let mut beliefs = vec![
            Belief { means: means.collect(), shared, own, limits: (-4.5, 6.0) },
            Belief::single(0.0, 1.5, (-10.0, 7.0)),
            Belief::single(-7.0, 3.0, (-19.0, 0.5)),
        ];
        let share = -0.5 - dimensions.ln();
        if shape.terms.trend {
            beliefs.push(Belief::single(share + 0.7, 2.0, (-15.0, 6.0)));
        }
        if shape.terms.additive {
            beliefs.push(Belief {
                means: vec![share; shape.dimensions()],
                shared: 2.0,
                own: 1.0,
                limits: (-15.0, 6.0),
            });
        }
        Prior(beliefs)
    }
}
