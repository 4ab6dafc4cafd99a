//! A verb's flags, as they follow from the schema of its request.

use schemars::generate::SchemaSettings;
use schemars::transform::{RecursiveTransform, Transform};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Value, json};

pub struct Flag {
    /// As in JSON. The command line spells it with hyphens.
    pub name: String,
    pub kind: Kind,
    pub required: bool,
    pub help: String,
    pub schema: Value,
}

/// How the command line takes a flag.
#[derive(Clone, PartialEq)]
pub enum Kind {
    Text,
    /// Text, with the values to complete.
    OneOf(Vec<String>),
    Integer,
    Number,
    Switch,
    Json,
    /// A file's contents. The command line takes its path.
    File,
    /// Alone, or with JSON.
    SwitchOrJson,
}

#[derive(Deserialize, JsonSchema)]
pub struct NoFlags {}

/// The contents of a table's file.
#[derive(Deserialize)]
pub struct TableText(pub String);

crate::shaped!(TableText, {"type": "string", "contentMediaType": "text/csv"});

pub(super) fn derive(request: fn(&mut SchemaGenerator) -> Schema) -> Vec<Flag> {
    // A model's server need not resolve references.
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
    let mut schema = request(&mut settings.into_generator());
    RecursiveTransform(|schema: &mut Schema| {
        schema.remove("format");
        schema.remove("default");
        // llama.cpp does not take `true` for a schema here.
        if let Some(items) = schema.get_mut("items").filter(|items| items.is_boolean()) {
            *items = json!({});
        }
    })
    .transform(&mut schema);

    let schema = schema.to_value();
    let is_required = |name: &str| items(&schema["required"]).any(|required| required == name);
    let flag = |(name, property): (&String, &Value)| {
        let help = property["description"]
            .as_str()
            .unwrap_or_default()
            .replace('\n', " ");
        let mut schema = without_null(property.clone());
        schema["description"] = json!(help);
        Flag {
            name: name.clone(),
            kind: Kind::of(&schema),
            required: is_required(name),
            help,
            schema,
        }
    };
    schema["properties"]
        .as_object()
        .into_iter()
        .flatten()
        .map(flag)
        .collect()
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A flag that is `null` counts as left out, which its schema need not say.
fn without_null(mut schema: Value) -> Value {
    for (keyword, null) in [
        ("type", json!("null")),
        ("enum", Value::Null),
        ("anyOf", json!({"type": "null"})),
    ] {
        if let Some(Value::Array(options)) = schema.get_mut(keyword) {
            options.retain(|option| *option != null);
        }
    }
    if let Some([only]) = schema["type"].as_array().map(Vec::as_slice) {
        schema["type"] = only.clone();
    }
    match schema["anyOf"].as_array().map(Vec::as_slice) {
        Some([only]) => only.clone(),
        _ => schema,
    }
}

impl Kind {
    fn of(schema: &Value) -> Self {
        let names = || {
            items(&schema["enum"])
                .filter_map(Value::as_str)
                .map(Into::into)
                .collect()
        };
        match schema["type"].as_str() {
            Some("string") if schema.get("contentMediaType").is_some() => Self::File,
            Some("string") if schema.get("enum").is_some() => Self::OneOf(names()),
            Some("string") => Self::Text,
            Some("integer") => Self::Integer,
            Some("number") => Self::Number,
            Some("boolean") => Self::Switch,
            _ if items(&schema["anyOf"]).any(|option| option["type"] == "boolean") => {
                Self::SwitchOrJson
            }
            _ => Self::Json,
        }
    }
}
