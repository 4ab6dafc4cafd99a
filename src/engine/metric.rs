//! The model of one metric: a GP on its losses, under the likeliest warp.

use anyhow::{Context, Result};

use super::fit::MetricFit;
use super::gp::Gp;
use super::knowledge::Guidance;
use super::recipe::Recipe;
use super::series::Series;
use super::warp::{Allowed, Warp, WarpKind};
use super::{Evidence, Expectation, normal};
use crate::space::Point;

/// A result further from the prediction than so many deviations is a surprise.
const SURPRISE: f64 = 4.0;

pub struct MetricModel {
    pub metric: String,
    /// The factor between the metric and the loss that is modelled.
    pub sign: f64,
    pub measurements: usize,
    /// For each of the GP's targets: whether it is a measurement, and not imputed.
    pub is_measured: Vec<bool>,
    /// The losses that count as meeting its constraint.
    allowed: Option<Allowed>,
    pub kind: WarpKind,
    pub warp: Warp,
    pub gp: Gp,
    pub guidance: Guidance,
}

impl MetricModel {
    pub fn new(series: &Series, recipe: &Recipe, fit: &MetricFit) -> Result<Self> {
        const UNSUITED: &str = "the fit is that of another model";
        let variant = fit.variants.first().context(UNSUITED)?;
        let shape = &recipe.shape;
        let theta = shape
            .prior
            .theta(&variant.hyperparameters)
            .context(UNSUITED)?;
        let warp = series.warp(variant.warp).context(UNSUITED)?;
        let seen = series.subset(&shape.geometry, series.limits.seen);
        let is_measured = |row: &&Evidence| row.measured.contains_key(series.metric);
        Ok(Self {
            metric: series.metric.into(),
            sign: series.sign,
            measurements: series.rows.iter().copied().filter(is_measured).count(),
            is_measured: seen.rows.iter().map(is_measured).collect(),
            allowed: series.modelled_limits(),
            kind: variant.warp,
            guidance: recipe.guidance.clone(),
            gp: Gp::new(
                shape.kernel(&theta),
                seen.inputs.clone(),
                seen.targets(&warp),
            )?,
            warp,
        })
    }

    /// What its constraint allows, on the GP's scale.
    pub fn allowed(&self) -> Allowed {
        let (lower, upper) = self.allowed.unwrap_or((f64::NEG_INFINITY, f64::INFINITY));
        (self.warp.forward(lower), self.warp.forward(upper))
    }

    /// From the GP's scale to the metric's own units.
    pub fn unwarped(&self, value: f64) -> f64 {
        self.sign * self.warp.inverse(value)
    }

    pub fn expectation(&self, point: &Point) -> Expectation {
        let (mean, variance) = self.gp.predict(std::slice::from_ref(point))[0];
        let sd = (variance + self.gp.kernel.noise()).sqrt();
        let [a, b] = [-SURPRISE, SURPRISE].map(|z| self.unwarped(mean + z * sd));
        (self.metric.clone(), a.min(b), a.max(b))
    }

    /// The mean and variance of the metric in its own units.
    pub fn predict(&self, points: &[Point]) -> Vec<(f64, f64)> {
        // The nodes are summed in the losses' own unit, where nothing overflows.
        let unit = self.warp.unit();
        let total: f64 = normal::quadrature().map(|(_, weight)| weight).sum();
        let moments = |(mean, variance): (f64, f64)| {
            let node = |(z, weight): (f64, f64)| {
                (
                    self.unwarped(mean + z * variance.sqrt()) / unit,
                    weight / total,
                )
            };
            let nodes: Vec<(f64, f64)> = normal::quadrature().map(node).collect();
            let average = |of: &dyn Fn(f64) -> f64| {
                nodes
                    .iter()
                    .map(|&(value, weight)| of(value) * weight)
                    .sum::<f64>()
            };
            let mean = average(&|value| value).clamp(f64::MIN, f64::MAX);
            let variance = average(&|value| (value - mean).powi(2));
            (
                (mean * unit).clamp(f64::MIN, f64::MAX),
                (variance * unit * unit).min(f64::MAX),
            )
        };
        self.gp.predict(points).into_iter().map(moments).collect()
    }
}
