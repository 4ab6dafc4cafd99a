//! Reads metrics and steps from what a script prints for people, on either stream.

use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use regex::Regex;

use super::output::excerpt;
use crate::campaign::Patterns;
use crate::engine::Metrics;
use crate::platform::child::Stream;

/// No script prints a metric further along a line than this.
const LONGEST_LINE: usize = 1 << 16;
static COLOURS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").expect("it is valid"));

/// A progress bar may end its line long after its last text, and must not overrule what the other stream said since.
#[derive(Default)]
struct Line {
    bytes: Vec<u8>,
    written_at: u64,
}

struct Match {
    text: String,
    written_at: u64,
}

pub struct TextReader {
    patterns: Patterns,
    /// The unfinished line of each stream.
    lines: [Line; 2],
    /// How many pieces of text have come, on both streams.
    clock: u64,
    /// The last match of each metric.
    latest: IndexMap<String, Match>,
    step: Option<f64>,
    /// The values of that step, while a later line may still replace them.
    provisional: Metrics,
    /// Steps that are over, and have not been taken yet.
    pub reached: Vec<(f64, Metrics)>,
}

impl TextReader {
    /// `None` without patterns.
    pub fn new(patterns: &Patterns) -> Option<Self> {
        (!patterns.metrics.is_empty()).then(|| Self {
            patterns: patterns.clone(),
            lines: Default::default(),
            clock: 0,
            latest: IndexMap::new(),
            step: None,
            provisional: Metrics::new(),
            reached: Vec::new(),
        })
    }

    pub fn push(&mut self, stream: Stream, chunk: &[u8]) {
        let is_break = |byte: &u8| b"\n\r".contains(byte);
        for piece in chunk.split_inclusive(is_break) {
            let line = &mut self.lines[stream as usize];
            if !piece.iter().all(is_break) {
                self.clock += 1;
                line.written_at = self.clock;
            }
            let room = LONGEST_LINE - line.bytes.len();
            line.bytes
                .extend_from_slice(&piece[..piece.len().min(room)]);
            if piece.last().is_some_and(is_break) {
                let line = std::mem::take(line);
                self.read(&line);
            }
        }
    }

    /// At the end of the output.
    pub fn finish(&mut self) {
        for line in std::mem::take(&mut self.lines) {
            self.read(&line);
        }
        self.close_step();
    }

    fn read(
        &mut self,
        &Line {
            ref bytes,
            written_at,
        }: &Line,
    ) {
        let line = String::from_utf8_lossy(bytes);
        let line = COLOURS.replace_all(line.trim_end(), "");
        let step = self
            .patterns
            .step
            .as_ref()
            .and_then(|pattern| number(pattern.last_in(&line)?));
        if step.is_some() && step != self.step {
            self.close_step();
            self.step = step;
        }
        for (metric, pattern) in &self.patterns.metrics {
            let is_outdated = self
                .latest
                .get(metric)
                .is_some_and(|latest| latest.written_at > written_at);
            if let Some(text) = pattern.last_in(&line).filter(|_| !is_outdated) {
                self.latest.insert(
                    metric.clone(),
                    Match {
                        text: text.into(),
                        written_at,
                    },
                );
                self.provisional
                    .extend(number(text).map(|value| (metric.clone(), value)));
            }
        }
    }

    /// A progress bar rewrites its values all through a step, so they count only once the next has begun.
    fn close_step(&mut self) {
        let values = std::mem::take(&mut self.provisional);
        self.reached.extend(self.step.map(|step| (step, values)));
    }

    /// The last match of each pattern. One that is no number, as after a divergence, leaves its metric unmeasured.
    pub fn metrics(&self, objective: Option<&String>) -> Result<Metrics> {
        if let Some((metric, Match { text, .. })) =
            objective.and_then(|objective| self.latest.get_key_value(objective))
        {
            number(text).with_context(|| {
                format!(
                    "the job's last `{metric}` is `{}`, not a finite number",
                    excerpt(text)
                )
            })?;
        }
        let read = |(metric, last): (&String, &Match)| Some((metric.clone(), number(&last.text)?));
        let metrics: Metrics = self.latest.iter().filter_map(read).collect();
        ensure!(
            !metrics.is_empty(),
            "no line of the job's output has a number where the patterns of `metrics` expect one"
        );
        Ok(metrics)
    }

    /// Whether its matches can only be final values.
    pub fn has_no_steps(&self) -> bool {
        self.patterns.step.is_none()
    }
}

/// `(\S+)` also catches the punctuation around a number.
fn number(text: &str) -> Option<f64> {
    let bare = text
        .trim()
        .trim_start_matches(['(', '['])
        .trim_end_matches([',', ';', ':', '.', '%', ')', ']', '}', '|']);
    bare.parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json};

    use super::*;

    fn read(text: &str, chunk: usize) -> (Value, Value) {
        let patterns = json!({"metrics": {"acc": r"val acc: (\S+)"}, "step": r"(?i)epoch (\d+)"});
        let mut reader = TextReader::new(&from_value(patterns).unwrap()).unwrap();
        text.as_bytes()
            .chunks(chunk)
            .for_each(|chunk| reader.push(Stream::Stdout, chunk));
        reader.finish();
        let last = reader
            .metrics(Some(&"acc".into()))
            .map_or_else(|error| json!(error.to_string()), |metrics| json!(metrics));
        (json!(reader.reached), last)
    }

    const LOG: &str = "val acc: 0.1\nEpoch 1/9\n\x1b[32mval acc: 0.2\x1b[0m\rval acc: 0.3,\r\nepoch 2 val acc: 4e-1.\nval acc: 50%";

    #[test]
    fn the_last_match_counts_and_earlier_ones_belong_to_their_steps() {
        let (curve, last) = read(LOG, 5);
        assert_eq!(curve, json!([[1.0, {"acc": 0.3}], [2.0, {"acc": 50.0}]]));
        assert_eq!(last, json!({"acc": 50.0}));
        for unreadable in ["nan", "1,234", "inf"] {
            assert!(
                read(&format!("{LOG}\nval acc: {unreadable}\n"), 5)
                    .1
                    .to_string()
                    .contains("not a finite number")
            );
        }
    }

    #[test]
    fn a_line_that_is_ended_late_does_not_overrule_a_newer_one() {
        for ending in ["", "\n"] {
            let patterns = from_value(json!({"metrics": {"y": r"y: (\S+)"}})).unwrap();
            let mut reader = TextReader::new(&patterns).unwrap();
            reader.push(Stream::Stderr, b"\ry: 0.9");
            reader.push(Stream::Stdout, b"final y: 0.1\n");
            reader.push(Stream::Stderr, ending.as_bytes());
            reader.finish();
            assert_eq!(reader.metrics(None).unwrap()["y"], 0.1);
        }
    }

    #[test]
    fn any_output_is_read_alike_however_it_is_chunked() {
        crate::fuzz::mutations(&[LOG], |text| {
            assert_eq!(read(text, 3), read(text, usize::MAX))
        });
    }
}
