//! How each event changes a study. It decides nothing, and fails only on a damaged log.

use super::{
    Amendment, Attempt, Ending, Event, Instruction, Mode, Opening, Patch, Phase, Source, Spec,
    Status, Study, Timestamp, Trial, TrialId,
};

impl Study {
    pub fn new(id: String, spec: Spec) -> Self {
        Self {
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
            past_objectives: Vec::new(),
            fits: Default::default(),
            revision: 0,
        }
    }

    /// `None` if the event names something that the log never introduced.
    pub fn apply(&mut self, at: Timestamp, event: Event) -> Option<()> {
        match event {
            Event::Created { .. } => return None,
            Event::Edited { edit, .. } => self.edit(*edit),
            Event::FileApplied { file } => {
                if self
                    .file
                    .as_ref()
                    .is_none_or(|old| old.oracle != file.oracle)
                {
                    self.setup_start = self.trials.len();
                }
                self.file = Some(*file);
            }
            Event::ModeSet { mode } => self.mode = mode,
            Event::Fitted { fits } => self.fits = fits,
            Event::Noted { .. } => {}

            Event::Opened(opening) => {
                (opening.trial == self.trials.len() + 1).then_some(())?;
                self.trials.push(Trial::new(opening, at));
            }
            Event::Observed { trial, metrics } => {
                let known = self.trial_mut(trial)?;
                known.late |= known.status.makes_a_result_late();
                known.metrics.extend(metrics);
                self.close(trial, Status::Observed, None, at);
            }
            Event::Progressed {
                trial,
                metrics,
                achieved,
            } => {
                let trial = self.trial_mut(trial)?;
                trial.metrics.extend(metrics);
                trial.achieved.extend(achieved);
            }
            Event::Reached { trial, step, value } => {
                self.trial_mut(trial)?.rungs.push((step, value))
            }
            Event::Amended {
                trial,
                metrics,
                achieved,
                reason,
            } => {
                let (known, has_result) = (self.trial_mut(trial)?, !metrics.is_empty());
                let was_achieved = known
                    .achieved
                    .clone()
                    .into_iter()
                    .filter(|(name, _)| achieved.contains_key(name))
                    .collect();
                known.amendments.push(Amendment {
                    was: known.metrics.clone(),
                    was_achieved,
                    reason,
                });
                known.metrics.extend(metrics);
                known.achieved.extend(achieved);
                self.fits = Default::default();
                if has_result {
                    self.close(trial, Status::Observed, None, at);
                }
            }
            Event::Imported {
                trial,
                row,
                config,
                achieved,
                metrics,
                has_failed,
                outside,
            } => {
                let reason = Some(format!("row {row}"));
                self.apply(
                    at,
                    Event::Opened(Opening {
                        trial,
                        config,
                        source: Source::Import,
                        reason,
                        expected: None,
                        dispatch: false,
                    }),
                )?;
                let known = self.trial_mut(trial)?;
                (known.achieved, known.metrics, known.outside) = (achieved, metrics, outside);
                self.close(
                    trial,
                    if has_failed {
                        Status::Failed
                    } else {
                        Status::Observed
                    },
                    None,
                    at,
                );
            }
            Event::Marked {
                trial,
                status,
                cause,
            } => {
                self.trial_mut(trial)?;
                self.close(trial, status, cause, at);
                if status == Status::Retracted {
                    self.fits = Default::default();
                }
                self.revision += u64::from(status == Status::Cancelled);
            }
            Event::KeptAside { trial, metrics } => self.trial_mut(trial)?.kept_aside.push(metrics),
            Event::SetupFailed { trials, cause } => {
                for trial in trials {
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
            }

            Event::Offered {
                trial,
                attempt: id,
                slot,
                round,
            } => {
                let round = round.unwrap_or_else(|| id.clone());
                let attempt = Attempt {
                    id,
                    slot,
                    phase: Phase::Offered,
                    round,
                    released: false,
                    confirmed_at: None,
                    ended_at: None,
                    outcome: None,
                };
                self.trial_mut(trial)?.attempts.push(attempt);
            }
            Event::Confirmed { trial, attempt } => {
                let attempt = self.attempt_mut(trial, &attempt)?;
                (attempt.phase, attempt.confirmed_at) = (Phase::Running, Some(at));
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
            } => {
                let slot = self.attempt_mut(trial, &attempt)?.slot.clone();
                match outcome.ending {
                    Ending::Measured { .. } => drop(self.streaks.remove(&slot)),
                    Ending::Failed { .. } | Ending::Exceeded { .. } => {
                        *self.streaks.entry(slot).or_default() += 1
                    }
                    _ => {}
                }
                let attempt = self.attempt_mut(trial, &attempt)?;
                (attempt.phase, attempt.ended_at, attempt.outcome) =
                    (Phase::Ended, Some(at), Some(outcome));
            }

            Event::Held { slot, hold } => drop(self.holds.insert(slot, hold)),
            Event::Released { slot } => {
                self.holds.remove(&slot);
                self.streaks.remove(&slot);
            }

            Event::Approved { trial } => self.trial_mut(trial)?.approved = true,
            Event::Rejected { trial, reason } => {
                let trial = self.trial_mut(trial)?;
                trial.rejected = true;
                trial.mark(Status::Cancelled, Some(format!("rejected: {reason}")), at);
            }
            Event::Instructed { text } => {
                let id = self.steering.instructions.len() + 1;
                self.steering.instructions.push(Instruction {
                    id,
                    text,
                    answer: None,
                    withdrawn: false,
                });
            }
            Event::Answered {
                instruction,
                answer,
            } => {
                self.steering
                    .instructions
                    .get_mut(instruction.checked_sub(1)?)?
                    .answer = Some(answer)
            }
            Event::Withdrawn { instruction } => {
                self.steering
                    .instructions
                    .get_mut(instruction.checked_sub(1)?)?
                    .withdrawn = true
            }
            Event::Consulted { usage, .. } => {
                self.steering.usage += usage;
                self.steering.calls += 1;
            }
            Event::Deliberated { trouble, .. } => {
                (self.steering.last_turn, self.steering.trouble) =
                    (Some(self.arrivals.len()), trouble)
            }
            Event::HandedOff { for_good } => {
                self.steering.has_handed_off = true;
                self.steering.has_retired |= for_good;
            }
            Event::Reopened { bounds } => {
                (self.steering.reopened, self.steering.narrowed_results) =
                    (Some((bounds, self.trials.len())), 0)
            }
            Event::Reported { text } => self.steering.report = Some((text, self.arrivals.len())),
        }
        Some(())
    }

    fn edit(&mut self, patch: Patch) {
        if patch.changes_the_model() {
            self.fits = Default::default();
        }
        for trial in &mut self.trials {
            trial.config.extend(patch.so_far.clone());
        }
        if let Some(objectives) = &patch.objectives {
            let before = &self.spec.objectives;
            self.past_objectives.extend(before.keys().cloned());
            // Rungs hold the first objective, and values of two metrics must never be compared.
            if objectives.keys().next() != before.keys().next() {
                self.trials.iter_mut().for_each(|trial| trial.rungs.clear());
            }
        }
        let moves_the_edge = patch.moves_the_edge();
        self.spec.apply(patch);
        self.revision += 1;
        if moves_the_edge {
            let is_outside = self.spec.outside_test();
            for trial in &mut self.trials {
                trial.outside = is_outside(&trial.config);
            }
        }
    }

    /// Changes a known trial's status. Its first result counts as an arrival.
    fn close(&mut self, trial: TrialId, status: Status, cause: Option<String>, at: Timestamp) {
        let is_result = |status| {
            matches!(
                status,
                Status::Observed | Status::Failed | Status::Stopped | Status::Retracted
            )
        };
        let known = &mut self.trials[trial - 1];
        if is_result(status) && !is_result(known.status) {
            self.arrivals.push(trial);
            self.steering.narrowed_results += usize::from(!self.spec.focus.is_empty());
        }
        if status != known.status {
            known.mark(status, cause, at);
        }
    }

    fn trial_mut(&mut self, id: TrialId) -> Option<&mut Trial> {
        self.trials.get_mut(id.checked_sub(1)?)
    }

    fn attempt_mut(&mut self, trial: TrialId, id: &str) -> Option<&mut Attempt> {
        self.trial_mut(trial)?
            .attempts
            .iter_mut()
            .find(|attempt| attempt.id == id)
    }
}

impl Trial {
    fn mark(&mut self, status: Status, cause: Option<String>, at: Timestamp) {
        (self.status, self.cause) = (status, cause);
        self.closed_at = (!self.is_open()).then_some(at);
    }
}
