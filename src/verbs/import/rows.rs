//! Reads each row as the result of one of the study's own trials, as a result from elsewhere, or
//! as none.

use std::collections::HashSet;

use anyhow::{Result, anyhow};

use super::columns::Columns;
use super::faults::Faults;
use super::notes::{Note, Notes};
use super::state::State;
use crate::engine::Metrics;

use crate::space::{Parameter, Partial, RowSettings, SettingColumns};
use crate::study::{Study, Trial, TrialId, rfc3339};
use crate::tables::{Numbers, Numeral, Row, Table, is_missing};

/// What a row says of its experiment.
pub struct Report {
    pub row: u64,
    pub achieved: Partial,
    pub metrics: Metrics,
    pub has_failed: bool,
}

#[derive(Default)]
pub struct Rows {
    /// Those with the id and the settings of one of the study's trials.
    pub own: Vec<(TrialId, Report)>,
    pub others: Vec<(RowSettings, Report)>,
}

struct Reader<'a> {
    study: &'a Study,
    table: &'a Table,
    columns: &'a Columns,
    settings: SettingColumns<'a>,
    achieved: SettingColumns<'a>,
    metrics: Vec<(&'a String, Numbers<'a>)>,
    notes: &'a mut Notes,
    faults: Faults,
    rows: Rows,
    /// A second row with a trial's id is a replicate of it.
    named: HashSet<TrialId>,
}

pub fn read(study: &Study, table: &Table, columns: &Columns, notes: &mut Notes) -> Result<Rows> {
    let space = &study.spec.space;
    let mut reader = Reader {
        study,
        table,
        columns,
        settings: SettingColumns::new(
            table,
            space,
            study.domain().ruled.rules(),
            &columns.settings,
        )
        .listed_in(study.domain().allowed.pool()),
        achieved: SettingColumns::new(table, space, &[], &columns.achieved),
        metrics: columns
            .metrics
            .iter()
            .map(|(name, column)| (name, table.numbers(*column)))
            .collect(),
        notes,
        faults: Faults::default(),
        rows: Rows::default(),
        named: HashSet::new(),
    };
    for row in &table.rows {
        reader.take(row);
    }
    reader.faults.check()?;
    Ok(reader.rows)
}

impl<'a> Reader<'a> {
    fn take(&mut self, row: &Row) {
        let own = self.own_trial(row);
        let (state, word) = self.columns.state(row, self.notes);
        // An export's own status is no news, whatever has been typed in beside it since.
        let is_as_exported =
            own.is_some_and(|trial| state == State::Open || word == trial.status.name());
        let state = if is_as_exported {
            State::Finished
        } else {
            state
        };
        let has_numbers = self
            .metrics
            .iter()
            .any(|(_, numbers)| !is_missing(row.cell(numbers.column)));
        let is_closed = own.is_some_and(|trial| !trial.is_open());
        let reason_to_leave = match state {
            State::Open | State::Dropped => Some(Note::Unfinished(word.into())),
            State::Finished if !has_numbers && !is_closed => Some(Note::NoResult),
            State::Finished | State::Failed => None,
        };
        if let Some(note) = reason_to_leave {
            return self.notes.add(note, row.number);
        }

        // Optuna calls a trial complete even if its loss was infinite.
        let is_infinite = |(name, numbers): &(&String, Numbers)| {
            self.study.spec.objectives.contains_key(*name)
                && ["inf", "-inf"].contains(&row.cell(numbers.column))
        };
        let has_failed =
            state == State::Failed || (!word.is_empty() && self.metrics.iter().any(is_infinite));
        let settings = match own {
            Some(_) => None,
            None => self.read_settings(row, has_failed),
        };
        let achieved = self
            .achieved
            .read_reached(row)
            .map_err(|fault| self.faults.push(fault));
        let report = Report {
            row: row.number,
            achieved: achieved.unwrap_or_default(),
            metrics: if has_failed {
                Metrics::new()
            } else {
                self.read_metrics(row, own)
            },
            has_failed,
        };
        match (own, settings) {
            (Some(trial), _) => self.rows.own.push((trial.id, report)),
            (None, Some(settings)) => self.rows.others.push((settings, report)),
            (None, None) => {}
        }
    }

    fn own_trial(&mut self, row: &Row) -> Option<&'a Trial> {
        let id = Numeral::parse(row.cell(self.columns.trial_id?))?.value;
        let trial = self
            .study
            .trial(id as TrialId)
            .ok()
            .filter(|_| id.fract() == 0.0)?;
        if self.is_of_another_study(row, trial) {
            return None;
        }
        if !self.settings.shows(row, &trial.config) {
            if trial.is_open() {
                self.notes.add(Note::OtherSettings, row.number);
            }
            return None;
        }
        self.named.insert(trial.id).then_some(trial)
    }

    /// Studies of one space all start at its centre. A time that a spreadsheet has rewritten tells
    /// nothing.
    fn is_of_another_study(&self, row: &Row, trial: &Trial) -> bool {
        let opened_at = self.columns.opened_at.map_or("", |column| row.cell(column));
        let own = rfc3339(trial.opened_at);
        opened_at.ends_with('Z') && opened_at.len() == own.len() && opened_at != own
    }

    fn read_settings(&mut self, row: &Row, has_failed: bool) -> Option<RowSettings> {
        let has_gaps = || {
            self.columns
                .settings
                .iter()
                .flatten()
                .any(|&column| is_missing(row.cell(column)))
        };
        match self.settings.read(row, Parameter::recorded) {
            Ok(settings) => match self.study.spec.space.lacking(&settings.config) {
                None => return Some(settings),
                Some(name) => {
                    self.faults
                        .push(anyhow!("row {}: {}", row.number, self.table.lacks(name)))
                }
            },
            Err(_) if has_failed && has_gaps() => {
                self.notes.add(Note::FailedWithoutSettings, row.number)
            }
            Err(faults) => faults.into_iter().for_each(|fault| self.faults.push(fault)),
        }
        None
    }

    /// A cell that shows what its own trial has or had, however rounded, stands for that value.
    fn read_metrics(&mut self, row: &Row, own: Option<&Trial>) -> Metrics {
        let mut metrics = Metrics::new();
        for (name, numbers) in &self.metrics {
            match numbers.read(row) {
                Ok(Some(numeral)) => {
                    let mut held = own
                        .into_iter()
                        .flat_map(Trial::all_metrics)
                        .filter_map(|held| held.get(*name));
                    let shown = held.find(|&&value| numeral.is_rounded(value));
                    metrics.insert(name.to_string(), shown.copied().unwrap_or(numeral.value));
                }
                Ok(None) => {}
                Err(fault) => self.faults.push(fault),
            }
        }
        metrics
    }
}
