//! The verbs that only read: trials, the best of them, and the model's opinions.

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Reply, Request, merged};
use crate::engine::{Acqf, Fitter, Metrics, Prediction, Surrogate, Task};
use crate::space::{Config, Point, Written};
use crate::study::{Status, Study, Trial, TrialId, check_beta};

/// How to read `diagnostics`, for a model that has no manual.
pub const LEGEND: &str = "`cv_r2`: the share of the variation that the model predicts for held-out results; 1 is perfect, and under 0.3 its \
predictions are guesses. `noise_sd`: of one measurement, in the metric's unit; `noise` is its square. `importance`: each parameter's share \
of the variation; a briefing lists the largest. `sensitivity`: in the metric's unit, the mean change from a range's lower end to its upper end, \
positive where a higher setting is BETTER (for a metric that is only constrained: where it rises), and small for a peak inside; for an unordered choice, the gap \
between its best and worst level. `lengthscales`: in widths of the range; short means wiggly. `belief`: the chance that each part of it \
is right if the model is; 0.5 is no evidence, and a parameter that was never varied near the best may mislead it. `related`: each campaign's rank `correlation` with the results, from -1 to 1, and its `weight` in the model; \
0 is ignored, and 1 explains all.";

const MAX_CONFIGS: usize = 10_000;
/// How many of the best results the model may recommend from.
const SHORTLIST: usize = 256;

pub fn trials(study: &Study, request: &Request) -> Result<Reply> {
    let (status, last): (Option<Status>, Option<usize>) =
        (request.get("status")?, request.get("last")?);
    let chosen: Vec<&Trial> = study
        .trials
        .iter()
        .filter(|trial| status.is_none_or(|status| trial.status == status))
        .collect();
    let skipped = chosen.len().saturating_sub(last.unwrap_or(usize::MAX));
    Ok(Reply::new(
        chosen[skipped..]
            .iter()
            .map(|trial| trial.view())
            .collect::<Value>(),
    ))
}

pub fn pareto(study: &Study, _: &Request) -> Result<Reply> {
    Ok(Reply::new(
        study
            .front()
            .into_iter()
            .map(Trial::view)
            .collect::<Value>(),
    ))
}

pub fn incumbent(study: &Study, request: &Request, fitter: Fitter) -> Result<Reply> {
    ensure!(
        study.spec.objectives.len() == 1,
        "several objectives have no single best trial; use `pareto`"
    );
    let observed = study.with_status(Status::Observed).count();
    ensure!(
        observed > 0,
        "need observed trials: there is no result yet; `observe` one first"
    );
    let in_bounds = request.is_on("in_bounds")?;
    let best = study
        .best(in_bounds.then_some(&study.domain().allowed))
        .with_context(|| {
            let place = if in_bounds {
                " within the active bounds"
            } else {
                ""
            };
            let cause = study
                .spec
                .absent_metric(study.trials.iter())
                .map(|metric| format!(", since none has `{metric}`"));
            format!(
                "none of the {observed} observed trials is feasible{place}{}; `trials` lists them",
                cause.unwrap_or_default()
            )
        })?;

    let task = study.confined_task();
    let surrogate = (task.results() >= Surrogate::MIN_RESULTS)
        .then(|| Surrogate::new(&task, fitter))
        .transpose()?;
    let recommendation =
        surrogate.and_then(|surrogate| Recommendation::new(study, &task, &surrogate));
    Ok(Reply::new(merged(
        best.view(),
        json!({"recommendation": recommendation}),
    )))
}

/// The trial whose settings the model trusts most, with what it expects of them.
#[derive(Clone, Serialize)]
pub struct Recommendation {
    pub trial_id: TrialId,
    pub config: Config,
    pub sd: Metrics,
    #[serde(flatten)]
    pub prediction: Prediction,
}

impl Recommendation {
    /// Only settings that were measured, and may be run again, are recommended.
    pub fn new(study: &Study, task: &Task, surrogate: &Surrogate) -> Option<Self> {
        let mut ranked: Vec<_> = study.feasible().collect();
        ranked.sort_by(|a, b| a.1[0].total_cmp(&b.1[0]));
        let (candidates, points): (Vec<_>, Vec<_>) = ranked
            .into_iter()
            .filter(|(trial, _)| study.objection(trial).is_none())
            .map(|(trial, _)| (trial, study.spec.space.encode(&trial.config)))
            .take(SHORTLIST)
            .unzip();
        let (index, prediction) = surrogate.recommend(task, &points)?;
        Some(Self {
            trial_id: candidates[index].id,
            config: candidates[index].config.clone(),
            sd: prediction.sd(),
            prediction,
        })
    }
}

fn points(study: &Study, request: &Request) -> Result<Vec<Point>> {
    let configs: Vec<Written> = request.need("configs")?;
    ensure!(
        (1..=MAX_CONFIGS).contains(&configs.len()),
        "--configs must list 1 to {MAX_CONFIGS} configs, not {}",
        configs.len()
    );
    let space = &study.spec.space;
    let encode = |(index, config)| {
        Ok(space.encode(
            &space
                .canonical(config)
                .with_context(|| format!("--configs[{index}]"))?,
        ))
    };
    configs.iter().enumerate().map(encode).collect()
}

pub fn predict(study: &Study, request: &Request, fitter: Fitter) -> Result<Reply> {
    let (points, task) = (points(study, request)?, study.confined_task());
    let predictions = Surrogate::new(&task, fitter)?.predict(&task, &points);
    Ok(Reply::new(
        predictions
            .iter()
            .map(|prediction| merged(json!(prediction), json!({"acquisition_values": {}})))
            .collect::<Value>(),
    ))
}

pub fn score(study: &Study, request: &Request, fitter: Fitter) -> Result<Reply> {
    let (points, mut task) = (points(study, request)?, study.confined_task());
    if let Some(beta) = request.get("beta")? {
        task.settings.beta = Some(check_beta(beta)?);
    }
    let active = task
        .settings
        .acqf
        .filter(|&acqf| acqf != Acqf::Sobol)
        .unwrap_or(Acqf::default_for(&study.spec.objectives));
    let names = request.get("acqf")?.unwrap_or_else(|| active.to_string());
    let acqfs: Result<Vec<Acqf>> = names
        .split(',')
        .map(|name| Acqf::try_from(name.trim().to_string())?.check(&study.spec.objectives))
        .collect();
    let (acqfs, surrogate) = (acqfs.context("--acqf")?, Surrogate::new(&task, fitter)?);
    let mut rows = vec![json!({}); points.len()];
    for acqf in acqfs {
        for (row, value) in rows
            .iter_mut()
            .zip(surrogate.score(&task, acqf, &points).context("--acqf")?)
        {
            row[acqf.name()] = value.into();
        }
    }
    Ok(Reply::new(rows))
}

pub fn diagnostics(study: &Study, _: &Request, fitter: Fitter) -> Result<Reply> {
    let task = study.confined_task();
    let surrogate = Surrogate::new(&task, fitter)?;
    let (first, others) = surrogate.models.split_first().expect("an objective");
    let others: Map<_, _> = others
        .iter()
        .map(|model| {
            (
                model.metric.clone(),
                json!(model.diagnostics(&task, &surrogate)),
            )
        })
        .collect();
    let rest = json!({ "other_metrics": others});
    Ok(Reply::new(merged(
        merged(
            json!({"objective": first.metric}),
            first.diagnostics(&task, &surrogate),
        ),
        rest,
    )))
}
