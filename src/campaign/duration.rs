//! Lengths of time as people write them.

use std::time::Duration;

use anyhow::{Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use serde_json::Value;

const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Value", into = "String")]
pub struct Span(pub Duration);

impl Span {
    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl std::str::FromStr for Span {
    type Err = anyhow::Error;

    fn from_str(text: &str) -> Result<Self> {
        let duration = humantime::parse_duration(text);
        let duration = duration.map_err(|_| {
            anyhow!("`{text}` is not a duration; write one with its unit, such as \"30s\", \"5m\" or \"1h 30m\"")
        })?;
        ensure!(
            duration <= LONGEST,
            "`{text}` is longer than the limit of a year"
        );
        Ok(Self(duration))
    }
}

impl TryFrom<Value> for Span {
    type Error = anyhow::Error;

    /// A bare number is refused, since it could mean seconds or minutes.
    fn try_from(written: Value) -> Result<Self> {
        written
            .as_str()
            .map_or_else(|| written.to_string().parse(), str::parse)
    }
}

impl std::fmt::Display for Span {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        humantime::format_duration(self.0).fmt(formatter)
    }
}

impl From<Span> for String {
    fn from(span: Span) -> Self {
        span.to_string()
    }
}
