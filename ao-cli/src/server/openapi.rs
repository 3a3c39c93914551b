//! Builds the OpenAPI document from the handlers' argument and result types.
//!
//! `aide` does the same, but its releases need an older `schemars` than `ao-core` exports.

use ao_actors::{Project, Session};
use ao_core::{Error, Event};
use axum::Json;
use axum::http::StatusCode;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, SchemaGenerator};
use serde_json::{Value, json};

use super::app::App;
use super::caller::Attributed;
use super::extract::{Body, HostName, Params, SessionName};
use super::failure::Failure;
use super::routes::events::{EventStream, LastEventId};

/// The document so far. `operation` is the route that is being added.
pub(super) struct Document {
    paths: Value,
    /// Reply schemas are named, and listed under `components`.
    replies: SchemaGenerator,
    /// Request schemas are inlined, because a type may accept more than it would reply with.
    requests: SchemaGenerator,
    operation: Value,
}

impl Default for Document {
    fn default() -> Self {
        let settings = SchemaSettings::draft2020_12;
        let shared = settings().with(|it| it.definitions_path = "/components/schemas".into());
        Self {
            paths: json!({}),
            replies: shared.for_serialize().into_generator(),
            requests: settings().with(|it| it.inline_subschemas = true).into_generator(),
            operation: Value::Null,
        }
    }
}

impl Document {
    pub(super) fn add<H: Signature<A>, A>(&mut self, method: &str, path: &str, summary: &str) {
        let method = method.to_lowercase();
        let words = path.trim_start_matches("/api/v1").split(|c: char| !c.is_ascii_alphabetic());
        let name: Vec<_> =
            [&*method].into_iter().chain(words.filter(|it| !it.is_empty())).collect();
        self.operation =
            json!({ "operationId": name.join("_"), "summary": summary, "parameters": [] });
        H::describe(self);
        // Any route can refuse a token, or a client of another release.
        self.reply::<Error>("4XX", "application/json", "It was refused, or could not be done");
        self.reply::<Error>("5XX", "application/json", "The daemon failed, or is shutting down");
        self.paths[path][method] = self.operation.take();
    }

    pub(super) fn finish(mut self) -> Value {
        let about = "Supervises coding agents, each in its own git worktree and tmux session.";
        json!({
            "openapi": "3.1.0",
            "info": { "title": "ao", "version": crate::api::version(), "description": about },
            "security": [{ "token": [] }],
            "paths": self.paths,
            "components": {
                "schemas": self.replies.take_definitions(true),
                "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } },
            },
        })
    }

    fn parameter(&mut self, place: &str, name: &str, required: bool, mut schema: Value) {
        let about = schema.as_object_mut().and_then(|schema| schema.remove("description"));
        let parameter = json!({
            "in": place,
            "name": name,
            "description": about.unwrap_or(json!("")),
            "required": required,
            "schema": never_null(schema),
        });
        if let Some(parameters) = self.operation["parameters"].as_array_mut() {
            parameters.push(parameter);
        }
    }

    fn reply<T: JsonSchema>(&mut self, status: &str, media: &str, description: &str) {
        let content = json!({ media: { "schema": self.replies.subschema_for::<T>() } });
        self.operation["responses"][status] =
            json!({ "description": description, "content": content });
    }
}

/// Removes null from a schema, since a parameter with no value is left out instead.
fn never_null(mut schema: Value) -> Value {
    if let Some(keywords) = schema.as_object_mut() {
        keywords.retain(|_, value| !value.is_null());
        for choices in keywords.values_mut().filter_map(Value::as_array_mut) {
            choices.retain(|it| !it.is_null() && *it != "null" && it["type"] != "null");
        }
    }
    schema
}

/// An argument or the result of a handler.
pub(super) trait Described {
    fn describe(_: &mut Document) {}
}

impl Described for App {}
impl Described for Attributed {}

/// Describes an argument that is a parameter, given its place, its name and its schema.
macro_rules! parameter {
    ($type:ty, $place:literal, $name:literal, $($schema:tt)*) => {
        impl Described for $type {
            fn describe(document: &mut Document) {
                document.parameter($place, $name, $place == "path", json!({ $($schema)* }));
            }
        }
    };
}

const SESSION: &str = "A session's id, its name, or `project:name`.";
const LAST_EVENT: &str = "The `seq` of the last event that was read. It wins over `after`.";
parameter!(Session, "path", "id", "type": "string", "description": SESSION);
parameter!(SessionName, "path", "id", "type": "string", "description": SESSION);
parameter!(Project, "path", "id", "type": "string", "description": "A project's id.");
parameter!(HostName, "path", "id", "type": "string", "description": "A host's name.");
parameter!(LastEventId, "header", "Last-Event-ID", "type": "integer", "minimum": 0, "description": LAST_EVENT);

impl<T: JsonSchema> Described for Params<T> {
    fn describe(document: &mut Document) {
        let schema = document.requests.subschema_for::<T>().to_value();
        for (name, field) in schema["properties"].as_object().into_iter().flatten() {
            let required =
                schema["required"].as_array().is_some_and(|it| it.contains(&json!(name)));
            document.parameter("query", name, required, field.clone());
        }
    }
}

impl<T: JsonSchema> Described for Body<T> {
    fn describe(document: &mut Document) {
        let schema = document.requests.subschema_for::<T>();
        document.operation["requestBody"] = json!({
            "required": schema.get("required").is_some(),
            "content": { "application/json": { "schema": schema } },
        });
    }
}

impl<T: JsonSchema> Described for Json<T> {
    fn describe(document: &mut Document) {
        document.reply::<T>("200", "application/json", "Done");
    }
}

impl<T: JsonSchema> Described for (StatusCode, Json<T>) {
    fn describe(document: &mut Document) {
        document.reply::<T>("201", "application/json", "Made");
    }
}

impl Described for EventStream {
    fn describe(document: &mut Document) {
        let about = "Server-sent events. One with an id has this as its data. One named `changed` \
                     has none, and says that something which is no event may have changed too.";
        document.reply::<Event>("200", "text/event-stream", about);
    }
}

impl<T: Described> Described for Result<T, Failure> {
    fn describe(document: &mut Document) {
        T::describe(document);
    }
}

/// A handler whose arguments and result are all [`Described`].
pub(super) trait Signature<Arguments> {
    fn describe(document: &mut Document);
}

macro_rules! signature {
    ($($argument:ident)*) => {
        impl<F, R, $($argument: Described),*> Signature<($($argument,)*)> for F
        where
            F: FnOnce($($argument),*) -> R,
            R: Future<Output: Described>,
        {
            fn describe(document: &mut Document) {
                $($argument::describe(document);)*
                R::Output::describe(document);
            }
        }
    };
}

signature!();
signature!(A);
signature!(A B);
signature!(A B C);
signature!(A B C D);
