//! Keeps an agent's copy of a login and the user's own file the same.
//!
//! Either side may renew a login, which ends the old one. Claude Code does that by renaming a new file over
//! it, which neither a mount nor a link would pass on. So the two are compared, and the newer wins. Each
//! file is touched only from its own side of the sandbox.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    time::{Duration, SystemTime},
};

use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use crate::{
    files,
    wire::{Stream, read_frame, write_frame},
};

/// How often the two are compared.
pub(super) const ROUND: Duration = Duration::from_secs(1);
const LARGEST: u64 = 256 << 10;

#[derive(Serialize, Deserialize)]
struct Login {
    changed: SystemTime,
    content: Vec<u8>,
}

impl Login {
    /// An empty file is one that is being written.
    fn read(path: &Path) -> Option<Self> {
        let (file, mut content) = (File::open(path).ok()?, Vec::new());
        let changed = file.metadata().and_then(|it| it.modified()).ok()?;
        let length = file.take(LARGEST).read_to_end(&mut content).ok()?;
        (1..LARGEST).contains(&(length as u64)).then_some(Self { changed, content })
    }

    /// Of two that were read within one write, the longer is the later.
    fn is_newer_than(&self, other: &Self) -> bool {
        (self.changed, self.content.len()) > (other.changed, other.content.len())
    }

    /// A copy is never newer than what it was made from.
    fn write(&self, path: &Path) -> io::Result<()> {
        files::write(path, &self.content).map_err(io::Error::other)?;
        File::open(path)?.set_modified(self.changed.min(SystemTime::now()))
    }
}

/// One comparison, from inside.
pub(super) async fn offer(mut stream: Stream, copy: &Path) -> io::Result<()> {
    write_frame(&mut stream, &Login::read(copy)).await?;
    match read_frame::<Option<Login>>(&mut stream).await? {
        Some(users) if Login::read(copy).is_none_or(|own| !own.is_newer_than(&users)) => {
            users.write(copy)
        }
        _ => Ok(()),
    }
}

/// The same from outside. A user who has logged out is not logged in again.
pub(super) async fn answer(mut stream: Stream, own: &Path) -> io::Result<()> {
    // A byte takes up to four in JSON.
    let agents: Option<Login> = read_frame(&mut (&mut stream).take(5 * LARGEST)).await?;
    let for_agent = match (Login::read(own), agents) {
        (Some(users), Some(agents)) if users.content == agents.content => None,
        (Some(users), Some(agents)) if agents.is_newer_than(&users) => {
            agents.write(own).map(|()| None)?
        }
        (users, _) => users,
    };
    write_frame(&mut stream, &for_agent).await
}
