//! What an import has to say about some of its rows. None is left out without a word.

use std::collections::BTreeMap;

use crate::space::listed;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Note {
    AboveHeader,
    Units,
    NoResult,
    /// With the state as the table spells it.
    Unfinished(String),
    FailedWithoutSettings,
    Unplaced,
    UnknownState,
    OtherSettings,
    Rounded,
    Outside,
    Replicate,
    KeptAside,
    FailedAfterAll,
}

impl Note {
    fn predicate(&self) -> String {
        match self {
            Self::AboveHeader => "look like results but lie above the header, and were left out".into(),
            Self::Units => "were taken for units, and left out".into(),
            Self::NoResult => "have no result, and were left out".into(),
            Self::Unfinished(state) => format!("are marked {state}, so they are no finished result, and were left out"),
            Self::FailedWithoutSettings => "failed before they had all their settings, and were left out".into(),
                        Self::Unplaced => "lack a setting or have one that its scale has no place for, and are not used".into(),
            Self::UnknownState => "have a status that is not known here, and were taken as finished".into(),
            Self::OtherSettings => "have the id of an open trial but other settings, so that trial stays open".into(),
            Self::Rounded => "were read as the level, step, end of a range or mixture that rounds to them".into(),
            Self::Outside => "lie outside the space or its rules; they train the model, and are never recommended".into(),
            Self::Replicate => "have the settings of an earlier import and another result, so they count as replicates; for a correction, use `amend`".into(),
            Self::FailedAfterAll => "are marked as failed, but their trials have a result, which stands; `retract` withdraws one".into(),
            Self::KeptAside => "contradict how their trials were closed, so they are kept aside and flagged; `amend` makes one count".into(),
        }
    }
}

/// The numbers of the rows that each note is about.
#[derive(Default)]
pub struct Notes(BTreeMap<Note, Vec<u64>>);

impl Notes {
    pub fn add(&mut self, note: Note, row: u64) {
        self.0.entry(note).or_default().push(row);
    }

    pub fn warnings(&self) -> impl Iterator<Item = String> {
        self.0
            .iter()
            .map(|(note, rows)| format!("row(s) {} {}", listed(rows), note.predicate()))
    }
}
