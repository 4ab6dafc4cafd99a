//! Every command of the lenz interface (arXiv:2608.00316, sections 15 and 16), with its result shape.

use serde_json::{Value, json};

use crate::lab::{BINARY, Lab, list, number};

fn experiment(config: &Value) -> Value {
    let (layers, rate) = (number(&config["layers"]), number(&config["lr"]));
    json!({"nll": 2.0 + 4.0 / layers + (rate.log10() + 3.0).powi(2), "flops": 40.0 * layers})
}

fn started() -> Lab {
    let lab = Lab::new();
    let space = json!({
        "layers": {"kind": "range", "lower": 4, "upper": 24, "step": 4, "type": "int"},
        "lr": {"kind": "range", "lower": 0.00001, "upper": 0.01, "log_scale": true},
        "dropout": {"kind": "range", "lower": 0.0, "upper": 0.5},
        "optimizer": {"kind": "choice", "values": ["sgd", "adam", "adamw"]},
    });
    let flags = json!({"space": space, "objectives": {"nll": "minimize"}, "constraints": [{"metric": "flops", "upper": 500}], "acqf": "noisy_logei", "seed": 1});
    let created = lab.ok("create", flags);
    assert_eq!(
        (&created["space"], &created["objectives"]),
        (&space, &json!([{"metric": "nll", "minimize": true}]))
    );
    assert_eq!(
        created["constraints"],
        json!([{"metric": "flops", "lower": null, "upper": 500.0}])
    );
    assert_eq!(
        (&created["acqf"], &created["is_moo"]),
        (&json!("noisy_logei"), &json!(false))
    );
    assert_eq!(lab.get("suggest")[0]["acqf"], "sobol");
    for _ in 0..3 {
        let batch = list(lab.ok("suggest", json!({"q": 4})));
        batch.iter().for_each(|point| {
            assert_eq!(
                lab.ok("submit", json!({"config": point["config"]}))["status"],
                "pending"
            )
        });
        for point in batch.iter().rev() {
            lab.ok(
                "observe",
                json!({"config": point["config"], "metrics": experiment(&point["config"])}),
            );
        }
    }
    lab
}

#[test]
fn proposing_and_evaluating() {
    let lab = started();
    let point = &lab.get("suggest")[0];
    assert!(
        point["trial_id"].is_null()
            && point["acquisition_values"]["noisy_logei"].is_f64()
            && point["acqf"] == "noisy_logei"
    );
    let flags = json!({"config": point["config"], "metrics": experiment(&point["config"])});
    lab.refuses(
        "observe",
        flags.clone(),
        "config matches no submitted point",
    );
    assert_eq!(lab.ok("submit", flags)["status"], "observed");
    let status = lab.get("status");
    assert_eq!(
        [
            &status["observed"],
            &status["pending"],
            &status["failed"],
            &json!(lab.trials().len())
        ],
        [13, 0, 0, 13]
    );
}

#[test]
fn steering_for_one_call() {
    let lab = started();
    let best = lab.get("incumbent")["config"].clone();
    let configs = |flags: Value| {
        list(lab.ok("suggest", flags))
            .into_iter()
            .map(|point| point["config"].clone())
    };
    for config in configs(json!({"q": 3, "bounds": {"lr": [0.001, 0.002], "layers": [10, 20]}})) {
        assert!(
            (0.001..=0.002).contains(&number(&config["lr"]))
                && (12.0..=20.0).contains(&number(&config["layers"]))
        );
    }
    for config in configs(json!({"q": 3, "around": true, "radius": 0.1})) {
        assert!(
            (number(&config["lr"]) / number(&best["lr"])).log10().abs() < 0.300_001
                && config["optimizer"] == best["optimizer"]
        );
        assert!((number(&config["dropout"]) - number(&best["dropout"])).abs() < 0.050_001);
    }
    for config in configs(
        json!({"q": 3, "around": {"lr": 0.1, "dropout": {"fix": 0.0}, "optimizer": ["adam", "adamw"]}}),
    ) {
        assert!(
            config["dropout"] == 0.0
                && config["layers"] == best["layers"]
                && config["optimizer"] != "sgd"
        );
    }
    assert_eq!(lab.get("status")["bounds"], json!({}));
    lab.refuses(
        "suggest",
        json!({"bounds": {"lr": [0, 1]}}),
        "not a subset of the original domain",
    );
    lab.refuses(
        "suggest",
        json!({"around": true, "radius": 1.5}),
        "radius must be in (0, 1]",
    );
}

#[test]
fn reconfiguring() {
    let lab = started();
    let reply = lab.ok("set-bounds", json!({"bounds": {"lr": [0.00001, 0.0002]}}));
    assert_eq!(
        (&reply["bounds"], &reply["is_moo"], &reply["observed"]),
        (&json!({"lr": [0.00001, 0.0002]}), &json!(false), &json!(12))
    );
    let corner = json!({"layers": 4, "lr": 0.00001, "dropout": 0, "optimizer": "sgd"});
    lab.record([(corner.clone(), experiment(&corner))]);
    assert!(number(&lab.get("suggest")[0]["config"]["lr"]) <= 0.0002);
    assert!(number(&lab.ok("incumbent", json!({"in_bounds": true}))["config"]["lr"]) <= 0.0002);
    lab.ok("set-bounds", json!({"bounds": {"lr": [0.001, 0.01]}}));
    assert!(number(&lab.get("suggest")[0]["config"]["lr"]) >= 0.001);
    lab.ok("set-bounds", json!({"bounds": {}}));

    for flags in [
        json!({"acqf": "logei"}),
        json!({"acqf": "sobol"}),
        json!({"acqf": "ucb", "beta": 2.0}),
    ] {
        assert_eq!(lab.ok("set-acqf", flags.clone())["acqf"], flags["acqf"]);
        assert_eq!(lab.get("suggest")[0]["acqf"], flags["acqf"]);
    }
    lab.refuses("set-acqf", json!({"acqf": "ei"}), "unknown acqf");
    let before = lab.get("diagnostics");
    lab.ok("set-kernel", json!({"kernel": "matern32"}));
    assert_ne!(
        lab.get("diagnostics")["lengthscales"],
        before["lengthscales"]
    );

    let reply = lab.ok(
        "set-objectives",
        json!({"objectives": {"nll": "min", "flops": "min"}}),
    );
    assert_eq!(
        (&reply["is_moo"], &reply["objectives"][1]),
        (&json!(true), &json!({"metric": "flops", "minimize": true}))
    );
    let reply = lab.ok(
        "set-constraints",
        json!({"constraints": [{"metric": "flops", "lower": 100, "upper": 700}]}),
    );
    assert_eq!(
        reply["constraints"],
        json!([{"metric": "flops", "lower": 100.0, "upper": 700.0}])
    );
    assert_eq!(lab.get("suggest")[0]["acqf"], "nehvi");
    lab.ok(
        "set-acqf",
        json!({"acqf": "ehvi", "reference": {"flops": 800}}),
    );
    lab.optimize(6, |config| Some(experiment(config)));
    let front = list(lab.get("pareto"));
    assert!(front.len() > 1 && front.is_sorted_by_key(|trial| -number(&trial["metrics"]["flops"])));
    assert_eq!(lab.get("status")["observed"], 19);
}

#[test]
fn probing() {
    let lab = started();
    let configs = [8, 24]
        .map(|layers| json!({"layers": layers, "lr": 0.001, "dropout": 0.1, "optimizer": "adam"}));
    let predicted = lab.ok("predict", json!({"configs": configs}));
    for metric in ["nll", "flops"] {
        assert!(
            predicted[0]["mean"][metric].is_f64()
                && number(&predicted[0]["variance"][metric]) > 0.0
        );
    }
    assert!(
        number(&predicted[0]["prob_feasible"]) > 0.8
            && number(&predicted[1]["prob_feasible"]) < 0.2
    );
    assert_eq!(predicted[0]["acquisition_values"], json!({}));
    let scores = lab.ok(
        "score",
        json!({"configs": [lab.get("suggest")[0]["config"], configs[1]], "acqf": "logei,ucb"}),
    );
    assert!(
        ["logei", "ucb"]
            .iter()
            .all(|acqf| number(&scores[0][acqf]) > number(&scores[1][acqf])),
        "{scores}"
    );
    let diagnostics = lab.get("diagnostics");
    assert_eq!(
        (&diagnostics["objective"], &diagnostics["n_observed"]),
        (&json!("nll"), &json!(12))
    );
    for pointer in [
        "/cv_r2",
        "/noise",
        "/lengthscales/lr",
        "/sensitivity/lr",
        "/other_metrics/flops/cv_r2",
    ] {
        assert!(diagnostics.pointer(pointer).unwrap().is_f64());
    }
    assert!(number(&lab.get("incumbent")["metrics"]["flops"]) <= 500.0);
}

#[test]
fn the_state_defaults_to_state_json() {
    let lab = Lab::new();
    let arguments = [
        "create",
        "--space",
        r#"{"x":{"kind":"range","lower":1,"upper":5}}"#,
        "--objectives",
        r#"{"loss":"minimize"}"#,
    ];
    assert!(
        lab.program(BINARY)
            .env_remove("LABLOOP_STATE")
            .args(arguments)
            .output()
            .unwrap()
            .status
            .success()
    );
    assert_eq!(
        lab.raw(&["status", "--state", "./state.json"])["command"],
        "status"
    );
    assert!(lab.path("state.json").exists());
}
