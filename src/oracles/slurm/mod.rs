//! Runs each job through a Slurm queue. The job's folder says how it ended, and the queue says why
//! if it was ended from outside. Being absent from the queue is never success.

mod client;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

use anyhow::Result;

pub use client::Client;

use super::job::JobFolder;
use super::{Oracle, Reporter};
use crate::platform::guarded;
use crate::scheduler::{Order, Report};
use crate::study::{AttemptId, Ending, Job, Outcome, Progress};
use client::State;

/// How often the folders are looked at, which does not bother Slurm.
const GLANCE: Duration = Duration::from_millis(500);
/// A shared disk can show a file late, so a job's outcome gets this many more polls to appear.
const LATE_POLLS: u32 = 6;

pub struct SlurmOracle(mpsc::Sender<Order>);

impl SlurmOracle {
    pub fn start(client: Client, poll: Duration, root: &Path, reporter: Reporter) -> Self {
        let (orders, inbox) = mpsc::channel();
        let mut tracker = Tracker {
            client,
            root: root.into(),
            reporter: reporter.clone(),
            jobs: BTreeMap::new(),
            is_troubled: false,
        };
        std::thread::spawn(move || {
            guarded(|| tracker.serve(&inbox, poll)).map_err(|cause| reporter(Report::Broken(cause)))
        });
        Self(orders)
    }
}

impl Oracle for SlurmOracle {
    fn obey(&mut self, order: Order) -> Result<()> {
        // If the tracker has ended, it has said why.
        let _ = self.0.send(order);
        Ok(())
    }
}

struct Tracker {
    client: Client,
    root: PathBuf,
    reporter: Reporter,
    /// The jobs that Slurm may have.
    jobs: BTreeMap<AttemptId, (Job, u32)>,
    is_troubled: bool,
}

impl Tracker {
    fn serve(&mut self, orders: &mpsc::Receiver<Order>, poll: Duration) -> Result<()> {
        let mut polled = Instant::now();
        loop {
            match orders.recv_timeout(GLANCE.min(poll)) {
                Ok(order) => self.obey(order)?,
                Err(RecvTimeoutError::Timeout) => self.glance()?,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
            }
            if polled.elapsed() >= poll && !self.jobs.is_empty() {
                self.poll()?;
                polled = Instant::now();
            }
        }
    }

    fn obey(&mut self, order: Order) -> Result<()> {
        let folder = JobFolder::new(&self.root, order.job());
        match order {
            Order::Stored(_) => {}
            Order::Offer(job) if !job.confirmed && !folder.is_claimed() => {
                folder.prepare(&job, &self.client.runner)?;
                (self.reporter)(Report::ready(&job));
            }
            Order::Offer(job) if !folder.is_prepared() && !folder.is_claimed() => {
                self.end(&job, JobFolder::missing())
            }
            Order::Offer(job) => self.track(job),
            Order::Start(job) if self.jobs.contains_key(&job.attempt) => {}
            Order::Start(job) => match self
                .client
                .submit(&job, &folder)
                .map_err(|error| format!("{error:#}"))
            {
                Ok(()) => {
                    (self.reporter)(Report::running(&job, true, None));
                    self.track(job);
                }
                // It may have got through all the same. If not, the next poll offers it again.
                Err(error) if client::is_transient(&error) => {
                    self.complain(&error);
                    self.track(job);
                }
                Err(error) => self.end(
                    &job,
                    Ending::CannotStart {
                        reason: format!("{error}; check `oracle.options`"),
                    }
                    .into(),
                ),
            },
            Order::Abort(job) => {
                folder.abort(&job)?;
                // A wrapper that runs ends its job itself, with the grace period and the cleanup.
                if folder
                    .outcome()?
                    .is_some_and(|outcome| outcome.ending == Ending::Withdrawn)
                    && let Err(error) = self.client.cancel(&job)
                {
                    tracing::warn!(
                        "trial {} stays in the queue, but will not run: {error:#}",
                        job.trial
                    );
                }
                self.track(job);
            }
        }
        Ok(())
    }

    fn track(&mut self, job: Job) {
        self.jobs.entry(job.attempt.clone()).or_insert((job, 0));
    }

    fn end(&mut self, job: &Job, outcome: Outcome) {
        self.jobs.remove(&job.attempt);
        (self.reporter)(Report::ended(job, outcome));
    }

    fn complain(&mut self, error: &str) {
        if !std::mem::replace(&mut self.is_troubled, true) {
            (self.reporter)(Report::Note(format!("waiting for Slurm: {error}")));
        }
    }

    /// Reports the outcomes that need no word from Slurm.
    fn glance(&mut self) -> Result<()> {
        for (job, _) in self.jobs.clone().into_values() {
            let is_final = |outcome: &Outcome| {
                !matches!(
                    outcome.ending,
                    Ending::Failed { .. } | Ending::Interrupted { .. } | Ending::Fault { .. }
                )
            };
            let folder = JobFolder::new(&self.root, &job);
            if let Some(outcome) = folder.outcome()?.filter(is_final) {
                self.end(&job, outcome);
            } else if let Some(progress) = folder.progress() {
                // A slot here is a place in the queue, which a job keeps until it ends.
                (self.reporter)(Report::running(
                    &job,
                    false,
                    Some(Progress {
                        released: false,
                        ..progress
                    }),
                ));
            }
        }
        Ok(())
    }

    fn poll(&mut self) -> Result<()> {
        let states = match self.client.poll() {
            Ok(states) => states,
            Err(error) => {
                self.complain(&format!("{error:#}"));
                return Ok(());
            }
        };
        self.glance()?;
        for (job, waited) in self.jobs.clone().into_values() {
            let (folder, state) = (
                JobFolder::new(&self.root, &job),
                states.get(&client::name(&job)),
            );
            self.is_troubled &= state.is_none();
            let verdict = match state {
                Some(state @ (State::Queued | State::Running)) => {
                    (self.reporter)(Report::running(&job, *state == State::Queued, None));
                    continue;
                }
                None if !folder.is_claimed() => {
                    self.jobs.remove(&job.attempt);
                    (self.reporter)(Report::ready(&job));
                    continue;
                }
                Some(State::Over(verdict)) => verdict.clone(),
                None => None,
            };
            // Without cgroups, Slurm enforces memory by cancelling the job, and says so only in its log.
            let is_out_of_memory = ["exceeded memory limit", "Exceeded job memory limit"]
                .iter()
                .any(|sign| folder.logged().contains(sign));
            let verdict = is_out_of_memory
                .then(|| Ending::Exceeded {
                    reason: "Slurm ended the job for running out of memory".into(),
                })
                .or(verdict);
            match (folder.outcome()?, verdict) {
                (Some(outcome), None) => self.end(&job, outcome),
                (Some(outcome), Some(ending)) => self.end(&job, Outcome { ending, ..outcome }),
                (None, _) if waited < LATE_POLLS => {
                    drop(self.jobs.insert(job.attempt.clone(), (job, waited + 1)))
                }
                (None, Some(ending)) => self.end(
                    &job,
                    Outcome {
                        unclean: folder.is_claimed().then(|| "its job was killed".into()),
                        ..ending.into()
                    },
                ),
                (None, None) if folder.is_claimed() => self.end(
                    &job,
                    Outcome {
                        unclean: Some("its job vanished".into()),
                        ..Ending::Vanished.into()
                    },
                ),
                (None, None) => {
                    let reason = format!(
                        "the job ended before its command began; the nodes must see labloop and the study at the same paths. {}",
                        folder.logged()
                    );
                    self.end(&job, Ending::CannotStart { reason }.into());
                }
            }
        }
        Ok(())
    }
}
