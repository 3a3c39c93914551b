//! The parts of a request, with failures in the API's one shape.

use ao_actors::{Project, Session};
use ao_core::Error;
use axum::{
    body::Bytes,
    extract::{FromRequest, FromRequestParts, Path, Query, Request},
    http::request::Parts,
};
use serde::de::DeserializeOwned;

use super::{
    App,
    failure::{Failure, malformed},
};

/// A JSON body, whatever its content type. An empty one reads as `{}`.
#[derive(Debug)]
pub(super) struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<App> for Body<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &App) -> Result<Self, Failure> {
        let bytes = Bytes::from_request(request, app).await;
        let bytes = bytes.map_err(|rejection| malformed(rejection.body_text()))?;
        let json = match bytes.trim_ascii() {
            [] => b"{}",
            object @ [b'{', ..] => object,
            // serde would read an array as the fields in order.
            _ => return Err(malformed("the body is not a JSON object").into()),
        };
        let body = serde_json::from_slice(json);
        Ok(Self(body.map_err(|error| malformed(format!("the body is not valid: {error}")))?))
    }
}

/// The query string.
#[derive(Debug)]
pub(super) struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|rejection| malformed(rejection.body_text()))?.0))
    }
}

/// The session or project that `{id}` names.
#[derive(Debug)]
pub(super) struct Named<T>(pub T);

impl FromRequestParts<App> for Named<Session> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        Ok(Self(app.ao.session(id(parts).await?)?))
    }
}

impl FromRequestParts<App> for Named<Project> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        Ok(Self(app.ao.project(id(parts).await?)?))
    }
}

/// `{id}` itself, for a route that has something to say of a session that has gone.
#[derive(Debug)]
pub(super) struct SessionName(pub String);

impl FromRequestParts<App> for SessionName {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Failure> {
        Ok(Self(id(parts).await?))
    }
}

async fn id(parts: &mut Parts) -> Result<String, Error> {
    let id = Path::<String>::from_request_parts(parts, &()).await;
    id.map(|id| id.0).map_err(|rejection| malformed(rejection.body_text()))
}

/// The daemon's directory means nothing to a caller, so a path must not depend on it.
pub(super) fn absolute(path: &std::path::Path) -> Result<&std::path::Path, Error> {
    if path.is_absolute() { Ok(path) } else { Err(malformed(format!("{path:?} is not absolute"))) }
}
