//! Between a person and the agent: instructions, approval, and the checks on a model's commits.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::{
    Actor, Reply, Request,
    results::{target, twins},
};
use crate::space::{Config, listed};
use crate::study::{Draft, Event, Role, Source, Status, Study, TrialId};

/// Instructions are kept word for word in the agent's context, so each has to be short.
const MAX_INSTRUCTION: usize = 4000;

pub fn instruct(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let withdrawal = request
        .get::<Value>("withdraw")?
        .filter(|which| *which != false);
    match (request.get::<String>("text")?, withdrawal) {
        (Some(text), None) => {
            ensure!(
                !text.trim().is_empty() && text.len() <= MAX_INSTRUCTION,
                "--text must have 1 to {MAX_INSTRUCTION} bytes"
            );
            const REMEDY: &str = "use `set-bounds`, `set-objectives` or `set-constraints` yourself";
            let charter = draft
                .spec
                .agent
                .as_ref()
                .with_context(|| format!("this campaign has no agent to answer; {REMEDY}"))?;
            ensure!(
                charter.role != Role::Direct,
                "an agent in the role `direct` cannot answer; {REMEDY}"
            );
            ensure!(
                draft.funded_agent().is_some(),
                "the agent has reached its spending cap and cannot answer; raise the cap, or {REMEDY}"
            );
            draft.record(Event::Instructed { text });
            Ok(Reply::new(json!(draft.steering.instructions.last())))
        }
        (None, Some(Value::Bool(_))) => withdraw(draft, only_open_instruction(draft)?),
        (None, Some(_)) => withdraw(draft, request.need("withdraw")?),
        _ => bail!("give either --text TEXT or --withdraw ID"),
    }
}

fn only_open_instruction(study: &Study) -> Result<usize> {
    let open: Vec<_> = study.open_instructions().collect();
    match open[..] {
        [] => bail!("no instruction is waiting for an answer"),
        [only] => Ok(only.id),
        _ => bail!(
            "several instructions are unanswered, so give --withdraw the id of one: {}",
            listed(
                open.iter()
                    .map(|open| format!("{} ({:.60})", open.id, open.text))
            )
        ),
    }
}

fn withdraw(draft: &mut Draft, id: usize) -> Result<Reply> {
    let instruction = draft.steering.instructions.get(id.wrapping_sub(1));
    let instruction = instruction
        .with_context(|| format!("there is no instruction {id}; `status` lists them"))?;
    let has_left_traces = instruction.answer.is_some() || !instruction.changes.is_empty();
    let warning = has_left_traces.then(|| {
        "any bounds, objectives or constraints that were set for it still hold; the `set-` verbs change them".into()
    });
    if !instruction.withdrawn {
        draft.record(Event::Withdrawn { instruction: id });
    }
    Ok(Reply::new(json!({"withdrawn": [id]})).warn(warning))
}

fn awaiting(study: &Study, request: &Request) -> Result<TrialId> {
    let trial = target(study, request, &[&[Status::Pending]])?;
    ensure!(
        study.awaits_approval(trial),
        "trial {} does not await approval; these do: {}",
        trial.id,
        listed(awaiting_ids(study))
    );
    Ok(trial.id)
}

pub(super) fn awaiting_ids(study: &Study) -> Vec<TrialId> {
    study
        .trials
        .iter()
        .filter(|trial| study.awaits_approval(trial))
        .map(|trial| trial.id)
        .collect()
}

pub fn approve(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let trial = awaiting(draft, request)?;
    draft.record(Event::Approved { trial });
    Ok(Reply::new(draft[trial].view()))
}

pub fn reject(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let trial = awaiting(draft, request)?;
    draft.record(Event::Rejected {
        trial,
        reason: request
            .get("reason")?
            .unwrap_or_else(|| "no reason given".into()),
    });
    Ok(Reply::new(draft[trial].view()))
}

/// Returns a model's point for correction unless it is safe and new. Says whether it is to be dispatched.
pub(super) fn check_commit(study: &Study, request: &Request, config: &Config) -> Result<bool> {
    let dispatch =
        !request.has("metrics") && (request.actor != Actor::Client || study.file.is_some());
    let has_reason = request
        .get::<String>("reason")?
        .is_some_and(|reason| !reason.trim().is_empty());
    ensure!(
        has_reason || !dispatch,
        "`reason` is missing; say why you chose these settings"
    );
    ensure!(study.budget_left() > 0, "the budget is spent");
    if let Some(objection) = study.domain().objection(config) {
        bail!("{objection}; choose other settings");
    }
    let is_unprompted = matches!(
        request.actor,
        Actor::Agent {
            instructed: false,
            ..
        }
    );
    ensure!(
        !is_unprompted || study.left_to_the_engine() == 0,
        "your bounds stalled the search, so the engine chooses the next {} experiments",
        study.left_to_the_engine()
    );
    if dispatch
        && study
            .discredited()
            .is_some_and(|region| region.contains(config))
    {
        bail!(
            "the search stalled in the region that you had narrowed to, and the best result lies outside it; choose a point elsewhere"
        );
    }
    let mut twins = twins(study, &config.written())?.into_iter();
    if let Some(rejected) = twins.clone().find(|trial| trial.rejected) {
        bail!(
            "a person rejected these settings in trial {}; choose others",
            rejected.id
        );
    }
    if let (Some(twin), false) = (
        twins.find(|trial| trial.status != Status::Cancelled || trial.costs_budget()),
        request.is_on("replicate")?,
    ) {
        bail!(
            "trial {} has these settings and is {}; choose others, or set `replicate` if you mean to repeat it",
            twin.id,
            twin.status
        );
    }
    Ok(dispatch)
}

/// The agent's part of `status`.
pub(super) fn view(study: &Study) -> Value {
    let steering = &study.steering;
    let agent = study.spec.agent.as_ref().map(|charter| {
        let state = json!({
            "role": charter.role,
            "trials": study.trials.iter().filter(|trial| trial.source == Source::Agent).count(),
            "calls": steering.calls,
            "capped": study.funded_agent().is_none(),
            "retired": steering.has_retired,
            "trouble": steering.trouble,
            "report": steering.report.as_ref().map(|report| &report.0),
        });
        super::merged(state, steering.usage)
    });
    json!({"agent": agent, "instructions": steering.instructions, "awaiting_approval": awaiting_ids(study)})
}
