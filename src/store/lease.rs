//! The right to drive a study, which one `run` holds at a time.
//!
//! On its own host a holder is alive while it holds a file lock, so a dead one gives way at once.
//! From another host only its heartbeat tells, so every write checks that the lease is still its own.

use std::fs::File;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, OptionalExtension, TransactionBehavior};

use super::Store;
use crate::platform;
use crate::study::{Holder, Live};

const HEARTBEAT_MILLIS: u64 = 10_000;
const EXPIRY_MILLIS: u64 = 60_000;

pub struct Lease {
    holder: Holder,
    _lock: File,
}

impl Lease {
    pub(super) fn check(&self, connection: &Connection) -> Result<()> {
        let is_ours = read(connection)?.is_some_and(|holder| holder.token == self.holder.token);
        ensure!(
            is_ours,
            "another `run` took the study over while this one was silent; that one carries on"
        );
        Ok(())
    }
}

impl Store {
    /// The `run` that drives the study now, if any.
    pub fn holder(&self) -> Result<Option<Holder>> {
        let is_locked = || {
            self.beside(".run/lock")
                .is_some_and(|lock| platform::is_locked(&lock))
        };
        Ok(read(&self.connection)?.filter(|holder| {
            if holder.host == platform::host() {
                is_locked()
            } else {
                is_recent(holder)
            }
        }))
    }

    pub fn take_lease(&mut self) -> Result<()> {
        let folder = self
            .beside(".run")
            .context("a study in memory has no lease")?;
        let lock = std::fs::create_dir_all(&folder)
            .and_then(|()| platform::try_exclusive(&folder.join("lock")));
        let lock = lock.with_context(|| {
            format!(
                "cannot lock {}; its folder must be writable",
                folder.display()
            )
        })?;
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        let rival = read(&transaction)?
            .filter(|other| lock.is_none() || (other.host != platform::host() && is_recent(other)));
        if let Some(Holder { pid, host, .. }) = rival {
            bail!(
                "another `run` (process {pid} on {host}) drives this study; stop it first. A dead one on another host gives way within a minute"
            );
        }
        let lock = lock.context("another `run` is starting on this study")?;
        let (host, pid, token) = (platform::host(), std::process::id(), rand::random());
        let holder = Holder {
            host,
            pid,
            token,
            heartbeat: platform::now(),
            live: Live::default(),
        };
        write(&transaction, &holder)?;
        transaction.commit()?;
        self.lease = Some(Lease {
            holder,
            _lock: lock,
        });
        Ok(())
    }

    /// Writes a heartbeat if one is due or what is live has changed.
    pub fn renew_lease(&mut self, live: Live) -> Result<()> {
        let is_due = |lease: &&mut Lease| {
            lease.holder.live != live
                || platform::now().abs_diff(lease.holder.heartbeat) > HEARTBEAT_MILLIS
        };
        let Some(lease) = self.lease.as_mut().filter(is_due) else {
            return Ok(());
        };
        let transaction = self
            .connection
            .transaction_with_behavior(TransactionBehavior::Immediate)?;
        lease.check(&transaction)?;
        lease.holder.heartbeat = platform::now();
        lease.holder.live = live;
        write(&transaction, &lease.holder)?;
        Ok(transaction.commit()?)
    }

    pub fn give_up_lease(&mut self) -> Result<()> {
        if let Some(lease) = self.lease.take() {
            self.connection.execute(
                "DELETE FROM lease WHERE holder ->> 'token' = ?",
                [lease.holder.token],
            )?;
        }
        Ok(())
    }
}

fn is_recent(holder: &Holder) -> bool {
    platform::now().abs_diff(holder.heartbeat) < EXPIRY_MILLIS
}

fn read(connection: &Connection) -> Result<Option<Holder>> {
    let holder = connection
        .prepare_cached("SELECT holder FROM lease")?
        .query_row([], |row| row.get::<_, String>(0))
        .optional()?;
    Ok(holder
        .map(|holder| serde_json::from_str(&holder))
        .transpose()?)
}

fn write(connection: &Connection, holder: &Holder) -> Result<()> {
    connection.execute(
        "REPLACE INTO lease VALUES (1, ?)",
        [serde_json::to_string(holder)?],
    )?;
    Ok(())
}
