//! The job runner. A detached wrapper claims an attempt, runs its command once, and writes down how
//! it ended, all in the attempt's own folder. Whoever started it may die and come back.

mod folder;
mod function;
mod gate;
mod home;
mod output;
mod plan;
mod progress;
mod strays;
mod text;
mod wrapper;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use folder::JobFolder;
pub use function::{Call, FunctionOracle};
pub use strays::refuse_strays;

pub use home::Whereabouts;
pub use wrapper::wrap;

use crate::campaign::{Launch, Span};
use crate::platform::child::{self, user_command};

/// The hidden subcommand that calls [`wrap`].
pub const SUBCOMMAND: &str = "wrap-job";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Runner {
    launch: Launch,
    /// The command's working folder.
    folder: PathBuf,
    secrets: Vec<String>,
    /// This program, as it was found at the start, and under an interpreter its first arguments.
    wrapper: PathBuf,
    #[serde(default)]
    wrapper_arguments: Vec<PathBuf>,
    /// Its jobs wait in a queue, so each asks the study whether it may still start.
    #[serde(default)]
    is_queued: bool,
}

impl Runner {
    pub fn new(launch: Launch, folder: &Path, secrets: Vec<String>) -> Result<Self> {
        let mut own = child::own_command()?;
        Ok(Self {
            launch,
            folder: folder.into(),
            secrets,
            wrapper: own.remove(0),
            wrapper_arguments: own,
            is_queued: false,
        })
    }

    pub fn with_timeout(mut self, timeout: Option<Span>) -> Self {
        self.launch.timeout = timeout;
        self
    }

    pub fn queued(self) -> Self {
        Self {
            is_queued: true,
            ..self
        }
    }

    /// The words before [`SUBCOMMAND`].
    pub fn wrapper(&self) -> impl Iterator<Item = &PathBuf> {
        [&self.wrapper].into_iter().chain(&self.wrapper_arguments)
    }

    /// Another program, in the job's working folder and without secrets.
    pub fn command(&self, argv: &[String]) -> Command {
        user_command(argv, &self.folder, &self.secrets)
    }

    pub fn spawn(&self, job: &JobFolder) -> Result<Child> {
        let mut command = child::command(&self.wrapper, &self.secrets);
        command
            .args(&self.wrapper_arguments)
            .arg(SUBCOMMAND)
            .arg(job.path())
            .stdout(Stdio::null())
            .stderr(job.log()?);
        command
            .spawn()
            .with_context(|| format!("cannot start {}", self.wrapper.display()))
    }
}
