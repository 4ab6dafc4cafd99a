//! The campaign file: how it is read and checked, and how its changes reach a study.

mod agent;
mod apply;
mod duration;
mod label;
mod notify;
mod oracle;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

pub use agent::{AgentSettings, ProviderKind};
pub use duration::Span;
pub use label::Label;
pub use notify::{AlertKind, NotifySettings};
pub use oracle::{AmqpSettings, CommandSettings, Launch, OracleSettings, SimulatorSettings, TableSettings};

use crate::engine::{Acqf, Constraints, Objectives, Profile, Strategy};
use crate::space::Space;
use crate::study::check_budget;
use crate::{platform, tables, verbs};

/// What `init` writes.
pub const TEMPLATE: &str = include_str!("template.toml");
const MAX_BYTES: u64 = 4 << 20;

/// Its serialized form is kept in the study, so it must never hold a secret.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Campaign {
    #[serde(default)]
    pub name: String,
    pub budget: u64,
    pub seed: Option<u64>,
    #[serde(default)]
    pub context: String,
    pub space: Space,
    pub objectives: Objectives,
    #[serde(default)]
    pub constraints: Constraints,
    #[serde(default)]
    pub strategy: Strategy,
    pub acqf: Option<Acqf>,
    pub kernel: Option<Profile>,
    #[serde(default)]
    pub approval: bool,
    pub oracle: OracleSettings,
    pub agent: Option<AgentSettings>,
    #[serde(skip_serializing)]
    pub notify: Option<NotifySettings>,
    /// Where relative paths start.
    #[serde(skip)]
    pub folder: PathBuf,
}

impl Campaign {
    pub fn read(path: &Path) -> Result<Self> {
        let text = tables::read_text(path, MAX_BYTES)?;
        let mut campaign = Self::parse(&text).with_context(|| path.display().to_string())?;
        campaign.folder = platform::folder_of(path).canonicalize()?;
        if campaign.name.is_empty() {
            campaign.name = path.file_stem().unwrap_or_default().to_string_lossy().into();
        }
        Ok(campaign)
    }

    pub fn parse(text: &str) -> Result<Self> {
        let meaningful = |line: &str| {
            line.contains('\u{FFFD}') && !line.split('\u{FFFD}').next().is_some_and(|start| start.contains('#'))
        };
        if let Some(line) = text.lines().position(meaningful) {
            anyhow::bail!("line {} is not UTF-8; save the file in that encoding", line + 1);
        }
        // The parser's own message quotes the line, which may hold a password.
        let syntax = |error: toml::de::Error| {
            let line = error.span().map_or(0, |span| text[..span.start].matches('\n').count()) + 1;
            anyhow::anyhow!("line {line} is not valid TOML: {}", error.message())
        };
        let campaign: Self = verbs::decode(toml::Value::Table(text.parse().map_err(syntax)?))?;
        check_budget(campaign.budget)?;
        campaign.agent.iter().try_for_each(AgentSettings::check).context("`agent`")?;
        campaign.acqf.map(|acqf| acqf.check(&campaign.objectives).context("`acqf`")).transpose()?;
        if let OracleSettings::Simulator(SimulatorSettings { name, .. }) = campaign.oracle {
            name.check(&campaign.space).context("`space`")?;
            for metric in campaign.spec().metrics() {
                let known = name.metrics();
                ensure!(
                    known.contains(&metric.as_str()),
                    "the `{name}` simulator has no metric `{metric}`; use {}",
                    known.join(" or ")
                );
            }
        }
        Ok(campaign)
    }

    /// The environment variables that no job or hook may see, besides the usual ones.
    pub fn secrets(&self) -> Vec<String> {
        self.notify
            .iter()
            .filter_map(|notify| notify.webhook_env.clone())
            .chain(self.agent.iter().filter_map(|agent| agent.api_key_env.clone()))
            .collect()
    }

    pub fn policy(&self) -> crate::scheduler::Policy {
        self.oracle.policy(self.agent.as_ref().map(AgentSettings::deadline).unwrap_or_default())
    }

    pub fn default_state(path: &Path) -> PathBuf {
        path.with_extension("labloop")
    }
}
