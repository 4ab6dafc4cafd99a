//! The Gaussian-process engine: from a [`Task`] to proposals and predictions.
//!
//! Pure: it knows nothing of trials, clocks or storage, and all randomness comes from the task.

mod acquisition;
mod cost;
mod cues;
mod evidence;
mod failures;
mod fit;
mod goal;
mod gp;
mod knowledge;
mod linalg;
mod metric;
mod normal;
mod optimize;
mod outliers;
pub mod pareto;
mod probes;
pub mod random;
mod recipe;
mod search;
mod series;
mod settings;
mod simd;
mod similarity;
mod spread;
mod strategy;
mod subset;
mod surrogate;
mod task;
#[cfg(test)]
mod testing;
mod tuning;
mod warp;

pub use cost::Spending;
pub use evidence::{Evidence, Fate, Imputed};
pub use goal::{Constraint, Constraints, Direction, Metrics, Objectives};
pub use knowledge::{Related, contradicted};
pub use probes::{Diagnostics, Prediction};
pub use settings::{Acqf, Profile, Settings, Strategy};
pub use strategy::{Aim, Expectation, Outlook, Proposal, Proposals, START, propose};
pub use surrogate::{Fits, Fitter, Surrogate};
pub use task::Task;
pub use tuning::Tuning;
