//! The verbs that close a trial by hand.

use anyhow::Result;
use schemars::JsonSchema;
use serde::Deserialize;

use super::readings::{Readings, achieved, note_achieved};
use super::target::{OPEN, Target};
use super::{Actor, Reply, Rights, Verb};
use crate::space::Written;
use crate::study::{Arrival, Draft, Source, Status, Study, Trial, TrialId, TrialView};

pub fn verbs() -> Vec<Verb> {
    vec![
        Verb::write("observe", observe, "Record the result of an open trial, or add metrics that came later")
            .example(r#"--config '{"x":1.5}' --metrics '{"loss":0.42}'"#)
            .open_to(Rights::CLIENT),
        Verb::write("fail", fail, "Record that an experiment failed, so that the search learns to avoid such settings")
            .example("--trial 3 --reason 'the tube clogged'")
            .open_to(Rights::CLIENT),
        Verb::write("cancel", cancel, "Drop an open trial and end its job. It costs no budget unless an oracle had started it")
            .example("--trial 3"),
        Verb::write("settle", settle, "Close a trial in doubt as lost, or run it again as a new trial. If you have its result, `observe` it")
            .example("--trial 3 --as rerun"),
    ]
}

pub fn reply(study: &Study, trial: TrialId) -> Reply<TrialView> {
    Reply::of((&study[trial]).into())
}

#[derive(Deserialize, JsonSchema)]
struct Observe {
    #[serde(flatten)]
    target: Target,
    /// Measured values, by metric name. The objectives' may also be given alone, as a number or a list
    metrics: Readings,
    /// The settings that were really reached, where they differ
    #[serde(default)]
    achieved: Written,
}

impl Observe {
    /// After the open trials, a config means an observed one that still lacks these metrics. Only
    /// without an observed twin can it be the late result of one that was closed.
    fn trial<'a>(&self, study: &'a Study, actor: Actor) -> Result<&'a Trial> {
        const CLOSED: &[Status] = &[Status::Lost, Status::Cancelled, Status::Failed];
        let given = self.metrics.metrics(study)?;
        let lacks_them = |trial: &Trial| {
            trial.is_open()
                || given
                    .keys()
                    .all(|metric| !trial.metrics.contains_key(metric))
        };
        let target = &self.target;
        target
            .find_where(study, actor, &[OPEN, &[Status::Observed]], lacks_them)
            .or_else(|error| {
                let has_twin = target.find(study, actor, &[&[Status::Observed]]).is_ok();
                target
                    .find_where(study, actor, &[CLOSED], |trial| {
                        !has_twin && !trial.rejected
                    })
                    .or(Err(error))
            })
    }
}

fn observe(draft: &mut Draft, actor: Actor, flags: Observe) -> Result<Reply<TrialView>> {
    let known = flags.trial(draft, actor)?;
    let (trial, was) = (known.id, known.status);
    let (metrics, missing) = flags.metrics.result(draft, &known.metrics)?;
    let achieved = achieved(draft, &flags.achieved)?;
    let arrival = draft.receive(trial, metrics);
    if arrival != Arrival::KeptAside {
        note_achieved(draft, trial, &achieved);
    }
    let warning = match arrival {
        Arrival::OnTime => None,
        Arrival::Late => Some(format!(
            "trial {trial} was {was}, so its result is flagged as late"
        )),
        Arrival::Repeated => Some(format!(
            "trial {trial} has this result already; nothing changed"
        )),
        Arrival::KeptAside => Some(format!(
            "trial {trial} was {was} already, so this result is kept aside and flagged; `amend` makes it count"
        )),
    };
    Ok(reply(draft, trial).warn(missing).warn(warning))
}

#[derive(Deserialize, JsonSchema)]
struct Fail {
    #[serde(flatten)]
    target: Target,
    /// What went wrong
    reason: String,
}

fn fail(draft: &mut Draft, actor: Actor, flags: Fail) -> Result<Reply<TrialView>> {
    let trial = flags.target.find_open(draft, actor)?;
    draft.check_origin(None)?;
    draft.mark(trial, Status::Failed, flags.reason);
    Ok(reply(draft, trial))
}

#[derive(Deserialize, JsonSchema)]
struct Cancel {
    #[serde(flatten)]
    target: Target,
    /// Why
    reason: Option<String>,
}

fn cancel(draft: &mut Draft, actor: Actor, flags: Cancel) -> Result<Reply<TrialView>> {
    let trial = flags.target.find_open(draft, actor)?;
    draft.mark(
        trial,
        Status::Cancelled,
        flags.reason.as_deref().unwrap_or("cancelled by a person"),
    );
    let is_running = draft[trial]
        .attempts
        .iter()
        .any(|attempt| attempt.is_live() && attempt.may_have_run());
    Ok(
        reply(draft, trial)
            .warn(is_running.then(|| "its job goes on until a `run` ends it".into())),
    )
}

crate::named!(Settlement as "settlement" { Lost = "lost", Rerun = "rerun" });

#[derive(Deserialize, JsonSchema)]
struct Settle {
    #[serde(flatten)]
    target: Target,
    /// What to do with it
    #[serde(rename = "as")]
    settlement: Settlement,
}

fn settle(
    draft: &mut Draft,
    actor: Actor,
    Settle { target, settlement }: Settle,
) -> Result<Reply<TrialView>> {
    let trial = target.find(draft, actor, &[&[Status::InDoubt], OPEN])?;
    let (id, config) = (trial.id, trial.config.clone());
    crate::require!(
        Conflict,
        trial.status == Status::InDoubt || (trial.status == Status::Pending && !trial.dispatch),
        "trial {id} is {}; `settle` is for one in doubt, or a pending one that a person was running",
        trial.status
    );
    let dispatch = trial.dispatch;
    draft.mark(id, Status::Lost, format!("settled as {settlement}"));
    if settlement == Settlement::Lost {
        return Ok(reply(draft, id));
    }
    // The first run used its reagents, so the second is a trial of its own.
    let warning = (draft.budget_left() == 0)
        .then(|| "the rerun is past the budget; raise it with `set-budget`".into());
    let rerun = draft.open(
        &config,
        Source::Person,
        Some(format!("rerun of trial {id}")),
        dispatch,
    );
    Ok(reply(draft, rerun).warn(warning))
}
