//! The development set. Each seed draws a new instance of a family, so there is no one function to tune to.

use std::f64::consts::TAU;

use labloop::engine::random::{Generator, generator};
use rand::RngExt;
use rand_distr::StandardNormal;

/// The loss at a point of the unit cube, or `None` if the experiment fails.
pub type Loss = Box<dyn Fn(&[f64]) -> Option<f64> + Sync>;

pub struct Family {
    pub name: &'static str,
    pub continuous: usize,
    /// The level counts of the unordered choices, which come last.
    pub choices: &'static [usize],
    pub budget: usize,
    pub workers: usize,
    pub noise: f64,
    pub failure_rate: f64,
    /// Regret below this counts as solved.
    pub tolerance: f64,
    pub draw: fn(&mut Generator, usize) -> Loss,
}

const fn family(
    name: &'static str,
    continuous: usize,
    budget: usize,
    tolerance: f64,
    draw: fn(&mut Generator, usize) -> Loss,
) -> Family {
    Family {
        name,
        continuous,
        choices: &[],
        budget,
        workers: 1,
        noise: 0.0,
        failure_rate: 0.0,
        tolerance,
        draw,
    }
}

pub const FAMILIES: &[Family] = &[
    family("peak-5", 5, 40, 0.005, peak),
    Family {
        workers: 6,
        noise: 0.03,
        ..family("peak-noisy-parallel", 5, 54, 0.005, peak)
    },
    Family {
        failure_rate: 0.2,
        ..family("peak-random-failures", 4, 40, 0.005, peak)
    },
    family("peak-clogging", 4, 45, 0.005, clogging),
    family("basins-3", 3, 40, 0.005, basins),
    family("basins-6", 6, 70, 0.005, basins),
    Family {
        workers: 4,
        noise: 0.03,
        ..family("basins-noisy-parallel", 4, 60, 0.005, basins)
    },
    family("smooth-path-2", 2, 30, 0.01, |rng, d| {
        path(rng, d, 0.18, false)
    }),
    family("smooth-path-5", 5, 60, 0.01, |rng, d| {
        path(rng, d, 0.4, false)
    }),
    Family {
        workers: 3,
        noise: 0.1,
        ..family("rough-path-noisy", 3, 50, 0.02, |rng, d| {
            path(rng, d, 0.35, true)
        })
    },
    family("ellipsoid-8", 8, 60, 0.003, ellipsoid),
    family("valley-4", 4, 50, 0.05, valley),
    family("ripples-6", 6, 60, 0.02, ripples),
    family("wells-4", 4, 50, 0.02, wells),
    family("cusp-6", 6, 60, 0.02, cusp),
    family("corner-6", 6, 30, 0.005, corner),
    family("inert-3-of-14", 14, 50, 0.005, |rng, _| peak(rng, 3)),
    Family {
        noise: 0.003,
        ..family("tuning-6", 6, 25, 0.002, tuning)
    },
    Family {
        choices: &[5],
        ..family("choice-moves-optimum", 3, 50, 0.005, |rng, d| {
            per_level(rng, d, 5)
        })
    },
    Family {
        choices: &[8],
        workers: 4,
        noise: 0.02,
        ..family("catalysts-noisy-parallel", 2, 48, 0.005, |rng, d| {
            per_level(rng, d, 8)
        })
    },
    Family {
        choices: &[10, 4, 4, 3, 3],
        ..family("table", 0, 40, 0.01, |rng, _| table(rng, &[10, 4, 4, 3, 3]))
    },
    Family {
        choices: &[6, 8, 6, 4],
        workers: 4,
        ..family("table-parallel", 0, 48, 0.01, |rng, _| {
            table(rng, &[6, 8, 6, 4])
        })
    },
];

fn uniform(rng: &mut Generator, count: usize, low: f64, high: f64) -> Vec<f64> {
    (0..count).map(|_| rng.random_range(low..high)).collect()
}

fn normal(rng: &mut Generator, count: usize) -> Vec<f64> {
    (0..count).map(|_| rng.sample(StandardNormal)).collect()
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// The offsets from a random centre, along random directions if they are `mixed`.
fn offsets(rng: &mut Generator, d: usize, mixed: f64) -> impl Fn(&[f64]) -> Vec<f64> + use<> {
    let (centre, rows): (_, Vec<_>) = (
        uniform(rng, d, 0.08, 0.92),
        (0..d).map(|_| normal(rng, d)).collect(),
    );
    move |x| {
        let gap: Vec<f64> = centre.iter().zip(x).map(|(centre, x)| x - centre).collect();
        rows.iter()
            .zip(&gap)
            .map(|(row, own)| own + mixed * dot(row, &gap) / (d as f64).sqrt())
            .collect()
    }
}

/// A product of skewed bells, some with heavy tails, some of which peak at or beyond an edge.
fn peak(rng: &mut Generator, d: usize) -> Loss {
    let (centre, below, above) = (
        uniform(rng, d, -0.05, 1.05),
        uniform(rng, d, 0.15, 0.6),
        uniform(rng, d, 0.15, 0.6),
    );
    let (coupling, is_heavy) = (rng.random_range(-0.5..0.5), rng.random_bool(0.5));
    Box::new(move |x| {
        let factor = |axis: usize| {
            let gap = x[axis] - centre[axis]
                + if axis == 0 {
                    coupling * (x[1] - centre[1])
                } else {
                    0.0
                };
            let z = gap / if gap < 0.0 { below[axis] } else { above[axis] };
            if is_heavy {
                1.0 / (1.0 + z * z)
            } else {
                (-0.5 * z * z).exp()
            }
        };
        Some(-(0..d).map(factor).product::<f64>())
    })
}

fn clogging(rng: &mut Generator, d: usize) -> Loss {
    let (inner, slope, limit) = (peak(rng, d), normal(rng, 2), rng.random_range(-0.1..0.25));
    Box::new(move |x| {
        inner(x)
            .filter(|_| dot(&slope, &[x[0] - 0.5, x[1] - 0.5]) / slope[0].hypot(slope[1]) < limit)
    })
}

fn basins(rng: &mut Generator, d: usize) -> Loss {
    let basin = |depth: f64| {
        (
            depth,
            uniform(rng, d, 0.05, 0.95),
            uniform(rng, d, 0.06 * (d as f64).sqrt(), 0.17 * (d as f64).sqrt()),
        )
    };
    let all = [1.0, 0.8, 0.65, 0.5].map(basin);
    let distance = move |x: &[f64], centre: &[f64], widths: &[f64]| {
        (0..d)
            .map(|axis| ((x[axis] - centre[axis]) / widths[axis]).powi(2))
            .sum::<f64>()
    };
    Box::new(move |x| {
        Some(
            -all.iter()
                .map(|(depth, centre, widths)| depth * (-0.5 * distance(x, centre, widths)).exp())
                .sum::<f64>(),
        )
    })
}

/// A draw from a GP. Heavy-tailed frequencies make it rough.
fn path(rng: &mut Generator, d: usize, length: f64, is_rough: bool) -> Loss {
    let lengths = uniform(rng, d, 0.6 * length, 1.6 * length);
    let wave = |_| {
        let stretch = if is_rough {
            (3.0 / normal(rng, 3).iter().map(|z| z * z).sum::<f64>()).sqrt()
        } else {
            1.0
        };
        let frequency: Vec<f64> = normal(rng, d)
            .iter()
            .zip(&lengths)
            .map(|(z, length)| stretch * z / length)
            .collect();
        (frequency, rng.random_range(0.0..TAU))
    };
    let waves: Vec<_> = (0..72).map(wave).collect();
    Box::new(move |x| {
        Some(
            waves
                .iter()
                .map(|(frequency, phase)| (dot(frequency, x) + phase).cos())
                .sum::<f64>()
                / 6.0,
        )
    })
}

fn ellipsoid(rng: &mut Generator, d: usize) -> Loss {
    let offsets = offsets(rng, d, 0.6);
    Box::new(move |x| {
        Some(
            offsets(x)
                .iter()
                .enumerate()
                .map(|(axis, z)| 100_f64.powf(axis as f64 / d as f64) * z * z)
                .sum(),
        )
    })
}

fn valley(rng: &mut Generator, d: usize) -> Loss {
    let offsets = offsets(rng, d, 0.0);
    Box::new(move |x| {
        Some(
            offsets(x)
                .windows(2)
                .map(|z| 200.0 * (z[1] - z[0] - 2.0 * z[0] * z[0]).powi(2) + 9.0 * z[0] * z[0])
                .sum(),
        )
    })
}

fn ripples(rng: &mut Generator, d: usize) -> Loss {
    let (offsets, frequency) = (offsets(rng, d, 0.4), rng.random_range(20.0..60.0));
    Box::new(move |x| {
        Some(
            offsets(x)
                .iter()
                .map(|z| 5.0 * z * z + 0.1 * (1.0 - (frequency * z).cos()))
                .sum(),
        )
    })
}

/// Two wells along each axis, one a little deeper.
fn wells(rng: &mut Generator, d: usize) -> Loss {
    let (middle, tilt) = (uniform(rng, d, 0.42, 0.58), uniform(rng, d, -0.3, 0.3));
    Box::new(move |x| {
        Some(
            (0..d)
                .map(|axis| (3.6 * (x[axis] - middle[axis]), tilt[axis]))
                .map(|(z, tilt)| (z * z - 1.0).powi(2) + tilt * z)
                .sum(),
        )
    })
}

fn cusp(rng: &mut Generator, d: usize) -> Loss {
    let (offsets, weights) = (offsets(rng, d, 0.5), uniform(rng, d, 0.3, 3.0));
    Box::new(move |x| {
        Some(
            offsets(x)
                .iter()
                .zip(&weights)
                .map(|(z, weight)| (weight * z).powi(2))
                .sum::<f64>()
                .powf(0.35),
        )
    })
}

/// Most parameters are best at one end.
fn corner(rng: &mut Generator, d: usize) -> Loss {
    let (rates, inner) = (uniform(rng, d, -3.0, 3.0), peak(rng, 2));
    Box::new(move |x| {
        Some(
            inner(x)?
                * (2..d)
                    .map(|axis| 1.0 / (1.0 + (rates[axis] * (x[axis] - 0.5) - 1.0).exp()))
                    .product::<f64>()
                * 2.0,
        )
    })
}

/// An error rate: chance level on a plateau, a cliff where training diverges, and a shallow bowl.
fn tuning(rng: &mut Generator, d: usize) -> Loss {
    let (offsets, weights, cliff) = (
        offsets(rng, d, 0.3),
        [12.0, 4.0, 1.0, 0.3, 0.1, 0.0],
        rng.random_range(0.1..0.35),
    );
    Box::new(move |x| {
        let z = offsets(x);
        let bowl: f64 = z
            .iter()
            .zip(weights)
            .map(|(z, weight)| weight * z * z)
            .sum();
        Some(if z[0] > cliff {
            0.6
        } else {
            0.04 + 0.56 * (0.12 * bowl + 0.25 * bowl * bowl).tanh()
        })
    })
}

fn level(x: f64, count: usize) -> usize {
    (x * (count - 1) as f64).round() as usize
}

/// Each level has its own height, and its own optimum near a common one.
fn per_level(rng: &mut Generator, d: usize, levels: usize) -> Loss {
    let (common, spread) = (uniform(rng, d, 0.2, 0.8), rng.random_range(0.1..0.45));
    let own: Vec<_> = (0..levels)
        .map(|_| (rng.random_range(0.3..1.0), uniform(rng, d, -spread, spread)))
        .collect();
    Box::new(move |x| {
        let (height, shift) = &own[level(x[d], levels)];
        Some(
            -height
                * (-(0..d)
                    .map(|axis| (x[axis] - common[axis] - shift[axis]).powi(2))
                    .sum::<f64>()
                    / 0.15)
                    .exp(),
        )
    })
}

/// Yields from main effects, pairwise effects and the scatter of single measurements.
fn table(rng: &mut Generator, counts: &'static [usize]) -> Loss {
    let (sizes, base, salt) = (
        uniform(rng, counts.len(), 0.3, 1.5),
        rng.random_range(-3.0..-0.5),
        rng.random::<u64>(),
    );
    Box::new(move |x| {
        let levels: Vec<u64> = counts
            .iter()
            .zip(x)
            .enumerate()
            .map(|(axis, (&count, &x))| (16 * axis + level(x, count) + 1) as u64)
            .collect();
        let effect = |key: u64| generator(salt, key).sample::<f64, _>(StandardNormal);
        let mut logit = base + 0.25 * effect(levels.iter().fold(0, |key, level| 128 * key + level));
        for (axis, &own) in levels.iter().enumerate() {
            logit += sizes[axis] * effect(own)
                + (0..axis)
                    .map(|other| {
                        0.45 * sizes[axis] * sizes[other] * effect(128 * own + levels[other])
                    })
                    .sum::<f64>();
        }
        Some(-1.0 / (1.0 + (-0.8 * logit).exp()))
    })
}
