//! The model of one metric: a GP for each variant, a warp with a kernel, of which the likeliest are kept.

use anyhow::Result;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::gp::{Gp, Likelihood, Shape};
use super::linalg::Matrix;
use super::recipe::Recipe;
use super::warp::{Allowed, Warp, WarpKind};
use super::{Evidence, Profile, Task, normal, outliers, subset};
use crate::space::Point;

/// Hyperparameters settle long before the posterior does, so their fit sees fewer results.
pub const FIT_LIMIT: usize = 256;
pub const POSTERIOR_LIMIT: usize = 1024;
/// The evidence, in nats, that a warp needs over none.
const WARP_HANDICAP: f64 = 2.0;
/// Warps further than this behind the best, in nats, are not worth averaging.
const AVERAGING_WINDOW: f64 = 3.0;

/// Evaluations of the likelihood, from the prior and from an earlier fit.
const COLD: usize = 36;
const WARM: usize = 10;
/// How many variants are carried to the next fit.
const KEPT: usize = 4;

type Variant = (WarpKind, Profile);

/// The fitted hyperparameters of one metric's models, likeliest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct MetricFit {
    /// How many results there were.
    pub results: usize,
    pub members: Vec<MemberFit>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct MemberFit {
    pub profile: Profile,
    pub warp: WarpKind,
    pub theta: Vec<f64>,
    /// Log evidence, relative to the likeliest.
    pub evidence: f64,
}

/// One metric's results, as losses.
pub struct Series<'a> {
    pub metric: &'a str,
    sign: f64,
    rows: Vec<&'a Evidence>,
    losses: Vec<f64>,
    allowed: Option<Allowed>,
    focus: &'a [f64],
}

impl<'a> Series<'a> {
    /// `None` if nothing has the metric.
    pub fn new(task: &'a Task, metric: &'a str, sign: f64) -> Option<Self> {
        let readings = task
            .evidence
            .iter()
            .filter_map(|row| Some((row, sign * row.reading(metric)?)));
        let (rows, mut losses): (Vec<_>, Vec<_>) = readings.unzip();
        let first = *rows.first()?;
        let allowed = task.constraints.on(metric).map(|constraint| {
            let (lower, upper) = constraint.interval();
            if sign > 0.0 {
                (lower, upper)
            } else {
                (-upper, -lower)
            }
        });
        let limits = allowed
            .into_iter()
            .flat_map(|(lower, upper)| [lower, upper]);
        outliers::tame(
            &mut losses,
            &limits.filter(|limit| limit.is_finite()).collect::<Vec<_>>(),
        );
        let focus = &task.best().unwrap_or(first).point;
        Some(Self {
            metric,
            sign,
            rows,
            losses,
            allowed,
            focus,
        })
    }

    fn takes(&self, kind: WarpKind) -> bool {
        Warp::new(kind, &self.losses, self.allowed).is_some()
    }

    fn warp(&self, task: &Task, recipe: &Recipe, kind: WarpKind) -> Option<Warp> {
        let is_objective = task.objectives.contains_key(self.metric);
        Some(
            Warp::new(kind, &self.losses, self.allowed)?.shifted(if is_objective {
                recipe.pessimism
            } else {
                0.0
            }),
        )
    }

    /// The rows that a model of at most `limit` sees, with their inputs and losses.
    fn subset(&self, shape: &Shape, limit: usize) -> (Vec<&'a Evidence>, Matrix, Vec<f64>) {
        let points: Vec<&Point> = self.rows.iter().map(|row| &row.point).collect();
        let chosen = subset::select(&points, self.focus, limit);
        let inputs = shape.inputs(chosen.iter().map(|&index| points[index]));
        let (rows, losses) = chosen
            .iter()
            .map(|&index| (self.rows[index], self.losses[index]))
            .unzip();
        (rows, inputs, losses)
    }

    /// Fits the variants, starting from `previous`, which is kept as it is while little has been added.
    pub fn fit(&self, task: &Task, recipe: &Recipe, previous: Option<&MetricFit>) -> MetricFit {
        let results = self.losses.len();
        let applies = |fit: &&MetricFit| self.takes(fit.members[0].warp);
        if let Some(previous) = previous
            .filter(applies)
            .filter(|fit| is_fresh(fit.results, results))
        {
            return previous.clone();
        }
        let shape = recipe.shape(&task.space);
        let (_, inputs, losses) = self.subset(&shape, FIT_LIMIT);
        let prior = recipe.prior(&shape);
        let likelihood = Likelihood::new(&shape, &prior, &inputs);
        let fit = |(kind, profile): Variant, start: &[f64], evaluations: usize| {
            let warp = self.warp(task, recipe, kind)?;
            let (theta, cost) =
                likelihood
                    .with(profile)
                    .fit(&warp.targets(&losses), start, evaluations);
            let handicap = if kind == WarpKind::Identity {
                0.0
            } else {
                WARP_HANDICAP
            };
            Some(MemberFit {
                warp: kind,
                profile,
                theta,
                evidence: (warp.log_jacobian(&losses) - cost - handicap).max(-1e12),
            })
        };
        let variants: Vec<Variant> = recipe
            .profiles
            .iter()
            .flat_map(|&profile| recipe.warps.iter().map(move |&kind| (kind, profile)))
            .filter(|(kind, _)| self.takes(*kind))
            .collect();
        let mode = prior.mode();
        let known = match previous {
            Some(previous) => previous.members.clone(),
            None => Vec::from_iter(fit(variants[0], &mode, COLD)),
        };
        // Most of the effort goes to the leaders. The variants that were dropped take turns to come back.

        let mut jobs: Vec<(Variant, &[f64], usize)> = known
            .iter()
            .enumerate()
            .map(|(rank, member)| {
                (
                    (member.warp, member.profile),
                    &member.theta[..],
                    if rank < 2 { WARM } else { WARM / 3 },
                )
            })
            .collect();
        let dropped: Vec<Variant> = variants
            .iter()
            .copied()
            .filter(|variant| jobs.iter().all(|job| job.0 != *variant))
            .collect();
        let returning = if previous.is_some() && results > 8 {
            dropped.len().min(2)
        } else {
            dropped.len()
        };
        jobs.extend((0..returning).map(|turn| {
            (
                dropped[(2 * results + turn) % dropped.len()],
                &known[0].theta[..],
                WARM,
            )
        }));
        // A warm start can sit in a mode that new results have left behind, so now and then it has a rival.
        jobs.extend(
            (previous.is_some() && results.is_multiple_of(5)).then_some((
                jobs[0].0,
                &mode[..],
                COLD,
            )),
        );
        let mut members: Vec<MemberFit> = jobs
            .into_par_iter()
            .filter_map(|(variant, start, evaluations)| fit(variant, start, evaluations))
            .collect();
        if members.is_empty() {
            members.extend(fit(variants[0], &mode, COLD));
        }
        members.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
        let mut seen = Vec::new();
        members.retain(|member| {
            let variant = (member.warp, member.profile);
            let is_new = !seen.contains(&variant);
            seen.push(variant);
            is_new
        });
        members.truncate(KEPT);
        let best = members[0].evidence;
        members.iter_mut().for_each(|member| {
            member.evidence = ((member.evidence - best) * 100.0).round() / 100.0
        });
        MetricFit { results, members }
    }

    /// Results that repeat exactly on a limit, as those of a count or a flag do, meet it surely and
    /// not half the time. So the model draws its line halfway to the nearest miss, `outward`.
    fn modelled_limit(&self, limit: f64, outward: f64) -> f64 {
        if self.losses.iter().filter(|&&loss| loss == limit).count() < 2 {
            return limit;
        }
        let excesses = self.losses.iter().map(|loss| outward * (loss - limit));
        let nearest_miss = excesses
            .clone()
            .filter(|&excess| excess > 0.0)
            .reduce(f64::min);
        let nearest_pass = excesses.filter(|&excess| excess < 0.0).reduce(f64::max);
        let gap = nearest_miss.or(nearest_pass.map(f64::abs));
        limit + outward * 0.5 * gap.unwrap_or(limit.abs().max(1.0))
    }

    pub fn condition(
        &self,
        task: &Task,
        recipe: &Recipe,
        fit: &MetricFit,
        averaged: usize,
    ) -> Result<MetricModel> {
        let shape = recipe.shape(&task.space);
        let (rows, inputs, losses) = self.subset(&shape, POSTERIOR_LIMIT);
        let is_measured = |row: &&Evidence| row.measured.contains_key(self.metric);
        let kept = fit
            .members
            .iter()
            .take(averaged)
            .filter(|member| member.evidence > -AVERAGING_WINDOW);
        let kept: Vec<_> = kept
            .filter_map(|member| Some((member, self.warp(task, recipe, member.warp)?)))
            .collect();
        let mut weights: Vec<f64> = kept.iter().map(|(member, _)| member.evidence).collect();
        normal::softmax(&mut weights);
        let member = |((fit, warp), weight): ((&MemberFit, Warp), f64)| {
            let kernel = Shape {
                profile: fit.profile,
                ..shape.clone()
            }
            .kernel(&fit.theta);
            let gp = Gp::new(kernel, inputs.clone(), warp.targets(&losses))?;
            Ok(Member {
                kind: fit.warp,
                profile: fit.profile,
                warp,
                weight,
                gp,
            })
        };
        let members = kept
            .into_par_iter()
            .zip(weights)
            .map(member)
            .collect::<Result<_>>()?;
        Ok(MetricModel {
            metric: self.metric.into(),
            sign: self.sign,
            measurements: self.rows.iter().copied().filter(is_measured).count(),
            is_measured: rows.iter().map(is_measured).collect(),
            allowed: self.allowed.map(|(lower, upper)| {
                (
                    self.modelled_limit(lower, -1.0),
                    self.modelled_limit(upper, 1.0),
                )
            }),
            members,
        })
    }
}

/// Whether hyperparameters fitted to `then` results still serve: until there are 2.5% more.
pub fn is_fresh(then: usize, now: usize) -> bool {
    (then..=then + then / 40).contains(&now)
}

pub struct MetricModel {
    pub metric: String,
    /// The factor between the metric and the loss that is modelled.
    pub sign: f64,
    pub measurements: usize,
    /// For each of a member's targets: whether it is a measurement, and not imputed.
    pub is_measured: Vec<bool>,
    /// The losses that count as meeting its constraint.
    allowed: Option<Allowed>,
    /// Likeliest first, and never empty.
    pub members: Vec<Member>,
}

pub struct Member {
    pub kind: WarpKind,
    pub profile: Profile,
    pub warp: Warp,
    pub weight: f64,
    pub gp: Gp,
}

impl MetricModel {
    pub fn leader(&self) -> &Member {
        &self.members[0]
    }

    /// What its constraint allows, on the scale of the leading GP.
    pub fn allowed(&self) -> Allowed {
        let (lower, upper) = self.allowed.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        let warp = &self.leader().warp;
        (warp.forward(lower), warp.forward(upper))
    }

    /// Four deviations of one measurement, to either side.
    pub fn expectation(&self, point: &Point) -> super::Expectation {
        let Member { gp, warp, .. } = self.leader();
        let (mean, variance) = gp.predict(std::slice::from_ref(point))[0];
        let [a, b] = [-4.0, 4.0]
            .map(|z| self.sign * warp.inverse(mean + z * (variance + gp.kernel.noise).sqrt()));
        (self.metric.clone(), a.min(b), a.max(b))
    }

    /// The mean and variance of the metric in its own units, over all members.
    pub fn predict(&self, points: &[Point]) -> Vec<(f64, f64)> {
        let posteriors: Vec<_> = self
            .members
            .iter()
            .map(|member| member.gp.predict(points))
            .collect();
        let moments = |index: usize| {
            let mut nodes = Vec::new();
            for (member, posterior) in self.members.iter().zip(&posteriors) {
                let (mean, variance) = posterior[index];
                let value = |z: f64| self.sign * member.warp.inverse(mean + z * variance.sqrt());
                nodes.extend(
                    normal::quadrature().map(|(z, weight)| (value(z), weight * member.weight)),
                );
            }
            // The nodes are summed in the losses' own unit, where nothing overflows.
            let unit = self.leader().warp.unit();
            let total: f64 = nodes.iter().map(|(_, weight)| weight).sum();
            let average = |of: &dyn Fn(f64) -> f64| {
                nodes
                    .iter()
                    .map(|(value, weight)| of(value / unit) * (weight / total))
                    .sum::<f64>()
            };
            let mean = average(&|value| value).clamp(f64::MIN, f64::MAX);
            let variance = average(&|value| (value - mean).powi(2));
            (
                (mean * unit).clamp(f64::MIN, f64::MAX),
                (variance * unit * unit).min(f64::MAX),
            )
        };
        (0..points.len()).map(moments).collect()
    }
}
