//! Drives the real program. A test named like `e1_…` keeps a situation that broke other optimizers.

mod agent;
mod alerts;
mod amqp;
mod bad_input;
mod bench;
mod campaigns;
mod conformance;
mod engine;
mod faults;
mod formats;
mod http_stub;
mod jobs;
mod lab;
mod lenz;
mod model;
mod project;
mod results;
mod rights;
mod servers;
mod slurm;
mod soak;
mod spaces;
mod spreadsheets;
mod studies;
mod web;
