//! Putting a session's agent to sleep, and putting another in its place.

use ao_core::{
    Cause, Kill, Result, SessionInfo, Switch, diff,
    ports::Extent,
    rules::{budget, guard::Terms, lifecycle::Order, record::Phase, sleep, switching},
};

use super::Session;
use crate::mailbox::{Accepted, SessionRequest};

impl Session {
    /// Ends an idle agent's processes. A message, feedback or a [restore](Self::restore) brings it
    /// back with its conversation.
    ///
    /// # Errors
    ///
    /// [`WrongState`](ao_core::ErrorCode::WrongState) if the agent cannot resume, is busy, shows a
    /// dialog or holds a draft. A [refusal](ao_core::ErrorCode::is_refusal), as for a
    /// [suspend](Self::suspend).
    pub async fn sleep(&self, cause: Cause) -> Result<SessionInfo> {
        self.sleep_with(Kill::default(), cause).await
    }

    /// The same, on the terms of a kill: a pinned session needs [`Kill::forced`].
    pub async fn sleep_with(&self, kill: Kill, cause: Cause) -> Result<SessionInfo> {
        let (context, record) = (&self.context, self.context.records().record(&self.id)?);
        if record.phase == Phase::Running {
            let profile = context.home().session(&self.id).recipe()?.profile;
            let activity = context.records().facts(&self.id).activity;
            sleep::allow(&record, &activity, &profile)?;
            if let Some(screen) = context.screen(&record, Extent::Styled).await? {
                sleep::allow_by_screen(&record, &screen, &activity, &profile)?;
            }
        }
        self.order_and_wait(Order::Sleep(Terms { kill, ..Terms::default() }), cause).await?;
        self.info()
    }

    /// Carries on in the same worktree with another agent or model, and returns once that is up.
    ///
    /// A new agent is told the task, the last report and the state of the work. With a new model, or
    /// with an agent that the session has had before, the conversation goes on. A session that has
    /// yet to start goes on waiting.
    pub async fn switch(&self, switch: Switch, cause: Cause) -> Result<SessionInfo> {
        let (record, said) = (self.context.records().record(&self.id)?, self.transcript().await?);
        let report = record.work.finished().and_then(|finish| finish.report.as_deref());
        let files = diff::files(&self.diff().await?);
        let handover = switching::handover(
            &record,
            said.task.as_deref(),
            report.or(said.last_answer()),
            &files,
        );

        let Accepted { record, seq } =
            self.request(cause, SessionRequest::Switch(switch, handover)).await?;
        if record.switch.is_some() && !record.is_unadmitted {
            self.outcome(seq).switched().await?;
        }
        let (mut info, settings) =
            (self.info()?, self.context.settings_or_default(self.id.project()));
        if let Ok(profile) = settings.profile(&info.harness) {
            info.warnings.extend(budget::warning(&info.harness, profile, settings.max_cost));
        }
        Ok(info)
    }

    /// Returns once an agent that was asleep is up.
    pub(super) async fn wake(&self, cause: &Cause) -> Result<()> {
        if self.context.records().record(&self.id)?.is_asleep() {
            self.restore(cause.clone()).await?;
        }
        Ok(())
    }
}
