//! Test functions on the unit cube.

use std::f64::consts::{E, PI, TAU};

use rand::RngExt;
use rand_distr::StandardNormal;

use crate::engine::random::Generator;

pub const BRANIN: ([f64; 2], f64) = ([0.542_773, 0.151_667], 0.397_887);
pub const HARTMANN: ([f64; 6], f64) = (
    [
        0.201_69, 0.150_011, 0.476_874, 0.275_332, 0.311_652, 0.657_3,
    ],
    -3.322_37,
);

pub fn branin(x: &[f64]) -> f64 {
    let (a, b) = (15.0 * x[0] - 5.0, 15.0 * x[1]);
    (b - 5.1 * (a / TAU).powi(2) + 5.0 * a / PI - 6.0).powi(2) + (10.0 - 1.25 / PI) * a.cos() + 10.0
}

/// Its least value is 0, at the centre.
pub fn ackley(x: &[f64]) -> f64 {
    let mean = |term: fn(f64) -> f64| {
        x.iter().map(|x| term(65.536 * (x - 0.5))).sum::<f64>() / x.len() as f64
    };
    20.0 + E - 20.0 * (-0.2 * mean(|z| z * z).sqrt()).exp() - mean(|z| (TAU * z).cos()).exp()
}

pub fn hartmann(x: &[f64]) -> f64 {
    // Each well's depth, its steepness along each axis, and its centre.
    const WELLS: [(f64, [f64; 6], [f64; 6]); 4] = [
        (
            1.0,
            [10.0, 3.0, 17.0, 3.5, 1.7, 8.0],
            [0.1312, 0.1696, 0.5569, 0.0124, 0.8283, 0.5886],
        ),
        (
            1.2,
            [0.05, 10.0, 17.0, 0.1, 8.0, 14.0],
            [0.2329, 0.4135, 0.8307, 0.3736, 0.1004, 0.9991],
        ),
        (
            3.0,
            [3.0, 3.5, 1.7, 10.0, 17.0, 8.0],
            [0.2348, 0.1451, 0.3522, 0.2883, 0.3047, 0.6650],
        ),
        (
            3.2,
            [17.0, 8.0, 0.05, 10.0, 0.1, 14.0],
            [0.4047, 0.8828, 0.8732, 0.5743, 0.1091, 0.0381],
        ),
    ];
    let well = |(depth, steepness, centre): &(f64, [f64; 6], [f64; 6])| {
        depth
            * (-(0..6)
                .map(|axis| steepness[axis] * (x[axis] - centre[axis]).powi(2))
                .sum::<f64>())
            .exp()
    };
    -WELLS.iter().map(well).sum::<f64>()
}

/// A draw from a squared-exponential GP of lengthscale 0.2, by 1028 random Fourier features.
pub fn gp_path(dimensions: usize, rng: &mut Generator) -> impl Fn(&[f64]) -> f64 + use<> {
    const FEATURES: usize = 1028;
    let feature = |_| {
        let frequency: Vec<f64> = (0..dimensions)
            .map(|_| rng.sample::<f64, _>(StandardNormal) / 0.2)
            .collect();
        (
            frequency,
            rng.random_range(0.0..TAU),
            rng.sample::<f64, _>(StandardNormal) * (2.0 / FEATURES as f64).sqrt(),
        )
    };
    let features: Vec<_> = (0..FEATURES).map(feature).collect();
    move |x| {
        features
            .iter()
            .map(|(frequency, phase, weight)| {
                weight * (phase + frequency.iter().zip(x).map(|(f, x)| f * x).sum::<f64>()).cos()
            })
            .sum()
    }
}

#[test]
fn each_function_has_its_published_optimum() {
    assert!(
        (branin(&BRANIN.0) - BRANIN.1).abs() < 1e-5
            && (hartmann(&HARTMANN.0) - HARTMANN.1).abs() < 1e-5
    );
    assert!(
        ackley(&[0.5; 10]).abs() < 1e-12
            && (ackley(&[0.5 + 1.0 / 65.536; 3]) - 3.625_385).abs() < 1e-6
    );
}
