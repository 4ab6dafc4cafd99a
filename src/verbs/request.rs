//! A verb's flags, as JSON, and their checked reading.

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Actor, Verb};
use crate::decode;
use crate::space::listed;
use crate::study::Patch;

const MAX_TEXT: usize = 20_000;

pub struct Request {
    flags: Map<String, Value>,
    pub actor: Actor,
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

    /// The flags that are named as settings, less those that the verb reads in its own way.
    pub fn patch(&self, except: &[&str]) -> Result<Patch> {
        let mut patch = Patch::default();
        for (name, value) in &self.flags {
            if Patch::KEYS.contains(&name.as_str()) && !except.contains(&name.as_str()) {
                patch
                    .read(name, value)
                    .with_context(|| format!("--{name}"))?;
            }
        }
        Ok(patch)
    }

    pub fn is_on(&self, name: &str) -> Result<bool> {
        Ok(self.get(name)?.unwrap_or(false))
    }
}
