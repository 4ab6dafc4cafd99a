//! The verbs that only read: trials, the best of them, and the model's opinions.

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flags::NoFlags;
use super::{Reply, Rights, Verb};
use crate::engine::{Acqf, Diagnostics, Fitter, Metrics, Prediction, Surrogate, Task};
use crate::space::{Config, Point, Written};
use crate::study::{Status, Study, TrialId, TrialView, check_beta};
use crate::{ErrorKind, require};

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

pub fn verbs() -> Vec<Verb> {
    let verbs = [
        Verb::probe("predict", predict, "The model's mean and variance of each metric, and the chance of meeting the constraints")
            .example(r#"--configs '[{"x":1},{"x":2}]'"#),
        Verb::probe("score", score, "Rate settings as `suggest` would. Higher is better")
            .example(r#"--configs '[{"x":1},{"x":2}]' --acqf logei,ucb"#),
        Verb::probe("diagnostics", diagnostics, "How far to trust the model, the belief and each related campaign, and which parameters matter"),
        Verb::probe("incumbent", incumbent, "The best feasible trial, and the settings that the model recommends").example("--in-bounds"),
        Verb::read("pareto", pareto, "The feasible trials that no other beats on every objective"),
        Verb::read("trials", trials, "The trials, oldest first").example("--status pending"),
    ];
    verbs.map(|verb| verb.open_to(Rights::ANYONE)).into()
}

#[derive(Deserialize, JsonSchema)]
struct Trials {
    /// Only those with this status
    status: Option<Status>,
    /// Only so many of the newest
    last: Option<usize>,
}

fn trials(study: &Study, Trials { status, last }: Trials) -> Result<Reply<Vec<TrialView>>> {
    let chosen = study
        .trials
        .iter()
        .filter(|trial| status.is_none_or(|status| trial.status == status));
    let mut newest: Vec<TrialView> = chosen
        .rev()
        .take(last.unwrap_or(usize::MAX))
        .map(Into::into)
        .collect();
    newest.reverse();
    Ok(Reply::of(newest))
}

fn pareto(study: &Study, _: NoFlags) -> Result<Reply<Vec<TrialView>>> {
    Ok(Reply::of(
        study.front().into_iter().map(Into::into).collect(),
    ))
}

#[derive(Deserialize, JsonSchema)]
struct IncumbentFlags {
    /// Only trials that may be run again: within the bounds and the pool
    #[serde(default)]
    in_bounds: bool,
}

#[derive(Serialize, JsonSchema)]
struct Incumbent {
    #[serde(flatten)]
    best: TrialView,
    recommendation: Option<Recommendation>,
}

fn incumbent(study: &Study, flags: IncumbentFlags, fitter: Fitter) -> Result<Reply<Incumbent>> {
    ensure!(
        study.spec.objectives.len() == 1,
        "several objectives have no single best trial; use `pareto`"
    );
    let observed = study.with_status(Status::Observed).count();
    require!(
        NotReady,
        observed > 0,
        "need observed trials: there is no result yet; `observe` one first"
    );
    let best = study.best(flags.in_bounds.then_some(&study.domain().allowed));
    let best = best.with_context(|| {
        let place = if flags.in_bounds {
            " within the active bounds"
        } else {
            ""
        };
        let absent = study.spec.absent_metric(study.trials.iter());
        let cause = absent
            .map(|metric| format!(", since none has `{metric}`"))
            .unwrap_or_default();
        ErrorKind::NotReady.error(format!(
            "none of the {observed} observed trials is feasible{place}{cause}; `trials` lists them"
        ))
    })?;

    let task = study.confined_task();
    let surrogate = (task.results() >= Surrogate::MIN_RESULTS)
        .then(|| Surrogate::new(&task, fitter))
        .transpose()?;
    Ok(Reply::of(Incumbent {
        best: best.into(),
        recommendation: surrogate
            .and_then(|surrogate| Recommendation::new(study, &task, &surrogate)),
    }))
}

/// The trial whose settings the model trusts most, with what it expects of them.
#[derive(Clone, Serialize, JsonSchema)]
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

fn points(study: &Study, configs: &[Written]) -> Result<Vec<Point>> {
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

#[derive(Deserialize, JsonSchema)]
struct Predict {
    /// The settings to ask about
    configs: Vec<Written>,
}

#[derive(Serialize, JsonSchema)]
struct Predicted {
    #[serde(flatten)]
    prediction: Prediction,
    /// Always empty; `score` has them.
    acquisition_values: Metrics,
}

fn predict(study: &Study, flags: Predict, fitter: Fitter) -> Result<Reply<Vec<Predicted>>> {
    let points = points(study, &flags.configs)?;
    let task = study.confined_task();
    let predictions = Surrogate::new(&task, fitter)?.predict(&task, &points);
    let predicted = |prediction| Predicted {
        prediction,
        acquisition_values: Metrics::new(),
    };
    Ok(Reply::of(predictions.into_iter().map(predicted).collect()))
}

#[derive(Deserialize, JsonSchema)]
struct Score {
    /// The settings to ask about
    configs: Vec<Written>,
    /// Acquisition functions, separated by commas (default: the active one)
    acqf: Option<String>,
    /// For `ucb`: how far to explore. The bound lies √beta deviations out (default 2)
    beta: Option<f64>,
}

fn score(study: &Study, flags: Score, fitter: Fitter) -> Result<Reply<Vec<Metrics>>> {
    let points = points(study, &flags.configs)?;
    let mut task = study.confined_task();
    if let Some(beta) = flags.beta {
        task.settings.beta = Some(check_beta(beta)?);
    }
    let objectives = &study.spec.objectives;
    let active = task
        .settings
        .acqf
        .filter(|&acqf| acqf != Acqf::Sobol)
        .unwrap_or(Acqf::default_for(objectives));
    let names = flags.acqf.unwrap_or_else(|| active.to_string());
    let read = |name: &str| Acqf::try_from(name.trim().to_string())?.check(objectives);
    let acqfs: Vec<Acqf> = names
        .split(',')
        .map(read)
        .collect::<Result<_>>()
        .context("--acqf")?;
    let surrogate = Surrogate::new(&task, fitter)?;
    let mut rows = vec![Metrics::new(); points.len()];
    for acqf in acqfs {
        let values = surrogate.score(&task, acqf, &points).context("--acqf")?;
        for (row, value) in rows.iter_mut().zip(values) {
            row.insert(acqf.to_string(), value);
        }
    }
    Ok(Reply::of(rows))
}

#[derive(Serialize, JsonSchema)]
struct Diagnosis {
    objective: String,
    #[serde(flatten)]
    first: Diagnostics,
    other_metrics: IndexMap<String, Diagnostics>,
}

fn diagnostics(study: &Study, _: NoFlags, fitter: Fitter) -> Result<Reply<Diagnosis>> {
    let task = study.confined_task();
    let surrogate = Surrogate::new(&task, fitter)?;
    let mut all = surrogate
        .models
        .iter()
        .map(|model| (model.metric.clone(), model.diagnostics(&task, &surrogate)));
    let (objective, first) = all.next().expect("an objective");
    Ok(Reply::of(Diagnosis {
        objective,
        first,
        other_metrics: all.collect(),
    }))
}
