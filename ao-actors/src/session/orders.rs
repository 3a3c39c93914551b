//! Taking an order: the guard and the lifecycle decide, and what they decide is stored.

use std::sync::Arc;

use ao_core::{
    Cause, Change, Kill, Message, Restore, Result,
    ports::{BranchFate, Observation, PullState},
    rules::{
        Draft, breaker,
        guard::{self, Terms},
        lifecycle::{self, Order},
        messages,
        project::Claims,
        pulls::Occasion,
        record::{Phase, Record},
    },
};

use super::Tending;
use crate::{home::blocking, pending_restores::PendingRestore, port_blocks};

#[derive(Debug)]
pub(crate) enum Request {
    /// What an order says of the worktree's lock and of the agent is for the actor to fill in.
    Order(Order),
    Restore(Restore, Option<PendingRestore>),
    /// An automatic ending, which is dropped unless its cause still holds.
    End,
    Rename(String),
    Send(Message),
    /// A worker has left news for this orchestrator.
    ReadNews,
    /// Signals are waiting.
    Hear,
    MarkSeen,
    /// Something that an automatic ending depends on has changed.
    Reconsider,
    /// What a forge shows of the session's pull requests and issue.
    Observation(Box<Observation>, Occasion),
    /// A change that needs no decision of the actor's.
    Store(Change),
}

/// The session just after it took an order.
#[derive(Debug)]
pub(crate) struct Accepted {
    pub(crate) record: Arc<Record>,
    /// What comes of the order is in the events after this one.
    pub(crate) seq: u64,
}

impl Request {
    /// The terms, if this would end a session that may be alive.
    pub(crate) fn ending_terms(&self) -> Option<Terms> {
        match self {
            Self::Order(Order::Terminate(terms)) => Some(*terms),
            Self::End => Some(Terms::default()),
            Self::Send(message) if message.raw && breaker::ends_agent(&message.text) => {
                Some(Terms { kill: message.terms, ..Terms::default() })
            }
            _ => None,
        }
    }

    /// Refuses what a terminating session would refuse. Its actor takes no order during a step of
    /// the teardown, and the caller need not wait for that to hear no.
    pub(crate) fn check_while_terminating(&self, record: &Record, cause: &Cause) -> Result<()> {
        match self {
            _ if !matches!(record.phase, Phase::Terminating(_)) => Ok(()),
            Self::Send(message) => messages::accept(record, message),
            Self::Order(order @ (Order::Pin | Order::Purge(_))) => {
                lifecycle::decide(record, order.clone(), cause).map(drop)
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn kill(kill: Kill) -> Self {
        Self::Order(Order::Terminate(Terms { kill, ..Terms::default() }))
    }
}

impl Tending {
    pub(super) async fn take(&mut self, request: Request, cause: &Cause) -> Result<Accepted> {
        match request {
            Request::Order(order) => self.order(order, cause).await?,
            Request::Restore(restore, _pending) => self.restore(&restore, cause).await?,
            Request::End => {
                self.hear().await;
                if self.is_due_to_end(cause) {
                    self.order(Order::Terminate(Terms::default()), cause).await?;
                }
            }
            Request::Rename(name) => self.rename(name, cause).await?,
            Request::Send(message) => self.send(message, cause).await?,
            Request::ReadNews => self.read_news().await?,
            Request::Hear => self.hear().await,
            Request::MarkSeen => {
                self.update_activity(|activity| activity.unseen = false);
                self.watch_screen();
            }
            Request::Reconsider => self.ending.reconsider(),
            Request::Observation(seen, occasion) => {
                self.take_observation(&seen, occasion, cause).await?
            }
            Request::Store(change) => self.store_by(cause, [change]).await?,
        }
        Ok(Accepted { record: self.record.clone(), seq: self.shared.records().last_seq() })
    }

    async fn order(&mut self, mut order: Order, cause: &Cause) -> Result<()> {
        if let Order::Terminate(terms) | Order::Cleanup(terms) | Order::Suspend { terms, .. } =
            &mut order
        {
            terms.locked = self.shared.is_locked(&self.record).await;
        }
        if let Order::Suspend { mid_turn, is_restarting, .. } = &mut order {
            self.hear().await;
            *is_restarting = self.shared.records().is_restarting(&self.record);
            *mid_turn = self.is_mid_turn();
        }
        let hurries = matches!(
            order,
            Order::Terminate(_) | Order::Cleanup(_) | Order::Suspend { .. } | Order::Purge(_)
        );
        let change = self.decide(order, cause).await?;
        if change == Some(Change::SessionExpired) {
            // The teardown stored this date, and a crash before the event only repeats the deletion.
            self.expire().await?;
        }
        let is_by_hand =
            matches!(change, Some(Change::TerminationOrdered { .. })) && !cause.is_merge();
        let found = self.found_merged().filter(|_| is_by_hand);
        self.store_by(cause, found.into_iter().chain(change)).await?;
        self.ending.reconsider();
        if hurries {
            self.resume();
            if matches!(self.record.phase, Phase::Terminating(_)) {
                self.myself.stop(None);
            }
        }
        Ok(())
    }

    async fn send(&mut self, message: Message, cause: &Cause) -> Result<()> {
        // The screen may hold a dialog, which only a person may answer.
        if let (true, Err(refusal)) = (message.anyway, guard::not_an_agent(cause, "use --anyway")) {
            return Err(self.refuse(refusal, "message", cause).await);
        }
        if message.raw {
            messages::accept(&self.record, &message)?;
            let locked = self.shared.is_locked(&self.record).await;
            let terms = Terms { kill: message.terms, locked, bulk: false };
            if let Err(refusal) = guard::allow_raw_input(&self.record, cause, terms) {
                return Err(self.refuse(refusal, "raw input", cause).await);
            }
        }
        self.accept_message(message, cause, None).await
    }

    /// Nobody watches a terminated session's branch, so what makes it "Done" must be stored.
    fn found_merged(&self) -> Option<Change> {
        let into =
            self.shared.records().seen(|seen| seen.branches.get(self.id())?.merged_into.clone())?;
        let has_open_pull = self.record.pulls.in_state(PullState::Open).next().is_some();
        (!has_open_pull).then_some(Change::FoundMerged { into })
    }

    async fn decide(&self, order: Order, cause: &Cause) -> Result<Option<Change>> {
        let verb = order.verb();
        match lifecycle::decide(&self.record, order, cause) {
            Ok(change) => Ok(change),
            Err(error) => Err(self.refuse(error, verb, cause).await),
        }
    }

    async fn refuse(&self, error: ao_core::Error, verb: &str, cause: &Cause) -> ao_core::Error {
        self.shared.refuse(error, verb, |change| Draft::session(self.id(), change, cause)).await
    }

    pub(super) async fn restore(&mut self, restore: &Restore, cause: &Cause) -> Result<()> {
        let order = |port_base, merged_tip| Order::Restore {
            fresh: restore.fresh,
            go_on: restore.go_on,
            undo: restore.undo,
            port_base,
            merged_tip,
        };
        let Some(mut change) = self.decide(order(self.record.port_base, None), cause).await? else {
            return Ok(());
        };
        self.renew(restore).await?;
        let shared = self.shared.clone();
        let mut naming = None;
        let missing = self.call_off_teardown().await?;
        if matches!(self.record.phase, Phase::Terminating(_) | Phase::Terminated(_)) {
            let merged_tip = self.merged_tip().await;
            let mut port_base = self.record.port_base;
            if self.record.phase.report().is_some() {
                naming = Some(shared.wiring.naming.lock().await);
                let project = shared.records().project(self.id().project().as_str())?;
                shared.records().check(Claims::of_restore(&self.record), &project.id, None)?;
                port_base = port_blocks::choose(shared.records(), Some(port_base))?;
            }
            change = self.decide(order(port_base, merged_tip), cause).await?.unwrap_or(change);
        }
        self.store_by(cause, missing.into_iter().chain([change])).await?;
        drop(naming);
        self.resume();
        if self.record.pulls.catching_up {
            shared.wiring.poll_soon.notify_one();
        }
        Ok(())
    }

    /// Brings the environment and the recipe up to date, so that a mended profile or set-up command
    /// takes effect. While the settings are broken or await approval, the old recipe serves.
    async fn renew(&mut self, restore: &Restore) -> Result<()> {
        let (project, old_recipe, old_variables) =
            (self.id().project(), self.recipe.clone()?, self.folder.variables()?);
        let (mut recipe, mut variables) = ((*old_recipe).clone(), old_variables.clone());
        variables.renew(restore);
        let has_expired = old_variables.inherited.is_empty();
        if variables.inherited.is_empty() {
            variables.inherited = self.shared.environments.of(project).await;
        }
        if let Some(loaded) =
            self.shared.settings(project).ok().filter(|loaded| loaded.unapproved.is_none())
        {
            let is_own_command = self.record.harness == ao_core::agent::COMMAND;
            let named =
                loaded.settings.profile(&self.record.harness).ok().filter(|_| !is_own_command);
            recipe.follow(named.unwrap_or(&old_recipe.profile).clone(), &loaded.settings);
            if restore.refresh_env || has_expired {
                variables.settings = loaded.settings.env.clone();
            }
        }
        let (folder, recipe) = (self.folder.clone(), Arc::new(recipe));
        self.recipe = Ok(recipe.clone());
        blocking(move || {
            if variables != old_variables {
                folder.save_variables(&variables)?;
            }
            if recipe == old_recipe { Ok(()) } else { folder.save_recipe(&recipe) }
        })
        .await
    }

    /// The branch's commit, if it is in its base already.
    async fn merged_tip(&self) -> Option<String> {
        let was_deleted =
            self.record.phase.report().is_some_and(|report| report.branch == BranchFate::Deleted);
        let saved_tip = self.record.saved.as_ref().and_then(|saved| saved.tip.clone());
        match self.shared.workspace.branch(&self.record.site).await {
            Ok(branch) if branch.merged_into.is_some() => branch.tip,
            _ => saved_tip.filter(|_| was_deleted || self.record.cause.is_merge()),
        }
    }

    async fn rename(&mut self, name: String, cause: &Cause) -> Result<()> {
        if let Err(refusal) = guard::not_an_agent(cause, "rename a session") {
            return Err(self.refuse(refusal, "rename", cause).await);
        }
        let shared = self.shared.clone();
        let _naming = shared.wiring.naming.lock().await;
        let claims = Claims { name: Some(&name), ..Claims::default() };
        shared.records().check(claims, self.id().project(), Some(self.id()))?;
        let change =
            (self.record.name.as_ref() != Some(&name)).then_some(Change::SessionRenamed { name });
        self.store_by(cause, change).await
    }

    async fn expire(&self) -> Result<()> {
        if let Some(saved) = &self.record.saved {
            self.shared.workspace.expire(&self.shared.worktree(&self.record), saved).await?;
        }
        let folder = self.folder.clone();
        blocking(move || folder.expire()).await
    }
}
