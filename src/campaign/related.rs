//! Related campaigns that lie in files: tables, and studies, which are only read.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::store::Store;
use crate::study::{RelatedTable, Spec, Study};
use crate::tables;
use crate::verbs::{self, Actor, Request};

/// How every SQLite file begins.
const SQLITE: &[u8; 16] = b"SQLite format 3\0";

/// Another study's results.
pub struct RelatedStudy {
    id: String,
    table: String,
}

impl RelatedStudy {
    pub fn read(path: &Path) -> Result<Self> {
        ensure!(
            is_a_database(path)?,
            "{} is not a labloop study",
            path.display()
        );
        let store = Store::open(path)?;
        let study = store.study()?;
        Ok(Self {
            id: study.id.clone(),
            table: verbs::results_table(study)?,
        })
    }

    /// Gives the flags of an `import` into `study` their table.
    pub fn fill(self, flags: &mut Value, study: &Study) -> Result<()> {
        check_is_another(&self.id, study)?;
        self.fill_unchecked(flags);
        Ok(())
    }

    fn fill_unchecked(self, flags: &mut Value) {
        flags["csv"] = self.table.into();
        flags["decimal"] = "point".into();
    }
}

pub(super) fn check_is_another(id: &str, study: &Study) -> Result<()> {
    ensure!(
        id != study.id,
        "a study cannot be related to itself, or to a copy of itself"
    );
    Ok(())
}

fn is_a_database(path: &Path) -> Result<bool> {
    let mut start = Vec::new();
    let read = std::fs::File::open(path)
        .and_then(|file| file.take(SQLITE.len() as u64).read_to_end(&mut start));
    read.with_context(|| format!("cannot read {}", path.display()))?;
    Ok(start == SQLITE)
}

/// An entry of a campaign file's `related`, which is named as it is written there.
#[derive(Clone, Debug)]
pub struct RelatedFile {
    pub table: RelatedTable,
    /// If the file is a study.
    pub study_id: Option<String>,
    pub warnings: Vec<String>,
}

impl RelatedFile {
    pub fn read(folder: &Path, file: &str, spec: &Spec) -> Result<Self> {
        let path = folder.join(file);
        let mut flags = json!({"related": file});
        let mut study_id = None;
        if is_a_database(&path)? {
            let study = RelatedStudy::read(&path)?;
            study_id = Some(study.id.clone());
            study.fill_unchecked(&mut flags);
        } else {
            flags["csv"] = tables::read_text(&path, tables::MAX_BYTES)?.into();
        }
        let request = Request::new(Actor::Person, verbs::find("import")?, flags)?;
        let reading = verbs::read_related(spec, &request)?;
        let named = |warning| format!("{file}: {warning}");
        Ok(Self {
            table: reading.table,
            study_id,
            warnings: reading.warnings.into_iter().map(named).collect(),
        })
    }
}
