//! The linear rules of a region as one system: the nearest valid point, and an evenly drawn one.
//!
//! Its variables are the parameters that those rules name, coarsest first. The pool's row and the
//! branch of a conditional space are chosen beforehand, and it works within them.

mod polytope;
mod scale;
mod switches;
mod tighten;
mod walk;

use std::collections::HashMap;
use std::sync::OnceLock;

use rand::{RngExt, rngs::ChaCha8Rng};

pub(super) use polytope::{Polytope, Row};
use scale::Scale;

use super::rules::Linear;
use super::{Point, Region, Rule};

/// Violations, as a share of the widths: what a projection leaves when it has settled, and the
/// most at which it is still worth following.
const MET: f64 = 1e-11;
const NEARLY_MET: f64 = 1e-4;

pub(super) struct System<'a> {
    region: &'a Region,
    /// Each variable's axis, and its scale.
    axes: Vec<usize>,
    scales: Vec<Scale>,
    /// The variables that the pool or a condition decides, and the system never moves.
    decided: Vec<usize>,
    /// With every parameter active. `None` if nothing meets the rules then.
    whole: Option<Polytope>,
    is_conditional: bool,
    switches: OnceLock<Vec<usize>>,
}

impl<'a> System<'a> {
    pub fn new(region: &'a Region) -> Self {
        let space = region.space();
        let linear_rules = || region.rules().iter().filter(|rule| rule.linear().is_some());
        let mut axes: Vec<usize> = linear_rules().flat_map(Rule::axes).collect();
        axes.sort_unstable();
        axes.dedup();
        axes.sort_by_key(|&axis| region.count(axis).unwrap_or(u64::MAX));

        let is_decided = |&variable: &usize| {
            let axis = axes[variable];
            region.pool().is_some_and(|pool| pool.axes.contains(&axis))
                || space
                    .axes()
                    .any(|child| space.parents(child).any(|parent| parent == axis))
        };
        let mut system = Self {
            region,
            scales: axes
                .iter()
                .map(|&axis| Scale::new(region.extent(axis)))
                .collect(),
            decided: (0..axes.len()).filter(is_decided).collect(),
            is_conditional: axes.iter().any(|&axis| space.is_conditional(axis)),
            axes,
            whole: None,
            switches: OnceLock::new(),
        };
        system.whole = system.polytope(|_| true);
        system
    }

    pub fn has(&self, axis: usize) -> bool {
        self.axes.contains(&axis)
    }

    /// Whether the rules plainly leave no point. They may leave none without being plain about it.
    pub fn is_contradictory(&self) -> bool {
        self.whole.is_none() && !self.is_conditional
    }

    /// The rules that apply where these axes are active, within the limits that they imply.
    fn polytope(&self, is_active: impl Fn(usize) -> bool) -> Option<Polytope> {
        let mut variables = vec![0; self.region.space().dimensions()];
        for (variable, &axis) in self.axes.iter().enumerate() {
            variables[axis] = variable;
        }
        let linears = self.region.rules().iter().filter_map(Rule::linear);
        let applying = linears.filter(|linear| linear.applies(&is_active));
        let rows =
            merged(applying.map(|linear: &Linear| Row::new(linear, |axis| variables[axis])))?;

        let span = |(&axis, scale): (&usize, &Scale)| {
            if is_active(axis) {
                scale.span()
            } else {
                (0.0, 0.0)
            }
        };
        let mut loose = Polytope::new(self.axes.iter().zip(&self.scales).map(span).collect(), rows);
        // Distances are then measured in what the rules leave of each range.
        self.tighten(&mut loose)
            .then(|| Polytope::new(loose.limits, loose.rows.to_vec()))
    }

    /// The same in the branch and the pool's row of a valid point.
    fn polytope_at(&self, point: &[f64]) -> Option<Polytope> {
        let is_active = |axis| self.region.space().is_active(axis, point);
        let mut polytope = if self.is_conditional {
            self.polytope(is_active)?
        } else {
            self.whole.clone()?
        };
        for &variable in self
            .decided
            .iter()
            .filter(|&&variable| is_active(self.axes[variable]))
        {
            let axis = self.axes[variable];
            polytope.pin(
                variable,
                self.region.setting(axis, point[axis]).number()?.float(),
            );
        }
        (self.decided.is_empty() || self.tighten(&mut polytope)).then_some(polytope)
    }

    /// The point that meets the rules nearest to `wanted`, which `snapped` is apart from them.
    pub fn nearest(&self, wanted: &[f64], snapped: Point) -> Option<Point> {
        let relaxed = |(&axis, scale): (&usize, &Scale)| scale.relaxed(wanted[axis]);
        let target: Vec<f64> = self.axes.iter().zip(&self.scales).map(relaxed).collect();
        let values = self.round(self.polytope_at(&snapped)?, &target)?;
        Some(self.placed(snapped, &values))
    }

    /// A valid point with its ruled parameters drawn anew, evenly on their own scales.
    pub fn redraw(&self, point: Point, sweeps: usize, rng: &mut ChaCha8Rng) -> Option<Point> {
        let polytope = self.set_switches(self.polytope_at(&point)?, sweeps, rng)?;
        // A start of its own for each draw spreads them even where the walk cannot reach everywhere.
        let anywhere = |&(lower, upper): &(f64, f64)| lower + rng.random::<f64>() * (upper - lower);
        let start: Vec<f64> = polytope.limits.iter().map(anywhere).collect();
        let mut values = self.round(polytope.clone(), &start)?;
        if sweeps > 0 {
            let mut walked = values.clone();
            walk::walk(&polytope, &self.scales, &mut walked, sweeps, rng);

            values = self.round(polytope, &walked).unwrap_or(values);
        }
        Some(self.placed(point, &values))
    }

    fn placed(&self, mut point: Point, values: &[f64]) -> Point {
        for (variable, &axis) in self.axes.iter().enumerate() {
            if !self.decided.contains(&variable) && self.region.space().is_active(axis, &point) {
                point[axis] = self.scales[variable].unit(values[variable]);
            }
        }
        point
    }

    /// Valid values near `target`. Rounds one variable at a time, and lets the rest make up for each.
    fn round(&self, mut polytope: Polytope, target: &[f64]) -> Option<Vec<f64>> {
        let mut values = polytope.project(target);
        // Failing that, the limits that each value implies for the rest are the only guide.
        let is_guided = polytope.violation(&values) < NEARLY_MET;
        for (variable, scale) in self.scales.iter().enumerate() {
            let wanted = polytope.clamp(variable, values[variable]);
            let is_given = self.decided.contains(&variable)
                || polytope.widths[variable] == 0.0 && wanted == 0.0;
            if is_given {
                values[variable] = wanted;
                continue;
            }
            let mut best: Option<(f64, Polytope, Vec<f64>)> = None;
            let mut roundings = scale.roundings(wanted);
            // A continuous limit is only as exact as its digits, so the rules have the last word.
            roundings.retain(|&rounded| {
                scale.is_continuous() || polytope.clamp(variable, rounded) == rounded
            });
            for rounded in roundings {
                let mut pinned = polytope.clone();
                pinned.pin(variable, rounded);
                if !self.tighten(&mut pinned) {
                    continue;
                }
                let mut moved = values.clone();
                moved[variable] = rounded;
                if is_guided && pinned.violation(&moved) > MET {
                    moved = pinned.project(&moved);
                }
                let violation = if is_guided {
                    pinned.violation(&moved)
                } else {
                    0.0
                };
                if best.as_ref().is_none_or(|(least, ..)| violation < *least) {
                    best = Some((violation, pinned, moved));
                }
                if violation <= MET {
                    break;
                }
            }
            (_, polytope, values) = best.filter(|(violation, ..)| *violation < NEARLY_MET)?;
        }
        Some(values)
    }
}

/// The rows with those of the same terms made one, so that `<=` and `>=` together are an equality.
/// `None` if two such contradict each other.
fn merged(rows: impl Iterator<Item = Row>) -> Option<Vec<Row>> {
    let mut merged: Vec<Row> = Vec::new();
    let mut places: HashMap<Vec<(usize, u64)>, usize> = HashMap::new();
    for mut row in rows {
        row.scale(row.terms[0].1.signum());
        let terms = row
            .terms
            .iter()
            .map(|(variable, factor)| (*variable, factor.to_bits()))
            .collect();
        let place = *places.entry(terms).or_insert(merged.len());
        match merged.get_mut(place) {
            None => merged.push(row),
            Some(twin) => {
                twin.lower = twin.lower.max(row.lower);
                twin.upper = twin.upper.min(row.upper);
                if twin.lower - twin.upper > super::rules::TOLERANCE * twin.upper.abs() {
                    return None;
                }
                twin.lower = twin.lower.min(twin.upper);
            }
        }
    }
    Some(merged)
}
