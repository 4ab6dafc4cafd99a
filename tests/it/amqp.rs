//! Workers and campaigns on a real RabbitMQ.

use std::path::Path;
use std::time::Duration;

use serde_json::{Value, json};

use crate::lab::{BINARY, Background, Lab, STATE, assert_has, eventually, repository, signal};
use crate::servers::{BROKER, Broker, PASSWORD};

pub fn lab_name(lab: &Lab) -> String {
    lab.path("")
        .file_name()
        .unwrap()
        .to_str()
        .unwrap()
        .replace('.', "")
}

pub fn amqp_lab(broker: &Broker, budget: usize, settings: &str, script: &str) -> Lab {
    let mut lab = Lab::campaign(
        budget,
        &format!(
            "kind = \"amqp\"\nlab = \"LAB\"\n{settings}\n[notify]\ncommand = [\"sh\", \"-c\", \"echo \\\"$0\\\" >> alerts\"]"
        ),
    );
    lab.edit("LAB", &lab_name(&lab));
    lab.script(script);
    lab.environment
        .push(("LABLOOP_AMQP_URL".into(), broker.url()));
    lab
}

pub fn worker_with(lab: &Lab, name: &str, spool: &str, command: &[&str]) -> Background {
    let arguments = [
        "worker",
        "--lab",
        &lab_name(lab),
        "--name",
        name,
        "--spool",
        spool,
        "--heartbeat",
        "200ms",
    ];
    lab.spawn(spool, lab.program(BINARY).args(arguments).args(command))
}

pub fn worker(lab: &Lab, name: &str) -> Background {
    worker_with(lab, name, name, &["--", "sh", "job.sh"])
}

/// The Python example, which `program` runs.
pub fn python_worker_with(lab: &Lab, name: &str, spool: &str, program: &[&str]) -> Background {
    let mut command = lab.program("python3");
    command
        .env("PYTHONPATH", repository("examples/python-worker"))
        .arg("-B")
        .args(program)
        .args(["--lab", &lab_name(lab), "--name", name])
        .args(["--spool", spool, "--heartbeat", "0.2"]);
    lab.spawn(spool, &mut command)
}

/// The example as it is shipped, which turns `temperature_C` into `yield_pct`.
pub fn placeholder_worker(lab: &Lab, name: &str, spool: &str) -> Background {
    python_worker_with(lab, name, spool, &["-m", "worker"])
}

/// The example, adapted to run the lab's script.
pub fn python_worker(lab: &Lab, name: &str) -> Background {
    let adapted = r#"
import json, os, subprocess, worker
def run(config, stop):
    trial = json.load(open(os.sys.argv[6] + "/held.json"))["trial"]
    job = subprocess.Popen(["sh", "job.sh"], stdout=subprocess.PIPE, env=os.environ | {"LABLOOP_TRIAL_ID": str(trial)})
    while job.poll() is None:
        if stop.wait(0.05):
            job.kill()
    if job.returncode == 75:
        raise worker.InstrumentFault("stalled")
    return json.loads(job.stdout.read())
worker.run_experiment = run
worker.main()"#;
    python_worker_with(lab, name, name, &["-c", adapted])
}

/// Runs Python with a pika `channel`, and `queue(name)` for the lab's queues.
fn with_channel(lab: &Lab, code: &str) -> String {
    let prelude = "import os, sys, pika\nchannel = pika.BlockingConnection(pika.URLParameters(os.environ['LABLOOP_AMQP_URL'])).channel()\n\
                   channel.confirm_delivery()\nqueue = lambda name: f'labloop.{sys.argv[1]}.{name}'\n";
    let output = lab
        .program("python3")
        .args(["-c", &format!("{prelude}{code}"), &lab_name(lab)])
        .output()
        .unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

pub fn publish(lab: &Lab, queue: &str, body: &str) {
    lab.write("message", body);
    with_channel(
        lab,
        &format!("channel.basic_publish('', queue('{queue}'), open('message').read())"),
    );
}

pub fn waiting(lab: &Lab, queue: &str) -> u32 {
    with_channel(
        lab,
        &format!(
            "print(channel.queue_declare(queue('{queue}'), passive=True).method.message_count)"
        ),
    )
    .trim()
    .parse()
    .unwrap()
}

pub fn result_message(lab: &Lab, worker: &str, y: f64) -> Value {
    let offered = crate::lab::list(lab.get("events"))
        .into_iter()
        .find(|event| event["event"] == "offered")
        .unwrap();
    json!({"v": 1, "type": "ended", "worker": worker, "study": lab.get("status")["study_id"], "trial": 1,
           "attempt": offered["attempt"], "outcome": {"ending": "measured", "metrics": {"y": y}}})
}

#[test]
fn o2_a_silent_workers_late_result_is_accepted_once() {
    let lab = amqp_lab(&BROKER, 2, "silence = \"3s\"", "await go$T; result");
    let (reactor, run) = (worker(&lab, "a"), lab.start());
    eventually("the job runs", || lab.runs() == [1]);
    assert_eq!(lab.get("status")["slots"][0]["state"], "busy");
    drop(reactor);
    lab.await_status("/in_doubt", 1);
    assert_eq!(lab.get("status")["slots"][0]["state"], "silent");
    lab.write("go1", "");
    let _reactor = worker(&lab, "a");
    lab.await_status("/observed", 1);
    for y in [1.0, 9.0] {
        publish(&lab, "results", &result_message(&lab, "a", y).to_string());
    }
    run.await_log("kept aside");
    lab.write("go2", "");
    assert_eq!(
        (
            &run.succeed()["observed"],
            lab.runs(),
            waiting(&lab, "results")
        ),
        (&json!(2), vec![1, 2], 0)
    );
    assert_eq!(
        (
            &lab.trials()[0]["metrics"]["y"],
            &lab.trials()[0]["kept_aside"]
        ),
        (&json!(1.0), &json!([{"y": 9.0}]))
    );
}

#[test]
fn o5_a_vanished_instrument_raises_an_alert_and_the_others_go_on() {
    let lab = amqp_lab(
        &BROKER,
        6,
        "silence = \"3s\"",
        "[ $LABLOOP_SLOT = night ] && await never; result",
    );
    let (night, run) = (worker(&lab, "night"), lab.start());
    eventually("the job runs", || lab.runs() == [1]);
    drop(night);
    let _day = worker(&lab, "day");
    let result = run.succeed();
    assert_eq!(
        (&result["observed"], &result["trials_in_doubt"], lab.runs()),
        (&json!(5), &json!([1]), vec![1, 2, 3, 4, 5, 6])
    );
    for kind in ["silent", "in_doubt", "new_best", "end"] {
        assert_eq!(
            lab.read("alerts")
                .matches(&format!("\"event\":\"{kind}\""))
                .count(),
            1,
            "{}",
            lab.read("alerts")
        );
    }
    let study = std::fs::read(lab.path(STATE)).unwrap();
    assert!(
        ![
            String::from_utf8_lossy(&study).into(),
            lab.read("run.log"),
            lab.read("day.log")
        ]
        .iter()
        .any(|text: &String| text.contains(PASSWORD))
    );
}

#[test]
fn an_experiment_that_outlasts_the_ack_timeout_runs_once() {
    let lab = amqp_lab(&BROKER, 2, "", "sleep 9; result");
    let workers = [worker(&lab, "rust"), python_worker(&lab, "python")];
    assert_eq!(
        (&lab.run()["observed"], lab.runs()),
        (&json!(2), vec![1, 2])
    );
    assert!(
        workers
            .iter()
            .all(|worker| !worker.log().contains("waiting for"))
            && lab.read("python.out").is_empty()
    );
}

#[test]
fn an_offer_or_a_start_that_waited_in_the_queue_does_not_run_after_a_cancel() {
    for start in [worker, python_worker] {
        let lab = amqp_lab(&BROKER, 1, "", "result");
        let reactor = start(&lab, "a");
        lab.ok("create", json!({"campaign": "campaign.toml"}));
        lab.get("pause");
        let run = lab.start();
        lab.await_status("/slots/0/state", "idle");
        drop(reactor);
        lab.get("resume");
        lab.await_status("/slots/0/state", "busy");
        // As if it had said `ready` just before it died, so that a start waits behind the offer.
        let mut ready = result_message(&lab, "a", 0.0);
        (ready["type"], ready["token"]) = (json!("ready"), json!("friday"));
        publish(&lab, "status", &ready.to_string());
        eventually("the start is confirmed", || {
            lab.get("events").to_string().contains("confirmed")
        });
        lab.ok("cancel", json!({"trial": 1}));
        let _reactor = start(&lab, "a");
        assert_eq!(
            (&run.succeed()["observed"], lab.runs()),
            (&json!(1), vec![2])
        );
    }
}

#[test]
fn bad_messages_are_set_aside_and_block_nothing() {
    let lab = amqp_lab(&BROKER, 1, "", "await go; result");
    let (reactor, run) = (worker(&lab, "a"), lab.start());
    eventually("the job runs", || lab.runs() == [1]);
    let changed = |key: &str, value: Value| {
        let mut message = result_message(&lab, "a", 5.0);
        message[key] = value;
        message.to_string()
    };
    let cases = [
        ("{broken".to_string(), "not JSON"),
        ("7".repeat(3 << 20), "larger than the limit"),
        (changed("v", json!(2)), "version"),
        (
            changed(
                "outcome",
                json!({"ending": "measured", "metrics": {"y": "high"}}),
            ),
            "malformed",
        ),
        (changed("study", json!("other")), "of study other"),
        (changed("worker", json!("impostor")), "worker impostor"),
    ];
    for (body, reason) in &cases {
        publish(&lab, "results", body);
        run.await_log(reason);
    }
    publish(&lab, "worker.a", "[]");
    reactor.await_log("set a message aside");
    lab.write("go", "");
    assert_eq!(run.succeed()["best"]["metrics"]["y"], 1.0);
    assert_eq!(
        (waiting(&lab, "results"), waiting(&lab, "rejected")),
        (0, 7)
    );
}

#[test]
fn a_result_for_another_study_frees_the_worker_and_still_reaches_its_own() {
    let lab = amqp_lab(&BROKER, 1, "", "await go; result");
    let (_reactor, run) = (worker(&lab, "a"), lab.start());
    eventually("the job runs", || lab.runs() == [1]);
    drop(run);
    lab.write("go", "");
    assert_eq!(
        lab.raw(&[
            "run",
            "campaign.toml",
            "--state",
            "other.labloop",
            "--no-ui"
        ])["result"]["observed"],
        1
    );
    assert_eq!(
        (&lab.run()["observed"], lab.runs()),
        (&json!(1), vec![1, 1])
    );
}

#[test]
fn a_wrong_password_or_a_name_in_use_is_told_at_once() {
    let mut lab = amqp_lab(&BROKER, 1, "", "await never");
    assert_has(
        &lab.raw(&["doctor", "campaign.toml"])["error"],
        "no worker is heard",
    );
    let first = worker(&lab, "a");
    assert_has(&lab.raw(&["doctor", "campaign.toml"])["result"], "has a");
    let _run = lab.start();
    first.await_log("trial 1 starts");
    worker_with(&lab, "a", "second", &["--", "true"]).fail("another worker named `a`");
    assert_has(
        &lab.raw(&[
            "run",
            "campaign.toml",
            "--state",
            "other.labloop",
            "--no-ui",
        ])["error"],
        "another campaign is using lab",
    );

    lab.environment.push((
        "LABLOOP_AMQP_URL".into(),
        BROKER.url().replace(PASSWORD, "wrong-guess"),
    ));
    worker(&lab, "b").fail("check the user, password");
    let error = lab.raw(&[
        "run",
        "campaign.toml",
        "--state",
        "third.labloop",
        "--no-ui",
    ])["error"]
        .to_string();
    assert!(
        error.contains("check the user, password") && !error.contains("wrong-guess"),
        "{error}"
    );
}

#[test]
fn a_worker_that_cannot_start_its_command_is_held_and_costs_nothing() {
    let lab = amqp_lab(&BROKER, 2, "", "result");
    let (_broken, run) = (
        worker_with(&lab, "broken", "broken", &["--", "no-such-program"]),
        lab.start(),
    );
    lab.await_status("/slots/0/state", "held");
    let sound = worker(&lab, "sound");
    assert_eq!(
        (&run.succeed()["observed"], lab.runs()),
        (&json!(2), vec![1, 2])
    );
    signal("TERM", sound.child.id());
    let mut sound = sound;
    eventually("the worker leaves", || !sound.is_running());
}

#[test]
fn amqps_checks_the_brokers_certificate() {
    let mut lab = amqp_lab(&BROKER, 1, "", "result");
    lab.environment.push((
        "LABLOOP_AMQP_URL".into(),
        format!("amqps://lab:{PASSWORD}@127.0.0.1:{}", BROKER.tls_port),
    ));
    lab.start().fail("certificate");
    lab.environment
        .push(("SSL_CERT_FILE".into(), BROKER.authority()));
    let _reactor = worker(&lab, "a");
    assert_eq!(lab.run()["observed"], 1);
}

/// Starts a `command` of the compose file, with a folder of the lab for its volume.
fn compose_service(lab: &Lab, name: &str, entrypoint: &Path, command: &str) -> Background {
    let data = lab.path(name);
    std::fs::create_dir_all(&data).unwrap();
    let command = command
        .replace("/data", data.to_str().unwrap())
        .replace("/config", repository("docker").to_str().unwrap());
    let arguments: Vec<String> = serde_json::from_str(&command).unwrap();
    lab.spawn(name, lab.program(entrypoint).args(arguments))
}

#[test]
fn the_compose_files_campaign_survives_a_stop_and_idles_once_it_has_ended() {
    let lab = amqp_lab(&BROKER, 1, "", "");
    let compose = std::fs::read_to_string(repository("docker/compose.yaml")).unwrap();
    let values = |key: &str| -> Vec<&str> {
        let lines = compose.lines();
        lines
            .filter_map(|line| line.trim_start().strip_prefix(key))
            .collect()
    };
    assert_eq!(values("restart: "), ["unless-stopped"; 2]);
    assert_eq!(values("entrypoint: "), [r#"["labloop-then-idle"]"#]);
    let commands = values("command: ");
    let entrypoint = repository("docker/labloop-then-idle");
    let start_campaign = || compose_service(&lab, "campaign", &entrypoint, commands[0]);

    let stopped = start_campaign();
    stopped.await_log("0 of 30 trials used");
    signal("TERM", stopped.child.id());
    stopped.fail("interrupted");

    let mut campaign = start_campaign();
    let reactors = [1, 2, 3].map(|index| {
        let name = format!("reactor-{index}");
        compose_service(&lab, &name, Path::new(BINARY), commands[index])
    });
    campaign.await_log("idle until");
    let envelope: Value = serde_json::from_str(&lab.read("campaign.out")).unwrap();
    assert_eq!(envelope["result"]["observed"], 30);
    assert_eq!(envelope["result"]["simulator"], "suzuki");
    assert_eq!(commands.len(), 1 + reactors.len());
    for reactor in &reactors {
        assert_has(reactor.log(), "starts");
    }
    assert!(campaign.is_running());
    signal("TERM", campaign.child.id());
    eventually("the idle service stops", || !campaign.is_running());
}

#[test]
fn the_python_example_pins_the_pika_that_it_is_tested_with() {
    let read = |path| std::fs::read_to_string(repository(path)).unwrap();
    let tested = read("scripts/requirements.txt");
    let pin = tested.lines().find(|line| line.starts_with("pika=="));
    assert_eq!(
        read("examples/python-worker/requirements.txt").trim(),
        pin.unwrap()
    );
}

#[test]
fn the_python_example_leaves_out_a_metric_that_is_none() {
    let lab = amqp_lab(&BROKER, 1, "", r#"echo '{"y": 2, "purity": null}'"#);
    let _reactor = python_worker(&lab, "a");
    assert_eq!(lab.run()["best"]["metrics"], json!({"y": 2.0}));
}

#[test]
fn the_python_example_runs_as_it_is_and_a_crash_of_it_is_a_doubt() {
    let lab = amqp_lab(&BROKER, 2, "", "");
    lab.edit("x = {", "temperature_C = {");
    lab.edit("y = ", "yield_pct = ");
    let start = || placeholder_worker(&lab, "a", "a");
    let (reactor, run) = (start(), lab.start());
    eventually("the job runs", || {
        std::fs::read_dir(lab.path("a"))
            .into_iter()
            .flatten()
            .flatten()
            .any(|file| {
                file.path().extension().unwrap() == "json"
                    && std::fs::read_to_string(file.path())
                        .is_ok_and(|text| text.contains("started"))
            })
    });
    drop(reactor);
    let _reactor = start();
    lab.await_status("/slots/0/state", "held");
    lab.get("release");
    run.succeed();
    assert_eq!(lab.statuses(), ["in_doubt", "observed"]);
}

#[test]
fn killing_the_orchestrator_a_worker_and_the_broker_loses_nothing_and_repeats_nothing() {
    let mut broker = Broker::new("chaos");
    let lab = amqp_lab(&broker, 40, "", "sleep 0.3; result");
    let (mut workers, mut run) = (
        ["a", "b", "c"].map(|name| Some(worker(&lab, name))),
        lab.start(),
    );
    run.await_log("waiting for the broker");
    broker.start();
    for (round, victim) in ["run", "worker", "broker", "worker", "run", "worker", "run"]
        .into_iter()
        .enumerate()
    {
        eventually("the campaign moves on", || {
            lab.runs().len() > 4 * (round + 1)
        });
        std::thread::sleep(Duration::from_millis(round as u64 * 47));
        match victim {
            "run" => {
                drop(run);
                run = lab.start();
            }
            "worker" => {
                workers[round % 3] = None;
                workers[round % 3] = Some(worker(&lab, ["a", "b", "c"][round % 3]));
            }
            _ => {
                broker.kill();
                broker.start();
            }
        }
    }
    assert_eq!(
        (&run.succeed()["observed"], lab.runs()),
        (&json!(40), (1..=40).collect())
    );
    assert!(
        lab.trials()
            .iter()
            .all(
                |trial| trial["metrics"]["y"].as_f64() == trial["trial_id"].as_f64()
                    && trial["flags"] == json!([])
            )
    );
}
