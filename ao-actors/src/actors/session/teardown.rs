//! The one way out: the session actor's stop handler, which does what the stored intent says.
//!
//! ractor skips a stop handler after a panic or a kill, and so does `kill -9`. So the intent is
//! stored before the actor stops, an actor that finds one unfinished stops again, and every step
//! here can be repeated.
//!
//! A stop handler takes no messages. So each slow step runs under a time limit, and is dropped when
//! a restore waits or the supervisor is shutting down. The next actor then carries on from the record.

use std::time::Duration;

use ao_core::{
    Cause, Change, Error, ErrorCode, NoticeKind, Permit, Result, Span, TeardownStep,
    ports::{BranchFate, Ended, Presence, PullState, Worktree},
    rules::{
        NewEvent,
        record::{Checkout, Phase},
        steps,
        who::Who,
    },
    settings::Settings,
};

use super::{commands, news::News, standby, stored_session::StoredSession};
use crate::{
    clock::now,
    files::{blocking, disk},
};

/// How long a step may go on once the supervisor is shutting down, and a removal once a restore
/// waits. Nearly all finish in that time, which is tidier than being cut off.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);
/// A restore repairs the worktree inside the actor, where other orders wait for it.
const REPAIR_LIMIT: Duration = Duration::from_secs(30);

/// Why a teardown did not finish.
enum Unfinished {
    /// A step failed, which can be stored.
    Stuck(TeardownStep, Error),
    /// A restore waits, or the supervisor is shutting down.
    Interrupted,
    /// The journal failed, so nothing more may be destroyed.
    Unrecorded(Error),
}

impl From<Error> for Unfinished {
    fn from(error: Error) -> Self {
        Self::Unrecorded(error)
    }
}

/// Does what the stored intent says: terminate, suspend, purge, or nothing.
pub(super) async fn carry_out_intent(session: &mut StoredSession) {
    let (context, record) = (session.context().clone(), session.record().clone());
    let mut teardown = Teardown { session };
    let result = match (context.permits.permit(&record), &record.phase) {
        (Some(permit), _) => teardown.terminate(&permit).await,
        (None, &Phase::Suspending { mid_turn }) => teardown.suspend(mid_turn).await,
        (None, Phase::Purging(_)) => teardown.purge().await,
        // With no intent, the agent stays for the next actor or supervisor to adopt.
        (None, _) => Ok(()),
    };
    let away = result.clone().err().filter(|error| error.code == ErrorCode::HostUnreachable);
    if matches!(record.phase, Phase::Terminating(_) | Phase::Suspending { .. }) {
        session.update_facts(|facts| facts.unreachable = away);
    }
    session.pause_on(result);
    let id = record.id();
    if context.records().active_record(id).is_none() {
        context.records().observe(|seen| drop((seen.facts.remove(id), seen.branches.remove(id))));
        context.standbys.forget(id);
    }
}

/// Readies the worktree of an unfinished teardown for a restore. If it has been removed already,
/// this returns the event that says so, and the restore then makes it from the snapshot.
pub(super) async fn call_off(session: &mut StoredSession) -> Result<Option<Change>> {
    let worktree = session.context().worktree(session.record());
    let teardown = Teardown { session };
    let repaired = tokio::time::timeout(REPAIR_LIMIT, teardown.repair_worktree(&worktree)).await;
    repaired.unwrap_or_else(|_| Err(too_slow(REPAIR_LIMIT)))?;
    Ok(teardown.is_saved_and_gone().await?.then_some(Change::WorktreeMissing))
}

struct Teardown<'a> {
    session: &'a mut StoredSession,
}

impl Teardown<'_> {
    async fn suspend(&mut self, mid_turn: bool) -> Result<()> {
        self.end_processes().await?;
        if self.session.record().switch.is_none() {
            self.session.machine()?.rest().await?;
        }
        self.session.store_results([Change::SessionStopped { mid_turn }]).await
    }

    async fn terminate(&mut self, permit: &Permit) -> Result<()> {
        let was_stuck = self.session.record().phase.teardown().stuck.is_some();
        let cause = self.session.record().cause.clone();
        let settings = self.session.settings_or_default();
        let result = self.tear_down(permit, &settings).await;
        self.session.update_facts(|facts| facts.teardown_step = None);
        if let Err(
            Unfinished::Interrupted
            | Unfinished::Stuck(TeardownStep::SaveWork | TeardownStep::RemoveWorktree, _),
        ) = result
        {
            // A command, hook or filter may still run. If this fails, the next attempt reports it.
            let _ = self.session.end_processes().await;
        }
        match result {
            Ok(())
                if Who::of(&cause) == Who::Automatic
                    && !matches!(cause, Cause::StartFailed { .. } | Cause::Standby) =>
            {
                News { kind: NoticeKind::Ending, message: format!("ended because {cause}"), cause }
                    .announce(self.session);
            }
            Ok(()) | Err(Unfinished::Interrupted) => {}
            Err(Unfinished::Unrecorded(error)) => return Err(error),
            // The step has not failed, so it is tried as soon as the host answers, with no back-off.
            Err(Unfinished::Stuck(_, error)) if error.code == ErrorCode::HostUnreachable => {
                return Err(error);
            }
            Err(Unfinished::Stuck(step, error)) => {
                let error = self.session.folder().redact(error);
                let news = format!("its teardown is stuck {step}: {error}");
                self.session.store_results([Change::TeardownStuck { step, error }]).await?;
                if !was_stuck {
                    News { kind: NoticeKind::TeardownStuck, message: news, cause }
                        .announce(self.session);
                }
            }
        }
        Ok(())
    }

    async fn tear_down(&mut self, permit: &Permit, settings: &Settings) -> Result<(), Unfinished> {
        let context = self.session.context().clone();
        let worktree = context.worktree(self.session.record());
        let progress = self.session.record().phase.teardown();
        let stuck = |error| Unfinished::Stuck(TeardownStep::EndProcesses, error);

        let ended = self.end_processes().await.map_err(stuck)?;
        if self.session.record().checkout == Checkout::Stale {
            let discarding = standby::discard(self.session, "the session is ending".to_owned());
            let discarded = self.interruptible(TeardownStep::RunCommands, discarding).await?;
            self.session.store_results([discarded]).await?;
        }
        // Events are gathered, so that a teardown with no commands costs one sync before the removal.
        let mut changes =
            Vec::from_iter((ended != Ended::default()).then_some(Change::ProcessesEnded { ended }));
        let mut commands = progress.commands.clone().unwrap_or_default();

        // A half-made worktree holds no work, and must not replace the snapshot it was made from.
        if self.session.record().checkout != Checkout::Unmade {
            // Every attempt saves, since a person may have edited the worktree after the last one.
            self.save_work(&worktree, settings, &mut changes).await?;
            if progress.commands.is_none() && self.has_teardown_commands() {
                self.session.store_results(std::mem::take(&mut changes)).await?;
                let running = commands::tear_down(self.session);
                commands = self.interruptible(TeardownStep::RunCommands, running).await?;
                self.session.end_processes().await.map_err(stuck)?;
                let repair = self.repair_worktree(&worktree);
                self.limited(TeardownStep::SaveWork, settings, repair).await?;
                let finished = Change::TeardownCommandsFinished { commands: commands.clone() };
                self.session.store_results([finished]).await?;
                self.save_work(&worktree, settings, &mut changes).await?;
            }
        }
        changes.extend((!progress.is_removing).then_some(Change::WorktreeRemoving { commands }));
        self.session.store_results(changes).await?;

        let machine = self.session.machine().map_err(stuck)?;
        let removing = machine.remove(permit, &worktree, self.session.record().saved.as_ref());
        let removal = self.limited(TeardownStep::RemoveWorktree, settings, removing).await?;
        fail::fail_point!("after:remove_worktree");

        let merged = self.session.record().pulls.in_state(PullState::Merged).next_back();
        let landed = self
            .session
            .record()
            .landing
            .landed_locally()
            .map(|(head, _)| head)
            .filter(|_| self.session.record().is_done());
        let merged_head = landed.or(merged.map(|tracked| &tracked.pull.head)).map(String::as_str);
        let retiring = context.workspace.retire_branch(permit, &worktree, merged_head);
        let branch = match self.limited(TeardownStep::RemoveWorktree, settings, retiring).await {
            // A branch that stays loses nothing, so a failure here holds nothing up.
            Err(Unfinished::Stuck(_, error)) => BranchFate::Kept(error.message),
            retired => retired?,
        };

        let keep_until = now() + settings.keep_for.0;
        Ok(self
            .session
            .store_results([steps::terminated(self.session.record(), removal, branch, keep_until)])
            .await?)
    }

    /// Saves the worktree as it is now, and adds the event to `changes`. If that fails, the events
    /// gathered so far are stored.
    async fn save_work(
        &mut self,
        worktree: &Worktree,
        settings: &Settings,
        changes: &mut Vec<Change>,
    ) -> Result<(), Unfinished> {
        let saving = async {
            self.repair_worktree(worktree).await?;
            if self.is_saved_and_gone().await? {
                return Ok(None);
            }
            let recipe = self.session.recipe();
            let caches = recipe.map_or_else(|_| settings.caches(), |it| it.disposable.clone());
            let generation = self.session.record().snapshots + 1;
            let mut saved = self.session.machine()?.save(worktree, generation, &caches).await?;
            saved.note = self.session.record().note_of_lost_host().or(saved.note);
            Ok(Some(saved))
        };
        match self.limited(TeardownStep::SaveWork, settings, saving).await {
            Ok(saved) => {
                changes.extend(saved.map(|saved| Change::WorkSaved { saved }));
                Ok(())
            }
            Err(unfinished) => {
                self.session.store_results(std::mem::take(changes)).await?;
                Err(unfinished)
            }
        }
    }

    /// Puts back what this teardown has taken out of the worktree since it saved the work: the
    /// files that an unfinished removal moved aside, or the work that its commands discarded.
    async fn repair_worktree(&self, worktree: &Worktree) -> Result<()> {
        let (progress, machine) = (self.session.record().phase.teardown(), self.session.machine()?);
        let Some(saved) = self.session.record().saved.as_ref().filter(|_| progress.saved) else {
            return Ok(());
        };
        if progress.is_removing {
            machine.cancel_removal(worktree, saved).await
        } else if progress.commands.is_none()
            && self.has_teardown_commands()
            && self.has_worktree().await?
        {
            machine.restore_discarded(worktree, saved).await
        } else {
            Ok(())
        }
    }

    /// Whether the worktree has gone since this teardown saved it. Another snapshot would hold less.
    async fn is_saved_and_gone(&self) -> Result<bool> {
        Ok(self.session.record().phase.teardown().saved
            && self.session.inspect().await? == Presence::Missing)
    }

    /// Runs one step under its time limit.
    async fn limited<T>(
        &self,
        step: TeardownStep,
        settings: &Settings,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T, Unfinished> {
        let limit = steps::teardown_step_limit(self.session.record(), settings);
        let work = async { tokio::time::timeout(limit, work).await.map_err(|_| too_slow(limit))? };
        self.interruptible(step, work).await
    }

    /// Runs one step, unless a restore or the supervisor's shutdown comes first.
    async fn interruptible<T>(
        &self,
        step: TeardownStep,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T, Unfinished> {
        self.session.update_facts(|facts| facts.teardown_step = Some((step, now())));
        let restore = async {
            self.session.context().pending_restores.wait_for(self.session.id()).await;
            if step == TeardownStep::RemoveWorktree {
                tokio::time::sleep(TIME_TO_FINISH).await;
            }
        };
        tokio::select! {
            biased;
            () = restore => Err(Unfinished::Interrupted),
            () = self.shutdown() => Err(Unfinished::Interrupted),
            result = work => result.map_err(|error| Unfinished::Stuck(step, error)),
        }
    }

    async fn shutdown(&self) {
        self.session.context().stopping.cancelled().await;
        tokio::time::sleep(TIME_TO_FINISH).await;
    }

    fn has_teardown_commands(&self) -> bool {
        self.session.recipe().is_ok_and(|recipe| !recipe.teardown.is_empty())
    }

    async fn has_worktree(&self) -> Result<bool> {
        Ok(matches!(self.session.inspect().await?, Presence::Present | Presence::Locked))
    }

    async fn end_processes(&self) -> Result<Ended> {
        if self.session.record().occupied {
            self.session.save_screen().await;
        }
        fail::fail_point!("after:save_screen");
        let ended = self.session.end_processes().await;
        fail::fail_point!("after:end_processes");
        self.session.read_last_usage().await;
        ended
    }

    async fn purge(&self) -> Result<()> {
        let settings = self.session.settings_or_default();
        let limit = steps::teardown_step_limit(self.session.record(), &settings);
        let worktree = self.session.context().worktree(self.session.record());
        tokio::select! {
            () = self.shutdown() => return Ok(()),
            purged = tokio::time::timeout(limit, self.session.context().workspace.purge(&worktree)) => {
                purged.map_err(|_| too_slow(limit))??;
            }
        }
        let folder = self.session.folder().clone();
        blocking(move || disk::remove(folder.path())).await?;
        self.session
            .context()
            .store
            .commit([NewEvent::session(
                self.session.id(),
                Change::SessionPurged,
                &self.session.record().cause,
            )])
            .await
            .map(drop)
    }
}

fn too_slow(limit: Duration) -> Error {
    Error::new(ErrorCode::WorkspaceFailed, format!("git did not finish within {}", Span(limit)))
        .hint("look for a git hook or filter that hangs, or raise `teardown_timeout`")
}
