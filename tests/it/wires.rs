//! Three wire formats as a strict provider speaks them: what it refuses, and how it replies.

use std::collections::HashMap;

use serde_json::{Value, json};

use crate::http_stub::Received;
use crate::model::Say;

pub fn items(value: &Value) -> impl DoubleEndedIterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}

/// The list that a request's conversation is in.
pub fn conversation(body: &Value) -> &[Value] {
    let list = body.get("input").unwrap_or(&body["messages"]);
    list.as_array().unwrap()
}

/// All that a reply's signature or encrypted reasoning stands for.
pub fn signed(body: &Value, conversation: &[Value]) -> Value {
    let tools = body.get("system").map(|_| &body["tools"]);
    json!([body["system"], tools, conversation])
}

type Verdict = Result<(), &'static str>;

fn rule(holds: bool, breach: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(breach) }
}

/// `replies` has what each earlier reply has signed.
pub fn check(provider: &str, request: &Received, replies: &HashMap<String, Value>) -> Verdict {
    let body = &request.body;
    let refused = [
        &body["temperature"],
        &body["thinking"]["budget_tokens"],
        &body["stream"],
    ];
    rule(
        refused.iter().all(|value| value.is_null()),
        "a refused parameter",
    )?;
    rule(
        !body["tools"].to_string().contains("nullable"),
        "a refused keyword in a schema",
    )?;
    let last = conversation(body).last().unwrap();
    rule(
        last["role"] != "assistant",
        "the last message is the model's",
    )?;
    match provider {
        "openai" => check_chat(request),
        "responses" => check_responses(request, replies),
        _ => check_messages(request, replies),
    }
}

fn check_chat(request: &Received) -> Verdict {
    let body = &request.body;
    rule(request.path.contains("/chat/completions"), "a wrong path")?;
    let caps = [&body["max_tokens"], &body["max_completion_tokens"]];
    rule(caps[0].is_u64() != caps[1].is_u64(), "no cap, or two")?;
    let mut open: Vec<&Value> = Vec::new();
    let mut previous = "system";
    for message in &conversation(body)[1..] {
        let role = message["role"].as_str().unwrap();
        if role == "tool" {
            let is_next = !open.is_empty() && *open.remove(0) == message["tool_call_id"];
            rule(is_next, "a result without its call")?;
        } else {
            rule(open.is_empty(), "an unanswered call")?;
            open = items(&message["tool_calls"])
                .map(|call| &call["id"])
                .collect();
        }
        let may_follow = role != "user" || ["system", "assistant"].contains(&previous);
        rule(
            may_follow,
            "a user's message after a tool's, or after another",
        )?;
        previous = role;
    }
    rule(open.is_empty(), "an unanswered call")
}

fn check_responses(request: &Received, replies: &HashMap<String, Value>) -> Verdict {
    let (body, input) = (&request.body, conversation(&request.body));
    rule(request.path == "/v1/responses", "a wrong path")?;
    rule(body["max_output_tokens"].is_u64(), "no cap")?;
    rule(body["store"] == false, "the conversation would be stored")?;
    let is_flat = |tool: &Value| tool["name"].is_string() && tool["strict"] == false;
    rule(
        items(&body["tools"]).all(is_flat),
        "a tool in the form of chat",
    )?;
    let ids = |kind: &str| -> Vec<&Value> {
        let of_kind = input.iter().filter(|item| item["type"] == kind);
        of_kind.map(|item| &item["call_id"]).collect()
    };
    rule(
        ids("function_call") == ids("function_call_output"),
        "calls and outputs differ",
    )?;
    let is_the_models =
        |item: &Value| item["type"] == "function_call" || item["role"] == "assistant";
    let Some(last) = input.iter().rposition(is_the_models) else {
        return Ok(());
    };
    let reasoning = input
        .iter()
        .rev()
        .find_map(|item| item["encrypted_content"].as_str());
    let known = reasoning.and_then(|id| replies.get(id));
    rule(
        known == Some(&signed(body, &input[..=last])),
        "a reply lacks its reasoning",
    )
}

fn check_messages(request: &Received, replies: &HashMap<String, Value>) -> Verdict {
    let (body, messages) = (&request.body, conversation(&request.body));
    rule(request.path == "/v1/messages", "a wrong path")?;
    rule(
        request.headers.contains_key("anthropic-version"),
        "no version",
    )?;
    rule(body["max_tokens"].is_u64(), "no cap")?;
    for (index, message) in messages.iter().enumerate() {
        rule(
            message["role"] == ["user", "assistant"][index % 2],
            "roles do not alternate",
        )?;
        rule(
            items(&message["content"]).next().is_some(),
            "an empty message",
        )?;
        if index % 2 == 1 {
            let calls = items(&message["content"]).filter_map(|block| block.get("id"));
            let results =
                items(&messages[index + 1]["content"]).map_while(|block| block.get("tool_use_id"));
            rule(
                calls.eq(results),
                "the results are not all first in the next message",
            )?;
        }
    }
    // The last thinking block is valid only if it and all before it are unchanged.
    let Some(last) = messages.len().checked_sub(2) else {
        return Ok(());
    };
    let signature = messages[last]["content"][0]["signature"].as_str();
    let known = signature.and_then(|id| replies.get(id));
    rule(
        known == Some(&signed(body, &messages[..=last])),
        "the history changed under a thinking block",
    )
}

pub struct Rendered {
    pub reply: Value,
    /// What it adds to the conversation.
    pub items: Vec<Value>,
}

struct Said {
    /// Each with its id.
    calls: Vec<(String, &'static str, Value)>,
    text: Option<String>,
    /// The id under which the reply's thinking is signed, unless it has none.
    signature: Option<String>,
}

/// A string as flags is sent as it is. Every reply counts 1,000 tokens in, of which 800 were cached, and 50 out.
pub fn render(provider: &str, id: &str, say: Say, thinks: bool) -> Rendered {
    let (calls, text) = match &say {
        Say::Calls(calls) => (calls.clone(), None),
        Say::Text(text) => (Vec::new(), Some(text.clone())),
        Say::CutOff => (vec![("stop", json!({}))], None),
        Say::Refusal | Say::Status(_) | Say::Rejection(_) => (Vec::new(), None),
    };
    let numbered = calls.into_iter().enumerate();
    let said = Said {
        calls: numbered
            .map(|(index, (name, flags))| (format!("{id}_{index}"), name, flags))
            .collect(),
        text,
        signature: thinks.then(|| id.into()),
    };
    match provider {
        "openai" => render_chat(said, &say),
        "responses" => render_responses(said, &say),
        _ => render_messages(said, &say),
    }
}

fn arguments(flags: &Value) -> String {
    flags.as_str().map_or_else(|| flags.to_string(), Into::into)
}

fn render_chat(said: Said, say: &Say) -> Rendered {
    let call = |(id, name, flags): &(String, &str, Value)| json!({"id": id, "type": "function", "function": {"name": name, "arguments": arguments(flags)}});
    let calls: Value = said.calls.iter().map(call).collect();
    let message =
        json!({"role": "assistant", "content": said.text, "tool_calls": calls, "refusal": null});
    let stop = match say {
        Say::CutOff => "length",
        Say::Refusal => "content_filter",
        _ => "stop",
    };
    // As with Gemini, the thinking shows only in the total.
    let usage = json!({
        "prompt_tokens": 1000,
        "completion_tokens": 20,
        "total_tokens": 1050,
        "prompt_tokens_details": {"cached_tokens": 800},
    });
    Rendered {
        reply: json!({"choices": [{"message": message, "finish_reason": stop}], "usage": usage}),
        items: vec![message],
    }
}

fn render_responses(said: Said, say: &Say) -> Rendered {
    let message = |part| json!({"type": "message", "role": "assistant", "content": [part]});
    let mut output = Vec::new();
    output.extend(said.signature.map(
        |id| json!({"type": "reasoning", "id": "rs", "summary": [], "encrypted_content": id}),
    ));
    output.extend(
        said.text
            .map(|text| message(json!({"type": "output_text", "text": text}))),
    );
    for (id, name, flags) in &said.calls {
        output.push(json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments(flags)}));
    }
    let mut reply = json!({"status": "completed", "usage": {
        "input_tokens": 1000,
        "output_tokens": 50,
        "input_tokens_details": {"cached_tokens": 800},
    }});
    match say {
        Say::CutOff => reply["status"] = "incomplete".into(),
        Say::Refusal => output.push(message(
            json!({"type": "refusal", "refusal": "it might be a weapon"}),
        )),
        _ => {}
    }
    reply["output"] = json!(output);
    // Invalid arguments are not sent back.
    for item in output
        .iter_mut()
        .filter(|item| item["type"] == "function_call")
    {
        if serde_json::from_str::<Value>(item["arguments"].as_str().unwrap()).is_err() {
            item["arguments"] = "{}".into();
        }
    }
    Rendered {
        reply,
        items: output,
    }
}

fn render_messages(said: Said, say: &Say) -> Rendered {
    let mut content = Vec::new();
    content.extend(
        said.signature
            .map(|id| json!({"type": "thinking", "thinking": "Hm.", "signature": id})),
    );
    content.extend(said.text.map(|text| json!({"type": "text", "text": text})));
    for (id, name, flags) in said.calls {
        content.push(json!({"type": "tool_use", "id": id, "name": name, "input": flags}));
    }
    let mut reply = json!({"content": content, "stop_reason": "end_turn", "usage": {
        "input_tokens": 150,
        "cache_creation_input_tokens": 50,
        "cache_read_input_tokens": 800,
        "output_tokens": 50,
    }});
    match say {
        Say::CutOff => reply["stop_reason"] = "max_tokens".into(),
        Say::Refusal => {
            reply["stop_reason"] = "refusal".into();
            reply["stop_details"] =
                json!({"category": "bio", "explanation": "it might be a weapon"});
        }
        _ => {}
    }
    Rendered {
        reply,
        items: vec![json!({"role": "assistant", "content": content})],
    }
}
