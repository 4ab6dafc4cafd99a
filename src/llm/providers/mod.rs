//! Talks to a model over HTTP, in any of three wire formats. Knows nothing of studies.

mod anthropic;
mod chat;
mod conversation;
mod dialect;
mod endpoint;
mod ollama;
mod redact;
mod responses;

use std::cell::Cell;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, ensure};
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::{Value, json};

use super::clipped;
use crate::campaign::{AgentSettings, LEAST_CONTEXT};
use crate::platform;
use crate::study::{Role, Usage};
pub use conversation::{Call, Completion, Flaw, Message, Prompt, Tool, ToolResult, tokens_in};
use dialect::Dialect;
use endpoint::{Endpoint, Wire};

const TRIES: u32 = 4;
const MAX_REPLY_BYTES: u64 = 8 << 20;
/// Writing a token to a provider's cache costs this much more than other input.
const CACHE_WRITE_SURCHARGE: f64 = 0.25;

pub enum Fault {
    Down(String),
    /// The key, the model or the server's set-up is wrong.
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
    endpoint: Endpoint,
    key: Option<String>,
    client: Client,
    dialect: Cell<Dialect>,
    /// The context of a server that would cut a longer request short in silence.
    silent_limit: Cell<Option<usize>>,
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
            endpoint: Endpoint::new(settings)?,
            client: platform::http::client()?,
            dialect: Dialect::new(settings.base_url.is_none()).into(),
            silent_limit: Cell::default(),
        })
    }

    /// Whether a conversation is void once its tools change.
    pub fn signs_its_tools(&self) -> bool {
        self.endpoint.wire == Wire::Messages
    }

    /// What a conversation has to have in common with its continuation.
    pub fn identity(&self) -> Value {
        json!([
            self.endpoint.url.as_str(),
            self.settings.model,
            self.settings.effort
        ])
    }

    /// How many tokens a request may have. A server can be restarted at any time, so each turn asks.
    pub fn room(&self, deadline: Instant) -> Result<usize, Fault> {
        let wanted = self.settings.context_tokens();
        self.silent_limit.set(self.ollamas_context(deadline));
        let Some(context) = self.silent_limit.get() else {
            return Ok(wanted);
        };
        let reply = usize::try_from(self.settings.max_output_tokens()).unwrap_or(usize::MAX);
        let room = context.saturating_sub(reply);
        if room < LEAST_CONTEXT {
            return Err(Fault::Refused(format!(
                "Ollama runs `{}` with a context of {context} tokens, and would drop the problem and its bounds without a word. \
                 The agent needs at least {}: restart Ollama with OLLAMA_CONTEXT_LENGTH={}, or give the model that `num_ctx`",
                self.settings.model,
                LEAST_CONTEXT.saturating_add(reply),
                wanted.saturating_add(reply)
            )));
        }
        Ok(room.min(wanted))
    }

    /// Checks the key, the model, its context, and that it can call a tool.
    pub fn check(&self) -> Result<()> {
        let deadline = Instant::now() + self.settings.deadline();
        self.room(deadline)?;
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
        let (completion, _) = self.complete(&prompt, deadline)?;
        ensure!(
            !completion.calls.is_empty() || self.settings.role == Role::Direct,
            "the model answers but calls no tool; use one that can, turn on its server's tool calling, or set role = \"direct\""
        );
        Ok(())
    }

    pub fn complete(
        &self,
        prompt: &Prompt,
        deadline: Instant,
    ) -> Result<(Completion, Usage), Fault> {
        let began = Instant::now();
        if let Some(limit) = self
            .silent_limit
            .get()
            .filter(|&limit| prompt.tokens() > limit)
        {
            return Err(Fault::Rejected(format!(
                "a request of about {} tokens does not fit Ollama's context of {limit}; raise OLLAMA_CONTEXT_LENGTH",
                prompt.tokens()
            )));
        }
        let reply = self.exchange(prompt, deadline)?;
        let parse = |reply: Value| match self.endpoint.wire {
            Wire::Messages => anthropic::completion(&reply),
            Wire::Chat => chat::completion(&reply),
            Wire::Responses => responses::completion(&reply, self.settings.max_output_tokens()),
        };
        let mut completion = serde_json::from_str(&reply)
            .ok()
            .and_then(parse)
            .ok_or_else(|| {
                Fault::Down(format!(
                    "the provider's reply is not a completion: {}",
                    clipped(&reply, 400)
                ))
            })?;
        if completion.tokens.input == 0 {
            // Some local servers count nothing, and the cap must still hold.
            completion.tokens.input = prompt.tokens() as u64;
            completion.tokens.output = tokens_in(&reply) as u64;
        }
        let usage = self.usage(&completion, began.elapsed());
        Ok((completion, usage))
    }

    fn usage(&self, completion: &Completion, time: Duration) -> Usage {
        let tokens = completion.tokens;
        let priced = |tokens: f64, price: Option<f64>| tokens * price.unwrap_or(0.0) / 1e6;
        let charged_input =
            tokens.input as f64 + CACHE_WRITE_SURCHARGE * tokens.cache_writes as f64;
        Usage {
            input_tokens: tokens.input,
            cached_tokens: tokens.cache_reads,
            output_tokens: tokens.output,
            cost: priced(charged_input, self.settings.input_price)
                + priced(tokens.output as f64, self.settings.output_price),
            seconds: time.as_millis() as f64 / 1e3,
        }
    }

    /// Retries what may pass, while the deadline allows.
    fn exchange(&self, prompt: &Prompt, deadline: Instant) -> Result<String, Fault> {
        let request = match self.endpoint.wire {
            Wire::Messages => anthropic::request,
            Wire::Chat => chat::request,
            Wire::Responses => responses::request,
        };
        let mut tries = 1;
        loop {
            let body = request(&self.settings, self.dialect.get(), prompt);
            let (fault, retry) = match self.post(&body, deadline) {
                Ok(reply) => return Ok(reply),
                Err(failure) => failure,
            };
            if let Fault::Rejected(cause) = &fault
                && let Some(dialect) = self.dialect.get().corrected(cause)
            {
                self.dialect.set(dialect);
                continue;
            }
            let pause = match retry {
                Retry::Never => return Err(fault),
                Retry::Soon => Duration::from_millis(250) * 2_u32.pow(tries),
                Retry::After(pause) => pause,
            };
            if tries >= TRIES || pause >= deadline.saturating_duration_since(Instant::now()) {
                return Err(fault);
            }
            std::thread::sleep(pause);
            tries += 1;
        }
    }

    fn post(&self, body: &Value, deadline: Instant) -> Result<String, (Fault, Retry)> {
        let request = self.client.post(self.endpoint.url.clone()).json(body);
        let request = self.patient(request, deadline.saturating_duration_since(Instant::now()));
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
        if status.is_success() {
            return Ok(text);
        }
        Err(self.failure(status.as_u16(), &text, pause))
    }

    fn patient(&self, request: RequestBuilder, patience: Duration) -> RequestBuilder {
        self.endpoint
            .authorize(request, self.key.as_deref())
            .timeout(patience)
    }

    fn failure(&self, status: u16, text: &str, pause: Option<Duration>) -> (Fault, Retry) {
        let cause = format!(
            "the provider answered {status}: {}",
            clipped(text.trim(), 400)
        );
        let fault = match status {
            401 | 403 => {
                let variable = self
                    .settings
                    .key_variable()
                    .unwrap_or("`agent.api_key_env`");
                Fault::Refused(format!("{cause}; check the key in {variable}"))
            }
            300..=399 | 404 => {
                Fault::Refused(format!("{cause}; check `agent.model` and `agent.base_url`"))
            }
            429 if text.contains("insufficient_quota") || text.contains("spend") => {
                Fault::Down(cause)
            }
            408 | 429 | 500.. => {
                return (Fault::Down(cause), pause.map_or(Retry::Soon, Retry::After));
            }
            _ if self.endpoint.wire == Wire::Chat && text.contains("/v1/responses") => {
                Fault::Refused(format!("{cause}; set `agent.api` to \"responses\""))
            }
            _ => Fault::Rejected(cause),
        };
        (fault, Retry::Never)
    }
}
