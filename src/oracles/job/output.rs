//! The result in a job's output.

use anyhow::{Context, Result, anyhow, ensure};
use serde_json::{Map, Value};

use super::progress::is_progress;
use crate::engine::Metrics;
use crate::study::check_metrics;

pub const MAX_LINE: usize = 1 << 20;
const REMEDY: &str = "end stdout with a JSON object of finite numbers, such as {\"yield\": 81.5}";

/// The last line that is not blank. A progress bar ends its lines with a carriage return alone.
pub fn last_line(text: &str) -> Option<&str> {
    text.rsplit(['\n', '\r'])
        .map(|line| line.trim().trim_start_matches('\u{FEFF}'))
        .find(|line| !line.is_empty())
}

pub fn excerpt(line: &str) -> String {
    line.chars().filter(|c| !c.is_control()).take(300).collect()
}

fn last_object(stdout: &str) -> Result<Map<String, Value>> {
    let line = last_line(stdout).with_context(|| format!("the job printed nothing; {REMEDY}"))?;
    ensure!(
        line.len() <= MAX_LINE,
        "the job's last line is longer than the limit of 1 MiB; {REMEDY}"
    );
    // Such a job has given its metrics on the way.
    if is_progress(line) {
        return Ok(Map::new());
    }
    let mut object: Map<String, Value> = serde_json::from_str(line)
        .ok()
        .with_context(|| format!("the job's last line is `{}`; {REMEDY}", excerpt(line)))?;
    // A null is a metric that was not measured.
    object.retain(|_, value| !value.is_null());
    Ok(object)
}

pub fn metrics(stdout: &str) -> Result<Metrics> {
    check_metrics(&last_object(stdout)?)
        .map_err(|error| anyhow!("in the job's last line, {error}; {REMEDY}"))
}

/// Whatever numbers a job that did not end well has on its last line.
pub fn salvage(stdout: &str) -> Option<Metrics> {
    let mut object = last_object(stdout).ok()?;
    object.retain(|_, value| value.is_number());
    check_metrics(&object)
        .ok()
        .filter(|metrics| !metrics.is_empty())
}

#[test]
fn any_output_gives_finite_metrics_or_an_error_however_it_is_chunked() {
    let samples = [
        "noise\r\n{\"labloop\":\"progress\",\"step\":2,\"metrics\":{\"y\":1e3}}\n{\"labloop\":\"release\",\"achieved\":{\"x\":-0.5},\"metrics\":{\"y\":1}}\n{\"y\": 0.25, \"z\": -7}\n",
    ];
    crate::fuzz::mutations(&samples, |text| {
        assert!(
            metrics(text)
                .ok()
                .or(salvage(text))
                .unwrap_or_default()
                .values()
                .all(|value| value.is_finite())
        );
        let scanned = |size: usize| {
            let mut scanner = super::progress::Scanner::new(None);
            text.as_bytes()
                .chunks(size)
                .for_each(|chunk| scanner.push(chunk));
            scanner.finish_line();
            scanner.progress
        };
        assert_eq!(scanned(7), scanned(usize::MAX));
    });
}
