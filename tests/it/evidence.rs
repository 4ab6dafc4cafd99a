//! What the engine learns from, and what it competes with.

use rand::RngExt;
use serde_json::{Value, json};

use crate::lab::{Lab, cube, list, number, range};

/// Hotter is better, and the best `x` moves with the heat. At most 100 - 0.6 (120 - heat).
fn heated(config: &Value) -> f64 {
    let [x, z, heat] = ["x", "z", "heat"].map(|name| number(&config[name]));
    let miss = (x - 0.3 - 0.4 * (heat - 40.0) / 80.0).powi(2) + (z - 0.6).powi(2);
    100.0 - 120.0 * miss - 0.6 * (120.0 - heat)
}

/// A campaign that has found the hot optimum, and has no result at all below 80.
fn hot_campaign(strategy: &str) -> Lab {
    let space = json!({"x": range(0.0, 1.0), "z": range(0.0, 1.0), "heat": range(40.0, 120.0)});
    let lab = Lab::study(space, json!({"objectives": {"y": "max"}}));
    lab.ok("set-bounds", json!({"bounds": {"heat": [80, 120]}}));
    lab.optimize(14, |config| Some(json!({"y": heated(config)})));
    lab.ok("set-bounds", json!({"bounds": {}}));
    lab.ok("set-strategy", json!({"strategy": strategy}));
    lab
}

/// How far each of twelve results falls short of the best at its own heat.
fn shortfalls(lab: &Lab, flags: impl Fn(usize) -> Value) -> Vec<(f64, f64)> {
    let mut service = lab.service();
    let round = |round| {
        let trial = service.call("ask", flags(round)).unwrap().result;
        let (y, heat) = (heated(&trial["config"]), number(&trial["config"]["heat"]));
        service
            .call(
                "observe",
                json!({"trial": trial["trial_id"], "metrics": {"y": y}}),
            )
            .unwrap();
        (heat, 100.0 - 0.6 * (120.0 - heat) - y)
    };
    (0..12).map(round).collect()
}

#[test]
fn a_limit_that_shuts_out_the_best_result_does_not_cripple_the_search() {
    for strategy in ["auto", "gp", "turbo", "local"] {
        for way in ["set-bounds", "set-space", "ask"] {
            let lab = hot_campaign(strategy);
            let bounds = json!({"bounds": {"heat": [40, 70]}});
            match way {
                "set-bounds" => drop(lab.ok(way, bounds.clone())),
                "set-space" => drop(lab.ok(way, json!({"rules": ["heat <= 70"]}))),
                _ => {}
            }
            let results = shortfalls(&lab, |_| {
                if way == "ask" {
                    bounds.clone()
                } else {
                    json!({})
                }
            });
            let regret = results
                .iter()
                .map(|(heat, short)| 0.6 * (70.0 - heat) + short)
                .fold(f64::MAX, f64::min);
            let allowed = if strategy == "local" { 8.0 } else { 1.0 };
            assert!(
                (-1e-6..allowed).contains(&regret),
                "{strategy}, {way}: {regret}"
            );
        }
    }
}

#[test]
fn a_parameter_that_is_pinned_anew_for_each_ask_leaves_the_others_optimized() {
    for strategy in ["auto", "gp", "turbo"] {
        let pinned = |round: usize| json!({"bounds": {"heat": vec![41 + round * 17 % 37; 2]}});
        let results = shortfalls(&hot_campaign(strategy), pinned);
        let late: f64 = results[6..].iter().map(|(_, short)| short / 6.0).sum();
        assert!(late < 1.5, "{strategy}: {results:?}");
    }
}

#[test]
fn the_recommendation_is_one_that_may_be_run() {
    let lab = Lab::new();
    lab.write("pool.csv", "a,b\n1,1\n2,2\n3,3\n");
    let whole = json!({"kind": "range", "lower": 1, "upper": 3, "type": "int"});
    lab.ok(
        "create",
        json!({"space": {"a": whole, "b": whole}, "objectives": {"y": "max"}, "pool": "pool.csv"}),
    );
    lab.import("a,b,y\n1,1,1\n2,2,2\n3,3,3\n1,3,9\n1,3,9.1\n2.5,2.5,8\n");
    assert_eq!(
        lab.get("incumbent")["recommendation"]["config"],
        json!({"a": 3, "b": 3})
    );
    assert_eq!(
        lab.ok("incumbent", json!({"in_bounds": true}))["trial_id"],
        3
    );
}

#[test]
fn a_job_that_fails_after_an_early_result_teaches_where_jobs_fail() {
    let script = r#"x=${1#*:}; x=${x%?}; echo "{\"labloop\":\"progress\",\"metrics\":{\"y\":-$x}}"
        case $x in 0.[0-5]*) echo "{\"y\":-$x}";; *) exit 1;; esac"#;
    let lab = Lab::scripted(14, "", script);
    lab.edit("seed = 7", "seed = 7\nstrategy = \"sobol\"");
    let observed = lab.run()["observed"].clone();
    lab.ok("set-strategy", json!({"strategy": "auto"}));
    assert_eq!(lab.get("diagnostics")["n_observed"], observed);
    assert!(number(&lab.ok("predict", json!({"configs": [{"x": 0.9}]}))[0]["prob_success"]) < 0.2);
    assert!(number(&lab.get("suggest")[0]["config"]["x"]) < 0.7);
}

#[test]
fn a_retry_inherits_nothing_from_the_attempt_that_faulted() {
    let script = r#"[ -e faulted ] && exec echo '{"y": 1}'
        touch faulted; echo '{"labloop":"progress","metrics":{"y":1000,"z":1000},"achieved":{"x":0.99}}'; exit 75"#;
    let lab = Lab::scripted(1, "repeatable = true", script);
    let run = lab.start();
    lab.await_status("/slots/0/state", "held");
    assert_eq!(lab.trials()[0]["metrics"], json!({}));
    lab.get("release");
    run.succeed();
    let trial = &lab.trials()[0];
    assert_eq!(
        (&trial["metrics"], &trial["achieved"]),
        (&json!({"y": 1.0}), &Value::Null)
    );
    assert_eq!(trial["kept_aside"], json!([{"y": 1000.0, "z": 1000.0}]));
}

#[test]
fn an_objective_without_data_leaves_the_others_their_models() {
    for objectives in [
        json!({"y": "min", "late": "max"}),
        json!({"late": "max", "y": "min"}),
    ] {
        let lab = Lab::study(cube(2), json!({"objectives": objectives}));
        let bowl = |config: &Value| {
            (number(&config["x0"]) - 0.7).powi(2) + (number(&config["x1"]) - 0.2).powi(2)
        };
        let trials = lab.optimize(16, |config| Some(json!({"y": bowl(config)})));
        assert!(trials.iter().any(|trial| bowl(&trial["config"]) < 1e-3));
        let probe = json!({"configs": [{"x0": 0.5, "x1": 0.5}]});
        assert_eq!(lab.get("diagnostics")["objective"], "y");
        assert!(lab.ok("score", probe.clone())[0]["nehvi"].is_f64());
        for trial in 1..=3 {
            lab.ok(
                "observe",
                json!({"trial": trial, "metrics": {"late": trial}}),
            );
            let means = &lab.ok("predict", probe.clone())[0]["mean"];
            assert_eq!(
                (means["y"].is_f64(), means["late"].is_f64()),
                (true, trial > 1)
            );
            assert_ne!(lab.get("suggest")[0]["acqf"], "sobol");
        }
    }
}

/// The chance of feasibility at some points, and the next point, after the same twelve results.
fn opinions(seed: u64, strategy: &str, metric: &str, transform: impl Fn(f64) -> f64) -> Vec<f64> {
    let mut rng = labloop::engine::random::generator(seed, 0);
    let steepness = rng.random_range(1.0..9.0);
    let limit = [0.9, 1.2, 3.0][seed as usize % 3];
    let side = if transform(1.0) > transform(0.0) {
        "upper"
    } else {
        "lower"
    };
    let lab = Lab::study(
        cube(2),
        json!({"constraints": [{"metric": metric, side: transform(limit)}]}),
    );
    lab.ok("set-strategy", json!({"strategy": strategy}));
    let result = |index: u32| {
        let [x, z]: [f64; 2] = rng.random();
        let blown = if index == 5 && seed.is_multiple_of(2) {
            1e9
        } else {
            0.0
        };
        let value = (steepness * ((x - 0.8).powi(2) + (z - 0.3).powi(2))).exp() + blown;
        let mut metrics = json!({"y": x + z});
        metrics[metric] = transform(value).into();
        (json!({"x0": x, "x1": z}), metrics)
    };
    lab.record((0..12).map(result));
    let configs: Value = (0..9)
        .map(|cell| json!({"x0": f64::from(cell / 3) / 2.0, "x1": f64::from(cell % 3) / 2.0}))
        .collect();
    let chances = list(lab.ok("predict", json!({"configs": configs})));
    let next = &lab.get("suggest")[0]["config"];
    chances
        .iter()
        .map(|prediction| &prediction["prob_feasible"])
        .chain([&next["x0"], &next["x1"]])
        .map(number)
        .collect()
}

#[test]
fn shifting_or_scaling_a_metric_with_its_limit_changes_little() {
    for seed in 0..12 {
        let strategy = ["auto", "gp"][seed as usize / 6];
        for (metric, scale, shift) in [
            ("c", 1.0, -1.05),
            ("c", 1.0, 1e4),
            ("c", 1e-200, 0.0),
            ("c", 1e200, -3e200),
            ("c", -7.0, 100.0),
            ("y", 30.0, -500.0),
        ] {
            let plain = opinions(seed, strategy, metric, |value| value);
            let moved = opinions(seed, strategy, metric, |value| scale * value + shift);
            let is_alike = plain.iter().zip(&moved).all(|(a, b)| (a - b).abs() < 0.03);
            assert!(
                is_alike,
                "seed {seed}, {metric} × {scale} + {shift}: {plain:?} against {moved:?}"
            );
        }
    }
}

#[test]
fn a_measured_violation_is_predicted_infeasible_however_large() {
    for (side, sign) in [("upper", 1.0), ("lower", -1.0)] {
        for blown in [1e3, 1e9, 1e300] {
            let lab = Lab::study(
                cube(1),
                json!({"constraints": [{"metric": "c", side: sign * 100.0}]}),
            );
            let calm = (0..21)
                .map(|step| f64::from(step) * 0.04)
                .map(|x| (x, 20.0 + 5.0 * x));
            lab.record(
                calm.chain([(1.0, blown)])
                    .map(|(x, c)| (json!({"x0": x}), json!({"y": -x, "c": sign * c}))),
            );
            let predicted = lab.ok("predict", json!({"configs": [{"x0": 1}, {"x0": 0.5}]}));
            assert!(
                number(&predicted[0]["prob_feasible"]) < 0.1,
                "{blown}: {predicted}"
            );
            assert!(
                number(&predicted[1]["prob_feasible"]) > 0.9,
                "{blown}: {predicted}"
            );
        }
    }
}

#[test]
fn results_of_any_magnitude_are_optimized_and_every_figure_is_a_number() {
    for size in [1e-300, 1e-170, 1e170, 1e308] {
        let lab = Lab::study(cube(1), json!({}));
        let trials = lab.optimize(12, |config| {
            Some(json!({"y": size * (2.0 * (number(&config["x0"]) - 0.3).powi(2) - 0.5)}))
        });
        assert!(
            trials
                .iter()
                .any(|trial| (number(&trial["config"]["x0"]) - 0.3).abs() < 0.01),
            "{size}"
        );
        let probe = json!({"configs": [{"x0": 0.9}]});
        let replies = [
            lab.ok("predict", probe.clone()),
            lab.ok("score", probe),
            lab.get("diagnostics"),
            lab.get("incumbent"),
            lab.get("landscape")["slices"].take(),
        ];
        replies
            .iter()
            .for_each(|reply| assert!(!reply.to_string().contains("null"), "{size}: {reply}"));
    }
}

#[test]
fn results_that_sit_on_a_limit_meet_it_surely() {
    let limit = json!({"constraints": [{"metric": "waste", "upper": 0}]});
    let lab = Lab::study(cube(1), limit);
    let wastes = [0, 0, 0, 0, 0, 0, 5, 12, 25, 40].into_iter().enumerate();
    lab.record(wastes.map(|(step, waste)| {
        (
            json!({"x0": step as f64 / 9.0}),
            json!({"y": -(step as f64), "waste": waste}),
        )
    }));
    let chances = list(lab.ok("predict", json!({"configs": [{"x0": 0.3}, {"x0": 0.9}]})));
    assert!(number(&chances[0]["prob_feasible"]) > 0.9, "{chances:?}");
    assert!(number(&chances[1]["prob_feasible"]) < 0.1, "{chances:?}");
}

#[test]
fn metrics_that_have_underflowed_are_modelled() {
    for values in [
        [0.0, 0.0, 0.0, 1e-310, 0.8],
        [1e-320, 2e-320, 0.0, -1e-320, 0.0],
    ] {
        let lab = Lab::study(cube(1), json!({}));
        let rows = values.into_iter().enumerate();
        lab.record(rows.map(|(step, y)| (json!({"x0": step as f64 / 4.0}), json!({"y": y}))));
        assert!(number(&lab.get("ask")["config"]["x0"]).is_finite());
        lab.get("diagnostics");
    }
}
