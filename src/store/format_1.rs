//! Reads the events of format 1, which stay in the file as they were written.
//!
//! Format 2 changed three kinds: the spec is flat, an edit is a patch, and the campaign file is
//! kept as a patch with a description of its oracle.

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::study::{Described, Event, Filed, FiledOracle, Patch};

pub fn read(text: &str) -> Result<Event> {
    let is_of_kind = |kind: &str| {
        text.strip_prefix("{\"")
            .is_some_and(|rest| rest.starts_with(kind))
    };
    let upgrade = if is_of_kind("created") {
        created
    } else if is_of_kind("edited") {
        edited
    } else if is_of_kind("file_applied") {
        file_applied
    } else {
        return Ok(serde_json::from_str(text)?);
    };
    let mut event = serde_json::from_str(text)?;
    upgrade(&mut event)?;
    Ok(serde_json::from_value(event)?)
}

fn object<'a>(event: &'a mut Value, pointer: &str) -> Result<&'a mut Map<String, Value>> {
    let found = event.pointer_mut(pointer).and_then(Value::as_object_mut);
    found.with_context(|| format!("it lacks {pointer}"))
}

/// Moves the fields of `fields[key]`, if it is there, up into `fields`.
fn hoist(fields: &mut Map<String, Value>, key: &str) {
    if let Some(Value::Object(inner)) = fields.remove(key) {
        fields.extend(inner);
    }
}

fn created(event: &mut Value) -> Result<()> {
    hoist(object(event, "/created/spec")?, "settings");
    Ok(())
}

fn edited(event: &mut Value) -> Result<()> {
    let edit = object(event, "/edited/edit")?;
    hoist(edit, "space");
    if edit.contains_key("acqf") {
        hoist(edit, "acqf");
        let name = edit.remove("name").unwrap_or_default();
        edit.insert("acqf".into(), name);
    }
    Ok(())
}

fn file_applied(event: &mut Value) -> Result<()> {
    let mut file = std::mem::take(object(event, "/file_applied/file")?);
    let oracle = file.remove("oracle").unwrap_or_default();
    let agent = file.remove("agent").unwrap_or_default();
    file.retain(|key, value| key != "pool" && !(key == "seed" && value.is_null()));
    let filed = Filed {
        setup: serde_json::from_value::<Patch>(file.into())?,
        oracle: FiledOracle {
            kind: serde_json::from_value(oracle["kind"].clone())?,
            simulator: oracle["name"].as_str().map(Into::into),
            settings: Described::new(&oracle),
        },
        agent: Described::new(&agent),
        related: Vec::new(),
    };
    event["file_applied"]["file"] = json!(filed);
    Ok(())
}
