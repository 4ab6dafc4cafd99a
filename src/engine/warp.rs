//! Increasing maps from a metric's losses to the standardized values that its GP models.

use serde::{Deserialize, Serialize};

use super::gp::Targets;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum WarpKind {
    Identity,
    /// For values of one sign that span orders of magnitude.
    Log,
    /// A log that tolerates zeros and both signs.
    Asinh,
    /// Logs of the distance from the best value, which compress a long tail of bad ones.
    SoftTail,
    HardTail,
    /// Logs of the distance from the worst value, which bring out slopes on a plateau of bad ones.
    SoftPlateau,
    HardPlateau,
}

#[derive(Clone, Debug)]
pub struct Warp {
    curve: Curve,
    centre: f64,
    scale: f64,
}

#[derive(Clone, Copy, Debug)]
enum Curve {
    Line,
    Log {
        sign: f64,
    },
    Asinh {
        width: f64,
    },
    /// log(offset + distance from the origin), continued as a line beyond the origin.
    LogFrom {
        origin: f64,
        sign: f64,
        offset: f64,
    },
}

impl Warp {
    /// Fits a warp to losses, unless its kind does not apply to them.
    pub fn new(kind: WarpKind, losses: &[f64]) -> Option<Self> {
        let (low, high) = span(losses);
        let curve = match kind {
            WarpKind::Identity => Curve::Line,
            _ if losses.len() < 4 || low == high => return None,
            WarpKind::Log if low > 0.0 && high > 3.0 * low => Curve::Log { sign: 1.0 },
            WarpKind::Log if high < 0.0 && low < 3.0 * high => Curve::Log { sign: -1.0 },
            WarpKind::Log => return None,
            WarpKind::Asinh => Curve::Asinh {
                width: 0.05 * high.max(-low),
            },
            WarpKind::SoftTail | WarpKind::HardTail => {
                let mut sorted = losses.to_vec();
                let median = *sorted
                    .select_nth_unstable_by(losses.len() / 2, f64::total_cmp)
                    .1;
                let typical = if median > low {
                    median - low
                } else {
                    high - low
                };
                Curve::LogFrom {
                    origin: low,
                    sign: 1.0,
                    offset: typical * if kind == WarpKind::SoftTail { 1.0 } else { 0.1 },
                }
            }
            WarpKind::SoftPlateau => Curve::LogFrom {
                origin: high,
                sign: -1.0,
                offset: 0.3 * (high - low),
            },
            WarpKind::HardPlateau => Curve::LogFrom {
                origin: high,
                sign: -1.0,
                offset: 0.03 * (high - low),
            },
        };
        let bent: Vec<f64> = losses.iter().map(|&loss| curve.at(loss).0).collect();
        let centre = bent.iter().sum::<f64>() / bent.len() as f64;
        let spread = (bent
            .iter()
            .map(|value| (value - centre).powi(2))
            .sum::<f64>()
            / bent.len() as f64)
            .sqrt();
        // Equal results say nothing of the scale, so their size stands in for it.
        let scale = if spread > 1e-14 * centre.abs() && spread > 1e-150 {
            spread
        } else {
            centre.abs().max(1.0)
        };
        Some(Self {
            curve,
            centre,
            scale,
        })
    }

    pub fn forward(&self, loss: f64) -> f64 {
        if loss.is_infinite() {
            loss
        } else {
            (self.curve.at(loss).0 - self.centre) / self.scale
        }
    }

    pub fn slope(&self, loss: f64) -> f64 {
        self.curve.at(loss).1 / self.scale
    }

    pub fn inverse(&self, value: f64) -> f64 {
        let bent = self.centre + self.scale * value;
        match self.curve {
            Curve::Line => bent,
            Curve::Log { sign } => sign * (sign * bent).min(345.0).exp(),
            Curve::Asinh { width } => width * bent.clamp(-300.0, 300.0).sinh(),
            Curve::LogFrom {
                origin,
                sign,
                offset,
            } => {
                let log = sign * bent;
                origin
                    + sign
                        * offset
                        * if log < 0.0 {
                            log
                        } else {
                            log.min(300.0).exp_m1()
                        }
            }
        }
    }

    /// The term that makes likelihoods under different warps comparable.
    pub fn log_jacobian(&self, losses: &[f64]) -> f64 {
        let mut sorted = losses.to_vec();
        sorted.sort_by(f64::total_cmp);
        let (mut total, plain) = (
            0.0,
            Self::new(WarpKind::Identity, losses).expect("it always applies"),
        );
        for ties in sorted.chunk_by(|a, b| a == b) {
            // Otherwise a warp would be rewarded without limit for being steep where results repeat.
            total += self.slope(ties[0]).ln() + (ties.len() - 1) as f64 * plain.slope(ties[0]).ln();
        }
        total
    }

    /// Moves the zero, to which a GP returns far from its data, by so many deviations.
    pub fn shifted(self, deviations: f64) -> Self {
        Self {
            centre: self.centre + deviations * self.scale,
            ..self
        }
    }

    pub fn targets(&self, losses: &[f64]) -> Targets {
        Targets::new(losses.iter().map(|&loss| self.forward(loss)).collect())
    }
}

impl Curve {
    /// The value and the slope.
    fn at(self, loss: f64) -> (f64, f64) {
        match self {
            Self::Line => (loss, 1.0),
            Self::Log { sign } => {
                let size = (sign * loss).max(1e-300);
                (sign * size.ln(), 1.0 / size)
            }
            Self::Asinh { width } => ((loss / width).asinh(), 1.0 / loss.hypot(width)),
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

/// Pulls the few values that lie absurdly far from the rest, such as a 1e50 from a diverged run, to
/// just beyond them. They stay the worst or the best, but no longer flatten everything else.
pub fn tame_outliers(losses: &mut [f64]) {
    losses
        .iter_mut()
        .for_each(|loss| *loss = loss.clamp(-1e150, 1e150));
    let mut sorted = losses.to_vec();
    sorted.sort_by(f64::total_cmp);
    let count = sorted.len();
    if count < 4 {
        return;
    }
    // A leap in the good direction may be a real discovery, so it takes a far larger gap.
    for (side, gap) in [(1.0, 1e4), (-1.0, 1e9)] {
        let from_end =
            |rank: usize| side * sorted[if side > 0.0 { count - 1 - rank } else { rank }];
        let inner = from_end(count - 1 - count / 5);
        let fence = (1..=count.div_ceil(5)).rev().find_map(|outliers| {
            let (edge, width) = (from_end(outliers), from_end(outliers) - inner);
            (width > 0.0 && from_end(outliers - 1) - edge > gap * width).then_some(edge + width)
        });
        if let Some(fence) = fence {
            losses
                .iter_mut()
                .for_each(|loss| *loss = side * (side * *loss).min(fence));
        }
    }
}
