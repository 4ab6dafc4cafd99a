//! Tells a broken set-up from failing chemistry, before it burns the budget.

use super::Scheduler;
use crate::study::{Draft, Ending, Event, Status, Study, Trial, TrialId};

/// How many of the first experiments must fail alike. Fewer would often do so by chance.
const ALIKE: u64 = 5;
const QUICK_SECONDS: f64 = 30.0;

impl Scheduler {
    /// Whether new experiments may start. Under suspicion the running ones get to finish, since
    /// one success clears it.
    pub(super) fn is_setup_sound(&mut self, draft: &mut Draft) -> bool {
        // Real results may have been entered since the file was applied, and before the first offer.
        let simulator = draft
            .file
            .as_ref()
            .and_then(|file| file.oracle.simulator.as_deref());
        if let Some(Err(error)) = simulator.map(|simulator| draft.check_origin(Some(simulator))) {
            self.broken = Some(error.to_string());
        }
        let needed = draft
            .spec
            .budget
            .map_or(ALIKE, |budget| budget.clamp(3, ALIKE));
        if let Some((trials, cause)) = first_failures(draft)
            .filter(|(trials, _)| self.policy.checks_setup && trials.len() as u64 >= needed)
        {
            if draft.live().next().is_none() {
                self.broken = Some(format!(
                    "the first {} experiments all failed at once: {cause}",
                    trials.len()
                ));
                draft.record(Event::SetupFailed { trials, cause });
            }
            return false;
        }
        self.broken.is_none() && draft.may_start()
    }
    /// An objective or constraint that none of the first results has is probably misspelt. It may also
    /// come later from a person, so this is asked once and ends nothing.
    pub(super) fn unreported_metric(&self, study: &Study) -> Option<String> {
        let first: Vec<&Trial> = study.trials[study.setup_start..]
            .iter()
            .filter(|trial| trial.was_measured())
            .take(ALIKE as usize + 1)
            .collect();
        (self.policy.checks_setup && first.len() == ALIKE as usize).then_some(())?;
        let metric = study.spec.absent_metric(first.into_iter())?;
        Some(format!(
            "the first {ALIKE} results lack `{metric}`; mend its name, unless it comes later"
        ))
    }
}

/// The trials of this set-up and their one error, if all that have ended failed quickly with it.
fn first_failures(study: &Study) -> Option<(Vec<TrialId>, String)> {
    // Numbers in a message vary with the settings.
    let wording =
        |cause: &str| cause.replace(|c: char| c.is_ascii_digit() || ".-+".contains(c), "");
    let (mut trials, mut first) = (Vec::new(), None);
    for trial in &study.trials[study.setup_start..] {
        for outcome in trial
            .attempts
            .iter()
            .filter_map(|attempt| attempt.outcome.as_ref())
        {
            match &outcome.ending {
                Ending::Failed { reason, .. } if outcome.seconds < QUICK_SECONDS => {
                    (wording(first.get_or_insert(reason)) == wording(reason)).then_some(())?;
                    trials.extend((trial.status == Status::Failed).then_some(trial.id));
                }
                Ending::Failed { .. } | Ending::Measured { .. } | Ending::Exceeded { .. } => {
                    return None;
                }
                _ => {}
            }
        }
    }
    Some((trials, first?.clone()))
}
