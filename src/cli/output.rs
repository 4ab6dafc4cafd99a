//! Prints a reply: one line of JSON for programs, or tables for a person.

use std::io::{self, ErrorKind, Write};
use std::path::Path;

use anyhow::Result;
use comfy_table::Table;
use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::verbs::{Reply, envelope};

/// Details that would crowd a table of many trials. `--json` has them.
const DETAILS: [&str; 6] = [
    "opened_at",
    "closed_at",
    "stderr",
    "attempts",
    "seconds",
    "kept_aside",
];

pub fn print(command: &str, reply: Result<Reply>, as_json: bool) -> io::Result<()> {
    match reply {
        reply if as_json => write(&format!("{}\n", escaped(&envelope(command, reply)))),
        Err(error) => {
            let lines: Vec<String> = format!("{error:#}").split('\n').map(printable).collect();
            writeln!(io::stderr(), "error: {}", lines.join("\n"))
        }
        Ok(Reply { result, warnings }) => {
            write(&format!("{}\n", render(&result)))?;
            warnings
                .iter()
                .try_for_each(|warning| writeln!(io::stderr(), "warning: {}", printable(warning)))
        }
    }
}

/// A reader that has seen enough and closed the pipe is no error.
pub fn write(text: &str) -> io::Result<()> {
    io::stdout().write_all(text.as_bytes()).or_else(|error| {
        if error.kind() == ErrorKind::BrokenPipe {
            Ok(())
        } else {
            Err(error)
        }
    })
}

/// A path as it would be typed into a shell.
pub fn quoted(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).map_or_else(|_| text.to_string(), Into::into)
}

/// Whether a terminal would obey a character, or reorder the line for it, rather than show it.
fn steers(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202A}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Text from users and instruments must not steer the terminal.
pub fn printable(text: &str) -> String {
    text.replace(steers, " ")
}

/// JSON that is safe on a terminal too. On its own it escapes only some of those characters.
fn escaped(value: &Value) -> String {
    let text = value.to_string();
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        match steers(c) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(c))),
            false => escaped.push(c),
        }
    }
    escaped
}

/// A value on one line, with numbers cut to seven digits.
pub fn brief(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => printable(text),
        Value::Number(number) => match number.as_f64().filter(|_| number.is_f64()) {
            Some(number) => format!("{:?}", format!("{number:.6e}").parse().unwrap_or(number))
                .trim_end_matches(".0")
                .into(),
            None => number.to_string(),
        },
        Value::Bool(truth) => truth.to_string(),
        Value::Array(items) => items.iter().map(brief).collect::<Vec<_>>().join(", "),
        Value::Object(fields) => {
            let given = fields.iter().filter(|(_, value)| !value.is_null());
            given
                .map(|(key, value)| format!("{}={}", printable(key), brief(value)))
                .collect::<Vec<_>>()
                .join(" ")
        }
    }
}

fn render(result: &Value) -> String {
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    match result {
        Value::Object(fields) if fields.contains_key("methods") => {
            return format!(
                "{}\n\nreport: {}",
                render(&result["methods"]),
                brief(&result["report"])
            );
        }
        Value::Array(rows) if rows.is_empty() => return "none".into(),
        Value::Array(rows) if rows[0].get("seq").is_some() => {
            return rows.iter().map(brief).collect::<Vec<_>>().join("\n");
        }
        Value::Array(rows) => {
            let rows: Vec<_> = rows.iter().map(cells).collect();
            let filled = rows.iter().flatten().filter(|(_, cell)| !cell.is_empty());
            let columns: IndexSet<&String> = filled.map(|(column, _)| column).collect();
            table.set_header(columns.iter().map(|column| printable(column)));
            table.add_rows(rows.iter().map(|row| {
                columns
                    .iter()
                    .map(|column| row.get(*column).cloned().unwrap_or_default())
                    .collect::<Vec<_>>()
            }));
        }
        other => {
            let mut lines = Vec::new();
            flatten("", other, &mut lines);
            table.add_rows(lines);
        }
    }
    table.trim_fmt()
}

/// One row of a list, with a column for each parameter and metric.
fn cells(row: &Value) -> IndexMap<String, String> {
    let mut cells = IndexMap::new();
    for (key, value) in row
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| row.get("trial_id").is_none() || !DETAILS.contains(&key.as_str()))
    {
        let Value::Object(fields) = value else {
            cells.insert(key.clone(), brief(value));
            continue;
        };
        for (name, value) in fields {
            let is_plain = matches!(key.as_str(), "config" | "metrics")
                && row.get(name).is_none()
                && !cells.contains_key(name);
            cells.insert(
                if is_plain {
                    name.clone()
                } else {
                    format!("{key}.{name}")
                },
                brief(value),
            );
        }
    }
    cells
}

/// A line for each field, going deeper wherever one line would be crowded.
fn flatten(path: &str, value: &Value, lines: &mut Vec<[String; 2]>) {
    let is_nested = |value: &Value| value.is_object() || value.is_array();
    match value {
        Value::Object(fields) if path.is_empty() || fields.values().any(is_nested) => {
            for (key, value) in fields {
                flatten(
                    format!("{path}.{key}").trim_start_matches('.'),
                    value,
                    lines,
                );
            }
        }
        Value::Array(items) if items.iter().any(is_nested) => {
            items.iter().for_each(|item| flatten(path, item, lines))
        }
        _ if brief(value).is_empty() => {}
        _ => lines.push([printable(path), brief(value)]),
    }
}
