//! Turns a campaign file into a new study, or its changes into logged edits.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::Campaign;
use crate::space::listed;
use crate::store::Store;
use crate::study::{Draft, Edit, Event, Phase, Source, Spec, Study};

impl Campaign {
    /// The edit that each key stands for.
    fn edits(&self, spec: &Spec) -> Vec<(&'static str, Edit)> {
        let acqf = Edit::Acqf {
            name: self.acqf,
            beta: None,
            reference: spec.settings.reference.clone(),
        };
        vec![
            ("name", Edit::Name(self.name.clone())),
            ("context", Edit::Context(self.context.clone())),
            ("seed", Edit::Seed(self.seed.unwrap_or(spec.seed))),
            ("budget", Edit::Budget(self.budget)),
            ("rules", Edit::Rules(self.rules.clone())),
            ("pool", Edit::Pool(self.candidates.clone())),
            ("shared", Edit::Shared(self.shared.clone())),
            (
                "early_stopping",
                Edit::EarlyStopping(self.early_stopping.clone()),
            ),
            ("objectives", Edit::Objectives(self.objectives.clone())),
            ("constraints", Edit::Constraints(self.constraints.clone())),
            ("strategy", Edit::Strategy(self.strategy)),
            ("acqf", acqf),
            ("kernel", Edit::Kernel(self.kernel)),
            ("approval", Edit::Approval(self.approval)),
            (
                "agent",
                Edit::Agent(self.agent.as_ref().map(super::AgentSettings::charter)),
            ),
        ]
    }

    pub fn spec(&self) -> Spec {
        let mut spec = Spec::new(
            self.space.clone(),
            self.objectives.clone(),
            rand::random::<u32>().into(),
        );
        self.edits(&spec)
            .into_iter()
            .for_each(|(_, edit)| spec.apply(edit));
        spec
    }

    pub fn create(&self, state: &Path) -> Result<Store> {
        Store::create(
            state,
            self.spec(),
            vec![Event::FileApplied { file: json!(self) }],
        )
    }

    /// Logs what changed in the file since it was last applied, and names it. All else keeps its
    /// current value, which a verb may have set.
    pub fn apply(&self, draft: &mut Draft) -> Result<Vec<String>> {
        let (new, old) = (json!(self), draft.file.clone().unwrap_or_default());
        self.check_applicable(draft, &old["oracle"], &new["oracle"])?;
        let (mut changes, mut edits) = (Vec::new(), Vec::new());
        // Against the study itself, unless a file was applied before: a verb may have changed it since.
        let before = old
            .get("space")
            .cloned()
            .unwrap_or_else(|| json!(draft.spec.space));
        let changed: indexmap::IndexMap<_, _> = self
            .space
            .iter()
            .filter(|(name, _)| before[name] != new["space"][name])
            .map(|(name, parameter)| (name.clone(), parameter.clone()))
            .collect();
        if !changed.is_empty() {
            changes.extend(changed.keys().map(|name| {
                format!(
                    "space.{name} is now {:.200}",
                    new["space"][name].to_string()
                )
            }));
            let (space, so_far) = draft
                .spec
                .space
                .changed(changed, &self.so_far)
                .context("`space`")?;
            edits.push(Edit::Space { space, so_far });
        }
        let is_changed = |key: &str| {
            old[key] != new[key] || (key == "pool" && self.candidates != draft.spec.pool)
        };
        for (key, edit) in self
            .edits(&draft.spec)
            .into_iter()
            .filter(|(key, _)| is_changed(key))
        {
            if let (
                Edit::Acqf {
                    name: Some(acqf), ..
                },
                false,
            ) = (&edit, is_changed("objectives"))
            {
                acqf.check(&draft.spec.objectives)?;
            }
            changes.push(format!("{key} is now {}", new[key]));
            edits.push(edit);
        }
        draft.edit_checked(edits, Source::Person)?;
        let oracle = new["oracle"]
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| old["oracle"][key] != **value);
        changes.extend(oracle.map(|(key, value)| format!("oracle.{key} is now {value}")));
        if old != new {
            draft.record(Event::FileApplied { file: new });
        }
        Ok(changes)
    }

    fn check_applicable(&self, study: &Study, old: &Value, new: &Value) -> Result<()> {
        const REMEDY: &str = "undo the edit, or start a new study with --state";
        let before = study
            .file
            .as_ref()
            .map_or_else(|| json!(study.spec.space), |file| file["space"].clone());
        let gone = before
            .as_object()
            .into_iter()
            .flatten()
            .map(|(name, _)| name)
            .filter(|name| self.space.axis(name).is_err());
        let gone: Vec<String> = gone.map(|name| format!("`space.{name}`")).collect();
        ensure!(
            gone.is_empty(),
            "{} is gone, and a parameter cannot be removed; fix it with `set-bounds`, {REMEDY}",
            listed(&gone)
        );
        let drops_limits = (self.rules.is_empty() && !study.spec.rules.is_empty())
            || (self.pool.is_none() && study.spec.pool.is_some());
        ensure!(
            !(old.is_null() && drops_limits),
            "the study has `rules` or a `pool` that this file would drop; write them into it"
        );
        if old.is_null() || study.trials.is_empty() {
            return Ok(());
        }
        let simulated =
            |oracle: &Value| (oracle["kind"] == "simulator").then(|| oracle["name"].clone());
        ensure!(
            simulated(old) == simulated(new),
            "`oracle` changed, which would mix simulated results with others; {REMEDY}"
        );
        let unfinished: Vec<_> = study
            .attempts()
            .filter(|(trial, attempt)| {
                attempt.phase == Phase::Running
                    || (attempt.phase != Phase::Ended && trial.is_open())
            })
            .map(|(trial, _)| trial.id)
            .collect();
        ensure!(
            old["kind"] == new["kind"] || unfinished.is_empty(),
            "`oracle.kind` changed while trials {} are with the old oracle; undo the edit until they have ended or are cancelled",
            listed(&unfinished)
        );
        Ok(())
    }
}
