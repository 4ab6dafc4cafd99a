//! `import` and `export`.

use serde_json::json;

use crate::lab::{Lab, assert_has, choice, cube, number, range};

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

/// The study's export, with `change` made to the cells of each row, which it gets by column.
fn filled_in(lab: &Lab, change: impl Fn(usize, &str, &str) -> String) -> String {
    lab.ok("export", json!({"csv": "plate.csv", "overwrite": true}));
    let text = lab.read("plate.csv");
    let mut reader = csv::Reader::from_reader(text.as_bytes());
    let header = reader.headers().unwrap().clone();
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(&header).unwrap();
    for (trial, row) in (1..).zip(reader.records()) {
        let row = row.unwrap();
        let cells = header
            .iter()
            .zip(&row)
            .map(|(column, cell)| change(trial, column, cell));
        writer.write_record(cells).unwrap();
    }
    String::from_utf8(writer.into_inner().unwrap()).unwrap()
}

#[test]
fn an_export_that_was_filled_in_closes_its_own_trials_once() {
    let lab = Lab::study(cube(2), json!({}));
    (0..6).for_each(|_| drop(lab.get("ask")));
    lab.ok("observe", json!({"trial": 1, "metrics": {"y": 0.123456}}));
    lab.ok("settle", json!({"trial": 2, "as": "lost"}));
    let table = filled_in(&lab, |trial, column, cell| match (trial, column) {
        (6, "x0") => "7".into(),
        (_, "x0" | "x1") | (1, "y") => format!("{:.2}", cell.parse::<f64>().unwrap()),
        (2 | 3 | 6, "y") => trial.to_string(),
        (4, "status") => "failed".into(),
        _ => cell.into(),
    });
    lab.write("in.csv", &table);
    assert_eq!(
        lab.ok("import", json!({"csv": "in.csv", "dry_run": true}))["closed"],
        3
    );
    for closed in [3, 0] {
        let envelope = lab.import(&table);
        assert_eq!(envelope["result"]["closed"], closed);
        assert_has(&envelope["warnings"], "row(s) 6 have no result");
        assert_has(
            &envelope["warnings"],
            "row(s) 7 have the id of an open trial but other settings",
        );
        assert_eq!(
            lab.statuses(),
            [
                "observed", "observed", "observed", "failed", "pending", "pending"
            ]
        );
        assert_eq!(
            lab.column("/metrics/y"),
            json!([0.123456, 2.0, 3.0, null, null, null])
        );
    }

    let table = filled_in(&lab, |trial, column, cell| {
        if (trial, column) == (3, "y") {
            "30"
        } else {
            cell
        }
        .into()
    });
    assert_has(&lab.import(&table)["warnings"], "row(s) 4 contradict");
    assert_eq!(
        (&lab.trials()[2]["kept_aside"], lab.trials().len()),
        (&json!([{"y": 30.0}]), 6)
    );
}

#[test]
fn another_tools_state_column_is_honoured() {
    for (column, words) in [
        ("state", ["COMPLETE", "PRUNED", "FAIL", "RUNNING"]),
        (
            "State",
            [
                "TrialState.COMPLETE",
                "TrialState.PRUNED",
                "TrialState.FAIL",
                "TrialState.WAITING",
            ],
        ),
        (
            "trial_status",
            ["COMPLETED", "EARLY_STOPPED", "FAILED", "ABANDONED"],
        ),
        ("status", ["", "cancelled", "crashed", "queued"]),
    ] {
        let lab = Lab::study(cube(1), json!({}));
        let [good, cut, failed, open] = words;
        let table = format!(
            "x0,y,{column}\n0.1,5,{good}\n0.2,1,{cut}\n0.3,inf,{failed}\n0.4,1,{open}\n,,{failed}\n"
        );
        let warnings = &lab.import(&table)["warnings"];
        assert_has(warnings, &format!("row(s) 3 are marked {cut}"));
        assert_has(warnings, &format!("row(s) 5 are marked {open}"));
        assert_has(warnings, "row(s) 6 failed before");
        assert_eq!(lab.statuses(), ["observed", "failed"]);
    }
    let lab = Lab::study(cube(1), json!({}));
    assert_eq!(
        lab.import("x0,y,state\n0.1,5,solid\n")["result"]["ignored_columns"],
        json!(["state"])
    );
    let lab = Lab::study(
        json!({"state": {"kind": "choice", "values": ["running", "stopped"]}}),
        json!({}),
    );
    assert_eq!(
        lab.import("state,y\nrunning,1\nstopped,2\n")["result"]["imported"],
        2
    );
}

#[test]
fn every_row_is_imported_or_named() {
    let lab = screen();
    let table = "KOH,45,7\nbase,temperature_C,yield,\n,°C,%,\nKOH,50,PENDING,\nKOH,55,NA,\nKOH,60,nan,\nKOH,65,1,\n\
        yield,base,temperature_C,note\n2,KOH,70,\n,,,only a note\n";
    let envelope = lab.import(table);
    assert_eq!(lab.column("/config/temperature_C"), json!([65.0, 70.0]));
    for warning in [
        "row(s) 1 look like results",
        "row(s) 3 were taken for units",
        "row(s) 4, 5, 6, 10 have no result",
    ] {
        assert_has(&envelope["warnings"], warning);
    }
}

#[test]
fn one_column_never_feeds_two_parameters() {
    let unit = json!({"kind": "range", "lower": 0, "upper": 1});
    let lab = Lab::study(json!({"T": unit, "t": unit}), json!({}));
    lab.refuses_to_import("T,y\n0.5,1\n", "no column `t`");
    lab.refuses(
        "import",
        json!({"csv": "in.csv", "map": {"T": "t"}}),
        "feed both",
    );
    lab.write("in.csv", "t,T,y\n0.25,0.5,1\n");
    lab.ok(
        "import",
        json!({"csv": "in.csv", "map": {"T": "t", "t": "T"}}),
    );
    assert_eq!(lab.trials()[0]["config"], json!({"T": 0.25, "t": 0.5}));
}

#[test]
fn another_studys_first_trial_is_not_this_studys() {
    let (theirs, ours) = (
        Lab::study(cube(2), json!({})),
        Lab::study(cube(2), json!({})),
    );
    let asked = theirs.get("ask");
    theirs.ok("observe", json!({"trial": 1, "metrics": {"y": 10.5}}));
    assert_eq!(ours.get("ask")["config"], asked["config"]);
    theirs.ok("export", json!({"csv": "out.csv"}));
    ours.import(&theirs.read("out.csv"));
    assert_eq!(ours.statuses(), ["pending", "observed"]);
}

#[test]
fn a_row_with_a_gap_above_the_header_is_named() {
    let lab = Lab::study(cube(2), json!({}));
    let reply = lab.import("0.1,0.2,\nx0,x1,y\n0.3,0.4,5\n");
    assert_has(reply, "above the header");
}

#[test]
fn the_summary_that_ax_exports_needs_no_map() {
    let space = json!({"rate": range(0.0, 1.0), "kind": choice(json!(["a", "b"]))});
    let lab = Lab::study(space, json!({}));
    lab.import(
        ",trial_index,arm_name,trial_status,generation_node,y,rate,kind
0,0,0_0,COMPLETED,CenterOfSearchSpace,1.5,0.5,b
1,1,1_0,EARLY_STOPPED,Sobol,0.5,0.2966316342353821,b
2,2,2_0,FAILED,Sobol,,0.7385720582678914,a
3,3,3_0,RUNNING,Sobol,,0.9581355610862374,b
",
    );
    assert_eq!(lab.statuses(), ["observed", "failed"]);
    assert_eq!(lab.get("status")["best"]["metrics"], json!({"y": 1.5}));
}
