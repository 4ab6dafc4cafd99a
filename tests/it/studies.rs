//! The life of trials by hand, and the file that holds them.

use serde_json::json;

use crate::lab::{BINARY, Lab, STATE, assert_has, cube, list};

#[test]
fn l3_rounding_does_not_make_a_new_point() {
    let lab = Lab::study(
        json!({"flow": {"kind": "range", "lower": 0, "upper": 1, "step": 0.01}}),
        json!({}),
    );
    lab.ok("submit", json!({"config": {"flow": 0.5}}));
    let trial = lab.ok(
        "observe",
        json!({"config": {"flow": 0.5000000003}, "metrics": {"y": 1}}),
    );
    assert_eq!(
        (&trial["trial_id"], &trial["config"]),
        (&json!(1), &json!({"flow": 0.5}))
    );
}

#[test]
fn o4_many_processes_report_at_once() {
    let lab = Lab::study(cube(1), json!({}));
    (0..32).for_each(|_| drop(lab.get("ask")));
    let report = |trial: u32| {
        let arguments = [
            "observe",
            "--trial",
            &trial.to_string(),
            "--metrics",
            &json!({"y": trial}).to_string(),
        ]
        .map(String::from);
        lab.spawn(&trial.to_string(), lab.program(BINARY).args(arguments))
    };
    (1..=32)
        .map(report)
        .collect::<Vec<_>>()
        .into_iter()
        .for_each(|process| drop(process.succeed()));
    assert!(
        lab.trials()
            .iter()
            .all(|trial| trial["metrics"]["y"].as_f64() == trial["trial_id"].as_f64())
    );
}

#[test]
fn o4_a_write_that_does_not_fit_says_so_and_tears_nothing() {
    let lab = Lab::study(cube(1), json!({}));
    // A limit on file sizes fails writes as a full disk does.
    let script = r#"trap '' XFSZ; ulimit -f 64; while labloop submit --config '{"x0":0.5}' --metrics '{"y":1}' --reason "$0"; do :; done"#;
    let output = lab
        .program("sh")
        .args(["-c", script, &"why ".repeat(300)])
        .output()
        .unwrap();
    let replies = String::from_utf8(output.stdout).unwrap();
    assert_has(replies.lines().last().unwrap(), "nothing was recorded");
    let accepted = replies.lines().count() - 1;
    assert!(accepted > 3);
    assert_eq!(lab.statuses(), vec!["observed"; accepted]);
    lab.get("ask");
}

#[test]
fn the_budget_counts_what_is_open_or_was_started() {
    let lab = Lab::study(cube(1), json!({"budget": 3}));
    (0..3).for_each(|_| drop(lab.get("ask")));
    lab.refuses("ask", json!({}), "set-budget");
    lab.ok("fail", json!({"trial": 1, "reason": "clog"}));
    lab.ok("settle", json!({"trial": 2, "as": "lost"}));
    lab.refuses("ask", json!({}), "budget is spent");
    lab.ok("cancel", json!({"trial": 3}));
    lab.get("ask");
    assert_has(
        &lab.call("submit", json!({"config": {"x0": 0.1}}))["warnings"],
        "past the budget",
    );
    lab.ok("set-budget", json!({"budget": 5}));
    assert_eq!(lab.get("status")["remaining"], 1);
}

#[test]
fn a_result_for_a_closed_trial_is_stored_and_flagged() {
    let lab = Lab::study(cube(1), json!({}));
    (0..2).for_each(|_| drop(lab.ok("submit", json!({"config": {"x0": 0.5}}))));
    assert_eq!(
        lab.ok("cancel", json!({"config": {"x0": 0.5}}))["trial_id"],
        1
    );
    let observe = |y| lab.ok("observe", json!({"trial": 1, "metrics": {"y": y}}));
    assert_eq!(observe(1)["flags"], json!(["late"]));
    let logged = list(lab.get("events")).len();
    observe(1);
    assert_eq!(list(lab.get("events")).len(), logged);
    let trial = observe(2);
    assert_eq!(
        (&trial["metrics"], &trial["kept_aside"]),
        (&json!({"y": 1.0}), &json!([{"y": 2.0}]))
    );
}

#[test]
fn a_file_that_is_no_study_of_ours_is_refused_untouched() {
    let lab = Lab::new();
    lab.refuses("status", json!({}), "there is no study");
    for text in ["", "{\"trials\": []}", &"name = 1\n".repeat(500)] {
        lab.write(STATE, text);
        lab.refuses("ask", json!({}), "not a labloop study");
        lab.refuses(
            "create",
            json!({"space": cube(1), "objectives": {"y": "min"}}),
            "never overwritten",
        );
    }
    let lab = Lab::study(cube(1), json!({}));
    rusqlite::Connection::open(lab.path(STATE))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    lab.refuses("ask", json!({}), "newer version");
}
