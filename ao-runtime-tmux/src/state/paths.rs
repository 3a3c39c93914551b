//! Where the runtime's files are.
//!
//! ```text
//! <home>/tmux/socket              unless that path is too long for a socket
//!             server              the server's pid and start time
//!             seats/<session>/    the files of each launch and job, until `end`
//!             left/<session>      a terminal that `end` could not remove
//! ```

use std::{
    fs::{self, DirBuilder},
    io,
    os::unix::{
        ffi::OsStrExt,
        fs::{DirBuilderExt, MetadataExt},
    },
    path::{Path, PathBuf},
    sync::atomic::{AtomicU64, Ordering},
    time::{SystemTime, UNIX_EPOCH},
};

use ao_core::{Error, ErrorCode, Result, SessionId};
use sha2::{Digest, Sha256};

/// `sun_path` holds 104 bytes on macOS and 108 on Linux, with the final NUL.
const LONGEST_SOCKET: usize = 103;

#[derive(Clone, Debug)]
pub(crate) struct Paths {
    root: PathBuf,
    pub socket: PathBuf,
}

impl Paths {
    pub(crate) fn new(home: &Path) -> Self {
        let root = resolve(home).join("tmux");
        let mut socket = root.join("socket");
        if socket.as_os_str().len() > LONGEST_SOCKET {
            // Not TMPDIR, which differs between the processes that must agree on this path.
            let digest = Sha256::digest(root.as_os_str().as_bytes());
            let name: String = digest[..12].iter().map(|byte| format!("{byte:02x}")).collect();
            socket = format!("/tmp/ao-{}/{name}.tmux", rustix::process::geteuid().as_raw()).into();
        }
        Self { root, socket }
    }

    pub(crate) fn file(&self, name: &str) -> PathBuf {
        self.root.join(name)
    }

    pub(crate) fn seats(&self) -> PathBuf {
        self.file("seats")
    }

    pub(crate) fn seat(&self, session: &SessionId) -> PathBuf {
        self.seats().join(session.as_str())
    }

    pub(crate) fn pending_removals(&self) -> PathBuf {
        self.file("left")
    }

    /// Makes the folders that the server needs, and checks that no other user can reach its socket.
    pub(crate) fn prepare(&self) -> Result<()> {
        make_private(&self.root)?;
        let Some(shared) = self.socket.parent().filter(|parent| *parent != self.root) else {
            return Ok(());
        };
        make_private(shared)?;
        let found = fs::symlink_metadata(shared).map_err(|e| Error::io("read", shared, &e))?;
        let mine = found.uid() == rustix::process::geteuid().as_raw();
        if found.is_dir() && mine && found.mode() & 0o077 == 0 {
            return Ok(());
        }
        let message = format!("{} is not a private folder of yours", shared.display());
        Err(Error::new(ErrorCode::Io, message)
            .hint("remove it, or use a data folder with a shorter path"))
    }
}

pub(crate) fn make_private(folder: &Path) -> Result<()> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(folder);
    made.map_err(|error| Error::io("create", folder, &error))
}

/// The names in a folder; none if it is missing.
pub(crate) fn names(folder: &Path) -> Result<Vec<String>> {
    let names = fs::read_dir(folder).and_then(|entries| {
        entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
    });
    match names {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(Vec::new()),
        names => names.map_err(|error| Error::io("read", folder, &error)),
    }
}

/// Removes a file, if it is there.
pub(crate) fn remove(file: &Path) -> Result<()> {
    match fs::remove_file(file) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", file, &error))
        }
        _ => Ok(()),
    }
}

/// A name that no other call, in this process or another, is given.
pub(crate) fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    format!("{}-{now}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// The absolute path with links resolved. It is the same before and after its folders are made.
fn resolve(path: &Path) -> PathBuf {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    let real = |base: &Path| Some(base.canonicalize().ok()?.join(path.strip_prefix(base).ok()?));
    path.ancestors().find_map(real).unwrap_or_else(|| path.clone())
}
