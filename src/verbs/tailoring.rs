//! Fits a verb's schema to one space. A small model writes a valid point only if the schema names the parameters.

use serde_json::{Map, Value, json};

use crate::space::{Parameter, Space};

/// A longer list of levels would crowd out the conversation, which has them once already.
const MOST_LISTED: usize = 40;

pub fn tailor(schema: &mut Value, space: &Space) {
    let Some(flags) = schema["properties"].as_object_mut() else {
        return;
    };
    for (flag, schema) in flags {
        match flag.as_str() {
            "config" => describe_config(schema, space),
            "configs" => describe_config(&mut schema["items"], space),
            _ => {}
        }
    }
}

fn describe_config(schema: &mut Value, space: &Space) {
    let property = |(name, parameter): (&String, _)| (name.clone(), setting(parameter));
    let unconditional = space.axes().filter(|&axis| !space.is_conditional(axis));
    schema["properties"] = space.iter().map(property).collect::<Map<_, _>>().into();
    schema["required"] = unconditional.map(|axis| json!(space.name(axis))).collect();
    schema["additionalProperties"] = false.into();
}

fn setting(parameter: &Parameter) -> Value {
    match parameter {
        Parameter::Range(range) => json!({
            "type": if range.integer { "integer" } else { "number" },
            "minimum": Value::from(range.number(range.lower)),
            "maximum": Value::from(range.number(range.upper)),
        }),
        Parameter::Choice(choice) => {
            let levels: Vec<Value> = choice.live().map(|(_, level)| json!(level)).collect();
            let mut schema = json!({});
            if levels.iter().all(Value::is_string) {
                schema["type"] = "string".into();
            } else if choice.is_numeric() {
                schema["type"] = "number".into();
            }
            if levels.len() <= MOST_LISTED {
                schema["enum"] = levels.into();
            }
            schema
        }
    }
}
