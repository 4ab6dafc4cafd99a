//! Runs each job on this machine, under a wrapper that outlives this process.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::Child;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use anyhow::Result;

use super::job::{JobFolder, Runner};
use super::{Oracle, Reporter};
use crate::scheduler::{Order, Report};
use crate::study::{AttemptId, Ending, Job};

pub struct CommandOracle {
    runner: Runner,
    root: PathBuf,
    reporter: Reporter,
    watched: HashSet<AttemptId>,
}

impl CommandOracle {
    pub fn new(runner: Runner, root: &Path, reporter: Reporter) -> Self {
        Self {
            runner,
            root: root.into(),
            reporter,
            watched: HashSet::new(),
        }
    }

    /// Reports how a job ends, from a thread that sleeps until then.
    fn watch(&mut self, job: Job, folder: JobFolder, wrapper: Option<Child>) {
        if !self.watched.insert(job.attempt.clone()) {
            return;
        }
        let (reporter, (watching, ended)) = (self.reporter.clone(), mpsc::channel::<()>());
        let (relay, place, subject) = (reporter.clone(), folder.clone(), job.clone());
        std::thread::spawn(move || {
            let mut last = None;
            // A job that reports its progress may be stopped for it, and the sooner the better.
            while ended.recv_timeout(Duration::from_millis(if last.is_some() { 25 } else { 200 }))
                == Err(RecvTimeoutError::Timeout)
            {
                if let Some(progress) = place
                    .progress()
                    .filter(|progress| last.as_ref() != Some(progress))
                {
                    last = Some(progress);
                    relay(Report::running(&subject, false, last.clone()));
                }
            }
        });
        std::thread::spawn(move || {
            let outcome = wrapper
                .map_or(Ok(()), |mut wrapper| wrapper.wait().map(drop))
                .map_err(Into::into)
                .and_then(|()| folder.await_outcome());
            drop(watching);
            reporter(match outcome {
                Ok(outcome) => Report::ended(&job, outcome),
                Err(error) => Report::Broken(format!(
                    "cannot follow the job of trial {}: {error:#}",
                    job.trial
                )),
            });
        });
    }
}

impl Oracle for CommandOracle {
    fn obey(&mut self, order: Order) -> Result<()> {
        let folder = JobFolder::new(&self.root, order.job());
        if !matches!(order, Order::Stored(_)) {
            folder.leave_to_original(order.job())?;
        }
        match order {
            Order::Stored(job) => drop(self.watched.remove(&job.attempt)),
            // Nothing here waits in a queue.
            Order::Recall(_) => {}
            Order::Abort(job) => {
                folder.abort(&job)?;
                self.watch(job, folder, None);
            }
            Order::Offer(job) | Order::Start(job)
                if folder.is_claimed() || self.watched.contains(&job.attempt) =>
            {
                self.watch(job, folder, None)
            }
            Order::Offer(job) | Order::Start(job) if job.confirmed && !folder.is_prepared() => {
                (self.reporter)(Report::ended(&job, JobFolder::missing()))
            }
            Order::Offer(job) => {
                folder.prepare(&job, &self.runner)?;
                (self.reporter)(Report::ready(&job));
            }
            Order::Start(job) => match self.runner.spawn(&folder) {
                Ok(wrapper) => self.watch(job, folder, Some(wrapper)),
                Err(error) => (self.reporter)(Report::ended(
                    &job,
                    Ending::CannotStart {
                        reason: format!("{error:#}"),
                    },
                )),
            },
        }
        Ok(())
    }
}
