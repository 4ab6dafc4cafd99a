//! Instruments over AMQP: the campaign's end, the worker's end, and what they share. docs/amqp.md
//! has the protocol. Both ends repeat their state, so any message may be lost or come twice.

mod broker;
mod link;
mod orchestrator;
mod wire;
mod worker;

pub use broker::{Broker, survey};
pub use orchestrator::AmqpOracle;
pub use worker::{Instrument, Worker};
