//! The features in which a kernel sees points, and the squared distances between them.

use std::ops::Range;

use multiversion::multiversion;

use crate::engine::linalg::{Matrix, column, column_mut};
use crate::engine::simd::update;
use crate::engine::similarity;
use crate::space::{Column, Encoding, Point, Space};

#[derive(Debug)]
pub struct Geometry {
    encoding: Encoding,
    columns: Vec<Measure>,
}

/// How far apart two values of a column are.
#[derive(Debug)]
enum Measure {
    /// By their difference, once bent.
    Ordered(Bend),
    Label,
    /// By this table of squared distances, whose last row and column stand for no level.
    Described(Matrix),
}

/// Stretches the low end of the unit interval, as a log scale does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Bend(f64);

impl Bend {
    /// The log scale of a range whose ends differ by this factor.
    pub fn towards_log(ratio: f64) -> Self {
        Self(ratio - 1.0)
    }
    /// The value and the slope. An earlier result may lie below zero, where it goes on as a line.
    fn at(self, unit: f64) -> (f64, f64) {
        let Self(strength) = self;
        if strength == 0.0 {
            return (unit, 1.0);
        }

        let whole = strength.ln_1p();
        let slope = strength / (whole * (1.0 + strength * unit.max(0.0)));
        if unit < 0.0 {
            (slope * unit, slope)
        } else {
            ((strength * unit).ln_1p() / whole, slope)
        }
    }
}

impl Geometry {
    /// `bend` is asked about each ordered axis.
    pub fn new(space: &Space, bend: impl Fn(usize) -> Bend) -> Self {
        let encoding = Encoding::new(space);
        let measure = |(axis, column): (usize, &Column)| match column {
            Column::Ordered => Measure::Ordered(bend(axis)),
            Column::Label => Measure::Label,
            Column::Described(rows) => Measure::Described(similarity::distances(rows)),
        };
        Self {
            columns: encoding.columns().iter().enumerate().map(measure).collect(),
            encoding,
        }
    }

    /// How many features a point has. The first are those of the axes, in order.
    pub fn width(&self) -> usize {
        self.columns.len()
    }

    pub fn is_ordered(&self, column: usize) -> bool {
        matches!(self.columns[column], Measure::Ordered(_))
    }

    pub fn ordered(&self) -> Vec<usize> {
        (0..self.width())
            .filter(|&column| self.is_ordered(column))
            .collect()
    }

    pub fn features(&self, point: &[f64]) -> Point {
        let mut features = self.encoding.features(point);
        for (feature, measure) in features.iter_mut().zip(&self.columns) {
            if let Measure::Ordered(bend) = measure {
                *feature = bend.at(*feature).0;
            }
        }
        features
    }

    pub fn all_features<'a>(&self, points: impl IntoIterator<Item = &'a Point>) -> Vec<Point> {
        let points = points.into_iter();
        points.map(|point| self.features(point)).collect()
    }

    /// Adds to a gradient by the point, given one by its features.
    pub fn pull_back(&self, point: &[f64], by_features: &[f64], gradient: &mut [f64]) {
        for (axis, total) in gradient.iter_mut().enumerate() {
            if let Measure::Ordered(bend) = self.columns[axis] {
                *total += by_features[axis] * bend.at(point[axis]).1;
            }
        }
    }
}

/// Pairs of an input and a point, laid out so that each loop runs over many of them at once.
pub struct Pairs<'a> {
    pub inputs: &'a Matrix,
    pub runs: Vec<Run<'a>>,
    /// Squared distances: a row for each pair, and a column for each feature.
    pub squares: Matrix,
}

/// The pairs of one point with the inputs from some row on.
pub struct Run<'a> {
    pub point: &'a [f64],
    pub first_row: usize,
    /// Its place among all the pairs.
    pub span: Range<usize>,
}

impl<'a> Pairs<'a> {
    /// Each point comes with the first row of `inputs` that it is paired with.
    pub fn new(
        geometry: &Geometry,
        inputs: &'a Matrix,
        points: impl IntoIterator<Item = (usize, &'a Point)>,
    ) -> Self {
        let mut count = 0;
        let mut runs = Vec::new();
        for (first_row, point) in points {
            let start = count;
            count += inputs.nrows() - first_row;
            runs.push(Run {
                point,
                first_row,
                span: start..count,
            });
        }
        let mut pairs = Self {
            inputs,
            runs,
            squares: Matrix::zeros(count, geometry.width()),
        };
        measure(geometry, &mut pairs);
        pairs
    }

    pub fn count(&self) -> usize {
        self.squares.nrows()
    }

    /// One feature of the inputs in a run.
    pub fn others(&self, run: &Run, feature: usize) -> &'a [f64] {
        &column(self.inputs, feature)[run.first_row..]
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn measure(geometry: &Geometry, pairs: &mut Pairs) {
    for (feature, measure) in geometry.columns.iter().enumerate() {
        for run in &pairs.runs {
            let own = run.point[feature];
            let others = pairs.others(run, feature);
            let squares = &mut column_mut(&mut pairs.squares, feature)[run.span.clone()];
            match measure {
                Measure::Ordered(_) => update(squares, others, |_, other| (own - other).powi(2)),
                Measure::Label => update(squares, others, |_, other| between_labels(own, other)),
                Measure::Described(distances) => {
                    let row = |unit| level(unit, distances.nrows() - 1);
                    update(squares, others, |_, other| {
                        distances[(row(other), row(own))]
                    });
                }
            }
        }
    }
}

/// Levels are the corners of a simplex, and no level is a point at one distance from them all.
#[inline(always)]
fn between_labels(own: f64, other: f64) -> f64 {
    let from_centre = |unit: f64| if unit == Encoding::NO_LEVEL { 0.0 } else { 0.5 };
    if own == other {
        0.0
    } else {
        from_centre(own) + from_centre(other)
    }
}

/// Which of `count` levels a coordinate means. No level comes after them all.
#[inline(always)]
fn level(unit: f64, count: usize) -> usize {
    match unit {
        Encoding::NO_LEVEL => count,
        _ => ((unit * (count - 1) as f64).round() as usize).min(count - 1),
    }
}
