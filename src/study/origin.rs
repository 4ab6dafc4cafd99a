//! Keeps a simulator's results and real ones out of one study, by whatever route they come.

use anyhow::{Result, bail};

use super::{Draft, Event, Phase, Status, Study, Trial};

/// The column by which the export of a dry run is known.
pub const SIMULATOR_COLUMN: &str = "labloop_simulator";

impl Trial {
    fn has_or_awaits_a_result(&self) -> bool {
        matches!(
            self.status,
            Status::Observed | Status::Failed | Status::Stopped | Status::InDoubt
        ) || (self.is_open() && !self.metrics.is_empty())
            || self
                .attempts
                .iter()
                .any(|attempt| attempt.phase != Phase::Ended)
    }
}

impl Study {
    /// Whether nothing has settled yet where its results come from.
    pub fn is_origin_open(&self) -> bool {
        self.simulator.is_none() && !self.trials.iter().any(Trial::has_or_awaits_a_result)
    }

    /// Whether it can take results from this simulator, or real ones for `None`.
    pub fn check_origin(&self, simulator: Option<&str>) -> Result<()> {
        if self.simulator.as_deref() == simulator || self.is_origin_open() {
            return Ok(());
        }
        let source = |simulator: Option<&str>| match simulator {
            Some(name) => format!("results of the `{name}` simulator"),
            None => "real results".into(),
        };
        bail!(
            "the study has {}, and {} would mix simulated results with others; use another --state for them",
            source(self.simulator.as_deref()),
            source(simulator)
        )
    }
}

impl Draft<'_> {
    /// The same check, after which the study takes no other results.
    pub fn settle_origin(&mut self, simulator: Option<&str>) -> Result<()> {
        self.check_origin(simulator)?;
        if let (Some(simulator), None) = (simulator, &self.simulator) {
            self.record(Event::Simulated {
                simulator: simulator.into(),
            });
        }
        Ok(())
    }
}
