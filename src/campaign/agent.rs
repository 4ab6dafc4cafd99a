//! The `[agent]` table of a campaign file.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Span;
use crate::study::{Charter, Role};

crate::named!(ProviderKind as "provider" { Anthropic = "anthropic", OpenAi = "openai" });

crate::named!(
    /// OpenAI's two interfaces.
    Api as "api" { Responses = "responses", Chat = "chat" }
);

/// The instructions and the tools take about half of this.
pub const LEAST_CONTEXT: usize = 6000;

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AgentSettings {
    pub provider: ProviderKind,
    pub model: String,
    pub base_url: Option<String>,
    pub api: Option<Api>,
    pub api_key_env: Option<String>,
    /// Passed to the provider as it is.
    pub effort: Option<String>,
    #[serde(default)]
    pub role: Role,
    pub opening: Option<usize>,
    #[serde(default)]
    pub may_stop: bool,
    /// For one decision.
    pub deadline: Option<Span>,
    /// How long it may keep free slots idle, to wait for results.
    pub max_wait: Option<Span>,
    pub max_calls: Option<usize>,
    pub max_output_tokens: Option<u64>,
    pub context_tokens: Option<usize>,
    pub token_cap: Option<u64>,
    pub spend_cap: Option<f64>,
    /// For a million tokens.
    pub input_price: Option<f64>,
    pub output_price: Option<f64>,
    /// The interpreter of `analyze`.
    pub python: Option<PathBuf>,
}

impl AgentSettings {
    pub fn check(&self) -> Result<()> {
        let amounts = [self.spend_cap, self.input_price, self.output_price];
        ensure!(
            amounts
                .iter()
                .flatten()
                .all(|amount| (0.0..1e12).contains(amount)),
            "prices and `spend_cap` must be 0 or more"
        );
        ensure!(
            self.spend_cap.is_none() || amounts.iter().all(Option::is_some),
            "`spend_cap` needs `input_price` and `output_price`, for a million tokens each"
        );
        ensure!(
            self.max_calls() > 0 && !self.deadline().is_zero(),
            "`max_calls` and `deadline` must be above 0"
        );
        ensure!(
            self.context_tokens() >= LEAST_CONTEXT,
            "`context_tokens` must be at least {LEAST_CONTEXT}"
        );
        ensure!(
            self.api.is_none() || self.provider == ProviderKind::OpenAi,
            "`api` chooses between OpenAI's interfaces, so it needs provider = \"openai\""
        );
        // The study keeps these settings, so a key that was pasted in the wrong place must stop here.
        let is_name = |name: &String| {
            !name.is_empty()
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
                && (name.len() < 24 || !name.contains(char::is_lowercase))
        };
        ensure!(
            self.api_key_env.iter().all(is_name),
            "`api_key_env` is the name of an environment variable, not the key itself"
        );
        let is_plain = |url: reqwest::Url| {
            ["http", "https"].contains(&url.scheme())
                && !url.authority().contains('@')
                && url.query_pairs().all(|(key, _)| key == "api-version")
        };
        ensure!(
            self.base_url
                .iter()
                .all(|url| url.parse().is_ok_and(is_plain)),
            "`base_url` must be an http:// or https:// URL without a password, and with no query but `api-version`"
        );
        Ok(())
    }

    pub fn charter(&self) -> Charter {
        let Self {
            role,
            opening,
            may_stop,
            token_cap,
            spend_cap,
            ..
        } = *self;
        Charter {
            role,
            opening,
            may_stop,
            token_cap: token_cap.unwrap_or(20_000_000),
            spend_cap,
        }
    }

    pub fn deadline(&self) -> Duration {
        self.deadline.unwrap_or(Span::seconds(180)).0
    }

    pub fn max_wait(&self) -> Duration {
        self.max_wait.unwrap_or(Span::seconds(3600)).0
    }

    pub fn context_tokens(&self) -> usize {
        self.context_tokens.unwrap_or(32_000)
    }

    /// A local server's context has to hold the reply too, so the cap is lower there.
    pub fn max_output_tokens(&self) -> u64 {
        let may_be_local = self.provider == ProviderKind::OpenAi && self.base_url.is_some();
        self.max_output_tokens
            .unwrap_or(if may_be_local { 4096 } else { 16_000 })
    }

    pub fn max_calls(&self) -> usize {
        self.max_calls.unwrap_or(12)
    }

    /// A provider's usual key is never sent to another server unless it is named.
    pub fn key_variable(&self) -> Option<&str> {
        let usual = if self.provider == ProviderKind::Anthropic {
            "ANTHROPIC_API_KEY"
        } else {
            "OPENAI_API_KEY"
        };
        self.api_key_env
            .as_deref()
            .or(self.base_url.is_none().then_some(usual))
    }
}
