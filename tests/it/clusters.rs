//! Everyday trouble on a real Slurm cluster. Where a test needs a fault that one node cannot have,
//! a script stands in front of the real command.

use serde_json::json;

use crate::lab::{Lab, assert_has, eventually};
use crate::servers::{SLURM, Slurm};
use crate::slurm::{queued_jobs, slurm_lab};

const IN_A_CLOSED_PARTITION: &str = "options = [\"--partition=closed\"]";

/// Runs `script` in place of a command, with the real one as `$REAL`. Each call is noted in a file.
fn intercept(lab: &mut Lab, command: &str, script: &str) {
    std::fs::create_dir_all(lab.path("bin")).unwrap();
    let file = format!("bin/{command}");
    let calls = lab.path(&format!("{command}.calls"));
    let head = format!("#!/bin/bash\nREAL=/usr/bin/{command}\necho \"$*\" >> {calls:?}");
    lab.write(&file, &format!("{head}\n{script}\n"));
    lab.program("chmod").args(["+x", &file]).status().unwrap();
    let path = format!("{}:/usr/bin:/bin", lab.path("bin").display());
    lab.environment.push(("PATH".into(), path));
}

fn submissions(lab: &Lab) -> usize {
    lab.read("sbatch.calls").matches("--job-name").count()
}

fn let_the_queued_job_start(lab: &Lab) {
    eventually("a job is queued", || queued_jobs(lab).len() == 1);
    SLURM.call(&[
        "scontrol",
        "update",
        "job",
        &queued_jobs(lab)[0],
        "Partition=main",
    ]);
}

#[test]
fn a_job_whose_submission_seems_to_fail_runs_once_and_counts() {
    let mut lab = slurm_lab(&SLURM, 1, "", "result");
    let complaint = "Batch job submission failed: Socket timed out on send/recv operation";
    intercept(
        &mut lab,
        "sbatch",
        &format!("$REAL \"$@\" >/dev/null; echo {complaint} >&2; exit 1"),
    );
    assert_eq!((&lab.run()["observed"], lab.runs()), (&json!(1), vec![1]));
}

#[test]
fn a_drained_partition_is_waited_for_visibly() {
    let slurm = Slurm::start("drained");
    let notify = "[notify]\ncommand = [\"sh\", \"-c\", \"echo $LABLOOP_ALERT_TEXT >> alerts\"]";
    let lab = slurm_lab(&slurm, 2, notify, "result");
    let set = |state: &str| slurm.call(&["scontrol", "update", "PartitionName=main", state]);
    set("State=DRAIN");
    let run = lab.start();
    eventually("a person is told", || {
        lab.read("alerts").contains("waiting for Slurm")
    });
    eventually("status says why", || {
        lab.get("status")["waiting_for"]
            .to_string()
            .contains("drain")
    });
    set("State=UP");
    assert_eq!(
        (&run.succeed()["observed"], lab.runs()),
        (&json!(2), vec![1, 2])
    );
}

#[test]
fn a_queued_job_does_not_start_during_a_pause() {
    let lab = slurm_lab(&SLURM, 1, IN_A_CLOSED_PARTITION, "result");
    let run = lab.start();
    lab.await_status("/slots/0/state", "queued");
    lab.get("pause");
    let_the_queued_job_start(&lab);
    eventually("the job has left the queue", || {
        queued_jobs(&lab).is_empty()
    });
    assert!(lab.runs().is_empty());

    lab.get("resume");
    let_the_queued_job_start(&lab);
    assert_eq!(
        (&run.succeed()["observed"], lab.runs()),
        (&json!(1), vec![1])
    );
}

#[test]
fn a_queued_job_obeys_bounds_that_were_set_while_the_run_was_down() {
    let lab = slurm_lab(&SLURM, 1, IN_A_CLOSED_PARTITION, "result");
    let run = lab.start();
    eventually("a job is queued", || queued_jobs(&lab).len() == 1);
    drop(run);
    lab.ok("set-bounds", json!({"bounds": {"x": [0.9, 1]}}));
    let_the_queued_job_start(&lab);
    eventually("the job has left the queue", || {
        queued_jobs(&lab).is_empty()
    });
    assert!(lab.runs().is_empty());

    lab.edit("closed", "main");
    lab.run();
    assert_eq!(lab.statuses(), ["cancelled", "observed"]);
    assert_eq!(lab.runs(), [2]);
}

#[test]
fn a_job_that_listings_lack_is_not_submitted_again() {
    let mut lab = slurm_lab(&SLURM, 1, IN_A_CLOSED_PARTITION, "result");
    intercept(&mut lab, "sbatch", "exec $REAL \"$@\"");
    intercept(&mut lab, "squeue", "[[ $* = *--me* ]] || exec $REAL \"$@\"");
    let run = lab.start();
    eventually("many polls pass", || {
        lab.read("squeue.calls").matches("--me").count() > 10
    });
    let_the_queued_job_start(&lab);
    assert_eq!(
        (&run.succeed()["observed"], submissions(&lab)),
        (&json!(1), 1)
    );
}

#[test]
fn jobs_on_another_cluster_are_looked_for_there() {
    let options = "options = [\"-M\", \"far\", \"--partition=closed\"]";
    let mut lab = slurm_lab(&SLURM, 1, options, "result");
    intercept(&mut lab, "sbatch", "echo \"$($REAL \"${@:3}\");far\"");
    intercept(
        &mut lab,
        "squeue",
        "[ $1 = --clusters=far ] || exit 0; echo CLUSTER: far; exec $REAL \"${@:2}\"",
    );
    let run = lab.start();
    eventually("many polls pass", || {
        lab.read("squeue.calls").lines().count() > 10
    });
    let_the_queued_job_start(&lab);
    assert_eq!(
        (&run.succeed()["observed"], submissions(&lab)),
        (&json!(1), 1)
    );
    assert!(!lab.read("squeue.calls").contains("--jobs"));
}

#[test]
fn a_time_limit_is_known_after_slurm_has_forgotten_the_job() {
    let script = "await down; scontrol update job $SLURM_JOB_ID EndTime=now+1; await never";
    let mut lab = slurm_lab(&SLURM, 1, "", script);
    let run = lab.start();
    eventually("the job runs", || lab.runs() == [1]);
    drop(run);
    lab.write("down", "");
    eventually("the job is over", || queued_jobs(&lab).is_empty());

    let forgotten = "[[ $* = *--me* ]] || { echo Invalid job id specified >&2; exit 1; }";
    intercept(&mut lab, "squeue", forgotten);
    lab.start().finish();
    assert_eq!(
        (lab.statuses(), lab.runs()),
        (vec!["failed".into()], vec![1])
    );
    assert_has(&lab.trials()[0]["cause"], "out of time");
}

#[test]
fn a_job_that_a_bad_node_fails_before_it_begins_is_queued_again() {
    let mut lab = slurm_lab(&SLURM, 2, "", "result");
    let calls = lab.path("sbatch.calls");
    let script = format!(
        "[ $(wc -l < {calls:?}) = 2 ] && exec $REAL \"${{@:1:$#-1}}\" false; exec $REAL \"$@\""
    );
    intercept(&mut lab, "sbatch", &script);
    assert_eq!(
        (&lab.run()["observed"], lab.runs()),
        (&json!(2), vec![1, 2])
    );
    assert_has(lab.get("events"), "is queued again");
}

#[test]
fn a_job_that_slurm_refused_runs_the_command_that_the_file_has_now() {
    let mut lab = slurm_lab(&SLURM, 1, "", "result");
    intercept(
        &mut lab,
        "sbatch",
        "[ -e open ] && exec $REAL \"$@\"; exit 1",
    );
    let run = lab.start();
    run.await_log("waiting for Slurm");
    drop(run);
    lab.write("new.sh", "echo '{\"y\": 42}'");
    lab.edit("job.sh", "new.sh");
    lab.write("open", "");
    assert_eq!(lab.run()["best"]["metrics"]["y"], 42.0);
}
