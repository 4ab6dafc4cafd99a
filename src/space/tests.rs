use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde_json::{from_value, json};

use super::*;

fn mixed() -> Space {
    from_value(json!({
        "flow": {"kind": "range", "lower": 0, "upper": 1, "step": 0.01},
        "rate": {"kind": "range", "lower": 1e-5, "upper": 0.3, "log_scale": true},
        "width": {"kind": "range", "lower": 4, "upper": 101, "step": 4, "type": "int"},
        "batch": {"kind": "range", "lower": 1, "upper": 1e9, "type": "int", "log_scale": true},
        "shift": {"kind": "range", "lower": -0.123456789012, "upper": 7.7},
        "base": {"kind": "choice", "values": ["a", "b", "c"]},
        "size": {"kind": "choice", "values": [1, 10, 100]},
    }))
    .unwrap()
}

#[test]
fn decoded_points_are_canonical_and_encode_to_their_snapped_form() {
    let (space, mut rng) = (mixed(), ChaCha8Rng::seed_from_u64(1));
    for round in 0..3000 {
        let mut draw = || {
            (0..7)
                .map(|_| rng.random_range(-0.1..1.1))
                .collect::<Point>()
        };
        let region = Region::whole(&space).boxed(&draw(), |_| [0.001, 0.2, 2.0][round % 3]);
        let point = region.snap(&draw());
        let config = region.decode(&point);
        assert_eq!(space.canonical(&config.written()).unwrap(), config);
        assert_eq!(space.encode(&config), point);
        assert!(region.admits(&config));
        assert!(
            config.written()["flow"].to_string().len() <= 4,
            "{config:?}"
        );
    }
}

#[test]
fn the_written_form_survives_a_round_trip() {
    assert_eq!(from_value::<Space>(json!(mixed())).unwrap(), mixed());
    assert!(mixed().parameter(5).is_unordered() && !mixed().parameter(6).is_unordered());
}

#[test]
fn l3_a_value_within_rounding_of_a_step_is_that_step() {
    let read = |value: f64| {
        mixed()
            .parameter(0)
            .canonical(&Given::from_json(&json!(value))?)
    };
    assert_eq!(json!(read(0.5000000003).unwrap()), json!(0.5));
    assert!(
        read(0.504)
            .unwrap_err()
            .to_string()
            .contains("the nearest is 0.5")
    );
}

#[test]
fn cells_lists_each_point_of_a_finite_region_once() {
    let bounds = json!({"flow": [0.095, 0.12], "rate": [0.01, 0.01], "width": [90, 101], "batch": [1, 2],
                        "shift": [1, 1], "base": ["c", "a"], "size": [10]});
    let region = Region::whole(&mixed())
        .within(&from_value(bounds).unwrap())
        .unwrap();
    let configs: std::collections::HashSet<_> = Feasible::new(&region)
        .cells()
        .map(|cell| region.decode(&cell))
        .collect();
    assert_eq!(
        (configs.len(), Feasible::new(&region).size()),
        (3 * 3 * 2 * 2, 36.0)
    );
}

#[test]
fn bad_parameters_name_their_cause() {
    for (written, cause) in [
        (
            json!({"kind": "range", "lower": 2, "upper": 1}),
            "must be below",
        ),
        (
            json!({"kind": "range", "lower": 0, "upper": 1, "log_scale": true}),
            "above 0",
        ),
        (
            json!({"kind": "range", "lower": 0.5, "upper": 9, "type": "int"}),
            "whole numbers",
        ),
        (
            json!({"kind": "range", "lower": 0, "upper": 1, "step": 0}),
            "`step`",
        ),
        (
            json!({"kind": "range", "lower": "0", "upper": 1}),
            "`lower`",
        ),
        (json!({"kind": "range", "low": 0}), "unknown field `low`"),
        (json!({"kind": "choice", "values": [1, 1.0]}), "twice"),
        (
            json!({"kind": "choice", "values": (0..10_001).collect::<Vec<_>>()}),
            "10000",
        ),
    ] {
        let error = from_value::<Definition>(written).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn any_rule_is_refused_or_obeyed_by_the_points_drawn_under_it() {
    let (space, samples) = (
        mixed(),
        [
            "flow + 2*rate - size/10 <= 0.7",
            "-`shift` + width*1e-2 == flow",
            "not (base in ['a', \"b\"] and size == 10)",
        ],
    );
    crate::fuzz::mutations(&samples, |text| {
        let Ok(rule) = Rule::parse(text, &space) else {
            return;
        };
        let region = Region::whole(&space).ruled(vec![rule]);
        if let Some(point) =
            Feasible::new(&region).random(&mut ChaCha8Rng::seed_from_u64(text.len() as u64))
        {
            assert!(region.admits(&space.canonical(&region.decode(&point).written()).unwrap()));
        }
    });
}
