//! The rules of the job runner, on real processes.

use serde_json::json;

use crate::lab::{Lab, assert_has, eventually, signal};

#[test]
fn a_job_gets_its_config_and_its_environment_but_no_secret() {
    let script = r#"env > env.txt; printf %s "$1" > argument; cp "$LABLOOP_CONFIG_FILE" file; echo kept > "$LABLOOP_JOB_DIR/data"
echo noise; result; echo"#;
    let mut lab = Lab::scripted(1, "", script);
    lab.edit(
        "[objectives]",
        "base = { kind = \"choice\", values = [\"$(touch hacked); 'a'\"] }\n[objectives]",
    );
    lab.environment = [
        "OPENAI_API_KEY",
        "ANTHROPIC_API_KEY",
        "LABLOOP_AMQP_URL",
        "LABLOOP_TOKEN",
    ]
    .map(|name| (name.into(), "hush-hush".into()))
    .into();
    let (best, environment) = (lab.run()["best"].clone(), lab.read("env.txt"));
    assert_eq!(
        [lab.read("argument"), lab.read("file")],
        [best["config"].to_string(), best["config"].to_string()]
    );
    assert!(
        environment.contains("LABLOOP_SLOT=1\n")
            && !environment.contains("hush-hush")
            && !lab.path("hacked").exists()
    );
    let folder = environment
        .lines()
        .find_map(|line| line.strip_prefix("LABLOOP_JOB_DIR="))
        .unwrap();
    assert_eq!(lab.read(&format!("{folder}/data")), "kept\n");
}

#[test]
fn a_bad_exit_or_last_line_fails_that_trial_alone() {
    let script = r#"case $T in
2) echo "the tube clogged" >&2; exit 3;;
3) echo '{"y": NaN}';;
4) result; echo done;;
5) echo '{"why": 1}';;
6) head -c 3000000 /dev/zero | tr '\0' 7;;
7) ;;
*) result;;
esac"#;
    let lab = Lab::scripted(8, "", script);
    assert_eq!(lab.run()["observed"], 2);
    let trials = lab.trials();
    for (trial, cause) in trials[1..].iter().zip([
        "exit 3: the tube clogged",
        "NaN",
        "`done`",
        "no objective (y)",
        "1 MiB",
        "printed nothing",
    ]) {
        assert_eq!(
            (&trial["status"], &trial["metrics"]),
            (&json!("failed"), &json!({}))
        );
        assert_has(&trial["cause"], cause);
    }
    assert_eq!(trials[1]["stderr"], "the tube clogged\n");
}

#[test]
fn a_job_may_print_a_gigabyte() {
    let lab = Lab::scripted(
        1,
        "",
        "yes 'a line of chatter' | head -c 1073741824; echo; result",
    );
    assert_eq!(lab.run()["observed"], 1);
    let kept = lab
        .program("du")
        .args(["-sk", "."])
        .output()
        .unwrap()
        .stdout;
    assert!(
        String::from_utf8(kept)
            .unwrap()
            .split('\t')
            .next()
            .unwrap()
            .parse::<u32>()
            .unwrap()
            < 1000
    );
}

#[test]
fn a_timed_out_job_is_asked_then_killed_then_cleaned_up() {
    let settings = "timeout = \"1s\"\ngrace = \"1s\"\ncleanup = [\"sh\", \"-c\", \"echo cleaned $LABLOOP_SLOT >> story\"]";
    let script = r#"[ $T = 2 ] && { result; exit; }
(trap '' TERM; await never) & echo $! > child
trap 'echo asked >> story' TERM; await never"#;
    let lab = Lab::scripted(2, settings, script);
    lab.run();
    assert_eq!(
        (lab.statuses(), lab.read("story")),
        (
            vec!["failed".into(), "observed".into()],
            "asked\ncleaned 1\n".into()
        )
    );
    assert_has(&lab.trials()[0]["cause"], "timed out after 1s");
    let state = lab.read(&format!("/proc/{}/stat", lab.read("child").trim()));
    assert!(state.is_empty() || state.contains(") Z "), "{state}");
}

#[test]
fn a_killed_job_holds_its_slot_until_a_cleanup_succeeds_or_a_person_releases_it() {
    for (cleanup, cause) in [
        ("", "no cleanup command"),
        ("cleanup = [\"false\"]", "cleanup command failed"),
    ] {
        let lab = Lab::scripted(
            2,
            &format!("timeout = \"1s\"\n{cleanup}"),
            "[ $T = 1 ] && await never; result",
        );
        let run = lab.start();
        run.await_log("every slot is held");
        assert_has(&lab.get("status")["slots"][0]["reason"], cause);
        drop(run);
        let run = lab.start();
        run.await_log("every slot is held");
        assert_eq!(lab.runs(), [1]);
        lab.ok("release", json!({"slot": "1"}));
        assert_eq!(run.succeed()["observed"], 1);
    }
}

#[test]
fn a_repeatable_oracle_holds_nothing_after_a_kill() {
    let lab = Lab::scripted(
        2,
        "timeout = \"1s\"\nrepeatable = true",
        "[ $T = 1 ] && await never; result",
    );
    lab.run();
    assert_eq!(
        (lab.statuses(), lab.runs()),
        (vec!["failed".into(), "observed".into()], vec![1, 2])
    );
}

#[test]
fn cancel_ends_a_running_job_and_keeps_what_it_printed() {
    let lab = Lab::scripted(
        1,
        "cleanup = [\"touch\", \"cleaned\"]",
        "trap 'result; exit' TERM; touch armed; await never",
    );
    let run = lab.start();
    eventually("the job runs", || lab.path("armed").exists());
    lab.ok("cancel", json!({"trial": 1}));
    assert_eq!(run.succeed()["spent"], 1);
    let trial = &lab.trials()[0];
    assert!(
        trial["status"] == "cancelled"
            && trial["kept_aside"] == json!([{"y": 1.0}])
            && lab.path("cleaned").exists()
    );
}

#[test]
fn exit_75_holds_that_instrument_and_teaches_nothing() {
    let lab = Lab::scripted(
        5,
        "parallel = 2",
        "[ $LABLOOP_SLOT = 1 ] && { echo 'pump stalled' >&2; exit 75; }; sleep 0.2; result",
    );
    let result = lab.run();
    assert_eq!(
        [&result["observed"], &result["lost"], &result["failed"]],
        [4, 1, 0]
    );
    assert_has(&result["slots"][0]["reason"], "pump stalled");
}

#[test]
fn a_long_later_streak_of_failures_holds_the_instrument() {
    let lab = Lab::scripted(20, "", "[ $T = 1 ] && result || exit 1");
    lab.start().await_log("8 experiments in a row");
    assert_eq!(lab.runs().len(), 9);
}

#[test]
fn a_constraint_that_no_result_has_holds_the_instrument_once() {
    let lab = Lab::scripted(8, "", "result");
    lab.edit(
        "[objectives]",
        "[[constraints]]\nmetric = \"purty\"\nlower = 1\n[objectives]",
    );
    let run = lab.start();
    run.await_log("results lack `purty`");
    lab.refuses("incumbent", json!({}), "none has `purty`");
    assert_eq!(lab.runs().len(), 5);
    lab.get("release");
    assert_eq!(run.succeed()["observed"], 8);
}

#[test]
fn o7_a_typo_ends_the_run_with_its_cause_and_costs_nothing() {
    for (typo, cause) in [
        ("\"shh\", \"job.sh\"", "cannot start `shh`"),
        ("\"sh\", \"jbo.sh\"", "jbo.sh"),
    ] {
        let lab = Lab::scripted(30, "parallel = 3", "result");
        lab.edit("\"sh\", \"job.sh\"", typo);
        lab.start().fail(cause);
        let status = lab.get("status");
        assert!(
            status["spent"] == 0 && status["failed"] == 0 && lab.trials().len() <= 8,
            "{status}"
        );
        lab.edit(typo, "\"sh\", \"job.sh\"");
        assert_eq!(lab.run()["observed"], 30);
    }
}

/// Leaves trial 1 as a reboot would: claimed, with neither a process nor a result.
fn reboot_during_trial_1(settings: &str) -> Lab {
    let lab = Lab::scripted(
        2,
        settings,
        "[ -e pids ] || { echo $PPID $$ > pid; mv pid pids; await never; }; result",
    );
    let run = lab.start();
    eventually("the job runs", || lab.path("pids").exists());
    drop(run);
    signal("KILL", lab.read("pids"));
    lab
}

#[test]
fn a_vanished_job_is_in_doubt_and_only_a_person_reruns_it() {
    let lab = reboot_during_trial_1("");
    let run = lab.start();
    run.await_log("every slot is held");
    assert_eq!(lab.statuses(), ["in_doubt"]);
    assert_eq!(
        lab.ok("settle", json!({"trial": 1, "as": "rerun"}))["config"],
        lab.trials()[0]["config"]
    );
    lab.get("release");
    run.succeed();
    assert_eq!(
        (lab.statuses(), lab.runs()),
        (vec!["lost".into(), "observed".into()], vec![1, 2])
    );
}

#[test]
fn a_cleanup_frees_the_slot_of_a_vanished_job_and_the_run_lists_the_doubt() {
    let lab = reboot_during_trial_1("cleanup = [\"true\"]");
    assert_eq!(
        (&lab.run()["trials_in_doubt"], lab.runs()),
        (&json!([1]), vec![1, 2])
    );
}

#[test]
fn a_repeatable_oracle_retries_a_vanished_job_at_no_cost() {
    let lab = reboot_during_trial_1("repeatable = true");
    assert_eq!(
        (&lab.run()["observed"], lab.runs()),
        (&json!(2), vec![1, 1, 2])
    );
}

#[test]
fn a_null_metric_was_not_measured() {
    let lab = Lab::scripted(1, "", "echo '{\"y\": 1, \"purity\": null}'");
    lab.run();
    assert_eq!(lab.trials()[0]["metrics"], json!({"y": 1.0}));
}

#[test]
fn early_stopping_finds_the_objective_among_any_number_of_metrics() {
    let script = r#"others=$(seq -f '"m%g": 0,' 200 | tr -d '\n')
echo "{\"labloop\": \"progress\", \"step\": 1, \"metrics\": {$others \"y\": $T}}"
[ $T = 6 ] && await never; result"#;
    let lab = Lab::scripted(
        6,
        "repeatable = true\n[early_stopping]\nmin_step = 1",
        script,
    );
    lab.run();
    assert_eq!(lab.statuses()[5], "stopped");
}

#[test]
fn neither_a_null_nor_too_many_earlier_metrics_cost_a_job_its_result() {
    let script = r#"others=$(seq -f '"m%g": 0,' 999 | tr -d '\n')
echo "{\"labloop\": \"progress\", \"achieved\": null, \"metrics\": {$others \"last\": 0}}"; result"#;
    let lab = Lab::scripted(1, "", script);
    lab.run();
    let metrics = &lab.trials()[0]["metrics"];
    assert!(metrics["y"] == 1.0 && metrics["m999"] == 0.0);
    assert_has(lab.get("events"), "more than the limit of 1000");
}
