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
pub use oracle::{
    AmqpSettings, CommandSettings, Launch, OracleSettings, SimulatorSettings, TableSettings,
};

use crate::engine::{Acqf, Constraints, Objectives, Profile, Strategy};
use crate::scheduler::{Policy, Slots};
use crate::space::{Config, Pool, Space, descriptors};
use crate::study::{EarlyStopping, Shared, check_budget};
use crate::{platform, tables, verbs};
use std::sync::Arc;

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
    #[serde(default)]
    pub rules: Vec<String>,
    pub pool: Option<PathBuf>,
    pub shared: Option<Shared>,
    pub early_stopping: Option<EarlyStopping>,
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
    #[serde(skip)]
    candidates: Option<Arc<Pool>>,
    /// What new parameters were in earlier trials.
    #[serde(skip)]
    so_far: Config,
}

impl Campaign {
    pub fn read(path: &Path) -> Result<Self> {
        let text = tables::read_text(path, MAX_BYTES)?;
        let mut campaign = Self::parse(&text, &platform::folder_of(path).canonicalize()?)
            .with_context(|| path.display().to_string())?;
        if campaign.name.is_empty() {
            campaign.name = path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into();
        }
        Ok(campaign)
    }

    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let meaningful = |line: &str| {
            line.contains('\u{FFFD}')
                && !line
                    .split('\u{FFFD}')
                    .next()
                    .is_some_and(|start| start.contains('#'))
        };
        if let Some(line) = text.lines().position(meaningful) {
            anyhow::bail!(
                "line {} is not UTF-8; save the file in that encoding",
                line + 1
            );
        }
        // The parser's own message quotes the line, which may hold a password.
        let syntax = |error: toml::de::Error| {
            let line = error
                .span()
                .map_or(0, |span| text[..span.start].matches('\n').count())
                + 1;
            anyhow::anyhow!("line {line} is not valid TOML: {}", error.message())
        };
        let mut written: toml::Table = text.parse().map_err(syntax)?;
        for (name, table) in written
            .iter()
            .filter(|(name, _)| ["space", "objectives"].contains(&name.as_str()))
        {
            let is_misplaced = table.get("rules").is_some_and(toml::Value::is_array);
            ensure!(
                !is_misplaced,
                "`rules` is inside `[{name}]`; move it above the first table"
            );
        }
        ensure!(
            !written
                .get("constraints")
                .is_some_and(toml::Value::is_table),
            "each constraint needs double brackets: `[[constraints]]`"
        );
        let so_far = written
            .get_mut("space")
            .map(|space| resolve(space, folder))
            .transpose()?
            .unwrap_or_default();
        let mut campaign = Self {
            so_far,
            folder: folder.into(),
            ..verbs::decode(toml::Value::Table(written))?
        };
        let pool = |file: &PathBuf| {
            Pool::read(
                &tables::read_text(&folder.join(file), tables::MAX_BYTES)?,
                &campaign.space,
            )
        };
        campaign.candidates = campaign
            .pool
            .as_ref()
            .map(pool)
            .transpose()
            .context("`pool`")?
            .map(Arc::new);
        campaign.spec().check()?;
        campaign.check_slots()?;
        check_budget(campaign.budget)?;
        campaign
            .agent
            .iter()
            .try_for_each(AgentSettings::check)
            .context("`agent`")?;
        campaign
            .acqf
            .map(|acqf| acqf.check(&campaign.objectives).context("`acqf`"))
            .transpose()?;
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

    fn check_slots(&self) -> Result<()> {
        if let (Some(_), OracleSettings::Command(settings)) = (&self.early_stopping, &self.oracle) {
            let is_safe = settings.repeatable == Some(true) || settings.cleanup.is_some();
            ensure!(
                is_safe,
                "`early_stopping` kills jobs, which would hold their slots; give the oracle `repeatable = true` or a `cleanup`"
            );
        }
        let mut seen = std::collections::HashSet::new();
        for slot in self
            .shared
            .iter()
            .flat_map(|shared| shared.groups.values().flatten())
        {
            let exists = match self.policy().slots {
                Slots::Fixed(count) => (1..=count).any(|number| number.to_string() == *slot),
                Slots::Announced { .. } => true,
            };
            ensure!(
                exists && seen.insert(slot),
                "`shared.groups`: slot `{slot}` is listed twice or does not exist; slots are \"1\" up to `parallel`"
            );
        }
        Ok(())
    }

    /// The environment variables that no job or hook may see, besides the usual ones.
    pub fn secrets(&self) -> Vec<String> {
        self.notify
            .iter()
            .filter_map(|notify| notify.webhook_env.clone())
            .chain(
                self.agent
                    .iter()
                    .filter_map(|agent| agent.api_key_env.clone()),
            )
            .collect()
    }

    pub fn policy(&self) -> Policy {
        self.oracle.policy(
            self.agent
                .as_ref()
                .map(AgentSettings::deadline)
                .unwrap_or_default(),
        )
    }

    pub fn default_state(path: &Path) -> PathBuf {
        path.with_extension("labloop")
    }
}

/// Replaces each path of descriptors by the table, and takes out the values so far.
fn resolve(space: &mut toml::Value, folder: &Path) -> Result<Config> {
    let mut so_far = Config::new();
    for (name, entry) in space.as_table_mut().into_iter().flatten() {
        let Some(entry) = entry.as_table_mut() else {
            continue;
        };
        so_far.extend(
            entry
                .remove("so_far")
                .map(|value| (name.clone(), serde_json::json!(value))),
        );
        if let (Some(toml::Value::String(file)), Some(levels)) =
            (entry.get("descriptors"), entry.get("values"))
        {
            let read = || {
                descriptors::read(
                    &tables::read_text(&folder.join(file), tables::MAX_BYTES)?,
                    name,
                    &levels.clone().try_into::<Vec<_>>()?,
                )
            };
            let table = read().with_context(|| format!("`space.{name}.descriptors`"))?;
            entry.insert("descriptors".into(), toml::Value::try_from(table)?);
        }
    }
    Ok(so_far)
}
