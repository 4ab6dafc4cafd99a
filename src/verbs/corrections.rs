//! `amend` and `retract`. The log keeps what was there before.

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Deserialize;

use super::readings::{Readings, achieved};
use super::results::reply;
use super::target::Target;
use super::{Actor, Reply, Verb};
use crate::require;
use crate::space::{Written, listed, write};
use crate::study::{Draft, Event, Status, TrialView};

pub fn verbs() -> Vec<Verb> {
    vec![
        Verb::write("amend", amend, "Correct a result. The history keeps both")
            .example(r#"--trial 3 --metrics '{"yield":91.0}' --reason 'typed as 910'"#),
        Verb::write(
            "retract",
            retract,
            "Withdraw a result, so that it teaches nothing",
        )
        .example("--trial 3 --reason 'the wrong vial'"),
    ]
}

fn checked(reason: String) -> Result<String> {
    ensure!(
        !reason.trim().is_empty(),
        "--reason is empty; say why, for whoever reads the history"
    );
    Ok(reason)
}

#[derive(Deserialize, JsonSchema)]
struct Amend {
    #[serde(flatten)]
    target: Target,
    /// Measured values, by metric name
    metrics: Option<Readings>,
    /// The settings that were really reached, where they differ
    #[serde(default)]
    achieved: Written,
    /// Why
    reason: String,
}

fn amend(draft: &mut Draft, actor: Actor, flags: Amend) -> Result<Reply<TrialView>> {
    let known = flags.target.find(
        draft,
        actor,
        &[&[Status::Observed], &[Status::Failed, Status::Retracted]],
    )?;
    let trial = known.id;
    let metrics = flags
        .metrics
        .map(|readings| readings.metrics(draft))
        .transpose()?
        .unwrap_or_default();
    let achieved = achieved(draft, &flags.achieved)?;
    draft.check_origin(None)?;
    require!(
        Conflict,
        !known.is_open(),
        "trial {trial} is {}; give its result with `observe`",
        known.status
    );
    ensure!(
        !metrics.is_empty() || !achieved.is_empty(),
        "give the right values with --metrics or --achieved"
    );
    let valid: IndexSet<&String> = known.metrics.keys().chain(draft.spec.metrics()).collect();
    if let Some(metric) = metrics.keys().find(|metric| !valid.contains(metric)) {
        bail!(
            "--metrics: unknown metric `{metric}`; trial {trial} can have {}. `observe` adds others",
            listed(valid)
        );
    }
    let reason = checked(flags.reason)?;
    if !metrics.is_empty() {
        draft.disown_early_metrics(trial, &metrics);
    }
    draft.record(Event::Amended {
        trial,
        metrics,
        achieved: write(&achieved),
        reason,
    });
    Ok(reply(draft, trial))
}

#[derive(Deserialize, JsonSchema)]
struct Retract {
    #[serde(flatten)]
    target: Target,
    /// Why
    reason: String,
}

fn retract(draft: &mut Draft, actor: Actor, flags: Retract) -> Result<Reply<TrialView>> {
    const RETRACTABLE: &[Status] = &[Status::Observed, Status::Failed, Status::Stopped];
    let known = flags.target.find(draft, actor, &[RETRACTABLE])?;
    let trial = known.id;
    require!(
        Conflict,
        RETRACTABLE.contains(&known.status),
        "trial {trial} is {}, so it has no result to retract",
        known.status
    );
    draft.mark(trial, Status::Retracted, checked(flags.reason)?);
    Ok(reply(draft, trial))
}
