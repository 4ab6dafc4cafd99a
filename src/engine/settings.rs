//! The choices that a user or the agent makes about how the engine searches.

use anyhow::{Result, ensure};

use super::{Metrics, Objectives, Tuning};
use crate::space::listed;

crate::named!(Acqf as "acqf" {
    NoisyLogEi = "noisy_logei",
    LogEi = "logei",
    Pi = "pi",
    Ucb = "ucb",
    Sobol = "sobol",
    Ehvi = "ehvi",
    Nehvi = "nehvi",
});

crate::named!(#[derive(Default)] Profile as "kernel" {
    Matern32 = "matern32",
    #[default]
    Matern52 = "matern52",
    SquaredExponential = "rbf",
});

crate::named!(#[derive(Default)] Strategy as "strategy" {
    #[default]
    Auto = "auto",
    Gp = "gp",
    Turbo = "turbo",
    Local = "local",
    Sobol = "sobol",
    Random = "random",
});

impl Acqf {
    pub fn default_for(objectives: &Objectives) -> Self {
        if objectives.len() == 1 {
            Self::NoisyLogEi
        } else {
            Self::Nehvi
        }
    }

    pub fn is_noisy(self) -> bool {
        matches!(self, Self::NoisyLogEi | Self::Nehvi)
    }

    pub fn suits(self, objectives: &Objectives) -> bool {
        self == Self::Sobol || matches!(self, Self::Ehvi | Self::Nehvi) == (objectives.len() > 1)
    }

    pub fn check(self, objectives: &Objectives) -> Result<Self> {
        ensure!(
            self.suits(objectives),
            "`{self}` does not suit {} objective(s); use one of {}",
            objectives.len(),
            listed(Self::ALL.iter().filter(|acqf| acqf.suits(objectives)))
        );
        Ok(self)
    }
}

/// An unset field leaves the choice to the strategy.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    pub strategy: Strategy,
    pub acqf: Option<Acqf>,
    pub kernel: Option<Profile>,
    /// UCB looks √beta deviations ahead.
    pub beta: Option<f64>,
    /// The worst value of an objective that still adds hypervolume.
    pub reference: Metrics,
    pub tuning: Tuning,
}

impl Settings {
    pub fn acqf(&self, objectives: &Objectives) -> Acqf {
        self.acqf.unwrap_or(Acqf::default_for(objectives))
    }

    pub fn beta(&self) -> f64 {
        self.beta.unwrap_or(2.0)
    }
}
