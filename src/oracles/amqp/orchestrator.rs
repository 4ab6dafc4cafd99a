//! The campaign's end: turns orders into messages, and workers' messages into reports.

use std::collections::{HashMap, HashSet};
use std::thread::JoinHandle;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{mpsc, oneshot};

use super::broker::Broker;
use super::link::{Action, Delivery, Happening, Link, Peer};
use super::wire::{self, Directive, FromWorker, Queues, State, Ticket, ToWorker};
use crate::campaign::AmqpSettings;
use crate::oracles::{Oracle, Reporter};
use crate::scheduler::{Order, Report, Worker};
use crate::study::{AttemptId, Study, TrialId};

/// A faulty worker repeats itself for ever, and the log must not.
const MAX_NOTES: usize = 100;
/// An alarm at the broker silences every worker, so it is looked for this often within a `silence`.
const PROBES: u32 = 6;
const REJECTED_BYTES: usize = 64 << 10;

pub struct AmqpOracle {
    orders: mpsc::UnboundedSender<Order>,
    thread: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl AmqpOracle {
    pub fn start(
        broker: Broker,
        settings: &AmqpSettings,
        study: &Study,
        reporter: Reporter,
    ) -> Self {
        let queues = Queues(settings.lab.clone());
        let link = Link {
            broker,
            inboxes: vec![queues.results(), queues.status()],
            taken: format!(
                "another campaign is using lab `{}`; stop it, or choose another `oracle.lab`",
                settings.lab
            ),
            queues: queues.clone(),
            tick: (settings.silence() / PROBES)
                .clamp(Duration::from_millis(50), Duration::from_secs(5)),
        };
        let mut peer = Orchestrator {
            queues,
            study: study.id.clone(),
            simulator: study.simulator.clone(),
            timeout: settings.timeout.map(|timeout| timeout.0),
            attempts: study
                .attempts()
                .map(|(trial, attempt)| (attempt.id.clone(), (trial.id, attempt.slot.clone())))
                .collect(),
            tokens: HashMap::new(),
            unacked: Vec::new(),
            noted: HashSet::new(),
            reporter: reporter.clone(),
        };
        let ((orders, inbox), (close, closed)) = (mpsc::unbounded_channel(), oneshot::channel());
        let thread = std::thread::spawn(move || {
            if let Err(cause) = crate::platform::guarded(|| link.serve(&mut peer, inbox, closed)) {
                reporter(Report::Broken(cause));
            }
        });
        Self {
            orders,
            thread: Some((close, thread)),
        }
    }
}

impl Oracle for AmqpOracle {
    fn obey(&mut self, order: Order) -> Result<()> {
        // If the link has ended, it has said why.
        let _ = self.orders.send(order);
        Ok(())
    }

    fn close(&mut self) {
        if let Some((close, thread)) = self.thread.take() {
            let _ = close.send(());
            let _ = thread.join();
        }
    }
}

struct Orchestrator {
    queues: Queues,
    study: String,
    /// That of a dry run. A worker of another kind is not heard about any attempt.
    simulator: Option<String>,
    timeout: Option<Duration>,
    /// Each attempt's trial and worker. Nobody else's word about it counts.
    attempts: HashMap<AttemptId, (TrialId, String)>,
    tokens: HashMap<AttemptId, String>,
    /// Results are acknowledged only once they are in the study.
    unacked: Vec<(AttemptId, u64)>,
    noted: HashSet<String>,
    reporter: Reporter,
}

impl Peer for Orchestrator {
    type Local = Order;

    fn handle(&mut self, happening: Happening<Order>) -> Result<Vec<Action>> {
        match happening {
            Happening::Linked => {
                self.unacked.clear();
                (self.reporter)(Report::Linked);
            }
            Happening::Unlinked(cause) => (self.reporter)(Report::Unlinked(cause)),
            Happening::Delivered(delivery) => return Ok(self.receive(delivery)),
            Happening::Local(order) => return self.send(order),
            Happening::Unblocked => (self.reporter)(Report::Linked),
            Happening::Tick => return Ok(vec![Action::Probe]),
            Happening::Closing => {}
        }
        Ok(Vec::new())
    }
}

impl Orchestrator {
    fn direct(&self, worker: &str, ticket: Ticket, directive: Directive) -> Action {
        Action::Publish {
            queue: self.queues.worker(worker),
            body: wire::encode(&ToWorker { ticket, directive }),
            lifetime: None,
        }
    }

    fn send(&mut self, order: Order) -> Result<Vec<Action>> {
        let (job, mut actions) = (order.job(), Vec::new());
        let directive = match &order {
            Order::Offer(_) => {
                self.attempts
                    .insert(job.attempt.clone(), (job.trial, job.slot.clone()));
                self.simulator.clone_from(&job.simulator);
                let timeout_seconds = self.timeout.map(|timeout| timeout.as_secs_f64());
                Directive::Offer {
                    config: job.config.clone(),
                    inactive: job.inactive.clone(),
                    confirmed: job.confirmed,
                    timeout_seconds,
                    objective: job.objective.clone(),
                    simulator: job.simulator.clone(),
                }
            }
            Order::Start(_) => Directive::Start {
                token: self.tokens.get(&job.attempt).cloned().unwrap_or_default(),
            },
            Order::Abort(_) => Directive::Abort,
            // Nothing here waits in a queue.
            Order::Recall(_) => return Ok(actions),
            Order::Stored(_) => {
                self.tokens.remove(&job.attempt);
                let stored = self
                    .unacked
                    .iter()
                    .position(|(attempt, _)| *attempt == job.attempt);
                actions.extend(stored.map(|index| Action::Ack(self.unacked.remove(index).1)));
                Directive::Stored
            }
        };
        actions.push(self.direct(&job.slot, Ticket::of(job)?, directive));
        Ok(actions)
    }

    fn receive(&mut self, delivery: Delivery) -> Vec<Action> {
        let FromWorker {
            worker,
            group,
            simulator,
            state,
        } = match wire::decode(&delivery.body) {
            Ok(message) => message,
            Err(error) => return self.set_aside(delivery, format!("{error:#}"), None),
        };
        let simulator: Option<String> = simulator.map(Into::into);
        let is_of_our_kind = simulator == self.simulator;
        (self.reporter)(Report::Introduced {
            slot: worker.to_string(),
            worker: Worker {
                group: group.map(Into::into).unwrap_or_default(),
                simulator,
            },
        });
        let report = match state {
            State::Idle => Report::Idle {
                slot: worker.into(),
            },
            State::Leaving => Report::Left {
                slot: worker.into(),
            },
            State::Ready { ref ticket, .. }
            | State::Running { ref ticket, .. }
            | State::Ended { ref ticket, .. }
                if !self.is_ours(&worker, ticket) || !is_of_our_kind =>
            {
                let Ticket {
                    study,
                    trial,
                    attempt,
                } = ticket;
                let reason = format!(
                    "worker {worker} speaks of attempt {attempt} at trial {trial} of study {study}, which this study did not give it"
                );
                // That frees the worker. Its spool keeps any result for when the other study asks again.
                let reply = match state {
                    State::Ready { .. } => Some(Directive::Abort),
                    State::Ended { .. } => Some(Directive::Stored),
                    _ => None,
                };
                let reply = reply.map(|reply| self.direct(&worker, ticket.clone(), reply));
                return self.set_aside(delivery, reason, reply);
            }
            State::Ready {
                ticket: Ticket { trial, attempt, .. },
                token,
            } => {
                self.tokens.insert(attempt.to_string(), token);
                Report::Ready {
                    trial,
                    attempt: attempt.into(),
                }
            }
            State::Running { ticket, progress } => Report::Running {
                trial: ticket.trial,
                attempt: ticket.attempt.into(),
                queued: false,
                progress,
            },
            State::Ended { ticket, outcome } => {
                self.unacked
                    .push((ticket.attempt.to_string(), delivery.tag));
                (self.reporter)(Report::Ended {
                    trial: ticket.trial,
                    attempt: ticket.attempt.into(),
                    outcome,
                });
                return Vec::new();
            }
        };
        (self.reporter)(report);
        vec![Action::Ack(delivery.tag)]
    }

    fn is_ours(&self, worker: &str, ticket: &Ticket) -> bool {
        *ticket.study == self.study
            && self
                .attempts
                .get(&*ticket.attempt)
                .is_some_and(|(trial, slot)| *trial == ticket.trial && slot == worker)
    }

    fn set_aside(
        &mut self,
        mut delivery: Delivery,
        reason: String,
        reply: Option<Action>,
    ) -> Vec<Action> {
        let reason: String = reason.chars().take(400).collect();
        let is_news = self.noted.len() < MAX_NOTES && self.noted.insert(reason.clone());
        if is_news {
            (self.reporter)(Report::Note(format!(
                "set a message aside in {}: {reason}",
                self.queues.rejected()
            )));
        }
        delivery.body.truncate(REJECTED_BYTES);
        let is_worth_keeping = is_news || delivery.queue == self.queues.results();
        let copy = is_worth_keeping.then(|| Action::Publish {
            queue: self.queues.rejected(),
            body: delivery.body,
            lifetime: None,
        });
        copy.into_iter()
            .chain([Action::Ack(delivery.tag)])
            .chain(reply)
            .collect()
    }
}
