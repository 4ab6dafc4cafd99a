//! What really ran, by the instruments' own records, and the study's audit against them.

use std::collections::BTreeMap;

use rand::RngExt;

use super::{BUDGET, Scenario};
use crate::engine::{Metrics, random::generator};
use crate::study::{AttemptId, Ending, Job, Status, Study, Trial};

const MOST_STARTS: usize = 3;

pub struct Instruments {
    seed: u64,
    /// The virtual clock, in seconds.
    pub now: u64,
    runs: BTreeMap<AttemptId, Run>,
}

struct Run {
    job: Job,
    ends_at: u64,
    ending: Ending,
}

impl Instruments {
    pub fn new(seed: u64) -> Self {
        Self {
            seed,
            now: 0,
            runs: BTreeMap::new(),
        }
    }

    pub fn has_started(&self, job: &Job) -> bool {
        self.runs.contains_key(&job.attempt)
    }

    pub fn start(&mut self, job: Job) {
        let is_in_the_way = |run: &Run| run.job.slot == job.slot && run.ends_at > self.now;
        assert!(
            !self.runs.values().any(is_in_the_way),
            "two jobs on slot {}",
            job.slot
        );
        let mut rng = generator(self.seed, self.runs.len() as u64);
        let ending = match rng.random_range(0..10) {
            0 => Ending::failed(format!("clog {}", char::from(b'a' + job.trial as u8))),
            1 => Ending::Vanished,
            2 => Ending::Interrupted {
                reason: "pre-empted".into(),
            },
            _ => Ending::Measured {
                metrics: Metrics::from([("y".into(), rng.random())]),
            },
        };
        let ends_at = self.now + rng.random_range(1..9);
        self.runs.insert(
            job.attempt.clone(),
            Run {
                job,
                ends_at,
                ending,
            },
        );
    }

    pub fn ending(&self, job: &Job) -> Option<Ending> {
        let run = self.runs.get(&job.attempt)?;
        (run.ends_at <= self.now).then(|| run.ending.clone())
    }

    pub fn audit(&self, study: &Study, scenario: Scenario) {
        assert_eq!((study.trials.len() as u64, study.spent()), (BUDGET, BUDGET));
        for trial in &study.trials {
            let runs = self.runs.values().filter(|run| run.job.trial == trial.id);
            let endings: Vec<&Ending> = runs.map(|run| &run.ending).collect();
            let allowed = if scenario.repeatable { MOST_STARTS } else { 1 };
            assert!(
                (1..=allowed).contains(&endings.len()),
                "{scenario:?}: {trial:?}"
            );
            if scenario.repeatable && scenario.has_workers {
                audit_rivals(trial, &endings);
            } else {
                audit_sole_result(trial, &endings, scenario.repeatable);
            }
        }
    }
}

/// A silent worker's trial is run again elsewhere, and both may come back with a result.
fn audit_rivals(trial: &Trial, endings: &[&Ending]) {
    for ending in endings {
        if let Ending::Measured { metrics } = ending {
            assert!(trial.all_metrics().any(|held| held == metrics), "{trial:?}");
        }
    }
    assert!(!trial.is_open(), "{trial:?}");
}

fn audit_sole_result(trial: &Trial, endings: &[&Ending], repeatable: bool) {
    let is_result =
        |ending: &&&Ending| matches!(ending, Ending::Measured { .. } | Ending::Failed { .. });
    let results: Vec<_> = endings.iter().filter(is_result).collect();
    match results[..] {
        [Ending::Measured { metrics }] => {
            assert_eq!((trial.status, &trial.metrics), (Status::Observed, metrics))
        }
        [_] => assert_eq!(trial.status, Status::Failed),
        [] if repeatable => assert_eq!((trial.status, endings.len()), (Status::Lost, MOST_STARTS)),
        [] if *endings[0] == Ending::Vanished => assert_eq!(trial.status, Status::InDoubt),
        [] => assert_eq!(trial.status, Status::Lost),
        _ => panic!("trial {} was run again after its result", trial.id),
    }
    assert!(trial.kept_aside.is_empty());
}
