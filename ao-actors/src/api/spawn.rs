//! A spawn, up to the point where the session is stored: all that can be checked comes first.

use std::path::{Path, PathBuf};

use ao_core::{
    Cause, Error, ErrorCode, Kind, ProjectId, Result, SessionId, Task,
    agent::{COMMAND, Profile},
    ports::{BranchRequest, Issue, Marker, Origin, PullRequest},
    rules::{
        NewEvent, briefing, guard,
        project::{Claims, ProjectRecord, choose_id},
        recipe::{Recipe, SpawnPlan, Variables},
    },
    text::short_commit,
};

use super::{Project, Session, Supervisor, Unapproved, handle::run_detached, pulls};
use crate::{
    clock::now,
    context::Context,
    files::{blocking, disk, programs},
    mailbox::ProjectRequest,
    watchers,
};

/// A task that has passed every check.
struct Checked {
    task: Task,
    harness: String,
    recipe: Recipe,
    variables: Variables,
    origin: Origin,
    issue: Option<Issue>,
    pull: Option<PullRequest>,
    is_limited: bool,
}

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
        run_detached(in_repo(self.clone(), path.as_ref().to_owned(), task, cause)).await
    }
}

impl Project {
    /// Gives the task a worktree and an agent, and returns once that agent is verified to be up.
    ///
    /// It also returns for a command that finished at once with status 0, and for a session that
    /// waits under `max_running`. [`Session::info`] tells which.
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
        run_detached(in_project(self.clone(), task, cause)).await
    }
}

async fn in_repo(
    supervisor: Supervisor,
    path: PathBuf,
    task: Task,
    cause: Cause,
) -> Result<Session> {
    task.check()?;
    let (repo, records) = (supervisor.open(&path).await?, supervisor.records());
    // A spawn that runs beside this one may register the repo first, at any point.
    if let Ok(id) = choose_id(&records.project_records(), &repo, None) {
        // Approval is given to a project, so a repo that needs it must become one.
        match check(&supervisor.context, &ProjectRecord::new(id, repo.clone(), now()), task.clone())
            .await
        {
            Err(error) if error.code != ErrorCode::NotTrusted => return Err(error),
            _ => {}
        }
        match supervisor.register(repo.clone(), None, cause.clone()).await {
            Err(error) if error.code != ErrorCode::PathAlreadyRegistered => return Err(error),
            _ => {}
        }
    }
    let id = records.project_of(&repo).map(|project| project.id.to_string()).unwrap_or_default();
    in_project(supervisor.project(&id)?, task, cause).await
}

/// An agent's spawn starts from what that agent has, and cannot loosen the permission mode.
async fn as_spawned_by_agent(
    context: &Context,
    project: &ProjectId,
    mut task: Task,
    cause: &Cause,
) -> Result<Task> {
    let Cause::Agent { session_id, role, .. } = cause else { return Ok(task) };
    let (spawner, folder) =
        (context.records().record(session_id)?, context.home().session(session_id));
    if task.permission.is_some()
        && task.permission != folder.recipe()?.permission
        && let Err(refusal) =
            guard::not_an_agent(cause, "choose a permission mode other than its own")
    {
        return Err(context
            .refuse(refusal, "spawn", |change| NewEvent::project(project, change, cause))
            .await);
    }
    // Its process's own environment holds its profile's variables, and a sandbox may have emptied it.
    task.environment = Some(folder.variables()?.inherited);
    if *role == Kind::Orchestrator && session_id.project() == project {
        task.base = task.base.or_else(|| Some(spawner.site.base.clone()));
    }
    Ok(task)
}

async fn in_project(
    Project { context, id: project_id }: Project,
    task: Task,
    cause: Cause,
) -> Result<Session> {
    let task = as_spawned_by_agent(&context, &project_id, task, &cause).await?;
    let project = context.records().project(project_id.as_str())?;
    let Checked { task, harness, recipe, variables, origin, issue, pull, is_limited } =
        check(&context, &project, task).await?;

    let id = context.workspace.claim(&project.repo, &project.id, project.last_number + 1).await?;
    let plan = SpawnPlan {
        task: &task,
        harness: &harness,
        recipe: &recipe,
        repo: project.repo,
        origin,
        issue: issue.as_ref().map(Issue::without_text),
    };
    let mut spawned = plan.into_session(
        id.clone(),
        context.home().worktree(&id),
        Marker::new(uuid::Uuid::new_v4().simple().to_string()),
    );
    spawned.queued = is_limited;
    let folder = context.home().session(&id);
    disk::make_folder(&context.home().spawning().join(id.as_str()))?;
    let (first, second) = (folder.clone(), folder.clone());
    let (recipe_saved, variables_saved) = tokio::join!(
        blocking(move || first.save_recipe(&recipe)),
        blocking(move || second.save_variables(&variables))
    );
    let stored = match recipe_saved.and(variables_saved) {
        Ok(()) => {
            context
                .ask_project(&project.id, cause.clone(), |reply| {
                    ProjectRequest::Spawn(Box::new(spawned), reply)
                })
                .await
        }
        Err(error) => Err(error),
    };
    if stored.is_err() {
        // An actor that failed may have stored the session first, and the spawn then goes on.
        context.store.flush().await;
    }
    clean_up(&context, &id);
    stored.or_else(|error| context.records().record(&id).map(drop).map_err(|_| error))?;

    pulls::report_origin(&context, &id, issue, pull, cause).await?;
    if is_limited {
        watchers::admit(&context).await;
    }
    // So that `status` can say at once whether a project's first session is watched.
    if context.records().active_in(&project.id).len() == 1 {
        context.poll_soon.notify_one();
    }
    Ok(Session { context, id })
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

async fn check(context: &Context, project: &ProjectRecord, mut task: Task) -> Result<Checked> {
    task.check()?;
    let loaded = context.settings_files.project(project)?;
    if let Some(approval) = &loaded.unapproved {
        return Err(Error::new(
            ErrorCode::NotTrusted,
            format!(
                "{} has commands that you have not approved",
                project.repo.checkout.join("ao.toml").display()
            ),
        )
        .hint(format!("read them, then run `ao project trust {}`", project.id))
        .detail(Unapproved::new(context, &project.id, approval).changes));
    }
    let settings = loaded.settings;
    let inherited = match &task.environment {
        Some(own) => own.clone(),
        None => context.environments.of(&project.id).await,
    };
    let variables =
        Variables { inherited, settings: settings.env.clone(), given: task.vars.clone() };
    let env = variables.merged();

    let (harness, profile) = if task.command.is_empty() {
        let name =
            task.agent.clone().map_or_else(|| programs::default_agent(&settings, &env), Ok)?;
        let profile = settings.profile(&name)?.clone();
        (name, profile)
    } else {
        (COMMAND.to_owned(), Profile::literal(&task.command))
    };
    // What is looked up from the worktree, or is `ao`'s own, can only be checked once that is made.
    let program = profile.program();
    let is_relative = |path: &str| !path.starts_with('/');
    let waits_for_worktree = if program.contains('/') {
        is_relative(&program)
    } else {
        program == "ao"
            || profile.env.contains_key("PATH")
            || env.get("PATH").is_some_and(|path| {
                path.split(':').any(|folder| is_relative(folder) && !folder.is_empty())
            })
    };
    if !waits_for_worktree {
        programs::require(&program, &profile, &env, Path::new("/"))?;
    }
    tokio::try_join!(context.workspace.check(), context.runtime.check())?;

    let issue = match task.issue {
        Some(number) => Some(pulls::find_issue(context, &project.repo, number).await?),
        None => None,
    };
    if let Some(issue) = &issue {
        let extra = task.prompt.as_deref();
        task.prompt = Some(briefing::issue_prompt(issue, extra, &settings.feedback));
        task.check()?;
    }
    let mut pull = None;
    if let Some(reference) = &task.pull_request {
        let (claimed, is_from_remote) =
            pulls::find_pull(context, &project.repo, reference, None).await?;
        if is_from_remote && task.branch.is_none() {
            // Its branch may be newer than the last fetch.
            let _ = context.workspace.fetch(&project.repo, &variables.inherited).await;
            (task.branch, task.base) = (
                Some(claimed.head_branch.clone()),
                task.base.or_else(|| Some(claimed.base_branch.clone())),
            );
        }
        pull = Some(claimed);
    }
    let recipe = Recipe::new(&task, profile, &settings)?;

    let is_free = |claims: Claims<'_>| context.records().check(claims, &project.id, None);
    is_free(Claims {
        name: task.name.as_deref(),
        branch: task.branch.as_deref(),
        orchestrates: None,
    })?;
    let mut request = BranchRequest::default();
    (request.branch, request.base, request.env) = (
        task.branch.clone(),
        task.base.clone().or_else(|| settings.base.clone()),
        variables.inherited.clone(),
    );
    let mut origin = context.workspace.plan(&project.repo, &request).await?;
    if let Some(pull) = pull.as_ref().filter(|pull| pull.head != origin.commit) {
        let (number, head) = (pull.number, short_commit(&pull.head));
        origin.warnings.push(format!(
            "it does not start at {head}, the head of pull request #{number}; \
             `git fetch REMOTE pull/{number}/head` gets that"
        ));
    }
    is_free(Claims {
        orchestrates: (task.kind == Kind::Orchestrator).then_some(&origin.base),
        ..Claims::default()
    })?;

    let is_limited = settings.max_running.or(context.settings_files.fleet()?.max_running).is_some();
    Ok(Checked { task, harness, recipe, variables, origin, issue, pull, is_limited })
}
