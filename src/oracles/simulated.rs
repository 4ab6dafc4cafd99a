//! An oracle inside this process, for experiments that are pure functions of the seed and the trial.
//!
//! After a crash such a job is simply computed again, to the same result, so it is never in doubt.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use anyhow::Result;

use super::{Oracle, Reporter};
use crate::campaign::SimulatorSettings;
use crate::engine::random::{Generator, generator};
use crate::problems::uneven;
use crate::scheduler::{Order, Report};
use crate::space::{Written, listed};
use crate::study::{AttemptId, Ending, Outcome};

pub type Experiment = Arc<dyn Fn(&Written, &mut Generator) -> Ending + Send + Sync>;

pub fn simulator(settings: &SimulatorSettings) -> Experiment {
    let (simulator, noise) = (
        settings.name,
        settings.noise.unwrap_or(settings.name.default_noise()),
    );
    Arc::new(
        move |config, rng| match simulator.measure(config, noise, rng) {
            metrics if metrics.values().all(|value| value.is_finite()) => {
                Ending::Measured { metrics }
            }
            _ => Ending::CannotStart {
                reason: format!(
                    "the `{simulator}` simulator needs {}",
                    listed(simulator.space().names())
                ),
            },
        },
    )
}

pub struct SimulatedOracle {
    experiment: Experiment,
    delay: Duration,
    seed: u64,
    reporter: Reporter,
    /// Sending aborts the job.
    running: HashMap<AttemptId, mpsc::Sender<()>>,
}

impl SimulatedOracle {
    pub fn new(experiment: Experiment, delay: Duration, seed: u64, reporter: Reporter) -> Self {
        Self {
            experiment,
            delay,
            seed,
            reporter,
            running: HashMap::new(),
        }
    }
}

impl Oracle for SimulatedOracle {
    fn obey(&mut self, order: Order) -> Result<()> {
        match (self.running.get(&order.job().attempt), order) {
            (_, Order::Stored(job)) => drop(self.running.remove(&job.attempt)),
            (Some(abort), Order::Abort(_)) => drop(abort.send(())),
            (Some(_), _) | (None, Order::Recall(_)) => {}
            (None, Order::Offer(job)) => (self.reporter)(Report::ready(&job)),
            (None, Order::Abort(job)) => (self.reporter)(Report::ended(&job, Ending::Withdrawn)),
            (None, Order::Start(job)) => {
                // The engine draws from the seed itself, so the noise takes its complement.
                let mut rng = generator(!self.seed, job.trial as u64);
                let (ending, time) = (
                    (self.experiment)(&job.config, &mut rng),
                    self.delay.mul_f64(uneven(&mut rng)),
                );
                let ((abort, aborted), reporter) = (mpsc::channel(), self.reporter.clone());
                self.running.insert(job.attempt.clone(), abort);
                std::thread::spawn(move || {
                    let outcome = match aborted.recv_timeout(time) {
                        Ok(()) => Ending::Aborted.into(),
                        Err(_) => Outcome {
                            seconds: time.as_secs_f64(),
                            ..ending.into()
                        },
                    };
                    reporter(Report::ended(&job, outcome));
                });
            }
        }
        Ok(())
    }
}
