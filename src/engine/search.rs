//! The one candidate search. A strategy chooses a region and a score; this finds the best point
//! there that meets the steps, the rules and the pool, and has not been tried.

use std::collections::HashSet;
use std::ops::Add;

use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::optimize::{Variable, minimize};
use super::random::Generator;
use super::simd::update;
use crate::space::{Feasible, Point, Region};

/// A region of at most this many points is scored whole.
const ENUMERATED: f64 = 2048.0;
/// How many candidates are drawn across the region, and how many near the anchors.
const CANDIDATES: usize = 128;
/// How many of each kind are then climbed from.
const STARTS: usize = 2;
/// How many points of a design, and then random ones, are tried before the cells are gone through.
const STREAMED: usize = 64;
const DRAWN: usize = 256;
/// Fixed, so that the arithmetic is the same on any number of threads.
const CHUNK: usize = 64;

/// Higher is better.
pub trait Score: Sync {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        points.iter().map(|point| self.gradient(point).0).collect()
    }
    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>);
}

/// A log score, plus the log of each factor.
pub struct Sum<'a, 'f> {
    score: &'a dyn Score,
    factors: &'a [Box<dyn Score + 'f>],
}

impl<'a, 'f> Sum<'a, 'f> {
    pub fn new(score: &'a dyn Score, factors: &'a [Box<dyn Score + 'f>]) -> Self {
        Self { score, factors }
    }
}

impl Score for Sum<'_, '_> {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let mut totals = self.score.values(points);
        for factor in self.factors {
            update(&mut totals, &factor.values(points), Add::add);
        }
        totals
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let (mut total, mut gradient) = self.score.gradient(point);
        for factor in self.factors {
            let (value, slopes) = factor.gradient(point);
            total += value;
            update(&mut gradient, &slopes, Add::add);
        }
        (total, gradient)
    }
}

#[derive(Default)]
pub struct Taken(HashSet<Vec<u64>>);

impl Taken {
    fn key(point: &[f64]) -> Vec<u64> {
        point.iter().map(|unit| (unit + 0.0).to_bits()).collect()
    }

    pub fn insert(&mut self, point: &[f64]) {
        self.0.insert(Self::key(point));
    }

    fn contains(&self, point: &[f64]) -> bool {
        self.0.contains(&Self::key(point))
    }
}

type Scored = (Point, f64);

pub struct Search<'a> {
    region: &'a Region,
    feasible: Feasible<'a>,
    taken: &'a Taken,
}

impl<'a> Search<'a> {
    pub fn new(region: &'a Region, taken: &'a Taken) -> Self {
        Self {
            region,
            feasible: Feasible::new(region),
            taken,
        }
    }

    /// The first untried point that comes of a stream, or else any. `None` means that the region is exhausted.
    pub fn first(&self, stream: impl Iterator<Item = Point>, rng: &mut Generator) -> Option<Point> {
        let mut placed = stream
            .take(STREAMED)
            .filter_map(|point| self.feasible.place(&point, rng));
        let placed = placed.find(|point| !self.taken.contains(point));
        self.first_of(placed, rng)
    }

    /// The same for points that are valid already.
    pub fn first_of(
        &self,
        points: impl IntoIterator<Item = Point>,
        rng: &mut Generator,
    ) -> Option<Point> {
        let drawn = (0..DRAWN).filter_map(|_| self.feasible.random(rng));
        let mut all = points.into_iter().chain(drawn).chain(self.feasible.cells());
        all.find(|point| !self.taken.contains(point))
    }

    pub fn maximize(
        &self,
        score: &dyn Score,
        anchors: &[Point],
        rng: &mut Generator,
    ) -> Option<Scored> {
        if self.feasible.size() <= ENUMERATED {
            return self
                .ranked(score, self.feasible.cells().collect())
                .into_iter()
                .next();
        }
        // No gradient leads through a pool, so more of it is sampled.
        let count = CANDIDATES * if self.feasible.has_pool() { 16 } else { 1 };
        let spread: Vec<Point> = (0..count)
            .filter_map(|_| self.feasible.candidate(rng))
            .collect();
        let near: Vec<Point> = match anchors.first() {
            None => Vec::new(),
            Some(best) if self.feasible.has_pool() => self
                .feasible
                .near_rows(best, count / 4)
                .iter()
                .filter_map(|row| self.feasible.nearest(row))
                .collect(),
            Some(_) => {
                let near_anchor = |_| {
                    let anchor =
                        &anchors[(rng.random::<f64>().powi(3) * anchors.len() as f64) as usize];
                    self.perturbed(anchor, rng)
                };
                (0..count).filter_map(near_anchor).collect()
            }
        };
        let mut starts: Vec<Scored> = Vec::new();
        for candidates in [spread, near] {
            starts.extend(self.ranked(score, candidates).into_iter().take(STARTS));
        }
        if starts.is_empty() {
            starts = self.ranked(
                score,
                self.first(std::iter::empty(), rng).into_iter().collect(),
            );
        }
        let climbed: Vec<Scored> = starts
            .into_par_iter()
            .map(|start| self.climb(score, start))
            .collect();
        climbed.into_iter().reduce(better)
    }

    /// Moves a random share of the parameters by a random scale, and redraws some choices.
    pub fn perturbed(&self, anchor: &[f64], rng: &mut Generator) -> Option<Point> {
        let active: Vec<usize> = self.region.space().active_axes(anchor).collect();
        let share = rng.random::<f64>().min(20.0 / active.len() as f64);
        let forced = active[rng.random_range(0..active.len())];
        let scale = rng.random_range(0.01_f64.ln()..0.3_f64.ln()).exp();
        let mut point = anchor.to_vec();
        for axis in self.region.space().axes() {
            // If a new level brings it to life, any of its values is as near as another.
            if !active.contains(&axis) {
                point[axis] = self.region.sample(axis, rng.random());
                continue;
            }
            let is_coarse =
                self.is_unordered(axis) || self.region.count(axis).is_some_and(|count| count <= 8);
            if axis == forced || rng.random::<f64>() < if is_coarse { 0.4 * share } else { share } {
                let moved = point[axis] + scale * rng.sample::<f64, _>(StandardNormal);
                point[axis] = if is_coarse {
                    self.region.sample(axis, rng.random())
                } else {
                    moved
                };
            }
        }
        self.feasible.project(&point)
    }

    fn is_unordered(&self, axis: usize) -> bool {
        self.region.space().parameter(axis).is_unordered()
    }

    /// The untried candidates, best first.
    fn ranked(&self, score: &dyn Score, mut candidates: Vec<Point>) -> Vec<Scored> {
        candidates.retain(|point| !self.taken.contains(point));
        let values: Vec<f64> = candidates
            .par_chunks(CHUNK)
            .flat_map_iter(|chunk| score.values(chunk))
            .collect();
        let mut scored: Vec<Scored> = candidates
            .into_iter()
            .zip(values.into_iter().map(|value| value.max(f64::MIN)))
            .collect();
        scored.sort_by(|a, b| b.1.total_cmp(&a.1));
        scored.dedup_by(|a, b| a.0 == b.0);
        scored
    }

    /// Alternates gradient ascent with changes of one discrete parameter. Only the first ascent
    /// relaxes the steps, and every point that is compared is a valid one.
    fn climb(&self, score: &dyn Score, mut best: Scored) -> Scored {
        for round in 0..6 {
            best = self.slide(score, best);
            let is_free = |&axis: &usize| match self.region.count(axis) {
                _ if self.feasible.is_ruled(axis) || self.feasible.is_pooled(axis) => false,
                None => true,
                Some(count) => round == 0 && count > 4 && !self.is_unordered(axis),
            };
            let free: Vec<usize> = self
                .region
                .space()
                .active_axes(&best.0)
                .filter(is_free)
                .collect();
            let top = self
                .ascend(score, &best.0, &free)
                .unwrap_or_else(|| best.0.clone());
            best = self
                .ranked(score, vec![top.clone()])
                .into_iter()
                .fold(best, better);
            match self.ranked(score, self.neighbours(&top)).into_iter().next() {
                Some(neighbour) if neighbour.1 > best.1 + 1e-3 => best = neighbour,
                _ if round == 0 && free.iter().any(|&axis| self.region.count(axis).is_some()) => {}
                _ => break,
            }
        }
        best
    }

    /// Projected gradient ascent on the parameters that rules tie together, trying several step lengths at once.
    fn slide(&self, score: &dyn Score, mut best: Scored) -> Scored {
        let tied: Vec<usize> = self
            .region
            .space()
            .active_axes(&best.0)
            .filter(|&axis| self.feasible.is_ruled(axis) && !self.feasible.is_pooled(axis))
            .collect();
        for _ in 0..if tied.is_empty() { 0 } else { 10 } {
            let gradient = score.gradient(&best.0).1;
            let steepest = tied
                .iter()
                .map(|&axis| gradient[axis].abs())
                .fold(1e-12, f64::max);
            let step = |length: f64| {
                let mut point = best.0.clone();
                tied.iter()
                    .for_each(|&axis| point[axis] += length * gradient[axis] / steepest);
                self.feasible.nearest(&point)
            };
            match self
                .ranked(
                    score,
                    [1.0, 0.3, 0.1, 0.03, 0.01, 0.003]
                        .into_iter()
                        .filter_map(step)
                        .collect(),
                )
                .into_iter()
                .next()
            {
                Some(next) if next.1 > best.1 + 1e-3 => best = next,
                _ => break,
            }
        }
        best
    }

    fn ascend(&self, score: &dyn Score, start: &[f64], free: &[usize]) -> Option<Point> {
        free.first()?;
        let place = |values: &[f64]| {
            let mut point = start.to_vec();
            free.iter()
                .zip(values)
                .for_each(|(&axis, &value)| point[axis] = value);
            point
        };
        let cost = |values: &[f64]| {
            let (value, gradient) = score.gradient(&place(values));
            (-value, free.iter().map(|&axis| -gradient[axis]).collect())
        };
        let variable = |&axis: &usize| {
            let (lower, upper) = self.region.limits(axis);
            Variable {
                lower,
                upper,
                scale: 0.05,
            }
        };
        let variables: Vec<Variable> = free.iter().map(variable).collect();
        let from: Vec<f64> = free.iter().map(|&axis| start[axis]).collect();
        self.feasible
            .nearest(&place(&minimize(&cost, &from, &variables, 24, 5e-3).0))
    }

    /// The points that differ in one discrete parameter: any other level of a short list, else a near one.
    fn neighbours(&self, point: &[f64]) -> Vec<Point> {
        let mut neighbours = if self.feasible.has_pool() {
            self.feasible.near_rows(point, 2 * CANDIDATES)
        } else {
            Vec::new()
        };
        for (axis, count) in self
            .region
            .space()
            .active_axes(point)
            .filter(|&axis| !self.feasible.is_pooled(axis))
            .filter_map(|axis| Some((axis, self.region.count(axis)?)))
        {
            let current = self.region.index(axis, point[axis]);
            let reach = if self.is_unordered(axis) {
                128
            } else if count <= 4 {
                3
            } else {
                1
            };
            for index in (current.saturating_sub(reach)..count.min(current + reach + 1))
                .filter(|&index| index != current)
            {
                let mut neighbour = point.to_vec();
                neighbour[axis] = self.region.level(axis, index);
                neighbours.push(neighbour);
            }
        }
        // A new level may bring other parameters to life, whose coordinates are not valid yet.
        let space = self.region.space();
        let is_flat = !space.axes().any(|axis| space.is_conditional(axis));
        let valid = |point: Point| match is_flat && self.region.obeys(&point) {
            true => Some(point),
            false => self.feasible.nearest(&point),
        };
        neighbours.into_iter().filter_map(valid).collect()
    }
}

fn better(first: Scored, second: Scored) -> Scored {
    if second.1 > first.1 { second } else { first }
}
