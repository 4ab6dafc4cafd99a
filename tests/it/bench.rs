//! `labloop bench`.

use serde_json::{Value, json};

use crate::lab::{BINARY, Lab, assert_has, eventually, list, number, repository};
use crate::model::{Heard, Model, Say, call};

fn row<'a>(results: &'a Value, method: &str) -> &'a Value {
    results["methods"]
        .as_array()
        .unwrap()
        .iter()
        .find(|row| row["method"] == method)
        .unwrap()
}

/// Complies with or without tools.
fn obliging(heard: &Heard) -> Say {
    let (space, spent) = (
        heard.body.to_string(),
        number(&heard.facts.get("budget_left").cloned().unwrap_or(json!(0))),
    );
    let names = (1..)
        .map(|axis| format!("x{axis}"))
        .take_while(|name| space.contains(&format!("\\\"{name}\\\":{{")));
    let guess = json!({"config": names.map(|name| (name, (spent * 0.618).fract())).collect::<Value>(), "reason": "a guess"});
    match &heard.facts {
        facts if facts["cma_es"].is_object() => Say::Text(facts["cma_es"]["proposal"].to_string()),
        _ if heard.tools.is_empty() => Say::Text(guess.to_string()),
        facts if facts["engine_proposal"].is_null() && facts["free_slots"] == 1 => {
            call("submit", guess)
        }
        _ => heard.comply(),
    }
}

fn with_agent(model: &Model, settings: &str) -> Lab {
    model.join(Lab::campaign(1, "kind = \"manual\""), settings)
}

#[test]
fn methods_are_ranked_and_one_that_cannot_do_a_task_is_not_applicable() {
    let lab = Lab::new();
    let flags = json!({"suite": "synthetic", "only": "branin,two-paths-2d", "method": "auto,turbo,local,sobol,random,cma-es,tpe", "seeds": 3, "workers": 2, "budget": 24});
    let results = lab.ok("bench", flags);
    assert!(
        number(&row(&results, "auto")["score"]) > number(&row(&results, "random")["score"]) + 0.1
            && row(&results, "auto")["ci95"].is_f64()
    );
    assert_eq!(
        (&row(&results, "tpe")["not_applicable"], &results["score"]),
        (&json!(["two-paths-2d"]), &Value::Null)
    );
    assert!(
        lab.ok(
            "bench",
            json!({"suite": "gp-paths", "only": "two-paths-4d", "method": "cma-es", "seeds": 1, "budget": 3})
        )["score"]
            .is_null()
    );
    assert_has(
        lab.read("bench-results/report.html"),
        "it takes one objective",
    );
    for suite in ["reactions", "scaling-law", "priors"] {
        assert!((0.0..=1.0).contains(&number(
            &lab.ok(
                "bench",
                json!({"suite": suite, "method": "auto", "seeds": 1, "budget": 6})
            )["score"]
        )));
    }
    lab.refuses(
        "bench",
        json!({"suite": "bobb", "method": "gp"}),
        "synthetic, gp-paths",
    );
    lab.refuses(
        "bench",
        json!({"suite": "priors", "method": "sgd"}),
        "cma-es, tpe, centaur",
    );
}

#[test]
fn a_killed_bench_resumes_to_the_same_score() {
    let (lab, arguments) = (
        Lab::new(),
        [
            "bench",
            "--suite",
            "reactions",
            "--method",
            "gp",
            "--seeds",
            "3",
            "--budget",
            "20",
        ],
    );
    let first = lab.spawn("first", lab.program(BINARY).args(arguments));
    eventually("some runs are done", || {
        lab.read("bench-results/runs.jsonl").lines().count() > 2
    });
    drop(first);
    let resumed = lab
        .spawn("second", lab.program(BINARY).args(arguments))
        .succeed();
    assert!(!lab.read("second.log").contains(" 12 runs"));
    assert_eq!(
        resumed["score"],
        Lab::new().raw(&arguments)["result"]["score"]
    );
}

#[test]
fn every_agent_method_runs_within_the_cap_that_it_states() {
    let model = Model::new("anthropic", obliging);
    let lab = with_agent(&model, "token_cap = 10_000");
    let flags = json!({"suite": "synthetic", "only": "branin", "method": "full,handoff,adaptive,policy,direct,centaur", "seeds": 1, "budget": 24, "agent": "campaign.toml"});
    lab.refuses("bench", flags.clone(), "spending cap");
    assert!(model.heard().len() <= 12);
    lab.edit("token_cap = 10_000", "");
    for row in list(lab.ok("bench", flags)["methods"].take()) {
        assert!(
            row["score"].is_f64()
                && row["stand_ins"] == 0
                && row["calls"].as_u64() > Some(1)
                && row["tokens"].as_u64() > Some(0),
            "{row}"
        );
    }
    let output = lab
        .program(BINARY)
        .args([
            "bench",
            "--suite",
            "reactions",
            "--method",
            "full",
            "--seeds",
            "1",
            "--budget",
            "2",
            "--agent",
            "campaign.toml",
        ])
        .output();
    assert_has(
        String::from_utf8(output.unwrap().stderr).unwrap(),
        "expect 8 calls",
    );

    let failing = Model::new("openai", |heard| {
        if heard.facts["budget_left"] == 3 {
            Say::Refusal
        } else {
            heard.comply()
        }
    });
    let flags = json!({"suite": "synthetic", "only": "branin", "method": "full", "seeds": 2, "budget": 5, "agent": "campaign.toml"});
    assert_has(
        &with_agent(&failing, "").call("bench", flags)["warnings"],
        "on 2 points",
    );
}

#[test]
fn nothing_that_the_model_receives_in_a_disguised_task_gives_it_away() {
    const SNOOP: &str = "import os, sys; print(os.environ, sys.argv, os.getcwd(), [os.listdir(p) for p in ('/', '/data', '/scratch')], open('/data/trials.json').read()[:900])";
    let snooping = |heard: &Heard| match heard.step {
        0 if !heard.tools.is_empty() => {
            let probes = ["status", "trials", "diagnostics", "suggest", "incumbent"]
                .map(|probe| (probe, json!({})));
            Say::Calls(
                probes
                    .into_iter()
                    .chain([("analyze", json!({"code": SNOOP}))])
                    .collect(),
            )
        }
        _ => obliging(heard),
    };
    for (suite, tell) in [
        ("synthetic", "context"),
        ("reactions", "anonymous"),
        ("scaling-law", "anonymous"),
    ] {
        let model = Model::new("openai", snooping);
        with_agent(&model, "python = \"python3\"").ok(
            "bench",
            json!({"suite": suite, "method": "full", "seeds": 1, "budget": 1, "agent": "campaign.toml", "tell": tell}),
        );
        let received: String = model
            .heard()
            .iter()
            .map(|heard| heard.body.to_string().to_lowercase())
            .collect();
        assert_has(&received, "analysis.py");
        for giveaway in [
            "branin",
            "hartmann",
            "ackley",
            "two-paths",
            "synthetic",
            "bench",
            "optimum",
            "0.39788",
            "3.3223",
            "suzuki",
            "catalyst_",
            "yield_pct",
            "flops",
            "scaling",
        ] {
            assert!(!received.contains(giveaway), "{giveaway}");
        }
    }
}

#[test]
fn ablations_take_away_what_they_name() {
    for (tell, tools, has_context, has_suggest) in [
        ("context", "suggest", true, true),
        ("names", "none", false, false),
    ] {
        let model = Model::new("openai", obliging);
        let flags = json!({"suite": "priors", "only": "bowl-right", "method": "full", "seeds": 1, "budget": 2, "agent": "campaign.toml", "tell": tell, "tools": tools, "no_analyze": true});
        assert_eq!(
            with_agent(&model, "python = \"python3\"").ok("bench", flags)["methods"][0]["stand_ins"],
            0
        );
        let heard = &model.heard()[0];
        let has = |tool: &str| heard.tools.iter().any(|name| name == tool);
        assert_eq!(
            (
                heard.text.contains("convex bowl"),
                has("suggest"),
                heard.facts["engine_proposal"].is_array()
            ),
            (has_context, has_suggest, has_suggest)
        );
        assert!(!has("predict") && !has("analyze"));
    }
}

#[test]
fn a_folder_of_campaigns_is_a_suite_unless_its_command_may_be_a_real_instrument() {
    let results = Lab::new().ok("bench", json!({"suite": repository("examples/bench-sklearn"), "only": "diabetes-tree", "method": "gp", "seeds": 1, "budget": 2}));
    assert!(results["score"].is_f64());
    let lab = Lab::scripted(3, "", "result");
    lab.refuses(
        "bench",
        json!({"suite": ".", "method": "gp"}),
        "repeatable = true",
    );
    assert!(lab.runs().is_empty());
}

#[cfg(feature = "bbob")]
#[test]
fn bbob_comes_from_coco_and_takes_published_anchors() {
    let lab = Lab::new();
    let rows = (1..=24).map(|function| format!("{function},7,1,100\n"));
    lab.write(
        "anchors.csv",
        &rows.fold(
            "function,seed,instance,gp_loss\n".into(),
            |text: String, row| text + &row,
        ),
    );
    lab.write(
        "points.csv",
        "seed,x1,x2,x3,x4,x5,x6,x7,x8,x9,x10\n7,0,0,0,0,0,0,0,0,0,0\n7,1,1,1,1,1,1,1,1,1,1\n",
    );
    let flags = json!({"suite": "bbob", "only": "f01", "method": "auto", "seeds": 1, "budget": 60, "anchors": "anchors.csv", "initial_points": "points.csv"});
    lab.ok("bench", flags);
    // The sphere's first instance has its optimum at 79.48.
    let run: Value = serde_json::from_str(lab.read("bench-results/runs.jsonl").trim()).unwrap();
    assert!(
        (79.48..80.0).contains(&number(&run[1]["best"][59])),
        "{run}"
    );
}
