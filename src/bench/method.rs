//! What is compared, and how much an agent is given.

use anyhow::{Context, Result};
use serde::Serialize;

use super::task::Task;
use crate::engine::Strategy;
use crate::llm::Toolset;
use crate::space::listed;
use crate::study::Role;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    Strategy(Strategy),
    Agent(Role),
    CmaEs,
    Tpe,
    /// CMA-ES, some of whose points a model sees first and may replace.
    Centaur,
}

crate::named!(Telling as "telling" { Anonymous = "anonymous", Names = "names", Context = "context" });

#[derive(Clone, Copy, Serialize)]
pub struct Ablation {
    pub tell: Telling,
    pub tools: Toolset,
    pub analyze: bool,
}

impl Method {
    fn all() -> impl Iterator<Item = Self> {
        let strategies = Strategy::ALL.iter().copied().map(Self::Strategy);
        strategies
            .chain(Role::ALL.iter().copied().map(Self::Agent))
            .chain([Self::CmaEs, Self::Tpe, Self::Centaur])
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Strategy(strategy) => strategy.name(),
            Self::Agent(role) => role.name(),
            Self::CmaEs => "cma-es",
            Self::Tpe => "tpe",
            Self::Centaur => "centaur",
        }
    }

    pub fn parse(name: &str) -> Result<Self> {
        Self::all()
            .find(|method| method.name() == name)
            .with_context(|| {
                format!(
                    "unknown method `{name}`; use one of {}",
                    listed(Self::all().map(Self::name))
                )
            })
    }

    pub fn role(self) -> Option<Role> {
        match self {
            Self::Agent(role) => Some(role),
            Self::Centaur => Some(Role::Direct),
            _ => None,
        }
    }

    /// Why it cannot do a task, if it cannot.
    pub(super) fn obstacle(self, task: &Task, ablation: &Ablation) -> Option<&'static str> {
        let spec = &task.spec;
        let is_governed = !spec.rules.is_empty() || spec.pool.is_some();
        let is_conditional = spec
            .space
            .axes()
            .any(|axis| spec.space.is_conditional(axis));
        let is_anonymous = self.role().is_some() && ablation.tell == Telling::Anonymous;
        match self {
            _ if is_anonymous && (is_governed || is_conditional) => {
                Some("rules, pools and conditions cannot be made anonymous")
            }
            Self::Agent(Role::Policy) if ablation.tools != Toolset::All => {
                Some("it has nothing to do without its tools")
            }
            Self::Strategy(_) | Self::Agent(_) => None,
            _ if spec.objectives.len() > 1 => Some("it takes one objective"),
            _ if !spec.constraints.is_empty() || is_governed => {
                Some("it takes no constraints, rules or pool")
            }
            Self::CmaEs | Self::Centaur
                if spec
                    .space
                    .iter()
                    .any(|(_, parameter)| parameter.is_unordered()) =>
            {
                Some("it takes no unordered choices")
            }
            _ => None,
        }
    }

    /// About how many decisions a run asks of the model.
    pub(super) fn decisions(self, budget: u64, opening: u64) -> u64 {
        match self {
            Self::Agent(Role::Full | Role::Direct) => budget,
            Self::Agent(Role::Handoff) => opening.min(budget),
            Self::Agent(Role::Adaptive) => opening.min(budget) + 2 + budget / 8,
            Self::Agent(Role::Policy) => budget.div_ceil(5),
            Self::Centaur => budget.saturating_sub(10) * 3 / 10,
            _ => 0,
        }
    }
}
