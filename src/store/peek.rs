//! Reads a study without touching or locking it, from a host whose locks others may not see.
//!
//! There, an ordinary reader could take a commit in progress for a crash, and roll it back.

use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use rusqlite::{Connection, OpenFlags};

use super::Fold;
use crate::platform;
use crate::study::Study;

/// Together, half a minute for a moment without a commit.
const TRIES: usize = 300;
const PAUSE: Duration = Duration::from_millis(100);
/// SQLite's header, which has a count of the commits.
const HEADER_BYTES: usize = 100;

pub fn peek(path: &Path) -> Result<Study> {
    let mut fold = Fold::default();
    let mut outcome = read(path, &mut fold);
    for _ in 1..TRIES {
        if outcome.is_ok() || !path.exists() {
            break;
        }
        std::thread::sleep(PAUSE);
        outcome = read(path, &mut fold);
    }
    outcome.with_context(|| format!("cannot read the study {}", path.display()))?;
    fold.study.context("the log is empty")
}

/// Catches up, and fails if a commit may have come meanwhile. What it has read stays, since each
/// event is whole or unreadable and never changes, so that the next try is short.
fn read(path: &Path, fold: &mut Fold) -> Result<()> {
    let before = header(path)?;
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    fold.catch_up(&Connection::open_with_flags_and_vfs(
        path,
        flags,
        "unix-none",
    )?)?;
    ensure!(header(path)? == before, "it keeps being written");
    Ok(())
}

/// A writer that was killed leaves this so until the study is next opened.
pub fn has_unfinished_write(path: &Path) -> bool {
    platform::suffixed(path, "-journal").exists()
}

fn header(path: &Path) -> Result<[u8; HEADER_BYTES]> {
    ensure!(!has_unfinished_write(path), "a write to it is unfinished");
    let mut header = [0; HEADER_BYTES];
    std::fs::File::open(path)?.read_exact(&mut header)?;
    Ok(header)
}
