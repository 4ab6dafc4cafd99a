//! `import`: results from a spreadsheet, all or nothing.

mod columns;
mod faults;
mod foreign;
mod notes;
mod related;
mod rows;
mod state;
mod twins;

use std::collections::HashSet;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::flags::TableText;
use super::readings::note_achieved;
use super::{Actor, Reply, Verb};
use crate::engine::Metrics;
use crate::space::{Config, RowSettings, write};
use crate::study::{Arrival, Draft, Event, Import, Spec, Status, Study, TrialId};
use crate::tables::{Decimal, Table};
use columns::{Columns, Headers, Origin};
use notes::{Note, Notes};
pub use related::read_related;
use rows::{Report, Rows};
use twins::Twins;

pub fn verbs() -> Vec<Verb> {
    let summary = "Add earlier results from a spreadsheet, or close the trials of an export that was filled in: all or nothing, and once";
    vec![
        Verb::write("import", import, summary)
            .example(r#"--csv march.csv --map '{"Yield (%)":"yield_pct"}' --dry-run"#),
        Verb::write(
            "drop-related",
            related::drop_related,
            "Stop learning from a related campaign",
        )
        .example("--related bromide"),
    ]
}

#[derive(Deserialize, JsonSchema)]
pub struct ImportFlags {
    /// The table
    csv: TableText,
    /// Take it as a campaign on a similar problem, under this name. Its rows guide the search, and are no trials. On the
    /// command line, `--study FILE` may then replace the table
    related: Option<String>,
    /// The parameter or metric in each column whose name differs
    #[serde(default)]
    map: IndexMap<String, String>,
    /// The numbers of rows to leave out
    #[serde(default)]
    skip: HashSet<u64>,
    /// The decimal mark, if the file does not show it
    decimal: Option<Decimal>,
    /// Only say what would happen
    #[serde(default)]
    dry_run: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(untagged)]
enum Imported {
    Trials(Summary),
    Related(related::Summary),
}

#[derive(Serialize, JsonSchema)]
struct FirstRow {
    config: Config,
    metrics: Metrics,
}

#[derive(Default, Serialize, JsonSchema)]
#[schemars(rename = "ImportedTrials")]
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
    first: Option<FirstRow>,
}

fn import(draft: &mut Draft, _: Actor, flags: ImportFlags) -> Result<Reply<Imported>> {
    if flags.related.is_some() {
        let (summary, warnings) = related::import(draft, &flags).context("nothing was imported")?;
        return Ok(Reply::of(Imported::Related(summary)).warn(warnings));
    }
    let mut notes = Notes::default();
    let (columns, rows) = read(draft, &flags, &mut notes).context("nothing was imported")?;
    let dry_run = flags.dry_run;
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
    Ok(Reply::of(Imported::Trials(summary)).warn(notes.warnings()))
}

fn read(study: &Study, flags: &ImportFlags, notes: &mut Notes) -> Result<(Columns, Rows)> {
    let (table, columns) = prepare(&study.spec, flags, Origin::Own, notes)?;
    let rows = rows::read(study, &table, &columns, notes)?;
    Ok((columns, rows))
}

/// The request's table, with only the rows that may be results, and its columns.
fn prepare(
    spec: &Spec,
    flags: &ImportFlags,
    origin: Origin,
    notes: &mut Notes,
) -> Result<(Table, Columns)> {
    let mut headers = Headers::new(spec, flags.map.clone())?;
    let aliases = foreign::aliases(spec);
    let expected: Vec<&str> = headers
        .all()
        .into_iter()
        .chain(aliases.iter().map(|(_, header)| header.as_str()))
        .collect();
    let mut table = Table::parse(&flags.csv.0, &expected)?;
    if foreign::is_optunas(&table.header) {
        headers.adopt(aliases, &table.header);
    }
    let skipped = &flags.skip;
    table.rows.retain(|row| !skipped.contains(&row.number));
    for &row in table.strays.iter().filter(|row| !skipped.contains(row)) {
        notes.add(Note::AboveHeader, row);
    }

    let columns = Columns::find(spec, &headers, &table, origin)?;
    let decimal = flags.decimal;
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
        first: new.first().map(|(settings, report)| FirstRow {
            config: settings.config.clone(),
            metrics: report.metrics.clone(),
        }),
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
