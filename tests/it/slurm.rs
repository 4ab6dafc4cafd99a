//! The Slurm oracle, on a real controller and node.

use serde_json::json;

use crate::lab::{Lab, assert_has, eventually, number, repository};
use crate::servers::{SLURM, Slurm};

pub fn slurm_lab(slurm: &Slurm, budget: usize, settings: &str, script: &str) -> Lab {
    let mut lab = Lab::scripted(budget, &format!("poll = \"300ms\"\n{settings}"), script);
    lab.edit("kind = \"command\"", "kind = \"slurm\"");
    slurm.admit(&mut lab);
    lab
}

/// The ids of a lab's jobs that the shared cluster has not finished with.
pub fn queued_jobs(lab: &Lab) -> Vec<String> {
    let status = lab.get("status");
    let study = status["study_id"].as_str().unwrap();
    let listing = SLURM.call(&["squeue", "--noheader", "--format=%i %j"]);
    let own = listing.lines().filter(|line| line.contains(study));
    own.map(|line| line.split(' ').next().unwrap().into())
        .collect()
}

#[test]
fn o3_a_preempted_job_is_retried_and_one_out_of_memory_has_failed() {
    // Pre-emption takes the whole node, so this test has a cluster of its own.
    let slurm = Slurm::start("preempting");
    let script =
        "[ $T = 2 ] && exec python3 -c 'import time; hog = b\"x\" * 400_000_000; time.sleep(100)'
[ -e first ] || { touch first; await never; }; result";
    let lab = slurm_lab(&slurm, 2, "options = [\"--mem=150M\"]", script);
    let run = lab.start();
    eventually("the job runs", || lab.path("first").exists());
    slurm.call(&[
        "sbatch",
        "--partition=urgent",
        "--cpus-per-task=16",
        "--output=/dev/null",
        "--wrap=true",
    ]);
    run.succeed();
    assert_eq!(
        (lab.statuses(), lab.runs()),
        (vec!["observed".into(), "failed".into()], vec![1, 1, 2])
    );
    assert_has(&lab.trials()[1]["cause"], "out of memory");
    assert_has(lab.get("events"), "PREEMPTED");
}

#[test]
fn a_failed_node_is_retried_and_a_job_past_its_time_limit_has_failed() {
    let slurm = Slurm::start("failing");
    let script = "[ $T = 2 ] && { scontrol update job $SLURM_JOB_ID EndTime=now+1; await never; }
[ -e first ] || { touch first; await never; }; result";
    let lab = slurm_lab(&slurm, 2, "", script);
    let run = lab.start();
    eventually("the job runs", || lab.path("first").exists());
    slurm.call(&[
        "scontrol",
        "update",
        "NodeName=localhost",
        "State=DOWN",
        "Reason=test",
    ]);
    slurm.call(&["scontrol", "update", "NodeName=localhost", "State=RESUME"]);
    run.succeed();
    assert_eq!(
        (lab.statuses(), lab.runs()),
        (vec!["observed".into(), "failed".into()], vec![1, 1, 2])
    );
    assert_has(&lab.trials()[1]["cause"], "out of time");
}

#[test]
fn queue_time_is_not_run_time_and_a_restart_submits_nothing_twice() {
    let mut lab = slurm_lab(
        &SLURM,
        2,
        "parallel = 2\ntimeout = \"2s\"\noptions = [\"--partition=closed\"]",
        "env > env.txt; result",
    );
    lab.environment
        .push(("OPENAI_API_KEY".into(), "hush-hush".into()));
    let run = lab.start();
    lab.await_status("/slots/1/state", "queued");
    drop(run);
    let run = lab.start();
    lab.await_status("/slots/1/state", "queued");
    let queued = || queued_jobs(&lab);
    eventually("both are queued", || queued().len() == 2);
    lab.get("pause");
    lab.ok("cancel", json!({"trial": 2}));
    lab.await_status("/spent", 1);
    std::thread::sleep(std::time::Duration::from_secs(3));
    assert_eq!(queued().len(), 1);
    let job = queued().remove(0);

    lab.get("resume");
    SLURM.call(&["scontrol", "update", "job", &job, "Partition=main"]);
    lab.await_status("/observed", 1);
    lab.get("stop");

    assert_eq!(
        (&run.succeed()["observed"], lab.runs()),
        (&json!(1), vec![1])
    );
    assert!(!lab.read("env.txt").contains("hush-hush"));
}

#[test]
fn wrong_options_are_found_by_the_doctor_and_end_a_run_at_no_cost() {
    let lab = slurm_lab(&SLURM, 5, "options = [\"--partition=nowhere\"]", "result");
    assert_has(
        &lab.raw(&["doctor", "campaign.toml"])["error"],
        "invalid partition",
    );
    lab.start().fail("invalid partition");
    assert_eq!(lab.get("status")["spent"], 0);
    lab.edit("nowhere", "main");
    assert!(lab.raw(&["doctor", "campaign.toml"])["ok"] == true && lab.runs().is_empty());
}

#[test]
fn the_example_tunes_a_scikit_learn_model() {
    let mut lab = Lab::new();
    SLURM.admit(&mut lab);
    for file in ["campaign.toml", "train.py"] {
        std::fs::copy(repository("examples/slurm").join(file), lab.path(file)).unwrap();
    }
    lab.edit("budget = 16", "budget = 8");
    let result = lab.run();
    assert!(
        result["observed"] == 8 && number(&result["best"]["metrics"]["error"]) < 0.05,
        "{result}"
    );
}
