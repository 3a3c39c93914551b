//! A project's record: the sum of its events.

use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::{
    Birth, Breaker, Change, Error, ErrorCode, Event, Kind, ProjectId, ProjectInfo, Result,
    SessionId, State, Timestamp, ports::Repo,
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProjectRecord {
    pub id: ProjectId,
    pub repo: Repo,
    pub created_at: Timestamp,
    /// A removed project keeps its id and its sessions' numbers, for when its repo is added again.
    pub removed: bool,
    pub trusted: Option<String>,
    pub open_breakers: Vec<Breaker>,
    pub last_number: u64,
    pub terminated: usize,
}

impl ProjectRecord {
    pub fn new(id: ProjectId, repo: Repo, created_at: Timestamp) -> Self {
        Self {
            id,
            repo,
            created_at,
            removed: false,
            trusted: None,
            open_breakers: Vec::new(),
            last_number: 0,
            terminated: 0,
        }
    }

    pub fn apply(&mut self, event: &Event) {
        match &event.change {
            Change::ProjectAdded { repo } => {
                (self.repo, self.removed, self.created_at) = (repo.clone(), false, event.at)
            }
            Change::ProjectRemoved => {
                (self.removed, self.trusted, self.open_breakers) = (true, None, Vec::new())
            }
            Change::ProjectTrusted { digest } => self.trusted = Some(digest.clone()),
            Change::BreakerOpened { breaker } => self.open_breakers.push(*breaker),
            Change::BreakerReset => self.open_breakers.clear(),
            Change::SessionSpawned { session } => {
                self.last_number = self.last_number.max(session.site.session.number())
            }
            _ => {}
        }
    }

    pub fn info<'a>(&self, sessions: impl Iterator<Item = &'a Record>) -> ProjectInfo {
        let states: Vec<State> = sessions
            .map(|record| record.phase.state())
            .filter(|state| *state != State::Terminated)
            .collect();
        ProjectInfo {
            id: self.id.clone(),
            path: self.repo.checkout.clone(),
            is_missing: false,
            sessions: states.len(),
            stopped: states.iter().filter(|state| **state == State::Stopped).count(),
            terminated: self.terminated,
            open_breakers: self.open_breakers.clone(),
            not_watched: None,
            created_at: self.created_at,
        }
    }
}

/// What no two unterminated sessions of a project may share.
#[derive(Clone, Copy, Debug, Default)]
pub struct Claims<'a> {
    pub name: Option<&'a str>,
    pub branch: Option<&'a str>,
    /// The base, if the session is its orchestrator.
    pub orchestrates: Option<&'a str>,
}

impl<'a> Claims<'a> {
    pub fn of_birth(birth: &'a Birth) -> Self {
        let orchestrates = (birth.kind == Kind::Orchestrator).then_some(birth.site.base.as_str());
        Self { name: birth.display_name.as_deref(), branch: Some(&birth.site.branch), orchestrates }
    }

    /// A restore does not claim its name again: a shared name is only a nuisance, and losing the
    /// restore to it would be worse.
    pub fn of_restore(record: &'a Record) -> Self {
        let orchestrates = (record.kind == Kind::Orchestrator).then_some(record.site.base.as_str());
        Self { name: None, branch: Some(&record.site.branch), orchestrates }
    }

    /// `others` are the project's other sessions. An id goes before a name, so a name must not be
    /// one that any of `projects` could give.
    pub fn check<'r>(
        &self,
        project: &ProjectId,
        projects: &[ProjectId],
        others: impl IntoIterator<Item = &'r Record>,
    ) -> Result<()> {
        if let Some(name) = self.name {
            crate::task::check_name(name)?;
            let is_known = |of: &ProjectId| of == project || projects.contains(of);
            if name.parse::<SessionId>().is_ok_and(|id| is_known(id.project())) {
                return Err(Error::new(
                    ErrorCode::NameInUse,
                    format!("the name {name} has the form of a session's id"),
                )
                .hint("choose another name"));
            }
        }
        for other in others {
            let id = other.id();
            if let Some(name) = self.name.filter(|name| other.name.as_deref() == Some(name)) {
                return Err(Error::new(
                    ErrorCode::NameInUse,
                    format!("{id} is already named {name}"),
                )
                .hint(format!("choose another name, or run `ao session rename {id} NAME`")));
            }
            if let Some(branch) = self.branch.filter(|branch| other.site.branch == *branch) {
                return Err(Error::new(
                    ErrorCode::BranchInUse,
                    format!("the branch {branch} belongs to {id}"),
                )
                .hint(format!("use another branch, or run `ao kill {id}` first")));
            }
            if other.kind == Kind::Orchestrator && self.orchestrates == Some(&other.site.base) {
                return Err(Error::new(ErrorCode::OrchestratorExists, format!("{id} is already the orchestrator of {project} for {}", other.site.base))
                    .hint(format!("talk to it with `ao attach {id}`, or run `ao kill {id} --include-orchestrator` first")));
            }
        }
        Ok(())
    }
}
