//! Picks a job's `{"labloop": …}` lines out of its output.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::space::{MAX_PARAMETERS, Written};
use crate::study::{MAX_METRICS, Progress, check_metrics};

const MAX_LINE: usize = 64 << 10;

/// A step is kept once it is this much past the last kept one, so a curve stays short at any length.
const THINNING: f64 = 1.02;
const MAX_CURVE: usize = 2000;

#[derive(Deserialize)]
struct Line {
    labloop: String,
    step: Option<f64>,
    #[serde(default)]
    metrics: Map<String, Value>,
    #[serde(default)]
    achieved: Written,
}

#[derive(Default)]
pub struct Scanner {
    /// The unfinished line, if it may be one of ours.
    line: Vec<u8>,
    is_skipping: bool,
    pub progress: Progress,
    /// Counts the lines that were taken.
    version: u64,
}

pub fn is_progress(line: &str) -> bool {
    serde_json::from_str::<Line>(line).is_ok()
}

impl Scanner {
    pub fn push(&mut self, chunk: &[u8]) {
        // Most output has no brace at all, and looking for one is far quicker than splitting lines.
        let skipped = if self.line.is_empty() && !chunk.contains(&b'{') {
            chunk.iter().rposition(|byte| b"\n\r".contains(byte))
        } else {
            None
        };
        let chunk = &chunk[skipped.unwrap_or(0)..];
        for piece in chunk.split_inclusive(|byte| b"\n\r".contains(byte)) {
            self.is_skipping |= self.line.len() + piece.len() > MAX_LINE;
            if !self.is_skipping {
                self.line.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n") || piece.ends_with(b"\r") {
                self.finish_line();
            }
        }
    }

    /// The progress so far, if it has changed since `version`, which is brought up to date.
    pub fn progress_since(&self, version: &mut u64) -> Option<Progress> {
        (std::mem::replace(version, self.version) != self.version).then(|| self.progress.clone())
    }

    pub fn finish_line(&mut self) {
        let (line, is_skipping) = (
            std::mem::take(&mut self.line),
            std::mem::take(&mut self.is_skipping),
        );
        if line.contains(&b'{')
            && !is_skipping
            && let Ok(line) = serde_json::from_slice(&line)
        {
            self.take(line);
        }
    }

    fn take(
        &mut self,
        Line {
            labloop: kind,
            step,
            mut metrics,
            achieved,
        }: Line,
    ) {
        if !["progress", "release"].contains(&kind.as_str()) {
            return;
        }
        // A value that is not there yet must not cost the line its other values.
        metrics.retain(|_, value| value.is_number());
        let (progress, metrics) = (
            &mut self.progress,
            check_metrics(&metrics).unwrap_or_default(),
        );
        progress.released |= kind == "release";
        progress.achieved.extend(
            achieved
                .into_iter()
                .filter(|(name, value)| name.len() + value.to_string().len() < 1000),
        );
        progress.achieved = std::mem::take(&mut progress.achieved)
            .into_iter()
            .take(MAX_PARAMETERS)
            .collect();
        match step {
            None => progress.metrics.extend(metrics),
            Some(step)
                if progress.curve.last().is_some_and(|last| step <= last.0)
                    || metrics.is_empty() => {}
            Some(step) => {
                let is_crowded = matches!(&progress.curve[..], [.., before, last] if last.0 < before.0 * THINNING);
                progress
                    .curve
                    .truncate((progress.curve.len() - usize::from(is_crowded)).min(MAX_CURVE));
                progress
                    .curve
                    .push((step, metrics.into_iter().take(16).collect()));
            }
        }
        progress.metrics.truncate(MAX_METRICS);
        self.version += 1;
    }
}
