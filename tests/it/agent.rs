//! The agent's roles, its memory, and how a campaign fares when its model or provider fails.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::lab::{Lab, STATE, assert_has, eventually, list, number, repository};
use crate::model::{Heard, KEY, Model, PROVIDERS, Say, call};

pub fn sources(lab: &Lab) -> String {
    lab.trials()
        .iter()
        .map(|trial| &trial["source"].as_str().unwrap()[..1])
        .collect()
}

pub fn commit(x: f64) -> Say {
    call("submit", json!({"config": {"x": x}, "reason": "a hunch"}))
}

pub fn reactions(budget: usize, seed: u64, parallel: usize) -> Lab {
    let lab = Lab::new();
    std::fs::copy(
        repository("config/flow-reactor.toml"),
        lab.path("campaign.toml"),
    )
    .unwrap();
    lab.edit(
        "budget = 60\nseed = 7",
        &format!("budget = {budget}\nseed = {seed}"),
    );
    lab.edit(
        "parallel = 4\ndelay = \"600ms\"",
        &format!("parallel = {parallel}"),
    );
    lab
}

#[test]
fn a_full_agent_commits_every_trial_with_one_call_each_and_its_costs_are_logged() {
    for provider in PROVIDERS {
        let model = Model::new(provider, Heard::comply);
        let lab = model.join(
            Lab::scripted(6, "", "env >> env.txt; result"),
            "role = \"full\"\neffort = \"high\"\ninput_price = 2\noutput_price = 10",
        );
        let agent = lab.run()["agent"].clone();
        assert_eq!(
            (sources(&lab), &agent["calls"], &agent["report"]),
            ("aaaaaa".into(), &json!(7), &json!("The best was trial 1."))
        );
        assert_eq!(
            [
                &agent["input_tokens"],
                &agent["cached_tokens"],
                &agent["output_tokens"]
            ],
            [7000, 5600, 350]
        );
        let cache_writes = if provider == "anthropic" {
            0.000175
        } else {
            0.0
        };
        assert!((number(&agent["cost"]) - 0.0175 - cache_writes).abs() < 1e-9);
        let (events, body) = (lab.get("events").to_string(), model.heard()[0].body.clone());
        assert!(events.contains("looks sound") && events.contains("\"output_tokens\":50"));
        assert!(
            body["reasoning_effort"] == "high"
                || body["reasoning"]["effort"] == "high"
                || (body["output_config"]["effort"] == "high" && body["cache_control"].is_object())
        );
        let study = String::from_utf8_lossy(&std::fs::read(lab.path(STATE)).unwrap()).to_string();
        assert!(
            ![study, lab.read("run.log"), lab.read("env.txt")]
                .iter()
                .any(|text| text.contains(KEY))
        );
    }
}

#[test]
fn a_persons_starts_come_before_the_agents_choices() {
    let model = Model::new("openai", Heard::comply);
    let lab = model.join(
        Lab::scripted(5, "parallel = 3", "result"),
        "role = \"full\"",
    );
    lab.edit("seed = 7", "seed = 7\nstart = [{ x = 0.123 }, {}]");
    lab.run();
    assert_eq!(sources(&lab), "peaaa");
}

#[test]
fn handoff_policy_and_direct_each_decide_their_part() {
    let model = Model::new("openai", Heard::comply);
    let lab = model.join(
        Lab::scripted(16, "", "result"),
        "role = \"handoff\"\nopening = 3",
    );
    lab.run();
    assert_eq!(
        (sources(&lab), model.heard().len()),
        (format!("aaa{}", "e".repeat(13)), 4)
    );

    let model = Model::new("openai", |heard| {
        if heard.facts["budget_left"] == 3 {
            call("set-strategy", json!({"strategy": "gp"}))
        } else {
            heard.comply()
        }
    });
    let lab = model.join(Lab::scripted(4, "", "result"), "role = \"handoff\"");
    assert_eq!(
        (&lab.run()["strategy"], sources(&lab)),
        (&json!("gp"), "aeee".into())
    );

    let model = Model::new("anthropic", |heard| match heard.step {
        0 if heard.why.contains("Review") => Say::Calls(vec![
            ("set-acqf", json!({"acqf": "ucb"})),
            ("submit", json!({"config": {"x": 0.5}, "reason": "mine"})),
        ]),
        _ => heard.comply(),
    });
    let lab = model.join(Lab::scripted(8, "", "result"), "role = \"policy\"");
    assert_eq!(
        (&lab.run()["acqf"], sources(&lab)),
        (&json!("ucb"), "e".repeat(8))
    );
    assert_has(model.told(), "unknown tool `submit`");

    let model = Model::new("anthropic", |heard| {
        match heard.text.contains("could not be used") {
            false => Say::Text("{\"config\": {\"x\": 7}}".into()),
            true => Say::Text(format!(
                "Try {{this}}:\n```json\n{{\"config\": {{\"x\": 0.{}}}, \"reason\": \"why not\"}}\n```",
                heard.facts["budget_left"]
            )),
        }
    });
    let lab = model.join(Lab::scripted(3, "", "result"), "role = \"direct\"");
    assert_eq!(
        (&lab.run()["best"]["config"]["x"], sources(&lab)),
        (&json!(0.3), "aaa".into())
    );
    assert!(model.heard().iter().all(|heard| heard.tools.is_empty()));
    lab.refuses("instruct", json!({"text": "hello"}), "cannot answer");
}

#[test]
fn a_result_that_lands_during_a_turn_is_recorded_and_passed_on() {
    let lab = Arc::new(std::sync::OnceLock::<Lab>::new());
    let shared = lab.clone();
    let model = Model::new("anthropic", move |heard| {
        match (heard.facts["budget_left"].as_u64(), heard.step) {
            (Some(1), 0) => {
                shared.get().unwrap().write("go", "");
                shared.get().unwrap().await_status("/observed", 2);
                call("status", json!({}))
            }
            _ => heard.comply(),
        }
    });
    let lab = lab.get_or_init(|| {
        model.join(
            Lab::scripted(3, "parallel = 2", "[ $T = 2 ] && await go; result"),
            "role = \"full\"",
        )
    });
    lab.run();
    let told = model
        .heard()
        .into_iter()
        .find(|heard| heard.step == 1)
        .unwrap();
    assert_eq!(
        (&told.results[0]["new_results"]["rows"][0][0], sources(lab)),
        (&json!(2), "aaa".into())
    );
}

#[test]
fn a_faulty_model_is_told_a_few_times_and_then_the_engine_fills_the_slot() {
    type Fault = (fn() -> Say, &'static str);
    let faults: [Fault; 7] = [
        (|| call("submit", json!("{\"config\": ")), "JSON"),
        (|| call("launch", json!({})), "unknown tool"),
        (|| commit(3.0), "outside the space"),
        (|| Say::Text("Let me think.".into()), "no tool call"),
        (|| Say::CutOff, "cut off"),
        (|| Say::Refusal, "refusal"),
        (|| call("status", json!({})), "same call"),
    ];
    for (provider, (fault, complaint)) in PROVIDERS
        .into_iter()
        .flat_map(|provider| faults.map(|fault| (provider, fault)))
    {
        let model = Model::new(provider, move |_| fault());
        let lab = model.join(Lab::scripted(2, "", "result"), "role = \"full\"");
        let result = lab.run();
        assert_eq!(
            (sources(&lab), &result["agent"]["retired"]),
            ("ee".into(), &json!(false))
        );
        assert_has(model.told(), complaint);
        assert!(model.heard().len() <= 15, "{complaint}");
    }
}

#[test]
fn past_a_call_limit_a_cap_or_a_deadline_the_engine_fills_the_slot() {
    let model = Model::new("openai", |heard| {
        call("trials", json!({"last": heard.step}))
    });
    let lab = model.join(
        Lab::scripted(1, "", "result"),
        "role = \"full\"\nmax_calls = 4",
    );
    assert_has(&lab.run()["agent"]["trouble"], "limit of calls");
    assert_eq!((sources(&lab), model.heard().len()), ("e".into(), 8));

    for cap in [
        "token_cap = 2000",
        "spend_cap = 2\ninput_price = 1000\noutput_price = 0",
    ] {
        let model = Model::new("openai", Heard::comply);
        let lab = model.join(
            Lab::scripted(4, "", "result"),
            &format!("role = \"full\"\n{cap}"),
        );
        assert_eq!(
            (
                &lab.run()["agent"]["capped"],
                sources(&lab),
                model.heard().len()
            ),
            (&json!(true), "aaee".into(), 2)
        );
        lab.refuses("instruct", json!({"text": "hello"}), "spending cap");
    }

    let model = Model::new("openai", |heard| {
        std::thread::sleep(std::time::Duration::from_secs(4));
        heard.comply()
    });
    let lab = model.join(
        Lab::scripted(8, "parallel = 2", "result"),
        "role = \"full\"\ndeadline = \"1s\"",
    );
    lab.run();
    assert_eq!(
        (
            sources(&lab),
            model
                .heard()
                .iter()
                .filter(|heard| !heard.tools.is_empty())
                .count()
        ),
        ("e".repeat(8), 1)
    );
}

#[test]
fn instruments_work_through_an_outage_and_the_agent_returns_with_its_provider() {
    let (is_down, calls) = (Arc::new(AtomicBool::new(false)), AtomicUsize::new(0));
    let outage = is_down.clone();
    let model = Model::new("anthropic", move |heard| match calls.fetch_add(1, SeqCst) {
        0 => Say::Status(429),
        1 => Say::Status(529),
        _ if outage.load(SeqCst) => Say::Status(503),
        _ => heard.comply(),
    });
    let lab = model.join(
        Lab::scripted(1000, "", "sleep 0.2; result"),
        "role = \"full\"",
    );
    let run = lab.start();
    eventually("the agent leads", || sources(&lab).starts_with("aa"));
    is_down.store(true, SeqCst);
    eventually("the engine stands in", || sources(&lab).ends_with("eeee"));
    is_down.store(false, SeqCst);
    eventually("the agent is back", || sources(&lab).ends_with("aa"));
    assert_has(run.log(), "the agent is back");
}

#[test]
fn a_missing_or_rejected_key_stops_the_run_at_its_start() {
    let model = Model::new("openai", Heard::comply);
    let mut lab = model.join(Lab::scripted(2, "", "result"), "opening = 0");
    assert_has(
        &lab.raw(&["doctor", "campaign.toml"])["result"],
        "m answers",
    );
    lab.environment.clear();
    lab.start().fail("set the environment variable MODEL_KEY");
    lab.environment
        .push(("MODEL_KEY".into(), "sk-wrong-wrong-wrong".into()));
    lab.start().fail("check the key in MODEL_KEY");
    assert!(
        lab.runs().is_empty() && !(lab.read("run.log") + &lab.read("run.out")).contains("sk-wrong")
    );

    let model = Model::new("openai", |_| Say::Text("I have no tools.".into()));
    assert_has(
        &model
            .join(Lab::scripted(2, "", "result"), "")
            .raw(&["doctor", "campaign.toml"])["error"],
        "calls no tool",
    );
}

#[test]
fn a_kill_between_a_call_and_its_result_commits_nothing_twice() {
    for provider in PROVIDERS {
        let turns = AtomicUsize::new(0);
        let model = Model::new(provider, move |heard| {
            match turns.fetch_add(usize::from(!heard.tools.is_empty()), SeqCst) {
                // A restart with no free slot checks the connection first.
                _ if heard.tools.is_empty() => heard.comply(),
                0 => Say::Calls(vec![
                    ("submit", json!({"config": {"x": 0.5}, "reason": "first"})),
                    ("analyze", json!({"code": "import time; time.sleep(50)"})),
                ]),
                1 => commit(0.5),
                _ => heard.comply(),
            }
        });
        let lab = model.join(
            Lab::scripted(3, "", "result"),
            "role = \"full\"\npython = \"python3\"",
        );
        let run = lab.start();
        eventually("the commit runs", || lab.runs() == [1]);
        drop(run);
        lab.run();
        assert_eq!(
            (lab.runs(), crate::engine::distinct(&lab.trials())),
            (vec![1, 2, 3], 3)
        );
        assert_has(model.told(), "the host restarted");
        assert_has(model.told(), "trial 1 has these settings");
    }
}

#[test]
fn the_conversation_stays_bounded_over_a_thousand_trials_and_keeps_instructions_word_for_word() {
    const SAID: &str = "Keep the \"blue\" pump slow,\nand mind the °C.";
    let model = Model::new("anthropic", Heard::comply);
    let lab = model.join(
        reactions(1000, 1, 16),
        "role = \"full\"\ncontext_tokens = 16000",
    );
    lab.edit("seed = 1", "seed = 1\nacqf = \"sobol\"");
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    assert_has(
        &lab.call("instruct", json!({"text": SAID}))["warnings"],
        "no `run`",
    );
    lab.run();
    let heard = model.heard();
    assert!(
        sources(&lab) == "a".repeat(1000)
            && heard
                .iter()
                .all(|heard| heard.body.to_string().len() < 64_000)
    );
    assert_has(
        heard.last().unwrap().body["messages"][0]["content"][0]["text"]
            .as_str()
            .unwrap(),
        SAID,
    );
    let stored = rusqlite::Connection::open(lab.path(STATE))
        .unwrap()
        .query_row("SELECT sum(length(message)) FROM conversation", [], |row| {
            row.get::<_, i64>(0)
        });
    assert!(stored.unwrap() < 64_000);
}

#[test]
fn an_overflow_that_the_server_reports_is_met_with_a_summary() {
    let model = Model::new("openai", |heard| {
        if heard.body["messages"].as_array().unwrap().len() > 7 {
            Say::Status(400)
        } else {
            heard.comply()
        }
    });
    let lab = model.join(Lab::scripted(6, "", "result"), "role = \"full\"");
    lab.run();
    assert_eq!(sources(&lab), "aaaaaa");
    assert_has(
        lab.read("run.log"),
        "starts afresh from a summary: the provider answered 400",
    );
}

#[test]
fn an_instruction_turns_a_capped_search_into_a_pareto_search() {
    let model = Model::new("anthropic", |heard| match heard.step {
        0 if heard.text.contains("whole trade-off") => Say::Calls(vec![
            (
                "set-objectives",
                json!({"objectives": {"logloss": "min", "flops": "min"}}),
            ),
            (
                "set-constraints",
                json!({"constraints": [{"metric": "flops", "lower": 200, "upper": 700}]}),
            ),
            ("set-acqf", json!({"acqf": "nehvi"})),
        ]),
        1 if heard.why.contains("instruction") => Say::Text("Now mapping the front.".into()),
        _ => heard.comply(),
    });
    let lab = Lab::new();
    lab.write(
        "campaign.toml",
        &(std::fs::read_to_string(repository("examples/scaling-law/campaign.toml")).unwrap()
            + "delay = \"150ms\""),
    );
    lab.edit("budget = 20", "budget = 45");
    let lab = model.join(lab, "");
    let run = lab.start();
    eventually("it is under way", || {
        number(&lab.get("status")["observed"]) >= 15.0
    });
    assert_eq!(
        lab.ok(
            "instruct",
            json!({"text": "I want the whole trade-off, between 200 and 700 PFLOP."})
        )["answer"],
        "Now mapping the front."
    );
    let result = run.succeed();
    let front = list(result["pareto"].clone());
    assert!(
        result["observed"] == 45
            && front.len() >= 4
            && front
                .iter()
                .all(|trial| (200.0..=700.0).contains(&number(&trial["metrics"]["flops"])))
    );
}

#[test]
fn an_agent_that_insists_on_the_wrong_corner_does_not_sink_the_campaign() {
    let corner = json!({"temperature_C": [0, 30], "pH": [6, 7.5], "water_frac": [0.8, 1]});
    let mean_yield = |role: Option<&str>| {
        let final_yield = |seed| {
            let (corner, count) = (corner.clone(), AtomicUsize::new(0));
            let model = Model::new("openai", move |_| {
                let at = labloop::engine::random::sobol(seed, count.fetch_add(1, SeqCst) as u64, 0);
                let config = json!({"temperature_C": (at * 60.0).round() / 2.0, "pressure_bar": 5, "catalyst_mol_pct": 4, "residence_min": 1 + (at * 7919.0) as u32 % 180, "pH": 7, "water_frac": 0.9});
                Say::Calls(vec![
                    ("set-belief", json!({"belief": corner})),
                    ("set-bounds", json!({"bounds": corner})),
                    (
                        "submit",
                        json!({"config": config, "reason": "it must be cold"}),
                    ),
                ])
            });
            let lab = reactions(50, seed, 1);
            let lab = role.into_iter().fold(lab, |lab, role| {
                model.join(lab, &format!("role = \"{role}\""))
            });
            let config = lab.run()["best"]["config"].take();
            labloop::problems::Simulator::Suzuki.evaluate(config.as_object().unwrap())[0]
        };
        (0..10).map(final_yield).sum::<f64>() / 10.0
    };
    let [alone, adaptive, full] = [None, Some("adaptive"), Some("full")].map(mean_yield);
    println!("engine alone {alone:.1}, adaptive {adaptive:.1}, full {full:.1}");
    assert!(
        adaptive.min(full) > 0.95 * alone,
        "{alone} {adaptive} {full}"
    );
}

#[test]
fn the_agent_is_told_when_the_outside_looks_better() {
    let model = Model::new("openai", |heard| match heard.step {
        0 if heard.facts["budget_left"] == 3 => {
            call("set-bounds", json!({"bounds": {"x": [0.9, 1]}}))
        }
        _ => heard.comply(),
    });
    let lab = model.join(
        Lab::scripted(9, "", "echo $1 | sed s/x/y/"),
        "role = \"full\"",
    );
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    lab.record([0.3, 0.4, 0.5, 0.6, 0.7, 0.8].map(|x| (json!({"x": x}), json!({"y": x}))));
    lab.run();
    assert_has(model.told(), "outside the narrowed bounds looks better");
}

#[test]
fn the_host_supplies_every_number_of_the_report() {
    let model = Model::new("openai", |heard| {
        match (heard.why.contains("over"), heard.step) {
            (true, 0) => call("report", json!({"text": "We reached 99.9 with K2CO3."})),
            (true, 1) => call("report", json!({"text": "We reached {best.purity}."})),
            (true, _) => call(
                "report",
                json!({"text": "With Pd(PPh3)4, trial {best.id} of {spent} reached {best.y}, ahead of {trial.2.y}."}),
            ),
            _ => heard.comply(),
        }
    });
    let report: Value =
        model.join(Lab::scripted(2, "", "result"), "").run()["agent"]["report"].take();
    assert_eq!(
        report,
        "With Pd(PPh3)4, trial 1 of 2 reached 1, ahead of 2."
    );
    assert_has(model.told(), "you wrote the number 99");
}

#[test]
fn the_report_can_cite_the_recommendation_and_not_only_the_luckiest_reading() {
    let text = "Trial 13 read {best.y}. Use {recommended.x} of up to {upper.x}, for {recommended.y} ± {recommended_sd.y}";
    let model = Model::new("openai", move |heard| match heard.why.contains("over") {
        true => call("report", json!({"text": text})),
        false => heard.comply(),
    });
    let lab = model.join(Lab::scripted(1, "", "result"), "");
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    let steady = [1.0, 2.1, 0.4, 1.6, 0.9, 1.2].map(|y| (0.2, y));
    let lucky = [6.0, 7.5, 5.0, 6.6, 8.0, 5.5, 0.0].map(|y| (0.8, y));
    lab.record(
        steady
            .into_iter()
            .chain(lucky)
            .map(|(x, y)| (json!({"x": x}), json!({"y": y}))),
    );
    let report = lab.run()["agent"]["report"].as_str().unwrap().to_string();
    let estimate = report
        .strip_prefix("Trial 13 read 0. Use 0.2 of up to 1, for ")
        .expect(&report);
    let (mean, sd) = estimate.split_once(" ± ").unwrap();
    let known = &lab.get("incumbent")["recommendation"];
    assert!((mean.parse::<f64>().unwrap() - number(&known["mean"]["y"])).abs() < 0.01);
    assert!((sd.parse::<f64>().unwrap() - number(&known["sd"]["y"])).abs() < 0.1);
}

#[test]
fn describe_asks_rather_than_invents_a_bound() {
    let model = Model::new("anthropic", |heard| {
        let draft = json!({"budget": 20, "space": {"t": {"kind": "range", "lower": 30, "upper": 120}}, "objectives": {"yield": "max"}});
        if heard.results.is_empty() {
            call("draft", draft)
        } else {
            call("ask", json!({"questions": "How hot may it get?"}))
        }
    });
    let mut lab = Lab::new();
    lab.environment.push(("MODEL_KEY".into(), KEY.into()));
    let flags = |text: &str| json!({"describe": text, "provider": "anthropic", "model": "m", "base_url": model.url, "api_key_env": "MODEL_KEY"});
    lab.refuses(
        "init",
        flags("Maximize the yield in 20 runs, from 30 °C up."),
        "How hot may it get?",
    );
    assert!(!lab.path("campaign.toml").exists());
    lab.ok(
        "init",
        flags("Maximize the yield in 20 runs, at 30-120 °C."),
    );
    assert_eq!(
        lab.ok("create", json!({"campaign": "campaign.toml"}))["space"]["t"]["upper"],
        120.0
    );
}
