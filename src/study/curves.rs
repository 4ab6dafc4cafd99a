//! Forecasts where a partial learning curve would end.
//!
//! A curve is extrapolated by its own slope and by how fast that is fading, on the log of the step. The finished
//! curves correct the result by what the same extrapolation missed on them. The constants were chosen on LCBench's
//! development tasks and on made-up curves whose best settings start slowly (`benches/development/stopping.py`).

use std::collections::HashMap;

use super::{Status, Study, Trial};
use crate::engine::Imputed;

/// How many of the best finished curves serve as references.
const REFERENCES: usize = 24;
/// The rate at which a slope usually fades, for each factor e of the step, and how far a curve's own rate overrules that.
const USUAL_FADING: f64 = 0.5;
const OWN_FADING: f64 = 0.6;
/// A curve's own rate is believed within these limits. At -1 it goes on in a straight line.
const FADING_LIMITS: (f64, f64) = (-2.0, 2.5);
const STRAIGHT: f64 = -1.0;
/// No extrapolation beats the best result by more than this share of what the best curve gained in all.
const OVERSHOOT: f64 = 0.25;
/// The weight of the guess that the extrapolation misses nothing, in references.
const PRIOR_WEIGHT: f64 = 1.5;
/// The deviation of an extrapolated gain, as a share of it.
const GAIN_DOUBT: f64 = 0.6;
/// The references are few, so the deviation counts what was missed on them this many times.
const MISS_DOUBT: f64 = 1.2;
/// A trial may be so many times slower than the best one, and end as well.
const SLOWNESS: f64 = 3.0;
/// The deviation that this adds, in what the best trial still had to gain so much earlier.
const SLOWNESS_DOUBT: f64 = 1.3;
/// A trial is hopeless once its forecast is so many deviations behind the best result.
const HOPELESS: f64 = 0.9;
/// The deviation above is generous, so as to spare slow starters. The search takes this share of it.
const IMPUTED_DOUBT: f64 = 0.4;
/// It also takes a stopped trial to end so many deviations behind its forecast, or it would keep trying such settings.
const IMPUTED_MARGIN: f64 = 0.15;
/// The median size of a second difference, in deviations of the noise.
const SECOND_DIFFERENCE: f64 = 1.65;
/// It takes so many points to tell noise from a bend.
const FEWEST_FOR_NOISE: usize = 5;

/// A loss, at a time that counts from about 1.
#[derive(Clone, Copy)]
struct Point {
    time: f64,
    loss: f64,
}

/// What a curve says by itself.
#[derive(Clone, Copy)]
struct Trend {
    /// Its last loss, less some of the noise.
    level: f64,
    gain: f64,
    /// The deviation that noise gives to both.
    noise: f64,
}

/// A least-squares line of the loss on the log of the time.
struct Line {
    fall: f64,
    centre: Point,
    /// The root of the sum of squared distances from the centre.
    spread: f64,
}

struct Reference {
    curve: Vec<Point>,
    end: f64,
}

struct Forecast {
    level: f64,
    mean: f64,
    sd: f64,
}

pub(super) struct Forecaster<'a> {
    study: &'a Study,
    /// The factor between the first objective and the loss.
    sign: f64,
    /// The best feasible loss so far.
    best: f64,
    /// Best first.
    references: Vec<Reference>,
    /// Added to each step, for curves that count from 0.
    offset: f64,
    horizon: f64,
    /// Each reference's trend, by the bits of a time.
    trends: HashMap<u64, Vec<Option<Trend>>>,
}

impl<'a> Forecaster<'a> {
    /// `None` until some trial with a curve has finished, and some result is feasible.
    pub fn new(study: &'a Study) -> Option<Self> {
        let (metric, direction) = study.spec.objectives.leading();
        let sign = direction.sign();
        let end =
            |trial: &'a Trial| Some((trial, trial.last_step()?, sign * trial.metrics.get(metric)?));
        let mut finished: Vec<_> = study
            .with_status(Status::Observed)
            .filter_map(end)
            .collect();
        finished.sort_by(|a, b| a.2.total_cmp(&b.2));
        finished.truncate(REFERENCES);
        let longest = finished.iter().map(|(_, step, _)| *step).reduce(f64::max)?;
        let counts_from_zero = study
            .trials
            .iter()
            .any(|trial| trial.curve.first().is_some_and(|point| point.0 <= 0.0));
        let offset = f64::from(counts_from_zero);
        let max_step = study
            .spec
            .early_stopping
            .as_ref()
            .and_then(|rule| rule.max_step);
        let mut forecaster = Self {
            study,
            sign,
            best: sign * study.best(None)?.metrics[metric],
            references: Vec::new(),
            offset,
            horizon: max_step.unwrap_or(longest) + offset,
            trends: HashMap::new(),
        };
        for (trial, _, end) in finished {
            let curve = forecaster.points(trial);
            forecaster.references.push(Reference { curve, end });
        }
        Some(forecaster)
    }

    /// In the metric's own units, if it has next to no chance of beating the best result.
    pub fn hopeless_end(&mut self, trial: &Trial) -> Option<f64> {
        let forecast = self.forecast(trial)?;
        // Whatever its trend, a trial goes on while it keeps up with the best one.
        let pace = self.references[0].best_by(trial.last_step()? + self.offset);
        let is_behind = forecast.level > self.best.max(pace);
        let is_hopeless = is_behind && forecast.mean - self.best > HOPELESS * forecast.sd;
        is_hopeless.then_some(self.sign * forecast.mean)
    }

    /// What the search takes a stopped trial to be worth. That is never more than the best result.
    pub fn imputed(&mut self, trial: &Trial) -> Option<Imputed> {
        let forecast = self.forecast(trial)?;
        Some(Imputed {
            metric: self.study.spec.objectives.leading().0.clone(),
            mean: self.sign * (forecast.mean + IMPUTED_MARGIN * forecast.sd).max(self.best),
            sd: IMPUTED_DOUBT * forecast.sd,
            saved: (1.0 - (trial.last_step()? + self.offset) / self.horizon).max(0.0),
        })
    }

    fn points(&self, trial: &Trial) -> Vec<Point> {
        let point = |&(step, value): &(f64, f64)| Point {
            time: step + self.offset,
            loss: self.sign * value,
        };
        trial.curve.iter().map(point).collect()
    }

    fn forecast(&mut self, trial: &Trial) -> Option<Forecast> {
        let curve = self.points(trial);
        let now = curve.last()?.time;
        let trend = self.bounded(Trend::of(&curve, self.horizon)?);
        let (bias, misses) = self.correction(trend, now);

        let behind = (trend.level - self.best).max(0.0);
        let whole_way = curve[0].loss - self.best;
        let still_to_go = if whole_way > behind {
            behind / whole_way
        } else {
            1.0
        };
        let slowness = (self.references[0].best_by(now / SLOWNESS) - self.best).clamp(0.0, behind);
        let doubts = [
            GAIN_DOUBT * trend.gain,
            trend.noise,
            MISS_DOUBT * misses,
            SLOWNESS_DOUBT * slowness * still_to_go,
        ];
        let forecast = Forecast {
            level: trend.level,
            mean: trend.level - trend.gain - bias,
            sd: doubts.into_iter().fold(0.0, f64::hypot),
        };
        (forecast.mean.is_finite() && forecast.sd.is_finite()).then_some(forecast)
    }

    fn bounded(&self, trend: Trend) -> Trend {
        let worst = self.references[0]
            .curve
            .iter()
            .map(|point| point.loss)
            .fold(self.best, f64::max);
        let room = (trend.level - self.best).max(0.0) + OVERSHOOT * (worst - self.best);
        Trend {
            gain: trend.gain.min(room),
            ..trend
        }
    }

    /// The mean and the root mean square of what the references gained beyond their trends at this time.
    /// Those that stood near the same level count the most.
    fn correction(&mut self, own: Trend, now: f64) -> (f64, f64) {
        if !self.trends.contains_key(&now.to_bits()) {
            let trend = |reference: &Reference| {
                let known = reference.curve.partition_point(|point| point.time <= now);
                Some(self.bounded(Trend::of(&reference.curve[..known], self.horizon)?))
            };
            let trends = self.references.iter().map(trend).collect();
            self.trends.insert(now.to_bits(), trends);
        }
        let mut total = PRIOR_WEIGHT;
        let mut sum = 0.0;
        let mut squares = 0.0;
        for (reference, trend) in self.references.iter().zip(&self.trends[&now.to_bits()]) {
            let Some(trend) = trend else { continue };
            let miss = trend.level - trend.gain - reference.end;
            let reach = ((trend.level - self.best).abs() + own.gain).max(f64::MIN_POSITIVE);
            let weight = 1.0 / (1.0 + ((own.level - trend.level) / reach).powi(2));
            total += weight;
            sum += weight * miss;
            squares += weight * miss * miss;
        }
        (sum / total, (squares / total).sqrt())
    }
}

impl Reference {
    /// The best loss that it had reached by a time, interpolated.
    fn best_by(&self, time: f64) -> f64 {
        let known = self
            .curve
            .partition_point(|point| point.time <= time)
            .max(1);
        let last = self.curve[known - 1];
        let best = self.curve[..known]
            .iter()
            .map(|point| point.loss)
            .fold(last.loss, f64::min);
        self.curve.get(known).map_or(best, |next| {
            let share = ((time - last.time) / (next.time - last.time)).max(0.0);
            best + share * (next.loss - best).min(0.0)
        })
    }
}

impl Trend {
    /// `None` for an empty curve.
    fn of(curve: &[Point], horizon: f64) -> Option<Self> {
        let last = *curve.last()?;
        let from = |share: f64| {
            curve
                .partition_point(|point| point.time <= share * last.time)
                .saturating_sub(1)
        };
        let Some(recent) = Line::through(&curve[from(0.5)..]) else {
            return Some(Self {
                level: last.loss,
                gain: 0.0,
                noise: 0.0,
            });
        };
        let noise = noise(&curve[from(0.25) + 1..]);
        let error = noise / recent.spread;
        let halfway = curve.partition_point(|point| point.time < 0.5 * last.time);
        let earlier = Line::through(&curve[from(0.25)..=halfway]);
        let fading = earlier.and_then(|earlier| recent.fading_since(&earlier, error));
        let fading = fading.map_or(USUAL_FADING, |own| {
            USUAL_FADING + OWN_FADING * (own - USUAL_FADING)
        });
        let fading = fading.max(STRAIGHT);

        // The integral of the fading slope, for a slope of 1 at the centre of the recent points.
        let since = (last.time / recent.centre.time).ln();
        let ahead = (horizon / last.time).ln().max(0.0);
        let span = if fading.abs() > f64::EPSILON {
            -(-fading * ahead).exp_m1() / fading
        } else {
            ahead
        };
        let reach = (-fading * since).exp() * span;
        let on_the_line = recent.centre.loss - recent.fall * since;
        Some(Self {
            level: on_the_line
                .max(last.loss - 2.0 * noise)
                .min(last.loss + 2.0 * noise),
            gain: recent.fall.max(0.0) * reach,
            noise: noise.hypot(0.5 * error * reach),
        })
    }
}

impl Line {
    /// `None` for fewer than two points.
    fn through(points: &[Point]) -> Option<Self> {
        let count = points.len() as f64;
        let log_time = points.iter().map(|point| point.time.ln()).sum::<f64>() / count;
        let loss = points.iter().map(|point| point.loss / count).sum::<f64>();
        let distance = |point: &Point| point.time.ln() - log_time;
        let squares: f64 = points.iter().map(|point| distance(point).powi(2)).sum();
        let products: f64 = points
            .iter()
            .map(|point| distance(point) * (loss - point.loss))
            .sum();
        (points.len() > 1).then(|| Self {
            fall: products / squares,
            centre: Point {
                time: log_time.exp(),
                loss,
            },
            spread: squares.sqrt(),
        })
    }

    /// `error` is that of a slope. Slopes within it are taken to be alike.
    fn fading_since(&self, earlier: &Self, error: f64) -> Option<f64> {
        const LEAST_SHARE: f64 = 1e-3;
        let floor = error + LEAST_SHARE * (self.fall.abs() + earlier.fall.abs());
        let ratio = (earlier.fall.max(0.0) + floor) / (self.fall.max(0.0) + floor);
        let rate = ratio.ln() / (self.centre.time / earlier.centre.time).ln();
        rate.is_finite()
            .then(|| rate.clamp(FADING_LIMITS.0, FADING_LIMITS.1))
    }
}

/// The deviation of one value around a smooth curve.
fn noise(points: &[Point]) -> f64 {
    if points.len() < FEWEST_FOR_NOISE {
        return 0.0;
    }
    let bend = |three: &[Point]| (three[0].loss - 2.0 * three[1].loss + three[2].loss).abs();
    let mut bends: Vec<f64> = points.windows(3).map(bend).collect();
    bends.sort_by(f64::total_cmp);
    bends[bends.len() / 2] / SECOND_DIFFERENCE
}
