//! The handle on one session.

use std::time::Duration;

use ao_core::{
    Cause, Change, Environment, Error, ErrorCode, Kill, Message, Receipt, Report, Restore, Result,
    SessionId, SessionInfo, Transcript,
    ports::{Entrance, Extent, Input, Screen, Typed},
    rules::{
        NewEvent,
        guard::{self, Terms},
        landing::state::Stage,
        lifecycle::Order,
        messages,
        recipe::{SessionPaths, Variables},
        record::{Checkout, Phase},
        who::Who,
    },
};

use super::{handle::ContextHandle, outcome::Outcome};
use crate::{
    EventFilter,
    clock::now,
    files::blocking,
    mailbox::{Accepted, SessionRequest},
    store::shut_down,
};

/// How long a kill or a stop waits for the landing queue to let go of the session, beside `grace`.
const TIME_TO_LET_GO: Duration = Duration::from_secs(10);

/// One agent, with its worktree and its terminal, in whatever state it is.
///
/// Every order takes a [`Cause`]; there is no way to give one without:
///
/// ```compile_fail,E0061
/// async fn quietly(session: ao_actors::Session) {
///     session.terminate().await;
/// }
/// ```
///
/// ```compile_fail,E0061
/// async fn quietly(session: ao_actors::Session) {
///     session.send("go on").await;
/// }
/// ```
///
/// ```
/// async fn openly(session: ao_actors::Session, me: ao_actors::Cause) {
///     session.send("go on", me.clone()).await;
///     session.terminate(me).await;
/// }
/// ```
#[derive(Clone, Debug)]
pub struct Session {
    pub(super) context: ContextHandle,
    pub(super) id: SessionId,
}

impl Session {
    /// Its id.
    pub fn id(&self) -> &SessionId {
        &self.id
    }

    /// The session as it is now.
    pub fn info(&self) -> Result<SessionInfo> {
        Ok(self.context.records().describe(&*self.context.records().record(&self.id)?))
    }

    /// Waits for the outcome of its latest spawn or restore, as [`Project::spawn`](crate::Project::spawn) does.
    pub async fn started(&self) -> Result<SessionInfo> {
        if self.context.records().record(&self.id)?.phase != Phase::Queued {
            let events =
                self.context.records().events(&EventFilter::default().session(self.id.clone()))?;
            let start = events.iter().rfind(|event| {
                matches!(event.change, Change::SessionSpawned { .. }) || event.change.is_restore()
            });
            self.outcome(start.map_or(0, |event| event.seq)).started().await?;
        }
        self.info()
    }

    /// Runs the full teardown: ends every process, saves the work, and removes the worktree.
    /// For a session that is terminated already, it returns the report of that teardown.
    ///
    /// # Errors
    ///
    /// A [refusal](ErrorCode::is_refusal) of the guard's, which is stored; or the failure of a step,
    /// which loses nothing and is tried again.
    pub async fn terminate(&self, cause: Cause) -> Result<Report> {
        self.terminate_with(Kill::default(), cause).await
    }

    /// The same, on other terms.
    pub async fn terminate_with(&self, kill: Kill, cause: Cause) -> Result<Report> {
        let Accepted { record, seq } = self.request(cause, SessionRequest::kill(kill)).await?;
        let report = match record.phase.report() {
            Some(report) => report.clone(),
            None => self.outcome(seq).terminated().await?,
        };
        self.wait_for_queue_to_let_go().await;
        Ok(report)
    }

    /// Ends the agent and its processes, and keeps the worktree as it is. The session is then
    /// `stopped` until it is [restored](Self::restore). One that has no agent stays as it is.
    ///
    /// # Errors
    ///
    /// A [refusal](ErrorCode::is_refusal), if the session is pinned or the cause is an agent.
    pub async fn suspend(&self, cause: Cause) -> Result<SessionInfo> {
        self.suspend_with(Kill::default(), cause).await
    }

    /// The same, on the terms of a kill: a pinned session needs [`Kill::forced`].
    pub async fn suspend_with(&self, kill: Kill, cause: Cause) -> Result<SessionInfo> {
        let terms = Terms { kill, ..Terms::default() };
        let order = Order::Suspend { terms, mid_turn: false, is_restarting: false };
        let Accepted { record, seq } = self.request(cause, SessionRequest::Order(order)).await?;
        if matches!(record.phase, Phase::Suspending { .. }) {
            self.outcome(seq).stopped().await?;
        }
        self.wait_for_queue_to_let_go().await;
        self.info()
    }

    /// Brings the session back at the same path, with its work, its environment and its
    /// conversation, and returns once its agent is verified to be up. One that is running stays so.
    ///
    /// # Errors
    ///
    /// If the agent exits as it starts, the error's `detail` has its last lines, and the restore
    /// can be tried again.
    pub async fn restore(&self, cause: Cause) -> Result<SessionInfo> {
        self.restore_with(Restore::default(), cause).await
    }

    /// The same, on other terms.
    pub async fn restore_with(&self, restore: Restore, cause: Cause) -> Result<SessionInfo> {
        let record = self.context.records().record(&self.id)?;
        if let Some(host) =
            record.site.host.as_ref().filter(|_| record.phase.report().is_some() && !restore.here)
        {
            let reached =
                async { self.context.machines()?.reach(&self.context.records().host(host)?).await };
            let hint =
                format!("`ao restore {} --here` brings its work back on this machine", self.id);
            reached.await.map_err(|error| error.hint(hint))?;
        }
        // An order that will be refused must not interrupt a teardown.
        let allowed = guard::allow_leader(&record, &cause, "restore");
        let pending = allowed.is_ok().then(|| self.context.pending_restores.add(&self.id));
        let Accepted { record, seq } =
            self.request(cause, SessionRequest::Restore(restore, pending)).await?;
        if record.phase == Phase::Queued {
            crate::watchers::admit(&self.context).await;
            return self.started().await;
        }
        if matches!(record.phase, Phase::Starting(_)) {
            self.outcome(seq).started().await?;
        }
        self.info()
    }

    /// Protects the session from every order that is not forced, and from every automatic ending.
    pub async fn pin(&self, cause: Cause) -> Result<SessionInfo> {
        self.change(cause, SessionRequest::Order(Order::Pin)).await
    }

    /// Takes the pin away. An automatic ending that it held back is decided again.
    pub async fn unpin(&self, cause: Cause) -> Result<SessionInfo> {
        self.change(cause, SessionRequest::Order(Order::Unpin)).await
    }

    /// Gives the session a name to use in place of its id.
    pub async fn rename(&self, name: impl Into<String>, cause: Cause) -> Result<SessionInfo> {
        self.change(cause, SessionRequest::Rename(name.into())).await
    }

    /// Deletes a terminated session's saved work for good. Its events stay in the journal.
    pub async fn purge(&self, cause: Cause) -> Result<()> {
        self.purge_with(Kill::default(), cause).await
    }

    /// The same, on the terms of a kill: a pinned session needs [`Kill::forced`].
    pub async fn purge_with(&self, kill: Kill, cause: Cause) -> Result<()> {
        let Accepted { seq, .. } = self
            .request(cause, SessionRequest::Order(Order::Purge(Terms { kill, ..Terms::default() })))
            .await?;
        self.outcome(seq).purged().await
    }

    /// Queues a message, and returns when it has arrived or is known to be held up.
    pub async fn send(&self, message: impl Into<Message>, cause: Cause) -> Result<Receipt> {
        let Accepted { record, seq } =
            self.request(cause, SessionRequest::Send(message.into())).await?;
        self.outcome(seq).sent(record.messages.last_id).await
    }

    /// Sends a message once the agent is idle, and returns after the turn that it began.
    /// The agent must be of a kind that reports its status.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::TurnFailed`] if the turn ended in an error. A turn that a person interrupts is no
    /// error, and shows in [`SessionInfo::last_turn`].
    pub async fn ask(&self, message: impl Into<Message>, cause: Cause) -> Result<Receipt> {
        let mut message = message.into();
        message.when_idle = true;
        let record = self.context.records().record(&self.id)?;
        messages::accept(&record, &message)?;
        if !record.reports {
            return Err(Error::new(
                ErrorCode::InvalidInput,
                format!(
                    "the agent of {} reports no status, so the end of its turn cannot be told",
                    self.id
                ),
            )
            .hint("nothing was sent; send the message without waiting"));
        }
        let Accepted { record, seq } = self.request(cause, SessionRequest::Send(message)).await?;
        self.outcome(seq).answered(record.messages.last_id).await
    }

    /// Waits until `done` says so. It is asked now and after every change.
    pub async fn wait_until(
        &self,
        mut done: impl FnMut(&SessionInfo) -> bool + Send,
    ) -> Result<SessionInfo> {
        let (mut changes, mut is_open) = (self.context.records().changes(), true);
        loop {
            match self.info()? {
                info if done(&info) => return Ok(info),
                _ if is_open => is_open = changes.changed().await,
                _ => return Err(shut_down()),
            }
        }
    }

    /// The scrollback and the screen as plain text: the terminal's while there is one, else the saved.
    ///
    /// An agent that draws on the whole screen has no scrollback. So if the agent reports its
    /// answers, the [`transcript`](Self::transcript) comes first.
    pub async fn output(&self) -> Result<String> {
        let screen = self.read_terminal(Extent::History).await?;
        let screen =
            screen.map_or_else(|| self.context.records().saved_output(&self.id), |it| it.text);
        Ok(match self.transcript().await {
            Ok(said) if said.last_answer().is_some() => format!("{said}--- screen\n{screen}"),
            _ => screen,
        })
    }

    /// Its whole task, and the prompts and answers that its agent has reported, in any state.
    pub async fn transcript(&self) -> Result<Transcript> {
        let folder = self.context.home().session(&self.id);
        blocking(move || Ok(Transcript::new(folder.recipe()?.prompt, folder.transcript()))).await
    }

    /// The visible rows with their colours, and the cursor, while there is a terminal.
    pub async fn screen(&self) -> Result<Option<Screen>> {
        self.read_terminal(Extent::Styled).await
    }

    /// Sends the bytes of a person's keyboard straight to the terminal, as attaching to it would.
    pub async fn press_keys(&self, keys: impl Into<String>, cause: Cause) -> Result<()> {
        self.type_in(keys.into(), Input::Keys, cause).await
    }

    /// The same for what a person pastes, which is bracketed if the agent has asked for that.
    pub async fn paste(&self, text: impl Into<String>, cause: Cause) -> Result<()> {
        self.type_in(text.into(), Input::Paste, cause).await
    }

    async fn type_in(&self, keys: String, input: fn(String) -> Input, cause: Cause) -> Result<()> {
        self.require(guard::not_an_agent(&cause, "press keys in a session"), "key press", &cause)
            .await?;
        let (record, mut keys) = (self.context.records().record(&self.id)?, Message::from(keys));
        // A person could attach and press the same keys. For a program they are raw input.
        if Who::of(&cause) != Who::Person {
            let terms = Terms { locked: self.context.is_locked(&record).await, ..Terms::default() };
            self.require(guard::allow_raw_input(&record, &cause, terms), "key press", &cause)
                .await?;
        }
        keys.raw = true;
        messages::accept(&record, &keys)?;
        if Who::of(&cause) == Who::Person {
            self.context.records().update_facts(&self.id, |facts| facts.typed_at = Some(now()));
        }
        let machine = self.context.machine(&record)?;
        if keys.text.is_empty()
            || machine.runtime().type_in(&record.seat(), &input(keys.text)).await? == Typed::Sent
        {
            return Ok(());
        }
        Err(Error::new(
            ErrorCode::AgentExited,
            format!("{} has no agent to take keys just now", self.id),
        )
        .hint(format!("`ao why {}` shows where it stands", self.id)))
    }

    /// Notes that a person has looked, so that a finished session no longer asks for one.
    #[doc(hidden)]
    pub fn mark_seen(&self) {
        // The person may open a menu, so a live agent's screen is watched too.
        let has_agent =
            self.context.records().active_record(&self.id).is_some_and(|it| it.phase.has_agent());
        if has_agent || self.context.records().facts(&self.id).activity.unseen {
            self.context.tell(
                &self.id,
                Cause::Observed { source: "a person's look".to_owned() },
                SessionRequest::MarkSeen,
            );
        }
    }

    /// The `AO_*` variables that the session's commands get. They do not make a process the session's.
    pub fn environment(&self) -> Result<Environment> {
        let record = self.context.records().record(&self.id)?;
        let (home, repo) = (self.context.home().path().to_owned(), record.site.repo.clone());
        let mut env = Variables::default()
            .of(&record, &SessionPaths { home, repo, ..SessionPaths::default() });
        env.remove("PATH");
        Ok(env)
    }

    /// For a session in a sandbox or on a host, how to run a program there, and the variables that
    /// take the place of [`environment`](Self::environment).
    #[doc(hidden)]
    pub async fn entrance(&self) -> Result<Option<(Entrance, Environment)>> {
        let record = self.context.records().record(&self.id)?;
        let machine = self.context.machine(&record)?;
        let Some(entrance) = machine.entrance().await? else { return Ok(None) };
        let (inherited, paths) =
            machine.surroundings(&record.site, Environment::default(), 0).await?;
        let path = inherited.only(&["PATH"]);
        Ok(Some((
            entrance,
            Variables { inherited: path, ..Variables::default() }.of(&record, &paths),
        )))
    }

    /// All of its work against its base as a unified diff, uncommitted work too, in any state.
    pub async fn diff(&self) -> Result<String> {
        let record = self.context.records().record(&self.id)?;
        if record.checkout == Checkout::Unmade && record.saved.is_none() {
            return Ok(String::new());
        }
        self.context.diff(&record, None).await
    }

    /// Passes on the guard's verdict on an order that goes through no actor, and stores a refusal.
    pub(super) async fn require(
        &self,
        verdict: Result<()>,
        order: &str,
        cause: &Cause,
    ) -> Result<()> {
        let Err(refusal) = verdict else { return Ok(()) };
        Err(self
            .context
            .refuse(refusal, order, |change| NewEvent::session(&self.id, change, cause))
            .await)
    }

    /// After a kill or a stop, waits until no check of the session's work runs any more.
    async fn wait_for_queue_to_let_go(&self) {
        let records = self.context.records();
        let is_held = || {
            let Ok(record) = records.record(&self.id) else { return false };
            record.landing.pending.as_ref().is_some_and(|it| {
                let is_worked_on = records.landing_step(&record).is_some();
                it.withdrawn_by().is_some()
                    || matches!(it.stage, Stage::Moving { .. })
                    || (it.is_paused() && is_worked_on)
            })
        };
        let mut changes = records.changes();
        if is_held() {
            let limit =
                self.context.settings_or_default(self.id.project()).grace.0 + TIME_TO_LET_GO;
            let _ = tokio::time::timeout(limit, async {
                while is_held() && changes.changed().await {}
            })
            .await;
        }
    }

    async fn read_terminal(&self, extent: Extent) -> Result<Option<Screen>> {
        let record = self.context.records().record(&self.id)?;
        if record.occupied { self.context.screen(&record, extent).await } else { Ok(None) }
    }

    /// Gives the order, and waits until whatever intent the session then has is carried out.
    pub(super) async fn order_and_wait(&self, order: Order, cause: Cause) -> Result<()> {
        let Accepted { record, seq } = self.request(cause, SessionRequest::Order(order)).await?;
        match record.phase {
            Phase::Suspending { .. } => self.outcome(seq).stopped().await?,
            Phase::Terminating(_) => drop(self.outcome(seq).terminated().await?),
            Phase::Purging(_) => self.outcome(seq).purged().await?,
            _ => {}
        }
        self.wait_for_queue_to_let_go().await;
        Ok(())
    }

    pub(super) async fn change(
        &self,
        cause: Cause,
        request: SessionRequest,
    ) -> Result<SessionInfo> {
        Ok(self.context.records().describe(&self.request(cause, request).await?.record))
    }

    pub(super) async fn request(&self, cause: Cause, request: SessionRequest) -> Result<Accepted> {
        self.context.ask(&self.id, cause, request).await
    }

    pub(super) fn outcome(&self, seq: u64) -> Outcome<'_> {
        Outcome::after(&self.context, &self.id, seq)
    }
}
