//! What a wrapper is to run, fixed when the job is offered.

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::home::Home;
use super::{JobFolder, Runner};
use crate::platform::child::finish_within;
use crate::study::Job;

const CLEANUP_LIMIT: Duration = Duration::from_secs(600);

#[derive(Serialize, Deserialize)]
pub struct Plan {
    pub job: Job,
    pub runner: Runner,
    /// A plan from before format 2 has none.
    #[serde(default)]
    pub home: Option<Home>,
}

impl Plan {
    pub fn command(&self, argv: &[String], folder: &JobFolder) -> Command {
        let mut runner = self.runner.clone();
        if let Some(moved) = self
            .home
            .as_ref()
            .and_then(|home| home.follow(&runner.folder, folder.path()))
        {
            runner.folder = moved;
        }
        // The wrapper's own paths are relative, and the command starts elsewhere.
        let folder = JobFolder::at(
            &folder
                .path()
                .canonicalize()
                .unwrap_or_else(|_| folder.path().into()),
        );
        let mut command = runner.command(argv);
        command
            .env("LABLOOP_TRIAL_ID", self.job.trial.to_string())
            .env("LABLOOP_SLOT", &self.job.slot)
            .env("LABLOOP_CONFIG_FILE", folder.config())
            .env("LABLOOP_JOB_DIR", folder.work());
        command
    }

    /// Runs the cleanup command after a job that `happened` to end abruptly. Unless that succeeds,
    /// says why the instrument may still be running.
    pub fn clean_up(&self, folder: &JobFolder, happened: &str) -> Option<String> {
        let Some(argv) = &self.runner.launch.cleanup else {
            return Some(format!("{happened}, and there is no cleanup command"));
        };
        let run = || -> Result<()> {
            finish_within(
                self.command(argv, folder)
                    .stdout(folder.log()?)
                    .stderr(folder.log()?)
                    .spawn()?,
                CLEANUP_LIMIT,
            )
        };
        run()
            .err()
            .map(|error| format!("{happened}, and the cleanup command failed: {error:#}"))
    }
}
