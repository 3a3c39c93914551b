//! Starting a supervisor.

use std::{
    collections::BTreeMap,
    fmt,
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use ao_core::{
    Cause, Change, Environment, Error, ErrorCode, Notice, Result, State,
    ports::{Forge, Machines, Runtime, Workspace},
    rules::{NewEvent, guard::PermitIssuer},
    settings::AgentProfile,
};

use super::{Supervisor, doctor::report_damage, handle::ContextHandle, spawn};
use crate::{
    actors::{note_restart_policy, root, show_saved_activities},
    context::{Context, Listener},
    files::{
        DataFolder, blocking,
        environments::{DefaultEnvironments, Fallback},
        settings::SettingsFiles,
    },
    local_machine::LocalMachine,
    store::Store,
};

/// The parts of a [`Supervisor`]. A runtime and a workspace are required.
#[must_use]
pub struct Builder {
    home: PathBuf,
    runtime: Option<Arc<dyn Runtime>>,
    workspace: Option<Arc<dyn Workspace>>,
    forge: Option<Arc<dyn Forge>>,
    machines: Option<Arc<dyn Machines>>,
    settings_file: Option<PathBuf>,
    agents: BTreeMap<String, AgentProfile>,
    environment: Fallback,
    program: Option<PathBuf>,
    listener: Option<Listener>,
}

impl Supervisor {
    /// Begins a supervisor for the data folder `home`.
    pub fn builder(home: impl Into<PathBuf>) -> Builder {
        Builder {
            home: home.into(),
            runtime: None,
            workspace: None,
            forge: None,
            machines: None,
            settings_file: None,
            agents: BTreeMap::new(),
            environment: Arc::new(Environment::default),
            program: None,
            listener: None,
        }
    }
}

impl Builder {
    /// Sets where agents run. To choose at run time, pass a `Box<dyn Runtime>` or an
    /// `Arc<dyn Runtime>`. The same goes for the workspace and the forge.
    pub fn runtime(self, runtime: impl Runtime) -> Self {
        Self { runtime: Some(Arc::new(runtime)), ..self }
    }

    /// Sets where they work.
    pub fn workspace(self, workspace: impl Workspace) -> Self {
        Self { workspace: Some(Arc::new(workspace)), ..self }
    }

    /// Sets where pull requests and issues are followed. Without one, merges are still seen in the repo.
    pub fn forge(self, forge: impl Forge) -> Self {
        Self { forge: Some(Arc::new(forge)), ..self }
    }

    /// Lets sessions run in sandboxes and on other machines. It takes `ao_hosts::Hosts`.
    pub fn hosts(self, hosts: impl Machines) -> Self {
        Self { machines: Some(Arc::new(hosts)), ..self }
    }

    /// Sets the user's settings file. It may be missing, and is read afresh at each use.
    ///
    /// Four of its keys are for whoever builds the supervisor, and do nothing here: `forges`,
    /// `tmux_config`, `notify` and `port`. [`read_settings`](crate::read_settings) gives them to you.
    pub fn settings_file(self, path: impl Into<PathBuf>) -> Self {
        Self { settings_file: Some(path.into()), ..self }
    }

    /// Adds an agent that a [`Task`](ao_core::Task) can name. It counts as built in: the name of a
    /// built-in agent changes only the keys that `profile` sets, and the settings files go over it.
    pub fn agent(mut self, name: impl Into<String>, profile: AgentProfile) -> Self {
        self.agents.insert(name.into(), profile);
        self
    }

    /// Sets the environment for spawns that bring none, usually `Environment::inherited(std::env::vars_os())`.
    /// The default has only a plain `PATH`: agents get no variable of this process unasked. A project
    /// that the `ao` command has spawned in uses the environment of that command's latest session
    /// instead, until that session is purged or expires.
    pub fn environment(self, environment: Environment) -> Self {
        self.environment_from(move || environment.clone())
    }

    /// Like [`environment`](Self::environment), for one that is costly to find. `find` may block.
    #[doc(hidden)]
    pub fn environment_from(self, find: impl Fn() -> Environment + Send + Sync + 'static) -> Self {
        Self { environment: Arc::new(find), ..self }
    }

    /// Sets the program that agents find as `ao` on their `PATH`, and that serves an orchestrator's `ao mcp`.
    ///
    /// An orchestrator gives its orders through that program. The `ao` command needs its own
    /// daemon, so under another supervisor this must be a program that reaches you.
    pub fn program(self, path: impl Into<PathBuf>) -> Self {
        Self { program: Some(path.into()), ..self }
    }

    /// Sets who hears that a session needs a person, has finished or has died. It must not block.
    pub fn on_notice(self, listener: impl Fn(Notice) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Box::new(listener)), ..self }
    }

    /// Takes the data folder, making it if need be, and carries on from what it holds: running
    /// agents are adopted and unfinished teardowns are finished. Stopped sessions stay stopped.
    ///
    /// # Errors
    ///
    /// [`ErrorCode::HomeInUse`] if another supervisor has the folder, and
    /// [`ErrorCode::FormatTooNew`] if a later release wrote it.
    pub async fn start(self, cause: Cause) -> Result<Supervisor> {
        let Self {
            home,
            runtime,
            workspace,
            forge,
            machines,
            settings_file,
            agents,
            environment,
            program,
            listener,
        } = self;
        let (runtime, workspace) = runtime.zip(workspace).ok_or_else(|| {
            Error::new(ErrorCode::InvalidInput, "a supervisor needs a runtime and a workspace")
                .hint("call `runtime` and `workspace` on its builder")
        })?;
        let permits = permit_issuer()?;
        let addresses = runtime.clone();
        let (store, bin) = blocking(move || {
            let (home, lock) = DataFolder::take(&home)?;
            let bin = program.map(|program| home.link_program(&program)).transpose()?;
            Ok::<_, Error>((Store::open(home, lock, Some(addresses))?, bin))
        })
        .await?;
        let settings_files = Arc::new(SettingsFiles::new(settings_file, agents));
        let home = store.records().home().clone();
        let local =
            Arc::new(LocalMachine::new(home.clone(), runtime.clone(), workspace.clone(), bin));
        let environments = DefaultEnvironments::open(home, environment);
        let context = Arc::new(Context {
            store,
            runtime,
            workspace,
            forge,
            settings_files,
            environments,
            local,
            machines,
            listener,
            permits,
            started_by: cause,
            started_at: crate::clock::now(),
            root: Default::default(),
            stopping: Default::default(),
            stopped: Default::default(),
            noting_news: Default::default(),
            next_retry: Default::default(),
            naming: Default::default(),
            admitting: Default::default(),
            poll_soon: Default::default(),
            just_spawned: Default::default(),
            pending_restores: Default::default(),
            locks: Default::default(),
            standbys: Default::default(),
            has_standbys: true.into(),
        });

        // On a full disk there is still much to read, and agents to watch.
        let started = Change::SupervisorStarted {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            pid: std::process::id(),
        };
        if let Err(error) = context
            .store
            .commit([NewEvent::global(started, &context.started_by)])
            .await
            .and(report_damage(&context).await)
        {
            tracing::error!("{error}");
        }
        spawn::clean_up_all(&context);
        if context.records().with_standbys(|_| true).is_empty() {
            let _ = crate::files::disk::remove(&crate::files::ssh_agents::folder(
                context.home().path(),
            ));
        }
        for exited in context.records().active_where(|record| record.phase.state() == State::Exited)
        {
            note_restart_policy(&context, &exited);
        }
        let reader = context.clone();
        blocking(move || show_saved_activities(&reader)).await;
        let handle = ContextHandle::new(context.clone());
        root::start(&context).await?;
        Ok(Supervisor { context: handle })
    }
}

/// All supervisors of a process share its one issuer, which no other code can then have.
fn permit_issuer() -> Result<&'static PermitIssuer> {
    static ISSUER: LazyLock<Option<PermitIssuer>> = LazyLock::new(PermitIssuer::take);
    ISSUER.as_ref().ok_or_else(|| {
        Error::new(
            ErrorCode::Internal,
            "other code in this process has taken the issuer of permits",
        )
        .hint("leave `ao_core::rules` to the supervisor")
    })
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("home", &self.home).finish_non_exhaustive()
    }
}
