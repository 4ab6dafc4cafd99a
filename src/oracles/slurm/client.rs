//! Slurm's own commands, and what their answers mean.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use crate::oracles::job::{JobFolder, Runner, SUBCOMMAND};
use crate::platform::child::{KEPT_BYTES, capture};
use crate::study::{Ending, Job};

const CALL_LIMIT: Duration = Duration::from_secs(120);

#[derive(Clone, Debug, PartialEq)]
pub enum State {
    Queued,
    Running,
    /// With the ending that Slurm's own verdict implies, if it implies one.
    Over(Option<Ending>),
}

impl State {
    fn parse(text: &str) -> Self {
        let exceeded = |limit| {
            Self::Over(Some(Ending::Exceeded {
                reason: format!("Slurm ended the job for running out of {limit}"),
            }))
        };
        // A state can read "CANCELLED by 1000".
        match text.split_whitespace().next().unwrap_or_default() {
            "PENDING" | "CONFIGURING" => Self::Queued,
            "TIMEOUT" | "DEADLINE" => exceeded("time"),
            "OUT_OF_MEMORY" => exceeded("memory"),
            state @ ("PREEMPTED" | "NODE_FAIL" | "BOOT_FAIL" | "CANCELLED") => {
                Self::Over(Some(Ending::Interrupted {
                    reason: format!("Slurm ended the job as {state}"),
                }))
            }
            "COMPLETED" | "FAILED" => Self::Over(None),
            _ => Self::Running,
        }
    }
}

pub struct Client {
    pub runner: Runner,
    /// The user's arguments for `sbatch`.
    pub options: Vec<String>,
}

/// Ids get reused and can be lost in a crash, so jobs are known by name.
pub fn name(job: &Job) -> String {
    format!("labloop-{}-{}-{}", job.trial, job.study, job.attempt)
}

/// Whether `sbatch` may succeed later without anyone's help.
pub fn is_transient(error: &str) -> bool {
    [
        "Unable to contact",
        "timed out",
        "temporarily",
        "Connection",
        "Transport endpoint",
        "MaxSubmit",
    ]
    .iter()
    .any(|sign| error.contains(sign))
}

impl Client {
    fn call(&self, program: &str, arguments: &[&str]) -> Result<String> {
        let mut command = self.runner.command(&[program.into()]);
        // These would silently narrow what squeue lists.
        for filter in [
            "SQUEUE_PARTITION",
            "SQUEUE_ACCOUNT",
            "SQUEUE_NAMES",
            "SQUEUE_QOS",
            "SQUEUE_LICENSES",
        ] {
            command.env_remove(filter);
        }
        let options = self
            .options
            .iter()
            .filter(|option| program == "sbatch" || option.starts_with("--clusters="));
        let captured = capture(command.args(options).args(arguments), CALL_LIMIT);
        let (ended, stdout, stderr) = captured.with_context(|| {
            format!("cannot start `{program}`; run labloop on a host that can submit jobs")
        })?;
        ended.with_context(|| {
            format!(
                "`{program}` failed: {}",
                stderr
                    .text(2000)
                    .split_whitespace()
                    .collect::<Vec<_>>()
                    .join(" ")
            )
        })?;
        ensure!(
            stdout.total() <= KEPT_BYTES as u64,
            "`{program}` lists too many jobs to read"
        );
        Ok(stdout.text(KEPT_BYTES))
    }

    pub fn submit(&self, job: &Job, folder: &JobFolder) -> Result<()> {
        let text = |path: &Path| {
            path.to_str()
                .map(String::from)
                .context("Slurm needs paths in UTF-8")
        };
        let (wrapper, path) = (text(self.runner.wrapper())?, text(folder.path())?);
        let script = format!("exec {}", shlex::try_join([&wrapper, SUBCOMMAND, &path])?);
        let log = format!("{}/log.txt", path.replace('%', "%%"));
        // A requeued job would find its attempt claimed; labloop retries with a new one.
        let ours = [
            "--parsable",
            "--no-requeue",
            "--open-mode=append",
            "--job-name",
            &name(job),
            "--output",
            &log,
            "--wrap",
            &script,
        ];
        self.call("sbatch", &ours).map(drop)
    }

    /// Asks whether the options would be accepted, and submits nothing.
    pub fn rehearse(&self) -> Result<()> {
        self.call("sbatch", &["--test-only", "--wrap", "true"])
            .map(drop)
    }

    pub fn cancel(&self, job: &Job) -> Result<()> {
        self.call("scancel", &["--name", &name(job)]).map(drop)
    }

    /// The state of each of the user's jobs, by name, from one call.
    pub fn poll(&self) -> Result<HashMap<String, State>> {
        let listing = self.call(
            "squeue",
            &[
                "--me",
                "--all",
                "--noheader",
                "--states=all",
                "--format=%T|%j",
            ],
        )?;
        let mut states = HashMap::new();
        for (state, name) in listing.lines().filter_map(|line| line.split_once('|')) {
            // After a crash a job can have been submitted twice. The one that is not over counts.
            let known = states.entry(name.to_string()).or_insert(State::Over(None));
            if *known == State::Over(None) || !matches!(State::parse(state), State::Over(_)) {
                *known = State::parse(state);
            }
        }
        Ok(states)
    }
}
