//! The space of a related campaign: the parameters that it shares with a study, with the ranges
//! widened and the levels added that its own results need.

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};

use super::choice::Choice;
use super::range::Range;
use super::{Config, Definition, Level, Parameter, Point, Space};

/// A campaign's values for one result, by its own columns.
pub type Cells = [Option<Level>];

#[derive(Clone, Debug)]
pub struct Overlap {
    pub space: Space,
    /// One for each of its axes.
    links: Vec<Link>,
}

#[derive(Clone, Debug)]
struct Link {
    /// In the study's space, and in the campaign's table.
    axis: usize,
    column: usize,
    conversion: Conversion,
}

/// From the study's coordinate to the overlap's.
#[derive(Clone, Debug)]
enum Conversion {
    Line {
        offset: f64,
        slope: f64,
    },
    /// By the position of the study's level.
    Levels(Vec<f64>),
}

impl Overlap {
    /// `names` head the cells of the `rows`.
    pub fn new(study: &Space, names: &[String], rows: &[&Cells]) -> Result<Self> {
        let mut definitions = IndexMap::new();
        let mut links = Vec::new();
        for (column, name) in names.iter().enumerate() {
            let values: IndexSet<&Level> =
                rows.iter().filter_map(|row| row[column].as_ref()).collect();
            let (Ok(axis), false) = (study.axis(name), values.is_empty()) else {
                continue;
            };
            let (parameter, conversion) = match study.parameter(axis) {
                Parameter::Range(range) => widened(range, &values),
                Parameter::Choice(choice) => {
                    extended(choice, &values).with_context(|| format!("`{name}`"))?
                }
            };
            let when = study.definitions()[axis].when.clone();
            definitions.insert(name.clone(), Definition { parameter, when });
            links.push(Link {
                axis,
                column,
                conversion,
            });
        }
        let shared: Vec<String> = definitions.keys().cloned().collect();
        anyhow::ensure!(!shared.is_empty(), "it has no value for any parameter");
        for definition in definitions.values_mut() {
            definition.when.retain(|parent, _| shared.contains(parent));
        }
        Ok(Self {
            space: definitions.try_into()?,
            links,
        })
    }

    /// `None` if a setting is missing, or has no place on its scale.
    pub fn config(&self, row: &Cells) -> Option<Config> {
        let space = &self.space;
        let setting = |axis: usize| {
            // The log does not tell the level `null` from a cell without a value.
            let given = row[self.links[axis].column]
                .clone()
                .unwrap_or(Level::Null)
                .into();
            space.parameter(axis).recorded(&given).ok()
        };
        let settings = space.settings(|axis| setting(axis).unwrap_or(super::Setting::Inactive));
        Some(space.config(settings)).filter(|config| space.lacking(config).is_none())
    }

    /// The place in the overlap of one of the study's points.
    pub fn carry(&self, point: &[f64]) -> Point {
        let convert = |link: &Link| match &link.conversion {
            Conversion::Line { offset, slope } => offset + slope * point[link.axis],
            Conversion::Levels(units) => {
                let last = units.len() - 1;
                units[((point[link.axis] * last as f64).round() as usize).min(last)]
            }
        };
        self.links.iter().map(convert).collect()
    }

    /// Adds to a gradient by the study's point, given one by its place in the overlap.
    pub fn pull_back(&self, by_carried: &[f64], gradient: &mut [f64]) {
        for (link, by_unit) in self.links.iter().zip(by_carried) {
            if let Conversion::Line { slope, .. } = link.conversion {
                gradient[link.axis] += slope * by_unit;
            }
        }
    }

    /// For each of its axes: the study's, and the width of that as a share of its own.
    pub fn axes(&self) -> impl Iterator<Item = (usize, f64)> {
        self.links.iter().map(|link| match link.conversion {
            Conversion::Line { slope, .. } => (link.axis, slope),
            Conversion::Levels(_) => (link.axis, 1.0),
        })
    }
}

fn widened(own: &Range, values: &IndexSet<&Level>) -> (Parameter, Conversion) {
    let mut range = Range {
        step: None,
        integer: false,
        ..*own
    };
    let recorded = values
        .iter()
        .map(|&value| own.recorded(&value.clone().into()));
    for number in recorded.flatten() {
        range.lower = range.lower.min(number.float());
        range.upper = range.upper.max(number.float());
    }
    let offset = range.unit(own.lower);
    let slope = range.unit(own.upper) - offset;
    (Parameter::Range(range), Conversion::Line { offset, slope })
}

fn extended(own: &Choice, values: &IndexSet<&Level>) -> Result<(Parameter, Conversion)> {
    let mut levels = own.levels().to_vec();
    let foreign = values.iter().filter(|level| own.position(level).is_none());
    levels.extend(foreign.map(|&level| level.clone()));
    let choice = if levels.len() == own.levels().len() {
        own.clone()
    } else {
        // Only a number says where a new level belongs in an order.
        let is_ordered = own.ordered && levels.iter().all(|level| level.number().is_some());
        if is_ordered {
            let size = |level: &Level| level.number().map_or(0.0, |number| number.float());
            levels.sort_by(|a, b| size(a).total_cmp(&size(b)));
        }
        Choice::new(levels, Some(is_ordered))?
    };
    let positions = own
        .levels()
        .iter()
        .filter_map(|level| choice.position(level));
    let units = positions.map(|position| choice.unit(position)).collect();
    Ok((Parameter::Choice(choice.into()), Conversion::Levels(units)))
}
