//! A project's record, its id, and the names that its sessions may not share.

use serde::{Deserialize, Serialize};

use super::record::Record;
use crate::{
    Breaker, Change, Error, ErrorCode, Event, Kind, NetworkRule, NewSession, ProjectId,
    ProjectInfo, Result, SessionId, State, Timestamp, ports::Repo,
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
    /// The sessions in its landing queue, oldest order first. They may be terminated.
    pub landing: Vec<SessionId>,
    /// The sessions that left the queue last, newest first.
    pub landed: Vec<SessionId>,
    /// The latest addresses that its sandboxes have refused, of which a person has been told.
    pub refused_addresses: Vec<NetworkRule>,
}

const RESULTS_KEPT: usize = 10;
const REFUSALS_KEPT: usize = 200;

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
            landing: Vec::new(),
            landed: Vec::new(),
            refused_addresses: Vec::new(),
        }
    }

    pub fn apply(&mut self, event: &Event) {
        let is_other = |id: &SessionId| event.session_id.as_ref() != Some(id);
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
            Change::SessionSpawned { session } | Change::StandbySpawned { session } => {
                self.last_number = self.last_number.max(session.site.session.number())
            }
            Change::NetworkRefused { address } => {
                self.refused_addresses.insert(0, address.clone());
                self.refused_addresses.truncate(REFUSALS_KEPT);
            }
            Change::LandingOrdered { .. } => {
                self.landing.retain(is_other);
                self.landing.extend(event.session_id.clone());
            }
            Change::MergeMade { .. }
            | Change::CheckPassed { .. }
            | Change::LandingFailed { .. }
            | Change::SessionPurged => {
                self.landing.retain(is_other);
                self.landed.retain(is_other);
                if event.change != Change::SessionPurged {
                    self.landed.splice(..0, event.session_id.clone());
                    self.landed.truncate(RESULTS_KEPT);
                }
            }
            _ => {}
        }
    }

    pub fn info<'a>(&self, sessions: impl Iterator<Item = &'a Record>) -> ProjectInfo {
        let active: Vec<_> = sessions.filter(|it| it.phase.state() != State::Terminated).collect();
        ProjectInfo {
            id: self.id.clone(),
            path: self.repo.checkout.clone(),
            is_missing: false,
            sessions: active.len(),
            stopped: active.iter().filter(|it| it.is_owed_a_restore()).count(),
            terminated: self.terminated,
            open_breakers: self.open_breakers.clone(),
            not_watched: None,
            created_at: self.created_at,
        }
    }
}

/// The id that `repo` gets. A repo that was a project before gets its old id, and so its sessions, back.
pub fn choose_id(
    projects: &[ProjectRecord],
    repo: &Repo,
    wanted: Option<ProjectId>,
) -> Result<ProjectId> {
    let is_this_repo = |project: &&ProjectRecord| project.repo.common_dir == repo.common_dir;
    if let Some(known) = projects.iter().filter(is_this_repo).find(|project| !project.removed) {
        return Err(Error::new(
            ErrorCode::PathAlreadyRegistered,
            format!("{} is the project {} already", repo.checkout.display(), known.id),
        )
        .hint(format!("nothing was changed; `ao project get {}` shows it", known.id)));
    }
    // A removed project's id stays its own while its sessions may still be restored.
    let holder = |id: &ProjectId| {
        projects.iter().find(|project| {
            project.id == *id
                && !is_this_repo(project)
                && (!project.removed || project.terminated > 0)
        })
    };
    let Some(wanted) = wanted else {
        let plain = ProjectId::for_folder(&repo.name());
        let earlier = projects.iter().find(is_this_repo).map(|project| project.id.clone());
        return Ok(earlier
            .or_else(|| plain.candidates().find(|id| holder(id).is_none()))
            .unwrap_or(plain));
    };
    holder(&wanted).map_or(Ok(wanted.clone()), |other| {
        Err(Error::new(
            ErrorCode::NameInUse,
            format!("the id {wanted} belongs to {}", other.repo.checkout.display()),
        )
        .hint("choose another id"))
    })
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
    pub fn of_spawn(spawned: &'a NewSession) -> Self {
        let orchestrates =
            (spawned.kind == Kind::Orchestrator).then_some(spawned.site.base.as_str());
        Self {
            name: spawned.display_name.as_deref(),
            branch: Some(&spawned.site.branch),
            orchestrates,
        }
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
