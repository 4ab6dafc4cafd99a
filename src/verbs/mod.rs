//! The one set of verbs. Each is a pure function from a study and typed flags to events and a typed reply.
//! The command line, the reference page, HTTP, MCP, the agent's tools and Python all follow from [`CATALOGUE`].

mod control;
mod corrections;
mod create;
mod export;
mod flags;
mod import;
mod landscape;
mod probes;
mod progress;
mod propose;
mod readings;
mod reconfigure;
mod reference;
mod request;
mod results;
mod rights;
mod setup;
mod status;
mod steering;
mod submit;
mod tailoring;
mod target;
mod verb;

use std::sync::LazyLock;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

pub use create::Create;
pub use export::results_table;
pub use flags::{Flag, Kind};
pub use import::read_related;
pub use probes::{LEGEND, Recommendation};
pub use propose::{Asking, MAX_BATCH, proposals};
pub use reference::reference;
pub use request::Request;
use rights::Rights;
pub use rights::{Actor, Leave};
pub use setup::Setup;
pub use status::{Events, Overview};
pub use submit::Submission;
pub use tailoring::tailor;
pub use verb::{Action, Verb};

use crate::ErrorKind;
use crate::space::listed;

pub static CATALOGUE: LazyLock<Vec<Verb>> = LazyLock::new(|| {
    let groups = [
        ("Set up", vec![create::verbs()]),
        (
            "Propose and evaluate",
            vec![
                propose::verbs(),
                submit::verbs(),
                progress::verbs(),
                results::verbs(),
            ],
        ),
        (
            "Correct, import and export",
            vec![corrections::verbs(), import::verbs(), export::verbs()],
        ),
        ("Reconfigure", vec![reconfigure::verbs()]),
        (
            "Probe",
            vec![probes::verbs(), landscape::verbs(), status::verbs()],
        ),
        (
            "Control a campaign",
            vec![control::verbs(), steering::verbs()],
        ),
    ];
    let grouped = |(group, lists): (_, Vec<Vec<Verb>>)| {
        lists
            .into_iter()
            .flatten()
            .map(move |verb| verb.in_group(group))
    };
    groups.into_iter().flat_map(grouped).collect()
});

pub fn find(name: &str) -> Result<&'static Verb> {
    let verb = CATALOGUE.iter().find(|verb| verb.name == name);
    verb.with_context(|| {
        format!(
            "unknown verb `{name}`; use one of {}",
            listed(CATALOGUE.iter().map(|verb| verb.name))
        )
    })
}

#[derive(Clone, Debug)]
pub struct Reply<T = Value> {
    pub result: T,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn new(result: impl Into<Value>) -> Self {
        Self::of(result.into())
    }
}

impl<T: Serialize> Reply<T> {
    pub fn of(result: T) -> Self {
        Self {
            result,
            warnings: Vec::new(),
        }
    }

    pub fn warn(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.warnings.extend(warnings);
        self
    }

    pub fn erased(self) -> Reply {
        Reply {
            result: json!(self.result),
            warnings: self.warnings,
        }
    }
}

/// The line that every interface answers with.
pub fn envelope(command: &str, reply: Result<Reply>) -> Value {
    let mut envelope = json!({"ok": reply.is_ok(), "command": command});
    match reply {
        Err(error) => {
            envelope["error"] = format!("{error:#}").into();
            envelope["kind"] = ErrorKind::of(&error).name().into();
        }
        Ok(Reply { result, warnings }) => {
            envelope["result"] = result;
            if !warnings.is_empty() {
                envelope["warnings"] = warnings.into();
            }
        }
    }
    envelope
}
