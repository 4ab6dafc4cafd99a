//! The one set of verbs. Each is a pure function from a study and a request to events and a reply.
//! The command line, its help and the reference page are all derived from [`CATALOGUE`].

mod catalogue;
mod completion;
mod control;
mod corrections;
mod create;
mod export;
mod import;
mod landscape;
mod probes;
mod propose;
mod reconfigure;
mod reference;
mod request;
mod results;
mod rights;
mod steering;
mod tailoring;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

pub use catalogue::CATALOGUE;
pub use completion::Completion;
pub use control::status;
pub use create::spec;
pub use export::results_table;
pub use import::read_related;
pub use probes::{LEGEND, Recommendation};
pub use propose::{Asking, MAX_BATCH, proposals};
pub use reference::reference;
pub use request::Request;
pub use rights::Actor;
pub use tailoring::tailor;

use crate::engine::Fitter;
use crate::space::listed;
use crate::study::{Draft, Study};

pub struct Verb {
    pub name: &'static str,
    pub group: &'static str,
    pub summary: &'static str,
    pub flags: &'static [Flag],
    /// Arguments, as they are typed after the verb.
    pub example: &'static str,
    pub action: Action,
}

#[derive(Clone, Copy)]
pub struct Flag {
    /// As in JSON. The command line spells it with hyphens.
    pub name: &'static str,
    pub kind: Kind,
    pub required: bool,
    pub help: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Text,
    /// Text, with the values to complete.
    OneOf(&'static [&'static str]),
    Integer,
    Number,
    Switch,
    Object,
    /// Of this JSON type.
    List(&'static str),
    /// A file's contents. The command line takes its path.
    File,
    /// Alone, or with an object.
    SwitchOrObject,
    SwitchOrInteger,
}

/// What a verb needs in order to run.
pub enum Action {
    Read(fn(&Study, &Request) -> Result<Reply>),
    /// Reads, and may fit a model.
    Probe(fn(&Study, &Request, Fitter) -> Result<Reply>),
    /// Runs inside a transaction, so it has to be quick.
    Write(fn(&mut Draft, &Request) -> Result<Reply>),
    Create,
    /// Proposes from a snapshot, then commits.
    Ask,
    /// The same if the engine has to fill in a config, and otherwise a write.
    Submit,
    /// Also reads the lease.
    Status,
    /// Reads the log itself.
    Events,
}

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
pub struct Reply {
    pub result: Value,
    pub warnings: Vec<String>,
}

impl Reply {
    pub fn new(result: impl Into<Value>) -> Self {
        Self {
            result: result.into(),
            warnings: Vec::new(),
        }
    }

    pub fn warn(mut self, warnings: impl IntoIterator<Item = String>) -> Self {
        self.warnings.extend(warnings);
        self
    }
}

/// The line that every interface answers with.
pub fn envelope(command: &str, reply: Result<Reply>) -> Value {
    let mut envelope = json!({"ok": reply.is_ok(), "command": command});
    match reply {
        Err(error) => envelope["error"] = format!("{error:#}").into(),
        Ok(Reply { result, warnings }) => {
            envelope["result"] = result;
            if !warnings.is_empty() {
                envelope["warnings"] = warnings.into();
            }
        }
    }
    envelope
}

/// `base` with the fields of `more`. Both are objects.
fn merged(mut base: Value, more: impl Serialize) -> Value {
    if let (Value::Object(base), Value::Object(more)) = (&mut base, json!(more)) {
        base.extend(more);
    }
    base
}
