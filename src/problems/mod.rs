//! Simulated experiments, as pure functions of their settings.

pub mod functions;
mod reactions;
mod scaling_law;

use anyhow::{Result, ensure};
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::engine::{Metrics, random::Generator};
use crate::space::{Region, Space, Written, listed};
pub use reactions::Reaction;

crate::named!(Simulator as "simulator" {
    Suzuki = "suzuki",
    Heck = "heck",
    Buchwald = "buchwald",
    Grignard = "grignard",
    ScalingLaw = "scaling-law",
});

impl Simulator {
    pub fn reaction(self) -> Option<&'static Reaction> {
        reactions::ALL.get(self as usize)
    }

    /// The widest space on which it is defined.
    pub fn space(self) -> Space {
        let written = if self.reaction().is_some() {
            reactions::space()
        } else {
            scaling_law::space()
        };
        serde_json::from_value(written).expect("a valid space")
    }

    /// The first is the noisy one.
    pub fn metrics(self) -> &'static [&'static str] {
        if self.reaction().is_some() {
            &["yield_pct"]
        } else {
            &["logloss", "flops"]
        }
    }

    pub fn default_noise(self) -> f64 {
        if self.reaction().is_some() { 1.0 } else { 0.01 }
    }

    /// Whether every point of `space` is one that it can simulate.
    pub fn check(self, space: &Space) -> Result<()> {
        let own = self.space();
        ensure!(
            space.dimensions() == own.dimensions()
                && space.names().all(|name| own.axis(name).is_ok()),
            "the `{self}` simulator takes exactly these parameters: {}",
            listed(own.names())
        );
        ensure!(
            !space.axes().any(|axis| space.is_conditional(axis)),
            "the `{self}` simulator needs every parameter in every trial, so it takes no `when`"
        );
        for (name, limits) in Region::whole(space).bounds() {
            let domain = &Region::whole(&own).bounds()[&name];
            let inside = |value: &serde_json::Value| {
                (domain[0].as_f64()..=domain[1].as_f64()).contains(&value.as_f64())
            };
            ensure!(
                limits.iter().all(inside),
                "the `{self}` simulator takes `{name}` from {} to {}",
                domain[0],
                domain[1]
            );
        }
        Ok(())
    }

    /// The metrics without noise.
    pub fn evaluate(self, config: &Written) -> Metrics {
        let setting = |name: &str| {
            config
                .get(name)
                .and_then(|value| value.as_f64())
                .unwrap_or(f64::NAN)
        };
        let values = match self.reaction() {
            Some(reaction) => vec![reaction.yield_pct(setting)],
            None => scaling_law::loss_and_compute(setting).to_vec(),
        };
        self.metrics()
            .iter()
            .map(|metric| metric.to_string())
            .zip(values)
            .collect()
    }

    pub fn measure(self, config: &Written, noise: f64, rng: &mut Generator) -> Metrics {
        let mut metrics = self.evaluate(config);
        metrics[0] += noise * rng.sample::<f64, _>(StandardNormal);
        if self.reaction().is_some() {
            metrics[0] = metrics[0].clamp(0.0, 100.0);
        }
        metrics
    }
}

/// A run time as a multiple of the typical one.
pub fn uneven(rng: &mut Generator) -> f64 {
    (0.4 * rng.sample::<f64, _>(StandardNormal).clamp(-2.5, 2.5) - 0.08).exp()
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn each_reaction_peaks_at_its_stated_yield() {
        for (simulator, peak) in Simulator::ALL.iter().zip([95.0, 88.0, 92.0, 80.0]) {
            let Reaction {
                temperature,
                pressure,
                catalyst,
                ph,
                water,
                ..
            } = simulator.reaction().unwrap();
            let mut config: Written = from_value(json!({"temperature_C": temperature.0, "pressure_bar": pressure.0,
                "catalyst_mol_pct": catalyst.0, "residence_min": 180, "pH": ph.0, "water_frac": water.0}))
            .unwrap();
            assert_eq!(
                simulator.evaluate(&simulator.space().canonical(&config).unwrap().written())[0],
                peak
            );
            config["temperature_C"] = json!(temperature.0 + temperature.2);
            assert!(simulator.evaluate(&config)[0] < 0.61 * peak);
        }
    }

    #[test]
    fn the_scaling_law_matches_a_value_worked_by_hand() {
        let config = json!({"lr": 0.001, "embedding_dim": 512, "n_layers": 8, "dropout": 0.2, "n_data": 1e9});
        let metrics = Simulator::ScalingLaw.evaluate(&from_value(config).unwrap());
        assert!(
            (metrics["flops"] - 150.994_944).abs() < 1e-6
                && (metrics["logloss"] - 4.7205).abs() < 1e-3,
            "{metrics:?}"
        );
    }
}
