//! A scripted model behind any of the three APIs. It answers 400 to any breach of that API's rules.
//! It shows that the loop is right, and nothing about how well a real model steers.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::http_stub::{self, Received};
use crate::lab::Lab;
use crate::wires::{self, conversation, items};

pub const KEY: &str = "sk-test-0123456789abcdef";
/// `openai` is its chat completions.
pub const PROVIDERS: [&str; 3] = ["anthropic", "openai", "responses"];

/// A request, in terms of no one API.
#[derive(Clone, Default)]
pub struct Heard {
    pub path: String,
    pub headers: HashMap<String, String>,
    pub body: Value,
    /// What came after the model's last reply: text, and tool results.
    pub text: String,
    pub results: Vec<Value>,
    /// The latest briefing's sentences and facts.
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
    /// A 400 with these words.
    Rejection(&'static str),
}

pub fn call(tool: &'static str, flags: Value) -> Say {
    Say::Calls(vec![(tool, flags)])
}

impl Heard {
    /// What an agreeable agent does: take the engine's points, or pass.
    pub fn comply(&self) -> Say {
        let commit = |proposal: &Value| {
            let reason = "the engine's point looks sound";
            (
                "submit",
                json!({"config": proposal["config"], "reason": reason}),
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

    fn new(request: &Received) -> Self {
        let name = |tool: &Value| {
            tool.get("function").unwrap_or(tool)["name"]
                .as_str()
                .unwrap()
                .into()
        };
        let mut heard = Self {
            path: request.path.clone(),
            headers: request.headers.clone(),
            body: request.body.clone(),
            tools: items(&request.body["tools"]).map(name).collect(),
            ..Self::default()
        };
        let mut is_speaking = false;
        for item in conversation(&request.body) {
            let is_a_bridge = item["content"] == "Noted." || item["content"][0]["text"] == "Noted.";
            let is_the_models =
                !is_a_bridge && (item["role"] == "assistant" || item["type"] == "function_call");
            if is_the_models && !is_speaking {
                heard.text.clear();
                heard.results.clear();
                heard.step += 1;
            }
            is_speaking = is_the_models;
            match item["role"].as_str() {
                Some("tool") => heard.take_result(&item["content"]),
                Some("user") => heard.take_words(&item["content"]),
                _ => heard.take_result(&item["output"]),
            }
        }
        heard
    }

    fn take_result(&mut self, content: &Value) {
        let parse = |text| serde_json::from_str(text).unwrap_or(json!(text));
        self.results.extend(content.as_str().map(parse));
    }

    fn take_words(&mut self, content: &Value) {
        items(content).for_each(|block| self.take_result(&block["content"]));
        let blocks = items(content).filter_map(|block| block["text"].as_str());
        let texts: Vec<&str> = blocks.chain(content.as_str()).collect();
        self.text = texts.join("\n\n");
        if let Some((_, briefing)) = self.text.rsplit_once("# Briefing\n\n") {
            let mut parts = briefing.split("\n\n");
            self.why = parts.next().unwrap().into();
            self.facts = serde_json::from_str(parts.next().unwrap()).unwrap();
            self.step = 0;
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
        Self::serve(provider, None, script)
    }

    /// One without thinking, each of whose requests a real server has to take first. It passes on all else.
    pub fn judged_by(
        server: &str,
        provider: &'static str,
        script: impl Fn(&Heard) -> Say + Send + Sync + 'static,
    ) -> Self {
        Self::serve(provider, Some(server.into()), script)
    }

    fn serve(
        provider: &'static str,
        judge: Option<String>,
        script: impl Fn(&Heard) -> Say + Send + Sync + 'static,
    ) -> Self {
        let record = Arc::<Mutex<Record>>::default();
        let shared = record.clone();
        let url = http_stub::serve(move |request| {
            if request.path.starts_with("/api/") {
                return judge.as_ref().map_or((404, Value::Null), |server| {
                    http_stub::forward(server, &request)
                });
            }
            let (header, key) = match provider {
                "anthropic" => ("x-api-key", KEY.into()),
                _ => ("authorization", format!("Bearer {KEY}")),
            };
            if request.headers.get(header) != Some(&key) {
                return (
                    401,
                    json!({"error": format!("wrong key {:?}", request.headers.get(header))}),
                );
            }
            let mut heard = Heard::new(&request);
            let verdict = match &judge {
                Some(server) => submit_to(server, &request, &mut heard),
                None => wires::check(provider, &request, &shared.lock().unwrap().replies)
                    .map_err(Into::into),
            };
            let mut record = shared.lock().unwrap();
            if let Err(breach) = verdict {
                record.breaches.push(breach.clone());
                return (400, json!({"error": breach}));
            }
            record.heard.push(heard.clone());
            let id = format!("r{}", record.heard.len());
            drop(record);
            let rendered = match script(&heard) {
                Say::Status(status) => return (status, json!({"error": "scripted"})),
                Say::Rejection(words) => return (400, json!({"error": words})),
                say => wires::render(provider, &id, say, judge.is_none()),
            };
            let so_far = [conversation(&request.body), &rendered.items].concat();
            shared
                .lock()
                .unwrap()
                .replies
                .insert(id, wires::signed(&request.body, &so_far));
            (200, rendered.reply)
        });
        Self {
            provider,
            url,
            record,
        }
    }

    /// Adds this model to a lab's campaign.
    pub fn join(&self, lab: Lab, settings: &str) -> Lab {
        let mut lab = with_agent(
            lab,
            self.provider,
            &self.url,
            &format!("api_key_env = \"MODEL_KEY\"\n{settings}"),
        );
        lab.environment.push(("MODEL_KEY".into(), KEY.into()));
        lab
    }

    pub fn heard(&self) -> Vec<Heard> {
        self.record.lock().unwrap().heard.clone()
    }

    /// The first request of each turn.
    pub fn briefings(&self) -> Vec<Heard> {
        let mut heard = self.heard();
        heard.retain(|heard| heard.step == 0 && !heard.why.is_empty());
        heard
    }

    /// All that the model was told after its own replies.
    pub fn told(&self) -> String {
        let told = |heard: &Heard| format!("{} {}\n", json!(heard.results), heard.text);
        self.heard().iter().map(told).collect()
    }
}

/// Adds the model `m` of a server to a lab's campaign.
pub fn with_agent(lab: Lab, provider: &str, url: &str, settings: &str) -> Lab {
    let provider = match provider {
        "responses" => "provider = \"openai\"\napi = \"responses\"".into(),
        name => format!("provider = \"{name}\""),
    };
    let agent = format!("[agent]\n{provider}\nmodel = \"m\"\nbase_url = \"{url}/v1\"\n{settings}");
    lab.write(
        "campaign.toml",
        &format!("{}\n{agent}\n", lab.read("campaign.toml")),
    );
    lab
}

/// Has a real server read a request and write one token. What it counted goes into the body as `usage`.
fn submit_to(server: &str, request: &Received, heard: &mut Heard) -> Result<(), String> {
    let mut brief = request.clone();
    for cap in ["max_tokens", "max_output_tokens"] {
        if let Some(cap) = brief.body.get_mut(cap) {
            *cap = 1.into();
        }
    }
    match http_stub::forward(server, &brief) {
        (200, reply) => heard.body["usage"] = reply["usage"].clone(),
        (_, reply) => return Err(reply.to_string()),
    }
    Ok(())
}

impl Drop for Model {
    fn drop(&mut self) {
        let breaches = &self.record.lock().unwrap().breaches;
        assert!(
            std::thread::panicking() || breaches.is_empty(),
            "{breaches:?}"
        );
    }
}
