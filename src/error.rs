//! The kinds of error that a caller may want to tell apart. An error that is given none is `Invalid`.

crate::named!(ErrorKind as "kind" {
    /// The request is wrong, and would be at any time.
    Invalid = "invalid",
    /// It does not fit the state of a trial or of the study.
    Conflict = "conflict",
    /// It needs more results.
    NotReady = "not_ready",
    /// The study could not be read or written.
    Storage = "storage",
});

/// A message with its kind, to be an error or the context of one.
#[derive(Debug)]
pub struct Classified(ErrorKind, String);

impl ErrorKind {
    pub fn error(self, message: impl Into<String>) -> Classified {
        Classified(self, message.into())
    }

    pub fn of(error: &anyhow::Error) -> Self {
        match error.downcast_ref::<Classified>() {
            Some(classified) => classified.0,
            None if error.is::<rusqlite::Error>() => Self::Storage,
            None => Self::Invalid,
        }
    }
}

impl std::fmt::Display for Classified {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.1)
    }
}

impl std::error::Error for Classified {}

/// `ensure!` for an error of another kind than `Invalid`.
macro_rules! require {
    ($kind:ident, $condition:expr, $($message:tt)+) => {
        anyhow::ensure!($condition, crate::ErrorKind::$kind.error(format!($($message)+)))
    };
}

pub(crate) use require;
