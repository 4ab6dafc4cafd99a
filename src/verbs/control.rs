//! The verbs that hold a campaign, or let it go on.

use anyhow::{Result, bail};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flags::NoFlags;
use super::{Actor, Reply, Rights, Verb};
use crate::ErrorKind;
use crate::space::listed;
use crate::study::{Draft, Event, Mode, TrialId};

pub fn verbs() -> Vec<Verb> {
    vec![
        Verb::write(
            "pause",
            pause,
            "Start nothing new. Running experiments finish, and `run` waits",
        ),
        Verb::write("resume", resume, "Undo `pause` or `stop`"),
        Verb::write(
            "stop",
            stop,
            "Start nothing new. Running experiments finish, and `run` exits",
        )
        .open_to(Rights::LEADERS),
        Verb::write(
            "release",
            release,
            "Put a held instrument back in service, once you have checked it",
        )
        .example("--slot 2"),
    ]
}

#[derive(Serialize, JsonSchema)]
struct ModeSet {
    mode: Mode,
    running: Vec<TrialId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

fn set_mode(draft: &mut Draft, mode: Mode, note: Option<&'static str>) -> Result<Reply<ModeSet>> {
    if draft.mode != mode {
        draft.record(Event::ModeSet { mode });
    }
    let running = draft.live().filter(|(trial, _)| trial.is_open());
    Ok(Reply::of(ModeSet {
        mode,
        running: running.map(|(trial, _)| trial.id).collect(),
        note,
    }))
}

fn pause(draft: &mut Draft, _: Actor, _: NoFlags) -> Result<Reply<ModeSet>> {
    set_mode(draft, Mode::Paused, None)
}

fn resume(draft: &mut Draft, _: Actor, _: NoFlags) -> Result<Reply<ModeSet>> {
    set_mode(draft, Mode::Active, None)
}

fn stop(draft: &mut Draft, actor: Actor, _: NoFlags) -> Result<Reply<ModeSet>> {
    let charter = draft.spec.agent.as_ref();
    if actor == Actor::Person || charter.is_some_and(|charter| charter.may_stop) {
        return set_mode(draft, Mode::Stopped, None);
    }
    draft.record(Event::HandedOff { for_good: true });
    set_mode(
        draft,
        draft.mode,
        Some("the engine spends the rest of the budget"),
    )
}

#[derive(Deserialize, JsonSchema)]
struct Release {
    /// Its name in `status` (default: the only one that is held)
    slot: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Released {
    released: String,
    held: Vec<String>,
}

fn release(draft: &mut Draft, _: Actor, flags: Release) -> Result<Reply<Released>> {
    let held = listed(draft.holds.keys());
    let slot = match flags.slot {
        Some(slot) if draft.holds.contains_key(&slot) => slot,
        Some(slot) => bail!(
            ErrorKind::Conflict.error(format!("slot `{slot}` is not held; held slots: {held}"))
        ),
        None if draft.holds.len() == 1 => held,
        None => bail!("name the instrument with --slot; held slots: {held}"),
    };
    draft.record(Event::Released { slot: slot.clone() });
    Ok(Reply::of(Released {
        released: slot,
        held: draft.holds.keys().cloned().collect(),
    }))
}
