//! A study's event log in SQLite, and the fold of it. Any number of processes may use one file.

mod conversation;
mod file;
mod format_1;
mod lease;
mod peek;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use rusqlite::{Connection, TransactionBehavior, params};

pub use file::FORMAT;
pub use lease::Lease;
pub use peek::{has_unfinished_write, peek};

use crate::study::{Draft, Event, Record, Spec, Study, Undelivered};
use crate::{ErrorKind, platform, require};

pub struct Store {
    connection: Connection,
    /// `None` for a study in memory.
    path: Option<PathBuf>,
    fold: Fold,
    lease: Option<Lease>,
}

/// The study as of an event. Without a study, it starts over from the first.
#[derive(Default)]
struct Fold {
    study: Option<Study>,
    seq: u64,
}

impl Store {
    /// Creates a study whose log starts with `spec` and `events`. Never overwrites a file.
    pub fn create(path: &Path, spec: Spec, events: Vec<Event>) -> Result<Self> {
        spec.space.vet(None)?;
        file::create(path, |connection| {
            append(connection, 0, platform::now(), &opening(spec, events))
        })?;
        Self::open(path)
    }

    pub fn in_memory(spec: Spec) -> Result<Self> {
        spec.space.vet(None)?;
        let connection = file::in_memory()?;
        append(&connection, 0, platform::now(), &opening(spec, Vec::new()))?;
        Ok(Self {
            connection,
            path: None,
            fold: Fold::default(),
            lease: None,
        })
    }

    pub fn open(path: &Path) -> Result<Self> {
        let connection = file::open(path)?;
        // Whatever name a study is opened by, its jobs and its lock are in one place.
        let mut store = Self {
            connection,
            path: Some(path.canonicalize()?),
            fold: Fold::default(),
            lease: None,
        };
        store
            .read()
            .with_context(|| format!("cannot read the study {}", path.display()))?;
        Ok(store)
    }

    /// The folder of its jobs' folders.
    pub fn jobs(&self) -> Option<PathBuf> {
        self.beside(".run/jobs")
    }

    /// A file or folder that belongs to the study, unless that is in memory.
    pub fn beside(&self, suffix: &str) -> Option<PathBuf> {
        self.path
            .as_ref()
            .map(|path| platform::suffixed(path, suffix))
    }

    /// Where `run` lists the alerts that it could not deliver.
    pub fn outbox(&self) -> Option<PathBuf> {
        self.beside(".run/undelivered.json")
    }

    pub fn undelivered(&self) -> Vec<Undelivered> {
        let listed = self.outbox().and_then(|path| std::fs::read(path).ok());
        listed
            .and_then(|bytes| serde_json::from_slice(&bytes).ok())
            .unwrap_or_default()
    }

    /// The study, with what other processes have written.
    pub fn read(&mut self) -> Result<&Study> {
        Ok(self.fold.catch_up(&self.connection)?)
    }

    /// The study as the last `read` or `write` left it.
    pub fn study(&self) -> Result<&Study> {
        self.fold
            .study
            .as_ref()
            .context("the study has not been read")
    }

    /// The number of the last event in `study`.
    pub fn seq(&self) -> u64 {
        self.fold.seq
    }

    /// One short transaction: catch up, let `change` validate and record, and commit.
    pub fn write<T>(&mut self, change: impl FnOnce(&mut Draft) -> Result<T>) -> Result<T> {
        const UNSAVED: &str = "the study could not be written, so nothing was recorded";
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .context(UNSAVED)?;
        if let Some(lease) = &self.lease {
            lease.check(&transaction)?;
        }
        let now = platform::now();
        let mut draft = Draft::new(self.fold.catch_up(&transaction)?, now);
        let result = change(&mut draft);
        let events = draft.into_events();
        if events.is_empty() {
            return result;
        }
        // Until the commit, the fold is ahead of the file.
        let Fold { study, seq } = std::mem::take(&mut self.fold);
        let value = result?;
        file::upgrade(&transaction).context(UNSAVED)?;
        append(&transaction, seq, now, &events).context(UNSAVED)?;
        transaction.commit().context(UNSAVED)?;
        self.fold = Fold {
            study,
            seq: seq + events.len() as u64,
        };
        Ok(value)
    }

    /// Copies the study as of one moment, while others go on writing. Never overwrites a file.
    pub fn back_up(&self, path: &Path) -> Result<()> {
        file::copy(&self.connection, path)
    }

    pub fn records(&self, after: u64, limit: u64) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        each_record(&self.connection, after, limit, |record| {
            records.push(record);
            Ok(())
        })?;
        Ok(records)
    }
}

impl Fold {
    fn catch_up(&mut self, connection: &Connection) -> Result<&mut Study> {
        each_record(
            connection,
            self.seq,
            u64::MAX,
            |Record { seq, at, event }| {
                let is_sound = match (&mut self.study, event) {
                    _ if seq != self.seq + 1 => false,
                    (Some(study), event) => study.apply(at, event).is_ok(),
                    (None, Event::Created { id, spec }) => {
                        self.study = Some(Study::new(id, *spec));
                        true
                    }
                    (None, _) => false,
                };
                require!(
                    Storage,
                    is_sound,
                    "the log is damaged at event {}; restore a backup",
                    self.seq + 1
                );
                self.seq = seq;
                Ok(())
            },
        )?;
        self.study
            .as_mut()
            .context(ErrorKind::Storage.error("the log is empty; restore a backup"))
    }
}

fn opening(spec: Spec, events: Vec<Event>) -> Vec<Event> {
    let created = Event::Created {
        id: format!("{:016x}", rand::random::<u64>()),
        spec: Box::new(spec),
    };
    [created].into_iter().chain(events).collect()
}

fn append(connection: &Connection, after: u64, at: u64, events: &[Event]) -> Result<()> {
    let mut insert = connection
        .prepare_cached("INSERT INTO events (seq, at, event, format) VALUES (?, ?, ?, ?)")?;
    for (seq, event) in (after + 1..).zip(events) {
        let text = serde_json::to_string(event)?;
        // An event that cannot be read back would lock everyone out of the study.
        serde_json::from_str::<Event>(&text)
            .context("the change is beyond what a study can hold")?;
        insert.execute(params![seq as i64, at as i64, text, FORMAT])?;
    }
    Ok(())
}

fn each_record(
    connection: &Connection,
    after: u64,
    limit: u64,
    mut visit: impl FnMut(Record) -> Result<()>,
) -> Result<()> {
    let mut select =
        connection.prepare_cached("SELECT * FROM events WHERE seq > ? ORDER BY seq LIMIT ?")?;
    let mut rows = select.query([after, limit].map(|number| number.min(i64::MAX as u64) as i64))?;
    while let Some(row) = rows.next()? {
        let (seq, at): (i64, i64) = (row.get(0)?, row.get(1)?);
        // A file of format 1 has no column for it.
        let has_format = row.as_ref().column_count() > 3;
        let format = if has_format { row.get(3)? } else { 1 };
        let text = row.get_ref(2)?.as_str()?;
        let event = match format {
            1 => format_1::read(text),
            FORMAT => serde_json::from_str(text).map_err(Into::into),
            _ => bail!(ErrorKind::Storage.error(format!(
                "event {seq} has format {format}, from a newer version; upgrade labloop"
            ))),
        };
        let event = event.with_context(|| {
            ErrorKind::Storage.error(format!(
                "the log is damaged at event {seq}; restore a backup"
            ))
        })?;
        visit(Record {
            seq: seq as u64,
            at: at as u64,
            event,
        })?;
    }
    Ok(())
}
