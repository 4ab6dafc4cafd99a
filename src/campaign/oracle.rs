//! The `[oracle]` table of a campaign file.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Label, Launch, Pattern, Patterns, Span};
use crate::decode;
use crate::problems::Simulator;
use crate::scheduler::{Policy, Slots};
use crate::study::{Described, FiledOracle, OracleKind as Kind};
use crate::verbs::MAX_BATCH;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(
    try_from = "Map<String, Value>",
    tag = "kind",
    rename_all = "lowercase"
)]
pub enum OracleSettings {
    Command(CommandSettings),
    Simulator(SimulatorSettings),
    Table(TableSettings),
    Manual(ManualSettings),
    Slurm(CommandSettings),
    Amqp(AmqpSettings),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CommandSettings {
    pub command: Argv,
    pub metrics: Option<IndexMap<String, Pattern>>,
    pub step: Option<Pattern>,
    pub timeout: Option<Span>,
    pub grace: Option<Span>,
    pub cleanup: Option<Argv>,
    /// For Slurm alone: the arguments of `sbatch`, and how often to ask `squeue`.
    pub options: Option<Vec<String>>,
    pub poll: Option<Span>,
    #[serde(default)]
    pub parallel: Parallel,
    pub repeatable: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SimulatorSettings {
    pub name: Simulator,
    /// The standard deviation of a measurement.
    pub noise: Option<f64>,
    #[serde(default)]
    pub delay: Span,
    #[serde(default)]
    pub parallel: Parallel,
    pub repeatable: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct TableSettings {
    pub file: PathBuf,
    #[serde(default)]
    pub delay: Span,
    #[serde(default)]
    pub parallel: Parallel,
    pub repeatable: Option<bool>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ManualSettings {
    #[serde(default)]
    pub parallel: Parallel,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AmqpSettings {
    /// It may hold a password, so the study never sees it.
    #[serde(skip_serializing)]
    pub url: Option<String>,
    pub lab: Label,
    pub timeout: Option<Span>,
    /// How long a worker may go unheard.
    pub silence: Option<Span>,
    pub repeatable: Option<bool>,
}

impl AmqpSettings {
    pub fn silence(&self) -> std::time::Duration {
        self.silence.unwrap_or(Span::seconds(60)).0
    }
}

impl CommandSettings {
    pub fn launch(&self) -> Launch {
        let Self {
            command,
            timeout,
            grace,
            cleanup,
            ..
        } = self.clone();
        Launch {
            command: command.0,
            patterns: Patterns {
                metrics: self.metrics.clone().unwrap_or_default(),
                step: self.step.clone(),
            },
            timeout,
            grace: grace.unwrap_or(Launch::DEFAULT_GRACE),
            cleanup: cleanup.map(|argv| argv.0),
        }
    }
}

impl TryFrom<Map<String, Value>> for OracleSettings {
    type Error = anyhow::Error;

    /// Serde's own tagging would lose the name of a key whose value is wrong.
    fn try_from(mut table: Map<String, Value>) -> Result<Self> {
        let kind = table
            .remove("kind")
            .with_context(|| format!("`kind` is missing; use one of {}", Kind::NAMES.join(", ")))?;
        let table = Value::Object(table);
        let settings = match decode(kind)? {
            Kind::Command => Self::Command(decode(table)?),
            Kind::Simulator => Self::Simulator(decode(table)?),
            Kind::Table => Self::Table(decode(table)?),
            Kind::Manual => Self::Manual(decode(table)?),
            Kind::Slurm => Self::Slurm(decode(table)?),
            Kind::Amqp => Self::Amqp(decode(table)?),
        };
        match &settings {
            Self::Command(
                CommandSettings {
                    options: Some(_), ..
                }
                | CommandSettings { poll: Some(_), .. },
            ) => {
                bail!("`options` and `poll` belong to kind \"slurm\"; remove them")
            }
            Self::Command(CommandSettings {
                timeout,
                poll: interval,
                ..
            })
            | Self::Slurm(CommandSettings {
                timeout,
                poll: interval,
                ..
            })
            | Self::Amqp(AmqpSettings {
                timeout,
                silence: interval,
                ..
            }) => {
                ensure!(
                    ![timeout, interval].contains(&&Some(Span::default())),
                    "`timeout`, `poll` and `silence` must be above 0; leave them out for the default"
                );
            }
            Self::Simulator(simulator) => ensure!(
                simulator
                    .noise
                    .is_none_or(|noise| (0.0..=1e6).contains(&noise)),
                "`noise` must be from 0 to 1000000"
            ),
            Self::Table(_) | Self::Manual(_) => {}
        }
        Ok(settings)
    }
}

impl OracleSettings {
    pub(super) fn filed(&self) -> FiledOracle {
        let (kind, simulator) = match self {
            Self::Command(_) => (Kind::Command, None),
            Self::Simulator(settings) => (Kind::Simulator, Some(settings.name.to_string())),
            Self::Table(_) => (Kind::Table, None),
            Self::Manual(_) => (Kind::Manual, None),
            Self::Slurm(_) => (Kind::Slurm, None),
            Self::Amqp(_) => (Kind::Amqp, None),
        };
        FiledOracle {
            kind,
            simulator,
            settings: Described::new(self),
        }
    }

    pub(super) fn policy(&self, deadline: std::time::Duration) -> Policy {
        let fixed = |parallel: &Parallel, repeatable: &Option<bool>, default| Policy {
            slots: Slots::Fixed(parallel.0),
            repeatable: repeatable.unwrap_or(default),
            deadline,
            checks_setup: true,
        };
        match self {
            Self::Command(CommandSettings {
                parallel,
                repeatable,
                ..
            }) => fixed(parallel, repeatable, false),
            Self::Manual(ManualSettings { parallel }) => fixed(parallel, &None, false),
            Self::Amqp(settings @ AmqpSettings { repeatable, .. }) => Policy {
                slots: Slots::Announced {
                    silence: settings.silence(),
                },
                repeatable: repeatable.unwrap_or(false),
                deadline,
                checks_setup: true,
            },
            Self::Slurm(CommandSettings {
                parallel,
                repeatable,
                ..
            })
            | Self::Simulator(SimulatorSettings {
                parallel,
                repeatable,
                ..
            })
            | Self::Table(TableSettings {
                parallel,
                repeatable,
                ..
            }) => fixed(parallel, repeatable, true),
        }
    }
}

/// A program and its arguments.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Value")]
pub struct Argv(pub Vec<String>);

impl TryFrom<Value> for Argv {
    type Error = anyhow::Error;

    fn try_from(written: Value) -> Result<Self> {
        let words = serde_json::from_value::<Vec<String>>(written)
            .ok()
            .filter(|words| words.first().is_some_and(|first| !first.is_empty()));
        words.map(Self).context(
            "no shell runs it, so list the program and each argument in quotes, such as [\"python3\", \"reactor.py\"]",
        )
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "usize")]
pub struct Parallel(pub usize);

impl Default for Parallel {
    fn default() -> Self {
        Self(1)
    }
}

impl TryFrom<usize> for Parallel {
    type Error = anyhow::Error;

    fn try_from(count: usize) -> Result<Self> {
        ensure!(
            (1..=MAX_BATCH).contains(&count),
            "must be from 1 to {MAX_BATCH}, not {count}"
        );
        Ok(Self(count))
    }
}
