//! OpenAI's chat completions, which vLLM, Ollama and llama.cpp also speak.

use serde_json::{Value, json};

use super::conversation::{BRIDGE, Part, Tokens};
use super::{Call, Completion, Dialect, Flaw, Prompt, Tool, ToolResult};
use crate::campaign::AgentSettings;

pub fn request(settings: &AgentSettings, dialect: Dialect, prompt: &Prompt) -> Value {
    let mut messages = vec![json!({"role": "system", "content": prompt.system})];
    for part in prompt.parts(|_| settings.base_url.is_some()) {
        match part {
            Part::User(text) => messages.push(json!({"role": "user", "content": text})),
            Part::Assistant(raw) => messages.push(raw.clone()),
            Part::Results(results) => messages.extend(results.iter().map(result)),
            Part::Bridge => messages.push(json!({"role": "assistant", "content": BRIDGE})),
        }
    }
    // This API caches a repeated prefix without being asked.
    let mut body = json!({"model": settings.model, "messages": messages});
    body[dialect.output_cap] = settings.max_output_tokens().into();
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    if let Some(effort) = &settings.effort {
        body["reasoning_effort"] = json!(effort);
    }
    body
}

fn tool(tool: &Tool) -> Value {
    let function =
        json!({"name": tool.name, "description": tool.description, "parameters": tool.schema});
    json!({"type": "function", "function": function})
}

fn result(result: &ToolResult) -> Value {
    json!({"role": "tool", "tool_call_id": result.id, "content": result.content})
}

pub fn completion(reply: &Value) -> Option<Completion> {
    let choice = &reply["choices"][0];
    let mut raw = choice["message"].as_object()?.clone();
    raw.retain(|key, value| key == "content" || !(value.is_null() || *value == json!([])));
    let mut calls = Vec::new();
    for call in raw
        .get_mut("tool_calls")
        .and_then(Value::as_array_mut)
        .into_iter()
        .flatten()
    {
        let id = match call["id"].as_str() {
            Some(id) if !id.is_empty() => id.into(),
            // Mistral's templates take only nine letters and digits.
            _ => format!("call{:05}", calls.len()),
        };
        calls.push(Call::take_from(call.get_mut("function")?, id.clone())?);
        call["id"] = id.into();
    }
    let refusal = &choice["message"]["refusal"];
    Some(Completion {
        text: choice["message"]["content"]
            .as_str()
            .unwrap_or_default()
            .into(),
        flaw: match choice["finish_reason"].as_str() {
            Some("length") => Some(Flaw::CutOff),
            Some("content_filter") => Some(Flaw::refusal([&choice["finish_reason"], refusal])),
            _ => (!refusal.is_null() && *refusal != "").then(|| Flaw::refusal([refusal])),
        },
        tokens: Tokens::of_openai(&reply["usage"], "prompt_tokens", "completion_tokens"),
        raw: raw.into(),
        calls,
    })
}
