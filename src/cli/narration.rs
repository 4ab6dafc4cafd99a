//! One plain sentence for each event that a person watching a run cares about.

use serde_json::json;

use super::output::brief;
use crate::study::{Event, Mode, Opening, Source, Study, Wake};

pub fn narrate(study: &Study, event: &Event) -> Option<String> {
    let line = match event {
        Event::Offered { trial, slot, .. } => {
            format!(
                "trial {trial} on slot {slot}: {}",
                brief(&json!(study[*trial].config))
            )
        }
        Event::Observed { trial, metrics } => {
            let is_best = study.spec.objectives.len() == 1
                && study.best(None).is_some_and(|best| best.id == *trial);
            format!(
                "trial {trial} observed: {}{}",
                brief(&json!(metrics)),
                if is_best { " (best so far)" } else { "" }
            )
        }
        Event::Marked {
            trial,
            status,
            cause,
        } => {
            format!(
                "trial {trial} {status}: {}",
                cause.as_deref().unwrap_or("the doubt is over")
            )
        }
        Event::KeptAside { trial, metrics } => {
            format!(
                "trial {trial} is closed, so this result is kept aside: {}",
                brief(&json!(metrics))
            )
        }
        Event::Held { slot, hold } => {
            format!(
                "slot {slot} is held ({}); check it, then `labloop release --slot {slot}`",
                hold.reason
            )
        }
        Event::Released { slot } => format!("slot {slot} is back in service"),
        Event::ModeSet { mode: Mode::Active } => "resumed".into(),
        Event::ModeSet { mode: Mode::Paused } => "paused until `labloop resume`".into(),
        Event::ModeSet {
            mode: Mode::Stopped,
        } => "stopping once the running trials end".into(),
        Event::Edited { edit, by } if edit.space.is_some() => {
            format!("changed by the {by}: {}", edit.keys().join(", "))
        }
        Event::Edited { edit, by } => {
            format!("changed by the {by}: {:.300}", json!(edit).to_string())
        }
        Event::Opened(opening) if study.awaits_approval(&study[opening.trial]) => {
            format!(
                "trial {} awaits `labloop approve` or `reject`: {}",
                opening.trial,
                brief(&json!(opening.config))
            )
        }
        Event::Opened(Opening {
            trial,
            source: Source::Agent,
            reason: Some(reason),
            ..
        }) => {
            format!("the agent chose trial {trial}: {reason}")
        }
        Event::Instructed { text } => format!("nothing new starts until the agent answers: {text}"),
        Event::Answered {
            instruction,
            answer,
        } => {
            let changes = &study.steering.instructions[instruction - 1].changes;
            format!(
                "the agent answers: {answer} [labloop: {}]",
                changes.join(". ")
            )
        }
        Event::Withdrawn { instruction } => format!("instruction {instruction} is withdrawn"),
        Event::Woken { wakes, cause } if *wakes != [Wake::Slots] => {
            format!("the agent is woken: {cause}")
        }
        Event::Deliberated {
            trouble: Some(trouble),
            ..
        } => format!("the engine stands in for the agent: {trouble}"),
        Event::Deliberated { wake, .. } if wake == Wake::Check.name() => "the agent is back".into(),
        Event::HandedOff { .. } => "the agent hands off to the engine".into(),
        Event::Reopened { .. } => {
            "the search stalled within the agent's bounds, so they are reopened".into()
        }
        Event::Simulated { simulator } => {
            format!(
                "only simulators have come, so this study is a dry run on `{simulator}`, and takes no real results"
            )
        }
        Event::Noted { note } => note.clone(),
        _ => return None,
    };
    Some(line)
}
