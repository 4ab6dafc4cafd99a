//! The suites of arXiv:2608.00316.

use std::sync::Arc;

use anyhow::Result;
use rand::RngExt;
use serde_json::{from_value, json};

use crate::bench::Task;
use crate::engine::random::generator;
use crate::problems::Simulator;
use crate::problems::functions::{BRANIN, HARTMANN, ackley, branin, gp_path, hartmann};
use crate::study::Spec;

const INITIAL: usize = 5;
const CUBE: [f64; 2] = [0.0, 1.0];
/// Apart from the streams that the engine draws from the same seed.
const STREAM: u64 = 1 << 40;

/// Moves the optimum by up to a quarter of each range, and keeps it inside the cube.
fn disguised(
    name: &str,
    seed: u64,
    budget: u64,
    (at, optimum): (&[f64], f64),
    function: fn(&[f64]) -> f64,
) -> Result<Task> {
    let mut rng = generator(seed, STREAM);
    let shift: Vec<f64> = at
        .iter()
        .map(|at| rng.random_range((0.05 - at).max(-0.25)..(0.95 - at).min(0.25)))
        .collect();
    let is_constrained = name.ends_with("constrained");
    let values = move |x: &[f64]| {
        let x: Vec<f64> = x.iter().zip(&shift).map(|(x, shift)| x - shift).collect();
        vec![function(&x), x.iter().map(|x| x * x).sum::<f64>().sqrt()]
    };
    let mut task = Task::of_function(
        name,
        seed,
        (at.len(), CUBE),
        if is_constrained { &["y", "c"] } else { &["y"] },
        (INITIAL, budget),
        values,
    )?;
    if is_constrained {
        task.spec.constraints = from_value(json!([{"metric": "c", "upper": 1}]))?;
    }
    Ok(Task {
        optimum: Some(optimum),
        ..task
    })
}

fn two_paths(seed: u64, (dimensions, budget): (usize, u64)) -> Result<Task> {
    let mut rng = generator(seed, STREAM + dimensions as u64);
    let paths = [gp_path(dimensions, &mut rng), gp_path(dimensions, &mut rng)];
    let values = move |x: &[f64]| paths.iter().map(|path| path(x)).collect();
    let task = Task::of_function(
        &format!("two-paths-{dimensions}d"),
        seed,
        (dimensions, CUBE),
        &["y1", "y2"],
        (INITIAL, budget),
        values,
    )?;
    Ok(Task {
        corner: Some(vec![0.0; 2]),
        ..task
    })
}

pub fn synthetic(seed: u64) -> Result<Vec<Task>> {
    Ok(vec![
        disguised("branin", seed, 40, (&BRANIN.0, BRANIN.1), branin)?,
        disguised("hartmann6", seed, 60, (&HARTMANN.0, HARTMANN.1), hartmann)?,
        disguised(
            "hartmann6-constrained",
            seed,
            60,
            (&HARTMANN.0, HARTMANN.1),
            hartmann,
        )?,
        disguised("ackley10", seed, 100, (&[0.5; 10], 0.0), ackley)?,
        disguised("ackley20", seed, 150, (&[0.5; 20], 0.0), ackley)?,
        two_paths(seed, (2, 40))?,
    ])
}

pub fn gp_paths(seed: u64) -> Result<Vec<Task>> {
    [(2, 40), (4, 60), (6, 80), (8, 120)]
        .into_iter()
        .map(|size| two_paths(seed, size))
        .collect()
}

fn simulated(
    simulator: Simulator,
    seed: u64,
    direction: &str,
    budget: u64,
    context: &str,
) -> Result<Task> {
    let spec = Spec {
        context: context.into(),
        ..Spec::new(
            simulator.space(),
            from_value(json!({simulator.metrics()[0]: direction}))?,
            seed,
        )
    };
    Task::new(
        simulator.name(),
        spec,
        (INITIAL, budget),
        Arc::new(move |config| Ok(Some(simulator.evaluate(config)))),
    )
}

pub fn reactions(seed: u64) -> Result<Vec<Task>> {
    let reactions = Simulator::ALL
        .iter()
        .filter_map(|&simulator| Some((simulator, simulator.reaction()?)));
    reactions
        .map(|(simulator, reaction)| {
            Ok(Task {
                optimum: Some(-reaction.peak),
                ..simulated(simulator, seed, "max", 40, reaction.context)?
            })
        })
        .collect()
}

pub fn scaling_law(seed: u64) -> Result<Vec<Task>> {
    let context = "The validation loss of a transformer language model, after one training run. `n_data` is in tokens and `flops` in PFLOP.";
    let mut task = simulated(Simulator::ScalingLaw, seed, "min", 20, context)?;
    task.spec.constraints = from_value(json!([{"metric": "flops", "upper": 500}]))?;
    Ok(vec![Task {
        noise: Simulator::ScalingLaw.default_noise(),
        ..task
    }])
}
