//! `import`: earlier results from a spreadsheet, all or nothing.

use std::collections::HashMap;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde_json::{Value, json};

use super::export::ACHIEVED;
use super::{Reply, Request};
use crate::engine::Metrics;
use crate::space::{Config, listed};
use crate::study::{Draft, Event, Source, Status, Study, Trial, TrialId};
use crate::tables::Table;

const SHOWN_FAULTS: usize = 10;

#[derive(Clone, Default)]
struct Entry {
    row: u64,
    config: Config,
    achieved: Config,
    metrics: Metrics,
    has_failed: bool,
}

pub fn import(draft: &mut Draft, request: &Request) -> Result<Reply> {
    let (entries, ignored) = read(draft, request).context("nothing was imported")?;
    let (entries, blank): (Vec<Entry>, Vec<Entry>) = entries
        .into_iter()
        .partition(|entry| entry.has_failed || !entry.metrics.is_empty());
    let total = entries.len();
    let Sorted {
        new,
        differing,
        completions,
    } = sort_out(draft, entries);
    let (is_dry_run, is_outside) = (request.is_on("dry_run")?, draft.spec.outside_test());
    let outside: Vec<u64> = new
        .iter()
        .filter(|entry| is_outside(&entry.config))
        .map(|entry| entry.row)
        .collect();
    let result = json!({
        "imported": new.len(),
        "already_there": total - new.len(),
        "completed": completions.len(),
        "dry_run": is_dry_run,
        "ignored_columns": ignored,
        "first": new.first().map(|entry| json!({"config": entry.config, "metrics": entry.metrics})),
    });
    for Entry {
        row,
        config,
        achieved,
        metrics,
        has_failed,
    } in new.into_iter().filter(|_| !is_dry_run)
    {
        let outside = is_outside(&config);
        let trial = draft.trials.len() + 1;
        draft.record(Event::Imported {
            trial,
            row,
            config,
            achieved,
            metrics,
            has_failed,
            outside,
        });
    }
    for (trial, metrics) in completions.into_iter().filter(|_| !is_dry_run) {
        draft.receive(trial, metrics);
    }
    let notes = [
        (
            blank.iter().map(|entry| entry.row).collect(),
            "have no result, and were left out",
        ),
        (
            outside,
            "lie outside the space or its rules; they train the model, and are never recommended",
        ),
        (
            differing,
            "have the settings of an earlier import and another result, so they count as replicates; for a correction, use `amend`",
        ),
    ];
    Ok(Reply::new(result).warn(
        notes
            .into_iter()
            .filter(|(rows, _)| !rows.is_empty())
            .map(|(rows, note)| format!("row(s) {} {note}", listed(rows))),
    ))
}

struct Sorted {
    /// The entries that the study lacks, and the rows among them that look like corrections.
    new: Vec<Entry>,
    differing: Vec<u64>,
    /// Metrics that have been filled in since their row was imported.
    completions: Vec<(TrialId, Metrics)>,
}

/// Each trial stands for one row, so identical rows within a file are replicates.
fn sort_out(study: &Study, entries: Vec<Entry>) -> Sorted {
    let mut completions = Vec::new();
    let mut known: HashMap<&Config, Vec<&Trial>> = HashMap::new();
    study
        .trials
        .iter()
        .rev()
        .for_each(|trial| known.entry(&trial.config).or_default().push(trial));
    let is_new = |entry: &Entry| {
        let agrees = |metrics: &Metrics| {
            let mut common = entry
                .metrics
                .iter()
                .filter_map(|(name, value)| Some(metrics.get(name)? == value))
                .peekable();
            common.peek().is_some() && common.all(|is_equal| is_equal)
        };
        let is_it = |trial: &&Trial| match entry.has_failed {
            true => trial.status == Status::Failed,
            false => {
                agrees(&trial.metrics)
                    || trial
                        .amendments
                        .iter()
                        .any(|amendment| agrees(&amendment.was))
            }
        };
        let twin = known.get_mut(&entry.config).and_then(|twins| {
            twins
                .iter()
                .rposition(is_it)
                .map(|found| twins.remove(found))
        });
        if let Some(twin) = twin.filter(|twin| twin.status == Status::Observed) {
            let added: Metrics = entry
                .metrics
                .clone()
                .into_iter()
                .filter(|(name, _)| !twin.metrics.contains_key(name))
                .collect();
            completions.extend((!added.is_empty()).then_some((twin.id, added)));
        }
        twin.is_none()
    };
    let new: Vec<Entry> = entries.into_iter().filter(is_new).collect();
    let has_unclaimed_twin = |entry: &&Entry| {
        known
            .get(&entry.config)
            .is_some_and(|twins| twins.iter().any(|twin| twin.source == Source::Import))
    };
    let differing = new
        .iter()
        .filter(has_unclaimed_twin)
        .map(|entry| entry.row)
        .collect();
    Sorted {
        new,
        differing,
        completions,
    }
}

/// The rows, and the names of the columns that were not used.
fn read(study: &Study, request: &Request) -> Result<(Vec<Entry>, Vec<String>)> {
    let (space, wanted) = (&study.spec.space, study.spec.metrics());
    let is_known = |name: &String| space.axis(name).is_ok() || wanted.contains(name);
    // The map is from a column to a name, and it is plain when someone has written it the other way.
    let orient = |(column, name): (String, String)| {
        if is_known(&column) && !is_known(&name) {
            (column, name)
        } else {
            (name, column)
        }
    };
    let map: IndexMap<String, String> = request
        .get::<IndexMap<String, String>>("map")?
        .unwrap_or_default()
        .into_iter()
        .map(orient)
        .collect();
    map.keys()
        .try_for_each(|name| crate::space::check_name("metric", name))?;
    let header = |name: &'_ String| map.get(name).unwrap_or(name).clone();
    let expected: Vec<String> = space
        .names()
        .chain(wanted.iter().copied())
        .map(header)
        .collect();
    let mut table = Table::parse(
        &request.need::<String>("csv")?,
        &expected.iter().map(String::as_str).collect::<Vec<_>>(),
    )?;
    let skipped: Vec<u64> = request.get("skip")?.unwrap_or_default();
    // A row with only a run number or a note holds no experiment.
    let columns: Vec<usize> = expected
        .iter()
        .chain(map.values())
        .filter_map(|name| table.find(name).ok()?)
        .collect();
    table.rows.retain(|row| {
        !skipped.contains(&row.number) && columns.iter().any(|&column| !row.cell(column).is_empty())
    });
    table.decimal = request.get("decimal")?;

    let mut entries: Vec<Entry> = table
        .rows
        .iter()
        .map(|row| Entry {
            row: row.number,
            ..Entry::default()
        })
        .collect();
    let (mut faults, mut used) = (Vec::new(), Vec::new());
    for (name, parameter) in space.iter() {
        let asked = table
            .column(&header(name))
            .context("use --map to say which column has it")?;
        for column in [asked]
            .into_iter()
            .chain(table.find(&format!("{ACHIEVED}{name}"))?)
        {
            used.push(column);
            for ((entry, row), value) in entries
                .iter_mut()
                .zip(&table.rows)
                .zip(parameter.read(&table, column))
            {
                let check = |value: Value| {
                    if column == asked {
                        parameter.recorded(&value)
                    } else {
                        parameter.reached(&value)
                    }
                };
                match value
                    .and_then(|value| check(value).map_err(|error| table.fault(row, column, error)))
                {
                    _ if column != asked && row.cell(column).is_empty() => {}
                    Ok(value) => drop(
                        if column == asked {
                            &mut entry.config
                        } else {
                            &mut entry.achieved
                        }
                        .insert(name.clone(), value),
                    ),
                    Err(fault) => faults.push((row.number, fault)),
                }
            }
        }
    }
    let mut has_metric = false;
    for metric in wanted
        .iter()
        .copied()
        .chain(map.keys().filter(|name| !is_known(name)))
    {
        let column = if map.contains_key(metric) {
            Some(table.column(&header(metric))?)
        } else {
            table.find(metric)?
        };
        let Some(column) = column else { continue };
        has_metric |= wanted.contains(metric);
        used.push(column);
        for (entry, number) in entries.iter_mut().zip(table.numbers(column)) {
            match number {
                Ok(number) => entry
                    .metrics
                    .extend(number.map(|number| (metric.clone(), number))),
                Err(fault) => faults.push((entry.row, fault)),
            }
        }
    }
    ensure!(
        has_metric,
        "no column has a metric ({}); the header has {}. Use --map",
        listed(&wanted),
        listed(&table.header)
    );
    // A file from `export` says what became of each trial.
    if let (Some(_), Some(column)) = (table.find("trial_id")?, table.find("status")?) {
        for (entry, row) in entries.iter_mut().zip(&table.rows) {
            let status = Status::try_from(row.cell(column).to_string()).unwrap_or(Status::Observed);
            entry.has_failed = status == Status::Failed;
            entry.metrics.retain(|_, _| status == Status::Observed);
        }
    }
    faults.sort_by_key(|fault| fault.0);
    let shown: Vec<String> = faults
        .iter()
        .take(SHOWN_FAULTS)
        .map(|fault| format!("{:#}", fault.1))
        .collect();
    ensure!(
        faults.is_empty(),
        "{} cell(s) cannot be read (--skip leaves rows out): {}",
        faults.len(),
        shown.join(". ")
    );
    let unused = table
        .header
        .iter()
        .enumerate()
        .filter(|(column, name)| !used.contains(column) && !name.is_empty());
    Ok((entries, unused.map(|(_, name)| name.clone()).collect()))
}
