//! What a study optimizes and how, and the edits that change it.

use std::collections::BTreeMap;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::{Charter, EarlyStopping, Trial};
use crate::engine::{Acqf, Constraints, Metrics, Objectives, Profile, Settings, Strategy};
use crate::space::{Bounds, Config, Feasible, MAX_RULES, Pool, Region, Rule, Space};

pub const MAX_BUDGET: u64 = 1_000_000;

pub fn check_budget(budget: u64) -> Result<u64> {
    ensure!(
        (1..=MAX_BUDGET).contains(&budget),
        "`budget` must be from 1 to {MAX_BUDGET}, not {budget}"
    );
    Ok(budget)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub context: String,
    pub seed: u64,
    pub budget: Option<u64>,
    pub space: Space,
    /// As they were written.
    pub rules: Vec<String>,
    pub pool: Option<Arc<Pool>>,
    pub shared: Option<Shared>,
    pub early_stopping: Option<EarlyStopping>,
    pub objectives: Objectives,
    pub constraints: Constraints,
    pub settings: Settings,
    /// A person's bounds, which nothing that is dispatched may leave.
    pub bounds: Bounds,
    /// The agent's bounds, which only guide the engine.
    pub focus: Bounds,
    pub agent: Option<Charter>,
    /// Whether a person must approve each point that they did not choose.
    pub approval: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Edit {
    Name(String),
    Context(String),
    Seed(u64),
    Budget(u64),
    /// `so_far` has the value of each new parameter in earlier trials.
    Space {
        space: Space,
        so_far: Config,
    },
    Rules(Vec<String>),
    Pool(Option<Arc<Pool>>),
    Shared(Option<Shared>),
    EarlyStopping(Option<EarlyStopping>),
    Objectives(Objectives),
    Constraints(Constraints),
    Bounds(Bounds),
    Focus(Bounds),
    Agent(Option<Charter>),
    Approval(bool),
    Acqf {
        name: Option<Acqf>,
        beta: Option<f64>,
        reference: Metrics,
    },
    Kernel(Option<Profile>),
    Strategy(Strategy),
}

/// Parameters that the slots of a group have in common.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Shared {
    pub parameters: Vec<String>,
    /// Slots by group.
    #[serde(default)]
    pub groups: BTreeMap<String, Vec<String>>,
    /// How many trials a group runs at one setting.
    pub hold: Option<usize>,
}

impl Spec {
    pub fn new(space: Space, objectives: Objectives, seed: u64) -> Self {
        Self {
            space,
            objectives,
            seed,
            name: String::new(),
            context: String::new(),
            budget: None,
            rules: Vec::new(),
            pool: None,
            shared: None,
            early_stopping: None,
            constraints: Constraints::default(),
            settings: Settings::default(),
            bounds: Bounds::new(),
            focus: Bounds::new(),
            agent: None,
            approval: false,
        }
    }

    pub fn apply(&mut self, edit: Edit) {
        let settings = &mut self.settings;
        match edit {
            Edit::Name(name) => self.name = name,
            Edit::Context(context) => self.context = context,
            Edit::Seed(seed) => self.seed = seed,
            Edit::Budget(budget) => self.budget = Some(budget),
            Edit::Objectives(objectives) => {
                settings.acqf = settings.acqf.filter(|acqf| acqf.suits(&objectives));
                let unchanged =
                    |metric: &String| objectives.get(metric) == self.objectives.get(metric);
                settings.reference.retain(|metric, _| unchanged(metric));
                self.objectives = objectives;
            }
            Edit::Space { space, .. } => (self.space, self.focus) = (space, Bounds::new()),
            Edit::Rules(rules) => (self.rules, self.focus) = (rules, Bounds::new()),
            Edit::Pool(pool) => self.pool = pool,
            Edit::Shared(shared) => self.shared = shared,
            Edit::EarlyStopping(rule) => self.early_stopping = rule,
            Edit::Constraints(constraints) => self.constraints = constraints,
            Edit::Bounds(bounds) => (self.bounds, self.focus) = (bounds, Bounds::new()),
            Edit::Focus(focus) => self.focus = focus,
            Edit::Agent(agent) => self.agent = agent,
            Edit::Approval(approval) => self.approval = approval,
            Edit::Acqf {
                name,
                beta,
                reference,
            } => {
                // Naming the default leaves the choice to the strategy.
                settings.acqf = name.filter(|&name| name != Acqf::default_for(&self.objectives));
                (settings.beta, settings.reference) = (beta, reference);
            }
            Edit::Kernel(kernel) => settings.kernel = kernel,
            Edit::Strategy(strategy) => settings.strategy = strategy,
        }
    }

    pub fn acqf(&self) -> Acqf {
        self.settings.acqf(&self.objectives)
    }

    fn parsed_rules(&self) -> Result<Vec<Rule>> {
        ensure!(
            self.rules.len() <= MAX_RULES,
            "{} rules are more than the limit of {MAX_RULES}",
            self.rules.len()
        );
        self.rules
            .iter()
            .map(|rule| Rule::parse(rule, &self.space))
            .collect()
    }

    fn try_region(&self) -> Result<Region> {
        let bounded = Region::whole(&self.space)
            .within(&self.bounds)
            .context("the active bounds no longer fit; change them with `set-bounds` first")?;
        bounded.governed(self.parsed_rules()?, self.pool.as_deref())
    }

    /// Where experiments may run.
    pub fn region(&self) -> Region {
        self.try_region()
            .expect("a spec is checked before it is logged")
    }

    /// Whether the parts fit together, and leave any experiment to run.
    pub fn check(&self) -> Result<()> {
        let region = self.try_region()?.within(&self.focus)?;
        ensure!(
            Feasible::new(&region).is_inhabited(),
            "no feasible point was found: nothing within the bounds and on the steps meets all of the rules and the pool; loosen one"
        );
        if let Some(Shared {
            parameters, hold, ..
        }) = &self.shared
        {
            ensure!(
                !parameters.is_empty() && *hold != Some(0),
                "`shared` needs some `parameters`, and a `hold` above 0"
            );
            parameters
                .iter()
                .try_for_each(|name| self.space.axis(name).map(drop))
                .context("`shared.parameters`")?;
        }
        self.early_stopping
            .iter()
            .try_for_each(EarlyStopping::check)
            .context("`early_stopping`")
    }

    pub fn broken_rule(&self, config: &Config) -> Option<&String> {
        self.rules
            .iter()
            .zip(self.parsed_rules().ok()?)
            .find(|(_, rule)| !rule.holds_for(&self.space, config))
            .map(|(text, _)| text)
    }

    /// Why labloop itself must not start these settings, if it must not.
    pub fn objection(&self, config: &Config) -> Option<String> {
        let is_within = Region::whole(&self.space)
            .within(&self.bounds)
            .is_ok_and(|region| region.contains(&self.space.encode(config)));
        match self.broken_rule(config) {
            Some(rule) => Some(format!("the config breaks the rule `{rule}`")),
            None if self.space.canonical(config).is_err() => {
                Some("the config is outside the space".into())
            }
            None if !is_within => Some(format!(
                "the config is outside a person's bounds, {}",
                serde_json::json!(self.bounds)
            )),
            None => self
                .pool
                .as_ref()
                .filter(|pool| !pool.lists(config))
                .map(|_| "the config is not in the pool".into()),
        }
    }

    /// Tells whether settings lie outside the space or its rules.
    pub fn outside_test(&self) -> impl Fn(&Config) -> bool + use<> {
        let (whole, rules) = (
            Region::whole(&self.space),
            self.parsed_rules().unwrap_or_default(),
        );
        move |config| {
            !whole.contains(&whole.space().encode(config))
                || !rules
                    .iter()
                    .all(|rule| rule.holds_for(whole.space(), config))
        }
    }

    /// The first objective or constrained metric that none of the `trials` has.
    pub fn absent_metric<'a>(
        &self,
        trials: impl Iterator<Item = &'a Trial> + Clone,
    ) -> Option<&String> {
        self.metrics().into_iter().find(|metric| {
            trials
                .clone()
                .all(|trial| !trial.metrics.contains_key(*metric))
        })
    }

    /// Where the engine searches.
    pub fn focused(&self) -> Region {
        self.region()
            .within(&self.focus)
            .expect("bounds are checked before they are logged")
    }

    /// The objectives and the constrained metrics, each once.
    pub fn metrics(&self) -> indexmap::IndexSet<&String> {
        self.objectives
            .keys()
            .chain(self.constraints.iter().map(|constraint| &constraint.metric))
            .collect()
    }
}
