//! The `set-` verbs. None of them drops a result.

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use serde_json::{Value, json};

use super::{Actor, Reply, Request, decode, merged};
use crate::engine::{Acqf, Constraints, Metrics, Objectives};
use crate::space::{Region, listed, take_so_far};
use crate::study::{Draft, Edit, Event, Spec, Status, Study, check_budget};

fn apply(draft: &mut Draft, request: &Request, edit: Edit) -> Reply {
    draft.edit(edit, request.actor.source());
    summary(draft)
}

fn summary(draft: &Draft) -> Reply {
    Reply::new(merged(
        draft.spec.view(),
        json!({"observed": draft.with_status(Status::Observed).count()}),
    ))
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
            spec.region()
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
        let is_kept = region.contains(&spec.space.encode(&best.config));
        ensure!(
            is_kept,
            "your last bounds stalled the search, so new ones must hold the best result, {}",
            json!(best.config)
        );
        ensure!(
            !draft.is_engines_turn(),
            "your last bounds stalled the search, and the engine is trying the rest of the space first"
        );
    }
    draft.edit_checked(
        vec![if is_a_limit {
            Edit::Bounds(bounds)
        } else {
            Edit::Focus(bounds)
        }],
        request.actor.source(),
    )?;
    Ok(summary(draft))
}

pub fn set_space(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let mut edits = Vec::new();
    if let Some(mut written) = request.get("space")? {
        let so_far = take_so_far(&mut written);
        let changed = decode(Value::Object(written))
            .and_then(|changes| draft.spec.space.changed(changes, &so_far));
        let (space, so_far) = changed.context("--space")?;
        edits.push(Edit::Space { space, so_far });
    }
    edits.extend(request.get("rules")?.map(Edit::Rules));
    ensure!(!edits.is_empty(), "give --space, --rules or both");
    draft.edit_checked(edits, request.actor.source())?;
    Ok(summary(draft))
}

pub(super) fn acqf_edit(spec: &Spec, request: &Request) -> Result<Edit> {
    let name = request
        .get::<Acqf>("acqf")?
        .map(|acqf| acqf.check(&spec.objectives).context("--acqf"))
        .transpose()?;
    let beta = check_beta(request)?;
    ensure!(
        beta.is_none() || name == Some(Acqf::Ucb),
        "--beta belongs to `--acqf ucb`; leave it out"
    );
    let reference: Option<Metrics> = request.get("reference")?;
    for metric in reference.iter().flat_map(Metrics::keys) {
        ensure!(
            spec.objectives.len() > 1,
            "--reference needs two or more objectives; leave it out"
        );
        ensure!(
            spec.objectives.contains_key(metric),
            "--reference: unknown metric `{metric}`; the objectives are {}",
            listed(spec.objectives.keys())
        );
    }
    Ok(Edit::Acqf {
        name,
        beta,
        reference: reference.unwrap_or_else(|| spec.settings.reference.clone()),
    })
}

pub(super) fn check_beta(request: &Request) -> Result<Option<f64>> {
    let beta = request.get("beta")?;
    ensure!(
        beta.is_none_or(|beta| (0.0..=1e6).contains(&beta)),
        "--beta must be from 0 to 1000000"
    );
    Ok(beta)
}

pub fn set_acqf(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let edit = acqf_edit(&draft.spec, request)?;
    Ok(apply(draft, request, edit))
}

pub fn set_objectives(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let objectives: Objectives = request.need("objectives")?;
    let warnings = check_new_metrics(draft, request, objectives.keys().collect(), true)
        .context("--objectives")?;
    let dropped = draft
        .spec
        .settings
        .acqf
        .filter(|acqf| !acqf.suits(&objectives));
    let dropped = dropped.map(|acqf| {
        format!("`{acqf}` does not suit these objectives, so the default acqf takes over")
    });
    Ok(apply(draft, request, Edit::Objectives(objectives))
        .warn(warnings)
        .warn(dropped))
}

pub fn set_constraints(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let constraints: Constraints = request.need("constraints")?;
    let metrics = constraints
        .iter()
        .map(|constraint| &constraint.metric)
        .collect();
    let warnings = check_new_metrics(draft, request, metrics, false).context("--constraints")?;
    Ok(apply(draft, request, Edit::Constraints(constraints)).warn(warnings))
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

pub fn set_kernel(draft: &mut Draft, request: &Request) -> Result<Reply> {
    Ok(apply(
        draft,
        request,
        Edit::Kernel(Some(request.need("kernel")?)),
    ))
}

pub fn set_strategy(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let strategy = request.need("strategy")?;
    if matches!(request.actor, Actor::Agent { .. }) && !draft.steering.has_handed_off {
        draft.record(Event::HandedOff { for_good: false });
    }
    Ok(apply(draft, request, Edit::Strategy(strategy)))
}

pub fn set_budget(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let (budget, spent) = (check_budget(request.need("budget")?)?, draft.spent());
    let warning = (budget < spent)
        .then(|| format!("{spent} trials count already, so nothing more will start"));
    Ok(apply(draft, request, Edit::Budget(budget)).warn(warning))
}
