//! The points that come before there is a model.

use rand::seq::SliceRandom;

use crate::engine::{Ingredient, Task, random};
use crate::space::{Point, Region};

/// After this many points without a usable result, the middle has had its chance.
const SHORT_START: u64 = 6;

pub fn usual_size(task: &Task) -> usize {
    (task.space.dimensions() + 1).clamp(5, 10)
}

pub fn sobol<'a>(task: &'a Task, region: &'a Region) -> impl Iterator<Item = Point> + 'a {
    let coordinate = |index, axis| region.sample(axis, random::sobol(task.seed, index, axis));
    (task.ordinal..).map(move |index| {
        (0..task.space.dimensions())
            .map(|axis| coordinate(index, axis))
            .collect()
    })
}

/// The centre, then Sobol points away from the edges: people draw their bounds around what they
/// expect to work. The levels of a choice are dealt like cards, so none comes twice before all have.
pub fn short<'a>(task: &'a Task, region: &'a Region) -> impl Iterator<Item = Point> + 'a {
    let coordinate = |index: u64, axis: usize| match region
        .count(axis)
        .filter(|_| task.space.parameter(axis).is_unordered())
    {
        Some(count) => {
            let mut deck: Vec<u64> = (0..count).collect();
            deck.shuffle(&mut random::generator(
                task.seed,
                !(((index / count) << 8) | axis as u64),
            ));
            region.level(axis, deck[(index % count) as usize])
        }
        None => {
            let width = match index {
                _ if !task.settings.has(Ingredient::ShortStart) => 1.0,
                0 => 0.0,
                1..SHORT_START => 0.7,
                _ => 1.0,
            };
            region.sample(
                axis,
                0.5 + width * (random::sobol(task.seed, index, axis) - 0.5),
            )
        }
    };
    (task.ordinal..).map(move |index| {
        (0..task.space.dimensions())
            .map(|axis| coordinate(index, axis))
            .collect()
    })
}
