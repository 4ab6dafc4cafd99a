//! Shows a run on stderr: a live display on a terminal, and plain lines anywhere else.

use std::io::{IsTerminal, Write};

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::json;

use super::narration::narrate;
use super::output::{brief, printable};
use crate::actors::Observer;
use crate::platform;
use crate::study::{Mode, Scene, SlotState, SlotView, Study, rfc3339};

const SHOWN_SLOTS: usize = 16;

pub struct Progress {
    bar: Option<ProgressBar>,
    was_stuck: bool,
    /// Which workers were silent at the last update.
    silent: Option<Vec<(String, bool)>>,
}

/// A line of the log. A run must outlive a terminal that has gone away.
pub fn say(line: &str) {
    let stamp = if std::io::stderr().is_terminal() {
        String::new()
    } else {
        format!("{} ", rfc3339(platform::now()))
    };
    let _ = writeln!(std::io::stderr(), "{stamp}{}", printable(line));
}

impl Progress {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template(
            "{bar:32.cyan/blue} {pos}/{len} trials done, {elapsed}\n{msg}",
        )
        .expect("a valid template");
        Self {
            bar: Some(ProgressBar::new(0).with_style(style)).filter(|bar| !bar.is_hidden()),
            was_stuck: false,
            silent: None,
        }
    }

    fn say(&self, line: &str) {
        match &self.bar {
            Some(bar) => bar.println(printable(line)),
            None => say(line),
        }
    }
}

impl Observer for Progress {
    fn update(
        &mut self,
        &Scene {
            study,
            slots,
            waiting_for,
            news,
        }: &Scene,
    ) {
        news.iter()
            .filter_map(|record| narrate(study, &record.event))
            .for_each(|line| self.say(&line));
        let silent: Vec<_> = slots
            .iter()
            .map(|slot| (slot.name.clone(), slot.state == SlotState::Silent))
            .collect();
        match self.silent.replace(silent.clone()) {
            None if slots.is_empty() => self.say("waiting for workers"),
            None => {}
            Some(before) => silent
                .iter()
                .filter(|slot| !before.contains(slot))
                .for_each(|(name, is_silent)| {
                    self.say(&format!(
                        "worker {name} is {}",
                        if *is_silent { "silent" } else { "here" }
                    ))
                }),
        }
        let is_stuck = !slots.is_empty()
            && slots.iter().all(|slot| slot.state == SlotState::Held)
            && study.budget_left() > 0;
        if !std::mem::replace(&mut self.was_stuck, is_stuck) && is_stuck {
            self.say("every slot is held; waiting for `labloop release`");
        }
        let Some(bar) = &self.bar else { return };
        let describe = |slot: &SlotView| {
            let detail = slot
                .reason
                .clone()
                .or(slot.trial_id.map(|trial| format!("trial {trial}")))
                .unwrap_or_default();
            printable(&format!("  slot {}: {} {detail}", slot.name, slot.state))
        };
        let mut lines: Vec<String> = slots.iter().take(SHOWN_SLOTS).map(describe).collect();
        lines.extend(
            (slots.len() > SHOWN_SLOTS)
                .then(|| format!("  and {} more slots", slots.len() - SHOWN_SLOTS)),
        );
        lines.extend(best(study));
        lines.extend(waiting_for.map(|cause| printable(cause)));
        lines.extend((study.mode == Mode::Paused).then(|| "paused".into()));
        let expected = study.remaining().map(|remaining| study.spent() + remaining);
        bar.set_length(study.spec.budget.or(expected).unwrap_or(0));
        bar.set_position(
            study
                .trials
                .iter()
                .filter(|trial| trial.costs_budget() && !trial.is_open())
                .count() as u64,
        );
        bar.set_message(lines.join("\n"));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}

pub fn best(study: &Study) -> Option<String> {
    let best = study.best(None)?;
    Some(match study.spec.objectives.len() {
        1 => format!(
            "best: trial {} with {} at {}",
            best.id,
            brief(&json!(best.metrics)),
            brief(&json!(best.config))
        ),
        _ => format!("Pareto front: {} trials", study.front().len()),
    })
}
