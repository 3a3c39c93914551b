//! Where things are at the far end of a link.
//!
//! ```text
//! <folder>/sessions/<id>/     the agent's state, the kept files, and a stand-in for the project's checkout
//!          repos/<project>/   the mirror, except in a sandbox
//!          worktrees/         the same
//!          home/, cache/      HOME and its caches, in a sandbox or a pod
//! ```
//!
//! The rest is as in a data folder, without a journal. A sandbox has one writable folder, which holds
//! its worktree and, as `.ao`, that folder.

use std::{
    path::{Path, PathBuf},
    str::FromStr,
};

use ao_core::{SessionId, ports::Site};

/// The file that shows that a folder is a bridge's. A bridge on a host holds it locked.
pub const BRIDGE_LOCK: &str = "bridge.lock";
/// Where a sandbox also has its writable folder, because the path of a socket must be short.
pub(crate) const SANDBOX_ALIAS: &str = "/run/ao/session";
/// The bridge's folder by that path.
pub const SANDBOX_AO_HOME: &str = "/run/ao/session/.ao";
/// The mirror of a sandbox. Outside there is no such path, so no git there follows the worktree's link to it.
pub(crate) const SANDBOX_MIRROR: &str = "/run/ao/repo/.git";
/// Where a sandbox reads the objects of the project's repo.
pub(crate) const SANDBOX_BORROWED: &str = "/run/ao/project";
/// The folder on a pod's volume.
pub(crate) const POD_FOLDER: &str = "/ao/data";
/// The folders of a home folder to which tools download. They are not kept with a conversation.
pub(crate) const CACHES: [&str; 9] =
    [".cache", ".cargo", ".npm", "go", ".m2", ".gradle", ".bun", ".yarn", ".local/share/pnpm"];

/// The names in the parcel of what a session leaves beside its snapshot, and in its folder at home.
pub(crate) const KEPT: [&str; 2] = ["kept", "kept-aside"];
/// The same for its agent's state folder, its `HOME`, and what it has put beside its worktree.
pub(crate) const AGENT: [&str; 3] = ["remote-agent", "remote-home", BESIDE];
pub(crate) const BESIDE: &str = "remote-beside";

/// What a bridge runs in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// A sandbox on the supervisor's machine.
    Sandbox,
    /// An account that ssh has logged in to, which many sessions share.
    Ssh,
    /// A pod.
    Pod,
}

impl Kind {
    /// The word for it on the command line.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Sandbox => "sandbox",
            Self::Ssh => "ssh",
            Self::Pod => "pod",
        }
    }

    /// Whether it is one session's alone, with its mirror and its `HOME`, and goes with that session.
    pub(crate) fn is_private(self) -> bool {
        self != Self::Ssh
    }
}

impl FromStr for Kind {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let all = [Self::Sandbox, Self::Ssh, Self::Pod];
        all.into_iter()
            .find(|it| it.as_str() == text)
            .ok_or_else(|| "use sandbox, ssh or pod".to_owned())
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Layout {
    pub(crate) kind: Kind,
    pub(crate) folder: PathBuf,
}

impl Layout {
    pub(crate) fn of_sandbox(writable: &Path) -> Self {
        Self { kind: Kind::Sandbox, folder: writable.join(".ao") }
    }

    pub(crate) fn session(&self, id: &SessionId) -> PathBuf {
        self.folder.join("sessions").join(id.as_str())
    }

    pub(crate) fn home(&self) -> PathBuf {
        self.folder.join("home")
    }

    pub(crate) fn worktree(&self, id: &SessionId) -> PathBuf {
        match self.kind {
            Kind::Sandbox => self.folder.with_file_name(id.project().as_str()),
            Kind::Ssh | Kind::Pod => self.worktrees().join(id.project().as_str()).join(id.as_str()),
        }
    }

    pub(crate) fn worktrees(&self) -> PathBuf {
        self.folder.join("worktrees")
    }

    pub(crate) fn mirrors(&self) -> PathBuf {
        self.folder.join("repos")
    }

    /// A site of the project's repo as the far end has it: an ordinary worktree of the mirror.
    pub(crate) fn site(&self, site: &Site) -> Site {
        let (id, mut there) = (&site.session, site.clone());
        (there.sandboxed, there.host, there.spawned_in) = (false, None, None);
        (there.repo.checkout, there.repo.is_linked) = (self.session(id).join("checkout"), false);
        there.repo.common_dir = match self.kind {
            Kind::Sandbox => SANDBOX_MIRROR.into(),
            Kind::Ssh | Kind::Pod => self.mirrors().join(id.project().as_str()).join(".git"),
        };
        there
    }
}
