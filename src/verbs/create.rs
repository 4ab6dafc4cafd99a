//! `create`: a study's first specification.

use anyhow::{Context, Result};
use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::flags::TableText;
use super::{Action, Rights, Setup, Verb};
use crate::engine::{Acqf, Constraint, Constraints, Direction, Objectives};
use crate::space::{Beliefs, Definition, Pool, Space, Written};
use crate::study::{EarlyStopping, Patch, Spec};

pub fn verbs() -> Vec<Verb> {
    vec![
        Verb::new::<Create, Setup>("create", "Create a study. Never overwrites a file", Action::Create)
            .example(r#"--space '{"x":{"kind":"range","lower":0,"upper":5}}' --objectives '{"loss":"minimize"}'"#)
            .open_to(Rights::CLIENT),
    ]
}

#[derive(Deserialize, JsonSchema)]
pub struct Create {
    /// Parameters by name, each of kind `range` (`lower`, `upper`, `step`, `type`, `log_scale`) or `choice` (`values`,
    /// `ordered`). With `when`, such as `{"model":["svc"]}`, one exists only at those levels
    #[schemars(with = "IndexMap<String, Definition>")]
    space: Space,
    /// One to four metrics, each `minimize` or `maximize`
    #[schemars(with = "IndexMap<String, Direction>")]
    objectives: Objectives,
    /// Limits on results, each a `metric` with `lower`, `upper` or both
    #[schemars(with = "Option<Vec<Constraint>>")]
    constraints: Option<Constraints>,
    /// The acquisition function
    acqf: Option<Acqf>,
    /// For `ucb`: how far to explore. The bound lies √beta deviations out (default 2)
    beta: Option<f64>,
    /// Such as `a + 2*b <= 1` or `not (base == 'KOH' and solvent == 'EtOAc')`
    rules: Option<Vec<String>>,
    /// Where you would bet two to one that the best lies, as `set-belief` takes it
    belief: Option<Beliefs>,
    /// Settings to run first. The engine fills in what they leave out
    start: Option<Vec<Written>>,
    /// A CSV of the allowed candidates
    pool: Option<TableText>,
    /// Makes the proposals repeatable (default: random)
    seed: Option<u64>,
    /// How many experiments to run (default: no limit)
    budget: Option<u64>,
    /// A metric, or `seconds` for the run time, for which the search is to buy the most
    cost: Option<String>,
    /// The total of that cost at which nothing more starts
    cost_budget: Option<f64>,
    /// Lets `progress` stop a trial. `{"max_step": 50}`, the last step of a whole run, is enough
    early_stopping: Option<EarlyStopping>,
    /// What you know of the problem, in plain words
    context: Option<String>,
}

impl Create {
    /// `default_seed` is used unless it has one.
    pub fn spec(self, default_seed: u64) -> Result<Spec> {
        let rules = self.rules.as_deref().unwrap_or_default();
        let pool = self
            .pool
            .map(|table| Pool::read(&table.0, &self.space, rules));
        let patch = Patch {
            pool: pool
                .transpose()
                .context("--pool")?
                .map(|pool| Some(pool.into())),
            space: Some(self.space),
            objectives: Some(self.objectives),
            constraints: self.constraints,
            acqf: self.acqf.map(Some),
            beta: self.beta.map(Some),
            rules: self.rules,
            belief: self.belief,
            start: self.start,
            seed: self.seed,
            budget: self.budget.map(Some),
            cost: self.cost.map(Some),
            cost_budget: self.cost_budget.map(Some),
            early_stopping: self.early_stopping.map(Some),
            context: self.context,
            ..Patch::default()
        };
        Spec::create(patch, default_seed)
    }
}
