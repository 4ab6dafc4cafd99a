//! The OpenAPI document, from the catalogue.

use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::ErrorKind;
use crate::verbs::{Actor, Verb};

pub fn document() -> Value {
    let settings = SchemaSettings::draft2020_12()
        .for_serialize()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut generator = settings.into_generator();
    let mut paths = Map::new();
    for verb in Actor::Person.verbs().filter(|verb| verb.name != "create") {
        paths.insert(
            format!("/api/{}", verb.name),
            json!({"post": operation(verb, &mut generator)}),
        );
    }
    let stream = json!({
        "operationId": "stream",
        "summary": "The study's log as server-sent events, and then each new one",
        "parameters": [{"name": "after", "in": "query", "schema": {"type": "integer", "minimum": 0}}],
        "responses": {"200": {"description": "Events as `events` gives them, with `seq` as the id", "content": {"text/event-stream": {}}}},
    });
    paths.insert("/api/stream".into(), json!({"get": stream}));

    let mut schemas = generator.take_definitions(true);
    let error =
        json!({"error": {"type": "string"}, "kind": {"type": "string", "enum": ErrorKind::NAMES}});
    schemas.insert("Refusal".into(), envelope(error, "error"));
    json!({
        "openapi": "3.1.0",
        "info": {"title": "labloop", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {"securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}, "schemas": schemas},
    })
}

fn envelope(mut fields: Value, required: &str) -> Value {
    fields["ok"] = json!({"type": "boolean"});
    fields["command"] = json!({"type": "string"});
    json!({"type": "object", "required": ["ok", "command", required], "properties": fields})
}

fn operation(verb: &Verb, generator: &mut SchemaGenerator) -> Value {
    let content = |schema: Value| json!({"application/json": {"schema": schema}});
    let refusal = |description: &str| json!({"description": description, "content": content(json!({"$ref": "#/components/schemas/Refusal"}))});
    let done = json!({"result": (verb.reply)(generator), "warnings": {"type": "array", "items": {"type": "string"}}});
    json!({
        "operationId": verb.name,
        "summary": verb.summary,
        "tags": [verb.group],
        "requestBody": {"content": content(Actor::Person.schema(verb))},
        "responses": {
            "200": {"description": "Done", "content": content(envelope(done, "result"))},
            "400": refusal("Refused, and nothing changed"),
            "401": refusal("No valid token"),
            "413": refusal("The body is over 16 MiB"),
            "500": refusal("The study could not be read or written, and nothing changed"),
        },
    })
}
