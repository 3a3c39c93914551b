//! The paths of the data folder, the user's settings, and the daemon's own files.
//!
//! ```text
//! <home>/daemon/socket      unless that path is too long for a socket
//!               lock        held by the daemon for as long as it lives
//!               starting    held by the one command that is starting a daemon
//!               log, log.1
//!               next        a socket on which `ao restart` receives the port from the old daemon
//!               port        there from `ao board` until `ao board --off`
//!               api-token, board-token
//! ```

use std::fs::{DirBuilder, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

use ao_core::settings::Settings;
use ao_core::{Error, ErrorCode, Result};
use rustix::process::{Flock, FlockType, fcntl_getlk, geteuid};
use sha2::{Digest, Sha256};

/// What fits in a socket's address on both macOS and Linux.
const LONGEST_SOCKET: usize = 103;

#[derive(Clone, Debug)]
pub(crate) struct Paths {
    /// The data folder: absolute, with links resolved. It may not exist yet.
    pub home: PathBuf,
    /// The user's `config.toml`, unless they have no home folder.
    pub settings: Option<PathBuf>,
    pub socket: PathBuf,
}

impl Paths {
    pub(crate) fn from_environment() -> Result<Self> {
        let given = |name| env::var_os(name).filter(|path| !path.is_empty()).map(PathBuf::from);
        let xdg = |name, default| {
            let base = given(name).filter(|path| path.is_absolute());
            Some(base.or_else(|| Some(env::home_dir()?.join(default)))?.join("ao"))
        };
        let Some(home) = given("AO_HOME").or_else(|| xdg("XDG_STATE_HOME", ".local/state")) else {
            let message = "there is no place for the data folder";
            return Err(Error::new(ErrorCode::InvalidInput, message).hint("set AO_HOME or HOME"));
        };
        let home = real_path(&home).map_err(|error| Error::io("find", &home, &error))?;
        let settings = xdg("XDG_CONFIG_HOME", ".config").map(|folder| folder.join("config.toml"));
        Ok(Self { socket: socket_of(&home), settings, home })
    }

    /// The paths of a bridge's folder.
    pub(crate) fn of_bridge(home: PathBuf) -> Self {
        Self { socket: socket_of(&home), settings: None, home }
    }

    /// Whether this is the folder of a sandbox or a host, whose daemon is elsewhere.
    pub(crate) fn is_bridged(&self) -> bool {
        self.home.join(ao_hosts::BRIDGE_LOCK).exists()
    }

    /// One of the daemon's own files.
    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.home.join("daemon").join(name)
    }

    /// Opens one of the daemon's own files to append to it, making what is missing.
    pub(crate) fn open(&self, name: &str) -> Result<File> {
        make_private(&self.home.join("daemon"))?;
        let path = self.file(name);
        open_private(&path).map_err(|error| Error::io("open", &path, &error))
    }

    /// Removes one of the daemon's own files, if it is there.
    pub(crate) fn remove(&self, name: &str) -> Result<()> {
        let path = self.file(name);
        match fs::remove_file(&path) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => {
                Err(Error::io("remove", &path, &error))
            }
            _ => Ok(()),
        }
    }

    /// Where `ao restart` receives the port. The path is no longer than the daemon's socket's.
    pub(crate) fn handover_socket(&self) -> PathBuf {
        match self.socket.extension() {
            Some(_) => self.socket.with_extension("next"),
            None => self.file("next"),
        }
    }

    /// The user's settings, or the defaults if the file has a mistake. A mistake must not keep a
    /// person from their running agents, and whatever needs the settings reports it.
    pub(crate) fn settings_or_default(&self) -> Settings {
        let read = self.settings.as_deref().map(ao_actors::read_settings).transpose();
        read.inspect_err(|error| tracing::warn!("using the default settings: {error}"))
            .unwrap_or_default()
            .unwrap_or_default()
    }

    pub(crate) fn journal(&self) -> PathBuf {
        self.home.join("journal.jsonl")
    }

    /// The pid of the daemon. It comes from the lock, so it is known for a frozen daemon too.
    ///
    /// The daemon itself must not ask: closing any handle on the lock would release it.
    pub(crate) fn daemon_pid(&self) -> Option<u32> {
        let lock = File::open(self.file("lock")).ok()?;
        let held = fcntl_getlk(&lock, &Flock::from(FlockType::WriteLock)).ok()??;
        // A holder in another pid namespace has no pid here.
        Some(held.pid.map_or(0, |pid| pid.as_raw_pid().unsigned_abs()))
    }

    /// Fails if another user could have put a socket of theirs in the socket's folder. A folder
    /// that does not exist passes.
    pub(crate) fn check_socket_folder(&self) -> Result<()> {
        let folder = self.socket.parent().unwrap_or(&self.home);
        match fs::symlink_metadata(folder) {
            Ok(found) if found.uid() != geteuid().as_raw() || found.mode() & 0o077 != 0 => {
                let message = format!("{} is not yours alone", folder.display());
                Err(Error::new(ErrorCode::Io, message)
                    .hint("the daemon's socket goes there: make it a folder of yours, mode 700"))
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn make_private(folder: &Path) -> Result<()> {
    let mut private = DirBuilder::new();
    private.mode(0o700).recursive(true).create(folder).map_err(|e| Error::io("make", folder, &e))
}

pub(crate) fn open_private(path: &Path) -> io::Result<File> {
    File::options().append(true).create(true).mode(0o600).open(path)
}

/// The directory that the command was run in.
pub(crate) fn current_dir() -> Result<PathBuf> {
    env::current_dir().map_err(|error| {
        Error::new(ErrorCode::Io, format!("the current directory cannot be read: {error}"))
            .hint("it may have been removed: `cd` to another")
    })
}

/// Resolves the links in the part of `path` that exists, so that every spelling of a data folder
/// finds the same daemon.
pub(crate) fn real_path(path: &Path) -> io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(error), Some(parent), Some(name)) if error.kind() == io::ErrorKind::NotFound => {
            // A link to a folder that is yet to be made.
            let target = fs::read_link(&path).map(|target| real_path(&parent.join(target)));
            target.unwrap_or_else(|_| Ok(real_path(parent)?.join(name)))
        }
        (resolved, ..) => resolved,
    }
}

fn socket_of(home: &Path) -> PathBuf {
    let inside = home.join("daemon/socket");
    if inside.as_os_str().len() <= LONGEST_SOCKET {
        return inside;
    }
    // TMPDIR will not do: cron, a login shell and an agent each have their own.
    let digest = format!("{:x}", Sha256::digest(home.as_os_str().as_bytes()));
    format!("/tmp/ao-{}/{digest:.24}.daemon", geteuid().as_raw()).into()
}
