//! One try at handing an alert to a command or a webhook.

use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::{Alert, message};
use crate::campaign::{Campaign, ChatFormat};
use crate::platform::child::{finish_within, user_command};
use crate::platform::http;

const TIME_LIMIT: Duration = Duration::from_secs(15);

pub enum Hook {
    Command {
        argv: Vec<String>,
        folder: PathBuf,
        secrets: Vec<String>,
    },
    Webhook {
        url: reqwest::Url,
        format: ChatFormat,
    },
}

pub struct Refusal {
    pub cause: String,
    /// How long the receiver asks to be left alone.
    pub retry_after: Option<Duration>,
}

impl From<anyhow::Error> for Refusal {
    fn from(error: anyhow::Error) -> Self {
        Self {
            cause: format!("{error:#}"),
            retry_after: None,
        }
    }
}

impl Hook {
    pub fn all(campaign: &Campaign) -> Result<Vec<Self>> {
        let Some(settings) = &campaign.notify else {
            return Ok(Vec::new());
        };
        let command = settings.command.as_ref().map(|argv| Self::Command {
            argv: argv.0.clone(),
            folder: campaign.folder.clone(),
            secrets: campaign.secrets(),
        });
        let webhook = settings.webhook()?.map(|url| Self::Webhook {
            format: settings.format.unwrap_or_else(|| message::format_of(&url)),
            url,
        });
        Ok(command.into_iter().chain(webhook).collect())
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Command { .. } => "the notify command",
            Self::Webhook { .. } => "the webhook",
        }
    }

    pub fn deliver(&self, alert: &Alert) -> Result<(), Refusal> {
        match self {
            Self::Command {
                argv,
                folder,
                secrets,
            } => {
                let child = user_command(argv, folder, secrets)
                    .arg(json!(alert).to_string())
                    .env("LABLOOP_ALERT", alert.event.name())
                    .env("LABLOOP_ALERT_TEXT", alert.text.replace('\0', ""))
                    .stdout(Stdio::null())
                    .spawn();
                Ok(finish_within(
                    child.map_err(anyhow::Error::from)?,
                    TIME_LIMIT,
                )?)
            }
            Self::Webhook { url, format } => post(url, &message::body(alert, *format)),
        }
    }
}

fn post(url: &reqwest::Url, body: &serde_json::Value) -> Result<(), Refusal> {
    let response = http::client()
        .and_then(|client| {
            client
                .post(url.clone())
                .timeout(TIME_LIMIT)
                .json(body)
                .send()
        })
        // The URL is often the credential.
        .map_err(|error| anyhow::Error::from(error.without_url()))?;
    let status = response.status();
    if status.is_success() {
        return Ok(());
    }
    let remedy = if status.is_redirection() {
        "; give the URL that it redirects to"
    } else {
        ""
    };
    Err(Refusal {
        cause: format!("it answered {status}{remedy}"),
        retry_after: http::retry_after(&response),
    })
}
