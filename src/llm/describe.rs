//! Drafts a campaign file from a description. The host checks that no limit was invented.

use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use super::providers::{Call, Message, Prompt, Tool, ToolResult};
use super::{MAX_SLIPS, Provider, tools::with_text};
use crate::campaign::{AgentSettings, Campaign};
use crate::space::Parameter;
use crate::verbs::{self, Actor};

const SYSTEM: &str = "You turn a description of an experiment into the settings of an optimization campaign. Bounds are safety \
limits, so use only numbers that the description states, in its units. If a bound, an objective, its direction or the budget is \
missing, call `ask` with all of your questions. Otherwise call `draft`.";

const ORACLE: &str = r#"
# You run each experiment, and answer with `labloop observe`. To automate that, use
# kind = "command" with command = ["python3", "reactor.py"].
[oracle]
kind = "manual"
"#;

pub enum Drafted {
    File(String),
    Questions(String),
}

pub fn describe(settings: &AgentSettings, description: &str) -> Result<Drafted> {
    let provider = Provider::new(settings)?;
    let mut schema = Actor::Person.schema(verbs::find("create")?);
    schema["properties"]
        .as_object_mut()
        .expect("an object")
        .retain(|key, _| ["space", "objectives", "constraints", "budget"].contains(&key.as_str()));
    let tools = [
        Tool {
            name: "draft",
            description: "Write the campaign",
            schema,
        },
        with_text("ask", "Ask about what is missing", "questions"),
    ];
    let (mut messages, mut last) = (vec![Message::User(description.into())], String::new());
    for _ in 0..MAX_SLIPS {
        let (completion, _) = provider.complete(
            &Prompt {
                system: SYSTEM,
                tools: &tools,
                messages: &messages,
            },
            Instant::now() + settings.deadline(),
        )?;
        let Some(call) = completion
            .calls
            .first()
            .filter(|_| completion.flaw.is_none())
        else {
            last = completion
                .flaw
                .map_or("Call `draft` or `ask`.".into(), |flaw| flaw.complaint());
            messages.push(Message::User(last.clone()));
            continue;
        };
        match read(call, settings, description) {
            Ok(drafted) => return Ok(drafted),
            Err(error) => last = format!("{error:#}"),
        }
        let results = completion.calls.iter().map(|call| ToolResult {
            id: call.id.clone(),
            content: last.clone(),
            is_error: true,
        });
        messages.extend([completion.message(), Message::Results(results.collect())]);
    }
    bail!("the model made no usable draft: {last}")
}

fn read(call: &Call, settings: &AgentSettings, description: &str) -> Result<Drafted> {
    let given: Value =
        serde_json::from_str(&call.arguments).context("the arguments are not valid JSON")?;
    if call.name == "ask" {
        return Ok(Drafted::Questions(
            given["questions"]
                .as_str()
                .context("`questions` is missing")?
                .into(),
        ));
    }
    let mut file = json!({"budget": given["budget"], "context": description, "space": given["space"], "objectives": given["objectives"], "constraints": given["constraints"], "agent": settings});
    drop_nulls(&mut file);
    let text = format!(
        "# Drafted by a model. Check every bound before you run it.\n{}{ORACLE}",
        toml::to_string(&file)?
    );
    let campaign = Campaign::parse(&text, ".".as_ref())?;

    let bounds = campaign
        .spec
        .space
        .iter()
        .filter_map(|(name, parameter)| match parameter {
            Parameter::Range(range) => Some([
                (name.as_str(), Some(range.lower)),
                (name, Some(range.upper)),
            ]),
            Parameter::Choice(_) => None,
        });
    let limits = campaign.spec.constraints.iter().map(|constraint| {
        [constraint.lower, constraint.upper].map(|limit| (constraint.metric.as_str(), limit))
    });
    let stated = numbers(description);
    for (name, limit) in bounds
        .chain(limits)
        .flatten()
        .chain([("budget", campaign.spec.budget.map(|budget| budget as f64))])
    {
        let limit = limit.unwrap_or(stated.first().copied().unwrap_or(0.0));
        ensure!(
            stated.contains(&limit.abs()),
            "the description does not state {limit} for `{name}`; ask, and never invent a limit"
        );
    }
    Ok(Drafted::File(text))
}

/// TOML has no null.
fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}

/// Every number that the text could be read to state, without its sign: "30-120" holds no negative one.
fn numbers(text: &str) -> Vec<f64> {
    let text = text.replace("e-", "e~");
    let words = text
        .split(|c: char| !c.is_ascii_digit() && !".,e~".contains(c))
        .map(|word| {
            word.trim_matches(|c: char| !c.is_ascii_digit())
                .replace('~', "-")
        });
    let readings = |word: String| {
        [word.replace(',', ""), word.replace(',', ".")]
            .into_iter()
            .chain(word.split(',').map(String::from).collect::<Vec<_>>())
    };
    words
        .flat_map(readings)
        .filter_map(|word| word.parse().ok())
        .collect()
}
