//! The process that stays with one command from its start to its written outcome.

use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};

use super::output::{self, excerpt, last_line};
use super::progress::Scanner;
use super::text::TextReader;
use super::{JobFolder, gate, plan::Plan};
use crate::engine::Metrics;
use crate::platform;
use crate::platform::child::{KEPT_BYTES, Tail};
use crate::study::{Ending, Outcome};

const INSTRUMENT_FAULT: i32 = 75;
const POLL: Duration = Duration::from_millis(25);
const SAVED_BYTES: usize = 64 << 10;
/// How much of stderr goes into the study.
const STDERR_BYTES: usize = 2000;

pub fn wrap(path: &Path) -> Result<()> {
    platform::survive_hangup()?;
    let terminated = platform::termination_flag()?;
    // A working folder follows a rename, where a path would not.
    std::env::set_current_dir(path)?;
    let folder = JobFolder::at(".".as_ref());
    let plan = folder.plan()?;
    // The lock comes first, so that a claim without a lock always means a dead wrapper. A cluster's
    // disk may have no locks; there, the queue tells whether the job lives.
    let lock = folder.lock("wrapper")?;
    let _ = lock.lock_shared();
    let objection = match plan.runner.is_queued && !folder.is_claimed() {
        true => gate::objection(&plan.job, folder.path()),
        false => Ok(None),
    };
    if let Ok(Some(objection)) = objection {
        eprintln!(
            "labloop: trial {} does not start: {objection}",
            plan.job.trial
        );
        return folder.withdraw().map(drop);
    }
    if !folder.claim(&format!("{} {}", platform::host(), std::process::id()))? {
        return Ok(());
    }
    let cannot_start = || {
        let program = &plan.runner.launch.command[0];
        format!("cannot start `{program}`; check the command with `labloop doctor`")
    };
    let outcome = objection
        .context("the job cannot tell whether it may start")
        .and_then(|_| run(&plan, &folder, &terminated).with_context(cannot_start))
        .unwrap_or_else(|error| {
            Ending::CannotStart {
                reason: format!("{error:#}"),
            }
            .into()
        });
    // This is the only copy of the result, so a full disk is waited out.
    while let Err(error) = folder.record(&outcome) {
        if terminated.load(Ordering::Relaxed) || std::env::current_dir().is_err() {
            return Err(error);
        }
        std::thread::sleep(Duration::from_secs(1));
    }
    Ok(())
}

/// Fails only before the command has started.
fn run(plan: &Plan, folder: &JobFolder, terminated: &AtomicBool) -> Result<Outcome> {
    let (launch, config) = (
        &plan.runner.launch,
        serde_json::to_string(&plan.job.config)?,
    );
    std::fs::write(folder.config(), &config)?;
    // As the command's empty stdin, this stays locked for as long as the command lives.
    let lock = folder.lock("command")?;
    let _ = lock.lock();
    let mut command = plan.command(&launch.argv(&plan.job.config, &plan.job.inactive)?, folder);
    if launch.patterns.step.is_some() {
        // Into a pipe, Python would print its steps only when it ends.
        command.env("PYTHONUNBUFFERED", "1");
    }
    let mut child = command
        .stdin(lock)
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()?;
    drop(command);

    let (started, leader, (sender, exit)) = (Instant::now(), child.id(), mpsc::channel());
    let _ = folder.note_leader(leader);
    let mut scanner = Scanner::new(plan.job.objective.clone());
    scanner.text = TextReader::new(&launch.patterns);
    let shared = Arc::new(Mutex::new(scanner));
    let (feed, scanner) = (shared.clone(), || {
        shared.lock().unwrap_or_else(PoisonError::into_inner)
    });
    let (stdout, stderr) = Tail::of(&mut child, move |stream, chunk| {
        feed.lock()
            .unwrap_or_else(PoisonError::into_inner)
            .hear(stream, chunk)
    });
    std::thread::spawn(move || sender.send(child.wait()));
    let mut saved = [0, 0];
    let mut save = || {
        for ((tail, name), saved) in [(&stdout, "stdout.txt"), (&stderr, "stderr.txt")]
            .into_iter()
            .zip(&mut saved)
        {
            if std::mem::replace(saved, tail.total()) != *saved {
                let _ = std::fs::write(folder.path().join(name), tail.text(SAVED_BYTES));
            }
        }
    };

    let interrupted = || {
        let reason = "its job was told to end by a signal, as at a shutdown".into();
        terminated
            .load(Ordering::Relaxed)
            .then_some(Ending::Interrupted { reason })
    };
    let (mut polls, mut version) = (0_u64, 0);
    let end = loop {
        let overdue = launch
            .timeout
            .filter(|timeout| started.elapsed() > timeout.0);
        let overdue = overdue.map(|timeout| Ending::Exceeded {
            reason: format!("timed out after {timeout}"),
        });
        if let Ok(Ok(status)) = exit.recv_timeout(POLL) {
            break Ok(status);
        } else if let Some(ending) = interrupted()
            .or(folder.is_aborted().then_some(Ending::Aborted))
            .or(overdue)
        {
            break Err(ending);
        }
        // A write that fails is made up for by the next, or by the outcome.
        let news = scanner().progress_since(&mut version);
        if news.is_some_and(|progress| folder.note_progress(&progress).is_err()) {
            version = 0;
        }
        polls += 1;
        if polls.is_multiple_of(80) {
            save();
        }
    };
    let was_killed = end
        .as_ref()
        .map_or(true, |&status| platform::fatal_signal(status).is_some());
    if was_killed {
        platform::end_group(leader, launch.grace.0);
    }
    let seconds = (started.elapsed().as_secs_f64() * 1e3).round() / 1e3;
    stdout.drain();
    stderr.drain();
    save();

    scanner().finish();
    let (metrics, salvaged) = match &scanner().text {
        Some(reader) => {
            let metrics = || reader.metrics(plan.job.objective.as_ref());
            (metrics(), metrics().ok().filter(|_| reader.has_no_steps()))
        }
        None => {
            let printed = stdout.text(KEPT_BYTES);
            (output::metrics(&printed), output::salvage(&printed))
        }
    };
    // A shutdown signals the command too, so how it then exits says nothing of the experiment.
    let ending = end.map_or_else(
        |ending| ending,
        |status| interrupted().unwrap_or_else(|| judge(status, metrics, &stderr)),
    );
    let is_abrupt = was_killed || matches!(ending, Ending::Interrupted { .. });
    let salvaged = salvaged.filter(|_| !matches!(ending, Ending::Measured { .. }));
    let progress = scanner().progress_since(&mut 0).map(Box::new);
    let is_released = progress.as_ref().is_some_and(|progress| progress.released);
    let unclean = (is_abrupt && !is_released)
        .then(|| plan.clean_up(folder, "its job was killed"))
        .flatten();
    Ok(Outcome {
        ending,
        seconds,
        unclean,
        salvaged,
        progress,
    })
}

fn judge(status: ExitStatus, metrics: Result<Metrics>, stderr: &Tail) -> Ending {
    let stderr = stderr.text(STDERR_BYTES);
    let last_words = last_line(&stderr)
        .map(|line| format!(": {}", excerpt(line)))
        .unwrap_or_default();
    let reason = match (status.code(), metrics) {
        (Some(0), Ok(metrics)) => return Ending::Measured { metrics },
        (Some(0), Err(error)) => error.to_string(),
        (Some(INSTRUMENT_FAULT), _) => {
            return Ending::Fault {
                reason: format!("instrument fault (exit 75){last_words}"),
            };
        }
        (Some(code), _) => format!("exit {code}{last_words}"),
        (None, _) => format!("{status}{last_words}"),
    };
    Ending::Failed { reason, stderr }
}
