//! What a patch does to a spec, and what makes a spec sound.

use anyhow::{Context, Result, ensure};

use super::cost::SECONDS;
use super::start::MAX_STARTS;
use super::{Domain, Patch, Shared, Spec, Trial};
use crate::engine::{Acqf, Settings};
use crate::space::listed;

pub const MAX_BUDGET: u64 = 1_000_000;
/// A thousand deviations, far beyond any use.
const MAX_BETA: f64 = 1e6;

pub fn check_budget(budget: u64) -> Result<u64> {
    ensure!(
        (1..=MAX_BUDGET).contains(&budget),
        "`budget` must be from 1 to {MAX_BUDGET}, not {budget}"
    );
    Ok(budget)
}

pub fn check_beta(beta: f64) -> Result<f64> {
    ensure!(
        (0.0..=MAX_BETA).contains(&beta),
        "--beta must be from 0 to {MAX_BETA}"
    );
    Ok(beta)
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.keys().is_empty()
    }

    /// Whether it changes where experiments may run.
    pub fn moves_limits(&self) -> bool {
        self.moves_the_edge()
            || self.pool.is_some()
            || self.bounds.is_some()
            || self.focus.is_some()
    }

    /// Whether it changes which trials lie outside the space.
    pub fn moves_the_edge(&self) -> bool {
        self.space.is_some() || self.rules.is_some()
    }

    /// Whether earlier hyperparameters stop suiting the model.
    pub(super) fn changes_the_model(&self) -> bool {
        self.space.is_some()
            || self.objectives.is_some()
            || self.constraints.is_some()
            || self.kernel.is_some()
            || self.strategy.is_some()
            || self.belief.is_some()
    }

    /// Checks its values against the spec that it has made.
    fn check(&self, spec: &Spec) -> Result<()> {
        if let Some(Some(budget)) = self.budget {
            check_budget(budget)?;
        }
        if let Some(Some(acqf)) = self.acqf {
            acqf.check(&spec.objectives).context("`acqf`")?;
        }
        if let Some(Some(beta)) = self.beta {
            check_beta(beta)?;
            ensure!(
                self.acqf == Some(Some(Acqf::Ucb)),
                "--beta belongs to `--acqf ucb`; leave it out"
            );
        }
        for metric in self.reference.iter().flat_map(|reference| reference.keys()) {
            ensure!(
                spec.objectives.len() > 1,
                "--reference needs two or more objectives; leave it out"
            );
            ensure!(
                spec.objectives.contains_key(metric),
                "--reference: unknown metric `{metric}`; the objectives are {}",
                listed(spec.objectives.keys())
            );
        }
        if let Some(Some(rule)) = &self.early_stopping {
            rule.check(&spec.objectives).context("`early_stopping`")?;
        }
        spec.check_cost()?;
        if let Some(shared) = &spec.shared {
            shared.check(spec)?;
        }

        if self.moves_limits() {
            Domain::new(spec)?.check_is_inhabited()?;
        }
        Ok(())
    }
}

impl Shared {
    fn check(&self, spec: &Spec) -> Result<()> {
        ensure!(
            !self.parameters.is_empty() && self.hold != Some(0),
            "`shared` needs some `parameters`, and a `hold` above 0"
        );
        for name in &self.parameters {
            let axis = spec.space.axis(name).context("`shared.parameters`")?;
            // Otherwise two refills could each bring it to life at a value of their own.
            for parent in spec
                .space
                .parents(axis)
                .map(|parent| spec.space.name(parent))
            {
                ensure!(
                    self.parameters.contains(parent),
                    "`shared.parameters` has `{name}`, which depends on `{parent}`; share that too"
                );
            }
        }
        Ok(())
    }
}

impl Spec {
    /// The checked spec of a new study. `seed` serves unless the patch has one.
    pub fn create(patch: Patch, seed: u64) -> Result<Self> {
        let space = patch.space.clone().context("missing field `space`")?;
        let objectives = patch.objectives.clone();
        let objectives = objectives.context("missing field `objectives`")?;
        Self::new(space, objectives, seed).patched(&patch)
    }

    /// What the patch would make of this spec, unless that is unsound.
    pub fn patched(&self, patch: &Patch) -> Result<Self> {
        if let Some(space) = &patch.space {
            space.vet(Some(&self.space))?;
        }
        let mut spec = self.clone();
        spec.apply(patch.clone());
        patch.check(&spec)?;
        spec.check_knowledge_since(self)?;
        Ok(spec)
    }

    /// Only what is new is checked, since neither a belief nor a start may block a change of limits.
    fn check_knowledge_since(&self, before: &Self) -> Result<()> {
        for (name, belief) in &self.belief {
            if before.belief.get(name) != Some(belief) {
                self.space.check_belief(name, belief).context("`belief`")?;
            }
        }
        if self.start == before.start {
            return Ok(());
        }
        ensure!(
            self.start.len() <= MAX_STARTS,
            "`start` may list {MAX_STARTS} points, not {}",
            self.start.len()
        );
        let domain = Domain::new(self)?;
        for (index, written) in self.start.iter().enumerate() {
            if !before.start.contains(written) {
                domain
                    .completing(written)
                    .with_context(|| format!("`start[{index}]`"))?;
            }
        }
        Ok(())
    }

    /// Sets the patch's values, and unsets whatever they make meaningless.
    pub(super) fn apply(&mut self, mut patch: Patch) {
        if let Some(objectives) = &patch.objectives {
            self.acqf = self.acqf.filter(|acqf| acqf.suits(objectives));
            self.reference
                .retain(|metric, _| objectives.get(metric) == self.objectives.get(metric));
        }
        if patch.moves_the_edge() || patch.bounds.is_some() {
            self.focus.clear();
        }
        if let Some(acqf) = &mut patch.acqf {
            // Naming the default leaves the choice to the strategy.
            let objectives = patch.objectives.as_ref().unwrap_or(&self.objectives);
            *acqf = acqf.filter(|&acqf| acqf != Acqf::default_for(objectives));
            self.beta = None;
        }
        self.overwrite(patch);
    }

    /// The engine's part.
    pub fn settings(&self) -> Settings {
        Settings {
            strategy: self.strategy,
            acqf: self.acqf,
            kernel: self.kernel,
            beta: self.beta,
            reference: self.reference.clone(),
            tuning: Default::default(),
        }
    }

    pub fn acqf(&self) -> Acqf {
        self.settings().acqf(&self.objectives)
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

    /// The objectives, the constrained metrics and any cost that has to be reported, each once.
    pub fn metrics(&self) -> indexmap::IndexSet<&String> {
        let constrained = self.constraints.iter().map(|constraint| &constraint.metric);
        let cost = self.cost.iter().filter(|&cost| cost != SECONDS);
        self.objectives
            .keys()
            .chain(constrained)
            .chain(cost)
            .collect()
    }
}
