//! How a strategy models a metric: the terms of its prior, and the warps to choose from.

use std::ops::Range;
use std::sync::Arc;

use super::cues::{is_amount, ratio, wideness};
use super::gp::terms::{Common, Form, LENGTHSCALES, Level, Stationary, Term, Trend};
use super::gp::{Bend, Geometry, LogNormal, NOISE, Shape};
use super::knowledge::{Guidance, Precedent, believed_scale};
use super::warp::WarpKind;
use super::{Strategy, Task, Tuning};

/// The number of parameters at which `Tuning::lengthscale` holds.
const TYPICAL_WIDTH: f64 = 5.0;
/// Beyond so many parameters few matter, so the lengthscales get this much more spread for each factor e.
const MANY_PARAMETERS: f64 = 12.0;
const SPARSITY: f64 = 0.4;
/// The constants are learnt on spaces up to about this width. Beyond it lengthscales stop growing, and
/// there is no trend: a slope for each of hundreds of parameters hides the few that matter.
const WIDEST_LEARNT: f64 = 20.0;
/// A range is bent no more than one whose ends differ by this factor.
const WIDEST_RATIO: f64 = 100.0;

/// The logs that a fit may reach. Beyond them a hyperparameter changes nothing, or makes K singular.
const LENGTHSCALE_LIMITS: Range<f64> = -4.5..6.0;
const SIGNAL_LIMITS: Range<f64> = -10.0..7.0;
const NOISE_LIMITS: Range<f64> = -19.0..0.5;
const TREND_LIMITS: Range<f64> = -15.0..6.0;

pub struct Recipe {
    pub shape: Arc<Shape>,
    /// Each with the evidence, in nats, that it needs over the first.
    pub warps: Vec<(WarpKind, f64)>,
    pub guidance: Guidance,
}

impl Recipe {
    pub fn of(task: &Task, metric: &str, precedents: &[Precedent]) -> Self {
        let is_auto = task.settings.strategy == Strategy::Auto;
        let mut geometry = Geometry::new(&task.space, |axis| match believed_scale(task, axis) {
            Some(bend) => bend,
            None if is_auto => usual_bend(task, axis),
            None => Bend::default(),
        });
        let mut ingredients = if is_auto {
            Ingredients::auto(task, metric, &geometry)
        } else {
            Ingredients::plain(task)
        };
        let width = geometry.width();
        let guidance = Guidance::new(task, metric, precedents, &mut geometry);
        ingredients.terms.extend(guidance.term());

        Self {
            shape: shape(
                task,
                geometry,
                width,
                &guidance,
                &ingredients.tuning,
                ingredients.terms,
            ),
            warps: ingredients.warps,
            guidance,
        }
    }

    pub fn handicap(&self, warp: WarpKind) -> f64 {
        let listed = self.warps.iter().find(|(kind, _)| *kind == warp);
        listed.map_or(f64::INFINITY, |(_, handicap)| *handicap)
    }
}

/// A strategy's own part of a recipe.
struct Ingredients {
    tuning: Tuning,
    /// Those besides the level and the stationary one.
    terms: Vec<Box<dyn Term>>,
    warps: Vec<(WarpKind, f64)>,
}

impl Ingredients {
    /// One stationary term, under textbook priors.
    fn plain(task: &Task) -> Self {
        let tuning = Tuning {
            lengthscale: (0.3 * TYPICAL_WIDTH.sqrt()).ln(),
            lengthscale_growth: 0.5,
            choice_stretch: 2.0_f64.ln(),
            shared_spread: 0.5,
            own_spread: 0.8,
            level_variance: 1.5_f64.ln(),
            signal: 0.0,
            signal_spread: 1.5,
            noise: -7.0,
            noise_spread: 3.0,
            log_handicap: 2.0,
            ..task.settings.tuning
        };
        Self {
            tuning,
            terms: Vec::new(),
            warps: vec![
                (WarpKind::Identity, 0.0),
                (WarpKind::Log, tuning.log_handicap),
            ],
        }
    }

    fn auto(task: &Task, metric: &str, geometry: &Geometry) -> Self {
        let mut tuning = task.settings.tuning;
        let width = geometry.width() as f64;
        tuning.own_spread += SPARSITY * (width / MANY_PARAMETERS).ln().max(0.0);
        tuning.lengthscale -= tuning.lengthscale_growth * (width / WIDEST_LEARNT).ln().max(0.0);
        let wideness = wideness(&task.space);
        tuning.bowl *= (wideness * tuning.wide_bowl).exp();
        tuning.bowl_variance += 2.0 * wideness * tuning.wide_bowl;
        tuning.lean += wideness * tuning.wide_lean;
        tuning.lengthscale += wideness * tuning.wide_lengthscale;
        if !task.objectives.contains_key(metric) {
            // The ranges were chosen with the objectives in mind, and say nothing of other metrics.
            tuning.bowl = 0.0;
            tuning.lean = 0.0;
        }
        let trend = Trend {
            weights: LogNormal {
                name: "trend",
                means: vec![tuning.slopes - width.ln(), tuning.curvatures - width.ln()],
                shared: 0.0,
                own: tuning.trend_spread,
                limits: TREND_LIMITS,
            },
            features: geometry.ordered(),
        };
        let bowl = Common {
            form: Form::Parabola,
            features: geometry.ordered(),
            mean: tuning.bowl / width.sqrt(),
            variance: tuning.bowl_variance.exp() / width,
        };
        let amounts = task
            .space
            .axes()
            .filter(|&axis| is_amount(task.space.parameter(axis)));
        let lean = Common {
            form: Form::Line,
            features: amounts.collect(),
            mean: -tuning.lean / width.sqrt(),
            variance: tuning.lean_variance.exp() / width,
        };
        let broad: Vec<Box<dyn Term>> = if width <= WIDEST_LEARNT {
            vec![Box::new(trend), Box::new(bowl), Box::new(lean)]
        } else {
            Vec::new()
        };
        Self {
            tuning,
            terms: broad,
            warps: vec![
                (WarpKind::Identity, 0.0),
                (WarpKind::Log, tuning.log_handicap),
                (WarpKind::SoftTail, tuning.soft_tail_handicap),
                (WarpKind::HardTail, tuning.hard_tail_handicap),
                (WarpKind::SoftPlateau, tuning.plateau_handicap),
                (WarpKind::Sigmoid, tuning.sigmoid_handicap),
                (WarpKind::Asinh, tuning.log_handicap),
            ],
        }
    }
}

/// Adds a level, a stationary term and noise to the other `terms`. `width` is that of the space alone.
fn shape(
    task: &Task,
    geometry: Geometry,
    width: usize,
    guidance: &Guidance,
    tuning: &Tuning,
    mut terms: Vec<Box<dyn Term>>,
) -> Arc<Shape> {
    let growth = (width as f64 / TYPICAL_WIDTH).ln();
    let ordered = tuning.lengthscale + tuning.lengthscale_growth * growth;
    let unordered = ordered + tuning.choice_stretch;
    let mean = |column| {
        let usual = if geometry.is_ordered(column) {
            ordered
        } else {
            unordered
        };
        guidance.lengthscale(task, column, usual)
    };
    let mut signal = tuning.signal;
    if !guidance.related.is_empty() {
        signal += tuning.related_signal;
    }
    terms.push(Box::new(Level {
        variance: tuning.level_variance.exp(),
    }));
    terms.push(Box::new(Stationary {
        profile: task.settings.kernel.unwrap_or_default(),
        signal: LogNormal::single("signal", signal, tuning.signal_spread, SIGNAL_LIMITS),
        lengthscales: LogNormal {
            name: LENGTHSCALES,
            means: (0..geometry.width()).map(mean).collect(),
            shared: tuning.shared_spread,
            own: tuning.own_spread,
            limits: LENGTHSCALE_LIMITS,
        },
    }));
    let noise = LogNormal::single(NOISE, tuning.noise, tuning.noise_spread, NOISE_LIMITS);
    Shape::new(geometry, terms, Some(noise))
}

fn usual_bend(task: &Task, axis: usize) -> Bend {
    let ratio = ratio(task.space.parameter(axis)).unwrap_or(1.0);
    Bend::towards_log(ratio.min(WIDEST_RATIO).powf(task.settings.tuning.bend))
}
