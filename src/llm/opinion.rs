//! What the engine makes of the results so far, and what it would run next, cut down for a briefing.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::table::{digits, rounded};
use crate::engine::{Aim, Diagnostics, Fitter, Metrics, Proposal, START, Surrogate};
use crate::space::{Config, Partial};
use crate::study::{Status, Study, TrialId};
use crate::verbs::{self, MAX_BATCH, Recommendation};

/// The significant digits of whatever is only an estimate.
pub const ROUGH: usize = 2;
/// The parameters that a briefing gives the effects of.
const MOST_IMPORTANT: usize = 8;

#[derive(Default, Serialize)]
pub struct Opinion {
    /// By metric.
    fit: IndexMap<String, Value>,
    recommendation: Option<Recommended>,
}

#[derive(Serialize)]
struct Recommended {
    trial: TrialId,
    config: Config,
    mean: Value,
    sd: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    prob_feasible: Option<Value>,
}

impl Opinion {
    /// Empty until there is a model.
    pub fn new(study: &Study, fitter: Fitter) -> Result<Self> {
        let task = study.confined_task();
        if task.results() < Surrogate::MIN_RESULTS {
            return Ok(Self::default());
        }
        let surrogate = Surrogate::new(&task, fitter)?;
        let mut seen = HashSet::new();
        let has_replicates = study
            .with_status(Status::Observed)
            .any(|trial| !seen.insert(&trial.config));
        let fits = surrogate.models.iter().map(|model| {
            (
                model.metric.clone(),
                fit(model.diagnostics(&task, &surrogate), has_replicates),
            )
        });
        let recommendation = Recommendation::new(study, &task, &surrogate)
            .filter(|_| study.spec.objectives.len() == 1);
        Ok(Self {
            fit: fits.collect(),
            recommendation: recommendation.map(|recommendation| Recommended {
                trial: recommendation.trial_id,
                config: recommendation.config,
                mean: means(study, &recommendation.prediction.mean),
                sd: rounded(json!(recommendation.sd), ROUGH),
                prob_feasible: recommendation
                    .prediction
                    .prob_feasible
                    .map(|chance| rounded(chance.into(), ROUGH)),
            }),
        })
    }
}

fn fit(mut diagnostics: Diagnostics, has_replicates: bool) -> Value {
    diagnostics.importance.sort_by(|_, a, _, b| b.total_cmp(a));
    diagnostics.importance.truncate(MOST_IMPORTANT);
    let Diagnostics {
        importance,
        mut sensitivity,
        ..
    } = diagnostics;
    sensitivity.retain(|name, _| importance.contains_key(name));
    let mut fit = json!({
        "cv_r2": diagnostics.cv_r2,
        "noise_sd": diagnostics.noise_sd,
        "noise_from": if has_replicates { "replicates" } else { "the fit alone, so often too low" },
        "importance": importance,
        "sensitivity": sensitivity,
    });
    if !diagnostics.belief.is_empty() {
        fit["belief"] = json!(diagnostics.belief);
    }
    if !diagnostics.related.is_empty() {
        fit["related"] = json!(diagnostics.related);
    }
    rounded(fit, ROUGH)
}

pub fn means(study: &Study, means: &Metrics) -> Value {
    let cut = |(metric, mean): (&String, &f64)| {
        (metric.clone(), rounded(json!(mean), digits(study, metric)))
    };
    means.iter().map(cut).collect()
}

#[derive(Default, Serialize)]
pub struct Plan {
    engine_proposal: Vec<Proposed>,
    engine_warnings: Vec<String>,
}

#[derive(Serialize)]
struct Proposed {
    config: Config,
    #[serde(skip_serializing_if = "Option::is_none")]
    mean: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    sd: Option<Value>,
    why: &'static str,
}

impl Plan {
    /// For `count` slots that share `pins`.
    pub fn new(study: &Study, pins: &Partial, count: usize, fitter: Fitter) -> Result<Self> {
        let region = study.domain().focused.pinned(pins)?;
        let (points, warnings) = verbs::proposals(study, &region, count.min(MAX_BATCH), fitter)?;
        let proposed = |proposal: Proposal| Proposed {
            mean: proposal
                .outlook
                .as_ref()
                .map(|outlook| means(study, &outlook.mean)),
            sd: proposal
                .outlook
                .as_ref()
                .map(|outlook| rounded(json!(outlook.sd), ROUGH)),
            why: why(&proposal),
            config: proposal.config,
        };
        Ok(Self {
            engine_proposal: points.into_iter().map(proposed).collect(),
            engine_warnings: warnings,
        })
    }

    pub fn failed(error: &anyhow::Error) -> Self {
        Self {
            engine_warnings: vec![format!("the engine has no proposal: {error:#}")],
            ..Self::default()
        }
    }
}

fn why(proposal: &Proposal) -> &'static str {
    match (
        proposal.method,
        proposal.outlook.as_ref().map(|outlook| outlook.aim),
    ) {
        (START, _) => "a person asked for it",
        ("related", _) => "related campaigns did well here",
        ("local", _) => "a step from the best trial",
        (_, None) => "spreads the points; no model chose it",
        (_, Some(Aim::Improve)) => "expected to beat the model's estimate of the best trial",
        (_, Some(Aim::Contend)) => "within one deviation of the best trial, and may beat it",
        (_, Some(Aim::Explore)) => "explores: expected to be worse, but uncertain",
        (_, Some(Aim::Feasibility)) => "looks for settings that meet the constraints",
        (_, Some(Aim::Front)) => "may extend the trade-off between the objectives",
    }
}
