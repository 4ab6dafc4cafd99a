//! The `[notify]` table of a campaign file.

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::oracle::Argv;

crate::named!(AlertKind as "alert" {
    Held = "held",
    Silent = "silent",
    InDoubt = "in_doubt",
    Approval = "approval",
    Instruction = "instruction",
    Problem = "problem",
    NewBest = "new_best",
    End = "end",
});

crate::named!(ChatFormat as "format" { Slack = "slack", Discord = "discord", Teams = "teams" });

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NotifySettings {
    pub command: Option<Argv>,
    webhook: Option<String>,
    /// The variable that holds the webhook's URL, which is often a secret.
    pub webhook_env: Option<String>,
    /// The chat service behind the webhook, where its URL does not show that.
    pub format: Option<ChatFormat>,
    /// All kinds, unless some are named.
    pub on: Option<Vec<AlertKind>>,
}

impl NotifySettings {
    pub fn webhook(&self) -> Result<Option<reqwest::Url>> {
        let from_variable = |name: &String| {
            std::env::var(name)
                .ok()
                .with_context(|| format!("`notify.webhook_env` names {name}, which is not set"))
        };
        let url = self
            .webhook_env
            .as_ref()
            .map(from_variable)
            .transpose()?
            .or(self.webhook.clone());
        ensure!(
            url.is_some() || self.command.is_some(),
            "`notify` needs a `command`, a `webhook` or a `webhook_env`"
        );
        let parse = |url: String| {
            reqwest::Url::parse(url.trim())
                .ok()
                .filter(|url| ["http", "https"].contains(&url.scheme()))
        };
        url.map(|url| {
            parse(url).context("the webhook of `notify` is not an http:// or https:// URL")
        })
        .transpose()
    }
}
