//! Where the providers' APIs differ from each other, and from last year's.

use serde_json::json;

use crate::agent::sources;
use crate::lab::{Lab, assert_has, number};
use crate::model::{Heard, KEY, Model, PROVIDERS, Say};
use crate::wires::conversation;

fn led_by(model: &Model, settings: &str) -> Lab {
    model.join(
        Lab::scripted(3, "", "result"),
        &format!("role = \"full\"\n{settings}"),
    )
}

#[test]
fn reasoning_is_asked_for_and_carried_from_call_to_call() {
    let model = Model::new("responses", Heard::comply);
    led_by(&model, "effort = \"low\"").run();
    let last = model.heard().pop().unwrap().body;
    assert_eq!(last["include"], json!(["reasoning.encrypted_content"]));
    assert_eq!(last["reasoning"], json!({"effort": "low"}));
    let carried = conversation(&last)
        .iter()
        .filter_map(|item| item["encrypted_content"].as_str());
    assert_eq!(carried.collect::<Vec<_>>(), ["r1", "r2", "r3"]);
}

#[test]
fn a_server_that_names_a_parameter_it_lacks_is_asked_without_it_from_then_on() {
    let cases = [
        (
            "openai",
            "max_tokens",
            "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.",
        ),
        (
            "anthropic",
            "thinking",
            "adaptive thinking is not supported on this model",
        ),
        (
            "responses",
            "include",
            "Encrypted content is not supported with this model.",
        ),
    ];
    for (provider, parameter, rejection) in cases {
        let model = Model::new(provider, move |heard| match heard.body.get(parameter) {
            Some(_) => Say::Rejection(rejection),
            None => heard.comply(),
        });
        let lab = led_by(&model, "effort = \"high\"");
        lab.run();
        assert_eq!((sources(&lab), model.heard().len()), ("aaa".into(), 5));
    }
}

#[test]
fn a_model_that_needs_the_responses_api_says_so_at_the_start() {
    let rejection = "Function tools are not supported in /v1/chat/completions. Use /v1/responses.";
    let model = Model::new("openai", move |_| Say::Rejection(rejection));
    led_by(&model, "").start().fail("set `agent.api`");
}

#[test]
fn a_refusal_starts_a_new_conversation_and_shows_its_reason() {
    for provider in PROVIDERS {
        // It goes on refusing for as long as the conversation holds its second turn's predecessor.
        let model = Model::new(provider, |heard| {
            let is_continued = conversation(&heard.body).len() > 2;
            match heard.facts["budget_left"] == 2 && is_continued {
                true => Say::Refusal,
                false => heard.comply(),
            }
        });
        let lab = led_by(&model, "");
        lab.run();
        assert_eq!(sources(&lab), "aaa");
        let reason = if provider == "openai" {
            "content_filter"
        } else {
            "it might be a weapon"
        };
        assert_has(lab.read("run.log"), reason);
        assert_has(
            lab.get("events"),
            "starts afresh from a summary: the model refused",
        );
    }
}

#[test]
fn writes_to_the_cache_and_hidden_thinking_count_towards_the_caps() {
    let spent = |provider| {
        let model = Model::new(provider, Heard::comply);
        led_by(
            &model,
            "token_cap = 1\ninput_price = 1e6\noutput_price = 1e6",
        )
        .run()["agent"]
            .take()
    };
    assert_eq!(number(&spent("anthropic")["cost"]), 1050.0 + 0.25 * 50.0);
    assert_eq!(spent("openai")["output_tokens"], 50);
}

#[test]
fn an_azure_address_keeps_its_version_and_gets_the_key_in_azures_header() {
    let model = Model::new("openai", Heard::comply);
    let lab = led_by(&model, "");
    lab.edit("/v1", "/openai/deployments/d?api-version=2024-10-21");
    lab.run();
    let heard = model.heard().remove(0);
    assert_eq!(
        heard.path,
        "/openai/deployments/d/chat/completions?api-version=2024-10-21"
    );
    assert_eq!(heard.headers["api-key"], KEY);

    lab.edit("api-version", "api-key");
    lab.start().fail("no query but `api-version`");
}
