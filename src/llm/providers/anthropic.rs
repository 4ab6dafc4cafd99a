//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::conversation::{BRIDGE, Part, Tokens};
use super::{Call, Completion, Dialect, Flaw, Prompt, Tool, ToolResult};
use crate::campaign::AgentSettings;

pub fn request(settings: &AgentSettings, dialect: Dialect, prompt: &Prompt) -> Value {
    let cached = json!({"type": "ephemeral"});
    let mut body = json!({
        "model": settings.model,
        "max_tokens": settings.max_output_tokens(),
        // One mark keeps the tools and the system prompt across compactions, and one follows the conversation.
        "system": [{"type": "text", "text": prompt.system, "cache_control": cached}],
        "cache_control": cached,
        "messages": messages(settings, prompt),
    });
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    if let Some(effort) = &settings.effort {
        body["output_config"] = json!({"effort": effort});
        if dialect.thinks_adaptively {
            body["thinking"] = json!({"type": "adaptive"});
        }
    }
    body
}

fn tool(tool: &Tool) -> Value {
    json!({"name": tool.name, "description": tool.description, "input_schema": tool.schema})
}

fn messages(settings: &AgentSettings, prompt: &Prompt) -> Value {
    let blocks = |raw: &Value| raw.as_array().cloned().unwrap_or_default();
    let text = |text: &str| vec![json!({"type": "text", "text": text})];
    // Only Anthropic's own models sign their thinking. Any other may be behind a chat template.
    let is_signed = |block: &Value| {
        block["signature"]
            .as_str()
            .is_some_and(|signature| !signature.is_empty())
    };
    let needs_bridge =
        |raw: &Value| settings.base_url.is_some() && !blocks(raw).iter().any(is_signed);

    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for part in prompt.parts(needs_bridge) {
        let (role, content) = match part {
            Part::User(words) => ("user", text(&words)),
            Part::Results(results) => ("user", results.iter().map(result).collect()),
            Part::Assistant(raw) => ("assistant", blocks(raw)),
            Part::Bridge => ("assistant", text(BRIDGE)),
        };
        // Roles alternate, so results and the text after them share a message.
        match turns.last_mut().filter(|turn| turn.0 == role) {
            Some(turn) => turn.1.extend(content),
            None => turns.push((role, content)),
        }
    }
    let message = |(role, content)| json!({"role": role, "content": content});
    turns.into_iter().map(message).collect()
}

fn result(result: &ToolResult) -> Value {
    json!({
        "type": "tool_result",
        "tool_use_id": result.id,
        "content": result.content,
        "is_error": result.is_error,
    })
}

pub fn completion(reply: &Value) -> Option<Completion> {
    let blocks = reply["content"].as_array()?;
    let of_type = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
    let call = |block: &Value| {
        Some(Call {
            id: block["id"].as_str()?.into(),
            name: block["name"].as_str()?.into(),
            arguments: block["input"].to_string(),
        })
    };
    let texts: Vec<&str> = of_type("text")
        .filter_map(|block| block["text"].as_str())
        .collect();
    let details = &reply["stop_details"];
    Some(Completion {
        raw: reply["content"].clone(),
        text: texts.join("\n"),
        calls: of_type("tool_use").map(call).collect::<Option<_>>()?,
        flaw: match reply["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded") => Some(Flaw::CutOff),
            Some("refusal") => Some(Flaw::refusal([
                &details["category"],
                &details["explanation"],
            ])),
            _ => None,
        },
        tokens: tokens(&reply["usage"]),
    })
}

fn tokens(usage: &Value) -> Tokens {
    let count = |name: &str| usage[name].as_u64().unwrap_or(0);
    let cache_reads = count("cache_read_input_tokens");
    let cache_writes = count("cache_creation_input_tokens");
    Tokens {
        // This API's own `input_tokens` leaves out what the cache read or wrote.
        input: count("input_tokens")
            .saturating_add(cache_reads)
            .saturating_add(cache_writes),
        cache_reads,
        cache_writes,
        output: count("output_tokens"),
    }
}
