use rand::RngExt;
use rand_distr::StandardNormal;

use super::*;
use crate::engine::linalg::rows;
use crate::engine::random::generator;
use crate::engine::testing::{assert_gradient, points};
use crate::engine::{Profile, recipe::Recipe};

fn shape(profile: Profile, terms: Terms) -> Shape {
    let space =
        crate::engine::testing::task(3, serde_json::json!({"y": "min"}), serde_json::json!([]))
            .space;
    Shape {
        encoding: crate::space::Encoding::new(&space),
        unordered: vec![false, false, true],
        distances: vec![None; 3],
        profile,
        terms,
        constant: 1.0,
    }
}

fn sample(count: usize, seed: u64) -> (Vec<Point>, Targets) {
    let mut inputs = points(count, 3, seed);
    inputs
        .iter_mut()
        .for_each(|point| point[2] = (point[2] * 2.0).round() / 2.0);
    let targets = Targets::new(
        inputs
            .iter()
            .map(|x| (5.0 * x[0]).sin() + x[1] * x[2])
            .collect(),
    );
    (inputs, targets)
}

const THETA: [f64; 5] = [-1.0, -0.4, 0.3, 0.2, -4.0];

/// The textbook formula, with nothing shared with the kernel under test.
fn matern(a: &[f64], b: &[f64]) -> f64 {
    let gaps = [a[0] - b[0], a[1] - b[1], f64::from(a[2] != b[2])];
    let r = (0..3)
        .map(|axis| (gaps[axis] / THETA[axis].exp()).powi(2))
        .sum::<f64>()
        .sqrt();
    1.0 + THETA[3].exp() * (1.0 + 5_f64.sqrt() * r + 5.0 * r * r / 3.0) * (-5_f64.sqrt() * r).exp()
}

fn plain(inputs: &[Point], targets: Targets) -> Gp {
    Gp::new(
        shape(Profile::Matern52, Terms::default()).kernel(&THETA),
        rows(inputs, 3),
        targets,
    )
    .unwrap()
}

#[test]
fn the_posterior_matches_the_textbook_formula() {
    let ((inputs, targets), (probes, _)) = (sample(37, 1), sample(9, 2));
    let gp = plain(&inputs, targets.clone());
    let gram = Matrix::from_fn(37, 37, |i, j| {
        matern(&inputs[i], &inputs[j]) + f64::from(i == j) * gp.kernel.noise
    });
    let inverse = gram.try_inverse().unwrap();
    for (probe, (mean, variance)) in probes.iter().zip(gp.predict(&probes)) {
        let k = Matrix::from_fn(37, 1, |i, _| matern(&inputs[i], probe));
        assert!((mean - k.dot(&(&inverse * vector(&targets.values)))).abs() < 1e-9);
        assert!((variance - (matern(probe, probe) - k.dot(&(&inverse * &k)))).abs() < 1e-9);
    }
}

#[test]
fn the_likelihood_gradient_matches_finite_differences() {
    let (inputs, targets) = sample(23, 3);
    for &profile in Profile::ALL {
        for terms in [
            Terms::default(),
            Terms {
                trend: true,
                additive: true,
            },
        ] {
            let shape = shape(profile, terms);
            let mut prior = Recipe::plain().prior(&shape);
            prior
                .0
                .extend(terms.trend.then(|| Belief::single(0.0, 1.0, (-9.0, 9.0))));
            let likelihood = Likelihood::new(&shape, &prior, &rows(&inputs, 3));
            let theta: Vec<f64> = THETA
                .into_iter()
                .chain([-1.0, -2.0, -0.5, -1.5])
                .take(prior.mode().len())
                .collect();
            assert_gradient(
                |theta| likelihood.cost(&targets, theta, true),
                &theta,
                theta.len(),
            );
        }
    }
}

#[test]
fn leave_one_out_matches_refitting() {
    let (inputs, targets) = sample(20, 4);
    for (index, (mean, variance)) in plain(&inputs, targets.clone())
        .leave_one_out()
        .into_iter()
        .enumerate()
    {
        let (mut inputs, mut values) = (inputs.clone(), targets.values.clone());
        let (held_out, _) = (inputs.remove(index), values.remove(index));
        let rest = plain(&inputs, Targets::new(values));
        let expected = rest.predict(&[held_out])[0];
        assert!(
            (mean - expected.0).abs() < 1e-9
                && (variance - expected.1 - rest.kernel.noise).abs() < 1e-9
        );
    }
}

#[test]
fn fitted_intervals_cover_95_percent_of_a_sampled_function() {
    let (mut covered, mut total) = (0, 0);
    for seed in 0..30 {
        let (inputs, mut rng) = (sample(160, seed).0, generator(seed, 1));
        let gram = Matrix::from_fn(160, 160, |i, j| {
            matern(&inputs[i], &inputs[j]) + f64::from(i == j) * 1e-9
        });
        let truth = gram.cholesky().unwrap().l()
            * Matrix::from_fn(160, 1, |_, _| rng.sample(StandardNormal));
        let noisy = truth
            .iter()
            .take(80)
            .map(|value| value + 0.1 * rng.sample::<f64, _>(StandardNormal));
        let (targets, shape) = (
            Targets::new(noisy.collect()),
            shape(Profile::Matern52, Terms::default()),
        );
        let (prior, known) = (Recipe::plain().prior(&shape), rows(&inputs[..80], 3));
        let theta = Likelihood::new(&shape, &prior, &known)
            .fit(&targets, &prior.mode(), 60)
            .0;
        let predicted = Gp::new(shape.kernel(&theta), known, targets)
            .unwrap()
            .predict(&inputs[80..]);
        for ((mean, variance), truth) in predicted.into_iter().zip(truth.iter().skip(80)) {
            covered += usize::from((mean - truth).abs() < 1.96 * variance.sqrt());
            total += 1;
        }
    }
    let coverage = covered as f64 / total as f64;
    assert!((0.92..0.98).contains(&coverage), "{coverage}");
}
