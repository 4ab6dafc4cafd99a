//! Ollama drops the oldest messages of a long conversation without an error, so its context has to be known.

use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::json;

use super::Provider;

/// The list of loaded models comes at once, from a server that has one.
const LISTING_PATIENCE: Duration = Duration::from_secs(5);

#[derive(Deserialize)]
struct Loaded {
    models: Vec<Model>,
}

#[derive(Deserialize)]
struct Model {
    name: String,
    context_length: Option<usize>,
}

impl Provider {
    /// The tokens that the model is loaded with. `None` for any other server.
    pub(super) fn ollamas_context(&self, deadline: Instant) -> Option<usize> {
        if self.settings.base_url.is_none() || self.endpoint.is_azure() {
            return None;
        }
        let is_ours = |model: &Model| {
            let untagged = model.name.trim_end_matches(":latest");
            untagged.eq_ignore_ascii_case(self.settings.model.trim_end_matches(":latest"))
        };
        if let Some(model) = self.loaded()?.find(is_ours) {
            return model.context_length;
        }
        // A request without a prompt only loads the model.
        let load = self
            .client
            .post(self.endpoint.beside("/api/generate"))
            .json(&json!({"model": self.settings.model, "stream": false}));
        self.patient(load, deadline.saturating_duration_since(Instant::now()))
            .send()
            .ok()?;
        self.loaded()?.find(is_ours)?.context_length
    }

    fn loaded(&self) -> Option<impl Iterator<Item = Model>> {
        let listing = self.client.get(self.endpoint.beside("/api/ps"));
        let loaded: Loaded = self
            .patient(listing, LISTING_PATIENCE)
            .send()
            .ok()?
            .json()
            .ok()?;
        Some(loaded.models.into_iter())
    }
}
