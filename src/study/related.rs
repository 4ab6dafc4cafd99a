//! The copy that a study keeps of a related campaign's results. They are not trials.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Draft, Event, Spec, Study};
use crate::engine::{Evidence, Fate, Metrics, Related, Surrogate};
use crate::space::{Cells, Level, Overlap, check_name, listed};

/// Every verb reads them all from the log.
pub const MAX_RELATED: usize = 32;
pub const MAX_RELATED_ROWS: usize = 10_000;

/// Values are kept by name and as they were given, so that they outlast changes of the space.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RelatedTable {
    pub name: String,
    pub parameters: Vec<String>,
    pub metrics: Vec<String>,
    pub rows: Vec<RelatedRow>,
}

/// The settings, and the metrics. An experiment without any metric failed.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RelatedRow(pub Vec<Option<Level>>, pub Vec<Option<f64>>);

#[derive(Serialize, schemars::JsonSchema)]
pub struct RelatedView {
    rows: usize,
    parameters: Vec<String>,
    metrics: Vec<String>,
}

impl RelatedRow {
    fn key(&self) -> (&Cells, Vec<Option<u64>>) {
        (
            &self.0,
            self.1.iter().map(|value| value.map(f64::to_bits)).collect(),
        )
    }
}

impl RelatedTable {
    /// How many of its rows `other` has too. A repeated row counts as often as both have it.
    pub fn rows_in_common(&self, other: &Self) -> usize {
        let mut unmatched: HashMap<_, usize> = HashMap::new();
        for row in &self.rows {
            *unmatched.entry(row.key()).or_default() += 1;
        }
        let mut common = 0;
        for row in &other.rows {
            if let Some(count @ 1..) = unmatched.get_mut(&row.key()) {
                *count -= 1;
                common += 1;
            }
        }
        common
    }

    fn evidence(&self, overlap: &Overlap) -> Vec<Evidence> {
        let teach = |RelatedRow(settings, values): &RelatedRow| {
            let config = overlap.config(settings)?;
            let named = self.metrics.iter().zip(values);
            let measured: Metrics = named
                .filter_map(|(name, value)| Some((name.clone(), (*value)?)))
                .collect();
            let fate = if measured.is_empty() {
                Fate::Failed
            } else {
                Fate::Finished
            };
            let point = overlap.space.encode(&config);
            Some(Evidence {
                measured,
                ..Evidence::new(config, point, fate)
            })
        };
        self.rows.iter().filter_map(teach).collect()
    }

    /// The campaign as the engine sees it, or why it can teach a study with this spec nothing.
    pub fn modelled(&self, spec: &Spec) -> Result<Related> {
        check_name("campaign", &self.name)?;
        let rows: Vec<&Cells> = self.rows.iter().map(|row| &row.0[..]).collect();
        let overlap = Overlap::new(&spec.space, &self.parameters, &rows)?;
        let evidence = self.evidence(&overlap);
        Related::new(
            self.name.clone(),
            overlap,
            evidence,
            &spec.objectives,
            &spec.constraints,
        )
        .with_context(|| {
            format!(
                "it needs {} results of an objective ({}) with their settings",
                Surrogate::MIN_RESULTS,
                listed(spec.objectives.keys())
            )
        })
    }
}

impl Study {
    /// By the campaign's name.
    pub fn related_view(&self) -> IndexMap<String, RelatedView> {
        let view = |table: &Arc<RelatedTable>| RelatedView {
            rows: table.rows.len(),
            parameters: table.parameters.clone(),
            metrics: table.metrics.clone(),
        };
        self.related
            .iter()
            .map(|(name, table)| (name.clone(), view(table)))
            .collect()
    }

    /// One that shares no objective since `set-objectives` waits until it does again.
    pub fn modelled_related(&self) -> &[Arc<Related>] {
        self.modelled_related.get(|| {
            let modelled = self
                .related
                .values()
                .flat_map(|table| table.modelled(&self.spec));
            modelled.map(Arc::new).collect::<Vec<_>>()
        })
    }
}

impl Draft<'_> {
    /// Takes a checked campaign in, in place of any of the same name. Tells whether that is a change.
    pub fn relate(&mut self, table: RelatedTable) -> Result<bool> {
        match self.related.get(&table.name) {
            Some(known) if **known == table => return Ok(false),
            Some(_) => {}
            None => ensure!(
                self.related.len() < MAX_RELATED,
                "a study has at most {MAX_RELATED} related campaigns; remove one with `drop-related`"
            ),
        }
        self.record(Event::Related(table.into()));
        Ok(true)
    }
}
