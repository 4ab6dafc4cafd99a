//! Which study a campaign file means.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use crate::campaign::Campaign;
use crate::store::Store;

pub const VARIABLE: &str = "LABLOOP_STATE";

/// `--state`, else the variable as for every verb, else the study beside the file. A variable that
/// was left set must not make a campaign start over, or take another's study.
pub fn of_campaign(file: &Path, campaign: &Campaign, chosen: Option<&PathBuf>) -> Result<PathBuf> {
    let beside = Campaign::default_state(file);
    let named = std::env::var_os(VARIABLE)
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let (None, Some(named)) = (chosen, named) else {
        return Ok(chosen.cloned().unwrap_or(beside));
    };
    if beside.exists() {
        ensure!(
            named.canonicalize().ok() == Some(beside.canonicalize()?),
            "{VARIABLE} names {}, but this campaign has a study at {}; choose one with --state, or unset the variable",
            named.display(),
            beside.display()
        );
    } else if named.exists() {
        let its_file = named.with_extension("toml");
        ensure!(
            !its_file.exists() || its_file.canonicalize()? == file.canonicalize()?,
            "{VARIABLE} names {}, the study of {}; choose a study with --state, or unset the variable",
            named.display(),
            its_file.display()
        );
        let store = Store::open(&named)?;
        let study = store.study()?;
        ensure!(
            study.file.is_none() || study.spec.name == campaign.spec.name,
            "{VARIABLE} names {}, the study of the campaign `{}`; choose a study with --state, or unset the variable",
            named.display(),
            study.spec.name
        );
    }
    Ok(named)
}
