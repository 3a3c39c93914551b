//! The files that describe one run: a launch of an agent, or a set-up or teardown job.

use std::{
    io,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use ao_core::Result;
use serde::{Deserialize, Serialize};

use super::paths;
use crate::process::{kernel, status::Identity};

/// A process with the id of its boot, so that it matches no process after a restart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct StoredProcess {
    #[serde(flatten)]
    identity: Identity,
    boot: String,
}

impl StoredProcess {
    pub(crate) fn new(identity: Identity) -> io::Result<Self> {
        Ok(Self { identity, boot: this_boot()?.to_owned() })
    }

    /// The process, unless the machine has restarted since.
    pub(crate) fn identity(&self) -> io::Result<Option<Identity>> {
        Ok((self.boot == this_boot()?).then_some(self.identity))
    }
}

fn this_boot() -> io::Result<&'static str> {
    static BOOT: OnceLock<String> = OnceLock::new();
    match BOOT.get() {
        Some(boot) => Ok(boot),
        None => kernel::boot().map(|boot| BOOT.get_or_init(|| boot).as_str()),
    }
}

/// Says which process took the command file, and so is the parent of the agent or job.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub by: StoredProcess,
    /// False for the shell wrapper.
    pub subreaper: bool,
    /// The number of its tmux pane. A job has none.
    pub pane: Option<u32>,
}

#[derive(Clone, Debug)]
pub(crate) struct RunFiles {
    /// Their path without an extension, such as `seats/app-1/launch-3`.
    pub stem: PathBuf,
}

impl RunFiles {
    pub(crate) fn of_launch(seat: &Path, number: u32) -> Self {
        Self { stem: seat.join(format!("launch-{number}")) }
    }

    pub(crate) fn of_new_job(seat: &Path) -> Self {
        Self { stem: seat.join(format!("job-{}", paths::unique_name())) }
    }

    /// Every launch and job that has a file in the seat's folder.
    pub(crate) fn all(seat: &Path) -> Result<Vec<Self>> {
        let mut stems: Vec<PathBuf> =
            paths::names(seat)?.iter().map(|name| seat.join(name).with_extension("")).collect();
        stems.sort();
        stems.dedup();
        Ok(stems.into_iter().map(|stem| Self { stem }).collect())
    }

    /// The launch's number; `None` for a job.
    pub(crate) fn launch_number(&self) -> Option<u32> {
        self.stem.file_name()?.to_str()?.strip_prefix("launch-")?.parse().ok()
    }

    /// What to start. Deleting it either claims the run or cancels it, and only one can succeed.
    pub(crate) fn command(&self) -> PathBuf {
        self.file("order")
    }

    /// A [`Claim`], written before the command file is deleted.
    pub(crate) fn claim(&self) -> PathBuf {
        self.file("claim")
    }

    /// The [`Identity`] of the agent or job, valid for the claim's boot.
    pub(crate) fn program(&self) -> PathBuf {
        self.file("program")
    }

    /// The agent's [`Exit`](ao_core::ports::Exit).
    pub(crate) fn exit(&self) -> PathBuf {
        self.file("exit")
    }

    pub(crate) fn file(&self, kind: &str) -> PathBuf {
        self.stem.with_extension(kind)
    }
}
