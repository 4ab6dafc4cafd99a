//! `labloop._native`. It decides nothing: flags and replies cross as JSON text, and no call holds the GIL.

mod study;
mod worker;

use labloop::ErrorKind;
use pyo3::prelude::*;

/// The exception of `labloop.errors` that stands for an error's kind.
fn raised(error: anyhow::Error) -> PyErr {
    Python::attach(|python| {
        let arguments = (ErrorKind::of(&error).name(), format!("{error:#}"));
        let made = python
            .import("labloop.errors")
            .and_then(|errors| errors.call_method1("of_kind", arguments));
        made.map_or_else(|failure| failure, PyErr::from_value)
    })
}

/// Lets other Python threads run meanwhile.
fn detached<T: Send>(
    python: Python,
    work: impl FnOnce() -> anyhow::Result<T> + Send,
) -> PyResult<T> {
    python.detach(work).map_err(raised)
}

#[pymodule]
mod _native {
    use std::ffi::OsString;
    use std::path::PathBuf;

    use labloop::platform::child::OWN_COMMAND;
    use labloop::tables;
    use pyo3::prelude::*;

    use super::detached;
    #[pymodule_export]
    use super::study::Study;
    #[pymodule_export]
    use super::worker::{Call, Worker};

    #[pymodule_export]
    const VERSION: &str = env!("CARGO_PKG_VERSION");

    /// The command line. `own_command` starts it again, as a job's wrapper.
    #[pyfunction]
    fn main(python: Python, words: Vec<OsString>, own_command: Vec<PathBuf>) -> u8 {
        OWN_COMMAND.get_or_init(|| own_command);
        python.detach(|| labloop::cli::main(words))
    }

    #[pyfunction]
    fn read_table(python: Python, path: PathBuf) -> PyResult<String> {
        detached(python, || tables::read_text(&path, tables::MAX_BYTES))
    }

    #[pyfunction]
    fn openapi() -> String {
        labloop::web::openapi::document().to_string()
    }
}
