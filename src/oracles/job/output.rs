//! What a job prints: any amount is read, and a bounded tail is kept.

use std::io::{ErrorKind, Read};
use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::Duration;

use anyhow::{Context, Result, ensure};

use super::progress::{Scanner, is_progress};
use crate::engine::Metrics;
use crate::study::{Progress, check_metrics};

/// Also the longest line that can be a result.
const TAIL_BYTES: usize = 1 << 20;

#[derive(Default)]
struct Kept {
    bytes: Vec<u8>,
    total: u64,
    scanner: Scanner,
}

pub struct Tail {
    kept: Arc<Mutex<Kept>>,
    /// Disconnects at the end of the stream.
    open: mpsc::Receiver<()>,
}

impl Tail {
    pub fn follow(mut stream: impl Read + Send + 'static) -> Self {
        let (kept, (reading, open)) = (Arc::<Mutex<Kept>>::default(), mpsc::channel());
        let shared = kept.clone();
        std::thread::spawn(move || {
            let (_reading, mut chunk) = (reading, vec![0; 1 << 16]);
            loop {
                match stream.read(&mut chunk) {
                    Err(error) if error.kind() == ErrorKind::Interrupted => {}
                    Ok(0) | Err(_) => break,
                    Ok(count) => shared.lock().unwrap_or_else(PoisonError::into_inner).push(&chunk[..count]),
                }
            }
        });
        Self { kept, open }
    }

    /// Waits for the rest of the output, but not for a daemon that the job left holding the pipe.
    pub fn drain(&self) {
        let _ = self.open.recv_timeout(Duration::from_secs(2));
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).scanner.finish_line();
    }

    /// The progress so far, if it has changed since `version`, which is brought up to date.
    pub fn progress(&self, version: &mut u64) -> Option<Progress> {
        let scanner = &self.kept.lock().unwrap_or_else(PoisonError::into_inner).scanner;
        (std::mem::replace(version, scanner.version) != scanner.version).then(|| scanner.progress.clone())
    }

    /// How much has been printed.
    pub fn total(&self) -> u64 {
        self.kept.lock().unwrap_or_else(PoisonError::into_inner).total
    }

    /// At most the last `limit` bytes.
    pub fn text(&self, limit: usize) -> String {
        let kept = self.kept.lock().unwrap_or_else(PoisonError::into_inner);
        String::from_utf8_lossy(&kept.bytes[kept.bytes.len().saturating_sub(limit)..]).into_owned()
    }

    pub fn metrics(&self) -> Result<Metrics> {
        metrics(&self.text(2 * TAIL_BYTES))
    }
}

impl Kept {
    fn push(&mut self, chunk: &[u8]) {
        self.scanner.push(chunk);
        self.total += chunk.len() as u64;
        self.bytes.extend_from_slice(chunk);
        if self.bytes.len() > 4 * TAIL_BYTES {
            self.bytes.drain(..self.bytes.len() - 2 * TAIL_BYTES);
        }
    }
}

/// The last line that is not blank. A progress bar ends its lines with a carriage return alone.
pub fn last_line(text: &str) -> Option<&str> {
    text.rsplit(['\n', '\r']).map(|line| line.trim().trim_start_matches('\u{FEFF}')).find(|line| !line.is_empty())
}

pub fn excerpt(line: &str) -> String {
    line.chars().filter(|c| !c.is_control()).take(300).collect()
}

fn metrics(stdout: &str) -> Result<Metrics> {
    const REMEDY: &str = "end stdout with a JSON object of finite numbers, such as {\"yield\": 81.5}";
    let line = last_line(stdout).with_context(|| format!("the job printed nothing; {REMEDY}"))?;
    ensure!(line.len() <= TAIL_BYTES, "the job's last line is longer than the limit of 1 MiB; {REMEDY}");
    // Such a job has given its metrics on the way.
    if is_progress(line) {
        return Ok(Metrics::new());
    }
    let object = serde_json::from_str(line)
        .ok()
        .with_context(|| format!("the job's last line is `{}`; {REMEDY}", excerpt(line)))?;
    check_metrics(&object).map_err(|error| anyhow::anyhow!("in the job's last line, {error}; {REMEDY}"))
}
