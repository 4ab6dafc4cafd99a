//! What one trial teaches. The study decides that once, and the engine only reads it.

use super::Metrics;
use crate::space::{Config, Point};

#[derive(Clone, Debug, PartialEq)]
pub struct Evidence {
    /// What was asked for. It is used up, whatever came of it.
    pub config: Config,
    /// Where the experiment really ran.
    pub point: Point,
    pub measured: Metrics,
    /// What a stopped trial is taken to be worth. It trains a model, and is no measurement.
    pub imputed: Metrics,
    pub fate: Fate,
    /// Whether the search could propose these settings now. Only then do they compete.
    pub is_within_reach: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fate {
    /// It may still bring a result, and may have brought part of one.
    Pending,
    Finished,
    /// It ran without failing, and was ended for being behind.
    Stopped,
    Failed,
    /// It was run or turned down, and says nothing about its settings.
    Lost,
}

impl Evidence {
    /// A trial within reach that has measured nothing.
    pub fn new(config: Config, point: Point, fate: Fate) -> Self {
        Self {
            config,
            point,
            measured: Metrics::new(),
            imputed: Metrics::new(),
            fate,
            is_within_reach: true,
        }
    }

    /// The value that trains a metric's model.
    pub fn reading(&self, metric: &str) -> Option<f64> {
        self.measured
            .get(metric)
            .or(self.imputed.get(metric))
            .copied()
    }

    /// Whether the experiment worked, if that is known.
    pub fn has_worked(&self) -> Option<bool> {
        match self.fate {
            Fate::Finished | Fate::Stopped => Some(true),
            Fate::Failed => Some(false),
            Fate::Pending | Fate::Lost => None,
        }
    }
}
