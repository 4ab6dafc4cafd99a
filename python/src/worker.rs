//! The AMQP worker on a thread of its own, with its jobs handed to Python one at a time.

use std::path::PathBuf;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use labloop::campaign::Span;
use labloop::oracles::amqp::{self, Broker, Instrument};
use labloop::oracles::job;
use labloop::study::Ending;
use pyo3::prelude::*;
use tokio::sync::oneshot;

use crate::{detached, raised};

/// Python handles a signal only between calls.
const POLL: Duration = Duration::from_millis(100);

fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

struct Serving {
    close: oneshot::Sender<()>,
    thread: JoinHandle<Result<()>>,
}

#[pyclass(frozen, module = "labloop._native")]
pub struct Worker {
    calls: Mutex<Receiver<job::Call>>,
    serving: Mutex<Option<Serving>>,
}

#[pymethods]
impl Worker {
    #[new]
    fn new(
        lab: &str,
        name: &str,
        spool: PathBuf,
        url: Option<&str>,
        group: Option<&str>,
        heartbeat: &str,
    ) -> PyResult<Self> {
        let (sender, calls) = mpsc::channel();
        let configure = || {
            anyhow::Ok(amqp::Worker {
                broker: Broker::new(url)?,
                lab: lab.parse().context("`lab`")?,
                name: name.parse().context("`name`")?,
                group: group.map(str::parse).transpose().context("`group`")?,
                spool,
                instrument: Instrument::Function(sender),
                heartbeat: heartbeat.parse::<Span>().context("`heartbeat`")?.0,
            })
        };
        let worker = configure().map_err(raised)?;
        labloop::cli::start_logging();
        let (close, closed) = oneshot::channel();
        let thread = std::thread::spawn(|| worker.serve(closed));
        Ok(Self {
            calls: calls.into(),
            serving: Some(Serving { close, thread }).into(),
        })
    }

    /// `None` if no job has come for a moment. Raises whatever has ended the worker.
    fn next(&self, python: Python) -> PyResult<Option<Call>> {
        match python.detach(|| locked(&self.calls).recv_timeout(POLL)) {
            Ok(call) => Ok(Some(Call(call.into()))),
            Err(RecvTimeoutError::Timeout) => Ok(None),
            Err(RecvTimeoutError::Disconnected) => {
                self.close(python)?;
                Err(raised(anyhow!("the worker has ended")))
            }
        }
    }

    fn close(&self, python: Python) -> PyResult<()> {
        let Some(Serving { close, thread }) = locked(&self.serving).take() else {
            return Ok(());
        };
        // It may have ended by itself.
        let _ = close.send(());
        detached(python, || {
            thread.join().map_err(|_| anyhow!("the worker panicked"))?
        })
    }
}

#[pyclass(frozen, module = "labloop._native")]
pub struct Call(Mutex<job::Call>);

impl Call {
    fn end(
        &self,
        python: Python,
        ending: impl FnOnce(&job::Call) -> Result<Ending> + Send,
    ) -> PyResult<()> {
        detached(python, || {
            let call = locked(&self.0);
            call.end(ending(&call)?)
        })
    }
}

#[pymethods]
impl Call {
    /// The trial's id, and its config.
    fn trial(&self) -> (usize, String) {
        let job = &locked(&self.0).job;
        (job.trial, serde_json::json!(job.config).to_string())
    }

    /// Tells whether the function should stop.
    fn reach(&self, python: Python, step: f64, metrics: &str) -> PyResult<bool> {
        detached(python, || {
            let mut call = locked(&self.0);
            call.reach(step, serde_json::from_str(metrics)?);
            Ok(call.interruption().is_some())
        })
    }

    fn achieve(&self, python: Python, settings: &str) -> PyResult<()> {
        detached(python, || {
            locked(&self.0).achieve(serde_json::from_str(settings)?);
            Ok(())
        })
    }

    fn measured(&self, python: Python, metrics: &str) -> PyResult<()> {
        self.end(python, |call| {
            Ok(call.measured(serde_json::from_str(metrics)?))
        })
    }

    fn stopped(&self, python: Python) -> PyResult<()> {
        self.end(python, |call| {
            // An abort that nobody ordered would be retried.
            Ok(call.interruption().unwrap_or_else(|| Ending::Failed {
                reason: "its function raised `Stopped` unasked".into(),
                stderr: String::new(),
            }))
        })
    }

    fn failed(&self, python: Python, reason: String, stderr: String) -> PyResult<()> {
        self.end(python, |_| Ok(Ending::Failed { reason, stderr }))
    }

    fn faulted(&self, python: Python, reason: String) -> PyResult<()> {
        self.end(python, |_| Ok(Ending::Fault { reason }))
    }

    fn interrupted(&self, python: Python, reason: String) -> PyResult<()> {
        self.end(python, |_| Ok(Ending::Interrupted { reason }))
    }
}
