//! Telling a person, and a worker's orchestrator, what has happened to a session.
//!
//! News for an orchestrator is first written to a file in its folder, and then moved to its queue of
//! messages by its own actor. So it outlasts a crash, and waits while the orchestrator is stopped.

use ao_core::{
    Cause, Kind, Notice, NoticeKind, Result, SessionId,
    rules::{briefing, status},
};

use super::{Request, Tending};
use crate::{clock::now, home};

impl Tending {
    /// Tells the person, and the orchestrator that spawned this worker.
    pub(super) fn announce(&self, kind: NoticeKind, cause: &Cause, message: &str) {
        self.leave_news(kind, cause, message);
        self.publish(kind, cause, message);
    }

    /// Writes the orchestrator's news. A change is stored only after this, so that no crash loses
    /// its news. Writing the same news again replaces it.
    pub(super) fn leave_news(&self, kind: NoticeKind, cause: &Cause, message: &str) {
        let id = self.id();
        let notice: Notice = status::notice(kind, id.project(), Some(id), message, now());
        if let Some((orchestrator, text)) =
            self.orchestrator().zip(briefing::for_orchestrator(&notice))
        {
            let name = format!("{id}.{}.{}.{kind}", self.record.launch, self.activity.ended_turns);
            self.shared.home().session(&orchestrator).add_news(&name, &(cause.clone(), text));
        }
    }

    /// Tells the person, and has the orchestrator's actor read whatever news was left for it.
    pub(super) fn publish(&self, kind: NoticeKind, cause: &Cause, message: &str) {
        self.shared.announce(kind, self.id().project(), Some(self.id()), message);
        if let Some(orchestrator) = self.orchestrator() {
            self.shared.tell(&orchestrator, cause.clone(), Request::ReadNews);
        }
    }

    /// Moves the news of this orchestrator's workers to its queue of messages, once it has an agent.
    pub(super) async fn read_news(&mut self) -> Result<()> {
        if self.record.kind != Kind::Orchestrator || !self.record.phase.is_live() {
            return Ok(());
        }
        for file in self.folder.news() {
            if let Ok(Some((cause, text))) = home::read_json::<(Cause, String)>(&file) {
                self.inform(text, &cause, None).await?;
            }
            home::remove(&file)?;
        }
        Ok(())
    }

    fn orchestrator(&self) -> Option<SessionId> {
        let spawner = self.shared.records().live_record(self.record.spawned_by.as_ref()?)?;
        (spawner.kind == Kind::Orchestrator).then(|| spawner.id().clone())
    }
}
