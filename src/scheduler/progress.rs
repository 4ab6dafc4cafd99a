//! Logs what is new in a job's progress, and stops a job that is behind.

use crate::engine::Metrics;
use crate::space::{Written, write};
use crate::study::{Draft, Event, Job, Progress, TrialId, recheck_metrics};

pub(super) fn absorb(draft: &mut Draft, job: &Job, progress: Progress, is_running: bool) {
    let trial = job.trial;
    let checked = recheck_metrics(&progress.metrics);
    let ignored = progress
        .ignored
        .or(checked.as_ref().err().map(ToString::to_string));
    if let Some(cause) = ignored.filter(|_| !is_running) {
        let note =
            format!("some of what trial {trial} reported on its way was left out: {cause:.400}");
        draft.record(Event::Noted { note });
    }
    let mut metrics = checked.unwrap_or_default();
    if draft[trial].is_open() {
        metrics.retain(|name, value| draft[trial].metrics.get(name) != Some(value));
    } else {
        // Once the trial is closed, what the job has measured is kept aside when it ends.
        let unadopted = std::mem::take(&mut metrics);
        if !is_running && !unadopted.is_empty() {
            draft.keep_aside(trial, unadopted);
        }
    }
    let achieved = newly_achieved(draft, trial, &progress.achieved, is_running);
    if !metrics.is_empty() || !achieved.is_empty() {
        draft.record(Event::Progressed {
            trial,
            metrics,
            achieved,
        });
    }

    let attempts = &draft[trial].attempts;
    let was_released = attempts
        .iter()
        .any(|attempt| attempt.id == job.attempt && attempt.released);
    if progress.released && !was_released {
        draft.record(Event::Vacated {
            trial,
            attempt: job.attempt.clone(),
        });
    }
    climb(draft, trial, &progress.curve, is_running);
}

/// The settings that the study lacks. One that cannot be read is noted once, when the job ends.
fn newly_achieved(
    draft: &mut Draft,
    trial: TrialId,
    achieved: &Written,
    is_running: bool,
) -> Written {
    let known = &draft[trial];
    let mut news = crate::space::Partial::new();
    let mut unreadable = None;
    for (name, value) in achieved {
        match draft.spec.space.reached(name, value) {
            // A person's correction stands.
            Ok(setting)
                if !known.amendments.is_empty() || known.achieved.get(name) == Some(&setting) => {}
            Ok(setting) => {
                news.insert(name.clone(), setting);
            }
            Err(_) => unreadable = unreadable.or(Some((name, value.to_string()))),
        }
    }
    if let Some((name, value)) = unreadable.filter(|_| !is_running) {
        let note = format!(
            "trial {trial} says that it achieved {name:.60} = {value:.60}, which the space cannot take"
        );
        draft.record(Event::Noted { note });
    }
    write(&news)
}

/// Logs what is new of the curve, and stops the trial where it is behind.
fn climb(draft: &mut Draft, trial: TrialId, curve: &[(f64, Metrics)], is_running: bool) {
    if draft.spec.early_stopping.is_none() {
        return;
    }
    let objective = draft.spec.objectives.leading().0.clone();
    for (step, metrics) in curve {
        if let Some(&value) = metrics.get(&objective) {
            draft.reach(trial, *step, value, is_running);
        }
    }
}
