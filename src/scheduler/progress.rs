//! Logs what is new in a job's progress, and stops a job that is behind.

use crate::space::Config;
use crate::study::{Draft, Event, Job, Progress, Status, recheck_metrics};

/// A bound for a job whose steps run away.
const MAX_RUNGS: usize = 64;

pub(super) fn absorb(draft: &mut Draft, job: &Job, progress: Progress, is_running: bool) {
    let (trial, known) = (job.trial, &draft[job.trial]);
    let Progress {
        metrics,
        achieved,
        released,
        curve,
    } = progress;
    let mut metrics = recheck_metrics(&metrics).unwrap_or_default();
    // Once the trial is closed, what the job has measured is kept aside when it ends.
    let unadopted =
        (!known.is_open() && !is_running && !metrics.is_empty()).then(|| metrics.clone());
    metrics.retain(|name, value| known.is_open() && known.metrics.get(name) != Some(value));
    let readable = |(name, value): (String, _)| {
        Some((
            name.clone(),
            draft
                .spec
                .space
                .parameter(draft.spec.space.axis(&name).ok()?)
                .reached(&value)
                .ok()?,
        ))
    };
    let unreadable = achieved
        .clone()
        .into_iter()
        .find(|entry| !is_running && readable(entry.clone()).is_none());
    let mut achieved: Config = achieved.into_iter().filter_map(readable).collect();
    achieved.retain(|name, value| {
        known.amendments.is_empty() && known.achieved.get(name) != Some(value)
    });
    let is_released = known
        .attempts
        .iter()
        .any(|attempt| attempt.id == job.attempt && attempt.released);

    if let Some(metrics) = unadopted {
        draft.keep_aside(trial, metrics);
    }
    if let Some((name, value)) = unreadable {
        draft.record(Event::Noted {
            note: format!(
                "trial {trial} says that it achieved {name:.60} = {:.60}, which the space cannot take",
                value.to_string()
            ),
        });
    }
    if !metrics.is_empty() || !achieved.is_empty() {
        draft.record(Event::Progressed {
            trial,
            metrics,
            achieved,
        });
    }
    if released && !is_released {
        draft.record(Event::Vacated {
            trial,
            attempt: job.attempt.clone(),
        });
    }
    let (Some(rule), Some(objective)) = (
        draft.spec.early_stopping.clone(),
        draft.spec.objectives.keys().next().cloned(),
    ) else {
        return;
    };
    for step in (0..MAX_RUNGS).map(|rung| rule.step(rung)) {
        let known = &draft[trial];
        let reached = curve
            .iter()
            .filter(|point| point.0 >= step)
            .find_map(|point| point.1.get(&objective));
        let Some(&value) = reached.filter(|_| known.status == Status::Pending) else {
            return;
        };
        if known.rungs.iter().all(|rung| rung.0 < step) {
            draft.record(Event::Reached { trial, step, value });
            if is_running && draft.is_behind(&draft[trial], &rule) {
                draft.mark(
                    trial,
                    Status::Stopped,
                    format!("it was behind at step {step}, with {objective} = {value}"),
                );
            }
        }
    }
}
