//! What the model is told as a turn opens. Whatever came from an instrument or a file stays inside JSON.

use std::collections::HashSet;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::opinion::{Opinion, Plan, ROUGH};
use super::table::{Table, rounded};
use super::{Agent, report};
use crate::engine::{Constraints, Objectives, contradicted};
use crate::scheduler::Turn;
use crate::service::Service;
use crate::space::{Beliefs, Bounds, Partial};
use crate::study::{Role, Source, Status, Study, Trial, TrialId, Wake};

/// How many of a person's rejections and corrections are shown.
const INTERVENTIONS: usize = 3;

/// How much of a study a conversation has been told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Seen {
    results: usize,
    trials: usize,
}

impl Seen {
    pub fn all(study: &Study) -> Self {
        Self {
            results: study.arrivals.len(),
            trials: study.trials.len(),
        }
    }
}

#[derive(Serialize)]
struct Facts<'a> {
    free_slots: usize,
    slots: usize,
    all_commits_must_share: Option<&'a Vec<String>>,
    and_inherit: &'a Partial,
    budget_left: Option<u64>,
    cost_spent: Option<Value>,
    results: Option<Table>,
    pending: Vec<TrialId>,
    seconds_per_experiment: Option<Value>,
    rejected_by_a_person: Option<Table>,
    corrected_by_a_person: Option<Table>,
    best_trial: Option<TrialId>,
    front: Vec<TrialId>,
    objectives: &'a Objectives,
    constraints: &'a Constraints,
    bounds: Value,
    bounds_of_a_person: &'a Bounds,
    belief: &'a Beliefs,
    belief_contradicted_by_results: Vec<String>,
    #[serde(flatten)]
    opinion: Opinion,
    #[serde(flatten)]
    plan: Plan,
    #[serde(flatten)]
    extra: &'a Option<Value>,
}

/// `seen` is `None` in a new conversation. Its table of results takes about `tokens`.
pub fn briefing(
    agent: &Agent,
    service: &mut Service,
    turn: &Turn,
    seen: Option<Seen>,
    tokens: usize,
) -> Result<String> {
    let has = |verb: &str| agent.settings.role != Role::Direct && agent.toolset.has(verb);
    service.probe(|study, fitter| {
        let spec = &study.spec;
        let mut opinion = Opinion::default();
        if has("diagnostics") {
            // The plan below says why, if the model cannot be fitted.
            opinion = Opinion::new(study, fitter).unwrap_or_default();
        }
        let mut plan = Plan::default();
        if turn.slots > 0 && has("suggest") {
            plan = Plan::new(study, &turn.pins, turn.slots, fitter)
                .unwrap_or_else(|error| Plan::failed(&error));
        }
        let is_single = spec.objectives.len() == 1;
        let rows = Table::rows_within(study, tokens);
        let facts = Facts {
            free_slots: turn.slots,
            slots: turn.capacity,
            all_commits_must_share: spec.shared.as_ref().map(|shared| &shared.parameters),
            and_inherit: &turn.pins,
            budget_left: study.remaining(),
            cost_spent: study
                .spending()
                .map(|spending| rounded(spending.spent.into(), 2 * ROUGH)),
            results: news(study, seen, rows),
            pending: ids(study.trials.iter().filter(|trial| trial.is_open()), rows),
            seconds_per_experiment: seconds_per_experiment(study),
            rejected_by_a_person: latest(study, |trial| trial.rejected),
            corrected_by_a_person: latest(study, |trial| {
                !trial.amendments.is_empty() || trial.status == Status::Retracted
            }),
            best_trial: study.best(None).filter(|_| is_single).map(|trial| trial.id),
            front: if is_single {
                Vec::new()
            } else {
                ids(study.front(), rows)
            },
            objectives: &spec.objectives,
            constraints: &spec.constraints,
            bounds: active_bounds(study),
            bounds_of_a_person: &spec.bounds,
            belief: &spec.belief,
            belief_contradicted_by_results: contradicted(&study.task()),
            opinion,
            plan,
            extra: &agent.extra_facts,
        };
        let request = request(agent, study, turn);
        Ok(format!(
            "# Briefing\n\n{}{request}\n\n{}",
            turn.cause,
            without_blanks(json!(facts))
        ))
    })
}

fn request(agent: &Agent, study: &Study, turn: &Turn) -> &'static str {
    let is_first = match turn.wake {
        Wake::Opening | Wake::Slots => study.agents_trials().next().is_none(),
        _ => false,
    };
    let may_believe = agent.settings.role != Role::Direct && agent.toolset.has("set-belief");
    match turn.wake {
        Wake::Report => report::REQUEST,
        _ if is_first && may_believe => {
            " In the same reply, and before your commits, call `set-belief` with what you know, if you know anything."
        }
        _ => "",
    }
}

pub fn without_blanks(mut value: Value) -> Value {
    if let Some(fields) = value.as_object_mut() {
        fields.retain(|_, field| ![Value::Null, json!([]), json!({})].contains(field));
    }
    value
}

fn ids<'a>(trials: impl IntoIterator<Item = &'a Trial>, most: usize) -> Vec<TrialId> {
    trials
        .into_iter()
        .map(|trial| trial.id)
        .take(most)
        .collect()
}

/// The results that a conversation lacks, in the order in which they came, and then the open trials that it
/// does not know. Of too many, the best and the latest are kept.
pub fn news(study: &Study, seen: Option<Seen>, most: usize) -> Option<Table> {
    let unseen: Vec<&Trial> = study
        .results()
        .skip(seen.unwrap_or_default().results)
        .collect();
    let mut kept: HashSet<TrialId> = HashSet::new();
    if unseen.len() > most {
        kept.extend(ids(leaders(study), most / 2));
    }
    let latest = unseen.len().saturating_sub(most - kept.len());
    let is_shown = |(index, trial): &(usize, &Trial)| *index >= latest || kept.contains(&trial.id);
    let mut shown: Vec<&Trial> = unseen
        .iter()
        .copied()
        .enumerate()
        .filter(is_shown)
        .map(|(_, trial)| trial)
        .collect();
    let left_out = unseen.len() - shown.len();

    let is_unknown = |trial: &&Trial| {
        trial.is_open()
            && seen.is_none_or(|seen| trial.id > seen.trials && trial.source != Source::Agent)
    };
    shown.extend(study.trials.iter().filter(is_unknown).take(most));
    let mut table = Table::new(study, &shown, seen.is_none());
    table.left_out = left_out;
    (!table.is_empty()).then_some(table)
}

/// Best first.
fn leaders(study: &Study) -> Vec<&Trial> {
    if study.spec.objectives.len() > 1 {
        return study.front();
    }
    let mut ranked: Vec<_> = study.feasible().collect();
    ranked.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
    ranked.into_iter().map(|(trial, _)| trial).collect()
}

fn latest(study: &Study, fits: impl Fn(&Trial) -> bool) -> Option<Table> {
    let trials: Vec<&Trial> = study.trials.iter().filter(|trial| fits(trial)).collect();
    let latest = &trials[trials.len().saturating_sub(INTERVENTIONS)..];
    (!latest.is_empty()).then(|| Table::new(study, latest, false))
}

/// The median time of an experiment, by which to judge a wait.
fn seconds_per_experiment(study: &Study) -> Option<Value> {
    let outcomes = study
        .attempts()
        .filter_map(|(_, attempt)| attempt.outcome.as_ref());
    let mut seconds: Vec<f64> = outcomes.map(|outcome| outcome.seconds).collect();
    // An experiment that a person runs has no measured time.
    seconds.retain(|&seconds| seconds > 0.0);
    seconds.sort_by(f64::total_cmp);
    Some(rounded(json!(seconds.get(seconds.len() / 2)?), ROUGH))
}

fn active_bounds(study: &Study) -> Value {
    let spec = &study.spec;
    let mut bounds = study.domain().focused.bounds();
    bounds.retain(|name, _| spec.bounds.contains_key(name) || spec.focus.contains_key(name));
    if bounds.is_empty() {
        return "the whole space".into();
    }
    json!(bounds)
}
