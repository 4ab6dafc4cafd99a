//! A name that is safe in a queue's name and in a path.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Label(String);

impl TryFrom<String> for Label {
    type Error = anyhow::Error;

    fn try_from(name: String) -> Result<Self> {
        let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
        ensure!(
            (1..=100).contains(&name.len())
                && name.bytes().all(is_allowed)
                && !name.starts_with('.'),
            "`{name:.100}` is not a usable name; use 1 to 100 letters, digits, `-`, `_` or inner `.`"
        );
        Ok(Self(name))
    }
}

impl std::str::FromStr for Label {
    type Err = anyhow::Error;

    fn from_str(name: &str) -> Result<Self> {
        name.to_string().try_into()
    }
}

impl From<Label> for String {
    fn from(label: Label) -> Self {
        label.0
    }
}

impl std::ops::Deref for Label {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

impl std::fmt::Display for Label {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.0.fmt(formatter)
    }
}
