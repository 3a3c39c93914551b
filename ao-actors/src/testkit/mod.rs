//! Ports in memory, to test a program that embeds the library, and [`conformance`] suites, to test
//! a port of one's own.
//!
//! ```
//! use ao_actors::{Cause, Sessions, Task, testkit::{Call, Fakes, Trap}};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let (fakes, home, me) = (Fakes::new(), tempfile::tempdir()?, Cause::embedder("test"));
//! let ao = fakes.supervisor(home.path()).start(me.clone()).await?;
//! let app = ao.add_project(fakes.repo("/srv/app").path(), me.clone()).await?;
//! let session = app.spawn(Task::command(["sh"]), me.clone()).await?;
//! fakes.agent(session.id()).write("notes.txt", "half done");
//!
//! // Work that cannot be saved is not removed.
//! let broken = fakes.arm(Trap::fail(Call::Save));
//! assert!(session.terminate(me.clone()).await.is_err());
//! assert!(fakes.worktree(session.id()).files().is_some());
//!
//! drop(broken);
//! session.terminate(me.clone()).await?;
//! assert!(session.diff().await?.contains("+half done"));
//! ao.shutdown(Sessions::Terminate, me).await?;
//! # Ok(()) }
//! ```
//!
//! The fakes start no process and touch no file. The store is the real one, so a supervisor still
//! needs a data folder, and a task's program must be installed though it is never run.

mod agent;
pub mod conformance;
mod forge;
mod repo;
mod runtime;
mod state;
mod trap;
mod workspace;
mod worktree;
mod world;

use std::path::PathBuf;

pub use agent::FakeAgent;
use ao_core::{SessionId, ports::Exit};
pub use forge::FakeForge;
pub use repo::FakeRepo;
pub use runtime::FakeRuntime;
pub use state::Files;
pub use trap::{Call, Trap};
pub use workspace::FakeWorkspace;
pub use worktree::FakeWorktree;
pub use world::Armed;
use world::World;

use crate::{Builder, Supervisor};

/// A machine in memory, for one data folder: its processes, its repos and a forge.
///
/// Clones share it. It belongs to no supervisor and no async runtime, so agents and their work
/// outlive both, as real ones do.
#[derive(Clone, Debug, Default)]
pub struct Fakes(World);

impl Fakes {
    /// A machine with nothing on it.
    pub fn new() -> Self {
        Self::default()
    }

    /// Begins a supervisor on all three ports.
    pub fn supervisor(&self, home: impl Into<PathBuf>) -> Builder {
        let builder = Supervisor::builder(home);
        builder.runtime(self.runtime()).workspace(self.workspace()).forge(self.forge())
    }

    /// The runtime. It also serves beside a real workspace.
    pub fn runtime(&self) -> FakeRuntime {
        FakeRuntime(self.0.clone())
    }

    /// The workspace.
    pub fn workspace(&self) -> FakeWorkspace {
        FakeWorkspace(self.0.clone())
    }

    /// The forge, which hosts each [`repo`](Self::repo).
    pub fn forge(&self) -> FakeForge {
        FakeForge(self.0.clone())
    }

    /// The repo at `path`. The first call makes it, with one empty commit on `main`.
    pub fn repo(&self, path: impl Into<PathBuf>) -> FakeRepo {
        FakeRepo::new(self.0.clone(), path.into())
    }

    /// Whichever agent the session has, now or later.
    pub fn agent(&self, session: &SessionId) -> FakeAgent {
        FakeAgent { world: self.0.clone(), session: session.clone() }
    }

    /// Whichever worktree the session has, now or later.
    pub fn worktree(&self, session: &SessionId) -> FakeWorktree {
        FakeWorktree { world: self.0.clone(), session: session.clone() }
    }

    /// Sets a trap, until the answer is dropped.
    pub fn arm(&self, trap: Trap) -> Armed {
        Armed::new(self.0.clone(), trap)
    }

    /// Every process is lost. Files stay.
    pub fn reboot(&self) {
        self.0.change(|state| {
            for processes in state.processes.values_mut() {
                processes.exit(Exit::Lost("the machine was restarted".to_owned()));
                (processes.job, processes.orphans) = (None, Vec::new());
            }
        });
    }

    /// The calls so far that would have done harm on a real machine: a second agent in one session,
    /// a worktree removed with unsaved work or under a live process. There should be none.
    pub fn breaches(&self) -> Vec<String> {
        self.0.read(|state| state.breaches.clone())
    }
}
