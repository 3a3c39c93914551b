//! Keeps an agent's copy of a login and the user's own file the same.
//!
//! Either side may renew a login, which ends the old one. Claude Code does that by renaming a new file over
//! it, which neither a mount nor a link would pass on. So the two are compared with what they last agreed on.
//! The agent's copy replaces the user's file only if that has not changed since. Each file is touched only
//! from its own side of the sandbox.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
    time::Duration,
};

use serde::{Deserialize, Serialize};
use tokio::io::AsyncReadExt;

use crate::{
    files,
    wire::{Stream, read_frame, write_frame},
};

/// How often the two are compared.
pub(super) const ROUND: Duration = Duration::from_secs(1);
/// The folder of the agent's home that holds what was last agreed. A kill keeps it with the copies.
const AGREED: &str = ".ao-logins";
const LARGEST: u64 = 256 << 10;

type Content = Option<Vec<u8>>;

#[derive(Serialize, Deserialize)]
struct Offer {
    agreed: Content,
    copy: Content,
}

/// An empty file is one that is being written.
fn read(path: &Path) -> Content {
    let mut content = Vec::new();
    let length = File::open(path).ok()?.take(LARGEST).read_to_end(&mut content).ok()?;
    (1..LARGEST).contains(&(length as u64)).then_some(content)
}

fn write(path: &Path, content: &Content) -> io::Result<()> {
    content.iter().try_for_each(|it| files::write(path, it)).map_err(io::Error::other)
}

/// One comparison, from inside. Other sandboxes share the home folder, so the copy is read last and
/// written first: none of them may take an old copy for a renewed one.
pub(super) async fn offer(mut stream: Stream, home: &Path, name: &Path) -> io::Result<()> {
    let (agreed, copy) = (home.join(AGREED).join(name), home.join(name));
    let offer = Offer { agreed: read(&agreed), copy: read(&copy) };
    write_frame(&mut stream, &offer).await?;
    let users: Content = read_frame(&mut stream).await?;
    if read(&copy) != offer.copy {
        return Ok(());
    } else if users != offer.copy {
        write(&copy, &users)?;
    }
    if users == offer.agreed { Ok(()) } else { write(&agreed, &users) }
}

/// The same from outside. A user who has logged out is not logged in again.
pub(super) async fn answer(mut stream: Stream, own: &Path) -> io::Result<()> {
    // A byte takes up to four in JSON.
    let Offer { agreed, copy } = read_frame(&mut (&mut stream).take(9 * LARGEST)).await?;
    if agreed.is_some() && copy != agreed && read(own) == agreed {
        write(own, &copy)?;
    }
    write_frame(&mut stream, &read(own)).await
}
