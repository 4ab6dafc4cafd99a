//! Races variants of the engine on the development set, in process, and prints the speed-up of
//! `auto` over each: `cargo bench --bench development -- [SEEDS] [STRATEGY or INGREDIENT to leave out]…`

mod families;

use families::{FAMILIES, Family, Loss};
use labloop::engine::random::generator;
use labloop::engine::{Evidence, Fate, Fits, Ingredient, Settings, Strategy, Task, propose};
use labloop::space::{Point, Region, Space};
use labloop::study::{Spec, Study};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;
use serde_json::{Value, from_value, json};

fn space(family: &Family) -> Space {
    let ranges = (0..family.continuous).map(|_| json!({"kind": "range", "lower": 0, "upper": 1}));
    let choices = family
        .choices
        .iter()
        .map(|&count| json!({"kind": "choice", "values": (0..count).collect::<Vec<_>>(), "ordered": false}));
    from_value(
        ranges
            .chain(choices)
            .enumerate()
            .map(|(axis, parameter)| (format!("x{axis}"), parameter))
            .collect::<Value>(),
    )
    .expect("a valid space")
}

/// The least loss that a long random search with shrinking steps finds, and the median of random points.
fn landmarks(loss: &Loss, region: &Region) -> (f64, f64) {
    let (mut rng, d) = (generator(0, 0), region.space().dimensions());
    let random = |_| {
        (0..d)
            .map(|axis| region.sample(axis, rng.random()))
            .collect::<Point>()
    };
    let mut scored: Vec<(f64, Point)> = (0..6000)
        .map(random)
        .filter_map(|point| Some((loss(&point)?, point)))
        .collect();
    scored.sort_by(|a, b| a.0.total_cmp(&b.0));
    let refine = |(mut best, mut point): (f64, Point)| {
        for step in 0..1200 {
            let size = 0.2 * 0.995_f64.powi(step);
            let moved = region.snap(
                &point
                    .iter()
                    .map(|x| x + size * rng.sample::<f64, _>(StandardNormal))
                    .collect::<Point>(),
            );
            if let Some(value) = loss(&moved).filter(|&value| value < best) {
                (best, point) = (value, moved);
            }
        }
        best
    };
    (
        scored
            .iter()
            .step_by(3)
            .take(8)
            .cloned()
            .map(refine)
            .fold(f64::MAX, f64::min),
        scored[scored.len() / 2].0,
    )
}

/// The log regret after each result, with workers that finish out of order.
fn campaign(family: &Family, settings: &Settings, seed: u64) -> Vec<f64> {
    let mut rng = generator(
        seed,
        family.name.bytes().fold(0, |key: u64, byte| {
            key.wrapping_mul(31).wrapping_add(byte.into())
        }),
    );
    let (loss, space) = ((family.draw)(&mut rng, family.continuous), space(family));
    let (region, spec) = (
        Region::whole(&space),
        Spec::new(
            space.clone(),
            from_value(json!({"y": "min"})).expect("valid"),
            seed,
        ),
    );
    let mut task = Task {
        settings: settings.clone(),
        budget: Some(family.budget as u64),
        ..Study::new(String::new(), spec).task()
    };
    let ((optimum, median), mut ends, mut clock) = (landmarks(&loss, &region), Vec::new(), 0.0);
    let (mut best, mut curve) = (None::<f64>, Vec::new());
    while curve.len() < family.budget {
        while ends.len() < family.workers && (task.ordinal as usize) < family.budget {
            let proposals = propose(task.clone(), &region, 1, &Fits::new).expect("a proposal");
            task.fits = proposals.fits.unwrap_or(task.fits);
            let config = proposals.points[0].config.clone();
            let point = space.encode(&config);
            task.evidence
                .push(Evidence::new(config, point, Fate::Pending));
            (task.ordinal, task.spent) = (task.ordinal + 1, task.spent + 1);
            ends.push(clock + (0.5 * rng.sample::<f64, _>(StandardNormal)).exp());
        }
        let first = (0..ends.len())
            .min_by(|&a, &b| f64::total_cmp(&ends[a], &ends[b]))
            .expect("a running trial");
        let mut running = task
            .evidence
            .iter_mut()
            .filter(|row| row.fate == Fate::Pending);
        let row = running.nth(first).expect("a row for each running trial");
        clock = ends.remove(first);
        let (noise, is_unlucky) = (
            family.noise * rng.sample::<f64, _>(StandardNormal),
            rng.random::<f64>() < family.failure_rate,
        );
        match loss(&row.point).filter(|_| !is_unlucky) {
            None => row.fate = Fate::Failed,
            Some(truth) => {
                best = Some(best.map_or(truth, |best| best.min(truth)));
                row.fate = Fate::Finished;
                row.measured.insert("y".into(), truth + noise);
            }
        }
        curve.push(
            (best.unwrap_or(median) - optimum)
                .max(family.tolerance)
                .ln(),
        );
    }
    curve
}

/// The mean curve of each family.
fn race(settings: &Settings, seeds: u64) -> Vec<Vec<f64>> {
    let mean = |family: &Family| {
        let curves: Vec<_> = (0..seeds)
            .into_par_iter()
            .map(|seed| campaign(family, settings, seed))
            .collect();
        (0..family.budget)
            .map(|step| curves.iter().map(|curve| curve[step]).sum::<f64>() / seeds as f64)
            .collect()
    };
    FAMILIES.par_iter().map(mean).collect()
}

/// How many more experiments `other` needs to get as far as the worse of the two does with its whole
/// budget. A level is the mean log regret over the latter half of the experiments so far.
fn speedup(own: &[f64], other: &[f64]) -> f64 {
    let levels = |curve: &[f64]| -> Vec<f64> {
        (1..=curve.len())
            .map(|count| curve[count / 2..count].iter().sum::<f64>() / (count - count / 2) as f64)
            .collect()
    };
    let (own, other) = (levels(own), levels(other));
    let target = own[own.len() - 1].max(other[other.len() - 1]);
    let needed = |levels: &[f64]| match levels.iter().position(|&level| level <= target) {
        Some(step @ 1..) => {
            step as f64 + (levels[step - 1] - target) / (levels[step - 1] - levels[step])
        }
        _ => 1.0,
    };
    (needed(&other) / needed(&own)).clamp(0.25, 4.0)
}

fn main() -> anyhow::Result<()> {
    let arguments: Vec<String> = std::env::args()
        .skip(1)
        .filter(|argument| argument != "--bench")
        .collect();
    let seeds = arguments.first().map_or(Ok(16), |count| count.parse())?;
    let all = ["gp"]
        .iter()
        .chain(Ingredient::NAMES)
        .map(|name| name.to_string())
        .collect();
    let auto = race(&Settings::default(), seeds);
    for name in if arguments.len() > 1 {
        arguments[1..].to_vec()
    } else {
        all
    } {
        let settings = match Strategy::try_from(name.clone()) {
            Ok(strategy) => Settings {
                strategy,
                ..Settings::default()
            },
            Err(_) => Settings {
                without: Some(name.clone().try_into()?),
                ..Settings::default()
            },
        };
        let gains: Vec<f64> = auto
            .iter()
            .zip(race(&settings, seeds))
            .map(|(own, other)| speedup(own, &other))
            .collect();
        let mean = (gains.iter().map(|gain| gain.ln()).sum::<f64>() / gains.len() as f64).exp();
        let each: Vec<String> = FAMILIES
            .iter()
            .zip(gains)
            .map(|(family, gain)| format!("{} {gain:.2}", family.name))
            .collect();
        println!("{name}: {mean:.3} ({})", each.join(", "));
    }
    Ok(())
}
