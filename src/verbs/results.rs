//! The verbs that open and close trials by hand.

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use super::{Actor, Reply, Request, steering::check_commit};
use crate::engine::Metrics;
use crate::space::{Config, Partial, Written, listed, write};
use crate::study::{
    Arrival, Draft, Event, OracleKind, Source, Status, Study, Trial, TrialId, check_metrics,
};

crate::named!(Settlement as "settlement" { Lost = "lost", Rerun = "rerun" });

fn reply(study: &Study, trial: TrialId) -> Reply {
    Reply::new(study[trial].view())
}

/// The trial that a request names. A config means the oldest match of the first status that has one.
pub(super) fn target<'a>(
    study: &'a Study,
    request: &Request,
    preferences: &[&[Status]],
) -> Result<&'a Trial> {
    target_where(study, request, preferences, |_| true)
}

fn target_where<'a>(
    study: &'a Study,
    request: &Request,
    preferences: &[&[Status]],
    fits: impl Fn(&Trial) -> bool,
) -> Result<&'a Trial> {
    let trial = match (request.get("trial")?, request.has("config")) {
        (Some(id), false) => study.trial(id)?,
        (None, true) => by_config(study, request, preferences, fits)?,
        _ => bail!("name the trial with either --trial ID or --config JSON"),
    };
    let is_by_hand = !trial.dispatch || study.oracle_kind() == Some(OracleKind::Manual);
    ensure!(
        is_by_hand || request.actor == Actor::Person,
        "an oracle runs trial {}, and only it or a person gives its result",
        trial.id
    );
    Ok(trial)
}

fn by_config<'a>(
    study: &'a Study,
    request: &Request,
    preferences: &[&[Status]],
    fits: impl Fn(&Trial) -> bool,
) -> Result<&'a Trial> {
    let twins = request
        .need("config")
        .and_then(|written| twins(study, &written));
    let matching = |statuses: &&[Status]| {
        let mut twins = twins.iter().flatten().copied();
        twins.find(|trial| statuses.contains(&trial.status) && fits(trial))
    };
    preferences.iter().find_map(matching).with_context(|| {
        let open = study.trials.iter().filter(|trial| trial.is_open());
        let open = listed(open.map(|trial| format!("trial {} {}", trial.id, json!(trial.config))));
        let invalid = twins.as_ref().err().map(|error| format!(" ({error:#})")).unwrap_or_default();
        format!("config matches no submitted point{invalid}; `submit` it first, or use `submit --config --metrics`. Outstanding: {open}")
    })
}

/// The trials with these settings. Failing that, those of the only config that rounds to them.
pub(super) fn twins<'a>(study: &'a Study, written: &Written) -> Result<Vec<&'a Trial>> {
    let space = &study.spec.space;
    let config = study.domain().as_listed(space.recorded(written)?, written);
    let with = |config: &Config| -> Vec<&Trial> {
        study
            .trials
            .iter()
            .filter(|trial| trial.config == *config)
            .collect()
    };
    let exact = with(&config);
    if !exact.is_empty() {
        return Ok(exact);
    }
    let could_be = space.unrounding(written);
    let mut close = study
        .trials
        .iter()
        .map(|trial| &trial.config)
        .filter(|config| could_be(config));
    let only = close
        .next()
        .filter(|&first| close.all(|other| other == first));
    Ok(only.map(with).unwrap_or_default())
}

const OPEN: &[Status] = &[Status::Pending, Status::InDoubt];

fn open_target(study: &Study, request: &Request) -> Result<TrialId> {
    let trial = target(study, request, &[OPEN])?;
    ensure!(
        trial.is_open(),
        "trial {} is {} already; only a pending or in-doubt trial can be closed",
        trial.id,
        trial.status
    );
    Ok(trial.id)
}

/// The request's metrics, and a warning for each of the study's that is missing.
fn metrics(
    study: &Study,
    request: &Request,
    earlier: &Metrics,
) -> Result<Option<(Metrics, Vec<String>)>> {
    let Some(written) = request.get("metrics")? else {
        return Ok(None);
    };
    study.check_origin(None)?;
    let metrics = check_metrics(&written).map_err(|error| {
        anyhow::anyhow!("--metrics: {error}; leave out what was not measured, or use `fail`")
    })?;
    let wanted = study.spec.metrics();
    let missing: Vec<_> = wanted
        .iter()
        .filter(|metric| !metrics.contains_key(**metric) && !earlier.contains_key(**metric))
        .collect();
    ensure!(
        missing.len() < wanted.len(),
        "--metrics has none of the study's metrics ({}), only: {}",
        listed(&wanted),
        listed(metrics.keys())
    );
    let warnings = missing
        .iter()
        .map(|metric| format!("`{metric}` is missing from this result"))
        .collect();
    Ok(Some((metrics, warnings)))
}

pub(super) fn achieved(study: &Study, request: &Request) -> Result<Partial> {
    let written: Written = request.get("achieved")?.unwrap_or_default();
    let check =
        |(name, value): (&String, _)| Ok((name.clone(), study.spec.space.reached(name, value)?));
    written
        .iter()
        .map(check)
        .collect::<Result<_>>()
        .context("--achieved")
}

pub(super) fn note_achieved(draft: &mut Draft, trial: TrialId, achieved: &Partial) {
    let known = &draft[trial].achieved;
    if achieved
        .iter()
        .any(|(name, setting)| known.get(name) != Some(setting))
    {
        draft.record(Event::Progressed {
            trial,
            metrics: Metrics::new(),
            achieved: write(achieved),
        });
    }
}

pub fn submit(
    draft: &mut Draft,
    request: &Request,
    written: &Written,
    source: Source,
) -> Result<Reply> {
    let config = draft
        .domain()
        .ruled
        .canonical(written)
        .context("--config")?;
    let config = draft.domain().as_listed(config, written);
    let result = metrics(draft, request, &Metrics::new())?;
    let dispatch = if request.actor == Actor::Person {
        request.is_on("dispatch")?
    } else {
        check_commit(draft, request, &config)?
    };
    ensure!(
        !(dispatch && result.is_some()),
        "--dispatch runs the experiment, so it takes no --metrics"
    );
    let mut warnings = Vec::new();
    if let Some(objection) = draft.domain().objection(&config) {
        ensure!(
            !dispatch && draft.domain().ruled.broken_rule(&config).is_none(),
            "{objection}; change it, or the study. `import` takes results from outside"
        );
        warnings.push(objection);
    }
    let achieved = achieved(draft, request)?;
    if let Some(twin) = twins(draft, &config.written())?
        .into_iter()
        .find(|trial| trial.is_open())
    {
        warnings.push(format!(
            "trial {} has the same config and is still open; this one is a replicate",
            twin.id
        ));
    }
    if draft.budget_left() == 0 {
        let waits = if dispatch {
            ", and starts only once `set-budget` raises it"
        } else {
            ""
        };
        warnings.push(format!("this trial is past the budget{waits}"));
    }
    let trial = draft.open(&config, source, request.get("reason")?, dispatch);
    note_achieved(draft, trial, &achieved);
    if let Some((metrics, missing)) = result {
        draft.receive(trial, metrics);
        warnings.extend(missing);
    }
    Ok(reply(draft, trial).warn(warnings))
}

pub fn observe(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let given: serde_json::Map<_, _> = request.need("metrics")?;
    // After the open trials, a config means an observed one that still lacks these metrics. Only
    // without an observed twin can it be the late result of one that was closed.
    let lacks_them = |trial: &Trial| {
        trial.is_open()
            || given
                .keys()
                .all(|metric| !trial.metrics.contains_key(metric))
    };
    let known = target_where(draft, request, &[OPEN, &[Status::Observed]], lacks_them).or_else(
        |error| {
            let has_twin = target(draft, request, &[&[Status::Observed]]).is_ok();
            target_where(
                draft,
                request,
                &[&[Status::Lost, Status::Cancelled, Status::Failed]],
                |trial| !has_twin && !trial.rejected,
            )
            .or(Err(error))
        },
    )?;
    let (trial, was) = (known.id, known.status);
    let ((metrics, missing), achieved) = (
        metrics(draft, request, &known.metrics)?.context("--metrics is missing")?,
        achieved(draft, request)?,
    );
    let arrival = draft.receive(trial, metrics);
    if arrival != Arrival::KeptAside {
        note_achieved(draft, trial, &achieved);
    }
    let warning = match arrival {
        Arrival::OnTime => None,
        Arrival::Late => Some(format!(
            "trial {trial} was {was}, so its result is flagged as late"
        )),
        Arrival::Repeated => Some(format!(
            "trial {trial} has this result already; nothing changed"
        )),
        Arrival::KeptAside => Some(format!(
            "trial {trial} was {was} already, so this result is kept aside and flagged; `amend` makes it count"
        )),
    };
    Ok(reply(draft, trial).warn(missing).warn(warning))
}

pub fn fail(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let trial = open_target(draft, request)?;
    draft.check_origin(None)?;
    draft.mark(trial, Status::Failed, request.need::<String>("reason")?);
    Ok(reply(draft, trial))
}

pub fn cancel(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let trial = open_target(draft, request)?;
    draft.mark(
        trial,
        Status::Cancelled,
        request
            .get("reason")?
            .unwrap_or_else(|| "cancelled by a person".to_string()),
    );
    let is_running = draft[trial]
        .attempts
        .iter()
        .any(|attempt| attempt.is_live() && attempt.may_have_run());
    Ok(
        reply(draft, trial)
            .warn(is_running.then(|| "its job goes on until a `run` ends it".into())),
    )
}

pub fn settle(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let settlement: Settlement = request.need("as")?;
    let trial = target(draft, request, &[&[Status::InDoubt], OPEN])?;
    let (id, config) = (trial.id, trial.config.clone());
    ensure!(
        trial.status == Status::InDoubt || (trial.status == Status::Pending && !trial.dispatch),
        "trial {id} is {}; `settle` is for one in doubt, or a pending one that a person was running",
        trial.status
    );
    let dispatch = trial.dispatch;
    draft.mark(id, Status::Lost, format!("settled as {settlement}"));
    if settlement == Settlement::Lost {
        return Ok(reply(draft, id));
    }
    // The first run used its reagents, so the second is a trial of its own.
    let warning = (draft.budget_left() == 0)
        .then(|| "the rerun is past the budget; raise it with `set-budget`".into());
    let rerun = draft.open(
        &config,
        Source::Person,
        Some(format!("rerun of trial {id}")),
        dispatch,
    );
    Ok(reply(draft, rerun).warn(warning))
}
