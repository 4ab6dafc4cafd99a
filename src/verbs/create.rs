//! `create`: a study's first specification.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::Request;
use crate::space::Pool;
use crate::study::Spec;

/// `default_seed` is used unless the request has one.
pub fn spec(request: &Request, default_seed: u64) -> Result<Spec> {
    let mut patch = request.patch(&["pool"])?;
    if let (Some(table), Some(space)) = (request.get::<String>("pool")?, &patch.space) {
        let rules = patch.rules.as_deref().unwrap_or_default();
        let pool = Pool::read(&table, space, rules).context("--pool")?;
        patch.pool = Some(Some(pool.into()));
    }
    Spec::create(patch, default_seed)
}

impl Spec {
    /// The summary that `create`, `status` and every `set-` verb reply with.
    pub fn view(&self) -> Value {
        let objective = |(metric, direction): (_, &crate::engine::Direction)| json!({"metric": metric, "minimize": direction.sign() > 0.0});
        let mut view = json!({
            "space": self.space,
            "objectives": self.objectives.iter().map(objective).collect::<Vec<_>>(),
            "constraints": self.constraints,
            "acqf": self.acqf(),
            "is_moo": self.objectives.len() > 1,
            "bounds": self.bounds.iter().chain(&self.focus).collect::<indexmap::IndexMap<_, _>>(),
            "strategy": self.strategy,
            "kernel": self.kernel,
            "budget": self.budget,
            "seed": self.seed,
        });
        if self.acqf() == crate::engine::Acqf::Ucb {
            view["beta"] = self.settings().beta().into();
        }
        let optional = [
            ("rules", json!(self.rules)),
            ("start", json!(self.start)),
            ("pool", json!(self.pool.as_deref().map(Pool::summary))),
            ("shared", json!(self.shared)),
            ("early_stopping", json!(self.early_stopping)),
        ];
        optional
            .into_iter()
            .filter(|(_, value)| !value.is_null() && *value != json!([]))
            .for_each(|(key, value)| view[key] = value);
        // The numbers themselves would swamp every reply.
        for descriptors in view["space"]
            .as_object_mut()
            .into_iter()
            .flatten()
            .filter_map(|(_, parameter)| parameter.get_mut("descriptors"))
        {
            *descriptors = true.into();
        }
        if !self.focus.is_empty() {
            view["bounds_of_a_person"] = json!(self.bounds);
        }
        if !self.belief.is_empty() {
            view["belief"] = json!(self.belief);
        }
        if !self.reference.is_empty() {
            view["reference"] = json!(self.reference);
        }
        view
    }
}
