//! Changes to a space under which every earlier trial keeps its meaning.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;

use super::choice::{Choice, MAX_CHOICES};
use super::{Definition, Given, Level, Parameter, Space, Written};

/// Takes the `so_far` key out of written parameters: the value that one had in earlier trials.
pub fn take_so_far(parameters: &mut Written) -> Written {
    let take = |(name, entry): (&String, &mut serde_json::Value)| {
        Some((name.clone(), entry.as_object_mut()?.shift_remove("so_far")?))
    };
    parameters.iter_mut().filter_map(take).collect()
}

impl Space {
    /// The space with these parameters replaced or added, and their checked values so far.
    pub fn changed(
        &self,
        changes: IndexMap<String, Definition>,
        so_far: &Written,
    ) -> Result<(Self, Written)> {
        let mut definitions = self.definitions().clone();
        let mut checked = Written::new();
        for (name, mut new) in changes {
            match (
                definitions.get(&name).map(|old| &old.parameter),
                &mut new.parameter,
            ) {
                (None, _) | (Some(Parameter::Range(_)), Parameter::Range(_)) => {}
                (Some(Parameter::Choice(old)), Parameter::Choice(choice)) => {
                    *choice = choice
                        .succeeding(old)
                        .with_context(|| format!("`{name}`"))?
                        .into();
                }
                _ => bail!(
                    "`{name}` cannot change between a range and a choice; start a new study and `import` the results"
                ),
            }
            // A file keeps its `so_far` after it has served, when the value may no longer fit.
            let may_be_lacking = definitions
                .get(&name)
                .is_none_or(|old| old.when != new.when);
            if let Some(value) = so_far.get(&name).filter(|_| may_be_lacking) {
                let setting =
                    Given::from_json(value).and_then(|given| new.parameter.recorded(&given));
                checked.insert(
                    name.clone(),
                    setting.with_context(|| format!("`{name}.so_far`"))?.into(),
                );
            }
            definitions.insert(name, new);
        }
        Ok((definitions.try_into()?, checked))
    }
}

impl Choice {
    /// Levels that are no longer listed are retired, and stay beside their old neighbours.
    fn succeeding(&self, old: &Self) -> Result<Self> {
        let dropped = || {
            old.levels()
                .iter()
                .filter(|level| self.position(level).is_none())
        };
        ensure!(
            self.levels().len() + dropped().count() <= MAX_CHOICES,
            "with its retired levels, it would have more than {MAX_CHOICES}"
        );
        // Trials hold the old spelling, such as 1 for 1.0.
        let respelt = |level: &Level| {
            old.position(level)
                .map_or(level, |at| &old.levels()[at])
                .clone()
        };
        let mut levels: Vec<Level> = self.levels().iter().map(respelt).collect();
        let ascends = levels.iter().map(Level::number).is_sorted();

        let mut place = 0;
        for level in old.levels() {
            if self.position(level).is_some() {
                place = 1 + levels
                    .iter()
                    .position(|kept| kept == level)
                    .unwrap_or(place);
                continue;
            }
            if ascends && level.number().is_some() {
                place = levels.partition_point(|other| other.number() < level.number());
            }
            levels.insert(place, level.clone());
            place += 1;
        }

        let mut choice = Self::new(levels, Some(self.ordered))?;
        choice.retired = self.retired.iter().chain(dropped()).cloned().collect();
        let descriptors = self.descriptors.as_ref().map(|new| {
            let mut rows = old.descriptors.clone().unwrap_or_default();
            for level in self.levels() {
                rows.insert(respelt(level).text(), new[&level.text()].clone());
            }
            rows
        });
        choice.described(descriptors)
    }
}
