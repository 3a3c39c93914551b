//! Starting a task early, finishing it, reviewing it, and the calls that concern many sessions' work.

use std::collections::BTreeSet;

use ao_core::{
    Cause, Change, Error, ErrorCode, Message, ProjectId, Receipt, Result, ReviewComment, SessionId,
    SessionInfo, State, Status, diff,
    rules::{NewEvent, lifecycle::Order, record::Phase, waiting, who::Who},
};
use futures_util::future::join_all;

use super::{Session, Supervisor};
use crate::{
    mailbox::{Accepted, SessionRequest},
    store::shut_down,
    watchers,
};

impl Session {
    /// Starts a session that waits for others, without them. It returns as a spawn does, so it may
    /// still wait under `max_running`.
    pub async fn start(&self, cause: Cause) -> Result<SessionInfo> {
        self.request(cause, SessionRequest::Order(Order::Waive)).await?;
        watchers::admit(&self.context).await;
        self.started().await
    }

    /// Says that the session's work is finished and committed, as `ao done` does. That holds until
    /// its next commit or message.
    ///
    /// # Errors
    ///
    /// [`UncommittedWork`](ErrorCode::UncommittedWork), or a report over [`LONGEST_REPORT`](crate::LONGEST_REPORT).
    pub async fn done(&self, report: Option<String>, cause: Cause) -> Result<SessionInfo> {
        self.change(cause, SessionRequest::Done(report)).await
    }

    /// Keeps a comment on a line of a file, for the next [`review`](Self::review).
    pub async fn comment(
        &self,
        path: &str,
        line: u32,
        text: impl Into<String>,
        cause: Cause,
    ) -> Result<SessionInfo> {
        let (path, record) =
            (path.trim_start_matches("./").to_owned(), self.context.records().record(&self.id)?);
        let text = text.into();
        record.review.accept(&self.id, &path, line, &text)?;
        // A file that a remote session has not changed is the project's own.
        let top = match record.site.is_remote() {
            true => (!matches!(cause, Cause::Agent { .. })).then_some(&record.site.repo.checkout),
            false => Some(&record.site.path),
        };
        if !top.is_some_and(|top| top.join(&path).is_file())
            && !diff::files(&self.diff().await?).iter().any(|file| file.path == path)
        {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!("{} has no file {path}", self.id),
            )
            .hint(format!(
                "give a path from the top of the repo, as `ao diff {} --stat` does",
                self.id
            )));
        }
        self.change(cause, SessionRequest::Comment { path, line, text }).await
    }

    /// The comments that wait for the next review. Those that have expired are left out.
    pub fn comments(&self) -> Result<Vec<ReviewComment>> {
        let (record, folder) =
            (self.context.records().record(&self.id)?, self.context.home().session(&self.id));
        let with_text = record.review.waiting.iter().filter_map(|it| {
            Some(ReviewComment::new(
                it.number,
                it.path.clone(),
                it.line,
                folder.comment(it.number).ok()?,
            ))
        });
        Ok(with_text.collect())
    }

    /// Takes a comment back. Nothing changes if it no longer waits.
    pub async fn remove_comment(&self, number: u64, cause: Cause) -> Result<SessionInfo> {
        if self
            .context
            .records()
            .record(&self.id)?
            .review
            .waiting
            .iter()
            .all(|it| it.number != number)
        {
            return self.info();
        }
        self.change(cause, SessionRequest::Store(Change::CommentRemoved { number })).await
    }

    /// Sends `text` and the comments so far to the agent as one message, and notes the work as
    /// reviewed up to its last commit. With nothing to send, it only does the latter.
    pub async fn review(&self, text: Option<String>, cause: Cause) -> Result<Option<Receipt>> {
        let before = self.context.records().record(&self.id)?.messages.last_id;
        let Accepted { record, seq } = self.request(cause, SessionRequest::Review(text)).await?;
        match record.messages.last_id {
            message if message > before => self.outcome(seq).sent(message).await.map(Some),
            _ => Ok(None),
        }
    }

    /// What has changed since the last review, or all of its [`diff`](Self::diff) if there was none.
    pub async fn diff_since_review(&self) -> Result<String> {
        let record = self.context.records().record(&self.id)?;
        match record.review.reviewed.as_ref().filter(|_| record.launch > 0) {
            Some(head) => self.context.diff(&record, Some(head)).await,
            None => self.diff().await,
        }
    }
}

impl Supervisor {
    /// Removes the news from the [inbox](crate::Records::inbox). What needs a decision stays.
    pub async fn clear_inbox(&self, cause: Cause) -> Result<()> {
        self.forbid_agents(&cause, "clear the inbox").await?;
        self.context.store.commit([NewEvent::global(Change::InboxCleared, &cause)]).await.map(drop)
    }

    /// These sessions, each once, with the size of their work as it is now. A single one comes with
    /// the other attempts at its task.
    pub async fn compare(&self, sessions: &[SessionId]) -> Result<Vec<SessionInfo>> {
        let (records, mut ids) = (self.records(), BTreeSet::from_iter(sessions.iter().cloned()));
        if let [only] = sessions {
            ids.extend(
                records
                    .record(only)?
                    .work
                    .attempts
                    .iter()
                    .filter(|id| records.record(id).is_ok())
                    .cloned(),
            );
        }
        let mut compared = Vec::new();
        for id in ids {
            let (record, mut info) = (records.record(&id)?, records.session(&id)?);
            if record.launch > 0 && record.work.finish.is_none() {
                info.changes =
                    self.context.workspace.size(&record.site).await.ok().or(info.changes);
            }
            compared.push(info);
        }
        Ok(compared)
    }

    /// Sends the message to every agent that is running, starting or asleep, in one project or in all. An
    /// agent that sends it does not get it itself.
    pub async fn send_all(
        &self,
        project: Option<&ProjectId>,
        message: impl Into<Message>,
        cause: Cause,
    ) -> Vec<(SessionId, Result<Receipt>)> {
        let (message, cause) = (&message.into(), &cause);
        let records = self.records().active_where(|record| {
            let has_agent = matches!(record.phase.state(), State::Starting | State::Running)
                && record.phase != Phase::Queued;
            let is_sender = matches!(Who::of(cause), Who::Agent(agent, _) if agent == record.id());
            (has_agent || record.is_asleep())
                && !is_sender
                && project.is_none_or(|only| record.id().project() == only)
        });
        let sessions: Vec<_> = records
            .iter()
            .map(|it| Session { context: self.context.clone(), id: it.id().clone() })
            .collect();
        let sends: Vec<_> =
            sessions.iter().map(|it| it.send(message.clone(), cause.clone())).collect();
        sessions.iter().map(|it| it.id.clone()).zip(join_all(sends).await).collect()
    }

    /// Waits until one of the sessions has a state or status in `goal`, and returns that one. With
    /// an empty goal, it waits for one whose agent has nothing more to do.
    ///
    /// # Errors
    ///
    /// [`TurnFailed`](ErrorCode::TurnFailed) if that one's turn has failed, and
    /// [`WrongState`](ErrorCode::WrongState) once none of them can meet the goal.
    pub async fn wait_for_any(
        &self,
        sessions: &[SessionId],
        goal: &[Status],
    ) -> Result<SessionInfo> {
        if sessions.is_empty() {
            return Err(Error::new(ErrorCode::InvalidInput, "there is no session to wait for")
                .hint("name some"));
        }
        let (mut changes, mut is_open) = (self.changes(), true);
        loop {
            let now =
                sessions.iter().map(|id| self.records().session(id)).collect::<Result<Vec<_>>>()?;
            match waiting::first_result(goal, &now) {
                Some(result) => return result.cloned(),
                None if is_open => is_open = changes.changed().await,
                None => return Err(shut_down()),
            }
        }
    }
}
