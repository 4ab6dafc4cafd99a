//! Narrows each variable to what the rules leave of it, given the limits of the others.

use super::{Polytope, Row, System};
use crate::space::rules::TOLERANCE;

/// Each round carries a limit across at least one more rule. Most systems settle in three.
const ROUNDS: usize = 20;
/// A limit that moves by less than this share of its width is not worth another round.
const NOTABLE: f64 = 1e-3;

impl System<'_> {
    /// Returns whether anything is left. Nothing valid is ever cut away.
    pub(super) fn tighten(&self, polytope: &mut Polytope) -> bool {
        let rows = polytope.rows.clone();
        for _ in 0..ROUNDS {
            let mut has_changed = false;
            for row in rows.iter() {
                match self.tighten_by(row, &mut polytope.limits) {
                    Some(is_notable) => has_changed |= is_notable,
                    None => return false,
                }
            }
            if !has_changed {
                break;
            }
        }
        true
    }

    /// Whether a limit has moved notably, or `None` if the row cannot be met.
    fn tighten_by(&self, row: &Row, limits: &mut [(f64, f64)]) -> Option<bool> {
        let mut least = 0.0;
        let mut most = 0.0;
        let mut slack = 0.0;
        for &(variable, factor) in &row.terms {
            let (lower, upper) = limits[variable];
            let (a, b) = (factor * lower, factor * upper);
            least += a.min(b);
            most += a.max(b);
            // Half of what a rule tolerates, so that what passes here passes there.
            let is_exact = !self.scales[variable].is_continuous()
                && lower.fract() == 0.0
                && upper.fract() == 0.0;
            slack += a.abs().max(b.abs())
                * if is_exact {
                    f64::EPSILON
                } else {
                    TOLERANCE / 2.0
                };
        }
        let (room_above, room_below) = (row.upper - least, most - row.lower);
        if room_above.min(room_below) < -slack {
            return None;
        }

        let mut is_notable = false;
        for &(variable, factor) in &row.terms {
            let (lower, upper) = limits[variable];
            let (rise, fall) = if factor > 0.0 {
                (room_above, room_below)
            } else {
                (room_below, room_above)
            };
            if rise.min(fall) >= (upper - lower) * factor.abs() || lower == upper {
                continue;
            }
            let scale = &self.scales[variable];
            let margin = if scale.is_continuous() { 0.0 } else { slack };
            let from = (upper - (fall + margin).max(0.0) / factor.abs()).max(lower);
            let to = (lower + (rise + margin).max(0.0) / factor.abs()).min(upper);
            let narrowed = match scale.is_continuous() {
                // They cross by rounding alone, since the row can be met.
                true => (from.min(to), to),
                false => scale.inward(from, to)?,
            };
            is_notable |= narrowed.1 - narrowed.0 < (1.0 - NOTABLE) * (upper - lower);
            limits[variable] = narrowed;
        }
        Some(is_notable)
    }
}
