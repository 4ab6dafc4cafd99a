//! The state of a campaign, and the verbs that hold it or let it go on.

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::{Actor, Reply, Request, merged, steering};
use crate::space::listed;
use crate::study::{Draft, Event, Holder, Mode, Status, Study, Trial, Undelivered, rfc3339};

pub fn status(study: &Study, holder: Option<&Holder>, undelivered: &[Undelivered]) -> Value {
    let count = |&status: &Status| {
        (
            status.name().to_string(),
            study.with_status(status).count().into(),
        )
    };
    let counts: Map<String, Value> = Status::ALL.iter().map(count).collect();
    let head = merged(
        json!({"name": study.spec.name, "study_id": study.id, "mode": study.mode}),
        counts,
    );
    let mut rest = json!({
        "spent": study.spent(),
        "remaining": study.spec.budget.map(|_| study.budget_left()),
        "best": study.best(None).filter(|_| study.spec.objectives.len() == 1).map(Trial::view),
        "slots": study.slots(holder.map_or(&Default::default(), |holder| &holder.live.slots)),
        "waiting_for": holder.and_then(|holder| holder.live.waiting_for.as_ref()),
        "undelivered_alerts": undelivered,
        "simulator": study.simulator,
        "lease": holder.map(|holder| json!({"host": holder.host, "pid": holder.pid, "heartbeat": rfc3339(holder.heartbeat)})),
    });
    if !study.related.is_empty() {
        rest["related"] = study.related_view();
    }
    merged(
        merged(merged(head, study.spec.view()), rest),
        steering::view(study),
    )
}

fn set_mode(draft: &mut Draft, mode: Mode) -> Result<Reply> {
    if draft.mode != mode {
        draft.record(Event::ModeSet { mode });
    }
    let running: Vec<_> = draft
        .live()
        .filter(|(trial, _)| trial.is_open())
        .map(|(trial, _)| trial.id)
        .collect();
    Ok(Reply::new(json!({"mode": mode, "running": running})))
}

pub fn pause(draft: &mut Draft, _: &Request) -> Result<Reply> {
    set_mode(draft, Mode::Paused)
}

pub fn resume(draft: &mut Draft, _: &Request) -> Result<Reply> {
    set_mode(draft, Mode::Active)
}

pub fn stop(draft: &mut Draft, request: &Request) -> Result<Reply> {
    if request.actor != Actor::Person
        && !draft
            .spec
            .agent
            .as_ref()
            .is_some_and(|charter| charter.may_stop)
    {
        draft.record(Event::HandedOff { for_good: true });
        return Ok(Reply::new(
            json!({"mode": draft.mode, "note": "the engine spends the rest of the budget"}),
        ));
    }
    set_mode(draft, Mode::Stopped)
}

pub fn release(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let held = || listed(draft.holds.keys());
    let slot = match request.get::<String>("slot")? {
        Some(slot) if draft.holds.contains_key(&slot) => slot,
        Some(slot) => bail!("slot `{slot}` is not held; held slots: {}", held()),
        None if draft.holds.len() == 1 => held(),
        None => bail!("name the instrument with --slot; held slots: {}", held()),
    };
    draft.record(Event::Released { slot: slot.clone() });
    Ok(Reply::new(
        json!({"released": slot, "held": draft.holds.keys().collect::<Vec<_>>()}),
    ))
}
