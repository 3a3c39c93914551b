//! Takes orders to a local base, one step at a time: find the base, build, check, move.

use std::time::Duration;

use ao_core::{
    Change, ErrorCode, Goal, Result, SessionId,
    ports::{BaseTip, Candidate, LeftOut},
    rules::landing::{
        batches::{Plan, Search},
        failures::{self, FailedCommand},
        state::Stage,
    },
    rules::record::Record,
};

use super::{
    orders::{Entry, Orders},
    queue_folder::{QueueFolder, Run},
    steps::{Batch, Move},
};
use crate::{actors::background_task::BackgroundTask, files::blocking};

/// How long a move may go on once the supervisor is shutting down.
const TIME_TO_FINISH: Duration = Duration::from_secs(5);

/// The result of a step.
pub(super) enum Finished {
    FoundBase(Result<BaseTip>),
    Built(Result<Candidate>),
    Checked { commit: String, run: Result<Run> },
    Moved { commit: String, result: Result<Move> },
}

pub(super) struct LocalLandings {
    orders: Orders,
    folder: Option<QueueFolder>,
    /// Whether processes of the queue's may be running that no step is going to end.
    must_end_processes: bool,
    task: BackgroundTask<Finished>,
    /// What the task works on.
    batch: Option<Batch>,
    search: Search,
    /// The latest failed runs with some work merged in, and with none.
    failure: Run,
    base_failure: Run,
    /// The sessions whose work has run in the queue's sandbox and has not landed, if that is known.
    /// What it has left there could pass or fail another's check.
    in_sandbox: Option<Vec<SessionId>>,
}

impl LocalLandings {
    pub(super) fn new(orders: Orders, task: BackgroundTask<Finished>) -> Self {
        let (search, failure, base_failure) = Default::default();
        Self {
            orders,
            folder: None,
            must_end_processes: true,
            task,
            batch: None,
            search,
            failure,
            base_failure,
            in_sandbox: None,
        }
    }

    pub(super) async fn reconcile(&mut self) -> Result<()> {
        if self.folder.is_none() {
            self.folder = QueueFolder::find(&self.orders.context, &self.orders.project)?;
        }
        let pending = self.pending();
        let is_wanted = |old: &Entry| {
            let now = pending.iter().find(|new| new.pending.seq == old.pending.seq);
            now.is_some_and(|it| {
                it.pending.is_ready() || matches!(it.pending.stage, Stage::Moving { .. })
            })
        };
        if self.batch.as_ref().is_some_and(|batch| !batch.entries.iter().all(is_wanted)) {
            self.cancel().await?;
        }
        if let Some((finished, batch)) =
            self.task.take_result().await.and_then(|it| Some((it, self.batch.take()?)))
        {
            self.conclude(batch, finished).await?;
        }
        self.end_stray_processes().await?;
        self.remove_if_unused().await?;

        let pending = self.pending();
        let withdrawn = pending.iter().filter_map(|entry| {
            Some((entry, failures::withdrawn(&entry.record, entry.pending.withdrawn_by()?)))
        });
        self.orders.store(withdrawn.collect::<Vec<_>>()).await?;
        self.orders.refuse_stranded(&pending).await?;
        if self.task.is_running() { Ok(()) } else { self.begin().await }
    }

    fn pending(&self) -> Vec<Entry> {
        self.orders
            .pending()
            .into_iter()
            .filter(|entry| entry.pending.order.pull.is_none())
            .collect()
    }

    /// Starts on the oldest order, if there is one. A move that has been stored comes first.
    async fn begin(&mut self) -> Result<()> {
        let mut entries = self.pending();
        let moving = entries.iter().find(|entry| entry.pending.stage != Stage::Waiting);
        let Some(first) = moving.or(entries.iter().find(|entry| entry.is_ready())).cloned() else {
            // What was learnt may rest on a tool or a service that is mended before the next order.
            (self.search, self.failure, self.base_failure) = Default::default();
            self.orders.show_step(&[], "");
            return Ok(());
        };
        let (context, project) = (self.orders.context.clone(), self.orders.project.clone());
        let folder = match self.folder.clone() {
            Some(folder) => folder,
            None => self.folder.insert(QueueFolder::create(&context, &project).await?).clone(),
        };
        let mut batch = Batch {
            orders: self.orders.clone(),
            folder: folder.for_sandboxed(first.record.site.sandboxed),
            entries: vec![first.clone()],
            is_base_alone: false,
            base: first.record.site.base.clone(),
            tip: BaseTip::default(),
            settings: context.settings_or_default(&project),
            checks: Vec::new(),
        };
        if let Stage::Moving { from, to: commit } = first.pending.stage.clone() {
            entries.retain(|entry| entry.pending.stage == first.pending.stage);
            batch.entries = entries;
            self.start(batch, async move |batch| Finished::Moved {
                result: batch.move_base(&from, &commit).await,
                commit,
            });
        } else {
            self.start(batch, async |batch| Finished::FoundBase(batch.find_base().await));
        }
        Ok(())
    }

    fn start<F: Future<Output = Finished> + Send + 'static>(
        &mut self,
        batch: Batch,
        step: impl FnOnce(Batch) -> F,
    ) {
        let Some(first) = batch.entries.first().cloned() else { return };
        batch.folder.act_as(first.id());
        self.task.start(&first.pending.cause, step(self.batch.insert(batch).clone()));
    }

    async fn conclude(&mut self, batch: Batch, finished: Finished) -> Result<()> {
        match finished {
            Finished::FoundBase(Ok(tip)) => self.plan(Batch { tip, ..batch }).await,
            Finished::Built(Ok(candidate)) => self.after_build(batch, candidate).await,
            Finished::Checked { commit, run: Ok(run) } => {
                self.after_check(&batch, &commit, run).await
            }
            Finished::Moved { commit, result } => self.after_move(&batch, commit, result?).await,
            Finished::FoundBase(Err(error))
            | Finished::Built(Err(error))
            | Finished::Checked { run: Err(error), .. } => {
                self.must_end_processes = true;
                let ended = self.end_stray_processes().await;
                self.orders.obstruct(&batch.entries, &error).await.and(ended)
            }
        }
    }

    /// `batch` holds the oldest order. This chooses those that are tried next, with it or before it.
    async fn plan(&mut self, mut batch: Batch) -> Result<()> {
        let (context, project) = (&self.orders.context, &self.orders.project);
        let mut ready = self.pending();
        // Work is checked in a sandbox or outside, so a batch holds one kind.
        let is_sandboxed = batch.entries.iter().any(|entry| entry.record.site.sandboxed);
        ready.retain(|entry| {
            let site = &entry.record.site;
            entry.is_ready() && site.base == batch.base && site.sandboxed == is_sandboxed
        });
        if ready.is_empty() {
            return Ok(());
        }
        let loaded = context.settings(project);
        let checks_for = |entry: &Entry| match (&loaded, entry.pending.order.goal) {
            (_, Goal::LandUnchecked) => Ok(&[][..]),
            (loaded, goal) => loaded.as_ref().map_err(Clone::clone)?.checks_for(project, goal),
        };
        if let Some((entry, error)) =
            ready.iter().find_map(|entry| Some((entry, checks_for(entry).err()?)))
        {
            return self.orders.obstruct(std::slice::from_ref(entry), &error).await;
        }
        batch.settings = loaded.as_ref().map_or(batch.settings, |it| it.settings.clone());

        let goals: Vec<_> =
            ready.iter().map(|entry| (entry.pending.seq, entry.pending.order.goal)).collect();
        let among = |numbers: &[u64]| -> Vec<Entry> {
            ready.iter().filter(|entry| numbers.contains(&entry.pending.seq)).cloned().collect()
        };
        match self.search.next(&batch.tip.start, &batch.settings.check, &goals) {
            Plan::Blame(number) => {
                self.fail(&among(&[number]), &self.failure, failures::check_failed).await
            }
            Plan::BaseIsRed(numbers) => {
                self.fail(&among(&numbers), &self.base_failure, failures::base_is_red).await
            }
            Plan::Try(numbers) => {
                batch.is_base_alone = numbers.is_empty();
                batch.entries =
                    among(if batch.is_base_alone { self.search.suspects() } else { &numbers });
                batch.checks = batch.entries.first().map_or(Ok(&[][..]), checks_for)?.to_vec();
                let tried: Vec<_> = batch.merged_in().iter().map(|it| it.id().clone()).collect();
                let is_clean = self
                    .in_sandbox
                    .as_ref()
                    .is_some_and(|ran| ran.iter().all(|id| tried.contains(id)));
                let must_clear = is_sandboxed && !batch.checks.is_empty() && !is_clean;
                if must_clear {
                    self.in_sandbox = None;
                }
                self.start(batch, async move |batch| {
                    Finished::Built(batch.build(must_clear).await)
                });
                Ok(())
            }
        }
    }

    async fn after_build(&mut self, mut batch: Batch, candidate: Candidate) -> Result<()> {
        if !batch.is_base_alone {
            for (entry, why) in
                std::mem::take(&mut batch.entries).into_iter().zip(&candidate.left_out)
            {
                match why {
                    None => batch.entries.push(entry),
                    // An earlier head may be the reason, and may never land. So this one waits.
                    Some(_) if !batch.entries.is_empty() => {}
                    Some(why) => {
                        let log = if let LeftOut::Refused(output) = why { output } else { "" };
                        self.save_log(std::slice::from_ref(&entry), log).await;
                        self.orders
                            .store([(&entry, failures::left_out(&entry.record, why))])
                            .await?;
                    }
                }
            }
        }
        if batch.checks.is_empty() {
            return self.accept(&batch, &candidate.commit, "").await;
        }
        if batch.entries.iter().any(|entry| entry.record.site.sandboxed) {
            self.in_sandbox
                .get_or_insert_default()
                .extend(batch.merged_in().iter().map(|it| it.id().clone()));
        }
        self.start(batch, async move |batch| Finished::Checked {
            run: batch.check(&candidate).await,
            commit: candidate.commit,
        });
        Ok(())
    }

    async fn after_check(&mut self, batch: &Batch, commit: &str, run: Run) -> Result<()> {
        let is_landing = batch.entries.iter().all(|entry| entry.pending.order.goal == Goal::Land);
        match (&run.failed, batch.is_base_alone) {
            (None, true) => self.search.base_passed(),
            (None, false) => {
                if is_landing {
                    self.search.passed(&batch.numbers(), commit);
                }
                return self.accept(batch, commit, &run.log).await;
            }
            (Some(_), is_base_alone) => {
                self.search.failed(&batch.numbers());
                *(if is_base_alone { &mut self.base_failure } else { &mut self.failure }) = run;
            }
        }
        Ok(())
    }

    /// Stores that the batch has passed at `commit`. For a landing, that is the intent to move the base.
    async fn accept(&self, batch: &Batch, commit: &str, log: &str) -> Result<()> {
        let is_check = batch.entries.iter().any(|entry| entry.pending.order.goal == Goal::Check);
        self.save_log(&batch.entries, if is_check { log } else { "" }).await;
        let change = match is_check {
            true => Change::CheckPassed { commit: commit.to_owned() },
            false => Change::BaseMoving { from: batch.tip.local.clone(), to: commit.to_owned() },
        };
        self.orders.store(batch.entries.iter().map(|entry| (entry, change.clone()))).await
    }

    async fn after_move(&mut self, batch: &Batch, commit: String, result: Move) -> Result<()> {
        let change = match result {
            Move::Done => {
                let has_landed =
                    |id: &SessionId| batch.entries.iter().any(|entry| entry.id() == id);
                self.in_sandbox.iter_mut().for_each(|ran| ran.retain(|id| !has_landed(id)));
                Change::MergeMade { target: batch.base.clone(), commit }
            }
            Move::Outdated => Change::BaseOutdated,
            // The person's edits may be in the way of only some of them.
            Move::Refused(error)
                if error.code == ErrorCode::UncommittedWork && batch.entries.len() > 1 =>
            {
                self.search.split(&batch.numbers());
                Change::BaseOutdated
            }
            Move::Refused(error) => return self.orders.obstruct(&batch.entries, &error).await,
        };
        self.orders.store(batch.entries.iter().map(|entry| (entry, change.clone()))).await
    }

    async fn fail(
        &self,
        entries: &[Entry],
        run: &Run,
        words: fn(&Record, &FailedCommand) -> Change,
    ) -> Result<()> {
        self.save_log(entries, &run.log).await;
        let failed = run.failed.clone().unwrap_or_default();
        self.orders.store(entries.iter().map(|entry| (entry, words(&entry.record, &failed)))).await
    }

    /// A log may hold secrets, so it goes to each session's folder, and expires with its scrollback.
    async fn save_log(&self, entries: &[Entry], log: &str) {
        let home = self.orders.context.home();
        let (folders, log): (Vec<_>, _) =
            (entries.iter().map(|it| home.session(it.id())).collect(), log.to_owned());
        blocking(move || folders.iter().for_each(|folder| folder.save_check_log(&log))).await;
    }

    /// Removes the folder of a project that has been removed, or whose id has gone to another repo.
    pub(super) async fn remove_if_unused(&mut self) -> Result<()> {
        let (context, id) = (&self.orders.context, &self.orders.project);
        let Some(folder) = self
            .folder
            .clone()
            .map_or_else(|| QueueFolder::find(context, id), |it| Ok(Some(it)))?
        else {
            return Ok(());
        };
        if !context
            .records()
            .project(id.as_str())
            .is_ok_and(|project| project.repo == *folder.repo())
        {
            folder.remove().await?;
            self.folder = None;
        }
        Ok(())
    }

    async fn cancel(&mut self) -> Result<()> {
        self.task.cancel().await;
        self.must_end_processes |= self.batch.take().is_some();
        self.end_stray_processes().await
    }

    async fn end_stray_processes(&mut self) -> Result<()> {
        if let Some(folder) = self.folder.as_ref().filter(|_| self.must_end_processes) {
            folder.end_processes().await?;
        }
        self.must_end_processes = false;
        Ok(())
    }

    /// The orders stay, for the next actor.
    pub(super) async fn stop(&mut self) {
        let is_moving =
            |batch: &Batch| batch.entries.iter().any(|it| it.pending.stage != Stage::Waiting);
        let mut result = Ok(());
        if let Some(batch) = self.batch.clone().filter(is_moving)
            && let Ok(Some(finished)) = tokio::time::timeout(TIME_TO_FINISH, self.task.join()).await
        {
            result = self.conclude(batch, finished).await;
        }
        if let Err(error) = self.cancel().await.and(result) {
            tracing::warn!("the landing queue of {}: {error}", self.orders.project);
        }
    }
}
