//! What a job says before it ends.
use serde::{Deserialize, Serialize};

use super::attempt::{Measured, measured};

use crate::engine::Metrics;
use crate::space::Written;

/// Everything so far, so that a copy which is lost or comes twice does no harm.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Progress {
    /// Final values, which came without a step.
    #[serde(deserialize_with = "measured")]
    pub metrics: Metrics,
    pub achieved: Written,
    /// The instrument is free, though the job goes on.
    pub released: bool,
    /// Intermediate values by ascending step.
    #[serde(deserialize_with = "curve")]
    pub curve: Vec<(f64, Metrics)>,
    /// Why something that it said could not be taken, the first time.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ignored: Option<String>,
}

fn curve<'de, D: serde::Deserializer<'de>>(source: D) -> Result<Vec<(f64, Metrics)>, D::Error> {
    let points = Vec::<(f64, Measured)>::deserialize(source)?;
    Ok(points
        .into_iter()
        .map(|(step, metrics)| (step, metrics.0))
        .collect())
}
