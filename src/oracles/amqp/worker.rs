//! The instrument's end: holds assignments in a spool, and runs them on a local oracle.
//!
//! The spool has `held/ATTEMPT.json` from an offer until its result is stored, and `jobs/`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::sync::{mpsc, oneshot};

use super::broker::Broker;
use super::link::{Action, Happening, Link, Peer};
use super::wire::{self, Directive, FromWorker, Queues, State, Ticket, ToWorker};
use crate::campaign::{Label, Launch, SimulatorSettings, Span};
use crate::oracles::command::CommandOracle;
use crate::oracles::job::{Call, FunctionOracle, Runner};
use crate::oracles::simulated::{SimulatedOracle, simulator};
use crate::oracles::{Oracle, Reporter};
use crate::platform;
use crate::scheduler::{Order, Report};
use crate::study::{AttemptId, Job, Outcome, Progress};

/// How long after a `ready` its `start` is still fresh.
const START_WINDOW_MILLIS: u64 = 30_000;

pub enum Instrument {
    Command(Launch),
    Simulator(SimulatorSettings),
    /// Whoever receives the calls runs them, one at a time.
    Function(std::sync::mpsc::Sender<Call>),
}

pub struct Worker {
    pub broker: Broker,
    pub lab: Label,
    pub name: Label,
    pub group: Option<Label>,
    pub spool: PathBuf,
    pub instrument: Instrument,
    pub heartbeat: Duration,
}

impl Worker {
    fn simulator(&self) -> Option<String> {
        match &self.instrument {
            Instrument::Simulator(settings) => Some(settings.name.to_string()),
            Instrument::Command(_) | Instrument::Function(_) => None,
        }
    }
    /// Serves until `close` fires. A running job goes on, and the next start picks it up.
    pub fn serve(mut self, close: oneshot::Receiver<()>) -> Result<()> {
        ensure!(
            self.heartbeat >= Duration::from_millis(10),
            "--heartbeat must be at least 10ms"
        );
        self.spool = std::path::absolute(&self.spool)?;
        let lock = std::fs::create_dir_all(self.spool.join("held"))
            .and_then(|()| platform::try_exclusive(&self.spool.join("lock")));
        let lock =
            lock.with_context(|| format!("cannot use the spool {}", self.spool.display()))?;
        let _lock = lock.with_context(|| {
            format!(
                "another worker is using the spool {}; give each its own",
                self.spool.display()
            )
        })?;
        let queues = Queues(self.lab.clone());
        let link = Link {
            broker: self.broker.clone(),
            inboxes: vec![queues.worker(&self.name)],
            taken: format!(
                "another worker named `{}` is connected to lab `{}`; stop it, or choose another --name",
                self.name, self.lab
            ),
            queues: queues.clone(),
            tick: self.heartbeat,
        };
        let (reports, inbox) = mpsc::unbounded_channel();
        let runner = match &self.instrument {
            Instrument::Command(launch) => Some(Runner::new(
                launch.clone(),
                &std::env::current_dir()?,
                Vec::new(),
            )?),
            Instrument::Simulator(_) | Instrument::Function(_) => None,
        };
        let reporter = Arc::new(move |report| drop(reports.send(report)));
        let mut peer = Serving {
            worker: self,
            runner,
            queues,
            reporter,
            held: BTreeMap::new(),
            session: 0,
        };
        for entry in std::fs::read_dir(peer.worker.spool.join("held"))? {
            let path = entry?.path();
            if path
                .extension()
                .is_some_and(|extension| extension == "json")
            {
                peer.take(
                    wire::decode(&std::fs::read(&path)?)
                        .with_context(|| format!("{} is damaged", path.display()))?,
                )?;
            }
        }
        link.serve(&mut peer, inbox, close)
    }
}

struct Serving {
    worker: Worker,
    runner: Option<Runner>,
    queues: Queues,
    reporter: Reporter,
    held: BTreeMap<AttemptId, Assignment>,
    /// Changes with each connection, which voids every start that was sent before.
    session: u64,
}

struct Assignment {
    ticket: Ticket,
    job: Job,
    oracle: Box<dyn Oracle>,
    stage: Stage,
    progress: Option<Box<Progress>>,
}

enum Stage {
    Ready,
    Running,
    Ended(Outcome),
}

impl Peer for Serving {
    type Local = Report;

    fn handle(&mut self, happening: Happening<Report>) -> Result<Vec<Action>> {
        Ok(match happening {
            Happening::Linked => {
                tracing::info!(
                    "{} is connected to lab {}",
                    self.worker.name,
                    self.worker.lab
                );
                self.session = rand::random();
                self.held
                    .values()
                    .filter_map(|assignment| self.result(assignment))
                    .collect()
            }
            Happening::Unlinked(cause) => {
                tracing::warn!("{cause}");
                Vec::new()
            }
            Happening::Unblocked => {
                tracing::info!("the broker takes messages again");
                Vec::new()
            }
            Happening::Tick => self.heartbeat(),
            Happening::Closing => {
                Vec::from_iter(self.held.is_empty().then(|| self.announce(State::Leaving)))
            }
            Happening::Local(report) => self.hear(report)?,
            Happening::Delivered(delivery) => {
                let mut actions = match wire::decode(&delivery.body) {
                    Ok(message) => self.obey(message)?,
                    Err(error) => {
                        tracing::warn!(
                            "set a message aside in {}: {error:#}",
                            self.queues.rejected()
                        );
                        vec![Action::Publish {
                            queue: self.queues.rejected(),
                            body: delivery.body,
                            lifetime: None,
                        }]
                    }
                };
                // An offer is in the spool by now, so no ack is held through an experiment.
                actions.push(Action::Ack(delivery.tag));
                actions
            }
        })
    }
}

impl Serving {
    /// Whether every job that it holds has released the instrument.
    fn is_free(&self) -> bool {
        self.held.values().all(|assignment| {
            assignment
                .progress
                .as_ref()
                .is_some_and(|progress| progress.released)
        })
    }

    fn held_file(&self, attempt: &str) -> PathBuf {
        self.worker
            .spool
            .join("held")
            .join(format!("{attempt}.json"))
    }

    fn take(&mut self, ToWorker { ticket, directive }: ToWorker) -> Result<()> {
        let Directive::Offer {
            config,
            inactive,
            confirmed,
            timeout_seconds,
            objective,
            simulator: meant_for,
        } = directive
        else {
            return Ok(());
        };
        ensure!(
            meant_for == self.worker.simulator(),
            "the spool {} holds trial {} of another kind of instrument; give a simulator a spool of its own",
            self.worker.spool.display(),
            ticket.trial
        );
        let (study, attempt, slot) = (
            ticket.study.to_string(),
            ticket.attempt.to_string(),
            self.worker.name.to_string(),
        );
        let job = Job {
            study,
            trial: ticket.trial,
            attempt,
            slot,
            config,
            inactive,
            confirmed,
            objective,
            simulator: meant_for,
        };
        let reporter = self.reporter.clone();
        let timeout = timeout_seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let jobs = self.worker.spool.join("jobs");
        let mut oracle: Box<dyn Oracle> = match (&self.worker.instrument, &self.runner) {
            (Instrument::Simulator(settings), _) => Box::new(SimulatedOracle::new(
                simulator(settings),
                settings.delay.0,
                0,
                reporter,
            )),
            (Instrument::Function(calls), _) => {
                Box::new(FunctionOracle::new(calls.clone(), &jobs, timeout, reporter))
            }
            (Instrument::Command(_), runner) => {
                let runner = runner.clone().context("a command has a runner")?;
                Box::new(CommandOracle::new(
                    runner.with_timeout(timeout.map(Span)),
                    &jobs,
                    reporter,
                ))
            }
        };
        oracle.obey(Order::Offer(job.clone()))?;
        self.held.insert(
            job.attempt.clone(),
            Assignment {
                ticket,
                job,
                oracle,
                stage: Stage::Running,
                progress: None,
            },
        );
        Ok(())
    }

    fn obey(&mut self, message: ToWorker) -> Result<Vec<Action>> {
        let (attempt, session) = (message.ticket.attempt.to_string(), self.session);
        let file = self.held_file(&attempt);
        let is_free = self.is_free();
        match (self.held.get_mut(&attempt), &message.directive) {
            // An offer that waited in the queue may be for another kind of worker of this name.
            (None, Directive::Offer { simulator, .. })
                if is_free && *simulator == self.worker.simulator() =>
            {
                platform::write_durably(&file, &wire::encode(&message), true)
                    .context("cannot write to the spool")?;
                self.take(message)?;
            }
            (
                Some(
                    assignment @ Assignment {
                        stage: Stage::Ready,
                        ..
                    },
                ),
                Directive::Start { token },
            ) if is_fresh(token, session) => {
                tracing::info!("trial {} starts", assignment.job.trial);
                assignment.stage = Stage::Running;
                assignment
                    .oracle
                    .obey(Order::Start(assignment.job.clone()))?;
            }
            (
                Some(
                    assignment @ Assignment {
                        stage: Stage::Ready | Stage::Running,
                        ..
                    },
                ),
                Directive::Abort,
            ) => {
                assignment.stage = Stage::Running;
                assignment
                    .oracle
                    .obey(Order::Abort(assignment.job.clone()))?;
            }
            (
                Some(Assignment {
                    stage: Stage::Ended(_),
                    ..
                }),
                Directive::Stored,
            ) => {
                std::fs::remove_file(file).context("cannot write to the spool")?;
                self.held.remove(&attempt);
                return Ok(self.heartbeat());
            }
            (Some(_), Directive::Offer { .. }) => return Ok(self.heartbeat()),
            _ => {}
        }
        Ok(Vec::new())
    }

    fn hear(&mut self, report: Report) -> Result<Vec<Action>> {
        let (attempt, stage) = match report {
            Report::Ready { attempt, .. } => (attempt, Stage::Ready),
            Report::Ended {
                trial,
                attempt,
                outcome,
            } => {
                tracing::info!("trial {trial} ended: {}", serde_json::json!(outcome));
                (attempt, Stage::Ended(outcome))
            }
            Report::Running {
                attempt, progress, ..
            } => {
                self.held
                    .entry(attempt)
                    .and_modify(|assignment| assignment.progress = progress);
                return Ok(self.heartbeat());
            }
            Report::Broken(cause) => anyhow::bail!(cause),
            _ => return Ok(Vec::new()),
        };
        let Some(assignment) = self.held.get_mut(&attempt) else {
            return Ok(Vec::new());
        };
        assignment.stage = stage;
        let assignment = &self.held[&attempt];
        Ok(vec![
            self.result(assignment)
                .unwrap_or_else(|| self.announce(self.state(assignment))),
        ])
    }

    fn state(&self, assignment: &Assignment) -> State {
        let ticket = assignment.ticket.clone();
        match &assignment.stage {
            Stage::Ready => State::Ready {
                ticket,
                token: format!("{} {}", self.session, platform::now()),
            },
            Stage::Running => State::Running {
                ticket,
                progress: assignment.progress.clone(),
            },
            Stage::Ended(outcome) => State::Ended {
                ticket,
                outcome: outcome.clone(),
            },
        }
    }

    fn heartbeat(&self) -> Vec<Action> {
        let states = self.held.values().map(|assignment| self.state(assignment));
        states
            .chain(self.is_free().then_some(State::Idle))
            .map(|state| self.announce(state))
            .collect()
    }

    fn publish(&self, queue: String, state: State, lifetime: Option<Duration>) -> Action {
        Action::Publish {
            queue,
            body: FromWorker {
                worker: self.worker.name.clone(),
                group: self.worker.group.clone(),
                simulator: self.worker.simulator().and_then(|name| name.parse().ok()),
                state,
            }
            .encode(),
            lifetime,
        }
    }

    fn announce(&self, state: State) -> Action {
        self.publish(
            self.queues.status(),
            state,
            Some((2 * self.worker.heartbeat).max(Duration::from_secs(2))),
        )
    }

    fn result(&self, assignment: &Assignment) -> Option<Action> {
        matches!(assignment.stage, Stage::Ended(_))
            .then(|| self.publish(self.queues.results(), self.state(assignment), None))
    }
}

/// The wall clock is used because it also counts the time that a machine sleeps.
fn is_fresh(token: &str, session: u64) -> bool {
    let issued = token
        .strip_prefix(&format!("{session} "))
        .and_then(|millis| millis.parse::<u64>().ok());
    issued.is_some_and(|issued| platform::now().abs_diff(issued) < START_WINDOW_MILLIS)
}
