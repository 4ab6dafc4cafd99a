//! Each wrong input gets an error that names its cause, and changes nothing.

use serde_json::{Value, json};

use crate::lab::{Lab, STATE, assert_has, cube};

#[test]
fn wrong_flags_are_named() {
    let lab = Lab::study(
        json!({"x": cube(1)["x0"], "base": {"kind": "choice", "values": ["a", "b"]}}),
        json!({}),
    );
    lab.refuses(
        "predict",
        json!({"configs": [{"x": 0.5, "base": "a"}]}),
        "need observed trials",
    );
    lab.refuses("diagnostics", json!({}), "need observed trials");
    lab.optimize(3, |config| Some(json!({"y": config["x"], "cost": 1})));
    lab.get("ask");
    for (verb, flags, cause) in [
        (
            "submit",
            json!({"config": {"x": 2, "base": "a"}}),
            "`x`: 2 is outside the space",
        ),
        (
            "submit",
            json!({"config": {"x": 0.5, "base": "c"}}),
            "use one of \"a\", \"b\"",
        ),
        ("submit", json!({"config": {"x": 0.5}}), "`base` is missing"),
        (
            "submit",
            json!({"config": {"z": 0.5}}),
            "the space has x, base",
        ),
        ("submit", json!({"config": "{x: 1}"}), "malformed JSON"),
        ("submit", json!({}), "--config is missing"),
        (
            "observe",
            json!({"trial": 9, "metrics": {"y": 1}}),
            "no trial 9",
        ),
        (
            "observe",
            json!({"trial": 4, "metrics": {"why": 1}}),
            "none of the study's metrics (y)",
        ),
        (
            "observe",
            json!({"trial": 4, "metrics": {"y": "1"}}),
            "not a finite number",
        ),
        (
            "fail",
            json!({"trial": 1, "reason": "late"}),
            "observed already",
        ),
        ("settle", json!({"trial": 4, "as": "gone"}), "lost, rerun"),
        ("release", json!({"slot": "1"}), "not held"),
        ("suggest", json!({"q": 1_000_000_000}), "from 1 to 256"),
        ("suggest", json!({"q": -1}), "whole number"),
        ("suggest", json!({"count": 1}), "--count"),
        (
            "suggest",
            json!({"around": {"x": 3}}),
            "radius must be in (0, 1]",
        ),
        ("set-budget", json!({"budget": 0}), "from 1 to"),
        (
            "set-bounds",
            json!({"bounds": {"x": [0.6, 0.4]}}),
            "exceeds the upper",
        ),
        (
            "set-bounds",
            json!({"bounds": {"z": [0, 1]}}),
            "the space has x, base",
        ),
        (
            "set-acqf",
            json!({"acqf": "nehvi"}),
            "use one of noisy_logei, logei, pi, ucb, sobol",
        ),
        (
            "set-kernel",
            json!({"kernel": "cubic"}),
            "matern32, matern52, rbf",
        ),
        (
            "set-objectives",
            json!({"objectives": {"speed": "max"}}),
            "the study has y, cost",
        ),
        (
            "set-objectives",
            json!({"objectives": {"y": "up"}}),
            "`minimize`",
        ),
        (
            "set-constraints",
            json!({"constraints": [{"metric": "cots", "upper": 1}]}),
            "unknown metric `cots`",
        ),
        (
            "set-constraints",
            json!({"constraints": [{"metric": "cost", "lower": 2, "upper": 1}]}),
            "above `upper`",
        ),
    ] {
        lab.refuses(verb, flags, cause);
    }
}

#[test]
fn a_wrong_create_leaves_no_file() {
    let lab = Lab::new();
    let objectives: Value = (0..5)
        .map(|index| (format!("y{index}"), json!("min")))
        .collect();
    lab.refuses(
        "create",
        json!({"space": cube(257), "objectives": {"y": "min"}}),
        "limit of 256",
    );
    lab.refuses(
        "create",
        json!({"space": cube(1), "objectives": objectives}),
        "1 to 4",
    );
    lab.refuses(
        "create",
        json!({"space": {"x": {"kind": "line"}}, "objectives": {"y": "min"}}),
        "`x.kind`",
    );
    assert_eq!(std::fs::read_dir(lab.path("")).unwrap().count(), 0);
}

#[test]
fn a_wrong_campaign_file_names_its_key_and_creates_nothing() {
    for (from, to, cause) in [
        ("budget", "budgte", "unknown field `budgte`"),
        ("budget = 5", "budget = \"5\"", "`budget`"),
        ("budget = 5", "budget = ", "line 1"),
        ("upper = 1", "upper = nan", "`space.x`"),
        ("\"minimize\"", "\"smaller\"", "`objectives.y`"),
        ("\"command\"", "\"robot\"", "use one of command"),
        ("[\"sh\", \"job.sh\"]", "\"sh job.sh\"", "no shell runs it"),
        ("parallel = 2", "parallel = 0", "`parallel`: must be from 1"),
        (
            "parallel = 2",
            "timeout = 30",
            "`timeout`: `30` is not a duration",
        ),
        ("parallel = 2", "delay = \"1s\"", "unknown field `delay`"),
    ] {
        let lab = Lab::scripted(5, "parallel = 2", "result");
        lab.edit(from, to);
        assert_has(
            lab.raw(&["run", "campaign.toml"])["error"]
                .as_str()
                .unwrap(),
            cause,
        );
        assert!(!lab.path(STATE).exists());
    }
}

#[test]
fn a_cell_cannot_steer_the_terminal() {
    let lab = Lab::study(cube(1), json!({}));
    lab.write("in.csv", "x0,y\n0.5,\u{1b}]0;title\u{7}\u{9b}2J\u{202e}\n");
    let import = format!("{} import --csv in.csv", crate::lab::BINARY);
    // `script` gives it a terminal.
    for command in [
        &["script", "-qc", &import, "/dev/null"][..],
        &["sh", "-c", &import],
    ] {
        let output = lab
            .program(command[0])
            .args(&command[1..])
            .output()
            .unwrap();
        let shown = String::from_utf8(output.stdout).unwrap();
        assert_has(&shown, "is not a number");
        assert!(
            !shown.contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}']),
            "{shown:?}"
        );
    }
}
