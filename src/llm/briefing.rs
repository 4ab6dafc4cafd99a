//! What the model is told. Whatever came from an instrument or a file stays inside JSON.

use serde_json::{Value, json};

use super::clipped;
use crate::scheduler::{Turn, Wake};
use crate::study::{Instruction, Role, Status, Study, Trial};

const SHOWN: usize = 12;

pub fn system(role: Role) -> String {
    let part = match role {
        Role::Full => "You choose every experiment.",
        Role::Handoff => {
            "You choose the first experiments, and then the engine continues. `set-strategy` hands off early."
        }
        Role::Adaptive => {
            "You choose the first experiments and hand off; `set-strategy` or `done` does so early. After that you are woken when something needs judgement. Commit points then only if you can do better than the engine, and otherwise call `done`."
        }
        Role::Policy | Role::Direct => {
            "The engine picks every point. You review its kernel and acquisition, and call `done`."
        }
    };
    format!("{}\n## Your role\n\n{part}\n", include_str!("system.md"))
}

/// A trial without its bookkeeping.
pub fn compact(trial: &Trial) -> Value {
    let mut view = trial.view();
    let kept = [
        "trial_id", "status", "config", "metrics", "source", "cause", "reason",
    ];
    let fields = view.as_object_mut().expect("an object");
    fields.retain(|key, value| kept.contains(&key.as_str()) && *value != json!({}));
    for text in fields.values_mut().filter(|value| value.is_string()) {
        *text = clipped(text.as_str().unwrap_or_default(), 200).into();
    }
    view
}

pub fn newest<'a>(trials: impl DoubleEndedIterator<Item = &'a Trial>, count: usize) -> Vec<Value> {
    let mut shown: Vec<Value> = trials.rev().take(count).map(compact).collect();
    shown.reverse();
    shown
}

/// The problem, and what has happened so far. It opens each conversation, and so is all that survives a compaction.
pub fn summary(study: &Study, shown: usize) -> String {
    let spec = &study.spec;
    let problem = json!({"space": spec.view()["space"], "rules": spec.rules, "objectives": spec.objectives, "constraints": spec.constraints, "budget": spec.budget});
    let context = if spec.context.is_empty() {
        "None was given."
    } else {
        &spec.context
    };
    let mut text = format!(
        "# The campaign\n\nContext from the person who set it up: {context}\n\n{problem}\n"
    );
    if !study.arrivals.is_empty() {
        let mut ranked: Vec<_> = study.feasible().collect();
        ranked.sort_by(|a, b| b.1[0].total_cmp(&a.1[0]));
        let best = if spec.objectives.len() > 1 {
            study.front()
        } else {
            ranked.into_iter().map(|(trial, _)| trial).collect()
        };
        let history = json!({"results": study.arrivals.len(), "best": newest(best.into_iter(), shown), "latest": newest(study.results(), shown)});
        text += &format!("\n# So far\n\n{history}\n");
    }
    for Instruction {
        id,
        text: said,
        answer,
        ..
    } in study
        .steering
        .instructions
        .iter()
        .filter(|instruction| instruction.answer.is_some())
    {
        text += &format!(
            "\n# Instruction {id}, which still holds\n\n{said}\n\nYou answered: {}\n",
            json!(answer.as_deref().map(|answer| clipped(answer, 300)))
        );
    }
    text
}

pub fn instruction(instruction: &Instruction) -> String {
    format!(
        "# Instruction {}\n\n{}\n\nNothing new starts until you `answer` it.",
        instruction.id, instruction.text
    )
}

pub fn results_since(study: &Study, seen: usize) -> Vec<Value> {
    newest(
        study.arrivals[seen.min(study.arrivals.len())..]
            .iter()
            .map(|&trial| &study[trial]),
        2 * SHOWN,
    )
}

/// `more` adds fields, such as the engine's proposal.
pub fn briefing(study: &Study, turn: &Turn, more: Value) -> String {
    let (spec, steering) = (&study.spec, &study.steering);
    let why = match turn.wake {
        Wake::Opening => "Open the campaign.",
        Wake::Slots | Wake::Check => "A slot is free.",
        Wake::Review => "Review how the engine searches.",
        Wake::Instruction => "A person has an instruction for you.",
        Wake::Stall => "The best result has not improved for a while.",
        Wake::Failures => "Several experiments in a row have failed.",
        Wake::Surprise => "A result is far from what the model expected.",
        Wake::Report => super::report::REQUEST,
    };
    let mut facts = json!({
        "free_slots": turn.slots,
        "all_commits_must_share": spec.shared.as_ref().map(|shared| &shared.parameters),
        "and_inherit": turn.pins,
        "budget_left": spec.budget.map(|_| study.budget_left()),
        "pending": newest(study.trials.iter().filter(|trial| trial.is_open()), SHOWN),
        "new_results": results_since(study, steering.last_turn.unwrap_or(0)),
        "rejected_by_a_person": newest(study.with_status(Status::Cancelled).filter(|trial| trial.rejected), 3),
        "best": study.best(None).map(compact),
        "objectives": spec.objectives,
        "constraints": spec.constraints,
        "bounds_of_a_person": spec.bounds,
        "your_bounds": spec.focus,
        "reopened_after_a_stall": steering.reopened.as_ref().map(|reopened| &reopened.0),
        "acqf": spec.acqf(),
    });
    let fields = facts.as_object_mut().expect("an object");
    fields.extend(more.as_object().cloned().unwrap_or_default());
    fields.retain(|_, value| ![Value::Null, json!([]), json!({})].contains(value));
    format!("# Briefing\n\n{why}\n\n{facts}")
}
