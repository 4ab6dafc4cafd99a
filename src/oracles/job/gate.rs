//! A queued job's last look at the study, on its own node and whether or not a `run` is there.

use std::path::Path;

use anyhow::{Context, Result};

use crate::store;
use crate::study::{Job, Phase, Status};

/// Why the job must not start now, if it must not. `folder` is `STUDY.run/jobs/NAME`.
pub fn objection(job: &Job, folder: &Path) -> Result<Option<String>> {
    let folder = folder.canonicalize()?;
    let beside_the_study = folder
        .ancestors()
        .nth(2)
        .context("the job's folder is beside no study")?;
    let path = beside_the_study.with_extension("");
    let study = match store::peek(&path) {
        Err(_) if store::has_unfinished_write(&path) => {
            return Ok(Some("a write to the study was cut short".into()));
        }
        study => study?,
    };
    let trial = study.trial(job.trial)?;
    let is_awaited = trial
        .attempts
        .iter()
        .any(|attempt| attempt.id == job.attempt && attempt.phase != Phase::Ended);
    Ok(if trial.status != Status::Pending || !is_awaited {
        Some("its trial no longer waits for it".into())
    } else if !study.may_start() {
        Some("the campaign starts nothing new for now".into())
    } else if trial.config.written() != job.config {
        Some("the space has changed".into())
    } else {
        study.objection(trial).map(Into::into)
    })
}
