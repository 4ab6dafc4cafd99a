//! A change in the making: events that are folded in at once, and stored together or not at all.

use std::ops::Deref;

use super::{Event, Study, Timestamp};

pub struct Draft<'a> {
    study: &'a mut Study,
    events: Vec<Event>,
    pub now: Timestamp,
}

impl<'a> Draft<'a> {
    pub fn new(study: &'a mut Study, now: Timestamp) -> Self {
        Self {
            study,
            events: Vec::new(),
            now,
        }
    }

    pub fn record(&mut self, event: Event) {
        self.events.push(event.clone());
        self.study
            .apply(self.now, event)
            .expect("a new event names only what the study has");
    }

    /// If these are not stored, the study has to be folded afresh.
    pub fn into_events(self) -> Vec<Event> {
        self.events
    }
}

impl Deref for Draft<'_> {
    type Target = Study;

    fn deref(&self) -> &Study {
        self.study
    }
}
