//! Who may end which session.

use crate::SessionId;

/// Proof that the guard allowed a session's termination.
#[derive(Debug)]
pub struct Permit {
    session: SessionId,
}

impl Permit {
    /// The session that may be torn down.
    pub fn session(&self) -> &SessionId {
        &self.session
    }

    /// The permit for a worker that an embedder ends by name, for testing an adapter.
    #[cfg(feature = "testkit")]
    pub fn for_testing(session: SessionId) -> Self {
        Self { session }
    }
}
