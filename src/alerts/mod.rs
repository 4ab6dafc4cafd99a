//! Tells a person what needs them. Nothing here can slow or stop a campaign.

mod hooks;

use std::collections::HashSet;

use serde::Serialize;
use serde_json::json;

pub use hooks::Notifier;

use crate::campaign::AlertKind;
use crate::study::{Event, Record, SlotState, SlotView, Status, Study, TrialId};

#[derive(Clone, Debug, Serialize)]
pub struct Alert {
    pub event: AlertKind,
    pub study: String,
    /// One line for a person.
    pub text: String,
    pub trial_id: Option<TrialId>,
    pub slot: Option<String>,
}

impl Alert {
    pub fn new(study: &str, event: AlertKind, text: &str) -> Self {
        Self {
            event,
            study: study.into(),
            text: format!("{study}: {text}"),
            trial_id: None,
            slot: None,
        }
    }
}

/// Raises each condition once, when it begins. A restart raises those that stand again, so a
/// crash cannot swallow an alert.
pub struct Watch {
    standing: HashSet<(AlertKind, Option<TrialId>, Option<String>)>,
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

    pub fn alerts(&mut self, study: &Study, slots: &[SlotView], news: &[Record]) -> Vec<Alert> {
        let alert = |kind, text: String| Alert::new(&study.spec.name, kind, &text);
        let of_slot = |SlotView {
                           name,
                           state,
                           reason,
                           ..
                       }: &SlotView| {
            let alert = match state {
                SlotState::Held => alert(
                    AlertKind::Held,
                    format!(
                        "slot {name} is held ({}); check it, then `release` it",
                        reason.as_ref()?
                    ),
                ),
                SlotState::Silent => alert(
                    AlertKind::Silent,
                    format!("worker {name} has fallen silent"),
                ),
                _ => return None,
            };
            Some(Alert {
                slot: Some(name.clone()),
                ..alert
            })
        };
        let doubts = study.with_status(Status::InDoubt).map(|trial| {
            let text = format!(
                "trial {} is in doubt: {}",
                trial.id,
                trial.cause.as_deref().unwrap_or_default()
            );
            Alert {
                trial_id: Some(trial.id),
                ..alert(AlertKind::InDoubt, text)
            }
        });
        let approvals = study
            .trials
            .iter()
            .filter(|trial| study.awaits_approval(trial))
            .map(|trial| {
                let text = format!(
                    "trial {} awaits `approve` or `reject`: {}",
                    trial.id,
                    json!(trial.config)
                );
                Alert {
                    trial_id: Some(trial.id),
                    ..alert(AlertKind::Approval, text)
                }
            });
        let instructions = study.open_instructions().take(1).map(|open| {
            alert(
                AlertKind::Instruction,
                format!("nothing new starts until the agent answers: {}", open.text),
            )
        });
        let troubles = study.steering.trouble.iter().map(|trouble| {
            alert(
                AlertKind::Problem,
                format!("the engine stands in for the agent: {trouble}"),
            )
        });
        let standing = slots
            .iter()
            .filter_map(of_slot)
            .chain(doubts)
            .chain(approvals)
            .chain(instructions)
            .chain(troubles);
        let mut alerts: Vec<Alert> = standing.collect();
        let key = |alert: &Alert| (alert.event, alert.trial_id, alert.slot.clone());
        let before = std::mem::replace(&mut self.standing, alerts.iter().map(key).collect());
        alerts.retain(|alert| !before.contains(&key(alert)));

        let mut improved = Vec::new();
        for record in news {
            match &record.event {
                Event::Noted { note } => alerts.push(alert(AlertKind::Problem, note.clone())),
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
        if !news.is_empty() && std::mem::replace(&mut self.best, best(study)) != self.best {
            improved.extend(self.best);
        }
        let new_best = |trial: TrialId| {
            let text = format!(
                "trial {trial} is a new best, with {}",
                json!(study[trial].metrics)
            );
            Alert {
                trial_id: Some(trial),
                ..alert(AlertKind::NewBest, text)
            }
        };
        alerts.extend(improved.into_iter().map(new_best));
        alerts
    }
}
