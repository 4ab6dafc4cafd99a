//! From the text of a campaign file to its typed parts.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use indexmap::IndexSet;
use serde::Deserialize;
use serde_json::json;

use super::{AgentSettings, Campaign, NotifySettings, OracleSettings, RelatedFile};
use crate::space::{Pool, Written, descriptors};
use crate::study::{MAX_RELATED, Patch, Spec};
use crate::{decode, tables};

/// The settings that only verbs have.
pub(super) const OF_VERBS: [&str; 4] = ["bounds", "focus", "beta", "reference"];

/// The keys that are not simply settings of the study.
#[derive(Deserialize)]
struct Surroundings {
    oracle: OracleSettings,
    agent: Option<AgentSettings>,
    notify: Option<NotifySettings>,
    pool: Option<PathBuf>,
    #[serde(default)]
    related: IndexSet<String>,
}

impl Surroundings {
    const KEYS: [&str; 5] = ["oracle", "agent", "notify", "pool", "related"];
}

pub fn parse(text: &str, folder: &Path) -> Result<Campaign> {
    let mut written = table(text)?;
    check_keys(&written)?;
    let so_far = match written.get_mut("space") {
        Some(space) => resolve(space, folder)?,
        None => Written::new(),
    };
    let (surroundings, settings): (toml::Table, toml::Table) = written
        .into_iter()
        .partition(|(key, _)| Surroundings::KEYS.contains(&key.as_str()));
    let mut patch: Patch = decode(toml::Value::Table(settings))?;
    let surroundings: Surroundings = decode(toml::Value::Table(surroundings))?;
    ensure!(
        patch.budget.is_some() || patch.cost_budget.is_some(),
        "missing field `budget`"
    );

    patch.so_far = so_far;
    if let (Some(file), Some(space)) = (&surroundings.pool, &patch.space) {
        let rules = patch.rules.as_deref().unwrap_or_default();
        let pool = read_table(folder, file).and_then(|text| Pool::read(&text, space, rules));
        patch.pool = Some(Some(pool.context("`pool`")?.into()));
    }
    if let Some(agent) = &surroundings.agent {
        agent.check().context("`agent`")?;
        patch.agent = Some(Some(agent.charter()));
    }

    let spec = Spec::create(patch.clone(), rand::random::<u32>().into())?;
    ensure!(
        surroundings.related.len() <= MAX_RELATED,
        "`related` may list {MAX_RELATED} campaigns at most"
    );
    let related = surroundings
        .related
        .iter()
        .map(|file| RelatedFile::read(folder, file, &spec));
    let related = related.collect::<Result<_>>().context("`related`")?;
    // A file without a seed leaves a study the one that it has.
    let defaults = Patch::from(spec.clone()).only(|key| key != "seed" && !OF_VERBS.contains(&key));
    Ok(Campaign {
        setup: patch.or(defaults),
        spec,
        related,
        oracle: surroundings.oracle,
        agent: surroundings.agent,
        notify: surroundings.notify,
        folder: folder.into(),
    })
}

fn table(text: &str) -> Result<toml::Table> {
    let is_garbled = |line: &str| {
        line.split_once('\u{FFFD}')
            .is_some_and(|(before, _)| !before.contains('#'))
    };
    if let Some(line) = text.lines().position(is_garbled) {
        bail!(
            "line {} is not UTF-8; save the file in that encoding",
            line + 1
        );
    }
    // The parser's own message quotes the line, which may hold a password.
    text.parse().map_err(|error: toml::de::Error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text[..start].matches('\n').count() + 1;
        anyhow!("line {line} is not valid TOML: {}", error.message())
    })
}

fn check_keys(written: &toml::Table) -> Result<()> {
    let mut known: IndexSet<&str> = Patch::KEYS.iter().copied().collect();
    known.retain(|key| !OF_VERBS.contains(key));
    known.extend(Surroundings::KEYS);
    if let Some(key) = written.keys().find(|key| !known.contains(key.as_str())) {
        let known = Vec::from_iter(known).join("`, `");
        bail!("unknown field `{key}`, expected one of `{known}`");
    }
    for name in ["space", "objectives", "belief"] {
        let is_parameter = |key| {
            written
                .get("space")
                .and_then(|space| space.get(key))
                .is_some_and(toml::Value::is_table)
        };
        for key in ["rules", "start", "related"]
            .into_iter()
            .filter(|&key| !is_parameter(key))
        {
            let list = written.get(name).and_then(|table| table.get(key));
            ensure!(
                !list.is_some_and(toml::Value::is_array),
                "`{key}` is inside `[{name}]`; move it above the first table"
            );
        }
    }
    ensure!(
        !written
            .get("constraints")
            .is_some_and(toml::Value::is_table),
        "each constraint needs double brackets: `[[constraints]]`"
    );
    Ok(())
}

fn read_table(folder: &Path, file: impl AsRef<Path>) -> Result<String> {
    tables::read_text(&folder.join(file), tables::MAX_BYTES)
}

/// Replaces each path of descriptors by the table, and takes out the values so far.
fn resolve(space: &mut toml::Value, folder: &Path) -> Result<Written> {
    let mut so_far = Written::new();
    for (name, entry) in space.as_table_mut().into_iter().flatten() {
        let Some(entry) = entry.as_table_mut() else {
            continue;
        };
        if let Some(value) = entry.remove("so_far") {
            so_far.insert(name.clone(), json!(value));
        }
        let file = entry.get("descriptors").and_then(toml::Value::as_str);
        if let (Some(file), Some(levels)) = (file, entry.get("values")) {
            let read = || {
                let levels: Vec<_> = levels.clone().try_into()?;
                descriptors::read(&read_table(folder, file)?, name, &levels)
            };
            let table = read().with_context(|| format!("`space.{name}.descriptors`"))?;
            entry.insert("descriptors".into(), toml::Value::try_from(table)?);
        }
    }
    Ok(so_far)
}
