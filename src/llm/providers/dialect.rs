//! Where servers of one wire format differ. Nothing announces it, but each says so when it rejects a request.

#[derive(Clone, Copy, PartialEq)]
pub struct Dialect {
    /// OpenAI's reasoning models refuse `max_tokens`, and Ollama obeys nothing else.
    pub output_cap: &'static str,
    /// Some of Anthropic's models take an effort but no adaptive thinking.
    pub thinks_adaptively: bool,
    /// A model that does not reason may refuse to be asked for its reasoning.
    pub encrypts_reasoning: bool,
}

const OLD_CAP: &str = "max_tokens";
const NEW_CAP: &str = "max_completion_tokens";

impl Dialect {
    pub fn new(is_the_providers_own: bool) -> Self {
        Self {
            output_cap: if is_the_providers_own {
                NEW_CAP
            } else {
                OLD_CAP
            },
            thinks_adaptively: true,
            encrypts_reasoning: true,
        }
    }

    /// The dialect that a rejection asks for, unless that is this one.
    pub fn corrected(self, rejection: &str) -> Option<Self> {
        let says = |words: &str| rejection.to_lowercase().contains(words);
        // A server that only finds the cap too high would ignore it under the other name.
        let wants_new_cap = says(NEW_CAP) && (says("unsupported") || says("not supported"));
        let corrected = Self {
            output_cap: if wants_new_cap {
                NEW_CAP
            } else {
                self.output_cap
            },
            thinks_adaptively: self.thinks_adaptively && !says("adaptive"),
            encrypts_reasoning: self.encrypts_reasoning
                && !says("encrypted content is not supported"),
        };
        (corrected != self).then_some(corrected)
    }
}
