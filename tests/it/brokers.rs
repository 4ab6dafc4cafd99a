//! What differs between real brokers and labs: quorum queues, alarms, simulators and large outcomes.

use std::time::Duration;

use serde_json::{Value, json};

use crate::amqp::{
    amqp_lab, lab_name, placeholder_worker, publish, python_worker, python_worker_with,
    result_message, waiting, worker, worker_with,
};
use crate::lab::{Background, Lab, assert_has, eventually, list, repository};
use crate::servers::{BROKER, Broker, QUORUM_BROKER};

const ALARM: &str = "disk or memory alarm";

/// A campaign that the Python placeholder can serve. The real instrument's yields are negative.
fn reaction_lab(budget: usize, script: &str) -> Lab {
    let script = format!(r#"{script}; echo "{{\"yield_pct\": -$T}}""#);
    let lab = amqp_lab(&BROKER, budget, "", &script);
    lab.edit("x = {", "temperature_C = {");
    lab.edit("y = ", "yield_pct = ");
    lab
}

fn await_slot(lab: &Lab, name: &str, state: &str) {
    eventually(&format!("slot {name} is {state}"), || {
        list(lab.get("status")["slots"].take())
            .iter()
            .any(|slot| slot["name"] == name && slot["state"] == state)
    });
}

/// For the Python worker, which prints no envelope.
#[track_caller]
fn assert_exits_with(mut worker: Background, cause: &str) {
    eventually("the worker exits", || !worker.is_running());
    assert!(!worker.child.wait().unwrap().success());
    assert_has(worker.log(), cause);
}

#[test]
fn on_quorum_queues_a_second_worker_of_a_name_is_refused_and_the_first_goes_on() {
    let lab = amqp_lab(&QUORUM_BROKER, 4, "", "await go; result");
    let _first = [worker(&lab, "rust"), python_worker(&lab, "python")];
    let run = lab.start();
    eventually("both jobs run", || lab.runs() == [1, 2]);
    let queues = QUORUM_BROKER.control(&["list_queues", "name", "type"]);
    assert_has(queues, &format!("{}.worker.rust\tquorum", lab_name(&lab)));

    let seconds = ["rust", "python"].map(|name| {
        let in_rust = worker_with(&lab, name, &format!("{name}-2"), &["--", "true"]);
        let in_python = placeholder_worker(&lab, name, &format!("{name}-3"));
        (name, in_rust, in_python)
    });
    let second_run = lab.raw(&["run", "campaign.toml", "--state", "other", "--no-ui"]);
    assert_has(&second_run["error"], "another campaign is using lab");
    for (name, in_rust, in_python) in seconds {
        let cause = format!("another worker named `{name}`");
        in_rust.fail(&cause);
        assert_exits_with(in_python, &cause);
    }

    lab.write("go", "");
    assert_eq!(run.succeed()["observed"], 4);
    assert_eq!(lab.runs(), [1, 2, 3, 4]);
}

#[test]
fn on_quorum_queues_a_killed_worker_comes_back_under_its_name() {
    for start in [worker, python_worker] {
        let lab = amqp_lab(&QUORUM_BROKER, 1, "", "result");
        lab.ok("create", json!({"campaign": "campaign.toml"}));
        lab.get("pause");
        let killed = start(&lab, "a");
        let run = lab.start();
        await_slot(&lab, "a", "idle");
        drop(killed);
        let _back = start(&lab, "a");
        lab.get("resume");
        assert_eq!(run.succeed()["observed"], 1);
        assert_eq!(lab.runs(), [1]);
    }
}

#[test]
fn a_disk_alarm_is_named_and_no_instrument_counts_as_silent() {
    const SILENCE: Duration = Duration::from_secs(5);
    let mut broker = Broker::quorum("alarm");
    broker.start();
    let settings = format!("silence = \"{}s\"", SILENCE.as_secs());
    let lab = amqp_lab(&broker, 4, &settings, "await go; result");
    let start_workers = || [worker(&lab, "rust"), python_worker(&lab, "python")];
    let workers = start_workers();
    let run = lab.start();
    eventually("both jobs run", || lab.runs() == [1, 2]);

    broker.control(&["set_disk_free_limit", "1000000GB"]);
    eventually("the status names the alarm", || {
        lab.get("status")["waiting_for"].to_string().contains(ALARM)
    });
    // The pause keeps one worker from finishing the campaign before the other is back.
    lab.get("pause");
    // These results have to wait for the broker.
    lab.write("go", "");
    let without_a_run = amqp_lab(&broker, 1, "", "");
    for lab in [&lab, &without_a_run] {
        assert_has(&lab.raw(&["doctor", "campaign.toml"])["error"], ALARM);
    }
    std::thread::sleep(SILENCE);
    let status = lab.get("status");
    assert_has(&status["waiting_for"], ALARM);
    assert_eq!(status["slots"][0]["state"], "busy");
    assert_eq!(status["slots"][1]["state"], "busy");

    // The broker still holds the locks of those who end now, which must not turn their successors away.
    eventually("the Python worker has its result", || {
        std::fs::read_dir(lab.path("python"))
            .unwrap()
            .flatten()
            .filter(|file| file.path().extension().is_some_and(|end| end == "json"))
            .any(|file| {
                std::fs::read_to_string(file.path()).is_ok_and(|text| text.contains("measured"))
            })
    });
    drop((run, workers));
    let workers = start_workers();
    let run = lab.start();
    run.await_log(ALARM);
    workers[0].await_log(ALARM);
    std::thread::sleep(SILENCE);

    broker.control(&["set_disk_free_limit", "1MB"]);
    await_slot(&lab, "python", "idle");
    lab.get("resume");
    assert_eq!(run.succeed()["observed"], 4);
    assert_eq!(lab.runs(), [1, 2, 3, 4]);
    let alerts = lab.read("alerts");
    assert_has(&alerts, ALARM);
    assert!(!alerts.contains("silent"), "{alerts}");
}

#[test]
fn simulators_beside_a_real_worker_get_no_experiment() {
    let lab = reaction_lab(3, "await go");
    let simulator = worker_with(&lab, "dry", "dry", &["--simulator", "suzuki"]);
    simulator.await_log("is connected");
    let _placeholder = placeholder_worker(&lab, "example", "example");
    let reactor = worker(&lab, "real");
    reactor.await_log("is connected");

    let run = lab.start();
    await_slot(&lab, "dry", "unused");
    await_slot(&lab, "example", "unused");
    run.await_log("worker dry gets no experiment: it is a simulator");
    lab.write("go", "");
    assert_eq!(run.succeed().get("simulator"), Some(&Value::Null));
    assert_eq!(lab.column("/metrics/yield_pct"), json!([-1.0, -2.0, -3.0]));
}

#[test]
fn the_placeholder_makes_a_dry_run_to_which_real_workers_give_nothing() {
    let lab = reaction_lab(1, "true");
    let placeholder = placeholder_worker(&lab, "a", "example");
    assert_eq!(lab.run()["simulator"], "placeholder");
    drop(placeholder);

    // One of them has the placeholder's name, as when the example has been adapted.
    lab.edit("budget = 1", "budget = 2");
    let _real = [python_worker(&lab, "a"), worker(&lab, "b")];
    let run = lab.start();
    for name in ["a", "b"] {
        await_slot(&lab, name, "unused");
    }
    run.await_log("worker b gets no experiment: this study is a dry run");
    let _placeholder = placeholder_worker(&lab, "c", "c");
    assert_eq!(run.succeed()["observed"], 2);
    assert_eq!(lab.read("runs"), "");
}

#[test]
fn a_real_worker_runs_no_offer_that_was_left_for_a_simulator_of_its_name() {
    for start in [worker, python_worker] {
        let lab = reaction_lab(1, "true");
        lab.ok("create", json!({"campaign": "campaign.toml"}));
        lab.get("pause");
        let placeholder = placeholder_worker(&lab, "a", "example");
        let run = lab.start();
        lab.await_status("/simulator", "placeholder");
        drop(placeholder);
        lab.get("resume");
        eventually("the offer waits", || waiting(&lab, "worker.a") > 0);

        let _real = start(&lab, "a");
        await_slot(&lab, "a", "unused");
        let _placeholder = placeholder_worker(&lab, "b", "b");
        assert_eq!(run.succeed()["observed"], 1);
        assert_eq!(lab.read("runs"), "");
    }
}

#[test]
fn the_python_example_is_real_once_its_function_is_rewritten() {
    let lab = reaction_lab(2, "true");
    let shipped = std::fs::read_to_string(repository("examples/python-worker/worker.py"));
    let adapted = shipped.unwrap().replace(
        "return placeholder(config, stop)",
        "return {'yield_pct': -1}",
    );
    lab.write("adapted.py", &adapted);

    // The placeholder's last assignment must not become the instrument's.
    std::fs::create_dir(lab.path("used")).unwrap();
    let held = json!({"trial": 7, "simulator": "placeholder"});
    lab.write("used/held.json", &held.to_string());
    let refused = python_worker_with(&lab, "a", "used", &["adapted.py"]);
    assert_exits_with(refused, "trial 7 of another kind of instrument");

    let _reactor = python_worker_with(&lab, "a", "fresh", &["adapted.py"]);
    assert_eq!(lab.run().get("simulator"), Some(&Value::Null));
    assert_eq!(lab.column("/metrics/yield_pct"), json!([-1.0, -1.0]));
}

#[test]
fn a_job_with_a_very_long_curve_has_its_result_stored() {
    let lab = amqp_lab(&QUORUM_BROKER, 1, "", "python3 train.py");
    // With all its metrics, the curve would come to about 3 MB.
    let train = r#"
import json
losses = {f"{layer:0150}": 0.25 for layer in range(40)} | {"y": 5}
for epoch in range(500):
    print(json.dumps({"labloop": "progress", "step": 1.05**epoch, "metrics": losses}))
print(json.dumps({"y": 3}))"#;
    lab.write("train.py", train);
    let _reactor = worker(&lab, "a");
    assert_eq!(lab.run()["observed"], 1);
    assert_eq!(lab.column("/metrics"), json!([{"y": 3.0}]));
    assert_eq!(waiting(&lab, "rejected"), 0);
}

#[test]
fn an_outcome_is_stored_although_its_worker_did_not_shorten_the_curve() {
    let lab = amqp_lab(&QUORUM_BROKER, 1, "", "await never");
    let _reactor = worker(&lab, "a");
    let run = lab.start();
    eventually("the job runs", || lab.runs() == [1]);
    let curve: Value = (1..200_000)
        .map(|step| json!([step, {"y": 0.25}]))
        .collect();
    let mut message = result_message(&lab, "a", 3.0);
    message["outcome"]["progress"] = json!({"curve": curve});
    let body = message.to_string();
    assert!(body.len() > 2 << 20);
    publish(&lab, "results", &body);
    assert_eq!(run.succeed()["best"]["metrics"]["y"], 3.0);
}
