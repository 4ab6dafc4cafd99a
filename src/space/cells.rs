//! Reads settings from the rows of a table, for imports, pools and tables of measurements alike.

use anyhow::Result;

use super::choice::Choice;
use super::given::SINGLE_PRECISION;
use super::pool::Encoded;
use super::reading::Check;
use super::{Config, Given, Level, Parameter, Partial, Rule, Setting, Space, mend};
use crate::tables::{Numbers, Row, Table};

const EMPTY: &str = "the cell has no value; fill it in, or remove the row";

/// The column of each parameter that has one.
pub struct SettingColumns<'a> {
    table: &'a Table,
    space: &'a Space,
    /// The rules that the columns alone decide.
    rules: Vec<&'a Rule>,
    columns: Vec<Option<Numbers<'a>>>,
    pool: Option<&'a Encoded>,
}

/// A row's settings. A parameter without a column counts as inactive.
pub struct RowSettings {
    pub config: Config,
    /// The numbers that were taken for rounded ones, as their cells have them.
    pub as_written: Partial,
}

/// A cell as the level that it names, or else as it stands.
pub(super) fn level(choice: &Choice, column: &Numbers, row: &Row) -> Result<Given> {
    let cell = row.cell(column.column);
    if let Some(level) = choice.named(cell) {
        return Ok(level.clone().into());
    }
    match column.read(row) {
        Ok(Some(numeral)) => Ok(numeral.into()),
        Err(fault) if choice.is_numeric() => Err(fault),
        _ => Ok(Level::Text(cell.into()).into()),
    }
}

impl Space {
    /// Gets a table ready to be read: takes out its rows of units, whose numbers it gives, and
    /// settles its decimal mark. `columns` are by axis, and `measured` are the other numeric ones.
    pub fn prepare(
        &self,
        table: &mut Table,
        columns: &[Option<usize>],
        measured: &[usize],
        decimal: Option<crate::tables::Decimal>,
    ) -> Vec<u64> {
        let present = || {
            self.axes()
                .filter_map(|axis| Some((self.parameter(axis), columns[axis]?)))
        };
        let mut numeric = measured.to_vec();
        numeric.extend(
            present()
                .filter(|(parameter, _)| parameter.is_numeric())
                .map(|(_, column)| column),
        );
        let has_level = |row: &Row| {
            let mut choices =
                present().filter_map(|(parameter, column)| Some((parameter.choice()?, column)));
            choices.any(|(choice, column)| {
                let cell = row.cell(column);
                !cell.is_empty() && (choice.named(cell).is_some() || crate::tables::is_number(cell))
            })
        };
        let units = table.take_units(&numeric, has_level);
        table.settle_decimal(decimal, &numeric);
        units
    }
}

impl<'a> SettingColumns<'a> {
    pub fn new(
        table: &'a Table,
        space: &'a Space,
        rules: &'a [Rule],
        columns: &[Option<usize>],
    ) -> Self {
        let is_decided = |rule: &&Rule| rule.axes().all(|axis| columns[axis].is_some());
        Self {
            table,
            space,
            rules: rules.iter().filter(is_decided).collect(),
            columns: columns
                .iter()
                .map(|column| column.map(|column| table.numbers(column)))
                .collect(),
            pool: None,
        }
    }

    /// Takes a number that a value of the pool rounds to for that value.
    pub fn listed_in(self, pool: Option<&'a Encoded>) -> Self {
        Self { pool, ..self }
    }

    fn given(&self, row: &Row, axis: usize, column: &Numbers) -> Result<Given> {
        let empty = || self.table.fault(row, column.column, EMPTY);
        match self.space.parameter(axis) {
            Parameter::Range(_) => Ok(column.read(row)?.ok_or_else(empty)?.into()),
            Parameter::Choice(choice)
                if row.cell(column.column).is_empty() && choice.named("").is_none() =>
            {
                Err(empty())
            }
            Parameter::Choice(choice) => level(choice, column, row),
        }
    }

    fn setting(
        &self,
        row: &Row,
        axis: usize,
        column: &Numbers,
        check: Check,
    ) -> Result<(Given, Setting)> {
        let given = self.given(row, axis, column)?;
        let listed = self
            .pool
            .and_then(|pool| pool.meant(self.space, axis, &given));
        let setting = listed.map_or_else(|| check(self.space.parameter(axis), &given), Ok);
        Ok((
            given,
            setting.map_err(|cause| self.table.fault(row, column.column, cause))?,
        ))
    }

    /// A row's settings, or each of its faults. The cell of an inactive parameter is not looked at.
    pub fn read(&self, row: &Row, check: Check) -> Result<RowSettings, Vec<anyhow::Error>> {
        let mut faults = Vec::new();
        let mut givens = vec![None; self.columns.len()];
        let mut settings = self.space.settings(|axis| {
            let read = self.columns[axis]
                .as_ref()
                .map(|column| self.setting(row, axis, column, check));
            match read {
                Some(Ok((given, setting))) => {
                    givens[axis] = Some(given);
                    return setting;
                }
                Some(Err(fault)) => faults.push(fault),
                None => {}
            }
            Setting::Inactive
        });
        if !faults.is_empty() {
            return Err(faults);
        }

        if let Some(mended) = mend::mended(self.space, &self.rules, &settings, &givens) {
            settings = mended;
        }
        let differing = |axis: usize| {
            let number = givens[axis].as_ref()?.value.number()?;
            (settings[axis].number() != Some(number)).then(|| {
                let as_it_stands = self.space.parameter(axis).restored(&number.into());
                (self.space.name(axis).clone(), as_it_stands)
            })
        };
        Ok(RowSettings {
            as_written: self.space.axes().filter_map(differing).collect(),
            config: self.space.config(settings),
        })
    }

    /// A cell of another campaign's table, whose ranges and levels need not be this space's.
    pub fn read_foreign(&self, row: &Row, axis: usize) -> Result<Option<Level>> {
        let Some(column) = &self.columns[axis] else {
            return Ok(None);
        };
        let cell = row.cell(column.column);
        let choice = self.space.parameter(axis).choice();
        if crate::tables::is_missing(cell)
            && choice.is_none_or(|choice| choice.named(cell).is_none())
        {
            return Ok(None);
        }
        let given = self.given(row, axis, column)?;
        let listed =
            choice.and_then(|choice| Some(choice.levels()[choice.find(&given).ok()?].clone()));
        Ok(Some(listed.unwrap_or(given.value)))
    }

    /// The cells that are filled in, as settings that an instrument reached.
    pub fn read_reached(&self, row: &Row) -> Result<Partial> {
        let mut reached = Partial::new();
        for (axis, column) in self.columns.iter().enumerate() {
            if let Some(column) = column
                .as_ref()
                .filter(|column| !crate::tables::is_missing(row.cell(column.column)))
            {
                let (_, setting) = self.setting(row, axis, column, Parameter::reached)?;
                reached.insert(self.space.name(axis).clone(), setting);
            }
        }
        Ok(reached)
    }

    /// Whether a row shows this config, with however few digits. That suffices only where
    /// something else, such as a trial's id, says that it is meant.
    pub fn shows(&self, row: &Row, config: &Config) -> bool {
        let agrees = |axis: usize| {
            let given = self.given(row, axis, self.columns[axis].as_ref()?).ok()?;
            let (Some(numeral), Some(exact)) = (given.numeral(), config[axis].number()) else {
                return Some(Setting::Level(given.value) == config[axis]);
            };
            if numeral.whole.is_some() && exact.whole().is_some() {
                return Some(numeral.whole == exact.whole());
            }
            let gap = (numeral.value - exact.float()).abs();
            Some(numeral.is_rounded(exact.float()) || gap <= SINGLE_PRECISION * exact.float().abs())
        };
        let has_column = |axis: usize| self.columns[axis].is_some();
        self.space
            .axes()
            .filter(|&axis| config[axis].is_active() && has_column(axis))
            .all(|axis| agrees(axis) == Some(true))
    }
}
