//! The landing queue's own folder, with its worktree, and the commands that run there.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use ao_core::{
    Environment, LONGEST_CHECK_LOG, ProjectId, Result, SessionId, Span,
    ports::{
        Exit, Job, Lazy, Machine, Marker, Origin, Place, Placement, QueueSite, Repo, Seat, Site,
    },
    rules::{grants::Grants, landing::failures::FailedCommand, recipe::Variables},
};
use serde::{Deserialize, Serialize};

use crate::{
    actors::port_blocks,
    context::Context,
    files::{Durability, blocking, disk},
};

/// The names in the folder. A project's id cannot begin with a dot, so its worktree has neither.
const IDENTITY: &str = ".queue.json";
const TEARDOWN: &str = ".teardown.json";
/// It holds all that is for the work of sandboxed sessions, which has a worktree of its own.
const SANDBOX: &str = ".sandbox";

/// It is on disk before anything runs, so that the next supervisor can end what a crash leaves.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Identity {
    repo: Repo,
    marker: Marker,
    port_base: u16,
}

#[derive(Clone)]
pub(super) struct QueueFolder {
    context: Arc<Context>,
    seat: Seat,
    repo: Repo,
    port_base: u16,
    is_sandboxed: bool,
}

/// What some commands printed, and the one that failed, if one did.
#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    pub(super) log: String,
    pub(super) failed: Option<FailedCommand>,
}

impl QueueFolder {
    /// The name of the queue among the seats and locks of sessions, whose numbers begin at 1.
    pub(super) fn seat_id(project: &ProjectId) -> SessionId {
        SessionId::new(project, 0)
    }

    pub(super) fn find(context: &Arc<Context>, project: &ProjectId) -> Result<Option<Self>> {
        let identity = disk::read_json(&context.home().landing(project).join(IDENTITY))?;
        Ok(identity.map(|identity| Self::new(context, project, identity)))
    }

    pub(super) async fn create(context: &Arc<Context>, project: &ProjectId) -> Result<Self> {
        let _naming = context.naming.lock().await;
        let identity = Identity {
            repo: context.records().project(project.as_str())?.repo,
            marker: Marker::new(uuid::Uuid::new_v4().simple().to_string()),
            port_base: port_blocks::choose(context.records(), None)?,
        };
        let (path, content) = (context.home().landing(project).join(IDENTITY), identity.clone());
        blocking(move || disk::write_json(&path, &content, Durability::Synced)).await?;
        Ok(Self::new(context, project, identity))
    }

    fn new(context: &Arc<Context>, project: &ProjectId, identity: Identity) -> Self {
        let Identity { repo, marker, port_base } = identity;
        context.records().update_queue(project, |queue| queue.port_base = Some(port_base));
        Self {
            context: context.clone(),
            seat: Seat::new(Self::seat_id(project), marker),
            repo,
            port_base,
            is_sandboxed: false,
        }
    }

    /// The same folder, for work that is sandboxed or is not.
    pub(super) fn for_sandboxed(&self, is_sandboxed: bool) -> Self {
        Self { is_sandboxed, ..self.clone() }
    }

    /// Where candidates are checked out and the commands run.
    pub(super) fn machine(&self) -> Result<Arc<dyn Machine>> {
        if !self.is_sandboxed {
            return Ok(self.context.local.clone());
        }
        let (context, project) = (self.context.clone(), self.project().clone());
        let grants = Lazy(Arc::new(move || {
            let settings = context.settings_files.users_own(&project)?;
            let variables = Variables {
                inherited: context.environments.read(&project),
                ..Variables::default()
            };
            let env = variables.users_own(&settings, false);
            Ok(Grants { settings: settings.sandbox.clone(), env, ..Grants::default() })
        }));
        Ok(self.context.machines()?.machine(Placement {
            site: self.as_session(),
            seat: self.seat.clone(),
            port_base: self.port_base,
            has_started: true,
            has_worktree: false,
            generation: None,
            folder: self.path(""),
            runtime: self.context.runtime.clone(),
            place: Place::Sandbox(grants),
        }))
    }

    fn as_session(&self) -> Site {
        let (id, repo) = (self.seat.session.clone(), self.repo.clone());
        let mut site = Site::new(id, repo, self.worktree(), String::new(), &Origin::default());
        site.sandboxed = self.is_sandboxed;
        site
    }

    pub(super) fn repo(&self) -> &Repo {
        &self.repo
    }

    fn project(&self) -> &ProjectId {
        self.seat.session.project()
    }

    fn path(&self, name: &str) -> PathBuf {
        let folder = self.context.home().landing(self.project());
        if self.is_sandboxed { folder.join(SANDBOX) } else { folder }.join(name)
    }

    fn worktree(&self) -> PathBuf {
        let (id, local) = (&self.seat.session, self.path(self.seat.session.as_str()));
        let sandboxes = self.context.machines.as_ref().filter(|_| self.is_sandboxed);
        sandboxes.map(|it| it.worktree(None, id, &local)).unwrap_or(local)
    }

    /// The site for moving `base`. What git starts there is the user's, and is never ended.
    pub(super) async fn site(&self, base: &str) -> QueueSite {
        let mut site = QueueSite::default();
        // No file that git runs from here may be in a sandbox's reach.
        let path = if self.is_sandboxed { self.path("merged") } else { self.worktree() };
        (site.path, site.base, site.is_untrusted) = (path, base.to_owned(), self.is_sandboxed);
        site.env = self.context.environments.of(self.project()).await;
        if let Some(path) = site.env.get("PATH").filter(|_| self.is_sandboxed) {
            let checkout = &self.repo.checkout;
            let is_home =
                site.env.get("HOME").is_some_and(|home| Path::new(home).starts_with(checkout));
            // git, and what it runs, would be looked for among the work's own files.
            let is_safe = |it: &&str| {
                it.starts_with('/') && (is_home || !Path::new(it).starts_with(checkout))
            };
            let safe: Vec<_> = path.split(':').filter(is_safe).collect();
            site.env.set("PATH", safe.join(":"));
        }
        site.time_limit = self.context.settings_or_default(self.project()).setup_timeout.0;
        site
    }

    /// The site for building on `base`. What git starts there is one of the queue's processes.
    pub(super) async fn marked_site(&self, base: &str) -> QueueSite {
        let mut site = self.site(base).await;
        if !self.is_sandboxed {
            site.env = self.context.local.inherited_in(site.env, &self.repo, &site.path);
        }
        site.env.set(Marker::VARIABLE, self.seat.marker.as_str());
        site
    }

    /// The queue's processes run the code of this session, so they get no more rights than its agent.
    pub(super) fn act_as(&self, session: &SessionId) {
        let seat = Some((self.seat.clone(), session.clone()));
        self.context.records().update_queue(self.project(), |queue| queue.seat = seat);
    }

    /// Runs the commands in turn until one fails, and adds to `run`. `show` is told of each.
    pub(super) async fn run(
        &self,
        commands: &[String],
        limit: Span,
        run: &mut Run,
        show: impl Fn(&str),
    ) -> Result<()> {
        let mut job = Job::default();
        let machine = self.machine()?;
        (job.directory, job.env) = (self.worktree(), self.environment(&*machine).await?);
        (job.time_limit, job.output_limit) = (Some(limit.0), Some(LONGEST_CHECK_LOG));
        for command in commands {
            show(command);
            job.script.clone_from(command);
            let result = machine.runtime().run(&self.seat, &job).await?;
            run.log += &format!("$ {command}\n{}", result.output);
            run.log.extend((!run.log.ends_with('\n')).then_some('\n'));
            run.log.drain(
                ..run.log.ceil_char_boundary(run.log.len().saturating_sub(LONGEST_CHECK_LOG)),
            );
            let how = match result.exit {
                Some(Exit::Code(0)) => continue,
                Some(_) => "fails".to_owned(),
                None => format!("does not finish within {limit}"),
            };
            run.failed = Some(FailedCommand { command: command.clone(), how });
            break;
        }
        Ok(())
    }

    async fn environment(&self, machine: &dyn Machine) -> Result<Environment> {
        let env = self.context.environments.of(self.project()).await;
        let (inherited, paths) = machine.surroundings(&self.as_session(), env, 0).await?;
        let settings = self.context.settings_or_default(self.project()).env.clone();
        let variables = Variables { inherited, settings, ..Variables::default() };
        Ok(variables.for_seat(&self.seat.session, self.port_base, &paths))
    }

    /// Undoes the last set-up, and notes the commands that will undo the next one.
    pub(super) async fn renew_teardown(&self, next: &[String]) -> Result<()> {
        let limit = self.context.settings_or_default(self.project()).teardown_timeout;
        for command in disk::read_json::<Vec<String>>(&self.path(TEARDOWN))?.unwrap_or_default() {
            let mut run = Run::default();
            if self.run(&[command], limit, &mut run, |_| ()).await.is_err() || run.failed.is_some()
            {
                tracing::warn!(
                    "a teardown command failed in the landing queue of {}",
                    self.project()
                );
            }
        }
        disk::write_json(&self.path(TEARDOWN), &next, Durability::Cached)
    }

    pub(super) async fn end_processes(&self) -> Result<()> {
        let grace = self.context.settings_or_default(self.project()).grace.0;
        let machine = self.sandbox().as_ref().unwrap_or(self).machine()?;
        machine.runtime().end(&self.seat, grace).await.map(drop)
    }

    /// The folder for sandboxed work, if there has been any.
    fn sandbox(&self) -> Option<Self> {
        Some(self.for_sandboxed(true))
            .filter(|it| self.context.machines.is_some() && it.path("").exists())
    }

    /// Removes the worktree, with all that its commands have left.
    pub(super) async fn clear(&self) -> Result<()> {
        self.end_processes().await?;
        self.renew_teardown(&[]).await?;
        self.end_processes().await?;
        self.machine()?.remove_queue(&self.repo, &self.site("").await).await
    }

    pub(super) async fn remove(&self) -> Result<()> {
        for part in self.sandbox().iter().chain([self]) {
            part.clear().await?;
        }
        self.context.records().observe(|seen| drop(seen.queues.remove(self.project())));
        disk::remove(&self.path(""))
    }
}
