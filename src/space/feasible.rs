//! The points of a region that also meet its rules and come from its pool.

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};

use super::linear::System;
use super::{AT_REST, Point, Region};

/// How many cells are looked through for one that meets the rules.
const MAX_SCANNED: usize = 2_000_000;
/// How often each ruled parameter is redrawn, for a point that will be run and for a mere
/// candidate. A sum of ten is even after about five sweeps, and a chain of ten after thirty.
const THOROUGH: usize = 40;
const ROUGH: usize = 6;
/// The draws and the cells that may be spent on finding any point, times the rules' terms. Both
/// come to about a second.
const DRAW_EFFORT: usize = 30_000;
const SCAN_EFFORT: usize = 30_000_000;
/// Unlike levels count as half a width apart when the nearest rows are looked for.
const LEVEL_GAP: f64 = 0.5;

pub struct Feasible<'a> {
    region: &'a Region,
    system: System<'a>,
    /// The pool's axes, and its rows within the region. Without a pool, one empty row.
    pooled: &'a [usize],
    rows: Vec<&'a [f64]>,
    /// The other axes, less those that the bounds leave inactive everywhere.
    free: Vec<usize>,
}

impl<'a> Feasible<'a> {
    pub fn new(region: &'a Region) -> Self {
        let pooled = region.pool().map_or(&[][..], |pool| &pool.axes);
        let is_free = |axis: &usize| !pooled.contains(axis) && region.may_be_active(*axis);
        Self {
            region,
            system: System::new(region),
            pooled,
            rows: rows_within(region),
            free: region.space().axes().filter(is_free).collect(),
        }
    }

    pub fn is_ruled(&self, axis: usize) -> bool {
        self.system.has(axis)
    }

    pub fn is_pooled(&self, axis: usize) -> bool {
        self.pooled.contains(&axis)
    }

    pub fn has_pool(&self) -> bool {
        !self.pooled.is_empty()
    }

    /// At most how many points there are: infinity if a free axis is continuous.
    pub fn size(&self) -> f64 {
        if self.rows.is_empty() {
            return 0.0;
        }
        let count = |&axis: &usize| {
            self.region
                .count(axis)
                .map_or(f64::INFINITY, |count| count as f64)
        };
        self.free.iter().map(count).product::<f64>() * self.rows.len() as f64
    }

    /// The points of a finite region, lazily. A continuous region yields none.
    pub fn cells(&self) -> impl Iterator<Item = Point> {
        self.scan(MAX_SCANNED)
    }

    fn scan(&self, limit: usize) -> impl Iterator<Item = Point> {
        let total = if self.size().is_finite() {
            self.size() as usize
        } else {
            0
        };
        let cells = (0..total.min(limit)).filter_map(|index| self.cell(index));
        cells.filter(|point| self.region.obeys(point))
    }

    /// `None` for a cell that differs from an earlier one in inactive parameters alone.
    fn cell(&self, index: usize) -> Option<Point> {
        let space = self.region.space();
        let mut point = self.with_row(
            &vec![AT_REST; space.dimensions()],
            self.rows[index % self.rows.len()],
        );
        let mut rest = (index / self.rows.len()) as u64;
        let mut varied = Vec::new();
        for &axis in &self.free {
            let count = self.region.count(axis)?;
            point[axis] = self.region.level(axis, rest % count);
            if space.is_conditional(axis) && !rest.is_multiple_of(count) {
                varied.push(axis);
            }
            rest /= count;
        }
        if varied.iter().any(|&axis| !space.is_active(axis, &point)) {
            return None;
        }
        space.settle(&mut point);
        Some(point)
    }

    fn with_row(&self, point: &[f64], row: &[f64]) -> Point {
        let mut point = point.to_vec();
        for (&axis, &unit) in self.pooled.iter().zip(row) {
            point[axis] = unit;
        }
        point
    }

    /// `point` with each of the `count` rows of the pool that are nearest to it, in no order.
    pub fn near_rows(&self, point: &[f64], count: usize) -> Vec<Point> {
        let space = self.region.space();
        let axes: Vec<(f64, bool)> = self
            .pooled
            .iter()
            .map(|&axis| (point[axis], space.parameter(axis).is_unordered()))
            .collect();
        let square = |(&unit, &(own, is_unordered)): (&f64, &(f64, bool))| {
            let gap = if is_unordered {
                LEVEL_GAP * f64::from(unit != own)
            } else {
                unit - own
            };
            gap * gap
        };
        let mut rows: Vec<(f64, &[f64])> = self
            .rows
            .iter()
            .map(|&row| (row.iter().zip(&axes).map(square).sum(), row))
            .collect();
        if rows.len() > count {
            rows.select_nth_unstable_by(count, |a, b| a.0.total_cmp(&b.0));
        }
        rows.into_iter()
            .take(count)
            .map(|(_, row)| self.with_row(point, row))
            .collect()
    }

    /// An evenly drawn point. A draw may fail although there are points.
    pub fn random(&self, rng: &mut ChaCha8Rng) -> Option<Point> {
        self.draw(THOROUGH, rng)
    }

    /// The same, drawn more quickly and less evenly.
    pub fn candidate(&self, rng: &mut ChaCha8Rng) -> Option<Point> {
        self.draw(ROUGH, rng)
    }

    fn draw(&self, sweeps: usize, rng: &mut ChaCha8Rng) -> Option<Point> {
        let axes = self.region.space().axes();
        let point: Point = axes
            .map(|axis| self.region.sample(axis, rng.random()))
            .collect();
        let index = if self.has_pool() {
            rng.random_range(0..self.rows.len().max(1))
        } else {
            0
        };
        self.evenly(&self.with_row(&point, self.rows.get(index)?), sweeps, rng)
    }

    /// A valid point for one of a space-filling design.
    pub fn place(&self, point: &[f64], rng: &mut ChaCha8Rng) -> Option<Point> {
        self.evenly(&self.near_rows(point, 1).pop()?, THOROUGH, rng)
    }

    /// Projecting would crowd points onto the faces, so one that breaks a rule is drawn anew.
    fn evenly(&self, point: &[f64], sweeps: usize, rng: &mut ChaCha8Rng) -> Option<Point> {
        let point = self.region.snap_except(point, self.pooled);
        // With a switch off, its amount has one value alone, which no free draw would hit.
        if !self.system.has_switches() && self.region.obeys(&point) {
            return Some(point);
        }
        let point = self.system.redraw(point, sweeps, rng)?;
        self.region.obeys(&point).then_some(point)
    }

    /// A valid point near one whose pooled coordinates are a row already.
    pub fn nearest(&self, point: &[f64]) -> Option<Point> {
        let snapped = self.region.snap_except(point, self.pooled);
        if self.region.obeys(&snapped) {
            return Some(snapped);
        }
        let point = self.system.nearest(point, snapped)?;
        self.region.obeys(&point).then_some(point)
    }

    /// A valid point near any.
    pub fn project(&self, point: &[f64]) -> Option<Point> {
        self.nearest(&self.near_rows(point, 1).pop()?)
    }

    /// Whether any point can be found, with an effort that is bounded however many rules there are.
    pub fn is_inhabited(&self) -> bool {
        let terms = self
            .region
            .rules()
            .iter()
            .flat_map(|rule| rule.axes())
            .count();
        let work = terms + self.region.space().dimensions();
        let mut rng = ChaCha8Rng::seed_from_u64(0);
        let draws = (DRAW_EFFORT / work).clamp(3, 1000);
        !self.system.is_contradictory()
            && ((0..draws).any(|_| self.draw(0, &mut rng).is_some())
                || self.scan(SCAN_EFFORT / work).next().is_some())
    }
}

fn rows_within(region: &Region) -> Vec<&[f64]> {
    let Some(pool) = region.pool() else {
        return vec![&[]];
    };
    let space = region.space();
    let tests: Vec<_> = pool
        .axes
        .iter()
        .map(|&axis| region.extent(axis).test())
        .collect();
    let mut point = vec![AT_REST; space.dimensions()];
    let is_within = |row: &&[f64]| {
        for (&axis, &unit) in pool.axes.iter().zip(*row) {
            point[axis] = unit;
        }
        let mut tests = pool.axes.iter().zip(&tests);
        tests.all(|(&axis, test)| test(point[axis]) || !space.is_active(axis, &point))
    };
    pool.rows().filter(is_within).collect()
}
