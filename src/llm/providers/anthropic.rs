//! Anthropic's Messages API.

use serde_json::{Value, json};

use super::{CUT_OFF, Call, Completion, Message, Prompt, REFUSED, Tool, ToolResult};
use crate::campaign::AgentSettings;
use crate::study::Usage;

pub fn request(settings: &AgentSettings, prompt: &Prompt) -> (String, Value) {
    let result = |result: &ToolResult| json!({"type": "tool_result", "tool_use_id": result.id, "content": result.content, "is_error": result.is_error});
    let mut turns: Vec<(&str, Vec<Value>)> = Vec::new();
    for message in prompt.messages {
        let (role, blocks) = match message {
            Message::User(text) => ("user", vec![json!({"type": "text", "text": text})]),
            Message::Results(results) => ("user", results.iter().map(result).collect()),
            Message::Assistant { raw, .. } => {
                ("assistant", raw.as_array().cloned().unwrap_or_default())
            }
        };
        // Roles alternate, so results and the text after them share a message.
        match turns.last_mut().filter(|turn| turn.0 == role) {
            Some(turn) => turn.1.extend(blocks),
            None => turns.push((role, blocks)),
        }
    }
    let cached = json!({"type": "ephemeral"});
    let mut body = json!({
        "model": settings.model,
        "max_tokens": settings.max_output_tokens.unwrap_or(16_000),
        // One mark keeps the tools and the system prompt across compactions, and one follows the conversation.
        "system": [{"type": "text", "text": prompt.system, "cache_control": cached}],
        "cache_control": cached,
        "messages": turns.into_iter().map(|(role, content)| json!({"role": role, "content": content})).collect::<Value>(),
    });
    if !prompt.tools.is_empty() {
        body["tools"] = prompt
            .tools
            .iter()
            .map(
                |Tool {
                     name,
                     description,
                     schema,
                 }| json!({"name": name, "description": description, "input_schema": schema}),
            )
            .collect();
    }
    if let Some(effort) = &settings.effort {
        (body["thinking"], body["output_config"]) =
            (json!({"type": "adaptive"}), json!({"effort": effort}));
    }
    let base = settings
        .base_url
        .as_deref()
        .unwrap_or("https://api.anthropic.com");
    (
        format!(
            "{}/v1/messages",
            base.trim_end_matches('/').trim_end_matches("/v1")
        ),
        body,
    )
}

pub fn completion(reply: Value) -> Option<Completion> {
    let blocks = reply["content"].as_array()?;
    let of_type = |kind: &'static str| blocks.iter().filter(move |block| block["type"] == kind);
    let call = |block: &Value| {
        Some(Call {
            id: block["id"].as_str()?.into(),
            name: block["name"].as_str()?.into(),
            arguments: block["input"].to_string(),
        })
    };
    let count = |name: &str| reply["usage"][name].as_u64().unwrap_or(0);
    let cached_tokens = count("cache_read_input_tokens");
    // This API's own `input_tokens` leaves out what the cache read or wrote.
    let input_tokens = count("input_tokens")
        .saturating_add(count("cache_creation_input_tokens"))
        .saturating_add(cached_tokens);
    Some(Completion {
        raw: reply["content"].clone(),
        text: of_type("text")
            .filter_map(|block| block["text"].as_str())
            .collect::<Vec<_>>()
            .join("\n"),
        calls: of_type("tool_use").map(call).collect::<Option<_>>()?,
        flaw: match reply["stop_reason"].as_str() {
            Some("max_tokens" | "model_context_window_exceeded") => Some(CUT_OFF),
            Some("refusal") => Some(REFUSED),
            _ => None,
        },
        usage: Usage {
            input_tokens,
            cached_tokens,
            output_tokens: count("output_tokens"),
            ..Usage::default()
        },
    })
}
