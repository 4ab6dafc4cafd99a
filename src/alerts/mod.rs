//! Tells a person what needs them. Nothing here can slow or stop a campaign.

mod hooks;
mod message;
mod notifier;

use std::collections::HashSet;

use serde::Serialize;
use serde_json::json;

pub use hooks::Hook;
pub use notifier::Notifier;

use crate::campaign::AlertKind;
use crate::study::{Event, Scene, SlotState, SlotView, Status, Study, TrialId};

#[derive(Clone, Debug, Serialize)]
pub struct Alert {
    pub event: AlertKind,
    pub study: String,
    /// One line for a person.
    pub text: String,
    pub trial_id: Option<TrialId>,
    pub slot: Option<String>,
    /// What it is about, if that can end. Otherwise it is news.
    #[serde(skip)]
    condition: Option<Condition>,
}

/// Something that needs a person for as long as it stands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Held(String),
    Silent(String),
    InDoubt(TrialId),
    Approval(TrialId),
    Instruction,
    AgentFails,
    OracleWaits,
}

impl Alert {
    pub fn new(study: &str, event: AlertKind, text: &str) -> Self {
        Self {
            event,
            study: study.into(),
            // A hook may print it, and part of it may come from a job.
            text: format!("{study}: {text}").replace(char::is_control, " "),
            trial_id: None,
            slot: None,
            condition: None,
        }
    }

    fn about(study: &Study, condition: Condition, text: &str) -> Self {
        let (event, trial_id, slot) = match &condition {
            Condition::Held(slot) => (AlertKind::Held, None, Some(slot.clone())),
            Condition::Silent(slot) => (AlertKind::Silent, None, Some(slot.clone())),
            Condition::InDoubt(trial) => (AlertKind::InDoubt, Some(*trial), None),
            Condition::Approval(trial) => (AlertKind::Approval, Some(*trial), None),
            Condition::Instruction => (AlertKind::Instruction, None, None),
            Condition::AgentFails | Condition::OracleWaits => (AlertKind::Problem, None, None),
        };
        Self {
            trial_id,
            slot,
            condition: Some(condition),
            ..Self::new(&study.spec.name, event, text)
        }
    }
}

/// Raises each condition once, when it begins. A restart raises those that stand again, so a
/// crash cannot swallow an alert.
pub struct Watch {
    pub standing: HashSet<Condition>,
    best: Option<TrialId>,
}

fn best(study: &Study) -> Option<TrialId> {
    study
        .best(None)
        .filter(|_| study.spec.objectives.len() == 1)
        .map(|trial| trial.id)
}

impl Watch {
    pub fn new(study: &Study) -> Self {
        Self {
            standing: HashSet::new(),
            best: best(study),
        }
    }

    pub fn alerts(&mut self, scene: &Scene) -> Vec<Alert> {
        let conditions = conditions(scene);
        let begun = conditions
            .iter()
            .filter(|(condition, _)| !self.standing.contains(condition));
        let mut alerts: Vec<Alert> = begun
            .map(|(condition, text)| Alert::about(scene.study, condition.clone(), text))
            .collect();
        self.standing = conditions
            .into_iter()
            .map(|(condition, _)| condition)
            .collect();
        alerts.extend(self.news(scene));
        alerts
    }

    fn news(
        &mut self,
        &Scene {
            study,
            waiting_for,
            news,
            ..
        }: &Scene,
    ) -> Vec<Alert> {
        let mut alerts = Vec::new();
        let mut improved = Vec::new();
        for record in news {
            match &record.event {
                // A wait has been raised as a condition.
                Event::Noted { note } if Some(note) != waiting_for => {
                    alerts.push(Alert::new(&study.spec.name, AlertKind::Problem, note));
                }
                Event::Observed { trial, .. } if study.spec.objectives.len() > 1 => {
                    improved.extend(
                        study
                            .front()
                            .iter()
                            .map(|member| member.id)
                            .find(|id| id == trial),
                    );
                }
                _ => {}
            }
        }
        if !news.is_empty() {
            let best = best(study);
            improved.extend(best.filter(|_| best != self.best));
            self.best = best;
        }
        for trial in improved {
            let text = format!(
                "trial {trial} is a new best, with {}",
                json!(study[trial].metrics)
            );
            alerts.push(Alert {
                trial_id: Some(trial),
                ..Alert::new(&study.spec.name, AlertKind::NewBest, &text)
            });
        }
        alerts
    }
}

/// All that stands now, each with its words.
fn conditions(
    &Scene {
        study,
        slots,
        waiting_for,
        ..
    }: &Scene,
) -> Vec<(Condition, String)> {
    let mut all = Vec::new();
    for SlotView {
        name,
        state,
        reason,
        ..
    } in slots
    {
        match (state, reason) {
            (SlotState::Held, Some(reason)) => {
                let text = format!("slot {name} is held ({reason}); check it, then `release` it");
                all.push((Condition::Held(name.clone()), text));
            }
            (SlotState::Silent, _) => {
                all.push((
                    Condition::Silent(name.clone()),
                    format!("worker {name} has fallen silent"),
                ));
            }
            _ => {}
        }
    }
    for trial in study.with_status(Status::InDoubt) {
        let cause = trial.cause.as_deref().unwrap_or_default();
        all.push((
            Condition::InDoubt(trial.id),
            format!("trial {} is in doubt: {cause}", trial.id),
        ));
    }
    for trial in study
        .trials
        .iter()
        .filter(|trial| study.awaits_approval(trial))
    {
        let text = format!(
            "trial {} awaits `approve` or `reject`: {}",
            trial.id,
            json!(trial.config)
        );
        all.push((Condition::Approval(trial.id), text));
    }
    if let Some(open) = study.open_instructions().next() {
        let text = format!("nothing new starts until the agent answers: {}", open.text);
        all.push((Condition::Instruction, text));
    }
    if let Some(trouble) = &study.steering.trouble {
        all.push((
            Condition::AgentFails,
            format!("the engine stands in for the agent: {trouble}"),
        ));
    }
    all.extend(waiting_for.map(|cause| (Condition::OracleWaits, cause.clone())));
    all
}
