//! The features in which a kernel sees points, and the squared distances between them.

use std::ops::Range;
use std::sync::Arc;

use multiversion::multiversion;

use super::Bend;
use crate::engine::linalg::{Matrix, column, column_mut};
use crate::engine::search::Score;
use crate::engine::simd::update;
use crate::engine::similarity;
use crate::space::{Column, Encoding, Point, Space};

/// A feature that is any function of the whole point.
pub type Derived = Arc<dyn Score + Send>;

pub struct Geometry {
    encoding: Encoding,
    /// Those of the leading features, which have a distance.
    columns: Vec<Measure>,
    /// They follow the encoding's features.
    derived: Vec<Derived>,
    encoded: usize,
}

/// How far apart two values of a column are.
enum Measure {
    /// By their difference, once bent.
    Ordered(Bend),
    Label,
    /// By this table of squared distances, whose last row and column stand for no level.
    Described(Matrix),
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
        let columns: Vec<Measure> = encoding.columns().iter().enumerate().map(measure).collect();
        Self {
            encoded: columns.len(),
            columns,
            encoding,
            derived: Vec::new(),
        }
    }

    /// Adds a feature that only terms which name it see, and gives its place.
    pub fn add_guide(&mut self, guide: Derived) -> usize {
        self.derived.push(guide);
        self.feature_count() - 1
    }

    /// The same for an ordered feature with a distance. These come before any guide.
    pub fn add_column(&mut self, column: Derived) -> usize {
        assert_eq!(self.width(), self.feature_count());
        self.columns.push(Measure::Ordered(Bend::default()));
        self.add_guide(column)
    }

    pub fn feature_count(&self) -> usize {
        self.encoded + self.derived.len()
    }

    /// How many features have a distance. The first are those of the axes, in order.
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

    fn encode(&self, point: &[f64]) -> Point {
        let mut features = self.encoding.features(point);
        for (feature, measure) in features.iter_mut().zip(&self.columns) {
            if let Measure::Ordered(bend) = measure {
                *feature = bend.at(*feature).0;
            }
        }
        features
    }

    pub fn features(&self, points: &[Point]) -> Vec<Point> {
        let mut all: Vec<Point> = points.iter().map(|point| self.encode(point)).collect();
        for derived in &self.derived {
            for (features, value) in all.iter_mut().zip(derived.values(points)) {
                features.push(value);
            }
        }
        all
    }

    /// Adds to a gradient by the point, given one by its features.
    pub fn pull_back(&self, point: &[f64], by_features: &[f64], gradient: &mut [f64]) {
        for (axis, total) in gradient.iter_mut().enumerate() {
            if let Measure::Ordered(bend) = self.columns[axis] {
                *total += by_features[axis] * bend.at(point[axis]).1;
            }
        }
        for (derived, by_value) in self.derived.iter().zip(&by_features[self.encoded..]) {
            let (_, slopes) = derived.gradient(point);
            update(gradient, &slopes, |total, slope| total + by_value * slope);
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
