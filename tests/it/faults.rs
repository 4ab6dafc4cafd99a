//! What a machine does to a campaign. Each ends in a right result or a clear error, with nothing lost.

use serde_json::json;

use crate::lab::{BINARY, Lab, STATE, assert_has, cube, eventually, list, signal};

/// Runs a shell script in the lab's folder, after bubblewrap has changed the mounts.
fn mounted(lab: &Lab, mounts: &[&str], script: &str) -> String {
    let output = lab
        .program("bwrap")
        .args(["--dev-bind", "/", "/"])
        .args(mounts)
        .args(["sh", "-c", script])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn a_disk_that_fills_ends_the_run_and_loses_no_result() {
    let lab = Lab::scripted(
        6,
        "parallel = 2",
        "[ $T = 3 ] && cat /dev/zero > disk/ballast; result",
    );
    std::fs::create_dir(lab.path("disk")).unwrap();
    let run = "labloop run campaign.toml --no-ui --state disk/study";
    let script = format!(
        "{run} > first.out; rm disk/ballast; {run} > /dev/null; labloop trials --state disk/study --status observed"
    );
    let printed = mounted(
        &lab,
        &[
            "--size",
            "8000000",
            "--tmpfs",
            lab.path("disk").to_str().unwrap(),
        ],
        &script,
    );
    assert!(
        ["full", "No space"]
            .iter()
            .any(|cause| lab.read("first.out").contains(cause)),
        "{}",
        lab.read("first.out")
    );
    let observed =
        list(serde_json::from_str::<serde_json::Value>(&printed).unwrap()["result"].take());
    assert_eq!(
        (
            observed
                .iter()
                .map(|trial| trial["trial_id"].as_u64().unwrap())
                .collect::<Vec<_>>(),
            observed.len()
        ),
        (lab.runs(), 6)
    );
}

#[test]
fn a_read_only_study_answers_probes_and_refuses_changes() {
    let lab = Lab::scripted(6, "", "result");
    lab.run();
    let folder = lab.path("").display().to_string();
    let script = "cd \"$PWD\"; labloop diagnostics; labloop set-budget --budget 9; labloop run campaign.toml; true";
    let printed = mounted(&lab, &["--ro-bind", &folder, &folder], script);
    let lines: Vec<&str> = printed.lines().collect();
    ["cv_r2", "nothing was recorded", "must be writable"]
        .iter()
        .zip(lines)
        .for_each(|(expected, line)| assert_has(line, expected));
}

#[test]
fn a_clock_that_jumps_either_way_times_no_job_out() {
    let mut lab = Lab::scripted(
        4,
        "timeout = \"1h\"",
        "case $T in 1) echo +30d;; 2) echo -400d;; *) echo +0;; esac > next; mv next clock; sleep 0.5; result",
    );
    lab.write("clock", "+0");
    let library = format!(
        "/usr/lib/{}-linux-gnu/faketime/libfaketimeMT.so.1",
        std::env::consts::ARCH
    );
    let settings = [
        ("LD_PRELOAD", &library[..]),
        ("FAKETIME_NO_CACHE", "1"),
        ("FAKETIME_DONT_FAKE_MONOTONIC", "1"),
    ];
    lab.environment = settings
        .map(|(name, value)| (name.into(), value.into()))
        .into();
    lab.environment.push((
        "FAKETIME_TIMESTAMP_FILE".into(),
        lab.path("clock").display().to_string(),
    ));
    assert_eq!(lab.run()["observed"], 4);
    let closed = |trial: usize| lab.trials()[trial]["closed_at"].to_string();
    assert!(
        closed(1) < closed(3) && closed(3) < closed(0),
        "the clock did not jump"
    );
}

#[test]
fn a_run_that_slept_past_its_lease_gives_way_to_its_successor() {
    let lab = Lab::scripted(3, "", "await go; result");
    let sleeper = lab.start();
    eventually("a job runs", || lab.runs() == [1]);
    // As a run on another host would leave it. The sleeper must not be stopped inside a transaction.
    let connection = rusqlite::Connection::open(lab.path(STATE)).unwrap();
    connection.execute_batch("BEGIN IMMEDIATE").unwrap();
    signal("STOP", sleeper.child.id());
    connection
        .execute_batch("UPDATE lease SET holder = json_set(holder, '$.host', 'elsewhere', '$.token', 1); COMMIT")
        .unwrap();
    lab.write("go", "");
    signal("CONT", sleeper.child.id());
    sleeper.fail("took the study over");
    assert_eq!(
        (lab.statuses(), &lab.get("status")["lease"]["host"]),
        (vec!["pending".into()], &json!("elsewhere"))
    );
    lab.start().fail("on elsewhere");
    connection
        .execute(
            "UPDATE lease SET holder = json_set(holder, '$.heartbeat', 0)",
            [],
        )
        .unwrap();
    assert_eq!(
        (&lab.run()["observed"], lab.runs()),
        (&json!(3), vec![1, 2, 3])
    );
}

#[test]
fn a_truncated_study_is_refused_and_never_read_in_part() {
    let lab = Lab::study(cube(3), json!({"acqf": "sobol"}));
    lab.optimize(100, |_| Some(json!({"y": 1})));
    let whole = std::fs::read(lab.path(STATE)).unwrap();
    for length in [
        50,
        4096,
        whole.len() / 2,
        whole.len() - 4096,
        whole.len() - 100,
    ] {
        std::fs::write(lab.path(STATE), &whole[..length]).unwrap();
        lab.refuses("ask", json!({}), "restore a backup");
    }
}

#[test]
fn a_copy_of_a_running_study_never_starts_its_jobs_again() {
    let lab = Lab::scripted(2, "parallel = 2", "await go; result");
    let run = lab.start();
    eventually("both jobs run", || lab.runs().len() == 2);
    lab.ok("backup", json!({"out": "backup.labloop"}));
    lab.refuses(
        "backup",
        json!({"out": "backup.labloop"}),
        "never overwritten",
    );
    std::fs::copy(lab.path(STATE), lab.path("copy.labloop")).unwrap();
    for copy in ["backup.labloop", "copy.labloop"] {
        assert_eq!(
            lab.raw(&["run", "campaign.toml", "--no-ui", "--state", copy])["result"]["trials_in_doubt"],
            json!([1, 2])
        );
    }
    lab.write("go", "");
    assert_eq!(
        (&run.succeed()["observed"], lab.runs()),
        (&json!(2), vec![1, 2])
    );
}

#[test]
fn input_past_a_limit_is_refused_within_a_cap_on_memory_and_processor_time() {
    let lab = Lab::study(cube(1), json!({}));
    lab.write("rows.csv", &format!("x0,y\n{}", "0.5,1\n".repeat(100_001)));
    lab.write("thin.csv", &format!("x0,y\n{}", "1\n".repeat(30_000_000)));
    lab.write("wide.csv", &format!("x0,y{}\n", ",a".repeat(30_000_000)));
    let create = |more: &str| {
        format!(
            "create --state new --space '{}' --objectives '{{\"y\":\"min\"}}' {more}",
            cube(1)
        )
    };
    for (arguments, limit) in [
        ("import --csv /dev/zero".into(), "64 MiB"),
        ("run /dev/zero".into(), "4 MiB"),
        ("import --csv rows.csv".into(), "100000"),
        ("import --csv thin.csv".into(), "rows"),
        ("import --csv wide.csv".into(), "longer than"),
        (create("--pool rows.csv"), "100000"),
        (
            create(&format!("--rules '{}'", json!(vec!["x0<=1"; 1001]))),
            "1000",
        ),
        (
            create(&format!(
                "--constraints '{}'",
                json!(vec![json!({"metric": "c", "upper": 1}); 33])
            )),
            "32",
        ),
        (create("--budget 1000001"), "1000000"),
        (
            format!(
                "predict --configs '{}'",
                json!(vec![json!({"x0": 1}); 10_001])
            ),
            "10000",
        ),
        (
            format!("fail --trial 1 --reason {}", "a".repeat(20_001)),
            "20000",
        ),
        (
            format!("submit --config '{}'", "[".repeat(50_000)),
            "recursion limit",
        ),
    ] {
        let output = lab
            .program("sh")
            .args([
                "-c",
                &format!("ulimit -v 1000000; ulimit -t 20; exec {BINARY} {arguments}"),
            ])
            .output()
            .unwrap();
        assert_has(String::from_utf8_lossy(&output.stdout), limit);
    }
}
