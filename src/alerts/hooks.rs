//! Delivers alerts to a command and a webhook, from a thread of its own.

use std::process::Stdio;
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::time::Duration;

use anyhow::Result;
use serde_json::json;

use super::Alert;
use crate::campaign::{AlertKind, Campaign};
use crate::platform;
use crate::platform::child::{finish_within, user_command};

const HOOK_LIMIT: Duration = Duration::from_secs(15);
const BACKLOG: usize = 1000;
const WEBHOOK_TRIES: u32 = 3;

#[derive(Clone)]
pub struct Notifier {
    queue: SyncSender<Letter>,
    kinds: Vec<AlertKind>,
}

enum Letter {
    Alert(Alert),
    /// Answered by being dropped.
    Receipt(#[expect(dead_code)] mpsc::Sender<()>),
}

impl Notifier {
    /// Without a `[notify]` table, it drops everything.
    pub fn start(campaign: &Campaign) -> Result<Self> {
        let (queue, letters): (_, Receiver<Letter>) = mpsc::sync_channel(BACKLOG);
        let Some(settings) = campaign.notify.clone() else {
            return Ok(Self {
                queue,
                kinds: Vec::new(),
            });
        };
        let (webhook, folder, secrets) = (
            settings.webhook()?,
            campaign.folder.clone(),
            campaign.secrets(),
        );
        let deliver = move |alert: &Alert| {
            let run = |argv: &[String]| {
                let mut command = user_command(argv, &folder, &secrets);
                command
                    .arg(json!(alert).to_string())
                    .env("LABLOOP_ALERT", alert.event.name())
                    .env("LABLOOP_ALERT_TEXT", alert.text.replace('\0', ""));
                finish_within(command.stdout(Stdio::null()).spawn()?, HOOK_LIMIT)
            };
            if let Some(Err(error)) = settings.command.as_ref().map(|argv| run(&argv.0)) {
                tracing::warn!("the notify command failed: {error:#}");
            }
            if let Some(Err(error)) = webhook.as_ref().map(|url| post(url, alert)) {
                tracing::warn!("the webhook failed: {error:#}");
            }
        };
        std::thread::spawn(move || {
            letters.iter().for_each(|letter| {
                if let Letter::Alert(alert) = letter {
                    deliver(&alert)
                }
            })
        });
        Ok(Self {
            queue,
            kinds: settings.on.unwrap_or(AlertKind::ALL.to_vec()),
        })
    }

    pub fn send(&self, alert: Alert) {
        if self.kinds.contains(&alert.event) && self.queue.try_send(Letter::Alert(alert)).is_err() {
            tracing::warn!("an alert was dropped, because the hooks are {BACKLOG} behind");
        }
    }

    /// Waits a short while for what has been sent.
    pub fn flush(&self) {
        let (receipt, delivered) = mpsc::channel();
        if self.queue.try_send(Letter::Receipt(receipt)).is_ok() {
            let _ = delivered.recv_timeout(HOOK_LIMIT);
        }
    }
}

fn post(url: &reqwest::Url, alert: &Alert) -> Result<()> {
    let client = platform::http::client()?;
    let mut tries = 1;
    loop {
        match client
            .post(url.clone())
            .timeout(HOOK_LIMIT)
            .json(alert)
            .send()
            .and_then(|response| response.error_for_status())
        {
            Ok(_) => return Ok(()),
            // The URL is often the credential.
            Err(error) if tries == WEBHOOK_TRIES => return Err(error.without_url().into()),
            Err(_) => std::thread::sleep(Duration::from_millis(250) * tries),
        }
        tries += 1;
    }
}
