//! `labloop worker`: serves one instrument until it is told to end.

use std::path::PathBuf;

use anyhow::{Context, Result, anyhow};
use clap::Args;

use crate::campaign::{Label, Launch, Pattern, Patterns, SimulatorSettings, Span};
use crate::decode;
use crate::oracles::amqp::{Broker, Instrument, Worker};
use crate::platform;
use crate::problems::Simulator;

#[derive(Args)]
pub struct Arguments {
    /// The broker. Prefer LABLOOP_AMQP_URL, which keeps the password out of the process list
    #[arg(long, value_name = "URL")]
    amqp: Option<String>,
    /// The `lab` of the campaign's oracle
    #[arg(long, value_name = "NAME")]
    lab: Label,
    /// This instrument's name
    #[arg(long, value_name = "NAME")]
    name: Label,
    /// Where this worker keeps its jobs and results. It must survive a restart
    #[arg(long, value_name = "DIR")]
    spool: PathBuf,
    /// The instruments that have the campaign's shared settings in common with this one
    #[arg(long, value_name = "NAME")]
    group: Option<Label>,
    /// How long a job has to end after a polite signal
    #[arg(long, value_name = "TIME", default_value = "30s")]
    grace: Span,
    /// Makes the instrument safe after a job was killed. Split into words as a shell would
    #[arg(long, value_name = "COMMAND", conflicts_with = "simulator")]
    cleanup: Option<String>,
    /// Read the metrics from the command's text: by name, a regular expression with the number in brackets
    #[arg(long, value_name = "JSON", conflicts_with = "simulator")]
    metrics: Option<String>,
    /// The same for the step, which makes earlier matches intermediate values
    #[arg(long, value_name = "REGEX", requires = "metrics")]
    step: Option<Pattern>,
    /// How often to report. Keep it well below the campaign's `silence`
    #[arg(long, value_name = "TIME", default_value = "5s")]
    heartbeat: Span,
    /// Serve a built-in simulator in place of a command, for a dry run
    #[arg(long, value_name = "NAME", conflicts_with = "command", value_parser = |name: &str| Simulator::try_from(name.to_string()))]
    simulator: Option<Simulator>,
    /// The simulator's typical run time
    #[arg(long, value_name = "TIME", default_value = "1s")]
    delay: Span,
    /// The experiment, after `--`
    #[arg(last = true, required_unless_present = "simulator")]
    command: Vec<String>,
}

pub fn serve(arguments: Arguments) -> Result<()> {
    let Arguments {
        amqp,
        lab,
        name,
        spool,
        group,
        grace,
        cleanup,
        metrics,
        step,
        heartbeat,
        simulator,
        delay,
        command,
    } = arguments;
    let metrics = metrics.map(|text| decode(&mut serde_json::Deserializer::from_str(&text)));
    let patterns = Patterns {
        metrics: metrics
            .transpose()
            .context("--metrics")?
            .unwrap_or_default(),
        step,
    };
    patterns.check()?;
    let words = |line: String| {
        let words = serde_json::from_str(&line)
            .ok()
            .or_else(|| shlex::split(&line))
            .filter(|words: &Vec<String>| !words.is_empty());
        words.ok_or_else(|| anyhow!("--cleanup is empty or has an unclosed quote"))
    };
    let instrument = match simulator {
        Some(name) => Instrument::Simulator(SimulatorSettings {
            name,
            noise: None,
            delay,
            parallel: Default::default(),
            repeatable: None,
        }),
        None => Instrument::Command(Launch {
            command,
            patterns,
            timeout: None,
            grace,
            cleanup: cleanup.map(words).transpose()?,
        }),
    };
    let (terminated, (close, closed)) = (
        platform::termination_flag()?,
        tokio::sync::oneshot::channel(),
    );
    std::thread::spawn(move || {
        platform::await_flag(&terminated);
        close.send(())
    });
    Worker {
        broker: Broker::new(amqp.as_deref())?,
        lab,
        name,
        group,
        spool,
        instrument,
        heartbeat: heartbeat.0,
    }
    .serve(closed)
}
