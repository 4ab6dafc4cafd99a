//! The agent against real llama.cpp and Ollama servers on loopback. Their tiny model cannot steer.

use std::collections::HashMap;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::agent::{reactions, sources};
use crate::http_stub::{Received, forward};
use crate::lab::{Lab, assert_has, eventually, list, number, repository};
use crate::model::{Heard, Model, PROVIDERS, Say, call, with_agent};
use crate::servers::{Daemon, free_port};

struct Server {
    url: String,
    _daemon: Daemon,
    _folder: tempfile::TempDir,
}

fn installed(path: &str) -> PathBuf {
    let path = repository("target").join(path);
    assert!(
        path.exists(),
        "{} is missing; scripts/test installs it",
        path.display()
    );
    path
}

impl Server {
    /// Its template refuses a user's message straight after a tool's, as Mistral's do.
    fn llama_cpp(model: &str) -> Self {
        let script = "\"$PROGRAM\" -m \"$MODEL\" --host 127.0.0.1 --port $PORT -t 1 -np 1 -c 16384 --temp 0 --offline \
                      --chat-template-file \"$TEMPLATE\"";
        let server = Self::start(script, "llama.cpp/bin/llama-server", model);
        eventually("llama.cpp has loaded its model", || {
            server.send("/health", Value::Null).0 == 200
        });
        server
    }

    /// With its default context, unless `environment` sets another.
    fn ollama(environment: &str) -> Self {
        let script = format!(
            "export HOME=$PWD OLLAMA_NO_CLOUD=1 OLLAMA_HOST=127.0.0.1:$PORT {environment}
             template='{{{{ .Tools }}}}{{{{ range .Messages }}}}{{{{ .Role }}}}: {{{{ .Content }}}} {{{{ .ToolCalls }}}}{{{{ end }}}}'
             printf 'FROM %s\\nPARAMETER num_thread 1\\nTEMPLATE \"%s\"\\n' \"$MODEL\" \"$template\" > Modelfile
             \"$PROGRAM\" serve & until \"$PROGRAM\" create m; do sleep 0.2; done; wait"
        );
        let server = Self::start(&script, "ollama/bin/ollama", "stump");
        eventually("Ollama has the model", || {
            server.send("/api/show", json!({"model": "m"})).0 == 200
        });
        server
    }

    fn start(script: &str, program: &str, model: &str) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let shown = |path: PathBuf| path.display().to_string();
        let environment = [
            ("PROGRAM", shown(installed(program))),
            ("MODEL", shown(installed(&format!("models/{model}.gguf")))),
            ("TEMPLATE", shown(repository("tests/models/strict.jinja"))),
            ("PORT", port.to_string()),
        ];
        Self {
            url: format!("http://127.0.0.1:{port}"),
            _daemon: Daemon::start(script, folder.path(), &environment),
            _folder: folder,
        }
    }

    fn send(&self, path: &str, body: Value) -> (u16, Value) {
        let request = Received {
            path: path.into(),
            headers: HashMap::new(),
            body,
        };
        forward(&self.url, &request)
    }
}

/// Probes, slips and talks as well as it commits, so that every order of roles comes up.
fn busy(heard: &Heard) -> Say {
    match (heard.facts["budget_left"].as_u64(), heard.step) {
        (Some(5), 0) => call("trials", json!({})),
        (Some(5), 1) => Say::Text("Let me think.".into()),
        (Some(3), 0) if !heard.text.contains("cut off") => Say::CutOff,
        _ => heard.comply(),
    }
}

#[test]
fn a_real_model_calls_a_tool_under_each_wire_format_of_llama_cpp() {
    let server = Server::llama_cpp("whole");
    for provider in PROVIDERS {
        let lab = with_agent(
            Lab::scripted(1, "", "result"),
            provider,
            &server.url,
            "max_output_tokens = 120",
        );
        assert_has(lab.raw(&["doctor", "campaign.toml"]), "m answers");
    }
}

#[test]
fn a_strict_template_takes_every_request_of_a_campaign_and_no_memory_is_lost() {
    let server = Server::llama_cpp("stump");
    for provider in PROVIDERS {
        let model = Model::judged_by(&server.url, provider, busy);
        let lab = model.join(reactions(6, 1, 1), "role = \"full\"");
        lab.run();
        assert_eq!(sources(&lab), "aaaaaa", "{}", lab.read("run.log"));
        // Anthropic's format starts anew for the report, which has other tools.
        let restarts = lab.read("run.log").matches("starts afresh").count();
        assert_eq!(restarts, usize::from(provider == "anthropic"));
    }
    let illegal = json!({"messages": [
        {"role": "user", "content": "a"},
        {"role": "assistant", "tool_calls": [{"id": "c", "type": "function", "function": {"name": "f", "arguments": "{}"}}]},
        {"role": "tool", "tool_call_id": "c", "content": "b"},
        {"role": "user", "content": "c"},
    ]});
    assert_has(
        server.send("/v1/chat/completions", illegal).1,
        "has to follow",
    );
}

#[test]
fn ollamas_default_context_is_refused_at_the_start_with_the_remedy() {
    let server = Server::ollama("");
    for provider in PROVIDERS {
        let lab = with_agent(Lab::scripted(2, "", "result"), provider, &server.url, "");
        assert_has(
            &lab.raw(&["doctor", "campaign.toml"])["error"],
            "OLLAMA_CONTEXT_LENGTH=",
        );
        lab.start().fail("a context of 4096 tokens");
        assert!(lab.runs().is_empty());
    }
}

#[test]
fn no_request_outgrows_the_context_that_ollama_has() {
    let server = Server::ollama("OLLAMA_CONTEXT_LENGTH=8192");
    let model = Model::judged_by(&server.url, "openai", busy);
    let lab = model.join(
        reactions(16, 1, 1),
        "role = \"full\"\nmax_output_tokens = 500",
    );
    lab.run();
    assert_eq!(sources(&lab), "a".repeat(16));
    assert_has(lab.read("run.log"), "it has outgrown");
    for mut heard in model.heard() {
        assert!(number(&heard.body["usage"]["prompt_tokens"]) <= 8192.0 - 500.0);
        heard.body["_debug_render_only"] = true.into();
        assert_has(
            server.send("/v1/chat/completions", heard.body).1,
            "# The campaign",
        );
    }
}

#[test]
fn the_output_cap_reaches_each_server() {
    for server in [
        Server::llama_cpp("stump"),
        Server::ollama("OLLAMA_CONTEXT_LENGTH=8192"),
    ] {
        for provider in PROVIDERS {
            let settings = "role = \"direct\"\nmax_output_tokens = 7";
            let lab = with_agent(
                Lab::scripted(1, "", "result"),
                provider,
                &server.url,
                settings,
            );
            lab.run();
            let events = list(lab.get("events"));
            let longest = events
                .iter()
                .filter_map(|event| event["usage"]["output_tokens"].as_u64())
                .max();
            assert!(
                (1..=7).contains(&longest.unwrap()),
                "{provider}: {longest:?}"
            );
        }
    }
}
