//! A spawn, up to the point where the session is stored: all that can be checked comes first.

use std::path::{Path, PathBuf};

use ao_core::{
    Cause, Error, ErrorCode, Kind, ProjectId, Result, SessionId, Task,
    agent::{COMMAND, Profile},
    ports::{Issue, Marker, Origin, PullRequest, Wish},
    rules::{
        Draft, briefing, guard,
        project::{Claims, ProjectRecord},
        recipe::{Conception, Recipe, Variables},
    },
    text::short_commit,
};

use super::{Project, Session, Supervisor, Unapproved, pulls};
use crate::{
    clock::now,
    home::{self, blocking},
    programs,
    project::ProjectOrder,
    root,
    shared::Shared,
    watch,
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

pub(super) async fn in_repo(
    supervisor: Supervisor,
    path: PathBuf,
    task: Task,
    cause: Cause,
) -> Result<Session> {
    task.check()?;
    let (repo, records) = (supervisor.open(&path).await?, supervisor.records());
    // A spawn that runs beside this one may register the repo first, at any point.
    if let Ok(id) = root::project_id(&records.project_records(), &repo, None) {
        // Approval is given to a project, so a repo that needs it must become one.
        match check(&supervisor.hold, &ProjectRecord::new(id, repo.clone(), now()), task.clone())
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
async fn of_agent(
    shared: &Shared,
    project: &ProjectId,
    mut task: Task,
    cause: &Cause,
) -> Result<Task> {
    let Cause::Agent { session_id, role, .. } = cause else { return Ok(task) };
    let (spawner, folder) =
        (shared.records().record(session_id)?, shared.home().session(session_id));
    if task.permission.is_some()
        && task.permission != folder.recipe()?.permission
        && let Err(refusal) =
            guard::not_an_agent(cause, "choose a permission mode other than its own")
    {
        return Err(shared
            .refuse(refusal, "spawn", |change| Draft::project(project, change, cause))
            .await);
    }
    // Its process's own environment holds its profile's variables, and a sandbox may have emptied it.
    task.environment = Some(folder.variables()?.inherited);
    if *role == Kind::Orchestrator && session_id.project() == project {
        task.base = task.base.or_else(|| Some(spawner.site.base.clone()));
    }
    Ok(task)
}

pub(super) async fn in_project(
    Project { hold, id: project_id }: Project,
    task: Task,
    cause: Cause,
) -> Result<Session> {
    let task = of_agent(&hold, &project_id, task, &cause).await?;
    let project = hold.records().project(project_id.as_str())?;
    let Checked { task, harness, recipe, variables, origin, issue, pull, is_limited } =
        check(&hold, &project, task).await?;

    let id = hold.workspace.claim(&project.repo, &project.id, project.last_number + 1).await?;
    let conception = Conception {
        task: &task,
        harness: &harness,
        recipe: &recipe,
        repo: project.repo,
        origin,
        issue: issue.as_ref().map(Issue::without_text),
    };
    let mut birth = conception.birth(
        id.clone(),
        hold.home().worktree(&id),
        Marker::new(uuid::Uuid::new_v4().simple().to_string()),
    );
    birth.queued = is_limited;
    let folder = hold.home().session(&id);
    home::make_folder(&hold.home().spawning().join(id.as_str()))?;
    let (first, second) = (folder.clone(), folder.clone());
    let (recipe_saved, variables_saved) = tokio::join!(
        blocking(move || first.save_recipe(&recipe)),
        blocking(move || second.save_variables(&variables))
    );
    let stored = match recipe_saved.and(variables_saved) {
        Ok(()) => {
            hold.ask_project(&project.id, cause.clone(), |reply| {
                ProjectOrder::Spawn(Box::new(birth), reply)
            })
            .await
        }
        Err(error) => Err(error),
    };
    if stored.is_err() {
        // An actor that failed may have stored the session first, and the spawn then goes on.
        hold.store.settle().await;
    }
    settle(&hold, &id);
    stored.or_else(|error| hold.records().record(&id).map(drop).map_err(|_| error))?;

    pulls::report_origin(&hold, &id, issue, pull, cause).await?;
    if is_limited {
        watch::admit(&hold).await;
    }
    // So that `status` can say at once whether a project's first session is watched.
    if hold.records().live_in(&project.id).len() == 1 {
        hold.wiring.poll_soon.notify_one();
    }
    Ok(Session { hold, id })
}

/// Removes the folder of a spawn that was never stored, for it holds the spawner's environment.
fn settle(shared: &Shared, id: &SessionId) {
    let (home, record) = (shared.home(), shared.records().record(id));
    if record.is_err_and(|error| error.code == ErrorCode::SessionNotFound) {
        let _ = home::remove(home.session(id).path());
    }
    let _ = home::remove(&home.spawning().join(id.as_str()));
}

/// The same for the spawns that a crash cut off. A damaged line may be what stored one.
pub(super) fn settle_all(shared: &Shared) {
    if shared.records().damaged_lines().is_empty() {
        let marks = std::fs::read_dir(shared.home().spawning()).into_iter().flatten().flatten();
        let ids = marks.filter_map(|mark| mark.file_name().to_str()?.parse().ok());
        ids.for_each(|id| settle(shared, &id));
    }
}

async fn check(shared: &Shared, project: &ProjectRecord, mut task: Task) -> Result<Checked> {
    task.check()?;
    let loaded = shared.config.project(project)?;
    if let Some(approval) = &loaded.unapproved {
        return Err(Error::new(
            ErrorCode::NotTrusted,
            format!(
                "{} has commands that you have not approved",
                project.repo.checkout.join("ao.toml").display()
            ),
        )
        .hint(format!("read them, then run `ao project trust {}`", project.id))
        .detail(Unapproved::new(shared, &project.id, approval).changes));
    }
    let settings = loaded.settings;
    let inherited = match &task.environment {
        Some(own) => own.clone(),
        None => shared.environments.of(&project.id).await,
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
    tokio::try_join!(shared.workspace.check(), shared.runtime.check())?;

    let issue = match task.issue {
        Some(number) => Some(pulls::find_issue(shared, &project.repo, number).await?),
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
            pulls::find_pull(shared, &project.repo, reference, None).await?;
        if is_from_remote && task.branch.is_none() {
            // Its branch may be newer than the last fetch.
            let _ = shared.workspace.fetch(&project.repo, &variables.inherited).await;
            (task.branch, task.base) = (
                Some(claimed.head_branch.clone()),
                task.base.or_else(|| Some(claimed.base_branch.clone())),
            );
        }
        pull = Some(claimed);
    }
    let recipe = Recipe::new(&task, profile, &settings)?;

    let is_free = |claims: Claims<'_>| shared.records().check(claims, &project.id, None);
    is_free(Claims {
        name: task.name.as_deref(),
        branch: task.branch.as_deref(),
        orchestrates: None,
    })?;
    let mut wish = Wish::default();
    (wish.branch, wish.base, wish.env) = (
        task.branch.clone(),
        task.base.clone().or_else(|| settings.base.clone()),
        variables.inherited.clone(),
    );
    let mut origin = shared.workspace.plan(&project.repo, &wish).await?;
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

    let is_limited = settings.max_running.or(shared.config.fleet()?.max_running).is_some();
    Ok(Checked { task, harness, recipe, variables, origin, issue, pull, is_limited })
}
