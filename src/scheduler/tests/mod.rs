//! A seeded lab on a virtual clock, whose orchestrator can be made to crash around any commit.

mod agent;
mod instruments;
mod jobs;
mod workers;

use std::collections::VecDeque;

use serde_json::{from_value, json};

use super::*;
use crate::engine::{Acqf, Fits};
use crate::study::{Charter, Event, Role, Source, Spec};
use agent::Agent;
use instruments::Instruments;

const BUDGET: u64 = 9;
const SLOTS: usize = 3;
const TURN_DEADLINE: Duration = Duration::from_secs(4);
/// In virtual seconds. A campaign takes about a hundred.
const STUCK: u64 = 2000;

#[derive(Clone, Copy, Debug)]
struct Scenario {
    seed: u64,
    repeatable: bool,
    has_workers: bool,
    has_agent: bool,
}

/// What stands between the orchestrator and the instruments, and outlives it.
trait Oracle {
    fn slots(&self) -> Slots;
    /// What a new orchestrator hears first.
    fn reconnect(&mut self) -> Option<Report>;
    fn obey(&mut self, order: Order, instruments: &mut Instruments) -> Option<Report>;
    /// What it reports each second.
    fn tick(&mut self, instruments: &mut Instruments) -> Vec<Report>;
    /// Whether it has an outcome that the study has yet to store.
    fn holds_a_result(&self) -> bool;
}

fn fold(has_agent: bool, log: &[Event]) -> Study {
    let space = from_value(json!({"x": {"kind": "range", "lower": 0, "upper": 1}})).unwrap();
    let mut spec = Spec::new(space, from_value(json!({"y": "min"})).unwrap(), 1);
    spec.budget = Some(BUDGET);
    spec.acqf = Some(Acqf::Sobol);
    spec.agent = has_agent.then_some(Charter {
        role: Role::Full,
        opening: None,
        may_stop: false,
        token_cap: u64::MAX,
        spend_cap: None,
    });
    let mut study = Study::new("study".into(), spec);
    for event in log {
        study.apply(0, event.clone()).unwrap();
    }
    study
}

struct Crash;

struct World {
    scenario: Scenario,
    instruments: Instruments,
    oracle: Box<dyn Oracle>,
    log: Vec<Event>,
    /// The points at which it could have crashed so far: before each commit and each effect.
    points: usize,
    crash_at: usize,
}

impl World {
    /// Runs a campaign to its end, with a crash at one point, and audits it.
    fn simulate(scenario: Scenario, crash_at: usize) -> Self {
        let mut world = Self {
            scenario,
            instruments: Instruments::new(scenario.seed),
            oracle: match scenario.has_workers {
                true => Box::new(workers::Fleet::new(scenario.seed)),
                false => Box::new(jobs::Folders::default()),
            },
            log: Vec::new(),
            points: 0,
            crash_at,
        };
        if world.orchestrate(0).is_err() {
            world.instruments.now += scenario.seed % 7;
            assert!(world.orchestrate(1).is_ok());
        }
        world.instruments.audit(&world.study(), scenario);
        world
    }

    fn study(&self) -> Study {
        fold(self.scenario.has_agent, &self.log)
    }

    fn survive(&mut self) -> Result<(), Crash> {
        self.points += 1;
        (self.points != self.crash_at).then_some(()).ok_or(Crash)
    }

    fn commit<T>(
        &mut self,
        study: &mut Study,
        change: impl FnOnce(&mut Draft) -> T,
    ) -> Result<T, Crash> {
        let mut draft = Draft::new(study, 0);
        let outcome = change(&mut draft);
        let events = draft.into_events();
        if !events.is_empty() {
            self.survive()?;
        }
        self.log.extend(events);
        assert!(study.spent() <= BUDGET, "{:?}", self.scenario);
        Ok(outcome)
    }

    /// One life of the orchestrator, with which its agent's turn dies.
    fn orchestrate(&mut self, life: u64) -> Result<(), Crash> {
        let mut study = self.study();
        let policy = Policy {
            slots: self.oracle.slots(),
            repeatable: self.scenario.repeatable,
            deadline: TURN_DEADLINE,
            checks_setup: true,
        };
        let mut scheduler = Scheduler::new(policy, life);
        let mut agent = Agent::new(self.scenario.seed, life);
        let mut inbox = VecDeque::from_iter(self.oracle.reconnect().map(Input::Report));
        loop {
            if inbox.is_empty() {
                self.instruments.now += 1;
                assert!(self.instruments.now < STUCK, "{:?} is stuck", self.scenario);
                let reports = self.oracle.tick(&mut self.instruments);
                inbox.extend(reports.into_iter().map(Input::Report));
                inbox.extend(self.commit(&mut study, |draft| agent.tick(draft))?);
            }
            let now = Duration::from_secs(self.instruments.now);
            let inputs = Vec::from_iter(inbox.pop_front());
            for effect in self.commit(&mut study, |draft| scheduler.step(draft, inputs, now))? {
                match effect {
                    // The worker of a trial in doubt delivers to the next `run`, which this stands for.
                    Effect::Finish(_) if self.oracle.holds_a_result() => {}
                    Effect::Finish(end) => {
                        self.survive()?;
                        assert_eq!((end, &study), (End::BudgetSpent, &self.study()));
                        return Ok(());
                    }
                    Effect::Order(order) => {
                        self.survive()?;
                        let report = self.oracle.obey(order, &mut self.instruments);
                        inbox.extend(report.map(Input::Report));
                    }
                    Effect::Ask(question) => {
                        self.survive()?;
                        let proposals = question.clone().snapshot(&study).answer(&Fits::new);
                        inbox.push_back(Input::Answer(question, Ok(proposals.unwrap())));
                    }
                    Effect::Wake(turn) => {
                        self.survive()?;
                        agent.wake(turn);
                    }
                }
            }
        }
    }
}

/// Crashes each campaign at each of its points in turn. Gives the logs of those without a crash.
fn crash_everywhere(seeds: u64, has_workers: bool, has_agent: bool) -> Vec<Event> {
    let mut logs = Vec::new();
    for seed in 0..seeds {
        let scenario = Scenario {
            seed,
            repeatable: seed % 2 == 0,
            has_workers,
            has_agent,
        };
        let undisturbed = World::simulate(scenario, 0);
        assert!(undisturbed.points > 50);
        for crash_at in 1..=undisturbed.points {
            World::simulate(scenario, crash_at);
        }
        logs.extend(undisturbed.log);
    }
    logs
}

fn opened_by(log: &[Event], source: Source) -> usize {
    let is_its =
        |event: &&Event| matches!(event, Event::Opened(opening) if opening.source == source);
    log.iter().filter(is_its).count()
}

#[test]
fn a_crash_at_any_point_loses_no_result_repeats_no_experiment_and_keeps_the_budget() {
    let log = crash_everywhere(12, false, false);
    assert_eq!(opened_by(&log, Source::Engine) as u64, 12 * BUDGET);
}

#[test]
fn nor_does_one_among_workers_that_come_and_go() {
    let log = crash_everywhere(8, true, false);
    assert!(
        log.iter()
            .any(|event| matches!(event, Event::Doubted { .. }))
    );
    assert!(
        log.iter()
            .any(|event| matches!(event, Event::Recovered { .. }))
    );
}

#[test]
fn nor_does_one_in_the_turns_of_an_agent_that_is_slow_fails_and_hangs() {
    for has_workers in [false, true] {
        let log = crash_everywhere(4, has_workers, true);
        assert!(opened_by(&log, Source::Agent) > 0 && opened_by(&log, Source::Engine) > 0);
    }
}

#[test]
fn a_failed_model_is_logged_and_the_slot_is_filled_without_it() {
    let mut study = fold(false, &[]);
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
