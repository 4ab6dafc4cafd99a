//! The cells of a table that cannot be read. One error names the first of them.

use anyhow::{Error, Result, ensure};

const SHOWN: usize = 10;

#[derive(Default)]
pub struct Faults {
    shown: Vec<String>,
    count: usize,
}

impl Faults {
    pub fn push(&mut self, fault: Error) {
        self.count += 1;
        if self.shown.len() < SHOWN {
            self.shown.push(format!("{fault:#}"));
        }
    }

    /// What was read, or nothing if that is a fault.
    pub fn note<T>(&mut self, read: Result<Option<T>>) -> Option<T> {
        read.map_err(|fault| self.push(fault)).ok()?
    }

    pub fn check(self) -> Result<()> {
        ensure!(
            self.count == 0,
            "{} cell(s) cannot be read (--skip leaves rows out): {}",
            self.count,
            self.shown.join(". ")
        );
        Ok(())
    }
}
