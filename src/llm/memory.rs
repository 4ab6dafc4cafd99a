//! The conversation, kept in the study. It only ever grows at its end, or starts afresh from a
//! summary: providers reject a history whose earlier turns have changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::briefing::Seen;
use super::providers::{Message, ToolResult};
use crate::store::Store;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    /// The first: a hash of the model, the prompt and the problem that the rest belongs to.
    Setup(u64),
    Seen(Seen),
    #[serde(untagged)]
    Said(Message),
}

#[derive(Default)]
pub struct Memory {
    setup: Option<u64>,
    messages: Vec<Message>,
    seen: Option<Seen>,
    /// How many entries the study has, and those that it lacks.
    saved: usize,
    unsaved: Vec<Entry>,
}

fn hashed(setup: &Value) -> u64 {
    let mut hasher = DefaultHasher::new();
    setup.to_string().hash(&mut hasher);
    hasher.finish()
}

impl Memory {
    pub fn new(setup: &Value) -> Self {
        let mut memory = Self::default();
        memory.add(Entry::Setup(hashed(setup)));
        memory
    }

    pub fn recall(store: &Store) -> Result<Self> {
        let mut memory = Self::default();
        for entry in store.conversation()? {
            memory.add(entry);
        }
        memory.saved = memory.unsaved.drain(..).count();
        // These calls may have taken effect, so they are answered and never run again.
        if let Some(Message::Assistant { calls, .. }) = memory.messages.last()
            && !calls.is_empty()
        {
            let error = "the host restarted during this call; the next briefing shows whether it took effect";
            let results = calls.iter().map(|call| ToolResult {
                id: call.id.clone(),
                content: json!({"ok": false, "error": error}).to_string(),
                is_error: true,
            });
            memory.push(Message::Results(results.collect()));
        }
        Ok(memory)
    }

    fn add(&mut self, entry: Entry) {
        match &entry {
            Entry::Setup(setup) => self.setup = Some(*setup),
            Entry::Seen(seen) => self.seen = Some(*seen),
            Entry::Said(message) => self.messages.push(message.clone()),
        }
        self.unsaved.push(entry);
    }

    pub fn belongs_to(&self, setup: &Value) -> bool {
        self.setup == Some(hashed(setup))
    }

    pub fn messages(&self) -> &[Message] {
        &self.messages
    }

    /// Whether starting afresh would shorten it.
    pub fn has_replies(&self) -> bool {
        self.messages
            .iter()
            .any(|message| !matches!(message, Message::User(_)))
    }

    pub fn seen(&self) -> Option<Seen> {
        self.seen
    }

    pub fn see(&mut self, seen: Seen) {
        if self.seen != Some(seen) {
            self.add(Entry::Seen(seen));
        }
    }

    pub fn push(&mut self, message: Message) {
        self.add(Entry::Said(message));
    }

    pub fn save(&mut self, store: &mut Store) -> Result<()> {
        store.converse(self.saved, &self.unsaved)?;
        self.saved += self.unsaved.drain(..).count();
        Ok(())
    }
}
