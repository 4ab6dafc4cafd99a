//! The summary of a study's settings, with which `create`, `status` and every `set-` verb reply.

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Value, json};

use crate::engine::{Acqf, Constraint, Direction, Metrics, Profile, Strategy};
use crate::space::{Beliefs, Bounds, Pool, Written};
use crate::study::{EarlyStopping, Shared, Spec};

#[derive(Serialize, JsonSchema)]
pub struct Setup {
    /// As `create` takes it, but with `true` in place of any descriptors.
    pub space: Written,
    objectives: Vec<Objective>,
    constraints: Vec<Constraint>,
    acqf: Acqf,
    is_moo: bool,
    /// A person's and the agent's together.
    bounds: Bounds,
    strategy: Strategy,
    kernel: Option<Profile>,
    budget: Option<u64>,
    seed: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cost_budget: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    beta: Option<f64>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    rules: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    start: Vec<Written>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pool: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shared: Option<Shared>,
    #[serde(skip_serializing_if = "Option::is_none")]
    early_stopping: Option<EarlyStopping>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bounds_of_a_person: Option<Bounds>,
    #[serde(skip_serializing_if = "Beliefs::is_empty")]
    belief: Beliefs,
    #[serde(skip_serializing_if = "Metrics::is_empty")]
    reference: Metrics,
}

#[derive(Serialize, JsonSchema)]
struct Objective {
    metric: String,
    minimize: bool,
}

impl From<&Spec> for Setup {
    fn from(spec: &Spec) -> Self {
        let objective = |(metric, direction): (&String, &Direction)| Objective {
            metric: metric.clone(),
            minimize: *direction == Direction::Minimize,
        };
        let parameter = |(name, definition): (&String, _)| {
            let mut written = json!(definition);
            // The numbers themselves would swamp every reply.
            if let Some(descriptors) = written.get_mut("descriptors") {
                *descriptors = true.into();
            }
            (name.clone(), written)
        };
        Self {
            space: spec.space.definitions().iter().map(parameter).collect(),
            objectives: spec.objectives.iter().map(objective).collect(),
            constraints: spec.constraints.to_vec(),
            acqf: spec.acqf(),
            is_moo: spec.objectives.len() > 1,
            bounds: spec
                .bounds
                .clone()
                .into_iter()
                .chain(spec.focus.clone())
                .collect(),
            strategy: spec.strategy,
            kernel: spec.kernel,
            budget: spec.budget,
            seed: spec.seed,
            cost: spec.cost.clone(),
            cost_budget: spec.cost_budget,
            beta: (spec.acqf() == Acqf::Ucb).then(|| spec.settings().beta()),
            rules: spec.rules.clone(),
            start: spec.start.clone(),
            pool: spec.pool.as_deref().map(Pool::summary),
            shared: spec.shared.clone(),
            early_stopping: spec.early_stopping.clone(),
            bounds_of_a_person: (!spec.focus.is_empty()).then(|| spec.bounds.clone()),
            belief: spec.belief.clone(),
            reference: spec.reference.clone(),
        }
    }
}

impl Spec {
    pub fn view(&self) -> Value {
        json!(Setup::from(self))
    }
}
