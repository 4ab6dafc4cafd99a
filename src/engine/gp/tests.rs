use rand::RngExt;
use rand_distr::StandardNormal;

use serde_json::{from_value, json};

use super::terms::{Common, Form, LENGTHSCALES, Level, Stationary, Term, Trend};
use super::*;
use crate::engine::Profile;
use crate::engine::random::generator;
use crate::engine::testing::{assert_gradient, points};

/// Two ranges and a choice of three levels.
fn geometry(bend: Bend) -> Geometry {
    let range = json!({"kind": "range", "lower": 0, "upper": 1});
    let choice = json!({"kind": "choice", "values": ["a", "b", "c"]});
    let space = from_value(json!({"x": range, "y": range, "z": choice})).unwrap();
    Geometry::new(&space, |_| bend)
}

fn group(name: &'static str, means: &[f64]) -> LogNormal {
    LogNormal {
        name,
        means: means.into(),
        shared: 0.5,
        own: 1.5,
        limits: -19.0..7.0,
    }
}

/// θ is the signal, three lengthscales, the hyperparameters of the `others`, and the noise.
fn shape(profile: Profile, bend: Bend, others: Vec<Box<dyn Term>>) -> Arc<Shape> {
    let mut terms: Vec<Box<dyn Term>> = vec![
        Box::new(Level { variance: 1.0 }),
        Box::new(Stationary {
            profile,
            signal: group("signal", &[0.0]),
            lengthscales: group(LENGTHSCALES, &[-0.6, -0.6, 0.0]),
        }),
    ];
    terms.extend(others);
    Shape::new(geometry(bend), terms, Some(group(NOISE, &[-5.0])))
}

fn plain_shape() -> Arc<Shape> {
    shape(Profile::Matern52, Bend::default(), Vec::new())
}

fn with_every_term(profile: Profile) -> Arc<Shape> {
    let trend = Trend {
        weights: group("trend", &[-1.0, -2.0]),
        features: vec![0, 1],
    };
    let common = |form, features| {
        Box::new(Common {
            form,
            features,
            mean: 0.4,
            variance: 0.3,
        })
    };
    let others: Vec<Box<dyn Term>> = vec![
        Box::new(trend),
        common(Form::Parabola, vec![0, 1]),
        common(Form::Line, vec![1]),
    ];
    shape(profile, Bend::towards_log(5.0), others)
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

const THETA: [f64; 5] = [0.2, -1.0, -0.4, 0.3, -4.0];

/// The textbook formula, with nothing shared with the kernel under test.
fn matern(a: &[f64], b: &[f64]) -> f64 {
    let gaps = [a[0] - b[0], a[1] - b[1], f64::from(a[2] != b[2])];
    let r = (0..3)
        .map(|axis| (gaps[axis] / THETA[1 + axis].exp()).powi(2))
        .sum::<f64>()
        .sqrt();
    1.0 + THETA[0].exp() * (1.0 + 5_f64.sqrt() * r + 5.0 * r * r / 3.0) * (-5_f64.sqrt() * r).exp()
}

fn condition(shape: &Arc<Shape>, theta: &[f64], points: &[Point], targets: Targets) -> Gp {
    Gp::new(
        shape.kernel(theta),
        Inputs::new(&shape.geometry, points),
        targets,
    )
    .unwrap()
}

fn plain(points: &[Point], targets: Targets) -> Gp {
    condition(&plain_shape(), &THETA, points, targets)
}

#[test]
fn the_posterior_matches_the_textbook_formula() {
    let ((inputs, targets), (probes, _)) = (sample(37, 1), sample(9, 2));
    let gp = plain(&inputs, targets.clone());
    let gram = Matrix::from_fn(37, 37, |i, j| {
        matern(&inputs[i], &inputs[j]) + f64::from(i == j) * gp.kernel.noise()
    });
    let inverse = gram.try_inverse().unwrap();
    for (probe, (mean, variance)) in probes.iter().zip(gp.predict(&probes)) {
        let k = Matrix::from_fn(37, 1, |i, _| matern(&inputs[i], probe));
        assert!(
            (mean - k.dot(&(&inverse * Matrix::from_column_slice(37, 1, &targets.values)))).abs()
                < 1e-9
        );
        assert!((variance - (matern(probe, probe) - k.dot(&(&inverse * &k)))).abs() < 1e-9);
    }
}

#[test]
fn the_likelihood_gradient_matches_finite_differences() {
    let (points, targets) = sample(23, 3);
    for &profile in Profile::ALL {
        let shape = with_every_term(profile);
        let inputs = Inputs::new(&shape.geometry, &points);
        let likelihood = Likelihood::new(&shape, &inputs);
        let theta = [0.2, -1.0, -0.4, 0.3, -0.5, -1.5, -4.0];
        assert_gradient(
            |theta| likelihood.cost(&targets, theta),
            &theta,
            theta.len(),
        );
    }
}

#[test]
fn the_gradient_of_a_fantasy_matches_finite_differences() {
    let (known, targets) = sample(15, 5);
    for &profile in Profile::ALL {
        let shape = with_every_term(profile);
        let gp = condition(&shape, &shape.prior.mode(), &known, targets.clone());
        let normal = |draw: usize, point: usize| (draw + 2 * point) as f64 - 1.5;
        let fantasy = Fantasy::new(&gp, &sample(3, 6).0, &[2.0], 2, normal).unwrap();
        let slopes = Slopes {
            by_means: vec![0.7, -0.2],
            by_sd: 1.3,
        };
        let score = |point: &[f64]| {
            let moments = fantasy.at(&[point.to_vec()]);
            let mut gradient = vec![0.0; 3];
            fantasy.pull_back(point, &moments, &slopes, &mut gradient);
            let ((first, sd), (second, _)) = (moments.at(0, 0), moments.at(1, 0));
            (0.7 * first - 0.2 * second + 1.3 * sd, gradient)
        };
        for point in sample(5, 7).0 {
            assert_gradient(score, &point, 2);
        }
    }
}

#[test]
fn every_terms_variance_is_its_covariance_of_a_point_with_itself() {
    let shape = with_every_term(Profile::Matern52);
    let kernel = shape.kernel(&shape.prior.mode());
    // Enough points for several chunks, of which one lies outside the ranges.
    let mut points = sample(90, 8).0;
    points[0][0] = -3.0;
    let inputs = Inputs::new(&shape.geometry, &points);
    let whole = kernel.between(&inputs.matrix, &inputs.points);
    let lower = kernel.lower_triangle(&inputs.matrix, &inputs.points);
    assert_eq!(whole.lower_triangle(), lower);
    for (index, point) in inputs.points.iter().enumerate() {
        assert!((kernel.variance(point) / whole[(index, index)] - 1.0).abs() < 1e-12);
    }
}

#[test]
fn hyperparameters_are_found_by_name_and_only_by_the_model_that_they_suit() {
    let (plain, rich) = (plain_shape(), with_every_term(Profile::Matern52));
    let mut named = plain.prior.named(&THETA);
    assert_eq!(named["lengthscales"], THETA[1..4]);
    assert_eq!(plain.prior.theta(&named), Some(THETA.into()));
    assert_eq!(rich.prior.theta(&named), None);
    assert_eq!(
        plain.prior.theta(&rich.prior.named(&rich.prior.mode())),
        None
    );
    named.insert("lengthscales".into(), vec![0.0; 4]);
    assert_eq!(plain.prior.theta(&named), None);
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
                && (variance - expected.1 - rest.kernel.noise()).abs() < 1e-9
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
        let targets = Targets::new(noisy.collect());
        let shape = plain_shape();
        let known = Inputs::new(&shape.geometry, &inputs[..80]);
        let (theta, _) = Likelihood::new(&shape, &known).fit(&targets, &shape.prior.mode(), 60);
        let predicted = condition(&shape, &theta, &inputs[..80], targets).predict(&inputs[80..]);
        for ((mean, variance), truth) in predicted.into_iter().zip(truth.iter().skip(80)) {
            covered += usize::from((mean - truth).abs() < 1.96 * variance.sqrt());
            total += 1;
        }
    }
    let coverage = covered as f64 / total as f64;
    assert!((0.92..0.98).contains(&coverage), "{coverage}");
}
