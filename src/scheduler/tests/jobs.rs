//! Local jobs, whose folders outlive the orchestrator.

use std::collections::{BTreeMap, BTreeSet};

use super::{Instruments, Oracle, Order, Report, SLOTS, Slots};
use crate::study::{AttemptId, Ending, Job};

#[derive(Default)]
pub struct Folders {
    offered: BTreeSet<AttemptId>,
    /// The jobs that the current orchestrator hears of.
    watched: BTreeMap<AttemptId, Job>,
}

impl Oracle for Folders {
    fn slots(&self) -> Slots {
        Slots::Fixed(SLOTS)
    }

    fn reconnect(&mut self) -> Option<Report> {
        self.watched.clear();
        None
    }

    fn obey(&mut self, order: Order, instruments: &mut Instruments) -> Option<Report> {
        let job = order.job().clone();
        match order {
            Order::Stored(_) | Order::Recall(_) => return None,
            _ if instruments.has_started(&job) => {}
            Order::Offer(_) => {
                let is_new = self.offered.insert(job.attempt.clone());
                assert!(
                    !(is_new && job.confirmed),
                    "confirmed before it was offered"
                );
                return Some(Report::ready(&job));
            }
            Order::Abort(_) => return Some(Report::ended(&job, Ending::Withdrawn)),
            Order::Start(_) => instruments.start(job.clone()),
        }
        self.watched.insert(job.attempt.clone(), job);
        None
    }

    /// Every result is delivered twice.
    fn tick(&mut self, instruments: &mut Instruments) -> Vec<Report> {
        let mut reports = Vec::new();
        self.watched.retain(|_, job| {
            let Some(ending) = instruments.ending(job) else {
                return true;
            };
            reports.extend(vec![Report::ended(job, ending); 2]);
            false
        });
        reports
    }

    fn holds_a_result(&self) -> bool {
        false
    }
}
