//! A person's view of a session's terminal.

use ao_core::{
    Cause, Error, ErrorCode, Result, SessionId,
    ports::{Attachment, TerminalSize, async_trait},
    rules::{messages::is_keyboard_input, record::Phase, who::Who},
};

use super::Session;
use crate::{Records, clock::now};

impl Session {
    /// Opens the terminal of a running session, for a person to watch and type in. Messages wait
    /// while that person types. An agent that is asleep is woken, and stays awake while this is open.
    ///
    /// # Errors
    ///
    /// [`NotPermitted`](ErrorCode::NotPermitted) unless the cause is a person's, since keys can end
    /// an agent. Others use [`press_keys`](Self::press_keys), which goes through the guard.
    pub async fn attach(
        &self,
        size: TerminalSize,
        cause: Cause,
    ) -> Result<impl Attachment + use<>> {
        let (id, records) = (self.id.clone(), self.context.records().clone());
        if Who::of(&cause) != Who::Person {
            return Err(Error::new(
                ErrorCode::NotPermitted,
                format!("only a person may open the terminal of {id}"),
            )
            .hint("send it keys or a message instead"));
        }
        self.wake(&cause).await?;
        let record = records.record(&id)?;
        if record.phase != Phase::Running {
            return Err(Error::new(
                ErrorCode::AgentExited,
                format!("{id} is {}, so it has no terminal", record.phase.state()),
            )
            .hint(format!("`ao output {id}` shows what it printed")));
        }
        let view = self.context.machine(&record)?.runtime().attach(&record.seat(), size).await?;
        records.update_facts(&id, |facts| facts.viewers += 1);
        Ok(PersonsView { view, id, records })
    }
}

struct PersonsView {
    view: Box<dyn Attachment>,
    id: SessionId,
    records: Records,
}

impl Drop for PersonsView {
    fn drop(&mut self) {
        self.records.observe(|seen| {
            let facts = seen.facts.get_mut(&self.id).into_iter();
            facts.for_each(|facts| facts.viewers = facts.viewers.saturating_sub(1));
        });
    }
}

#[async_trait]
impl Attachment for PersonsView {
    async fn read(&self) -> Option<Vec<u8>> {
        self.view.read().await
    }

    async fn write(&self, bytes: &[u8]) -> Result<()> {
        if is_keyboard_input(bytes) {
            self.records.update_facts(&self.id, |facts| facts.typed_at = Some(now()));
        }
        self.view.write(bytes).await
    }

    async fn resize(&self, size: TerminalSize) -> Result<()> {
        self.view.resize(size).await
    }
}
