//! The arguments that a route's handler can take. Each fails with an ordinary API error.

use std::path::PathBuf;

use ao_actors::{Project, Session};
use ao_core::Error;
use axum::body::Bytes;
use axum::extract::{FromRequest, FromRequestParts, Path, Query, Request};
use axum::http::request::Parts;
use serde::de::DeserializeOwned;

use super::app::App;
use super::failure::{Failure, malformed};

/// A JSON body, whatever its content type. An empty one reads as `{}`.
#[derive(Debug)]
pub(crate) struct Body<T>(pub T);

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
pub(crate) struct Params<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<App> for Params<T> {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, _: &App) -> Result<Self, Failure> {
        let query = Query::try_from_uri(&parts.uri);
        Ok(Self(query.map_err(|rejection| malformed(rejection.body_text()))?.0))
    }
}

/// The `{id}` in a session's route, which need not name a session that exists.
#[derive(Debug)]
pub(crate) struct SessionName(pub String);

/// The same in a host's route.
#[derive(Debug)]
pub(crate) struct HostName(pub String);

/// Makes `$type` an argument, which `$find` makes from the app and the route's `{id}`.
macro_rules! from_id {
    ($type:ty, |$app:pat_param, $id:ident| $find:expr) => {
        impl FromRequestParts<App> for $type {
            type Rejection = Failure;

            async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
                let $app = App::from_request_parts(parts, app).await?;
                let id = Path::<String>::from_request_parts(parts, &()).await;
                let Path($id) = id.map_err(|rejection| malformed(rejection.body_text()))?;
                Ok($find)
            }
        }
    };
}

from_id!(Session, |app, id| app.session(id)?);
from_id!(Project, |app, id| app.ao.project(id)?);
from_id!(SessionName, |_, id| Self(id));
from_id!(HostName, |_, id| Self(id));

impl FromRequestParts<App> for App {
    type Rejection = Failure;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Failure> {
        Ok(Self { confined: parts.extensions.get().cloned(), ..app.clone() })
    }
}

/// The daemon's directory means nothing to a caller, so a path must not depend on it. No shell has
/// read it, so `~` is replaced here.
pub(super) fn absolute(path: &std::path::Path) -> Result<PathBuf, Error> {
    match path.strip_prefix("~").ok().zip(std::env::home_dir()) {
        Some((rest, home)) => Ok(home.join(rest)),
        None if path.is_absolute() => Ok(path.to_owned()),
        None => Err(malformed(format!("{path:?} is not absolute"))),
    }
}
