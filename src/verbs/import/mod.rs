//! `import`: results from a spreadsheet, all or nothing.

mod columns;
mod faults;
mod notes;
mod related;
mod rows;
mod state;
mod twins;

use std::collections::HashSet;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde::Serialize;
use serde_json::{Value, json};

use super::results::note_achieved;
use super::{Reply, Request};
use crate::engine::Metrics;
use crate::space::{RowSettings, write};
use crate::study::{Arrival, Draft, Event, Import, Spec, Status, Study, TrialId};
use crate::tables::Table;
use columns::{Columns, Headers, Origin};
use notes::{Note, Notes};
pub use related::{drop_related, read_related};
use rows::{Report, Rows};
use twins::Twins;

#[derive(Default, Serialize)]
struct Summary {
    /// Rows that became new trials.
    imported: usize,
    /// Rows that closed an open trial of the study, or brought the late result of one.
    closed: usize,
    already_there: usize,
    /// Of those, the rows that added a metric.
    completed: usize,
    dry_run: bool,
    ignored_columns: Vec<String>,
    renamed_columns: IndexMap<String, String>,
    /// The first new trial, by which to check how the table was read.
    first: Option<Value>,
}

pub fn import(draft: &mut Draft, request: &Request) -> Result<Reply> {
    if request.has("related") {
        return related::import(draft, request).context("nothing was imported");
    }
    let mut notes = Notes::default();
    let (columns, rows) = read(draft, request, &mut notes).context("nothing was imported")?;
    let dry_run = request.is_on("dry_run")?;
    let mut copy: Option<Study> = dry_run.then(|| draft.clone());
    let mut rehearsal = copy.as_mut().map(|copy| Draft::new(copy, draft.now));
    let simulator = columns.simulator.as_deref();
    let summary = match &mut rehearsal {
        Some(rehearsal) => take_in(rehearsal, simulator, rows, &mut notes),
        None => take_in(draft, simulator, rows, &mut notes),
    }?;
    let summary = Summary {
        dry_run,
        ignored_columns: columns.ignored,
        renamed_columns: columns.renamed,
        ..summary
    };
    Ok(Reply::new(json!(summary)).warn(notes.warnings()))
}

fn read(study: &Study, request: &Request, notes: &mut Notes) -> Result<(Columns, Rows)> {
    let (table, columns) = prepare(&study.spec, request, Origin::Own, notes)?;
    let rows = rows::read(study, &table, &columns, notes)?;
    Ok((columns, rows))
}

/// The request's table, with only the rows that may be results, and its columns.
fn prepare(
    spec: &Spec,
    request: &Request,
    origin: Origin,
    notes: &mut Notes,
) -> Result<(Table, Columns)> {
    let headers = Headers::new(spec, request.get("map")?.unwrap_or_default())?;
    let mut table = Table::parse(&request.need::<String>("csv")?, &headers.all())?;
    let skipped: HashSet<u64> = request.get("skip")?.unwrap_or_default();
    table.rows.retain(|row| !skipped.contains(&row.number));
    for &row in table.strays.iter().filter(|row| !skipped.contains(row)) {
        notes.add(Note::AboveHeader, row);
    }

    let columns = Columns::find(spec, &headers, &table, origin)?;
    let decimal = request.get("decimal")?;
    for row in spec
        .space
        .prepare(&mut table, &columns.settings, &columns.measured(), decimal)
    {
        notes.add(Note::Units, row);
    }
    Ok((table, columns))
}

fn take_in(
    draft: &mut Draft,
    simulator: Option<&str>,
    rows: Rows,
    notes: &mut Notes,
) -> Result<Summary> {
    if !rows.own.is_empty() || !rows.others.is_empty() {
        draft
            .settle_origin(simulator)
            .context("nothing was imported")?;
    }
    let mut twins = Twins::new(draft, rows.own.iter().map(|(trial, _)| *trial).collect());
    let mut known = Vec::new();
    let mut new = Vec::new();
    for (settings, report) in rows.others {
        match twins.claim(&settings, &report) {
            Some(trial) => known.push((trial, report)),
            None => new.push((settings, report)),
        }
    }
    for (settings, report) in &new {
        if twins.has_unclaimed_import(&settings.config) {
            notes.add(Note::Replicate, report.row);
        }
    }

    let mut summary = Summary {
        imported: new.len(),
        first: new.first().map(
            |(settings, report)| json!({"config": settings.config, "metrics": report.metrics}),
        ),
        ..Summary::default()
    };
    for (trial, report) in rows.own {
        settle(draft, trial, report, &mut summary, notes);
    }
    for (trial, report) in known {
        complete(draft, trial, report.metrics, &mut summary);
    }
    for (settings, report) in new {
        add(draft, settings, report, notes);
    }
    Ok(summary)
}

/// Takes a row for the word on the trial whose id it has.
fn settle(
    draft: &mut Draft,
    trial: TrialId,
    report: Report,
    summary: &mut Summary,
    notes: &mut Notes,
) {
    let known = &draft[trial];
    if report.has_failed && known.is_open() {
        draft.mark(
            trial,
            Status::Failed,
            format!("row {} of an import says so", report.row),
        );
        summary.closed += 1;
        return;
    }
    let is_held = |name: &String, value: &f64| {
        known
            .all_metrics()
            .any(|held| held.get(name) == Some(value))
    };
    let mut news = report.metrics.clone();
    news.retain(|name, value| !is_held(name, value));
    let is_contradiction = report.has_failed && known.status == Status::Observed;
    match known.status {
        _ if is_contradiction => notes.add(Note::FailedAfterAll, report.row),
        // What its job has reported so far came out with the export.
        _ if news.is_empty() && known.is_open() => notes.add(Note::NoResult, report.row),
        _ if news.is_empty() => summary.already_there += 1,
        Status::Observed if news.keys().all(|name| !known.metrics.contains_key(name)) => {
            complete(draft, trial, news, summary);
        }
        _ => match draft.receive(trial, report.metrics) {
            Arrival::KeptAside | Arrival::Repeated => notes.add(Note::KeptAside, report.row),
            Arrival::OnTime | Arrival::Late => {
                note_achieved(draft, trial, &report.achieved);
                summary.closed += 1;
            }
        },
    }
}

/// Adds the metrics that have been filled in since a trial's result came.
fn complete(draft: &mut Draft, trial: TrialId, mut metrics: Metrics, summary: &mut Summary) {
    summary.already_there += 1;
    metrics.retain(|name, _| !draft[trial].metrics.contains_key(name));
    if draft[trial].status == Status::Observed && !metrics.is_empty() {
        draft.receive(trial, metrics);
        summary.completed += 1;
    }
}

fn add(draft: &mut Draft, settings: RowSettings, report: Report, notes: &mut Notes) {
    let outside = draft.domain().is_outside(&settings.config);
    if outside {
        notes.add(Note::Outside, report.row);
    }
    if !settings.as_written.is_empty() {
        notes.add(Note::Rounded, report.row);
    }
    draft.record(Event::Imported(Import {
        trial: draft.next_trial_id(),
        row: report.row,
        config: settings.config.written(),
        as_written: write(&settings.as_written),
        achieved: write(&report.achieved),
        metrics: report.metrics,
        has_failed: report.has_failed,
        outside,
    }));
}
