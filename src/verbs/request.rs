//! A verb's flags as they came, checked against what the verb and the caller's rights allow.

use anyhow::{Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::{Actor, Kind, Verb};
use crate::space::listed;

const MAX_TEXT: usize = 20_000;

pub struct Request {
    flags: Value,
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
            check(verb, name, value)?;
        }
        let mut required = verb.flags().iter().filter(|flag| flag.required);
        if let Some(flag) = required.find(|flag| !flags.contains_key(&flag.name)) {
            bail!(
                "--{} is missing: {}. Example: {}",
                flag.name,
                flag.help,
                verb.example_line()
            );
        }
        actor.permit(verb, flags.keys())?;
        Ok(Self {
            flags: flags.into(),
            actor,
        })
    }

    /// An error names the flag, and the place within it.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T> {
        serde_path_to_error::deserialize(&self.flags).map_err(|error| {
            let path = error.path().to_string();
            let (flag, within) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
            let cause = error.inner().to_string();
            let cause = cause.lines().next().unwrap_or_default();
            match within.trim_start_matches('.') {
                "" if flag.is_empty() => anyhow!("{cause}"),
                "" => anyhow!("--{flag}: {cause}"),
                within => anyhow!("--{flag}: `{within}`: {cause}"),
            }
        })
    }
}

fn check(verb: &Verb, name: &str, value: &Value) -> Result<()> {
    let Some(flag) = verb.flags().iter().find(|flag| flag.name == name) else {
        let known = verb.flags().iter().map(|flag| &flag.name);
        bail!(
            "`{}` has no flag `{name}`; it takes {}",
            verb.name,
            listed(known)
        );
    };
    let limit = match flag.kind {
        Kind::File => 2 * crate::tables::MAX_BYTES as usize,
        _ => MAX_TEXT,
    };
    ensure!(
        value.as_str().is_none_or(|text| text.len() <= limit),
        "--{name} is longer than {limit} bytes; shorten it"
    );
    // Serde cannot name a flag that several verbs have in common.
    ensure!(
        flag.kind != Kind::Integer || value.is_u64(),
        "--{name} takes a whole number from 0 up, not {value:.80}",
        value = value.to_string()
    );
    ensure!(
        flag.schema["type"] != "object" || value.is_object(),
        "--{name}: expected a map, not {value:.80}",
        value = value.to_string()
    );
    Ok(())
}
