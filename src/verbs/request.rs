//! A verb's flags, as JSON, and their checked reading.

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::{Map, Value};

use super::{Actor, Verb};
use crate::space::{Config, Space, listed};

const MAX_TEXT: usize = 20_000;

pub struct Request {
    flags: Map<String, Value>,
    pub actor: Actor,
}

/// Deserializes, with the path of the key at fault in any error.
pub fn decode<'de, T: Deserialize<'de>>(source: impl Deserializer<'de>) -> Result<T> {
    serde_path_to_error::deserialize(source).map_err(|error| {
        let cause = error.inner().to_string();
        let cause = cause.lines().next().unwrap_or_default();
        match error.path().to_string().as_str() {
            "." => anyhow!("{cause}"),
            path => anyhow!("`{path}`: {cause}"),
        }
    })
}

impl Request {
    pub fn new(actor: Actor, verb: &Verb, flags: Value) -> Result<Self> {
        let Value::Object(flags) = flags else {
            bail!("the flags of `{}` must be a JSON object", verb.name)
        };
        let given = flags.into_iter().filter(|(_, value)| !value.is_null());
        let flags: Map<String, Value> = given
            .map(|(name, value)| (name.replace('-', "_"), value))
            .collect();
        for (name, value) in &flags {
            let is_file = verb
                .flags
                .iter()
                .any(|flag| flag.name == name && flag.kind == super::Kind::File);
            let limit = if is_file {
                2 * crate::tables::MAX_BYTES as usize
            } else {
                MAX_TEXT
            };
            let known = || verb.flags.iter().map(|flag| flag.name);
            ensure!(
                known().any(|known| known == name),
                "`{}` has no flag `{name}`; it takes {}",
                verb.name,
                listed(known())
            );
            ensure!(
                value.as_str().is_none_or(|text| text.len() <= limit),
                "--{name} is longer than {limit} bytes; shorten it"
            );
        }
        if let Some(flag) = verb
            .flags
            .iter()
            .find(|flag| flag.required && !flags.contains_key(flag.name))
        {
            bail!(
                "--{} is missing: {}. Example: labloop {} {}",
                flag.name,
                flag.help,
                verb.name,
                verb.example
            );
        }
        let request = Self { flags, actor };
        actor.permit(verb, &request).map(|()| request)
    }

    pub fn has(&self, name: &str) -> bool {
        self.flags.contains_key(name)
    }

    pub fn get<T: DeserializeOwned>(&self, name: &str) -> Result<Option<T>> {
        self.flags
            .get(name)
            .map(|value| decode(value).with_context(|| format!("--{name}")))
            .transpose()
    }

    pub fn need<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.get(name)?
            .with_context(|| format!("--{name} is missing; see `--help` for an example"))
    }

    pub fn is_on(&self, name: &str) -> Result<bool> {
        Ok(self.get(name)?.unwrap_or(false))
    }

    pub fn config(&self, space: &Space) -> Result<Config> {
        space.canonical(&self.need("config")?).context("--config")
    }
}
