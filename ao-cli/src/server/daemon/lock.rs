//! The lock that makes a daemon the only one for its data folder, and tells commands its pid.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use ao_core::{Error, ErrorCode, Result};
use rustix::fs::{FlockOperation, fcntl_lock};
use rustix::io::Errno;

use crate::system::paths::Paths;

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// A POSIX record lock: children do not inherit it, and anyone can ask who holds it.
#[derive(Debug)]
pub(super) struct Lock {
    file: File,
    path: PathBuf,
}

impl Lock {
    pub(super) fn take(paths: &Paths) -> Result<Self> {
        let (file, path) = (paths.open("lock")?, paths.file("lock"));
        match fcntl_lock(&file, FlockOperation::NonBlockingLockExclusive) {
            Ok(()) => Ok(Self { file, path }),
            Err(Errno::AGAIN | Errno::ACCESS) => {
                let pid = paths.daemon_pid().map(|pid| format!(" (pid {pid})")).unwrap_or_default();
                let message = format!("{} is in use by a daemon{pid}", paths.home.display());
                Err(Error::new(ErrorCode::HomeInUse, message)
                    .hint("run `ao stop --keep-running` first, or set another AO_HOME"))
            }
            Err(error) => Err(Error::io("lock", &path, &error.into())),
        }
    }

    /// Resolves once the lock's file has been deleted, even if another has taken its place.
    pub(super) async fn deleted(&self) {
        loop {
            tokio::time::sleep(CHECK_INTERVAL).await;
            match (std::fs::metadata(&self.path), self.file.metadata()) {
                (Err(error), _) if error.kind() == io::ErrorKind::NotFound => return,
                (Ok(there), Ok(ours)) if there.ino() != ours.ino() => return,
                _ => {}
            }
        }
    }
}
