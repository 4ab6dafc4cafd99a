//! What saves time: `progress` for ask and tell, and a cost budget.

use serde_json::{Value, json};

use crate::lab::{Lab, assert_has, cube, number};

/// Reports a curve that flattens at `end`. Gives the last reply.
fn train(lab: &Lab, end: f64) -> Value {
    let trial = lab.get("ask")["trial_id"].clone();
    let loss = |step: i32| end + 0.5_f64.powi(step);
    for step in 1..12 {
        let metrics = json!({"y": loss(step), "hours": step});
        let reply = lab.ok(
            "progress",
            json!({"trial": trial, "step": step, "metrics": metrics}),
        );
        if reply["status"] == "stopped" {
            return reply;
        }
    }
    lab.ok(
        "observe",
        json!({"trial": trial, "metrics": {"y": loss(12), "hours": 12}}),
    )
}

#[test]
fn progress_stops_a_hopeless_trial_which_costs_what_it_ran_and_is_never_the_best() {
    let lab = Lab::study(
        cube(2),
        json!({"early_stopping": {"max_step": 12}, "cost": "hours"}),
    );
    assert_eq!(train(&lab, 1.0)["status"], "observed");
    assert_has(&train(&lab, 5.0)["cause"], "heading for");
    assert_eq!(train(&lab, 0.5)["status"], "observed");
    let status = lab.get("status");
    assert_eq!(status["best"]["trial_id"], 3);
    assert!(
        (26.0..30.0).contains(&number(&status["cost_spent"])),
        "{status}"
    );
    let late = lab.call("progress", json!({"trial": 1, "step": 3, "metrics": 1}));
    assert_has(&late["warnings"], "nothing was recorded");
}

#[test]
fn without_early_stopping_progress_is_only_recorded() {
    let lab = Lab::study(cube(2), json!({}));
    for end in [1.0, 5.0] {
        assert_eq!(train(&lab, end)["status"], "observed");
    }
    lab.get("ask");
    lab.refuses(
        "progress",
        json!({"trial": 3, "step": 1, "metrics": {"z": 1}}),
        "`y`",
    );
}

#[test]
fn a_campaign_ends_at_its_cost_budget_and_goes_on_with_a_larger_one() {
    let lab = Lab::scripted(100, "", "echo '{\"y\": 1, \"grams\": 4}'");
    lab.edit("seed = 7", "seed = 7\ncost = \"grams\"\ncost_budget = 10");
    assert_eq!(lab.run()["observed"], 3);
    lab.refuses("ask", json!({}), "budget");
    lab.edit("cost_budget = 10", "cost_budget = 20");
    assert_eq!(lab.run()["observed"], 5);
}

#[test]
fn seconds_are_measured_for_a_job_that_reports_no_cost() {
    let lab = Lab::scripted(100, "", "sleep 0.5; result");
    lab.edit(
        "seed = 7",
        "seed = 7\ncost = \"seconds\"\ncost_budget = 1.2",
    );
    assert!(number(&lab.run()["observed"]) <= 3.0);
    assert!(number(&lab.get("status")["cost_spent"]) >= 1.2);
}

#[test]
fn a_cost_that_no_result_has_keeps_ask_from_going_on() {
    let lab = Lab::study(cube(1), json!({"cost": "hours", "cost_budget": 9}));
    lab.optimize(3, |_| Some(json!({"y": 1, "h": 1})));
    lab.refuses("ask", json!({}), "no result has the cost `hours`");
    lab.ok("set-budget", json!({"cost": "h"}));
    assert_eq!(lab.get("ask")["trial_id"], 4);
}
