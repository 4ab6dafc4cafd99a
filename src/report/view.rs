//! A study as the page wants it: whole, or only what has changed since an event.

use std::collections::BTreeSet;

use anyhow::Result;
use serde_json::{Value, json};

use crate::store::Store;
use crate::study::{Attempt, Event, Record, Source, Study, Trial, TrialId, Wake};
use crate::{platform, verbs};

/// How far back the log is read, for an update or for the agent's journal.
const LOOK_BACK: u64 = 3000;

pub fn view(store: &mut Store, after: u64) -> Result<Value> {
    let holder = store.holder()?;
    store.read()?;
    let (study, seq) = (store.study()?, store.seq());
    let oldest = seq.saturating_sub(LOOK_BACK);
    let is_continued = after > 0 && (oldest..=seq).contains(&after);
    let mut news = store.records(
        if is_continued { after } else { oldest },
        seq - if is_continued { after } else { oldest },
    )?;
    let is_whole = !is_continued || news.iter().any(touches_every_trial);
    if is_whole && is_continued {
        news = store.records(oldest, seq - oldest)?;
    }
    let changed: BTreeSet<TrialId> = if is_whole {
        (1..=study.trials.len()).collect()
    } else {
        news.iter().flat_map(named_trials).collect()
    };
    let front = if study.spec.objectives.len() > 1 {
        study.front()
    } else {
        Vec::new()
    };
    let mut view = json!({
        "seq": seq,
        "now": platform::now(),
        "is_whole": is_whole,
        "status": verbs::Overview::new(study, holder.as_ref(), &store.undelivered()),
        "front": front.iter().map(|trial| trial.id).collect::<Value>(),
        "journal": news.iter().filter(|record| is_about_the_agent(record)).map(Record::view).collect::<Value>(),
    });
    view["trials"] = changed
        .into_iter()
        .map(|trial| row(study, &study[trial]))
        .collect();
    Ok(view)
}

fn row(study: &Study, trial: &Trial) -> Value {
    let span = |attempt: &Attempt| {
        let seconds = attempt
            .outcome
            .as_ref()
            .map(|outcome| outcome.seconds)
            .filter(|&seconds| seconds > 0.0);
        // Its own run time leaves out any wait in a queue.
        let measured = seconds
            .zip(attempt.ended_at)
            .map(|(seconds, end)| end.saturating_sub((seconds * 1e3) as u64));
        Some(json!([
            attempt.slot,
            attempt.confirmed_at?.max(measured.unwrap_or(0)),
            attempt.ended_at.or(trial.closed_at)
        ]))
    };
    let mut row = trial.view();
    row["spans"] = trial.attempts.iter().filter_map(span).collect();
    row["feasible"] = (!trial.is_outside() && study.spec.constraints.hold(&trial.metrics)).into();
    row
}

fn touches_every_trial(record: &Record) -> bool {
    match &record.event {
        Event::Edited { edit, .. } => edit.moves_the_edge() || edit.constraints.is_some(),
        Event::SetupFailed { .. } => true,
        _ => false,
    }
}

fn named_trials(record: &Record) -> Option<TrialId> {
    record.view()["trial"]
        .as_u64()
        .map(|trial| trial as TrialId)
}

fn is_about_the_agent(record: &Record) -> bool {
    use Event::{Answered, Consulted, Instructed, Opened, Reopened, Withdrawn, Woken};
    match &record.event {
        Instructed { .. } | Answered { .. } | Withdrawn { .. } => true,
        Consulted { .. } | Reopened { .. } => true,
        Opened(opening) => opening.source == Source::Agent,
        Woken { wakes, .. } => *wakes != [Wake::Slots],
        _ => false,
    }
}
