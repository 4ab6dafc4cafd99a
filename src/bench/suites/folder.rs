//! A user's own campaign files, as tasks.

use std::path::Path;
use std::sync::{Arc, Mutex, mpsc};

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;

use crate::bench::Task;
use crate::campaign::{Campaign, OracleSettings, Span};
use crate::oracles;
use crate::scheduler::{Order, Report};
use crate::space::Written;
use crate::study::{Ending, Job, Spec, Study};

const INITIAL: usize = 5;

pub fn tasks(folder: &Path, seed: u64) -> Result<Vec<Task>> {
    let mut files: Vec<_> = std::fs::read_dir(folder)?
        .map(|entry| Ok(entry?.path()))
        .collect::<Result<_>>()?;
    files.retain(|file| {
        file.extension()
            .is_some_and(|extension| extension == "toml")
    });
    files.sort();
    ensure!(
        !files.is_empty(),
        "{} holds no campaign file ending in .toml",
        folder.display()
    );
    files
        .iter()
        .map(|file| task(file, seed).with_context(|| file.display().to_string()))
        .collect()
}

fn task(file: &Path, seed: u64) -> Result<Task> {
    let mut campaign = Campaign::read(file)?;
    match &mut campaign.oracle {
        OracleSettings::Table(settings) => settings.delay = Span::default(),
        OracleSettings::Simulator(settings) => settings.delay = Span::default(),
        OracleSettings::Command(settings) if settings.repeatable == Some(true) => {}
        _ => bail!(
            "a bench runs many experiments, several at once; it takes a `table`, a `simulator`, or a `command` with `repeatable = true`"
        ),
    }
    let (spec, jobs) = (
        Spec {
            seed,
            early_stopping: None,
            ..campaign.spec.clone()
        },
        tempfile::tempdir()?,
    );
    let (reporter, reports) = mpsc::channel();
    let oracle = oracles::prepare(&campaign)?(
        &Study::new(String::new(), spec.clone()),
        jobs.path(),
        Arc::new(move |report| drop(reporter.send(report))),
    )?;
    let names: Vec<String> = spec.space.names().cloned().collect();
    let bench = Mutex::new((oracle, reports, jobs));
    let experiment = move |config: &Written| {
        let (oracle, reports, _) = &mut *bench.lock().expect("no panic under this lock");
        // The same settings get the same noise, whichever method asks.
        let trial = usize::from_str_radix(&crate::bench::journal::digest(&json!(config))[..7], 16)?;
        let job = Job {
            study: "bench".into(),
            trial,
            attempt: format!("{:x}", rand::random::<u64>()),
            slot: "1".into(),
            config: config.clone(),
            inactive: names
                .iter()
                .filter(|name| !config.contains_key(*name))
                .cloned()
                .collect(),
            confirmed: false,
            objective: None,
            simulator: None,
        };
        oracle.obey(Order::Offer(job.clone()))?;
        let outcome = loop {
            match reports.recv()? {
                Report::Ready { .. } => oracle.obey(Order::Start(job.clone()))?,
                Report::Ended { outcome, .. } => break outcome,
                Report::Broken(cause) => bail!(cause),
                _ => {}
            }
        };
        oracle.obey(Order::Stored(job))?;
        match outcome.ending {
            Ending::Measured { metrics } => Ok(Some(
                outcome
                    .progress
                    .unwrap_or_default()
                    .metrics
                    .into_iter()
                    .chain(metrics)
                    .collect(),
            )),
            Ending::CannotStart { reason }
            | Ending::Fault { reason }
            | Ending::Interrupted { reason } => bail!(reason),
            _ => Ok(None),
        }
    };
    let name = file.file_stem().unwrap_or_default().to_string_lossy();
    Ok(Task {
        origin: json!(campaign.oracle),
        ..Task::new(
            &name,
            spec,
            (INITIAL, campaign.spec.budget.unwrap_or_default()),
            Arc::new(experiment),
        )?
    })
}
