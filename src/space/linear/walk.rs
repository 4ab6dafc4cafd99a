//! A random walk over the valid values of a polytope, which in time is even on each variable's
//! own scale: logarithmic or not, in steps or in levels.
//!
//! A move follows a line that keeps every equality. One variable on it is redrawn from its own
//! scale, and the others follow if they land on valid values (Metropolis-Hastings).

use rand::seq::IndexedRandom;
use rand::{RngExt, rngs::ChaCha8Rng};

use super::Polytope;
use super::scale::Scale;

/// Below this share of the widths, a rate or a gap is binary rounding.
const NEGLIGIBLE: f64 = 1e-10;

/// How fast each variable changes, for those that do.
type Direction = Vec<(usize, f64)>;

struct Walk<'a> {
    polytope: &'a Polytope,
    scales: &'a [Scale],
    /// For each variable that is neither fixed nor solved for: how it moves, and the solved ones
    /// with it. Empty for the others.
    directions: Vec<Direction>,
    /// For each variable, the rows that name it and its factor there.
    mentions: Vec<Vec<(usize, f64)>>,
    /// Each row's sum at the current values.
    sums: Vec<f64>,
}

/// Moves valid `values`, `sweeps` times for each variable that can move.
pub fn walk(
    polytope: &Polytope,
    scales: &[Scale],
    values: &mut [f64],
    sweeps: usize,
    rng: &mut ChaCha8Rng,
) {
    let mut mentions = vec![Vec::new(); values.len()];
    for (index, row) in polytope.rows.iter().enumerate() {
        for &(variable, factor) in &row.terms {
            mentions[variable].push((index, factor));
        }
    }
    let mut walk = Walk {
        polytope,
        scales,
        directions: directions(polytope),
        mentions,
        sums: polytope.rows.iter().map(|row| row.sum(values)).collect(),
    };
    let movers: Vec<usize> = (0..values.len())
        .filter(|&variable| !walk.directions[variable].is_empty())
        .collect();
    for _ in 0..sweeps {
        for &mover in &movers {
            walk.step(&walk.directions[mover].clone(), values, rng);
            if let Some(exchange) = walk.exchange(mover, rng) {
                walk.step(&exchange, values, rng);
            }
        }
    }
}

/// Solves each equality for its finest variable, by Gauss-Jordan elimination.
fn directions(polytope: &Polytope) -> Vec<Direction> {
    let count = polytope.limits.len();
    let mut solved: Vec<(usize, Vec<f64>)> = Vec::new();
    let eliminate = |factors: &mut [f64], variable: usize, by: &[f64]| {
        let multiple = factors[variable];
        factors
            .iter_mut()
            .zip(by)
            .for_each(|(factor, by)| *factor -= multiple * by);
    };
    for row in polytope.rows.iter().filter(|row| row.is_equality()) {
        let mut factors = vec![0.0; count];
        for &(variable, factor) in row.terms.iter().filter(|term| !polytope.is_fixed(term.0)) {
            factors[variable] = factor;
        }
        for (variable, by) in &solved {
            eliminate(&mut factors, *variable, by);
        }
        let counts =
            |&variable: &usize| (factors[variable] * polytope.widths[variable]).abs() > NEGLIGIBLE;
        let Some(pivot) = (0..count).rfind(counts) else {
            continue;
        };
        let divisor = factors[pivot];
        factors.iter_mut().for_each(|factor| *factor /= divisor);
        for (_, earlier) in &mut solved {
            eliminate(earlier, pivot, &factors);
        }
        solved.push((pivot, factors));
    }
    let direction = |variable: usize| {
        if polytope.is_fixed(variable) || solved.iter().any(|(pivot, _)| *pivot == variable) {
            return Vec::new();
        }
        let followers = solved
            .iter()
            .map(|(pivot, factors)| (*pivot, -factors[variable]));
        pruned(
            polytope,
            [(variable, 1.0)].into_iter().chain(followers).collect(),
        )
    };
    (0..count).map(direction).collect()
}

/// A direction without the rates that only rounding has kept from being zero.
fn pruned(polytope: &Polytope, mut direction: Direction) -> Direction {
    let pace = |&(variable, rate): &(usize, f64)| (rate / polytope.widths[variable]).abs();
    let fastest = direction.iter().map(pace).fold(0.0, f64::max);
    direction.retain(|entry| pace(entry) > NEGLIGIBLE * fastest);
    direction
}

fn add(totals: &mut Vec<(usize, f64)>, index: usize, amount: f64) {
    match totals.binary_search_by_key(&index, |total| total.0) {
        Ok(place) => totals[place].1 += amount,
        Err(place) => totals.insert(place, (index, amount)),
    }
}

impl Walk<'_> {
    /// A direction in which `mover` trades with another variable of one of its rows. Single moves
    /// would crawl along a thin slab, and in a mixture would all go through one ingredient.
    fn exchange(&self, mover: usize, rng: &mut ChaCha8Rng) -> Option<Direction> {
        let row = &self.polytope.rows[self.mentions[mover].choose(rng)?.0];
        let partner = row.terms.choose(rng)?.0;
        let (own, theirs) = (&self.directions[mover], &self.directions[partner]);
        if partner == mover || theirs.is_empty() {
            return None;
        }
        // An equality holds along both, so what stays put there is the variable that it is solved for.
        let held = match row.is_equality() {
            true => &[(own.get(1)?.0, 1.0)][..],
            false => &row.terms[..],
        };
        let rate = |direction: &Direction| -> f64 {
            let factor = |variable| {
                held.iter()
                    .find(|term| term.0 == variable)
                    .map_or(0.0, |term| term.1)
            };
            direction
                .iter()
                .map(|&(variable, rate)| rate * factor(variable))
                .sum()
        };
        let ratio = Some(-rate(own) / rate(theirs)).filter(|ratio| ratio.is_normal())?;
        let mut direction = Vec::new();
        own.iter()
            .for_each(|&(variable, rate)| add(&mut direction, variable, rate));
        theirs
            .iter()
            .for_each(|&(variable, rate)| add(&mut direction, variable, ratio * rate));
        Some(pruned(self.polytope, direction))
    }

    /// How fast the sum of each inequality changes, for those that do.
    fn row_rates(&self, direction: &Direction) -> Vec<(usize, f64)> {
        let mut rates = Vec::new();
        let mut largest: f64 = 0.0;
        for &(variable, rate) in direction {
            for &(row, factor) in &self.mentions[variable] {
                add(&mut rates, row, rate * factor);
                largest = largest.max((rate * factor).abs());
            }
        }
        rates.retain(|&(row, rate)| {
            !self.polytope.rows[row].is_equality() && rate.abs() > NEGLIGIBLE * largest
        });
        rates
    }

    /// How far back and ahead the values can go along a direction.
    fn chord(
        &self,
        direction: &Direction,
        row_rates: &[(usize, f64)],
        values: &[f64],
    ) -> (f64, f64) {
        let walls = direction
            .iter()
            .map(|&(variable, rate)| (values[variable], rate, self.polytope.limits[variable]));
        let rules = row_rates.iter().map(|&(index, rate)| {
            let row = &self.polytope.rows[index];
            (self.sums[index], rate, (row.lower, row.upper))
        });
        let mut back = f64::NEG_INFINITY;
        let mut ahead = f64::INFINITY;
        for (at, rate, (lower, upper)) in walls.chain(rules) {
            let (a, b) = ((lower - at) / rate, (upper - at) / rate);
            back = back.max(a.min(b));
            ahead = ahead.min(a.max(b));
        }
        (back.min(0.0), ahead.max(0.0))
    }

    /// Tries one move. `None` if it was turned down.
    fn step(
        &mut self,
        direction: &Direction,
        values: &mut [f64],
        rng: &mut ChaCha8Rng,
    ) -> Option<()> {
        let row_rates = self.row_rates(direction);
        let (back, ahead) = self.chord(direction, &row_rates, values);
        let &(leader, pace) = direction.choose(rng)?;
        let scale = &self.scales[leader];
        let [a, b] = [back, ahead].map(|distance| values[leader] + distance * pace);
        let margin = if scale.is_continuous() {
            0.0
        } else {
            self.blur(leader)
        };
        let drawn = scale.draw(
            scale.inward(a.min(b) - margin, a.max(b) + margin)?,
            rng.random(),
        );
        let distance = (drawn - values[leader]) / pace;

        let mut odds = 1.0;
        let mut moved = vec![(leader, drawn)];
        for &(follower, rate) in direction.iter().filter(|entry| entry.0 != leader) {
            let scale = &self.scales[follower];
            let wanted = values[follower] + distance * rate;
            let valid = self.polytope.clamp(follower, scale.nearest(wanted));
            if (valid - wanted).abs() > self.blur(follower) {
                return None;
            }
            odds *= scale.odds(valid, values[follower]);
            moved.push((follower, valid));
        }
        if odds < 1.0 && rng.random::<f64>() >= odds {
            return None;
        }
        for (variable, value) in moved {
            values[variable] = value;
        }
        for (row, rate) in row_rates {
            self.sums[row] += distance * rate;
        }
        Some(())
    }

    /// How far binary rounding may have moved a variable.
    fn blur(&self, variable: usize) -> f64 {
        let (lower, upper) = self.polytope.limits[variable];
        1e-13 * lower.abs().max(upper.abs())
    }
}
