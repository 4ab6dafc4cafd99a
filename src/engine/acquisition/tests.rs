use rand::RngExt;
use rand_distr::StandardNormal;
use serde_json::{Value, json};

use super::*;
use crate::engine::linalg::Matrix;
use crate::engine::metric::MetricModel;
use crate::engine::pareto::{Cells, hypervolume};
use crate::engine::testing::{add, assert_gradient, observe, points, task};
use crate::engine::{Fate, Fits, random};

/// Twelve noisy results of three metrics, and two pending points.
fn noisy(objectives: Value, constraints: Value) -> Task {
    let (mut task, mut rng) = (task(2, objectives, constraints), random::generator(3, 0));
    for point in points(6, 2, 5)
        .into_iter()
        .flat_map(|point| [point.clone(), point])
    {
        let mut noise = || 0.2 * rng.sample::<f64, _>(StandardNormal);
        let (x, y) = (point[0], point[1]);
        let metrics = json!({"a": (5.0 * x).sin() + y - 0.5 + noise(), "b": x - y * y + noise(), "c": x + y - 1.0 + noise()});
        observe(&mut task, point, metrics);
    }
    for point in points(2, 2, 6) {
        add(&mut task, point, Fate::Pending);
    }
    task
}

#[test]
fn every_gradient_matches_finite_differences() {
    let limit = json!([{"metric": "c", "lower": -0.6, "upper": 0.4}]);
    for objectives in [
        json!({"a": "min"}),
        json!({"a": "min", "b": "max"}),
        json!({"a": "min", "b": "max", "c": "min"}),
    ] {
        for constraints in [
            json!([]),
            limit.clone(),
            json!([{"metric": "c", "lower": 2}]),
        ] {
            let mut task = noisy(objectives.clone(), constraints);
            for point in [[0.95, 0.9], [0.9, 0.99], [1.0, 1.0]] {
                add(&mut task, point.into(), Fate::Failed);
            }
            let surrogate = Surrogate::new(&task, &Fits::new).unwrap();
            for &acqf in Acqf::ALL
                .iter()
                .filter(|&&acqf| acqf != Acqf::Sobol && acqf.suits(&task.objectives))
            {
                let mut acquisition = Acquisition::new(&task, &surrogate, acqf).unwrap();
                acquisition.set_boldness(1.4);
                for point in points(4, 2, 8) {
                    assert_gradient(|point| acquisition.gradient(point), &point, 2);
                    let (alone, batched) = (
                        acquisition.gradient(&point).0,
                        acquisition.values(&[point])[0],
                    );
                    assert!((alone - batched).abs() < 1e-9);
                }
            }
        }
    }
}

/// The mean hypervolume that a candidate adds to the observed and pending points, over joint
/// draws of the posterior at all of them, in the user's units.
fn monte_carlo(task: &Task, surrogate: &Surrogate, candidate: &Point, reference: &[f64]) -> f64 {
    const DRAWS: usize = 40_000;
    let points: Vec<Point> = task
        .evidence
        .iter()
        .map(|row| &row.point)
        .chain([candidate])
        .cloned()
        .collect();
    let mut rng = random::generator(9, 9);
    let mut draw = |model: &MetricModel| {
        let MetricModel { gp, warp, .. } = model;
        let seen = task.results();
        let prior = gp
            .kernel
            .between(&crate::engine::linalg::rows(&points, 2), &points);
        let gram =
            prior.view((0, 0), (seen, seen)) + Matrix::identity(seen, seen) * gp.kernel.noise();
        let gain = prior.columns(0, seen) * gram.try_inverse().unwrap();
        let covariance = &prior - &gain * prior.rows(0, seen)
            + Matrix::identity(points.len(), points.len()) * 1e-9;
        let mean = gain * Matrix::from_column_slice(seen, 1, gp.targets());
        let noise = covariance.cholesky().unwrap().l()
            * Matrix::from_fn(points.len(), DRAWS, |_, _| rng.sample(StandardNormal));
        Matrix::from_fn(points.len(), DRAWS, |point, draw| {
            warp.inverse(mean[point] + noise[(point, draw)])
        })
    };
    let samples: Vec<Matrix> = surrogate.models.iter().map(&mut draw).collect();
    let added = |draw: usize| {
        let losses: Vec<Vec<f64>> = (0..points.len())
            .map(|point| samples.iter().map(|of| of[(point, draw)]).collect())
            .collect();
        hypervolume(&losses, reference) - hypervolume(&losses[..points.len() - 1], reference)
    };
    (0..DRAWS).map(added).sum::<f64>() / DRAWS as f64
}

#[test]
fn the_noisy_acquisitions_match_monte_carlo() {
    let cases = [
        (json!({"a": "min"}), Acqf::NoisyLogEi),
        (json!({"a": "min", "b": "min"}), Acqf::Nehvi),
    ];
    for (objectives, acqf) in cases {
        let mut task = noisy(objectives, json!([]));
        // The estimate below draws from a model without a prior mean.
        task.settings.strategy = crate::engine::Strategy::Gp;
        task.settings.reference = task
            .objectives
            .keys()
            .map(|metric| (metric.clone(), 2.0))
            .collect();
        let surrogate = Surrogate::new(&task, &Fits::new).unwrap();
        let many = Acquisition::with_draws(&task, &surrogate, acqf, 4096).unwrap();
        let usual = Acquisition::new(&task, &surrogate, acqf).unwrap();
        let mut candidates = points(40, 2, 7);
        candidates.sort_by(|a, b| many.gradient(b).0.total_cmp(&many.gradient(a).0));
        for candidate in &candidates[..3] {
            let expected = monte_carlo(
                &task,
                &surrogate,
                candidate,
                &vec![2.0; task.objectives.len()],
            );
            let error = |acquisition: &Acquisition| {
                (acquisition.gradient(candidate).0.exp() / expected - 1.0).abs()
            };
            assert!(
                error(&many) < 0.05 && error(&usual) < 0.35,
                "{acqf}: {} and {}",
                error(&many),
                error(&usual)
            );
        }
    }
}

#[test]
fn expected_hypervolume_improvement_matches_brute_force() {
    let mut rng = random::generator(4, 4);
    for objectives in 2..=4 {
        let (front, reference) = (points(6, objectives, 2), vec![1.1; objectives]);
        let moments: Vec<(f64, f64)> = (0..objectives)
            .map(|axis| (0.5 - 0.1 * axis as f64, 0.2))
            .collect();
        let mut added = |_| {
            let new = moments
                .iter()
                .map(|(mean, sd)| mean + sd * rng.sample::<f64, _>(StandardNormal))
                .collect();
            hypervolume(&[&front[..], &[new]].concat(), &reference)
        };
        let expected =
            (0..30_000).map(&mut added).sum::<f64>() / 30_000.0 - hypervolume(&front, &reference);
        let utility = Utility::Hypervolume(Cells::new(&front, &reference));
        assert!((utility.gain(&moments).value.exp() / expected - 1.0).abs() < 0.03);
        assert!(
            utility
                .gain(&vec![(1e6, 1e-3); objectives])
                .value
                .is_finite()
        );
    }
}
