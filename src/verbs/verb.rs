//! One verb: its name, its rights, the types of its flags and of its reply, and what it needs in order to run.

use std::sync::OnceLock;

use anyhow::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::flags::{self, Flag};
use super::{Actor, Reply, Request, Rights};
use crate::engine::Fitter;
use crate::study::{Draft, Study};

pub struct Verb {
    pub name: &'static str,
    pub group: &'static str,
    pub summary: &'static str,
    /// Arguments, as they are typed after the verb.
    pub example: &'static str,
    pub rights: Rights,
    /// Whether someone who may call it may give a flag of this name.
    pub admits: fn(Actor, &str) -> bool,
    pub action: Action,
    request: fn(&mut SchemaGenerator) -> Schema,
    pub reply: fn(&mut SchemaGenerator) -> Schema,
    /// Derived on first use, since a process mostly needs those of one verb.
    flags: OnceLock<Vec<Flag>>,
}

type Reading = dyn Fn(&Study, &Request) -> Result<Reply> + Send + Sync;
type Probing = dyn Fn(&Study, &Request, Fitter) -> Result<Reply> + Send + Sync;
type Writing = dyn Fn(&mut Draft, &Request) -> Result<Reply> + Send + Sync;

pub enum Action {
    Read(Box<Reading>),
    /// Reads, and may fit a model.
    Probe(Box<Probing>),
    /// Runs inside a transaction, so it has to be quick.
    Write(Box<Writing>),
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

pub trait Flags: DeserializeOwned + JsonSchema + 'static {}
impl<T: DeserializeOwned + JsonSchema + 'static> Flags for T {}

pub trait Answer: Serialize + JsonSchema + 'static {}
impl<T: Serialize + JsonSchema + 'static> Answer for T {}

impl Verb {
    /// For a person alone, until it is [opened](Self::open_to) to others.
    pub(super) fn new<F: Flags, A: Answer>(
        name: &'static str,
        summary: &'static str,
        action: Action,
    ) -> Self {
        Self {
            name,
            group: "",
            summary,
            example: "",
            rights: Rights::PERSON,
            admits: |_, _| true,
            action,
            request: F::json_schema,
            reply: SchemaGenerator::subschema_for::<A>,
            flags: OnceLock::new(),
        }
    }

    pub(super) fn read<F: Flags, A: Answer>(
        name: &'static str,
        run: fn(&Study, F) -> Result<Reply<A>>,
        summary: &'static str,
    ) -> Self {
        let erased =
            move |study: &Study, request: &Request| run(study, request.parse()?).map(Reply::erased);
        Self::new::<F, A>(name, summary, Action::Read(Box::new(erased)))
    }

    pub(super) fn probe<F: Flags, A: Answer>(
        name: &'static str,
        run: fn(&Study, F, Fitter) -> Result<Reply<A>>,
        summary: &'static str,
    ) -> Self {
        let erased = move |study: &Study, request: &Request, fitter: Fitter| {
            run(study, request.parse()?, fitter).map(Reply::erased)
        };
        Self::new::<F, A>(name, summary, Action::Probe(Box::new(erased)))
    }

    pub(super) fn write<F: Flags, A: Answer>(
        name: &'static str,
        run: fn(&mut Draft, Actor, F) -> Result<Reply<A>>,
        summary: &'static str,
    ) -> Self {
        let erased = move |draft: &mut Draft, request: &Request| {
            run(draft, request.actor, request.parse()?).map(Reply::erased)
        };
        Self::new::<F, A>(name, summary, Action::Write(Box::new(erased)))
    }

    pub(super) fn example(self, example: &'static str) -> Self {
        Self { example, ..self }
    }

    pub(super) fn open_to(self, rights: Rights) -> Self {
        Self { rights, ..self }
    }

    pub(super) fn admitting(self, admits: fn(Actor, &str) -> bool) -> Self {
        Self { admits, ..self }
    }

    pub(super) fn in_group(self, group: &'static str) -> Self {
        Self { group, ..self }
    }

    pub fn flags(&self) -> &[Flag] {
        self.flags.get_or_init(|| flags::derive(self.request))
    }

    pub fn writes(&self) -> bool {
        matches!(
            self.action,
            Action::Write(_) | Action::Ask | Action::Submit | Action::Create
        )
    }
}
