//! `progress`: an intermediate value of a trial that its caller is running.

use anyhow::{Context, Result, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::readings::Readings;
use super::results::reply;
use super::target::{OPEN, Target};
use super::{Actor, Reply, Rights, Verb};
use crate::engine::Metrics;
use crate::space::{Written, listed};
use crate::study::{Draft, Event, Status, TrialId, TrialView};

pub fn verbs() -> Vec<Verb> {
    vec![
        Verb::write(
            "progress",
            progress,
            "Record an intermediate value. The trial's status is `stopped` if it should stop",
        )
        .example(r#"--trial 3 --step 5 --metrics '{"loss":0.61}'"#)
        .open_to(Rights::CLIENT),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Progress {
    #[serde(flatten)]
    target: Target,
    /// How far it has got, such as the epoch. Steps rise, and start from 0 or later
    step: f64,
    /// The first objective at that step, and any cost so far
    metrics: Readings,
    /// Say that you have stopped it here, by a rule of your own
    #[serde(default)]
    stop: bool,
}

fn progress(draft: &mut Draft, actor: Actor, flags: Progress) -> Result<Reply<TrialView>> {
    let Progress { step, stop, .. } = flags;
    let known = flags
        .target
        .find(draft, actor, &[OPEN, &[Status::Stopped]])?;
    let trial = known.id;
    ensure!(step >= 0.0, "--step must be 0 or more, not {step}");
    draft.check_origin(None)?;
    let metrics = flags.metrics.of_first_objective(draft)?;
    let objective = draft.spec.objectives.leading().0;
    let value = *metrics.get(objective).with_context(|| {
        format!(
            "--metrics lacks the first objective, `{objective}`; it has {}",
            listed(metrics.keys())
        )
    })?;
    if known.status != Status::Pending {
        let warning = format!("trial {trial} is {}, so nothing was recorded", known.status);
        return Ok(reply(draft, trial).warn([warning]));
    }
    let earlier = known.last_step().filter(|&last| step < last);
    let warning =
        earlier.map(|last| format!("step {step} comes after step {last}, so it was left out"));

    draft.reach(trial, step, value, !stop);
    if stop {
        draft.mark(
            trial,
            Status::Stopped,
            format!("it was stopped at step {step}"),
        );
    }
    if draft[trial].status == Status::Stopped {
        keep_cost(draft, trial, metrics);
    }
    Ok(reply(draft, trial).warn(warning))
}

/// What a stopped trial has cost so far is final, unless a model would take it for a whole run's.
fn keep_cost(draft: &mut Draft, trial: TrialId, mut metrics: Metrics) {
    let spec = &draft.spec;
    let is_modelled =
        |name: &str| spec.objectives.contains_key(name) || spec.constraints.on(name).is_some();
    metrics.retain(|name, _| spec.cost.as_ref() == Some(name) && !is_modelled(name));
    if !metrics.is_empty() {
        draft.record(Event::Progressed {
            trial,
            metrics,
            achieved: Written::new(),
        });
    }
}
