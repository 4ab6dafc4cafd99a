//! Writes the campaign file of a study that has none, so that `run` can take it over.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Campaign;
use super::file::OF_VERBS;
use crate::platform;
use crate::study::{Draft, Patch, Spec, Study};

/// `more` has the file's other keys, such as `oracle`, and any settings that are to differ. Never overwrites a file.
pub fn write_file(study: &Study, more: &Value, path: &Path) -> Result<()> {
    let spec = &study.spec;
    ensure!(
        spec.pool.is_none() || more.get("pool").is_some(),
        "the study has a pool, so give its file as `pool`"
    );
    let defaults = Spec::new(spec.space.clone(), spec.objectives.clone(), spec.seed);
    let optional = Patch::from(spec.clone()).beyond(&defaults.into());
    let optional =
        optional.only(|key| !OF_VERBS.contains(&key) && !["pool", "agent"].contains(&key));
    let mut file = toml::Table::new();
    let required = json!({"seed": spec.seed, "space": spec.space, "objectives": spec.objectives});
    for part in [&json!(optional), &required, more] {
        for (key, value) in part
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, value)| !value.is_null())
        {
            let value = toml::Value::try_from(without_null(value, key == "start"));
            file.insert(key.clone(), value.with_context(|| format!("`{key}`"))?);
        }
    }
    let text = toml::to_string(&file)?;
    let campaign = Campaign::parse(&text, &platform::folder_of(path).canonicalize()?)?;
    campaign.apply(&mut Draft::new(&mut study.clone(), platform::now()))?;
    ensure!(
        !path.exists(),
        "{} exists already and is never overwritten",
        path.display()
    );
    platform::write_durably(path, text.as_bytes(), false)
        .with_context(|| format!("cannot write {}", path.display()))
}

/// TOML has no null. As a level, in a list or a config, it is written `{}`. Elsewhere its key is left out.
fn without_null(value: &Value, is_config: bool) -> Value {
    match value {
        Value::Null => json!({}),
        Value::Array(items) => items
            .iter()
            .map(|item| without_null(item, is_config))
            .collect(),
        Value::Object(fields) => {
            let kept = fields
                .iter()
                .filter(|(_, field)| is_config || !field.is_null());
            kept.map(|(key, field)| (key.clone(), without_null(field, is_config)))
                .collect()
        }
        other => other.clone(),
    }
}
