//! Hooks, and the doctor's view of a local set-up.

use std::sync::atomic::{AtomicU16, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http_stub;
use crate::lab::{Lab, STATE, assert_has, eventually};

/// A receiver whose answer a test can change.
struct Webhook {
    url: String,
    status: Arc<AtomicU16>,
    taken: Arc<Mutex<Vec<Value>>>,
}

impl Webhook {
    fn new(status: u16, header: &'static str) -> Self {
        let status = Arc::new(AtomicU16::new(status));
        let taken = Arc::<Mutex<Vec<Value>>>::default();
        let (answer, inbox) = (status.clone(), taken.clone());
        let url = http_stub::serve_with(header, move |request| {
            let status = answer.load(SeqCst);
            inbox
                .lock()
                .unwrap()
                .extend((status == 200).then_some(request.body));
            (status, json!({}))
        });
        Self { url, status, taken }
    }

    /// A campaign whose first experiment holds its only instrument.
    fn lab(&self, path: &str) -> Lab {
        let notify = format!(
            "[notify]\nwebhook = \"{}{path}\"\non = [\"held\", \"end\"]",
            self.url
        );
        Lab::scripted(2, &notify, "[ $T = 1 ] && exit 75; result")
    }

    fn events(&self) -> Value {
        let taken = self.taken.lock().unwrap();
        taken.iter().map(|body| body["event"].clone()).collect()
    }
}

fn await_undelivered(lab: &Lab, cause: &str) {
    eventually(&format!("status lists an alert that met {cause}"), || {
        lab.get("status")["undelivered_alerts"]
            .to_string()
            .contains(cause)
    });
}

#[test]
fn an_alert_that_is_turned_away_is_listed_and_tried_until_it_is_taken() {
    for (status, header) in [(429, "retry-after: 1"), (302, "location: /login")] {
        let webhook = Webhook::new(status, header);
        let lab = webhook.lab("/hook");
        let run = lab.start();
        await_undelivered(&lab, &status.to_string());
        webhook.status.store(200, SeqCst);
        eventually("it arrives", || webhook.events() == json!(["held"]));
        lab.get("release");
        run.succeed();
        assert_eq!(webhook.events(), json!(["held", "end"]));
        assert!(!lab.get("status").to_string().contains("it answered"));
    }
}

#[test]
fn an_alert_that_no_longer_stands_is_given_up() {
    let webhook = Webhook::new(500, "server: stub");
    let lab = webhook.lab("/hook");
    let run = lab.start();
    await_undelivered(&lab, "is held");
    lab.get("release");
    await_undelivered(&lab, "\"end\"");
    webhook.status.store(200, SeqCst);
    run.succeed();
    assert_eq!(webhook.events(), json!(["end"]));
}

#[test]
fn the_doctor_sends_each_chat_service_a_test_that_it_displays() {
    for (path, displayed) in [
        ("/services/T0/B0/x", "/text"),
        ("/api/webhooks/1/x", "/content"),
        (
            "/workflows/1/triggers/manual",
            "/attachments/0/content/body/0/text",
        ),
    ] {
        let webhook = Webhook::new(200, "server: stub");
        let lab = webhook.lab(path);
        assert!(
            lab.raw(&["doctor", "campaign.toml"])["ok"] == true && webhook.events() == json!([])
        );
        let test = || lab.raw(&["doctor", "campaign.toml", "--send-test"]);
        assert_eq!(test()["ok"], true);
        assert_has(
            webhook.taken.lock().unwrap()[0].pointer(displayed).unwrap(),
            "test",
        );
        webhook.status.store(404, SeqCst);
        assert_has(&test()["error"], "404");
    }
}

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
