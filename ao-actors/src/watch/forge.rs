//! Following the sessions' pull requests and issues. A look that fails changes no session.

use std::{collections::HashMap, sync::Arc, time::Duration};

use ao_core::{
    Cause, Error, ErrorCode, ProjectId, Result, SessionId,
    ports::{Forge, ForgeRepo, Observation, PullRequest, PullState, Repo, Watchlist},
    rules::{pulls, record::Record},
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
}

pub(crate) async fn locate(shared: &Shared, repo: &Repo) -> Result<Whereabouts> {
    let no_forge = || {
        Error::new(ErrorCode::ForgeFailed, "the repo has no remote at a forge")
            .hint("merges are still noticed in the repo itself")
    };
    let forge = shared.forge.clone().ok_or_else(|| {
        Error::new(ErrorCode::ForgeFailed, "this supervisor has no forge")
            .hint("give its builder one")
    })?;
    let (mut remotes, mut parents, mut failure) = (Vec::new(), Vec::new(), None);
    for url in shared.workspace.remotes(repo).await? {
        match forge.locate(&url).await {
            Ok(Some(located)) => {
                remotes.push(located.repo);
                parents.extend(located.parent);
            }
            Ok(None) => {}
            // One remote may be a deploy target that is no forge.
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    if remotes.is_empty() {
        return Err(failure.unwrap_or_else(no_forge));
    }
    let mut repos = Vec::new();
    parents.iter().chain(&remotes).for_each(|repo| include(&mut repos, repo));
    Ok(Whereabouts { forge, remotes, repos })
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
        join_all(projects.iter().map(async |project| {
            let sessions = shared.records().live_in(&project.id);
            let problem = if sessions.is_empty() {
                None
            } else {
                poll(&shared, &project.repo, &sessions).await.err()
            };
            note(&shared, &project.id, problem);
        }))
        .await;
        let _ = tokio::time::timeout(interval(&shared), shared.wiring.poll_soon.notified()).await;
    }
}

fn note(shared: &Shared, project: &ProjectId, problem: Option<Error>) {
    if shared.records().seen(|seen| seen.not_watched.get(project) != problem.as_ref()) {
        shared.records().observe(|seen| {
            seen.not_watched.remove(project);
            seen.not_watched.extend(problem.map(|problem| (project.clone(), problem)));
        });
    }
}

async fn poll(shared: &Shared, repo: &Repo, sessions: &[Arc<Record>]) -> Result<()> {
    let Whereabouts { forge, remotes, mut repos } = locate(shared, repo).await?;
    // What a session has stays watched when the remote's URL changes.
    for record in sessions {
        let unmerged = record
            .pulls
            .tracked
            .iter()
            .map(|tracked| &tracked.pull)
            .filter(|pull| pull.state != PullState::Merged);
        unmerged
            .map(|pull| &pull.repo)
            .chain(record.pulls.issue.iter().map(|issue| &issue.repo))
            .for_each(|repo| include(&mut repos, repo));
    }
    let names: HashMap<&SessionId, Vec<String>> =
        sessions.iter().map(|record| (record.id(), branch_names(shared, record))).collect();
    let mut seen = Observation::default();
    for repo in &repos {
        let observation = forge.observe(repo, &watchlist(repo, sessions, &names)).await?;
        seen.pulls.extend(observation.pulls);
        seen.issues.extend(observation.issues);
    }

    let mut sightings: HashMap<&SessionId, Sighting> = HashMap::new();
    for (pull, feedback) in seen.pulls {
        if let Some(owner) = owner(shared, &pull, sessions, &names, &remotes).await? {
            sightings.entry(owner.id()).or_default().pulls.push((pull, feedback));
        }
    }
    let cause =
        Cause::Observed { source: repos.first().map(|repo| repo.host.clone()).unwrap_or_default() };
    for record in sessions {
        let mut sighting = sightings.remove(record.id()).unwrap_or_default();
        let known = record.pulls.issue.as_ref();
        sighting.issue = seen
            .issues
            .iter()
            .find(|issue| {
                known
                    .is_some_and(|known| known.number == issue.number && known.repo.is(&issue.repo))
            })
            .cloned();
        sighting.issue.iter_mut().for_each(|issue| issue.body.clear());
        sighting.catches_up = record.pulls.catching_up;
        if sighting.catches_up || !sighting.pulls.is_empty() || sighting.issue.is_some() {
            shared.tell(record.id(), cause.clone(), Request::Sighting(Box::new(sighting)));
        }
    }
    Ok(())
}

fn branch_names(shared: &Shared, record: &Record) -> Vec<String> {
    let mut names = shared
        .records()
        .seen(|seen| seen.branches.get(record.id()).map(|branch| branch.names.clone()))
        .unwrap_or_default();
    names.extend(
        (!names.contains(&record.site.branch) && record.site.branch != record.site.base)
            .then(|| record.site.branch.clone()),
    );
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

/// The session that has the pull request, or else the one whose branch it comes from.
async fn owner<'a>(
    shared: &Shared,
    pull: &PullRequest,
    sessions: &'a [Arc<Record>],
    names: &HashMap<&SessionId, Vec<String>>,
    remotes: &[ForgeRepo],
) -> Result<Option<&'a Arc<Record>>> {
    if let Some(known) = sessions.iter().find(|record| record.pulls.find(pull).is_some()) {
        return Ok(Some(known));
    }
    // A stranger's fork can have a branch of the same name.
    if !remotes.iter().any(|remote| {
        remote.host == pull.repo.host && pull.head_repo_id.as_ref() == Some(&remote.id)
    }) {
        return Ok(None);
    }
    let by_own_branch = sessions.iter().find(|record| {
        record.site.branch == pull.head_branch && names[record.id()].contains(&pull.head_branch)
    });
    let Some(record) = by_own_branch
        .or_else(|| sessions.iter().find(|record| names[record.id()].contains(&pull.head_branch)))
    else {
        return Ok(None);
    };
    let adopts = pulls::adopts(pull, record.created_at, false)
        || shared.workspace.compare(&record.site, &pull.head).await?.is_ours;
    Ok(adopts.then_some(record))
}
