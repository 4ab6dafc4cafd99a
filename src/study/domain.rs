//! Where a study's experiments may run: its limits, read and checked once for each edit.

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Spec;
use crate::space::{Config, Feasible, Objection, Region, Rule, Written};

#[derive(Clone, Debug)]
pub struct Domain {
    /// The space under its rules.
    pub ruled: Region,
    /// The same within the pool and a person's bounds. Nothing outside it is ever dispatched.
    pub allowed: Region,
    /// The same within the agent's bounds, where the engine searches.
    pub focused: Region,
    /// A person's bounds, for messages.
    bounds: String,
    /// Why stored limits cannot be read any more, in which case nothing may run.
    fault: Option<String>,
}

impl Domain {
    pub fn new(spec: &Spec) -> Result<Self> {
        let rules = Rule::parse_all(&spec.rules, &spec.space)?;
        let ruled = Region::whole(&spec.space).ruled(rules);
        let allowed = ruled
            .clone()
            .within(&spec.bounds)
            .context("the active bounds no longer fit; change them with `set-bounds` first")?
            .pooled(spec.pool.as_deref())?;
        Ok(Self {
            focused: allowed.clone().within(&spec.focus)?,
            allowed,
            ruled,
            bounds: json!(spec.bounds).to_string(),
            fault: None,
        })
    }

    /// The domain of a spec from the log. Format 1 took a number for a level that was merely close
    /// to it. Such a study still opens, and waits for its limits to be mended.
    pub(super) fn of_stored(spec: &Spec) -> Self {
        Self::new(spec).unwrap_or_else(|error| {
            let whole = Region::whole(&spec.space);
            Self {
                ruled: whole.clone(),
                allowed: whole.clone(),
                focused: whole,
                bounds: String::new(),
                fault: Some(format!("the study's limits need mending: {error:#}")),
            }
        })
    }

    /// A config that was `written` with rounded numbers of the pool, as the pool has it.
    pub fn as_listed(&self, config: Config, written: &Written) -> Config {
        match self.allowed.pool() {
            Some(pool) => pool.unrounded(self.allowed.space(), &config, written),
            None => config,
        }
    }

    pub fn check_is_readable(&self) -> Result<()> {
        self.fault
            .clone()
            .map_or(Ok(()), |fault| Err(anyhow::Error::msg(fault)))
    }

    pub(super) fn check_is_inhabited(&self) -> Result<()> {
        ensure!(
            Feasible::new(&self.focused).is_inhabited(),
            "no feasible point was found: nothing within the bounds and on the steps meets all of the rules and the pool; loosen one"
        );
        Ok(())
    }

    /// Whether settings lie outside the space or its rules. One between steps does not.
    pub fn is_outside(&self, config: &Config) -> bool {
        !self.ruled.contains(config)
            || self.ruled.broken_rule(config).is_some()
            || self.ruled.space().lacking(config).is_some()
    }

    /// Why labloop itself must not start these settings, if it must not.
    pub fn objection(&self, config: &Config) -> Option<String> {
        let explain = |objection| match objection {
            Objection::BreaksRule(rule) => format!("the config breaks the rule `{rule}`"),
            Objection::OutsideSpace => "the config is outside the space".into(),
            Objection::OutOfBounds => {
                format!("the config is outside a person's bounds, {}", self.bounds)
            }
            Objection::NotInPool => "the config is not in the pool".into(),
        };
        self.fault
            .clone()
            .or_else(|| self.allowed.objection(config).map(explain))
    }
}
