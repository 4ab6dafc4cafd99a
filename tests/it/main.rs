//! Drives the real program. A test named like `e1_…` keeps a situation that broke other optimizers.

mod bad_input;
mod campaigns;
mod engine;
mod jobs;
mod lab;
mod lenz;
mod project;
mod studies;
