//! The columns in which a model sees a point.
//!
//! Each parameter has one for its value, in which an inactive parameter lies in the middle of all
//! its values. Branches of a space thus stay close, and share what their common parameters do.
//! A parameter with a new condition adds a column for whether it exists, so that branches which
//! have the same parameters can prove more alike than others.

use super::{Point, Space};

/// How far apart two values of a column are.
#[derive(Clone, Debug, PartialEq)]
pub enum Column<'a> {
    /// By their difference.
    Ordered,
    /// A whole width, unless they are equal.
    Label,
    /// By these descriptors of each level.
    Described(Vec<&'a [f64]>),
}

#[derive(Clone, Debug)]
pub struct Encoding {
    space: Space,
    /// The axes that have a second column. These follow all the first ones.
    announced: Vec<usize>,
}

impl Encoding {
    /// In a column that is not ordered, this stands for the centre of all the levels.
    pub const NO_LEVEL: f64 = -1.0;

    pub fn new(space: &Space) -> Self {
        let says_more = |&axis: &usize| {
            let is_new = (0..axis).all(|other| space.condition(other) != space.condition(axis));
            let levels = |parent| {
                space
                    .parameter(parent)
                    .choice()
                    .map_or(0, |choice| choice.levels().len())
            };
            // A single choice of two levels has this very column itself.
            is_new
                && space
                    .parents(axis)
                    .map(levels)
                    .fold(1, usize::saturating_mul)
                    > 2
        };
        Self {
            announced: space.axes().filter(says_more).collect(),
            space: space.clone(),
        }
    }

    /// The first columns are those of the axes, in order. A gradient by them is one by the point.
    pub fn columns(&self) -> Vec<Column<'_>> {
        let values = self.space.iter().map(|(_, parameter)| {
            let described = parameter
                .choice()
                .and_then(|choice| Some((choice, choice.descriptors.as_ref()?)));
            match described {
                Some((choice, rows)) => Column::Described(
                    choice
                        .levels()
                        .iter()
                        .map(|level| &rows[&level.text()][..])
                        .collect(),
                ),
                None if parameter.is_unordered() => Column::Label,
                None => Column::Ordered,
            }
        });
        values
            .chain(self.announced.iter().map(|_| Column::Label))
            .collect()
    }

    pub fn features(&self, point: &[f64]) -> Point {
        let space = &self.space;
        let value = |axis: usize| match space.is_active(axis, point) {
            true => point[axis],
            false if space.parameter(axis).is_unordered() => Self::NO_LEVEL,
            false => super::AT_REST,
        };
        let presence = |&axis: &usize| f64::from(space.is_active(axis, point));
        space
            .axes()
            .map(value)
            .chain(self.announced.iter().map(presence))
            .collect()
    }
}
