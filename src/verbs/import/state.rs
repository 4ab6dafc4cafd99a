//! What a row's state column says became of its experiment, in our words or another tool's.

use crate::tables::names::plain;

/// Optuna writes `state`, Ax `trial_status`, and `export` `status`.
const HEADERS: [&str; 8] = [
    "status",
    "state",
    "trialstatus",
    "trialstate",
    "runstatus",
    "runstate",
    "jobstatus",
    "jobstate",
];

/// Where several columns disagree, the last of these counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Finished,
    /// It was not over when the table was written.
    Open,
    Failed,
    /// It was ended early or written off, so its numbers are no result.
    Dropped,
}

const WORDS: [(State, &str); 4] = [
    (
        State::Finished,
        "observed complete completed done finished ok success succeeded successful terminated",
    ),
    (
        State::Open,
        "pending indoubt running waiting queued staged candidate dispatched scheduled planned new inprogress started",
    ),
    (
        State::Failed,
        "failed fail failure error errored crashed broken timeout timedout",
    ),
    (
        State::Dropped,
        "pruned stopped earlystopped abandoned cancelled canceled aborted killed interrupted stale lost retracted",
    ),
];

impl State {
    pub fn is_header(header: &str) -> bool {
        HEADERS.contains(&plain(header).as_str())
    }

    pub fn read(cell: &str) -> Option<Self> {
        // Python prints an enum as `TrialState.PRUNED`.
        let word = plain(cell.trim_end_matches('.').rsplit('.').next()?);
        let found = WORDS
            .iter()
            .find(|(_, words)| words.split(' ').any(|known| known == word));
        found.map(|(state, _)| *state)
    }
}
