//! Keeps each project's standbys: as many as its settings say, made from what a spawn would get now.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::{Duration, Instant},
};

use ao_core::{
    Cause, Change, Environment, ProjectId, Result, SessionId, StandbyInfo, StandbyState,
    ports::{BranchRequest, Marker},
    rules::{
        guard::Terms,
        lifecycle::Order,
        project::ProjectRecord,
        record::{Phase, Record},
        standby::{self, Inputs},
    },
    settings::Settings,
};

use crate::{
    clock::now,
    context::Context,
    files::{blocking, disk},
    mailbox::{ProjectRequest, SessionRequest},
};

/// How often the settings and the base are looked at. The included files cost more, and get a longer time.
const ROUND: Duration = Duration::from_secs(1);
const INCLUDED_ROUND: Duration = Duration::from_secs(60);
/// A burst of events needs only one look.
const DELAY: Duration = Duration::from_millis(50);
/// How long a session that is starting keeps standbys from being prepared.
const RIGHT_OF_WAY: Duration = Duration::from_secs(5);
/// How long a shutdown or a project's removal waits for the standbys to go, beside `teardown_timeout`.
const TIME_TO_END: Duration = Duration::from_secs(5);

#[derive(Default)]
struct Keeper {
    /// The standbys that this supervisor has made, each with the `base` that was set then.
    own: HashMap<SessionId, Option<String>>,
    /// What each was last told to be made from. It is not told the same twice.
    ordered: HashMap<SessionId, Inputs>,
    /// Those that have been told to end.
    ending: HashSet<SessionId>,
    looks: HashMap<ProjectId, Look>,
    /// When the making of each project's first one last failed before it had an id.
    failed_at: HashMap<ProjectId, Instant>,
}

/// A project's inputs, and the quick signs that they may have changed.
struct Look {
    signs: (Arc<Settings>, Environment, String),
    inputs: Inputs,
    at: Instant,
}

pub(super) async fn watch(context: Arc<Context>) {
    let (mut keeper, mut changes) = (Keeper::default(), context.records().changes());
    loop {
        let (seq, is_wanted) = (context.records().last_seq(), context.has_standbys.lock().await);
        if *is_wanted {
            keeper.pass(&context).await;
        }
        drop(is_wanted);
        let journal_grows =
            async { while context.records().last_seq() == seq && changes.changed().await {} };
        let _ = tokio::time::timeout(ROUND, journal_grows).await;
        tokio::time::sleep(DELAY).await;
    }
}

/// Ends the standbys of a supervisor that is shutting down, since no other would use them.
/// The next supervisor ends any that are left.
pub(crate) async fn end_all_standbys(context: &Context) {
    let making_no_more = async { *context.has_standbys.lock().await = false };
    let _ = tokio::time::timeout(TIME_TO_END, making_no_more).await;
    end_standbys(context, |_| true).await;
}

/// Ends the standbys of these projects, and waits for that. Returns those that are stuck or too slow.
pub(crate) async fn end_standbys(
    context: &Context,
    is_meant: impl Fn(&ProjectId) -> bool,
) -> Vec<StandbyInfo> {
    let records = context.records();
    let all = records.with_standbys(|it| it.is_standby && is_meant(it.id().project()));
    let left =
        || all.iter().filter_map(|it| records.active_record(it.id()).filter(|it| it.is_standby));
    let ending = async {
        let mut changes = records.changes();
        for record in &all {
            end(context, record).await;
        }
        while left().any(|it| it.phase.teardown().stuck.is_none()) && changes.changed().await {}
    };
    let limit_of =
        |it: &Arc<Record>| context.settings_or_default(it.id().project()).teardown_timeout.0;
    let for_commands = all.iter().map(limit_of).max().unwrap_or_default();
    let _ = tokio::time::timeout(TIME_TO_END + for_commands, ending).await;
    left().map(|it| standby::describe(&it, None)).collect()
}

/// Says whether it has given the order. It does not while a spawn is taking the standby.
async fn end(context: &Context, record: &Record) -> bool {
    let order = SessionRequest::Order(Order::Terminate(Terms::default()));
    tell(context, record, order).await
}

async fn tell(context: &Context, record: &Record, request: SessionRequest) -> bool {
    let Some(_claim) = context.standbys.claim(context.records(), record.id()) else { return false };
    if let Err(error) = context.ask(record.id(), Cause::Standby, request).await {
        tracing::warn!("{}: {error}", record.id());
    }
    true
}

impl Keeper {
    async fn pass(&mut self, context: &Context) {
        let all = context.records().with_standbys(|it| it.is_standby);
        let is_there = |id: &SessionId| all.iter().any(|it| it.id() == id);
        self.own.retain(|id, _| is_there(id));
        self.ordered.retain(|id, _| is_there(id));
        self.ending.retain(is_there);

        let is_starting = |it: &Record| {
            matches!(it.phase, Phase::Starting(_)) && now().since(it.since) < RIGHT_OF_WAY
        };
        let mut is_busy = all.iter().any(|it| standby::state(it) == StandbyState::Preparing);
        for project in context.records().project_records() {
            let settings = match context.settings_files.project(&project) {
                _ if project.removed => Arc::default(),
                Ok(loaded) => loaded.settings,
                // A mistake in a file that is being edited costs no standby.
                Err(_) => continue,
            };
            let own = all.iter().filter(|it| *it.id().project() == project.id).cloned();
            let kept = self.end_surplus(context, &project, &settings, own.collect()).await;
            if settings.standby > 0
                && !is_busy
                && context.records().active_where(is_starting).is_empty()
            {
                match self.prepare_one(context, &project, &kept).await {
                    Ok(has_begun) => is_busy = has_begun,
                    Err(error) => tracing::debug!("{} gets no standby: {error}", project.id),
                }
            }
        }
    }

    /// Ends those that are too many or of no use, and returns the others.
    async fn end_surplus(
        &mut self,
        context: &Context,
        project: &ProjectRecord,
        settings: &Settings,
        all: Vec<Arc<Record>>,
    ) -> Vec<Arc<Record>> {
        let mut kept = Vec::new();
        for record in all.into_iter().filter(|it| standby::state(it) != StandbyState::Ending) {
            let (id, is_ready) = (record.id(), standby::state(&record) == StandbyState::Ready);
            let preparation = context.standbys.get(id).filter(|_| is_ready);
            let is_of_use = self.own.get(id) == Some(&settings.base)
                && (&record.site.repo, record.site.sandboxed)
                    == (&project.repo, settings.sandbox.enabled)
                && preparation.as_ref().is_none_or(|it| !it.is_spoiled);
            if !is_of_use || kept.len() >= settings.standby {
                if !self.ending.contains(id) && end(context, &record).await {
                    self.ending.insert(id.clone());
                }
                continue;
            }
            if preparation.is_some_and(|it| it.bytes.is_none()) {
                let folder = context.home().worktree(id);
                let bytes = blocking(move || disk::size(&folder)).await;
                context.standbys.update(id, |it| it.bytes = Some(bytes));
            }
            kept.push(record);
        }
        kept
    }

    /// Has one standby made, or made again, if any needs that. While one has failed, only that one is tried.
    async fn prepare_one(
        &mut self,
        context: &Context,
        project: &ProjectRecord,
        kept: &[Arc<Record>],
    ) -> Result<bool> {
        let failed = kept.iter().find(|it| standby::state(it) == StandbyState::Failed);
        let (settings, ..) = context.for_standby(&project.id).await?;
        if failed.is_none() && kept.len() < settings.standby {
            return self.spawn(context, project).await;
        }
        let Some(first) = kept.first() else { return Ok(false) };
        let inputs = self.inputs(context, first).await?;
        for record in failed.map_or(kept, std::slice::from_ref) {
            let prepared = context.standbys.get(record.id()).unwrap_or_default().inputs;
            let why = inputs
                .change_since(&prepared)
                .filter(|_| self.ordered.get(record.id()) != Some(&inputs));
            if let Some(why) = why
                && tell(context, record, SessionRequest::Store(Change::StandbyOutdated { why }))
                    .await
            {
                self.ordered.insert(record.id().clone(), inputs);
                self.looks.remove(&project.id);
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// What a standby of this one's project would be made from now.
    async fn inputs(&mut self, context: &Context, record: &Record) -> Result<Inputs> {
        let (project, mut worktree) = (record.id().project(), context.worktree(record));
        let (settings, recipe, variables) = context.for_standby(project).await?;
        let newest = context.workspace.newest_base(&record.site).await?;
        worktree.site.base_commit = newest.unwrap_or(worktree.site.base_commit);
        let signs =
            (settings.clone(), variables.inherited.clone(), worktree.site.base_commit.clone());
        let known = self
            .looks
            .get(project)
            .filter(|it| it.signs == signs && it.at.elapsed() < INCLUDED_ROUND);
        if let Some(look) = known {
            return Ok(look.inputs.clone());
        }
        let files =
            context.workspace.setup_files(&worktree, settings.setup_inputs.as_deref()).await?;
        let inputs = context.setup_inputs(&record.site.repo, &recipe, &variables, files);
        self.looks
            .insert(project.clone(), Look { signs, inputs: inputs.clone(), at: Instant::now() });
        Ok(inputs)
    }

    async fn spawn(&mut self, context: &Context, project: &ProjectRecord) -> Result<bool> {
        if self.failed_at.get(&project.id).is_some_and(|at| at.elapsed() < INCLUDED_ROUND) {
            return Ok(false);
        }
        self.failed_at.insert(project.id.clone(), Instant::now());
        let (settings, _, variables) = context.for_standby(&project.id).await?;
        let (mut request, is_sandboxed) = (BranchRequest::default(), settings.sandbox.enabled);
        (request.base, request.env) = (settings.base.clone(), variables.inherited);
        let origin = context.workspace.plan(&project.repo, &request).await?;
        let id =
            context.workspace.claim(&project.repo, &project.id, project.last_number + 1).await?;
        let (path, marker) = (
            context.new_worktree(&id, is_sandboxed, None),
            Marker::new(uuid::Uuid::new_v4().simple().to_string()),
        );
        let mut new = standby::new_session(id.clone(), project.repo.clone(), path, marker, &origin);
        new.site.sandboxed = is_sandboxed;
        context
            .ask_project(&project.id, Cause::Standby, |reply| {
                ProjectRequest::Spawn(vec![new], reply)
            })
            .await?;
        self.own.insert(id, settings.base.clone());
        self.failed_at.remove(&project.id);
        // Its included files may be newer than the last look.
        self.looks.remove(&project.id);
        Ok(true)
    }
}
