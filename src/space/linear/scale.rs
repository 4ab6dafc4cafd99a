//! The numbers that a parameter under linear rules may take, and how they are drawn evenly.

use crate::space::extent::Extent;
use crate::space::range::{DIGITS, Range};

/// How many valid numbers near a wanted one are worth trying.
const ROUNDINGS: usize = 3;

pub enum Scale {
    Range {
        range: Range,
        lower: f64,
        upper: f64,
    },
    /// Each level's number and coordinate, by ascending number.
    Levels(Vec<(f64, f64)>),
}

impl Scale {
    pub fn new(extent: &Extent) -> Self {
        match extent {
            &Extent::Interval {
                range,
                lower,
                upper,
            } => Self::Range {
                range,
                lower,
                upper,
            },
            Extent::Levels { choice, positions } => {
                let level =
                    |&at: &usize| Some((choice.levels()[at].number()?.float(), choice.unit(at)));
                let mut levels: Vec<(f64, f64)> = positions.iter().filter_map(level).collect();
                levels.sort_by(|a, b| a.0.total_cmp(&b.0));
                Self::Levels(levels)
            }
        }
    }

    pub fn span(&self) -> (f64, f64) {
        match self {
            Self::Range { lower, upper, .. } => (*lower, *upper),
            Self::Levels(levels) => (levels[0].0, levels[levels.len() - 1].0),
        }
    }

    pub fn is_continuous(&self) -> bool {
        matches!(self, Self::Range { range, .. } if range.step.is_none())
    }

    /// The outermost valid numbers within an interval, if it holds any.
    pub fn inward(&self, from: f64, to: f64) -> Option<(f64, f64)> {
        let (first, last) = match self {
            Self::Range {
                range,
                lower,
                upper,
            } => range.inward(from.max(*lower), to.min(*upper)),
            Self::Levels(levels) => {
                let inside = between(levels, from, to);
                (inside.first()?.0, inside.last()?.0)
            }
        };
        (first <= last).then_some((first, last))
    }

    /// Maps a uniform number in [0, 1) to one between two valid ones, evenly on this scale.
    pub fn draw(&self, (first, last): (f64, f64), uniform: f64) -> f64 {
        match self {
            Self::Range { range, .. } => {
                // Half a step more at each end gives the ends their full share.
                let margin = range.step.unwrap_or(0.0) / 2.0;
                let widened = Range {
                    lower: if range.log {
                        (first - margin).max(first / 2.0)
                    } else {
                        first - margin
                    },
                    upper: last + margin,
                    ..*range
                };
                self.nearest(widened.value(uniform)).clamp(first, last)
            }
            Self::Levels(levels) => {
                let inside = between(levels, first, last);
                inside[((uniform * inside.len() as f64) as usize).min(inside.len() - 1)].0
            }
        }
    }

    /// How much likelier `draw` is to give `new` than `old`.
    pub fn odds(&self, new: f64, old: f64) -> f64 {
        match self {
            Self::Range { range, .. } if range.log => old / new,
            _ => 1.0,
        }
    }

    /// The nearest step or level. A continuous number is left as it is.
    pub fn nearest(&self, number: f64) -> f64 {
        match self {
            Self::Range { range, .. } if range.step.is_none() => number,
            Self::Range { range, .. } => range.round(number),
            Self::Levels(levels) => nearest_level(levels, number).0,
        }
    }

    /// Valid numbers near a wanted one, the most natural first.
    pub fn roundings(&self, number: f64) -> Vec<f64> {
        let mut near: Vec<f64> = match self {
            Self::Range {
                range,
                lower,
                upper,
            } => {
                let within = |value: f64| value.clamp(*lower, *upper);
                let Some(step) = range.step else {
                    let short = Range {
                        digits: DIGITS,
                        ..*range
                    };
                    let round = |range: Range| {
                        // An end is exact, however many digits it has.
                        if number <= *lower || number >= *upper {
                            number
                        } else {
                            range.round(number)
                        }
                    };
                    return vec![within(round(short)), within(round(*range))];
                };
                [0.0, -step, step]
                    .map(|offset| within(range.round(number + offset)))
                    .into()
            }
            Self::Levels(levels) => levels.iter().map(|level| level.0).collect(),
        };
        near.sort_by(|a, b| (a - number).abs().total_cmp(&(b - number).abs()));
        near.dedup();
        near.truncate(ROUNDINGS);
        near
    }

    /// The coordinate of a valid number.
    pub fn unit(&self, number: f64) -> f64 {
        match self {
            Self::Range { range, .. } => range.unit(number),
            Self::Levels(levels) => nearest_level(levels, number).1,
        }
    }

    /// The number at a coordinate, neither rounded nor held within the bounds.
    pub fn relaxed(&self, unit: f64) -> f64 {
        match self {
            Self::Range { range, upper, .. } if range.log => range.value(unit).min(3.0 * upper),
            Self::Range { range, .. } => range.value(unit.clamp(-2.0, 3.0)),
            Self::Levels(levels) => {
                let gap = |level: &(f64, f64)| (level.1 - unit).abs();
                let nearest = levels.iter().min_by(|a, b| gap(a).total_cmp(&gap(b)));
                nearest.unwrap_or(&levels[0]).0
            }
        }
    }
}

fn between(levels: &[(f64, f64)], from: f64, to: f64) -> &[(f64, f64)] {
    let rest = &levels[levels.partition_point(|level| level.0 < from)..];
    &rest[..rest.partition_point(|level| level.0 <= to)]
}

fn nearest_level(levels: &[(f64, f64)], number: f64) -> (f64, f64) {
    let above = levels
        .partition_point(|level| level.0 < number)
        .min(levels.len() - 1);
    let (below, above) = (levels[above.saturating_sub(1)], levels[above]);
    if number - below.0 < above.0 - number {
        below
    } else {
        above
    }
}
