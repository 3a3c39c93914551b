//! Finding sessions and projects.

use std::{path::Path, sync::Arc};

use ao_core::{
    Change, Error, ErrorCode, Host, ProjectId, ProjectInfo, Queue, Result, SessionId, SessionInfo,
    Timestamp,
    ports::Repo,
    rules::{
        landing::listing,
        project::{Claims, ProjectRecord},
        record::Record,
    },
    text::{nearest, one_line},
};

use super::{EventFilter, Records, keys};

/// Which sessions to list. The default is all that are not terminated.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct SessionFilter {
    /// Only those of this project.
    pub project: Option<ProjectId>,
    /// The terminated ones too.
    pub include_terminated: bool,
    /// Of those, only this many, the last to have ended. The rest are not read.
    pub latest: Option<usize>,
    /// Only terminated ones, which ended before this one: its [`changed_at`](SessionInfo::changed_at) and
    /// its id. With `latest`, this goes through a long history a page at a time.
    pub before: Option<(Timestamp, SessionId)>,
}

impl SessionFilter {
    /// Every session, the terminated ones too.
    pub fn all() -> Self {
        Self { include_terminated: true, ..Self::default() }
    }

    /// Narrows it to one project.
    #[must_use]
    pub fn project(self, project: ProjectId) -> Self {
        Self { project: Some(project), ..self }
    }
}

impl Records {
    /// The sessions that `filter` lets through, by id.
    pub fn sessions(&self, filter: &SessionFilter) -> Result<Vec<SessionInfo>> {
        let mut records = self.query(|projection| {
            let (project, count) = (filter.project.as_ref(), filter.latest.unwrap_or(usize::MAX));
            if let Some((time, id)) = &filter.before {
                return projection.last_ended(keys::ended_before(*time, id), project, count);
            }
            let mut records: Vec<_> =
                projection.active.values().filter(|it| !it.is_standby).cloned().collect();
            if filter.include_terminated {
                projection.verify_endings()?;
                records.extend(projection.last_ended(keys::all(keys::ENDED_AT), project, count)?);
            }
            Ok(records)
        })?;
        records.retain(|record| {
            filter.project.as_ref().is_none_or(|project| project == record.id().project())
        });
        records.sort_by(|a, b| a.id().cmp(b.id()));
        Ok(records.iter().map(|record| self.describe(record)).collect())
    }

    /// One session, by its id, its name or `project:name`.
    ///
    /// A name means the session that is not terminated, and else the last to have had it.
    pub fn session(&self, name: impl AsRef<str>) -> Result<SessionInfo> {
        Ok(self.describe(&*self.resolve(name.as_ref())?))
    }

    /// The session whose worktree holds `path`.
    pub fn session_at(&self, path: impl AsRef<Path>) -> Option<SessionInfo> {
        let path = path.as_ref();
        let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let worktrees = self.home().worktrees();
        let Ok(within) = path.strip_prefix(worktrees.canonicalize().unwrap_or(worktrees)) else {
            let adopted = self
                .active_where(|it| it.site.adopted.is_some() && path.starts_with(&it.site.path));
            return adopted.first().map(|record| self.describe(record));
        };
        let id = within.iter().nth(1)?.to_str()?.parse().ok()?;
        Some(self.describe(&*self.record(&id).ok().filter(|it| !it.is_standby)?))
    }

    /// The projects, by id.
    pub fn projects(&self) -> Vec<ProjectInfo> {
        self.project_records()
            .iter()
            .filter(|project| !project.removed)
            .map(|project| self.describe_project(project))
            .collect()
    }

    /// The hosts, by name.
    pub fn hosts(&self) -> Vec<Host> {
        self.projection().summary.hosts.values().cloned().collect()
    }

    pub(crate) fn host(&self, name: &str) -> Result<Host> {
        let projection = self.projection();
        let hosts = &projection.summary.hosts;
        hosts.get(name).cloned().ok_or_else(|| {
            let near = nearest(name, hosts.keys().map(String::as_str));
            let hint = near
                .map_or("`ao host add` adds one".to_owned(), |it| format!("did you mean `{it}`?"));
            Error::new(ErrorCode::HostNotFound, format!("there is no host {}", one_line(name, 80)))
                .hint(hint)
        })
    }

    /// The landing queue of one project, or those of all.
    pub fn queue(&self, project: Option<&ProjectId>) -> Queue {
        let mut queue = Queue::default();
        let is_wanted = |it: &ProjectRecord| !it.removed && project.is_none_or(|id| *id == it.id);
        for project in self.project_records().into_iter().filter(is_wanted) {
            for record in self.in_queue(&project.id) {
                let step = self.landing_step(&record);
                listing::add_pending(&mut queue, &record, step.as_deref());
            }
            let finished = project.landed.iter().filter_map(|id| self.record(id).ok());
            finished.for_each(|record| listing::add_result(&mut queue, &record));
        }
        queue.waiting.sort_by_key(|entry| entry.at);
        queue.results.sort_by_key(|entry| std::cmp::Reverse(entry.at));
        queue
    }

    /// The sessions that have an order in the project's landing queue, oldest order first.
    pub(crate) fn in_queue(&self, project: &ProjectId) -> Vec<Arc<Record>> {
        let ids = self.project_record(project).map(|project| project.landing).unwrap_or_default();
        ids.iter().filter_map(|id| self.record(id).ok()).collect()
    }

    pub(crate) fn describe_project(&self, project: &ProjectRecord) -> ProjectInfo {
        let mut info = project.info(self.active_in(&project.id).iter().map(Arc::as_ref));
        info.is_missing = !project.repo.common_dir.exists();
        info.not_watched = self.observed(|seen| seen.not_watched.get(&project.id).cloned());
        info
    }

    pub(crate) fn resolve(&self, given: &str) -> Result<Arc<Record>> {
        if let Ok(id) = given.parse::<SessionId>()
            && let Some(record) = self.query(|projection| projection.record(&id))?
        {
            let standby = || {
                Error::new(
                    ErrorCode::SessionNotFound,
                    format!("{id} is a standby, and no session yet"),
                )
                .hint("`ao status` shows it, and the setting `standby` says how many are kept")
            };
            return if record.is_standby { Err(standby()) } else { Ok(record) };
        }
        let (project, name) =
            given.split_once(':').map_or((None, given), |(project, name)| (Some(project), name));
        let fits = |record: &Arc<Record>| {
            record.name.as_deref() == Some(name)
                && project.is_none_or(|project| record.id().project().as_str() == project)
        };
        let mut found: Vec<_> = self.active().into_iter().filter(fits).collect();
        if found.is_empty() {
            found = self
                .query(|projection| projection.pointed_to(keys::named(name)))?
                .into_iter()
                .filter(fits)
                .collect();
            found.sort_by_key(|record| {
                (record.id().project().clone(), std::cmp::Reverse(record.since))
            });
            found.dedup_by_key(|record| record.id().project().clone());
        }
        match &found[..] {
            [] => Err(self.was_purged(given).unwrap_or_else(|| self.not_found(given))),
            [one] => Ok(one.clone()),
            several => {
                let ids: Vec<&str> = several.iter().map(|record| record.id().as_str()).collect();
                Err(Error::new(
                    ErrorCode::NameInUse,
                    format!("{} sessions are named {name}", ids.len()),
                )
                .hint(format!("use an id: {}", ids.join(", "))))
            }
        }
    }

    /// The terminated sessions that have this name.
    pub(crate) fn terminated_named(&self, name: &str) -> Result<Vec<Arc<Record>>> {
        let mut found = self.query(|projection| projection.pointed_to(keys::named(name)))?;
        found.retain(|record| record.name.as_deref() == Some(name));
        Ok(found)
    }

    /// A purged session as it last was, with the cause of its purge. It is forgotten, but its
    /// events are not.
    pub fn purged(&self, id: &SessionId) -> Option<SessionInfo> {
        let events = self.events(&EventFilter::default().session(id.clone())).ok()?;
        let purge = events.iter().position(|event| event.change == Change::SessionPurged)?;
        let spawn =
            events.iter().position(|it| matches!(it.change, Change::SessionSpawned { .. }))?;
        let (spawned, life) = events.get(spawn..purge)?.split_first()?;
        let Change::SessionSpawned { session } = &spawned.change else { return None };
        let mut record = Record::new(session, &spawned.cause, spawned.at);
        life.iter().for_each(|event| record.apply(event));
        Some(self.describe(&record))
    }

    fn was_purged(&self, given: &str) -> Option<Error> {
        let cause = self.purged(&given.parse().ok()?)?.cause;
        let error =
            Error::new(ErrorCode::SessionNotFound, format!("{given} was purged, because {cause}"));
        Some(error.hint(format!("`ao log --session {given}` shows its history")))
    }

    fn not_found(&self, given: &str) -> Error {
        let projection = self.projection();
        let active = projection
            .active
            .values()
            .filter(|record| !record.is_standby)
            .flat_map(|record| [Some(record.id().as_str()), record.name.as_deref()])
            .flatten();
        let lately = projection
            .recent
            .iter()
            .rev()
            .filter_map(|event| event.session_id.as_ref())
            .map(SessionId::as_str);
        let hint = match nearest(given, active.chain(lately).filter(|known| *known != given)) {
            Some(near) => {
                format!("did you mean `{near}`? `ao ls --include-terminated` lists them all")
            }
            None => "`ao ls --include-terminated` lists the sessions".to_owned(),
        };
        Error::new(
            ErrorCode::SessionNotFound,
            format!("there is no session {}", one_line(given, 80)),
        )
        .hint(hint)
    }

    pub(crate) fn record(&self, id: &SessionId) -> Result<Arc<Record>> {
        self.query(|projection| projection.record(id))?.ok_or_else(|| self.not_found(id.as_str()))
    }

    /// The session, if it is active: not terminated, or being purged. Each active session has an actor.
    pub(crate) fn active_record(&self, id: &SessionId) -> Option<Arc<Record>> {
        self.projection().active.get(id).cloned()
    }

    pub(crate) fn active(&self) -> Vec<Arc<Record>> {
        self.active_where(|_| true)
    }

    pub(crate) fn active_in(&self, project: &ProjectId) -> Vec<Arc<Record>> {
        self.active_where(|record| record.id().project() == project)
    }

    pub(crate) fn active_where(&self, wanted: impl Fn(&Record) -> bool) -> Vec<Arc<Record>> {
        self.with_standbys(|record| !record.is_standby && wanted(record))
    }

    /// The same for all that has an actor, a worktree and ports.
    pub(crate) fn with_standbys(&self, wanted: impl Fn(&Record) -> bool) -> Vec<Arc<Record>> {
        self.projection().active.values().filter(|record| wanted(record)).cloned().collect()
    }

    /// Whether a session of `project` may have these. The `claimant` does not stand in its own way.
    pub(crate) fn check(
        &self,
        claims: Claims<'_>,
        project: &ProjectId,
        claimant: Option<&SessionId>,
    ) -> Result<()> {
        let projects: Vec<_> = self.projection().summary.projects.keys().cloned().collect();
        let active = self.active_in(project);
        let others = active.iter().map(Arc::as_ref).filter(|other| Some(other.id()) != claimant);
        claims.check(project, &projects, others)
    }

    pub(crate) fn terminated_between(
        &self,
        from: Timestamp,
        to: Timestamp,
    ) -> Result<Vec<Arc<Record>>> {
        self.query(|projection| projection.pointed_to(keys::between(keys::ENDED_AT, from, to)))
    }

    pub(crate) fn due_to_expire(&self, now: Timestamp) -> Result<Vec<Arc<Record>>> {
        self.query(|projection| {
            projection.pointed_to(keys::between(keys::EXPIRES_AT, Timestamp::default(), now))
        })
    }

    /// Removed ones too.
    pub(crate) fn project_records(&self) -> Vec<ProjectRecord> {
        self.projection().summary.projects.values().cloned().collect()
    }

    /// Removed ones too.
    pub(crate) fn project_record(&self, id: &ProjectId) -> Option<ProjectRecord> {
        self.projection().summary.projects.get(id).cloned()
    }

    pub(crate) fn project_of(&self, repo: &Repo) -> Option<ProjectRecord> {
        self.projection()
            .summary
            .projects
            .values()
            .find(|project| !project.removed && project.repo.common_dir == repo.common_dir)
            .cloned()
    }

    pub(crate) fn project(&self, id: &str) -> Result<ProjectRecord> {
        let projects = self.project_records();
        let not_found = |message: String, hint: String| {
            Err(Error::new(ErrorCode::ProjectNotFound, message).hint(hint))
        };
        match projects.iter().find(|project| project.id.as_str() == id) {
            Some(project) if project.removed => not_found(
                format!("the project {id} was removed"),
                format!(
                    "run `ao project add` in {} to have it back",
                    project.repo.checkout.display()
                ),
            ),
            Some(project) => Ok(project.clone()),
            None => {
                let near = nearest(
                    id,
                    projects
                        .iter()
                        .filter(|project| !project.removed)
                        .map(|project| project.id.as_str()),
                );
                let hint = near.map_or_else(
                    || "`ao project ls` lists the projects".to_owned(),
                    |near| format!("did you mean `{near}`?"),
                );
                not_found(format!("there is no project {}", one_line(id, 80)), hint)
            }
        }
    }
}
