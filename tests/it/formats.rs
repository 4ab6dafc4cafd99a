//! Studies that a released labloop wrote. Each fixture's `.json` has what that version showed.

use std::fs;

use serde_json::{Value, json};

use crate::lab::{Lab, STATE, assert_has, list, repository};

/// The kinds of event that format 1 lacks.
const SINCE_FORMAT_2: [&str; 6] = [
    "woken",
    "wake_requested",
    "disowned",
    "simulated",
    "related",
    "unrelated",
];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository("tests/fixtures").join(name)).unwrap()
}

/// Later versions may add fields, and may change none.
fn assert_is_whole(lab: &Lab, name: &str) {
    let expected: Value = serde_json::from_slice(&fixture(&format!("{name}.json"))).unwrap();
    for (verb, now) in [
        ("trials", lab.trials()),
        ("status", vec![lab.get("status")]),
    ] {
        let then = list(expected[verb].clone());
        assert_eq!(then.len(), now.len());
        for (then, now) in then.iter().zip(now) {
            assert_has_kept(then, &now);
        }
    }
}

fn assert_has_kept(then: &Value, now: &Value) {
    for (field, value) in then.as_object().unwrap() {
        if field == "instructions" {
            let (then, now) = (list(value.clone()), list(now[field].clone()));
            assert_eq!(then.len(), now.len());
            then.iter()
                .zip(&now)
                .for_each(|(then, now)| assert_has_kept(then, now));
        } else {
            assert_eq!(now[field], *value, "{field}");
        }
    }
}

fn open(name: &str) -> Lab {
    let lab = Lab::new();
    let stored = fixture(&format!("{name}.sqlite"));
    fs::write(lab.path(STATE), &stored).unwrap();
    assert_is_whole(&lab, name);
    assert!(
        fs::read(lab.path(STATE)).unwrap() == stored,
        "reading changed the file"
    );
    lab
}

fn column(lab: &Lab, query: &str) -> Vec<String> {
    let connection = rusqlite::Connection::open(lab.path(STATE)).unwrap();
    let mut select = connection.prepare(query).unwrap();
    let rows = select.query_map([], |row| row.get(0)).unwrap();
    rows.map(Result::unwrap).collect()
}

#[test]
fn a_study_of_format_1_with_every_kind_of_event_opens_whole() {
    let lab = open("format-1");
    let events = list(lab.get("events"));
    // Serde's complaint about an unknown kind lists the known ones.
    let complaint = serde_json::from_value::<labloop::study::Event>(json!({"?": 0})).unwrap_err();
    for kind in complaint.to_string().split('`').skip(3).step_by(2) {
        let is_there = events.iter().any(|event| event["event"] == kind);
        assert!(is_there || SINCE_FORMAT_2.contains(&kind), "no `{kind}`");
    }

    lab.ok("set-kernel", json!({"kernel": "matern52"}));
    assert_is_whole(&lab, "format-1");
    let format = column(
        &lab,
        "SELECT format('%d', user_version) FROM pragma_user_version",
    );
    assert_eq!(format, [labloop::store::FORMAT.to_string()]);
    lab.ok("set-budget", json!({"budget": 100}));
    assert_eq!(lab.get("ask")["reason"], "noisy_logei");
}

#[test]
fn a_campaign_of_format_1_resumes_with_its_pool_its_conversation_and_its_running_job() {
    let lab = open("format-1-running");
    const CONVERSATION: &str = "SELECT message FROM conversation";
    let conversation = column(&lab, CONVERSATION);
    assert!(conversation.len() > 2);

    let events = list(lab.get("events"));
    let start = events
        .iter()
        .rfind(|event| event["event"] == "confirmed")
        .unwrap();
    let folder = format!("{STATE}.run/jobs/7-{}", start["attempt"].as_str().unwrap());
    fs::create_dir_all(lab.path(&folder)).unwrap();
    lab.write(&format!("{folder}/claim"), "host 1");
    let outcome = r#"{"ending":"measured","metrics":{"y":-7.0},"seconds":1.0}"#;
    lab.write(&format!("{folder}/outcome.json"), outcome);
    fs::write(lab.path("campaign.toml"), fixture("format-1-running.toml")).unwrap();
    let pool: String = (0..=10)
        .map(|tenths| format!("{}\n", f64::from(tenths) / 10.0))
        .collect();
    lab.write("pool.csv", &format!("x\n{pool}"));
    lab.script("result");

    let status = lab.run();
    assert_eq!(
        (&status["observed"], &status["best"]["trial_id"]),
        (&json!(9), &json!(7))
    );
    assert_eq!(lab.runs(), [8, 9]);
    assert_eq!(status["rules"], json!(["x <= 0.95", "salt <= 1"]));
    assert_eq!(
        (&status["acqf"], &status["beta"]),
        (&json!("ucb"), &json!(4.0))
    );
    assert_eq!(column(&lab, CONVERSATION), conversation);
    // The file lacks its `[agent]` now, and is otherwise as it was.
    let log = lab.read("run.log");
    assert_has(&log, "agent.model is now unset");
    let mut changes = log
        .lines()
        .filter(|line| line.contains("the campaign file changed"));
    assert!(changes.all(|line| line.contains("agent")), "{log}");
}

#[test]
fn what_an_older_labloop_appends_after_the_upgrade_is_read_by_its_own_rules() {
    let lab = open("format-1");
    lab.ok("set-budget", json!({"budget": 100}));
    let edit =
        r#"{"edited":{"edit":{"acqf":{"name":"ucb","beta":9.0,"reference":{}}},"by":"person"}}"#;
    let connection = rusqlite::Connection::open(lab.path(STATE)).unwrap();
    let append = "INSERT INTO events (seq, at, event) SELECT max(seq) + 1, 0, ? FROM events";
    connection.execute(append, [edit]).unwrap();
    assert_eq!(lab.get("status")["beta"], 9.0);
}
