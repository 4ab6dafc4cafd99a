//! OpenAI's Responses API. Nothing is stored there: the reasoning comes back encrypted, and is sent again.

use serde_json::{Value, json};

use super::conversation::{BRIDGE, Part, Tokens};
use super::{Call, Completion, Dialect, Flaw, Prompt, Tool, ToolResult};
use crate::campaign::AgentSettings;

pub fn request(settings: &AgentSettings, dialect: Dialect, prompt: &Prompt) -> Value {
    // A server that encrypts reasoning is OpenAI's, behind whatever address, and has no chat template.
    let is_encrypted = |item: &Value| {
        item["encrypted_content"]
            .as_str()
            .is_some_and(|text| !text.is_empty())
    };
    let needs_bridge = |raw: &Value| settings.base_url.is_some() && !items(raw).any(is_encrypted);
    let mut input = Vec::new();
    for part in prompt.parts(needs_bridge) {
        match part {
            Part::User(text) => input.push(json!({"role": "user", "content": text})),
            Part::Assistant(raw) => input.extend(items(raw).cloned()),
            Part::Results(results) => input.extend(results.iter().map(result)),
            Part::Bridge => input.push(json!({
                "type": "message",
                "role": "assistant",
                "content": [{"type": "output_text", "text": BRIDGE}],
            })),
        }
    }
    let mut body = json!({
        "model": settings.model,
        "instructions": prompt.system,
        "input": input,
        "max_output_tokens": settings.max_output_tokens(),
        "store": false,
    });
    if dialect.encrypts_reasoning {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if !prompt.tools.is_empty() {
        body["tools"] = prompt.tools.iter().map(tool).collect();
    }
    if let Some(effort) = &settings.effort {
        body["reasoning"] = json!({"effort": effort});
    }
    body
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Here a schema is strict unless it says otherwise, which would make every optional flag required.
fn tool(tool: &Tool) -> Value {
    json!({
        "type": "function",
        "name": tool.name,
        "description": tool.description,
        "parameters": tool.schema,
        "strict": false,
    })
}

fn result(result: &ToolResult) -> Value {
    json!({"type": "function_call_output", "call_id": result.id, "output": result.content})
}

pub fn completion(reply: &Value, output_cap: u64) -> Option<Completion> {
    if reply["status"] == "failed" {
        return None;
    }
    let mut output = reply["output"].as_array()?.clone();
    let mut calls = Vec::new();
    for item in output
        .iter_mut()
        .filter(|item| item["type"] == "function_call")
    {
        let id = item["call_id"].as_str()?.into();
        calls.push(Call::take_from(item, id)?);
    }
    let messages = output.iter().filter(|item| item["type"] == "message");
    let content: Vec<&Value> = messages
        .flat_map(|message| items(&message["content"]))
        .collect();
    let texts: Vec<&str> = content
        .iter()
        .filter_map(|part| part["text"].as_str())
        .collect();
    let refusal = content.iter().find(|part| part["type"] == "refusal");

    let tokens = Tokens::of_openai(&reply["usage"], "input_tokens", "output_tokens");
    let shortfall = &reply["incomplete_details"]["reason"];
    let flaw = match refusal {
        Some(part) => Some(Flaw::refusal([&part["refusal"]])),
        None if *shortfall == "content_filter" => Some(Flaw::refusal([shortfall])),
        // llama.cpp and Ollama call a reply complete even when the cap has ended it.
        None if reply["status"] == "incomplete" || tokens.output >= output_cap => {
            Some(Flaw::CutOff)
        }
        None => None,
    };
    Some(Completion {
        text: texts.join("\n"),
        raw: output.into(),
        calls,
        flaw,
        tokens,
    })
}
