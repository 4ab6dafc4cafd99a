//! What the engine proposes and believes, in awkward situations.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::lab::{BINARY, Lab, assert_has, cube, list, number};

fn bowl(config: &Value) -> Option<Value> {
    Some(
        json!({"y": config.as_object().unwrap().values().map(|x| (number(x) - 0.3).powi(2)).sum::<f64>()}),
    )
}

pub fn distinct(trials: &[Value]) -> usize {
    trials
        .iter()
        .map(|trial| trial["config"].to_string())
        .collect::<HashSet<_>>()
        .len()
}

#[test]
fn e1_an_exhausted_space_gives_its_last_cells_and_says_so() {
    let level = json!({"kind": "range", "lower": 1, "upper": 3, "type": "int"});
    let lab = Lab::study(json!({"a": level, "b": level}), json!({}));
    lab.record((0..6).map(|cell| {
        (
            json!({"a": cell / 3 + 1, "b": cell % 3 + 1}),
            json!({"y": cell}),
        )
    }));
    let envelope = lab.call("suggest", json!({"q": 4}));
    let points = list(envelope["result"].clone());
    assert!(
        points.len() == 3
            && distinct(&points) == 3
            && points.iter().all(|point| point["config"]["a"] == 3)
    );
    assert_has(&envelope["warnings"], "exhausted");
    lab.optimize(3, bowl);
    lab.refuses("ask", json!({}), "exhausted");
}

#[test]
fn e2_asks_without_results_give_distinct_points_also_from_many_processes() {
    for results in [0, 12] {
        let lab = Lab::study(cube(2), json!({}));
        lab.optimize(results, bowl);
        let asking: Vec<_> = (0..8)
            .map(|index| lab.spawn(&format!("ask{index}"), lab.program(BINARY).arg("ask")))
            .collect();
        let mut asked: Vec<Value> = asking.into_iter().map(|ask| ask.succeed()).collect();
        asked.extend((0..8).map(|_| lab.get("ask")));
        assert_eq!((distinct(&asked), lab.trials().len()), (16, results + 16));
    }
}

#[test]
fn e3_replicates_are_trials_and_inform_the_noise() {
    let noise = |replicates: [f64; 3]| {
        let lab = Lab::study(cube(1), json!({}));
        let others = [(0.0, 10.0), (0.25, 40.0), (0.75, 45.0), (1.0, 15.0)];
        lab.record(
            replicates
                .map(|y| (0.5, y))
                .into_iter()
                .chain(others)
                .map(|(x, y)| (json!({"x0": x}), json!({"y": y}))),
        );
        assert_eq!(lab.get("status")["observed"], 7);
        number(&lab.get("diagnostics")["noise_sd"])
    };
    assert!((1.3..5.0).contains(&noise([61.0, 64.0, 59.0])) && noise([61.0; 3]) < 0.5);
}

#[test]
fn e4_identical_points_and_results_still_give_a_new_point() {
    let lab = Lab::study(cube(2), json!({}));
    let config = json!({"x0": 0.5, "x1": 0.5});
    lab.record(vec![(config.clone(), json!({"y": 3})); 30]);
    assert!(
        (number(&lab.ok("predict", json!({"configs": [config]}))[0]["mean"]["y"]) - 3.0).abs()
            < 1e-6
    );
    assert_eq!(distinct(&lab.optimize(4, bowl)), 4);
    assert_eq!(distinct(&lab.trials()), 5);
}

#[test]
fn e5_zero_yields_keep_the_search_exploring() {
    let trials = Lab::study(cube(2), json!({})).optimize(16, |_| Some(json!({"y": 0})));
    let quadrant = |trial: &Value| ["x0", "x1"].map(|name| number(&trial["config"][name]) < 0.5);
    assert_eq!(
        trials[8..]
            .iter()
            .map(quadrant)
            .collect::<HashSet<_>>()
            .len(),
        4
    );
}

#[test]
fn e5_an_absurd_result_does_not_flatten_the_model_and_nan_is_not_stored() {
    for outlier in [1e50, -1e50, 1e308] {
        let lab = Lab::study(cube(1), json!({}));
        lab.record(
            (0..12)
                .map(|step| f64::from(step) / 14.0)
                .map(|x| (json!({"x0": x}), json!({"y": (x - 0.3).powi(2) - 0.1}))),
        );
        lab.record([(json!({"x0": 1}), json!({"y": outlier}))]);
        let predicted = lab.ok("predict", json!({"configs": [{"x0": 0.3}, {"x0": 0.7}]}));
        assert!(
            (number(&predicted[1]["mean"]["y"]) - number(&predicted[0]["mean"]["y"]) - 0.16).abs()
                < 0.03,
            "{predicted}"
        );
        let trial = lab.get("ask")["trial_id"].clone();
        lab.refuses(
            "observe",
            json!({"trial": trial, "metrics": "{\"y\": NaN}"}),
            "finite",
        );
        lab.refuses(
            "observe",
            json!({"trial": trial, "metrics": {"y": null}}),
            "finite",
        );
    }
}

#[test]
fn e6_the_search_learns_where_experiments_fail() {
    let lab = Lab::study(cube(3), json!({}));
    // The yield keeps improving towards the region that clogs.
    let trials = lab.optimize(40, |config| {
        let [strength, a, b] = ["x0", "x1", "x2"].map(|name| number(&config[name]));
        (strength <= 0.8).then(|| json!({"y": (a - 0.4).powi(2) + (b - 0.6).powi(2) - strength}))
    });
    let failures = trials
        .iter()
        .filter(|trial| trial["status"] == "failed")
        .count();
    assert!(
        failures <= 16 && distinct(&trials) == 40,
        "{failures} failures"
    );
    assert!(number(&lab.get("incumbent")["metrics"]["y"]) < -0.75);
    let predicted = lab.ok(
        "predict",
        json!({"configs": [{"x0": 0.5, "x1": 0.4, "x2": 0.6}, {"x0": 0.95, "x1": 0.4, "x2": 0.6}]}),
    );
    assert!(
        number(&predicted[0]["prob_success"]) > 0.8 && number(&predicted[1]["prob_success"]) < 0.25,
        "{predicted}"
    );
}

#[test]
fn e7_the_best_reading_and_the_recommendation_are_shown_apart() {
    let lab = Lab::study(
        cube(1),
        json!({"objectives": {"y": "max"}, "constraints": [{"metric": "impurity", "upper": 2}]}),
    );
    let readings = [
        (0.2, 95.0),
        (0.19, 84.0),
        (0.21, 85.0),
        (0.6, 92.0),
        (0.6, 93.0),
        (0.6, 92.0),
        (0.0, 60.0),
        (0.4, 86.0),
        (1.0, 99.0),
    ];
    lab.record(readings.map(|(x, y)| (json!({"x0": x}), json!({"y": y, "impurity": 2.5 * x}))));
    let incumbent = lab.get("incumbent");
    let recommendation = &incumbent["recommendation"];
    assert_eq!(
        (&incumbent["metrics"]["y"], &recommendation["config"]["x0"]),
        (&json!(95.0), &json!(0.6))
    );
    assert!(
        (0.5..5.0).contains(&number(&recommendation["sd"]["y"]))
            && number(&recommendation["prob_feasible"]) > 0.9
    );
}

#[test]
fn e8_a_huge_product_of_levels_is_searched_without_listing_it() {
    let factor = |index| {
        (
            format!("f{index}"),
            json!({"kind": "choice", "values": (0..10).collect::<Vec<_>>(), "ordered": index % 2 == 0}),
        )
    };
    let lab = Lab::study(Value::Object((0..12).map(factor).collect()), json!({}));
    let trials = lab.optimize(40, bowl);
    let best = |trials: &[Value]| {
        trials
            .iter()
            .map(|trial| number(&trial["metrics"]["y"]))
            .fold(f64::MAX, f64::min)
    };
    assert!(distinct(&trials) == 40 && best(&trials) < 0.7 * best(&trials[..10]));
}

#[test]
fn e9_other_verbs_answer_while_a_large_front_is_searched() {
    let lab = Lab::study(
        cube(7),
        json!({"objectives": {"a": "min", "b": "min", "c": "min"}}),
    );
    let result = |index: u64| {
        let x: Vec<f64> = (0..7)
            .map(|axis| labloop::engine::random::sobol(1, index, axis))
            .collect();
        let distance = |centre: [f64; 2]| {
            (x[0] - centre[0]).powi(2)
                + (x[1] - centre[1]).powi(2)
                + 0.1 * x[2..].iter().sum::<f64>()
        };
        let config = Value::Object(
            x.iter()
                .enumerate()
                .map(|(axis, x)| (format!("x{axis}"), json!(x)))
                .collect(),
        );
        (
            config,
            json!({"a": distance([0.1, 0.1]), "b": distance([0.9, 0.1]), "c": distance([0.5, 0.9])}),
        )
    };
    lab.record((0..500).map(result));
    let open = lab.get("ask");
    let mut suggesting = lab.spawn(
        "suggest",
        lab.program(BINARY).args(["suggest", "--q", "256"]),
    );
    lab.ok(
        "observe",
        json!({"trial": open["trial_id"], "metrics": {"a": 1, "b": 1, "c": 1}}),
    );
    assert_eq!(lab.get("status")["observed"], 501);
    assert!(suggesting.is_running() && open["reason"] == "nehvi");
}

#[test]
fn e10_a_restart_a_cache_or_a_thread_count_changes_no_point() {
    let straight = Lab::study(cube(3), json!({})).optimize(20, bowl);
    let mut lab = Lab::study(cube(3), json!({}));
    lab.optimize(10, bowl);
    for (round, expected) in straight[10..].iter().enumerate() {
        lab.environment = vec![("RAYON_NUM_THREADS".into(), (round % 3 + 1).to_string())];
        assert_eq!(lab.get("suggest")[0]["config"], expected["config"]);
        let trial = lab.get("ask");
        assert_eq!(trial["config"], expected["config"]);
        lab.ok(
            "observe",
            json!({"trial": trial["trial_id"], "metrics": bowl(&trial["config"])}),
        );
    }
}

#[test]
fn e11_trials_that_lack_a_new_constraint_still_train_but_are_not_feasible() {
    let lab = Lab::study(cube(2), json!({}));
    lab.optimize(12, bowl);
    let envelope = lab.call(
        "set-constraints",
        json!({"constraints": [{"metric": "cost", "upper": 1}]}),
    );
    assert_has(&envelope["warnings"], "no result has `cost`");
    lab.refuses("incumbent", json!({}), "feasible");
    lab.optimize(6, |config| {
        Some(json!({"y": bowl(config)?["y"], "cost": config["x0"]}))
    });
    let diagnostics = lab.get("diagnostics");
    assert_eq!(
        (
            &diagnostics["n_observed"],
            &diagnostics["other_metrics"]["cost"]["n_observed"]
        ),
        (&json!(18), &json!(6))
    );
    assert!(number(&lab.get("incumbent")["trial_id"]) > 12.0);
}

#[test]
fn a_narrow_band_of_a_metric_that_spans_decades_is_found_and_then_searched() {
    let lab = Lab::study(
        cube(3),
        json!({"constraints": [{"metric": "compute", "lower": 200, "upper": 700}]}),
    );
    let compute = |config: &Value| {
        10_f64.powf(6.0 * number(&config["x0"]) + 5.0 * number(&config["x1"]) - 1.0)
    };
    let trials = lab.optimize(24, |config| {
        Some(json!({"y": bowl(config)?["y"], "compute": compute(config)}))
    });
    assert!(
        trials[14..]
            .iter()
            .filter(|trial| (150.0..900.0).contains(&compute(&trial["config"])))
            .count()
            >= 8
    );
    assert!(number(&lab.get("incumbent")["metrics"]["y"]) < 0.01);
}

#[test]
fn every_acquisition_gives_a_batch_of_distinct_points_beside_the_pending_ones() {
    for acqf in [
        "noisy_logei",
        "logei",
        "pi",
        "ucb",
        "sobol",
        "ehvi",
        "nehvi",
    ] {
        let objectives = if acqf.contains("hvi") {
            json!({"y": "min", "z": "max"})
        } else {
            json!({"y": "min"})
        };
        let lab = Lab::study(cube(2), json!({"objectives": objectives, "acqf": acqf}));
        lab.optimize(10, |config| {
            Some(json!({"y": bowl(config)?["y"], "z": config["x0"]}))
        });
        let mut points = vec![lab.get("ask"), lab.get("ask")];
        points.extend(list(lab.ok("suggest", json!({"q": 4}))));
        assert!(
            distinct(&points) == 6 && points[5]["acqf"] == acqf,
            "{points:?}"
        );
    }
}

#[test]
fn probes_answer_in_the_users_units() {
    let lab = Lab::study(
        json!({"t": {"kind": "range", "lower": 100, "upper": 200}, "inert": cube(1)["x0"]}),
        json!({"objectives": {"y": "max"}}),
    );
    lab.ok("set-acqf", json!({"acqf": "sobol"}));
    lab.optimize(16, |config| {
        Some(json!({"y": 5000.0 - 10.0 * number(&config["t"])}))
    });
    let diagnostics = lab.get("diagnostics");
    assert!(
        (number(&diagnostics["sensitivity"]["t"]) + 1000.0).abs() < 50.0
            && number(&diagnostics["cv_r2"]) > 0.99
    );
    assert!(number(&diagnostics["importance"]["inert"]) < 0.01);
    let configs = json!([{"t": 100, "inert": 0.5}]);
    let (predicted, scores) = (
        lab.ok("predict", json!({"configs": configs})),
        lab.ok("score", json!({"configs": configs, "acqf": "logei,ucb,pi"})),
    );
    let (mean, best) = (
        number(&predicted[0]["mean"]["y"]),
        number(&lab.get("incumbent")["metrics"]["y"]),
    );
    assert!((mean - 4000.0).abs() < 10.0);
    assert!(
        (number(&scores[0]["ucb"]) - mean - (2.0 * number(&predicted[0]["variance"]["y"])).sqrt())
            .abs()
            < 0.01
    );
    assert!(
        (number(&scores[0]["logei"]).exp() - (mean - best)).abs() < 2.0
            && number(&scores[0]["pi"]) > 0.9,
        "{scores}"
    );
}

#[test]
fn a_repeated_probe_uses_the_cached_fit_and_a_damaged_cache_changes_nothing() {
    let (lab, cache) = (Lab::study(cube(2), json!({})), "campaign.labloop.cache");
    lab.optimize(9, bowl);
    let first = lab.get("diagnostics");
    let mut cached: Value = serde_json::from_str(&lab.read(cache)).unwrap();
    cached[1]["metrics"]["y"]["variants"][0]["hyperparameters"]["lengthscales"][0] = json!(0.0);
    lab.write(cache, &cached.to_string());
    assert_eq!(lab.get("diagnostics")["lengthscales"]["x0"], 1.0);
    lab.write(cache, "torn");
    assert_eq!(lab.get("diagnostics"), first);
}
