//! An open study.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Result;
use labloop::campaign::write_file;
use labloop::{Service, report};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::detached;

#[pyclass(frozen, module = "labloop._native")]
pub struct Study(Mutex<Service>);

/// The threads of this process. A fork, as by `multiprocessing`, inherits a pool but none of its threads.
fn pool() -> Result<Arc<ThreadPool>> {
    static POOL: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);
    let mut known = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((process, pool)) = &*known
        && *process == std::process::id()
    {
        return Ok(pool.clone());
    }
    let pool = Arc::new(ThreadPoolBuilder::new().build()?);
    std::mem::forget(known.replace((std::process::id(), pool.clone())));
    Ok(pool)
}

impl Study {
    fn new(python: Python, open: impl FnOnce() -> Result<Service> + Send) -> PyResult<Self> {
        detached(python, || pool()?.install(open)).map(|service| Self(service.into()))
    }

    fn with<T: Send>(
        &self,
        python: Python,
        work: impl FnOnce(&mut Service) -> Result<T> + Send,
    ) -> PyResult<T> {
        detached(python, || {
            let service = &mut *self.0.lock().unwrap_or_else(PoisonError::into_inner);
            pool()?.install(|| work(service))
        })
    }
}

#[pymethods]
impl Study {
    #[staticmethod]
    fn create(python: Python, path: Option<PathBuf>, flags: &str) -> PyResult<Self> {
        Self::new(python, || {
            let flags = serde_json::from_str(flags)?;
            match path {
                Some(path) => Service::create(path, flags),
                None => Service::in_memory(flags),
            }
        })
    }

    #[staticmethod]
    fn open(python: Python, path: PathBuf) -> PyResult<Self> {
        Self::new(python, || Service::open(path))
    }

    /// The result, and the warnings.
    fn call(&self, python: Python, verb: &str, flags: &str) -> PyResult<(String, Vec<String>)> {
        self.with(python, |service| {
            let reply = service.call(verb, serde_json::from_str(flags)?)?;
            Ok((reply.result.to_string(), reply.warnings))
        })
    }

    fn report(&self, python: Python) -> PyResult<String> {
        self.with(python, report::html)
    }

    fn write_campaign(&self, python: Python, path: PathBuf, more: &str) -> PyResult<()> {
        self.with(python, |service| {
            write_file(service.store.read()?, &serde_json::from_str(more)?, &path)
        })
    }
}
