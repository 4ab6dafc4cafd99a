//! Workers behind a broker, which join late, leave, and drop off the network in mid-experiment.

use std::collections::BTreeSet;
use std::time::Duration;

use rand::RngExt;

use super::{Instruments, Oracle, Order, Report, SLOTS, Slots};
use crate::engine::random::generator;
use crate::study::{AttemptId, Ending, Job};

/// A worker is there or away for whole spells, each longer than the silence that is put up with.
const SPELL: u64 = 5;
const SILENCE: Duration = Duration::from_secs(3);
const SHARE_PRESENT: f64 = 0.65;

pub struct Fleet(Vec<Worker>);

#[derive(Default)]
struct Worker {
    name: String,
    seed: u64,
    /// Its queue at the broker, and its spool.
    inbox: Vec<Order>,
    held: Option<Job>,
    withdrawn: BTreeSet<AttemptId>,
}

impl Fleet {
    pub fn new(seed: u64) -> Self {
        let worker = |index| Worker {
            name: format!("w{index}"),
            seed: generator(seed, index as u64).random(),
            ..Worker::default()
        };
        Self((0..SLOTS).map(worker).collect())
    }
}

impl Oracle for Fleet {
    fn slots(&self) -> Slots {
        Slots::Announced { silence: SILENCE }
    }

    fn reconnect(&mut self) -> Option<Report> {
        Some(Report::Linked)
    }

    fn obey(&mut self, order: Order, _: &mut Instruments) -> Option<Report> {
        let worker = self
            .0
            .iter_mut()
            .find(|worker| worker.name == order.job().slot);
        worker.unwrap().inbox.push(order);
        None
    }

    fn tick(&mut self, instruments: &mut Instruments) -> Vec<Report> {
        let workers = self.0.iter_mut();
        workers
            .filter_map(|worker| worker.tick(instruments))
            .collect()
    }

    fn holds_a_result(&self) -> bool {
        self.0.iter().any(|worker| worker.held.is_some())
    }
}

impl Worker {
    fn is_present(&self, now: u64) -> bool {
        // The offset makes the workers come and go at different moments.
        let spell = (now + self.seed % SPELL) / SPELL;
        generator(self.seed, spell).random_bool(SHARE_PRESENT)
    }

    fn tick(&mut self, instruments: &mut Instruments) -> Option<Report> {
        let now = instruments.now;
        if !self.is_present(now) {
            // A new connection voids every start that was sent before it.
            self.inbox.retain(|order| !matches!(order, Order::Start(_)));
            let says_goodbye =
                self.is_present(now - 1) && self.held.is_none() && now.is_multiple_of(2);
            return says_goodbye.then(|| Report::Left {
                slot: self.name.clone(),
            });
        }
        for order in std::mem::take(&mut self.inbox) {
            self.obey(order, instruments);
        }
        Some(self.heartbeat(instruments))
    }

    fn obey(&mut self, order: Order, instruments: &mut Instruments) {
        let attempt = &order.job().attempt;
        let is_held = self
            .held
            .as_ref()
            .is_some_and(|job| job.attempt == *attempt);
        let is_over = self.ending(order.job(), instruments).is_some();
        let is_ready = is_held && !is_over && !instruments.has_started(order.job());
        match order {
            Order::Offer(job) if self.held.is_none() => self.held = Some(job),
            Order::Start(job) if is_ready => instruments.start(job),
            Order::Abort(job) if is_ready => drop(self.withdrawn.insert(job.attempt)),
            Order::Stored(_) if is_held && is_over => self.held = None,
            _ => {}
        }
    }

    fn ending(&self, job: &Job, instruments: &Instruments) -> Option<Ending> {
        let withdrawn = self
            .withdrawn
            .contains(&job.attempt)
            .then_some(Ending::Withdrawn);
        withdrawn.or_else(|| instruments.ending(job))
    }

    fn heartbeat(&self, instruments: &Instruments) -> Report {
        let Some(job) = &self.held else {
            return Report::Idle {
                slot: self.name.clone(),
            };
        };
        match self.ending(job, instruments) {
            Some(ending) => Report::ended(job, ending),
            None if instruments.has_started(job) => Report::running(job, false, None),
            None => Report::ready(job),
        }
    }
}
