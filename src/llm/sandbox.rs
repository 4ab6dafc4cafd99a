//! Runs the agent's Python in bubblewrap. It sees the interpreter, a copy of the trials and a
//! working folder of fixed size, and no network, environment or other file.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::platform;
use crate::platform::child::{self, capture, user_command};
use crate::study::{Study, Trial};

pub const DESCRIPTION: &str = "Run Python and get what it prints. /data/trials.json lists the trials, each with `status`, `config` and \
    `metrics`. Files in the working folder last for the campaign. There is no network. Limits: 60 s, 2 GiB, 256 MiB of files, 4 kB of output";
const TIME: Duration = Duration::from_secs(60);
const OUTPUT_BYTES: usize = 4000;
const SCRATCH_BYTES: u64 = 256 << 20;
/// Enough for the locks and queues of `multiprocessing`.
const SHARED_MEMORY_BYTES: u64 = 64 << 20;

/// What runs first in the sandbox, and its exit code when it could not pack the working folder.
const KEEPER: &str = include_str!("sandbox.py");
const NOT_KEPT: i32 = 111;

const SYSTEM: [&str; 11] = [
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/local/lib",
    "/usr/share/zoneinfo",
    "/bin",
    "/lib",
    "/lib64",
    "/etc/alternatives",
    "/etc/ld.so.cache",
    "/etc/localtime",
];

/// Only the parts of a prefix, since a project with its secrets can be a prefix itself.
const SURVEY: &str = "import json, os, site, sys, zoneinfo
prefixes = {sys.prefix, sys.base_prefix}
parts = [os.path.join(p, part) for p in prefixes for part in ('bin', 'lib', 'lib64', 'pyvenv.cfg')]
sites = [path for path in site.getsitepackages() if path not in prefixes]
print(json.dumps({
    'program': sys.executable,
    'libraries': os.path.join(sys.base_prefix, 'lib'),
    'user_packages': site.getusersitepackages() if site.ENABLE_USER_SITE else '',
    'folders': parts + sites + list(zoneinfo.TZPATH),
}))";

#[derive(Deserialize)]
struct Interpreter {
    program: PathBuf,
    libraries: String,
    user_packages: String,
    folders: Vec<String>,
}

#[derive(Serialize)]
struct Analysis {
    stdout: String,
    stderr: String,
    only_the_end_is_shown: bool,
    problem: Option<String>,
}

pub struct Sandbox {
    interpreter: Interpreter,
    /// The working folder lies beside this as an archive, which is only ever opened in the sandbox.
    /// Before format 2 it was a folder of this name.
    scratch: PathBuf,
}

impl Sandbox {
    /// Fails unless a trial run in the sandbox works.
    pub fn new(python: &Path, folder: &Path, scratch: &Path) -> Result<Self> {
        let shown = python.display().to_string();
        let output = user_command(std::slice::from_ref(&shown), folder, &[])
            .current_dir("/")
            .args(["-c", SURVEY])
            .output()
            .with_context(|| format!("cannot start `{shown}`; check `agent.python`"))?;
        let sandbox = Self {
            interpreter: serde_json::from_slice(&output.stdout)
                .with_context(|| format!("`{shown}` is not Python 3.9 or later"))?,
            scratch: std::path::absolute(scratch)?,
        };
        let trial = sandbox.execute("[]", "print('ready')", Instant::now() + TIME)?;
        if trial.stdout != "ready\n" {
            bail!(
                "bubblewrap does not work here: {}{}",
                trial.stderr.trim(),
                remedy(&trial.stderr)
            );
        }
        Ok(sandbox)
    }

    pub fn run(&self, study: &Study, code: &str, deadline: Instant) -> Result<Value> {
        let trials: Value = study.trials.iter().map(Trial::view).collect();
        Ok(json!(self.execute(&trials.to_string(), code, deadline)?))
    }

    fn archive(&self) -> PathBuf {
        platform::suffixed(&self.scratch, ".tar")
    }

    fn execute(&self, trials: &str, code: &str, deadline: Instant) -> Result<Analysis> {
        let data = tempfile::tempdir()?;
        fs::write(data.path().join("trials.json"), trials)?;
        fs::write(data.path().join("analysis.py"), code)?;
        fs::create_dir_all(platform::folder_of(&self.scratch))?;
        let kept = platform::stage(&self.archive())?;

        // Half the time that is left, so that the model can still decide.
        let limit = TIME.min(deadline.saturating_duration_since(Instant::now()) / 2);
        let (ended, stdout, stderr) = capture(&mut self.command(data.path(), kept.path()), limit)
            .context("cannot start `bwrap`; install bubblewrap")?;
        let code = match &ended {
            Ok(()) => Some(0),
            Err(error) => error
                .downcast_ref::<child::Failure>()
                .and_then(|failure| failure.0.code()),
        };
        let is_packed = matches!(code, Some(0 | 1)) && kept.as_file().metadata()?.len() > 0;
        if is_packed {
            kept.persist(self.archive())?;
        }
        let problem = ended.err().map(|error| match code {
            Some(NOT_KEPT) => {
                "the working folder is too large to keep, so it is as it was before".into()
            }
            _ if is_packed => error.to_string(),
            _ => format!("{error}, so the working folder is as it was before"),
        });
        Ok(Analysis {
            stdout: stdout.text(OUTPUT_BYTES),
            stderr: stderr.text(OUTPUT_BYTES / 2),
            only_the_end_is_shown: stdout.total() > OUTPUT_BYTES as u64,
            problem,
        })
    }

    fn command(&self, data: &Path, kept: &Path) -> Command {
        let Interpreter {
            program,
            libraries,
            user_packages,
            folders,
        } = &self.interpreter;
        let mut command = child::command("bwrap", &[]);
        command
            .env_clear()
            .envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.args([
            "--unshare-all",
            "--die-with-parent",
            "--new-session",
            "--cap-drop",
            "ALL",
            "--clearenv",
        ]);

        let own = folders.iter().chain([user_packages]).map(String::as_str);
        for path in SYSTEM
            .into_iter()
            .chain(own)
            .filter(|path| !path.is_empty())
        {
            command.args(["--ro-bind-try", path, path]);
        }
        command.arg("--ro-bind").arg(data).arg("/data");
        command
            .arg("--ro-bind-try")
            .arg(&self.scratch)
            .arg("/earlier");
        command
            .arg("--ro-bind-try")
            .arg(self.archive())
            .arg("/earlier.tar");
        command.arg("--bind").arg(kept).arg("/kept.tar");
        command.args(["--dev", "/dev"]);
        for (folder, bytes) in [
            ("/scratch", SCRATCH_BYTES),
            ("/dev/shm", SHARED_MEMORY_BYTES),
        ] {
            command.args(["--size", &bytes.to_string(), "--tmpfs", folder]);
        }
        command.args([
            "--remount-ro",
            "/dev",
            "--remount-ro",
            "/",
            "--chdir",
            "/scratch",
        ]);

        for (name, value) in [
            ("OPENBLAS_NUM_THREADS", "1"),
            ("OMP_NUM_THREADS", "1"),
            ("HOME", "/scratch"),
            ("TMPDIR", "/scratch"),
            ("LD_LIBRARY_PATH", libraries),
            ("PYTHONPATH", &format!("/scratch:{user_packages}")),
        ] {
            command.args(["--setenv", name, value]);
        }
        // Isolated, so that no file of the analysis stands in for a module of the keeper's.
        command.arg(program).args(["-I", "-u", "-c", KEEPER]);
        command
    }
}

fn remedy(complaint: &str) -> &'static str {
    let is_denied = ["namespace", "uid map", "Operation not permitted"];
    if complaint.contains("--size") {
        ". It needs bubblewrap 0.7 or later"
    } else if is_denied.iter().any(|sign| complaint.contains(sign)) {
        ". It needs unprivileged user namespaces. On Ubuntu 24.04 and later, give bwrap an AppArmor profile with `userns,`; \
         elsewhere check the sysctls user.max_user_namespaces and kernel.unprivileged_userns_clone, or the container's \
         seccomp profile. Without `agent.python`, the agent works without this tool"
    } else {
        ""
    }
}
