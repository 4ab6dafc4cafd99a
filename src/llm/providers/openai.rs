//! OpenAI's chat completions, which vLLM, Ollama and llama.cpp also speak.

use serde_json::{Value, json};

use super::{CUT_OFF, Call, Completion, Message, Prompt, REFUSED, Tool};
use crate::campaign::AgentSettings;
use crate::study::Usage;

pub fn request(settings: &AgentSettings, prompt: &Prompt) -> (String, Value) {
    let mut messages = vec![json!({"role": "system", "content": prompt.system})];
    for message in prompt.messages {
        match (
            message,
            messages.last_mut().filter(|last| last["role"] == "user"),
        ) {
            // Many local chat templates insist that roles alternate.
            (Message::User(text), Some(last)) => {
                last["content"] =
                    format!("{}\n\n{text}", last["content"].as_str().unwrap_or_default()).into()
            }
            (Message::User(text), None) => messages.push(json!({"role": "user", "content": text})),
            (Message::Assistant { raw, .. }, _) => messages.push(raw.clone()),
            (Message::Results(results), _) => {
                messages.extend(
                    results
                        .iter()
                        .map(|result| json!({"role": "tool", "tool_call_id": result.id, "content": result.content})),
                );
            }
        }
    }
    // This API caches a repeated prefix without being asked.
    let mut body = json!({"model": settings.model, "messages": messages});
    if !prompt.tools.is_empty() {
        let function = |Tool {
                            name,
                            description,
                            schema,
                        }: &Tool| json!({"type": "function", "function": {"name": name, "description": description, "parameters": schema}});
        body["tools"] = prompt.tools.iter().map(function).collect();
    }
    body["max_completion_tokens"] = settings
        .max_output_tokens
        .unwrap_or(if settings.base_url.is_some() {
            4096
        } else {
            16_000
        })
        .into();
    if let Some(effort) = &settings.effort {
        body["reasoning_effort"] = json!(effort);
    }
    let base = settings
        .base_url
        .as_deref()
        .unwrap_or("https://api.openai.com/v1");
    (
        format!("{}/chat/completions", base.trim_end_matches('/')),
        body,
    )
}

pub fn completion(reply: Value) -> Option<Completion> {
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
        let function = call.get_mut("function")?.as_object_mut()?;
        let arguments = function
            .get("arguments")
            .map(|given| given.as_str().map_or_else(|| given.to_string(), Into::into))
            .unwrap_or_default();
        let arguments = if arguments.trim().is_empty() {
            "{}".into()
        } else {
            arguments
        };
        // Some servers parse the history, and refuse one that holds invalid JSON.
        let replayed = if serde_json::from_str::<Value>(&arguments).is_ok() {
            &arguments
        } else {
            "{}"
        };
        function.insert("arguments".into(), replayed.into());
        let name = function.get("name")?.as_str()?.into();
        let id = call["id"]
            .as_str()
            .filter(|id| !id.is_empty())
            .map_or_else(|| format!("call_{}", calls.len()), Into::into);
        call["id"] = id.clone().into();
        calls.push(Call {
            id,
            name,
            arguments,
        });
    }
    let count = |pointer: &str| {
        reply["usage"]
            .pointer(pointer)
            .and_then(Value::as_u64)
            .unwrap_or(0)
    };
    Some(Completion {
        text: choice["message"]["content"]
            .as_str()
            .unwrap_or_default()
            .into(),
        flaw: match choice["finish_reason"].as_str() {
            Some("length") => Some(CUT_OFF),
            Some("content_filter") => Some(REFUSED),
            _ => raw.contains_key("refusal").then_some(REFUSED),
        },
        usage: Usage {
            input_tokens: count("/prompt_tokens"),
            cached_tokens: count("/prompt_tokens_details/cached_tokens"),
            output_tokens: count("/completion_tokens"),
            ..Usage::default()
        },
        raw: raw.into(),
        calls,
    })
}
