//! All that can be checked of a spawn before anything is made.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use ao_core::{
    Backlog, Cause, Environment, Error, ErrorCode, Host, Kind, ProjectId, Result, SessionId, Task,
    agent::{BUILT_IN, COMMAND, Profile},
    ports::{BranchRequest, Issue, Origin, PullRequest},
    rules::{
        NewEvent,
        backlog::{dependencies::has_landed, state::owner_of_branch},
        briefing, budget, confinement, guard,
        project::{Claims, ProjectRecord},
        recipe::{Recipe, Variables},
        record::Record,
    },
    settings::Settings,
    text::{nearest, one_line, short_commit},
};

use super::{
    Unapproved,
    checked_spawn::{CheckedBacklog, CheckedTask, Link},
    pulls, spawn_places,
};
use crate::{
    context::Context,
    files::{
        checkout_paths::{CHECKOUT, own_python},
        programs, ssh_agents,
    },
    merging::pull_request::has_forge,
};

pub(super) async fn check(
    context: &Context,
    project: &ProjectRecord,
    mut backlog: Backlog,
    cause: &Cause,
) -> Result<CheckedBacklog> {
    if let Some((label, template)) = backlog.labelled.take() {
        let numbers = pulls::find_labelled(context, &project.repo, &label).await?;
        backlog.tasks.extend(Backlog::of_issues(numbers, &template).tasks);
    }
    let mut entries = backlog.check()?;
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
    tokio::try_join!(context.workspace.check(), context.runtime.check())?;
    if backlog.tasks.iter().any(|task| task.land) {
        allow_landing(context, project, &settings, cause).await?;
    }

    let active = context.records().active_in(&project.id);
    let mut links = HashMap::new();
    for (place, (task, entry)) in backlog.tasks.iter().zip(&mut entries).enumerate() {
        if backlog.skips_known {
            entry.session_id = known(context, &project.id, &active, task)?;
            entry.is_new = entry.session_id.is_none();
        }
        let link = entry.session_id.clone().map_or(Link::Task(place), Link::Session);
        links.extend(task.name.clone().map(|name| (name, link)));
    }
    let is_adoption = backlog.tasks.iter().any(|task| task.adopt.is_some());
    if is_adoption && let Err(refusal) = guard::not_an_agent(cause, "take over a worktree") {
        return Err(context
            .refuse(refusal, "adopt", |change| NewEvent::project(&project.id, change, cause))
            .await);
    }
    let is_limited = settings.max_running.or(context.settings_files.fleet()?.max_running).is_some();
    let mut checker = Checker { context, project, settings, links, origins: HashMap::new() };
    let mut new = Vec::new();
    for (place, task) in
        backlog.tasks.iter().enumerate().filter(|(place, _)| entries[*place].is_new)
    {
        let after = checker.after(task).map_err(|error| task.locate(error, Some("after")))?;
        let own = as_spawned_by_agent(context, &project.id, task.clone(), cause).await?;
        let host = spawn_places::host_of(context, &own)
            .map_err(|error| task.locate(error, Some("host")))?;
        let mut checked = checker
            .task(place, own, host, after)
            .await
            .map_err(|error| task.locate(error, None))?;
        checked.key = backlog.skips_known.then(|| task.key());
        let is_held = is_limited || context.records().limited_until(&checked.harness).is_some();
        checked.is_queued |= is_held && !is_adoption;
        new.push(checked);
    }
    let mut checked = CheckedBacklog {
        entries,
        new,
        are_attempts: backlog.are_attempts,
        is_dry_run: backlog.is_dry_run,
    };
    spawn_places::settle(context, &checker.settings, &mut checked, cause).await?;
    Ok(checked)
}

/// The session that an earlier run of a backlog has made for the task. One that is terminated counts
/// only if it was asked the same, because a name may come up again months later.
fn known(
    context: &Context,
    project: &ProjectId,
    active: &[Arc<Record>],
    task: &Task,
) -> Result<Option<SessionId>> {
    let Some(name) = &task.name else { return Ok(None) };
    let is_for_its_issue = |record: &Record| {
        task.issue.is_some() && record.pulls.issue.as_ref().map(|it| it.number) == task.issue
    };
    let is_its = |record: &&Arc<Record>| {
        is_for_its_issue(record)
            || (record.name.as_ref() == Some(name) && record.work.task_key.is_some())
    };
    if let Some(record) = active.iter().find(is_its) {
        return Ok(Some(record.id().clone()));
    }
    let (key, ended) = (Some(task.key()), context.records().terminated_named(name)?);
    let same = ended
        .iter()
        .filter(|record| record.id().project() == project && record.work.task_key == key);
    Ok(same.map(|record| record.id().clone()).max())
}

/// Work that lands by itself needs what a merge needs.
async fn allow_landing(
    context: &Context,
    project: &ProjectRecord,
    settings: &Settings,
    cause: &Cause,
) -> Result<()> {
    let leads = matches!(cause, Cause::Agent { session_id, role: Kind::Orchestrator, .. } if *session_id.project() == project.id);
    if !(leads && settings.orchestrator_merges)
        && let Err(refusal) = guard::not_an_agent(cause, "spawn work that lands by itself")
    {
        return Err(context
            .refuse(refusal, "spawn", |change| NewEvent::project(&project.id, change, cause))
            .await);
    }
    has_forge(context, &project.repo).await.map(drop)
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
    if spawner.site.is_remote()
        && let Err(refusal) = confinement::confine_spawn(&spawner, project, &mut task)
    {
        return Err(context
            .refuse(refusal, "spawn", |change| NewEvent::project(project, change, cause))
            .await);
    }
    // Its process's own environment holds its profile's variables, and a sandbox may have emptied it.
    task.environment = Some(folder.variables()?.inherited);
    task.from = task.from.or_else(|| (!spawner.site.is_remote()).then(|| spawner.site.directory()));
    if *role == Kind::Orchestrator && session_id.project() == project {
        task.base = task.base.or_else(|| Some(spawner.site.base.clone()));
    }
    Ok(task)
}

struct Checker<'a> {
    context: &'a Context,
    project: &'a ProjectRecord,
    settings: Arc<Settings>,
    /// By the names of the backlog's tasks.
    links: HashMap<String, Link>,
    /// So that git is asked once for each kind of start.
    origins: HashMap<OriginKey, Origin>,
}

/// The branch, the base and the one that the task names, and the spawner's folder and the agent's.
type OriginKey = ([Option<String>; 3], [Option<PathBuf>; 2]);

impl Checker<'_> {
    fn after(&self, task: &Task) -> Result<Vec<Link>> {
        let find = |name: &String| match (self.links.get(name), self.session_named(name)) {
            (Some(link), _) => Ok(link.clone()),
            (None, Some(record)) => Ok(Link::Session(record.id().clone())),
            (None, None) => {
                let near = nearest(name, self.links.keys().map(String::as_str));
                let hint = near.map_or("`ao ls` lists the sessions".to_owned(), |it| {
                    format!("did you mean `{it}`?")
                });
                Err(Error::new(
                    ErrorCode::SessionNotFound,
                    format!("there is no task or session {} to wait for", one_line(name, 80)),
                )
                .hint(hint))
            }
        };
        let mut after = task.after.iter().map(find).collect::<Result<Vec<_>>>()?;
        after.sort();
        after.dedup();
        Ok(after)
    }

    /// A name means a session of this project, and an id any session.
    fn session_named(&self, name: &str) -> Option<Arc<Record>> {
        let records = self.context.records();
        match name.parse() {
            _ if self.links.contains_key(name) => None,
            Ok(id) if let Ok(record) = records.record(&id) => Some(record),
            _ if name.contains(':') => records.resolve(name).ok(),
            _ => records.resolve(&format!("{}:{name}", self.project.id)).ok(),
        }
    }

    async fn task(
        &mut self,
        place: usize,
        mut task: Task,
        host: Option<Host>,
        mut after: Vec<Link>,
    ) -> Result<CheckedTask> {
        let (context, project, settings) = (self.context, self.project, self.settings.clone());
        let inherited = match task.environment.take() {
            Some(own) => own,
            None => context.environments.of(&project.id).await,
        };
        let inherited = ssh_agents::through_link(context.home().path(), inherited);
        let mut variables =
            Variables { inherited, settings: settings.env.clone(), given: task.vars.clone() };
        let (harness, profile) = agent_for(&task, host.as_ref(), &settings, &variables.merged())?;
        let (issue, pull) = self.read_forge(&mut task).await?;
        let recipe = Recipe::new(&task, profile, &settings)?;

        let is_free = |claims: Claims<'_>| context.records().check(claims, &project.id, None);
        is_free(Claims {
            name: task.name.as_deref(),
            branch: task.branch.as_deref(),
            orchestrates: None,
        })?;
        let (mut origin, parent) = match &task.adopt {
            Some(path) => (self.examine(&task, path, &variables.inherited).await?, None),
            None => self.origin(&task, &variables.inherited, &mut after).await?,
        };
        if let Some(top) =
            origin.spawned_in.as_ref().filter(|_| variables.inherited.get(CHECKOUT).is_none())
        {
            variables.inherited.set(CHECKOUT, top.to_string_lossy());
        }
        if let Some(python) = own_python(&variables.inherited, &project.repo.checkout)
            .filter(|_| settings.setup.is_empty() && task.adopt.is_none())
        {
            origin.warnings.push(format!(
                "{python} runs your checkout's code, so the session does not get it; set `setup` to make its own, as `ao init` proposes"
            ));
        }
        if let Some(pull) = pull.as_ref().filter(|pull| pull.head != origin.commit) {
            let (number, head) = (pull.number, short_commit(&pull.head));
            origin.warnings.push(format!(
                "it does not start at {head}, the head of pull request #{number}; \
                 `git fetch REMOTE pull/{number}/head` gets that"
            ));
        }
        origin.warnings.extend(budget::warning(&harness, &recipe.profile, settings.max_cost));
        if task.kind == Kind::Orchestrator {
            is_free(Claims { orchestrates: Some(&origin.base), ..Claims::default() })?;
        }
        Ok(CheckedTask {
            place,
            key: None,
            task,
            harness,
            recipe,
            variables,
            origin,
            issue,
            pull,
            is_queued: !after.is_empty(),
            after,
            parent,
            is_sandboxed: false,
            host,
        })
    }

    /// Makes the task's prompt from its issue, and takes its branch from its pull request.
    async fn read_forge(&self, task: &mut Task) -> Result<(Option<Issue>, Option<PullRequest>)> {
        let (context, repo, mut found) = (self.context, &self.project.repo, (None, None));
        if let Some(number) = task.issue {
            let issue = found.0.insert(pulls::find_issue(context, repo, number).await?);
            task.prompt = Some(briefing::issue_prompt(
                issue,
                task.prompt.as_deref(),
                &self.settings.feedback,
            ));
            task.check()?;
        }
        if let Some(reference) = &task.pull_request {
            let (claimed, is_from_remote) =
                pulls::find_pull(context, repo, reference, None).await?;
            if is_from_remote && task.branch.is_none() {
                task.branch = Some(claimed.head_branch.clone());
                task.base.get_or_insert_with(|| claimed.base_branch.clone());
            }
            found.1 = Some(claimed);
        }
        Ok(found)
    }

    /// Where the task starts, and what it is stacked on. A parent that has yet to start is added to
    /// `after`. A branch goes before a session of the same name.
    async fn origin(
        &mut self,
        task: &Task,
        env: &Environment,
        after: &mut Vec<Link>,
    ) -> Result<(Origin, Option<Link>)> {
        let records = self.context.records();
        let link = task.base.as_ref().and_then(|base| self.links.get(base)).cloned();
        let parent = match link {
            Some(Link::Task(place)) => {
                // One that waits for its parent to land starts from the base that this lands on.
                let parent = Some(Link::Task(place)).filter(|link| !after.contains(link));
                after.extend(parent.clone());
                return Ok((self.plan(task, None, env).await?, parent));
            }
            Some(Link::Session(id)) => records.record(&id)?,
            None => {
                let named = task.base.as_deref().and_then(|base| self.session_named(base));
                let named = named.filter(|it| *it.id().project() == self.project.id);
                match (self.plan(task, task.base.clone(), env).await, named) {
                    (Err(error), Some(parent)) if error.code == ErrorCode::InvalidRef => parent,
                    (origin, _) => {
                        let origin = origin?;
                        let owner = records.active_where(|it| {
                            it.site.owns_branch
                                && it.site.branch == origin.base
                                && it.site.repo == self.project.repo
                        });
                        let owner = owner
                            .first()
                            .map(|it| it.id().clone())
                            .or_else(|| owner_of_branch(&origin.base));
                        return Ok((origin, owner.map(Link::Session)));
                    }
                }
            }
        };
        let link = Link::Session(parent.id().clone());
        if after.contains(&link) || has_landed(&parent, records.facts(parent.id()).is_merged) {
            return Ok((self.plan(task, Some(parent.site.base.clone()), env).await?, None));
        } else if parent.launch > 0 {
            return Ok((self.plan(task, Some(parent.site.branch.clone()), env).await?, Some(link)));
        }
        after.push(link.clone());
        let mut origin = self.plan(task, Some(parent.site.base_commit.clone()), env).await?;
        origin.base.clone_from(&parent.site.branch);
        Ok((origin, Some(link)))
    }

    async fn plan(
        &mut self,
        task: &Task,
        base: Option<String>,
        env: &Environment,
    ) -> Result<Origin> {
        let request = self.request(task, base, env);
        let key = (
            [request.branch.clone(), request.base.clone(), task.base.clone()],
            [task.from.clone(), task.cwd.clone()],
        );
        if let Some(origin) = self.origins.get(&key) {
            return Ok(origin.clone());
        }
        let origin = self.context.workspace.plan(&self.project.repo, &request).await?;
        Ok(self.origins.entry(key).or_insert(origin).clone())
    }

    async fn examine(&self, task: &Task, path: &Path, env: &Environment) -> Result<Origin> {
        let (context, project) = (self.context, self.project);
        if let Some(owner) = context.records().session_at(path) {
            let message = format!("{} is the worktree of {}", path.display(), owner.id);
            return Err(Error::new(ErrorCode::BranchInUse, message)
                .hint(format!("`ao session get {}` shows it", owner.id)));
        }
        let origin = context
            .workspace
            .examine(&project.repo, path, &self.request(task, task.base.clone(), env))
            .await?;
        let branch = origin.existing.as_ref().map(|it| it.branch.as_str());
        context
            .records()
            .check(Claims { branch, ..Claims::default() }, &project.id, None)
            .and(Ok(origin))
    }

    fn request(&self, task: &Task, base: Option<String>, env: &Environment) -> BranchRequest {
        let mut request = BranchRequest::default();
        (request.branch, request.base) =
            (task.branch.clone(), base.or_else(|| self.settings.base.clone()));
        (request.from, request.cwd, request.env) =
            (task.from.clone(), task.cwd.clone(), env.clone());
        request.seeks_makers = task.branch.is_some() || task.base.is_some();
        request
    }
}

/// The task's profile and its name, once its program is known to be there.
fn agent_for(
    task: &Task,
    host: Option<&Host>,
    settings: &Settings,
    env: &Environment,
) -> Result<(String, Profile)> {
    let (harness, profile) = if task.command.is_empty() {
        let installed = host.and_then(|it| it.agents.as_ref()).filter(|_| settings.agent.is_none());
        let of_host = installed
            .and_then(|has| BUILT_IN.iter().find_map(|(name, _)| has.iter().find(|it| it == name)));
        let name = task
            .agent
            .as_ref()
            .or(of_host)
            .cloned()
            .map_or_else(|| programs::default_agent(settings, env), Ok)?;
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
    if !waits_for_worktree && task.host.is_none() {
        programs::require(&program, &profile, env, Path::new("/"))?;
    }
    Ok((harness, profile))
}
