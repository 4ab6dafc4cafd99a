//! How the results rank beside each claim. This needs no model, so two results already count.

use super::Claim;
use crate::engine::normal::log_cdf;
use crate::engine::search::Score;
use crate::engine::simd::dot;
use crate::engine::spread::{Spread, centred_ranks};
use crate::engine::{Direction, Evidence, Fate, Task, Tuning};
use crate::space::Point;

/// That of ranks which are spread evenly over a width of one.
const RANK_VARIANCE: f64 = 1.0 / 12.0;

/// For each claim: 1 unless results have been worse where it is met, and towards 0 as they have.
/// One objective that bears it out is enough.
pub fn credences(task: &Task, claims: &[Claim]) -> Vec<f64> {
    let tuning = &task.settings.tuning;
    let mut credences = vec![0.0_f64; claims.len()];
    if claims.is_empty() {
        return credences;
    }
    for (metric, direction) in task.objectives.iter() {
        let (points, ranks) = ranked(task, metric, direction.sign());
        let costs: Vec<Vec<f64>> = claims.iter().map(|claim| claim.values(&points)).collect();
        let mean_cost =
            |row: usize| costs.iter().map(|costs| costs[row]).sum::<f64>() / claims.len() as f64;
        let common: Vec<f64> = (0..points.len()).map(mean_cost).collect();
        for (best, own) in credences.iter_mut().zip(&costs) {
            // Few results cannot tell the claims apart, and they have one author.
            let blend = |(own, common): (&f64, &f64)| own + tuning.belief_kinship * (common - own);
            let blended: Vec<f64> = own.iter().zip(&common).map(blend).collect();
            *best = best.max(credence(&blended, &ranks, tuning));
        }
    }
    credences
}

fn credence(costs: &[f64], ranks: &[f64], tuning: &Tuning) -> f64 {
    let log_chance = |z: f64| log_cdf(z - tuning.belief_burden).0;
    let decline = (log_chance(agreement(costs, ranks, tuning)) - log_chance(0.0)).min(0.0);
    (tuning.belief_strictness * decline).exp()
}

/// By how many standard errors the results have been better where the costs are lower.
fn agreement(costs: &[f64], ranks: &[f64], tuning: &Tuning) -> f64 {
    let variance = Spread::of(costs).variance + tuning.belief_floor.exp();
    let standard_error = (variance * RANK_VARIANCE * costs.len().max(1) as f64).sqrt();
    dot(costs, ranks) / standard_error
}

/// The parameters with a claim that every objective speaks against, by its ranks and by its best result.
pub fn contradicted(task: &Task) -> Vec<String> {
    /// A sound claim falls so many standard errors short less than once in ten.
    const AGAINST: f64 = -1.3;
    /// Fewer results cannot tell one parameter's part from another's.
    const FEWEST_RESULTS: usize = 6;
    let rank = |(metric, direction): (&String, &Direction)| ranked(task, metric, direction.sign());
    let rankings: Vec<_> = task.objectives.iter().map(rank).collect();
    let is_contradicted = |claim: &Claim| {
        rankings.iter().all(|(points, ranks)| {
            let best = points.iter().zip(ranks).min_by(|a, b| a.1.total_cmp(b.1));
            points.len() >= FEWEST_RESULTS
                && best.is_some_and(|(point, _)| !claim.is_met_at(point))
                && agreement(&claim.values(points), ranks, &task.settings.tuning) < AGAINST
        })
    };
    let claims = Claim::all(task).into_iter().filter(is_contradicted);
    let mut names: Vec<String> = claims
        .map(|claim| task.space.name(claim.axis).clone())
        .collect();
    names.dedup();
    names
}

/// The points with an outcome, and their ranks from -½ for the best to ½. A failure comes last.
fn ranked(task: &Task, metric: &str, sign: f64) -> (Vec<Point>, Vec<f64>) {
    let outcome = |row: &Evidence| {
        let failure = (row.fate == Fate::Failed).then_some(f64::INFINITY);
        let loss = row.reading(metric).map(|value| sign * value).or(failure)?;
        Some((row.point.clone(), loss))
    };
    let (points, losses): (Vec<Point>, Vec<f64>) = task.evidence.iter().filter_map(outcome).unzip();
    (points, centred_ranks(&losses))
}
