//! The tasks of each suite. docs/bench.md says which constants are the papers' and which are ours.

#[cfg(feature = "bbob")]
mod bbob;
mod folder;
mod papers;
mod priors;

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::Task;
use crate::space::listed;

const NAMES: [&str; 6] = [
    "synthetic",
    "gp-paths",
    "reactions",
    "scaling-law",
    "bbob",
    "priors",
];

pub struct Suite {
    /// A built-in suite, or a folder of campaign files.
    pub name: String,
    /// For `bbob`: a paper's anchors and initial points.
    pub published: Option<(PathBuf, PathBuf)>,
}

impl Suite {
    pub(super) fn tasks(&self, seeds: u64, only: &[String]) -> Result<Vec<Task>> {
        ensure!(
            self.published.is_none() || self.name == "bbob",
            "--anchors and --initial-points belong to the suite `bbob`"
        );
        let of_seed = |seed| match self.name.as_str() {
            "synthetic" => papers::synthetic(seed),
            "gp-paths" => papers::gp_paths(seed),
            "reactions" => papers::reactions(seed),
            "scaling-law" => papers::scaling_law(seed),
            "priors" => priors::tasks(seed),
            #[cfg(feature = "bbob")]
            "bbob" => bbob::tasks(seed, self.published.as_ref()),
            #[cfg(not(feature = "bbob"))]
            "bbob" => {
                bail!(
                    "this labloop was built without COCO; install it with `--features bbob`, which needs libclang"
                )
            }
            path if Path::new(path).is_dir() => folder::tasks(path.as_ref(), seed),
            name => bail!(
                "unknown suite `{name}`; use one of {}, or a folder of campaign files",
                listed(NAMES)
            ),
        };
        let mut tasks: Vec<Task> = (0..seeds)
            .map(of_seed)
            .collect::<Result<Vec<_>>>()?
            .concat();
        if let Some(unknown) = only
            .iter()
            .find(|name| tasks.iter().all(|task| task.name != **name))
        {
            bail!(
                "unknown task `{unknown}`; the suite has {}",
                listed(
                    tasks
                        .iter()
                        .filter(|task| task.spec.seed == 0)
                        .map(|task| &task.name)
                )
            );
        }
        tasks.retain(|task| only.is_empty() || only.contains(&task.name));
        Ok(tasks)
    }
}
