//! `submit`: opens a trial with given settings, of which the engine may fill in some.

use anyhow::{Context, Result, bail, ensure};
use schemars::JsonSchema;
use serde::Deserialize;

use super::readings::{Readings, achieved, note_achieved};
use super::results::reply;
use super::target::twins;
use super::{Action, Actor, Reply, Request, Rights, Verb};
use crate::engine::{Fitter, Metrics, propose};
use crate::require;
use crate::space::{Config, Written};
use crate::study::{Basis, Draft, Source, Status, Study, TrialView};

pub fn verbs() -> Vec<Verb> {
    let summary = "Open a trial that you are running, or with its metrics record a finished one";
    let admits = |actor, flag: &str| match actor {
        Actor::Person => true,
        Actor::Agent { .. } => !["dispatch", "metrics", "achieved"].contains(&flag),
        Actor::Client => flag != "dispatch",
    };
    vec![
        Verb::new::<Submit, TrialView>("submit", summary, Action::Submit)
            .example(r#"--config '{"x":1.5}'"#)
            .open_to(Rights::LEADERS)
            .admitting(admits),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct Submit {
    /// A value for each parameter
    config: Written,
    /// Measured values, by metric name
    metrics: Option<Readings>,
    /// The settings that were really reached, where they differ
    #[serde(default)]
    achieved: Written,
    /// Why these settings
    reason: Option<String>,
    /// Repeat an earlier trial on purpose. Without it, a model's repeat is refused
    #[serde(default)]
    replicate: bool,
    /// Have `run` start it on the next free slot. The engine fills in any parameter that is left out
    #[serde(default)]
    dispatch: bool,
}

/// A `submit` between its two steps. The first may be slow, so it runs outside any transaction.
pub struct Submission {
    flags: Submit,
    actor: Actor,
    /// What the engine has filled the config in from, if it has.
    basis: Option<Basis>,
}

impl Submission {
    pub fn prepare(study: &Study, request: &Request, fitter: Fitter) -> Result<Self> {
        let mut submission = Self {
            flags: request.parse()?,
            actor: request.actor,
            basis: None,
        };
        if submission.flags.dispatch
            && let Some(config) = completed(study, submission.flags.config.clone(), fitter)?
        {
            submission.flags.config = config.written();
            submission.basis = Some(study.basis());
        }
        Ok(submission)
    }

    /// `None` if another process opened a trial or changed the study meanwhile.
    pub fn commit(self, draft: &mut Draft) -> Result<Option<Reply<TrialView>>> {
        let source = match self.basis {
            None => self.actor.source(),
            // Nobody has seen the whole of it, so it needs any approval that the engine's points need.
            Some(basis) if basis == draft.basis() => Source::Engine,
            Some(_) => return Ok(None),
        };
        let flags = &self.flags;
        let config = draft
            .domain()
            .ruled
            .canonical(&flags.config)
            .context("--config")?;
        let config = draft.domain().as_listed(config, &flags.config);
        let result = flags
            .metrics
            .as_ref()
            .map(|readings| readings.result(draft, &Metrics::new()))
            .transpose()?;
        let dispatch = match self.actor {
            Actor::Person => flags.dispatch,
            _ => self.check_a_models_commit(draft, &config)?,
        };
        ensure!(
            !(dispatch && result.is_some()),
            "--dispatch runs the experiment, so it takes no --metrics"
        );
        let mut warnings = objections(draft, &config, dispatch)?;
        let achieved = achieved(draft, &flags.achieved)?;

        let trial = draft.open(&config, source, flags.reason.clone(), dispatch);
        note_achieved(draft, trial, &achieved);
        if let Some((metrics, missing)) = result {
            draft.receive(trial, metrics);
            warnings.extend(missing);
        }
        Ok(Some(reply(draft, trial).warn(warnings)))
    }

    /// Returns the point for correction unless it is safe and new. Says whether it is to be dispatched.
    fn check_a_models_commit(&self, study: &Study, config: &Config) -> Result<bool> {
        let dispatch =
            self.flags.metrics.is_none() && (self.actor != Actor::Client || study.file.is_some());
        let has_reason = self
            .flags
            .reason
            .as_ref()
            .is_some_and(|reason| !reason.trim().is_empty());
        ensure!(
            has_reason || !dispatch,
            "`reason` is missing; say why you chose these settings"
        );
        require!(Conflict, study.budget_left() > 0, "the budget is spent");
        if let Some(objection) = study.domain().objection(config) {
            bail!("{objection}; choose other settings");
        }
        require!(
            Conflict,
            self.actor == Actor::Client
                || self.actor.is_instructed()
                || study.left_to_the_engine() == 0,
            "your bounds stalled the search, so the engine chooses the next {} experiments",
            study.left_to_the_engine()
        );
        require!(
            Conflict,
            !dispatch
                || study
                    .discredited()
                    .is_none_or(|region| !region.contains(config)),
            "the search stalled in the region that you had narrowed to, and the best result lies outside it; choose a point elsewhere"
        );
        for twin in twins(study, &config.written())? {
            require!(
                Conflict,
                !twin.rejected,
                "a person rejected these settings in trial {}; choose others",
                twin.id
            );
            require!(
                Conflict,
                self.flags.replicate || (twin.status == Status::Cancelled && !twin.costs_budget()),
                "trial {} has these settings and is {}; choose others, or set `replicate` if you mean to repeat it",
                twin.id,
                twin.status
            );
        }
        Ok(dispatch)
    }
}

/// `None` if there is nothing to fill in.
fn completed(study: &Study, mut written: Written, fitter: Fitter) -> Result<Option<Config>> {
    let space = &study.spec.space;
    let has_null = |name: &str| {
        space
            .axis(name)
            .is_ok_and(|axis| space.parameter(axis).takes_null())
    };
    written.retain(|name, value| !value.is_null() || has_null(name));
    let is_whole = match space.canonical_part(&written) {
        Ok(partial) => space.is_complete(&partial),
        Err(_) => written.len() >= space.dimensions(),
    };
    if is_whole {
        return Ok(None);
    }
    let region = study.domain().completing(&written).context("--config")?;
    let mut task = study.task();
    task.start.clear();
    let proposal = propose(task, &region, 1, fitter)?.points.pop().context(
        "every point with these settings has been tried or is pending; give a whole config to repeat one",
    )?;
    Ok(Some(proposal.config))
}

/// Warnings about a trial that is to be opened, or the error that it cannot be.
fn objections(study: &Study, config: &Config, dispatch: bool) -> Result<Vec<String>> {
    let mut warnings = Vec::new();
    if let Some(objection) = study.domain().objection(config) {
        ensure!(
            !dispatch && study.domain().ruled.broken_rule(config).is_none(),
            "{objection}; change it, or the study. `import` takes results from outside"
        );
        warnings.push(objection);
    }
    if let Some(twin) = twins(study, &config.written())?
        .into_iter()
        .find(|trial| trial.is_open())
    {
        warnings.push(format!(
            "trial {} has the same config and is still open; this one is a replicate",
            twin.id
        ));
    }
    if study.budget_left() == 0 {
        let is_out_of_trials = study
            .spec
            .budget
            .is_some_and(|budget| study.spent() >= budget);
        let waits = if dispatch && is_out_of_trials {
            ", and starts only once `set-budget` raises it"
        } else {
            ""
        };
        warnings.push(format!("this trial is past the budget{waits}"));
    }
    Ok(warnings)
}
