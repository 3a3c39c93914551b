//! The proof that a worktree may be removed.

use crate::SessionId;

/// Proof that the guard allowed a session's termination. A worktree cannot be removed without one,
/// and only the supervisor can make one:
///
/// ```compile_fail,E0451
/// let permit = ao_core::Permit { session: "app-1".parse().unwrap() };
/// ```
///
/// ```compile_fail,E0061
/// # use ao_core::ports::{Workspace, Worktree};
/// async fn tear_down(workspace: &dyn Workspace, worktree: &Worktree) {
///     workspace.remove(worktree, None).await;
/// }
/// ```
///
/// ```
/// # use ao_core::{Permit, ports::{Workspace, Worktree}};
/// async fn tear_down(workspace: &dyn Workspace, permit: &Permit, worktree: &Worktree) {
///     workspace.remove(permit, worktree, None).await;
/// }
/// ```
#[derive(Debug)]
pub struct Permit {
    session: SessionId,
}

impl Permit {
    /// The session that may be torn down.
    pub fn session(&self) -> &SessionId {
        &self.session
    }

    pub(crate) fn new(session: SessionId) -> Self {
        Self { session }
    }

    /// A permit that no guard gave, for testing an adapter.
    #[cfg(feature = "testkit")]
    pub fn for_testing(session: SessionId) -> Self {
        Self::new(session)
    }
}
