//! An attempt's folder, which is all that a wrapper and its orchestrator share.
//!
//! | file | meaning |
//! |---|---|
//! | `plan.json`, `config.json` | it was offered |
//! | `claim` | created once, by the wrapper that runs it or to withdraw it |
//! | `ticket.json` | what a cluster's queue calls it |
//! | `wrapper.lock`, `command.lock` | locked while each lives |
//! | `abort` | asks the wrapper to end it |
//! | `progress.json`, `outcome.json` | what it has said so far, and how it ended |
//! | `stdout.txt`, `stderr.txt`, `log.txt`, `work/` | the tails of its output, the cleanup's output, and its own files |

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::de::DeserializeOwned;

use super::home::{Home, Whereabouts};
use super::{Runner, plan::Plan};
use crate::platform;
use crate::study::{Ending, Job, Outcome, Progress, TrialId};

const WITHDRAWN: &str = "withdrawn";

#[derive(Clone)]
pub struct JobFolder(PathBuf);

impl JobFolder {
    pub fn new(root: &Path, job: &Job) -> Self {
        Self(Self::place(root, job.trial, &job.attempt))
    }

    pub(super) fn place(root: &Path, trial: TrialId, attempt: &str) -> PathBuf {
        root.join(format!("{trial}-{attempt}"))
    }

    pub fn at(path: &Path) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn config(&self) -> PathBuf {
        self.0.join("config.json")
    }

    pub fn work(&self) -> PathBuf {
        self.0.join("work")
    }

    pub fn log(&self) -> Result<File> {
        Ok(File::options()
            .append(true)
            .create(true)
            .open(self.0.join("log.txt"))?)
    }

    /// The last `limit` bytes of what the wrapper, the cleanup or a cluster wrote.
    pub fn logged(&self, limit: u64) -> String {
        let read = || {
            let mut file = File::open(self.0.join("log.txt"))?;
            file.seek(SeekFrom::Start(
                file.metadata()?.len().saturating_sub(limit),
            ))?;
            let mut bytes = Vec::new();
            file.take(limit).read_to_end(&mut bytes).map(|_| bytes)
        };
        String::from_utf8_lossy(&read().unwrap_or_default())
            .trim()
            .into()
    }

    /// The end of that, for a message.
    pub fn last_words(&self) -> String {
        self.logged(2000)
    }

    /// The outcome of a job that was allowed to start, but whose folder is not here.
    pub fn missing() -> Outcome {
        Outcome {
            unclean: Some("its job's folder is missing, so it may still be running".into()),
            ..Ending::Vanished.into()
        }
    }

    pub fn prepare(&self, job: &Job, runner: &Runner) -> Result<()> {
        self.prepare_with(|| {
            Ok(Plan {
                job: job.clone(),
                runner: runner.clone(),
                home: Some(Home::of(&self.0, &runner.folder)?),
            })
        })
    }

    /// `plan` is asked once the folder exists.
    pub(super) fn prepare_with<T: serde::Serialize>(
        &self,
        plan: impl FnOnce() -> Result<T>,
    ) -> Result<()> {
        let write = || {
            fs::create_dir_all(self.work())?;
            platform::write_durably(
                &self.0.join("plan.json"),
                &serde_json::to_vec(&plan()?)?,
                true,
            )?;
            anyhow::Ok(platform::sync_folder(platform::folder_of(&self.0))?)
        };
        write().with_context(|| format!("cannot write the job's folder {}", self.0.display()))
    }

    pub fn is_prepared(&self) -> bool {
        self.0.join("plan.json").exists()
    }

    pub(super) fn plan(&self) -> Result<Plan> {
        self.read("plan.json")?
            .with_context(|| format!("{} has no plan.json", self.0.display()))
    }

    pub fn whereabouts(&self) -> Result<Whereabouts> {
        match self.read::<Plan>("plan.json")?.and_then(|plan| plan.home) {
            Some(home) => home.whereabouts(&self.0),
            None => Ok(Whereabouts::AtHome),
        }
    }

    /// In a copy of a project, a job that was under way is still the original's. Its locks here are
    /// free although it lives, so it is put in doubt before anything can end it or clean up after it.
    pub fn leave_to_original(&self, job: &Job) -> Result<()> {
        if !(job.confirmed || self.is_claimed()) || self.outcome()?.is_some() {
            return Ok(());
        }
        if let Whereabouts::Copied(original) = self.whereabouts()? {
            self.claim("the original")?;
            let unclean = format!(
                "its job's folder is a copy of {}, where it may still be running",
                original.display()
            );
            self.record(&Outcome {
                unclean: Some(unclean),
                ..Ending::Vanished.into()
            })?;
        }
        Ok(())
    }

    /// Makes sure that the job never starts, unless it has. Returns whether that holds.
    pub fn withdraw(&self) -> Result<bool> {
        Ok(self.claim(WITHDRAWN)? || self.is_withdrawn())
    }

    /// Whether a wrapper has claimed it.
    pub fn has_started(&self) -> bool {
        self.is_claimed() && !self.is_withdrawn()
    }

    fn is_withdrawn(&self) -> bool {
        fs::read(self.0.join("claim")).is_ok_and(|claimant| claimant == WITHDRAWN.as_bytes())
    }

    pub fn note_ticket(&self, ticket: &impl serde::Serialize) -> Result<()> {
        Ok(platform::write_durably(
            &self.0.join("ticket.json"),
            &serde_json::to_vec(ticket)?,
            true,
        )?)
    }

    pub fn ticket<T: DeserializeOwned>(&self) -> Result<Option<T>> {
        self.read("ticket.json")
    }

    pub fn is_claimed(&self) -> bool {
        self.0.join("claim").exists()
    }

    /// Whether this is the first claim. It is on disk before the answer is yes.
    pub(super) fn claim(&self, claimant: &str) -> Result<bool> {
        match platform::write_durably(&self.0.join("claim"), claimant.as_bytes(), false) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            written => written.map(|()| true).context("cannot claim the job"),
        }
    }

    /// Makes sure that the job never starts, or else asks its wrapper to end it.
    pub fn abort(&self, job: &Job) -> Result<()> {
        fs::create_dir_all(&self.0)?;
        if job.confirmed && !self.is_prepared() && !self.is_claimed() {
            return self.record(&Self::missing());
        }
        if !self.claim(WITHDRAWN)? {
            File::create(self.0.join("abort"))?;
        }
        Ok(())
    }

    pub(super) fn is_aborted(&self) -> bool {
        self.0.join("abort").exists()
    }

    pub(super) fn record(&self, outcome: &Outcome) -> Result<()> {
        Ok(platform::write_durably(
            &self.0.join("outcome.json"),
            &serde_json::to_vec(outcome)?,
            true,
        )?)
    }

    pub(super) fn note_progress(&self, progress: &Progress) -> Result<()> {
        Ok(platform::write_durably(
            &self.0.join("progress.json"),
            &serde_json::to_vec(progress)?,
            true,
        )?)
    }

    pub fn progress(&self) -> Option<Progress> {
        self.read("progress.json").ok()?
    }

    pub fn outcome(&self) -> Result<Option<Outcome>> {
        let withdrawn = || self.is_withdrawn().then(|| Ending::Withdrawn.into());
        Ok(self.read("outcome.json")?.or_else(withdrawn))
    }

    pub(super) fn lock(&self, holder: &str) -> Result<File> {
        Ok(platform::lock_file(&self.0.join(format!("{holder}.lock")))?)
    }

    pub(super) fn note_leader(&self, pid: u32) -> Result<()> {
        Ok(fs::write(self.0.join("command.pid"), pid.to_string())?)
    }

    /// Blocks until no wrapper on this machine is left, and then says how the job ended.
    pub fn await_outcome(&self) -> Result<Outcome> {
        let lock = self.lock("wrapper")?;
        lock.lock()?;
        if let Some(outcome) = self.outcome()? {
            return Ok(outcome);
        }
        let outcome = if self.claim(WITHDRAWN)? {
            Ending::CannotStart {
                reason: format!(
                    "the job's wrapper ended before it began. {}",
                    self.last_words()
                ),
            }
            .into()
        } else {
            let plan = self.plan()?;
            // The command may have outlived its wrapper, and a cleanup must not run beside it.
            if plan.runner.launch.cleanup.is_some()
                && platform::is_locked(&self.0.join("command.lock"))
            {
                self.read("command.pid")?
                    .into_iter()
                    .for_each(|pid| platform::end_group(pid, plan.runner.launch.grace.0));
            }
            // After a release the instrument is another job's, and a cleanup would ruin that one.
            let progress = self.progress().map(Box::new);
            let holds_instrument = progress.as_ref().is_none_or(|progress| !progress.released);
            Outcome {
                unclean: holds_instrument
                    .then(|| plan.clean_up(self, "its job vanished"))
                    .flatten(),
                progress,
                ..Ending::Vanished.into()
            }
        };
        self.record(&outcome)?;
        Ok(outcome)
    }

    fn read<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        let path = self.0.join(name);
        match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            bytes => serde_json::from_slice(&bytes?)
                .map(Some)
                .with_context(|| format!("{} is damaged", path.display())),
        }
    }
}
