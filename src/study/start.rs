//! Which of the points that a user wants run first are still to come.

use anyhow::{Result, ensure};

use super::{Domain, Study, TrialId};
use crate::space::{Config, Feasible, Partial, Region, Written};

pub const MAX_STARTS: usize = 256;

/// An entry of the spec's `start`.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Start {
    written: Written,
    /// The first trial that agreed with it, of those opened since it was given.
    trial: Option<TrialId>,
}

impl Domain {
    /// Where the engine may fill in what some settings leave out.
    pub fn completing(&self, written: &Written) -> Result<Region> {
        self.check_is_readable()?;
        let partial = self.allowed.space().canonical_part(written)?;
        let region = self
            .focused
            .completing(&partial)
            .or_else(|_| self.allowed.completing(&partial))?;
        ensure!(
            Feasible::new(&region).is_inhabited(),
            "no point with these settings meets the rules and is in the pool"
        );
        Ok(region)
    }
}

impl Study {
    /// Follows an edit of the spec. An entry that was there before keeps its trial.
    pub(super) fn relist_starts(&mut self) {
        let mut before = std::mem::take(&mut self.starts);
        for written in &self.spec.start {
            let known = before.iter().position(|start| start.written == *written);
            self.starts.push(Start {
                written: written.clone(),
                trial: known.and_then(|place| before.remove(place).trial),
            });
        }
    }

    /// With their places. One that the space has since left behind is passed over.
    fn open_starts(&self) -> impl Iterator<Item = (usize, Partial)> {
        let is_open = |start: &Start| start.trial.is_none_or(|trial| self[trial].void);
        let open = self
            .starts
            .iter()
            .enumerate()
            .filter(move |(_, start)| is_open(start));
        open.filter_map(|(place, start)| {
            Some((place, self.spec.space.canonical_part(&start.written).ok()?))
        })
    }

    /// Lets a new trial stand for the open entry that says the most about it.
    pub(super) fn note_start(&mut self, trial: TrialId) {
        let agreeing = self
            .open_starts()
            .filter(|(_, partial)| self[trial].config.agrees_with(partial));
        let closest = agreeing.min_by_key(|(_, partial)| std::cmp::Reverse(partial.len()));
        if let Some((place, _)) = closest {
            self.starts[place].trial = Some(trial);
        }
    }

    /// In their order, less those that have been run already or lie outside the bounds.
    pub fn due_starts(&self) -> Vec<Partial> {
        let has_run = |partial: &Partial| {
            let mut trials = self.trials.iter().filter(|trial| trial.lesson().is_some());
            self.spec.space.is_complete(partial)
                && trials.any(|trial| trial.config.agrees_with(partial))
        };
        let is_due = |partial: &Partial| {
            self.domain().focused.completing(partial).is_ok() && !has_run(partial)
        };
        self.open_starts()
            .map(|(_, partial)| partial)
            .filter(is_due)
            .collect()
    }

    /// Whether an entry gives every one of these settings.
    pub(super) fn is_given_whole(&self, config: &Config) -> bool {
        let mut open = self.open_starts();
        open.any(|(_, partial)| {
            self.spec.space.is_complete(&partial) && config.agrees_with(&partial)
        })
    }
}
