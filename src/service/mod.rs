//! The one place where a verb runs against the store, the engine and the cache.

mod cache;

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::engine::Fitter;
use crate::store::Store;
use crate::study::{Record, Study};
use crate::verbs::{self, Action, Actor, Asking, Completion, Reply, Request};
use cache::FitCache;

/// An open study. Its verbs and flags are those of the command line.
pub struct Service {
    pub store: Store,
    cache: FitCache,
}

impl From<Store> for Service {
    fn from(store: Store) -> Self {
        Self {
            cache: FitCache::new(store.beside(".cache")),
            store,
        }
    }
}

impl Service {
    /// Creates a study from the flags of `create`.
    pub fn create(path: impl AsRef<Path>, flags: Value) -> Result<Self> {
        let spec = verbs::spec(
            &Request::new(Actor::Person, verbs::find("create")?, flags)?,
            rand::random::<u32>().into(),
        )?;
        Store::create(path.as_ref(), spec, Vec::new()).map(Self::from)
    }

    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Store::open(path.as_ref()).map(Self::from)
    }

    /// Runs a verb. `flags` is a JSON object, and an error changes nothing.
    pub fn call(&mut self, verb: &str, flags: Value) -> Result<Reply> {
        self.call_as(Actor::Person, verb, flags)
    }

    /// Lets a question see the study, and fit its models.
    pub fn probe<T>(&mut self, question: impl FnOnce(&Study, Fitter) -> Result<T>) -> Result<T> {
        let Self { store, cache } = self;
        question(store.read()?, &|task| cache.fit(task, true))
    }

    /// Runs a verb with someone else's rights.
    pub fn call_as(&mut self, actor: Actor, verb: &str, flags: Value) -> Result<Reply> {
        let verb = verbs::find(verb)?;
        let request = Request::new(actor, verb, flags)?;
        let Self { store, cache } = self;
        match verb.action {
            Action::Create => bail!("this study exists already, and `create` never overwrites one"),
            Action::Read(read) => read(store.read()?, &request),
            Action::Probe(probe) => probe(store.read()?, &request, &|task| cache.fit(task, true)),
            Action::Write(write) => store.write(|draft| write(draft, &request)),
            Action::Ask => loop {
                // The commit logs the fit, so there is no need to cache it on disk.
                let asking =
                    Asking::propose(store.read()?, &request, &|task| cache.fit(task, false))?;
                if let Some(reply) = store.write(|draft| Ok(asking.commit(draft)))? {
                    break Ok(reply);
                }
            },
            Action::Submit => loop {
                let completion =
                    Completion::propose(store.read()?, &request, &|task| cache.fit(task, true))?;
                if let Some(reply) =
                    store.write(|draft| Completion::commit(completion, draft, &request))?
                {
                    break Ok(reply);
                }
            },
            Action::Status => {
                let holder = store.holder()?;
                let undelivered = store.undelivered();
                Ok(Reply::new(verbs::status(
                    store.read()?,
                    holder.as_ref(),
                    &undelivered,
                )))
            }
            Action::Events => {
                let records = store.records(
                    request.get("after")?.unwrap_or(0),
                    request.get("limit")?.unwrap_or(u64::MAX),
                )?;
                Ok(Reply::new(
                    records.iter().map(Record::view).collect::<Value>(),
                ))
            }
        }
    }
}
