//! When the agent is woken, what it is told then, and what it may do with slots.

use serde_json::{Value, json};

use crate::agent::{commit, sources};
use crate::lab::{BINARY, Lab, assert_has, eventually, list, number};
use crate::model::{Heard, Model, Say, call};
use crate::servers::BROKER;

/// A job whose result is this Python expression of `x` and the trial's id `t`.
fn measuring(formula: &str) -> String {
    format!(
        "python3 -S -c 'import json, sys; x = json.loads(sys.argv[1])[\"x\"]; t = int(sys.argv[2]); print(json.dumps(dict(y={formula})))' \"$1\" $T"
    )
}

fn commits(xs: impl IntoIterator<Item = f64>) -> Vec<(&'static str, Value)> {
    let submit = |x| ("submit", json!({"config": {"x": x}, "reason": "a hunch"}));
    xs.into_iter().map(submit).collect()
}

fn is_first(heard: &Heard) -> bool {
    heard.step == 0 && heard.why.contains("Open the campaign")
}

#[track_caller]
fn woken(model: &Model, cause: &str) -> Heard {
    let briefings = model.briefings();
    let causes: Vec<&String> = briefings.iter().map(|heard| &heard.why).collect();
    let found = briefings.iter().find(|heard| heard.why.contains(cause));
    found
        .unwrap_or_else(|| panic!("never for `{cause}`: {causes:#?}"))
        .clone()
}

#[test]
fn each_moment_wakes_an_adaptive_agent_and_is_named() {
    let cases = [
        (measuring("(x - 0.3) ** 2"), "The opening's results are in"),
        (
            measuring("(x - 0.3) ** 2"),
            "last batch: the budget has 3 left",
        ),
        (
            measuring("1 + (t == 1) - t * 1e-6"),
            "not improved in 8 results",
        ),
        (
            "[ $T -gt 3 ] && [ $T -lt 8 ] && exit 1; result".into(),
            "Trials 4, 5, 6 have failed",
        ),
        (
            measuring("(x - 0.3) ** 2 + 50 * (t == 10)"),
            "In trial 10, `y` is far from",
        ),
        (
            measuring("x"),
            "lies in a corner: `x` at or near its lower bound",
        ),
    ];
    for (script, cause) in cases {
        let model = Model::new("openai", Heard::comply);
        let lab = model.join(Lab::scripted(16, "", &script), "opening = 2");
        lab.run();
        woken(&model, cause);
        assert_has(lab.read("run.log"), cause);
        assert_eq!(sources(&lab), format!("aa{}", "e".repeat(14)));
        assert!(model.briefings().len() <= 9, "{cause}");
    }
}

#[test]
fn the_opening_asks_for_a_belief_and_the_agent_is_told_when_results_contradict_it() {
    let model = Model::new("anthropic", |heard| match heard.step {
        0 if is_first(heard) => {
            let belief = ("set-belief", json!({"belief": {"x": [0.7, 2]}}));
            Say::Calls([vec![belief], commits([0.8, 0.9])].concat())
        }
        // Its slot is filled, but the belief was refused.
        1 if heard.why.contains("Open the") => {
            call("set-belief", json!({"belief": {"x": [0.7, 1]}}))
        }
        _ => heard.comply(),
    });
    let lab = model.join(
        Lab::scripted(20, "", &measuring("(x - 0.2) ** 2")),
        "opening = 2",
    );
    let end = lab.run();
    assert_has(&woken(&model, "Open the campaign").why, "call `set-belief`");
    let told = woken(&model, "contradict the belief about x");
    assert_eq!(told.facts["belief_contradicted_by_results"], json!(["x"]));
    assert!(number(&told.facts["fit"]["y"]["belief"]["x"]["within"]) < 0.5);
    assert_eq!(model.told().matches("contradict the belief").count(), 1);
    assert!((number(&end["best"]["config"]["x"]) - 0.2).abs() < 0.03);
}

#[test]
fn bounds_stay_while_results_improve_and_their_reopening_wakes_the_agent() {
    let model = Model::new("openai", |heard| match heard.step {
        0 if is_first(heard) => Say::Calls(
            [
                vec![("set-bounds", json!({"bounds": {"x": [0.5, 1]}}))],
                commits([0.7]),
            ]
            .concat(),
        ),
        0 if heard.why.contains("reopened") => commit(0.123),
        _ => heard.comply(),
    });
    let lab = model.join(
        Lab::scripted(30, "", &measuring("-min(t, 15)")),
        "opening = 1",
    );
    lab.run();
    let told = woken(&model, "so they were reopened");
    assert_eq!(
        (&told.facts["budget_left"], &told.facts["free_slots"]),
        (&json!(12), &json!(0))
    );
    assert_has(model.told(), "so the engine chooses the next 8");
    assert_eq!(
        woken(&model, "Review the bounds").facts["bounds"],
        json!({"x": [0.5, 1.0]})
    );
}

#[test]
fn the_agent_chooses_its_next_turn_and_is_left_alone_until_then() {
    let model = Model::new("openai", |heard| {
        match heard.why.contains("opening's results") {
            true => call("done", json!({"reason": "later", "wake_after": 14})),
            false => heard.comply(),
        }
    });
    model
        .join(Lab::scripted(24, "", "echo '{\"y\": 1}'"), "opening = 1")
        .run();
    assert_has(&model.briefings()[2].why, "You asked to be woken now");
    assert_eq!(model.briefings()[2].facts["budget_left"], 9);
}

#[test]
fn the_opening_fills_whole_rounds_of_the_slots_and_says_how_long_it_is() {
    for (slots, size) in [(1, 5), (3, 6), (8, 8)] {
        let model = Model::new("openai", Heard::comply);
        let lab = model.join(
            Lab::scripted(10, &format!("parallel = {slots}"), "result"),
            "role = \"handoff\"",
        );
        lab.run();
        assert_has(
            &model.briefings()[0].why,
            &format!("lasts {size} experiments"),
        );
        assert_eq!(
            sources(&lab),
            format!("{}{}", "a".repeat(size), "e".repeat(10 - size))
        );
    }
}

#[test]
fn commits_beyond_the_free_slots_are_queued_up_to_a_limit() {
    let model = Model::new("openai", |heard| match is_first(heard) {
        true => Say::Calls(commits((1..=11).map(|step| f64::from(step) / 20.0))),
        false if heard.why.contains("Open") => Say::Text("So be it.".into()),
        false => heard.comply(),
    });
    let lab = model.join(Lab::scripted(12, "parallel = 2", "await go; result"), "");
    let run = lab.start();
    eventually("the model is told", || {
        model.told().contains("8 trials are queued")
    });
    lab.write("go", "");
    run.succeed();
    assert_eq!(
        (sources(&lab), lab.runs()),
        ("aaaaaaaaaaee".into(), (1..=12).collect())
    );
}

#[test]
fn workers_that_are_heard_one_by_one_all_get_a_commit_of_the_first_turn() {
    let model = Model::new("openai", |heard| match is_first(heard) {
        true => Say::Calls(commits([0.1, 0.3, 0.5, 0.7])),
        false => heard.comply(),
    });
    let mut lab = model.join(Lab::campaign(4, "kind = \"amqp\"\nlab = \"gathering\""), "");
    lab.script("await go; result");
    lab.environment
        .push(("LABLOOP_AMQP_URL".into(), BROKER.url()));
    let worker = |name: &str| {
        let arguments = [
            "worker",
            "--lab",
            "gathering",
            "--name",
            name,
            "--spool",
            name,
        ];
        lab.spawn(
            name,
            lab.program(BINARY).args(arguments).args([
                "--heartbeat",
                "200ms",
                "--",
                "sh",
                "job.sh",
            ]),
        )
    };
    let _workers = ["a", "b", "c", "d"].map(worker);
    let run = lab.start();
    eventually("all four run", || lab.runs().len() == 4);
    lab.write("go", "");
    run.succeed();
    assert_eq!((sources(&lab), model.briefings().len()), ("aaaa".into(), 2));
}

#[test]
fn a_wait_keeps_slots_idle_until_its_trials_end_or_its_time_is_up() {
    let waiting = |seconds: f64| {
        let model = Model::new("openai", move |heard| match heard.step {
            0 if heard.facts["budget_left"] == 3 => {
                Say::Calls([vec![("wait", json!({"seconds": seconds}))], commits([0.5])].concat())
            }
            0 if heard.why.contains("run out") => call("wait", json!({})),
            _ => heard.comply(),
        });
        let lab = model.join(
            Lab::scripted(3, "parallel = 3", "await go; result"),
            "role = \"full\"",
        );
        let run = lab.start();
        (model, lab, run)
    };
    let (model, lab, run) = waiting(1000.0);
    eventually("its commit runs", || lab.runs() == [1]);
    lab.write("go", "");
    run.succeed();
    let told = woken(&model, "waited for have ended");
    assert_eq!(
        (
            &told.facts["free_slots"],
            &told.facts["results"]["rows"][0][0]
        ),
        (&json!(2), &json!(1))
    );

    let (model, lab, run) = waiting(0.5);
    eventually("the other slots are filled", || lab.runs().len() == 3);
    lab.write("go", "");
    run.succeed();
    assert_has(&woken(&model, "run out").why, "Still pending: trial 1");
    assert_has(model.told(), "your last wait brought no result");
}

#[test]
fn a_briefing_has_each_result_once_with_the_fit_and_the_engines_reasons() {
    let model = Model::new("responses", Heard::comply);
    let lab = model.join(
        Lab::scripted(9, "", &measuring("(x - 0.3) ** 2")),
        "role = \"full\"",
    );
    lab.write("earlier.csv", "x,y\n0.1,4\n0.35,1\n0.6,5\n0.9,9\n");
    lab.edit("seed = 7", "seed = 7\nrelated = [\"earlier.csv\"]");
    lab.run();
    let briefings = model.briefings();
    assert_has(&briefings[0].text, "\"best\":[[0.35,1.0],[0.1,4.0]");
    let rows = briefings[1..]
        .iter()
        .flat_map(|heard| list(heard.facts["results"]["rows"].clone()));
    assert_eq!(
        rows.map(|row| row[0].clone()).collect::<Value>(),
        json!([1, 2, 3, 4, 5, 6, 7, 8, 9])
    );

    let late = &briefings[8];
    assert_eq!(
        late.facts["results"]["columns"],
        json!(["trial", "by", "x", "y"])
    );
    assert_eq!(late.facts["bounds"], "the whole space");
    let figures = [
        "/fit/y/cv_r2",
        "/fit/y/noise_sd",
        "/fit/y/related/earlier.csv/weight",
        "/recommendation/sd/y",
        "/engine_proposal/0/mean/y",
        "/engine_proposal/0/sd/y",
    ];
    for figure in figures {
        assert!(
            late.facts.pointer(figure).is_some_and(Value::is_number),
            "{figure}: {}",
            late.facts
        );
    }
    assert!(late.facts["engine_proposal"][0]["why"].is_string());
}

#[test]
fn only_the_tools_that_apply_are_offered_and_a_config_names_its_parameters() {
    let model = Model::new("openai", Heard::comply);
    let lab = model.join(Lab::scripted(1, "", "result"), "");
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    lab.ok("instruct", json!({"text": "Mind the step."}));
    lab.run();
    let offers = |tool: &str| -> Vec<bool> {
        let has = |heard: &Heard| heard.tools.iter().any(|name| name == tool);
        model.briefings().iter().map(has).collect()
    };
    assert_eq!(offers("set-objectives"), [true, false, false]);
    assert_eq!(offers("answer"), [true, false, false]);
    assert_eq!(offers("submit"), [true, true, false]);
    assert_eq!(offers("report"), [false, false, true]);
    assert_eq!(offers("pareto"), [false; 3]);
    let tools = list(model.heard()[0].body["tools"].clone());
    let submit = tools
        .iter()
        .find(|tool| tool["function"]["name"] == "submit")
        .unwrap();
    let config = &submit["function"]["parameters"]["properties"]["config"];
    assert_eq!(
        (&config["properties"]["x"]["type"], &config["required"]),
        (&json!("number"), &json!(["x"]))
    );
}

#[test]
fn the_slot_of_a_result_that_was_typed_in_is_offered_with_the_others() {
    let model = Model::new("openai", |heard| match heard.step {
        0 if heard.facts["budget_left"] == 9 => {
            Say::Calls([vec![("wait", json!({}))], commits([0.5])].concat())
        }
        _ => heard.comply(),
    });
    let lab = model.join(
        Lab::campaign(9, "kind = \"manual\"\nparallel = 3"),
        "role = \"full\"",
    );
    let _run = lab.start();
    eventually("its commit has a slot", || {
        lab.column("/slot") == json!(["1"])
    });
    lab.ok("observe", json!({"trial": 1, "metrics": 1}));
    eventually("it is woken", || model.briefings().len() > 1);
    assert_eq!(
        woken(&model, "waited for have ended").facts["free_slots"],
        3
    );
}
