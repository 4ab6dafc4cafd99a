//! How a strategy models a metric: the kernel's terms, the priors, and the variants to choose from.

use super::gp::{Belief, Prior, Shape, Terms};
use super::warp::WarpKind::{
    self, Asinh, HardPlateau, HardTail, Identity, Log, SoftPlateau, SoftTail,
};
use super::{Ingredient, Profile, Settings, Strategy, Task, similarity};
use crate::space::{Column, Encoding, Space};

/// A term for each parameter costs more than it tells beyond this many.
const MAX_ADDITIVE: usize = 24;

pub struct Recipe {
    /// The evidence chooses among these and the warps.
    pub profiles: Vec<Profile>,
    pub warps: &'static [WarpKind],
    /// How many of the likeliest variants are averaged.
    pub averaged: usize,
    pub terms: Terms,
    /// How many deviations worse than the mean an objective is expected to be, far from any result.
    /// The results are not a fair sample: they were chosen for being promising.
    pub pessimism: f64,
    /// The typical lengthscale in one dimension. Distances grow with √d, and so does its prior.
    lengthscale: f64,
    /// How much longer it is for an unordered choice, whose levels are all a whole width apart.
    stretch: f64,
    /// The deviation of one log lengthscale from the others.
    spread: f64,
    /// The mean and deviation of the log signal variance.
    signal: (f64, f64),
}

impl Recipe {
    pub fn plain() -> Self {
        Self {
            profiles: vec![Profile::Matern52],
            warps: &[Identity, Log],
            averaged: 1,
            terms: Terms::default(),
            pessimism: 0.0,
            lengthscale: 0.3,
            stretch: 2.0,
            spread: 0.8,
            signal: (0.0, 1.5),
        }
    }

    fn auto(settings: &Settings, dimensions: usize) -> Self {
        let mut recipe = Self::plain();
        for &ingredient in Ingredient::ALL
            .iter()
            .filter(|&&ingredient| settings.has(ingredient))
        {
            match ingredient {
                Ingredient::Warps => {
                    recipe.warps = &[
                        Identity,
                        Log,
                        Asinh,
                        SoftTail,
                        HardTail,
                        SoftPlateau,
                        HardPlateau,
                    ]
                }
                Ingredient::Smoothness => recipe.profiles.push(Profile::SquaredExponential),
                Ingredient::Averaging => recipe.averaged = 3,
                Ingredient::Additive => recipe.terms.additive = dimensions <= MAX_ADDITIVE,

                Ingredient::Pessimism => recipe.pessimism = 0.7,
                Ingredient::Priors => {
                    recipe = Self {
                        lengthscale: 0.2,
                        stretch: 3.5,
                        spread: 0.6,
                        signal: (1.5, 2.0),
                        ..recipe
                    }
                }
                Ingredient::ShortStart | Ingredient::EdgePenalty => {}
            }
        }
        // Of very many parameters few matter, so their lengthscales have to be free to differ.
        recipe.spread += 0.4 * (dimensions as f64 / 12.0).ln().max(0.0);
        recipe
    }

    pub fn of(task: &Task) -> Self {
        let settings = &task.settings;
        let recipe = if settings.strategy == Strategy::Auto {
            Self::auto(settings, task.space.dimensions())
        } else {
            Self::plain()
        };
        Self {
            profiles: settings
                .kernel
                .map_or(recipe.profiles, |chosen| vec![chosen]),
            ..recipe
        }
    }

    pub fn shape(&self, space: &Space) -> Shape {
        let encoding = Encoding::new(space);
        let columns = encoding.columns();
        let distances = |column: &Column| match column {
            Column::Described(rows) => Some(similarity::distances(rows).into()),
            Column::Ordered | Column::Label => None,
        };
        Shape {
            unordered: columns
                .iter()
                .map(|column| *column != Column::Ordered)
                .collect(),
            distances: columns.iter().map(distances).collect(),
            encoding,
            profile: self.profiles[0],
            terms: self.terms,
            constant: 2.0,
        }
    }

    pub fn prior(&self, shape: &Shape) -> Prior {
        let dimensions = shape.dimensions() as f64;
        let typical = self.lengthscale * dimensions.sqrt();
        let means = shape
            .unordered
            .iter()
            .map(|&unordered| (typical * if unordered { self.stretch } else { 1.0 }).ln());
        let mut beliefs = vec![
            Belief {
                means: means.collect(),
                shared: 0.5,
                own: self.spread,
                limits: (-4.5, 6.0),
            },
            Belief::single(self.signal.0, self.signal.1, (-10.0, 7.0)),
            Belief::single(-7.0, 3.0, (-19.0, 0.5)),
        ];

        if shape.terms.additive {
            beliefs.push(Belief {
                means: vec![-dimensions.ln() - 0.5; shape.dimensions()],
                shared: 2.0,
                own: 1.0,
                limits: (-15.0, 6.0),
            });
        }
        Prior(beliefs)
    }
}
