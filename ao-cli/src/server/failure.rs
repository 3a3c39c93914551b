//! Errors as HTTP replies.

use ao_core::{Error, ErrorCode};
use axum::{
    Json,
    http::{Method, StatusCode, Uri},
    response::{IntoResponse, Response},
};

#[derive(Debug)]
pub(crate) struct Failure {
    status: StatusCode,
    error: Error,
}

impl Failure {
    /// With another status than its code usually has.
    pub(super) fn new(status: StatusCode, error: Error) -> Self {
        Self { status, error }
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { status: status_of(error.code), error }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        if self.status.is_server_error() {
            tracing::warn!(code = ?self.error.code, "a request failed: {}", self.error);
        }
        (self.status, Json(self.error)).into_response()
    }
}

fn status_of(code: ErrorCode) -> StatusCode {
    use ErrorCode::*;
    match code {
        InvalidInput | InvalidRef | NotARepo | NotConfirmed | AgentNotFound => {
            StatusCode::BAD_REQUEST
        }
        Unauthorized => StatusCode::UNAUTHORIZED,
        NotPermitted => StatusCode::FORBIDDEN,
        SessionNotFound | ProjectNotFound | PrNotFound | IssueNotFound => StatusCode::NOT_FOUND,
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
        | BranchInUse
        | BranchMoved
        | UncommittedWork
        | MergeRefused => StatusCode::CONFLICT,
        TooLarge => StatusCode::PAYLOAD_TOO_LARGE,
        InvalidSettings | ProgramNotFound | ToolTooOld | SetupFailed | NoCommits
        | PrProjectMismatch => StatusCode::UNPROCESSABLE_ENTITY,
        ForgeFailed | RuntimeFailed | WorkspaceFailed => StatusCode::FAILED_DEPENDENCY,
        Unavailable => StatusCode::SERVICE_UNAVAILABLE,
        _ => StatusCode::INTERNAL_SERVER_ERROR,
    }
}

/// A request that does not have the shape that its route takes.
pub(super) fn malformed(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::InvalidInput, message).hint("see docs/http-api.md")
}

pub(super) async fn no_route(uri: Uri) -> Failure {
    let error = malformed(format!("there is no route {}", uri.path()));
    Failure { status: StatusCode::NOT_FOUND, error }
}

pub(super) async fn wrong_method(method: Method) -> Failure {
    let error = malformed(format!("this route does not take {method}"));
    Failure { status: StatusCode::METHOD_NOT_ALLOWED, error }
}
