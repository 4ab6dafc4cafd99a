//! A value that follows from the study, and is worked out when it is first needed.

use std::sync::OnceLock;

/// Whoever changes what it follows from replaces it with the default.
#[derive(Clone, Debug)]
pub(super) struct Memo<T>(OnceLock<T>);

impl<T> Memo<T> {
    pub fn get(&self, work_out: impl FnOnce() -> T) -> &T {
        self.0.get_or_init(work_out)
    }
}

impl<T> Default for Memo<T> {
    fn default() -> Self {
        Self(OnceLock::new())
    }
}

/// Two studies are equal whether or not it has been needed.
impl<T> PartialEq for Memo<T> {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}
