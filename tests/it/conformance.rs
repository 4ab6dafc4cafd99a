//! One suite for every oracle: whatever runs the experiments, a campaign behaves alike.

use serde_json::json;

use crate::amqp::{amqp_lab, python_worker, worker};
use crate::engine::distinct;
use crate::lab::{Background, Lab, eventually, repository};
use crate::servers::BROKER;
use crate::slurm::slurm_lab;

/// A campaign of six trials on two slots, each of which takes a moment.
struct Rig {
    lab: Lab,
    /// Whether the instrument keeps its own record in `runs`.
    is_recorded: bool,
    _helpers: Vec<Background>,
}

const SCRIPT: &str = "sleep 0.7; result";

fn rig(kind: &str) -> Rig {
    let bare = |lab| Rig {
        lab,
        is_recorded: false,
        _helpers: Vec::new(),
    };
    let recorded = |lab, helpers| Rig {
        lab,
        is_recorded: true,
        _helpers: helpers,
    };
    match kind {
        "command" => recorded(Lab::scripted(6, "parallel = 2", SCRIPT), Vec::new()),
        "slurm" => recorded(
            slurm_lab(&crate::servers::SLURM, 6, "parallel = 2", SCRIPT),
            Vec::new(),
        ),
        "amqp" | "python" => {
            let lab = amqp_lab(&BROKER, 6, "", SCRIPT);
            let workers = ["a", "b"].map(|name| {
                if kind == "amqp" {
                    worker(&lab, name)
                } else {
                    python_worker(&lab, name)
                }
            });
            recorded(lab, workers.into())
        }
        "simulator" => {
            let lab = Lab::new();
            std::fs::copy(
                repository("config/flow-reactor.toml"),
                lab.path("campaign.toml"),
            )
            .unwrap();
            lab.edit("budget = 60", "budget = 6");
            lab.edit("parallel = 4", "parallel = 2");
            bare(lab)
        }
        "table" => {
            let lab = Lab::campaign(
                6,
                "kind = \"table\"\nfile = \"table.csv\"\nparallel = 2\ndelay = \"700ms\"",
            );
            lab.edit("upper = 1 }", "upper = 1, step = 0.1 }");
            lab.write(
                "table.csv",
                &(0..=10).fold("x,y\n".to_string(), |table, step| {
                    format!("{table}{},{step}\n", f64::from(step) / 10.0)
                }),
            );
            bare(lab)
        }
        _ => {
            let lab = Lab::campaign(6, "kind = \"manual\"\nparallel = 2");
            let person = r#"while sleep 0.7; do
                trial=$(labloop trials --status pending | grep -o '"trial_id":[0-9]*' | head -1 | cut -d: -f2)
                [ -z "$trial" ] || labloop observe --trial "$trial" --metrics '{"y":1}'; done"#;
            let person = lab.spawn("person", lab.program("sh").args(["-c", person]));
            Rig {
                lab,
                is_recorded: false,
                _helpers: vec![person],
            }
        }
    }
}

fn survives_a_kill_and_spends_its_budget_exactly(rig: &Rig) {
    let (lab, run) = (&rig.lab, rig.lab.start());
    eventually("a result is in", || {
        let status = lab.get("status");
        assert!(status["pending"].as_u64() <= Some(2));
        status["observed"].as_u64() >= Some(1)
    });
    drop(run);
    assert_eq!(
        (
            &lab.run()["observed"],
            lab.trials().len(),
            distinct(&lab.trials())
        ),
        (&json!(6), 6, 6)
    );
    if rig.is_recorded {
        assert_eq!(lab.runs(), [1, 2, 3, 4, 5, 6]);
        assert!(
            lab.trials()
                .iter()
                .all(|trial| trial["metrics"]["y"].as_f64() == trial["trial_id"].as_f64())
        );
    }
}

fn obeys_pause_cancel_and_stop(rig: &Rig) {
    let lab = &rig.lab;
    lab.get("pause");
    lab.ok("set-budget", json!({"budget": 100}));
    let run = lab.start();
    let cancelled = lab.ok("ask", json!({"dispatch": true}))["trial_id"].clone();
    lab.call("cancel", json!({"trial": cancelled}));
    lab.get("resume");
    eventually("it goes on", || {
        lab.get("status")["observed"].as_u64() > Some(7)
    });
    lab.get("stop");
    let result = run.succeed();
    assert_eq!(
        (&result["end"], &result["failed"], &result["in_doubt"]),
        (&json!("stopped"), &json!(0), &json!(0))
    );
    if rig.is_recorded {
        let observed = lab
            .trials()
            .into_iter()
            .filter(|trial| trial["status"] == "observed");
        assert_eq!(
            lab.runs(),
            observed
                .map(|trial| trial["trial_id"].as_u64().unwrap())
                .collect::<Vec<_>>()
        );
        assert!(!lab.runs().contains(&7));
    }
}

/// For the oracles that run a command.
fn tells_failures_from_faults_and_ends_a_cancelled_job(rig: &Rig) {
    let lab = &rig.lab;
    let first = lab.trials().len();
    lab.script("[ -e failed ] || { mkdir failed && exit 1; }; [ -e faulted ] || { mkdir faulted && exit 75; }; echo $T > waiting; await never");
    lab.get("resume");
    let run = lab.start();
    lab.await_status("/failed", 1);
    eventually("a slot is held", || {
        lab.get("status")["slots"].to_string().contains("held") && !lab.read("waiting").is_empty()
    });
    lab.get("stop");
    lab.trials()
        .iter()
        .skip(first.saturating_sub(2))
        .for_each(|trial| drop(lab.call("cancel", json!({"trial": trial["trial_id"]}))));
    let result = run.succeed();
    assert_eq!(
        (&result["pending"], &result["failed"]),
        (&json!(0), &json!(1))
    );
}

macro_rules! conforms {
    ($($kind:ident),*) => {$(
        #[test]
        fn $kind() {
            let rig = rig(stringify!($kind));
            survives_a_kill_and_spends_its_budget_exactly(&rig);
            obeys_pause_cancel_and_stop(&rig);
            if rig.is_recorded {
                tells_failures_from_faults_and_ends_a_cancelled_job(&rig);
            }
        }
    )*};
}

conforms!(command, simulator, table, manual, slurm, amqp, python);
