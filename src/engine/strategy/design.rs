//! The points that come before there is a model.

use rand::seq::SliceRandom;

use crate::engine::cues::is_amount;
use crate::engine::{Task, random};
use crate::space::{Point, Region};

/// After this many points without a usable result, the middle has had its chance.
pub const SHORT_START: u64 = 6;

pub fn usual_size(task: &Task) -> usize {
    (task.space.dimensions() + 1).clamp(5, 10)
}

pub fn short_size(task: &Task) -> usize {
    task.settings.tuning.start_points.round() as usize
}

pub fn sobol<'a>(task: &'a Task, region: &'a Region) -> impl Iterator<Item = Point> + 'a {
    let coordinate = |index, axis| region.sample(axis, random::sobol(task.seed, index, axis));
    (task.ordinal..).map(move |index| {
        (0..task.space.dimensions())
            .map(|axis| coordinate(index, axis))
            .collect()
    })
}

/// The middle, then points around it: people draw their bounds around what they expect to work.
pub fn short<'a>(task: &'a Task, region: &'a Region) -> impl Iterator<Item = Point> + 'a {
    (task.ordinal..).map(|index| around_the_middle(task, region, index))
}

pub fn around_the_middle(task: &Task, region: &Region, index: u64) -> Point {
    let coordinate = |axis: usize| match region.count(axis) {
        Some(count) if task.space.parameter(axis).is_unordered() => {
            region.level(axis, dealt(task, index, axis, count))
        }
        _ => region.sample(axis, share_of_range(task, index, axis)),
    };
    task.space.axes().map(coordinate).collect()
}

/// The levels of a choice are dealt like cards, so none comes twice before all have.
fn dealt(task: &Task, index: u64, axis: usize, count: u64) -> u64 {
    let mut deck: Vec<u64> = (0..count).collect();
    let stream = !(((index / count) << 8) | axis as u64);
    deck.shuffle(&mut random::generator(task.seed, stream));
    deck[(index % count) as usize]
}

fn share_of_range(task: &Task, index: u64, axis: usize) -> f64 {
    let tuning = &task.settings.tuning;
    let uniform = random::sobol(task.seed, index, axis);
    let share = match index {
        0 => 0.5,
        1..SHORT_START => {
            let offset = 2.0 * uniform - 1.0;
            let pushed = offset
                .abs()
                .powf((-tuning.start_push).exp())
                .copysign(offset);
            0.5 + 0.5 * tuning.start_width.min(1.0) * pushed
        }
        _ => return uniform,
    };
    if is_amount(task.space.parameter(axis)) {
        share.powf((-tuning.start_lean).exp())
    } else {
        share
    }
}
