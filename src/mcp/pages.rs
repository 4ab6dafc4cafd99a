//! Cuts a long reply into pages, so that it cannot flood an assistant's context.

use std::collections::VecDeque;

use anyhow::{Context, Result};
use serde::Serialize;
use serde_json::{Value, json};

use crate::verbs::{Reply, envelope};

pub const TOOL: &str = "next-page";
/// About 8,000 tokens, which is under the limit at which clients warn or cut.
const PAGE_BYTES: usize = 20_000;
/// The pages of so many long replies are kept.
const KEPT: usize = 8;

#[derive(Default)]
pub struct Pages {
    /// Newest first.
    replies: VecDeque<Paged>,
    count: usize,
}

struct Paged {
    id: usize,
    verb: String,
    pages: Vec<Value>,
}

#[derive(Serialize)]
struct Position {
    number: usize,
    of: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    next: Option<String>,
}

impl Pages {
    /// The envelope of a reply, or of its first page.
    pub fn first(&mut self, verb: &str, reply: Result<Reply>) -> Value {
        let reply = match reply {
            Ok(reply) if reply.result.to_string().len() > PAGE_BYTES => reply,
            short => return envelope(verb, short),
        };
        self.count += 1;
        let paged = Paged {
            id: self.count,
            verb: verb.into(),
            pages: cut(reply.result),
        };
        let first = paged.page(0, reply.warnings);
        self.replies.push_front(paged);
        self.replies.truncate(KEPT);
        first
    }

    pub fn next(&self, flags: &Value) -> Value {
        let find = || {
            let (id, index) = flags["page"].as_str()?.split_once(':')?;
            let paged = self
                .replies
                .iter()
                .find(|paged| Ok(paged.id) == id.parse())?;
            let index = index
                .parse()
                .ok()
                .filter(|&index| index < paged.pages.len())?;
            Some(paged.page(index, Vec::new()))
        };
        let found = find().context(
            "`page` must be the `next` of a recent reply; if it was, call that verb again",
        );
        found.unwrap_or_else(|error| envelope(TOOL, Err(error)))
    }

    pub fn schema() -> Value {
        let page =
            json!({"type": "string", "description": "The `page.next` of the reply to go on with"});
        json!({"type": "object", "properties": {"page": page}, "required": ["page"]})
    }
}

impl Paged {
    fn page(&self, index: usize, warnings: Vec<String>) -> Value {
        let result = self.pages[index].clone();
        let next = (index + 1 < self.pages.len()).then(|| format!("{}:{}", self.id, index + 1));
        let part = if result.is_array() {
            "part of the list"
        } else {
            "a piece of the result's JSON text"
        };
        let hint = next
            .as_ref()
            .map(|_| format!("this is only {part}; `{TOOL}` has more"));
        let mut page = envelope(&self.verb, Ok(Reply { result, warnings }.warn(hint)));
        page["page"] = json!(Position {
            number: index + 1,
            of: self.pages.len(),
            next,
        });
        page
    }
}

/// A list is cut between its items, and anything else as text.
fn cut(result: Value) -> Vec<Value> {
    let size = |item: &Value| item.to_string().len() + 1;
    match result {
        Value::Array(items) if items.iter().all(|item| size(item) <= PAGE_BYTES) => {
            let mut pages: Vec<Vec<Value>> = Vec::new();
            let mut room = 0;
            for item in items {
                if size(&item) > room {
                    pages.push(Vec::new());
                    room = PAGE_BYTES;
                }
                room -= size(&item);
                pages.last_mut().expect("a page was begun").push(item);
            }
            pages.into_iter().map(Value::from).collect()
        }
        other => {
            let text = other.to_string();
            let mut rest = text.as_str();
            let mut pages = Vec::new();
            while !rest.is_empty() {
                let (piece, after) = rest.split_at(rest.floor_char_boundary(PAGE_BYTES));
                pages.push(piece.into());
                rest = after;
            }
            pages
        }
    }
}
