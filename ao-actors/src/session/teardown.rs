//! The one way out: the session actor's stop handler, which does what the stored intent says.
//!
//! ractor skips a stop handler after a panic or a kill, and so does `kill -9`. So the intent is
//! stored before the actor stops, an actor that finds one unfinished stops again, and every step
//! here can be repeated.

use std::time::Duration;

use ao_core::{
    Cause, Change, CommandResult, Error, NoticeKind, Permit, Result, TeardownStep,
    ports::{BranchFate, Ended, Exit, Extent, Job, Presence, PullState},
    rules::{
        Draft,
        guard::{self, Who},
        record::{Checkout, Phase, Record, Teardown},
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

/// Why a teardown did not finish.
enum Halt {
    /// A step failed, which can be stored.
    Stuck(TeardownStep, Error),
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
        let left = match (guard::stored_permit(&self.record), &self.record.phase) {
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
        let was_stuck = self.progress().stuck.is_some();
        let cause = self.record.cause.clone();
        match self.tear_down(permit).await {
            Ok(())
                if Who::of(&cause) == Who::Automatic
                    && !matches!(cause, Cause::StartFailed { .. }) =>
            {
                self.announce(NoticeKind::Ending, &cause, &format!("ended because {cause}"));
            }
            Ok(()) => {}
            Err(Halt::Unrecorded(error)) => return Err(error),
            Err(Halt::Stuck(step, error)) => {
                let news = format!("its teardown is stuck {step}: {error}");
                self.store_result(Change::TeardownStuck { step, error }).await?;
                if !was_stuck {
                    self.announce(NoticeKind::TeardownStuck, &cause, &news);
                }
            }
        }
        Ok(())
    }

    async fn tear_down(&mut self, permit: &Permit) -> Result<(), Halt> {
        let (shared, cause) = (self.shared.clone(), self.record.cause.clone());
        let settings = shared.settings_or_default(self.id().project());
        let worktree = shared.worktree(&self.record);
        let stuck = |step| move |error| Halt::Stuck(step, error);

        let ended =
            self.end_processes(&settings).await.map_err(stuck(TeardownStep::EndProcesses))?;
        let mut news =
            Vec::from_iter((ended != Ended::default()).then_some(Change::ProcessesEnded { ended }));

        if self.progress().commands.is_none() {
            // A half-made worktree holds no work, and must not replace the snapshot it was made from.
            let holds_work = self.record.checkout != Checkout::Unmade;
            if holds_work && !self.progress().saved {
                let caches = self
                    .recipe
                    .as_ref()
                    .map_or_else(|_| settings.caches(), |recipe| recipe.disposable.clone());
                match shared.workspace.save(&worktree, self.record.snapshots + 1, &caches).await {
                    Ok(saved) => news.push(Change::WorkSaved { saved }),
                    Err(error) => {
                        self.store_by(&cause, news).await?;
                        return Err(Halt::Stuck(TeardownStep::SaveWork, error));
                    }
                }
            }
            let mut commands = Vec::new();
            if holds_work && self.recipe.as_ref().is_ok_and(|recipe| !recipe.teardown.is_empty()) {
                self.store_by(&cause, std::mem::take(&mut news)).await?;
                commands = self.run_teardown_commands(&settings).await;
                shared
                    .runtime
                    .end(&self.record.seat(), settings.grace.0)
                    .await
                    .map_err(stuck(TeardownStep::EndProcesses))?;
            }
            news.push(Change::WorktreeRemoving { commands });
        }
        self.store_by(&cause, news).await?;

        let removal = shared
            .workspace
            .remove(permit, &worktree, self.record.saved.as_ref())
            .await
            .map_err(stuck(TeardownStep::RemoveWorktree))?;
        fail::fail_point!("after:remove_worktree");

        let merged_head = self
            .record
            .pulls
            .in_state(PullState::Merged)
            .next_back()
            .map(|tracked| tracked.pull.head.as_str());
        // A branch that stays loses nothing, so a failure here holds nothing up.
        let retired = shared.workspace.retire_branch(permit, &worktree, merged_head).await;
        let branch = retired.unwrap_or_else(|error| BranchFate::Kept(error.message));

        Ok(self
            .store_result(steps::terminated(
                &self.record,
                removal,
                branch,
                now() + settings.keep_for.0,
            ))
            .await?)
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
        let is_there = matches!(
            self.shared.workspace.inspect(&self.record.site).await,
            Presence::Present | Presence::Locked
        );
        let mut job = Job::default();
        job.directory = self.record.site.path.clone();
        job.env = self.folder.variables().unwrap_or_default().of(&self.record, &self.places());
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
                Some(Ok(ran)) => match (ran.exit, one_line(last_lines(&ran.output, 1), 200)) {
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
        self.shared.workspace.purge(&self.shared.worktree(&self.record)).await?;
        let folder = self.folder.clone();
        blocking(move || home::remove(folder.path())).await?;
        self.shared
            .store
            .commit([Draft::session(self.id(), Change::SessionPurged, &self.record.cause)])
            .await
            .map(drop)
    }

    fn progress(&self) -> Teardown {
        if let Phase::Terminating(teardown) = &self.record.phase {
            teardown.clone()
        } else {
            Teardown::default()
        }
    }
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
