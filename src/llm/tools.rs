//! The agent's tools: the verbs that its role allows, and a few that belong to its turn.

use serde_json::json;

use super::Agent;
use super::providers::Tool;
use crate::study::Role;
use crate::verbs::Actor;

crate::named!(
    /// How much of the engine the agent gets. Anything but `All` is for ablations.
    Toolset as "tools" { None = "none", Suggest = "suggest", All = "all" }
);

impl Toolset {
    pub fn has(self, verb: &str) -> bool {
        self == Self::All
            || ["submit", "trials", "stop"].contains(&verb)
            || (self == Self::Suggest && verb == "suggest")
    }
}

pub fn with_text(name: &'static str, description: &'static str, field: &str) -> Tool {
    Tool {
        name,
        description,
        schema: json!({"type": "object", "properties": {field: {"type": "string"}}, "required": [field]}),
    }
}

/// The same on every turn, which lets the provider cache them.
pub fn tools(agent: &Agent) -> Vec<Tool> {
    let role = agent.settings.role;
    let actor = Actor::Agent {
        role,
        instructed: false,
    };
    let describe = |verb: &'static crate::verbs::Verb| {
        let description = match verb.name {
            "submit" => "Commit one experiment to a free slot",
            "stop" if !agent.settings.may_stop => "Leave the rest of the budget to the engine",
            "set-objectives" => "Replace the objectives. Only in answer to an instruction",
            "set-constraints" => {
                "Replace the constraints on results. Only in answer to an instruction"
            }
            _ => verb.summary,
        };
        Tool {
            name: verb.name,
            description,
            schema: actor.schema(verb),
        }
    };
    let mut tools: Vec<Tool> = actor
        .verbs()
        .filter(|verb| agent.toolset.has(verb.name))
        .map(describe)
        .collect();
    tools.push(with_text(
        "answer",
        "Answer the person's instruction, after you have carried it out",
        "text",
    ));
    tools.push(with_text(
        "report",
        "Write the final report, when you are asked to",
        "text",
    ));
    tools.extend((role != Role::Full).then(|| {
        with_text(
            "done",
            "End your turn, and leave any free slot to the engine",
            "reason",
        )
    }));
    tools.extend(
        agent
            .sandbox
            .as_ref()
            .map(|_| with_text("analyze", super::sandbox::DESCRIPTION, "code")),
    );
    tools
}
