//! A seeded lab on a virtual clock, whose orchestrator can be made to crash around any commit.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use rand::RngExt;
use serde_json::{from_value, json};

use super::*;
use crate::engine::{Acqf, Fits, Metrics};
use crate::study::{Ending, Event, Job, Outcome, Spec, Status, Study};

const BUDGET: u64 = 9;

/// What outlives an orchestrator: the jobs' folders and the instruments' own records.
#[derive(Default)]
struct Lab {
    offered: BTreeSet<AttemptId>,
    /// When each started job ends, and how.
    jobs: BTreeMap<AttemptId, (Job, u64, Outcome)>,
    /// The jobs that the current orchestrator hears of.
    watched: BTreeSet<AttemptId>,
}

impl Lab {
    fn obey(&mut self, order: Order, seed: u64, now: u64) -> Option<Report> {
        let job = order.job().clone();
        match order {
            Order::Stored(_) | Order::Recall(_) => return None,
            _ if self.jobs.contains_key(&job.attempt) => {}
            Order::Offer(_) => {
                let is_new = self.offered.insert(job.attempt.clone());
                assert!(
                    !(is_new && job.confirmed),
                    "confirmed before it was offered"
                );
                return Some(Report::ready(&job));
            }
            Order::Abort(_) => return Some(Report::ended(&job, Ending::Withdrawn)),
            Order::Start(_) => {
                let clash = self
                    .jobs
                    .values()
                    .any(|(other, end, _)| other.slot == job.slot && *end > now);
                assert!(!clash, "two jobs on slot {}", job.slot);
                let mut rng = crate::engine::random::generator(seed, self.jobs.len() as u64);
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
                self.jobs.insert(
                    job.attempt.clone(),
                    (job.clone(), now + rng.random_range(1..9), ending.into()),
                );
            }
        }
        self.watched.insert(job.attempt);
        None
    }

    fn finished(&mut self, now: u64) -> Vec<Report> {
        let due = self.watched.extract_if(.., |id| self.jobs[id].1 <= now);
        due.map(|id| Report::ended(&self.jobs[&id].0, self.jobs[&id].2.clone()))
            .collect()
    }
}

fn fold(log: &[Event]) -> Study {
    let space = from_value(json!({"x": {"kind": "range", "lower": 0, "upper": 1}})).unwrap();
    let mut spec = Spec::new(space, from_value(json!({"y": "min"})).unwrap(), 1);
    (spec.budget, spec.acqf) = (Some(BUDGET), Some(Acqf::Sobol));
    let mut study = Study::new("study".into(), spec);
    log.iter()
        .for_each(|event| study.apply(0, event.clone()).unwrap());
    study
}

/// Runs to the end, crashing at the `crash`th of the points where it can: before each commit,
/// and before each effect. Returns how many such points there were.
fn simulate(seed: u64, repeatable: bool, crash: usize) -> usize {
    let (mut lab, mut log, mut points, mut now) = (Lab::default(), Vec::new(), 0, 0);
    let mut survives = || {
        points += 1;
        points != crash
    };
    'restart: for life in 0.. {
        let (mut study, mut inbox) = (fold(&log), VecDeque::new());
        let mut scheduler = Scheduler::new(
            Policy {
                slots: Slots::Fixed(3),
                repeatable,
                deadline: Duration::ZERO,
                checks_setup: true,
            },
            life,
        );
        lab.watched.clear();
        loop {
            now += u64::from(inbox.is_empty());
            assert!(now < 1000, "the campaign is stuck");
            // Every result is delivered twice.
            inbox.extend(
                lab.finished(now)
                    .into_iter()
                    .flat_map(|report| [report.clone(), report])
                    .map(Input::Report),
            );
            let mut draft = Draft::new(&mut study, 0);
            let effects = scheduler.step(
                &mut draft,
                inbox.pop_front().into_iter().collect(),
                Duration::from_secs(now),
            );
            let events = draft.into_events();
            if !events.is_empty() && !survives() {
                continue 'restart;
            }
            log.extend(events);
            assert!(study.spent() <= BUDGET);
            for effect in effects {
                if !survives() {
                    now += seed % 7;
                    continue 'restart;
                }
                match effect {
                    Effect::Order(order) => {
                        inbox.extend(lab.obey(order, seed, now).map(Input::Report))
                    }
                    Effect::Ask(question) => {
                        let proposals = question.clone().snapshot(&study).answer(&Fits::new);
                        inbox.push_back(Input::Answer(question, Ok(proposals.unwrap())));
                    }
                    Effect::Wake(_) => unreachable!("there is no agent"),
                    Effect::Finish(end) => {
                        assert_eq!((end, &study), (End::BudgetSpent, &fold(&log)));
                        break 'restart;
                    }
                }
            }
        }
    }
    audit(&fold(&log), &lab, repeatable);
    points
}

fn audit(study: &Study, lab: &Lab, repeatable: bool) {
    assert_eq!((study.trials.len() as u64, study.spent()), (BUDGET, BUDGET));
    for trial in &study.trials {
        let runs: Vec<&Ending> = lab
            .jobs
            .values()
            .filter(|run| run.0.trial == trial.id)
            .map(|run| &run.2.ending)
            .collect();
        let results: Vec<_> = runs
            .iter()
            .filter(|run| matches!(run, Ending::Measured { .. } | Ending::Failed { .. }))
            .collect();
        assert!(
            (1..=if repeatable { 3 } else { 1 }).contains(&runs.len()) && results.len() <= 1,
            "{runs:?}"
        );
        match results.first() {
            Some(Ending::Measured { metrics }) => {
                assert_eq!((trial.status, &trial.metrics), (Status::Observed, metrics))
            }
            Some(_) => assert_eq!(trial.status, Status::Failed),
            None if repeatable => assert_eq!((trial.status, runs.len()), (Status::Lost, 3)),
            None => assert_eq!(
                trial.status,
                if *runs[0] == Ending::Vanished {
                    Status::InDoubt
                } else {
                    Status::Lost
                }
            ),
        }
        assert!(trial.kept_aside.is_empty());
    }
}

#[test]
fn a_crash_at_any_point_loses_no_result_repeats_no_experiment_and_keeps_the_budget() {
    for (seed, repeatable) in (0..12).map(|seed| (seed, seed % 2 == 0)) {
        let points = simulate(seed, repeatable, 0);
        assert!(points > 50);
        for crash in 1..=points {
            simulate(seed, repeatable, crash);
        }
    }
}

#[test]
fn a_failed_model_is_logged_and_the_slot_is_filled_without_it() {
    let mut study = fold(&[]);
    let mut draft = Draft::new(&mut study, 0);
    let mut scheduler = Scheduler::new(
        Policy {
            slots: Slots::Fixed(1),
            repeatable: false,
            deadline: Duration::ZERO,
            checks_setup: true,
        },
        0,
    );
    let Some(Effect::Ask(question)) = scheduler.step(&mut draft, vec![], Duration::ZERO).pop()
    else {
        panic!("no question")
    };
    let effects = scheduler.step(
        &mut draft,
        vec![Input::Answer(question, Err("a panic".into()))],
        Duration::ZERO,
    );
    assert!(matches!(
        effects[..],
        [Effect::Ask(Question {
            modelless: true,
            ..
        })]
    ));
    assert!(
        matches!(&draft.into_events()[..], [Event::Noted { note }] if note.contains("a panic"))
    );
}
