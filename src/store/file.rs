//! The study file: its schema, its format version, and how it is created and opened.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use crate::{ErrorKind, platform, require};

/// Raise this with any change that an older labloop would misread. Each event is stored with its
/// format, and is read by that format's rules for ever.
pub const FORMAT: i32 = 2;
const APPLICATION_ID: i32 = i32::from_be_bytes(*b"LOOP");
const SCHEMA: &str = "
    CREATE TABLE events (seq INTEGER PRIMARY KEY, at INTEGER NOT NULL, event TEXT NOT NULL, format INTEGER NOT NULL) STRICT;
    CREATE TABLE lease (one INTEGER PRIMARY KEY CHECK (one = 1), holder TEXT NOT NULL) STRICT;
    CREATE TABLE conversation (position INTEGER PRIMARY KEY, message TEXT NOT NULL) STRICT;
";

fn initialize(connection: &Connection) -> Result<()> {
    connection.pragma_update(None, "application_id", APPLICATION_ID)?;
    connection.pragma_update(None, "user_version", FORMAT)?;
    Ok(connection.execute_batch(SCHEMA)?)
}

/// Makes a file of format 1 ready for new events, within the transaction that appends them. Until
/// then it is left untouched, so that a copy which cannot be written still opens.
pub fn upgrade(connection: &Connection) -> Result<()> {
    let format: i32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    if format == 1 {
        // The default also labels what an older labloop, which has the file open, still appends.
        connection
            .execute_batch("ALTER TABLE events ADD COLUMN format INTEGER NOT NULL DEFAULT 1")?;
        connection.pragma_update(None, "user_version", FORMAT)?;
    }
    Ok(())
}

pub fn in_memory() -> Result<Connection> {
    let connection = Connection::open_in_memory()?;
    initialize(&connection)?;
    Ok(connection)
}

/// Builds the file under another name, so that a study is either whole or absent.
pub fn create(path: &Path, fill: impl FnOnce(&Connection) -> Result<()>) -> Result<()> {
    require!(
        Conflict,
        !path.exists(),
        "{} exists already and is never overwritten; choose another --state",
        path.display()
    );
    let build = || {
        let staged = platform::stage(path)?;
        let connection = Connection::open(staged.path())?;
        connection.execute_batch("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")?;
        initialize(&connection)?;
        fill(&connection)?;
        drop(connection);
        anyhow::Ok(platform::publish(staged, path, false)?)
    };
    build().with_context(|| {
        format!(
            "cannot create {}; its folder must exist and be writable",
            path.display()
        )
    })
}

pub fn open(path: &Path) -> Result<Connection> {
    let shown = path.display();
    ensure!(
        path.exists(),
        "there is no study at {shown}; name one with --state (that of campaign.toml is campaign.labloop), or make one with `create` or `run`"
    );
    // An absolute path cannot be mistaken for a URI or for ":memory:".
    let connection = Connection::open_with_flags(
        std::path::absolute(path)?,
        OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX,
    )
    .with_context(|| format!("cannot open {shown}; --state must name a readable study file"))?;
    connection.busy_timeout(Duration::from_secs(120))?;
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i32>(0));
    match pragma("application_id") {
        Ok(APPLICATION_ID) => {}
        Err(error) if error.sqlite_error_code() == Some(ErrorCode::DatabaseCorrupt) => {
            bail!(
                ErrorKind::Storage
                    .error(format!("{shown} is damaged or cut short; restore a backup"))
            )
        }
        Err(error) if error.sqlite_error_code() != Some(ErrorCode::NotADatabase) => {
            return Err(error).with_context(|| format!("cannot read {shown}"));
        }
        _ => bail!(
            "{shown} is not a labloop study; point --state at a file made by `create` or `run`, or restore a backup"
        ),
    }
    // SQLite notices missing pages, but reads a partly missing one as zeros.
    let page = pragma("page_size")? as u64;
    require!(
        Storage,
        path.metadata()?.len().is_multiple_of(page),
        "{shown} is damaged or cut short; restore a backup"
    );
    let format = pragma("user_version")?;
    ensure!(
        format <= FORMAT,
        "{shown} has format {format}, from a newer version; this one reads up to {FORMAT}, so upgrade labloop"
    );
    // The rollback journal works on network disks, where WAL does not. EXTRA also syncs its removal,
    // which is the commit.
    connection.pragma_update(None, "synchronous", "EXTRA")?;
    Ok(connection)
}

pub fn copy(connection: &Connection, path: &Path) -> Result<()> {
    ensure!(
        !path.exists(),
        "{} exists already and is never overwritten; name another file",
        path.display()
    );
    let write = || {
        let staged = platform::stage(&std::path::absolute(path)?)?;
        connection.execute(
            "VACUUM INTO ?",
            [staged.path().to_str().context("the path is not UTF-8")?],
        )?;
        Connection::open(staged.path())?.execute("DELETE FROM lease", [])?;
        anyhow::Ok(platform::publish(staged, path, false)?)
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
