//! The controlled study of arXiv:2610.12183, section 5.4: four of twelve inputs matter, and the
//! hints about them are right, partial or wrong. The three functions are our own.

use anyhow::Result;
use rand::{RngExt, seq::SliceRandom};

use crate::bench::Task;
use crate::engine::random::generator;
use crate::space::listed;

/// Of the offsets from the optimum, where each is 0.
type Shape = (&'static str, &'static str, fn(&[f64]) -> f64);

const SHAPES: [Shape; 3] = [
    (
        "bowl",
        "it is a smooth convex bowl, steeper along some inputs than others",
        |z| {
            z.iter()
                .zip([1.0, 3.0, 9.0, 27.0])
                .map(|(z, weight)| weight * z * z)
                .sum()
        },
    ),
    (
        "valley",
        "it is a narrow curved valley, in which each input's best value follows the one before",
        |z| {
            z.windows(2)
                .map(|pair| {
                    60.0 * (pair[1] - pair[0] - pair[0] * pair[0]).powi(2) + pair[0] * pair[0]
                })
                .sum()
        },
    ),
    (
        "ripples",
        "it is a bowl with regular ripples about 0.2 apart, and each input acts on its own",
        |z| {
            z.iter()
                .map(|z| 8.0 * z * z + 0.5 * (1.0 - (31.0 * z).cos()))
                .sum()
        },
    ),
];

pub fn tasks(seed: u64) -> Result<Vec<Task>> {
    let mut tasks = Vec::new();
    for (index, (shape, description, function)) in SHAPES.into_iter().enumerate() {
        let (mut rng, mut axes) = (
            generator(seed, 1 << 41 | index as u64),
            (0..12).collect::<Vec<usize>>(),
        );
        axes.shuffle(&mut rng);
        let active: Vec<(usize, f64)> = axes[..4]
            .iter()
            .map(|&axis| (axis, rng.random_range(0.15..0.85)))
            .collect();
        let support = |axes: &[usize]| {
            format!(
                "Only {} matter.",
                listed(axes.iter().map(|axis| format!("x{}", axis + 1)))
            )
        };
        let (right, wrong, geometry) = (
            support(&axes[..4]),
            support(&axes[4..8]),
            format!("In the inputs that matter, {description}."),
        );
        let hints = [
            ("none", String::new()),
            ("geometry", geometry.clone()),
            ("support", right.clone()),
            ("right", format!("{right} {geometry}")),
            ("wrong", format!("{wrong} {geometry}")),
        ];
        for (hint, context) in hints {
            let active = active.clone();
            let values = move |x: &[f64]| {
                vec![function(
                    &active
                        .iter()
                        .map(|&(axis, best)| x[axis] - best)
                        .collect::<Vec<_>>(),
                )]
            };
            let mut task = Task::of_function(
                &format!("{shape}-{hint}"),
                seed,
                (12, [0.0, 1.0]),
                &["y"],
                (16, 48),
                values,
            )?;
            (task.spec.context, task.optimum) = (context, Some(0.0));
            tasks.push(task);
        }
    }
    Ok(tasks)
}
