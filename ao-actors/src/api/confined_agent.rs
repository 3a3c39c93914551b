//! What the agents of hosts and sandboxes may ask for.

use std::sync::Arc;

use ao_core::{
    Caller, Cause, Error, ErrorCode, Result, SessionId, SessionInfo,
    rules::{confinement, record::Record},
};

use super::{Session, Supervisor};

impl Supervisor {
    /// The agent of a session in a sandbox or on a host, for a call that has come from there.
    ///
    /// # Errors
    ///
    /// [`NotPermitted`](ErrorCode::NotPermitted) unless the session is on `host`, or for `None` in a sandbox.
    #[doc(hidden)]
    pub fn confined_agent(
        &self,
        session: Option<&SessionId>,
        host: Option<&str>,
    ) -> Result<ConfinedAgent> {
        let record = session.and_then(|id| self.records().active_record(id));
        let record = record
            .filter(|it| it.site.is_remote() && it.site.host.as_deref() == host)
            .ok_or_else(|| {
                Error::new(ErrorCode::NotPermitted, "this process is of no session that runs here")
                    .hint("run ao where its daemon is")
            })?;
        Ok(ConfinedAgent { supervisor: self.clone(), record })
    }
}

/// An agent that may know of few sessions, and do little.
#[derive(Clone, Debug)]
pub struct ConfinedAgent {
    supervisor: Supervisor,
    record: Arc<Record>,
}

impl ConfinedAgent {
    /// Its session.
    pub fn id(&self) -> &SessionId {
        self.record.id()
    }

    /// The cause of its orders.
    pub fn cause(&self) -> Cause {
        let mut caller = Caller::default();
        caller.host.clone_from(&self.record.site.host);
        Cause::agent(self.id().clone(), self.record.kind, caller)
    }

    /// Whether it may know of that session.
    pub fn may_see(&self, id: &SessionId) -> bool {
        self.supervisor
            .records()
            .record(id)
            .is_ok_and(|other| confinement::may_see(&self.record, &other))
    }

    /// The session of this name. The error does not tell whether there is one that it may not know of.
    pub fn session(&self, name: &str) -> Result<Session> {
        let found = self.supervisor.session(name).ok().filter(|it| self.may_see(it.id()));
        found.ok_or_else(|| self.refusal("know of any session but its own and those that it leads"))
    }

    /// The same for a session that it sends a message to.
    pub fn recipient(&self, name: &str) -> Result<Session> {
        let records = self.supervisor.records();
        let other =
            records.resolve(name).ok().filter(|other| confinement::is_peer(&self.record, other));
        let other = other
            .ok_or_else(|| self.refusal("type into a session that can do more than it can"))?;
        self.supervisor.session(other.id())
    }

    /// What it is told of a session that it has sent a message to.
    pub fn describe(&self, session: &Session) -> Result<SessionInfo> {
        let records = self.supervisor.records();
        let record = records.record(session.id())?;
        let is_known = confinement::may_see(&self.record, &record);
        Ok(if is_known { records.describe(&record) } else { confinement::outline(&record) })
    }

    /// Whether it may have the project's checks run.
    pub fn allow_check(&self) -> Result<()> {
        confinement::allow_check(&self.record, "have checks run on another machine")
    }

    /// `verb` completes "it may not …".
    pub fn refusal(&self, verb: &str) -> Error {
        confinement::refusal(&self.record, verb)
    }
}
