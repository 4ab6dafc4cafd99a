//! The loss and compute of training a language model, after arXiv:2608.00316, section 9.3.

use serde_json::{Value, json};

pub fn space() -> Value {
    json!({
        "lr": {"kind": "range", "lower": 1e-4, "upper": 1e-1, "log_scale": true},
        "embedding_dim": {"kind": "range", "lower": 64, "upper": 1024, "step": 64, "type": "int"},
        "n_layers": {"kind": "range", "lower": 2, "upper": 32, "type": "int"},
        "dropout": {"kind": "range", "lower": 0, "upper": 0.5},
        "n_data": {"kind": "range", "lower": 1e8, "upper": 1e10, "log_scale": true},
    })
}

/// Compute is in PFLOP.
pub fn loss_and_compute(setting: impl Fn(&str) -> f64) -> [f64; 2] {
    let (weights, tokens) = (
        12.0 * setting("n_layers") * setting("embedding_dim").powi(2),
        setting("n_data"),
    );
    let floor = 1.69 + 406.0 * weights.powf(-0.34) + 410.0 * tokens.powf(-0.28);
    let best_rate = 1e-2 * (1e7 / weights).powf(0.12);
    let detuning = 0.6 * (setting("lr") / best_rate).log10().powi(2)
        + 1.2 * (setting("dropout") - 0.1).powi(2);
    [floor + detuning, 6e-15 * weights * tokens]
}
