//! Which study a run means, and what becomes of its jobs when its folder is renamed or copied.

use serde_json::json;

use crate::lab::{BINARY, Background, Lab, STATE, assert_has, eventually};

/// A campaign in the folder `a`, whose one job is running and whose `run` has been killed.
fn project_with_a_running_job() -> Lab {
    let cleanup = "cleanup = [\"sh\", \"-c\", \"touch cleaned\"]";
    let lab = Lab::scripted(1, cleanup, "await go; result");
    let script = "mkdir a; mv campaign.toml job.sh a";
    lab.program("sh").args(["-c", script]).status().unwrap();
    let run = start_in(&lab, "a");
    eventually("the job runs", || lab.path("a/runs").exists());
    drop(run);
    lab
}

fn start_in(lab: &Lab, folder: &str) -> Background {
    let mut command = lab.program(BINARY);
    command.current_dir(lab.path(folder));
    lab.spawn(folder, command.args(["run", "campaign.toml", "--no-ui"]))
}

#[test]
fn a_running_job_delivers_into_its_renamed_folder() {
    let lab = project_with_a_running_job();
    std::fs::rename(lab.path("a"), lab.path("b")).unwrap();
    let run = start_in(&lab, "b");
    lab.write("b/go", "");
    assert_eq!(run.succeed()["observed"], 1);
    assert!(lab.read("b/runs") == "1\n" && !lab.path("a").exists());
}

#[test]
fn a_copy_leaves_the_originals_job_alone() {
    let lab = project_with_a_running_job();
    lab.program("cp").args(["-a", "a", "b"]).status().unwrap();
    assert_eq!(start_in(&lab, "b").succeed()["trials_in_doubt"], json!([1]));
    assert!(!lab.path("a/cleaned").exists() && !lab.path("b/cleaned").exists());

    lab.write("a/go", "");
    assert_eq!(start_in(&lab, "a").succeed()["observed"], 1);
}

#[test]
fn a_run_uses_the_study_that_the_verbs_use_or_says_why_not() {
    let mut lab = Lab::scripted(1, "", "result");
    lab.environment
        .push(("LABLOOP_STATE".into(), "other.labloop".into()));
    lab.run();
    assert!(lab.get("status")["observed"] == 1 && !lab.path(STATE).exists());

    lab.ok(
        "create",
        json!({"campaign": "campaign.toml", "state": STATE}),
    );
    let error = &lab.raw(&["run", "campaign.toml", "--no-ui"])["error"];
    assert_has(error, "LABLOOP_STATE names other.labloop");
}

#[test]
fn a_variable_does_not_hand_a_campaign_its_namesakes_study() {
    let (first, mut second) = (
        Lab::scripted(1, "", "result"),
        Lab::scripted(2, "", "result"),
    );
    first.run();
    let taken = first.path(STATE).display().to_string();
    second.environment.push(("LABLOOP_STATE".into(), taken));
    second.start().fail("the study of");
    assert!(second.runs().is_empty());
}

#[test]
fn a_restored_backup_does_not_repeat_the_jobs_that_ran_since() {
    let lab = Lab::scripted(2, "", "result");
    lab.ok("create", json!({"campaign": "campaign.toml"}));
    lab.ok("backup", json!({"out": "monday.labloop"}));
    lab.run();
    std::fs::copy(lab.path("monday.labloop"), lab.path(STATE)).unwrap();
    lab.start().fail("older than its jobs");
    assert_eq!(lab.runs(), [1, 2]);
}

#[test]
fn a_renamed_project_runs_its_own_cleanup_although_its_old_name_is_taken() {
    let lab = project_with_a_running_job();
    std::fs::rename(lab.path("a"), lab.path("b")).unwrap();
    std::fs::create_dir(lab.path("a")).unwrap();
    let run = start_in(&lab, "b");
    lab.ok("cancel", json!({"trial": 1, "state": format!("b/{STATE}")}));
    run.succeed();
    assert!(lab.path("b/cleaned").exists() && !lab.path("a/cleaned").exists());
}
