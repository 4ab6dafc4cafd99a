use serde_json::{from_value, json};

use super::*;
use crate::engine::acquisition::Acquisition;
use crate::engine::search::Score;
use crate::engine::testing::{assert_gradient, observe, points, task};
use crate::engine::{Acqf, Evidence, Fate, Fits, Surrogate, Task};
use crate::space::{Cells, Level, Overlap};

fn loss(x: &[f64]) -> f64 {
    (4.0 * x[0]).sin() + x[1] * x[2]
}

/// It has a wider range of the first parameter, and lacks the last.
fn related(task: &Task) -> Related {
    let places: Vec<[f64; 2]> = points(20, 2, 5)
        .iter()
        .map(|x| [2.0 * x[0] - 0.5, x[1]])
        .collect();
    let cell = |x: f64| Level::try_from(json!(x)).ok();
    let rows: Vec<_> = places.iter().map(|place| place.map(cell)).collect();
    let rows: Vec<&Cells> = rows.iter().map(|row| &row[..]).collect();
    let overlap = Overlap::new(&task.space, &["x0".into(), "x1".into()], &rows).unwrap();
    let teach = |(row, &[x0, x1]): (&&Cells, &[f64; 2])| {
        let config = overlap.config(row).unwrap();
        let point = overlap.space.encode(&config);
        assert!((overlap.carry(&[x0, x1, 0.3])[0] - point[0]).abs() < 1e-9);
        Evidence {
            measured: [("y".into(), loss(&[x0, x1, 0.5]))].into(),
            ..Evidence::new(config, point, Fate::Finished)
        }
    };
    let evidence = rows.iter().zip(&places).map(teach).collect();
    Related::new(
        "old".into(),
        overlap,
        evidence,
        &task.objectives,
        &task.constraints,
    )
    .unwrap()
}

fn knowing_everything() -> Task {
    let mut task = task(3, json!({"y": "min"}), json!([]));
    let beliefs = json!({"x0": [0.2, 0.5], "x1": {"within": [0, 0.1], "scale": "log"}, "x2": {"better": "lower"}});
    task.beliefs = task.space.place(&from_value(beliefs).unwrap());
    task.related = vec![related(&task).into()];
    for point in points(6, 3, 1) {
        let y = loss(&point);
        observe(&mut task, point, json!({"y": y}));
    }
    task
}

#[test]
fn gradients_pass_through_every_kind_of_guide() {
    let task = knowing_everything();
    let surrogate = Surrogate::new(&task, &Fits::new).unwrap();
    let acquisition = Acquisition::new(&task, &surrogate, Acqf::LogEi).unwrap();
    let pull = Pull::new(&task, &surrogate, &task.best().unwrap().point);
    for point in points(8, 3, 2) {
        assert_gradient(|point| acquisition.gradient(point), &point, 3);
        assert_gradient(|point| pull.gradient(point), &point, 3);
    }
}

#[test]
fn a_claim_favours_the_points_that_it_draws_and_they_cost_less_than_far_ones() {
    for claim in Claim::all(&knowing_everything()) {
        let cost = |unit: f64| claim.values(&[vec![unit; 3]])[0];
        for share in [0.0, 0.3, 1.0] {
            let unit = claim.favoured(share);
            assert!(claim.favours(unit) && cost(unit) < cost(0.95));
        }
        assert!(!claim.favours(0.95));
    }
}

#[test]
fn a_contrast_with_a_far_point_has_about_the_variance_of_that_point() {
    let task = knowing_everything();
    let gp = &Surrogate::new(&task, &Fits::new).unwrap().models[0].gp;
    let pair = [vec![1.0, 1.0, 0.0], task.evidence[0].point.clone()];
    let [(far, variance), (known, _)] = gp.predict(&pair)[..] else {
        unreachable!()
    };
    let contrast = gp.contrast(&pair);
    assert!((contrast.0 - (far - known)).abs() < 1e-9);
    assert!(
        (contrast.1 / variance - 1.0).abs() < 0.1,
        "{contrast:?} against {variance}"
    );
}

#[test]
fn knowledge_is_part_of_the_fingerprint() {
    let whole = knowing_everything();
    let without_beliefs = Task {
        beliefs: Vec::new(),
        ..whole.clone()
    };
    let without_related = Task {
        related: Vec::new(),
        ..whole.clone()
    };
    assert_ne!(whole.fingerprint(), without_beliefs.fingerprint());
    assert_ne!(whole.fingerprint(), without_related.fingerprint());
}
