//! Other programs: starting them without secrets, bounding their time, and keeping the end of their output.

use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

/// The variables that no child of labloop inherits, besides those that a campaign names.
const SECRETS: [&str; 4] = [
    "LABLOOP_AMQP_URL",
    "LABLOOP_TOKEN",
    "OPENAI_API_KEY",
    "ANTHROPIC_API_KEY",
];
pub const KEPT_BYTES: usize = 2 << 20;

/// A program in a process group of its own, with nothing on its stdin.
pub fn command(program: impl AsRef<Path>, secrets: &[String]) -> Command {
    let mut command = Command::new(program.as_ref());
    for name in secrets.iter().map(String::as_str).chain(SECRETS) {
        command.env_remove(name);
    }
    super::own_group(command.stdin(Stdio::null()));
    command
}

/// How to start labloop again, where the executable is an interpreter that has loaded it.
pub static OWN_COMMAND: OnceLock<Vec<PathBuf>> = OnceLock::new();

/// A program and its first arguments.
pub fn own_command() -> std::io::Result<Vec<PathBuf>> {
    match OWN_COMMAND.get() {
        Some(command) => Ok(command.clone()),
        None => Ok(vec![std::env::current_exe()?]),
    }
}

/// A user's command, to be run in `folder`.
pub fn user_command(argv: &[String], folder: &Path, secrets: &[String]) -> Command {
    let mut command = command(
        if argv[0].contains('/') {
            folder.join(&argv[0])
        } else {
            argv[0].clone().into()
        },
        secrets,
    );
    command.args(&argv[1..]).current_dir(folder);
    command
}

/// The error of a program that ended by itself, and not well.
#[derive(Debug)]
pub struct Failure(pub std::process::ExitStatus);

impl std::fmt::Display for Failure {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "it ended with {}", self.0)
    }
}

impl std::error::Error for Failure {}

/// Waits for a child from `command`, and kills it after `limit`.
pub fn finish_within(mut child: Child, limit: Duration) -> Result<()> {
    let (leader, (sender, exit)) = (child.id(), mpsc::channel());
    std::thread::spawn(move || sender.send(child.wait()));
    let Ok(status) = exit.recv_timeout(limit) else {
        super::end_group(leader, Duration::ZERO);
        bail!("it timed out after {}", humantime::format_duration(limit));
    };
    let status = status?;
    ensure!(status.success(), Failure(status));
    Ok(())
}

/// Runs a command for at most `limit`. Gives how it ended, its stdout and its stderr.
pub fn capture(
    command: &mut Command,
    limit: Duration,
) -> std::io::Result<(Result<()>, Tail, Tail)> {
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    let (stdout, stderr) = Tail::of(&mut child, |_, _| {});
    let ended = finish_within(child, limit);
    stdout.drain();
    stderr.drain();
    Ok((ended, stdout, stderr))
}

#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Stdout,
    Stderr,
}

/// A stream that is read to its end, of which the last bytes are kept.
pub struct Tail {
    /// With the count of all bytes.
    kept: Arc<Mutex<(Vec<u8>, u64)>>,
    /// Disconnects at the end of the stream.
    open: mpsc::Receiver<()>,
}

impl Tail {
    /// Follows a child's piped stdout and stderr, each chunk of which `inspect` also sees.
    pub fn of(
        child: &mut Child,
        inspect: impl Fn(Stream, &[u8]) + Clone + Send + 'static,
    ) -> (Self, Self) {
        let twin = inspect.clone();
        (
            Self::follow(child.stdout.take().expect("piped"), move |chunk| {
                inspect(Stream::Stdout, chunk)
            }),
            Self::follow(child.stderr.take().expect("piped"), move |chunk| {
                twin(Stream::Stderr, chunk)
            }),
        )
    }

    fn follow(
        mut stream: impl Read + Send + 'static,
        mut inspect: impl FnMut(&[u8]) + Send + 'static,
    ) -> Self {
        let (kept, (reading, open)) = (Arc::<Mutex<(Vec<u8>, u64)>>::default(), mpsc::channel());
        let shared = kept.clone();
        std::thread::spawn(move || {
            let (_reading, mut chunk) = (reading, vec![0; 1 << 16]);
            loop {
                let count = match stream.read(&mut chunk) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => continue,
                    Ok(0) | Err(_) => break,
                    Ok(count) => count,
                };
                inspect(&chunk[..count]);
                let (bytes, total) = &mut *shared.lock().unwrap_or_else(PoisonError::into_inner);
                *total += count as u64;
                bytes.extend_from_slice(&chunk[..count]);
                if bytes.len() > 2 * KEPT_BYTES {
                    bytes.drain(..bytes.len() - KEPT_BYTES);
                }
            }
        });
        Self { kept, open }
    }

    /// Waits for the rest of the output, but not for a daemon that was left holding the pipe.
    pub fn drain(&self) {
        let _ = self.open.recv_timeout(Duration::from_secs(2));
    }

    /// How much has been printed.
    pub fn total(&self) -> u64 {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).1
    }

    /// At most the last `limit` bytes.
    pub fn text(&self, limit: usize) -> String {
        let bytes = &self.kept.lock().unwrap_or_else(PoisonError::into_inner).0;
        String::from_utf8_lossy(&bytes[bytes.len().saturating_sub(limit)..]).into_owned()
    }
}
