//! Scripts as they are: settings as options, and metrics in text.

use serde_json::json;

use crate::amqp::{amqp_lab, worker_with};
use crate::lab::{Lab, assert_has, list};
use crate::servers::{BROKER, SLURM};

const SCRIPT: &str = r#"import argparse, sys
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float, required=True)
parser.add_argument("--model", required=True)
parser.add_argument("--depth", type=int)
given = parser.parse_args()
for epoch in range(1, 4):
    print(f"Epoch {epoch}/3: y = {9 / epoch}", file=sys.stderr, flush=True)
print(f"done, y = {given.x!r} depth {given.depth or 0} letters {len(given.model)}", file=sys.stderr)"#;
const COMMAND: [&str; 7] = [
    "python3",
    "train.py",
    "--x",
    "{x}",
    "--model={model}",
    "--depth",
    "{depth}",
];
const PATTERNS: &str =
    r#"{"y": "y = (\\S+)", "depth_seen": "depth (\\d+)", "letters": "letters (\\d+)"}"#;
const STEP: &str = r"Epoch (\d+)";

fn prepare(lab: &Lab) {
    lab.write("train.py", SCRIPT);
    let more = r#"model = { kind = "choice", values = ["tree", "a b; $(c)"] }
depth = { kind = "choice", values = [3, {}], when = { model = ["tree"] } }
[objectives]"#;
    lab.edit("[objectives]", more);
    // Only then are curves logged. It stops nothing.
    lab.edit(
        "[oracle]",
        "[early_stopping]\nmin_step = 9\nmax_step = 10\n[oracle]\nrepeatable = true",
    );
    let start = r#"start = [{ x = 1e-7, model = "tree", depth = 3 }, { x = 0.5, model = "tree", depth = {} }, { x = 1, model = "a b; $(c)" }]"#;
    lab.edit("seed = 7", &format!("seed = 7\n{start}"));
}

fn job_lab(kind: &str) -> Lab {
    let patterns = PATTERNS.replace("\": ", "\" = ");
    let oracle =
        format!("kind = \"{kind}\"\ncommand = {COMMAND:?}\nmetrics = {patterns}\nstep = '{STEP}'");
    let lab = Lab::campaign(3, &oracle);
    prepare(&lab);
    lab
}

fn check_results(lab: &Lab) {
    lab.run();
    assert_eq!(lab.column("/metrics/y"), json!([1e-7, 0.5, 1.0]));
    assert_eq!(lab.column("/metrics/depth_seen"), json!([3.0, 0.0, 0.0]));
    assert_eq!(lab.column("/metrics/letters"), json!([4.0, 4.0, 9.0]));
    let events = list(lab.get("events"));
    let reached = events
        .iter()
        .filter(|event| event["event"] == "reached" && event["trial"] == 1);
    assert_eq!(
        reached
            .take(2)
            .map(|event| &event["value"])
            .collect::<Vec<_>>(),
        [9.0, 4.5]
    );
}

#[test]
fn a_command_takes_placeholders_and_is_read_by_patterns() {
    check_results(&job_lab("command"));
}

#[test]
fn a_slurm_job_takes_placeholders_and_is_read_by_patterns() {
    let mut lab = job_lab("slurm");
    lab.edit("command = ", "poll = \"300ms\"\ncommand = ");
    SLURM.admit(&mut lab);
    check_results(&lab);
}

#[test]
fn a_workers_command_takes_placeholders_and_is_read_by_patterns() {
    let lab = amqp_lab(&BROKER, 3, "", "");
    prepare(&lab);
    let flags = [&["--metrics", PATTERNS, "--step", STEP, "--"][..], &COMMAND].concat();
    let _worker = worker_with(&lab, "a", "a", &flags);
    check_results(&lab);
}

#[test]
fn the_doctor_checks_placeholders_and_patterns_and_runs_nothing() {
    let doctor = |lab: &Lab| lab.raw(&["doctor", "campaign.toml"]);
    assert_eq!(doctor(&job_lab("command"))["ok"], true);
    for (from, to, cause) in [
        ("{depth}", "{dpeth}", "names no parameter `dpeth`"),
        ("{depth}", "echo {depth}", "an argument of its own"),
        ("{depth}", "3", "never gets depth"),
        (
            "\"y\" = ",
            "\"loss\" = ",
            "no pattern for the objective `y`",
        ),
        (STEP, r"Epoch \d+", "needs brackets"),
        (STEP, r"Epoch (\d+", "not a regular expression"),
    ] {
        let lab = job_lab("command");
        lab.edit(from, to);
        assert_has(&doctor(&lab)["error"], cause);
    }
}

#[test]
fn output_that_no_pattern_matches_fails_the_trial_and_says_so() {
    let lab = job_lab("command");
    lab.write("train.py", "print('loss: 1')");
    lab.start().finish();
    assert_has(&lab.trials()[0]["cause"], "patterns of `metrics`");
}
