//! A scratch folder with a study in it, and the means to run labloop there.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use tempfile::TempDir;

pub const BINARY: &str = env!("CARGO_BIN_EXE_labloop");
pub const STATE: &str = "campaign.labloop";

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn cube(dimensions: usize) -> Value {
    Value::Object(
        (0..dimensions)
            .map(|axis| {
                (
                    format!("x{axis}"),
                    json!({"kind": "range", "lower": 0, "upper": 1}),
                )
            })
            .collect(),
    )
}

pub fn range(lower: f64, upper: f64) -> Value {
    json!({"kind": "range", "lower": lower, "upper": upper})
}

pub fn choice(values: Value) -> Value {
    json!({"kind": "choice", "values": values})
}

pub fn number(value: &Value) -> f64 {
    value
        .as_f64()
        .unwrap_or_else(|| panic!("{value} is not a number"))
}

pub fn list(value: Value) -> Vec<Value> {
    serde_json::from_value(value).unwrap()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(
            began.elapsed() < Duration::from_secs(120),
            "gave up waiting until {what}"
        );
        std::thread::sleep(Duration::from_millis(40));
    }
}

#[track_caller]
pub fn assert_has(text: impl ToString, part: &str) {
    let text = text.to_string();
    assert!(text.contains(part), "`{part}` is not in: {text}");
}

pub fn signal(name: &str, pid: impl ToString) {
    let script = format!("kill -{name} {}", pid.to_string());
    assert!(
        Command::new("sh")
            .args(["-c", &script])
            .status()
            .unwrap()
            .success()
    );
}

pub struct Lab {
    folder: TempDir,
    pub environment: Vec<(String, String)>,
}

impl Lab {
    pub fn new() -> Self {
        Self {
            folder: tempfile::tempdir().unwrap(),
            environment: Vec::new(),
        }
    }

    /// A study that minimizes `y`, unless `flags` say otherwise.
    pub fn study(space: Value, flags: Value) -> Self {
        let (lab, mut all) = (
            Self::new(),
            json!({"space": space, "objectives": {"y": "minimize"}, "seed": 7}),
        );
        all.as_object_mut()
            .unwrap()
            .extend(flags.as_object().unwrap().clone());
        lab.ok("create", all);
        lab
    }

    /// A campaign on `x` that minimizes `y`. `rest` starts inside its `[oracle]` table.
    pub fn campaign(budget: usize, rest: &str) -> Self {
        let lab = Self::new();
        let head = "seed = 7\n[space]\nx = { kind = \"range\", lower = 0, upper = 1 }\n[objectives]\ny = \"minimize\"";
        lab.write(
            "campaign.toml",
            &format!("budget = {budget}\n{head}\n[oracle]\n{rest}\n"),
        );
        lab
    }

    /// A campaign whose experiment is a shell script.
    pub fn scripted(budget: usize, settings: &str, script: &str) -> Self {
        let lab = Self::campaign(
            budget,
            &format!("kind = \"command\"\ncommand = [\"sh\", \"job.sh\"]\n{settings}"),
        );
        lab.script(script);
        lab
    }

    /// The script notes each start in `runs`. `await FILE` blocks, and `result` prints the trial's id as `y`.
    pub fn script(&self, script: &str) {
        let prelude = r#"T=$LABLOOP_TRIAL_ID; echo $T >> runs
await() { while [ ! -e "$1" ] && [ -e job.sh ]; do sleep 0.05; done; }
result() { echo "{\"y\": $T}"; }"#;
        self.write("job.sh", &format!("{prelude}\n{script}\n"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    pub fn edit(&self, from: &str, to: &str) {
        assert_has(self.read("campaign.toml"), from);
        self.write(
            "campaign.toml",
            &self.read("campaign.toml").replace(from, to),
        );
    }

    /// The trials that the instrument itself says it started, sorted.
    pub fn runs(&self) -> Vec<u64> {
        let mut runs: Vec<u64> = self
            .read("runs")
            .lines()
            .map(|line| line.parse().unwrap())
            .collect();
        runs.sort_unstable();
        runs
    }

    pub fn program(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let (ours, python) = (
            Path::new(BINARY).parent().unwrap(),
            repository("target/venv/bin"),
        );
        let path = format!(
            "{}:{}:{}",
            ours.display(),
            python.display(),
            std::env::var("PATH").unwrap()
        );
        command
            .current_dir(self.path(""))
            .env("LABLOOP_STATE", STATE)
            .env("PATH", path)
            .envs(self.environment.clone());
        command
    }

    pub fn raw(&self, arguments: &[&str]) -> Value {
        let output = self.program(BINARY).args(arguments).output().unwrap();
        let envelope: Value =
            serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
        assert_eq!(envelope["ok"], output.status.success(), "{envelope}");
        envelope
    }

    pub fn call(&self, verb: &str, flags: Value) -> Value {
        let mut arguments = vec![verb.to_string()];
        for (name, value) in flags.as_object().unwrap() {
            arguments.push(format!("--{}", name.replace('_', "-")));
            arguments.extend(
                (value != true)
                    .then(|| value.as_str().map_or_else(|| value.to_string(), Into::into)),
            );
        }
        self.raw(&arguments.iter().map(String::as_str).collect::<Vec<_>>())
    }

    #[track_caller]
    pub fn ok(&self, verb: &str, flags: Value) -> Value {
        let mut envelope = self.call(verb, flags);
        assert_eq!(envelope["ok"], true, "{envelope}");
        envelope["result"].take()
    }

    /// Checks that the verb fails with `cause` and changes nothing.
    #[track_caller]
    pub fn refuses(&self, verb: &str, flags: Value, cause: &str) {
        let before = fs::read(self.path(STATE)).ok();
        let envelope = self.call(verb, flags);
        assert_has(
            envelope["error"]
                .as_str()
                .unwrap_or_else(|| panic!("accepted: {envelope}")),
            cause,
        );
        assert!(
            before == fs::read(self.path(STATE)).ok(),
            "the study changed"
        );
    }

    #[track_caller]
    pub fn get(&self, verb: &str) -> Value {
        self.ok(verb, json!({}))
    }

    /// Imports a table, and gives the whole envelope.
    #[track_caller]
    pub fn import(&self, table: &str) -> Value {
        self.write("in.csv", table);
        let envelope = self.call("import", json!({"csv": "in.csv"}));
        assert_eq!(envelope["ok"], true, "{envelope}");
        envelope
    }

    #[track_caller]
    pub fn refuses_to_import(&self, table: &str, cause: &str) {
        self.write("in.csv", table);
        self.refuses("import", json!({"csv": "in.csv"}), cause);
    }

    /// One field of each trial, by its JSON pointer.
    pub fn column(&self, pointer: &str) -> Value {
        let field = |trial: &Value| trial.pointer(pointer).cloned().unwrap_or_default();
        self.trials().iter().map(field).collect()
    }

    pub fn trials(&self) -> Vec<Value> {
        list(self.get("trials"))
    }

    pub fn statuses(&self) -> Vec<String> {
        self.trials()
            .iter()
            .map(|trial| trial["status"].as_str().unwrap().into())
            .collect()
    }

    /// The study through the library, for tests that make many calls.
    pub fn service(&self) -> labloop::Service {
        labloop::Service::open(self.path(STATE)).unwrap()
    }

    /// Asks and answers `count` times. An experiment without metrics failed.
    pub fn optimize(
        &self,
        count: usize,
        experiment: impl Fn(&Value) -> Option<Value>,
    ) -> Vec<Value> {
        let mut service = self.service();
        let round = |_| {
            let trial = service.call("ask", json!({})).unwrap().result;
            let reply = match experiment(&trial["config"]) {
                Some(metrics) => service.call(
                    "observe",
                    json!({"trial": trial["trial_id"], "metrics": metrics}),
                ),
                None => service.call(
                    "fail",
                    json!({"trial": trial["trial_id"], "reason": "it clogged"}),
                ),
            };
            reply.unwrap().result
        };
        (0..count).map(round).collect()
    }

    pub fn record(&self, results: impl IntoIterator<Item = (Value, Value)>) {
        let mut service = self.service();
        for (config, metrics) in results {
            service
                .call("submit", json!({"config": config, "metrics": metrics}))
                .unwrap();
        }
    }

    /// Starts a program whose output goes to `NAME.out` and `NAME.log`.
    pub fn spawn(&self, name: &str, command: &mut Command) -> Background {
        let (out, log) = (
            self.path(&format!("{name}.out")),
            self.path(&format!("{name}.log")),
        );
        let child = command
            .stdin(Stdio::null())
            .stdout(File::create(&out).unwrap())
            .stderr(File::create(&log).unwrap());
        Background {
            child: child.spawn().unwrap(),
            out,
            log,
        }
    }

    pub fn start(&self) -> Background {
        let run = self.spawn(
            "run",
            self.program(BINARY)
                .args(["run", "campaign.toml", "--no-ui"]),
        );
        eventually("the run begins", || {
            !run.log().is_empty() || !self.read("run.out").is_empty()
        });
        run
    }

    #[track_caller]
    pub fn run(&self) -> Value {
        self.start().succeed()
    }

    pub fn await_status(&self, pointer: &str, expected: impl Into<Value>) {
        let expected = expected.into();
        eventually(&format!("status{pointer} is {expected}"), || {
            self.get("status").pointer(pointer) == Some(&expected)
        });
    }
}

/// Killed with SIGKILL when it is dropped.
pub struct Background {
    pub child: Child,
    out: PathBuf,
    log: PathBuf,
}

impl Background {
    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap_or_default()
    }

    pub fn await_log(&self, part: &str) {
        eventually(&format!("the log says `{part}`"), || {
            self.log().contains(part)
        });
    }

    pub fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    /// Its envelope.
    pub fn finish(&mut self) -> Value {
        eventually("the process ends", || !self.is_running());
        let envelope: Value = serde_json::from_slice(&fs::read(&self.out).unwrap())
            .unwrap_or_else(|_| panic!("{}", self.log()));
        assert_eq!(envelope["ok"], self.child.wait().unwrap().success());
        envelope
    }

    #[track_caller]
    pub fn succeed(mut self) -> Value {
        let mut envelope = self.finish();
        assert_eq!(envelope["ok"], true, "{envelope}");
        envelope["result"].take()
    }

    #[track_caller]
    pub fn fail(mut self, cause: &str) {
        let envelope = self.finish();
        assert_has(
            envelope["error"]
                .as_str()
                .unwrap_or_else(|| panic!("it succeeded: {envelope}")),
            cause,
        );
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}:\n{}", self.log.display(), self.log());
        }
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
