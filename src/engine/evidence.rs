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
    pub imputed: Option<Imputed>,
    /// What the whole experiment has cost, in a study that counts that.
    pub cost: Option<f64>,
    pub fate: Fate,
    /// Whether the search could propose these settings now. Only then do they compete.
    pub is_within_reach: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Imputed {
    pub metric: String,
    pub mean: f64,
    pub sd: f64,
    /// The share of a whole run that it did not take.
    pub saved: f64,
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
            imputed: None,
            cost: None,
            fate,
            is_within_reach: true,
        }
    }

    /// The value that trains a metric's model.
    pub fn reading(&self, metric: &str) -> Option<f64> {
        let measured = self.measured.get(metric).copied();
        measured.or_else(|| Some(self.imputation(metric)?.mean))
    }

    /// How far that value may be off, beyond the noise of a measurement.
    pub fn doubt(&self, metric: &str) -> f64 {
        self.imputation(metric).map_or(0.0, |imputed| imputed.sd)
    }

    fn imputation(&self, metric: &str) -> Option<&Imputed> {
        let imputed = self.imputed.as_ref()?;
        (imputed.metric == metric && !self.measured.contains_key(metric)).then_some(imputed)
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
