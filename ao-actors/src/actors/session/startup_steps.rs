//! The slow steps between a stored spawn or restore and a verified agent, and the wait for its exit.

use ao_core::{
    Change, Error, ErrorCode, Result, Span,
    agent::{COMMAND, Conversation},
    ports::{BranchRequest, Exit, Launch, LaunchPlan, Presence, Probe, Runtime, Worktree},
    rules::{
        backlog::state::owner_of_branch,
        recipe::Prepared,
        record::Phase,
        steps::{self, Step},
    },
    text::last_lines,
};

use super::{commands, standby, stored_session::StoredSession};

/// What the actor knows of a launch, beside the record.
#[derive(Debug, Default)]
pub(super) enum LaunchState {
    /// If the record has a launch, only a probe can tell whether it happened.
    #[default]
    Unknown,
    /// A set-up command, git or a launch of an earlier attempt may still be running.
    MustClear,
    /// This launch is stored, and has yet to be made.
    Pending(Launch),
    Launched,
}

#[derive(Debug)]
pub(super) enum Outcome {
    /// The step is done, and this records it.
    Done(Change),
    Prepared(Box<Prepared>),
    Launched,
    NeverLaunched,
    /// The agent is alive after its settling time.
    Settled,
    Died(Exit, Conversation),
    /// The start cannot go on.
    Failed {
        error: Error,
        is_worktree_missing: bool,
    },
    /// Nothing is known, so the step is tried again.
    Trouble(Error),
    /// The same, and what the step began may still be running.
    CutOff(Error),
}

impl Outcome {
    /// Whether the agent's waiting signals must be read before this is acted on.
    pub(super) fn depends_on_signals(&self) -> bool {
        matches!(self, Self::Settled | Self::Died(..))
    }
}

pub(super) struct StepRunner {
    pub(super) session: StoredSession,
}

impl StepRunner {
    pub(super) async fn run(self, step: Step, launch: LaunchState) -> Outcome {
        if step != Step::Watch {
            // Boxed, so that the watch, which lasts as long as the agent, holds little memory.
            return Box::pin(self.work(step, launch)).await;
        }
        let record = self.session.record();
        match self.session.machine() {
            Ok(machine) => {
                let exit = machine.runtime().wait(&record.seat(), record.launch).await;
                Outcome::Died(exit, Conversation::CannotTell)
            }
            Err(error) => Outcome::Trouble(error),
        }
    }

    async fn work(mut self, step: Step, launch: LaunchState) -> Outcome {
        let is_starting = matches!(self.session.record().phase, Phase::Starting(_));
        let is_work = matches!(step, Step::MakeWorktree | Step::SetUp | Step::Launch);
        let woken = if is_work { self.wake(step).await } else { Ok(()) };
        let has_begun = is_work && woken.is_ok();
        match async {
            woken?;
            self.try_run(step, launch).await
        }
        .await
        {
            Ok(outcome) => outcome,
            Err(error) if error.code == ErrorCode::HostUnreachable && has_begun => {
                Outcome::CutOff(error)
            }
            Err(error) if error.code == ErrorCode::HostUnreachable || !is_starting => {
                Outcome::Trouble(error)
            }
            Err(error) => {
                let is_worktree_missing = self.session.inspect().await == Ok(Presence::Missing);
                Outcome::Failed { error, is_worktree_missing }
            }
        }
    }

    async fn wake(&mut self, step: Step) -> Result<()> {
        if step == Step::MakeWorktree && self.session.record().is_standby {
            standby::prepare(&mut self.session).await?;
        }
        let woken = self.session.machine()?.wake().await;
        let error = woken.clone().err().filter(|error| error.code == ErrorCode::HostUnreachable);
        self.session.update_facts(|facts| facts.unreachable = error);
        woken
    }

    async fn try_run(&self, step: Step, launch: LaunchState) -> Result<Outcome> {
        let (machine, record) = (self.session.machine()?, self.session.record());
        let (runtime, seat) = (machine.runtime(), record.seat());
        match (step, launch) {
            (Step::Clear, _) => self.clear().await,
            (Step::ChooseBase, _) => self.choose_base().await,
            (Step::TakeStandby, _) => {
                standby::take(&self.session, &self.worktree()).await.map(Outcome::Done)
            }
            (Step::MakeWorktree, _) => self.make_worktree().await,
            (Step::SetUp, _) => self.set_up().await,
            (Step::Launch, _) => self.prepare().await,
            (Step::FinishUndo, _) => Ok(Outcome::Done(Change::TerminationUndone)),
            (Step::Verify, LaunchState::Pending(launch)) => {
                runtime.launch(&seat, &launch).await.map(|()| Outcome::Launched)
            }
            (Step::Verify, LaunchState::Launched) => Ok(self.wait_settling_time(runtime).await),
            _ => Ok(self.probe(runtime, Outcome::Launched).await),
        }
    }

    async fn clear(&self) -> Result<Outcome> {
        self.session.save_screen().await;
        self.session.end_processes().await?;
        self.session.read_last_usage().await;
        if matches!(self.session.record().phase, Phase::Stopped { .. }) {
            self.session.machine()?.rest().await?;
        }
        self.session.update_facts(|facts| facts.unreachable = None);
        Ok(Outcome::Done(Change::LaunchCleared))
    }

    async fn choose_base(&self) -> Result<Outcome> {
        let (context, record) = (self.session.context(), self.session.record());
        let mut request = BranchRequest::default();
        // No remote has a branch that is named for this session.
        let is_own = owner_of_branch(&record.site.branch).as_ref() == Some(record.id());
        (request.branch, request.base) = (
            (!is_own).then(|| record.site.branch.clone()),
            Some(steps::base_to_plan(&record.site)),
        );
        (request.env, request.must_fetch) = (context.worktree(record).env, true);
        let origin = match context.workspace.plan(&record.site.repo, &request).await {
            // Its parent may have landed just now, and it then gets another base.
            Err(error) if record.work.stacked_on.is_some() => return Ok(Outcome::Trouble(error)),
            planned => planned?,
        };
        let is_at_forge =
            |id| context.records().other(id).is_some_and(|it| !it.record.pulls.tracked.is_empty());
        if origin.is_stale && record.work.after.iter().any(is_at_forge) {
            let error = Error::new(ErrorCode::WorkspaceFailed, origin.warnings.join("; "));
            return Ok(Outcome::Trouble(error.hint(
                "it needs work that was merged at the forge, and starts once a fetch succeeds",
            )));
        }
        Ok(Outcome::Done(Change::BaseChosen {
            commit: origin.commit,
            owns_branch: !origin.branch_exists,
            warnings: origin.warnings,
        }))
    }

    fn worktree(&self) -> Worktree {
        let (recipe, record) = (self.session.recipe().unwrap_or_default(), self.session.record());
        let mut worktree = self.session.context().worktree(record);
        // An agent reads its files in the folder that it starts in, and in those above.
        let folders = record.site.cwd.as_deref().unwrap_or("".as_ref()).ancestors();
        worktree.local_files.extend(
            folders.flat_map(|it| recipe.profile.local_files.iter().map(|name| it.join(name))),
        );
        worktree
    }

    async fn make_worktree(&self) -> Result<Outcome> {
        let (recipe, record) = (self.session.recipe()?, self.session.record());
        let (id, worktree) = (record.id(), self.worktree());
        let limit = steps::checkout_limit(&self.session.settings_or_default());
        let machine = self.session.machine()?;
        let making = machine.make(&worktree, record.saved.as_ref());
        let warnings = tokio::time::timeout(limit, making).await.map_err(|_| {
            let message = format!("the worktree of {id} was not made within {}", Span(limit));
            Error::new(ErrorCode::WorkspaceFailed, message)
                .hint("look for a git hook or filter that hangs, or raise `setup_timeout`")
        })??;
        Ok(Outcome::Done(Change::WorktreeMade { needs_setup: !recipe.setup.is_empty(), warnings }))
    }

    /// Nothing is ever started in a directory that is not the session's worktree.
    async fn is_missing(&self) -> Result<bool> {
        let repo = &self.session.record().site.repo;
        match self.session.inspect().await? {
            Presence::Foreign(_) if !repo.common_dir.exists() => {
                let message = format!("the repo at {} has gone", repo.checkout.display());
                let hint = format!(
                    "put it back at that path, then run `ao restore {}`",
                    self.session.record().id()
                );
                Err(Error::new(ErrorCode::NotARepo, message).hint(hint))
            }
            Presence::Foreign(what) => Err(Error::new(
                ErrorCode::WorkspaceFailed,
                format!(
                    "{} is not the worktree of {}: {what}",
                    self.session.record().site.path.display(),
                    self.session.record().id()
                ),
            )
            .hint(format!(
                "run `ao kill {0}`, which saves what is there, and then `ao restore {0}`",
                self.session.record().id()
            ))),
            presence => Ok(presence == Presence::Missing),
        }
    }

    async fn set_up(&self) -> Result<Outcome> {
        if self.is_missing().await? {
            return Ok(Outcome::Done(Change::WorktreeMissing));
        }
        commands::set_up(&self.session).await?;
        Ok(Outcome::Done(Change::SetupFinished))
    }

    async fn prepare(&self) -> Result<Outcome> {
        if self.is_missing().await? {
            return Ok(Outcome::Done(Change::WorktreeMissing));
        }
        let (recipe, record) = (self.session.recipe()?, self.session.record());
        let variables = self.session.folder().variables()?;
        let (env, paths) = self.session.environment(variables.clone()).await?;
        let conversation = uuid::Uuid::new_v4().to_string();
        let mut prepared = recipe.prepare(record, env.clone(), &paths, conversation);
        let spawners_path = variables.merged().get("PATH").map(str::to_owned);
        let plan = LaunchPlan {
            site: record.site.clone(),
            profile: recipe.profile.clone(),
            launch: prepared.launch.clone(),
            program: prepared.program.clone(),
            other_path: spawners_path
                .filter(|_| record.harness != COMMAND && !record.site.is_remote()),
            files: std::mem::take(&mut prepared.files),
            users_env: env,
        };
        prepared.launch = self.session.machine()?.prepare(plan).await?;
        Ok(Outcome::Prepared(Box::new(prepared)))
    }

    /// Only an exit fails a start.
    async fn wait_settling_time(&self, runtime: &dyn Runtime) -> Outcome {
        let settle =
            self.session.recipe().map(|recipe| recipe.profile.settle.0).unwrap_or_default();
        let record = self.session.record();
        match tokio::time::timeout(settle, runtime.wait(&record.seat(), record.launch)).await {
            Ok(exit) => self.died_starting(exit).await,
            Err(_) => self.probe(runtime, Outcome::Settled).await,
        }
    }

    async fn probe(&self, runtime: &dyn Runtime, if_alive: Outcome) -> Outcome {
        match runtime.probe(&self.session.record().seat(), self.session.record().launch).await {
            Probe::Alive => if_alive,
            Probe::Dead(exit) => self.died_starting(exit).await,
            Probe::Absent => Outcome::NeverLaunched,
            probe => {
                let why = if let Probe::Unknown(why) = probe { why } else { format!("{probe:?}") };
                let error = Error::new(
                    ErrorCode::RuntimeFailed,
                    format!(
                        "it is not known whether the agent of {} is alive: {why}",
                        self.session.record().id()
                    ),
                );
                Outcome::Trouble(
                    error.hint("nothing was ended, and it is being checked again; see `ao ls`"),
                )
            }
        }
    }

    /// The last lines are saved first here, since whoever waits for the start is shown them.
    async fn died_starting(&self, exit: Exit) -> Outcome {
        let screen = self.session.save_screen().await;
        if screen.is_none() {
            self.session.folder().save_screen("");
        }
        let conversation = screen
            .zip(self.session.recipe().ok())
            .map(|(text, recipe)| recipe.profile.conversation_on(last_lines(&text, 50)));
        Outcome::Died(exit, conversation.unwrap_or(Conversation::NotMissing))
    }
}
