//! Related campaigns that lie in files: tables, and studies, which are only read.

use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::engine::Objectives;
use crate::store::Store;
use crate::study::{RelatedTable, Spec, Study};
use crate::tables;
use crate::verbs::{self, Actor, Request};

/// How every SQLite file begins.
const SQLITE: &[u8; 16] = b"SQLite format 3\0";

/// Another study's results.
pub struct RelatedStudy {
    id: String,
    objectives: Objectives,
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
            objectives: study.spec.objectives.clone(),
            table: verbs::results_table(study)?,
        })
    }

    /// Gives the flags of an `import` into `study` their table, and returns any warnings.
    pub fn fill(self, flags: &mut Value, study: &Study) -> Result<Vec<String>> {
        check_is_another(&self.id, study)?;
        Ok(self.fill_unchecked(flags, &study.spec))
    }

    fn fill_unchecked(self, flags: &mut Value, spec: &Spec) -> Vec<String> {
        flags["csv"] = self.table.into();
        flags["decimal"] = "point".into();
        let mut warnings = Vec::new();
        for (theirs, direction) in self.objectives.iter() {
            let name = flags["map"][theirs].as_str().unwrap_or(theirs);
            if spec
                .objectives
                .get(name)
                .is_some_and(|own| own != direction)
            {
                warnings.push(format!(
                    "that study optimizes `{theirs}` the other way; its results are taken by their values, so its worst count as the best here"
                ));
            }
        }
        warnings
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
    pub name: String,
    /// `None` if the file is gone, which only a study that has a copy can do without.
    pub table: Option<RelatedTable>,
    /// If the file is a study.
    pub study_id: Option<String>,
    pub warnings: Vec<String>,
}

impl RelatedFile {
    pub fn read(folder: &Path, name: &str, spec: &Spec) -> Result<Self> {
        let path = folder.join(name);
        let mut file = Self {
            name: name.into(),
            table: None,
            study_id: None,
            warnings: Vec::new(),
        };
        if !path.exists() {
            file.warnings
                .push("the file is gone, so the study's copy stays as it is".into());
            return Ok(file);
        }
        let mut flags = json!({"related": name});
        if is_a_database(&path)? {
            let study = RelatedStudy::read(&path)?;
            file.study_id = Some(study.id.clone());
            file.warnings = study.fill_unchecked(&mut flags, spec);
        } else {
            flags["csv"] = tables::read_text(&path, tables::MAX_BYTES)?.into();
        }
        let request = Request::new(Actor::Person, verbs::find("import")?, flags)?;
        let reading = verbs::read_related(spec, &request.parse()?)?;
        file.warnings.extend(reading.warnings);
        file.table = Some(reading.table);
        Ok(file)
    }

    pub fn table(&self) -> Result<RelatedTable> {
        let table = self.table.clone();
        table.with_context(|| {
            format!(
                "there is no file {}; its path starts at the campaign file's folder",
                self.name
            )
        })
    }
}
