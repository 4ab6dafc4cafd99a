//! What a request says was measured, and which settings were really reached.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::engine::Metrics;
use crate::space::{Partial, Written, listed, write};
use crate::study::{Draft, Event, Study, TrialId, check_metrics};

/// Values by metric name, or the objectives' alone and in their order.
#[derive(Deserialize)]
pub struct Readings(Value);

crate::shaped!(Readings, {"anyOf": [
    {"type": "object", "additionalProperties": {"type": "number"}},
    {"type": "number"},
    {"type": "array", "items": {"type": "number"}},
]});

impl Readings {
    /// A lone number is the first objective's.
    pub fn of_first_objective(&self, study: &Study) -> Result<Metrics> {
        match &self.0 {
            Value::Number(_) => {
                let metric = study.spec.objectives.leading().0.clone();
                check_metrics(&Written::from_iter([(metric, self.0.clone())]))
            }
            _ => self.metrics(study),
        }
    }

    pub fn metrics(&self, study: &Study) -> Result<Metrics> {
        let objectives = &study.spec.objectives;
        let values = match &self.0 {
            Value::Object(named) => return checked(named),
            Value::Array(values) => values.as_slice(),
            Value::Number(_) => std::slice::from_ref(&self.0),
            other => bail!(
                "--metrics: expected a map of numbers, not {:.80}",
                other.to_string()
            ),
        };
        ensure!(
            values.len() == objectives.len(),
            "--metrics has {} value(s) for the objectives {}; name each, as in {{\"{}\": 1.5}}",
            values.len(),
            listed(objectives.keys()),
            objectives.leading().0
        );
        checked(
            &objectives
                .keys()
                .cloned()
                .zip(values.iter().cloned())
                .collect(),
        )
    }

    /// As a result that adds to `earlier`, with a warning for each of the study's metrics that is still missing.
    pub fn result(&self, study: &Study, earlier: &Metrics) -> Result<(Metrics, Vec<String>)> {
        study.check_origin(None)?;
        let metrics = self.metrics(study)?;
        let wanted = study.spec.metrics();
        let is_missing =
            |metric: &&&String| !metrics.contains_key(**metric) && !earlier.contains_key(**metric);
        let missing: Vec<_> = wanted.iter().filter(is_missing).collect();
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
        Ok((metrics, warnings))
    }
}

fn checked(named: &Written) -> Result<Metrics> {
    check_metrics(named).map_err(|error| {
        anyhow!("--metrics: {error}; leave out what was not measured, or use `fail`")
    })
}

pub fn achieved(study: &Study, written: &Written) -> Result<Partial> {
    let check =
        |(name, value): (&String, _)| Ok((name.clone(), study.spec.space.reached(name, value)?));
    written
        .iter()
        .map(check)
        .collect::<Result<_>>()
        .context("--achieved")
}

pub fn note_achieved(draft: &mut Draft, trial: TrialId, achieved: &Partial) {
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
