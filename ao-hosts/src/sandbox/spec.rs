//! What the supervisor tells the launcher, and the launcher the process inside.

use std::{ops::Range, path::PathBuf};

use ao_core::{Environment, NetworkRule};
use serde::{Deserialize, Serialize};

/// The first arguments with which the `ao` program is the launcher, and the process inside.
pub(super) const FLAGS: [&str; 2] = ["--ao-sandbox", "--ao-inside"];
/// Where that program is inside, and the socket on which it reaches the launcher once.
pub(super) const PROGRAM: &str = "/run/ao/bin/ao";
pub(super) const LAUNCHER: &str = "/run/ao/launcher";

/// The options of bubblewrap that every sandbox has. Without the last, root could undo the mounts.
pub(super) const ISOLATION: [&str; 7] =
    ["--unshare-all", "--proc", "/proc", "--dev", "/dev", "--cap-drop", "ALL"];

/// It is in a file that only the user can read, since its variables hold secrets and must not act outside.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Spec {
    pub(super) bubblewrap: PathBuf,
    /// Its options for what can be seen.
    pub(super) mounts: Vec<String>,
    /// The model's hosts.
    pub(super) hosts: Vec<NetworkRule>,
    /// The file with `sandbox.network`, which is read at each request.
    pub(super) network: PathBuf,
    /// The variables that name the user's own proxy, through which the sandbox's goes on.
    pub(super) proxies: Environment,
    /// Only the agent has these: its ports, and the file that is to name a process in its sandbox.
    pub(super) agent: Option<(Range<u16>, PathBuf)>,
    pub(super) start: Start,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Start {
    pub(super) directory: PathBuf,
    pub(super) env: Environment,
    pub(super) home: PathBuf,
    pub(super) home_files: Vec<HomeFile>,
    /// The start of the path of a signal that names a refused address.
    pub(super) refusals: PathBuf,
    /// The addresses on this machine that it may reach. Programs use no proxy for those.
    pub(super) loopback: Vec<NetworkRule>,
}

impl Start {
    pub(super) fn logins(&self) -> impl Iterator<Item = &HomeFile> {
        self.home_files.iter().filter(|it| it.kind == HomeFileKind::Login)
    }
}

/// What is put into the sandbox's home folder, from inside, unless the agent has a file of that name.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct HomeFile {
    pub(super) name: PathBuf,
    pub(super) source: PathBuf,
    pub(super) kind: HomeFileKind,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum HomeFileKind {
    Link,
    Copy,
    /// A link to a folder that is made first.
    Cache,
    /// A copy that is kept the same as its source, which cannot be seen from inside.
    Login,
}

/// What a stream from the launcher is for.
#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Inward {
    Start(Box<Start>),
    /// A connection to this port of the agent's.
    Port(u16),
    Signal(i32),
    Refused(NetworkRule),
}

/// What a stream to the launcher is for.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) enum Outward {
    Proxy,
    Loopback(NetworkRule),
    /// To compare the login with this name in the home folder.
    Login(PathBuf),
}
