//! The flags that name files. Only the command line opens one; a verb sees contents.

use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::platform;
use crate::verbs::Reply;

/// Moves the table of an `export` reply into its file.
pub fn save_export(mut reply: Reply, path: &Path, overwrite: bool) -> Result<Reply> {
    let shown = path.display();
    ensure!(
        overwrite || !path.exists(),
        "{shown} exists already; name another file, or add --overwrite"
    );
    ensure!(
        !path.exists() || crate::store::Store::open(path).is_err(),
        "{shown} is a study, and is never overwritten"
    );
    let table = std::mem::replace(&mut reply.result["csv"], shown.to_string().into());
    platform::write_durably(
        path,
        table.as_str().unwrap_or_default().as_bytes(),
        overwrite,
    )
    .with_context(|| format!("cannot write {shown}"))
    .map(|()| reply)
}
