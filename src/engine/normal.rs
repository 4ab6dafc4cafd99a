//! The standard normal distribution in log space, accurate far into the tails.

use std::f64::consts::{FRAC_1_SQRT_2, PI};

use errorfunctions::RealErrorFunctions;

const LOG_SQRT_TAU: f64 = 0.918_938_533_204_672_7;

pub fn log_pdf(z: f64) -> f64 {
    -0.5 * z * z - LOG_SQRT_TAU
}

/// Φ(z) / φ(z) for z ≤ 0. The scaled error function keeps it exact where both underflow.
fn mills(z: f64) -> f64 {
    (0.5 * PI).sqrt() * (-z * FRAC_1_SQRT_2).erfcx()
}

/// log Φ(z), and its derivative φ(z) / Φ(z).
pub fn log_cdf(z: f64) -> (f64, f64) {
    let ratio = mills(-z.abs());
    if z < 0.0 {
        return (log_pdf(z) + ratio.ln(), 1.0 / ratio);
    }
    let density = log_pdf(z).exp();
    (
        (-density * ratio).ln_1p(),
        density / (1.0 - density * ratio),
    )
}

/// The logarithm of a function of a normal variable, with its derivatives.
#[derive(Clone, Copy, Debug, Default)]
pub struct LogValue {
    pub value: f64,
    pub by_mean: f64,
    pub by_sd: f64,
}

impl LogValue {
    pub const ZERO: Self = Self {
        value: f64::NEG_INFINITY,
        by_mean: 0.0,
        by_sd: 0.0,
    };

    /// `self - smaller` on the linear scale.
    pub fn minus(self, smaller: Self) -> Self {
        if smaller.value < self.value - 36.0 {
            return self;
        }
        // The floor keeps two values that rounding made equal from giving log 0.
        let rest = (-(smaller.value - self.value).exp_m1()).max(1e-16);
        Self {
            value: self.value + rest.ln(),
            by_mean: (self.by_mean - (1.0 - rest) * smaller.by_mean) / rest,
            by_sd: (self.by_sd - (1.0 - rest) * smaller.by_sd) / rest,
        }
    }
}

/// log E[max(best - y, 0)] for y ~ N(mean, sd²). Finite and monotone for |z| up to 1e150.
pub fn log_improvement(best: f64, mean: f64, sd: f64) -> LogValue {
    let z = (best - mean) / sd;
    // With h(z) = φ(z) + z Φ(z): log(sd h), Φ / h and φ / h.
    let (value, cdf_ratio, pdf_ratio) = if z >= 0.0 {
        let density = log_pdf(z).exp();
        let cdf = 1.0 - density * mills(-z);
        let h = density + z * cdf;
        ((sd * h).ln(), cdf / h, density / h)
    } else {
        // h = φ (1 + z Φ / φ). The bracket cancels to about 1 / z², losing z² ulps, so past
        // |z| = 100 its asymptotic series is the more exact.
        let ratio = mills(z);
        let t = 1.0 / (z * z);
        let bracket = if z > -100.0 {
            1.0 + z * ratio
        } else {
            t * (1.0 - t * (3.0 - t * (15.0 - 105.0 * t)))
        };
        (
            log_pdf(z) + (sd * bracket).ln(),
            ratio / bracket,
            1.0 / bracket,
        )
    };
    LogValue {
        value,
        by_mean: -cdf_ratio / sd,
        by_sd: pdf_ratio / sd,
    }
}

/// log P(lower ≤ y ≤ upper) for y ~ N(mean, sd²). One bound may be infinite.
pub fn log_between(lower: f64, upper: f64, mean: f64, sd: f64) -> LogValue {
    // Work in the tail that the interval lies in, where the two probabilities do not cancel.
    let (near, far, side) = if mean - lower > upper - mean {
        (upper, lower, 1.0)
    } else {
        (lower, upper, -1.0)
    };
    let tail = |bound: f64| {
        if bound.is_infinite() {
            return LogValue::ZERO;
        }
        let z = side * (bound - mean) / sd;
        let (value, slope) = log_cdf(z);
        LogValue {
            value,
            by_mean: -side * slope / sd,
            by_sd: -z * slope / sd,
        }
    };
    tail(near).minus(tail(far))
}

/// Turns log weights into shares that sum to one, and returns the log of their total.
pub fn softmax(values: &mut [f64]) -> f64 {
    let top = values.iter().copied().fold(f64::MIN, f64::max);
    values
        .iter_mut()
        .for_each(|value| *value = (*value - top).exp());
    let total = values.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    values.iter_mut().for_each(|value| *value /= total);
    top + total.ln()
}

/// Nodes and weights that average a smooth function over the standard normal distribution.
pub fn quadrature() -> impl Iterator<Item = (f64, f64)> {
    (-12..=12)
        .map(|node| 0.5 * f64::from(node))
        .map(|z| (z, 0.5 * log_pdf(z).exp()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn log_improvement_is_finite_and_monotone_from_1e99_to_minus_1e99() {
        let magnitudes: Vec<f64> = (-9900..=9900)
            .map(|power| 10_f64.powf(f64::from(power) / 100.0))
            .collect();
        let ascending = magnitudes
            .iter()
            .rev()
            .map(|z| -z)
            .chain(magnitudes.iter().copied());
        let mut previous = f64::NEG_INFINITY;
        for z in ascending {
            let LogValue {
                value,
                by_mean,
                by_sd,
            } = log_improvement(z, 0.0, 1.0);
            assert!(
                value.is_finite() && by_mean.is_finite() && by_sd.is_finite(),
                "z = {z}"
            );
            assert!(value >= previous - 1e-15 && by_mean < 0.0, "z = {z}");
            previous = value;
        }
    }

    #[test]
    fn log_improvement_matches_numerical_integration() {
        for z in [-150.0, -99.0, -30.0, -4.0, -0.3, 0.0, 2.5_f64] {
            // h(z) = φ(z) ∫ t exp(z t - t² / 2) dt over t > 0.
            let step = 1e-4 / z.abs().max(1.0);
            let terms = (0..400_000)
                .map(|i| (f64::from(i) + 0.5) * step)
                .map(|t| t * (z * t - 0.5 * t * t).exp());
            let expected = log_pdf(z) + (terms.sum::<f64>() * step).ln();
            assert!(
                (log_improvement(z, 0.0, 1.0).value - expected).abs() < 1e-7,
                "z = {z}"
            );
        }
    }

    #[test]
    fn an_interval_has_the_same_probability_in_either_tail() {
        assert!((log_between(-1.0, 1.0, 0.0, 1.0).value.exp() - 0.682_689_492_137).abs() < 1e-11);
        assert!(
            (log_between(0.0, f64::INFINITY, 1.0, 1.0).value.exp() - 0.841_344_746_069).abs()
                < 1e-11
        );
        let (left, right) = (
            log_between(-51.0, -50.0, 0.0, 1.0),
            log_between(50.0, 51.0, 0.0, 1.0),
        );
        assert!(
            left.value.is_finite() && left.value == right.value && left.by_mean == -right.by_mean
        );
    }
}
