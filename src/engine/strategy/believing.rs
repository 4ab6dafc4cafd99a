//! The first points under a belief. One follows every claim, and one none, which puts them to the
//! test. The others follow some, and fewer of those that have fared badly.

use std::iter::once;

use super::design;
use crate::engine::knowledge::{Claim, believed_scale, credences};
use crate::engine::random::{self, Generator};
use crate::engine::search::{Score, Search, Taken};
use crate::engine::{Evidence, Task};
use crate::space::{Point, Region};

/// If so many points of a design have all been tried, a random one will do.
const ATTEMPTS: usize = 16;

/// `drawn` is a design from this task's turn on. `None` if the region is exhausted.
pub fn point(
    task: &Task,
    region: &Region,
    taken: &Taken,
    drawn: impl Iterator<Item = Point>,
    rng: &mut Generator,
) -> Option<Point> {
    let search = Search::new(region, taken);
    let claims = Claim::all(task);
    if claims.is_empty() {
        return search.first(drawn.map(|point| on_believed_scales(task, &point)), rng);
    }
    let middle = design::around_the_middle(task, region, 0);
    let meets_all = |row: &Evidence| claims.iter().all(|claim| claim.is_met_at(&row.point));
    let leading = (!task.evidence.iter().any(meets_all))
        .then(|| Wish::new(task, 0, &middle, claims.iter().collect()));
    let control = Wish::new(task, 0, &middle, Vec::new());

    let credences = credences(task, &claims);
    let mixed = drawn.zip(task.ordinal..).map(|(point, index)| {
        let is_followed = |(claim, credence): &(&Claim, &f64)| {
            let lot = random::sobol(task.seed, index, point.len() + claim.axis);
            lot < task.settings.tuning.belief_followed * **credence
        };
        let followed = claims.iter().zip(&credences).filter(is_followed);
        Wish::new(
            task,
            index,
            &point,
            followed.map(|(claim, _)| claim).collect(),
        )
    });
    let wishes = leading
        .into_iter()
        .chain([control])
        .chain(mixed.take(ATTEMPTS));
    search.first_of(wishes.filter_map(|wish| wish.granted(region)), rng)
}

fn on_believed_scales(task: &Task, drawn: &[f64]) -> Point {
    let rescaled = |(axis, &unit): (usize, &f64)| match believed_scale(task, axis) {
        Some(bend) => bend.inverse().at(unit).0,
        None => unit,
    };
    drawn.iter().enumerate().map(rescaled).collect()
}

/// A point of a design, moved to where some claims expect the best. As a score, it is the nearness
/// to that point along their axes.
struct Wish<'a> {
    task: &'a Task,
    point: Point,
    claims: Vec<&'a Claim>,
    /// It decides all randomness, so that a wish is always granted the same point, and is then known as tried.
    index: u64,
}

impl<'a> Wish<'a> {
    fn new(task: &'a Task, index: u64, drawn: &[f64], claims: Vec<&'a Claim>) -> Self {
        let mut point = on_believed_scales(task, drawn);
        // A place comes before a direction, and has the last word.
        for claim in claims.iter().rev() {
            let share = match task.space.parameter(claim.axis).choice() {
                Some(_) => random::sobol(task.seed, index, claim.axis),
                None => drawn[claim.axis],
            };
            point[claim.axis] = claim.favoured(share);
        }
        Self {
            task,
            point,
            claims,
            index,
        }
    }

    /// Rules and pools move a point, and then the nearest valid one has to be searched for.
    fn granted(&self, region: &Region) -> Option<Point> {
        let nothing = Taken::default();
        let search = Search::new(region, &nothing);
        let rng = &mut random::generator(self.task.seed, self.index);
        let placed = search.first(once(self.point.clone()), rng)?;
        if self.claims.iter().all(|claim| claim.is_met_at(&placed)) {
            return Some(placed);
        }
        Some(search.maximize(self, &[placed], rng)?.0)
    }
}

impl Score for Wish<'_> {
    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        /// A search stops at gains that are small as logs of a utility, so distances are magnified.
        const STEEPNESS: f64 = 1e3;
        let mut total = 0.0;
        let mut gradient = vec![0.0; point.len()];
        for claim in &self.claims {
            let axis = claim.axis;
            if self.task.space.parameter(axis).is_unordered() {
                total -= STEEPNESS * f64::from(!claim.is_met_at(point));
            } else if self.task.space.is_active(axis, point) {
                let gap = point[axis] - self.point[axis];
                total -= STEEPNESS * gap * gap;
                gradient[axis] -= 2.0 * STEEPNESS * gap;
            }
        }
        (total, gradient)
    }
}
