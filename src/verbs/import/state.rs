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
        "pending indoubt running waiting queued staged candidate dispatched scheduled planned inprogress started paused suspended requeued",
    ),
    (
        State::Failed,
        "failed fail failure error errored crashed broken timeout timedout memout oom outofmemory deadline",
    ),
    (
        State::Dropped,
        "pruned stopped earlystopped abandoned cancelled canceled aborted killed interrupted stale lost retracted preempted",
    ),
];

const NEGATIONS: [&str; 4] = ["no", "not", "never", "without"];

impl State {
    pub fn is_header(header: &str) -> bool {
        HEADERS.contains(&plain(header).as_str())
    }

    /// A phrase, such as `Failed - clog` or `TrialState.PRUNED`, goes by its first known word.
    pub fn read(cell: &str) -> Option<Self> {
        let words = cell.split(|c: char| !c.is_alphanumeric()).map(plain);
        let mut affirmed = words.take_while(|word| !NEGATIONS.contains(&word.as_str()));
        let unqualified = cell.trim_end_matches('.').rsplit('.').next()?;
        Self::named(&plain(unqualified)).or_else(|| affirmed.find_map(|word| Self::named(&word)))
    }

    fn named(word: &str) -> Option<Self> {
        let found = WORDS
            .iter()
            .find(|(_, words)| words.split(' ').any(|known| known == word));
        found.map(|(state, _)| *state)
    }
}

#[test]
fn a_phrase_goes_by_its_first_known_word() {
    for (cell, state) in [
        ("Failed - clog", Some(State::Failed)),
        ("STATUS_FAIL", Some(State::Failed)),
        ("OUT_OF_MEMORY", Some(State::Failed)),
        ("CANCELLED by 123", Some(State::Dropped)),
        ("TrialStatus.EARLY_STOPPED", Some(State::Dropped)),
        ("done, after a pump error", Some(State::Finished)),
        ("no error", None),
        ("new", None),
    ] {
        assert_eq!(State::read(cell), state, "{cell}");
    }
}
