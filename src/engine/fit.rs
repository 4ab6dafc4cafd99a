//! Finds one metric's hyperparameters under each warp, and ranks the warps by their evidence.

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::gp::{Likelihood, Named};
use super::recipe::Recipe;
use super::series::Series;
use super::warp::WarpKind;

/// A fit is kept until the results have grown by one in so many.
const STALE_AFTER: usize = 40;

/// Evaluations of the likelihood, from the prior and from an earlier fit.
const COLD: usize = 36;
const WARM: usize = 10;
/// How many warps are carried to the next fit, and how many of the others take their turn in it.
const KEPT: usize = 2;
const RETURNING: usize = 2;
/// Up to so many results the ranking changes with each, so every warp is tried every time.
const UNSETTLED: usize = 8;
/// A warm start can sit in a mode that new results have left behind, so this often it has a cold rival.
const RESTART_EVERY: usize = 5;
/// Evidence is logged, and JSON has no infinity.
const LEAST_EVIDENCE: f64 = -1e12;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricFit {
    /// How many results there were.
    pub results: usize,
    /// Likeliest first.
    #[serde(default)]
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variant {
    pub warp: WarpKind,
    pub hyperparameters: Named,
    /// In nats, relative to the likeliest.
    pub evidence: f64,
}

/// One descent of the likelihood.
#[derive(Clone)]
struct Job {
    warp: WarpKind,
    start: Vec<f64>,
    evaluations: usize,
}

/// Whether hyperparameters fitted to `then` results still serve.
pub fn is_fresh(then: usize, now: usize) -> bool {
    (then..=then + then / STALE_AFTER).contains(&now)
}

impl MetricFit {
    /// Starts from what suits the recipe of `previous`, which is kept as it is while little has been added.
    pub fn new(series: &Series, recipe: &Recipe, previous: Option<&Self>) -> Self {
        let results = series.rows.len();
        let prior = &recipe.shape.prior;
        let warps: Vec<WarpKind> = recipe
            .warps
            .iter()
            .map(|&(warp, _)| warp)
            .filter(|&warp| series.warp(warp).is_some())
            .collect();
        let resume = |variant: &Variant| {
            let start = prior.theta(&variant.hyperparameters)?;
            warps.contains(&variant.warp).then_some(Job {
                warp: variant.warp,
                start,
                evaluations: WARM,
            })
        };
        let earlier = previous.map_or(&[][..], |fit| &fit.variants);
        if let Some(previous) = previous
            && is_fresh(previous.results, results)
            && earlier.first().and_then(resume).is_some()
        {
            return previous.clone();
        }

        let seen = series.subset(&recipe.shape.geometry, series.limits.fitted);
        let likelihood = Likelihood::new(&recipe.shape, &seen.inputs);
        let run = |job: &Job| {
            let warp = series.warp(job.warp).expect("it applies");
            let (theta, cost) = likelihood.fit(&seen.targets(&warp), &job.start, job.evaluations);
            let evidence = warp.log_jacobian(&seen.losses) - cost - recipe.handicap(job.warp);
            Variant {
                warp: job.warp,
                hyperparameters: prior.named(&theta),
                evidence: evidence.max(LEAST_EVIDENCE),
            }
        };
        let cold = |warp| Job {
            warp,
            start: prior.mode(),
            evaluations: COLD,
        };

        let mut jobs: Vec<Job> = earlier.iter().filter_map(resume).collect();
        let is_warm = !jobs.is_empty();
        if !is_warm {
            jobs.extend(resume(&run(&cold(warps[0]))));
        }
        let leader = jobs[0].clone();
        let mut dropped = warps.clone();
        dropped.retain(|&warp| jobs.iter().all(|job| job.warp != warp));
        if is_warm && results > UNSETTLED && dropped.len() > RETURNING {
            let turn = RETURNING * results % dropped.len();
            dropped.rotate_left(turn);
            dropped.truncate(RETURNING);
        }
        jobs.extend(dropped.into_iter().map(|warp| Job {
            warp,
            ..leader.clone()
        }));
        if is_warm && results.is_multiple_of(RESTART_EVERY) {
            // First, since it takes the longest.
            jobs.insert(0, cold(leader.warp));
        }
        Self {
            results,
            variants: likeliest(jobs.par_iter().map(run).collect()),
        }
    }
}

/// The best fit of each of the best warps.
fn likeliest(mut variants: Vec<Variant>) -> Vec<Variant> {
    variants.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    let best = variants[0].evidence;
    let mut kept: Vec<Variant> = Vec::new();
    for mut variant in variants {
        if kept.len() < KEPT && kept.iter().all(|other| other.warp != variant.warp) {
            variant.evidence = ((variant.evidence - best) * 100.0).round() / 100.0;
            kept.push(variant);
        }
    }
    kept
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use crate::engine::testing::{observe, points, task};
    use crate::engine::{Fits, Strategy, Task};

    fn with_results(dimensions: usize) -> Task {
        let mut task = task(dimensions, json!({"y": "min"}), json!([]));
        for point in points(12, dimensions, 1) {
            let y = (4.0 * point[0]).sin() + point[1];
            observe(&mut task, point, json!({"y": y}));
        }
        task
    }

    #[test]
    fn a_logged_fit_that_does_not_suit_the_model_is_ignored() {
        let mut plain = with_results(2);
        plain.settings.strategy = Strategy::Gp;
        let positional =
            json!({"profile": "rbf", "warp": "hard_plateau", "theta": [0.1], "evidence": 0});
        let unsuited = [
            Fits::new(&plain).unwrap(),
            Fits::new(&with_results(3)).unwrap(),
            from_value(json!({"metrics": {"y": {"results": 12, "members": [positional]}}}))
                .unwrap(),
        ];
        let mut task = with_results(2);
        let from_nothing = Fits::new(&task).unwrap();
        for fits in unsuited {
            task.fits = fits;
            assert_eq!(Fits::new(&task).unwrap(), from_nothing);
        }
    }
}
