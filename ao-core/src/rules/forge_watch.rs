//! What to ask the forges about a project, how often, and which session each answer belongs to.

use std::{collections::BTreeSet, time::Duration};

use super::{pulls::Occasion, record::Record};
use crate::{
    Error, ErrorCode, Result, Timestamp,
    ports::{ForgeRepo, Issue, Located, PullRequest, PullState, Site, Watchlist},
};

/// Forges round their timestamps, and their clocks differ from this machine's.
const CLOCK_TOLERANCE: Duration = Duration::from_secs(3600);
/// How many pull requests of one repo a forge returns in one reply.
const BATCH: usize = 25;
/// How many batches a host is asked for in one `poll_interval`.
const BATCHES_PER_INTERVAL: u32 = 4;
/// A shorter `poll_interval` is raised to this.
pub const SHORTEST_INTERVAL: Duration = Duration::from_millis(100);

/// The repos in which a project's pull requests and issues can be.
#[derive(Debug, Default)]
pub struct ProjectRepos {
    /// The repos that the project's remotes name.
    remotes: Vec<ForgeRepo>,
    /// The repos that those are forks of, followed by the remotes themselves.
    pub all: Vec<ForgeRepo>,
    /// Why the main remote leads to no forge. New pull requests may then be missed.
    pub problem: Option<Error>,
}

impl ProjectRepos {
    /// Takes the forge's answer for each remote, the main remote first. Fails if none is at a
    /// forge.
    pub fn new(answers: Vec<Result<Option<Located>>>) -> Result<Self> {
        let mut repos = Self::default();
        for answer in answers {
            match answer {
                Ok(Some(located)) => {
                    repos.remotes.push(located.repo);
                    located.parent.iter().for_each(|parent| repos.include(parent));
                }
                Err(error) if repos.remotes.is_empty() => drop(repos.problem.get_or_insert(error)),
                // A later remote that is no forge may be a deploy target, which is not a problem.
                Ok(None) | Err(_) => {}
            }
        }
        if repos.remotes.is_empty() {
            return Err(repos.problem.unwrap_or_else(|| {
                Error::new(ErrorCode::ForgeFailed, "the repo has no remote at a forge")
                    .hint("`git remote add` gives it one")
            }));
        }
        repos.remotes.clone().iter().for_each(|remote| repos.include(remote));
        Ok(repos)
    }

    /// The repos to poll: those that were `found` through the remotes, and those in which the
    /// sessions already have an issue or an unmerged pull request, whatever the remotes say now.
    pub fn to_poll<'a>(found: Result<Self>, sessions: impl Iterator<Item = &'a Record>) -> Self {
        let mut repos = found.unwrap_or_else(|mut error| {
            let hint = error.hint.take().map(|hint| hint + "; ").unwrap_or_default();
            let problem = error.hint(hint + "merges are still noticed in the repo itself");
            Self { problem: Some(problem), ..Self::default() }
        });
        for record in sessions {
            unmerged(record).for_each(|pull| repos.include(&pull.repo));
            record.pulls.issue.iter().for_each(|issue| repos.include(&issue.repo));
        }
        repos
    }

    /// Whether the pull request's branch is in one of the remotes, and not in a stranger's fork.
    pub fn has_branch_of(&self, pull: &PullRequest) -> bool {
        self.remotes.iter().any(|remote| {
            remote.host == pull.repo.host && pull.head_repo_id.as_ref() == Some(&remote.id)
        })
    }

    fn include(&mut self, repo: &ForgeRepo) {
        if !self.all.iter().any(|known| known.is(repo)) {
            self.all.push(repo.clone());
        }
    }
}

/// A session, with the branches from which a pull request of its own could come.
#[derive(Debug)]
pub struct WatchedSession<'a> {
    pub record: &'a Record,
    branches: Vec<String>,
}

impl<'a> WatchedSession<'a> {
    /// `branches` are those that the session has checked out or pushed to.
    pub fn new(record: &'a Record, mut branches: Vec<String>) -> Self {
        let Site { branch, base, .. } = &record.site;
        branches.extend((branch != base).then(|| branch.clone()));
        Self { record, branches }
    }

    pub fn has_issue(&self, issue: &Issue) -> bool {
        let own = self.record.pulls.issue.as_ref();
        own.is_some_and(|own| own.number == issue.number && own.repo.is(&issue.repo))
    }

    /// The occasion of a poll that begins now.
    pub fn occasion(&self) -> Occasion {
        if self.record.pulls.catching_up { Occasion::PollAfterRestore } else { Occasion::Poll }
    }
}

/// What to ask of one repo on behalf of these sessions.
pub fn watchlist(repo: &ForgeRepo, sessions: &[WatchedSession<'_>]) -> Watchlist {
    fn sorted<T: Ord>(items: impl Iterator<Item = T>) -> Vec<T> {
        items.collect::<BTreeSet<_>>().into_iter().collect()
    }
    let records = || sessions.iter().map(|session| session.record);
    let pulls = records().flat_map(unmerged).filter(|pull| pull.repo.is(repo));
    let issues = records().flat_map(|record| &record.pulls.issue).filter(|it| it.repo.is(repo));
    Watchlist {
        branches: sorted(sessions.iter().flat_map(|session| session.branches.clone())),
        since: records().map(|it| it.created_at - CLOCK_TOLERANCE).min().unwrap_or_default(),
        pulls: sorted(pulls.map(|pull| pull.number)),
        issues: sorted(issues.map(|issue| issue.number)),
    }
}

/// A closed pull request can be opened again, so only a merge ends the watch on one.
fn unmerged(record: &Record) -> impl Iterator<Item = &PullRequest> {
    let pulls = record.pulls.tracked.iter().map(|tracked| &tracked.pull);
    pulls.filter(|pull| pull.state != PullState::Merged)
}

/// Which session a pull request belongs to.
#[derive(Debug)]
pub enum Owner<'a> {
    Session(&'a Record),
    /// The first of these that made the pull request's head commit, if any did.
    AuthorOfHead(Vec<&'a Record>),
}

pub fn owner<'a>(
    pull: &PullRequest,
    sessions: &[WatchedSession<'a>],
    repos: &ProjectRepos,
) -> Owner<'a> {
    let candidates: Vec<_> = (sessions.iter())
        .filter(|session| repos.has_branch_of(pull) && session.branches.contains(&pull.head_branch))
        .map(|session| session.record)
        .collect();
    let tracking = sessions.iter().map(|it| it.record).find(|it| it.pulls.find(pull).is_some());
    let by_name = candidates.iter().find(|it| name_suffices(pull, &it.site, it.created_at));
    tracking.or(by_name.copied()).map_or(Owner::AuthorOfHead(candidates), Owner::Session)
}

/// Whether the name of its branch is enough to make a pull request the session's. Often it is not:
/// a name can be used again, and a session may check out a branch only to read it.
fn name_suffices(pull: &PullRequest, site: &Site, spawned_at: Timestamp) -> bool {
    let is_own = pull.head_branch == site.branch
        || super::backlog::state::owner_of_branch(&pull.head_branch).as_ref()
            == Some(&site.session);
    is_own && (pull.state == PullState::Open || pull.created_at > spawned_at)
}

/// How many batches it takes to answer a watchlist.
pub fn batches(list: &Watchlist) -> usize {
    list.pulls.len().div_ceil(BATCH).max(1)
}

/// The time between polls, given how many batches each poll asks of the busiest host. It grows with
/// the batches, so that the number of requests in an hour does not.
pub fn pause(interval: Duration, batches: usize) -> Duration {
    let batches = u32::try_from(batches).unwrap_or(u32::MAX).max(BATCHES_PER_INTERVAL);
    (interval / BATCHES_PER_INTERVAL).saturating_mul(batches)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::fixture::*;

    #[test]
    fn an_old_merged_pull_request_of_the_same_branch_name_is_not_adopted() {
        let merged = |second| PullRequest { created_at: at(second), ..pull(1, PullState::Merged) };
        let site = running().site;
        let from_own = |pull| PullRequest { head_branch: site.branch.clone(), ..pull };
        assert!(!name_suffices(&from_own(merged(5)), &site, at(10)));
        assert!(name_suffices(&from_own(merged(11)), &site, at(10)));
    }

    #[test]
    fn a_branch_that_the_session_only_visited_does_not_make_a_pull_request_its_own() {
        let suffices = |branch: &str| {
            let open = PullRequest { head_branch: branch.into(), ..pull(1, PullState::Open) };
            name_suffices(&open, &running().site, at(0))
        };
        assert_eq!(["ao/app-1/y", "ao/app-10/y", "theirs"].map(suffices), [true, false, false]);
    }

    #[test]
    fn the_pause_grows_once_a_host_has_over_four_batches() {
        let seconds = |repos: usize, each: u64| {
            let list = Watchlist { pulls: (0..each).collect(), ..Watchlist::default() };
            pause(Duration::from_secs(30), repos * batches(&list)).as_secs()
        };
        assert_eq!([seconds(0, 0), seconds(1, 100), seconds(4, 25), seconds(4, 0)], [30; 4]);
        assert_eq!([seconds(1, 200), seconds(20, 5)], [60, 150]);
    }
}
