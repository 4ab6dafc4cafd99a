//! Optimizes a function from Rust, with the verbs of the command line: `cargo run --example library`.

use anyhow::{Context, Result};
use labloop::Service;
use serde_json::json;

fn main() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let space = json!({"x": {"kind": "range", "lower": -2, "upper": 2}});
    let flags = json!({"space": space, "objectives": {"loss": "minimize"}, "seed": 1});
    let mut study = Service::create(folder.path().join("demo.labloop"), flags)?;

    for _ in 0..15 {
        let trial = study.call("ask", json!({}))?.result;
        let x = trial["config"]["x"].as_f64().context("x is a number")?;
        let metrics = json!({"loss": (3.0 * x).sin() + x * x});
        study.call(
            "observe",
            json!({"trial": trial["trial_id"], "metrics": metrics}),
        )?;
    }
    println!("{:#}", study.call("incumbent", json!({}))?.result);
    Ok(())
}
