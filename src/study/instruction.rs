//! A person's instruction to the agent, and the host's own account of what came of it.

use serde::Serialize;
use serde_json::json;

use super::{Event, Mode, Patch, Source, Spec, Study};
use crate::space::{Bounds, listed};

const NO_CHANGE: &str = "Nothing changed: the limits and goals are as before, and the engine takes no notice of an answer's words";

#[derive(Clone, Debug, PartialEq, Serialize, schemars::JsonSchema)]
pub struct Instruction {
    /// Counts from 1.
    pub id: usize,
    pub text: String,
    pub answer: Option<String>,
    /// What the agent did to the study while this was open. No model writes these sentences.
    pub changes: Vec<String>,
    pub withdrawn: bool,
}

impl Instruction {
    pub fn is_open(&self) -> bool {
        self.answer.is_none() && !self.withdrawn
    }
}

impl Study {
    pub fn open_instructions(&self) -> impl Iterator<Item = &Instruction> {
        let instructions = self.steering.instructions.iter();
        instructions.filter(|instruction| instruction.is_open())
    }

    /// Adds what an event is about to change to each instruction that is open.
    pub(super) fn account_for(&mut self, event: &Event) {
        if self.open_instructions().next().is_none() {
            return;
        }
        let changes = self.effects(event);
        for instruction in &mut self.steering.instructions {
            if instruction.is_open() {
                instruction.changes.extend(changes.iter().cloned());
            }
        }
    }

    fn effects(&self, event: &Event) -> Vec<String> {
        let sentence = match event {
            Event::Edited {
                edit,
                by: Source::Agent,
            } => return edits(&self.spec, edit),
            Event::Opened(opening) if opening.source == Source::Agent => {
                format!(
                    "Trial {} was queued, with {}",
                    opening.trial,
                    json!(opening.config)
                )
            }
            Event::ModeSet {
                mode: Mode::Stopped,
            } => "The campaign was stopped".into(),
            Event::HandedOff { for_good: true } => {
                "The campaign goes on, and the engine chooses the rest of it".into()
            }
            _ => return Vec::new(),
        };
        vec![sentence]
    }

    /// The last lines of an instruction's account, as it is answered.
    pub(super) fn closing_account(&self, instruction: &Instruction) -> Vec<String> {
        if instruction.changes.is_empty() {
            return vec![NO_CHANGE.into()];
        }
        let outside = self
            .live()
            .filter(|(trial, attempt)| attempt.may_have_run() && self.objection(trial).is_some());
        let warn = |id| format!("Trial {id} had started outside these limits; `cancel` ends it");
        outside.map(|(trial, _)| warn(trial.id)).collect()
    }
}

fn edits(before: &Spec, patch: &Patch) -> Vec<String> {
    let patch = patch.clone().beyond(&before.clone().into());
    let mut sentences = Vec::new();
    if let Some(bounds) = &patch.bounds {
        sentences.extend(new_limits(&before.bounds, bounds));
    }
    if let Some(objectives) = &patch.objectives {
        sentences.push(format!("The objectives are now {}", json!(objectives)));
    }
    if let Some(constraints) = &patch.constraints {
        sentences.push(format!(
            "The constraints on results are now {}, in place of {}",
            json!(constraints),
            json!(before.constraints)
        ));
    }
    let guidance = patch.only(|key| !["bounds", "objectives", "constraints"].contains(&key));
    if !guidance.is_empty() {
        sentences.push(format!(
            "The search has a new {}, which limits nothing",
            listed(guidance.keys())
        ));
    }
    sentences
}

fn new_limits<'a>(before: &'a Bounds, after: &'a Bounds) -> impl Iterator<Item = String> + 'a {
    let changed = after
        .iter()
        .filter(|(name, limits)| before.get(*name) != Some(limits));
    changed.map(|(name, limits)| format!("`{name}` is now limited to {}", json!(limits)))
}
