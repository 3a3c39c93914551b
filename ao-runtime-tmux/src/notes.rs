//! What is written down about processes, so that a later supervisor can answer for them.
//!
//! A note is a symbolic link whose target is JSON. One system call makes it whole or not at all,
//! only one of two writers succeeds, and `ln -s` can write one too.

use std::{
    fs, io,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    sync::{
        OnceLock,
        atomic::{AtomicU64, Ordering},
    },
    time::{SystemTime, UNIX_EPOCH},
};

use ao_core::Result;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{
    folder,
    process::{Identity, kernel},
};

pub(crate) fn write(path: &Path, note: &impl Serialize) -> io::Result<()> {
    std::os::unix::fs::symlink(serde_json::to_string(note)?, path)
}

pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> io::Result<Option<T>> {
    match fs::read_link(path) {
        Ok(text) => Ok(Some(serde_json::from_slice(text.as_os_str().as_bytes())?)),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}

/// A name that no other call, in this process or another, is given.
pub(crate) fn unique_name() -> String {
    static COUNT: AtomicU64 = AtomicU64::new(0);
    let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_millis();
    format!("{}-{now}-{}", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed))
}

/// A process, in a form that is still true after a reboot.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Noted {
    #[serde(flatten)]
    identity: Identity,
    boot: String,
}

impl Noted {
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

/// Who took an order, and so is the parent of its program.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Claim {
    pub by: Noted,
    /// It is a subreaper, not the shell that stands in for one.
    pub subreaper: bool,
    /// The number of its tmux pane. A job has none.
    pub pane: Option<u32>,
}

/// The files of one launch or job. They share a stem, such as `seats/app-1/launch-3`.
#[derive(Clone, Debug)]
pub(crate) struct Notes(pub PathBuf);

impl Notes {
    pub(crate) fn of_launch(seat: &Path, number: u32) -> Self {
        Self(seat.join(format!("launch-{number}")))
    }

    pub(crate) fn of_new_job(seat: &Path) -> Self {
        Self(seat.join(format!("job-{}", unique_name())))
    }

    /// Every launch and job that has a file in the seat's folder.
    pub(crate) fn all(seat: &Path) -> Result<Vec<Self>> {
        let mut stems: Vec<PathBuf> =
            folder::names(seat)?.iter().map(|name| seat.join(name).with_extension("")).collect();
        stems.sort();
        stems.dedup();
        Ok(stems.into_iter().map(Self).collect())
    }

    /// The launch's number; `None` for a job.
    pub(crate) fn launch(&self) -> Option<u32> {
        self.0.file_name()?.to_str()?.strip_prefix("launch-")?.parse().ok()
    }

    /// What to start. Whoever removes this file has either claimed the order or revoked it.
    pub(crate) fn order(&self) -> PathBuf {
        self.file("order")
    }

    /// A [`Claim`], written before the order is removed.
    pub(crate) fn claim(&self) -> PathBuf {
        self.file("claim")
    }

    /// The [`Identity`] of the agent or job, in the boot of the claim.
    pub(crate) fn program(&self) -> PathBuf {
        self.file("program")
    }

    /// The agent's [`Exit`](ao_core::ports::Exit).
    pub(crate) fn exit(&self) -> PathBuf {
        self.file("exit")
    }

    pub(crate) fn file(&self, kind: &str) -> PathBuf {
        self.0.with_extension(kind)
    }
}
