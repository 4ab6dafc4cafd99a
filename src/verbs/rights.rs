//! Who may call what. A verb is closed to models until it says otherwise.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value, json};

use super::{CATALOGUE, Flag, Verb};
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

/// Who may call a verb, besides a person.
#[derive(Clone, Copy)]
pub struct Rights {
    /// An agent that chooses points, and one that only reviews the engine's policy.
    leader: Leave,
    reviewer: Leave,
    client: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Leave {
    Never,
    OnInstruction,
    Always,
}

impl Rights {
    pub const PERSON: Self = Self {
        leader: Leave::Never,
        reviewer: Leave::Never,
        client: false,
    };
    pub const CLIENT: Self = Self {
        client: true,
        ..Self::PERSON
    };
    pub const LEADERS: Self = Self {
        leader: Leave::Always,
        ..Self::CLIENT
    };
    pub const LEADERS_AND_INSTRUCTED: Self = Self {
        reviewer: Leave::OnInstruction,
        ..Self::LEADERS
    };
    pub const INSTRUCTED: Self = Self {
        leader: Leave::OnInstruction,
        reviewer: Leave::OnInstruction,
        client: false,
    };
    pub const ANYONE: Self = Self {
        reviewer: Leave::Always,
        ..Self::LEADERS
    };
}

impl Actor {
    pub fn source(self) -> Source {
        if self == Self::Person {
            Source::Person
        } else {
            Source::Agent
        }
    }

    pub fn leave(self, verb: &Verb) -> Leave {
        match self {
            Self::Person => Leave::Always,
            Self::Agent {
                role: Role::Policy, ..
            } => verb.rights.reviewer,
            Self::Agent { .. } => verb.rights.leader,
            Self::Client if verb.rights.client => Leave::Always,
            Self::Client => Leave::Never,
        }
    }

    pub(super) fn is_instructed(self) -> bool {
        matches!(
            self,
            Self::Agent {
                instructed: true,
                ..
            }
        )
    }

    /// Those that it ever may call.
    pub fn verbs(self) -> impl Iterator<Item = &'static Verb> {
        CATALOGUE
            .iter()
            .filter(move |verb| self.leave(verb) != Leave::Never)
    }

    /// The JSON Schema of the flags that it may give.
    pub fn schema(self, verb: &Verb) -> Value {
        let flags = || {
            verb.flags()
                .iter()
                .filter(|flag| (verb.admits)(self, &flag.name))
        };
        let property = |flag: &Flag| (flag.name.clone(), flag.schema.clone());
        let required: Vec<&String> = flags()
            .filter(|flag| flag.required)
            .map(|flag| &flag.name)
            .collect();
        json!({"type": "object", "properties": flags().map(property).collect::<Map<_, _>>(), "required": required})
    }

    pub(super) fn permit<'a>(
        self,
        verb: &Verb,
        flags: impl Iterator<Item = &'a String>,
    ) -> Result<()> {
        let name = verb.name;
        match self.leave(verb) {
            Leave::Never => bail!(
                "`{name}` is for a person alone; you may use {}",
                listed(self.verbs().map(|verb| verb.name))
            ),
            Leave::OnInstruction if !self.is_instructed() => {
                bail!(
                    "`{name}` is allowed only in answer to a person's instruction, and none is open"
                )
            }
            _ => {}
        }
        for flag in flags {
            ensure!(
                (verb.admits)(self, flag),
                "`{flag}` is not yours to give; leave it out"
            );
        }
        Ok(())
    }
}
