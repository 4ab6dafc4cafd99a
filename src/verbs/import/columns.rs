//! Which column of an imported table holds what. Each holds one thing at most.

use anyhow::{Context, Result, bail, ensure};
use indexmap::{IndexMap, IndexSet};

use super::notes::{Note, Notes};
use super::state::State;
use crate::space::{check_name, listed};
use crate::study::{SIMULATOR_COLUMN, Spec};
use crate::tables::{Row, Table, names::plain};
use crate::verbs::export::{ACHIEVED, OPENED_AT};

/// `export` writes the second where a parameter or a metric has taken the first.
const ID_HEADERS: [&str; 2] = ["trialid", "trialtrialid"];

/// The header under which each parameter and metric is looked for.
pub struct Headers {
    by_name: IndexMap<String, String>,
    /// The names that `--map` gave, whose columns have to be there.
    mapped: IndexSet<String>,
}

impl Headers {
    /// `map` is from a column to a name. It is plain when someone has written it the other way.
    pub fn new(spec: &Spec, map: IndexMap<String, String>) -> Result<Self> {
        let known = spec.space.names().chain(spec.metrics());
        let mut by_name: IndexMap<String, String> =
            known.map(|name| (name.clone(), name.clone())).collect();
        let orient = |(column, name): (String, String)| {
            let is_reversed = by_name.contains_key(&column) && !by_name.contains_key(&name);
            if is_reversed {
                (column, name)
            } else {
                (name, column)
            }
        };
        let pairs: Vec<(String, String)> = map.into_iter().map(orient).collect();

        let mut mapped = IndexSet::new();
        for (name, header) in pairs {
            check_name("metric", &name)?;
            ensure!(
                mapped.insert(name.clone()),
                "--map gives two columns for `{name}`; keep one"
            );
            by_name.insert(name, header);
        }
        let mut readers = IndexMap::new();
        for (name, header) in &by_name {
            if let Some(other) = readers.insert(header, name) {
                bail!(
                    "--map has the column `{header}` feed both `{other}` and `{name}`; give each a column of its own"
                );
            }
        }
        Ok(Self { by_name, mapped })
    }

    /// Looks for each name under the first of its `aliases` that is a free column, unless `--map` has placed it.
    pub fn adopt(&mut self, aliases: Vec<(String, String)>, columns: &[String]) {
        let mut placed = self.mapped.clone();
        for (name, header) in aliases {
            let is_taken = placed.iter().any(|other| self.by_name[other] == header);
            if columns.contains(&header) && !is_taken && placed.insert(name.clone()) {
                self.by_name.insert(name, header);
            }
        }
    }

    pub fn all(&self) -> Vec<&str> {
        self.by_name.values().map(String::as_str).collect()
    }
}

/// Whose results a table holds.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Own,
    /// A related campaign's, which need not have every parameter.
    Related,
}

pub struct Columns {
    /// These two are by axis.
    pub settings: Vec<Option<usize>>,
    pub achieved: Vec<Option<usize>>,
    pub metrics: Vec<(String, usize)>,
    pub trial_id: Option<usize>,
    /// In an export, this tells one study's trial from another's with the same id and settings.
    pub opened_at: Option<usize>,
    pub states: Vec<usize>,
    /// The simulator that the rows come from, if the table is the export of a dry run.
    pub simulator: Option<String>,
    /// The name that each column was read as, where its header differs.
    pub renamed: IndexMap<String, String>,
    pub ignored: Vec<String>,
}

impl Columns {
    pub fn find(spec: &Spec, headers: &Headers, table: &Table, origin: Origin) -> Result<Self> {
        let space = &spec.space;
        let mut wanted: IndexSet<&str> = headers.all().into_iter().collect();
        let reached: Vec<String> = space
            .names()
            .map(|name| format!("{ACHIEVED}{name}"))
            .collect();
        // A parameter or a metric of that very name keeps its column.
        let reached: Vec<Option<usize>> = reached
            .iter()
            .map(|header| wanted.insert(header).then(|| wanted.len() - 1))
            .collect();
        let found = table.find(&Vec::from_iter(wanted))?;

        let mut metrics = Vec::new();
        let mut renamed = IndexMap::new();
        for (place, (name, header)) in headers.by_name.iter().enumerate() {
            let is_setting = place < space.dimensions();
            let Some(column) = found[place] else {
                // A table of one branch has no use for the other branches' parameters.
                let is_needed = origin == Origin::Own && is_setting && !space.is_conditional(place);
                if is_needed || headers.mapped.contains(name) {
                    return Err(table.lacks(header))
                        .context("use --map to say which column has it");
                }
                continue;
            };
            if !is_setting || spec.metrics().contains(name) {
                metrics.push((name.clone(), column));
            }
            if table.header[column] != *name {
                renamed.insert(table.header[column].clone(), name.clone());
            }
        }
        ensure!(
            metrics
                .iter()
                .any(|(name, _)| spec.metrics().contains(name)),
            "no column has a metric ({}); the header has {}. Use --map",
            listed(spec.metrics()),
            listed(&table.header)
        );

        let mut rest: Vec<usize> = (0..table.header.len()).collect();
        rest.retain(|&column| !found.contains(&Some(column)) && !table.header[column].is_empty());
        let holds_ids =
            |column: &mut usize| ID_HEADERS.contains(&plain(&table.header[*column]).as_str());
        let trial_id = rest.extract_if(.., holds_ids).next();
        // A `state` of solid or liquid is just another column.
        let holds_states = |column: &mut usize| {
            State::is_header(&table.header[*column])
                && table
                    .rows
                    .iter()
                    .any(|row| State::read(row.cell(*column)).is_some())
        };
        let states = rest.extract_if(.., holds_states).collect();
        let origins = rest
            .extract_if(.., |column| table.header[*column] == SIMULATOR_COLUMN)
            .next();
        let mut origins = table
            .rows
            .iter()
            .map(|row| origins.map_or("", |column| row.cell(column)));
        let simulator = origins.next().unwrap_or_default();
        ensure!(
            origins.all(|other| other == simulator),
            "by its column `{SIMULATOR_COLUMN}`, the table would mix simulated results with others"
        );
        Ok(Self {
            simulator: (!simulator.is_empty()).then(|| simulator.into()),
            settings: found[..space.dimensions()].to_vec(),
            achieved: reached.into_iter().map(|place| found[place?]).collect(),
            metrics,
            trial_id,
            opened_at: rest
                .iter()
                .copied()
                .find(|&column| table.header[column] == OPENED_AT),
            states,
            renamed,
            ignored: rest
                .into_iter()
                .map(|column| table.header[column].clone())
                .collect(),
        })
    }

    /// A row's state, and the word for it.
    pub fn state<'r>(&self, row: &'r Row, notes: &mut Notes) -> (State, &'r str) {
        let words = self.states.iter().map(|&column| row.cell(column));
        let known = words
            .clone()
            .filter_map(|word| Some((State::read(word)?, word)))
            .max();
        if known.is_none() && words.into_iter().any(|word| !word.is_empty()) {
            notes.add(Note::UnknownState, row.number);
        }
        known.unwrap_or((State::Finished, ""))
    }

    /// The columns of numbers that are not settings.
    pub fn measured(&self) -> Vec<usize> {
        let metrics = self.metrics.iter().map(|(_, column)| *column);
        metrics
            .chain(self.achieved.iter().flatten().copied())
            .collect()
    }
}
