//! `export`: the trials as a CSV that a spreadsheet opens safely, and that `import` reads back.

use anyhow::Result;
use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use super::flags::NoFlags;
use super::{Reply, Verb};
use crate::study::{SIMULATOR_COLUMN, Status, Study, Trial};

/// The prefix of a column with what was reached.
pub const ACHIEVED: &str = "achieved_";

pub const OPENED_AT: &str = "opened_at";
const DETAILS: [&str; 8] = [
    "source",
    "reason",
    "cause",
    "flags",
    "slot",
    "seconds",
    OPENED_AT,
    "closed_at",
];

pub fn verbs() -> Vec<Verb> {
    let summary = "The trials as CSV. On the command line, `--csv FILE` says where it goes";
    vec![Verb::read("export", export, summary).example("--csv trials.csv")]
}

#[derive(Serialize, JsonSchema)]
struct Exported {
    rows: usize,
    csv: String,
}

fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        // A spreadsheet would run such text as a formula, unless a quote comes first.
        Value::String(text)
            if text.trim_start().starts_with(['=', '+', '-', '@'])
                || text.starts_with(['\t', '\r']) =>
        {
            format!("'{text}")
        }
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(cell).collect::<Vec<_>>().join(" "),
        other => other.to_string(),
    }
}

/// The mark makes Excel read UTF-8. Text is quoted, so that one which expects semicolons cannot split it.
fn writer() -> csv::Writer<Vec<u8>> {
    csv::WriterBuilder::new()
        .quote_style(csv::QuoteStyle::NonNumeric)
        .from_writer("\u{FEFF}".as_bytes().to_vec())
}

/// Only what another study can learn from: the observed and the failed trials, as they really ran.
pub fn results_table(study: &Study) -> Result<String> {
    let ended = |trial: &&Trial| matches!(trial.status, Status::Observed | Status::Failed);
    let trials = || study.trials.iter().filter(ended);
    let space = &study.spec.space;
    let mut metrics = study.spec.metrics();
    metrics.extend(trials().flat_map(|trial| trial.metrics.keys()));
    metrics.retain(|metric| space.axis(metric).is_err());

    let mut writer = writer();
    let names = space
        .names()
        .chain(metrics.iter().copied())
        .map(|name| cell(&json!(name)));
    writer.write_record(names.chain(["trial_status".into(), SIMULATOR_COLUMN.into()]))?;
    for trial in trials() {
        let config = trial.config.with(&trial.achieved);
        let settings = space.names().map(|name| json!(config.get(name)));
        let values = metrics
            .iter()
            .map(|&metric| json!(trial.metrics.get(metric)));
        let row = settings
            .chain(values)
            .chain([json!(trial.status), json!(study.simulator)]);
        writer.write_record(row.map(|value| cell(&value)))?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn export(study: &Study, _: NoFlags) -> Result<Reply<Exported>> {
    let achieved: IndexSet<&String> = study
        .trials
        .iter()
        .flat_map(|trial| trial.achieved.keys())
        .collect();
    let mut metrics = study.spec.metrics();
    metrics.extend(study.trials.iter().flat_map(|trial| trial.metrics.keys()));
    let mut columns: Vec<(String, &str, Option<&String>)> = ["trial_id", "status"]
        .map(|field| (field.into(), field, None))
        .into();
    columns.extend(
        study
            .spec
            .space
            .names()
            .map(|name| (name.clone(), "config", Some(name))),
    );
    columns.extend(
        achieved
            .into_iter()
            .map(|name| (format!("{ACHIEVED}{name}"), "achieved", Some(name))),
    );
    columns.extend(
        metrics
            .into_iter()
            .map(|name| (name.clone(), "metrics", Some(name))),
    );
    columns.extend(DETAILS.map(|field| (field.into(), field, None)));
    columns.extend(
        study
            .simulator
            .iter()
            .map(|_| (SIMULATOR_COLUMN.into(), SIMULATOR_COLUMN, None)),
    );
    let is_users = |name: &String| columns.iter().any(|column| column.2 == Some(name));
    let headers = columns.iter().map(|(header, _, name)| {
        if name.is_none() && is_users(header) {
            format!("trial_{header}")
        } else {
            cell(&json!(header))
        }
    });

    let mut writer = writer();
    writer.write_record(headers)?;
    for mut view in study.trials.iter().map(|trial| trial.view()) {
        view[SIMULATOR_COLUMN] = json!(study.simulator);
        writer.write_record(
            columns.iter().map(|&(_, field, name)| {
                cell(name.map_or(&view[field], |name| &view[field][name]))
            }),
        )?;
    }
    Ok(Reply::of(Exported {
        rows: study.trials.len(),
        csv: String::from_utf8(writer.into_inner()?)?,
    }))
}
