//! A scripted model behind either provider's API. It answers 400 to any breach of that API's rules.
//! It shows that the loop is right, and nothing about how well a real model steers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http_stub::{self, Received};
use crate::lab::Lab;

pub const KEY: &str = "sk-test-0123456789abcdef";
pub const PROVIDERS: [&str; 2] = ["anthropic", "openai"];

/// A request, in terms of neither API.
#[derive(Clone)]
pub struct Heard {
    pub body: Value,
    /// What came after the model's last reply: text, and tool results.
    pub text: String,
    pub results: Vec<Value>,
    /// The latest briefing's sentence and facts.
    pub why: String,
    pub facts: Value,
    /// How many replies the model has made since that briefing.
    pub step: usize,
    pub tools: Vec<String>,
}

pub enum Say {
    Calls(Vec<(&'static str, Value)>),
    Text(String),
    /// With the provider's own reason for stopping.
    CutOff,
    Refusal,
    Status(u16),
}

pub fn call(tool: &'static str, flags: Value) -> Say {
    Say::Calls(vec![(tool, flags)])
}

impl Heard {
    /// What an agreeable agent does: take the engine's points, or pass.
    pub fn comply(&self) -> Say {
        let commit = |config: &Value| {
            (
                "submit",
                json!({"config": config, "reason": "the engine's point looks sound"}),
            )
        };
        match self.facts["engine_proposal"].as_array() {
            _ if self.tools.is_empty() => Say::Text("OK".into()),
            _ if self.why.contains("campaign is over") => {
                call("report", json!({"text": "The best was trial {best.id}."}))
            }
            _ if self.text.contains("Nothing new starts") => {
                call("answer", json!({"text": "Noted."}))
            }
            Some(points) if self.why.contains("Open") || self.why.contains("slot is free") => {
                Say::Calls(points.iter().map(commit).collect())
            }
            _ => call("done", json!({"reason": "the engine is doing well"})),
        }
    }
}

#[derive(Default)]
struct Record {
    heard: Vec<Heard>,
    breaches: Vec<String>,
    /// By each reply's number: all that came before it, and the reply itself.
    replies: HashMap<String, Value>,
}

pub struct Model {
    provider: &'static str,
    pub url: String,
    record: Arc<Mutex<Record>>,
}

impl Model {
    pub fn new(
        provider: &'static str,
        script: impl Fn(&Heard) -> Say + Send + Sync + 'static,
    ) -> Self {
        let record = Arc::<Mutex<Record>>::default();
        let shared = record.clone();
        let url = http_stub::serve(move |request| {
            let key = if provider == "openai" {
                ("authorization", format!("Bearer {KEY}"))
            } else {
                ("x-api-key", KEY.into())
            };
            if request.headers.get(key.0) != Some(&key.1) {
                return (
                    401,
                    json!({"error": format!("wrong key {:?}", request.headers.get(key.0))}),
                );
            }
            let heard = hear(&request.body);
            let mut record = shared.lock().unwrap();
            if let Err(breach) = check(provider, &request, &record.replies) {
                record.breaches.push(breach.clone());
                return (400, json!({"error": breach}));
            }
            record.heard.push(heard.clone());
            let id = format!("r{}", record.heard.len());
            drop(record);
            let (reply, message) = match script(&heard) {
                Say::Status(status) => return (status, json!({"error": "scripted"})),
                say => render(provider, &id, say),
            };
            let messages = [
                request.body["messages"].as_array().unwrap().clone(),
                vec![message],
            ]
            .concat();
            shared.lock().unwrap().replies.insert(
                id,
                json!([request.body["system"], request.body["tools"], messages]),
            );
            (200, reply)
        });
        Self {
            provider,
            url,
            record,
        }
    }

    /// Adds this model to a lab's campaign.
    pub fn join(&self, mut lab: Lab, settings: &str) -> Lab {
        let Self { provider, url, .. } = self;
        let agent = format!(
            "[agent]\nprovider = \"{provider}\"\nmodel = \"m\"\nbase_url = \"{url}/v1\"\napi_key_env = \"MODEL_KEY\"\n{settings}"
        );
        lab.write(
            "campaign.toml",
            &format!("{}\n{agent}\n", lab.read("campaign.toml")),
        );
        lab.environment.push(("MODEL_KEY".into(), KEY.into()));
        lab
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.record.lock().unwrap().heard.clone()
    }

    /// All that the model was told after its own replies.
    pub fn told(&self) -> String {
        self.heard()
            .iter()
            .map(|heard| format!("{} {}\n", json!(heard.results), heard.text))
            .collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || self.record.lock().unwrap().breaches.is_empty(),
            "{:?}",
            self.record.lock().unwrap().breaches
        );
    }
}

fn items(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

fn hear(body: &Value) -> Heard {
    let name = |tool: &Value| {
        tool["name"]
            .as_str()
            .or(tool["function"]["name"].as_str())
            .unwrap()
            .to_string()
    };
    let tools = items(&body["tools"]).map(name).collect();
    let mut heard = Heard {
        body: body.clone(),
        text: String::new(),
        results: Vec::new(),
        why: String::new(),
        facts: Value::Null,
        step: 0,
        tools,
    };
    for message in items(&body["messages"]) {
        let parse = |content: &Value| {
            content
                .as_str()
                .map(|text| serde_json::from_str(text).unwrap_or(json!(text)))
        };
        match message["role"].as_str().unwrap() {
            "assistant" => {
                (heard.text, heard.results, heard.step) =
                    (String::new(), Vec::new(), heard.step + 1)
            }
            "tool" => heard.results.extend(parse(&message["content"])),
            "user" => {
                heard.results.extend(
                    items(&message["content"]).filter_map(|block| parse(&block["content"])),
                );
                let texts = items(&message["content"])
                    .filter_map(|block| block["text"].as_str())
                    .chain(message["content"].as_str());
                heard.text = texts.collect::<Vec<_>>().join("\n\n");
                if let Some((_, briefing)) = heard.text.rsplit_once("# Briefing\n\n") {
                    let mut parts = briefing.split("\n\n");
                    (heard.why, heard.facts, heard.step) = (
                        parts.next().unwrap().into(),
                        serde_json::from_str(parts.next().unwrap()).unwrap(),
                        0,
                    );
                }
            }
            _ => {}
        }
    }
    heard
}

fn check(
    provider: &str,
    request: &Received,
    replies: &HashMap<String, Value>,
) -> Result<(), String> {
    let rule = |holds: bool, breach: &str| {
        if holds {
            Ok(())
        } else {
            Err(breach.to_string())
        }
    };
    let (body, messages) = (&request.body, request.body["messages"].as_array().unwrap());
    rule(
        body["temperature"].is_null()
            && body["thinking"]["budget_tokens"].is_null()
            && body["stream"].is_null(),
        "a refused parameter",
    )?;
    rule(
        messages.last().unwrap()["role"] != "assistant",
        "the last message is the model's",
    )?;
    if provider == "openai" {
        rule(
            request.path == "/v1/chat/completions" && body["max_tokens"].is_null(),
            "a wrong path, or max_tokens",
        )?;
        let mut open: Vec<&Value> = Vec::new();
        for message in messages {
            if message["role"] == "tool" {
                rule(
                    !open.is_empty() && *open.remove(0) == message["tool_call_id"],
                    "a result without its call",
                )?;
            } else {
                rule(open.is_empty(), "an unanswered call")?;
                open = items(&message["tool_calls"])
                    .map(|call| &call["id"])
                    .collect();
            }
        }
        return rule(open.is_empty(), "an unanswered call");
    }
    rule(
        request.path == "/v1/messages"
            && request.headers.contains_key("anthropic-version")
            && body["max_tokens"].is_u64(),
        "a wrong path, version or max_tokens",
    )?;
    for (index, message) in messages.iter().enumerate() {
        rule(
            message["role"] == ["user", "assistant"][index % 2]
                && items(&message["content"]).next().is_some(),
            "roles do not alternate, or a message is empty",
        )?;
        if index % 2 == 1 {
            let calls: Vec<_> = items(&message["content"])
                .filter_map(|block| block.get("id"))
                .collect();
            let results: Vec<_> = items(&messages[index + 1]["content"])
                .map_while(|block| block.get("tool_use_id"))
                .collect();
            rule(
                calls == results,
                "the results are not all first in the next message",
            )?;
        }
    }
    // The last thinking block is valid only if it and all before it are unchanged.
    let Some(last) = messages.len().checked_sub(2) else {
        return Ok(());
    };
    let signed = messages[last]["content"][0]["signature"]
        .as_str()
        .and_then(|id| replies.get(id));
    rule(
        signed == Some(&json!([body["system"], body["tools"], messages[..=last]])),
        "the history changed under a thinking block",
    )
}

/// The reply, and the message that it adds to the conversation. A string as flags is sent as it is.
fn render(provider: &str, id: &str, say: Say) -> (Value, Value) {
    let (calls, text, stops) = match say {
        Say::Calls(calls) => (calls, None, ["tool_use", "tool_calls"]),
        Say::Text(text) => (Vec::new(), Some(text), ["end_turn", "stop"]),
        Say::CutOff => (vec![("stop", json!({}))], None, ["max_tokens", "length"]),
        Say::Refusal | Say::Status(_) => (Vec::new(), None, ["refusal", "content_filter"]),
    };
    let calls = calls
        .into_iter()
        .enumerate()
        .map(|(index, (name, flags))| (format!("{id}_{index}"), name, flags));
    if provider == "openai" {
        let arguments = |flags: Value| flags.as_str().map_or_else(|| flags.to_string(), Into::into);
        let calls: Value = calls.map(|(id, name, flags)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments(flags)}})).collect();
        let message =
            json!({"role": "assistant", "content": text, "tool_calls": calls, "refusal": null});
        let usage = json!({"prompt_tokens": 1000, "completion_tokens": 50, "prompt_tokens_details": {"cached_tokens": 800}});
        return (
            json!({"choices": [{"message": message, "finish_reason": stops[1]}], "usage": usage}),
            message,
        );
    }
    let blocks = [json!({"type": "thinking", "thinking": "Hm.", "signature": id})]
        .into_iter()
        .chain(text.map(|text| json!({"type": "text", "text": text})));
    let content: Value = blocks
        .chain(calls.map(
            |(id, name, flags)| json!({"type": "tool_use", "id": id, "name": name, "input": flags}),
        ))
        .collect();
    let usage = json!({"input_tokens": 150, "cache_creation_input_tokens": 50, "cache_read_input_tokens": 800, "output_tokens": 50});
    (
        json!({"content": content, "stop_reason": stops[0], "usage": usage}),
        json!({"role": "assistant", "content": content}),
    )
}
