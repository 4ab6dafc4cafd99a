//! The conversation, kept in the study. It only ever grows at its end, or starts afresh from a
//! summary: providers reject a history whose earlier turns have changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use anyhow::Result;
use serde_json::json;

use super::providers::{Message, ToolResult};
use crate::store::Store;

pub struct Memory {
    /// The first names the set-up that the rest belongs to, and is not sent.
    stored: Vec<Message>,
    saved: usize,
}

impl Memory {
    /// Empty if it was held with another model, prompt, tool set or problem.
    pub fn recall(store: &Store, setup: &str) -> Result<Self> {
        let mut hasher = DefaultHasher::new();
        setup.hash(&mut hasher);
        let (label, stored) = (
            Message::User(format!("{:x}", hasher.finish())),
            store.conversation::<Message>()?,
        );
        let mut memory = if stored.first() == Some(&label) {
            Self {
                saved: stored.len(),
                stored,
            }
        } else {
            Self {
                stored: vec![label],
                saved: 0,
            }
        };
        // These calls may have taken effect, so they are answered and never run again.
        if let Some(Message::Assistant { calls, .. }) =
            memory.stored.last().filter(|_| memory.saved > 0)
            && !calls.is_empty()
        {
            let content = json!({"ok": false, "error": "the host restarted during this call; the next briefing shows whether it took effect"}).to_string();
            let results = calls.iter().map(|call| ToolResult {
                id: call.id.clone(),
                content: content.clone(),
                is_error: true,
            });
            memory.push(Message::Results(results.collect()));
        }
        Ok(memory)
    }

    pub fn messages(&self) -> &[Message] {
        &self.stored[1..]
    }

    pub fn bytes(&self) -> usize {
        json!(self.stored).to_string().len()
    }

    pub fn push(&mut self, message: Message) {
        self.stored.push(message);
    }

    pub fn forget(&mut self) {
        self.stored.truncate(1);
        self.saved = 0;
    }

    pub fn save(&mut self, store: &mut Store) -> Result<()> {
        store.converse(self.saved, &self.stored[self.saved..])?;
        self.saved = self.stored.len();
        Ok(())
    }
}
