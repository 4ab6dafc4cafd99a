//! When a parameter exists: its `when`, resolved against the space and through any nesting.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;

use super::{Definition, listed};

/// For each choice that it depends on, however indirectly, the positions of the levels that do.
/// Since it holds its parents' conditions too, the level of an inactive parent never matters.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Condition(BTreeMap<usize, BTreeSet<usize>>);

impl Condition {
    pub fn is_unconditional(&self) -> bool {
        self.0.is_empty()
    }

    /// Each choice's axis, with the positions of its levels.
    pub fn clauses(&self) -> impl Iterator<Item = (usize, &BTreeSet<usize>)> {
        self.0.iter().map(|(&axis, positions)| (axis, positions))
    }

    /// `position` gives the level of the choice on an axis.
    pub fn holds(&self, position: impl Fn(usize) -> Option<usize>) -> bool {
        self.clauses()
            .all(|(axis, positions)| position(axis).is_some_and(|at| positions.contains(&at)))
    }

    fn require(&mut self, axis: usize, positions: &BTreeSet<usize>) {
        let allowed = self.0.entry(axis).or_insert_with(|| positions.clone());
        allowed.retain(|position| positions.contains(position));
    }
}

/// Each parameter's condition, by axis.
pub(super) fn resolve(definitions: &IndexMap<String, Definition>) -> Result<Vec<Condition>> {
    let mut own = Vec::new();
    for (name, definition) in definitions {
        own.push(direct(definition, definitions).with_context(|| format!("`{name}.when`"))?);
    }
    let mut resolved: Vec<Option<Condition>> = vec![None; own.len()];
    while let Some(waiting) = resolved.iter().position(Option::is_none) {
        let is_ready = |&axis: &usize| {
            resolved[axis].is_none()
                && own[axis]
                    .clauses()
                    .all(|(parent, _)| resolved[parent].is_some())
        };
        let axis = (waiting..own.len()).find(is_ready).with_context(|| {
            let stuck = definitions
                .keys()
                .zip(&resolved)
                .filter(|(_, condition)| condition.is_none());
            format!(
                "the `when` of {} goes in a circle; remove one",
                listed(stuck.map(|(name, _)| name))
            )
        })?;
        let mut condition = own[axis].clone();
        for inherited in own[axis]
            .clauses()
            .filter_map(|(parent, _)| resolved[parent].as_ref())
        {
            inherited
                .clauses()
                .for_each(|(axis, positions)| condition.require(axis, positions));
        }
        ensure!(
            condition
                .clauses()
                .all(|(_, positions)| !positions.is_empty()),
            "`{}.when` can never hold; list levels that can occur together",
            definitions.keys()[axis]
        );
        resolved[axis] = Some(condition);
    }
    Ok(resolved.into_iter().flatten().collect())
}

fn direct(
    definition: &Definition,
    definitions: &IndexMap<String, Definition>,
) -> Result<Condition> {
    let mut condition = Condition::default();
    for (name, levels) in &definition.when {
        let (axis, _, parent) = definitions.get_full(name).with_context(|| {
            format!(
                "unknown parameter `{name}`; the space has {}",
                listed(definitions.keys())
            )
        })?;
        let choice = parent.parameter.choice().with_context(|| {
            format!(
                "`{name}` is a range, and only a choice can decide; list its values as a choice"
            )
        })?;
        let positions = levels
            .iter()
            .map(|level| choice.find(&level.clone().into()));
        let positions = positions
            .collect::<Result<_>>()
            .with_context(|| format!("`{name}`"))?;
        condition.require(axis, &positions);
    }
    Ok(condition)
}
