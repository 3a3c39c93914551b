//! The one error type: a code for programs, and a message and a hint for people.

use std::{fmt, io, path::Path, sync::Arc};

use serde::{Deserialize, Serialize};

/// The result of anything in `ao` that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, and what to do about it.
///
/// The message is complete by itself. [`source`](std::error::Error::source) gives the error
/// underneath, such as an [`io::Error`], unless this one has been stored or sent as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Error {
    /// The kind of failure, for programs.
    pub code: ErrorCode,
    /// What happened, in one line.
    pub message: String,
    /// The next step.
    pub hint: Option<String>,
    /// Lines that belong with the message: a command's output, or the settings that changed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip)]
    source: Source,
}

/// It takes no part in comparisons, so an error equals itself after a trip through JSON.
#[derive(Clone, Debug, Default)]
struct Source(Option<Arc<dyn std::error::Error + Send + Sync>>);

impl PartialEq for Source {
    fn eq(&self, _: &Self) -> bool {
        true
    }
}

impl Eq for Source {}

impl Error {
    /// An error with no hint yet.
    pub fn new(code: ErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), hint: None, detail: None, source: Source(None) }
    }

    /// A failure to `action` (such as "read") the file or folder at `path`.
    pub fn io(action: &str, path: &Path, source: &io::Error) -> Self {
        let hint = match source.kind() {
            io::ErrorKind::StorageFull
            | io::ErrorKind::QuotaExceeded
            | io::ErrorKind::FileTooLarge => "free some disk space, then try again",
            _ => "check that path and its permissions, then try again",
        };
        // An `io::Error` cannot be cloned.
        let copy = source.raw_os_error().map_or_else(
            || io::Error::new(source.kind(), source.to_string()),
            io::Error::from_raw_os_error,
        );
        let message = format!("cannot {action} {}: {source}", path.display());
        Self::new(ErrorCode::Io, message).hint(hint).with_source(copy)
    }

    /// Sets the error that this one came from.
    #[must_use]
    pub fn with_source(mut self, source: impl std::error::Error + Send + Sync + 'static) -> Self {
        self.source = Source(Some(Arc::new(source)));
        self
    }

    /// Sets the next step.
    #[must_use]
    pub fn hint(mut self, hint: impl Into<String>) -> Self {
        self.hint = Some(hint.into());
        self
    }

    /// Sets the lines to show under the message, unless they are blank.
    #[must_use]
    pub fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = Some(detail.into()).filter(|detail| !detail.trim().is_empty());
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.source.0.as_deref()?)
    }
}

/// The kinds of [`Error`]. In JSON they read `SESSION_NOT_FOUND` and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
#[non_exhaustive]
pub enum ErrorCode {
    /// An argument is malformed.
    InvalidInput,
    /// An argument is past a stated limit.
    TooLarge,
    /// A settings file cannot be read as settings.
    InvalidSettings,
    /// The project's `ao.toml` holds commands that the user has not approved.
    NotTrusted,
    /// No session has that id or name.
    SessionNotFound,
    /// No project has that id.
    ProjectNotFound,
    /// No profile has that name, or no agent is installed.
    AgentNotFound,
    /// The repo is a project already.
    PathAlreadyRegistered,
    /// Another project or session has that name, or the name fits several.
    NameInUse,
    /// The project has an orchestrator for that base branch already.
    OrchestratorExists,
    /// The session's state does not allow that.
    WrongState,
    /// Refused by the guard: the session is pinned, or its worktree is locked.
    SessionPinned,
    /// Refused by the guard: the order did not include orchestrators.
    OrchestratorProtected,
    /// Refused by the guard: agents may not do that.
    NotPermitted,
    /// Refused by the guard: too many unconfirmed endings in a short time.
    BreakerOpen,
    /// A bulk order needs a confirmation that it did not get.
    NotConfirmed,
    /// The request has no valid token, or comes from a foreign origin.
    Unauthorized,
    /// Another supervisor owns the data folder.
    HomeInUse,
    /// The data folder was written by a newer release.
    FormatTooNew,
    /// The journal cannot be written, or is damaged.
    StoreFailed,
    /// The supervisor has shut down, or cannot be reached.
    Unavailable,
    /// The daemon and its client are different releases.
    VersionMismatch,
    /// A program that is needed is not installed.
    ProgramNotFound,
    /// git or tmux is too old.
    ToolTooOld,
    /// The agent is not running.
    AgentExited,
    /// The agent's turn ended in an error.
    TurnFailed,
    /// A set-up command failed.
    SetupFailed,
    /// The runtime (tmux) failed or did not answer.
    RuntimeFailed,
    /// The workspace (git) failed.
    WorkspaceFailed,
    /// The path is not in a git repo, or the repo has gone.
    NotARepo,
    /// The repo has no commit to start from.
    NoCommits,
    /// The branch name or base is not valid.
    InvalidRef,
    /// The branch is checked out elsewhere, or belongs to another session.
    BranchInUse,
    /// The branch has moved since the work was saved.
    BranchMoved,
    /// Uncommitted work is in the way.
    UncommittedWork,
    /// The branch cannot be merged as it stands.
    MergeRefused,
    /// The branch conflicts with its base.
    MergeConflict,
    /// A check failed, here or at the forge.
    CheckFailed,
    /// The session's work is no longer at the commit that the order was for.
    HeadMoved,
    /// The forge has no such pull request.
    PrNotFound,
    /// The pull request belongs to another repo.
    PrProjectMismatch,
    /// The forge has no such issue.
    IssueNotFound,
    /// The forge is not set up, refused the token, limited the rate or answered badly.
    ForgeFailed,
    /// No host has that name.
    HostNotFound,
    /// A host does not answer, or a session's pod does not run yet.
    HostUnreachable,
    /// The time to wait ran out.
    TimedOut,
    /// A file or folder could not be read or written.
    Io,
    /// A fault in `ao` itself, or a code from a newer release.
    #[serde(other)]
    Internal,
}

impl ErrorCode {
    /// Whether the guard said no, as opposed to something having failed.
    pub fn is_refusal(self) -> bool {
        matches!(
            self,
            Self::SessionPinned
                | Self::OrchestratorProtected
                | Self::NotPermitted
                | Self::BreakerOpen
        )
    }
}
