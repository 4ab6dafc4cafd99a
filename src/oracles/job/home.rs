//! Where a job's folder was made, by which a renamed project is told from a copy of one.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::platform;

#[derive(Clone, Serialize, Deserialize)]
pub struct Home {
    path: PathBuf,
    /// A rename keeps it, and a copy gets another.
    identity: u64,
    /// The same for the folder that the job's commands run in.
    project: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Whereabouts {
    AtHome,
    Moved,
    /// With where the original was.
    Copied(PathBuf),
}

impl Home {
    pub fn of(folder: &Path, project: &Path) -> Result<Self> {
        Ok(Self {
            project: platform::identity(project).ok(),
            path: folder.canonicalize()?,
            identity: platform::identity(folder)?,
        })
    }

    pub fn whereabouts(&self, folder: &Path) -> Result<Whereabouts> {
        Ok(if platform::identity(folder)? != self.identity {
            Whereabouts::Copied(self.path.clone())
        } else if folder.canonicalize()? != self.path {
            Whereabouts::Moved
        } else {
            Whereabouts::AtHome
        })
    }

    /// Where a folder is now that held the job's `folder`, and so has moved with it.
    pub fn follow(&self, outer: &Path, folder: &Path) -> Option<PathBuf> {
        let inner = self.path.strip_prefix(outer).ok()?;
        let now = folder.canonicalize().ok()?;
        let outer_now = now.ancestors().nth(inner.components().count())?;
        // The study alone may have moved, and another project may have taken the old name.
        (Some(platform::identity(outer_now).ok()?) == self.project).then(|| outer_now.into())
    }
}
