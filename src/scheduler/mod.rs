//! Decides what runs where: (study, inputs, time) to events and effects.
//!
//! Pure, and level-triggered: each step compares the study with what should be so. Nothing here
//! needs to survive a crash, so recovery is the fold followed by an ordinary step. A driver must
//! commit a step's events before it carries out the effects.

mod agent;
mod dispatch;
mod groups;
mod moments;
mod progress;
mod protocol;
mod reopening;
mod reports;
mod setup;
#[cfg(test)]
mod tests;
mod workers;

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use rand::{SeedableRng, rngs::ChaCha8Rng};

pub use protocol::{
    Effect, End, Input, Order, Policy, Question, Report, Slots, Snapshot, Turn, TurnEnd, Wait,
    Worker,
};

use crate::study::{AttemptId, Draft, Live, Presence, Study};

const STALL: Duration = Duration::from_secs(10);

pub struct Scheduler {
    policy: Policy,
    /// On a clock that never jumps, unlike the one that stamps events.
    now: Duration,
    ids: ChaCha8Rng,
    slots: BTreeMap<String, Slot>,
    /// What workers have said of themselves.
    workers: BTreeMap<String, workers::Acquaintance>,
    /// The attempts that the oracle has been told of since this scheduler started.
    contacts: HashMap<AttemptId, Contact>,
    /// The questions that had no untried point for an answer.
    exhausted: Vec<Question>,
    engine: Engine,
    agent: agent::Agent,
    /// The cause, once the set-up has failed.
    broken: Option<String>,
    /// The engine was asked for a point of `start`, and found none that may run.
    has_given_up_starts: bool,
    is_linked: bool,
    /// Why the broker or the cluster takes no work.
    waiting_for: Option<String>,
    effects: Vec<Effect>,
}

struct Slot {
    heard: Duration,
    is_idle: bool,
}

#[derive(Default)]
struct Contact {
    heard: Duration,
    is_ready: bool,
    is_queued: bool,
    is_aborted: bool,
    is_recalled: bool,
    /// As it last reported it.
    progress: Option<Box<crate::study::Progress>>,
}

enum Engine {
    Free,
    Asked {
        question: Question,
        since: Duration,
    },
    /// The last question went unanswered, so the next is one that needs no model.
    Failed,
}

impl Scheduler {
    /// `entropy` seeds the attempts' ids, and must differ from run to run.
    pub fn new(policy: Policy, entropy: u64) -> Self {
        let count = if let Slots::Fixed(count) = policy.slots {
            count
        } else {
            0
        };
        let slots = (1..=count)
            .map(|number| {
                (
                    number.to_string(),
                    Slot {
                        heard: Duration::ZERO,
                        is_idle: true,
                    },
                )
            })
            .collect();

        Self {
            policy,
            now: Duration::ZERO,
            exhausted: Vec::new(),
            ids: ChaCha8Rng::seed_from_u64(entropy),
            slots,
            contacts: HashMap::new(),
            engine: Engine::Free,
            workers: BTreeMap::new(),
            waiting_for: None,
            agent: Default::default(),
            is_linked: matches!(policy.slots, Slots::Fixed(_)),
            broken: None,
            has_given_up_starts: false,
            effects: Vec::new(),
        }
    }

    pub fn step(&mut self, draft: &mut Draft, inputs: Vec<Input>, now: Duration) -> Vec<Effect> {
        // After a sleep or a stall of our own, the workers' words are still on their way.
        if now > self.now + STALL {
            self.forgive_silence(now);
        }
        self.now = now;
        let mut answers = Vec::new();
        for input in inputs {
            match input {
                Input::Report(report) => self.hear(draft, report),
                Input::TurnEnded(turn, end) => self.turn_ended(draft, turn, end),
                Input::Answer(question, proposals) => answers.push((question, proposals)),
            }
        }
        self.admit_workers(draft);
        self.notice_silence(draft);
        self.tend_attempts(draft);
        reopening::reopen_if_stalled(draft);
        let may_dispatch = self.is_setup_sound(draft) && self.is_linked;
        for (question, proposals) in answers {
            self.accept(draft, question, proposals, may_dispatch);
        }
        self.dispatch(draft, may_dispatch);
        std::mem::take(&mut self.effects)
    }

    pub fn live(&self, study: &Study) -> Live {
        let presence = |(name, slot): (&String, &Slot)| {
            let presence = if self.is_turned_away(name) {
                Presence::Unsuited
            } else if self.is_silent(slot.heard) {
                Presence::Silent
            } else {
                Presence::Present
            };
            (name.clone(), presence)
        };
        let mut slots: BTreeMap<_, _> = self.slots.iter().map(presence).collect();
        let queued = study.live().filter(|(_, attempt)| {
            self.contacts
                .get(&attempt.id)
                .is_some_and(|contact| contact.is_queued)
        });
        slots.extend(queued.map(|(_, attempt)| (attempt.slot.clone(), Presence::Queued)));
        Live {
            slots,
            waiting_for: self.waiting_for.clone(),
        }
    }

    /// Whether an input only repeats what is known, so that it can wait for the next step.
    pub fn is_routine(&self, input: &Input) -> bool {
        match input {
            Input::Report(Report::Introduced { slot, worker }) => self.knows(slot, worker),
            Input::Report(Report::Idle { slot }) => self
                .slots
                .get(slot)
                .is_some_and(|slot| slot.is_idle && !self.is_silent(slot.heard)),
            Input::Report(Report::Running {
                attempt,
                queued,
                progress,
                ..
            }) => self.contacts.get(attempt).is_some_and(|contact| {
                contact.is_queued == *queued
                    && contact.progress == *progress
                    && !self.is_silent(contact.heard)
            }),
            _ => false,
        }
    }

    fn is_silent(&self, heard: Duration) -> bool {
        self.is_linked
            && matches!(self.policy.slots, Slots::Announced { silence } if self.now > heard + silence)
    }

    fn forgive_silence(&mut self, now: Duration) {
        let silent: Vec<bool> = self
            .slots
            .values()
            .map(|slot| self.is_silent(slot.heard))
            .collect();
        self.slots
            .values_mut()
            .zip(silent)
            .filter(|(_, was_silent)| !was_silent)
            .for_each(|(slot, _)| slot.heard = now);
        self.contacts
            .values_mut()
            .for_each(|contact| contact.heard = now);
    }

    fn order(&mut self, order: Order) {
        self.effects.push(Effect::Order(order));
    }
}
