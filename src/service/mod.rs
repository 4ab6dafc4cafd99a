//! The one place where a verb runs against the store, the engine and the cache.

mod cache;

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::Value;

use crate::ErrorKind;
use crate::engine::Fitter;
use crate::store::Store;
use crate::study::{Record, Spec, Study};
use crate::verbs::{
    self, Action, Actor, Asking, Create, Events, Overview, Reply, Request, Submission,
};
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
        Store::create(path.as_ref(), spec(flags)?, Vec::new()).map(Self::from)
    }

    /// The same without a file.
    pub fn in_memory(flags: Value) -> Result<Self> {
        Store::in_memory(spec(flags)?).map(Self::from)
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
        match &verb.action {
            Action::Create => bail!(
                ErrorKind::Conflict
                    .error("this study exists already, and `create` never overwrites one")
            ),
            Action::Read(read) => read(store.read()?, &request),
            Action::Probe(probe) => probe(store.read()?, &request, &|task| cache.fit(task, true)),
            Action::Write(write) => store.write(|draft| write(draft, &request)),
            Action::Ask => loop {
                // The commit logs the fit, so there is no need to cache it on disk.
                let asking =
                    Asking::propose(store.read()?, &request, &|task| cache.fit(task, false))?;
                if let Some(reply) = store.write(|draft| Ok(asking.commit(draft)))? {
                    break Ok(reply.erased());
                }
            },
            Action::Submit => loop {
                let submission =
                    Submission::prepare(store.read()?, &request, &|task| cache.fit(task, true))?;
                if let Some(reply) = store.write(|draft| submission.commit(draft))? {
                    break Ok(reply.erased());
                }
            },
            Action::Status => {
                let holder = store.holder()?;
                let undelivered = store.undelivered();
                Ok(Reply::of(Overview::new(store.read()?, holder.as_ref(), &undelivered)).erased())
            }
            Action::Events => {
                let Events { after, limit } = request.parse()?;
                let records = store.records(after.unwrap_or(0), limit.unwrap_or(u64::MAX))?;
                Ok(Reply::new(
                    records.iter().map(Record::view).collect::<Value>(),
                ))
            }
        }
    }
}

fn spec(flags: Value) -> Result<Spec> {
    let create: Create = Request::new(Actor::Person, verbs::find("create")?, flags)?.parse()?;
    create.spec(rand::random::<u32>().into())
}
