//! Runs each job through a Slurm queue, from a thread of its own.

mod client;
mod tracker;
mod verdicts;

use std::path::Path;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::Result;

pub use client::Client;

use super::{Oracle, Reporter};
use crate::platform::guarded;
use crate::scheduler::{Order, Report};
use tracker::Tracker;

pub struct Queue {
    pub client: Client,
    /// How often to ask for the listing.
    pub poll: Duration,
    /// Whether it has ever taken a job with these options, after which no refusal is their fault.
    pub has_worked: bool,
}

pub struct SlurmOracle(mpsc::Sender<Order>);

impl SlurmOracle {
    pub fn start(queue: Queue, root: &Path, reporter: Reporter) -> Self {
        let (orders, inbox) = mpsc::channel();
        let mut tracker = Tracker::new(queue, root, reporter.clone());
        std::thread::spawn(move || {
            guarded(|| tracker.serve(&inbox)).map_err(|cause| reporter(Report::Broken(cause)))
        });
        Self(orders)
    }
}

impl Oracle for SlurmOracle {
    fn obey(&mut self, order: Order) -> Result<()> {
        // If the tracker has ended, it has said why.
        let _ = self.0.send(order);
        Ok(())
    }
}
