//! Instruments written on the Python package, on a real RabbitMQ. The rest of it is tested in python/tests.

use serde_json::json;

use crate::amqp::{amqp_lab, lab_name};
use crate::lab::{Background, Lab, assert_has, eventually, number, repository, signal};
use crate::servers::{BROKER, free_port};

fn python(lab: &Lab, name: &str, arguments: &[&str]) -> Background {
    lab.spawn(name, lab.program("python3").args(arguments))
}

/// `body` is that of a function of `trial`, which has noted its start in `runs`.
fn served(lab: &Lab, body: &str) -> Background {
    let code = format!(
        "import labloop, os, time\ndef experiment(trial):\n    print(trial.id, file=open('runs', 'a'), flush=True)\n{body}\n\
         labloop.serve(experiment, lab='{}', name='a', heartbeat='200ms')",
        lab_name(lab)
    );
    python(lab, "served", &["-c", &code])
}

#[test]
fn a_served_function_gives_results_failures_and_faults_and_ends_on_ctrl_c() {
    let lab = amqp_lab(&BROKER, 4, "", "");
    let body = "    if trial.id == 2: raise ValueError('it clogged')
    if trial.id == 3: raise labloop.InstrumentFault('no solvent')
    trial.achieved = None
    return trial['x']";
    let (mut instrument, run) = (served(&lab, body), lab.start());
    lab.await_status("/slots/0/state", "held");
    lab.ok("release", json!({"slot": "a"}));
    run.succeed();
    assert_eq!(
        lab.statuses()[..4],
        ["observed", "failed", "lost", "observed"]
    );
    assert_has(&lab.trials()[1]["cause"], "ValueError: it clogged");
    let first = &lab.trials()[0];
    assert_eq!(
        number(&first["metrics"]["y"]),
        number(&first["config"]["x"])
    );
    signal("INT", instrument.child.id());
    assert!(instrument.child.wait().unwrap().success());
}

#[test]
fn a_served_function_that_is_killed_or_cancelled_never_runs_its_trial_again() {
    let lab = amqp_lab(&BROKER, 3, "", "");
    let body = "    step = 0
    while not os.path.exists('go'):
        trial.report(step := step + 1, 1.0)
        time.sleep(0.05)
    return 1.0";
    let (instrument, _run) = (served(&lab, body), lab.start());
    eventually("the first runs", || lab.runs() == [1]);
    lab.ok("cancel", json!({"trial": 1}));
    eventually("the second runs", || lab.runs() == [1, 2]);
    drop(instrument);
    lab.write("go", "");
    let _instrument = served(&lab, body);
    lab.await_status("/slots/0/state", "held");
    assert_eq!(lab.statuses()[..2], ["cancelled", "in_doubt"]);
    lab.ok("release", json!({"slot": "a"}));
    lab.await_status("/observed", 1);
    assert_eq!(lab.runs(), [1, 2, 3]);
}

/// Runs the example's campaign on the reactor behind one standard.
fn run_reactor(standard: &str, port: &str, address: &[&str]) -> Lab {
    let mut lab = Lab::new();
    lab.environment
        .push(("LABLOOP_AMQP_URL".into(), BROKER.url()));
    let example = |file: &str| {
        repository("examples/instruments")
            .join(file)
            .display()
            .to_string()
    };
    std::fs::copy(example("campaign.toml"), lab.path("campaign.toml")).unwrap();
    let name = lab_name(&lab);
    lab.edit("\"reactors\"", &format!("\"{name}\""));
    let server = python(&lab, "server", &[&example("simulated.py"), standard, port]);
    server.await_log("listening");
    let driver = example(&format!("{standard}_reactor.py"));
    let _instrument = python(&lab, "driver", &[&[&driver[..], &name], address].concat());
    let result = lab.run();
    assert!(
        result["observed"] == 12 && number(&result["best"]["metrics"]["yield_pct"]) > 85.0,
        "{result}"
    );
    lab
}

#[test]
fn the_opc_ua_example_drives_its_reactor_and_reports_the_temperature_it_reached() {
    let port = free_port().to_string();
    let lab = run_reactor("opcua", &port, &[&format!("opc.tcp://127.0.0.1:{port}")]);
    let trial = &lab.trials()[0];
    assert_eq!(
        number(&trial["achieved"]["temperature_C"]),
        number(&trial["config"]["temperature_C"]) - 0.5
    );
}

#[test]
fn the_sila_example_drives_its_reactor() {
    let port = free_port().to_string();
    run_reactor("sila", &port, &["127.0.0.1", &port, "reactor.pem"]);
}
