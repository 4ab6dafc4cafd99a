//! Benchmarks: the product's own scheduler, engine and agent, on a virtual clock.

mod baselines;
mod journal;
mod method;
mod score;
mod simulation;
mod suites;
mod summary;
mod task;

use std::path::PathBuf;
use std::sync::Mutex;

use anyhow::{Result, ensure};
use serde_json::{Value, json};

pub use method::{Ablation, Method, Telling};
pub use suites::Suite;

use crate::campaign::AgentSettings;
use crate::engine::Strategy;
use crate::study::Usage;
use crate::{platform, report};
use journal::{Journal, Run};
use task::Task;

pub struct Bench {
    pub suite: Suite,
    /// Task names to keep; none means all.
    pub only: Vec<String>,
    pub methods: Vec<Method>,
    pub seeds: u64,
    pub workers: usize,
    pub budget: Option<u64>,
    pub agent: Option<AgentSettings>,
    pub ablation: Ablation,
    pub out: PathBuf,
}

/// A bench with its tasks made, and its finished runs read back.
pub struct Prepared {
    bench: Bench,
    tasks: Vec<Task>,
    journal: Journal,
    /// Over all runs, for the spending cap.
    usage: Mutex<Usage>,
}

/// The method whose final result anchors the score.
const REFERENCE: Method = Method::Strategy(Strategy::Gp);

impl Bench {
    pub fn prepare(self) -> Result<Prepared> {
        ensure!(
            (1..=1000).contains(&self.seeds) && (1..=256).contains(&self.workers),
            "--seeds must be from 1 to 1000, and --workers from 1 to 256"
        );

        let mut tasks = self.suite.tasks(self.seeds, &self.only)?;
        let budget = self.budget.map(crate::study::check_budget).transpose()?;
        tasks
            .iter_mut()
            .for_each(|task| task.budget = budget.unwrap_or(task.budget));
        let prepared = Prepared {
            journal: Journal::open(&self.out)?,
            bench: self,
            tasks,
            usage: Mutex::default(),
        };
        let mut usage = Usage::default();
        prepared
            .jobs()
            .filter_map(|(task, method)| prepared.finished(task, method))
            .for_each(|run| usage += run.usage);
        Ok(Prepared {
            usage: usage.into(),
            ..prepared
        })
    }
}

impl Prepared {
    fn jobs(&self) -> impl Iterator<Item = (&Task, Method)> {
        self.tasks.iter().flat_map(|task| {
            let reference = (task.anchor.is_none() && !self.bench.methods.contains(&REFERENCE))
                .then_some(REFERENCE);
            self.bench
                .methods
                .iter()
                .copied()
                .chain(reference)
                .filter(|method| method.obstacle(task, &self.bench.ablation).is_none())
                .map(move |method| (task, method))
        })
    }

    /// Covers all that a run depends on, so that a changed setting never reuses an old run.
    fn key(&self, task: &Task, method: Method) -> String {
        let Bench {
            workers,
            agent,
            ablation,
            ..
        } = &self.bench;
        let uncapped = agent.clone().map(|agent| AgentSettings {
            token_cap: None,
            spend_cap: None,
            ..agent
        });
        let model = method.role().map(|_| json!([uncapped, ablation]));
        journal::digest(&json!([
            env!("CARGO_PKG_VERSION"),
            task.name,
            task.spec,
            task.origin,
            task.initial,
            task.budget,
            method.name(),
            workers,
            model
        ]))
    }

    fn finished(&self, task: &Task, method: Method) -> Option<Run> {
        self.journal.get(&self.key(task, method))
    }

    fn remaining(&self) -> Vec<(&Task, Method)> {
        self.jobs()
            .filter(|&(task, method)| self.finished(task, method).is_none())
            .collect()
    }

    /// How many runs are left, and about how many decisions a model will be asked for in them.
    pub fn outlook(&self) -> (usize, u64) {
        let opening = self
            .bench
            .agent
            .as_ref()
            .map_or(0, |agent| agent.charter().opening_size(1) as u64);
        (
            self.remaining().len(),
            self.remaining()
                .iter()
                .map(|(task, method)| method.decisions(task.budget, opening))
                .sum(),
        )
    }

    /// Does the remaining runs in parallel, and writes `results.json` and `report.html`.
    pub fn run(&self, on_run: &(dyn Fn() + Sync)) -> Result<Value> {
        let queue = Mutex::new(self.remaining().into_iter());
        let work = || -> Result<()> {
            let next = || queue.lock().expect("no panic under this lock").next();
            while let Some((task, method)) = next() {
                let run = simulation::simulate(&self.bench, task, method, &self.usage);
                // The others finish their runs, so that what was paid for is kept.
                let run = run.inspect_err(|_| while next().is_some() {})?;
                self.journal.add(self.key(task, method), run)?;
                on_run();
            }
            Ok(())
        };
        // Threads of its own: a run that waits for a model must not sit on one of the engine's.
        std::thread::scope(|scope| {
            let threads: Vec<_> = (0..rayon::current_num_threads())
                .map(|_| scope.spawn(work))
                .collect();
            threads.into_iter().try_for_each(|thread| {
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })?;
        let mut results = summary::summarize(self);
        let (data, page) = (
            self.bench.out.join("results.json"),
            self.bench.out.join("report.html"),
        );
        platform::write_durably(&data, format!("{results}\n").as_bytes(), true)?;
        report::save(
            &page,
            &report::page(
                include_str!("page.html"),
                &[include_str!("page.js")],
                &results,
            ),
        )?;
        results
            .as_object_mut()
            .expect("an object")
            .shift_remove("tasks");
        (results["json"], results["report"]) =
            (data.to_string_lossy().into(), page.to_string_lossy().into());
        Ok(results)
    }
}
