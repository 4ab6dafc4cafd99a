//! What a study remembers of its campaign file, so that it can tell what an edit changed.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Patch;

crate::named!(OracleKind as "oracle kind" {
    Command = "command",
    Simulator = "simulator",
    Table = "table",
    Manual = "manual",
    Slurm = "slurm",
    Amqp = "amqp",
});

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Filed {
    /// The file's own values, whatever verbs have made of them since. The pool and the agent's
    /// charter are left out: no verb changes them, so the study's are the file's.
    pub setup: Patch,
    pub oracle: FiledOracle,
    pub agent: Described,
    /// The names of the related campaigns that came from the file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub related: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FiledOracle {
    pub kind: OracleKind,
    /// The name of the simulator, if it is one.
    pub simulator: Option<String>,
    pub settings: Described,
}

/// A table of the file as text by key. It is compared and shown, and decides nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Described(BTreeMap<String, String>);

impl Described {
    pub fn new(table: &impl Serialize) -> Self {
        let Value::Object(fields) = json!(table) else {
            return Self::default();
        };
        let given = fields.into_iter().filter(|(_, value)| !value.is_null());
        Self(given.map(|(key, value)| (key, value.to_string())).collect())
    }

    /// A sentence for each key of the table `name` that differs from `before`.
    pub fn changes(&self, name: &str, before: &Self) -> Vec<String> {
        let changed = self
            .0
            .iter()
            .filter(|(key, text)| before.0.get(*key) != Some(text))
            .map(|(key, text)| format!("{name}.{key} is now {text}"));
        let removed = before
            .0
            .keys()
            .filter(|key| !self.0.contains_key(*key))
            .map(|key| format!("{name}.{key} is now unset"));
        changed.chain(removed).collect()
    }
}
