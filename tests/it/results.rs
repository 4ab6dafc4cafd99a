//! Results as they really come: off target, in parts, wrong, or cut short.

use serde_json::json;

use crate::amqp::{amqp_lab, worker};
use crate::lab::{Lab, assert_has, cube, eventually, number};
use crate::servers::{BROKER, SLURM};

#[test]
fn l5_the_model_learns_from_what_was_achieved() {
    let lab = Lab::study(cube(1), json!({}));
    for asked in [0.0, 0.2, 0.4, 0.6, 0.8, 1.0] {
        lab.ok("submit", json!({"config": {"x0": asked}}));
        lab.ok(
            "observe",
            json!({"config": {"x0": asked}, "metrics": {"y": asked + 0.14}, "achieved": {"x0": asked + 0.14}}),
        );
    }
    assert_eq!(
        (&lab.trials()[0]["config"], &lab.trials()[0]["achieved"]),
        (&json!({"x0": 0.0}), &json!({"x0": 0.14}))
    );
    assert!(
        (number(&lab.ok("predict", json!({"configs": [{"x0": 0.5}]}))[0]["mean"]["y"]) - 0.5).abs()
            < 0.02
    );
}

#[test]
fn l7_a_yield_is_used_and_its_reactor_freed_while_the_purity_is_awaited() {
    let script = r#"echo '{"labloop":"progress","achieved":{"x":0.25}}'; echo "{\"labloop\":\"release\",\"metrics\":{\"y\":$T}}"
await go; echo '{"purity": 99}'"#;
    for is_remote in [false, true] {
        let lab = if is_remote {
            amqp_lab(&BROKER, 3, "", script)
        } else {
            Lab::scripted(3, "", script)
        };
        lab.edit(
            "[oracle]",
            "[[constraints]]\nmetric = \"purity\"\nlower = 95\n[oracle]",
        );
        let (_reactor, run) = (is_remote.then(|| worker(&lab, "a")), lab.start());
        eventually("one slot has run all three", || {
            lab.trials()
                .get(2)
                .is_some_and(|trial| trial["metrics"]["y"] == 3.0)
        });
        assert_eq!(
            (lab.statuses(), &lab.get("diagnostics")["n_observed"]),
            (vec!["pending".into(); 3], &json!(3))
        );
        drop(run);
        lab.write("go", "");
        let best = lab.run()["best"].take();
        assert_eq!(
            (&best["metrics"], &best["achieved"], lab.runs()),
            (
                &json!({"y": 1.0, "purity": 99.0}),
                &json!({"x": 0.25}),
                vec![1, 2, 3]
            )
        );
    }

    let lab = Lab::study(
        cube(1),
        json!({"constraints": [{"metric": "purity", "lower": 95}]}),
    );
    lab.record([(json!({"x0": 0.5}), json!({"y": 1}))]);
    let trial = lab.ok(
        "observe",
        json!({"config": {"x0": 0.5}, "metrics": {"purity": 99}}),
    );
    assert_eq!(
        (&trial["metrics"], &trial["flags"]),
        (&json!({"y": 1.0, "purity": 99.0}), &json!([]))
    );
}

#[test]
fn l8_a_slip_is_amended_or_retracted_and_the_history_keeps_both() {
    let lab = Lab::study(cube(1), json!({"objectives": {"y": "max"}}));
    lab.record(
        [(0.1, 80.0), (0.5, 910.0), (0.9, 95.0)].map(|(x, y)| (json!({"x0": x}), json!({"y": y}))),
    );
    lab.refuses(
        "amend",
        json!({"trial": 2, "metrics": {"y": 91.0}}),
        "--reason is missing",
    );
    let trial = lab.ok(
        "amend",
        json!({"trial": 2, "metrics": {"y": 91.0}, "reason": "a typo"}),
    );
    assert_eq!(
        trial["amendments"],
        json!([{"was": {"y": 910.0}, "reason": "a typo"}])
    );
    assert!(number(&lab.ok("predict", json!({"configs": [{"x0": 0.5}]}))[0]["mean"]["y"]) < 100.0);
    lab.ok("retract", json!({"trial": 3, "reason": "the wrong vial"}));
    assert_eq!(
        (
            &lab.get("incumbent")["trial_id"],
            &lab.get("diagnostics")["n_observed"]
        ),
        (&json!(2), &json!(2))
    );
    assert_has(lab.get("events"), "910");
}

#[test]
fn a_job_that_is_behind_is_stopped_on_a_command_a_worker_and_slurm() {
    // Trial 4 looks worse than the first three, and trial 5 better.
    let script = r#"case $T in 4) y=50;; 5) y=-1;; *) y=$T;; esac
echo "{\"labloop\":\"progress\",\"step\":1,\"metrics\":{\"y\":$((y - 100))}}"; [ $T = 3 ] || [ $T = 4 ] && await never; result"#;
    for kind in ["command", "amqp", "slurm"] {
        let lab = match kind {
            "command" => Lab::scripted(5, "repeatable = true", script),
            "amqp" => amqp_lab(&BROKER, 5, "repeatable = true", script),
            _ => crate::slurm::slurm_lab(&SLURM, 5, "", script),
        };
        lab.edit("[oracle]", "[early_stopping]\nmin_step = 1\n[oracle]");
        let _reactor = (kind == "amqp").then(|| worker(&lab, "a"));
        assert_eq!(lab.run()["best"]["metrics"]["y"], 1.0);
        assert_eq!(
            lab.statuses(),
            ["observed", "observed", "stopped", "stopped", "observed"]
        );
        assert_eq!(
            (
                &lab.trials()[3]["metrics"],
                &lab.get("diagnostics")["n_observed"]
            ),
            (&json!({}), &json!(3))
        );
    }
}

#[test]
fn what_a_job_measured_outlives_a_cancel_or_a_new_objective() {
    let script = r#"[ $T = 1 ] && echo '{"labloop":"release","metrics":{"y":77}}'; touch said$T; await go$T; result"#;
    let lab = Lab::scripted(2, "parallel = 2", &format!("await speak; {script}"));
    let run = lab.start();
    eventually("both jobs run", || lab.runs().len() == 2);
    drop(run);
    lab.write("speak", "");
    eventually("they have spoken", || lab.path("said1").exists());
    lab.ok("cancel", json!({"trial": 1}));
    lab.ok("set-objectives", json!({"objectives": {"z": "min"}}));
    lab.write("go2", "");
    lab.run();
    assert_eq!(
        (&lab.trials()[0]["kept_aside"], &lab.trials()[1]["status"]),
        (&json!([{"y": 77.0}]), &json!("observed"))
    );
}

#[test]
fn a_later_metric_goes_to_the_observed_twin_and_a_reimport_fills_gaps() {
    let lab = Lab::study(
        cube(1),
        json!({"constraints": [{"metric": "purity", "lower": 95}]}),
    );
    let config = json!({"x0": 0.5});
    lab.ok("submit", json!({"config": config}));
    lab.ok("settle", json!({"trial": 1, "as": "rerun"}));
    lab.ok("observe", json!({"config": config, "metrics": {"y": 1}}));
    assert_eq!(
        lab.ok(
            "observe",
            json!({"config": config, "metrics": {"purity": 99}})
        )["trial_id"],
        2
    );
    for purity in ["", "96"] {
        lab.write("sheet.csv", &format!("x0,y,purity\n0.1,5,{purity}\n"));
        lab.ok("import", json!({"csv": "sheet.csv"}));
    }
    assert_eq!(
        (lab.trials().len(), &lab.trials()[2]["metrics"]),
        (3, &json!({"y": 5.0, "purity": 96.0}))
    );
}
