//! Why the agent gets a turn, and what the study remembers of the turns that it has had.

use std::collections::HashMap;

crate::named!(Wake as "wake" {
    /// Only to see whether the provider answers.
    Check = "check",
    Opening = "opening",
    Slots = "free_slot",
    Review = "review",
    Instruction = "instruction",
    Report = "report",
    OpeningResults = "opening_results",
    /// At the time that it chose.
    Requested = "requested",
    Waited = "waited",
    Reopened = "reopened",
    Failures = "failures",
    Surprise = "surprise",
    Contradiction = "contradiction",
    Stall = "stall",
    Corner = "corner",
    LastBatch = "last_batch",
});

/// Time is counted in results. A turn counts from when it began, so a result that lands during it
/// is still news afterwards, and only once it has ended, so a crash does not lose its causes.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turns {
    under_way: Option<(Vec<Wake>, usize)>,
    last: Option<usize>,
    last_by_cause: HashMap<Wake, usize>,
    /// When the agent has asked to be woken next.
    pub requested: Option<usize>,
}

impl Turns {
    pub fn last(&self) -> Option<usize> {
        self.last
    }

    pub fn last_for(&self, wake: Wake) -> Option<usize> {
        self.last_by_cause.get(&wake).copied()
    }

    /// Whether any of so many results came during the turn that is under way.
    pub fn has_news(&self, results: usize) -> bool {
        self.under_way
            .as_ref()
            .is_some_and(|(_, began)| results > *began)
    }

    pub(super) fn begin(&mut self, wakes: Vec<Wake>, results: usize) {
        self.under_way = Some((wakes, results));
        // Whatever has woken it, this is the next turn.
        self.requested = None;
    }

    pub(super) fn end(&mut self, results: usize) {
        // Format 1 did not log the start of a turn.
        let (wakes, began) = self.under_way.take().unwrap_or((Vec::new(), results));
        self.last = Some(began);

        for wake in wakes {
            self.last_by_cause.insert(wake, began);
        }
    }

    /// Lets a cause that wakes the agent once do so again.
    pub(super) fn rearm(&mut self, wake: Wake) {
        self.last_by_cause.remove(&wake);
    }
}
