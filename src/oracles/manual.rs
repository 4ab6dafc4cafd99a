//! A person at the bench, who answers with `observe` or `fail`.
//!
//! An offer just stays open, so its slot is taken until then. It never counts as started, and
//! cancelling it costs no budget.

use anyhow::Result;

use super::{Oracle, Reporter};
use crate::scheduler::{Order, Report};
use crate::study::Ending;

pub struct ManualOracle(pub Reporter);

impl Oracle for ManualOracle {
    fn obey(&mut self, order: Order) -> Result<()> {
        if let Order::Abort(job) = order {
            self.0(Report::ended(&job, Ending::Withdrawn));
        }
        Ok(())
    }
}
