//! Four flow reactions whose yield is a product of one factor for each setting.
//!
//! The form and the peak yields are those of arXiv:2608.00316, section 9.2. The other constants
//! are our own, chosen to fit its descriptions; they are not measurements.

use serde_json::{Value, json};

const LONGEST_MINUTES: f64 = 180.0;

pub struct Reaction {
    /// What a chemist would know beforehand, without any number.
    pub context: &'static str,
    pub peak: f64,
    /// The optimum, and the widths below and above it.
    pub(super) temperature: (f64, f64, f64),
    pub(super) catalyst: (f64, f64, f64),
    /// The optimum and the width.
    pub(super) pressure: (f64, f64),
    pub(super) ph: (f64, f64),
    pub(super) water: (f64, f64),
    /// The induction time and the time constant, in minutes.
    ramp: (f64, f64),
    /// How the best water fraction moves per degree, and the width around it.
    drift: (f64, f64),
}

pub static ALL: [Reaction; 4] = [
    Reaction {
        context: "Suzuki-Miyaura coupling of an aryl bromide in flow, with Pd(PPh3)4 and K2CO3 in THF and water.",
        peak: 95.0,
        temperature: (82.0, 32.0, 22.0),
        catalyst: (3.0, 1.8, 5.0),
        pressure: (4.0, 6.0),
        ph: (9.5, 2.0),
        water: (0.4, 0.32),
        ramp: (1.0, 25.0),
        drift: (0.002, 0.45),
    },
    Reaction {
        context: "Mizoroki-Heck reaction of an aryl iodide with an acrylate in flow, with Pd(OAc)2 and Et3N in DMF.",
        peak: 88.0,
        temperature: (128.0, 30.0, 18.0),
        catalyst: (2.0, 1.2, 4.5),
        pressure: (6.0, 5.0),
        ph: (9.0, 2.2),
        water: (0.08, 0.28),
        ramp: (4.0, 45.0),
        drift: (-0.0005, 0.4),
    },
    Reaction {
        context: "Buchwald-Hartwig amination of an aryl bromide in flow, with Pd2(dba)3, XPhos and NaOtBu in toluene.",
        peak: 92.0,
        temperature: (105.0, 28.0, 20.0),
        catalyst: (4.0, 2.2, 4.0),
        pressure: (3.0, 6.0),
        ph: (12.0, 1.7),
        water: (0.02, 0.22),
        ramp: (3.0, 38.0),
        drift: (-0.0004, 0.35),
    },
    Reaction {
        context: "Copper-catalysed Grignard addition of PhMgBr to an enone in flow, in THF.",
        peak: 80.0,
        temperature: (8.0, 15.0, 28.0),
        catalyst: (5.0, 3.5, 6.0),
        pressure: (2.0, 6.0),
        ph: (11.0, 3.0),
        water: (0.0, 0.16),
        ramp: (0.5, 12.0),
        drift: (-0.0002, 0.3),
    },
];

pub fn space() -> Value {
    let range = |lower: f64, upper: f64| json!({"kind": "range", "lower": lower, "upper": upper});
    json!({
        "temperature_C": range(0.0, 150.0),
        "pressure_bar": range(1.0, 10.0),
        "catalyst_mol_pct": range(0.1, 10.0),
        "residence_min": range(1.0, LONGEST_MINUTES),
        "pH": range(6.0, 13.0),
        "water_frac": range(0.0, 1.0),
    })
}

impl Reaction {
    pub fn yield_pct(&self, setting: impl Fn(&str) -> f64) -> f64 {
        let bell =
            |x: f64, (centre, width): (f64, f64)| (-0.5 * ((x - centre) / width).powi(2)).exp();
        let skewed = |x: f64, (centre, below, above): (f64, f64, f64)| {
            bell(x, (centre, if x < centre { below } else { above }))
        };
        let converted = |minutes: f64| (-(minutes - self.ramp.0).max(0.0) / self.ramp.1).exp_m1();
        let (temperature, water) = (setting("temperature_C"), setting("water_frac"));
        let factors = [
            skewed(temperature, self.temperature),
            skewed(setting("catalyst_mol_pct"), self.catalyst),
            converted(setting("residence_min")) / converted(LONGEST_MINUTES),
            bell(setting("pressure_bar"), self.pressure),
            bell(setting("pH"), self.ph),
            bell(water, self.water),
            bell(
                water,
                (
                    self.water.0 + self.drift.0 * (temperature - self.temperature.0),
                    self.drift.1,
                ),
            ),
        ];
        self.peak * factors.iter().product::<f64>()
    }
}
