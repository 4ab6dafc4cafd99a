//! The HTTP API, the dashboard in Chromium, and the report.

use std::io::{BufRead, BufReader};

use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use crate::lab::{
    BINARY, Background, Lab, STATE, assert_has, cube, eventually, number, repository, signal,
};
use crate::model::{Heard, Model};

const TOKEN: &str = "a+token/with&signs";

pub fn dashboard(process: &Background) -> String {
    process.await_log("#token=");
    process
        .log()
        .split_whitespace()
        .find(|word| word.contains("#token="))
        .unwrap()
        .into()
}

fn serve(lab: &mut Lab, arguments: &[&str]) -> (Background, String) {
    lab.environment.push(("LABLOOP_TOKEN".into(), TOKEN.into()));
    let server = lab.spawn("serve", lab.program(BINARY).arg("serve").args(arguments));
    let url = dashboard(&server).split("/#").next().unwrap().into();
    (server, url)
}

fn send(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    (response.status().as_u16(), response.json().unwrap())
}

#[test]
fn a_request_needs_the_token_our_host_and_our_origin() {
    let mut lab = Lab::study(cube(1), json!({}));
    let (_server, url) = serve(&mut lab, &["--allow-host", "lab.example"]);
    let post = |verb: &str| Client::new().post(format!("{url}/api/{verb}"));
    for path in ["view", "stream", "openapi.json"] {
        assert_eq!(send(Client::new().get(format!("{url}/api/{path}"))).0, 401);
    }
    let allowed = || post("status").bearer_auth(TOKEN);
    for (request, status) in [
        (post("ask"), 401),
        (post("ask").bearer_auth("a+token"), 401),
        (allowed().header("host", "rebound.example"), 403),
        (allowed().header("origin", "http://127.0.0.1:1"), 403),
        (allowed().header("origin", "null"), 403),
        (
            allowed()
                .header("host", "lab.example")
                .header("origin", "https://lab.example"),
            200,
        ),
        (allowed().body("{"), 400),
        (allowed().body(" ".repeat((16 << 20) + 1)), 413),
        (post("launch").bearer_auth(TOKEN), 404),
        (
            post("export")
                .bearer_auth(TOKEN)
                .json(&json!({"csv": "out.csv"})),
            400,
        ),
        (
            post("import")
                .bearer_auth(TOKEN)
                .json(&json!({"csv": STATE})),
            400,
        ),
    ] {
        let (answered, envelope) = send(request);
        assert_eq!(
            (answered, &envelope["ok"]),
            (status, &json!(status == 200)),
            "{envelope}"
        );
    }
    assert!(lab.trials().is_empty() && !lab.path("out.csv").exists());
    let document = send(
        Client::new()
            .get(format!("{url}/api/openapi.json"))
            .bearer_auth(TOKEN),
    )
    .1;
    assert_eq!(
        document["paths"]["/api/fail"]["post"]["requestBody"]["content"]["application/json"]["schema"]
            ["required"],
        json!(["reason"])
    );
}

#[test]
fn the_python_example_is_followed_by_the_stream_and_by_small_updates() {
    let mut lab = Lab::study(
        json!({"x": {"kind": "range", "lower": -2, "upper": 2}}),
        json!({"objectives": {"loss": "min"}}),
    );
    // The second server finds the default port taken, by the first if by nobody else.
    let ((_first, other), (_server, url)) = (
        serve(&mut Lab::study(cube(1), json!({})), &[]),
        serve(&mut lab, &[]),
    );
    assert_ne!(other, url);
    let get = |path: &str| {
        Client::new()
            .get(format!("{url}/api/{path}"))
            .bearer_auth(TOKEN)
    };
    let (stream, _unread) = (
        get("stream?after=1").send().unwrap(),
        get("stream").send().unwrap(),
    );
    assert!(
        lab.program("python3")
            .arg(repository("examples/http_client.py"))
            .arg(&url)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert!(number(&lab.get("incumbent")["metrics"]["loss"]) < -0.7);
    let observed = BufReader::new(stream)
        .lines()
        .map(Result::unwrap)
        .filter(|line| line.contains("\"event\":\"observed\""));
    assert_has(observed.take(15).last().unwrap(), "\"trial\":15");

    let whole = send(get("view")).1;
    lab.ok("retract", json!({"trial": 3, "reason": "spilt"}));
    let update = send(get(&format!("view?after={}", whole["seq"]))).1;
    assert_eq!(
        (
            whole["trials"].as_array().unwrap().len(),
            update["trials"].as_array().unwrap().len(),
            &update["trials"][0]["status"]
        ),
        (15, 1, &json!("retracted"))
    );
}

#[test]
fn a_person_runs_a_live_campaign_from_chromium_and_then_reads_its_report() {
    let script = "[ $T = 1 ] && { echo $PPID $$ > pid; mv pid pids; }; await go; [ $T -gt 6 ] && await finish; result";
    let model = Model::new("openai", Heard::comply);
    let lab = model.join(Lab::scripted(50, "", script), "opening = 3");
    lab.edit(
        "[objectives]",
        "ligand = { kind = \"choice\", values = [\"</script><img src=x onerror=alert(1)>\", \"b\"] }\n[belief]\nx = [0, 0.5]\n[objectives]",
    );
    lab.edit("seed = 7", "seed = 7\nrelated = [\"<img src=x>.csv\"]");
    lab.write("<img src=x>.csv", "x,y\n0.1,1\n0.9,2\n");
    let run = lab.spawn(
        "run",
        lab.program(BINARY)
            .args(["run", "campaign.toml", "--listen", "127.0.0.1:0"]),
    );
    eventually("the job runs", || lab.path("pids").exists());
    signal("KILL", lab.read("pids"));
    let browser = lab
        .program("python3")
        .arg(repository("tests/dashboard.py"))
        .arg(dashboard(&run))
        .output()
        .unwrap();
    assert!(
        browser.status.success(),
        "{}",
        String::from_utf8_lossy(&browser.stderr)
    );
    run.succeed();
    assert_has(model.told(), "Mind the <b>pump</b>");
    assert_has(lab.read("run.log"), "labloop serve --state");
    assert!(lab.statuses()[0] == "lost" && lab.get("incumbent")["config"]["x"] == 0.25);
}

#[test]
fn a_report_replaces_only_an_earlier_report() {
    let lab = Lab::study(cube(1), json!({}));
    (0..2).for_each(|_| assert_eq!(lab.get("report")["report"], "campaign.labloop.html"));
    lab.refuses("report", json!({"out": STATE}), "not a labloop report");
}

#[test]
fn a_storage_failure_is_the_servers_fault_and_each_refusal_has_its_kind() {
    let mut lab = Lab::study(cube(1), json!({}));
    let (_server, url) = serve(&mut lab, &[]);
    let refusal = |verb: &str| {
        let (status, envelope) = send(
            Client::new()
                .post(format!("{url}/api/{verb}"))
                .bearer_auth(TOKEN),
        );
        (status, envelope["kind"].clone())
    };
    assert_eq!(refusal("observe"), (400, json!("invalid")));
    assert_eq!(refusal("incumbent"), (400, json!("not_ready")));
    let refuse =
        "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(FAIL, 'no room'); END";
    rusqlite::Connection::open(lab.path(STATE))
        .unwrap()
        .execute(refuse, [])
        .unwrap();
    assert_eq!(refusal("ask"), (500, json!("storage")));
}
