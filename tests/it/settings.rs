//! When two settings are one, and numbers at the extremes.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_has, choice, list, number, range};

fn whole(lower: i64, upper: i64) -> Value {
    json!({"kind": "range", "lower": lower, "upper": upper, "type": "int"})
}

fn refuses_space(space: Value, cause: &str) {
    Lab::new().refuses(
        "create",
        json!({"space": space, "objectives": {"y": "min"}}),
        cause,
    );
}

#[test]
fn seven_is_seven_however_it_is_spelt() {
    let lab = Lab::study(
        json!({"n": whole(1, 8), "size": choice(json!([7, 8.0]))}),
        json!({}),
    );
    lab.ok("submit", json!({"config": {"n": 7.0, "size": 7.0}}));
    let trial = lab.ok(
        "observe",
        json!({"config": {"n": 7, "size": 7}, "metrics": {"y": 1}}),
    );
    assert_eq!(trial["config"].to_string(), r#"{"n":7,"size":7}"#);

    let table = "n,size,y\n7.0,7.00,1\n12,8,2\n";
    assert_eq!(lab.import(table)["result"]["imported"], 1);
    for definition in [whole(1, 32), range(0.0, 40.0)] {
        lab.ok("set-space", json!({"space": {"n": definition}}));
        assert_eq!(lab.import(table)["result"]["imported"], 0);
    }
}

#[test]
fn large_whole_numbers_are_exact_in_levels_rules_bounds_and_tables() {
    for first in [2_026_010_101_u64, 9_007_199_254_740_993, u64::MAX - 2] {
        let lots = [first, first + 1, first + 2];
        let rules = [
            format!("not (lot == {})", lots[2]),
            format!("lot >= {}", lots[1]),
        ];
        let lab = Lab::study(
            json!({"lot": choice(json!(lots)), "x": range(0.0, 1.0)}),
            json!({"rules": rules}),
        );
        for point in list(lab.ok("suggest", json!({"q": 6}))) {
            assert_eq!(point["config"]["lot"], lots[1]);
        }
        for (lot, cause) in [
            (lots[0], "breaks the rule"),
            (lots[2], "breaks the rule"),
            (first - 1, "not a choice"),
        ] {
            lab.refuses("submit", json!({"config": {"lot": lot, "x": 0.5}}), cause);
        }
        lab.refuses(
            "set-bounds",
            json!({"bounds": {"lot": [first - 1]}}),
            "not a choice",
        );
        lab.import(&format!("lot,x,y\n{},0.1,5\n", lots[1]));
        assert_eq!(lab.column("/config/lot"), json!([lots[1]]));
    }

    let space = json!({"a": whole(0, 4_000_000_000_000), "b": whole(0, 4_000_000_000_000)});
    let lab = Lab::study(space, json!({"rules": ["a + b == 4000000000001"]}));
    lab.refuses(
        "submit",
        json!({"config": {"a": 2_000_000_000_000_u64, "b": 2_000_000_000_002_u64}}),
        "breaks",
    );
    for trial in lab.optimize(8, |config| Some(json!({"y": config["a"]}))) {
        assert_eq!(
            number(&trial["config"]["a"]) + number(&trial["config"]["b"]),
            4_000_000_000_001.0
        );
    }
}

#[test]
fn levels_that_a_table_cannot_tell_apart_are_refused() {
    for levels in [
        json!([1, "1"]),
        json!(["1.0", 1]),
        json!([true, "TRUE"]),
        json!(["a", " a"]),
    ] {
        refuses_space(json!({"c": choice(levels)}), "alike in a table");
    }
    Lab::study(
        json!({"c": choice(json!(["1", "01", "CO", "Co", 2]))}),
        json!({}),
    );
}

#[test]
fn what_a_32_bit_float_has_rounded_is_still_that_level_step_end_and_mixture() {
    let space = json!({
        "level": choice(json!([0.1, 1.0 / 3.0, 1e-7])),
        "heat": {"kind": "range", "lower": 20, "upper": 90, "step": 0.1},
        "rate": {"kind": "range", "lower": 1e-5, "upper": 0.3, "log_scale": true},
        "a": range(0.0, 1.0), "b": range(0.0, 1.0), "c": range(0.0, 1.0),
    });
    let lab = Lab::study(space, json!({"rules": ["a + b + c == 1"]}));
    let narrowed = |config: &Value| -> Value {
        let entries = config.as_object().unwrap().iter();
        entries
            .map(|(name, value)| (name.clone(), f64::from(number(value) as f32)))
            .collect()
    };
    for (level, rate) in [(0.1, 1e-5), (1.0 / 3.0, 0.3), (1e-7, 0.3)] {
        let meant =
            json!({"level": level, "heat": 61.3, "rate": rate, "a": 0.1, "b": 0.2, "c": 0.7});
        let trial = lab.ok(
            "submit",
            json!({"config": narrowed(&meant), "dispatch": true}),
        );
        assert!(
            ["level", "heat", "rate"]
                .iter()
                .all(|name| trial["config"][name] == meant[name]),
            "{trial}"
        );
    }
    let asked = lab.get("ask");
    let observed = lab.ok(
        "observe",
        json!({"config": narrowed(&asked["config"]), "metrics": {"y": 1}}),
    );
    assert_eq!(observed["trial_id"], asked["trial_id"]);
    let off = json!({"level": 0.1, "heat": 61.3, "rate": 0.1, "a": 0.33, "b": 0.33, "c": 0.33});
    lab.refuses("submit", json!({"config": off}), "breaks the rule");
}

#[test]
fn what_a_spreadsheet_has_rounded_is_still_that_level_or_end() {
    let space = json!({"level": choice(json!([0.25, 1.0 / 3.0, 2.0 / 3.0])), "x": range(0.0, 1.0_f64.exp())});
    let lab = Lab::study(space, json!({}));
    let table = "level,x,y\n0.33,2.72,1\n0.666666667,2.7183,2\n0.25,2.73,3\n";
    assert_has(
        &lab.import(table)["warnings"],
        "row(s) 2, 3 were read as the level",
    );
    assert_eq!(
        lab.column("/config/level"),
        json!([1.0 / 3.0, 2.0 / 3.0, 0.25])
    );
    assert_eq!(lab.column("/flags"), json!([[], [], ["outside_space"]]));
    lab.ok("set-space", json!({"space": {"x": range(0.0, 5.0)}}));
    assert_eq!(lab.import(table)["result"]["imported"], 0);
    for cell in ["0.3", "0.34"] {
        lab.refuses_to_import(&format!("level,x,y\n{cell},1,1\n"), "not a choice");
    }
}

#[test]
fn a_rounded_mixture_may_be_the_best_and_be_run_again() {
    let space = json!({"a": range(0.0, 100.0), "b": range(0.0, 100.0), "c": range(0.0, 100.0)});
    let lab = Lab::study(space.clone(), json!({"rules": ["a + b + c == 100"]}));
    let table = "a,b,c,y\n33.33,33.33,33.33,1\n16.7,16.7,66.7,20\n50,16.67,33.34,30\n0,12.35,87.66,40\n33,33,33,50\n30,30,30,0\n50,50,0.5,0\n";
    assert_has(&lab.import(table)["warnings"], "row(s) 7, 8 lie outside");
    assert_eq!(lab.trials()[3]["config"]["a"], 0.0);
    let incumbent = lab.get("incumbent");
    assert_eq!(incumbent["trial_id"], 1);
    lab.ok(
        "submit",
        json!({"config": incumbent["recommendation"]["config"], "dispatch": true}),
    );
    lab.ok("set-space", json!({"rules": []}));
    assert_eq!(lab.import(table)["result"]["imported"], 0);

    let pooled = Lab::new();
    pooled.write("pool.csv", "a,b,c\n33.3,33.3,33.3\n50,50,0\n");
    let flags = json!({"space": space, "objectives": {"y": "min"}, "rules": ["a + b + c == 100"], "pool": "pool.csv"});
    pooled.ok("create", flags);
    assert_eq!(list(pooled.ok("suggest", json!({"q": 3}))).len(), 2);
}

#[test]
fn a_level_in_another_case_is_that_level_only_where_case_means_nothing() {
    let space = json!({"c": choice(json!(["c1ccccc1", "Co", "XPhos", "dppf", "DPPF", "NA"]))});
    let lab = Lab::study(space, json!({}));
    for cell in ["C1CCCCC1", "CO", "Dppf"] {
        lab.refuses_to_import(&format!("c,y\n{cell},1\n"), "not a choice");
    }
    lab.import("c,y\nxphos,1\nDPPF,2\nNA,3\n");
    assert_eq!(lab.column("/config/c"), json!(["XPhos", "DPPF", "NA"]));
}

#[test]
fn an_extreme_range_gives_numbers_within_it_or_is_refused() {
    for (lower, upper, log_scale) in [
        (1e-280, 1e140, true),
        (1e-200, 2e-200, false),
        (-9e149, 9e149, false),
        (1e11, 1e11 + 1.0, false),
    ] {
        let space =
            json!({"a": {"kind": "range", "lower": lower, "upper": upper, "log_scale": log_scale}});
        let lab = Lab::study(space, json!({}));
        let trials = lab.optimize(10, |config| {
            Some(json!({"y": (number(&config["a"]) / upper).abs().max(1e-300).ln()}))
        });
        assert_eq!(crate::engine::distinct(&trials), 10);
        assert!(
            trials
                .iter()
                .all(|trial| (lower..=upper).contains(&number(&trial["config"]["a"])))
        );
        assert!(!lab.get("landscape")["slices"].to_string().contains("null"));
    }
    refuses_space(json!({"a": range(0.0, 1e-310)}), "too small");
    refuses_space(json!({"a": range(1e16, 1e16 + 2.0)}), "12 digits");
    refuses_space(json!({"a": range(0.0, 1e200)}), "1e150");
}

#[test]
fn rounded_rows_of_a_pool_are_those_rows() {
    let lab = Lab::new();
    lab.write("pool.csv", "x\n0.1\n0.2\n0.3\n0.333333333\n");
    let space = json!({"x": range(0.0, 1.0)});
    lab.ok(
        "create",
        json!({"space": space, "objectives": {"y": "min"}, "pool": "pool.csv"}),
    );
    lab.import("x,y\n0.10000000149011612,1\n0.3333,2\n");
    lab.ok(
        "submit",
        json!({"config": {"x": 0.20000000298023224}, "metrics": {"y": 3}}),
    );
    assert_eq!(lab.column("/config/x"), json!([0.1, 0.333333333, 0.2]));
}

#[test]
fn a_result_that_went_through_32_bits_is_still_itself_and_within_its_bound() {
    let lab = Lab::study(json!({"x": range(0.0, 1.0)}), json!({}));
    lab.import("x,y\n0.1,5.1\n");
    lab.import("x,y\n0.10000000149011612,5.099999904632568\n0.30000001192092896,1\n");
    lab.ok("set-bounds", json!({"bounds": {"x": [0, 0.3]}}));
    assert_eq!(lab.trials().len(), 2);
    assert_eq!(
        lab.ok("incumbent", json!({"in_bounds": true}))["trial_id"],
        2
    );
}

#[test]
fn a_large_whole_number_is_exact_however_it_is_written() {
    let lots = choice(json!([9007199254740992_u64, 9007199254740993_u64]));
    let lab = Lab::study(json!({"lot": lots}), json!({}));
    lab.import("lot,y\n9007199254740993.0,1\n9.007199254740993e15,2\n");
    assert_eq!(
        lab.column("/config/lot"),
        json!([9007199254740993_u64, 9007199254740993_u64])
    );
}
