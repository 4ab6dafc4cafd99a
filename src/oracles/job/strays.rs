//! Jobs that ran for a study and that it does not know, because an older copy was put in its place.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::JobFolder;
use crate::space::listed;
use crate::study::Study;

/// Such a study would run those experiments again, on instruments that may still be busy.
pub fn refuse_strays(root: &Path, study: &Study) -> Result<()> {
    let Ok(entries) = std::fs::read_dir(root) else {
        return Ok(());
    };
    let known: HashSet<PathBuf> = study
        .attempts()
        .map(|(trial, attempt)| JobFolder::place(root, trial.id, &attempt.id))
        .collect();
    let mut strays = Vec::new();
    for entry in entries {
        let folder = JobFolder::at(&entry?.path());
        let is_stray = !known.contains(folder.path())
            && folder.has_started()
            && folder.plan().is_ok_and(|plan| plan.job.study == study.id);
        strays.extend(is_stray.then(|| folder.path().display().to_string()));
    }
    strays.sort();
    ensure!(
        strays.is_empty(),
        "the study is older than its jobs, as after a restored backup: it does not know {}. Let them end, \
         `submit` each one's config.json with the metrics in its outcome.json, and move those folders away",
        listed(&strays)
    );
    Ok(())
}
