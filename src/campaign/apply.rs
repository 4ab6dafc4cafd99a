//! Turns a campaign file into a new study, or its changes into a logged patch.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use serde_json::json;

use super::{Campaign, merge, related};
use crate::space::listed;
use crate::store::Store;
use crate::study::{
    Described, Draft, Event, Filed, FiledOracle, OracleKind, Patch, Phase, Source, Study,
};

const REMEDY: &str = "undo the edit, or start a new study with --state";

impl Campaign {
    pub fn create(&self, state: &Path) -> Result<Store> {
        let file = Box::new(self.filed());
        let tables = self.related_tables()?.into_iter();
        let related = tables.map(|table| Event::Related(table.into()));
        let events = related.chain([Event::FileApplied { file }]).collect();
        Store::create(state, self.spec.clone(), events)
    }

    fn filed(&self) -> Filed {
        Filed {
            setup: Patch {
                pool: None,
                agent: None,
                so_far: Default::default(),
                ..self.setup.clone()
            },
            oracle: self.oracle.filed(),
            agent: Described::new(&self.agent),
            related: self.related.iter().map(|file| file.name.clone()).collect(),
        }
    }

    /// Logs what changed in the file since it was last applied, and names it. All else keeps its
    /// current value, which a verb may have set.
    pub fn apply(&self, draft: &mut Draft) -> Result<Vec<String>> {
        let filed = self.filed();
        let before = last_said(draft);
        self.check_nothing_is_dropped(draft, &before)?;
        check_oracle(draft, &filed.oracle)?;

        let mut patch = self.setup.clone().beyond(&before);
        let mut changes = merge_space(draft, &before, &mut patch)?;
        let kept = merge_limits(draft, &before, &mut patch)?;
        if let (Some(after), Some(before)) = (&mut patch.belief, &before.belief) {
            *after = merge::beliefs(&draft.spec.belief, before, after);
        }
        changes.extend(describe(&patch));
        changes.extend(
            kept.iter()
                .map(|limit| format!("{limit} is not in the file, and still holds")),
        );
        if !patch.is_empty() {
            draft
                .edit(patch, Source::Person)
                .map_err(|error| match kept.is_empty() {
                    true => error,
                    false => error.context(format!(
                        "besides the file's, the study has {}",
                        listed(&kept)
                    )),
                })?;
        }

        changes.extend(self.apply_related(draft, &filed).context("`related`")?);

        if draft.file.as_ref() != Some(&filed) {
            let (oracle, agent) = match &draft.file {
                Some(last) => (last.oracle.settings.clone(), last.agent.clone()),
                None => Default::default(),
            };
            changes.extend(filed.oracle.settings.changes("oracle", &oracle));
            changes.extend(filed.agent.changes("agent", &agent));
            let file = Box::new(filed);
            draft.record(Event::FileApplied { file });
        }
        Ok(changes)
    }

    /// Those that `import` added stay, and those that `drop-related` removed stay away.
    fn apply_related(&self, draft: &mut Draft, filed: &Filed) -> Result<Vec<String>> {
        let mut changes = Vec::new();
        let last = draft.file.as_ref();
        let before = last.map(|last| last.related.clone()).unwrap_or_default();
        for name in &before {
            if !filed.related.contains(name) && draft.related.contains_key(name) {
                changes.push(format!("{name} is no longer related"));
                draft.record(Event::Unrelated { name: name.clone() });
            }
        }
        for file in &self.related {
            let has_copy = draft.related.contains_key(&file.name);
            let was_dropped = !has_copy && before.contains(&file.name);
            if was_dropped || (has_copy && file.table.is_none()) {
                continue;
            }
            if let Some(id) = &file.study_id {
                related::check_is_another(id, draft)?;
            }
            let table = file.table()?;
            let rows = table.rows.len();
            if draft.relate(table)? {
                changes.push(format!("{} is related, with {rows} rows", file.name));
            }
        }
        Ok(changes)
    }

    fn check_nothing_is_dropped(&self, study: &Study, before: &Patch) -> Result<()> {
        let names = before.space.iter().flat_map(|space| space.names());
        let gone: Vec<String> = names
            .filter(|name| self.spec.space.axis(name).is_err())
            .map(|name| format!("`space.{name}`"))
            .collect();
        ensure!(
            gone.is_empty(),
            "{} is gone, and a parameter cannot be removed; fix it with `set-bounds`, {REMEDY}",
            listed(&gone)
        );
        ensure!(
            study.file.is_some() || study.spec.pool.is_none() || self.spec.pool.is_some(),
            "the study has a `pool` that this file would drop; write it into the file"
        );
        Ok(())
    }
}

/// What the file said when it was last applied. A study that never had a file stands in for it,
/// except in what verbs chose and a file may be silent about.
fn last_said(study: &Study) -> Patch {
    let current = Patch {
        belief: Some(Default::default()),
        start: Some(Vec::new()),
        ..Patch::from(study.spec.clone())
    };
    match &study.file {
        Some(file) => file.setup.clone().or(current),
        None => Patch {
            rules: Some(Vec::new()),
            constraints: Some(Default::default()),
            acqf: Some(None),
            kernel: Some(None),
            ..current
        },
    }
}

/// Turns the file's space into the study's with the edited parameters, and names those.
fn merge_space(study: &Study, before: &Patch, patch: &mut Patch) -> Result<Vec<String>> {
    let so_far = std::mem::take(&mut patch.so_far);
    let (Some(after), Some(before)) = (patch.space.take(), &before.space) else {
        return Ok(Vec::new());
    };
    let edited: IndexMap<_, _> = after
        .definitions()
        .iter()
        .filter(|&(name, definition)| before.definitions().get(name) != Some(definition))
        .map(|(name, parameter)| (name.clone(), parameter.clone()))
        .collect();
    let changes = edited
        .iter()
        .map(|(name, parameter)| {
            format!("space.{name} is now {:.200}", json!(parameter).to_string())
        })
        .collect();
    let (space, so_far) = study
        .spec
        .space
        .changed(edited, &so_far)
        .context("`space`")?;
    patch.space = Some(space);
    patch.so_far = so_far;
    Ok(changes)
}

/// Adds to the patch's rules and constraints those that verbs added, and names them.
fn merge_limits(study: &Study, before: &Patch, patch: &mut Patch) -> Result<Vec<String>> {
    let mut kept = Vec::new();
    if let (Some(after), Some(before)) = (&mut patch.rules, &before.rules) {
        let merged = merge::rules(&study.spec.rules, before, after);
        *after = merged.list;
        kept.extend(merged.kept.iter().map(|rule| format!("the rule `{rule}`")));
    }
    if let (Some(after), Some(before)) = (&mut patch.constraints, &before.constraints) {
        let merged = merge::constraints(&study.spec.constraints, before, after)?;
        *after = merged.list;
        kept.extend(
            merged
                .kept
                .iter()
                .map(|limit| format!("the constraint {limit}")),
        );
    }
    Ok(kept)
}

/// A sentence for each setting that has none from elsewhere.
fn describe(patch: &Patch) -> Vec<String> {
    let plain = patch
        .clone()
        .only(|key| !["space", "pool", "agent"].contains(&key));
    let values = json!(plain);
    let sentence = |key: &str| format!("{key} is now {}", values[key]);
    let mut sentences: Vec<String> = plain.keys().into_iter().map(sentence).collect();
    if let Some(pool) = &patch.pool {
        let summary = pool.as_ref().map(|pool| pool.summary());
        sentences.push(format!("pool is now {}", json!(summary)));
    }
    sentences
}

fn check_oracle(study: &Study, oracle: &FiledOracle) -> Result<()> {
    // Over AMQP it is the workers that are simulators or not, and they are checked as they come.
    if oracle.kind != OracleKind::Amqp {
        study
            .check_origin(oracle.simulator.as_deref())
            .context("`oracle`")?;
    }
    let Some(last) = &study.file else {
        return Ok(());
    };
    let unfinished: Vec<_> = study
        .attempts()
        .filter(|(trial, attempt)| {
            attempt.phase == Phase::Running || (attempt.phase != Phase::Ended && trial.is_open())
        })
        .map(|(trial, _)| trial.id)
        .collect();
    ensure!(
        last.oracle.kind == oracle.kind || unfinished.is_empty(),
        "`oracle.kind` changed while trials {} are with the old oracle; undo the edit until they have ended or are cancelled",
        listed(&unfinished)
    );
    Ok(())
}
