//! Which trial a request means.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Actor;
use crate::space::{Config, Written, listed};
use crate::study::{OracleKind, Status, Study, Trial, TrialId};

pub const OPEN: &[Status] = &[Status::Pending, Status::InDoubt];

#[derive(Deserialize, JsonSchema)]
pub struct Target {
    /// The trial's id
    trial: Option<TrialId>,
    /// Its settings, in place of the id. Of several open matches, the oldest is meant
    config: Option<Written>,
}

impl Target {
    /// A config means the oldest match of the first of the `preferences` that has one.
    pub fn find<'a>(
        &self,
        study: &'a Study,
        actor: Actor,
        preferences: &[&[Status]],
    ) -> Result<&'a Trial> {
        self.find_where(study, actor, preferences, |_| true)
    }

    pub fn find_where<'a>(
        &self,
        study: &'a Study,
        actor: Actor,
        preferences: &[&[Status]],
        fits: impl Fn(&Trial) -> bool,
    ) -> Result<&'a Trial> {
        let trial = match (self.trial, &self.config) {
            (Some(id), None) => study.trial(id)?,
            (None, Some(config)) => by_config(study, config, preferences, fits)?,
            _ => bail!("name the trial with either --trial ID or --config JSON"),
        };
        let is_by_hand = !trial.dispatch || study.oracle_kind() == Some(OracleKind::Manual);
        ensure!(
            is_by_hand || actor == Actor::Person,
            "an oracle runs trial {}, and only it or a person gives its result",
            trial.id
        );
        Ok(trial)
    }

    pub fn find_open(&self, study: &Study, actor: Actor) -> Result<TrialId> {
        let trial = self.find(study, actor, &[OPEN])?;
        crate::require!(
            Conflict,
            trial.is_open(),
            "trial {} is {} already; only a pending or in-doubt trial can be closed",
            trial.id,
            trial.status
        );
        Ok(trial.id)
    }
}

fn by_config<'a>(
    study: &'a Study,
    config: &Written,
    preferences: &[&[Status]],
    fits: impl Fn(&Trial) -> bool,
) -> Result<&'a Trial> {
    let twins = twins(study, config);
    let matching = |statuses: &&[Status]| {
        let mut twins = twins.iter().flatten().copied();
        twins.find(|trial| statuses.contains(&trial.status) && fits(trial))
    };
    preferences.iter().find_map(matching).with_context(|| {
        let open = study.trials.iter().filter(|trial| trial.is_open());
        let open = listed(open.map(|trial| format!("trial {} {}", trial.id, json!(trial.config))));
        let invalid = twins.as_ref().err().map(|error| format!(" ({error:#})")).unwrap_or_default();
        format!("config matches no submitted point{invalid}; `submit` it first, or use `submit --config --metrics`. Outstanding: {open}")
    })
}

/// The trials with these settings. Failing that, those of the only config that rounds to them.
pub fn twins<'a>(study: &'a Study, written: &Written) -> Result<Vec<&'a Trial>> {
    let space = &study.spec.space;
    let config = study.domain().as_listed(space.recorded(written)?, written);
    let with = |config: &Config| -> Vec<&Trial> {
        study
            .trials
            .iter()
            .filter(|trial| trial.config == *config)
            .collect()
    };
    let exact = with(&config);
    if !exact.is_empty() {
        return Ok(exact);
    }
    let could_be = space.unrounding(written);
    let mut close = study
        .trials
        .iter()
        .map(|trial| &trial.config)
        .filter(|config| could_be(config));
    let only = close
        .next()
        .filter(|&first| close.all(|other| other == first));
    Ok(only.map(with).unwrap_or_default())
}
