//! Hooks, and the doctor's view of a local set-up.

use std::sync::{Arc, Mutex};

use crate::http_stub;
use crate::lab::{Lab, STATE, assert_has};

#[test]
fn a_webhook_hears_of_a_hold_and_the_end_although_the_command_hook_is_broken() {
    let heard = Arc::new(Mutex::new(Vec::new()));
    let inbox = heard.clone();
    let url = http_stub::serve(move |request| {
        let mut heard = inbox.lock().unwrap();
        assert_eq!(
            (&request.path[..], &request.headers["content-type"][..]),
            ("/secret-path", "application/json")
        );
        heard.push(request.body["event"].as_str().unwrap().to_string());
        (
            if heard.len() == 1 { 500 } else { 200 },
            serde_json::json!({}),
        )
    });
    let notify = format!(
        "parallel = 2\n[notify]\ncommand = [\"no-such-program\"]\nwebhook = \"{url}/secret-path\"\non = [\"held\", \"end\"]"
    );
    let lab = Lab::scripted(4, &notify, "[ $T = 1 ] && exit 75; result");
    assert_eq!(lab.run()["observed"], 3);
    assert_eq!(*heard.lock().unwrap(), ["held", "held", "end"]);
    assert_has(lab.read("run.log"), "the notify command failed");
    assert!(
        !String::from_utf8_lossy(&std::fs::read(lab.path(STATE)).unwrap()).contains("secret-path")
    );
}

#[test]
fn the_doctor_names_each_problem_and_runs_nothing() {
    let lab = Lab::scripted(4, "cleanup = [\"./stop\"]", "result");
    lab.edit("job.sh", "jbo.sh");
    let error = lab.raw(&["doctor", "campaign.toml"])["error"].to_string();
    assert!(
        error.contains("there is no jbo.sh") && error.contains("`./stop` is not an executable"),
        "{error}"
    );
    lab.edit("jbo.sh", "job.sh");
    for (script, cause) in [
        ("exit\n", "needs a first line"),
        ("#!/bin/sh\r\n", "Windows line endings"),
    ] {
        lab.write("stop", script);
        lab.program("chmod").args(["+x", "stop"]).status().unwrap();
        assert_has(&lab.raw(&["doctor", "campaign.toml"])["error"], cause);
    }
    lab.edit("./stop", "true");
    assert!(
        lab.raw(&["doctor", "campaign.toml"])["ok"] == true
            && lab.runs().is_empty()
            && !lab.path(STATE).exists()
    );
}
