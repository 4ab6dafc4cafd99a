//! Related campaigns, from tables and from other studies.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde_json::{Value, json};

use crate::lab::{Lab, STATE, assert_has, choice, cube, list, number, range};

const OPTIMUM: [f64; 4] = [0.15, 0.8, 0.3, 0.7];

fn bowl(x: &[f64]) -> f64 {
    x.iter()
        .zip(OPTIMUM)
        .map(|(x, best)| (x - best).powi(2))
        .sum()
}

fn coordinates(config: &Value) -> Vec<f64> {
    config.as_object().unwrap().values().map(number).collect()
}

fn experiment(config: &Value) -> Option<Value> {
    Some(json!({"y": bowl(&coordinates(config))}))
}

/// Sixty random points of four parameters. `cells` gives the columns that `header` names.
fn table(seed: u64, header: &str, mut cells: impl FnMut(&[f64]) -> String) -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(seed);
    let mut text = format!("x0,x1,x2,x3,{header}\n");
    for _ in 0..60 {
        let x: [f64; 4] = rng.random();
        text += &format!("{},{},{},{},{}\n", x[0], x[1], x[2], x[3], cells(&x));
    }
    text
}

/// The whole envelope.
#[track_caller]
fn relate(lab: &Lab, name: &str, table: &str) -> Value {
    lab.write("in.csv", table);
    let envelope = lab.call("import", json!({"csv": "in.csv", "related": name}));
    assert_eq!(envelope["ok"], true, "{envelope}");
    envelope
}

fn least(trials: &[Value]) -> f64 {
    let losses = trials.iter().map(|trial| number(&trial["metrics"]["y"]));
    losses.fold(f64::MAX, f64::min)
}

#[test]
fn a_like_campaign_guides_every_strategy_with_a_model_whatever_its_offset_and_scale() {
    for (strategy, scale) in [("auto", 1e-6), ("auto", 1e9), ("gp", 1.0), ("turbo", 1.0)] {
        let lab = Lab::study(cube(4), json!({}));
        lab.ok("set-strategy", json!({"strategy": strategy}));
        relate(
            &lab,
            "like",
            &table(1, "y", |x| (scale * (bowl(x) - 50.0)).to_string()),
        );
        let trials = lab.optimize(8, experiment);
        assert_eq!(trials[0]["reason"], "related");
        assert!(least(&trials[..1]) < 0.03, "{}", trials[0]);
        let likeness = &lab.get("diagnostics")["related"]["like"];
        assert!(number(&likeness["correlation"]) > 0.8, "{likeness}");
        assert_eq!(likeness["results"], 60);
    }
}

#[test]
fn campaigns_that_mislead_or_say_nothing_are_found_out() {
    let lab = Lab::study(cube(4), json!({}));
    let mut rng = ChaCha8Rng::seed_from_u64(3);
    relate(&lab, "reversed", &table(1, "y", |x| (-bowl(x)).to_string()));
    relate(
        &lab,
        "noise",
        &table(2, "y", |_| rng.random::<f64>().to_string()),
    );
    relate(&lab, "flat", &table(3, "y", |_| "7".into()));
    assert!(least(&lab.optimize(18, experiment)) < 0.01);
    let related = &lab.get("diagnostics")["related"];
    assert!(
        number(&related["reversed"]["correlation"]) < -0.8,
        "{related}"
    );
    assert!(number(&related["reversed"]["weight"]) < 0.0, "{related}");
    assert!(number(&related["noise"]["weight"]).abs() < 0.3, "{related}");
    assert!(number(&related["flat"]["weight"]).abs() < 0.1, "{related}");
}

#[test]
fn related_results_are_no_trials() {
    let lab = Lab::study(
        json!({"a": choice(json!(["p", "q", "r"]))}),
        json!({"budget": 3}),
    );
    relate(&lab, "earlier", "a,y\np,-5\nq,-100\nr,-7\n");
    let status = lab.get("status");
    assert_eq!(
        json!([
            status["best"],
            status["remaining"],
            status["related"]["earlier"]["rows"]
        ]),
        json!([null, 3, 3])
    );
    assert!(lab.trials().is_empty());
    let trials = lab.optimize(3, |config| {
        Some(json!({"y": f64::from(config["a"] != "r")}))
    });
    assert_eq!(trials[0]["config"]["a"], "q");
    assert_eq!(lab.get("incumbent")["config"]["a"], "r");
    assert_eq!(lab.ok("export", json!({"csv": "out.csv"}))["rows"], 3);
}

#[test]
fn one_name_holds_one_copy_until_it_is_dropped() {
    let lab = Lab::study(cube(1), json!({}));
    let counts = |table: &str| {
        let reply = relate(&lab, "a", table);
        json!([
            reply["result"]["imported"],
            reply["result"]["already_there"],
            lab.get("status")["related"]["a"]["rows"]
        ])
    };
    let first = "x0,y\n0.1,1\n0.1,1\n0.5,2\n";
    assert_eq!(counts(first), json!([3, 0, 3]));
    let events = lab.get("events");
    assert_eq!(counts(first), json!([0, 3, 3]));
    lab.ok(
        "import",
        json!({"csv": "in.csv", "related": "b", "dry_run": true}),
    );
    assert_eq!(lab.get("events"), events);
    assert_eq!(counts(&format!("{first}0.9,3\n")), json!([1, 3, 4]));
    assert_has(
        relate(&lab, "a", "x0,y\n0.1,1\n0.5,2.5\n"),
        "3 row(s) that `a` had",
    );

    lab.refuses("drop-related", json!({"related": "b"}), "the study has a");
    lab.ok("drop-related", json!({"related": "a"}));
    assert_eq!(lab.get("ask")["reason"], "sobol");
}

#[test]
fn a_table_that_shares_too_little_is_refused_by_name() {
    let lab = Lab::study(
        cube(2),
        json!({"constraints": [{"metric": "z", "upper": 1}]}),
    );
    for (table, cause) in [
        (
            "a,b,y\n1,2,3\n4,5,6\n".into(),
            "`old`: no column has a parameter (x0, x1)",
        ),
        (
            "x0,x1,w\n1,2,3\n4,5,6\n".into(),
            "`old`: no column has a metric (y, z)",
        ),
        (
            "x0,x1,z\n1,2,3\n4,5,6\n".into(),
            "`old`: no column has an objective (y)",
        ),
        ("x0,y\n,1\n,2\n".into(), "no value for any parameter"),
        ("x0,y\n0.5,1\n".into(), "it needs 2 results"),
        ("x0,y\n0.5,1\n0.6,2\nhot,3\n".into(), "row 4, column `x0`"),
        (
            format!("x0,y\n{}", "0.5,1\n".repeat(10_001)),
            "limit of 10000",
        ),
    ] {
        let table: String = table;
        lab.write("in.csv", &table);
        lab.refuses("import", json!({"csv": "in.csv", "related": "old"}), cause);
    }
}

#[test]
fn the_spaces_need_only_overlap() {
    let space = json!({
        "heat": range(60.0, 100.0),
        "ligand": choice(json!(["new", "poor", "good"])),
        "stir": choice(json!([200, 400, 800])),
        "dose": {"kind": "range", "lower": 0.1, "upper": 10, "log_scale": true},
        "base": choice(json!(["weak", "strong"])),
        "excess": {"kind": "range", "lower": 1, "upper": 3, "when": {"base": ["strong"]}},
    });
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut text = "Heat;ligand;stir;dose;excess;operator;y\n".to_string();
    for row in 0..90 {
        let heat = rng.random_range(20..160);
        let (ligand, penalty) = [("GOOD", 0), ("poor", 40), ("gone", 20)][row % 3];
        let stir = [100, 300, 400, 1000][row % 4];
        let y = (heat - 90_i32).pow(2) / 40 + penalty - stir / 40;
        text += &format!("{heat};{ligand};{stir};{};1,5;A;{y}\n", row.min(5));
    }
    let lab = Lab::study(space, json!({}));
    let warnings = &relate(&lab, "old", &text)["warnings"];
    for part in [
        "row(s) 2 lack a setting",
        "no values of base",
        "`ligand` has \"gone\"",
        "`stir` has 100, 300, 1000",
    ] {
        assert_has(
            list(warnings.clone())
                .iter()
                .map(|text| text.as_str().unwrap())
                .collect::<String>(),
            part,
        );
    }
    let config = &lab.get("ask")["config"];
    assert_eq!(
        json!([config["ligand"], config["stir"]]),
        json!(["good", 800])
    );
    assert!(
        (80.0..=100.0).contains(&number(&config["heat"])),
        "{config}"
    );

    // A level that the study gains later finds its rows.
    lab.ok(
        "set-space",
        json!({"space": {"ligand": choice(json!(["poor", "gone"]))}}),
    );
    assert_eq!(lab.get("ask")["config"]["ligand"], "gone");
    lab.ok("set-objectives", json!({"objectives": {"other": "min"}}));
    assert_eq!(lab.get("ask")["reason"], "sobol");
}

#[test]
fn the_first_batch_heeds_earlier_constraints_failures_and_both_objectives() {
    let flags = json!({"objectives": {"y": "min", "w": "max"}, "constraints": [{"metric": "z", "upper": 0.5}]});
    let lab = Lab::study(cube(4), flags);
    let metrics = |x: &[f64]| [x[0] - x[1] - x[2], x[0] + x[1] + x[2], x[1]];
    let cells = |x: &[f64]| {
        let [y, w, z] = metrics(x);
        format!("{y},{w},{z},{}", if x[2] > 0.6 { "failed" } else { "ok" })
    };
    relate(&lab, "old", &table(1, "y,w,z,status", cells));
    let batch = list(lab.ok("suggest", json!({"q": 6})));
    let batch: Vec<Vec<f64>> = batch
        .iter()
        .map(|point| coordinates(&point["config"]))
        .collect();
    assert!(
        batch
            .iter()
            .all(|x| (0.2..=0.5).contains(&x[1]) && x[2] < 0.6),
        "{batch:?}"
    );
    assert!(
        batch.iter().any(|x| x[0] < 0.3) && batch.iter().any(|x| x[0] > 0.7),
        "{batch:?}"
    );

    lab.get("ask");
    let trials = lab.optimize(10, |config| {
        let x = coordinates(config);
        let [y, w, z] = metrics(&x);
        (x[2] <= 0.6).then(|| json!({"y": y, "w": w, "z": z}))
    });
    assert_eq!(trials[9]["reason"], "nehvi");
    let failures = trials.iter().filter(|trial| trial["status"] == "failed");
    assert!(failures.count() <= 1, "{trials:?}");
    let others = &lab.get("diagnostics")["other_metrics"];
    assert!(
        number(&others["z"]["related"]["old"]["correlation"]) > 0.9,
        "{others}"
    );
}

#[test]
fn another_study_is_only_read_and_teaches_what_it_measured() {
    let earlier = Lab::study(cube(4), json!({"objectives": {"loss": "min"}}));
    earlier.optimize(14, |config| {
        Some(json!({"loss": bowl(&coordinates(config))}))
    });
    let absurd = json!({"x0": 1, "x1": 0, "x2": 1, "x3": 0});
    earlier.record([(absurd, json!({"loss": -9}))]);
    earlier.ok("retract", json!({"trial": 15, "reason": "the wrong vial"}));
    earlier.get("ask");
    let path = earlier.path(STATE);
    let bytes = std::fs::read(&path).unwrap();

    let lab = Lab::study(cube(4), json!({}));
    lab.refuses("import", json!({"study": path}), "--related");
    lab.refuses(
        "import",
        json!({"study": path, "related": "a"}),
        "`a`: no column has a metric (y)",
    );
    lab.refuses(
        "import",
        json!({"study": STATE, "related": "a"}),
        "related to itself",
    );
    lab.write("in.csv", "x0,y\n0,1\n");
    lab.refuses(
        "import",
        json!({"study": "in.csv", "related": "a"}),
        "in.csv is not a labloop study",
    );
    let reply = lab.ok(
        "import",
        json!({"study": path, "related": "a", "map": {"loss": "y"}}),
    );
    assert_eq!(reply["imported"], 14);
    assert!(std::fs::read(&path).unwrap() == bytes);
    drop(earlier);
    assert!(least(&lab.optimize(1, experiment)) < 0.1);
}

#[test]
fn a_campaign_file_keeps_its_related_campaigns_up_to_date() {
    let lab = Lab::scripted(1, "", "result");
    lab.edit("seed = 7", "seed = 7\nrelated = [\"a.csv\"]");
    lab.start().fail("a.csv");
    lab.write("a.csv", "x,y\n0.1,1\n0.5,2\n");
    assert_eq!(lab.run()["related"]["a.csv"]["rows"], 2);
    relate(&lab, "typed", "x,y\n0.2,1\n0.4,2\n");
    lab.write("a.csv", "x,y\n0.1,1\n0.5,2\n0.9,3\n");
    assert_eq!(lab.run()["related"]["a.csv"]["rows"], 3);

    std::fs::rename(lab.path("a.csv"), lab.path("moved.csv")).unwrap();
    assert_eq!(lab.run()["related"]["a.csv"]["rows"], 3);
    std::fs::rename(lab.path("moved.csv"), lab.path("a.csv")).unwrap();
    lab.ok("drop-related", json!({"related": "a.csv"}));
    assert_eq!(lab.run()["related"]["a.csv"], Value::Null);
    relate(&lab, "a.csv", "x,y\n0.2,1\n0.4,2\n");

    lab.edit("[\"a.csv\"]", "[]");
    assert_eq!(
        Vec::from_iter(lab.run()["related"].as_object().unwrap().keys()),
        ["typed"]
    );
}

#[test]
fn a_proposal_is_the_same_with_a_logged_fit_a_cached_one_or_none() {
    let prepared = || {
        let lab = Lab::study(cube(4), json!({"belief": {"x0": [0, 0.4]}}));
        relate(&lab, "like", &table(1, "y", |x| bowl(x).sqrt().to_string()));
        lab
    };
    let in_one_process = prepared().optimize(6, experiment);
    let lab = prepared();
    for expected in in_one_process {
        assert_eq!(lab.get("suggest")[0]["config"], expected["config"]);
        let trial = lab.get("ask");
        assert_eq!(trial["config"], expected["config"]);
        lab.ok(
            "observe",
            json!({"trial": trial["trial_id"], "metrics": expected["metrics"]}),
        );
    }
}

#[test]
fn another_unit_and_another_direction_get_a_warning() {
    let lab = Lab::study(cube(1), json!({}));
    assert_has(
        relate(&lab, "kelvin", "x0,y\n273,1\n274,2\n"),
        "check the unit",
    );

    let earlier = Lab::study(cube(1), json!({"objectives": {"y": "max"}}));
    earlier.optimize(3, experiment);
    let flags = json!({"study": earlier.path(STATE), "related": "upwards"});
    assert_has(lab.call("import", flags), "optimizes `y` the other way");
}

#[test]
fn a_region_that_no_longer_fails_is_entered_in_the_end() {
    let lab = Lab::study(cube(4), json!({}));
    let cells = |x: &[f64]| format!("{},{}", bowl(x), if x[1] > 0.55 { "failed" } else { "ok" });
    relate(&lab, "old", &table(1, "y,status", cells));
    let trials = lab.optimize(24, experiment);
    assert!(
        trials[..8]
            .iter()
            .all(|trial| number(&trial["config"]["x1"]) < 0.65),
        "{trials:?}"
    );
    assert!(least(&trials) < 0.01, "{}", least(&trials));
}
