//! Scores a candidate: the log of its utility, times its chances of being feasible and of running
//! at all, averaged over draws of what the pending and the noisy results really are.

mod baseline;
mod caution;
mod draws;
#[cfg(test)]
mod tests;
mod utility;

use anyhow::Result;

use super::gp::{Fantasy, Moments};
use super::metric::{Member, MetricModel};
use super::normal::{LogValue, log_between, softmax};
use super::pareto::Cells;
use super::search::Score;
use super::warp::span;
use super::{Acqf, Surrogate, Task};
use crate::space::Point;
pub use baseline::contenders;
use caution::Caution;
use draws::Draws;
use utility::{Gain, Utility};

/// `pi` asks for this much improvement, in standard deviations, or it would never leave the best point.
const PI_MARGIN: f64 = 0.01;

pub struct Acquisition<'a> {
    acqf: Acqf,
    draws: usize,
    /// The objectives of each term, then each limit, then the failure model.
    fantasies: Vec<Fantasy<'a>>,
    terms: Vec<Term<'a>>,
    /// Each constraint's interval, on its model's scale.
    limits: Vec<(f64, f64)>,
    caution: Option<Caution>,
    /// Good points, near which a search should look closely.
    pub anchors: Vec<Point>,
}

/// One of the models that are averaged.
struct Term<'a> {
    members: Vec<&'a Member>,
    /// Its log weight, plus what turns its utility into the user's units.
    offset: f64,
    /// One for each draw.
    utilities: Vec<Utility>,
}

impl<'a> Acquisition<'a> {
    pub fn new(task: &Task, surrogate: &'a Surrogate, acqf: Acqf) -> Result<Self> {
        let draws = match task.objectives.len() {
            _ if !acqf.is_noisy() => 1,
            1 => 32,
            2 => 8,
            _ => 4,
        };
        Self::with_draws(task, surrogate, acqf, draws)
    }

    fn with_draws(task: &Task, surrogate: &'a Surrogate, acqf: Acqf, count: usize) -> Result<Self> {
        let draws = Draws::new(task, surrogate, acqf.is_noisy(), count);
        let mut limits = Vec::new();
        for constraint in task.constraints.iter() {
            let index = surrogate
                .models
                .iter()
                .position(|model| model.metric == constraint.metric);
            if let Some(index) = index {
                let model = &surrogate.models[index];
                let fantasy = draws.fantasize(index, model.leader(), f64::MIN)?;
                limits.push((fantasy, model.allowed()));
            }
        }

        let mut terms = Vec::new();
        let mut fantasies = Vec::new();
        for members in combinations(&surrogate.models[..task.objectives.len()], acqf) {
            let marks = draws.marks(&members);
            let mut own = Vec::new();
            for (objective, member) in members.iter().enumerate() {
                let best = marks.iter().map(|mark| mark[objective]).reduce(f64::min);
                own.push(draws.fantasize(
                    objective,
                    member,
                    best.unwrap_or(span(member.gp.targets()).0),
                )?);
            }
            let rivals = draws.rivals(&own, &limits, &marks);
            let seeking = marks.is_empty() && !limits.is_empty();
            terms.push(Term::new(
                task,
                acqf,
                members,
                &marks,
                seeking,
                rivals.into_iter(),
            ));
            fantasies.extend(own);
        }

        let (limit_fantasies, limits): (Vec<_>, Vec<_>) = limits.into_iter().unzip();
        fantasies.extend(limit_fantasies);
        if let Some(failures) = &surrogate.failures {
            fantasies.push(Fantasy::new(&failures.gp, &[], &[], 1, |_, _| 0.0)?);
        }
        Ok(Self {
            acqf,
            draws: count,
            fantasies,
            terms,
            limits,
            caution: surrogate.failures.as_ref().map(Caution::new),
            anchors: draws.anchors(),
        })
    }

    /// A score as users see it. Higher is better, and the order is that of the score.
    pub fn reported(&self, score: f64) -> f64 {
        match (self.acqf, &self.terms[0].utilities[0]) {
            (_, Utility::Optimism { floor, .. }) => {
                -self.terms[0].members[0].warp.inverse(floor - score.exp())
            }
            (Acqf::Pi | Acqf::Ucb, _) => score.exp(),
            _ => score.max(f64::MIN),
        }
    }

    /// The score of one candidate. `slopes`, if any, receives its derivatives by each fantasy's
    /// means and, last, its deviation.
    fn combine(
        &self,
        moments: &[Moments],
        candidate: usize,
        slopes: Option<&mut [Vec<f64>]>,
    ) -> f64 {
        let at = |fantasy: usize, draw: usize| {
            (
                moments[fantasy].means[(draw, candidate)],
                moments[fantasy].deviations[candidate],
            )
        };
        let objectives = self.terms[0].members.len();
        let first_limit = self.terms.len() * objectives;
        let mut chances = Vec::with_capacity(self.draws * self.limits.len());
        for draw in 0..self.draws {
            for (index, &(lower, upper)) in self.limits.iter().enumerate() {
                let (mean, sd) = at(first_limit + index, draw);
                chances.push(log_between(lower, upper, mean, sd));
            }
        }
        let chances = |draw: usize| &chances[draw * self.limits.len()..][..self.limits.len()];

        let count = self.terms.len() * self.draws;
        let (mut gains, mut shares): (Vec<Gain>, Vec<f64>) =
            (Vec::with_capacity(count), Vec::with_capacity(count));
        for (index, term) in self.terms.iter().enumerate() {
            for (draw, utility) in term.utilities.iter().enumerate() {
                let own: [_; super::goal::MAX_OBJECTIVES] = std::array::from_fn(|objective| {
                    at(index * objectives + objective.min(objectives - 1), draw)
                });
                let gain = utility.gain(&own[..objectives]);
                let gain = self
                    .caution
                    .iter()
                    .fold(gain, |gain, caution| caution.with_curiosity(gain, own[0].1));
                shares.push(
                    term.offset
                        + gain.value
                        + chances(draw).iter().map(|chance| chance.value).sum::<f64>(),
                );
                gains.push(gain);
            }
        }
        let mut score = softmax(&mut shares) - (self.draws as f64).ln();

        let survival = self.caution.as_ref().map(|caution| {
            let (mean, sd) = at(moments.len() - 1, 0);
            let LogValue {
                value,
                by_mean,
                by_sd,
            } = caution.weigh(mean, sd);
            score += value;
            vec![by_mean, by_sd]
        });
        if let Some(slopes) = slopes {
            for (entry, (gain, share)) in gains.iter().zip(shares).enumerate() {
                let (term, draw) = (entry / self.draws, entry % self.draws);
                let own = (term * objectives..).zip(gain.slopes).take(objectives);
                let limits = (first_limit..).zip(
                    chances(draw)
                        .iter()
                        .map(|chance| (chance.by_mean, chance.by_sd)),
                );
                for (fantasy, (by_mean, by_sd)) in own.chain(limits) {
                    slopes[fantasy][draw] += share * by_mean;
                    slopes[fantasy][self.draws] += share * by_sd;
                }
            }
            if let Some(survival) = survival {
                slopes[moments.len() - 1] = survival;
            }
        }
        score
    }
}

/// The models of each term: every member of a lone objective if their utilities add up, else the leaders.
fn combinations(objectives: &[MetricModel], acqf: Acqf) -> Vec<Vec<&Member>> {
    match objectives {
        [only] if matches!(acqf, Acqf::NoisyLogEi | Acqf::LogEi) => {
            only.members.iter().map(|member| vec![member]).collect()
        }
        _ => vec![objectives.iter().map(MetricModel::leader).collect()],
    }
}

impl<'a> Term<'a> {
    /// `measured` holds the feasible results and `rivals` those of each draw, on the members' scales.
    fn new(
        task: &Task,
        acqf: Acqf,
        members: Vec<&'a Member>,
        measured: &[Vec<f64>],
        seeking: bool,
        rivals: impl Iterator<Item = Vec<Vec<f64>>>,
    ) -> Self {
        let ranges: Vec<(f64, f64)> = members
            .iter()
            .map(|member| span(member.gp.targets()))
            .collect();
        // Without a feasible result, improvement is measured from the best result of any kind.
        let unconstrained = [ranges.iter().map(|range| range.0).collect()];
        let (measured, fallback) = match measured {
            [] => (&unconstrained[..], ranges[0].0),
            _ => (measured, ranges[0].1),
        };
        let corner = |(objective, (metric, direction)): (usize, (&String, &super::Direction))| {
            let chosen = task.settings.reference.get(metric);
            let chosen =
                chosen.map(|value| members[objective].warp.forward(direction.sign() * value));
            chosen.unwrap_or_else(|| baseline::default_reference(measured, objective))
        };
        let reference: Vec<f64> = task.objectives.iter().enumerate().map(corner).collect();
        let utility = |rivals: Vec<Vec<f64>>| {
            let best = rivals.iter().map(|rival| rival[0]).fold(fallback, f64::min);
            match acqf {
                // Once a pending point is expected to be feasible, the next one has to beat it.
                _ if seeking && rivals.is_empty() => Utility::Indifferent,
                Acqf::Ehvi | Acqf::Nehvi => Utility::Hypervolume(Cells::new(&rivals, &reference)),
                Acqf::Pi => Utility::Chance {
                    threshold: best - PI_MARGIN,
                },
                Acqf::Ucb => Utility::Optimism {
                    floor: ranges[0].1 + 3.0,
                    deviations: task.settings.beta().sqrt(),
                },
                Acqf::NoisyLogEi | Acqf::LogEi | Acqf::Sobol => Utility::Improvement { best },
            }
        };
        let utilities = rivals.map(utility).collect();
        let units =
            |(member, &value): (&&Member, &f64)| -member.warp.log_slope(member.warp.inverse(value));
        let offset = match acqf {
            Acqf::Pi | Acqf::Ucb => 0.0,
            _ if seeking => members[0].weight.ln(),
            _ => members[0].weight.ln() + members.iter().zip(&measured[0]).map(units).sum::<f64>(),
        };
        Self {
            members,
            offset,
            utilities,
        }
    }
}

impl Score for Acquisition<'_> {
    fn values(&self, points: &[Point]) -> Vec<f64> {
        let moments: Vec<_> = self
            .fantasies
            .iter()
            .map(|fantasy| fantasy.at(points))
            .collect();
        (0..points.len())
            .map(|candidate| self.combine(&moments, candidate, None))
            .collect()
    }

    fn gradient(&self, point: &[f64]) -> (f64, Vec<f64>) {
        let moments: Vec<_> = self
            .fantasies
            .iter()
            .map(|fantasy| fantasy.at(&[point.to_vec()]))
            .collect();
        let mut slopes = vec![vec![0.0; self.draws + 1]; moments.len()];
        let (score, mut gradient) = (
            self.combine(&moments, 0, Some(&mut slopes)),
            vec![0.0; point.len()],
        );
        for ((fantasy, moments), slopes) in self.fantasies.iter().zip(&moments).zip(&slopes) {
            let (by_sd, by_means) = slopes.split_last().expect("a slope for the deviation");
            fantasy.pull_back(point, moments, by_means, *by_sd, &mut gradient);
        }
        (score, gradient)
    }
}
