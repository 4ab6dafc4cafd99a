//! The `set-` verbs. None of them drops a result.

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Actor, Reply, Rights, Setup, Verb};
use crate::engine::{
    Acqf, Constraint, Constraints, Direction, Metrics, Objectives, Profile, Strategy,
};
use crate::space::{Belief, Region, Written, listed, take_so_far};
use crate::study::{Draft, Event, Patch, Status, Study};
use crate::{decode, require};

pub fn verbs() -> Vec<Verb> {
    vec![
        Verb::write("set-space", set_space, "Change or add parameters, or replace the rules. All results stay")
            .example(r#"--space '{"ligand":{"kind":"choice","values":["XPhos","SPhos"]}}'"#),
        Verb::write("set-bounds", set_bounds, "Narrow where experiments may run, or widen that again up to the space")
            .example(r#"--bounds '{"x":[1,3]}'"#)
            .open_to(Rights::LEADERS_AND_INSTRUCTED),
        Verb::write("set-belief", set_belief, "Say where you expect the best. It limits nothing, and results overrule it. Other parameters keep theirs; `null` lifts one's, and `{}` all")
            .example(r#"--belief '{"x":[1,3]}'"#)
            .open_to(Rights::LEADERS),
        Verb::write("set-acqf", set_acqf, "Choose the acquisition function").example("--acqf ucb --beta 4").open_to(Rights::ANYONE),
        Verb::write("set-objectives", set_objectives, "Replace the objectives. Two or more make a Pareto search")
            .example(r#"--objectives '{"loss":"minimize","throughput":"maximize"}'"#)
            .open_to(Rights::INSTRUCTED),
        Verb::write("set-constraints", set_constraints, "Replace the constraints on results")
            .example(r#"--constraints '[{"metric":"latency","upper":100}]'"#)
            .open_to(Rights::INSTRUCTED),
        Verb::write("set-kernel", set_kernel, "Choose how smooth the model is").example("--kernel matern32").open_to(Rights::ANYONE),
        Verb::write("set-strategy", set_strategy, "Choose how the engine searches").example("--strategy turbo").open_to(Rights::LEADERS),
        Verb::write("set-budget", set_budget, "Change the number of experiments, or what they may cost").example("--budget 60"),
    ]
}

#[derive(Serialize, JsonSchema)]
struct Reconfigured {
    #[serde(flatten)]
    setup: Setup,
    observed: usize,
}

type Outcome = Result<Reply<Reconfigured>>;

/// Applies the settings that `fill` puts into a patch.
fn set(draft: &mut Draft, actor: Actor, fill: impl FnOnce(&mut Patch)) -> Outcome {
    let mut patch = Patch::default();
    fill(&mut patch);
    draft.edit(patch, actor.source())?;
    Ok(Reply::of(Reconfigured {
        setup: (&draft.spec).into(),
        observed: draft.with_status(Status::Observed).count(),
    }))
}

#[derive(Deserialize, JsonSchema)]
struct SetAcqf {
    /// The acquisition function
    acqf: Acqf,
    /// For `ucb`: how far to explore. The bound lies √beta deviations out (default 2)
    beta: Option<f64>,
    /// For `ehvi` and `nehvi`: the worst value of each objective that is still of use
    reference: Option<Metrics>,
}

fn set_acqf(draft: &mut Draft, actor: Actor, flags: SetAcqf) -> Outcome {
    set(draft, actor, |patch| {
        patch.acqf = Some(Some(flags.acqf));
        patch.beta = flags.beta.map(Some);
        patch.reference = flags.reference;
    })
}

#[derive(Deserialize, JsonSchema)]
struct SetKernel {
    /// From rough to smooth; `rbf` is the squared exponential
    kernel: Profile,
}

fn set_kernel(draft: &mut Draft, actor: Actor, flags: SetKernel) -> Outcome {
    set(draft, actor, |patch| {
        patch.kernel = Some(Some(flags.kernel))
    })
}

#[derive(Deserialize, JsonSchema)]
struct SetBounds {
    /// `[lower, upper]` for a range, or the allowed choices. Other parameters keep theirs; `null` lifts one's, and `{}` all
    bounds: IndexMap<String, Option<Vec<Value>>>,
}

fn set_bounds(
    draft: &mut Draft,
    actor: Actor,
    SetBounds { bounds: changes }: SetBounds,
) -> Outcome {
    let is_a_limit = actor == Actor::Person || actor.is_instructed();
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
    if actor != Actor::Person {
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
        require!(
            Conflict,
            is_kept,
            "your last bounds stalled the search, so new ones must hold the best result, {}",
            json!(best.config)
        );
        require!(
            Conflict,
            draft.left_to_the_engine() == 0,
            "your last bounds stalled the search, and the engine is trying the rest of the space first"
        );
    }
    set(draft, actor, |patch| match is_a_limit {
        true => patch.bounds = Some(bounds),
        false => patch.focus = Some(bounds),
    })
}

#[derive(Deserialize, JsonSchema)]
struct SetBelief {
    /// Where you would bet two to one that the best lies: `[lower, upper]` for a range or the likely choices, or an
    /// object with any of `within`, `better` (`lower`, `higher`) and `scale` (`log`, `linear`)
    belief: IndexMap<String, Option<Belief>>,
}

fn set_belief(
    draft: &mut Draft,
    actor: Actor,
    SetBelief { belief: changes }: SetBelief,
) -> Outcome {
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

    let strategy = draft.spec.strategy;
    let unheeded = matches!(strategy, Strategy::Sobol | Strategy::Random)
        .then(|| format!("the strategy `{strategy}` takes no notice of a belief"));
    Ok(set(draft, actor, |patch| patch.belief = Some(beliefs))?.warn(unheeded))
}

#[derive(Deserialize, JsonSchema)]
struct SetSpace {
    /// The new definitions. A level that is left out is retired, and a new parameter needs `so_far`, its value until now
    space: Option<Written>,
    /// Such as `a + 2*b <= 1` or `not (base == 'KOH' and solvent == 'EtOAc')`
    rules: Option<Vec<String>>,
}

fn set_space(draft: &mut Draft, actor: Actor, flags: SetSpace) -> Outcome {
    ensure!(
        flags.space.is_some() || flags.rules.is_some(),
        "give --space, --rules or both"
    );
    let change = |mut written: Written| {
        let so_far = take_so_far(&mut written);
        draft
            .spec
            .space
            .changed(decode(Value::Object(written))?, &so_far)
    };
    let (space, so_far) = flags
        .space
        .map(change)
        .transpose()
        .context("--space")?
        .unzip();
    set(draft, actor, |patch| {
        patch.space = space;
        patch.so_far = so_far.unwrap_or_default();
        patch.rules = flags.rules;
    })
}

#[derive(Deserialize, JsonSchema)]
struct SetObjectives {
    /// One to four metrics, each `minimize` or `maximize`
    #[schemars(with = "IndexMap<String, Direction>")]
    objectives: Objectives,
    /// Accept a metric that no result has yet
    #[serde(default)]
    new_metric: bool,
}

fn set_objectives(draft: &mut Draft, actor: Actor, flags: SetObjectives) -> Outcome {
    let objectives = flags.objectives;
    let warnings = check_new_metrics(draft, flags.new_metric, objectives.keys().collect(), true)
        .context("--objectives")?;
    let dropped = draft.spec.acqf.filter(|acqf| !acqf.suits(&objectives));
    let dropped = dropped.map(|acqf| {
        format!("`{acqf}` does not suit these objectives, so the default acqf takes over")
    });
    Ok(
        set(draft, actor, |patch| patch.objectives = Some(objectives))?
            .warn(warnings)
            .warn(dropped),
    )
}

#[derive(Deserialize, JsonSchema)]
struct SetConstraints {
    /// Limits on results, each a `metric` with `lower`, `upper` or both
    #[schemars(with = "Vec<Constraint>")]
    constraints: Constraints,
    /// Accept a metric that no result has yet
    #[serde(default)]
    new_metric: bool,
}

fn set_constraints(draft: &mut Draft, actor: Actor, flags: SetConstraints) -> Outcome {
    let metrics = flags
        .constraints
        .iter()
        .map(|constraint| &constraint.metric);
    let warnings = check_new_metrics(draft, flags.new_metric, metrics.collect(), false)
        .context("--constraints")?;
    Ok(set(draft, actor, |patch| {
        patch.constraints = Some(flags.constraints)
    })?
    .warn(warnings))
}

/// A metric that no result has yet may be about to be measured, so it only gets a warning, unless
/// it looks like a misspelling or would leave the objectives without any data.
fn check_new_metrics(
    study: &Study,
    accepts_new: bool,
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
    if let (Some(metric), false) = (refused, accepts_new) {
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

#[derive(Deserialize, JsonSchema)]
struct SetStrategy {
    /// The strategy
    strategy: Strategy,
}

fn set_strategy(draft: &mut Draft, actor: Actor, flags: SetStrategy) -> Outcome {
    let reply = set(draft, actor, |patch| patch.strategy = Some(flags.strategy))?;
    if matches!(actor, Actor::Agent { .. }) && !draft.steering.has_handed_off {
        draft.record(Event::HandedOff { for_good: false });
    }
    Ok(reply)
}

#[derive(Deserialize, JsonSchema)]
struct SetBudget {
    /// The new total of experiments
    budget: Option<u64>,
    /// The new total of their cost
    cost_budget: Option<f64>,
    /// The metric that is their cost, or `seconds` for the run time
    cost: Option<String>,
}

fn set_budget(draft: &mut Draft, actor: Actor, flags: SetBudget) -> Outcome {
    let SetBudget {
        budget,
        cost_budget,
        cost,
    } = flags;
    ensure!(
        budget.is_some() || cost_budget.is_some() || cost.is_some(),
        "--budget is missing: give the new total, or --cost-budget. Example: labloop set-budget --budget 60"
    );
    let reply = set(draft, actor, |patch| {
        patch.budget = budget.map(Some);
        patch.cost_budget = cost_budget.map(Some);
        patch.cost = cost.map(Some);
    })?;
    let spent = draft.spent();
    let is_overspent = draft.spec.budget.is_some_and(|budget| budget < spent);
    let warning = format!("{spent} trials count already, so nothing more will start");
    Ok(reply.warn(is_overspent.then_some(warning)))
}
