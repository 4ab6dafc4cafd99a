//! Rules, descriptors, pools, shared settings and changes to a space.

use rand::RngExt;
use serde_json::{Value, json};

use crate::engine::distinct;
use crate::lab::{Lab, assert_has, cube, eventually, list, number};

fn values(config: &Value) -> Vec<f64> {
    config
        .as_object()
        .unwrap()
        .values()
        .filter_map(Value::as_f64)
        .collect()
}

fn stepped(dimensions: usize, step: Option<f64>) -> Value {
    let mut space = cube(dimensions);
    space
        .as_object_mut()
        .unwrap()
        .values_mut()
        .for_each(|parameter| parameter["step"] = json!(step));
    space
}

#[test]
fn l1_ten_fractions_sum_to_one_and_start_evenly() {
    let sum = (0..10)
        .map(|axis| format!("x{axis}"))
        .collect::<Vec<_>>()
        .join(" + ");
    for step in [None, Some(0.01)] {
        let lab = Lab::study(stepped(10, step), json!({"rules": [format!("{sum} == 1")]}));
        let start: Vec<Vec<f64>> = list(lab.ok("suggest", json!({"q": 200})))
            .iter()
            .map(|point| values(&point["config"]))
            .collect();
        // On the uniform simplex, a fraction has mean 0.1 and exceeds 0.2 with probability 0.8⁹ = 0.134.
        assert!((0..10).all(|axis| {
            (start.iter().map(|point| point[axis]).sum::<f64>() / 200.0 - 0.1).abs() < 0.025
        }));
        assert!(
            (220..310).contains(
                &start
                    .iter()
                    .flatten()
                    .filter(|&&fraction| fraction > 0.2)
                    .count()
            )
        );
        let trials = lab.optimize(40, |config| {
            Some(json!({"y": (number(&config["x3"]) - 0.5).powi(2) + (number(&config["x7"]) - 0.3).powi(2)}))
        });
        let batch = list(lab.ok("suggest", json!({"q": 8})));
        assert!(distinct(&batch) == 8 && number(&lab.get("incumbent")["metrics"]["y"]) < 0.005);
        let all = trials
            .iter()
            .chain(&batch)
            .map(|point| values(&point["config"]))
            .chain(start);
        assert!(
            all.map(|point| point.iter().sum::<f64>())
                .all(|sum| (sum - 1.0).abs() < 1e-9)
        );
    }
}

#[test]
fn l2_rounding_never_breaks_a_rule_under_any_strategy() {
    for strategy in ["auto", "gp", "turbo", "local", "sobol", "random"] {
        let lab = Lab::study(stepped(2, Some(0.1)), json!({"rules": ["x0 + x1 <= 1"]}));
        lab.ok("set-strategy", json!({"strategy": strategy}));
        let trials = lab.optimize(66, |config| {
            Some(json!({"y": (number(&config["x0"]) - 0.35).powi(2) + (number(&config["x1"]) - 0.65).powi(2)}))
        });
        assert!(
            distinct(&trials) == 66
                && trials
                    .iter()
                    .all(|trial| values(&trial["config"]).iter().sum::<f64>() < 1.001
                        && trial["config"].to_string().len() == 19)
        );
        lab.refuses("ask", json!({}), "exhausted");
        lab.refuses(
            "submit",
            json!({"config": {"x0": 0.4, "x1": 0.7}}),
            "breaks the rule",
        );
    }
}

#[test]
fn proposals_under_random_rules_pass_our_own_submit() {
    for seed in 0..25 {
        let mut rng = labloop::engine::random::generator(seed, 0);
        let space = json!({
            "a": {"kind": "range", "lower": 0, "upper": 1, "step": 0.05},
            "b": {"kind": "range", "lower": 0.01, "upper": 10, "log_scale": true},
            "c": {"kind": "range", "lower": -5, "upper": 20, "type": "int"},
            "d": {"kind": "choice", "values": [1, 2, 5]},
            "e e": {"kind": "range", "lower": 100, "upper": 200},
            "f": {"kind": "choice", "values": ["p", "q", "r"]},
        });
        let rule = |relation| {
            let terms = [
                ("a", 0.45),
                ("b", 2.0),
                ("c", 7.0),
                ("d", 2.0),
                ("`e e`", 150.0),
            ]
            .map(|term| (term, f64::from(rng.random_range(-30..30)) / 10.0));
            format!(
                "{} {relation} {}",
                terms
                    .map(|((name, _), factor)| format!("{factor}*{name}"))
                    .join(" + "),
                terms
                    .iter()
                    .map(|((_, at), factor)| at * factor)
                    .sum::<f64>()
            )
        };
        let mut rules = ["==", "<="].map(rule).to_vec();
        rules.push("not (f in ['p', 'r'] and d == 5)".into());
        let lab = Lab::study(space, json!({"rules": rules}));
        lab.optimize(8, |config| {
            Some(json!({"y": number(&config["a"]) + number(&config["b"])}))
        });
        let mut service = lab.service();
        for point in list(service.call("suggest", json!({"q": 3})).unwrap().result) {
            assert!(point["config"]["f"] == "q" || point["config"]["d"] != 5);
            service
                .call("submit", json!({"config": point["config"]}))
                .unwrap();
        }
    }
}

#[test]
fn rules_that_cannot_be_read_or_met_are_refused() {
    for (rule, cause) in [
        ("x0 + x1 >= 2.5", "no feasible point"),
        ("x0 + x1 == 0.55", "no feasible point"),
        ("x0 * x1 <= 1", "not linear"),
        ("x0 + z <= 1", "the space has x0, x1"),
        ("x0 < 1", "==, <= and >="),
        ("x0 <= 0,5", "unexpected"),
        ("2x0 <= 1", "2*a"),
    ] {
        Lab::new().refuses(
            "create",
            json!({"space": stepped(2, Some(0.1)), "objectives": {"y": "min"}, "rules": [rule]}),
            cause,
        );
    }
    Lab::study(cube(2), json!({"rules": ["x0 + x1 == 1"]})).refuses(
        "set-bounds",
        json!({"bounds": {"x0": [0, 0.2], "x1": [0, 0.2]}}),
        "no feasible point",
    );
}

#[test]
fn descriptors_carry_a_result_to_a_levels_relatives() {
    let descriptors =
        json!({"a": [1, 10], "b": [1.1, 11], "c": [5, 50], "d": [5.1, 49], "e": [3, 30]});
    let lab = Lab::study(
        json!({"ligand": {"kind": "choice", "values": ["a", "b", "c", "d", "e"], "descriptors": descriptors}}),
        json!({}),
    );
    lab.record(
        [("a", 10), ("c", 90), ("e", 50), ("a", 11)]
            .map(|(ligand, y)| (json!({"ligand": ligand}), json!({"y": y}))),
    );
    let predicted = lab.ok(
        "predict",
        json!({"configs": [{"ligand": "b"}, {"ligand": "d"}]}),
    );
    assert!(
        number(&predicted[1]["mean"]["y"]) > number(&predicted[0]["mean"]["y"]) + 25.0,
        "{predicted}"
    );
}

#[test]
fn a_pool_limits_its_parameters_and_leaves_the_others_free() {
    let lab = Lab::new();
    let rows: Vec<[f64; 2]> = (0..5000)
        .map(|row| [0, 1].map(|axis| labloop::engine::random::sobol(3, row, axis)))
        .collect();
    lab.write(
        "pool.csv",
        &rows.iter().fold("x0,x1\n".to_string(), |text, [a, b]| {
            text + &format!("{a},{b}\n")
        }),
    );
    lab.ok(
        "create",
        json!({"space": cube(3), "objectives": {"y": "min"}, "pool": "pool.csv", "rules": ["x0 + x2 <= 1"], "seed": 1}),
    );
    let trials = lab.optimize(25, |config| {
        Some(json!({"y": values(config).iter().map(|x| (x - 0.3).powi(2)).sum::<f64>()}))
    });
    assert!(
        trials
            .iter()
            .map(|trial| values(&trial["config"]))
            .all(|point| rows.contains(&[point[0], point[1]]) && point[0] + point[2] <= 1.0 + 1e-9)
    );
    assert!(number(&lab.get("incumbent")["metrics"]["y"]) < 0.005);
    lab.refuses(
        "submit",
        json!({"config": {"x0": 0.1, "x1": 0.1, "x2": 0.1}, "dispatch": true}),
        "not in the pool",
    );
}

fn heated(lab: &Lab) {
    lab.edit(
        "[objectives]",
        "heat = { kind = \"range\", lower = 30, upper = 120 }\n[shared]\nparameters = [\"heat\"]\n[objectives]",
    );
}

/// The job fails if another on its heater is running at another temperature.
const HEATER: &str = r#"heat=${1#*heat}; mkdir -p on; group=$(printf %s "$LABLOOP_SLOT" | tr -d 0-9); echo "$heat" > on/new$T; mv on/new$T on/g$group-$T
sleep 0.$((T % 3 + 1)); settings=$(cat on/g$group-* 2>/dev/null | sort -u | wc -l); rm on/g$group-$T; [ $settings = 1 ] && result"#;

#[test]
fn l6_channels_on_one_heater_share_a_temperature_until_they_drain() {
    let model = crate::model::Model::new("openai", crate::model::Heard::comply);
    for lab in [
        Lab::scripted(24, "parallel = 4", HEATER),
        model.join(Lab::scripted(24, "parallel = 4", HEATER), "role = \"full\""),
    ] {
        heated(&lab);
        let run = lab.start();
        eventually("a round is under way", || lab.runs().len() >= 10);
        drop(run);
        assert_eq!(lab.run()["observed"], 24);
        let heats: Vec<Value> = lab
            .trials()
            .iter()
            .map(|trial| trial["config"]["heat"].clone())
            .collect();
        assert!(
            heats[..8].iter().all(|heat| *heat == heats[0]) && heats[8] != heats[0],
            "{heats:?}"
        );
    }
}

#[test]
fn workers_share_settings_by_group() {
    let lab = crate::amqp::amqp_lab(&crate::servers::BROKER, 24, "", HEATER);
    heated(&lab);
    let _workers = ["a1", "a2", "b1", "b2"].map(|name| {
        crate::amqp::worker_with(
            &lab,
            name,
            name,
            &["--group", &name[..1], "--", "sh", "job.sh"],
        )
    });
    assert_eq!(lab.run()["observed"], 24);
}

#[test]
fn l9_a_space_changes_under_running_trials_and_keeps_its_data() {
    let lab = Lab::scripted(14, "", "[ $T = 8 ] && await go; result");
    lab.edit(
        "[objectives]",
        "ligand = { kind = \"choice\", values = [\"a\", \"b\"] }\n[objectives]",
    );
    let run = lab.start();
    eventually("trial 8 runs", || lab.runs().len() == 8);
    let (running, mut space) = (
        lab.trials()[7]["config"]["ligand"].clone(),
        json!({"salt": {"kind": "range", "lower": 0, "upper": 2}}),
    );
    lab.refuses("set-space", json!({"space": space}), "`so_far`");
    space["salt"]["so_far"] = json!(0);
    space["x"] = json!({"kind": "range", "lower": 0, "upper": 5});
    space["ligand"] =
        json!({"kind": "choice", "values": [if running == "a" { "b" } else { "a" }, "c"]});
    lab.ok("set-space", json!({"space": space}));
    lab.write("go", "");
    assert_eq!(
        (
            &run.succeed()["observed"],
            &lab.get("diagnostics")["n_observed"]
        ),
        (&json!(14), &json!(14))
    );
    let trials = lab.trials();
    assert!(
        trials[..8]
            .iter()
            .all(|trial| trial["config"]["salt"] == 0.0)
            && trials[8..]
                .iter()
                .all(|trial| trial["config"]["ligand"] != running)
    );
    assert_eq!(trials[7]["flags"], json!(["outside_space"]));

    lab.edit("upper = 1 }", "upper = 9 }");
    assert_eq!(lab.run()["space"]["ligand"]["retired"], json!([running]));
    assert_has(lab.read("run.log"), "space.x is now");
}

#[test]
fn rows_of_a_pool_that_a_new_step_rules_out_are_not_proposed() {
    let lab = Lab::scripted(5, "", "result");
    lab.edit("seed = 7", "seed = 7\npool = \"pool.csv\"");
    lab.write("pool.csv", "x\n0.25\n0.5\n0.75\n1\n");
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    lab.ok(
        "set-space",
        json!({"space": {"x": {"kind": "range", "lower": 0, "upper": 1, "step": 0.5}}}),
    );
    assert_eq!(
        (&lab.run()["end"], lab.trials().len()),
        (&json!("space_exhausted"), 2)
    );
}

#[test]
fn a_change_that_a_study_could_not_hold_is_refused() {
    let levels = |from: u32| json!({"a": {"kind": "choice", "values": (from..from + 6000).collect::<Vec<_>>()}});
    Lab::study(levels(0), json!({})).refuses(
        "set-space",
        json!({"space": levels(6000)}),
        "more than 10000",
    );
}
