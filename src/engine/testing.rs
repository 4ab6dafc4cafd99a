//! Small tasks and checks that the engine's tests share.

use rand::RngExt;
use serde_json::{Value, from_value, json};

use super::{Evidence, Fate, Task, random::generator};
use crate::space::{Point, Region};

pub fn points(count: usize, dimensions: usize, seed: u64) -> Vec<Point> {
    let mut rng = generator(seed, 77);
    (0..count)
        .map(|_| (0..dimensions).map(|_| rng.random()).collect())
        .collect()
}

/// A task without trials on the unit cube.
pub fn task(dimensions: usize, objectives: Value, constraints: Value) -> Task {
    let parameter = |axis| {
        (
            format!("x{axis}"),
            json!({"kind": "range", "lower": 0, "upper": 1}),
        )
    };
    let space = from_value(Value::Object((0..dimensions).map(parameter).collect()));
    Task {
        constraints: from_value(constraints).unwrap(),
        seed: 1,
        ..Task::new(space.unwrap(), from_value(objectives).unwrap())
    }
}

pub fn add(task: &mut Task, point: Point, fate: Fate) -> &mut Evidence {
    let config = Region::whole(&task.space).decode(&point);
    task.ordinal += 1;
    task.spent += 1;
    task.evidence.push_mut(Evidence::new(config, point, fate))
}

pub fn observe(task: &mut Task, point: Point, metrics: Value) {
    add(task, point, Fate::Finished).measured = from_value(metrics).unwrap();
}

/// Compares the first `axes` entries of a gradient with central differences.
pub fn assert_gradient(function: impl Fn(&[f64]) -> (f64, Vec<f64>), at: &[f64], axes: usize) {
    let gradient = function(at).1;
    for axis in 0..axes {
        let moved = |step: f64| {
            let mut point = at.to_vec();
            point[axis] += step;
            function(&point).0
        };
        let expected = (moved(1e-5) - moved(-1e-5)) / 2e-5;
        let error = (gradient[axis] - expected).abs();
        assert!(
            error < 1e-4 * (1.0 + expected.abs()),
            "axis {axis}: {} against {expected}",
            gradient[axis]
        );
    }
}
