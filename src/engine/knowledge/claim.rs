//! One statement of a belief, as a cost that is 0 where it expects the best and 1 far from there.

use crate::engine::Task;
use crate::engine::gp::Bend;
use crate::engine::search::Score;
use crate::space::{Better, Parameter, PlacedBelief, Point, Scale, Space, Within};

/// A range that starts at zero is taken to act over so many times its least value that matters.
const RATIO_FROM_ZERO: f64 = 1e3;
/// Beyond this factor between its ends, a bend is too steep to compute with.
const WIDEST_RATIO: f64 = 1e9;
/// A single value is taken to mean this share of the range around it, and no interval is blurred less.
const NARROWEST: f64 = 0.1;

#[derive(Clone)]
pub struct Claim {
    space: Space,
    pub axis: usize,
    pub statement: Statement,
    /// From the coordinate to the scale on which the parameter is believed to act.
    bend: Bend,
    /// How far an interval's ends are blurred, as a share of its width.
    softness: f64,
    /// How far outside it the cost is a half.
    reach: f64,
}

#[derive(Clone)]
pub enum Statement {
    /// On the believed scale.
    Interval(f64, f64),
    Levels(Vec<usize>),
    Direction(Better),
}

/// The bend from an axis's coordinate to the scale on which it is believed to act, if that differs.
pub fn believed_scale(task: &Task, axis: usize) -> Option<Bend> {
    let belief = task.beliefs.iter().find(|belief| belief.axis == axis)?;
    let Parameter::Range(range) = task.space.parameter(axis) else {
        return None;
    };
    let ratio = if range.lower > 0.0 {
        range.upper / range.lower
    } else {
        RATIO_FROM_ZERO
    };
    let to_log = Bend::towards_log(ratio.min(WIDEST_RATIO));
    Some(match belief.scale? {
        Scale::Log => to_log,
        Scale::Linear => to_log.inverse(),
    })
}

impl Claim {
    pub fn all(task: &Task) -> Vec<Self> {
        let beliefs = task.beliefs.iter();
        beliefs.flat_map(|belief| Self::of(task, belief)).collect()
    }

    fn of(task: &Task, belief: &PlacedBelief) -> impl Iterator<Item = Self> {
        let bend = believed_scale(task, belief.axis).unwrap_or_default();
        let place = belief.within.clone().map(|within| match within {
            Within::Levels(positions) => Statement::Levels(positions),
            Within::Interval(lower, upper) => {
                let (lower, upper) = (bend.at(lower).0, bend.at(upper).0);
                let margin = if lower == upper { 0.5 * NARROWEST } else { 0.0 };
                Statement::Interval((lower - margin).max(0.0), (upper + margin).min(1.0))
            }
        });
        let tuning = &task.settings.tuning;
        let statements = place
            .into_iter()
            .chain(belief.better.map(Statement::Direction));
        statements.map(move |statement| Self {
            space: task.space.clone(),
            axis: belief.axis,
            statement,
            bend,
            softness: tuning.belief_softness.exp(),
            reach: tuning.belief_reach.exp(),
        })
    }

    /// Whether it expects the best at this coordinate. A direction does in the better half.
    pub fn favours(&self, unit: f64) -> bool {
        /// Room for the rounding of a bend and its inverse.
        const SLACK: f64 = 1e-9;
        let bent = self.bend.at(unit).0;
        match &self.statement {
            Statement::Interval(lower, upper) => (lower - SLACK..=upper + SLACK).contains(&bent),
            Statement::Levels(positions) => {
                let choice = self.space.parameter(self.axis).choice();
                choice.is_some_and(|choice| positions.contains(&choice.position_at(unit)))
            }
            Statement::Direction(Better::Lower) => bent <= 0.5,
            Statement::Direction(Better::Higher) => bent >= 0.5,
        }
    }

    /// It asks nothing of a point at which its parameter does not exist.
    pub fn is_met_at(&self, point: &[f64]) -> bool {
        !self.space.is_active(self.axis, point) || self.favours(point[self.axis])
    }

    /// A coordinate that it favours, for each share from 0 to 1.
    pub fn favoured(&self, share: f64) -> f64 {
        let bent = match &self.statement {
            Statement::Interval(lower, upper) => lower + share * (upper - lower),
            Statement::Levels(positions) => {
                let index = ((share * positions.len() as f64) as usize).min(positions.len() - 1);
                let choice = self.space.parameter(self.axis).choice();
                choice.map_or(share, |choice| choice.unit(positions[index]))
            }
            Statement::Direction(Better::Lower) => 0.5 * share,
            Statement::Direction(Better::Higher) => 0.5 + 0.5 * share,
        };
        self.bend.inverse().at(bent).0
    }

    /// The cost, and its slope by the coordinate.
    fn cost(&self, point: &[f64]) -> (f64, f64) {
        if !self.space.is_active(self.axis, point) {
            return (0.0, 0.0);
        }
        let unit = point[self.axis];
        let (bent, by_unit) = self.bend.at(unit);
        let (cost, by_bent) = match self.statement {
            Statement::Interval(lower, upper) => self.cost_outside(lower, upper, bent),
            Statement::Levels(_) => (f64::from(!self.favours(unit)), 0.0),
            Statement::Direction(Better::Lower) => (bent, 1.0),
            Statement::Direction(Better::Higher) => (1.0 - bent, -1.0),
        };
        (cost, by_bent * by_unit)
    }

    /// A side that reaches the end of the range costs nothing, so the best may well lie at that end.
    fn cost_outside(&self, lower: f64, upper: f64, bent: f64) -> (f64, f64) {
        const NEAR_THE_END: f64 = 0.02;
        let blur = self.softness * (upper - lower).max(NARROWEST);
        let mut distance = 0.0;
        let mut slope = 0.0;
        let sides = [
            (lower, lower > NEAR_THE_END, -1.0),
            (upper, upper < 1.0 - NEAR_THE_END, 1.0),
        ];
        for (side, _, outward) in sides.into_iter().filter(|(_, is_open, _)| *is_open) {
            // A softplus, in the form that cannot overflow.
            let z = outward * (bent - side) / blur;
            distance += blur * (z.max(0.0) + (-z.abs()).exp().ln_1p());
            slope += outward * 0.5 * (1.0 + (0.5 * z).tanh());
        }
        let total = distance + self.reach;
        (distance / total, slope * self.reach / total.powi(2))
    }
}

impl Score for Claim {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        points.iter().map(|point| self.cost(point).0).collect()
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let (cost, slope) = self.cost(point);
        let mut gradient = vec![0.0; point.len()];
        gradient[self.axis] = slope;
        (cost, gradient)
    }
}
