//! Bayesian optimization campaigns on expensive experiments.
//!
//! [`Service`] offers a Rust program the verbs of the command line:
//!
//! ```
//! use serde_json::json;
//!
//! let folder = tempfile::tempdir()?;
//! let space = json!({"x": {"kind": "range", "lower": 0, "upper": 5}});
//! let mut study = labloop::Service::create(folder.path().join("study"), json!({"space": space, "objectives": {"loss": "min"}}))?;
//! let trial = study.call("ask", json!({}))?.result;
//! study.call("observe", json!({"trial": trial["trial_id"], "metrics": {"loss": 0.4}}))?;
//! assert_eq!(study.call("status", json!({}))?.result["observed"], 1);
//! # anyhow::Ok(())
//! ```
//!
//! That is the stable interface. The modules are described in ARCHITECTURE.md, and may change.

mod decode;
mod error;
#[cfg(test)]
mod fuzz;
mod named;

pub mod actors;
pub mod alerts;
pub mod bench;
pub mod campaign;
pub mod cli;
pub mod engine;
pub mod llm;
pub mod mcp;
pub mod oracles;
pub mod platform;
pub mod problems;
pub mod report;
pub mod scheduler;
pub mod service;
pub mod space;
pub mod store;
pub mod study;
pub mod tables;
pub mod verbs;
pub mod web;

use decode::decode;
pub use error::ErrorKind;
use error::require;
use named::{named, shaped};
pub use service::Service;
pub use verbs::Reply;
