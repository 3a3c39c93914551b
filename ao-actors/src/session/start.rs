//! The steps from a stored spawn or restore to a verified agent, and the watch for its exit.

use std::{path::Path, sync::Arc};

use ao_core::{
    Cause, Change, Error, ErrorCode, NoticeKind, Result, Span,
    ports::{Exit, Job, Launch, Presence, Probe},
    rules::{
        Draft,
        activity::{Activity, Doing},
        recipe::{Places, Prepared, Recipe, commit_dirs},
        record::{Phase, Record, Start},
        steps::{self, Step, Transcript},
    },
    text::{last_lines, one_line},
};

use super::{
    Tending,
    chores::{self, Chore},
    teardown::save_screen,
};
use crate::{
    clock::now,
    config,
    folder::Folder,
    home::{self, Keep},
    programs,
    shared::Shared,
    watch,
};

/// What this actor knows of the start beside the record.
#[derive(Debug, Default)]
pub(super) struct Progress {
    /// Whether an earlier actor's set-up command, git or launch may still be running.
    must_clear: bool,
    /// The launch that is stored and has yet to be made.
    launch: Option<Launch>,
    /// Whether the stored launch is known to have happened.
    is_launched: bool,
}

#[derive(Debug)]
pub(super) enum Outcome {
    /// The step is done, and this records it.
    Done(Change),
    Prepared(Box<Prepared>),
    Launched,
    NeverLaunched,
    Settled,
    Died(Exit, Transcript),
    /// The start cannot go on. The flag says that nothing is at the worktree's path.
    Failed(Error, bool),
    /// Nothing is known, so nothing is done but to try again.
    Trouble(Error),
}

impl Progress {
    pub(super) fn new(record: &Record, is_newborn: bool) -> Self {
        Self {
            must_clear: !is_newborn
                && matches!(record.phase, Phase::Starting(Start { launched: false, .. })),
            ..Self::default()
        }
    }

    /// The git or the set-up command of a step that is cancelled may go on running.
    pub(super) fn abandon(&mut self, step: Option<Step>) {
        self.must_clear |= matches!(step, Some(Step::MakeWorktree | Step::SetUp));
    }

    pub(super) fn adjust(&self, step: Step) -> Step {
        let starts = matches!(step, Step::MakeWorktree | Step::SetUp | Step::Launch | Step::Verify);
        if self.must_clear && starts { Step::Clear } else { step }
    }

    pub(super) fn is_launched(&self) -> bool {
        self.is_launched
    }
}

/// What a step needs, apart from the actor.
struct Work {
    shared: Arc<Shared>,
    record: Arc<Record>,
    folder: Folder,
    recipe: Result<Arc<Recipe>>,
    places: Places,
}

impl Tending {
    pub(super) fn begin(&mut self, step: Step) {
        match step {
            Step::Leave => return self.myself.stop(None),
            Step::Wait(_) | Step::Rest => return,
            _ => {}
        }
        let work = Work {
            shared: self.shared.clone(),
            record: self.record.clone(),
            folder: self.folder.clone(),
            recipe: self.recipe.clone(),
            places: self.places(),
        };
        let (launch, is_launched) = (self.start.launch.take(), self.start.is_launched);
        self.chores.start(Chore::Step, &self.record.cause, async move {
            let outcome = match (step, launch) {
                (Step::Clear, _) => work.clear().await,
                (Step::MakeWorktree, _) => work.make_worktree().await,
                (Step::SetUp, _) => work.set_up().await,
                (Step::Launch, _) => work.prepare().await,
                (Step::FinishUndo, _) => Ok(Outcome::Done(Change::TerminationUndone)),
                (Step::Verify, Some(launch)) => work
                    .shared
                    .runtime
                    .launch(&work.record.seat(), &launch)
                    .await
                    .map(|()| Outcome::Launched),
                (Step::Verify, None) if is_launched => Ok(work.settle().await),
                (Step::Verify, None) => Ok(work.probe(Outcome::Launched).await),
                _ => Ok(Outcome::Died(
                    work.shared.runtime.wait(&work.record.seat(), work.record.launch).await,
                    Transcript::CannotTell,
                )),
            };
            chores::Outcome::Step(match outcome {
                Ok(outcome) => outcome,
                Err(error) if matches!(work.record.phase, Phase::Starting(_)) => Outcome::Failed(
                    error,
                    work.shared.workspace.inspect(&work.record.site).await == Presence::Missing,
                ),
                Err(error) => Outcome::Trouble(error),
            })
        });
    }

    /// An agent that has signalled, or shows a screen that its profile knows, need not settle.
    pub(super) async fn look_for_start(&mut self) {
        let is_up = self.activity.launch == self.record.launch
            && (self.activity.heard || self.activity.doing != Doing::Unknown);
        if is_up && self.start.is_launched {
            let started = self.started().await;
            self.pause_on(started);
        }
    }

    pub(super) async fn conclude_step(&mut self, outcome: Outcome) -> Result<()> {
        match outcome {
            Outcome::Done(change) => {
                self.start.must_clear &= change != Change::LaunchCleared;
                self.store_result(change).await
            }
            Outcome::Prepared(prepared) => self.store_launch(*prepared).await,
            Outcome::Launched => {
                self.start.is_launched = true;
                Ok(())
            }
            Outcome::NeverLaunched => {
                self.start = Progress { must_clear: true, ..Progress::default() };
                Ok(())
            }
            Outcome::Settled => {
                self.hear().await;
                if self.recipe.as_ref().is_ok_and(|recipe| recipe.profile.shows_readiness()) {
                    self.update_activity(|activity| activity.overdue(now()));
                }
                self.started().await
            }
            Outcome::Died(exit, transcript) => self.died(exit, transcript).await,
            Outcome::Failed(error, nothing_made) => {
                let error = self.folder.redact(error);
                self.start = Progress::default();
                let cause = self.record.cause.clone();
                let news = format!("its restart failed: {error}");
                let news = (self.record.restarts > 0).then_some((NoticeKind::Died, news));
                self.store_end(steps::start_failed(&self.record, error, nothing_made), &cause, news)
                    .await
            }
            Outcome::Trouble(error) => Err(error),
        }
    }

    async fn store_launch(
        &mut self,
        Prepared { launch, change, message, .. }: Prepared,
    ) -> Result<()> {
        let prompted = matches!(change, Change::AgentLaunching { prompted: true, .. });
        self.update_activity(|activity| {
            *activity = Activity::launched(launch.number, prompted, now())
        });
        let queued = match message {
            Some((entry, text)) => Some(self.enqueue(entry, text).await?),
            None => None,
        };
        self.store_by(&self.record.cause.clone(), std::iter::once(change).chain(queued)).await?;
        self.start = Progress { launch: Some(launch), ..Progress::default() };
        Ok(())
    }

    async fn started(&mut self) -> Result<()> {
        if matches!(self.record.phase, Phase::Starting(Start { launched: true, .. })) {
            self.store_result(Change::SessionStarted).await?;
        }
        self.start = Progress::default();
        self.read_news().await
    }

    async fn died(&mut self, exit: Exit, transcript: Transcript) -> Result<()> {
        if self.record.reports {
            self.hear().await;
        }
        if matches!(exit, Exit::Code(_)) {
            self.update_activity(Activity::exited);
        }
        let was_running = self.is_running();
        let draft = steps::died(&self.record, exit.clone(), transcript, self.is_mid_turn());
        let cause = draft.cause.clone();
        self.start = Progress::default();
        super::note_restart_budget(&self.shared, &self.record);
        // Whoever ordered a start is told how it went, unless that was the restart policy.
        let is_news = was_running || self.record.restarts > 0 || self.record.spawned_by.is_some();
        let kind = if exit == Exit::Code(0) { NoticeKind::Finished } else { NoticeKind::Died };
        self.store_end(vec![draft], &cause, is_news.then(|| (kind, format!("the agent {exit}"))))
            .await
    }

    /// Stores the events that end an agent or its start, and announces `news` if they do end it.
    async fn store_end(
        &mut self,
        drafts: Vec<Draft>,
        cause: &Cause,
        news: Option<(NoticeKind, String)>,
    ) -> Result<()> {
        let mut after = (*self.record).clone();
        drafts.iter().for_each(|draft| after.apply(&draft.clone().number(0, now())));
        let Some((kind, mut news)) = news.filter(|_| !after.phase.is_live()) else {
            return self.store(drafts).await;
        };
        if self.shared.records().is_restarting(&after) {
            // The orchestrator is not told, since its own restore would renew the budget.
            news += ", and will be restarted";
        } else {
            self.leave_news(kind, cause, &news);
        }
        if matches!(after.phase, Phase::Exited { .. }) {
            self.update_activity(|activity| activity.unseen = true);
        }
        self.store(drafts).await?;
        self.publish(kind, cause, &news);
        Ok(())
    }
}

impl Work {
    async fn clear(&self) -> Result<Outcome> {
        save_screen(&self.shared, &self.record).await;
        let grace = self.shared.settings_or_default(self.record.id().project()).grace.0;
        self.shared.runtime.end(&self.record.seat(), grace).await?;
        Ok(Outcome::Done(Change::LaunchCleared))
    }

    async fn make_worktree(&self) -> Result<Outcome> {
        let needs_setup = !self.recipe.clone()?.setup.is_empty();
        let (id, worktree) = (self.record.id(), self.shared.worktree(&self.record));
        let limit = steps::checkout_limit(&self.shared.settings_or_default(id.project()));
        let making = self.shared.workspace.make(&worktree, self.record.saved.as_ref());
        tokio::time::timeout(limit, making).await.map_err(|_| {
            let message = format!("the worktree of {id} was not made within {}", Span(limit));
            Error::new(ErrorCode::WorkspaceFailed, message)
                .hint("look for a git hook or filter that hangs, or raise `setup_timeout`")
        })??;
        Ok(Outcome::Done(Change::WorktreeMade { needs_setup }))
    }

    /// Nothing is ever started in a directory that is not the session's worktree.
    async fn is_missing(&self) -> Result<bool> {
        let repo = &self.record.site.repo;
        match self.shared.workspace.inspect(&self.record.site).await {
            Presence::Foreign(_) if !repo.common_dir.exists() => {
                let message = format!("the repo at {} has gone", repo.checkout.display());
                let hint =
                    format!("put it back at that path, then run `ao restore {}`", self.record.id());
                Err(Error::new(ErrorCode::NotARepo, message).hint(hint))
            }
            Presence::Foreign(what) => Err(Error::new(
                ErrorCode::WorkspaceFailed,
                format!(
                    "{} is not the worktree of {}: {what}",
                    self.record.site.path.display(),
                    self.record.id()
                ),
            )
            .hint(format!(
                "run `ao kill {0}`, which saves what is there, and then `ao restore {0}`",
                self.record.id()
            ))),
            presence => Ok(presence == Presence::Missing),
        }
    }

    async fn set_up(&self) -> Result<Outcome> {
        if self.is_missing().await? {
            return Ok(Outcome::Done(Change::WorktreeMissing));
        }
        let mut job = Job::default();
        (job.directory, job.env) = (
            self.record.site.path.clone(),
            self.folder.variables()?.of(&self.record, &self.places),
        );
        let limit = self.shared.settings_or_default(self.record.id().project()).setup_timeout;
        job.time_limit = Some(limit.0);
        for command in &self.recipe.clone()?.setup {
            job.script.clone_from(command);
            let result = self.shared.runtime.run(&self.record.seat(), &job).await?;
            let (failure, hint) = match result.exit {
                Some(Exit::Code(0)) => continue,
                Some(exit) => (exit.to_string(), "mend the command, or `setup` in the settings"),
                None => (
                    format!("did not finish within setup_timeout ({limit})"),
                    "mend the command, or raise `setup_timeout`",
                ),
            };
            // The output may hold secrets, so it goes where the scrollback does, and expires with it.
            self.folder.save_screen(&result.output);
            let (command, id) = (one_line(command, 200), self.record.id());
            let message = format!("the set-up command `{command}` of {id} {failure}");
            return Err(
                Error::new(ErrorCode::SetupFailed, message).hint(format!("{hint}, and try again"))
            );
        }
        Ok(Outcome::Done(Change::SetupFinished))
    }

    async fn prepare(&self) -> Result<Outcome> {
        if self.is_missing().await? {
            return Ok(Outcome::Done(Change::WorktreeMissing));
        }
        let (recipe, folder) = (self.recipe.clone()?, self.folder.clone());
        let env = folder.variables()?.of(&self.record, &self.places);
        let mut places = self.places.clone();
        places
            .commit_dirs
            .extend(commit_dirs(&self.record.site).into_iter().filter(|dir| dir.is_dir()));
        let conversation = uuid::Uuid::new_v4().to_string();
        let mut prepared = recipe.prepare(&self.record, env.clone(), &places, conversation);
        let read = |path: &Path| String::from_utf8(config::read(path).ok()?).ok();
        recipe.profile.merge.apply(&mut prepared.launch, &env, &self.record.site, read)?;
        let Launch { number, env, directory, .. } = &prepared.launch;
        programs::require(&prepared.program, &recipe.profile, env, directory)?;
        folder.save_signal_script(
            *number,
            &watch::signal_script(self.shared.home(), self.record.id(), *number),
        )?;
        home::make_folder(&folder.state())?;
        for (name, content) in &prepared.files {
            home::write(&folder.state().join(name), content.as_bytes(), Keep::Cached)?;
        }
        Ok(Outcome::Prepared(Box::new(prepared)))
    }

    /// Only an exit fails a start.
    async fn settle(&self) -> Outcome {
        let settle = self.recipe.as_ref().map(|recipe| recipe.profile.settle.0).unwrap_or_default();
        match tokio::time::timeout(
            settle,
            self.shared.runtime.wait(&self.record.seat(), self.record.launch),
        )
        .await
        {
            Ok(exit) => self.died_starting(exit).await,
            Err(_) => self.probe(Outcome::Settled).await,
        }
    }

    async fn probe(&self, if_alive: Outcome) -> Outcome {
        match self.shared.runtime.probe(&self.record.seat(), self.record.launch).await {
            Probe::Alive => if_alive,
            Probe::Dead(exit) => self.died_starting(exit).await,
            Probe::Absent => Outcome::NeverLaunched,
            probe => {
                let why = if let Probe::Unknown(why) = probe { why } else { format!("{probe:?}") };
                let error = Error::new(
                    ErrorCode::RuntimeFailed,
                    format!(
                        "it is not known whether the agent of {} is alive: {why}",
                        self.record.id()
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
        let screen = save_screen(&self.shared, &self.record).await;
        if screen.is_none() {
            self.folder.save_screen("");
        }
        let transcript = screen
            .zip(self.recipe.clone().ok())
            .map(|(text, recipe)| recipe.profile.transcript(last_lines(&text, 50)));
        Outcome::Died(exit, transcript.unwrap_or(Transcript::NotMissing))
    }
}
