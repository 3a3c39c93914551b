//! The checks that a request on the port must pass before any route sees it. Any web page can make
//! a browser call a loopback port, and any user of the machine can call it directly.

use std::sync::Arc;

use ao_core::{Error, ErrorCode};
use axum::extract::{ConnectInfo, DefaultBodyLimit, Request, State};
use axum::http::header::{
    AUTHORIZATION, CACHE_CONTROL, CONTENT_SECURITY_POLICY, HOST, ORIGIN, REFERRER_POLICY,
    SEC_WEBSOCKET_PROTOCOL, WWW_AUTHENTICATE, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router, middleware};

use super::credentials::Credentials;
use crate::server::failure::Failure;
use crate::views::board;

/// The page runs its own scripts, calls its own daemon, and can turn no string into markup. xterm.js
/// needs inline styles.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; \
                      img-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

const ON_EVERY_REPLY: [(HeaderName, &str); 5] = [
    (CONTENT_SECURITY_POLICY, POLICY),
    (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (REFERRER_POLICY, "no-referrer"),
    (CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

/// The only body that is read from a caller with no token.
const LONGEST_TICKET: usize = 256;

/// Adds the page and the checks to `api`. The page's files hold no data, so they need no token.
pub(super) fn protect(api: Router, credentials: Arc<Credentials>) -> Router {
    let api = api.layer(middleware::from_fn_with_state(credentials.clone(), check_token));
    let enter =
        post(redeem_ticket).layer(DefaultBodyLimit::max(LONGEST_TICKET)).with_state(credentials);
    board::files()
        .route("/enter", enter)
        .fallback_service(api)
        .layer(middleware::from_fn(check_site))
}

/// Refuses other sites. It runs first, so it also applies to a WebSocket handshake.
async fn check_site(request: Request, next: Next) -> Response {
    let mut reply = match foreign_header(&request) {
        None => next.run(request).await,
        Some(header) => {
            let message = format!("the request's {header} is not this machine's board");
            let error = Error::new(ErrorCode::Unauthorized, message)
                .hint("use the address that `ao board` prints");
            Failure(StatusCode::FORBIDDEN, error).into_response()
        }
    };
    reply
        .headers_mut()
        .extend(ON_EVERY_REPLY.map(|(name, it)| (name, HeaderValue::from_static(it))));
    if reply.status() == StatusCode::UNAUTHORIZED {
        reply.headers_mut().insert(WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    reply
}

/// The header that shows a request to be another site's, if one does.
///
/// A site that points its name at 127.0.0.1 still sends that name as the `Host`. The port's number
/// may be any, since `ssh -L` changes it; a page on another port differs in its `Origin`.
fn foreign_header(request: &Request) -> Option<&'static str> {
    let host = single_header(request, HOST).filter(|host| {
        let name = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
        matches!(name.map_or(*host, |(name, _)| name), "127.0.0.1" | "localhost" | "[::1]")
            && request.uri().authority().is_none_or(|authority| authority == host)
    });
    let Some(host) = host else { return Some("Host") };
    let is_ours = |origin: &HeaderValue| *origin == format!("http://{host}");
    (!request.headers().get_all(ORIGIN).iter().all(is_ours)).then_some("Origin")
}

/// The value of a header, unless it is missing or repeated.
fn single_header(request: &Request, name: HeaderName) -> Option<&str> {
    let mut values = request.headers().get_all(name).iter();
    values.next().filter(|_| values.next().is_none())?.to_str().ok()
}

async fn check_token(
    State(credentials): State<Arc<Credentials>>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    // The protocols are the only header that a page can give a WebSocket.
    let in_protocols =
        || single_header(&request, SEC_WEBSOCKET_PROTOCOL)?.strip_prefix("ao, token.");
    let peer = single_header(&request, AUTHORIZATION)
        .and_then(|header| header.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map(|(_, token)| token)
        .or_else(in_protocols)
        .and_then(|token| credentials.holder_of(token.trim()))
        .ok_or_else(|| {
            Error::new(ErrorCode::Unauthorized, "the request has no valid token").hint(
                "send `Authorization: Bearer` with the token from `ao board --no-open --json`",
            )
        })?;
    request.extensions_mut().insert(ConnectInfo(peer));
    Ok(next.run(request).await)
}

/// Takes a ticket as the whole body, and gives the page its token.
async fn redeem_ticket(
    State(credentials): State<Arc<Credentials>>,
    ticket: String,
) -> Result<Json<String>, Failure> {
    Ok(Json(credentials.redeem(&ticket).ok_or_else(|| {
        Error::new(ErrorCode::Unauthorized, "the link has been used, or is too old")
            .hint("run `ao board` for a new one")
    })?))
}
