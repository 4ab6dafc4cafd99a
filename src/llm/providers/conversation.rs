//! What is said to a model and what it says back, in terms of no one API.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// What the model is made to say between its tools' results and the next words of the host.
pub const BRIDGE: &str = "Noted.";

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

#[derive(Serialize)]
pub struct Prompt<'a> {
    pub system: &'a str,
    pub tools: &'a [Tool],
    pub messages: &'a [Message],
}

pub struct Completion {
    pub raw: Value,
    pub text: String,
    pub calls: Vec<Call>,
    pub flaw: Option<Flaw>,
    pub tokens: Tokens,
}

/// Why a reply cannot be used.
#[derive(Clone, Debug, PartialEq)]
pub enum Flaw {
    CutOff,
    /// With the provider's reason.
    Refusal(String),
}

#[derive(Clone, Copy, Default)]
pub struct Tokens {
    /// All of the input, including what a cache read or wrote.
    pub input: u64,
    pub cache_reads: u64,
    pub cache_writes: u64,
    /// With any thinking, shown or not.
    pub output: u64,
}

/// A stretch of the conversation in an order that every chat template takes.
pub enum Part<'a> {
    User(String),
    Assistant(&'a Value),
    Results(&'a [ToolResult]),
    Bridge,
}

impl Prompt<'_> {
    /// Joins the host's successive messages, since many templates insist that roles alternate. Mistral's also
    /// refuse one straight after a tool's result; `needs_bridge` says so of the reply that called the tool.
    pub fn parts(&self, needs_bridge: impl Fn(&Value) -> bool) -> Vec<Part<'_>> {
        let mut parts = Vec::new();
        for message in self.messages {
            match (message, &mut parts[..]) {
                (Message::User(text), [.., Part::User(earlier)]) => {
                    *earlier += "\n\n";
                    *earlier += text;
                }
                (Message::User(text), [.., Part::Assistant(raw), Part::Results(_)])
                    if needs_bridge(raw) =>
                {
                    parts.extend([Part::Bridge, Part::User(text.clone())]);
                }
                (Message::User(text), _) => parts.push(Part::User(text.clone())),
                (Message::Assistant { raw, .. }, _) => parts.push(Part::Assistant(raw)),
                (Message::Results(results), _) => parts.push(Part::Results(results)),
            }
        }
        parts
    }

    pub fn tokens(&self) -> usize {
        let said = |message: &Message| match message {
            Message::User(text) => tokens_in(text),
            Message::Assistant { raw, .. } => tokens_in(&raw.to_string()),
            Message::Results(results) => results
                .iter()
                .map(|result| tokens_in(&result.content))
                .sum(),
        };
        let conversation: usize = self.messages.iter().map(said).sum();
        tokens_in(self.system) + tokens_in(&json!(self.tools).to_string()) + conversation
    }
}

/// An estimate on the high side. Many tokenizers spend a token on each digit, and on the marks around a number.
pub fn tokens_in(text: &str) -> usize {
    const BYTES_PER_TOKEN: usize = 3;
    let is_single = |byte: &u8| byte.is_ascii_digit() || b".,".contains(byte);
    let singles = text.bytes().filter(is_single).count();
    singles + (text.len() - singles) / BYTES_PER_TOKEN
}

impl Completion {
    pub fn message(&self) -> Message {
        Message::Assistant {
            raw: self.raw.clone(),
            calls: self.calls.clone(),
        }
    }
}

impl Call {
    /// Reads the name and arguments of a call in one of OpenAI's formats, and leaves it fit to be sent back.
    pub(super) fn take_from(function: &mut Value, id: String) -> Option<Self> {
        let name = function["name"].as_str()?.into();
        let arguments = match &function["arguments"] {
            Value::String(text) if !text.trim().is_empty() => text.clone(),
            Value::String(_) | Value::Null => "{}".into(),
            parsed => parsed.to_string(),
        };
        // Some servers parse the history, and refuse one that holds invalid JSON.
        let is_valid = serde_json::from_str::<Value>(&arguments).is_ok();
        function["arguments"] = json!(if is_valid { &arguments } else { "{}" });
        Some(Self {
            id,
            name,
            arguments,
        })
    }
}

impl Tokens {
    /// From the `usage` of one of OpenAI's formats, which differ in what they call the input and the output.
    pub(super) fn of_openai(usage: &Value, input: &str, output: &str) -> Self {
        let count = |value: &Value| value.as_u64().unwrap_or(0);
        let details = &usage[format!("{input}_details")];
        let input = count(&usage[input]);
        // Gemini counts its thinking only in the total.
        let beyond_input = count(&usage["total_tokens"]).saturating_sub(input);
        Self {
            input,
            cache_reads: count(&details["cached_tokens"]),
            cache_writes: count(&details["cache_write_tokens"]),
            output: count(&usage[output]).max(beyond_input),
        }
    }
}

impl Flaw {
    pub(super) fn refusal<'a>(reasons: impl IntoIterator<Item = &'a Value>) -> Self {
        let reasons: Vec<&str> = reasons.into_iter().filter_map(Value::as_str).collect();
        Self::Refusal(match reasons[..] {
            [] => "no reason given".into(),
            _ => crate::llm::clipped(&reasons.join(": "), 400),
        })
    }

    /// What the model is told of it.
    pub fn complaint(&self) -> String {
        match self {
            Self::CutOff => {
                "Your reply was cut off at the length limit, and none of it was used. Be briefer."
                    .into()
            }
            Self::Refusal(reason) => format!(
                "Your last reply was a refusal ({}). The bounds and goals of this campaign are those that a person set.",
                json!(reason)
            ),
        }
    }
}
