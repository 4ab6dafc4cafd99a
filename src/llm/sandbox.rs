//! Runs the agent's Python in bubblewrap. It sees the interpreter, a copy of the trials and a
//! scratch folder, and no network, environment or other file.

use std::fs;
use std::path::{Path, PathBuf};

use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::platform::child::{self, capture, user_command};
use crate::study::{Study, Trial};

pub const DESCRIPTION: &str = "Run Python and get what it prints. /data/trials.json lists the trials, each with `status`, `config` and \
`metrics`. Files in the working folder last for the campaign. There is no network. Limits: 60 s, 2 GiB, 4 kB of output";

const TIME: Duration = Duration::from_secs(60);
const OUTPUT_BYTES: usize = 4000;
const SCRATCH_BYTES: u64 = 256 << 20;
/// Hard limits cannot be raised again by the code that follows.
const PRELUDE: &str = "import resource as r, runpy
for limit, value in (r.RLIMIT_AS, 2 << 30), (r.RLIMIT_FSIZE, 64 << 20), (r.RLIMIT_NPROC, 32), (r.RLIMIT_CORE, 0):
    r.setrlimit(limit, (value, value))
runpy.run_path('/data/analysis.py', run_name='__main__')";
/// Only the parts of a prefix, since a project with its secrets can be a prefix itself.
const SURVEY: &str = "import json, os, site, sys
prefixes = {sys.prefix, sys.base_prefix}
parts = [os.path.join(p, part) for p in prefixes for part in ('bin', 'lib', 'lib64', 'pyvenv.cfg')]
packages = site.getusersitepackages() if site.ENABLE_USER_SITE else ''
print(json.dumps([sys.executable, os.path.join(sys.base_prefix, 'lib'), packages, parts]))";

pub struct Sandbox {
    python: PathBuf,
    libraries: String,
    user_packages: String,
    visible: Vec<String>,
    scratch: PathBuf,
}

impl Sandbox {
    /// Fails unless a trial run in the sandbox works.
    pub fn new(python: &Path, folder: &Path, scratch: &Path) -> Result<Self> {
        let shown = python.display().to_string();
        let output = user_command(std::slice::from_ref(&shown), folder, &[])
            .current_dir("/")
            .args(["-c", SURVEY])
            .output();
        let output =
            output.with_context(|| format!("cannot start `{shown}`; check `agent.python`"))?;
        let (python, libraries, user_packages, visible) = serde_json::from_slice(&output.stdout)
            .with_context(|| format!("`{shown}` is not Python 3"))?;
        let sandbox = Self {
            python,
            libraries,
            user_packages,
            visible,
            scratch: std::path::absolute(scratch)?,
        };
        let trial = sandbox.execute("[]", "print('ready')", Instant::now() + TIME)?;
        ensure!(
            trial["stdout"] == "ready\n",
            "bubblewrap does not work here: {}",
            trial["stderr"]
        );
        Ok(sandbox)
    }

    pub fn run(&self, study: &Study, code: &str, deadline: Instant) -> Result<Value> {
        self.execute(
            &study
                .trials
                .iter()
                .map(Trial::view)
                .collect::<Value>()
                .to_string(),
            code,
            deadline,
        )
    }

    fn execute(&self, trials: &str, code: &str, deadline: Instant) -> Result<Value> {
        let data = tempfile::tempdir()?;
        fs::create_dir_all(&self.scratch)?;
        fs::write(data.path().join("trials.json"), trials)?;
        fs::write(data.path().join("analysis.py"), code)?;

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
        let system = [
            "/usr/bin",
            "/usr/lib",
            "/usr/lib64",
            "/bin",
            "/lib",
            "/lib64",
            "/etc/alternatives",
            "/etc/ld.so.cache",
        ];
        for path in system
            .into_iter()
            .chain(
                self.visible
                    .iter()
                    .chain([&self.user_packages])
                    .map(String::as_str),
            )
            .filter(|path| !path.is_empty())
        {
            command.args(["--ro-bind-try", path, path]);
        }
        command
            .arg("--ro-bind")
            .arg(data.path())
            .args(["/data", "--bind"])
            .arg(&self.scratch)
            .args(["/scratch", "--chdir", "/scratch"]);
        command.args(["--dev", "/dev", "--remount-ro", "/dev", "--remount-ro", "/"]);
        let threads = [("OPENBLAS_NUM_THREADS", "1"), ("OMP_NUM_THREADS", "1")];
        let paths = [
            ("HOME", "/scratch"),
            ("TMPDIR", "/scratch"),
            ("LD_LIBRARY_PATH", &self.libraries),
            ("PYTHONPATH", &self.user_packages),
        ];
        for (name, value) in threads.into_iter().chain(paths) {
            command.args(["--setenv", name, value]);
        }
        command.arg(&self.python).args(["-u", "-c", PRELUDE]);
        // Half the time that is left, so that the model can still decide.
        let limit = TIME.min(deadline.saturating_duration_since(Instant::now()) / 2);
        let (ended, stdout, stderr) =
            capture(&mut command, limit).context("cannot start `bwrap`; install bubblewrap")?;
        let mut problem = ended.err().map(|error| error.to_string());
        if size(&self.scratch) > SCRATCH_BYTES {
            fs::remove_dir_all(&self.scratch)?;
            problem = Some("the working folder grew past 256 MiB, and was emptied".into());
        }
        let is_cut = stdout.total() > OUTPUT_BYTES as u64;
        Ok(
            json!({"stdout": stdout.text(OUTPUT_BYTES), "stderr": stderr.text(OUTPUT_BYTES / 2), "only_the_end_is_shown": is_cut, "problem": problem}),
        )
    }
}

/// Links are not followed.
fn size(folder: &Path) -> u64 {
    let of_entry = |entry: fs::DirEntry| {
        entry.metadata().map_or(0, |file| {
            if file.is_dir() {
                size(&entry.path())
            } else {
                file.len()
            }
        })
    };
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(of_entry)
        .sum()
}
