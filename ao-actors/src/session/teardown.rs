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
    Cause, Change, CommandResult, Error, ErrorCode, NoticeKind, Permit, Result, Span, TeardownStep,
    ports::{BranchFate, Ended, Exit, Extent, Job, Presence, PullState, Worktree},
    rules::{
        Draft,
        guard::Who,
        record::{Checkout, Phase, Record},
        steps,
    },
    settings::Settings,
    text::{last_lines, one_line},
};

use super::Tending;
use crate::{
    clock::now,
    home::{self, blocking},
    shared::Shared,
};

/// A hung tmux must not hold up the rest.
const SCREEN_LIMIT: Duration = Duration::from_secs(3);

/// How long a step may go on once the supervisor is shutting down, and a removal once a restore
/// waits. Nearly all finish in that time, which is tidier than being cut off.
const LAST_CHANCE: Duration = Duration::from_secs(5);
/// A restore repairs the worktree inside the actor, where other orders wait for it.
const REPAIR_LIMIT: Duration = Duration::from_secs(30);

/// Why a teardown did not finish.
enum Halt {
    /// A step failed, which can be stored.
    Stuck(TeardownStep, Error),
    /// A restore waits, or the supervisor is shutting down.
    Interrupted,
    /// The journal failed, so nothing more may be destroyed.
    Unrecorded(Error),
}

impl From<Error> for Halt {
    fn from(error: Error) -> Self {
        Self::Unrecorded(error)
    }
}

impl Tending {
    pub(super) async fn leave(mut self) {
        self.finish_typing().await;
        self.chores.cancel_all().await;
        let left = match (self.shared.permits.permit(&self.record), &self.record.phase) {
            (Some(permit), _) => self.terminate(&permit).await,
            (None, &Phase::Suspending { mid_turn }) => self.suspend(mid_turn).await,
            (None, Phase::Purging(_)) => self.purge().await,
            // With no intent, the agent stays for the next actor or supervisor to adopt.
            (None, _) => Ok(()),
        };
        self.pause_on(left);
        if self.shared.records().live_record(self.id()).is_none() {
            self.shared.records().observe(|seen| {
                drop((seen.facts.remove(self.id()), seen.branches.remove(self.id())))
            });
        }
    }

    async fn suspend(&mut self, mid_turn: bool) -> Result<()> {
        self.end_processes(&self.shared.settings_or_default(self.id().project())).await?;
        self.store_result(Change::SessionStopped { mid_turn }).await
    }

    async fn terminate(&mut self, permit: &Permit) -> Result<()> {
        let was_stuck = self.record.phase.teardown().stuck.is_some();
        let cause = self.record.cause.clone();
        let settings = self.shared.settings_or_default(self.id().project());
        let result = self.tear_down(permit, &settings).await;
        self.shared.records().note(self.id(), |facts| facts.teardown_step = None);
        if let Err(
            Halt::Interrupted
            | Halt::Stuck(TeardownStep::SaveWork | TeardownStep::RemoveWorktree, _),
        ) = result
        {
            // A command, hook or filter may still run. If this fails, the next attempt reports it.
            let _ = self.shared.runtime.end(&self.record.seat(), settings.grace.0).await;
        }
        match result {
            Ok(())
                if Who::of(&cause) == Who::Automatic
                    && !matches!(cause, Cause::StartFailed { .. }) =>
            {
                self.announce(NoticeKind::Ending, &cause, &format!("ended because {cause}"));
            }
            Ok(()) | Err(Halt::Interrupted) => {}
            Err(Halt::Unrecorded(error)) => return Err(error),
            Err(Halt::Stuck(step, error)) => {
                let error = self.folder.redact(error);
                let news = format!("its teardown is stuck {step}: {error}");
                self.store_result(Change::TeardownStuck { step, error }).await?;
                if !was_stuck {
                    self.announce(NoticeKind::TeardownStuck, &cause, &news);
                }
            }
        }
        Ok(())
    }

    async fn tear_down(&mut self, permit: &Permit, settings: &Settings) -> Result<(), Halt> {
        let (shared, cause) = (self.shared.clone(), self.record.cause.clone());
        let worktree = shared.worktree(&self.record);
        let progress = self.record.phase.teardown();
        let stuck = |error| Halt::Stuck(TeardownStep::EndProcesses, error);

        let ended = self.end_processes(settings).await.map_err(stuck)?;
        // Events are gathered, so that a teardown with no commands costs one sync before the removal.
        let mut changes =
            Vec::from_iter((ended != Ended::default()).then_some(Change::ProcessesEnded { ended }));
        let mut commands = progress.commands.clone().unwrap_or_default();

        // A half-made worktree holds no work, and must not replace the snapshot it was made from.
        if self.record.checkout != Checkout::Unmade {
            // Every attempt saves, since a person may have edited the worktree after the last one.
            self.save_work(&worktree, settings, &mut changes).await?;
            if progress.commands.is_none() && self.has_teardown_commands() {
                self.store_by(&cause, std::mem::take(&mut changes)).await?;
                let running = async { Ok(self.run_teardown_commands(settings).await) };
                commands = self.interruptible(TeardownStep::RunCommands, running).await?;
                shared.runtime.end(&self.record.seat(), settings.grace.0).await.map_err(stuck)?;
                let repair = self.repair_worktree(&worktree);
                self.limited(TeardownStep::SaveWork, settings, repair).await?;
                let finished = Change::TeardownCommandsFinished { commands: commands.clone() };
                self.store_result(finished).await?;
                self.save_work(&worktree, settings, &mut changes).await?;
            }
        }
        changes.extend((!progress.is_removing).then_some(Change::WorktreeRemoving { commands }));
        self.store_by(&cause, changes).await?;

        let removing = shared.workspace.remove(permit, &worktree, self.record.saved.as_ref());
        let removal = self.limited(TeardownStep::RemoveWorktree, settings, removing).await?;
        fail::fail_point!("after:remove_worktree");

        let merged = self.record.pulls.in_state(PullState::Merged).next_back();
        let merged_head = merged.map(|tracked| tracked.pull.head.as_str());
        let retiring = shared.workspace.retire_branch(permit, &worktree, merged_head);
        let branch = match self.limited(TeardownStep::RemoveWorktree, settings, retiring).await {
            // A branch that stays loses nothing, so a failure here holds nothing up.
            Err(Halt::Stuck(_, error)) => BranchFate::Kept(error.message),
            retired => retired?,
        };

        let keep_until = now() + settings.keep_for.0;
        Ok(self.store_result(steps::terminated(&self.record, removal, branch, keep_until)).await?)
    }

    /// Saves the worktree as it is now, and adds the event to `changes`. If that fails, the events
    /// gathered so far are stored.
    async fn save_work(
        &mut self,
        worktree: &Worktree,
        settings: &Settings,
        changes: &mut Vec<Change>,
    ) -> Result<(), Halt> {
        let saving = async {
            self.repair_worktree(worktree).await?;
            if self.is_saved_and_gone().await {
                return Ok(None);
            }
            let recipe = self.recipe.as_ref();
            let caches = recipe.map_or_else(|_| settings.caches(), |it| it.disposable.clone());
            self.shared.workspace.save(worktree, self.record.snapshots + 1, &caches).await.map(Some)
        };
        match self.limited(TeardownStep::SaveWork, settings, saving).await {
            Ok(saved) => {
                changes.extend(saved.map(|saved| Change::WorkSaved { saved }));
                Ok(())
            }
            Err(halt) => {
                self.store_by(&self.record.cause.clone(), std::mem::take(changes)).await?;
                Err(halt)
            }
        }
    }

    /// Puts back what this teardown has taken out of the worktree since it saved the work: the
    /// files that an unfinished removal moved aside, or the work that its commands discarded.
    async fn repair_worktree(&self, worktree: &Worktree) -> Result<()> {
        let (progress, workspace) = (self.record.phase.teardown(), &self.shared.workspace);
        let Some(saved) = self.record.saved.as_ref().filter(|_| progress.saved) else {
            return Ok(());
        };
        if progress.is_removing {
            workspace.cancel_removal(worktree, saved).await
        } else if progress.commands.is_none()
            && self.has_teardown_commands()
            && self.has_worktree().await
        {
            workspace.restore_discarded(worktree, saved).await
        } else {
            Ok(())
        }
    }

    /// Whether the worktree has gone since this teardown saved it. Another snapshot would hold less.
    async fn is_saved_and_gone(&self) -> bool {
        self.record.phase.teardown().saved
            && self.shared.workspace.inspect(&self.record.site).await == Presence::Missing
    }

    /// Readies the worktree of an unfinished teardown for a restore. If it has been removed already,
    /// this returns the event that says so, and the restore then makes it from the snapshot.
    pub(super) async fn call_off_teardown(&self) -> Result<Option<Change>> {
        let worktree = self.shared.worktree(&self.record);
        let repaired = tokio::time::timeout(REPAIR_LIMIT, self.repair_worktree(&worktree)).await;
        repaired.unwrap_or_else(|_| Err(too_slow(REPAIR_LIMIT)))?;
        Ok(self.is_saved_and_gone().await.then_some(Change::WorktreeMissing))
    }

    /// Runs one step under its time limit.
    async fn limited<T>(
        &self,
        step: TeardownStep,
        settings: &Settings,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T, Halt> {
        let limit = steps::teardown_step_limit(&self.record, settings);
        let work = async { tokio::time::timeout(limit, work).await.map_err(|_| too_slow(limit))? };
        self.interruptible(step, work).await
    }

    /// Runs one step, unless a restore or the supervisor's shutdown comes first.
    async fn interruptible<T>(
        &self,
        step: TeardownStep,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T, Halt> {
        self.shared.records().note(self.id(), |facts| facts.teardown_step = Some((step, now())));
        let restore = async {
            self.shared.wiring.pending_restores.wait_for(self.id()).await;
            if step == TeardownStep::RemoveWorktree {
                tokio::time::sleep(LAST_CHANCE).await;
            }
        };
        tokio::select! {
            biased;
            () = restore => Err(Halt::Interrupted),
            () = self.shutdown() => Err(Halt::Interrupted),
            result = work => result.map_err(|error| Halt::Stuck(step, error)),
        }
    }

    async fn shutdown(&self) {
        self.shared.wiring.stopping.cancelled().await;
        tokio::time::sleep(LAST_CHANCE).await;
    }

    fn has_teardown_commands(&self) -> bool {
        self.recipe.as_ref().is_ok_and(|recipe| !recipe.teardown.is_empty())
    }

    async fn has_worktree(&self) -> bool {
        let presence = self.shared.workspace.inspect(&self.record.site).await;
        matches!(presence, Presence::Present | Presence::Locked)
    }

    async fn end_processes(&self, settings: &Settings) -> Result<Ended> {
        if self.record.occupied {
            save_screen(&self.shared, &self.record).await;
        }
        fail::fail_point!("after:save_screen");
        let ended = self.shared.runtime.end(&self.record.seat(), settings.grace.0).await;
        fail::fail_point!("after:end_processes");
        ended
    }

    /// A failure is reported, and does not block.
    async fn run_teardown_commands(&self, settings: &Settings) -> Vec<CommandResult> {
        let is_there = self.has_worktree().await;
        let mut job = Job::default();
        job.directory = self.record.site.path.clone();
        let variables = self.folder.variables().unwrap_or_default();
        job.env = variables.of(&self.record, &self.places());
        let last_line =
            |output: &str| one_line(&variables.merged().redact(last_lines(output, 1)), 200);
        job.time_limit = Some(settings.teardown_timeout.0);
        let mut results = Vec::new();
        for command in self.recipe.iter().flat_map(|recipe| &recipe.teardown) {
            job.script.clone_from(command);
            let mut result = CommandResult::default();
            result.command = one_line(command, 200);
            result.failure = match if is_there {
                Some(self.shared.runtime.run(&self.record.seat(), &job).await)
            } else {
                None
            } {
                None => Some("was not run, as the worktree had gone".to_owned()),
                Some(Err(error)) => Some(format!("could not be run: {error}")),
                Some(Ok(ran)) => match (ran.exit, last_line(&ran.output)) {
                    (Some(Exit::Code(0)), _) => None,
                    (None, _) => Some(format!("was ended after {}", settings.teardown_timeout)),
                    (Some(exit), last) if last.is_empty() => Some(exit.to_string()),
                    (Some(exit), last) => Some(format!("{exit}: {last}")),
                },
            };
            results.push(result);
        }
        results
    }

    async fn purge(&self) -> Result<()> {
        let settings = self.shared.settings_or_default(self.id().project());
        let limit = steps::teardown_step_limit(&self.record, &settings);
        let worktree = self.shared.worktree(&self.record);
        tokio::select! {
            () = self.shutdown() => return Ok(()),
            purged = tokio::time::timeout(limit, self.shared.workspace.purge(&worktree)) => {
                purged.map_err(|_| too_slow(limit))??;
            }
        }
        let folder = self.folder.clone();
        blocking(move || home::remove(folder.path())).await?;
        self.shared
            .store
            .commit([Draft::session(self.id(), Change::SessionPurged, &self.record.cause)])
            .await
            .map(drop)
    }
}

fn too_slow(limit: Duration) -> Error {
    Error::new(ErrorCode::WorkspaceFailed, format!("git did not finish within {}", Span(limit)))
        .hint("look for a git hook or filter that hangs, or raise `teardown_timeout`")
}

/// Saves the screen and scrollback, and returns them, if there is a terminal that answers.
pub(super) async fn save_screen(shared: &Shared, record: &Record) -> Option<String> {
    let screen =
        tokio::time::timeout(SCREEN_LIMIT, shared.runtime.screen(&record.seat(), Extent::History))
            .await
            .ok()?
            .ok()??;
    shared.home().session(record.id()).save_screen(&screen.text);
    Some(screen.text)
}
