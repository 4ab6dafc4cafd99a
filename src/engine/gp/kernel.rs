//! The covariance function: a stationary term with one lengthscale per column, a constant, and
//! optional terms that are only weighted. Its points are an [`Encoding`]'s features.
//!
//! Each loop runs over many pairs of points at once.

use std::ops::Range;

use multiversion::multiversion;

use crate::engine::Profile;
use crate::engine::linalg::{Matrix, column, column_mut, rows};
use crate::engine::simd::{decay, dot, update};
use crate::space::{Encoding, Point};

/// The least noise variance, which keeps repeated points from making the covariance singular.
const NOISE_FLOOR: f64 = 1e-8;
/// The additive terms' lengthscale is fixed at half the range.
const ADDITIVE_WEIGHT: f64 = 4.0;

/// The optional terms of the sum.
#[derive(Clone, Copy, Debug, Default)]
pub struct Terms {
    /// A slope and a curvature for each ordered parameter.
    pub trend: bool,
    /// A function of each parameter alone.
    pub additive: bool,
}

/// A kernel without its hyperparameters. θ holds the logs of the lengthscales, the signal
/// variance, the noise variance, and then the weights of the optional terms.
#[derive(Clone, Debug)]
pub struct Shape {
    pub encoding: Encoding,
    /// This and the next are by column.
    pub unordered: Vec<bool>,
    /// The squared distances between the levels of each choice that has descriptors.
    pub distances: Vec<Option<std::sync::Arc<Matrix>>>,
    pub profile: Profile,
    pub terms: Terms,
    /// The prior variance of the function's level.
    pub constant: f64,
}

impl Shape {
    pub fn dimensions(&self) -> usize {
        self.unordered.len()
    }

    /// The inputs of a GP that has seen these points.
    pub fn inputs<'a>(&self, points: impl IntoIterator<Item = &'a Point>) -> Matrix {
        let features: Vec<Point> = points
            .into_iter()
            .map(|point| self.encoding.features(point))
            .collect();
        rows(&features, self.dimensions())
    }

    fn weights(&self) -> usize {
        usize::from(self.terms.trend) + usize::from(self.terms.additive) * self.dimensions()
    }

    pub fn kernel(&self, theta: &[f64]) -> Kernel {
        let (lengths, rest) = theta.split_at(self.dimensions());
        Kernel {
            shape: self.clone(),
            inverse_squares: lengths.iter().map(|log| (-2.0 * log).exp()).collect(),
            signal: rest[0].exp(),
            noise: rest[1].exp() + NOISE_FLOOR,
            weights: rest[2..].iter().map(|log| log.exp()).collect(),
        }
    }
}

/// What the kernel needs to know about pairs of points, whatever its hyperparameters.
pub struct Pairs {
    /// Squared distances, a column for each parameter.
    squares: Matrix,
    /// The optional terms before weighting, a column for each.
    bases: Matrix,
}

impl Pairs {
    fn new(shape: &Shape, count: usize) -> Self {
        Self {
            squares: Matrix::zeros(count, shape.dimensions()),
            bases: Matrix::zeros(count, shape.weights()),
        }
    }

    /// The lower triangle of all pairs, packed column by column.
    pub fn within(shape: &Shape, inputs: &Matrix) -> Self {
        let size = inputs.nrows();
        let (mut pairs, mut offset) = (Self::new(shape, size * (size + 1) / 2), 0);
        for index in 0..size {
            fill(
                &mut pairs,
                offset,
                shape,
                inputs,
                index..size,
                &row(inputs, index),
            );
            offset += size - index;
        }
        pairs
    }
}

fn row(inputs: &Matrix, index: usize) -> Point {
    inputs.row(index).iter().copied().collect()
}

#[derive(Clone)]
pub struct Kernel {
    pub shape: Shape,
    inverse_squares: Vec<f64>,
    signal: f64,
    pub noise: f64,

    weights: Vec<f64>,
}

impl Kernel {
    pub fn lengthscales(&self) -> Vec<f64> {
        self.inverse_squares
            .iter()
            .map(|weight| weight.powf(-0.5))
            .collect()
    }

    /// The covariance of each pair, and its derivative by the scaled squared distance.
    pub fn evaluate(&self, pairs: &Pairs) -> (Vec<f64>, Vec<f64>) {
        let (mut values, mut slopes) = (
            vec![0.0; pairs.squares.nrows()],
            vec![0.0; pairs.squares.nrows()],
        );
        evaluate(self, pairs, &mut values, &mut slopes);
        (values, slopes)
    }

    /// k(inputs, points), a column for each point.
    pub fn between(&self, inputs: &Matrix, points: &[Point]) -> Matrix {
        self.columns(inputs, points, |_| 0)
    }

    pub fn lower_triangle(&self, inputs: &Matrix) -> Matrix {
        let points: Vec<Point> = (0..inputs.nrows())
            .map(|index| row(inputs, index))
            .collect();
        self.columns(inputs, &points, |index| index)
    }

    fn columns(
        &self,
        inputs: &Matrix,
        points: &[Point],
        first_row: impl Fn(usize) -> usize,
    ) -> Matrix {
        let size = inputs.nrows();
        let (mut pairs, mut slopes) = (Pairs::new(&self.shape, size), vec![0.0; size]);
        let mut covariance = Matrix::zeros(size, points.len());
        for (index, point) in points.iter().enumerate() {
            let from = first_row(index);
            fill(&mut pairs, 0, &self.shape, inputs, from..size, point);
            evaluate(
                self,
                &pairs,
                &mut column_mut(&mut covariance, index)[from..],
                &mut slopes[from..],
            );
        }
        covariance
    }

    /// k(point, point)
    pub fn variance(&self, point: &[f64]) -> f64 {
        let (trend, additive) = self.weights.split_at(usize::from(self.shape.terms.trend));
        let ordered = point
            .iter()
            .zip(&self.shape.unordered)
            .filter(|(_, unordered)| !**unordered);
        let trend = trend.first().map_or(0.0, |weight| {
            weight * ordered.map(|(&x, _)| trend_term(x, x)).sum::<f64>()
        });
        self.signal + self.shape.constant + trend + additive.iter().sum::<f64>()
    }

    /// Adds the gradient of Σᵢ weightsᵢ k(inputsᵢ, point) by the point.
    pub fn pull_back(&self, inputs: &Matrix, point: &[f64], weights: &[f64], gradient: &mut [f64]) {
        let mut pairs = Pairs::new(&self.shape, inputs.nrows());
        fill(&mut pairs, 0, &self.shape, inputs, 0..inputs.nrows(), point);
        pull_back(
            self,
            inputs,
            point,
            &self.evaluate(&pairs).1,
            weights,
            gradient,
        );
    }

    /// Adds `weight` times the gradient of k(point, point), which only the trend makes vary.
    pub fn pull_back_variance(&self, point: &[f64], weight: f64, gradient: &mut [f64]) {
        if self.shape.terms.trend {
            self.pull_back(
                &rows(&[point], point.len()),
                point,
                &[2.0 * weight],
                gradient,
            );
        }
    }

    /// The gradient by θ of Σ weights · covariance over the pairs, plus `by_noise` · noise.
    pub fn by_theta(
        &self,
        pairs: &Pairs,
        evaluated: (Vec<f64>, Vec<f64>),
        weights: &[f64],
        by_noise: f64,
    ) -> Vec<f64> {
        by_theta(
            self,
            pairs,
            evaluated,
            weights,
            by_noise * (self.noise - NOISE_FLOOR),
        )
    }
}

/// Legendre polynomials of degree one and two, on the unit interval.
#[inline(always)]
fn legendre(x: f64) -> (f64, f64) {
    let centred = 2.0 * x - 1.0;
    (centred, 1.5 * centred * centred - 0.5)
}

#[inline(always)]
fn trend_term(x: f64, other: f64) -> f64 {
    let (x, other) = (legendre(x), legendre(other));
    x.0 * other.0 + x.1 * other.1
}

/// The correlation at a scaled squared distance, and its derivative.
#[inline(always)]
fn matern52(square: f64) -> (f64, f64) {
    let distance = (5.0 * square).sqrt();
    let falloff = decay(-distance);
    (
        (1.0 + distance + square * (5.0 / 3.0)) * falloff,
        (-5.0 / 6.0) * (1.0 + distance) * falloff,
    )
}

#[inline(always)]
fn matern32(square: f64) -> (f64, f64) {
    let distance = (3.0 * square).sqrt();
    let falloff = decay(-distance);
    ((1.0 + distance) * falloff, -1.5 * falloff)
}

#[inline(always)]
fn squared_exponential(square: f64) -> (f64, f64) {
    let falloff = decay(-0.5 * square);
    (falloff, -0.5 * falloff)
}

/// Describes the pairs of `point` with some rows of `inputs`, from `offset` on.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn fill(
    pairs: &mut Pairs,
    offset: usize,
    shape: &Shape,
    inputs: &Matrix,
    rows: Range<usize>,
    point: &[f64],
) {
    let span = offset..offset + rows.len();
    if shape.terms.trend {
        column_mut(&mut pairs.bases, 0)[span.clone()].fill(0.0);
    }
    for (axis, &x) in point.iter().enumerate() {
        let others = &column(inputs, axis)[rows.clone()];
        let squares = &mut column_mut(&mut pairs.squares, axis)[span.clone()];
        if let Some(distances) = &shape.distances[axis] {
            let centre = distances.nrows() - 1;
            let level = |unit: f64| match unit {
                Encoding::NO_LEVEL => centre,
                _ => ((unit * (centre - 1) as f64).round() as usize).min(centre - 1),
            };
            update(squares, others, |_, other| {
                distances[(level(other), level(x))]
            });
        } else if shape.unordered[axis] {
            // Levels are the corners of a simplex, and no level is a point at one distance from all.
            let from_centre = |unit: f64| if unit == Encoding::NO_LEVEL { 0.0 } else { 0.5 };
            let own = from_centre(x);
            update(squares, others, |_, other| {
                if other == x {
                    0.0
                } else {
                    own + from_centre(other)
                }
            });
        } else {
            update(squares, others, |_, other| (x - other) * (x - other));
        }
        if shape.terms.trend && !shape.unordered[axis] {
            update(
                &mut column_mut(&mut pairs.bases, 0)[span.clone()],
                others,
                |sum, other| sum + trend_term(x, other),
            );
        }
        if shape.terms.additive {
            let base = &mut column_mut(&mut pairs.bases, usize::from(shape.terms.trend) + axis)
                [span.clone()];
            update(base, squares, |_, square| {
                matern52(ADDITIVE_WEIGHT * square).0
            });
        }
    }
}

/// Evaluates as many of the leading pairs as `values` holds.
#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn evaluate(kernel: &Kernel, pairs: &Pairs, values: &mut [f64], slopes: &mut [f64]) {
    #[inline(always)]
    fn correlate(
        kernel: &Kernel,
        values: &mut [f64],
        slopes: &mut [f64],
        profile: impl Fn(f64) -> (f64, f64),
    ) {
        for (value, slope) in values.iter_mut().zip(slopes) {
            let (correlation, derivative) = profile(*value);
            (*value, *slope) = (
                kernel.signal * correlation + kernel.shape.constant,
                kernel.signal * derivative,
            );
        }
    }
    values.fill(0.0);
    for (axis, &weight) in kernel.inverse_squares.iter().enumerate() {
        update(values, column(&pairs.squares, axis), |sum, square| {
            sum + weight * square
        });
    }
    match kernel.shape.profile {
        Profile::Matern32 => correlate(kernel, values, slopes, matern32),
        Profile::Matern52 => correlate(kernel, values, slopes, matern52),
        Profile::SquaredExponential => correlate(kernel, values, slopes, squared_exponential),
    }
    for (term, &weight) in kernel.weights.iter().enumerate() {
        update(values, column(&pairs.bases, term), |sum, base| {
            sum + weight * base
        });
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn pull_back(
    kernel: &Kernel,
    inputs: &Matrix,
    point: &[f64],
    slopes: &[f64],
    weights: &[f64],
    gradient: &mut [f64],
) {
    let Shape {
        unordered, terms, ..
    } = &kernel.shape;
    let mut derivatives = vec![0.0; weights.len()];
    // The columns beyond the parameters' own are all unordered.
    for (axis, &x) in point
        .iter()
        .enumerate()
        .filter(|(axis, _)| !unordered[*axis])
    {
        let (others, scale) = (column(inputs, axis), 2.0 * kernel.inverse_squares[axis]);
        derivatives.copy_from_slice(slopes);
        update(&mut derivatives, others, |slope, other| {
            scale * slope * (x - other)
        });
        if terms.trend {
            let (weight, bend) = (2.0 * kernel.weights[0], 3.0 * legendre(x).0);
            update(&mut derivatives, others, |sum, other| {
                sum + weight * (legendre(other).0 + bend * legendre(other).1)
            });
        }
        if terms.additive {
            let weight = 2.0 * ADDITIVE_WEIGHT * kernel.weights[usize::from(terms.trend) + axis];
            let slope = |gap: f64| weight * gap * matern52(ADDITIVE_WEIGHT * gap * gap).1;
            update(&mut derivatives, others, |sum, other| {
                sum + slope(x - other)
            });
        }
        gradient[axis] += dot(&derivatives, weights);
    }
}

#[multiversion(targets("x86_64+avx512f+avx512vl+avx512dq", "x86_64+avx2+fma"))]
fn by_theta(
    kernel: &Kernel,
    pairs: &Pairs,
    evaluated: (Vec<f64>, Vec<f64>),
    weights: &[f64],
    noise: f64,
) -> Vec<f64> {
    let (mut values, mut slopes) = evaluated;
    update(&mut slopes, weights, |slope, weight| slope * weight);
    let mut gradient = Vec::with_capacity(kernel.inverse_squares.len() + 2 + kernel.weights.len());
    for (axis, weight) in kernel.inverse_squares.iter().enumerate() {
        gradient.push(-2.0 * weight * dot(column(&pairs.squares, axis), &slopes));
    }
    // The stationary term is what remains of the covariance without the others.
    values
        .iter_mut()
        .for_each(|value| *value -= kernel.shape.constant);
    let signal = gradient.len();
    gradient.extend([dot(&values, weights), noise]);
    for (term, weight) in kernel.weights.iter().enumerate() {
        let share = weight * dot(column(&pairs.bases, term), weights);
        gradient[signal] -= share;
        gradient.push(share);
    }
    gradient
}
