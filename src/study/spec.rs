//! What a study optimizes and how, and the edits that change it.

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::Charter;
use crate::engine::{Acqf, Constraints, Metrics, Objectives, Profile, Settings, Strategy};
use crate::space::{Bounds, Region, Space};

pub const MAX_BUDGET: u64 = 1_000_000;

pub fn check_budget(budget: u64) -> Result<u64> {
    ensure!((1..=MAX_BUDGET).contains(&budget), "`budget` must be from 1 to {MAX_BUDGET}, not {budget}");
    Ok(budget)
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spec {
    pub name: String,
    pub context: String,
    pub seed: u64,
    pub budget: Option<u64>,
    pub space: Space,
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
    Objectives(Objectives),
    Constraints(Constraints),
    Bounds(Bounds),
    Focus(Bounds),
    Agent(Option<Charter>),
    Approval(bool),
    Acqf { name: Option<Acqf>, beta: Option<f64>, reference: Metrics },
    Kernel(Option<Profile>),
    Strategy(Strategy),
}

impl Spec {
    pub fn new(space: Space, objectives: Objectives, seed: u64) -> Self {
        let (name, context, constraints, settings, bounds, focus, agent, approval) = Default::default();
        Self {
            name,
            context,
            seed,
            budget: None,
            space,
            objectives,
            constraints,
            settings,
            bounds,
            focus,
            agent,
            approval,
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
                let unchanged = |metric: &String| objectives.get(metric) == self.objectives.get(metric);
                settings.reference.retain(|metric, _| unchanged(metric));
                self.objectives = objectives;
            }
            Edit::Constraints(constraints) => self.constraints = constraints,
            Edit::Bounds(bounds) => (self.bounds, self.focus) = (bounds, Bounds::new()),
            Edit::Focus(focus) => self.focus = focus,
            Edit::Agent(agent) => self.agent = agent,
            Edit::Approval(approval) => self.approval = approval,
            Edit::Acqf { name, beta, reference } => {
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

    /// Where experiments may run.
    pub fn region(&self) -> Region {
        Region::whole(&self.space).within(&self.bounds).expect("bounds are checked before they are logged")
    }

    /// Where the engine searches.
    pub fn focused(&self) -> Region {
        self.region().within(&self.focus).expect("bounds are checked before they are logged")
    }

    /// The objectives and the constrained metrics, each once.
    pub fn metrics(&self) -> indexmap::IndexSet<&String> {
        self.objectives.keys().chain(self.constraints.iter().map(|constraint| &constraint.metric)).collect()
    }
}
