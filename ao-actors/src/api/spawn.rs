//! A spawn of one task or many, up to the point where the sessions are stored.

use std::path::{Path, PathBuf};

use ao_core::{
    Backlog, BacklogEntry, Cause, Error, ErrorCode, NewSession, Result, SessionId, Task,
    ports::{Issue, Marker},
    rules::{
        project::{ProjectRecord, choose_id},
        recipe::SpawnPlan,
    },
};
use futures_util::{StreamExt, stream};

use super::{
    Project, Session, Supervisor,
    checked_spawn::{CheckedBacklog, CheckedTask, Link},
    handle::{ContextHandle, run_detached},
    pulls, spawn_checks, standby,
};
use crate::{
    clock::now,
    context::Context,
    files::{blocking, disk},
    mailbox::ProjectRequest,
    standbys::Claim,
    watchers,
};

/// How many sessions' folders are written at once, so that they share the disk's syncs.
const FOLDERS_AT_ONCE: usize = 16;

impl Supervisor {
    /// [`Project::spawn`] in the repo that holds `path`, which becomes a project if it is none and
    /// the task is sound.
    pub async fn spawn_in(
        &self,
        path: impl AsRef<Path>,
        task: Task,
        cause: Cause,
    ) -> Result<Session> {
        let session = self.begin_spawn_in(path, task, cause).await?;
        session.started().await?;
        Ok(session)
    }

    /// The same for [`Project::begin_spawn`].
    pub async fn begin_spawn_in(
        &self,
        path: impl AsRef<Path>,
        task: Task,
        cause: Cause,
    ) -> Result<Session> {
        let entries = self.spawn_all_in(path, task.into(), cause).await?;
        only_session(&self.context, entries)
    }

    /// The same for [`Project::spawn_all`].
    pub async fn spawn_all_in(
        &self,
        path: impl AsRef<Path>,
        backlog: Backlog,
        cause: Cause,
    ) -> Result<Vec<BacklogEntry>> {
        run_detached(in_repo(self.clone(), path.as_ref().to_owned(), backlog, cause)).await
    }
}

impl Project {
    /// Gives the task a worktree and an agent, and returns once that agent is verified to be up.
    ///
    /// It also returns for a command that finished at once with status 0, and for a session that
    /// waits for others or under `max_running`. [`Session::info`] tells which.
    ///
    /// # Errors
    ///
    /// What can be checked is checked before anything is made. A spawn whose checkout or set-up
    /// fails is torn down. An agent that exits as it starts leaves its session `exited`. The error's
    /// `detail` has the last lines of either.
    pub async fn spawn(&self, task: Task, cause: Cause) -> Result<Session> {
        let session = self.begin_spawn(task, cause).await?;
        session.started().await?;
        Ok(session)
    }

    /// Returns as soon as the session is named and stored. [`Session::started`] waits for the rest.
    pub async fn begin_spawn(&self, task: Task, cause: Cause) -> Result<Session> {
        only_session(&self.context, self.spawn_all(task.into(), cause).await?)
    }

    /// Checks every task, and then stores them all in one write. It returns an entry for each, in
    /// their order, without waiting for any to start.
    ///
    /// # Errors
    ///
    /// If any task is unsound, such as by a cycle or an unknown name, nothing is spawned.
    pub async fn spawn_all(&self, backlog: Backlog, cause: Cause) -> Result<Vec<BacklogEntry>> {
        let this = self.clone();
        run_detached(async move {
            let project = this.context.records().project(this.id.as_str())?;
            let checked = spawn_checks::check(&this.context, &project, backlog, &cause).await?;
            store(&this.context, &project, checked, cause).await
        })
        .await
    }
}

fn only_session(context: &ContextHandle, mut entries: Vec<BacklogEntry>) -> Result<Session> {
    let id = entries.pop().and_then(|entry| entry.session_id);
    let id = id.ok_or_else(|| Error::new(ErrorCode::Internal, "a spawn made no session"))?;
    Ok(Session { context: context.clone(), id })
}

async fn in_repo(
    supervisor: Supervisor,
    path: PathBuf,
    mut backlog: Backlog,
    cause: Cause,
) -> Result<Vec<BacklogEntry>> {
    backlog.check()?;
    let template = backlog.labelled.iter_mut().map(|(_, task)| task);
    backlog
        .tasks
        .iter_mut()
        .chain(template)
        .for_each(|task| _ = task.from.get_or_insert_with(|| path.clone()));
    let (repo, records) = (supervisor.open(&path).await?, supervisor.records());
    // A spawn that runs beside this one may register the repo first, at any point.
    if let Ok(id) = choose_id(&records.project_records(), &repo, None) {
        let project = ProjectRecord::new(id, repo.clone(), now());
        let checked =
            match spawn_checks::check(&supervisor.context, &project, backlog.clone(), &cause).await
            {
                Ok(checked) if backlog.is_dry_run => return Ok(checked.entries),
                // Approval is given to a project, so a repo that needs it must become one.
                Err(error) if error.code != ErrorCode::NotTrusted => return Err(error),
                checked => checked.ok(),
            };
        match (supervisor.register(repo.clone(), None, cause.clone()).await, checked) {
            (Ok(new), Some(checked)) if new.id == project.id => {
                return store(
                    &supervisor.context,
                    &records.project(new.id.as_str())?,
                    checked,
                    cause,
                )
                .await;
            }
            (Err(error), _) if error.code != ErrorCode::PathAlreadyRegistered => return Err(error),
            _ => {}
        }
    }
    let id = records.project_of(&repo).map(|project| project.id.to_string()).unwrap_or_default();
    supervisor.project(&id)?.spawn_all(backlog, cause).await
}

async fn store(
    context: &Context,
    project: &ProjectRecord,
    mut checked: CheckedBacklog,
    cause: Cause,
) -> Result<Vec<BacklogEntry>> {
    if checked.is_dry_run || checked.new.is_empty() {
        return Ok(checked.entries);
    }
    let standbys =
        context.records().with_standbys(|it| it.is_standby && it.site.repo == project.repo);
    let (mut number, mut ids, mut claims) = (project.last_number, Vec::new(), Vec::new());
    for (earlier, task) in checked.new.iter_mut().enumerate() {
        let claim = standby::claim_for(context, &standbys, task, earlier, &cause);
        let id = match &claim {
            Some(claim) => claim.record.id().clone(),
            None => context.workspace.claim(&project.repo, &project.id, number + 1).await?,
        };
        (number, checked.entries[task.place].session_id) =
            (number.max(id.number()), Some(id.clone()));
        ids.push(id);
        claims.push(claim);
    }
    let mut sessions = new_sessions(context, project, &checked, &ids);
    for (new, claim) in sessions.iter_mut().zip(&claims) {
        if let Some(Claim { record, .. }) = claim {
            (new.marker, new.port_base) = (record.marker.clone(), record.port_base);
            new.standby_branch = Some(record.site.branch.clone());
        }
    }
    let stored = match write_folders(context, &checked.new, &ids).await {
        Ok(()) => {
            context
                .ask_project(&project.id, cause.clone(), |reply| {
                    ProjectRequest::Spawn(sessions, reply)
                })
                .await
        }
        Err(error) => Err(error),
    };
    if stored.is_err() {
        // An actor that failed may have stored the sessions first, and the spawn then goes on.
        context.store.flush().await;
    }
    ids.iter().for_each(|id| clean_up(context, id));
    if let Err(error) = stored
        && !context.records().record(&ids[0]).is_ok_and(|it| !it.is_standby)
    {
        ids.iter().for_each(|id| context.standbys.update(id, |it| it.is_spoiled = true));
        return Err(error);
    }
    drop(claims);

    let has_waiting = checked.new.iter().any(|task| task.is_queued);
    for (task, id) in checked.new.into_iter().zip(&ids) {
        pulls::report_origin(context, id, task.issue, task.pull, cause.clone()).await?;
    }
    if has_waiting {
        watchers::admit(context).await;
    }
    // So that `status` can say at once whether a project's first session is watched.
    if context.records().active_in(&project.id).len() == ids.len() {
        context.poll_soon.notify_one();
    }
    Ok(checked.entries)
}

/// `ids` are those of the new tasks, in their order.
fn new_sessions(
    context: &Context,
    project: &ProjectRecord,
    checked: &CheckedBacklog,
    ids: &[SessionId],
) -> Vec<NewSession> {
    let id_of = |link: &Link| match link {
        Link::Session(id) => Some(id.clone()),
        Link::Task(place) => checked.entries[*place].session_id.clone(),
    };
    let describe = |(it, id): (&CheckedTask, &SessionId)| {
        let plan = SpawnPlan {
            task: &it.task,
            harness: &it.harness,
            recipe: &it.recipe,
            repo: project.repo.clone(),
            origin: it.origin.clone(),
            issue: it.issue.as_ref().map(Issue::without_text),
        };
        let marker = Marker::new(uuid::Uuid::new_v4().simple().to_string());
        let path = context.new_worktree(id, it.is_sandboxed, it.host.as_ref());
        let mut new = plan.into_session(id.clone(), path, marker);
        (new.site.sandboxed, new.site.host) =
            (it.is_sandboxed, it.host.as_ref().map(|it| it.name.clone()));
        new.needs_host = it.task.host.is_some() && it.host.is_none();
        (new.after, new.stacked_on) =
            (it.after.iter().filter_map(id_of).collect(), it.parent.as_ref().and_then(id_of));
        (new.queued, new.task_key) = (it.is_queued, it.key.clone());
        if checked.are_attempts {
            new.attempts = ids.iter().filter(|other| *other != id).cloned().collect();
        }
        new
    };
    let mut sessions: Vec<_> = checked.new.iter().zip(ids).map(describe).collect();
    // A parent among these has only now got the name of its branch.
    for child in 0..sessions.len() {
        if let Some(parent) =
            sessions[child].stacked_on.as_ref().and_then(|id| ids.iter().position(|it| it == id))
        {
            sessions[child].site.base = sessions[parent].site.branch.clone();
        }
    }
    sessions
}

async fn write_folders(context: &Context, tasks: &[CheckedTask], ids: &[SessionId]) -> Result<()> {
    let write = |place: usize| async move {
        let (id, recipe, variables) =
            (&ids[place], tasks[place].recipe.clone(), tasks[place].variables.clone());
        disk::make_folder(&context.home().spawning().join(id.as_str()))?;
        let (first, second) = (context.home().session(id), context.home().session(id));
        let saved = tokio::join!(
            blocking(move || first.save_recipe(&recipe)),
            blocking(move || second.save_variables(&variables))
        );
        saved.0.and(saved.1)
    };
    let writes: Vec<_> = (0..ids.len()).map(write).collect();
    let results: Vec<Result<()>> =
        stream::iter(writes).buffer_unordered(FOLDERS_AT_ONCE).collect().await;
    results.into_iter().collect()
}

/// Removes the folder of a spawn that was never stored, because it holds the spawner's environment.
fn clean_up(context: &Context, id: &SessionId) {
    let (home, record) = (context.home(), context.records().record(id));
    if record.is_err_and(|error| error.code == ErrorCode::SessionNotFound) {
        let _ = disk::remove(home.session(id).path());
    }
    let _ = disk::remove(&home.spawning().join(id.as_str()));
}

/// The same for the spawns that a crash cut off. It is skipped while the journal is
/// damaged, because the damaged line may be the one that stored the session.
pub(super) fn clean_up_all(context: &Context) {
    if context.records().damaged_lines().is_empty() {
        let marks = std::fs::read_dir(context.home().spawning()).into_iter().flatten().flatten();
        let ids = marks.filter_map(|mark| mark.file_name().to_str()?.parse().ok());
        ids.for_each(|id| clean_up(context, &id));
    }
}
