//! The OpenAPI document, from the catalogue.

use serde_json::{Map, Value, json};

use crate::verbs::{Actor, Verb};

pub fn document() -> Value {
    let reply = |description: &str| json!({"description": description, "content": {"application/json": {"schema": {"$ref": "#/components/schemas/Envelope"}}}});
    let path = |verb: &Verb| {
        let operation = json!({
            "operationId": verb.name,
            "summary": verb.summary,
            "tags": [verb.group],
            "requestBody": {"content": {"application/json": {"schema": Actor::Person.schema(verb)}}},
            "responses": {"200": reply("Done"), "400": reply("Refused, and nothing changed"), "401": reply("No valid token"), "413": reply("The body is over 16 MiB")},
        });
        (format!("/api/{}", verb.name), json!({"post": operation}))
    };
    let mut paths: Map<String, Value> = Actor::Person
        .verbs()
        .filter(|verb| verb.name != "create")
        .map(path)
        .collect();
    let stream = json!({
        "operationId": "stream",
        "summary": "The study's log as server-sent events, and then each new one",
        "parameters": [{"name": "after", "in": "query", "schema": {"type": "integer", "minimum": 0}}],
        "responses": {"200": {"description": "Events as `events` gives them, with `seq` as the id", "content": {"text/event-stream": {}}}},
    });
    paths.insert("/api/stream".into(), json!({"get": stream}));
    let fields = json!({"ok": {"type": "boolean"}, "command": {"type": "string"}, "result": {}, "error": {"type": "string"}, "warnings": {"type": "array", "items": {"type": "string"}}});
    json!({
        "openapi": "3.1.0",
        "info": {"title": "labloop", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": {"Envelope": {"type": "object", "required": ["ok", "command"], "properties": fields}},
        },
    })
}
