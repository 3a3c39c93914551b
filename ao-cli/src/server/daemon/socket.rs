//! The Unix socket that the daemon listens on.

use std::fs::Permissions;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::time::Duration;
use std::{fs, io};

use ao_core::{Error, Result};
use axum::serve::Listener;
use tokio::net::{UnixListener, UnixStream};

use crate::server::connections::Peer;
use crate::system::paths::{Paths, make_private};

const CHECK_INTERVAL: Duration = Duration::from_secs(1);

/// It binds again if its file is deleted, as cleaners of `/tmp` may do. Dropping it removes the
/// file, so a file that nobody listens on shows that a daemon crashed.
#[derive(Debug)]
pub(super) struct Socket {
    listener: UnixListener,
    /// The inode of its file.
    inode: u64,
    paths: Paths,
}

impl Socket {
    /// The caller holds the daemon's lock, so any file that is there is a dead daemon's.
    pub(super) fn bind(paths: &Paths) -> Result<Self> {
        let (listener, inode) = listen(paths)?;
        Ok(Self { listener, inode, paths: paths.clone() })
    }

    fn rebind_if_deleted(&mut self) {
        if !self.paths.socket.exists() && self.paths.file("lock").exists() {
            match listen(&self.paths) {
                Ok(new) => (self.listener, self.inode) = new,
                Err(error) => tracing::warn!("the socket has gone: {error}"),
            }
        }
    }
}

fn listen(paths: &Paths) -> Result<(UnixListener, u64)> {
    let path = &paths.socket;
    path.parent().map(make_private).transpose()?;
    paths.check_socket_folder()?;
    fs::remove_file(path).ok();
    UnixListener::bind(path)
        .and_then(|listener| {
            fs::set_permissions(path, Permissions::from_mode(0o600))?;
            Ok((listener, fs::metadata(path)?.ino()))
        })
        .map_err(|error| Error::io("listen on", path, &error))
}

impl Listener for Socket {
    type Io = UnixStream;
    type Addr = Peer;

    async fn accept(&mut self) -> (UnixStream, Peer) {
        loop {
            // axum's own `accept` waits out errors such as having too many open files.
            match tokio::time::timeout(CHECK_INTERVAL, Listener::accept(&mut self.listener)).await {
                Ok((stream, _)) => match stream.peer_cred() {
                    Ok(peer) => {
                        let pid = peer.pid().map(i32::unsigned_abs).filter(|pid| *pid != 0);
                        return (stream, Peer::Process { uid: peer.uid(), pid });
                    }
                    Err(error) => tracing::warn!("a caller cannot be identified: {error}"),
                },
                Err(_quiet) => self.rebind_if_deleted(),
            }
        }
    }

    fn local_addr(&self) -> io::Result<Peer> {
        let uid = rustix::process::geteuid().as_raw();
        Ok(Peer::Process { uid, pid: Some(std::process::id()) })
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        // After the data folder was deleted and made again, the file is another daemon's.
        if fs::metadata(&self.paths.socket).is_ok_and(|file| file.ino() == self.inode) {
            fs::remove_file(&self.paths.socket).ok();
        }
    }
}
