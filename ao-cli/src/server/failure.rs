//! The results of routes, and the HTTP status of each error.

use ao_core::{Error, ErrorCode};
use axum::Json;
use axum::http::{Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};

pub(crate) type Reply<T> = Result<Json<T>, Failure>;
/// The reply of a route that has made something.
pub(crate) type Created<T> = Result<(StatusCode, Json<T>), Failure>;

#[derive(Debug)]
pub(crate) struct Failure(pub StatusCode, pub Error);

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(status_of(error.code), error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let Self(status, error) = self;
        if status.is_server_error() {
            tracing::warn!(code = ?error.code, "a request failed: {}", error);
        }
        (status, Json(error)).into_response()
    }
}

#[rustfmt::skip]
fn status_of(code: ErrorCode) -> StatusCode {
    use ErrorCode::*;
    match code {
        InvalidInput | InvalidRef | NotARepo | NotConfirmed | AgentNotFound => {
            StatusCode::BAD_REQUEST
        }
        Unauthorized => StatusCode::UNAUTHORIZED,
        NotPermitted => StatusCode::FORBIDDEN,
        SessionNotFound | ProjectNotFound | HostNotFound | PrNotFound | IssueNotFound => StatusCode::NOT_FOUND,
        // Not 408, which browsers answer by sending the request again.
        TimedOut
        | SessionPinned
        | OrchestratorProtected
        | BreakerOpen
        | PathAlreadyRegistered
        | NameInUse
        | OrchestratorExists
        | WrongState
        | NotTrusted
        | HomeInUse
        | FormatTooNew
        | VersionMismatch
        | AgentExited
        | TurnFailed
        | BranchInUse
        | BranchMoved
        | UncommittedWork
        | MergeConflict
        | CheckFailed
        | HeadMoved
        | MergeRefused => StatusCode::CONFLICT,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        InvalidSettings | ProgramNotFound | ToolTooOld | SetupFailed | NoCommits
        | PrProjectMismatch => StatusCode::UNPROCESSABLE_ENTITY,
        ForgeFailed | HostUnreachable | RuntimeFailed | WorkspaceFailed => StatusCode::FAILED_DEPENDENCY,
        Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// A request that does not have the shape that its route takes.
pub(super) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidInput, message).hint("see docs/http-api.md")
}

pub(super) async fn no_route(uri: Uri) -> Failure {
    Failure(StatusCode::NOT_FOUND, malformed(format!("there is no route {}", uri.path())))
}

pub(super) async fn wrong_method(method: Method) -> Failure {
    Failure(StatusCode::METHOD_NOT_ALLOWED, malformed(format!("this route does not take {method}")))
}
