//! Slurm's own commands.

use std::collections::HashMap;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::verdicts::State;
use crate::oracles::job::{JobFolder, Runner, SUBCOMMAND};
use crate::platform::child::{KEPT_BYTES, capture};
use crate::study::Job;

const CALL_LIMIT: Duration = Duration::from_secs(120);
/// These would silently narrow what squeue lists, or what scancel ends.
const FILTERS: [&str; 11] = [
    "SQUEUE_PARTITION",
    "SQUEUE_ACCOUNT",
    "SQUEUE_NAMES",
    "SQUEUE_QOS",
    "SQUEUE_LICENSES",
    "SQUEUE_USERS",
    "SCANCEL_PARTITION",
    "SCANCEL_ACCOUNT",
    "SCANCEL_QOS",
    "SCANCEL_STATE",
    "SCANCEL_INTERACTIVE",
];
const LISTING: [&str; 4] = ["--all", "--noheader", "--states=all", "--format=%T|%i|%j"];

/// What Slurm calls a job. Ids get reused and can be lost in a crash, so it only backs the name up.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Ticket {
    id: String,
    cluster: Option<String>,
}

/// The user's jobs, by name.
pub type Listing = HashMap<String, (State, Ticket)>;

pub struct Client {
    pub runner: Runner,
    /// The user's arguments for `sbatch`.
    options: Vec<String>,
    /// The clusters that those submit to, unless it is the local one.
    clusters: Option<String>,
}

pub fn name(job: &Job) -> String {
    format!("labloop-{}-{}-{}", job.trial, job.study, job.attempt)
}

/// The value of the last `-M` or `--clusters`, in any spelling that sbatch takes.
fn clusters_in(options: &[String]) -> Option<String> {
    let value = |(index, option): (usize, &String)| {
        let attached = match option.split_once('=').unwrap_or((option, "")) {
            ("--clusters" | "--cluster", attached) => attached,
            _ => option.strip_prefix("-M")?,
        };
        let value = if attached.is_empty() {
            options.get(index + 1)?
        } else {
            attached
        };
        Some(value.trim().to_string())
    };
    options.iter().enumerate().rev().find_map(value)
}

impl Client {
    pub fn new(runner: Runner, options: Vec<String>) -> Self {
        Self {
            clusters: clusters_in(&options).or_else(|| std::env::var("SBATCH_CLUSTERS").ok()),
            runner,
            options,
        }
    }

    fn call(&self, program: &str, options: &[String], arguments: &[&str]) -> Result<String> {
        let mut command = self.runner.command(&[program.into()]);
        for filter in FILTERS {
            command.env_remove(filter);
        }
        let (ended, stdout, stderr) = capture(command.args(options).args(arguments), CALL_LIMIT)
            .with_context(|| {
                format!("cannot start `{program}`; run labloop on a host that can submit jobs")
            })?;
        ended.with_context(|| {
            let complaint = stderr
                .text(2000)
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ");
            format!("`{program}` failed: {complaint}")
        })?;
        ensure!(
            stdout.total() <= KEPT_BYTES as u64,
            "`{program}` lists too many jobs to read"
        );
        Ok(stdout.text(KEPT_BYTES))
    }

    /// Calls a program about the cluster of a ticket, or else about those that jobs go to.
    fn ask(&self, program: &str, ticket: Option<&Ticket>, arguments: &[&str]) -> Result<String> {
        let clusters = ticket
            .and_then(|ticket| ticket.cluster.as_ref())
            .or(self.clusters.as_ref());
        let option = clusters.map(|clusters| format!("--clusters={clusters}"));
        self.call(program, option.as_slice(), arguments)
    }

    /// An error does not prove that nothing was queued.
    pub fn submit(&self, job: &Job, folder: &JobFolder) -> Result<Ticket> {
        let text = |path: &Path| {
            path.to_str()
                .map(String::from)
                .context("Slurm needs paths in UTF-8")
        };
        let path = text(folder.path())?;
        let wrapper: Vec<String> = self
            .runner
            .wrapper()
            .map(|word| text(word))
            .collect::<Result<_>>()?;
        let words = wrapper
            .iter()
            .map(String::as_str)
            .chain([SUBCOMMAND, &path]);
        let script = format!("exec {}", shlex::try_join(words)?);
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
            "--error",
            &log,
            "--wrap",
            &script,
        ];
        let reply = self.call("sbatch", &self.options, &ours)?;
        let line = reply
            .lines()
            .rfind(|line| line.starts_with(|c: char| c.is_ascii_digit()));
        let mut parts = line
            .context("`sbatch` gave no job id")?
            .trim()
            .split(';')
            .map(String::from);
        Ok(Ticket {
            id: parts.next().unwrap_or_default(),
            cluster: parts.next(),
        })
    }

    /// Asks whether the options would be accepted, and submits nothing.
    pub fn rehearse(&self) -> Result<()> {
        self.call("sbatch", &self.options, &["--test-only", "--wrap", "true"])
            .map(drop)
    }

    pub fn cancel(&self, job: &Job, ticket: Option<&Ticket>) -> Result<()> {
        self.ask("scancel", ticket, &["--name", &name(job)])
            .map(drop)
    }

    /// All of the user's jobs, from one call.
    pub fn poll(&self) -> Result<Listing> {
        let listing = self.ask("squeue", None, &[&["--me"][..], &LISTING].concat())?;
        Ok(parse_listing(&listing))
    }

    /// Asks for one job that the listing lacks. `None` means that Slurm says it has no such job.
    pub fn look_up(&self, job: &Job, ticket: &Ticket) -> Result<Option<State>> {
        let jobs = format!("--jobs={}", ticket.id);
        let listing = match self.ask(
            "squeue",
            Some(ticket),
            &[&[jobs.as_str()][..], &LISTING].concat(),
        ) {
            Err(error) if format!("{error:#}").contains("Invalid job id") => return Ok(None),
            listing => parse_listing(&listing?),
        };
        // Another name means that its id has been reused.
        ensure!(
            !listing.is_empty(),
            "`squeue` neither lists job {} nor denies it",
            ticket.id
        );
        Ok(listing.get(&name(job)).map(|(state, _)| state.clone()))
    }
}

fn parse_listing(text: &str) -> Listing {
    let mut listing = Listing::new();
    let mut cluster = None;
    for line in text.lines() {
        if let Some(name) = line.strip_prefix("CLUSTER: ") {
            cluster = Some(name.trim().to_string());
        }
        let [state, id, name] = line.splitn(3, '|').collect::<Vec<_>>()[..] else {
            continue;
        };
        let state = State::parse(state);
        // After a lost reply a job can have been submitted twice. The one that is not over counts.
        let replaces = |(known, _): &(State, Ticket)| {
            *known == State::Over(None) || !matches!(state, State::Over(_))
        };
        if listing.get(name).is_none_or(replaces) {
            listing.insert(
                name.into(),
                (
                    state,
                    Ticket {
                        id: id.into(),
                        cluster: cluster.clone(),
                    },
                ),
            );
        }
    }
    listing
}

#[test]
fn a_cluster_is_found_in_any_spelling() {
    let clusters = |options: &[&str]| {
        clusters_in(
            &options
                .iter()
                .map(|option| option.to_string())
                .collect::<Vec<_>>(),
        )
    };
    for options in [
        &["-M", "far"][..],
        &["-Mfar"],
        &["-M far"],
        &["--clusters", "far"],
        &["--cluster=far"],
        &[
            "-Mnear",
            "--mem=1G",
            "--clusters=far",
            "--cluster-constraint=gpu",
        ],
    ] {
        assert_eq!(clusters(options).as_deref(), Some("far"), "{options:?}");
    }
    assert_eq!(clusters(&["--mem", "1G", "--cluster-constraint=gpu"]), None);
}
