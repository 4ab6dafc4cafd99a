//! Whatever turns settings into results. Each oracle obeys the scheduler's orders and sends reports,
//! and knows nothing of the study.

pub mod amqp;
mod command;
pub mod job;
mod lookup;
mod manual;
mod simulated;
mod slurm;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};

use crate::campaign::{Campaign, CommandSettings, OracleSettings, Span};
use crate::scheduler::{Order, Report};

use command::CommandOracle;
use lookup::Lookup;
use simulated::SimulatedOracle;

/// Takes reports from any thread.
pub type Reporter = Arc<dyn Fn(Report) + Send + Sync>;

pub trait Oracle: Send {
    /// Must return quickly, and must never start one attempt twice, however often it is told to.
    fn obey(&mut self, order: Order) -> Result<()>;

    /// Finishes sending what it was told to. Jobs go on running.
    fn close(&mut self) {}
}

/// Starts an oracle, given the study and the folder for its jobs.
pub type Starter =
    Box<dyn FnOnce(&crate::study::Study, &Path, Reporter) -> Result<Box<dyn Oracle>>>;

/// Checks all that can be checked before a study is created or changed.
pub fn prepare(campaign: &Campaign) -> Result<Starter> {
    Ok(match campaign.oracle.clone() {
        OracleSettings::Command(settings) => {
            let runner = job::Runner::new(settings.launch(), &campaign.folder, campaign.secrets())?;
            Box::new(move |_, jobs, reporter| {
                Ok(Box::new(CommandOracle::new(runner, jobs, reporter)))
            })
        }
        OracleSettings::Simulator(settings) => {
            simulated(settings.delay.0, simulated::simulator(&settings))
        }
        OracleSettings::Manual(_) => {
            Box::new(|_, _, reporter| Ok(Box::new(manual::ManualOracle(reporter))))
        }
        OracleSettings::Slurm(settings) => {
            let (client, poll) = (
                slurm_client(campaign, &settings)?,
                settings.poll.unwrap_or(Span::seconds(10)),
            );
            Box::new(move |study, jobs, reporter| {
                let queue = slurm::Queue {
                    client,
                    poll: poll.0,
                    has_worked: study.setup_has_run(),
                };
                Ok(Box::new(slurm::SlurmOracle::start(queue, jobs, reporter)))
            })
        }
        OracleSettings::Amqp(settings) => {
            let broker = amqp::Broker::new(settings.url.as_deref())?;
            Box::new(move |study, _, reporter| {
                Ok(Box::new(amqp::AmqpOracle::start(
                    broker, &settings, study, reporter,
                )))
            })
        }
        OracleSettings::Table(settings) => {
            let lookup = Lookup::read(&campaign.folder.join(&settings.file), &campaign.spec);
            let lookup =
                lookup.with_context(|| format!("`oracle.file` {}", settings.file.display()))?;
            simulated(
                settings.delay.0,
                Arc::new(move |config, rng| lookup.measure(config, rng)),
            )
        }
    })
}

fn simulated(delay: std::time::Duration, experiment: simulated::Experiment) -> Starter {
    Box::new(move |study, _, reporter| {
        Ok(Box::new(SimulatedOracle::new(
            experiment,
            delay,
            study.spec.seed,
            reporter,
        )))
    })
}

pub fn slurm_client(campaign: &Campaign, settings: &CommandSettings) -> Result<slurm::Client> {
    let runner = job::Runner::new(settings.launch(), &campaign.folder, campaign.secrets())?;
    Ok(slurm::Client::new(
        runner.queued(),
        settings.options.clone().unwrap_or_default(),
    ))
}
