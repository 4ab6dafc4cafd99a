//! The finished runs of a bench, one to a line, so that an interrupted one resumes.

use std::collections::HashMap;
use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::path::Path;
use std::sync::Mutex;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::platform;
use crate::study::Usage;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Run {
    /// The loss of each initial point that counts, and the best that they make together.
    pub initial: Vec<f64>,
    pub start: f64,
    /// The best loss after each new experiment, without noise.
    pub best: Vec<f64>,
    pub usage: Usage,
    pub calls: u64,
    /// How many points the engine chose because the model had failed.
    pub stand_ins: usize,
    pub seconds: f64,
}

pub struct Journal(Mutex<(File, HashMap<String, Run>)>);

pub fn digest(value: &Value) -> String {
    let mut hasher = DefaultHasher::new();
    value.to_string().hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

impl Journal {
    pub fn open(folder: &Path) -> Result<Self> {
        let file = std::fs::create_dir_all(folder)
            .and_then(|()| platform::try_exclusive(&folder.join("runs.jsonl")));
        let file = file.with_context(|| {
            format!("cannot write to {}; choose another --out", folder.display())
        })?;
        let mut file = file.with_context(|| {
            format!(
                "another bench is using {}; choose another --out",
                folder.display()
            )
        })?;
        // A line that a kill cut short is skipped, and its run is done again.
        let runs = std::io::read_to_string(&file)?
            .lines()
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect();
        writeln!(file)?;
        Ok(Self(Mutex::new((file, runs))))
    }

    pub fn get(&self, key: &str) -> Option<Run> {
        self.0
            .lock()
            .expect("no panic under this lock")
            .1
            .get(key)
            .cloned()
    }

    pub fn add(&self, key: String, run: Run) -> Result<()> {
        let (file, runs) = &mut *self.0.lock().expect("no panic under this lock");
        file.write_all(format!("{}\n", serde_json::json!([key, run])).as_bytes())?;
        runs.insert(key, run);
        Ok(file.sync_data()?)
    }
}
