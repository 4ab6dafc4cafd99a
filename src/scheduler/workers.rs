//! Which workers may serve a study: simulators or real instruments, and never both.

use std::time::Duration;

use super::{Scheduler, Worker};
use crate::study::{Draft, Event, Study};

/// A simulator waits so long before it makes a new study a dry run. The heartbeats of all workers
/// that are there wait at the broker, and arrive within a moment.
const RIGHT_OF_WAY: Duration = Duration::from_secs(1);

pub(super) struct Acquaintance {
    pub worker: Worker,
    since: Duration,
    /// Whether the log says that it is not used.
    is_turned_away: bool,
}

impl Scheduler {
    pub(super) fn meet(&mut self, slot: String, worker: Worker) {
        if !self.knows(&slot, &worker) {
            let acquaintance = Acquaintance {
                worker,
                since: self.now,
                is_turned_away: false,
            };
            self.workers.insert(slot, acquaintance);
        }
    }

    pub(super) fn knows(&self, slot: &str, worker: &Worker) -> bool {
        self.workers
            .get(slot)
            .is_some_and(|known| known.worker == *worker)
    }

    /// Whether a slot's results are of the study's kind. One that is no worker always is.
    pub(super) fn suits(&self, study: &Study, slot: &str) -> bool {
        self.workers
            .get(slot)
            .is_none_or(|known| known.worker.simulator == study.simulator)
    }

    pub(super) fn is_turned_away(&self, slot: &str) -> bool {
        self.workers
            .get(slot)
            .is_some_and(|known| known.is_turned_away)
    }

    /// Makes a new study a dry run if simulators alone have come, and says who is not used.
    pub(super) fn admit_workers(&mut self, draft: &mut Draft) {
        let present = || self.slots.keys().filter_map(|slot| self.workers.get(slot));
        if present().all(|known| known.worker.simulator == draft.simulator && !known.is_turned_away)
        {
            return;
        }
        if draft.is_origin_open() && present().all(|known| known.worker.simulator.is_some()) {
            let first = present()
                .min_by_key(|known| known.since)
                .filter(|first| self.now >= first.since + RIGHT_OF_WAY);
            let Some(simulator) = first.and_then(|first| first.worker.simulator.clone()) else {
                return;
            };
            draft.record(Event::Simulated { simulator });
        }
        for (slot, known) in self
            .workers
            .iter_mut()
            .filter(|(slot, _)| self.slots.contains_key(*slot))
        {
            let is_unsuited = known.worker.simulator != draft.simulator;
            if is_unsuited && !known.is_turned_away {
                let why = match &draft.simulator {
                    Some(simulator) => {
                        format!("this study is a dry run on the `{simulator}` simulator")
                    }
                    None => "it is a simulator, and this study is for real results".into(),
                };
                let note = format!(
                    "worker {slot} gets no experiment: {why}. Give a dry run a lab and a --state of its own"
                );
                draft.record(Event::Noted { note });
            }
            known.is_turned_away = is_unsuited;
        }
    }
}
