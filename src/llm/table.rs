//! Trials as one compact table. It is JSON, so that an instrument's words stay quoted.

use indexmap::IndexSet;
use serde::Serialize;
use serde_json::{Value, json};

use super::clipped;
use crate::study::{Source, Status, Study, Trial};

/// The significant digits of a measurement, beyond those that all of them share.
const DIGITS: usize = 4;
/// Besides the objectives and the constrained metrics.
const OTHER_METRICS: usize = 6;
const LONGEST_NOTE: usize = 200;

#[derive(Serialize)]
pub struct Table {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
    /// How many more rows there would be. `trials` has them.
    #[serde(skip_serializing_if = "is_zero")]
    pub left_out: usize,
}

fn is_zero(count: &usize) -> bool {
    *count == 0
}

impl Table {
    /// `with_reasons` is for a model that no longer remembers why it chose its trials.
    pub fn new(study: &Study, trials: &[&Trial], with_reasons: bool) -> Self {
        let mut metrics: IndexSet<&String> = study.spec.metrics();
        let most = metrics.len() + OTHER_METRICS;
        metrics.extend(trials.iter().flat_map(|trial| trial.metrics.keys()));
        metrics.truncate(most);
        let digits: Vec<usize> = metrics.iter().map(|metric| digits(study, metric)).collect();
        let names = || study.spec.space.names();

        let row = |trial: &&Trial| {
            let mut row = vec![json!(trial.id), json!(trial.source)];
            row.extend(names().map(|name| json!(trial.config.get(name))));
            for (&metric, &digits) in metrics.iter().zip(&digits) {
                row.push(rounded(json!(trial.metrics.get(metric)), digits));
            }
            row.extend(note(trial, with_reasons).map(Value::from));
            row
        };
        let rows: Vec<Vec<Value>> = trials.iter().map(row).collect();
        let mut columns = vec!["trial".to_string(), "by".into()];
        columns.extend(names().chain(metrics).cloned());
        if rows.iter().any(|row| row.len() > columns.len()) {
            columns.push("note".into());
        }
        Self {
            columns,
            rows,
            left_out: 0,
        }
    }

    /// How many rows take about so many tokens.
    pub fn rows_within(study: &Study, tokens: usize) -> usize {
        const TOKENS_PER_CELL: usize = 8;
        const FEWEST: usize = 2;
        let cells = study.spec.space.dimensions() + study.spec.metrics().len() + 2;
        (tokens / (cells * TOKENS_PER_CELL)).max(FEWEST)
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }
}

fn note(trial: &Trial, with_reason: bool) -> Option<String> {
    let mut parts = Vec::new();
    if trial.status != Status::Observed {
        parts.push(trial.status.to_string());
    }
    parts.extend(trial.cause.clone());
    if !trial.achieved.is_empty() {
        parts.push(format!("really ran at {}", json!(trial.achieved)));
    }
    if with_reason && trial.source == Source::Agent {
        parts.extend(trial.reason.clone());
    }
    (!parts.is_empty()).then(|| clipped(&parts.join(": "), LONGEST_NOTE))
}

/// Enough to tell a metric's values apart, also where they share a large offset or crowd near the best.
pub fn digits(study: &Study, metric: &str) -> usize {
    let mut values: Vec<f64> = study
        .results()
        .filter_map(|trial| trial.metrics.get(metric).copied())
        .collect();
    values.sort_by(f64::total_cmp);
    let [lower, upper] = [1, 3].map(|quarters| values.get(quarters * values.len() / 4));
    let shared = lower
        .zip(upper)
        .filter(|(lower, upper)| lower < upper)
        .map_or(0.0, |(lower, upper)| {
            (upper.abs().max(lower.abs()) / (upper - lower)).log10()
        });
    DIGITS + shared.max(0.0) as usize
}

/// Cuts every fraction in a value to so many significant digits.
pub fn rounded(value: Value, digits: usize) -> Value {
    match value {
        Value::Number(number) if number.is_f64() => {
            let text = format!("{:.*e}", digits - 1, number.as_f64().unwrap_or_default());
            text.parse::<f64>().map_or(number.into(), Value::from)
        }
        Value::Array(items) => items
            .into_iter()
            .map(|item| rounded(item, digits))
            .collect(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (key, rounded(field, digits)))
            .collect(),
        other => other,
    }
}
