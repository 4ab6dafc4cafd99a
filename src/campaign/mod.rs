//! The campaign file: how it is read and checked, and how its changes reach a study.

mod agent;
mod apply;
mod duration;
mod file;
mod label;
mod launch;
mod merge;
mod notify;
mod oracle;
mod related;
mod writing;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

pub use agent::{AgentSettings, Api, LEAST_CONTEXT, ProviderKind};
pub use duration::Span;
pub use label::Label;
pub use launch::{Launch, Pattern, Patterns};
pub use notify::{AlertKind, ChatFormat, NotifySettings};
pub use oracle::{AmqpSettings, CommandSettings, OracleSettings, SimulatorSettings, TableSettings};
pub use writing::write_file;

use related::RelatedFile;
pub use related::RelatedStudy;

use crate::scheduler::{Policy, Slots};
use crate::space::{Level, Parameter};
use crate::study::{Patch, RelatedTable, Spec};
use crate::{platform, tables};

/// What `init` writes.
pub const TEMPLATE: &str = include_str!("template.toml");
const MAX_BYTES: u64 = 4 << 20;

#[derive(Clone, Debug)]
pub struct Campaign {
    /// Every setting that a file can have, with its default where the file is silent.
    setup: Patch,
    /// The spec of a study that is new.
    pub spec: Spec,
    related: Vec<RelatedFile>,
    pub oracle: OracleSettings,
    pub agent: Option<AgentSettings>,
    pub notify: Option<NotifySettings>,
    /// Where relative paths start.
    pub folder: PathBuf,
}

impl Campaign {
    pub fn read(path: &Path) -> Result<Self> {
        let text = tables::read_text(path, MAX_BYTES)?;
        let mut campaign = Self::parse(&text, &platform::folder_of(path).canonicalize()?)
            .with_context(|| path.display().to_string())?;
        if campaign.spec.name.is_empty() {
            campaign.spec.name = path
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy()
                .into();
            campaign.setup.name = Some(campaign.spec.name.clone());
        }
        Ok(campaign)
    }

    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let campaign = file::parse(text, folder)?;
        campaign.check_slots()?;
        campaign.check_simulator()?;
        campaign.check_command().context("`oracle`")?;
        Ok(campaign)
    }

    fn check_command(&self) -> Result<()> {
        let (OracleSettings::Command(settings) | OracleSettings::Slurm(settings)) = &self.oracle
        else {
            return Ok(());
        };
        let launch = settings.launch();
        launch
            .placeholders(&Vec::from_iter(self.spec.space.names()))
            .context("`command`")?;
        let space = &self.spec.space;
        let may_lack_a_value = |name: &str| {
            let has_null = |axis| matches!(space.parameter(axis), Parameter::Choice(choice) if choice.live().any(|(_, level)| *level == Level::Null));
            space
                .axis(name)
                .is_ok_and(|axis| space.is_conditional(axis) || has_null(axis))
        };
        launch
            .check_droppable(may_lack_a_value)
            .context("`command`")?;
        let patterns = &launch.patterns;
        patterns.check()?;
        if patterns.metrics.is_empty() {
            return Ok(());
        }
        let objective = self.spec.objectives.leading().0;
        ensure!(
            patterns.metrics.contains_key(objective),
            "`metrics` has no pattern for the objective `{objective}`"
        );
        ensure!(
            self.spec.early_stopping.is_none() || patterns.step.is_some(),
            "`early_stopping` needs a pattern for the `step`, such as 'epoch (\\d+)'"
        );
        Ok(())
    }

    fn check_simulator(&self) -> Result<()> {
        let OracleSettings::Simulator(SimulatorSettings { name, .. }) = self.oracle else {
            return Ok(());
        };
        name.check(&self.spec.space).context("`space`")?;
        let known = name.metrics();
        for metric in self.spec.metrics() {
            ensure!(
                known.contains(&metric.as_str()),
                "the `{name}` simulator has no metric `{metric}`; use {}",
                known.join(" or ")
            );
        }
        Ok(())
    }

    fn check_slots(&self) -> Result<()> {
        if let (Some(_), OracleSettings::Command(settings)) =
            (&self.spec.early_stopping, &self.oracle)
        {
            let is_safe = settings.repeatable == Some(true) || settings.cleanup.is_some();
            ensure!(
                is_safe,
                "`early_stopping` kills jobs, which would hold their slots; give the oracle `repeatable = true` or a `cleanup`"
            );
        }
        let mut seen = std::collections::HashSet::new();
        for slot in self
            .spec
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

    /// Fails if a new study would lack one of its related campaigns.
    pub fn related_tables(&self) -> Result<Vec<RelatedTable>> {
        let tables = self.related.iter().map(RelatedFile::table);
        tables.collect::<Result<_>>().context("`related`")
    }

    /// What there is to say of how its related campaigns were read.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.related.iter().flat_map(|file| {
            let named = |warning| format!("{}: {warning}", file.name);
            file.warnings.iter().map(named)
        })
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
