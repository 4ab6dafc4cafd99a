//! The points of a region that also meet its rules and come from its pool.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use super::polytope::Polytope;
use super::{Point, Region, Rule};

/// How many cells are looked through for one that meets the rules.
const MAX_SCANNED: usize = 2_000_000;

pub struct Feasible<'a> {
    pub region: &'a Region,
    /// The axes of the linear rules, coarsest first, and the polytope over them.
    ruled: Vec<usize>,
    polytope: Polytope,
    interior: std::sync::OnceLock<Vec<f64>>,
    /// The pool's axes, and its rows within the region. Without a pool, one empty row.
    pooled: &'a [usize],
    rows: Vec<&'a [f64]>,
}

impl<'a> Feasible<'a> {
    pub fn new(region: &'a Region) -> Self {
        let linear = || {
            region.rules().iter().filter_map(|rule| {
                if let Rule::Linear {
                    terms,
                    lower,
                    upper,
                } = rule
                {
                    Some((terms, *lower, *upper))
                } else {
                    None
                }
            })
        };
        let mut ruled: Vec<usize> = linear()
            .flat_map(|rule| rule.0.iter().map(|term| term.0))
            .collect();
        ruled.sort_by_key(|&axis| (region.count(axis).unwrap_or(u64::MAX), axis));
        ruled.dedup();
        let limits: Vec<(f64, f64)> = ruled.iter().map(|&axis| region.span(axis)).collect();
        let factor = |terms: &[(usize, f64)], axis: usize| {
            terms
                .iter()
                .find(|term| term.0 == axis)
                .map_or(0.0, |term| term.1)
        };
        let rows = linear()
            .map(|(terms, lower, upper)| {
                (
                    ruled.iter().map(|&axis| factor(terms, axis)).collect(),
                    lower,
                    upper,
                )
            })
            .collect();
        let polytope = Polytope {
            widths: limits.iter().map(|limit| limit.1 - limit.0).collect(),
            limits,
            rows,
        };
        let (pooled, rows) = match region.pool() {
            Some(pool) => {
                let tests: Vec<_> = pool.axes.iter().map(|&axis| region.test(axis)).collect();
                (
                    &pool.axes[..],
                    pool.rows()
                        .filter(|row| row.iter().zip(&tests).all(|(&unit, test)| test(unit)))
                        .collect(),
                )
            }
            None => (&[][..], vec![&[][..]]),
        };
        Self {
            region,
            ruled,
            polytope,
            interior: Default::default(),
            pooled,
            rows,
        }
    }

    pub fn is_ruled(&self, axis: usize) -> bool {
        self.ruled.contains(&axis)
    }

    pub fn is_pooled(&self, axis: usize) -> bool {
        self.pooled.contains(&axis)
    }

    pub fn has_pool(&self) -> bool {
        !self.pooled.is_empty()
    }

    fn free_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.region.space().dimensions()).filter(|&axis| !self.is_pooled(axis))
    }

    /// How many points there are before the rules: infinity if a free axis is continuous.
    pub fn size(&self) -> f64 {
        let counts = self.free_axes().map(|axis| {
            self.region
                .count(axis)
                .map_or(f64::INFINITY, |count| count as f64)
        });
        if self.rows.is_empty() {
            0.0
        } else {
            counts.product::<f64>() * self.rows.len() as f64
        }
    }

    /// The points of a finite region, lazily. A continuous region yields none.
    pub fn cells(&self) -> impl Iterator<Item = Point> {
        let total = if self.size().is_finite() {
            self.size() as usize
        } else {
            0
        };
        let cell = move |index: usize| {
            let (mut point, mut rest) = (
                vec![0.0; self.region.space().dimensions()],
                (index / self.rows.len()) as u64,
            );
            for axis in self.free_axes() {
                let count = self.region.count(axis).unwrap_or(1);
                (point[axis], rest) = (self.region.level(axis, rest % count), rest / count);
            }
            self.with_row(&point, self.rows[index % self.rows.len()])
        };
        (0..total.min(MAX_SCANNED))
            .map(cell)
            .filter(|point| self.region.obeys(point))
    }

    fn with_row(&self, point: &[f64], row: &[f64]) -> Point {
        let mut point = point.to_vec();
        self.pooled
            .iter()
            .zip(row)
            .for_each(|(&axis, &unit)| point[axis] = unit);
        point
    }

    /// `point` with each of the `count` rows of the pool that are nearest to it, in no order.
    pub fn near_rows(&self, point: &[f64], count: usize) -> Vec<Point> {
        let axes: Vec<_> = self
            .pooled
            .iter()
            .map(|&axis| {
                (
                    point[axis],
                    self.region.space().parameter(axis).is_unordered(),
                )
            })
            .collect();
        let gap = |(&unit, &(own, is_unordered)): (&f64, &(f64, bool))| {
            if is_unordered {
                0.25 * f64::from(unit != own)
            } else {
                (unit - own).powi(2)
            }
        };
        let mut rows: Vec<(f64, &[f64])> = self
            .rows
            .iter()
            .map(|&row| (row.iter().zip(&axes).map(gap).sum(), row))
            .collect();
        if rows.len() > count {
            rows.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
        }
        rows.into_iter()
            .take(count)
            .map(|(_, row)| self.with_row(point, row))
            .collect()
    }

    pub fn random(&self, rng: &mut ChaCha8Rng) -> Option<Point> {
        let point: Point = (0..self.region.space().dimensions())
            .map(|axis| self.region.sample(axis, rng.random()))
            .collect();
        let row = if self.has_pool() {
            self.rows.get(rng.random_range(0..self.rows.len().max(1)))?
        } else {
            &self.rows[0]
        };
        self.evenly(&self.with_row(&point, row), 3, rng)
    }

    /// A valid point for one of a space-filling design.
    pub fn place(&self, point: &[f64], rng: &mut ChaCha8Rng) -> Option<Point> {
        self.evenly(&self.near_rows(point, 1).pop()?, 40, rng)
    }

    /// Projecting would crowd points onto the faces, so one that breaks a rule is drawn anew.
    fn evenly(&self, point: &[f64], sweeps: usize, rng: &mut ChaCha8Rng) -> Option<Point> {
        let point = self.snap(point);
        if self.ruled.is_empty() || self.region.obeys(&point) {
            return self.nearest(&point);
        }
        let mut values = self
            .interior
            .get_or_init(|| self.polytope.interior(&mut ChaCha8Rng::seed_from_u64(0)))
            .clone();
        self.polytope
            .wander(&mut values, sweeps * self.ruled.len(), rng);
        self.round(point, values)
    }

    fn snap(&self, point: &[f64]) -> Point {
        let mut snapped = self.region.snap(point);
        self.pooled
            .iter()
            .for_each(|&axis| snapped[axis] = point[axis]);
        snapped
    }

    /// A valid point near one whose pooled coordinates are a row already.
    pub fn nearest(&self, point: &[f64]) -> Option<Point> {
        let snapped = self.snap(point);
        if self.region.obeys(&snapped) {
            return Some(snapped);
        }
        let values = self
            .ruled
            .iter()
            .map(|&axis| self.region.relaxed(axis, point[axis]))
            .collect();
        self.round(snapped, values)
    }

    /// Rounds the ruled parameters one at a time, and lets the rest make up for each.
    fn round(&self, mut point: Point, mut values: Vec<f64>) -> Option<Point> {
        let (mut polytope, region) = (self.polytope.clone(), self.region);
        let number = |axis: usize, unit: f64| region.value(axis, unit).as_f64().unwrap_or(f64::NAN);
        for (position, &axis) in self
            .ruled
            .iter()
            .enumerate()
            .filter(|(_, axis)| self.is_pooled(**axis))
        {
            polytope.limits[position] = (number(axis, point[axis]), number(axis, point[axis]));
        }
        values = polytope.project(&values);
        for (position, &axis) in self
            .ruled
            .iter()
            .enumerate()
            .filter(|(_, axis)| !self.is_pooled(**axis))
        {
            let mut pin = |unit: f64| {
                polytope.limits[position] = (number(axis, unit), number(axis, unit));
                let projected = polytope.project(&values);
                let value = |axis: usize| {
                    self.ruled
                        .iter()
                        .position(|&ruled| ruled == axis)
                        .map(|at| projected[at])
                        .into()
                };
                region
                    .rules()
                    .iter()
                    .all(|rule| matches!(rule, Rule::Forbidden(_)) || rule.holds(value))
                    .then_some((unit, projected))
            };
            (point[axis], values) = region
                .roundings(axis, values[position])
                .into_iter()
                .find_map(&mut pin)?;
        }
        region.obeys(&point).then_some(point)
    }

    /// Whether there is any point at all.
    pub fn is_inhabited(&self) -> bool {
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        (0..300).any(|_| self.random(&mut rng).is_some()) || self.cells().next().is_some()
    }
}
