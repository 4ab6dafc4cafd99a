//! Knows a row again that the study has already. Each trial stands for one row, so identical rows
//! within a file are replicates.

use std::collections::{HashMap, HashSet, VecDeque};

use super::rows::Report;
use crate::engine::Metrics;
use crate::space::{Config, Partial, RowSettings, widened};
use crate::study::{Source, Status, Study, Trial, TrialId};

pub struct Twins<'a> {
    /// Oldest first.
    by_config: HashMap<Config, VecDeque<&'a Trial>>,
    claimed: HashSet<TrialId>,
}

/// What a rounded cell is taken for depends on the space, which may have changed since. So a row
/// is known by its cells too.
fn spellings(config: &Config, as_written: &Partial) -> impl Iterator<Item = Config> {
    let other = (!as_written.is_empty()).then(|| config.with(as_written));
    [config.clone()].into_iter().chain(other)
}

impl<'a> Twins<'a> {
    /// `claimed` are the trials that rows have named by their ids.
    pub fn new(study: &'a Study, claimed: HashSet<TrialId>) -> Self {
        let mut by_config: HashMap<Config, VecDeque<&Trial>> = HashMap::new();
        for trial in &study.trials {
            let widened = Some(trial.config.widened()).filter(|config| *config != trial.config);
            for config in spellings(&trial.config, &trial.as_written).chain(widened) {
                by_config.entry(config).or_default().push_back(trial);
            }
        }
        Self { by_config, claimed }
    }

    /// The trial that a row is, which no other row can then be.
    pub fn claim(&mut self, settings: &RowSettings, report: &Report) -> Option<TrialId> {
        let twin = spellings(&settings.config, &settings.as_written).find_map(|config| {
            let trials = self.by_config.get_mut(&config)?;
            let is_it =
                |trial: &&Trial| !self.claimed.contains(&trial.id) && tells_of(report, trial);
            trials.remove(trials.iter().position(is_it)?)
        })?;
        self.claimed.insert(twin.id);
        Some(twin.id)
    }

    /// Whether an earlier import has these settings, and no row has turned out to be it.
    pub fn has_unclaimed_import(&self, config: &Config) -> bool {
        let mut trials = self.by_config.get(config).into_iter().flatten();
        trials.any(|trial| trial.source == Source::Import && !self.claimed.contains(&trial.id))
    }
}

fn tells_of(report: &Report, trial: &Trial) -> bool {
    if report.has_failed {
        return trial.status == Status::Failed;
    }
    let agrees = |held: &Metrics| {
        let mut common = report
            .metrics
            .iter()
            .filter_map(|(name, &value)| {
                let held = *held.get(name)?;
                Some(value == held || value == widened(held))
            })
            .peekable();
        common.peek().is_some() && common.all(|is_equal| is_equal)
    };
    agrees(&trial.metrics)
        || trial
            .amendments
            .iter()
            .any(|amendment| agrees(&amendment.was))
}
