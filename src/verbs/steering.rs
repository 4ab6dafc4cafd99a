//! Between a person and the agent: instructions and approval.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::results::reply;
use super::target::Target;
use super::{Actor, Reply, Verb};
use crate::space::listed;
use crate::study::{Draft, Event, Instruction, Role, Status, Study, TrialId, TrialView};
use crate::{ErrorKind, require};

/// Instructions are kept word for word in the agent's context, so each has to be short.
const MAX_INSTRUCTION: usize = 4000;

pub fn verbs() -> Vec<Verb> {
    vec![
        Verb::write(
            "instruct",
            instruct,
            "Tell the agent something in plain words. Nothing new starts until it has answered",
        )
        .example("--text 'Stay below 80 °C'"),
        Verb::write("approve", approve, "Let a trial that awaits approval start")
            .example("--trial 3"),
        Verb::write(
            "reject",
            reject,
            "Drop a trial that awaits approval. It costs no budget, and is not proposed again",
        )
        .example("--trial 3 --reason 'too viscous'"),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Instruct {
    /// The instruction
    text: Option<String>,
    /// Take back the instruction with this id, which may be left out while only one is unanswered
    withdraw: Option<Withdrawal>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the id of an instruction")]
enum Withdrawal {
    TheOnlyOne(bool),
    Id(usize),
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Instructed {
    Given(Instruction),
    Withdrawn { withdrawn: [usize; 1] },
}

fn instruct(draft: &mut Draft, _: Actor, flags: Instruct) -> Result<Reply<Instructed>> {
    match (flags.text, flags.withdraw) {
        (Some(text), None | Some(Withdrawal::TheOnlyOne(false))) => give(draft, text),
        (None, Some(Withdrawal::TheOnlyOne(true))) => {
            withdraw(draft, only_open_instruction(draft)?)
        }
        (None, Some(Withdrawal::Id(id))) => withdraw(draft, id),
        _ => bail!("give either --text TEXT or --withdraw ID"),
    }
}

fn give(draft: &mut Draft, text: String) -> Result<Reply<Instructed>> {
    const REMEDY: &str = "use `set-bounds`, `set-objectives` or `set-constraints` yourself";
    ensure!(
        !text.trim().is_empty() && text.len() <= MAX_INSTRUCTION,
        "--text must have 1 to {MAX_INSTRUCTION} bytes"
    );
    let role = draft.spec.agent.as_ref().map(|charter| charter.role);
    require!(
        Conflict,
        role.is_some(),
        "this campaign has no agent to answer; {REMEDY}"
    );
    require!(
        Conflict,
        role != Some(Role::Direct),
        "an agent in the role `direct` cannot answer; {REMEDY}"
    );
    require!(
        Conflict,
        draft.funded_agent().is_some(),
        "the agent has reached its spending cap and cannot answer; raise the cap, or {REMEDY}"
    );
    draft.record(Event::Instructed { text });
    let given = draft
        .steering
        .instructions
        .last()
        .expect("it was just recorded");
    Ok(Reply::of(Instructed::Given(given.clone())))
}

fn only_open_instruction(study: &Study) -> Result<usize> {
    let open: Vec<_> = study.open_instructions().collect();
    match open[..] {
        [] => bail!(ErrorKind::Conflict.error("no instruction is waiting for an answer")),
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

fn withdraw(draft: &mut Draft, id: usize) -> Result<Reply<Instructed>> {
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
    Ok(Reply::of(Instructed::Withdrawn { withdrawn: [id] }).warn(warning))
}

pub fn awaiting_ids(study: &Study) -> Vec<TrialId> {
    let awaiting = study
        .trials
        .iter()
        .filter(|trial| study.awaits_approval(trial));
    awaiting.map(|trial| trial.id).collect()
}

fn awaiting(study: &Study, actor: Actor, target: &Target) -> Result<TrialId> {
    let trial = target.find(study, actor, &[&[Status::Pending]])?;
    require!(
        Conflict,
        study.awaits_approval(trial),
        "trial {} does not await approval; these do: {}",
        trial.id,
        listed(awaiting_ids(study))
    );
    Ok(trial.id)
}

fn approve(draft: &mut Draft, actor: Actor, target: Target) -> Result<Reply<TrialView>> {
    let trial = awaiting(draft, actor, &target)?;
    draft.record(Event::Approved { trial });
    Ok(reply(draft, trial))
}

#[derive(Deserialize, JsonSchema)]
struct Reject {
    #[serde(flatten)]
    target: Target,
    /// Why, which the agent is told
    reason: Option<String>,
}

fn reject(draft: &mut Draft, actor: Actor, flags: Reject) -> Result<Reply<TrialView>> {
    let trial = awaiting(draft, actor, &flags.target)?;
    let reason = flags.reason.unwrap_or_else(|| "no reason given".into());
    draft.record(Event::Rejected { trial, reason });
    Ok(reply(draft, trial))
}
