//! The job runner. A detached wrapper claims an attempt, runs its command once, and writes down how
//! it ended, all in the attempt's own folder. Whoever started it may die and come back.

mod folder;
mod output;
mod plan;
mod progress;
mod wrapper;

use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

pub use folder::JobFolder;
pub use output::Tail;
pub use wrapper::wrap;

use crate::campaign::{Launch, Span};
use crate::platform;

/// The hidden subcommand that calls [`wrap`].
pub const SUBCOMMAND: &str = "wrap-job";
/// The variables that no child of labloop inherits, besides those that a campaign names.
const SECRETS: [&str; 4] = ["LABLOOP_AMQP_URL", "LABLOOP_TOKEN", "OPENAI_API_KEY", "ANTHROPIC_API_KEY"];

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Runner {
    launch: Launch,
    /// The command's working folder.
    folder: PathBuf,
    secrets: Vec<String>,
    /// This program, as it was found at the start.
    wrapper: PathBuf,
}

impl Runner {
    pub fn new(launch: Launch, folder: &Path, secrets: Vec<String>) -> Result<Self> {
        Ok(Self { launch, folder: folder.into(), secrets, wrapper: std::env::current_exe()? })
    }

    pub fn with_timeout(mut self, timeout: Option<Span>) -> Self {
        self.launch.timeout = timeout;
        self
    }

    pub fn wrapper(&self) -> &Path {
        &self.wrapper
    }

    /// Another program, in the job's working folder and without secrets.
    pub fn command(&self, argv: &[String]) -> Command {
        user_command(argv, &self.folder, &self.secrets)
    }

    pub fn spawn(&self, job: &JobFolder) -> Result<Child> {
        let mut command = without_secrets(&self.wrapper, &self.secrets);
        command.arg(SUBCOMMAND).arg(job.path()).stdin(Stdio::null()).stdout(Stdio::null()).stderr(job.log()?);
        platform::own_group(&mut command).spawn().with_context(|| format!("cannot start {}", self.wrapper.display()))
    }
}

pub fn without_secrets(program: impl AsRef<Path>, secrets: &[String]) -> Command {
    let mut command = Command::new(program.as_ref());
    for name in secrets.iter().map(String::as_str).chain(SECRETS) {
        command.env_remove(name);
    }
    command
}

/// A user's command, to be run in `folder` and in a process group of its own.
pub fn user_command(argv: &[String], folder: &Path, secrets: &[String]) -> Command {
    let program = if argv[0].contains('/') { folder.join(&argv[0]) } else { argv[0].clone().into() };
    let mut command = without_secrets(program, secrets);
    platform::own_group(command.args(&argv[1..]).current_dir(folder).stdin(Stdio::null()));
    command
}

/// Waits for a command from `user_command`, and kills it after `limit`.
pub fn finish_within(mut child: Child, limit: std::time::Duration) -> Result<()> {
    let (leader, (sender, exit)) = (child.id(), std::sync::mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait()));
    let Ok(status) = exit.recv_timeout(limit) else {
        platform::end_group(leader, std::time::Duration::ZERO);
        anyhow::bail!("it took longer than {}", humantime::format_duration(limit));
    };
    let status = status?;
    anyhow::ensure!(status.success(), "it ended with {status}");
    Ok(())
}
