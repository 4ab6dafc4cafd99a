//! The linear rules within a box, without steps: the nearest point, and an even random one.
//!
//! Coordinates are in user units. Distances are measured in `widths`, so that units do not matter.

use rand::{RngExt, rngs::ChaCha8Rng};
use rand_distr::StandardNormal;

#[derive(Clone)]
pub struct Polytope {
    pub limits: Vec<(f64, f64)>,
    pub widths: Vec<f64>,
    /// Each rule's coefficients, and the limits of their sum.
    pub rows: Vec<(Vec<f64>, f64, f64)>,
}

fn dot(left: &[f64], right: &[f64]) -> f64 {
    left.iter()
        .zip(right)
        .map(|(left, right)| left * right)
        .sum()
}

impl Polytope {
    /// Coordinate ascent on the dual (Hildreth's method). If the polytope is empty, the result breaks a rule.
    pub fn project(&self, target: &[f64]) -> Vec<f64> {
        let clamped = |free: &[f64]| -> Vec<f64> {
            free.iter()
                .zip(&self.limits)
                .map(|(x, limit)| x.clamp(limit.0, limit.1))
                .collect()
        };
        let (mut free, mut multipliers) = (target.to_vec(), vec![0.0; self.rows.len()]);
        for _ in 0..200 {
            let mut is_settled = true;
            for ((factors, lower, upper), multiplier) in self.rows.iter().zip(&mut multipliers) {
                let pulls: Vec<f64> = factors
                    .iter()
                    .zip(&self.widths)
                    .map(|(factor, width)| factor * width * width)
                    .collect();
                free.iter_mut()
                    .zip(&pulls)
                    .for_each(|(x, pull)| *x -= *multiplier * pull);
                let sum = dot(factors, &clamped(&free));
                let next = self.multiplier(&free, factors, &pulls, sum.clamp(*lower, *upper) - sum);
                free.iter_mut()
                    .zip(&pulls)
                    .for_each(|(x, pull)| *x += next * pull);
                is_settled &= (next - std::mem::replace(multiplier, next)).abs()
                    * dot(factors, &pulls).sqrt()
                    < 1e-13;
            }
            if is_settled || self.rows.len() == 1 {
                break;
            }
        }
        clamped(&free)
    }

    /// How far to move along `pulls` for the clamped sum to change by `needed`. The sum is
    /// piecewise linear in that, with a kink wherever a coordinate meets a limit.
    fn multiplier(&self, free: &[f64], factors: &[f64], pulls: &[f64], needed: f64) -> f64 {
        let mut kinks = Vec::new();
        for (axis, &(lower, upper)) in self
            .limits
            .iter()
            .enumerate()
            .filter(|(axis, _)| pulls[*axis] != 0.0 && needed != 0.0)
        {
            let [a, b] = [lower, upper]
                .map(|limit| ((limit - free[axis]) / pulls[axis] * needed.signum()).max(0.0));
            kinks.extend([
                (a.min(b), factors[axis] * pulls[axis]),
                (a.max(b), -factors[axis] * pulls[axis]),
            ]);
        }
        kinks.sort_by(|a, b| a.0.total_cmp(&b.0));
        let (mut at, mut left, mut slope) = (0.0, needed.abs(), 0.0);
        for (next, change) in kinks {
            if slope * (next - at) >= left {
                return (at + left / slope) * needed.signum();
            }
            (left, at, slope) = (left - slope * (next - at), next, slope + change);
        }
        at * needed.signum()
    }

    /// A point away from the faces: the mean of some projections.
    pub fn interior(&self, rng: &mut ChaCha8Rng) -> Vec<f64> {
        let mut mean = vec![0.0; self.limits.len()];
        let count = 8 + mean.len();
        for round in 0..count {
            // Each coordinate is once at its top, so that none is left on its lower face.
            let draw = |(axis, limit): (usize, &(f64, f64))| {
                limit.0 + (limit.1 - limit.0) * if axis == round { 2.0 } else { rng.random() }
            };
            let target: Vec<f64> = self.limits.iter().enumerate().map(draw).collect();
            mean.iter_mut()
                .zip(self.project(&target))
                .for_each(|(mean, x)| *mean += x / count as f64);
        }
        mean
    }

    /// Hit and run: each step goes to a uniform point on a random chord, which in time is uniform overall.
    pub fn wander(&self, point: &mut [f64], steps: usize, rng: &mut ChaCha8Rng) {
        let spans: Vec<f64> = self.limits.iter().map(|limit| limit.1 - limit.0).collect();
        let reject = |vector: &mut Vec<f64>, normals: &[Vec<f64>]| {
            for normal in normals {
                let along = dot(vector, normal);
                vector
                    .iter_mut()
                    .zip(normal)
                    .for_each(|(x, normal)| *x -= along * normal);
            }
        };
        let mut normals: Vec<Vec<f64>> = Vec::new();
        for (factors, ..) in self.rows.iter().filter(|row| row.1 == row.2) {
            let mut normal: Vec<f64> = factors
                .iter()
                .zip(&spans)
                .map(|(factor, span)| factor * span)
                .collect();
            let size = dot(&normal, &normal).sqrt();
            reject(&mut normal, &normals);
            let rest = dot(&normal, &normal).sqrt();
            normals.extend((rest > 1e-9 * size).then(|| normal.iter().map(|x| x / rest).collect()));
        }
        for _ in 0..steps {
            let mut direction: Vec<f64> =
                spans.iter().map(|_| rng.sample(StandardNormal)).collect();
            reject(&mut direction, &normals);
            direction
                .iter_mut()
                .zip(&spans)
                .for_each(|(x, span)| *x *= if x.abs() < 1e-9 { 0.0 } else { *span });
            let walls = self
                .limits
                .iter()
                .enumerate()
                .map(|(axis, limit)| (point[axis], direction[axis], limit.0, limit.1));
            let rules = self
                .rows
                .iter()
                .filter(|row| row.1 != row.2)
                .map(|row| (dot(&row.0, point), dot(&row.0, &direction), row.1, row.2));
            let (mut back, mut ahead) = (f64::NEG_INFINITY, f64::INFINITY);
            for (at, rate, lower, upper) in walls.chain(rules).filter(|wall| wall.1 != 0.0) {
                let (a, b) = ((lower - at) / rate, (upper - at) / rate);
                (back, ahead) = (back.max(a.min(b)), ahead.min(a.max(b)));
            }
            if back < ahead && (ahead - back).is_finite() {
                let step = back + (ahead - back) * rng.random::<f64>();
                point
                    .iter_mut()
                    .zip(&direction)
                    .for_each(|(x, direction)| *x += step * direction);
            }
        }
    }
}
