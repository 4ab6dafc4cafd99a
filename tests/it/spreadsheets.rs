//! `import` and `export`.

use serde_json::json;

use crate::lab::{Lab, assert_has, number};

fn screen() -> Lab {
    let space = json!({"temperature_C": {"kind": "range", "lower": 40, "upper": 90}, "base": {"kind": "choice", "values": ["KOH", "=cmd()", "Cs₂CO₃"]}});
    Lab::study(space, json!({"objectives": {"yield": "max"}, "budget": 5}))
}

#[test]
fn an_import_is_added_once_with_its_replicates_and_costs_no_budget() {
    let lab = screen();
    let text = "March\r\n\r\nNote\tBASE\tY\tTemperature (C)\r\n\tkoh\t61,5%\t60\r\n\tKOH\t61,5%\t60\r\nplanned\tKOH\t\t70\r\n\tCs₂CO₃\t20%\t50\r\n";
    std::fs::write(
        lab.path("march.csv"),
        [0xFEFF]
            .into_iter()
            .chain(text.encode_utf16())
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    )
    .unwrap();
    let flags = json!({"csv": "march.csv", "map": {"Y": "yield"}});
    assert!(
        lab.ok(
            "import",
            json!({"csv": "march.csv", "map": {"Y": "yield"}, "dry_run": true})
        )["imported"]
            == 3
            && lab.trials().is_empty()
    );
    assert_has(
        &lab.call("import", flags.clone())["warnings"],
        "row(s) 6 have no result",
    );
    lab.ok(
        "amend",
        json!({"trial": 1, "metrics": {"yield": 16.5}, "reason": "swapped digits"}),
    );
    assert_eq!(
        (
            &lab.ok("import", flags)["imported"],
            lab.trials().len(),
            &lab.get("status")["remaining"]
        ),
        (&json!(0), 3, &json!(5))
    );
    assert_eq!(
        (&lab.trials()[1]["config"], &lab.trials()[1]["metrics"]),
        (
            &json!({"temperature_C": 60.0, "base": "KOH"}),
            &json!({"yield": 61.5})
        )
    );
}

#[test]
fn one_bad_cell_imports_nothing_and_each_is_named() {
    let lab = screen();
    lab.write(
        "bad.csv",
        "base,temperature_C,yield\nKOH,60,50\nKOH,61,≥90%\nNaOH,62,50\nKOH,,n.d.\n",
    );
    for fault in [
        "row 3, column `yield`: `≥90%`",
        "row 4, column `base`",
        "row 5, column `temperature_C`",
        "row 5, column `yield`",
    ] {
        lab.refuses("import", json!({"csv": "bad.csv"}), fault);
    }
    assert_eq!(
        lab.ok("import", json!({"csv": "bad.csv", "skip": [3, 4, 5]}))["imported"],
        1
    );
}

#[test]
fn l4_a_result_from_outside_the_space_trains_the_model_and_is_never_recommended() {
    let lab = screen();
    lab.write(
        "old.csv",
        "base,temperature_C,yield\nKOH,40,20\nKOH,55,35\nKOH,70,50\nKOH,110,90\n",
    );
    assert_has(
        &lab.call("import", json!({"csv": "old.csv"}))["warnings"],
        "row(s) 5 lie outside",
    );
    let incumbent = lab.get("incumbent");
    assert_eq!(
        (
            &lab.trials()[3]["flags"],
            &incumbent["trial_id"],
            &incumbent["recommendation"]["trial_id"]
        ),
        (&json!(["outside_space"]), &json!(3), &json!(3))
    );
    assert!(
        number(
            &lab.ok(
                "predict",
                json!({"configs": [{"temperature_C": 90, "base": "KOH"}]})
            )[0]["mean"]["yield"]
        ) > 60.0
    );
    assert!(
        lab.optimize(5, |_| Some(json!({"yield": 1})))
            .iter()
            .all(|trial| number(&trial["config"]["temperature_C"]) <= 90.0)
    );
}

#[test]
fn an_export_holds_no_formula_and_reads_back() {
    let (lab, other) = (screen(), screen());
    lab.ok("submit", json!({"config": {"temperature_C": 61.125, "base": "=cmd()"}, "metrics": {"yield": -2.5}, "achieved": {"temperature_C": 62}}));
    lab.ok(
        "fail",
        json!({"trial": lab.get("ask")["trial_id"], "reason": "@SUM(1;2)"}),
    );
    lab.get("ask");
    lab.ok("export", json!({"csv": "out.csv"}));
    lab.refuses("export", json!({"csv": "out.csv"}), "--overwrite");
    lab.refuses(
        "export",
        json!({"csv": crate::lab::STATE, "overwrite": true}),
        "is a study",
    );
    let text = lab.read("out.csv");
    assert!(
        text.contains("\"'=cmd()\"") && text.contains("\"'@SUM(1;2)\"") && text.contains(",-2.5,"),
        "{text}"
    );
    assert_eq!(lab.ok("import", json!({"csv": "out.csv"}))["imported"], 0);
    other.ok("import", json!({"csv": lab.path("out.csv")}));
    assert_eq!(other.statuses(), ["observed", "failed"]);
    assert!(
        ["config", "metrics", "achieved"]
            .iter()
            .all(|field| other.trials()[0][field] == lab.trials()[0][field])
    );
}
