//! Picks a job's `{"labloop": …}` lines out of its output. What it cannot take, it says.

use anyhow::{Result, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::output::{MAX_LINE, excerpt};
use super::text::TextReader;
use crate::engine::Metrics;
use crate::platform::child::Stream;
use crate::space::{MAX_PARAMETERS, Written};
use crate::study::{MAX_METRICS, Progress, check_metrics};

/// A step is kept once it is this much past the last kept one, so a curve stays short at any length.
const THINNING: f64 = 1.02;
/// At that rate, the steps of seventeen orders of magnitude. Beyond them the newest still shows.
const MAX_CURVE: usize = 2000;
/// For a name and its value. Room for any setting that a person would type.
const MAX_ACHIEVED_BYTES: usize = 1000;

#[derive(Deserialize)]
struct Line {
    labloop: String,
    step: Option<f64>,
    metrics: Option<Map<String, Value>>,
    achieved: Option<Written>,
}

#[derive(Default)]
pub struct Scanner {
    /// The only metric that the curve needs, if that is known.
    objective: Option<String>,
    /// The unfinished line, as far as the limit.
    line: Vec<u8>,
    is_too_long: bool,
    pub progress: Progress,
    /// Counts the lines that were taken.
    version: u64,
    /// For a script that prints no JSON.
    pub text: Option<TextReader>,
}

pub fn is_progress(line: &str) -> bool {
    serde_json::from_str::<Line>(line).is_ok()
}

impl Scanner {
    pub fn new(objective: Option<String>) -> Self {
        Self {
            objective,
            ..Self::default()
        }
    }

    /// Takes a chunk of either stream.
    pub fn hear(&mut self, stream: Stream, chunk: &[u8]) {
        if stream == Stream::Stdout {
            self.push(chunk);
        }
        self.read_text(|reader| reader.push(stream, chunk));
    }

    /// At the end of the output.
    pub fn finish(&mut self) {
        self.finish_line();
        self.read_text(TextReader::finish);
    }

    fn read_text(&mut self, advance: impl FnOnce(&mut TextReader)) {
        let Some(reader) = &mut self.text else {
            return;
        };
        advance(reader);
        for (step, mut metrics) in std::mem::take(&mut reader.reached) {
            metrics.retain(|name, _| self.is_for_the_curve(name));
            self.extend_curve(step, metrics);
            self.version += 1;
        }
    }

    fn is_for_the_curve(&self, metric: &str) -> bool {
        self.objective
            .as_ref()
            .is_none_or(|objective| metric == objective)
    }

    /// Takes a chunk of stdout.
    pub fn push(&mut self, mut chunk: &[u8]) {
        let is_break = |byte: &u8| b"\n\r".contains(byte);
        // Most output has no brace at all, and looking for one is far quicker than splitting lines.
        if self.line.is_empty() && !chunk.contains(&b'{') {
            chunk = &chunk[chunk.iter().rposition(is_break).unwrap_or(0)..];
        }
        for piece in chunk.split_inclusive(is_break) {
            let room = MAX_LINE - self.line.len();
            self.is_too_long |= piece.len() > room;
            self.line.extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.last().is_some_and(is_break) {
                self.finish_line();
            }
        }
    }

    /// The progress so far, if it has changed since `version`, which is brought up to date.
    pub fn progress_since(&self, version: &mut u64) -> Option<Progress> {
        let has_changed = *version != self.version;
        *version = self.version;
        has_changed.then(|| self.progress.clone())
    }

    pub fn finish_line(&mut self) {
        let line = std::mem::take(&mut self.line);
        let is_too_long = std::mem::take(&mut self.is_too_long);
        if !line.trim_ascii_start().starts_with(b"{") {
            return;
        }
        let line = String::from_utf8_lossy(&line);
        if !line.contains("\"labloop\"") {
            return;
        }
        let taken = match serde_json::from_str(&line) {
            _ if is_too_long => Err(anyhow::anyhow!("a line is longer than the limit of 1 MiB")),
            Ok(line) => self.take(line),
            Err(error) => Err(anyhow::anyhow!(
                "`{}` cannot be read: {error}",
                excerpt(&line)
            )),
        };
        if let Err(cause) = taken {
            self.progress.ignored.get_or_insert(cause.to_string());
        }
        self.version += 1;
    }

    fn take(&mut self, line: Line) -> Result<()> {
        ensure!(
            ["progress", "release"].contains(&line.labloop.as_str()),
            "`labloop` is `{}`, and not `progress` or `release`",
            excerpt(&line.labloop)
        );
        self.progress.released |= line.labloop == "release";
        let achieved = self.take_achieved(line.achieved.unwrap_or_default());

        // A value that is not there yet must not cost the line its other values.
        let mut given = line.metrics.unwrap_or_default();
        given.retain(|_, value| value.is_number());
        match line.step {
            Some(step) => {
                given.retain(|name, _| self.is_for_the_curve(name));
                self.extend_curve(step, check_metrics(&given)?);
            }
            None => {
                let metrics = &mut self.progress.metrics;
                metrics.extend(check_metrics(&given)?);
                let count = metrics.len();
                metrics.truncate(MAX_METRICS);
                ensure!(
                    count <= MAX_METRICS,
                    "its metrics are more than the limit of {MAX_METRICS}"
                );
            }
        }
        achieved
    }

    fn take_achieved(&mut self, achieved: Written) -> Result<()> {
        let known = &mut self.progress.achieved;
        let mut refused = None;
        for (name, value) in achieved.into_iter().filter(|(_, value)| !value.is_null()) {
            let has_room = known.len() < MAX_PARAMETERS || known.contains_key(&name);
            if has_room && name.len() + value.to_string().len() < MAX_ACHIEVED_BYTES {
                known.insert(name, value);
            } else {
                refused = Some(name);
            }
        }
        refused.map_or(Ok(()), |name| {
            Err(anyhow::anyhow!(
                "`achieved` has no room for `{}`",
                excerpt(&name)
            ))
        })
    }

    fn extend_curve(&mut self, step: f64, metrics: Metrics) {
        let curve = &mut self.progress.curve;
        if metrics.is_empty() || curve.last().is_some_and(|last| step <= last.0) {
            return;
        }
        let is_crowded = matches!(&curve[..], [.., before, last] if last.0 < before.0 * THINNING);
        if is_crowded || curve.len() > MAX_CURVE {
            curve.pop();
        }
        curve.push((step, metrics));
    }
}
