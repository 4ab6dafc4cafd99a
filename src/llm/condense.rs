//! A verb's result, less what the model has been told already.

use serde_json::{Value, json};

use super::briefing::without_blanks;
use super::table::{Table, rounded};
use crate::study::{Study, Trial};

/// One digit more than a briefing has, since the model has asked.
const DIAGNOSTIC_DIGITS: usize = 3;

/// A table has at most `rows`, the last of a longer list.
pub fn condense(study: &Study, verb: &str, mut result: Value, rows: usize) -> Value {
    match verb {
        "submit" => json!({"trial_id": result["trial_id"]}),
        "trials" | "pareto" => {
            let trial = |view: &Value| study.trial(view["trial_id"].as_u64()? as usize).ok();
            let trials: Vec<&Trial> = items(&mut result).filter_map(|view| trial(view)).collect();
            let left_out = trials.len().saturating_sub(rows);
            let mut table = Table::new(study, &trials[left_out..], false);
            table.left_out = left_out;
            json!(table)
        }
        "predict" => items(&mut result).map(with_deviations).collect(),
        "suggest" => items(&mut result)
            .map(|point| without_blanks(point.take()))
            .collect(),
        "diagnostics" => rounded(without_blanks(result), DIAGNOSTIC_DIGITS),
        "status" => {
            result["space"].take();
            without_blanks(result)
        }
        _ => match verb.strip_prefix("set-") {
            Some(setting) => json!({setting: result[setting]}),
            None => result,
        },
    }
}

fn items(list: &mut Value) -> impl Iterator<Item = &mut Value> {
    list.as_array_mut().into_iter().flatten()
}

/// A deviation is in the metric's own unit, as everything else that the model reads.
fn with_deviations(prediction: &mut Value) -> Value {
    let variances = prediction["variance"].take();
    let root = |(metric, variance): (&String, &Value)| {
        (metric.clone(), json!(variance.as_f64().map(f64::sqrt)))
    };
    let deviations = variances
        .as_object()
        .into_iter()
        .flatten()
        .map(root)
        .collect();
    prediction["sd"] = rounded(deviations, DIAGNOSTIC_DIGITS);
    without_blanks(prediction.take())
}
