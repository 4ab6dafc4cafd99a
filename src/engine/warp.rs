//! Increasing maps from a metric's losses to the standardized values that its GP models.

use serde::{Deserialize, Serialize};

use super::gp::Targets;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WarpKind {
    Identity,
    /// For values of one sign that span orders of magnitude.
    Log,
    /// For a constrained metric: straight around its limit, and a log far to either side.
    Asinh,
    /// Logs of the distance from the best value, which compress a long tail of bad ones.
    SoftTail,
    HardTail,
    /// A log of the distance from the worst value, which brings out slopes on a plateau of bad ones.
    SoftPlateau,
    /// For values that level off at both ends, as yields and accuracies do.
    Sigmoid,
}

/// Fewer results than this say nothing of their shape.
const FEWEST: usize = 4;
/// A log is worth trying on values that differ by this factor.
const LOG_RATIO: f64 = 3.0;
/// A sigmoid levels off beyond the best and the worst value by this share of their distance.
const SIGMOID_MARGIN: f64 = 0.07;
/// So many deviations away, a limit is as surely met or missed as at any distance.
const FARTHEST: f64 = 1e12;

#[derive(Clone, Debug)]
pub struct Warp {
    /// A power of two near the largest loss. The curve sees losses in this unit, so that squares
    /// neither overflow nor vanish.
    unit: f64,
    curve: Curve,
    centre: f64,
    scale: f64,
}

/// The losses that a constraint allows. One end may be infinite.
pub type Allowed = (f64, f64);

#[derive(Clone, Copy, Debug)]
enum Curve {
    Line,
    Log {
        sign: f64,
    },
    Asinh {
        origin: f64,
        width: f64,
    },
    /// The logit of the place between `low - margin` and `high + margin`, continued as lines
    /// beyond `low` and `high`.
    Logit {
        low: f64,
        high: f64,
        margin: f64,
    },
    /// log(offset + distance from the origin), continued as a line beyond the origin.
    LogFrom {
        origin: f64,
        sign: f64,
        offset: f64,
    },
}

impl Warp {
    /// Fits a warp to losses, unless its kind does not apply to them. Under a constraint it depends
    /// on their place beside its limits, and not on where their zero happens to lie.
    pub fn new(kind: WarpKind, losses: &[f64], allowed: Option<Allowed>) -> Option<Self> {
        let (low, high) = span(losses);
        let unit = match high.max(-low) {
            0.0 => 1.0,
            size => size.max(f64::MIN_POSITIVE).log2().floor().exp2(),
        };
        let losses: Vec<f64> = losses.iter().map(|loss| loss / unit).collect();
        let allowed = allowed.map(|(lower, upper)| (lower / unit, upper / unit));
        let curve = match kind {
            WarpKind::Identity => Curve::Line,
            _ if losses.len() < FEWEST || low == high => return None,
            _ => Curve::fit(kind, &losses, allowed)?,
        };

        let bent: Vec<f64> = losses.iter().map(|&loss| curve.at(loss).0).collect();
        let centre = bent.iter().sum::<f64>() / bent.len() as f64;
        let spread = (bent
            .iter()
            .map(|value| (value - centre).powi(2))
            .sum::<f64>()
            / bent.len() as f64)
            .sqrt();
        // Equal results say nothing of the scale. Their distance from a limit, or their size, stands in.
        let to_limit =
            allowed.map(|(lower, upper)| (centre - lower).abs().min((centre - upper).abs()));
        let stand_in = to_limit
            .filter(|distance| distance.is_normal())
            .unwrap_or(centre.abs().max(1.0));
        let scale = if spread > 1e-14 * centre.abs() {
            spread
        } else {
            stand_in
        };
        Some(Self {
            unit,
            curve,
            centre,
            scale,
        })
    }

    /// The size of the losses.
    pub fn unit(&self) -> f64 {
        self.unit
    }

    pub fn forward(&self, loss: f64) -> f64 {
        if loss.is_infinite() {
            return loss;
        }
        let bent = self.curve.at(loss / self.unit).0;
        ((bent - self.centre) / self.scale).clamp(-FARTHEST, FARTHEST)
    }

    pub fn log_slope(&self, loss: f64) -> f64 {
        self.curve.at(loss / self.unit).1.ln() - self.scale.ln() - self.unit.ln()
    }

    pub fn inverse(&self, value: f64) -> f64 {
        let loss = self.unit * self.curve.inverse(self.centre + self.scale * value);
        loss.clamp(f64::MIN, f64::MAX)
    }

    /// The term that makes likelihoods under different warps comparable.
    pub fn log_jacobian(&self, losses: &[f64]) -> f64 {
        let plain = Self::new(WarpKind::Identity, losses, None).expect("it always applies");
        let mut sorted = losses.to_vec();
        sorted.sort_by(f64::total_cmp);
        // A warp would be rewarded without limit for being steep where results repeat.
        let of_ties = |ties: &[f64]| {
            self.log_slope(ties[0]) + (ties.len() - 1) as f64 * plain.log_slope(ties[0])
        };
        sorted.chunk_by(|a, b| a == b).map(of_ties).sum()
    }

    pub fn targets(&self, losses: &[f64]) -> Targets {
        Targets::new(losses.iter().map(|&loss| self.forward(loss)).collect())
    }
}

fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    *values.select_nth_unstable_by(middle, f64::total_cmp).1
}

impl Curve {
    fn fit(kind: WarpKind, losses: &[f64], allowed: Option<Allowed>) -> Option<Self> {
        let (low, high) = span(losses);
        let middle = median(losses.to_vec());
        let typical = if middle > low {
            middle - low
        } else {
            high - low
        };
        // Where no result is allowed yet, the curve bends over the distance to the limit at the
        // least. A sharper bend would put that limit out of the model's reach.
        let (lower, upper) = allowed.unwrap_or((low, high));
        let from_best = |offset: f64| Self::LogFrom {
            origin: low,
            sign: 1.0,
            offset: offset.max(low - upper),
        };
        let from_worst = |offset: f64| Self::LogFrom {
            origin: high,
            sign: -1.0,
            offset: offset.max(lower - high),
        };
        let curve = match (kind, allowed) {
            (WarpKind::Identity, _) => Self::Line,
            (WarpKind::Log, None) if low > 0.0 && high > LOG_RATIO * low => Self::Log { sign: 1.0 },
            (WarpKind::Log, None) if high < 0.0 && low < LOG_RATIO * high => {
                Self::Log { sign: -1.0 }
            }
            (WarpKind::Log, None) => return None,
            (WarpKind::Log, Some(_)) => {
                // The zero is estimated: it is where the median becomes the ends' geometric mean.
                let (below, above) = (middle - low, high - middle);
                let offset = below.min(above).powi(2) / (above - below).abs();
                if offset == 0.0 || offset + (high - low) <= LOG_RATIO * offset {
                    return None;
                }
                if below < above {
                    from_best(offset)
                } else {
                    from_worst(offset)
                }
            }
            (WarpKind::Asinh, None) | (WarpKind::Sigmoid, Some(_)) => return None,
            (WarpKind::Sigmoid, None) => Self::Logit {
                low,
                high,
                margin: SIGMOID_MARGIN * (high - low),
            },
            (WarpKind::Asinh, Some(_)) => {
                let origin = if (middle - lower).abs() < (middle - upper).abs() {
                    lower
                } else {
                    upper
                };
                let width = 0.5 * median(losses.iter().map(|loss| (loss - origin).abs()).collect());
                Self::Asinh { origin, width }
            }
            (WarpKind::SoftTail, _) => from_best(typical),
            (WarpKind::HardTail, _) => from_best(0.1 * typical),
            (WarpKind::SoftPlateau, _) => from_worst(0.3 * (high - low)),
        };
        // At an extreme width or offset, the results would no longer differ.
        let rise = curve.at(high).0 - curve.at(low).0;
        (rise.is_finite() && rise > 1e-9).then_some(curve)
    }

    fn inverse(self, bent: f64) -> f64 {
        /// Its exponential is still finite.
        const LARGEST_LOG: f64 = 700.0;
        match self {
            Self::Line => bent,
            Self::Logit { low, high, margin } => {
                let share = 1.0 / (1.0 + (-bent).exp());
                let inside = (low - margin + share * (high - low + 2.0 * margin)).clamp(low, high);
                let (reached, slope) = self.at(inside);
                inside + (bent - reached) / slope
            }
            Self::Log { sign } => sign * (sign * bent).min(LARGEST_LOG).exp(),
            Self::Asinh { origin, width } => {
                origin + width * bent.clamp(-LARGEST_LOG, LARGEST_LOG).sinh()
            }
            Self::LogFrom {
                origin,
                sign,
                offset,
            } => {
                let log = sign * bent;
                let distance = if log < 0.0 {
                    log
                } else {
                    log.min(LARGEST_LOG).exp_m1()
                };
                origin + sign * offset * distance
            }
        }
    }

    /// The value and the slope.
    fn at(self, loss: f64) -> (f64, f64) {
        match self {
            Self::Line => (loss, 1.0),
            Self::Logit { low, high, margin } => {
                let inside = loss.clamp(low, high);
                let above = inside - low + margin;
                let below = high - inside + margin;
                let slope = 1.0 / above + 1.0 / below;
                ((above / below).ln() + slope * (loss - inside), slope)
            }
            Self::Log { sign } => {
                let size = (sign * loss).max(1e-300);
                (sign * size.ln(), 1.0 / size)
            }
            Self::Asinh { origin, width } => {
                let distance = loss - origin;
                ((distance / width).asinh(), 1.0 / distance.hypot(width))
            }
            Self::LogFrom {
                origin,
                sign,
                offset,
            } => {
                let distance = sign * (loss - origin) / offset;
                (
                    sign * if distance < 0.0 {
                        distance
                    } else {
                        distance.ln_1p()
                    },
                    1.0 / (offset * (1.0 + distance.max(0.0))),
                )
            }
        }
    }
}

pub fn span(values: &[f64]) -> (f64, f64) {
    values
        .iter()
        .fold((f64::INFINITY, f64::NEG_INFINITY), |(low, high), &value| {
            (low.min(value), high.max(value))
        })
}
