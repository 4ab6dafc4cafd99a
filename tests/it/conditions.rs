//! Parameters that exist only at some levels of others.

use serde_json::{Value, json};

use crate::engine::distinct;
use crate::lab::{Lab, assert_has, choice, list, number, range};

fn when(mut definition: Value, condition: Value) -> Value {
    definition["when"] = condition;
    definition
}

/// A child comes before its parent, and one is nested.
fn models() -> Value {
    json!({
        "gamma": when(range(0.0, 1.0), json!({"kernel": ["rbf"]})),
        "model": choice(json!(["svc", "forest", "dummy"])),
        "kernel": when(choice(json!(["linear", "rbf"])), json!({"model": ["svc"]})),
        "depth": when(json!({"kind": "range", "lower": 1, "upper": 9, "type": "int"}), json!({"model": "forest"})),
        "share": range(0.0, 1.0),
    })
}

fn loss(config: &Value) -> Option<Value> {
    let own = match (config["model"].as_str().unwrap(), config["kernel"].as_str()) {
        ("svc", Some("rbf")) => (number(&config["gamma"]) - 0.8).powi(2),
        ("forest", _) => 0.2 + 0.01 * number(&config["depth"]),
        _ => 0.4,
    };
    Some(json!({"y": own + (number(&config["share"]) - 0.3).powi(2)}))
}

#[track_caller]
fn assert_has_just_the_active(config: &Value) {
    let expected = match (config["model"].as_str().unwrap(), config["kernel"].as_str()) {
        ("svc", Some("rbf")) => "gamma model kernel share",
        ("svc", _) => "model kernel share",
        ("forest", _) => "model depth share",
        _ => "model share",
    };
    let names: Vec<&str> = config
        .as_object()
        .unwrap()
        .keys()
        .map(String::as_str)
        .collect();
    assert_eq!(names.join(" "), expected);
}

#[test]
fn every_strategy_leaves_inactive_parameters_out_and_the_models_find_the_best_branch() {
    for strategy in ["auto", "gp", "turbo", "local", "sobol", "random"] {
        let lab = Lab::study(models(), json!({}));
        lab.ok("set-strategy", json!({"strategy": strategy}));
        let trials = lab.optimize(35, loss);
        trials
            .iter()
            .for_each(|trial| assert_has_just_the_active(&trial["config"]));
        assert_eq!(distinct(&trials), 35);
        if ["auto", "gp"].contains(&strategy) {
            assert!(
                number(&lab.get("incumbent")["metrics"]["y"]) < 0.01,
                "{strategy}"
            );
            assert!(number(&lab.get("diagnostics")["importance"]["gamma"]) > 0.0);
            assert_has_just_the_active(&lab.get("landscape")["through"]);
            assert_has_just_the_active(&lab.ok("suggest", json!({"around": true}))[0]["config"]);
        }
    }
}

#[test]
fn configs_that_differ_in_an_inactive_parameter_are_one_point() {
    let lab = Lab::study(models(), json!({}));
    let padded = |depth: Value| json!({"model": "dummy", "share": 0.5, "depth": depth, "kernel": "rbf", "gamma": 0.1});
    let trial = lab.ok("submit", json!({"config": padded(json!(3))}));
    assert_eq!(trial["config"], json!({"model": "dummy", "share": 0.5}));
    assert_has(
        &lab.call("submit", json!({"config": padded(Value::Null)}))["warnings"],
        "the same config",
    );
    assert_eq!(
        lab.ok(
            "observe",
            json!({"config": padded(json!(7)), "metrics": {"y": 1}})
        )["trial_id"],
        1
    );
    lab.refuses(
        "submit",
        json!({"config": {"model": "forest", "share": 0.5}}),
        "`depth` is missing",
    );

    // Two kernels, nine depths and the dummy, with `gamma` and `share` fixed.
    lab.ok(
        "set-bounds",
        json!({"bounds": {"gamma": [0.2, 0.2], "share": [0.1, 0.1]}}),
    );
    assert_eq!(distinct(&lab.optimize(12, loss)), 12);
    lab.refuses("ask", json!({}), "exhausted");
}

#[test]
fn what_one_branch_shows_of_a_common_parameter_holds_in_another() {
    let lab = Lab::study(models(), json!({}));
    let forest = |step: u32| json!({"model": "forest", "depth": 1 + step * 4 % 9, "share": f64::from(step) / 11.0});
    let svc = |share: f64| json!({"model": "svc", "kernel": "rbf", "gamma": 0.7, "share": share});
    lab.record(
        (0..12)
            .map(forest)
            .chain([svc(0.6)])
            .map(|config| (config.clone(), loss(&config).unwrap())),
    );
    let predicted = lab.ok("predict", json!({"configs": [svc(0.3), svc(1.0)]}));
    let rise = number(&predicted[1]["mean"]["y"]) - number(&predicted[0]["mean"]["y"]);
    assert!((0.25..0.75).contains(&rise), "{rise} against 0.49");
}

#[test]
fn bounds_and_rules_bind_a_parameter_only_where_it_exists() {
    let rules = [
        "depth >= 4",
        "gamma + share <= 0.6",
        "not (kernel == 'linear')",
    ];
    let lab = Lab::study(models(), json!({"rules": rules}));
    lab.ok("set-bounds", json!({"bounds": {"gamma": [0.0, 0.2]}}));
    let trials = lab.optimize(20, loss);
    for config in trials.iter().map(|trial| &trial["config"]) {
        let gamma = config["gamma"].as_f64().unwrap_or(0.0);
        assert!(
            gamma <= 0.2 && gamma + number(&config["share"]) <= 0.6 + 1e-9,
            "{config}"
        );
        assert!(
            config["depth"].as_u64().is_none_or(|depth| depth >= 4) && config["kernel"] != "linear"
        );
    }
    assert!(["svc", "forest", "dummy"].iter().all(|model| {
        trials
            .iter()
            .any(|trial| trial["config"]["model"] == *model)
    }));
}

#[test]
fn an_inactive_parameter_is_an_empty_cell_in_exports_imports_and_pools() {
    let lab = Lab::study(models(), json!({}));
    lab.optimize(8, loss);
    lab.ok("export", json!({"csv": "out.csv"}));
    let other = Lab::study(models(), json!({}));
    other.import(&lab.read("out.csv"));
    assert_eq!(other.column("/config"), lab.column("/config"));
    other.import("model,share,depth,y\nforest,0.5,3,1\ndummy,0.5,n/a,2\n");
    other.refuses_to_import(
        "model,share,depth,y\nforest,0.5,,1\n",
        "row 2, column `depth`",
    );
    other.refuses_to_import("model,share,y\nforest,0.5,1\n", "no column `depth`");

    let pooled = Lab::new();
    let flags = json!({"space": models(), "objectives": {"y": "min"}, "pool": "pool.csv"});
    pooled.write("pool.csv", "depth,share\n3,0.5\n");
    pooled.refuses("create", flags.clone(), "depends on `model`");
    pooled.write("pool.csv", "model,kernel,gamma,depth,share\nforest,,,3,0.5\ndummy,,,3,0.5\ndummy,,,,0.5\nsvc,rbf,0.25,,1\n");
    pooled.ok("create", flags);
    let points = list(pooled.ok("suggest", json!({"q": 5})));
    assert_eq!((points.len(), distinct(&points)), (3, 3));
    for point in points {
        pooled.ok(
            "submit",
            json!({"config": point["config"], "dispatch": true}),
        );
    }
}

#[test]
fn a_new_branch_needs_no_value_so_far_and_a_wider_condition_does() {
    let lab = Lab::study(models(), json!({}));
    lab.record([(json!({"model": "dummy", "share": 0.5}), json!({"y": 1}))]);
    let net = json!({"model": choice(json!(["svc", "forest", "dummy", "net"])), "width": when(range(1.0, 9.0), json!({"model": ["net"]}))});
    lab.ok("set-space", json!({"space": net}));
    let mut width = when(range(1.0, 9.0), json!({"model": ["net", "dummy"]}));
    lab.refuses("set-space", json!({"space": {"width": width}}), "`so_far`");
    width["so_far"] = json!(2);
    lab.ok("set-space", json!({"space": {"width": width}}));
    assert_eq!(
        lab.trials()[0]["config"],
        json!({"model": "dummy", "share": 0.5, "width": 2.0})
    );
}

#[test]
fn a_condition_that_cannot_work_is_refused() {
    let flag = || choice(json!(["on", "off"]));
    for (a, b, cause) in [
        (json!({"z": ["on"]}), json!({}), "unknown parameter `z`"),
        (json!({"b": ["ON"]}), json!({}), "not a choice"),
        (json!({"x": [1]}), json!({}), "is a range"),
        (json!({"b": ["on"]}), json!({"a": ["on"]}), "circle"),
        (json!({"b": []}), json!({}), "never hold"),
        (
            json!({"b": ["on"], "c": ["on"]}),
            json!({"c": ["off"]}),
            "never hold",
        ),
    ] {
        let space =
            json!({"a": when(flag(), a), "b": when(flag(), b), "c": flag(), "x": range(0.0, 1.0)});
        Lab::new().refuses(
            "create",
            json!({"space": space, "objectives": {"y": "min"}}),
            cause,
        );
    }
}

#[test]
fn a_campaign_file_has_conditions_and_a_job_gets_only_what_is_active() {
    let lab = Lab::scripted(8, "parallel = 2", r#"echo "$1" >> configs; result"#);
    let branch = "mode = { kind = \"choice\", values = [\"a\", \"b\"] }\nextra = { kind = \"range\", lower = 0, upper = 1, when = { mode = [\"a\"] } }";
    lab.edit(
        "[objectives]",
        &format!("{branch}\n[shared]\nparameters = [\"extra\"]\nhold = 2\n[objectives]"),
    );
    lab.refuses(
        "create",
        json!({"campaign": "campaign.toml"}),
        "share that too",
    );
    lab.edit("[\"extra\"]", "[\"extra\", \"mode\"]");
    assert_eq!(lab.run()["observed"], 8);
    let configs = lab.read("configs");
    assert!(
        configs
            .lines()
            .all(|config| config.contains("extra") == config.contains("\"a\"")),
        "{configs}"
    );
    assert!(configs.contains("\"a\"") && configs.contains("\"b\""));
}

#[test]
fn a_limit_holds_where_only_its_constant_is_left() {
    let space = json!({
        "m": choice(json!(["a", "b"])),
        "p": when(range(0.0, 10.0), json!({"m": "a"})),
        "q": range(0.0, 10.0),
    });
    let lab = Lab::study(space, json!({"rules": ["q <= 5 - p"]}));
    let proposals = list(lab.ok("suggest", json!({"q": 40})));
    assert!(
        proposals
            .iter()
            .any(|proposal| proposal["config"]["m"] == "b")
    );
    assert!(
        proposals
            .iter()
            .all(|proposal| number(&proposal["config"]["q"]) <= 5.0)
    );
}

#[test]
fn a_setting_comes_back_when_its_condition_is_widened_again() {
    let gain = |models| json!({"space": {"g": when(range(0.0, 1.0), json!({"m": models}))}});
    let space = json!({"m": choice(json!(["a", "b"])), "g": range(0.0, 1.0)});
    let lab = Lab::study(space, json!({}));
    lab.import("m,g,y\nb,0.2,1\nb,0.8,2\n");
    lab.ok("set-space", gain(json!(["a"])));
    lab.ok("set-space", gain(json!(["a", "b"])));
    assert_eq!(lab.column("/config/g"), json!([0.2, 0.8]));
}
