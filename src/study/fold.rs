//! How each event changes a study. It decides nothing, and fails only on a damaged log.

use super::{
    Amendment, Attempt, AttemptId, Ending, Event, Filed, Import, Instruction, Memo, Mode, Opening,
    Outcome, Patch, Phase, Source, Spec, Standing, Status, Study, Timestamp, Trial, TrialId, Wake,
};
use crate::engine::{Fits, Metrics};
use crate::space::{Space, Written};

/// How an event contradicts the log before it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Damage {
    CreatedTwice,
    TrialOutOfOrder,
    UnknownTrial,
    UnknownAttempt,
    UnknownInstruction,
}

type Folded<T = ()> = Result<T, Damage>;

impl Study {
    pub fn new(id: String, spec: Spec) -> Self {
        let mut study = Self {
            id,
            spec,
            trials: Vec::new(),
            arrivals: Vec::new(),
            mode: Mode::Active,
            steering: Default::default(),
            holds: Default::default(),
            streaks: Default::default(),
            setup_start: 0,
            file: None,
            simulator: None,
            past_objectives: Vec::new(),
            related: Default::default(),
            modelled_related: Memo::default(),
            starts: Vec::new(),
            fits: Fits::default(),
            domain: Memo::default(),
            revision: 0,
        };
        study.relist_starts();
        study
    }

    pub fn apply(&mut self, at: Timestamp, event: Event) -> Folded {
        self.account_for(&event);
        match event {
            Event::Created { .. } => return Err(Damage::CreatedTwice),
            Event::Edited { edit, .. } => self.edit(*edit),
            Event::FileApplied { file } => self.remember(*file),
            Event::ModeSet { mode } => self.mode = mode,
            Event::Simulated { simulator } => self.simulator = Some(simulator),
            Event::Fitted { fits } => self.fits = fits,
            Event::Noted { .. } => {}
            Event::Related(table) => {
                self.related.insert(table.name.clone(), table);
                self.forget_models();
            }
            Event::Unrelated { name } => {
                self.related.shift_remove(&name);
                self.forget_models();
            }

            Event::Opened(opening) => {
                let trial = opening.trial;
                self.open(opening, at)?;
                self.note_start(trial);
            }
            Event::Imported(import) => self.import(import, at)?,
            Event::Observed { trial, metrics } => {
                let known = self.trial_mut(trial)?;
                known.late |= known.status.makes_a_result_late();
                known.metrics.extend(metrics);
                self.close(trial, Status::Observed, None, at)?;
            }
            Event::Progressed {
                trial,
                metrics,
                achieved,
            } => self.add(trial, metrics, &achieved)?,
            Event::Reached { trial, step, value } => {
                self.trial_mut(trial)?.curve.push((step, value))
            }
            Event::Amended {
                trial,
                metrics,
                achieved,
                reason,
            } => {
                self.amend(trial, metrics, &achieved, reason, at)?;
            }
            Event::Disowned { trial } => self.trial_mut(trial)?.disown(),
            Event::Marked {
                trial,
                status,
                cause,
            } => {
                self.close(trial, status, cause, at)?;
                match status {
                    Status::Retracted => self.fits = Fits::default(),
                    Status::Cancelled => self.revision += 1,
                    _ => {}
                }
            }
            Event::KeptAside { trial, metrics } => self.trial_mut(trial)?.kept_aside.push(metrics),
            Event::SetupFailed { trials, cause } => self.void(&trials, &cause, at)?,
            Event::Approved { trial } => self.trial_mut(trial)?.approved = true,
            Event::Rejected { trial, reason } => {
                let trial = self.trial_mut(trial)?;
                trial.rejected = true;
                trial.mark(Status::Cancelled, Some(format!("rejected: {reason}")), at);
            }

            Event::Offered {
                trial,
                attempt,
                slot,
                round,
            } => {
                self.trial_mut(trial)?
                    .attempts
                    .push(Attempt::offered(attempt, slot, round));
                // A campaign file that names a simulator says so with its first offer.
                if self.simulator.is_none() {
                    self.simulator = self
                        .file
                        .as_ref()
                        .and_then(|file| file.oracle.simulator.clone());
                }
            }
            Event::Confirmed { trial, attempt } => {
                let attempt = self.attempt_mut(trial, &attempt)?;
                attempt.phase = Phase::Running;
                attempt.confirmed_at = Some(at);
            }
            Event::Vacated { trial, attempt } => self.attempt_mut(trial, &attempt)?.released = true,
            Event::Doubted { trial, attempt } => {
                self.attempt_mut(trial, &attempt)?.phase = Phase::Silent
            }
            Event::Recovered { trial, attempt } => {
                self.attempt_mut(trial, &attempt)?.phase = Phase::Running
            }
            Event::Ended {
                trial,
                attempt,
                outcome,
            } => self.end(trial, &attempt, outcome, at)?,
            Event::Held { slot, hold } => {
                self.holds.insert(slot, hold);
            }
            Event::Released { slot } => {
                self.holds.remove(&slot);
                self.streaks.remove(&slot);
            }

            Event::Instructed { text } => {
                let id = self.steering.instructions.len() + 1;
                self.steering.instructions.push(Instruction {
                    id,
                    text,
                    answer: None,
                    changes: Vec::new(),
                    withdrawn: false,
                });
            }
            Event::Answered {
                instruction,
                answer,
            } => self.answer(instruction, answer)?,
            Event::Withdrawn { instruction } => self.instruction_mut(instruction)?.withdrawn = true,
            Event::Consulted { usage, .. } => {
                self.steering.usage += usage;
                self.steering.calls += 1;
            }
            Event::Woken { wakes, .. } => self.steering.turns.begin(wakes, self.arrivals.len()),
            Event::WakeRequested { after } => {
                self.steering.turns.requested = Some(self.arrivals.len().saturating_add(after));
            }
            Event::Deliberated { wake, trouble } => {
                if wake != Wake::Check.name() {
                    self.steering.turns.end(self.arrivals.len());
                }
                self.steering.trouble = trouble;
            }
            Event::HandedOff { for_good } => {
                self.steering.has_handed_off = true;
                self.steering.has_retired |= for_good;
            }
            Event::Reopened { bounds } => {
                self.steering.reopened = Some((bounds, self.trials.len()));
                self.steering.narrowed_results = 0;
                self.steering.turns.rearm(Wake::Reopened);
            }
            Event::Reported { text } => self.steering.report = Some((text, self.arrivals.len())),
        }
        Ok(())
    }

    fn forget_models(&mut self) {
        self.fits = Fits::default();
        self.modelled_related = Memo::default();
    }

    fn edit(&mut self, patch: Patch) {
        if patch.changes_the_model() {
            self.forget_models();
        }
        if patch.belief.is_some() {
            self.steering.turns.rearm(Wake::Contradiction);
        }
        if patch.budget.is_some() {
            self.steering.turns.rearm(Wake::LastBatch);
        }
        if let Some(space) = &patch.space {
            self.move_trials(space, &patch.so_far);
        }
        if let Some(objectives) = &patch.objectives {
            let before = &self.spec.objectives;
            self.past_objectives.extend(before.keys().cloned());
            // Curves hold the first objective, and values of two metrics must never be compared.
            if objectives.keys().next() != before.keys().next() {
                self.trials.iter_mut().for_each(|trial| trial.curve.clear());
            }
        }
        if patch.moves_limits() {
            self.domain = Memo::default();
            self.trials
                .iter_mut()
                .for_each(|trial| trial.objection = Memo::default());
        }
        let moves_the_edge = patch.moves_the_edge();
        self.spec.apply(patch);
        self.relist_starts();
        self.revision += 1;
        if moves_the_edge && !self.trials.is_empty() {
            let domain = self.shared_domain().clone();
            for trial in &mut self.trials {
                trial.standing = Standing::Under(domain.clone(), Memo::default());
            }
        }
    }

    fn move_trials(&mut self, space: &Space, so_far: &Written) {
        let so_far = space.restored_part(so_far);
        for trial in &mut self.trials {
            trial.move_to(space, &so_far);
        }
    }

    fn remember(&mut self, file: Filed) {
        if self
            .file
            .as_ref()
            .is_none_or(|old| old.oracle != file.oracle)
        {
            self.setup_start = self.trials.len();
        }
        self.file = Some(file);
    }

    fn open(&mut self, opening: Opening, at: Timestamp) -> Folded {
        if opening.trial != self.next_trial_id() {
            return Err(Damage::TrialOutOfOrder);
        }
        self.trials.push(Trial::new(opening, &self.spec.space, at));
        Ok(())
    }

    fn import(&mut self, import: Import, at: Timestamp) -> Folded {
        let opening = Opening {
            trial: import.trial,
            config: import.config,
            source: Source::Import,
            reason: Some(format!("row {}", import.row)),
            expected: None,
            dispatch: false,
        };
        self.open(opening, at)?;
        self.add(import.trial, import.metrics, &import.achieved)?;
        let as_written = self.spec.space.restored_part(&import.as_written);
        let trial = self.trial_mut(import.trial)?;
        trial.as_written = as_written;
        trial.standing = Standing::Logged {
            is_outside: import.outside,
        };
        let status = if import.has_failed {
            Status::Failed
        } else {
            Status::Observed
        };
        self.close(import.trial, status, None, at)
    }

    fn add(&mut self, trial: TrialId, metrics: Metrics, achieved: &Written) -> Folded {
        let achieved = self.spec.space.restored_part(achieved);
        let trial = self.trial_mut(trial)?;
        trial.metrics.extend(metrics);
        trial.achieved.extend(achieved);
        Ok(())
    }

    fn amend(
        &mut self,
        id: TrialId,
        metrics: Metrics,
        achieved: &Written,
        reason: String,
        at: Timestamp,
    ) -> Folded {
        let trial = self.trial_mut(id)?;
        let mut was_achieved = trial.achieved.clone();
        was_achieved.retain(|name, _| achieved.contains_key(name));
        let was = trial.metrics.clone();
        trial.amendments.push(Amendment {
            was,
            was_achieved,
            reason,
        });
        self.fits = Fits::default();
        if !metrics.is_empty() {
            self.close(id, Status::Observed, None, at)?;
        }
        self.add(id, metrics, achieved)
    }

    fn void(&mut self, trials: &[TrialId], cause: &str, at: Timestamp) -> Folded {
        for &trial in trials {
            let trial = self.trial_mut(trial)?;
            trial.void = true;
            trial.mark(
                Status::Cancelled,
                Some(format!("the set-up failed: {cause}")),
                at,
            );
        }
        self.streaks.clear();
        self.setup_start = self.trials.len();
        Ok(())
    }

    fn end(&mut self, trial: TrialId, attempt: &str, outcome: Outcome, at: Timestamp) -> Folded {
        let slot = self.attempt_mut(trial, attempt)?.slot.clone();
        match outcome.ending {
            Ending::Measured { .. } => {
                self.streaks.remove(&slot);
            }
            Ending::Failed { .. } | Ending::Exceeded { .. } => {
                *self.streaks.entry(slot).or_default() += 1
            }
            _ => {}
        }
        let attempt = self.attempt_mut(trial, attempt)?;
        attempt.phase = Phase::Ended;
        attempt.ended_at = Some(at);
        attempt.outcome = Some(outcome);
        Ok(())
    }

    /// Changes a trial's status. Its first result counts as an arrival.
    fn close(
        &mut self,
        id: TrialId,
        status: Status,
        cause: Option<String>,
        at: Timestamp,
    ) -> Folded {
        let is_result = |status| {
            matches!(
                status,
                Status::Observed | Status::Failed | Status::Stopped | Status::Retracted
            )
        };
        let trial = self.trial_mut(id)?;
        let is_arrival = is_result(status) && !is_result(trial.status);
        if status != trial.status {
            trial.mark(status, cause, at);
        }
        if is_arrival {
            self.arrivals.push(id);
            self.steering.narrowed_results += usize::from(!self.spec.focus.is_empty());
        }
        Ok(())
    }

    fn trial_mut(&mut self, id: TrialId) -> Folded<&mut Trial> {
        self.trials
            .get_mut(id.wrapping_sub(1))
            .ok_or(Damage::UnknownTrial)
    }

    fn attempt_mut(&mut self, trial: TrialId, id: &str) -> Folded<&mut Attempt> {
        let attempts = &mut self.trial_mut(trial)?.attempts;
        attempts
            .iter_mut()
            .find(|attempt| attempt.id == id)
            .ok_or(Damage::UnknownAttempt)
    }

    fn answer(&mut self, id: usize, answer: String) -> Folded {
        let open = self.instruction_mut(id)?.clone();
        let closing = self.closing_account(&open);
        let instruction = self.instruction_mut(id)?;
        instruction.answer = Some(answer);
        instruction.changes.extend(closing);
        Ok(())
    }

    fn instruction_mut(&mut self, id: usize) -> Folded<&mut Instruction> {
        let instructions = &mut self.steering.instructions;
        instructions
            .get_mut(id.wrapping_sub(1))
            .ok_or(Damage::UnknownInstruction)
    }
}

impl Attempt {
    fn offered(id: AttemptId, slot: String, round: Option<AttemptId>) -> Self {
        Self {
            round: round.unwrap_or_else(|| id.clone()),
            id,
            slot,
            phase: Phase::Offered,
            released: false,
            confirmed_at: None,
            ended_at: None,
            outcome: None,
        }
    }
}

impl Trial {
    fn mark(&mut self, status: Status, cause: Option<String>, at: Timestamp) {
        self.status = status;
        self.cause = cause;
        self.closed_at = (!self.is_open()).then_some(at);
    }

    fn disown(&mut self) {
        let metrics = std::mem::take(&mut self.metrics);
        if !metrics.is_empty() {
            self.kept_aside.push(metrics);
        }
        // An open trial is run again, and will have settings and a curve of its own.
        if self.is_open() {
            self.achieved.clear();
            self.curve.clear();
        }
    }
}
