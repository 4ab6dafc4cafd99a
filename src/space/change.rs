//! Changes to a space under which every earlier trial keeps its meaning.

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{
    Config, Parameter, Space,
    choice::{Choice, MAX_CHOICES},
};

/// Takes the `so_far` key out of written parameters: the value that a new one had in earlier trials.
pub fn take_so_far(written: &mut Map<String, Value>) -> Config {
    written
        .iter_mut()
        .filter_map(|(name, entry)| {
            Some((name.clone(), entry.as_object_mut()?.shift_remove("so_far")?))
        })
        .collect()
}

impl Space {
    /// The space with these parameters replaced or added, and the value so far of each that is new.
    pub fn changed(
        &self,
        changes: IndexMap<String, Parameter>,
        so_far: &Config,
    ) -> Result<(Self, Config)> {
        let (mut parameters, mut filled) = (self.0.clone(), Config::new());
        for (name, new) in changes {
            let parameter = match (self.0.get(&name), new) {
                (None, new) => {
                    let value = so_far.get(&name).with_context(|| {
                        format!("`{name}` is new, so give the value that it had in the trials so far, as `so_far`")
                    })?;
                    filled.insert(
                        name.clone(),
                        new.recorded(value)
                            .with_context(|| format!("`{name}.so_far`"))?,
                    );
                    new
                }
                (Some(Parameter::Range(_)), new @ Parameter::Range(_)) => new,
                (Some(Parameter::Choice(old)), Parameter::Choice(new)) => {
                    Parameter::Choice(new.succeeding(old).with_context(|| format!("`{name}`"))?)
                }
                _ => bail!(
                    "`{name}` cannot change between a range and a choice; start a new study and `import` the results"
                ),
            };
            parameters.insert(name, parameter);
        }
        Ok((parameters.try_into()?, filled))
    }
}

impl Choice {
    /// Levels that are no longer listed are retired, and stay beside their old neighbours.
    fn succeeding(mut self, old: &Self) -> Result<Self> {
        let mut position = 0;
        for level in &old.values {
            if let Ok(kept) = self.level(level) {
                // Trials hold the old spelling, such as 1 for 1.0.
                (self.values[kept], position) = (level.clone(), kept + 1);
            } else {
                let numeric_place = self.values.iter().map(Value::as_f64).is_sorted().then(|| {
                    self.values
                        .partition_point(|value| value.as_f64() < level.as_f64())
                });
                position = numeric_place
                    .filter(|_| level.is_number())
                    .unwrap_or(position);
                self.values.insert(position, level.clone());
                self.retired.push(level.clone());
                position += 1;
            }
        }
        ensure!(
            self.values.len() <= MAX_CHOICES,
            "with its retired levels, it would have more than {MAX_CHOICES}"
        );
        let mut descriptors = old
            .descriptors
            .clone()
            .filter(|_| self.descriptors.is_some())
            .unwrap_or_default();
        descriptors.extend(self.descriptors.take().unwrap_or_default());
        self.described((!descriptors.is_empty()).then_some(descriptors))
    }
}
