//! Deserializes what a user wrote, and names the key at fault.

use anyhow::{Result, anyhow};
use serde::{Deserialize, Deserializer};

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
