//! Runs a worker's jobs as calls of a function in this process, with the same claim and outcome on disk as a command.

use std::path::{Path, PathBuf};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::progress::Scanner;
use super::{JobFolder, output};
use crate::oracles::{Oracle, Reporter};
use crate::platform;
use crate::scheduler::{Order, Report};
use crate::study::{Ending, Job, Outcome};

/// Progress is passed on at most this often. Each report holds all that came before.
const REPORT_EVERY: Duration = Duration::from_millis(25);

/// For one job.
pub struct FunctionOracle {
    calls: Sender<Call>,
    root: PathBuf,
    timeout: Option<Duration>,
    reporter: Reporter,
    has_started: bool,
}

impl FunctionOracle {
    pub fn new(
        calls: Sender<Call>,
        root: &Path,
        timeout: Option<Duration>,
        reporter: Reporter,
    ) -> Self {
        Self {
            calls,
            root: root.into(),
            timeout,
            reporter,
            has_started: false,
        }
    }

    /// A claim that is not this process's, and has no outcome, is that of a worker which died in the call.
    fn report_end(&self, job: &Job, folder: &JobFolder) -> Result<()> {
        let outcome = folder.outcome()?.unwrap_or_else(|| Outcome {
            unclean: Some("its worker ended while the function ran".into()),
            ..Ending::Vanished.into()
        });
        (self.reporter)(Report::ended(job, outcome));
        Ok(())
    }

    fn start(&mut self, job: Job, folder: JobFolder) -> Result<()> {
        if !folder.claim(&format!("{} {}", platform::host(), std::process::id()))? {
            return self.report_end(&job, &folder);
        }
        self.has_started = true;
        let call = Call {
            scanner: Scanner::new(job.objective.clone()),
            job,
            folder,
            reporter: self.reporter.clone(),
            timeout: self.timeout,
            started: Instant::now(),
            reported: None,
        };
        self.calls
            .send(call)
            .ok()
            .context("nobody takes the worker's calls any more")
    }
}

impl Oracle for FunctionOracle {
    fn obey(&mut self, order: Order) -> Result<()> {
        let folder = JobFolder::new(&self.root, order.job());
        match order {
            Order::Abort(job) => {
                folder.abort(&job)?;
                if !self.has_started {
                    self.report_end(&job, &folder)?;
                }
            }
            Order::Offer(_) | Order::Start(_) if self.has_started => {}
            Order::Offer(job) if folder.is_claimed() => self.report_end(&job, &folder)?,
            Order::Offer(job) if job.confirmed && !folder.is_prepared() => {
                (self.reporter)(Report::ended(&job, JobFolder::missing()));
            }
            Order::Offer(job) => {
                folder.prepare_with(|| Ok(json!({"job": job})))?;
                (self.reporter)(Report::ready(&job));
            }
            Order::Start(job) => self.start(job, folder)?,
            Order::Recall(_) | Order::Stored(_) => {}
        }
        Ok(())
    }
}

/// A job that has been claimed, and has to be [ended](Self::end).
pub struct Call {
    pub job: Job,
    folder: JobFolder,
    reporter: Reporter,
    scanner: Scanner,
    timeout: Option<Duration>,
    started: Instant,
    reported: Option<Instant>,
}

impl Call {
    /// How it is to end, if it should do so now. A function cannot be killed, so it has to ask.
    pub fn interruption(&self) -> Option<Ending> {
        let overdue = self
            .timeout
            .filter(|&timeout| self.started.elapsed() > timeout);
        let overdue = overdue.map(|timeout| Ending::Exceeded {
            reason: format!("timed out after {}", humantime::format_duration(timeout)),
        });
        self.folder
            .is_aborted()
            .then_some(Ending::Aborted)
            .or(overdue)
    }

    /// Takes an intermediate value.
    pub fn reach(&mut self, step: f64, metrics: Value) {
        let line = json!({"labloop": "progress", "step": step, "metrics": self.named(metrics)});
        self.scanner.push(format!("{line}\n").as_bytes());
        if self.reported.is_none_or(|at| at.elapsed() >= REPORT_EVERY) {
            self.reported = Some(Instant::now());
            (self.reporter)(Report::running(
                &self.job,
                false,
                Some(self.scanner.progress.clone()),
            ));
        }
    }

    /// Takes the settings that were really reached.
    pub fn achieve(&mut self, settings: Value) {
        let line = json!({"labloop": "progress", "achieved": settings});
        self.scanner.push(format!("{line}\n").as_bytes());
    }

    /// The ending of a function that returned this.
    pub fn measured(&self, metrics: Value) -> Ending {
        match output::metrics(&self.named(metrics.clone()).to_string()) {
            Ok(metrics) => Ending::Measured { metrics },
            Err(_) => Ending::failed(format!(
                "the function returned {:.300}, and not numbers by name",
                metrics.to_string()
            )),
        }
    }

    /// A lone number is the first objective's.
    fn named(&self, metrics: Value) -> Value {
        match &self.job.objective {
            Some(objective) if metrics.is_number() => json!({objective: metrics}),
            _ => metrics,
        }
    }

    pub fn end(&self, ending: Ending) -> Result<()> {
        let is_abrupt = matches!(ending, Ending::Interrupted { .. });
        let outcome = Outcome {
            seconds: self.started.elapsed().as_millis() as f64 / 1e3,
            unclean: is_abrupt.then(|| "its function was interrupted".into()),
            progress: self.scanner.progress_since(&mut 0).map(Box::new),
            ..ending.into()
        };
        let recorded = self.folder.record(&outcome);
        // The campaign can keep what the spool could not.
        (self.reporter)(Report::ended(&self.job, outcome));
        recorded.context("cannot write to the spool")
    }
}
