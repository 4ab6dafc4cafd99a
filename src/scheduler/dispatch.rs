//! Keeps every free slot busy: confirms offers, hands out queued trials, and asks for more.

use std::collections::HashSet;
use std::time::Duration;

use rand::RngExt;

use super::{Contact, Effect, End, Engine, Order, Question, Scheduler, Slot};
use crate::engine::{Proposals, START};
use crate::space::Partial;
use crate::study::{
    Attempt, Draft, Ending, Event, Job, Mode, Phase, Status, Study, Trial, TrialId,
};

const ENGINE_DEADLINE: Duration = Duration::from_secs(600);

impl Scheduler {
    /// Tells the oracle of each unfinished attempt, and then starts or ends it as the study demands.
    pub(super) fn tend_attempts(&mut self, draft: &mut Draft) {
        self.cancel_out_of_bounds(draft);
        let unfinished = draft
            .attempts()
            .filter(|(_, attempt)| attempt.phase != Phase::Ended);
        let jobs: Vec<Job> = unfinished
            .map(|(trial, attempt)| draft.job(trial, attempt))
            .collect();
        for job in jobs {
            if !self.contacts.contains_key(&job.attempt) {
                let contact = Contact {
                    heard: self.now,
                    ..Contact::default()
                };
                self.contacts.insert(job.attempt.clone(), contact);
                self.order(Order::Offer(job.clone()));
            }
            let order = self.tend(draft, job);
            self.effects.extend(order.map(Effect::Order));
        }
    }

    /// The order that an attempt is due, if any.
    fn tend(&mut self, draft: &mut Draft, mut job: Job) -> Option<Order> {
        let is_ending = draft.mode == Mode::Stopped || self.broken.is_some();
        let contact = self.contacts.get_mut(&job.attempt)?;
        let trial = &draft[job.trial];
        let is_unstarted = contact.is_ready || !job.confirmed;
        if contact.is_aborted {
            return None;
        }
        if is_unwanted(trial, is_unstarted) || (is_unstarted && is_ending) {
            contact.is_aborted = true;
            return Some(Order::Abort(job));
        }
        // It may have left the queue since the last poll, and must then be left to finish. A pause
        // keeps its place there, since it asks the study itself when its turn comes.
        if contact.is_queued
            && !contact.is_recalled
            && (is_ending || !trial.is_open() || draft.objection(trial).is_some())
        {
            contact.is_recalled = true;
            return Some(Order::Recall(job));
        }
        if !contact.is_ready || !draft.may_start() {
            return None;
        }
        contact.is_ready = false;
        if !job.confirmed {
            job.confirmed = true;
            draft.record(Event::Confirmed {
                trial: job.trial,
                attempt: job.attempt.clone(),
            });
        }
        Some(Order::Start(job))
    }

    /// A trial that waited while the limits changed must not start outside them.
    fn cancel_out_of_bounds(&self, draft: &mut Draft) {
        let is_unstarted = |attempt: &Attempt| {
            let is_waiting = |contact: &Contact| contact.is_ready;
            attempt.phase != Phase::Running
                || self.contacts.get(&attempt.id).is_some_and(is_waiting)
        };
        let waiting = draft
            .with_status(Status::Pending)
            .filter(|trial| trial.dispatch && trial.attempts.iter().all(is_unstarted));
        let objections: Vec<_> = waiting
            .filter_map(|trial| Some((trial.id, draft.objection(trial)?.to_string())))
            .collect();
        for (trial, objection) in objections {
            draft.mark(
                trial,
                Status::Cancelled,
                format!("the study changed before it started: {objection}"),
            );
        }
    }

    pub(super) fn accept(
        &mut self,
        draft: &mut Draft,
        question: Question,
        answer: Result<Proposals, String>,
        may_dispatch: bool,
    ) {
        if !matches!(&self.engine, Engine::Asked { question: asked, .. } if *asked == question) {
            return;
        }
        self.engine = Engine::Free;
        match answer {
            Err(error) if question.modelless => {
                self.broken = Some(format!("the engine failed: {error}"))
            }
            Err(error) => {
                draft.record(Event::Noted {
                    note: format!("the model failed, so the next points fill the space: {error}"),
                });
                self.engine = Engine::Failed;
            }
            Ok(_) if question.basis != draft.basis() || !may_dispatch => {}
            // It would be cancelled and proposed again for ever.
            Ok(proposals)
                if let Some(objection) = proposals
                    .points
                    .iter()
                    .find_map(|point| draft.domain().objection(&point.config)) =>
            {
                self.broken = Some(format!(
                    "the engine proposed a point that must not run: {objection}"
                ))
            }
            Ok(proposals) if !proposals.points.is_empty() => {
                let room = self
                    .free_slots(draft)
                    .len()
                    .saturating_sub(queue(draft).len());
                self.agent.has_passed = false;
                self.has_given_up_starts |= proposals.points[0].method != START;
                draft.open_proposals(proposals, room, true);
            }
            Ok(_) if question.pins.is_empty() && !draft.spec.focus.is_empty() => {
                super::reopening::reopen(draft)
            }
            Ok(_) => {
                self.exhausted
                    .retain(|earlier| earlier.basis == question.basis);
                self.exhausted.push(question);
            }
        }
    }

    /// Gives queued trials their slots, and returns the slots that are left to fill.
    fn place(&mut self, draft: &mut Draft) -> Vec<String> {
        let mut free = self.free_slots(draft);
        for trial in queue(draft) {
            let suitable = free
                .iter()
                .enumerate()
                .map(|(index, slot)| (index, self.vacancy(draft, slot)));
            let suitable = suitable.filter(|(_, vacancy)| vacancy.suits(&draft[trial]));
            // After a stop, a vial is still where it was. Joining a running group leaves the empty ones for other settings.
            let former = draft[trial]
                .attempts
                .last()
                .filter(|last| last.ending() == Some(&Ending::Withdrawn));
            let has_moved = |index: usize| former.is_some_and(|former| former.slot != free[index]);
            let Some((index, vacancy)) = suitable
                .min_by_key(|(index, vacancy)| (has_moved(*index), vacancy.round.is_none()))
            else {
                // Refills would keep it waiting, so the groups drain.
                return Vec::new();
            };
            let slot = free.remove(index);
            // A trial that awaits approval keeps its slot from being filled again.
            if !draft.awaits_approval(&draft[trial]) {
                let attempt = format!("{:016x}", self.ids.random::<u64>());
                draft.record(Event::Offered {
                    trial,
                    attempt,
                    slot,
                    round: vacancy.round,
                });
            }
        }
        free
    }

    pub(super) fn dispatch(&mut self, draft: &mut Draft, may_dispatch: bool) {
        if let Engine::Asked { question, since } = &self.engine
            && self.now > *since + ENGINE_DEADLINE
        {
            self.accept(
                draft,
                question.clone(),
                Err("it missed its deadline".into()),
                may_dispatch,
            );
        }
        let free = if may_dispatch {
            self.place(draft)
        } else {
            Vec::new()
        };
        self.tend_attempts(draft);

        // One group is served at a time. Without shared settings, all slots are one.
        let is_exhausted = |pins: &Partial| {
            self.exhausted
                .iter()
                .any(|asked| asked.basis == draft.basis() && asked.pins == *pins)
        };
        let mut vacancies = free
            .iter()
            .map(|slot| (self.group(draft, slot), self.vacancy(draft, slot)));
        let (group, vacancy) = vacancies
            .find(|(_, vacancy)| vacancy.room > 0 && !is_exhausted(&vacancy.pins))
            .unwrap_or_default();
        let room = if matches!(self.engine, Engine::Asked { .. }) {
            0
        } else {
            (vacancy.room as u64).min(draft.budget_left()) as usize
        };
        let count = free
            .iter()
            .filter(|slot| self.group(draft, slot) == group)
            .count()
            .min(room);
        let end = self.ending(draft, is_exhausted(&Partial::new()));
        // A person's starts come before the agent's choices.
        let (count, for_the_agent) = match self.awaited_starts(draft) {
            0 => (count, count),
            starts => (count.min(starts), 0),
        };
        if self.consult(draft, for_the_agent, &vacancy.pins, end.is_some()) && count > 0 {
            let question = Question {
                count,
                pins: vacancy.pins,
                basis: draft.basis(),
                modelless: matches!(self.engine, Engine::Failed),
            };
            self.engine = Engine::Asked {
                question: question.clone(),
                since: self.now,
            };
            self.effects.push(Effect::Ask(question));
        }
        self.effects
            .extend(end.filter(|_| !self.is_deliberating()).map(Effect::Finish));
    }

    fn awaited_starts(&self, study: &Study) -> usize {
        if self.has_given_up_starts || study.funded_agent().is_none() {
            return 0;
        }
        study.due_starts().len()
    }

    fn ending(&self, study: &Study, is_exhausted: bool) -> Option<End> {
        match &self.broken {
            _ if study.live().next().is_some() => None,
            Some(cause) => Some(End::Broken(cause.clone())),
            None if study.mode == Mode::Stopped => Some(End::Stopped),
            None if !queue(study).is_empty() => None,
            None if study.budget_left() == 0 => Some(End::BudgetSpent),
            None => is_exhausted.then_some(End::SpaceExhausted),
        }
    }

    fn slots_in_service(&self, study: &Study) -> impl Iterator<Item = (&String, &Slot)> {
        self.slots.iter().filter(|(name, slot)| {
            !self.is_silent(slot.heard)
                && !study.holds.contains_key(*name)
                && self.suits(study, name)
        })
    }

    fn free_slots(&self, study: &Study) -> Vec<String> {
        let busy: HashSet<&String> = study
            .live()
            .filter(|(_, attempt)| attempt.holds_slot())
            .map(|(_, attempt)| &attempt.slot)
            .collect();
        self.slots_in_service(study)
            .filter(|(name, slot)| slot.is_idle && !busy.contains(name))
            .map(|(name, _)| name.clone())
            .collect()
    }

    pub(super) fn capacity(&self, study: &Study) -> usize {
        self.slots_in_service(study).count()
    }
}

/// The trials that wait for a slot, oldest first, as far as the budget lets them start.
fn queue(study: &Study) -> Vec<TrialId> {
    let (retries, new): (Vec<&Trial>, Vec<&Trial>) = study
        .trials
        .iter()
        .filter(|trial| trial.is_queued())
        .partition(|trial| trial.starts() > 0);
    let room = study.spec.budget.map_or(usize::MAX, |budget| {
        budget.saturating_sub(study.spent() - new.len() as u64) as usize
    });
    let mut queue: Vec<&Trial> = retries
        .into_iter()
        .chain(new.into_iter().take(room))
        .collect();
    queue.sort_by_key(|trial| study.awaits_approval(trial));
    queue.into_iter().map(|trial| trial.id).collect()
}

/// A running job whose result was entered by hand may finish; any other job of a closed trial ends.
fn is_unwanted(trial: &Trial, is_unstarted: bool) -> bool {
    match trial.status {
        Status::Pending | Status::InDoubt => false,
        Status::Cancelled | Status::Failed | Status::Stopped | Status::Retracted => true,
        Status::Observed | Status::Lost => is_unstarted || trial.was_measured(),
    }
}
