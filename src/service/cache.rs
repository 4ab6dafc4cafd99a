//! Remembers the last fit, so that a repeated probe does not fit again.
//!
//! A fit is a pure function of what its key covers. Without the cache, answers are slower and the same.

use std::cell::RefCell;
use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;

use crate::engine::{Fits, Task};
use crate::platform;

pub struct FitCache {
    path: Option<PathBuf>,
    last: RefCell<Option<(u64, Fits)>>,
}

impl FitCache {
    pub fn new(path: Option<PathBuf>) -> Self {
        Self {
            path,
            last: RefCell::default(),
        }
    }

    pub fn fit(&self, task: &Task, share: bool) -> Result<Fits> {
        let key = task.fingerprint();
        let is_current = |entry: &(u64, Fits)| entry.0 == key;
        let entry = match self
            .last
            .take()
            .filter(is_current)
            .or_else(|| self.load().filter(is_current))
        {
            Some(entry) => entry,
            None => {
                let entry = (key, Fits::new(task)?);
                if share && let Err(error) = self.save(&entry) {
                    tracing::debug!("the fit was not cached: {error}");
                }
                entry
            }
        };
        self.last.replace(Some(entry.clone()));
        Ok(entry.1)
    }

    fn load(&self) -> Option<(u64, Fits)> {
        serde_json::from_slice(&std::fs::read(self.path.as_ref()?).ok()?).ok()
    }

    fn save(&self, entry: &(u64, Fits)) -> Result<()> {
        if let Some(path) = &self.path {
            let mut staged = platform::stage(path)?;
            staged.write_all(&serde_json::to_vec(entry)?)?;
            staged.persist(path)?;
        }
        Ok(())
    }
}
