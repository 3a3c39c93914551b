//! The port through which sessions run in sandboxes and on hosts.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use super::{
    Candidate, Head, Launch, Presence, QueueSite, Removal, Repo, Runtime, Saved, Seat, Site,
    StandbyPlace, Worktree,
};
use crate::{
    Environment, Error, Host, HostAddress, NetworkRule, Permit, ProjectId, Result, SessionId,
    Timestamp,
    agent::{Profile, UsageSource},
    rules::{
        activity::Signal, backlog::finishing::DoneNote, grants::Grants, ledger::Ledger,
        recipe::SessionPaths,
    },
    settings::HostSettings,
};

/// Sandboxes and hosts. The crate `ao-hosts` has the only implementation, so the methods are not
/// part of the stable API.
#[async_trait]
pub trait Machines: fmt::Debug + Send + Sync + 'static {
    /// Checks that a sandbox can be made, and names the tool and its version.
    #[doc(hidden)]
    async fn check_sandbox(&self) -> Result<String>;

    /// Checks a new host. `agents` are the programs to look for, by profile.
    #[doc(hidden)]
    async fn examine(
        &self,
        name: &str,
        address: HostAddress,
        agents: BTreeMap<String, String>,
        install: bool,
    ) -> Result<Host>;

    /// Whether the host answers now.
    #[doc(hidden)]
    async fn reach(&self, host: &Host) -> Result<()>;

    /// Why the host did not answer when it was last tried. It does not wait, and has it tried again.
    #[doc(hidden)]
    fn problem(&self, host: &Host) -> Option<Error>;

    /// What the host holds for this data folder beside `sessions` and `projects`. Nothing is removed.
    #[doc(hidden)]
    async fn strays(
        &self,
        host: &Host,
        sessions: &[SessionId],
        projects: &[ProjectId],
    ) -> Result<Vec<Error>>;

    /// Deletes what the host keeps of a project that has no session left. An error says why that stays.
    /// A host that cannot be asked is no error, as it may never have had the project.
    #[doc(hidden)]
    async fn forget_project(&self, host: &Host, project: &ProjectId) -> Result<()>;

    /// Lets go of a host that has no session left. An error says why its folder stays there.
    #[doc(hidden)]
    async fn leave(&self, host: &Host) -> Result<()>;

    /// The folder of a session's worktree on a host, or else in a sandbox whose folder is `local`.
    #[doc(hidden)]
    fn worktree(&self, host: Option<&Host>, session: &SessionId, local: &Path) -> PathBuf;

    /// The machine of one session, or of a landing queue's sandbox. It does no I/O.
    #[doc(hidden)]
    fn machine(&self, placement: Placement) -> Arc<dyn Machine>;
}

/// Where a session runs.
#[doc(hidden)]
#[derive(Clone, Debug)]
pub struct Placement {
    pub site: Site,
    pub seat: Seat,
    pub port_base: u16,
    /// Whether it has ever left the queue.
    pub has_started: bool,
    /// Whether its worktree has been made, and not removed since.
    pub has_worktree: bool,
    /// The number of the snapshot that holds all of its work, if one does.
    pub generation: Option<u32>,
    /// Its own folder in the data folder.
    pub folder: PathBuf,
    /// The supervisor's own runtime, which holds a sandbox's terminal.
    pub runtime: Arc<dyn Runtime>,
    pub place: Place,
}

#[doc(hidden)]
#[derive(Clone, Debug)]
pub enum Place {
    Sandbox(Lazy<Grants>),
    Host(Box<Host>, Lazy<HostSettings>),
}

/// A value that is read from the settings each time that it is needed.
#[doc(hidden)]
#[derive(Clone)]
pub struct Lazy<T>(pub Arc<dyn Fn() -> Result<T> + Send + Sync>);

impl<T> Lazy<T> {
    pub fn read(&self) -> Result<T> {
        self.0()
    }
}

impl<T> fmt::Debug for Lazy<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Lazy")
    }
}

/// All that a session's actor does where the agent is. The calls that [`Workspace`](super::Workspace)
/// has too mean the same here.
///
/// Any call may fail with [`HostUnreachable`](crate::ErrorCode::HostUnreachable), which says nothing of
/// whether it took effect. What a remote machine answers is untrusted.
#[doc(hidden)]
#[async_trait]
pub trait Machine: fmt::Debug + Send + Sync {
    fn runtime(&self) -> &dyn Runtime;

    async fn make(&self, worktree: &Worktree, saved: Option<&Saved>) -> Result<Vec<String>>;
    async fn inspect(&self, site: &Site) -> Result<Presence>;
    async fn save(&self, worktree: &Worktree, generation: u32, caches: &[String]) -> Result<Saved>;
    async fn restore_discarded(&self, worktree: &Worktree, earlier: &Saved) -> Result<()>;
    /// When it returns, the saved work is in this data folder, and the machine holds nothing of the session.
    async fn remove(
        &self,
        permit: &Permit,
        worktree: &Worktree,
        saved: Option<&Saved>,
    ) -> Result<Removal>;
    async fn cancel_removal(&self, worktree: &Worktree, saved: &Saved) -> Result<()>;
    async fn diff(
        &self,
        worktree: &Worktree,
        saved: Option<&Saved>,
        since: Option<&str>,
    ) -> Result<String>;
    async fn follow_base(&self, worktree: &Worktree) -> Result<Option<String>>;
    async fn take_standby(&self, worktree: &Worktree, from: &StandbyPlace) -> Result<()>;
    async fn discard_standby(&self, worktree: &Worktree, branch: &str) -> Result<()>;
    /// When it returns, the project's repo has the session's commits.
    async fn is_dirty(&self, worktree: &Worktree) -> Result<bool>;

    async fn build_candidate(
        &self,
        repo: &Repo,
        queue: &QueueSite,
        start: &str,
        heads: &[Head],
    ) -> Result<Candidate>;
    async fn note_setup(&self, repo: &Repo, queue: &QueueSite, setup: Option<&str>) -> Result<()>;
    async fn remove_queue(&self, repo: &Repo, queue: &QueueSite) -> Result<()>;

    /// What a process in the worktree inherits, in place of the spawner's `env`, and the paths for
    /// the launch with this number.
    async fn surroundings(
        &self,
        site: &Site,
        env: Environment,
        launch: u32,
    ) -> Result<(Environment, SessionPaths)>;
    /// Writes the files of a launch, and returns the launch as it is to be made.
    async fn prepare(&self, plan: LaunchPlan) -> Result<Launch>;

    /// The oldest of the session's signals. They stay until they are discarded.
    async fn signals(&self, session: &SessionId) -> Result<SignalBatch>;
    async fn discard_signals(&self, session: &SessionId, files: Vec<String>) -> Result<()>;
    /// Returns once the session has signals. Meanwhile a remote machine sends the session's commits
    /// here, and gets the base's.
    async fn wait_for_signals(&self, site: &Site) -> Result<()>;
    /// When `ao done` left a note, and the note if it can be read.
    async fn done_note(&self, site: &Site) -> Result<Option<(Timestamp, Option<DoneNote>)>>;
    async fn discard_done_note(&self, site: &Site) -> Result<()>;
    /// Adds to the ledger what the agent has logged since it was last read.
    async fn read_usage(&self, logs: UsageLogs, ledger: Ledger) -> Result<Ledger>;

    /// Whether the machine answers.
    async fn reach(&self) -> Result<()> {
        Ok(())
    }

    /// Gets what the session needs to work, such as its pod.
    async fn wake(&self) -> Result<()> {
        Ok(())
    }

    /// Gives that up, for a session that is stopped.
    async fn rest(&self) -> Result<()> {
        Ok(())
    }

    /// How a person runs a program there, unless it is this machine.
    async fn entrance(&self) -> Result<Option<Entrance>> {
        Ok(None)
    }
}

/// The starts of the command lines that run a program in a sandbox or on a host. One more word says
/// which program, and `ao_hosts::Visit` makes that.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
pub struct Entrance {
    pub plain: Vec<String>,
    pub with_terminal: Vec<String>,
}

/// A launch, before the files where it runs have been looked at.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaunchPlan {
    pub site: Site,
    pub profile: Profile,
    pub launch: Launch,
    /// The agent's own program, which the launch may run through a shell.
    pub program: String,
    /// Where else to look for it.
    pub other_path: Option<String>,
    /// The files for its state folder.
    pub files: BTreeMap<String, String>,
    /// The environment without the profile's variables.
    pub users_env: Environment,
}

/// Some of a session's signals, oldest first.
#[doc(hidden)]
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SignalBatch {
    pub signals: Vec<Signal>,
    /// What its sandbox has refused.
    pub refused: Vec<NetworkRule>,
    pub has_more: bool,
    /// The names by which they are discarded.
    pub files: Vec<String>,
}

/// Where an agent's usage is to be read.
#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct UsageLogs {
    pub session: SessionId,
    pub agent: String,
    pub source: UsageSource,
    pub spawned_at: Timestamp,
    /// The logs that its signals have named, each with whether it is a subagent's.
    pub named: Vec<(PathBuf, bool)>,
}
