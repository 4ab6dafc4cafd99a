//! The agent: model providers, its prompts and memory, and one turn of it.
//!
//! It reaches a study only through verbs, with the rights of its role. Everything here blocks.

mod briefing;
mod condense;
mod describe;
mod direct;
mod executor;
mod memory;
mod opinion;
mod providers;
mod report;
mod sandbox;
mod summary;
mod table;
mod tools;
mod turn;

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

pub use describe::{Drafted, describe};
pub use providers::Provider;
pub use sandbox::Sandbox;
pub use tools::Toolset;

use crate::campaign::AgentSettings;
use crate::scheduler::{Turn, TurnEnd};
use crate::service::Service;
use crate::study::{Event, Role, Wake};
use crate::verbs::{Actor, Reply};
use providers::{Completion, Fault, Message, Prompt};

/// How many faulty replies a decision may take before the engine steps in.
const MAX_SLIPS: usize = 3;

pub struct Agent {
    provider: Provider,
    settings: AgentSettings,
    pub sandbox: Option<Sandbox>,
    pub toolset: Toolset,
    /// More for each briefing, for a baseline that shows the model another optimizer's state.
    pub extra_facts: Option<Value>,
}

/// Why a turn cannot go on.
enum Halt {
    End(TurnEnd),
    /// The provider would not take the conversation as it is.
    Rejected(String),
}

impl From<anyhow::Error> for Halt {
    fn from(error: anyhow::Error) -> Self {
        Self::End(TurnEnd::Down(format!("{error:#}")))
    }
}

impl From<Fault> for Halt {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Down(cause) => Self::End(TurnEnd::Down(cause)),
            Fault::Refused(cause) => Self::End(TurnEnd::Refused(cause)),
            Fault::Rejected(cause) => Self::Rejected(cause),
        }
    }
}

/// What one turn may use up.
#[derive(Clone, Copy)]
struct Allowance {
    deadline: Instant,
    /// For one request.
    tokens: usize,
}

impl Agent {
    pub fn new(settings: &AgentSettings) -> Result<Self> {
        let provider = Provider::new(settings).context("`agent`")?;
        Ok(Self {
            provider,
            settings: settings.clone(),
            sandbox: None,
            toolset: Toolset::All,
            extra_facts: None,
        })
    }

    /// Adds `analyze` if the settings name an interpreter, or says why it cannot.
    pub fn equip(&mut self, folder: &Path, scratch: &Path) -> Result<()> {
        self.sandbox = self
            .settings
            .python
            .as_ref()
            .map(|python| Sandbox::new(python, folder, scratch))
            .transpose()?;
        Ok(())
    }

    pub fn take(&self, service: &mut Service, turn: Turn) -> TurnEnd {
        match self.deliberate(service, turn) {
            Ok(end) | Err(Halt::End(end)) => end,
            Err(Halt::Rejected(cause)) => TurnEnd::Refused(cause),
        }
    }

    fn deliberate(&self, service: &mut Service, turn: Turn) -> Result<TurnEnd, Halt> {
        let deadline = Instant::now() + self.settings.deadline();
        let allowance = Allowance {
            deadline,
            tokens: self.provider.room(deadline)?,
        };
        match (turn.wake, self.settings.role) {
            (Wake::Check, _) => {
                let prompt = Prompt {
                    system: "This is a check of the connection.",
                    tools: &[],
                    messages: &[Message::User("Reply with the word OK.".into())],
                };
                self.ask(service, &prompt, deadline).map(|_| TurnEnd::Done)
            }
            (_, Role::Direct) => direct::take(self, service, turn, allowance),
            _ => turn::take(self, service, turn, allowance),
        }
    }

    /// One call, within the caps, with its cost logged.
    fn ask(
        &self,
        service: &mut Service,
        prompt: &Prompt,
        deadline: Instant,
    ) -> Result<Completion, Halt> {
        if service.store.read()?.funded_agent().is_none() {
            return Err(Halt::End(TurnEnd::Failed(
                "the agent has reached its spending cap".into(),
            )));
        }
        let (completion, usage) = self.provider.complete(prompt, deadline)?;
        let calls = completion
            .calls
            .iter()
            .take(32)
            .map(|call| clipped(&format!("{} {}", call.name, call.arguments), 500))
            .collect();
        service.store.write(|draft| {
            draft.record(Event::Consulted {
                text: clipped(&completion.text, 2000),
                calls,
                usage,
            });
            if draft.funded_agent().is_none() {
                draft.record(Event::Noted {
                    note: "the agent has reached its spending cap, so the engine decides from here"
                        .into(),
                });
            }
            Ok(())
        })?;
        Ok(completion)
    }
}

fn clipped(text: &str, limit: usize) -> String {
    if text.len() <= limit {
        text.into()
    } else {
        format!(
            "{}… [cut; {} bytes in all]",
            &text[..text.floor_char_boundary(limit)],
            text.len()
        )
    }
}

/// Commits a point for one of a turn's free slots. They are one group, so they keep to its shared settings.
fn commit(service: &mut Service, actor: Actor, turn: &mut Turn, flags: Value) -> Result<Reply> {
    let space = &service.store.read()?.spec.space;
    // `submit` says what is wrong with a config that cannot be read.
    let config = flags["config"]
        .as_object()
        .and_then(|written| space.canonical(written).ok());
    ensure!(
        config
            .as_ref()
            .is_none_or(|config| config.agrees_with(&turn.pins)),
        "these slots share {}, so keep to that",
        json!(turn.pins)
    );
    let reply = service.call_as(actor, "submit", flags)?;
    let study = service.store.study()?;
    if let (Some(shared), Some(trial)) = (&study.spec.shared, study.trials.last()) {
        turn.pins = trial.config.part(&shared.parameters);
    }
    Ok(reply)
}
