//! `create`: a study's first specification.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Request, reconfigure};
use crate::study::{Spec, check_budget};

/// `default_seed` is used unless the request has one.
pub fn spec(request: &Request, default_seed: u64) -> Result<Spec> {
    let seed = request.get("seed")?.unwrap_or(default_seed);
    let mut spec = Spec::new(request.need("space")?, request.need("objectives")?, seed);
    spec.constraints = request.get("constraints")?.unwrap_or_default();
    spec.budget = request.get("budget")?.map(check_budget).transpose()?;
    spec.context = request.get("context")?.unwrap_or_default();
    spec.apply(reconfigure::acqf_edit(&spec, request)?);
    Ok(spec)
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
            "strategy": self.settings.strategy,
            "kernel": self.settings.kernel.unwrap_or_default(),
            "budget": self.budget,
            "seed": self.seed,
        });
        if self.acqf() == crate::engine::Acqf::Ucb {
            view["beta"] = self.settings.beta().into();
        }
        if !self.focus.is_empty() {
            view["bounds_of_a_person"] = json!(self.bounds);
        }
        if !self.settings.reference.is_empty() {
            view["reference"] = json!(self.settings.reference);
        }
        view
    }
}
