//! Talks to a model over HTTP, in either of two wire formats. Knows nothing of studies.

mod anthropic;
mod openai;
mod redact;

use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::blocking::Client;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::clipped;
use crate::campaign::{AgentSettings, ProviderKind};
use crate::platform;
use crate::study::Usage;

const TRIES: u32 = 4;
const MAX_REPLY_BYTES: u64 = 8 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    User(String),
    /// `raw` goes back to the provider as it came, with any thinking in it.
    Assistant {
        raw: Value,
        calls: Vec<Call>,
    },
    /// One for each call of the message before.
    Results(Vec<ToolResult>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: String,
    pub name: String,
    /// Meant to be JSON.
    pub arguments: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolResult {
    pub id: String,
    pub content: String,
    pub is_error: bool,
}

#[derive(Serialize)]
pub struct Tool {
    pub name: &'static str,
    pub description: &'static str,
    pub schema: Value,
}

pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [Tool],
    pub messages: &'a [Message],
}

pub struct Completion {
    pub raw: Value,
    pub text: String,
    pub calls: Vec<Call>,
    /// Why the reply cannot be used.
    pub flaw: Option<&'static str>,
    pub usage: Usage,
}

const CUT_OFF: &str =
    "Your reply was cut off at the length limit, and none of it was used. Be briefer.";
const REFUSED: &str =
    "Your reply was a refusal. This is routine optimization within limits that a person set.";

impl Completion {
    pub fn message(&self) -> Message {
        Message::Assistant {
            raw: self.raw.clone(),
            calls: self.calls.clone(),
        }
    }
}

pub enum Fault {
    Down(String),
    /// The key or the model is wrong.
    Refused(String),
    /// The request is, perhaps by being too long.
    Rejected(String),
}

impl From<Fault> for anyhow::Error {
    fn from(fault: Fault) -> Self {
        let (Fault::Down(cause) | Fault::Refused(cause) | Fault::Rejected(cause)) = fault;
        anyhow!(cause)
    }
}

enum Retry {
    Never,
    Soon,
    After(Duration),
}

pub struct Provider {
    settings: AgentSettings,
    key: Option<String>,
    client: Client,
}

impl Provider {
    pub fn new(settings: &AgentSettings) -> Result<Self> {
        let read = |name: &str| {
            let key = std::env::var(name)
                .ok()
                .map(|key| key.trim().to_string())
                .filter(|key| !key.is_empty());
            key.with_context(|| {
                format!("the API key is missing; set the environment variable {name}")
            })
        };
        Ok(Self {
            key: settings.key_variable().map(read).transpose()?,
            settings: settings.clone(),
            client: platform::http::client()?,
        })
    }

    /// Checks the key, the model, and that it can call a tool.
    pub fn check(&self) -> Result<()> {
        let tools = [Tool {
            name: "status",
            description: "Reports the status",
            schema: json!({"type": "object", "properties": {}}),
        }];
        let prompt = Prompt {
            system: "This is a check of tool calling.",
            tools: &tools,
            messages: &[Message::User("Call the status tool.".into())],
        };
        let completion = self.complete(&prompt, Instant::now() + self.settings.deadline())?;
        ensure!(
            !completion.calls.is_empty() || self.settings.role == crate::study::Role::Direct,
            "the model answers but calls no tool; use one that can, turn on its server's tool calling, or set role = \"direct\""
        );
        Ok(())
    }

    /// Retries what may pass, while the deadline allows.
    pub fn complete(&self, prompt: &Prompt, deadline: Instant) -> Result<Completion, Fault> {
        let began = Instant::now();
        let is_anthropic = self.settings.provider == ProviderKind::Anthropic;
        let request = if is_anthropic {
            anthropic::request
        } else {
            openai::request
        };
        let (url, body) = request(&self.settings, prompt);
        let mut tries = 1;
        let reply = loop {
            match self.post(&url, &body, deadline) {
                Ok(reply) => break reply,
                Err((fault, retry)) => {
                    let pause = match retry {
                        Retry::Never => None,
                        Retry::Soon => Some(Duration::from_millis(250) * 2_u32.pow(tries)),
                        Retry::After(pause) => Some(pause),
                    };
                    std::thread::sleep(
                        pause
                            .filter(|&pause| {
                                tries < TRIES
                                    && pause < deadline.saturating_duration_since(Instant::now())
                            })
                            .ok_or(fault)?,
                    );
                    tries += 1;
                }
            }
        };
        let parsed = serde_json::from_str(&reply).ok().and_then(if is_anthropic {
            anthropic::completion
        } else {
            openai::completion
        });
        let mut completion = parsed.ok_or_else(|| {
            Fault::Down(format!(
                "the provider's reply is not a completion: {}",
                clipped(&reply, 200)
            ))
        })?;
        let usage = &mut completion.usage;
        if usage.input_tokens == 0 {
            // Some local servers count nothing, and the cap must still hold.
            (usage.input_tokens, usage.output_tokens) =
                (body.to_string().len() as u64 / 3, reply.len() as u64 / 3);
        }
        let priced = |tokens: u64, price: Option<f64>| tokens as f64 * price.unwrap_or(0.0) / 1e6;
        usage.cost = priced(usage.input_tokens, self.settings.input_price)
            + priced(usage.output_tokens, self.settings.output_price);
        usage.seconds = began.elapsed().as_millis() as f64 / 1e3;
        Ok(completion)
    }

    fn post(&self, url: &str, body: &Value, deadline: Instant) -> Result<String, (Fault, Retry)> {
        let mut request = self
            .client
            .post(url)
            .json(body)
            .timeout(deadline.saturating_duration_since(Instant::now()));
        request = match (self.settings.provider, &self.key) {
            (ProviderKind::Anthropic, key) => key.iter().fold(
                request.header("anthropic-version", "2023-06-01"),
                |request, key| request.header("x-api-key", key),
            ),
            (ProviderKind::OpenAi, key) => key
                .iter()
                .fold(request, |request, key| request.bearer_auth(key)),
        };
        let unreachable = |error: anyhow::Error| {
            (
                Fault::Down(format!("the provider does not answer: {error:#}")),
                Retry::Soon,
            )
        };
        let response = request.send().map_err(|error| unreachable(error.into()))?;
        let status = response.status();
        let pause = platform::http::retry_after(&response);
        let text = std::io::read_to_string(std::io::Read::take(response, MAX_REPLY_BYTES))
            .map_err(|error| unreachable(error.into()))?;
        let text = redact::redact(&text, self.key.as_deref().unwrap_or_default());
        let cause = || {
            format!(
                "the provider answered {}: {}",
                status.as_u16(),
                clipped(text.trim(), 400)
            )
        };
        match status.as_u16() {
            200..=299 => Ok(text),
            401 | 403 => Err((
                Fault::Refused(format!(
                    "{}; check the key in {}",
                    cause(),
                    self.settings
                        .key_variable()
                        .unwrap_or("`agent.api_key_env`")
                )),
                Retry::Never,
            )),
            300..=399 | 404 => Err((
                Fault::Refused(format!(
                    "{}; check `agent.model` and `agent.base_url`",
                    cause()
                )),
                Retry::Never,
            )),
            429 if ["insufficient_quota", "spend"]
                .iter()
                .any(|sign| text.contains(sign)) =>
            {
                Err((Fault::Down(cause()), Retry::Never))
            }
            408 | 429 | 500.. => Err((
                Fault::Down(cause()),
                pause.map_or(Retry::Soon, Retry::After),
            )),
            _ => Err((Fault::Rejected(cause()), Retry::Never)),
        }
    }
}
