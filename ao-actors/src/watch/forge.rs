//! Following the sessions' pull requests and issues. A look that fails changes no session.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ao_core::{
    Cause, Error, ErrorCode, ProjectId, Result, SessionId,
    ports::{Forge, ForgeRepo, Issue, PullRequest, PullState, Repo, Watchlist},
    rules::{project::ProjectRecord, pulls, record::Record},
};
use futures_util::future::join_all;

use crate::{
    session::{Request, Sighting},
    shared::Shared,
};

/// Forges round their times, and their clocks are not ours.
const CLOCK_SLACK: Duration = Duration::from_secs(3600);
const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// Where a project's pull requests can be.
#[derive(Debug)]
pub(crate) struct Whereabouts {
    pub(crate) forge: Arc<dyn Forge>,
    /// The repos that its remotes name today.
    pub(crate) remotes: Vec<ForgeRepo>,
    /// The repos that those are forks of, and then they themselves.
    pub(crate) repos: Vec<ForgeRepo>,
    /// Why the main remote leads to no forge, though another does.
    problem: Option<Error>,
}

pub(crate) fn forge(shared: &Shared) -> Result<Arc<dyn Forge>> {
    shared.forge.clone().ok_or_else(|| {
        Error::new(ErrorCode::ForgeFailed, "this supervisor has no forge")
            .hint("give its builder one")
    })
}

pub(crate) async fn locate(shared: &Shared, repo: &Repo) -> Result<Whereabouts> {
    let no_forge = || {
        Error::new(ErrorCode::ForgeFailed, "the repo has no remote at a forge")
            .hint("`git remote add` gives it one")
    };
    let forge = forge(shared)?;
    let (mut remotes, mut parents, mut failure) = (Vec::new(), Vec::new(), None);
    for url in shared.workspace.remotes(repo).await? {
        match forge.locate(&url).await {
            Ok(Some(located)) => {
                remotes.push(located.repo);
                parents.extend(located.parent);
            }
            Ok(None) => {}
            Err(error) if remotes.is_empty() => failure = failure.or(Some(error)),
            // The main remote comes first. A later one may be a deploy target that is no forge.
            Err(_) => {}
        }
    }
    if remotes.is_empty() {
        return Err(failure.unwrap_or_else(no_forge));
    }
    let mut repos = Vec::new();
    parents.iter().chain(&remotes).for_each(|repo| include(&mut repos, repo));
    Ok(Whereabouts { forge, remotes, repos, problem: failure })
}

fn include(repos: &mut Vec<ForgeRepo>, repo: &ForgeRepo) {
    if !repos.iter().any(|known| known.is(repo)) {
        repos.push(repo.clone());
    }
}

pub(super) fn interval(shared: &Shared) -> Duration {
    shared.config.fleet().unwrap_or_default().poll_interval.0.max(SHORTEST_INTERVAL)
}

pub(super) async fn watch(shared: Arc<Shared>) {
    loop {
        let projects = shared.records().project_records();
        let loads = join_all(projects.iter().map(|project| poll(&shared, project))).await;
        let mut by_host: HashMap<String, usize> = HashMap::new();
        for (host, batches) in loads.into_iter().flatten() {
            *by_host.entry(host).or_default() += batches;
        }
        let pause = pulls::pause(interval(&shared), by_host.into_values().max().unwrap_or(0));
        let _ = tokio::time::timeout(pause, shared.wiring.poll_soon.notified()).await;
    }
}

/// Tells a project's sessions what the forges show. Returns each host with the batches asked of it.
async fn poll(shared: &Shared, project: &ProjectRecord) -> Vec<(String, usize)> {
    let sessions = shared.records().live_in(&project.id);
    let Some(forge) = shared.forge.as_deref().filter(|_| !sessions.is_empty()) else {
        note(shared, &project.id, None);
        return Vec::new();
    };
    let round = Round::plan(shared, &project.repo, &sessions).await;
    let problem = match round.look(shared, forge).await {
        // With nowhere to look, nothing was seen, and no session has caught up.
        Ok(_) if round.lists.is_empty() => None,
        Ok(sightings) => {
            let cause = Cause::Observed { source: round.lists[0].0.host.clone() };
            for (id, sighting) in sightings {
                shared.tell(id, cause.clone(), Request::Sighting(Box::new(sighting)));
            }
            None
        }
        Err(error) => Some(error),
    };
    note(shared, &project.id, problem.or(round.problem));
    round.lists.into_iter().map(|(repo, list)| (repo.host, pulls::batches(&list))).collect()
}

/// The session's pull requests as the forges show them now. Nothing is stored.
pub(crate) async fn pulls_now(shared: &Shared, record: &Arc<Record>) -> Result<Vec<PullRequest>> {
    let Some(forge) = shared.forge.as_deref() else { return Ok(Vec::new()) };
    // The others may hold a pull request that comes from a branch of this one's.
    let mut sessions = shared.records().live_in(record.id().project());
    sessions.retain(|other| other.id() != record.id());
    sessions.push(record.clone());
    let round = Round::plan(shared, &record.site.repo, &sessions).await;
    let sighting = round.look(shared, forge).await?.remove(record.id()).unwrap_or_default();
    Ok(sighting.pulls.into_iter().map(|(pull, _)| pull).collect())
}

fn note(shared: &Shared, project: &ProjectId, problem: Option<Error>) {
    if shared.records().seen(|seen| seen.not_watched.get(project) != problem.as_ref()) {
        shared.records().observe(|seen| {
            seen.not_watched.remove(project);
            seen.not_watched.extend(problem.map(|problem| (project.clone(), problem)));
        });
    }
}

/// One look at the pull requests and issues of a project's sessions.
struct Round<'a> {
    sessions: &'a [Arc<Record>],
    names: HashMap<&'a SessionId, Vec<String>>,
    remotes: Vec<ForgeRepo>,
    lists: Vec<(ForgeRepo, Watchlist)>,
    /// Why new pull requests may not be found.
    problem: Option<Error>,
}

impl<'a> Round<'a> {
    async fn plan(shared: &Shared, repo: &Repo, sessions: &'a [Arc<Record>]) -> Self {
        let (remotes, mut repos, problem) = match locate(shared, repo).await {
            Ok(found) => (found.remotes, found.repos, found.problem),
            Err(mut error) => {
                let hint = error.hint.take().map(|hint| hint + "; ").unwrap_or_default();
                let error = error.hint(hint + "merges are still noticed in the repo itself");
                (Vec::new(), Vec::new(), Some(error))
            }
        };
        // What a session has stays watched, whatever becomes of the remotes.
        for record in sessions {
            let pulls = record.pulls.tracked.iter().map(|tracked| &tracked.pull);
            let unmerged = pulls.filter(|pull| pull.state != PullState::Merged);
            let of_issue = record.pulls.issue.iter().map(|issue| &issue.repo);
            for repo in unmerged.map(|pull| &pull.repo).chain(of_issue) {
                include(&mut repos, repo);
            }
        }
        let mut names = HashMap::new();
        for record in sessions.iter().filter(|_| !repos.is_empty()) {
            names.insert(record.id(), branch_names(shared, record).await);
        }
        let with_list = |repo| {
            let list = watchlist(&repo, sessions, &names);
            (repo, list)
        };
        let lists = repos.into_iter().map(with_list).collect();
        Self { sessions, names, remotes, lists, problem }
    }

    /// All or nothing: a repo that does not answer may hold the pull request that is still open.
    async fn look(
        &self,
        shared: &Shared,
        forge: &dyn Forge,
    ) -> Result<HashMap<&'a SessionId, Sighting>> {
        let mut sightings: HashMap<&SessionId, Sighting> = HashMap::new();
        for (repo, list) in &self.lists {
            let seen = forge.observe(repo, list).await?;
            for (pull, feedback) in seen.pulls {
                if let Some(owner) = self.owner(shared, &pull).await? {
                    sightings.entry(owner.id()).or_default().pulls.push((pull, feedback));
                }
            }
            for mut issue in seen.issues {
                issue.body.clear();
                let is_it = |own: &Issue| own.number == issue.number && own.repo.is(&issue.repo);
                for record in self.sessions {
                    if record.pulls.issue.as_ref().is_some_and(is_it) {
                        sightings.entry(record.id()).or_default().issue = Some(issue.clone());
                    }
                }
            }
        }
        for record in self.sessions.iter().filter(|record| record.pulls.catching_up) {
            sightings.entry(record.id()).or_default().catches_up = true;
        }
        Ok(sightings)
    }

    /// The session that has the pull request, or else the one whose branch it comes from.
    async fn owner(&self, shared: &Shared, pull: &PullRequest) -> Result<Option<&'a Arc<Record>>> {
        let sessions = || self.sessions.iter();
        if let Some(known) = sessions().find(|record| record.pulls.find(pull).is_some()) {
            return Ok(Some(known));
        }
        // A stranger's fork can have a branch of the same name.
        let is_source = |remote: &ForgeRepo| {
            remote.host == pull.repo.host && pull.head_repo_id.as_ref() == Some(&remote.id)
        };
        if !self.remotes.iter().any(is_source) {
            return Ok(None);
        }
        let candidates =
            || sessions().filter(|record| self.names[record.id()].contains(&pull.head_branch));
        let by_name =
            candidates().find(|record| pulls::name_suffices(pull, &record.site, record.created_at));
        if by_name.is_some() {
            return Ok(by_name);
        }
        for record in candidates() {
            if shared.workspace.compare(&record.site, &pull.head).await?.is_ours {
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}

async fn branch_names(shared: &Shared, record: &Record) -> Vec<String> {
    let known = shared.records().seen(|seen| seen.branches.get(record.id()).cloned());
    // The first poll comes before the first look at the branches, and must not miss any of them.
    let branch = match known {
        Some(branch) => branch,
        None => shared.workspace.branch(&record.site).await.unwrap_or_default(),
    };
    let (mut names, own) = (branch.names, &record.site.branch);
    names.extend((!names.contains(own) && *own != record.site.base).then(|| own.clone()));
    names
}

fn watchlist(
    repo: &ForgeRepo,
    sessions: &[Arc<Record>],
    names: &HashMap<&SessionId, Vec<String>>,
) -> Watchlist {
    let pulls =
        sessions.iter().flat_map(|record| &record.pulls.tracked).map(|tracked| &tracked.pull);
    let issues = sessions.iter().filter_map(|record| record.pulls.issue.as_ref());
    let mut list = Watchlist::default();
    list.branches = sorted(names.values().flatten().cloned());
    list.since =
        sessions.iter().map(|record| record.created_at - CLOCK_SLACK).min().unwrap_or_default();
    list.pulls = sorted(
        pulls
            .filter(|pull| pull.repo.is(repo) && pull.state != PullState::Merged)
            .map(|pull| pull.number),
    );
    list.issues = sorted(issues.filter(|issue| issue.repo.is(repo)).map(|issue| issue.number));
    list
}

fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
    items.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}
