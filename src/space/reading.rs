//! The ways in which values become a config. Each leaves out the parameters that are inactive.

use anyhow::{Context, Result};

use super::{Config, Given, Parameter, Partial, Setting, Space, Written};

/// How strictly a value is taken: [`Parameter::canonical`] or one of its relatives.
pub type Check = fn(&Parameter, &Given) -> Result<Setting>;

impl Space {
    /// Asks for the setting of each parameter that turns out to be active.
    pub(super) fn settings(&self, mut setting: impl FnMut(usize) -> Setting) -> Vec<Setting> {
        let mut settings = vec![Setting::Inactive; self.dimensions()];
        for &axis in &self.0.parents_first {
            if self.exists(axis, &settings) {
                settings[axis] = setting(axis);
            }
        }
        settings
    }

    fn exists(&self, axis: usize, settings: &[Setting]) -> bool {
        self.condition(axis)
            .holds(|parent| match &settings[parent] {
                Setting::Level(level) => self.parameter(parent).choice()?.position(level),
                _ => None,
            })
    }

    pub(super) fn config(&self, settings: Vec<Setting>) -> Config {
        Config {
            names: self.0.names.clone(),
            settings: settings.into(),
        }
    }

    /// Checks settings from outside that are to be run.
    pub fn canonical(&self, written: &Written) -> Result<Config> {
        self.checked(written, Parameter::canonical)
    }

    /// The same for settings that were run already, and so may lie outside the space.
    pub fn recorded(&self, written: &Written) -> Result<Config> {
        self.checked(written, Parameter::recorded)
    }

    fn checked(&self, written: &Written, check: Check) -> Result<Config> {
        for name in written.keys() {
            self.axis(name)?;
        }
        let read = |axis: usize| {
            let name = self.name(axis);
            let value = written
                .get(name)
                .with_context(|| match self.is_conditional(axis) {
                    true => {
                        format!("`{name}` is missing; its `when` holds here, so give its value")
                    }
                    false => format!("`{name}` is missing; give a value for every parameter"),
                })?;
            let setting =
                Given::from_json(value).and_then(|given| check(self.parameter(axis), &given));
            setting.with_context(|| format!("`{name}`"))
        };
        let mut faults = Vec::new();
        let settings = self.settings(|axis| {
            read(axis).unwrap_or_else(|fault| {
                faults.push(fault);
                Setting::Inactive
            })
        });
        faults
            .into_iter()
            .next()
            .map_or_else(|| Ok(self.config(settings)), Err)
    }

    /// Checks some of the settings for a run, whose others are left to the engine. Those that the
    /// given choices make inactive are dropped.
    pub fn canonical_part(&self, written: &Written) -> Result<Partial> {
        let mut partial = Partial::new();
        for (name, value) in written {
            let parameter = self.parameter(self.axis(name)?);
            let setting = Given::from_json(value).and_then(|given| parameter.canonical(&given));
            partial.insert(name.clone(), setting.with_context(|| format!("`{name}`"))?);
        }
        let position = |parent: usize| match partial.get(self.name(parent))? {
            Setting::Level(level) => self.parameter(parent).choice()?.position(level),
            _ => None,
        };
        let is_ruled_out = |axis: &usize| {
            let mut clauses = self.condition(*axis).clauses();
            clauses.any(|(parent, needed)| position(parent).is_some_and(|at| !needed.contains(&at)))
        };
        let inactive: Vec<usize> = self.axes().filter(is_ruled_out).collect();
        for axis in inactive {
            partial.shift_remove(self.name(axis));
        }
        Ok(partial)
    }

    /// Whether some settings leave nothing to choose.
    pub fn is_complete(&self, partial: &Partial) -> bool {
        let given = |axis| partial.get(self.name(axis)).cloned();
        let settings = self.settings(|axis| given(axis).unwrap_or(Setting::Inactive));
        self.lacking(&self.config(settings)).is_none()
    }

    /// Checks one value that an instrument reached.
    pub fn reached(&self, name: &str, value: &serde_json::Value) -> Result<Setting> {
        let parameter = self.parameter(self.axis(name)?);
        let setting = Given::from_json(value).and_then(|given| parameter.reached(&given));
        setting.with_context(|| format!("`{name}`"))
    }

    /// Settings that were checked before they were logged.
    pub fn restored(&self, written: &Written) -> Config {
        self.config(self.settings(|axis| match written.get(self.name(axis)) {
            Some(value) => self.parameter(axis).restored(value),
            None => Setting::Inactive,
        }))
    }

    pub fn restored_part(&self, written: &Written) -> Partial {
        let entry = |(name, value): (&String, _)| {
            Some((
                name.clone(),
                self.parameter(self.axis(name).ok()?).restored(value),
            ))
        };
        written.iter().filter_map(entry).collect()
    }

    /// A config of the space that this one [succeeds](Self::changed), with `so_far` for what it lacks.
    pub fn adopted(&self, config: &Config, so_far: &Partial) -> Config {
        self.config(self.settings(|axis| {
            // Parameters are only ever added, at the end.
            let own = config
                .settings
                .get(axis)
                .filter(|setting| setting.is_active());
            own.or_else(|| so_far.get(self.name(axis)))
                .cloned()
                .unwrap_or(Setting::Inactive)
        }))
    }

    /// The first parameter that exists in a config and has no value there.
    pub fn lacking(&self, config: &Config) -> Option<&String> {
        let lacks =
            |&axis: &usize| !config[axis].is_active() && self.exists(axis, &config.settings);
        self.axes().find(lacks).map(|axis| self.name(axis))
    }

    /// Tells whether `written` is a config whose numbers a script or a spreadsheet has rounded.
    pub fn unrounding(&self, written: &Written) -> impl Fn(&Config) -> bool {
        let given = |name: &String| {
            Given::from_json(written.get(name)?)
                .ok()
                .map(Given::with_digits)
        };
        let givens: Vec<Option<Given>> = self.names().map(given).collect();
        move |config| {
            let agrees = |axis: usize| {
                let given = givens[axis].as_ref()?;
                Some(match self.parameter(axis) {
                    Parameter::Range(range) => {
                        range.stands_for(given, config[axis].number()?.float())
                    }
                    choice => choice.recorded(given).ok()? == config[axis],
                })
            };
            self.axes()
                .all(|axis| !config[axis].is_active() || agrees(axis) == Some(true))
        }
    }
}
