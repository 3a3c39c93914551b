//! Polls the forges for the sessions' pull requests and issues. A failed poll changes no session.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ao_core::{
    Cause, Error, ProjectId, Result, SessionId,
    ports::{ForgeRepo, Observation, PullRequest, Repo, Watchlist},
    rules::{
        forge_watch::{self, Owner, ProjectRepos, WatchedSession},
        project::ProjectRecord,
        pulls::Occasion,
        record::Record,
    },
};
use futures_util::future::join_all;

use crate::{context::Context, mailbox::SessionRequest};

/// Asks the forge which repos the remotes of a local repo name now.
pub(crate) async fn locate(context: &Context, repo: &Repo) -> Result<ProjectRepos> {
    let (forge, mut answers) = (context.forge()?, Vec::new());
    for url in context.workspace.remotes(repo).await? {
        answers.push(forge.locate(&url).await);
    }
    ProjectRepos::new(answers)
}

/// The same for the remotes at hosts that the forge is set up for, each of which must answer. The
/// inner error means that there is no such remote.
pub(crate) async fn locate_known(context: &Context, repo: &Repo) -> Result<Result<ProjectRepos>> {
    let mut answers = Vec::new();
    if let Some(forge) = &context.forge {
        for url in context.workspace.remotes(repo).await?.iter().filter(|url| forge.knows(url)) {
            answers.push(Ok(forge.locate(url).await?));
        }
    }
    Ok(ProjectRepos::new(answers))
}

pub(crate) fn poll_interval(context: &Context) -> Duration {
    context
        .settings_files
        .fleet()
        .unwrap_or_default()
        .poll_interval
        .0
        .max(forge_watch::SHORTEST_INTERVAL)
}

pub(super) async fn watch(context: Arc<Context>) {
    loop {
        let projects = context.records().project_records();
        let loads = join_all(projects.iter().map(|project| poll(&context, project))).await;
        let mut by_host: HashMap<String, usize> = HashMap::new();
        for (host, batches) in loads.into_iter().flatten() {
            *by_host.entry(host).or_default() += batches;
        }
        let pause =
            forge_watch::pause(poll_interval(&context), by_host.into_values().max().unwrap_or(0));
        let _ = tokio::time::timeout(pause, context.poll_soon.notified()).await;
    }
}

/// Tells a project's sessions what the forges show. Returns each host with the batches asked of it.
async fn poll(context: &Context, project: &ProjectRecord) -> Vec<(String, usize)> {
    let records = context.records().active_in(&project.id);
    if records.is_empty() {
        report_problem(context, &project.id, None);
        return Vec::new();
    }
    let mut poll = Poll::plan(context, locate(context, &project.repo).await, &records).await;
    match poll.run(context).await {
        Ok(observations) => poll.deliver(context, observations),
        Err(error) => poll.repos.problem = Some(error),
    }
    report_problem(context, &project.id, poll.repos.problem);
    poll.lists.into_iter().map(|(repo, list)| (repo.host, forge_watch::batches(&list))).collect()
}

/// The session's pull requests as the forges show them now. Nothing is stored. It fails if a forge
/// that could have one does not answer.
pub(crate) async fn pulls_now(context: &Context, record: &Arc<Record>) -> Result<Vec<PullRequest>> {
    let found = locate_known(context, &record.site.repo).await?;
    // Another session may have claimed a pull request that comes from one of this one's branches.
    let mut records = context.records().active_in(record.id().project());
    records.retain(|other| other.id() != record.id());
    records.push(record.clone());
    let mut poll = Poll::plan(context, found, &records).await;
    let seen = poll.run(context).await?.remove(record.id()).unwrap_or_default();
    Ok(seen.pulls.into_iter().map(|(pull, _)| pull).collect())
}

/// Sets or clears the reason that `status` gives for a project that is not watched.
fn report_problem(context: &Context, project: &ProjectId, problem: Option<Error>) {
    if context.records().observed(|seen| seen.not_watched.get(project) != problem.as_ref()) {
        context.records().observe(|seen| {
            seen.not_watched.remove(project);
            seen.not_watched.extend(problem.map(|problem| (project.clone(), problem)));
        });
    }
}

/// One poll of the pull requests and issues of a project's sessions.
struct Poll<'a> {
    sessions: Vec<WatchedSession<'a>>,
    repos: ProjectRepos,
    lists: Vec<(ForgeRepo, Watchlist)>,
}

impl<'a> Poll<'a> {
    async fn plan(
        context: &Context,
        found: Result<ProjectRepos>,
        records: &'a [Arc<Record>],
    ) -> Self {
        let repos = ProjectRepos::to_poll(found, records.iter().map(Arc::as_ref));
        let mut sessions = Vec::new();
        for record in records.iter().filter(|_| !repos.all.is_empty()) {
            sessions.push(WatchedSession::new(record, branch_names(context, record).await));
        }
        let with_list = |repo: &ForgeRepo| (repo.clone(), forge_watch::watchlist(repo, &sessions));
        Self { lists: repos.all.iter().map(with_list).collect(), sessions, repos }
    }

    /// Each session's part of what the forges show. It fails if any repo does not answer, because
    /// that repo may hold the one pull request that is still open.
    async fn run(&mut self, context: &Context) -> Result<HashMap<&'a SessionId, Observation>> {
        let mut parts: HashMap<&SessionId, Observation> = HashMap::new();
        for (repo, list) in &self.lists {
            let seen = context.forge()?.observe(repo, list).await?;
            self.repos.problem = self.repos.problem.take().or(seen.unreadable);
            for (pull, feedback) in seen.pulls {
                if let Some(owner) = self.owner(context, &pull).await? {
                    parts.entry(owner.id()).or_default().pulls.push((pull, feedback));
                }
            }
            for issue in seen.issues {
                for session in self.sessions.iter().filter(|session| session.has_issue(&issue)) {
                    parts.entry(session.record.id()).or_default().issues.push(issue.clone());
                }
            }
        }
        Ok(parts)
    }

    async fn owner(&self, context: &Context, pull: &PullRequest) -> Result<Option<&'a Record>> {
        let candidates = match forge_watch::owner(pull, &self.sessions, &self.repos) {
            Owner::Session(record) => return Ok(Some(record)),
            Owner::AuthorOfHead(candidates) => candidates,
        };
        for record in candidates {
            if context.workspace.compare(&record.site, &pull.head).await?.is_ours {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }

    fn deliver(&self, context: &Context, mut parts: HashMap<&SessionId, Observation>) {
        let Some((repo, _)) = self.lists.first() else { return };
        let cause = Cause::Observed { source: repo.host.clone() };
        for session in &self.sessions {
            let (id, occasion) = (session.record.id(), session.occasion());
            // A restored session waits for a poll, so it is told even of one that found nothing.
            let empty = (occasion == Occasion::PollAfterRestore).then(Observation::default);
            if let Some(seen) = parts.remove(id).or(empty) {
                context.tell(
                    id,
                    cause.clone(),
                    SessionRequest::Observation(Box::new(seen), occasion),
                );
            }
        }
    }
}

async fn branch_names(context: &Context, record: &Record) -> Vec<String> {
    match context.records().observed(|seen| seen.branches.get(record.id()).cloned()) {
        Some(branch) => branch.names,
        None if record.work.needs_base => Vec::new(),
        // The daemon's first poll can come before the branch watcher has read the repo.
        None => context.workspace.branch(&record.site).await.unwrap_or_default().names,
    }
}
