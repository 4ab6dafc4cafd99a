//! Whole runs: starting, steering, killing and resuming them.

use serde_json::json;

use crate::engine::distinct;
use crate::lab::{Lab, assert_has, eventually, list, number, repository, signal};

#[test]
fn init_writes_a_campaign_that_runs_as_it_is() {
    let lab = Lab::new();
    lab.get("init");
    lab.refuses("init", json!({}), "never overwritten");
    assert_eq!(lab.run()["observed"], 20);
    assert!(!lab.read("run.log").contains('\u{1b}'));
    assert_eq!(lab.run()["observed"], 20);
}

#[test]
fn the_readmes_campaign_finds_a_good_yield() {
    let lab = Lab::new();
    std::fs::copy(
        repository("config/flow-reactor.toml"),
        lab.path("campaign.toml"),
    )
    .unwrap();
    let result = lab.run();
    assert!(
        result["observed"] == result["budget"]
            && number(&result["best"]["metrics"]["yield_pct"]) > 70.0,
        "{result}"
    );
}

#[test]
fn o1_a_killed_run_reattaches_to_its_jobs() {
    let lab = Lab::scripted(6, "parallel = 3", "await go$T; result");
    let run = lab.start();
    eventually("three jobs run", || lab.runs().len() == 3);
    drop(run);
    assert!(lab.get("status")["lease"].is_null());
    // One job ends while nobody watches, and the others after the restart.
    lab.write("go1", "");
    let run = lab.start();
    lab.await_status("/observed", 1);
    (2..=6).for_each(|trial| lab.write(&format!("go{trial}"), ""));
    assert_eq!(
        (&run.succeed()["observed"], lab.runs()),
        (&json!(6), vec![1, 2, 3, 4, 5, 6])
    );
}

#[test]
fn o6_the_last_result_counts_and_a_free_slot_waits_for_no_batch() {
    let lab = Lab::scripted(5, "parallel = 2", "[ $T = 1 ] && await go; result");
    let run = lab.start();
    lab.await_status("/observed", 4);
    lab.write("go", "");
    assert_eq!(run.succeed()["best"]["trial_id"], 1);
}

#[test]
fn only_trials_submitted_with_dispatch_are_run() {
    let lab = Lab::scripted(4, "", "result");
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    lab.ok("submit", json!({"config": {"x": 0.25}}));
    lab.ok("submit", json!({"config": {"x": 0.75}, "dispatch": true}));
    lab.get("ask");
    lab.ok("ask", json!({"dispatch": true}));
    lab.ok("submit", json!({"config": {"x": 0.5}, "dispatch": true}));
    assert_eq!((&lab.run()["pending"], lab.runs()), (&json!(3), vec![2, 4]));
}

#[test]
fn a_running_campaign_obeys_pause_bounds_and_stop() {
    let lab = Lab::scripted(50, "", "await go$T; result");
    let run = lab.start();
    eventually("a job runs", || lab.runs() == [1]);
    lab.get("pause");
    lab.write("go1", "");
    lab.await_status("/observed", 1);
    lab.ok("submit", json!({"config": {"x": 0.1}, "dispatch": true}));
    lab.ok("set-bounds", json!({"bounds": {"x": [0.9, 0.91]}}));
    lab.await_status("/cancelled", 1);
    lab.get("resume");
    eventually("the next job runs", || lab.runs() == [1, 3]);
    lab.get("stop");
    lab.write("go3", "");
    assert_eq!(run.succeed()["end"], "stopped");
    assert!((0.9..=0.91).contains(&number(&lab.trials()[2]["config"]["x"])));
    assert_eq!(lab.run()["observed"], 2);
}

#[test]
fn ctrl_c_says_what_still_runs_and_a_second_run_is_refused() {
    let lab = Lab::scripted(2, "", "await go; result");
    let run = lab.start();
    eventually("a job runs", || lab.runs() == [1]);
    assert_eq!(lab.get("status")["lease"]["pid"], run.child.id());
    assert_has(
        &lab.raw(&["run", "campaign.toml"])["error"],
        &format!("process {}", run.child.id()),
    );
    signal("INT", run.child.id());
    run.fail("Still running: trial 1 on slot 1. Resume with `labloop run campaign.toml`");
    lab.write("go", "");
    assert_eq!(
        (&lab.run()["observed"], lab.runs()),
        (&json!(2), vec![1, 2])
    );
}

#[test]
fn only_what_changed_in_the_file_is_applied_on_resume() {
    let lab = Lab::scripted(2, "", "result");
    lab.run();
    lab.ok("set-budget", json!({"budget": 3}));
    lab.edit("\"minimize\"", "\"maximize\"");
    assert_eq!(lab.run()["best"]["trial_id"], 3);
    assert_has(lab.read("run.log"), "objectives is now");
    let logged = list(lab.get("events")).len();
    lab.edit("budget = 2", "budget = 9");
    lab.edit("x = {", "z = {");
    lab.start().fail("`space.x`");
    assert_eq!(list(lab.get("events")).len(), logged);
}

#[test]
fn a_table_is_looked_up_until_its_space_is_exhausted() {
    let lab = Lab::campaign(9, "kind = \"table\"\nfile = \"yields.csv\"\nparallel = 2");
    lab.edit(
        "upper = 1 }",
        "upper = 1, step = 0.5 }\nbase = { kind = \"choice\", values = [\"a\", \"b\"] }",
    );
    lab.write(
        "yields.csv",
        "\u{FEFF}Base;X;Y;cost\r\na;0;5;1\r\na;0,5;4;1\r\na;1;6;1\r\nb;0;7;1\r\nb;0,50;2,5;3\r\nc;1;0;1\r\n",
    );
    let result = lab.run();
    assert_eq!(
        (&result["end"], &result["failed"], distinct(&lab.trials())),
        (&json!("space_exhausted"), &json!(1), 6)
    );
    assert_eq!(result["best"]["metrics"], json!({"y": 2.5, "cost": 3.0}));
}

#[test]
fn trials_at_the_bench_are_not_handed_to_another_oracle() {
    let lab = Lab::campaign(2, "kind = \"manual\"");
    let run = lab.start();
    lab.await_status("/slots/0/state", "busy");
    drop(run);
    lab.edit(
        "kind = \"manual\"",
        "kind = \"command\"\ncommand = [\"true\"]",
    );
    lab.start().fail("trials 1 are with the old oracle");
}

#[test]
fn a_vial_keeps_its_slot_over_a_stop() {
    let lab = Lab::campaign(3, "kind = \"manual\"\nparallel = 3");
    let run = lab.start();
    run.await_log("trial 3 on slot 3");
    lab.ok("observe", json!({"trial": 1, "metrics": {"y": 1}}));
    assert_eq!(lab.get("stop")["running"], json!([2, 3]));
    run.succeed();
    lab.get("resume");
    let run = lab.start();
    run.await_log("trial 3 on slot 3");
    run.await_log("trial 2 on slot 2");
}

#[test]
fn an_edit_of_the_files_limits_keeps_those_that_a_verb_added() {
    let lab = Lab::scripted(1, "", r#"echo '{"y": 1, "cost": 1, "heat": 1}'"#);
    let limits =
        "rules = [\"x <= 0.9\", \"x >= 0.01\"]\nconstraints = [{ metric = \"cost\", upper = 5 }]";
    lab.edit("seed = 7", limits);
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    lab.ok("set-space", json!({"rules": ["x<=0.9", "x <= 0.1"]}));
    let constraints = json!([{"metric": "cost", "upper": 5}, {"metric": "heat", "upper": 2}]);
    lab.ok("set-constraints", json!({"constraints": constraints}));
    lab.edit("0.9", "0.8");
    lab.edit("upper = 5", "upper = 6");

    let status = lab.run();
    assert_eq!(status["rules"], json!(["x <= 0.8", "x <= 0.1"]));
    let expected = json!([
        {"metric": "heat", "lower": null, "upper": 2.0},
        {"metric": "cost", "lower": null, "upper": 6.0},
    ]);
    assert_eq!(status["constraints"], expected);
    assert_has(
        lab.read("run.log"),
        "the rule `x <= 0.1` is not in the file, and still holds",
    );

    lab.edit("x <= 0.8", "x >= 0.5");
    lab.start().fail("the study has the rule `x <= 0.1`");
}
