//! A private tmux server as a fixture.

use std::{path::PathBuf, process::Command};

use ao_actors::{ports::Runtime, testkit::conformance::RuntimeFixture};
use ao_runtime_tmux::{Subreaper, Tmux};
use tempfile::TempDir;

pub(crate) struct Server {
    folder: TempDir,
    subreaper: Option<Subreaper>,
}

impl Server {
    pub(crate) fn new(subreaper: Option<Subreaper>) -> Self {
        Self { folder: tempfile::tempdir_in("/tmp").unwrap(), subreaper }
    }
}

impl RuntimeFixture for Server {
    fn runtime(&self) -> impl Runtime {
        let tmux = Tmux::new(self.folder.path().join("home"));
        self.subreaper.iter().cloned().fold(tmux, Tmux::subreaper)
    }

    fn directory(&self) -> PathBuf {
        self.folder.path().canonicalize().unwrap()
    }
}

/// A suite that fails does not release the server.
impl Drop for Server {
    fn drop(&mut self) {
        let socket = self.runtime().address(&"any-1".parse().unwrap()).unwrap().socket;
        let _ = Command::new("tmux").arg("-NS").arg(socket).arg("kill-server").output();
    }
}
