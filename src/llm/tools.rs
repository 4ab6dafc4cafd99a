//! The agent's tools: the verbs that its role allows, and a few that belong to its turn.

use serde_json::json;

use super::Agent;
use super::providers::Tool;
use crate::study::{Role, Study};
use crate::verbs::{self, Actor, Leave, Verb};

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

/// What a turn is about, which decides the tools that apply to it.
#[derive(Clone, Copy, PartialEq)]
pub enum Occasion {
    Steering,
    Instruction,
    Report,
}

pub fn offered(agent: &Agent, study: &Study, occasion: Occasion) -> Vec<Tool> {
    let mut tools = all(agent, study);
    tools.retain(|tool| applies(tool.name, agent.settings.role, study, occasion));
    tools
}

fn applies(tool: &str, role: Role, study: &Study, occasion: Occasion) -> bool {
    let is_single = study.spec.objectives.len() == 1;
    match tool {
        "incumbent" => is_single,
        "pareto" => !is_single,
        "trials" | "predict" | "diagnostics" | "analyze" => true,
        "report" => occasion == Occasion::Report,
        "answer" => occasion == Occasion::Instruction,
        _ if verbs::find(tool)
            .is_ok_and(|verb| uninstructed(role).leave(verb) == Leave::OnInstruction) =>
        {
            occasion == Occasion::Instruction
        }
        _ => occasion != Occasion::Report,
    }
}

fn uninstructed(role: Role) -> Actor {
    Actor::Agent {
        role,
        instructed: false,
    }
}

/// Those that its role has on any occasion.
pub fn all(agent: &Agent, study: &Study) -> Vec<Tool> {
    let role = agent.settings.role;
    let actor = uninstructed(role);
    let describe = |verb: &'static Verb| {
        let mut schema = actor.schema(verb);
        verbs::tailor(&mut schema, &study.spec.space);
        if verb.name == "submit" {
            schema["required"] = json!(["config", "reason"]);
        }
        Tool {
            name: verb.name,
            description: description(agent, verb),
            schema,
        }
    };
    let verbs = actor.verbs().filter(|verb| agent.toolset.has(verb.name));
    let mut tools: Vec<Tool> = verbs.map(describe).collect();
    tools.push(with_text(
        "answer",
        "Answer the person's instruction, after you have carried it out",
        "text",
    ));
    tools.push(with_text("report", "Write the final report", "text"));
    tools.push(done(role));
    if matches!(role, Role::Full | Role::Adaptive) {
        tools.push(wait());
    }
    if agent.sandbox.is_some() {
        tools.push(with_text("analyze", super::sandbox::DESCRIPTION, "code"));
    }
    tools
}

fn description(agent: &Agent, verb: &Verb) -> &'static str {
    match verb.name {
        "submit" => "Commit one experiment. It starts on a free slot, or else waits for the next",
        "stop" if !agent.settings.may_stop => {
            "Leave the rest of the budget to the engine. You have no further turn but the report"
        }
        "predict" => {
            "The model's mean and deviation of each metric, and the chance of meeting the constraints"
        }
        "set-bounds" => {
            "Forbid the engine all else. Unless a person has asked for a limit, `set-belief` serves better"
        }
        "set-constraints" => "Replace all constraints on results, so repeat those that are to stay",
        _ => verb.summary,
    }
}

fn done(role: Role) -> Tool {
    let mut tool = with_text(
        "done",
        "End your turn, and leave any free slot to the engine",
        "reason",
    );
    if matches!(role, Role::Adaptive | Role::Policy) {
        tool.schema["properties"]["wake_after"] = json!({
            "type": "integer",
            "minimum": 1,
            "description": "Have your next turn after so many more results. Without it you are woken when something needs judgement",
        });
    }
    tool
}

fn wait() -> Tool {
    let flags = json!({
        "trials": {"type": "array", "items": {"type": "integer"}, "description": "Their ids (default: all that are pending)"},
        "seconds": {"type": "number", "description": "The longest to wait (default: as long as is allowed)"},
    });
    Tool {
        name: "wait",
        description: "End your turn, keep the free slots idle until pending trials have ended, and then have another",
        schema: json!({"type": "object", "properties": flags}),
    }
}
