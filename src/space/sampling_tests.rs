//! Draws under rules, against distributions that are known.

use std::collections::HashMap;

use rand::{RngExt, SeedableRng, rngs::ChaCha8Rng};
use serde_json::{Value, from_value, json};

use super::*;

const DRAWS: usize = 1500;

fn region(space: Value, rules: &[String]) -> Region {
    let space: Space = from_value(space).unwrap();
    Region::whole(&space).ruled(Rule::parse_all(rules, &space).unwrap())
}

fn numbers(config: &Config) -> Vec<f64> {
    config
        .iter()
        .map(|(_, setting)| setting.number().unwrap().float())
        .collect()
}

fn draws(region: &Region) -> Vec<Vec<f64>> {
    let feasible = Feasible::new(region);
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let points = (0..2 * DRAWS)
        .filter_map(|_| feasible.random(&mut rng))
        .take(DRAWS);
    let configs: Vec<Config> = points.map(|point| region.decode(&point)).collect();
    assert!(configs.len() == DRAWS && configs.iter().all(|config| region.admits(config)));
    configs.iter().map(numbers).collect()
}

fn share(draws: &[Vec<f64>], holds: impl Fn(&[f64]) -> bool) -> f64 {
    draws.iter().filter(|draw| holds(draw)).count() as f64 / draws.len() as f64
}

#[track_caller]
fn assert_near(found: f64, expected: f64) {
    // Four standard errors of a share of a half.
    assert!(
        (found - expected).abs() < 0.052,
        "{found} against {expected}"
    );
}

fn names(prefix: &str, count: usize) -> Vec<String> {
    (0..count).map(|index| format!("{prefix}{index}")).collect()
}

fn alike(names: &[String], definition: Value) -> Written {
    names
        .iter()
        .map(|name| (name.clone(), definition.clone()))
        .collect()
}

#[test]
fn draws_match_rejection_sampling_on_every_kind_of_scale() {
    let log = json!({"kind": "range", "lower": 1e-6, "upper": 1, "log_scale": true});
    let space = json!({
        "a": log, "b": log,
        "n": {"kind": "range", "lower": 0, "upper": 9, "type": "int"},
        "level": {"kind": "choice", "values": [1, 2, 4, 64]},
        "x": {"kind": "range", "lower": 0, "upper": 10},
    });
    let region = region(
        space,
        &["a + b <= 0.001".into(), "n + level + x <= 9".into()],
    );
    let mut rng = ChaCha8Rng::seed_from_u64(2);
    let free = std::iter::repeat_with(|| {
        (0..5)
            .map(|axis| region.sample(axis, rng.random()))
            .collect::<Point>()
    });
    let kept = free.filter(|point| region.obeys(point)).take(4 * DRAWS);
    let exact: Vec<Vec<f64>> = kept.map(|point| numbers(&region.decode(&point))).collect();
    let ours = draws(&region);
    for (axis, cut) in [
        (0, 1e-5),
        (1, 1e-4),
        (2, 0.0),
        (2, 3.0),
        (3, 1.0),
        (3, 2.0),
        (4, 2.0),
    ] {
        let is_below = |draw: &[f64]| draw[axis] <= cut;
        assert_near(share(&ours, is_below), share(&exact, is_below));
    }
}

#[test]
fn a_trace_ingredient_of_a_mixture_is_even_on_its_log_scale() {
    let part = json!({"kind": "range", "lower": 0, "upper": 1});
    let space = json!({"a": part, "b": part, "trace": {"kind": "range", "lower": 1e-6, "upper": 1e-2, "log_scale": true}});
    let draws = draws(&region(space, &["a + b + trace == 1".into()]));
    assert_near(share(&draws, |draw| draw[2] < 1e-5), 0.25);
    assert_near(share(&draws, |draw| draw[2] < 1e-3), 0.75);
    assert_near(share(&draws, |draw| draw[0] < 0.3), 0.3);
}

#[test]
fn a_stepped_mixture_has_its_edges_as_often_as_its_other_cells() {
    let parts = names("x", 3);
    let space = alike(
        &parts,
        json!({"kind": "range", "lower": 0, "upper": 1, "step": 0.25}),
    );
    let draws = draws(&region(
        space.into(),
        &[format!("{} == 1", parts.join(" + "))],
    ));
    // Of the 15 cells, three are corners and three lie inside.
    assert_near(share(&draws, |draw| draw.contains(&1.0)), 0.2);
    assert_near(share(&draws, |draw| !draw.contains(&0.0)), 0.2);
}

#[test]
fn an_ordered_chain_is_drawn_as_sorted_uniform_numbers_are() {
    let parts = names("x", 6);
    let rules: Vec<String> = parts.windows(2).map(|pair| pair.join(" <= ")).collect();
    let space = alike(&parts, json!({"kind": "range", "lower": 0, "upper": 1}));
    let draws = draws(&region(space.into(), &rules));
    assert_near(share(&draws, |draw| draw[0] > 0.1), 0.9_f64.powi(6));
    assert_near(share(&draws, |draw| draw[5] < 0.9), 0.9_f64.powi(6));
}

#[test]
fn each_pattern_of_switches_is_as_likely_as_another() {
    let (amounts, switches) = (names("x", 6), names("z", 6));
    for switch in [
        json!({"kind": "range", "lower": 0, "upper": 1, "type": "int"}),
        json!({"kind": "choice", "values": [0, 1]}),
    ] {
        let mut space = alike(&amounts, json!({"kind": "range", "lower": 0, "upper": 100}));
        space.extend(alike(&switches, switch));
        let mut rules = vec![
            format!("{} == 100", amounts.join(" + ")),
            format!("{} <= 3", switches.join(" + ")),
        ];
        rules.extend(
            amounts
                .iter()
                .zip(&switches)
                .map(|(x, z)| format!("{x} <= 100 * {z}")),
        );
        let draws = draws(&region(space.into(), &rules));

        let mut by_count: HashMap<usize, f64> = HashMap::new();
        for draw in &draws {
            assert!(
                (0..6).all(|part| draw[part] == 0.0 || draw[6 + part] == 1.0),
                "{draw:?}"
            );
            *by_count
                .entry(draw[..6].iter().filter(|&&x| x > 0.0).count())
                .or_default() += 1.0;
        }
        // 6 single ingredients, 15 pairs and 20 triples, and each ingredient is in 16 of them.
        for (count, patterns) in [(1, 6.0), (2, 15.0), (3, 20.0)] {
            assert_near(by_count[&count] / DRAWS as f64, patterns / 41.0);
        }
        (0..6).for_each(|part| assert_near(share(&draws, |draw| draw[part] > 0.0), 16.0 / 41.0));
    }
}

#[test]
fn rules_work_alike_at_any_magnitude() {
    for size in [1e-200, 1e-20, 1.0, 1e20, 1e90] {
        let parts = names("x", 3);
        let space = alike(&parts, json!({"kind": "range", "lower": 0, "upper": size}));
        let draws = draws(&region(
            space.into(),
            &[format!("{} == {size:e}", parts.join(" + "))],
        ));
        assert_near(share(&draws, |draw| draw[0] > 0.5 * size), 0.25);
    }
}
