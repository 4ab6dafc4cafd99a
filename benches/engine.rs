//! Plays campaigns in memory for `benches/development`, with no study file and no process for each
//! call. It reads one request from each line of its input, and answers `ask` and `tuning` with one line.

use std::io::{BufRead, stdin};

use anyhow::{Context, Result};
use labloop::engine::{
    Constraints, Evidence, Fate, Fits, Metrics, Objectives, Strategy, Task, Tuning, propose,
};
use labloop::space::{Beliefs, Region, Space, Written};
use labloop::study::{Draft, RelatedTable, Spec, Study};
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Request {
    /// Prints the engine's own constants.
    Tuning,
    Create(Box<Campaign>),
    Ask,

    Tell {
        /// Counted from zero.
        trial: usize,
        /// `None` if the experiment failed.
        metrics: Option<Metrics>,
    },
}

#[derive(Deserialize)]
struct Campaign {
    space: Space,
    objectives: Objectives,
    constraints: Constraints,
    seed: u64,
    budget: u64,
    strategy: Strategy,
    tuning: Tuning,
    belief: Beliefs,
    start: Vec<Written>,
    related: Vec<RelatedTable>,
}

impl Campaign {
    fn task(self) -> Result<Task> {
        let spec = Spec {
            constraints: self.constraints,
            budget: Some(self.budget),
            strategy: self.strategy,
            belief: self.belief,
            start: self.start,
            ..Spec::new(self.space, self.objectives, self.seed)
        };
        let mut study = Study::new(String::new(), spec);
        for table in self.related {
            Draft::new(&mut study, 0).relate(table)?;
        }
        let mut task = study.task();
        task.settings.tuning = self.tuning;
        Ok(task)
    }
}

fn ask(task: &mut Task) -> Result<()> {
    let region = Region::whole(&task.space);
    let mut proposals = propose(task.clone(), &region, 1, &Fits::new)?;
    if let Some(fits) = proposals.fits {
        task.fits = fits;
    }
    let proposal = proposals.points.pop().context("the space is used up")?;
    println!("{}", serde_json::to_string(&proposal.config)?);
    task.start
        .retain(|partial| !proposal.config.agrees_with(partial));
    let point = task.space.encode(&proposal.config);
    task.evidence
        .push(Evidence::new(proposal.config, point, Fate::Pending));
    task.ordinal += 1;
    task.spent += 1;
    Ok(())
}

fn tell(row: &mut Evidence, metrics: Option<Metrics>) {
    match metrics {
        Some(metrics) => {
            row.fate = Fate::Finished;
            row.measured = metrics;
        }
        None => row.fate = Fate::Failed,
    }
}

fn main() -> Result<()> {
    const UNOPENED: &str = "`create` has to come first";
    let mut task = None;
    for line in stdin().lock().lines() {
        match serde_json::from_str(&line?)? {
            Request::Tuning => println!("{}", serde_json::to_string(&Tuning::default())?),
            Request::Create(campaign) => task = Some(campaign.task()?),
            Request::Ask => ask(task.as_mut().context(UNOPENED)?)?,

            Request::Tell { trial, metrics } => {
                let task = task.as_mut().context(UNOPENED)?;
                tell(&mut task.evidence[trial], metrics);
            }
        }
    }
    Ok(())
}
