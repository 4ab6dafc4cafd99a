//! Beliefs, `start`, and configs that the engine fills in.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_has, choice, cube, list, number, range};

fn mixed() -> Value {
    json!({
        "heat": range(20.0, 120.0),
        "rate": range(0.0, 1.0),
        "shift": range(-1.0, 1.0),
        "model": choice(json!(["svc", "forest", "knn"])),
        "c": {"kind": "range", "lower": 0.01, "upper": 100, "log_scale": true, "when": {"model": ["svc"]}},
    })
}

/// Its least is 0, at 0.8 on every axis.
fn bowl(config: &Value) -> Option<Value> {
    let squares = config
        .as_object()?
        .values()
        .map(|x| (number(x) - 0.8).powi(2));
    Some(json!({"y": squares.sum::<f64>()}))
}

fn least(trials: &[Value]) -> f64 {
    let losses = trials.iter().map(|trial| number(&trial["metrics"]["y"]));
    losses.fold(f64::MAX, f64::min)
}

#[test]
fn set_belief_changes_only_the_parameters_that_it_names() {
    let lab = Lab::study(mixed(), json!({"belief": {"heat": [70, 95]}}));
    let set = |belief: Value| lab.ok("set-belief", json!({"belief": belief}))["belief"].clone();
    assert_eq!(
        set(json!({"model": "svc", "rate": {"better": "lower", "scale": "log"}})),
        json!({"heat": {"within": [70, 95]}, "model": {"within": ["svc"]}, "rate": {"better": "lower", "scale": "log"}})
    );
    assert_eq!(
        set(json!({"heat": null, "rate": {}})),
        json!({"model": {"within": ["svc"]}})
    );
    assert_eq!(set(json!({})), Value::Null);
}

#[test]
fn a_belief_that_does_not_fit_is_refused_by_name() {
    let lab = Lab::study(mixed(), json!({}));
    for (belief, cause) in [
        (
            json!({"heat": [70, 130]}),
            "`heat`: 130 is outside the space",
        ),
        (json!({"heat": [95, 70]}), "swap them"),
        (json!({"heat": 500}), "`heat`: 500 is outside the space"),
        (json!({"heat": ["hot", "hotter"]}), "two numbers"),
        (json!({"heat": []}), "`heat`: the list is empty"),
        (
            json!({"rate": [0, 1], "model": ["svc", "tree"]}),
            "`model`: \"tree\" is not a choice",
        ),
        (json!({"cold": null}), "unknown parameter `cold`"),
        (
            json!({"heat": {"whithin": [70, 95]}}),
            "unknown key `whithin`",
        ),
        (json!({"heat": {"better": "more"}}), "`more`"),
        (
            json!({"model": {"better": "higher"}}),
            "`model`: `better` needs an order",
        ),
        (json!({"model": {"scale": "log"}}), "`scale` is for a range"),
        (
            json!({"shift": {"scale": "log"}}),
            "`shift`: a log scale has no place for -1",
        ),
    ] {
        lab.refuses("set-belief", json!({"belief": belief}), cause);
    }
}

#[test]
fn the_first_point_follows_every_kind_of_belief() {
    let mut space = mixed();
    space["stir"] = choice(json!([900, 600, 300, 100]));
    let belief = json!({
        "heat": [30, 40],
        "rate": {"scale": "log"},
        "shift": {"better": "lower"},
        "model": ["svc"],
        "c": {"scale": "linear"},
        "stir": {"better": "higher"},
    });
    for strategy in ["auto", "gp", "turbo", "local"] {
        let lab = Lab::study(space.clone(), json!({"belief": belief}));
        lab.ok("set-strategy", json!({"strategy": strategy}));
        let config = &lab.get("ask")["config"];
        assert!((30.0..=40.0).contains(&number(&config["heat"])), "{config}");
        assert!(
            number(&config["shift"]) <= 0.0 && number(&config["stir"]) >= 600.0,
            "{config}"
        );
        assert_eq!(config["model"], "svc");
        if strategy == "auto" {
            assert!(
                number(&config["rate"]) < 0.1 && number(&config["c"]) > 20.0,
                "{config}"
            );
        }
    }
}

#[test]
fn the_first_point_follows_a_narrow_belief_under_rules_and_after_a_start() {
    let mut space = cube(3);
    space["base"] = choice(json!(["KOH", "Et3N", "DBU"]));
    space["solvent"] = choice(json!(["EtOAc", "THF"]));
    let forbidden = "not (base == 'KOH' and solvent == 'EtOAc')";
    for rule in ["x0 + x1 + x2 == 1", "x0 + x1 <= 1", forbidden] {
        for seed in 0..4 {
            let flags = json!({
                "seed": seed,
                "rules": [rule],
                "belief": {"x0": [0.7, 0.9], "x1": [0.001, 0.01], "base": ["KOH"]},
                "start": [{"x0": 0.1}],
            });
            let batch = Lab::study(space.clone(), flags).ok("suggest", json!({"q": 3}));
            let config = &batch[1]["config"];
            assert!(
                (0.7..=0.9).contains(&number(&config["x0"])),
                "{rule}: {config}"
            );
            assert!(
                (0.001..=0.01).contains(&number(&config["x1"])),
                "{rule}: {config}"
            );
            assert_eq!(config["base"], "KOH", "{rule}");
            assert!(number(&batch[2]["config"]["x1"]) > 0.01, "{rule}: {batch}");
        }
    }
}

#[test]
fn a_belief_that_breaks_a_constraint_is_not_borne_out() {
    let flags = json!({"constraints": [{"metric": "z", "upper": 0.5}], "belief": {"x0": [0.7, 1]}});
    let lab = Lab::study(cube(2), flags);
    lab.optimize(12, |config| {
        Some(json!({"y": bowl(config)?["y"], "z": config["x0"]}))
    });
    assert!(number(&lab.get("diagnostics")["belief"]["x0"]["within"]) < 0.1);
}

#[test]
fn a_belief_that_is_wrong_throughout_fades_within_a_few_experiments() {
    let belief: Value = (0..4)
        .map(|axis| (format!("x{axis}"), json!([0, 0.3])))
        .collect();
    for seed in 0..3 {
        let trials =
            Lab::study(cube(4), json!({"seed": seed, "belief": belief})).optimize(16, bowl);
        assert!(least(&trials) < 0.05, "{}", least(&trials));
    }
}

#[test]
fn a_right_belief_saves_experiments() {
    let after_eight = |belief: &Value| -> f64 {
        let run = |seed| {
            least(&Lab::study(cube(6), json!({"seed": seed, "belief": belief})).optimize(8, bowl))
        };
        (0..3).map(run).sum()
    };
    let belief = (0..6).map(|axis| (format!("x{axis}"), json!([0.6, 0.9])));
    let (told, untold) = (after_eight(&belief.collect()), after_eight(&json!({})));
    assert!(told < 0.5 * untold, "{told} against {untold}");
}

#[test]
fn results_overrule_a_wrong_entry_and_keep_the_right_ones() {
    let belief = json!({"x0": [0, 0.3], "x1": [0.6, 1], "x2": {"better": "higher"}});
    let lab = Lab::study(cube(3), json!({"belief": belief}));
    assert!(least(&lab.optimize(20, bowl)) < 0.005);
    let support = &lab.get("diagnostics")["belief"];
    assert!(number(&support["x0"]["within"]) < 0.1, "{support}");
    assert!(number(&support["x1"]["within"]) > 0.9, "{support}");
    assert!(number(&support["x2"]["better"]) > 0.9, "{support}");
}

#[test]
fn results_tell_whether_a_believed_scale_is_right() {
    let support = |loss: fn(f64) -> f64| {
        let lab = Lab::study(
            json!({"x": range(1e-4, 1.0)}),
            json!({"belief": {"x": {"scale": "log"}}}),
        );
        let places = (0..14).flat_map(|step| {
            [
                10_f64.powf(-0.3 * f64::from(step)),
                f64::from(step + 1) / 15.0,
            ]
        });
        lab.record(places.map(|x| (json!({"x": x}), json!({"y": loss(x)}))));
        number(&lab.get("diagnostics")["belief"]["x"]["scale"])
    };
    assert!(support(|x| (1.5 * x.ln()).sin()) > 0.8);
    assert!(support(|x| (14.0 * x).sin()) < 0.5);
}

#[test]
fn a_belief_neither_leaves_the_bounds_nor_blocks_a_change_of_the_space() {
    let flags = json!({"belief": {"heat": [100, 120], "model": ["knn"]}, "start": [{"heat": 110}]});
    let lab = Lab::study(mixed(), flags);
    lab.ok("set-bounds", json!({"bounds": {"heat": [20, 60]}}));
    let heat = |config: &Value| Some(json!({"y": -number(&config["heat"])}));
    assert!(least(&lab.optimize(7, heat)) >= -60.0);

    let space = json!({"heat": range(20.0, 80.0), "model": choice(json!(["svc", "forest"]))});
    lab.ok("set-space", json!({"space": space}));
    lab.ok("set-belief", json!({"belief": {"rate": [0, 0.5]}}));
    assert_ne!(lab.get("ask")["config"]["model"], "knn");
}

#[test]
fn starts_come_first_and_once_with_the_rest_filled_in() {
    let whole = json!({"heat": 50.0, "rate": 0.5, "shift": 0.0, "model": "knn"});
    let start = json!([{"c": 3.0}, whole, whole, {"heat": 30.0}, {"heat": 30.0}]);
    let lab = Lab::study(
        mixed(),
        json!({"start": start, "rules": ["heat + 100 * rate <= 100"]}),
    );
    let suggested = list(lab.ok("suggest", json!({"q": 5})));
    let methods: Vec<&Value> = suggested.iter().map(|point| &point["acqf"]).collect();
    assert_eq!(methods, ["start", "start", "start", "start", "sobol"]);

    // One that is taken from `suggest` counts as well.
    lab.ok("submit", json!({"config": suggested[0]["config"]}));
    assert_eq!(suggested[0]["config"]["model"], "svc");
    let asked: Vec<Value> = (0..4).map(|_| lab.get("ask")).collect();
    assert_eq!(
        (&asked[0]["config"], &asked[0]["source"]),
        (&whole, &json!("person"))
    );
    for trial in &asked[1..3] {
        assert_eq!(
            (number(&trial["config"]["heat"]), &trial["source"]),
            (30.0, &json!("engine"))
        );
        assert!(number(&trial["config"]["rate"]) <= 0.7);
    }
    assert_ne!(asked[1]["config"], asked[2]["config"]);
    assert_eq!(asked[3]["reason"], "sobol");
}

#[test]
fn a_start_that_cannot_run_is_refused() {
    for (start, cause) in [
        (
            json!([{}, {"heat": 500}]),
            "`start[1]`: `heat`: 500 is outside",
        ),
        (json!([{"colour": "red"}]), "unknown parameter `colour`"),
        (
            json!([{"heat": 110}]),
            "no point with these settings meets the rules",
        ),
    ] {
        let flags = json!({"space": mixed(), "objectives": {"y": "min"}, "rules": ["heat + rate <= 100"], "start": start});
        Lab::new().refuses("create", flags, cause);
    }
}

#[test]
fn a_campaign_runs_each_start_once_across_resumes_and_edits() {
    let lab = Lab::scripted(3, "", "result");
    lab.edit(
        "seed = 7",
        "seed = 7\nstart = [{ x = 0.25 }]\n[belief]\nx = [0.6, 0.9]",
    );
    lab.run();
    lab.ok("set-belief", json!({"belief": {"x": [0.1, 0.2]}}));
    lab.edit("budget = 3", "budget = 6");
    lab.edit("[{ x = 0.25 }]", "[{ x = 0.125 }, { x = 0.25 }]");
    assert_eq!(lab.run()["belief"]["x"]["within"], json!([0.1, 0.2]));
    let starts = lab
        .trials()
        .into_iter()
        .filter(|trial| trial["reason"] == "start");
    let starts: Vec<Value> = starts
        .map(|trial| json!([trial["trial_id"], trial["config"]["x"]]))
        .collect();
    assert_eq!(starts, [json!([1, 0.25]), json!([4, 0.125])]);

    lab.edit("x = [0.6, 0.9]", "");
    assert_eq!(lab.run()["belief"], Value::Null);
    lab.edit("[objectives]", "[objectives]\nstart = [{ x = 0.5 }]");
    lab.start().fail("`start` is inside `[objectives]`");
}

#[test]
fn the_engine_fills_in_a_config_that_is_dispatched() {
    let lab = Lab::study(mixed(), json!({"belief": {"heat": [100, 110]}}));
    let partial = json!({"c": 3.0, "rate": 0.25});
    lab.refuses("submit", json!({"config": partial}), "`heat` is missing");
    let trial = lab.ok("submit", json!({"config": partial, "dispatch": true}));
    let config = &trial["config"];
    assert_eq!(
        json!([config["c"], config["rate"], config["model"]]),
        json!([3.0, 0.25, "svc"])
    );
    assert!((100.0..=110.0).contains(&number(&config["heat"])));

    lab.ok("set-bounds", json!({"bounds": {"heat": [20, 60]}}));
    lab.refuses(
        "submit",
        json!({"config": {"heat": 90}, "dispatch": true}),
        "`heat`",
    );
    lab.refuses(
        "submit",
        json!({"config": {"heat": 900}, "dispatch": true}),
        "900 is outside the space",
    );
}

#[test]
fn a_config_that_is_filled_in_never_repeats_a_trial() {
    let lab = Lab::study(
        json!({"a": choice(json!(["p", "q"])), "b": choice(json!(["r", "s"]))}),
        json!({}),
    );
    let flags = json!({"config": {"a": "p"}, "dispatch": true});
    assert_ne!(
        lab.ok("submit", flags.clone())["config"],
        lab.ok("submit", flags.clone())["config"]
    );
    assert_has(
        &lab.call("submit", flags)["error"],
        "has been tried or is pending",
    );
}
