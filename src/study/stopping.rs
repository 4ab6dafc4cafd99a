//! Logs a trial's intermediate values, and stops one that is going badly.

use anyhow::{Result, bail, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::curves::Forecaster;
use super::{Draft, Event, Status, Study, Trial, TrialId};
use crate::engine::Objectives;

/// A step is logged once it is this much past the last, so a curve stays short at any length.
const THINNING: f64 = 1.1;
/// At that rate, the steps of twenty orders of magnitude.
const MAX_POINTS: usize = 500;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct EarlyStopping {
    /// The last step of a whole run. With it, a trial is stopped once its forecast there is hopeless.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_step: Option<f64>,
    /// No trial is stopped before this step. Without `max_step`, it is the first rung of successive halving.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub min_step: Option<f64>,
    /// For successive halving: the rungs grow by this factor, and one trial in so many passes each.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub factor: Option<f64>,
}

impl EarlyStopping {
    pub fn check(&self, objectives: &Objectives) -> Result<()> {
        let steps = [self.min_step, self.max_step];
        ensure!(
            steps
                .iter()
                .flatten()
                .all(|step| (1e-9..1e15).contains(step))
                && (1.5..=100.0).contains(&self.factor()),
            "`min_step` and `max_step` must be above 0, and `factor` from 1.5 to 100"
        );
        match steps {
            [None, None] => bail!("give `max_step`, the last step of a whole run"),
            [Some(min), Some(max)] if min >= max => bail!("`min_step` must be below `max_step`"),
            [_, Some(_)] if self.factor.is_some() => {
                bail!("`factor` is for successive halving, which takes no `max_step`")
            }
            [_, Some(_)] if objectives.len() > 1 => {
                bail!(
                    "a trial that is behind on one objective may lead on another, so `max_step` needs a single one"
                )
            }
            _ => Ok(()),
        }
    }

    fn factor(&self) -> f64 {
        self.factor.unwrap_or(3.0)
    }

    /// The highest rung of successive halving above `from`, up to `to`.
    fn rung_between(&self, from: f64, to: f64) -> Option<f64> {
        let first = self.min_step.filter(|_| self.max_step.is_none())?;
        let rungs = (0..).map(|rung| first * self.factor().powi(rung));
        rungs
            .take_while(|&rung| rung <= to)
            .last()
            .filter(|&rung| rung > from)
    }
}

impl Trial {
    pub fn last_step(&self) -> Option<f64> {
        self.curve.last().map(|point| point.0)
    }

    fn at_rung(&self, rung: f64) -> Option<f64> {
        let reached = self.curve.iter().find(|point| point.0 >= rung);
        reached.map(|point| point.1)
    }
}

impl Draft<'_> {
    /// Takes a value of a pending trial's first objective. It is stopped for it only while it `is_running`.
    pub fn reach(&mut self, trial: TrialId, step: f64, value: f64, is_running: bool) {
        let known = &self[trial];
        let last = known.last_step().unwrap_or(f64::NEG_INFINITY);
        let rule = self.spec.early_stopping.clone();
        let rung = rule.as_ref().and_then(|rule| rule.rung_between(last, step));
        let is_due = rung.is_some() || (step > last && step >= THINNING * last);
        if known.status != Status::Pending
            || step < 0.0
            || !is_due
            || known.curve.len() >= MAX_POINTS
        {
            return;
        }
        self.record(Event::Reached { trial, step, value });
        let Some(rule) = rule.filter(|_| is_running) else {
            return;
        };
        let objective = self.spec.objectives.leading().0;
        let behind = format!("it was behind at step {step}, with {objective} = {value}");
        let cause = match rung {
            Some(rung) => self.is_behind(value, rung, rule.factor()).then_some(behind),
            None => self
                .hopeless_end(&self[trial], &rule)
                .map(|end| format!("{behind}, and heading for about {}", end as f32)),
        };
        if let Some(cause) = cause {
            self.mark(trial, Status::Stopped, cause);
        }
    }
}

impl Study {
    /// It takes `factor` values at a rung to tell.
    fn is_behind(&self, own: f64, rung: f64, factor: f64) -> bool {
        let sign = self.spec.objectives.leading().1.sign();
        // The curve of a trial that went wrong, or was withdrawn, is no mark for others.
        let sound = self
            .trials
            .iter()
            .filter(|other| other.measurements().is_some());
        let values: Vec<f64> = sound.filter_map(|other| other.at_rung(rung)).collect();
        let better = values
            .iter()
            .filter(|&&value| sign * value < sign * own)
            .count();
        values.len() as f64 >= factor && better as f64 >= (values.len() as f64 / factor).ceil()
    }

    /// What a trial would come to, if that is not worth the wait.
    fn hopeless_end(&self, trial: &Trial, rule: &EarlyStopping) -> Option<f64> {
        let steps = rule.min_step.unwrap_or(0.0)..rule.max_step?;
        // A single value has no slope.
        let may_stop = trial.curve.len() > 1
            && steps.contains(&trial.last_step()?)
            && self.spec.objectives.len() == 1;
        if !may_stop {
            return None;
        }
        Forecaster::new(self)?.hopeless_end(trial)
    }
}
