//! Simulated and real results never share a study. The broker's routes are in `brokers`.

use serde_json::json;

use crate::lab::{Lab, repository};

fn planned() -> Lab {
    let lab = Lab::new();
    std::fs::copy(
        repository("config/flow-reactor.toml"),
        lab.path("campaign.toml"),
    )
    .unwrap();
    lab
}

fn dry_run() -> Lab {
    let lab = planned();
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    lab.ok("set-budget", json!({"budget": 2}));
    lab.run();
    lab
}

#[test]
fn a_dry_run_takes_no_result_that_is_typed_or_imported() {
    let lab = dry_run();
    lab.ok("set-budget", json!({"budget": 5}));
    let (first, open) = (&lab.trials()[0], &lab.get("ask")["trial_id"]);
    let metrics = &first["metrics"];
    for (verb, flags) in [
        (
            "submit",
            json!({"config": first["config"], "metrics": metrics}),
        ),
        ("observe", json!({"trial": open, "metrics": metrics})),
        ("fail", json!({"trial": open, "reason": "it clogged"})),
        (
            "amend",
            json!({"trial": 1, "metrics": metrics, "reason": "measured"}),
        ),
    ] {
        lab.refuses(verb, flags, "would mix simulated results");
    }
    lab.ok("export", json!({"csv": "out.csv"}));
    let unmarked = lab.read("out.csv").replace("labloop_simulator", "note");
    lab.refuses_to_import(&unmarked, "would mix simulated results");
}

#[test]
fn a_study_with_a_real_result_takes_neither_a_dry_runs_export_nor_its_simulator() {
    let (simulated, real) = (dry_run(), planned());
    simulated.ok("export", json!({"csv": "out.csv"}));

    let created = simulated.raw(&[
        "create",
        "--campaign",
        "campaign.toml",
        "--state",
        "spec.labloop",
    ]);
    let (space, objectives) = (&created["result"]["space"], json!({"yield_pct": "max"}));
    real.ok("create", json!({"space": space, "objectives": objectives}));
    let first = &simulated.trials()[0];
    real.record([(first["config"].clone(), first["metrics"].clone())]);

    real.refuses_to_import(&simulated.read("out.csv"), "would mix simulated results");
    real.start().fail("would mix simulated results");
}
