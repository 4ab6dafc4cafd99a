//! The agent's final report: its words, with every number supplied by the host.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::opinion::ROUGH;
use super::table::{digits, rounded};
use crate::engine::{Fitter, Surrogate};
use crate::space::{Config, Parameter, Setting, listed};
use crate::study::{Status, Study, Trial};
use crate::verbs::Recommendation;

pub const REQUEST: &str = " Call `report` with a few paragraphs for the person: what you recommend and how sure that is, what \
mattered, which of your beliefs held, and what to try next. Write no number yourself, except ids after the word `trial` or `trials`. \
The host fills in these placeholders: {spent}, {budget}, {observed}, {failed}; {best.NAME} for the best reading and {trial.ID.NAME}, \
where NAME is a parameter, a metric or `id`; {recommended.NAME} for the recommendation, whose metrics are the model's estimates, which \
allow for luck; {recommended_sd.METRIC} for their uncertainty, {recommended.prob_feasible} and {noise_sd.METRIC}; \
{lower.PARAMETER} and {upper.PARAMETER} for the ends of a range.";

const MAX_BYTES: usize = 10_000;

pub fn fill(study: &Study, fitter: Fitter, template: &str) -> Result<String> {
    ensure!(
        template.len() <= MAX_BYTES,
        "the report is longer than {MAX_BYTES} bytes"
    );
    let mut parts = template.split('{');
    let mut text = prose(study, parts.next().unwrap_or_default())?.to_string();
    for part in parts {
        let (placeholder, rest) = part
            .split_once('}')
            .context("a placeholder lacks its `}`")?;
        text += &figure(study, fitter, placeholder.trim())
            .with_context(|| format!("{{{placeholder}}}"))?;
        text += prose(study, rest)?;
    }
    Ok(text)
}

/// Digits may only continue a name, as in K2CO3 or Pd(PPh3)4, or be ids, as in "trials 3 and 7".
fn prose<'a>(study: &Study, text: &'a str) -> Result<&'a str> {
    let words = text.split(|c: char| !c.is_alphanumeric() && !"_)".contains(c));
    let mut previous = "";
    let mut is_listing_trials = false;
    for word in words.filter(|word| !word.is_empty()) {
        let is_number = word
            .chars()
            .find(|c| c.is_alphanumeric())
            .is_some_and(char::is_numeric);
        let may_be_an_id = is_listing_trials || previous.eq_ignore_ascii_case("trial");
        let is_an_id = may_be_an_id
            && word
                .trim_end_matches(')')
                .parse()
                .is_ok_and(|id| study.trial(id).is_ok());
        ensure!(
            !is_number || is_an_id,
            "you wrote the number {word} yourself, after `{previous}`; use a placeholder, or leave it out"
        );
        is_listing_trials = word.eq_ignore_ascii_case("trials")
            || (is_listing_trials && (is_an_id || ["and", "or", "to"].contains(&word)));
        previous = word;
    }
    Ok(text)
}

fn figure(study: &Study, fitter: Fitter, placeholder: &str) -> Result<String> {
    let count = |status| study.with_status(status).count().to_string();
    match placeholder.split_once('.').unwrap_or((placeholder, "")) {
        ("spent", "") => Ok(study.spent().to_string()),
        ("budget", "") => Ok(study
            .spec
            .budget
            .map_or("unlimited".into(), |budget| budget.to_string())),
        ("observed", "") => Ok(count(Status::Observed)),
        ("failed", "") => Ok(count(Status::Failed)),
        ("best", name) => of_trial(
            study,
            study.best(None).context("no trial is feasible")?,
            name,
        ),
        ("trial", rest) => {
            let (id, name) = rest.split_once('.').unwrap_or((rest, "id"));
            of_trial(
                study,
                study.trial(id.parse().context("the id is not a number")?)?,
                name,
            )
        }
        (kind @ ("recommended" | "recommended_sd" | "noise_sd"), name) => {
            of_the_model(study, fitter, kind, name)
        }
        (end @ ("lower" | "upper"), name) => {
            let space = &study.spec.space;
            let Parameter::Range(range) = space.parameter(space.axis(name)?) else {
                bail!("`{name}` is a choice, and has no ends");
            };
            Ok(written(
                if end == "lower" {
                    range.lower
                } else {
                    range.upper
                }
                .into(),
            ))
        }
        _ => bail!("there is no such placeholder"),
    }
}

fn of_trial(study: &Study, trial: &Trial, name: &str) -> Result<String> {
    let reading = trial
        .metrics
        .get(name)
        .map(|&value| measured(study, name, value));
    let id = (name == "id").then(|| trial.id.to_string());
    setting(&trial.config, name)
        .or(reading)
        .or(id)
        .with_context(|| {
            let names = trial
                .config
                .iter()
                .map(|(name, _)| name)
                .chain(trial.metrics.keys());
            format!("trial {} has only id, {}", trial.id, listed(names))
        })
}

fn of_the_model(study: &Study, fitter: Fitter, kind: &str, name: &str) -> Result<String> {
    let task = study.confined_task();
    let surrogate = Surrogate::new(&task, fitter)?;
    let unknown = || {
        let metrics = surrogate.models.iter().map(|model| &model.metric);
        format!("the model has only {}", listed(metrics))
    };
    let rough = |value: f64| written(rounded(value.into(), ROUGH));
    if kind == "noise_sd" {
        let model = surrogate.model(name).with_context(unknown)?;
        return Ok(rough(model.diagnostics(&task, &surrogate).noise_sd));
    }
    ensure!(
        study.spec.objectives.len() == 1,
        "several objectives have no one recommendation; cite trials of the front"
    );
    let recommendation =
        Recommendation::new(study, &task, &surrogate).context("no trial is feasible")?;
    if kind == "recommended_sd" {
        return Ok(rough(*recommendation.sd.get(name).with_context(unknown)?));
    }
    let prediction = &recommendation.prediction;
    match prediction.mean.get(name) {
        Some(&mean) => Ok(measured(study, name, mean)),
        None if name == "prob_feasible" => Ok(rough(prediction.prob_feasible.unwrap_or(1.0))),
        None if name == "id" => Ok(recommendation.trial_id.to_string()),
        None => setting(&recommendation.config, name).with_context(unknown),
    }
}

fn setting(config: &Config, name: &str) -> Option<String> {
    Some(match config.get(name)? {
        Setting::Level(level) => level.text(),
        setting => written(setting.clone().into()),
    })
}

fn measured(study: &Study, metric: &str, value: f64) -> String {
    written(rounded(value.into(), digits(study, metric)))
}

fn written(number: Value) -> String {
    number.to_string().trim_end_matches(".0").into()
}
