//! The `set-` verbs. None of them drops a result.

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Actor, Reply, Request, merged};
use crate::decode;
use crate::engine::{Constraints, Objectives, Strategy};
use crate::space::{Belief, Region, listed, take_so_far};
use crate::study::{Draft, Event, Patch, Status, Study};

fn apply(draft: &mut Draft, request: &Request, patch: Patch) -> Result<Reply> {
    draft.edit(patch, request.actor.source())?;
    let observed = draft.with_status(Status::Observed).count();
    Ok(Reply::new(merged(
        draft.spec.view(),
        json!({"observed": observed}),
    )))
}

/// Any verb whose flags are simply the settings that it changes.
pub fn set(draft: &mut Draft, request: &Request) -> Result<Reply> {
    apply(draft, request, request.patch(&[])?)
}

pub fn set_bounds(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let changes: IndexMap<String, Option<Vec<Value>>> = request.need("bounds")?;
    let is_a_limit = matches!(
        request.actor,
        Actor::Person
            | Actor::Agent {
                instructed: true,
                ..
            }
    );
    let (spec, current) = (
        &draft.spec,
        if is_a_limit {
            &draft.spec.bounds
        } else {
            &draft.spec.focus
        },
    );
    // Bounds are safety limits, so naming one parameter never lifts another's.
    let mut bounds = if changes.is_empty() {
        Default::default()
    } else {
        current.clone()
    };
    for (name, limits) in changes {
        spec.space.axis(&name).context("--bounds")?;
        match limits {
            Some(limits) => bounds.insert(name, limits),
            None => bounds.shift_remove(&name),
        };
    }
    let region = Region::whole(&spec.space)
        .within(&bounds)
        .context("--bounds")?;
    if request.actor != Actor::Person {
        let (asked, allowed) = (
            region.bounds(),
            draft
                .domain()
                .allowed
                .clone()
                .within(&bounds)
                .map(|region| region.bounds())
                .ok(),
        );
        let mut named = bounds
            .keys()
            .chain(spec.bounds.keys().filter(|_| is_a_limit));
        let is_tighter =
            allowed.is_some_and(|allowed| named.all(|name| asked[name] == allowed[name]));
        ensure!(
            is_tighter,
            "you may only tighten a person's bounds, which are {}",
            json!(spec.bounds)
        );
    }
    if let Some(best) = draft
        .best(None)
        .filter(|_| !is_a_limit && draft.steering.reopened.is_some())
    {
        let is_kept = region.contains(&best.config);
        ensure!(
            is_kept,
            "your last bounds stalled the search, so new ones must hold the best result, {}",
            json!(best.config)
        );
        ensure!(
            draft.left_to_the_engine() == 0,
            "your last bounds stalled the search, and the engine is trying the rest of the space first"
        );
    }
    let mut patch = Patch::default();
    if is_a_limit {
        patch.bounds = Some(bounds);
    } else {
        patch.focus = Some(bounds);
    }
    apply(draft, request, patch)
}

pub fn set_belief(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let changes: IndexMap<String, Option<Belief>> = request.need("belief")?;
    let mut beliefs = draft.spec.belief.clone();
    if changes.is_empty() {
        beliefs.clear();
    }
    for (name, belief) in changes {
        draft.spec.space.axis(&name).context("--belief")?;
        match belief.filter(|belief| !belief.is_empty()) {
            Some(belief) => beliefs.insert(name, belief),
            None => beliefs.shift_remove(&name),
        };
    }
    let patch = Patch {
        belief: Some(beliefs),
        ..Patch::default()
    };
    let strategy = draft.spec.strategy;
    let unheeded = matches!(strategy, Strategy::Sobol | Strategy::Random)
        .then(|| format!("the strategy `{strategy}` takes no notice of a belief"));
    Ok(apply(draft, request, patch)?.warn(unheeded))
}

pub fn set_space(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let mut patch = request.patch(&["space"])?;
    if let Some(mut written) = request.get("space")? {
        let so_far = take_so_far(&mut written);
        let changes = decode(Value::Object(written)).context("--space")?;
        let changed = draft.spec.space.changed(changes, &so_far);
        let (space, so_far) = changed.context("--space")?;
        patch.space = Some(space);
        patch.so_far = so_far;
    }
    ensure!(!patch.is_empty(), "give --space, --rules or both");
    apply(draft, request, patch)
}

pub fn set_objectives(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let objectives: Objectives = request.need("objectives")?;
    let warnings = check_new_metrics(draft, request, objectives.keys().collect(), true)
        .context("--objectives")?;
    let dropped = draft.spec.acqf.filter(|acqf| !acqf.suits(&objectives));
    let dropped = dropped.map(|acqf| {
        format!("`{acqf}` does not suit these objectives, so the default acqf takes over")
    });
    Ok(set(draft, request)?.warn(warnings).warn(dropped))
}

pub fn set_constraints(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let constraints: Constraints = request.need("constraints")?;
    let metrics = constraints
        .iter()
        .map(|constraint| &constraint.metric)
        .collect();
    let warnings = check_new_metrics(draft, request, metrics, false).context("--constraints")?;
    Ok(set(draft, request)?.warn(warnings))
}

/// A metric that no result has yet may be about to be measured, so it only gets a warning, unless
/// it looks like a misspelling or would leave the objectives without any data.
fn check_new_metrics(
    study: &Study,
    request: &Request,
    named: Vec<&String>,
    needs_one_known: bool,
) -> Result<Vec<String>> {
    let mut known: IndexSet<&String> = study.spec.metrics();
    known.extend(study.trials.iter().flat_map(|trial| trial.metrics.keys()));
    let new: Vec<&String> = named
        .iter()
        .copied()
        .filter(|metric| !known.contains(metric))
        .collect();
    if study.with_status(Status::Observed).next().is_none() {
        return Ok(Vec::new());
    }
    let letters = |name: &str| {
        name.to_lowercase()
            .replace(|c: char| c.is_ascii_digit(), "")
    };
    let is_misspelt = |metric: &str| {
        let resembles = |known: &&String| match strsim::damerau_levenshtein(
            &letters(known),
            &letters(metric),
        ) {
            0 => known.eq_ignore_ascii_case(metric),
            distance => distance == 1 && known.len().min(metric.len()) > 2,
        };
        known.iter().any(resembles)
    };
    let refused = new
        .iter()
        .find(|metric| is_misspelt(metric) || (needs_one_known && new.len() == named.len()));
    if let (Some(metric), false) = (refused, request.is_on("new_metric")?) {
        bail!(
            "unknown metric `{metric}`; the study has {}. If later results will have it, add --new-metric",
            listed(&known)
        );
    }
    Ok(new
        .iter()
        .map(|metric| {
            format!(
                "no result has `{metric}` yet; so far they have {}",
                listed(&known)
            )
        })
        .collect())
}

pub fn set_strategy(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let reply = set(draft, request)?;
    if matches!(request.actor, Actor::Agent { .. }) && !draft.steering.has_handed_off {
        draft.record(Event::HandedOff { for_good: false });
    }
    Ok(reply)
}

pub fn set_budget(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let reply = set(draft, request)?;
    let spent = draft.spent();
    let is_overspent = draft.spec.budget.is_some_and(|budget| budget < spent);
    let warning = format!("{spent} trials count already, so nothing more will start");
    Ok(reply.warn(is_overspent.then_some(warning)))
}
