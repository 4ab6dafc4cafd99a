//! Who may call what. A model's rights are an allow-list, so a new verb is closed to it.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::{CATALOGUE, Flag, Kind, Request, Verb};
use crate::space::listed;
use crate::study::{Role, Source};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Actor {
    Person,
    /// The campaign's own agent. It is `instructed` while it is answering a person.
    Agent {
        role: Role,
        instructed: bool,
    },
    /// A user's assistant, over MCP.
    Client,
}

const PROBES: [&str; 8] = [
    "suggest",
    "predict",
    "score",
    "diagnostics",
    "incumbent",
    "pareto",
    "trials",
    "status",
];
const ON_INSTRUCTION: [&str; 2] = ["set-objectives", "set-constraints"];

impl Actor {
    pub fn source(self) -> Source {
        if self == Self::Person {
            Source::Person
        } else {
            Source::Agent
        }
    }

    /// Whether it ever may call the verb.
    fn knows(self, verb: &str) -> bool {
        let is_common =
            PROBES.contains(&verb) || ["set-acqf", "set-kernel", "set-bounds"].contains(&verb);
        let is_leading = ["submit", "set-belief", "set-strategy", "stop"].contains(&verb);
        match self {
            Self::Person => true,
            Self::Agent { role, .. } => {
                is_common || ON_INSTRUCTION.contains(&verb) || (is_leading && role != Role::Policy)
            }
            Self::Client => {
                is_common || is_leading || ["create", "observe", "fail"].contains(&verb)
            }
        }
    }

    fn may_use(self, flag: &Flag) -> bool {
        match self {
            Self::Person => flag.name != "replicate",
            Self::Agent { .. } => !["dispatch", "metrics", "achieved"].contains(&flag.name),
            Self::Client => flag.name != "dispatch",
        }
    }

    pub fn verbs(self) -> impl Iterator<Item = &'static Verb> {
        CATALOGUE.iter().filter(move |verb| self.knows(verb.name))
    }

    /// The JSON Schema of a verb's flags.
    pub fn schema(self, verb: &Verb) -> Value {
        let property = |flag: &Flag| {
            let mut schema = match flag.kind {
                Kind::Text | Kind::File => json!({"type": "string"}),
                Kind::OneOf(names) => json!({"type": "string", "enum": names}),
                Kind::Integer => json!({"type": "integer", "minimum": 0}),
                Kind::Number => json!({"type": "number"}),
                Kind::Switch => json!({"type": "boolean"}),
                Kind::Object => json!({"type": "object"}),
                Kind::List(items) => json!({"type": "array", "items": {"type": items}}),
                Kind::SwitchOrObject => json!({"anyOf": [{"type": "boolean"}, {"type": "object"}]}),
                Kind::SwitchOrInteger => {
                    json!({"anyOf": [{"type": "boolean"}, {"type": "integer"}]})
                }
            };
            schema["description"] = flag.help.into();
            (flag.name.to_string(), schema)
        };
        let flags = || verb.flags.iter().filter(|flag| self.may_use(flag));
        let is_required = |flag: &&Flag| {
            flag.required || (flag.name == "reason" && matches!(self, Self::Agent { .. }))
        };
        let required: Vec<&str> = flags().filter(is_required).map(|flag| flag.name).collect();
        json!({"type": "object", "properties": flags().map(property).collect::<Map<_, _>>(), "required": required})
    }

    pub(super) fn permit(self, verb: &Verb, request: &Request) -> Result<()> {
        let name = verb.name;
        ensure!(
            self.knows(name),
            "`{name}` is for a person alone; you may use {}",
            listed(self.verbs().map(|verb| verb.name))
        );
        if let Self::Agent {
            role,
            instructed: false,
        } = self
            && (ON_INSTRUCTION.contains(&name) || (role == Role::Policy && name == "set-bounds"))
        {
            bail!("`{name}` is allowed only in answer to a person's instruction, and none is open");
        }
        let forbidden = verb
            .flags
            .iter()
            .find(|flag| self != Self::Person && !self.may_use(flag) && request.has(flag.name));
        forbidden.map_or(Ok(()), |flag| {
            bail!("`{}` is not yours to give; leave it out", flag.name)
        })
    }
}
