//! A session's record, recipe and folder, and the one way for its actor to store a change.

use std::{sync::Arc, time::Duration};

use ao_core::{
    Cause, Change, Environment, Error, Result, SessionId, Timestamp, Usage,
    ports::{Branch, Ended, Extent, Machine, Presence, UsageLogs},
    rules::{
        NewEvent, confinement,
        ledger::Ledger,
        recipe::{Recipe, SessionPaths, Variables},
        record::{Phase, Record},
        status::Facts,
    },
    settings::Settings,
};
use tokio::sync::Mutex;

use crate::{
    clock::now,
    context::Context,
    files::{SessionFolder, blocking, ledgers},
};

/// How long to wait before trying again what failed and could not even be stored.
const PAUSE: Duration = Duration::from_secs(2);
/// A hung tmux must not hold up a teardown.
const SCREEN_LIMIT: Duration = Duration::from_secs(3);
/// Nor must a huge log, or one on a disk that hangs. Its reading goes on, and is stored later.
const LAST_READING_LIMIT: Duration = Duration::from_secs(5);

/// A background task gets a clone, which keeps the record as it was at that time.
#[derive(Clone)]
pub(super) struct StoredSession {
    context: Arc<Context>,
    record: Arc<Record>,
    folder: SessionFolder,
    /// Only a start needs it, so a session whose recipe is lost can still be ended.
    recipe: Result<Arc<Recipe>>,
    paused_until: Option<Timestamp>,
    /// Held while the ledger is brought up to date.
    ledger: Arc<Mutex<()>>,
}

impl StoredSession {
    pub(super) fn new(context: Arc<Context>, record: Arc<Record>) -> Self {
        let folder = context.home().session(record.id());
        let paused_until = context.records().facts(record.id()).trouble.map(|_| now() + PAUSE);
        Self {
            recipe: folder.recipe().map(Arc::new),
            context,
            record,
            folder,
            paused_until,
            ledger: Arc::default(),
        }
    }

    pub(super) fn context(&self) -> &Arc<Context> {
        &self.context
    }

    pub(super) fn record(&self) -> &Arc<Record> {
        &self.record
    }

    pub(super) fn id(&self) -> &SessionId {
        self.record.id()
    }

    pub(super) fn folder(&self) -> &SessionFolder {
        &self.folder
    }

    pub(super) fn recipe(&self) -> Result<Arc<Recipe>> {
        self.recipe.clone()
    }

    pub(super) fn set_recipe(&mut self, recipe: Arc<Recipe>) {
        self.recipe = Ok(recipe);
    }

    pub(super) fn settings_or_default(&self) -> Arc<Settings> {
        self.context.settings_or_default(self.id().project())
    }

    /// Its branch, as the branch watcher last saw it.
    pub(super) fn branch(&self) -> Option<Branch> {
        self.context.records().observed(|seen| seen.branches.get(self.id()).cloned())
    }

    pub(super) fn is_running(&self) -> bool {
        self.record.phase == Phase::Running
    }

    /// The cause of what follows from a signal of its agent's.
    pub(super) fn own_signal(&self) -> Cause {
        Cause::AgentSignal { session_id: self.id().clone() }
    }

    pub(super) fn machine(&self) -> Result<Arc<dyn Machine>> {
        self.context.machine(&self.record)
    }

    /// Whether its host or its sandbox is known not to answer.
    pub(super) fn is_unreachable(&self) -> bool {
        self.context
            .records()
            .observed(|seen| seen.facts.get(self.id()).is_some_and(|it| it.unreachable.is_some()))
    }

    /// The environment of the session's agent and commands, and the paths for its next launch.
    pub(super) async fn environment(
        &self,
        mut variables: Variables,
    ) -> Result<(Environment, SessionPaths)> {
        let (machine, launch) = (self.machine()?, self.record.launch + 1);
        let (inherited, paths) =
            machine.surroundings(&self.record.site, variables.inherited, launch).await?;
        variables.inherited = inherited;
        Ok((variables.of(self.record(), &paths), paths))
    }

    pub(super) async fn inspect(&self) -> Result<Presence> {
        self.machine()?.inspect(&self.record.site).await
    }

    /// Ends all of its processes, and removes its terminal.
    pub(super) async fn end_processes(&self) -> Result<Ended> {
        let grace = self.settings_or_default().grace.0;
        self.context.standbys.update(self.id(), |it| it.is_spoiled = true);
        self.machine()?.runtime().end(&self.record.seat(), grace).await
    }

    pub(super) fn update_facts(&self, change: impl FnOnce(&mut Facts)) {
        self.context.records().update_facts(self.id(), change);
    }

    pub(super) fn refresh(&mut self) {
        if let Ok(record) = self.context.records().record(self.id()) {
            self.follow(record);
        }
    }

    /// A standby gets its recipe as it is prepared, and another from the spawn that takes it.
    fn follow(&mut self, record: Arc<Record>) {
        if std::mem::replace(&mut self.record, record).is_standby {
            self.recipe = self.folder.recipe().map(Arc::new);
        }
    }

    pub(super) async fn store(&mut self, events: Vec<NewEvent>) -> Result<()> {
        self.context.store.commit(events).await?;
        self.follow(self.context.records().record(self.id())?);
        Ok(())
    }

    pub(super) async fn store_by(
        &mut self,
        cause: &Cause,
        changes: impl IntoIterator<Item = Change>,
    ) -> Result<()> {
        let event = |change| NewEvent::session(self.id(), change, cause);
        self.store(changes.into_iter().map(event).collect()).await
    }

    /// Stores the consequences of the session's last order, with the cause of that order.
    pub(super) async fn store_results(
        &mut self,
        changes: impl IntoIterator<Item = Change>,
    ) -> Result<()> {
        self.store_by(&self.record.cause.clone(), changes).await
    }

    /// Stores the error if it is a refusal of the order `verb`, and returns it.
    pub(super) async fn refuse(&self, error: Error, verb: &str, cause: &Cause) -> Error {
        self.context.refuse(error, verb, |change| NewEvent::session(self.id(), change, cause)).await
    }

    /// Saves the screen and scrollback, and returns them, if there is a terminal that answers.
    pub(super) async fn save_screen(&self) -> Option<String> {
        let reading = self.context.screen(&self.record, Extent::History);
        let screen = tokio::time::timeout(SCREEN_LIMIT, reading).await.ok()?.ok()??;
        self.folder.save_screen(&screen.text);
        Some(screen.text)
    }

    pub(super) fn usage(&self) -> Option<Usage> {
        self.context.records().usage_of(&self.record)
    }

    /// Whether its agent's profile says where to find its usage.
    pub(super) fn has_usage(&self) -> bool {
        self.recipe.as_ref().is_ok_and(|recipe| !recipe.profile.usage.rules.is_empty())
    }

    /// Brings its usage up to date, and returns the last reset of a limit that its logs have named.
    pub(super) async fn read_usage(&self) -> Option<Timestamp> {
        let recipe = self.recipe().ok().filter(|_| self.has_usage() && self.record.launch > 0)?;
        let (this, lock) = (self.clone(), self.ledger.clone().lock_owned().await);
        // A task of its own, so that a reading which has begun is stored even if nobody waits for it.
        let reading = tokio::spawn(async move {
            let (_lock, updated) = (lock, this.update_ledger(&recipe).await);
            let ledger = updated.inspect_err(|error| tracing::warn!("{error}")).ok()?;
            if this.context.records().active_record(this.id()).is_some() {
                this.update_facts(|facts| facts.usage = ledger.usage());
            }
            ledger.resets_at
        });
        reading.await.ok()?
    }

    async fn update_ledger(&self, recipe: &Recipe) -> Result<Ledger> {
        let logs = UsageLogs {
            session: self.id().clone(),
            agent: self.record.harness.clone(),
            source: recipe.profile.usage.clone(),
            spawned_at: self.record.created_at,
            named: self.context.records().facts(self.id()).activity.logs.into_iter().collect(),
        };
        let (home, id) = (self.context.home().clone(), self.id().clone());
        let (home, id, old) =
            blocking(move || ledgers::load(&home, &id).map(|it| (home, id, it))).await?;
        let before = old.logs.clone();
        let ledger = self.machine()?.read_usage(logs, old).await?;
        if ledger.logs == before {
            return Ok(ledger);
        }
        blocking(move || ledgers::save(&home, &id, &ledger).and(Ok(ledger))).await
    }

    /// The same for an agent that has gone, which may have written its totals as it went.
    pub(super) async fn read_last_usage(&self) {
        let _ = tokio::time::timeout(LAST_READING_LIMIT, self.read_usage()).await;
    }

    /// Shows a failure that could not be stored, and holds the session's work back for a moment.
    pub(super) fn pause_on(&mut self, result: Result<()>) {
        if let Err(error) = result {
            tracing::warn!("{}: {error}", self.id());
            let error = confinement::order_waits(self.id(), error);
            self.update_facts(|facts| facts.trouble = Some(error));
            self.paused_until = Some(now() + PAUSE);
        }
    }

    pub(super) fn paused_until(&self) -> Option<Timestamp> {
        self.paused_until
    }

    /// Ends a pause whose time is up, and says whether one is left.
    pub(super) fn is_paused(&mut self) -> bool {
        if self.paused_until.is_some_and(|until| until <= now()) {
            self.resume();
        }
        self.paused_until.is_some()
    }

    pub(super) fn resume(&mut self) {
        self.paused_until = None;
        self.update_facts(|facts| facts.trouble = None);
    }
}
