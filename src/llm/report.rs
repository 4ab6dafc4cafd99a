//! The agent's final report: its words, with every number supplied by the host.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use crate::space::{Setting, listed};
use crate::study::{Status, Study};

pub const REQUEST: &str = "The campaign is over. Call `report` with a few paragraphs for the person: the best result, what mattered, \
which of your beliefs held, and what to try next. Write no number yourself. Use these placeholders, which the host fills in: \
{spent}, {budget}, {observed}, {failed}, {best.NAME} and {trial.ID.NAME}, where NAME is a parameter, a metric or `id`.";

const MAX_BYTES: usize = 10_000;

pub fn fill(study: &Study, template: &str) -> Result<String> {
    ensure!(
        template.len() <= MAX_BYTES,
        "the report is longer than {MAX_BYTES} bytes"
    );
    let mut parts = template.split('{');
    let mut text = prose(parts.next().unwrap_or_default())?.to_string();
    for part in parts {
        let (placeholder, rest) = part
            .split_once('}')
            .context("a placeholder lacks its `}`")?;
        text += &figure(study, placeholder.trim()).with_context(|| format!("{{{placeholder}}}"))?;
        text += prose(rest)?;
    }
    Ok(text)
}

/// Digits may only continue a name, as in K2CO3 or Pd(PPh3)4.
fn prose(text: &str) -> Result<&str> {
    let is_number = |word: &&str| {
        word.chars()
            .find(|c| c.is_alphanumeric())
            .is_some_and(char::is_numeric)
    };
    let mut words = text.split(|c: char| !c.is_alphanumeric() && !"_)".contains(c));
    words.find(is_number).map_or(Ok(text), |number| {
        bail!("you wrote the number {number} yourself; use a placeholder, or leave it out")
    })
}

fn figure(study: &Study, placeholder: &str) -> Result<String> {
    let (trial, name) = match placeholder.split_once('.') {
        Some(("best", name)) => (study.best(None).context("no trial is feasible")?, name),
        Some(("trial", rest)) => {
            let (id, name) = rest.split_once('.').unwrap_or((rest, "id"));
            (
                study.trial(id.parse().context("the id is not a number")?)?,
                name,
            )
        }
        _ => {
            return Ok(match placeholder {
                "spent" => study.spent().to_string(),
                "budget" => study
                    .spec
                    .budget
                    .map_or("unlimited".into(), |budget| budget.to_string()),
                "observed" => study.with_status(Status::Observed).count().to_string(),
                "failed" => study.with_status(Status::Failed).count().to_string(),
                _ => bail!("there is no such placeholder"),
            });
        }
    };
    match (trial.config.get(name), trial.metrics.get(name)) {
        (Some(Setting::Level(level)), _) => Ok(level.text()),
        (Some(setting), _) => Ok(Value::from(setting.clone()).to_string()),
        (_, Some(value)) => Ok(format!("{value:.4e}").parse::<f64>()?.to_string()),
        _ if name == "id" => Ok(trial.id.to_string()),
        _ => bail!(
            "trial {} has only id, {}",
            trial.id,
            listed(
                trial
                    .config
                    .iter()
                    .map(|(name, _)| name)
                    .chain(trial.metrics.keys())
            )
        ),
    }
}
