//! `import --related`: the results of an earlier campaign, whose space need only overlap the study's.

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ImportFlags;
use super::columns::{Columns, Origin};
use super::faults::Faults;
use super::notes::{Note, Notes};
use super::state::State;
use crate::space::{Level, Parameter, SettingColumns, listed};
use crate::study::{Draft, Event, MAX_RELATED_ROWS, RelatedRow, RelatedTable, RelatedView, Spec};
use crate::tables::Table;
use crate::verbs::{Actor, Reply};

/// A related campaign as it was read from a request of `import`.
pub struct Reading {
    pub table: RelatedTable,
    pub warnings: Vec<String>,
    columns: Columns,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "ImportedCampaign")]
pub struct Summary {
    related: String,
    /// Rows that the study did not have under this name, and those that it had.
    imported: usize,
    already_there: usize,
    parameters: Vec<String>,
    metrics: Vec<String>,
    dry_run: bool,
    ignored_columns: Vec<String>,
    renamed_columns: IndexMap<String, String>,
}

/// With its warnings.
pub fn import(draft: &mut Draft, flags: &ImportFlags) -> Result<(Summary, Vec<String>)> {
    let Reading {
        table,
        mut warnings,
        columns,
    } = read_related(&draft.spec, flags)?;
    let known = draft.related.get(&table.name);
    let already_there = known.map_or(0, |known| known.rows_in_common(&table));
    let replaced = known.map_or(0, |known| known.rows.len() - already_there);
    let replaced = (replaced > 0).then(|| {
        format!("{replaced} row(s) that `{}` had are not in this table, and no longer count; another campaign needs a name of its own", table.name)
    });
    let summary = Summary {
        related: table.name.clone(),
        imported: table.rows.len() - already_there,
        already_there,
        parameters: table.parameters.clone(),
        metrics: table.metrics.clone(),
        dry_run: flags.dry_run,
        ignored_columns: columns.ignored,
        renamed_columns: columns.renamed,
    };
    if !summary.dry_run {
        draft.relate(table)?;
    }
    warnings.extend(replaced);
    Ok((summary, warnings))
}

#[derive(Deserialize, JsonSchema)]
pub struct DropRelated {
    /// Its name
    related: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Remaining {
    related: IndexMap<String, RelatedView>,
}

pub fn drop_related(
    draft: &mut Draft,
    _: Actor,
    DropRelated { related: name }: DropRelated,
) -> Result<Reply<Remaining>> {
    ensure!(
        draft.related.contains_key(&name),
        "there is no related campaign `{name}`; the study has {}",
        listed(draft.related.keys())
    );
    draft.record(Event::Unrelated { name });
    Ok(Reply::of(Remaining {
        related: draft.related_view(),
    }))
}

pub fn read_related(spec: &Spec, flags: &ImportFlags) -> Result<Reading> {
    let name = flags.related.clone().context("--related is missing")?;
    read(spec, flags, name.clone()).with_context(|| format!("the related campaign `{name}`"))
}

fn read(spec: &Spec, flags: &ImportFlags, name: String) -> Result<Reading> {
    let mut notes = Notes::default();
    let (table, columns) = super::prepare(spec, flags, Origin::Related, &mut notes)?;
    check_shape(spec, &table, &columns)?;
    let axes: Vec<usize> = spec
        .space
        .axes()
        .filter(|&axis| columns.settings[axis].is_some())
        .collect();
    let (numbers, rows): (Vec<u64>, _) = rows(spec, &table, &columns, &axes, &mut notes)?
        .into_iter()
        .unzip();
    let related = RelatedTable {
        name,
        parameters: axes
            .iter()
            .map(|&axis| spec.space.name(axis).clone())
            .collect(),
        metrics: columns
            .metrics
            .iter()
            .map(|(name, _)| name.clone())
            .collect(),
        rows,
    };
    let overlap = related.modelled(spec)?.overlap;
    for (number, row) in numbers.into_iter().zip(&related.rows) {
        if overlap.config(&row.0).is_none() {
            notes.add(Note::Unplaced, number);
        }
    }

    let mut warnings: Vec<String> = notes.warnings().collect();
    let missing = spec
        .space
        .names()
        .filter(|name| overlap.space.axis(name).is_err());
    if let missing @ [_, ..] = &Vec::from_iter(missing)[..] {
        warnings.push(format!(
            "it has no values of {}, and says nothing of them",
            listed(missing)
        ));
    }
    warnings.extend(foreign_levels(spec, &related, &axes));
    warnings.extend(foreign_ranges(spec, &related, &axes));
    warnings.extend(
        columns
            .simulator
            .iter()
            .map(|name| format!("its results are those of the `{name}` simulator")),
    );
    Ok(Reading {
        table: related,
        warnings,
        columns,
    })
}

fn check_shape(spec: &Spec, table: &Table, columns: &Columns) -> Result<()> {
    ensure!(
        columns.settings.iter().any(Option::is_some),
        "no column has a parameter ({}); the header has {}. Rename one, or import with --map",
        listed(spec.space.names()),
        listed(&table.header)
    );
    ensure!(
        columns
            .metrics
            .iter()
            .any(|(name, _)| spec.objectives.contains_key(name)),
        "no column has an objective ({}); the header has {}. Rename one, or import with --map",
        listed(spec.objectives.keys()),
        listed(&table.header)
    );
    ensure!(
        table.rows.len() <= MAX_RELATED_ROWS,
        "its {} rows are more than the limit of {MAX_RELATED_ROWS}",
        table.rows.len()
    );
    Ok(())
}

/// The finished and the failed experiments, each with the number of its row.
fn rows(
    spec: &Spec,
    table: &Table,
    columns: &Columns,
    axes: &[usize],
    notes: &mut Notes,
) -> Result<Vec<(u64, RelatedRow)>> {
    let asked = SettingColumns::new(table, &spec.space, &[], &columns.settings);
    let achieved = SettingColumns::new(table, &spec.space, &[], &columns.achieved);
    let measured: Vec<_> = columns
        .metrics
        .iter()
        .map(|(_, column)| table.numbers(*column))
        .collect();
    let mut faults = Faults::default();
    let mut rows = Vec::new();
    for row in &table.rows {
        let (state, word) = columns.state(row, notes);
        let metrics: Vec<Option<f64>> = match state {
            State::Finished => measured
                .iter()
                .map(|numbers| faults.note(numbers.value(row)))
                .collect(),
            State::Failed => vec![None; measured.len()],
            State::Open | State::Dropped => {
                notes.add(Note::Unfinished(word.into()), row.number);
                continue;
            }
        };
        if state == State::Finished && metrics.iter().all(Option::is_none) {
            notes.add(Note::NoResult, row.number);
            continue;
        }
        let setting = |&axis: &usize| {
            let reached = faults.note(achieved.read_foreign(row, axis));
            reached.or_else(|| faults.note(asked.read_foreign(row, axis)))
        };
        rows.push((
            row.number,
            RelatedRow(axes.iter().map(setting).collect(), metrics),
        ));
    }
    faults.check()?;
    Ok(rows)
}

/// A warning for each choice with levels that the study lacks, since they may be misspelt.
fn foreign_levels(spec: &Spec, related: &RelatedTable, axes: &[usize]) -> Vec<String> {
    let warning = |(column, &axis): (usize, &usize)| {
        let choice = spec.space.parameter(axis).choice()?;
        let levels = related.rows.iter().filter_map(|row| row.0[column].as_ref());
        let foreign: IndexSet<&Level> = levels
            .filter(|level| choice.position(level).is_none())
            .collect();
        (!foreign.is_empty()).then(|| {
            format!(
                "`{}` has {} there and not here; such rows inform the rest of the space",
                spec.space.name(axis),
                listed(foreign)
            )
        })
    };
    axes.iter().enumerate().filter_map(warning).collect()
}

/// A warning for each range that none of its values lies in, since the unit may be another.
fn foreign_ranges(spec: &Spec, related: &RelatedTable, axes: &[usize]) -> Vec<String> {
    let warning = |(column, &axis): (usize, &usize)| {
        let Parameter::Range(range) = spec.space.parameter(axis) else {
            return None;
        };
        let numbers = related
            .rows
            .iter()
            .filter_map(|row| row.0[column].as_ref()?.number());
        let values: Vec<f64> = numbers.map(|number| number.float()).collect();
        let example = values.first()?;
        let is_inside = |value: &f64| (range.lower..=range.upper).contains(value);
        (!values.iter().any(is_inside)).then(|| {
            format!(
                "none of its values of `{}`, such as {example}, lies between {} and {}; check the unit",
                spec.space.name(axis),
                range.lower,
                range.upper
            )
        })
    };
    axes.iter().enumerate().filter_map(warning).collect()
}
