//! An alert as a webhook's body, in which a chat service finds something to display.
//!
//! The text may come from an instrument, so it can neither ping a channel nor hide a link.

use reqwest::Url;
use serde_json::{Value, json};

use super::Alert;
use crate::campaign::ChatFormat;

/// Discord refuses a longer message.
const MAX_CHARACTERS: usize = 2000;

/// Teams has no telling address, and its form harms no plain receiver, so it is the default.
pub fn format_of(url: &Url) -> ChatFormat {
    let host = url.host_str().unwrap_or_default();
    let path = url.path();
    // Mattermost and Rocket.Chat, under /hooks/, speak Slack's format, as Discord does on request.
    let is_slacks = ["/services/", "/hooks/"]
        .iter()
        .any(|start| path.starts_with(start))
        || path.ends_with("/slack");
    if host.ends_with("slack.com") || is_slacks {
        ChatFormat::Slack
    } else if host.contains("discord") || path.starts_with("/api/webhooks/") {
        ChatFormat::Discord
    } else {
        ChatFormat::Teams
    }
}

/// The alert's own fields, and those that the service reads.
pub fn body(alert: &Alert, format: ChatFormat) -> Value {
    let shown: String = alert
        .text
        .replace("](", "] (")
        .chars()
        .take(MAX_CHARACTERS)
        .collect();
    let mut body = json!(alert);
    if format == ChatFormat::Slack {
        body["text"] = shown
            .replace('&', "&amp;")
            .replace('<', "&lt;")
            .replace('>', "&gt;")
            .into();
        body["mrkdwn"] = false.into();
        return body;
    }
    body["content"] = json!(shown);
    body["allowed_mentions"] = json!({"parse": []});
    if format == ChatFormat::Teams {
        body["type"] = "message".into();
        body["attachments"] = json!([{
            "contentType": "application/vnd.microsoft.card.adaptive",
            "content": {
                "type": "AdaptiveCard",
                "version": "1.2",
                "body": [{"type": "TextBlock", "text": shown, "wrap": true}],
            },
        }]);
    }
    body
}
