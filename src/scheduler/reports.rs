//! What an oracle's reports, and its silences, mean for trials and slots.

use super::progress::absorb;
use super::{Contact, Order, Report, Scheduler, Slot, Slots};
use crate::engine::Metrics;
use crate::space::listed;
use crate::study::{
    Attempt, Draft, Ending, Event, Hold, Job, MAX_METRICS, Outcome, Phase, Progress, Status, Study,
    TrialId,
};

/// How often a repeatable oracle may start one trial.
const MAX_STARTS: usize = 3;
/// So many failures in a row point at the instrument, not at the settings.
const FAILURE_STREAK: usize = 8;

impl Scheduler {
    pub(super) fn hear(&mut self, draft: &mut Draft, report: Report) {
        match report {
            Report::Idle { slot } => self.hear_idle(draft, slot),
            Report::Introduced { slot, worker } => self.meet(slot, worker),
            Report::Left { slot } => drop(self.slots.remove(&slot)),
            Report::Ready { trial, attempt } => self.sign_of_life(
                draft,
                trial,
                &attempt,
                Contact {
                    is_ready: true,
                    ..Contact::default()
                },
            ),
            Report::Running {
                trial,
                attempt,
                queued,
                progress,
            } => {
                self.sign_of_life(
                    draft,
                    trial,
                    &attempt,
                    Contact {
                        is_queued: queued,
                        progress: progress.clone(),
                        ..Contact::default()
                    },
                );
                if let (Some(progress), Some(known)) = (
                    progress,
                    find(draft, trial, &attempt).filter(|known| known.is_live()),
                ) {
                    let job = draft.job(&draft[trial], known);
                    absorb(draft, &job, *progress, true);
                }
            }
            Report::Ended {
                trial,
                attempt,
                outcome,
            } => {
                if let Some(job) = self.identify(draft, trial, &attempt) {
                    self.end(draft, &job, outcome);
                    self.order(Order::Stored(job));
                }
            }
            Report::Linked => {
                self.forgive_silence(self.now);
                self.is_linked = true;
                self.waiting_for = None;
            }
            Report::Unlinked(note) => {
                self.is_linked = false;
                self.slots
                    .values_mut()
                    .for_each(|slot| slot.is_idle = false);
                self.wait_for(draft, Some(note));
            }
            Report::Waiting(cause) => self.wait_for(draft, cause),
            Report::Note(note) => draft.record(Event::Noted { note }),
            Report::Broken(cause) => self
                .effects
                .push(super::Effect::Finish(super::End::Broken(cause))),
        }
    }

    fn hear_idle(&mut self, draft: &mut Draft, slot: String) {
        let offered = draft
            .live()
            .filter(|(_, attempt)| attempt.slot == slot && attempt.phase == Phase::Offered);
        let jobs: Vec<Job> = offered
            .map(|(trial, attempt)| draft.job(trial, attempt))
            .collect();
        for job in jobs {
            if self.suits(draft, &slot) {
                // It has not got the offer. Offering again is harmless.
                self.order(Order::Offer(job));
            } else {
                // Another kind of worker has taken the name.
                self.end(draft, &job, Ending::Withdrawn.into());
            }
        }
        self.slots.insert(
            slot,
            Slot {
                heard: self.now,
                is_idle: true,
            },
        );
    }

    fn wait_for(&mut self, draft: &mut Draft, cause: Option<String>) {
        if let Some(note) = cause.clone() {
            draft.record(Event::Noted { note });
        }
        self.waiting_for = cause;
    }

    /// The job that a report is about, whose slot is thereby known to be alive and busy.
    fn identify(&mut self, draft: &mut Draft, trial: TrialId, id: &str) -> Option<Job> {
        let Some((job, released)) = find(draft, trial, id)
            .map(|attempt| (draft.job(&draft[trial], attempt), attempt.released))
        else {
            draft.record(Event::Noted {
                note: format!("set aside a report of an unknown attempt {id} at trial {trial}"),
            });
            return None;
        };
        if matches!(self.policy.slots, Slots::Announced { .. }) && !released {
            self.slots.insert(
                job.slot.clone(),
                Slot {
                    heard: self.now,
                    is_idle: false,
                },
            );
        }
        Some(job)
    }

    fn sign_of_life(&mut self, draft: &mut Draft, trial: TrialId, id: &str, contact: Contact) {
        let Some(job) = self.identify(draft, trial, id) else {
            return;
        };
        match find(draft, trial, id).map(|attempt| attempt.phase) {
            Some(Phase::Ended) => return self.order(Order::Abort(job)),
            Some(Phase::Silent) => {
                draft.record(Event::Recovered {
                    trial,
                    attempt: job.attempt.clone(),
                });
                if draft[trial].status == Status::InDoubt {
                    draft.record(Event::Marked {
                        trial,
                        status: Status::Pending,
                        cause: None,
                    });
                }
                end_hold(draft, &job);
            }
            _ => {}
        }
        // Forgetting an abort has it sent again, in case the first was lost.
        self.contacts.insert(
            job.attempt,
            Contact {
                heard: self.now,
                ..contact
            },
        );
    }

    pub(super) fn notice_silence(&mut self, draft: &mut Draft) {
        let is_silent = |attempt: &Attempt| {
            self.contacts
                .get(&attempt.id)
                .is_some_and(|contact| self.is_silent(contact.heard))
        };
        let silent = draft.live().filter(|(_, attempt)| is_silent(attempt));
        for job in silent
            .map(|(trial, attempt)| draft.job(trial, attempt))
            .collect::<Vec<_>>()
        {
            if !job.confirmed {
                // It cannot start without a confirmation, so another slot may safely have the trial.
                self.end(draft, &job, Ending::Withdrawn.into());
                continue;
            }
            draft.record(Event::Doubted {
                trial: job.trial,
                attempt: job.attempt.clone(),
            });
            let cause = format!("{} fell silent while it ran trial {}", job.slot, job.trial);
            self.retry_or(draft, job.trial, Status::InDoubt, &cause);
            if !self.policy.repeatable
                && find(draft, job.trial, &job.attempt).is_some_and(|attempt| !attempt.released)
            {
                hold(draft, &job.slot, cause, Some(job.attempt));
            }
        }
    }

    fn end(&mut self, draft: &mut Draft, job: &Job, mut outcome: Outcome) {
        let (trial, slot) = (job.trial, &job.slot);
        self.contacts.remove(&job.attempt);
        if let Some(mut progress) = outcome.progress.take() {
            if let Ending::Measured { metrics } = &mut outcome.ending {
                join_earlier(metrics, &mut progress);
            }
            if find(draft, trial, &job.attempt).is_some_and(|attempt| attempt.phase != Phase::Ended)
            {
                absorb(draft, job, *progress, false);
            }
        }
        let mut outcome = outcome.checked();
        if let Ending::Measured { metrics } = &outcome.ending
            && !draft
                .spec
                .objectives
                .keys()
                .chain(&draft.past_objectives)
                .any(|objective| {
                    metrics.contains_key(objective) || draft[trial].metrics.contains_key(objective)
                })
        {
            let (wanted, given) = (listed(draft.spec.objectives.keys()), listed(metrics.keys()));
            outcome.salvaged = Some(metrics.clone()).filter(|metrics| !metrics.is_empty());
            outcome.ending = Ending::failed(format!(
                "the result has no objective ({wanted}), only: {given}"
            ));
        }
        let is_repeat =
            find(draft, trial, &job.attempt).is_some_and(|attempt| attempt.phase == Phase::Ended);
        if !is_repeat {
            draft.record(Event::Ended {
                trial,
                attempt: job.attempt.clone(),
                outcome: outcome.clone(),
            });
            end_hold(draft, job);
        }
        if let Some(metrics) = outcome.salvaged {
            draft.keep_aside(trial, metrics);
        }
        let is_open = draft[trial].is_open();
        match outcome.ending {
            Ending::Measured { metrics } => {
                draft.receive(trial, metrics);
                if let Some(reason) = self.unreported_metric(draft).filter(|_| !is_repeat) {
                    self.slots
                        .keys()
                        .for_each(|slot| hold(draft, slot, reason.clone(), None));
                }
            }
            _ if is_repeat => return,
            Ending::Failed { reason, .. } | Ending::Exceeded { reason } if is_open => {
                draft.mark(trial, Status::Failed, reason)
            }
            Ending::Failed { .. } | Ending::Exceeded { .. } => {}
            Ending::Fault { reason } => {
                self.retry_or(draft, trial, Status::Lost, &reason);
                hold(draft, slot, format!("trial {trial}: {reason}"), None);
            }
            Ending::CannotStart { reason } if matches!(self.policy.slots, Slots::Fixed(_)) => {
                let is_untouched = is_open && draft[trial].starts() == 0;
                draft.record(Event::SetupFailed {
                    trials: Vec::from_iter(is_untouched.then_some(trial)),
                    cause: reason.clone(),
                });
                self.broken = Some(reason);
            }
            // One worker's set-up says nothing of the others', and they can take the trial.
            Ending::CannotStart { reason } => {
                requeue(draft, trial);
                hold(draft, slot, reason, None);
            }
            Ending::Interrupted { reason } => self.retry_or(draft, trial, Status::Lost, &reason),
            Ending::Aborted => self.retry_or(draft, trial, Status::Lost, "its job was ended"),
            Ending::Vanished => self.retry_or(
                draft,
                trial,
                Status::InDoubt,
                "its job left neither a process nor a result",
            ),
            Ending::Withdrawn => requeue(draft, trial),
        }
        if let Some(why) = outcome
            .unclean
            .filter(|_| !self.policy.repeatable && !is_repeat)
        {
            hold(draft, slot, format!("trial {trial}: {why}"), None);
        }
        if draft
            .streaks
            .get(slot)
            .is_some_and(|&streak| streak >= FAILURE_STREAK)
            && !is_repeat
            && self.policy.checks_setup
        {
            hold(
                draft,
                slot,
                format!("{FAILURE_STREAK} experiments in a row failed on it"),
                None,
            );
        }
    }

    /// After an attempt that taught nothing: a pending trial stays in the queue if it may, or gets `status`.
    fn retry_or(&self, draft: &mut Draft, trial: TrialId, status: Status, cause: &str) {
        let known = &draft[trial];
        if !known.is_open() || known.attempts.iter().any(Attempt::is_live) || known.status == status
        {
            return;
        }
        if !self.policy.repeatable || known.status == Status::InDoubt {
            draft.mark(trial, status, cause);
        } else if known.starts() >= MAX_STARTS {
            draft.mark(
                trial,
                Status::Lost,
                format!("{cause}, and {MAX_STARTS} attempts are the limit"),
            );
        } else if !(known.metrics.is_empty() && known.achieved.is_empty() && known.curve.is_empty())
        {
            draft.record(Event::Disowned { trial });
        }
    }
}

/// Adds what a job reported on its way to its last line, which is never the part that gives way.
fn join_earlier(metrics: &mut Metrics, progress: &mut Progress) {
    let mut earlier = std::mem::take(&mut progress.metrics);
    earlier.retain(|name, _| !metrics.contains_key(name));
    let room = MAX_METRICS.saturating_sub(metrics.len());
    if earlier.len() > room {
        earlier.truncate(room);
        progress.ignored = Some(format!(
            "its metrics are more than the limit of {MAX_METRICS}"
        ));
    }
    *metrics = earlier.into_iter().chain(metrics.drain(..)).collect();
}

fn find<'a>(study: &'a Study, trial: TrialId, id: &str) -> Option<&'a Attempt> {
    study
        .trial(trial)
        .ok()?
        .attempts
        .iter()
        .find(|attempt| attempt.id == id)
}

/// Ends any doubt about a trial that turns out never to have started.
fn requeue(draft: &mut Draft, trial: TrialId) {
    if draft[trial].status == Status::InDoubt && draft[trial].starts() == 0 {
        draft.record(Event::Marked {
            trial,
            status: Status::Pending,
            cause: None,
        });
    }
}

fn hold(draft: &mut Draft, slot: &str, reason: String, until: Option<String>) {
    // A hold that only a person may end replaces one that a heartbeat would.
    if draft
        .holds
        .get(slot)
        .is_none_or(|held| held.until.is_some() && until.is_none())
    {
        draft.record(Event::Held {
            slot: slot.into(),
            hold: Hold { reason, until },
        });
    }
}

fn end_hold(draft: &mut Draft, job: &Job) {
    if draft
        .holds
        .get(&job.slot)
        .is_some_and(|hold| hold.until.as_ref() == Some(&job.attempt))
    {
        draft.record(Event::Released {
            slot: job.slot.clone(),
        });
    }
}
