//! Links through which sessions reach an ssh agent, so that a new login can take a dead one's place.
//!
//! There is one link for each socket that a spawner has had. A link to an agent that still answers
//! is never moved, since that may hold other keys than a later login's.

use std::{
    collections::HashMap,
    fs,
    os::unix::{
        fs::{FileTypeExt, symlink},
        net::UnixStream,
    },
    path::{Path, PathBuf},
};

use ao_core::Environment;

use super::disk;

const VARIABLE: &str = "SSH_AUTH_SOCK";
/// `sun_path` holds 104 bytes on macOS and 108 on Linux, with the final NUL.
const LONGEST_SOCKET: usize = 103;

pub(crate) fn folder(home: &Path) -> PathBuf {
    home.join("ssh")
}

/// `env`, with a link in the place of its ssh agent's socket.
pub fn through_link(home: &Path, mut env: Environment) -> Environment {
    let Some(socket) = env
        .get(VARIABLE)
        .map(Path::new)
        .filter(|it| it.is_absolute() && !it.starts_with(folder(home)))
    else {
        return env;
    };
    let link = folder(home)
        .join(format!("{:08x}", crc32fast::hash(socket.as_os_str().as_encoded_bytes())));
    if link.as_os_str().len() <= LONGEST_SOCKET
        && !link.is_symlink()
        && socket.metadata().is_ok_and(|it| it.file_type().is_socket())
    {
        // Another spawn may make it first.
        let _ = disk::make_folder(&folder(home)).map(|()| symlink(socket, &link));
    }
    if link.is_symlink() {
        env.set(VARIABLE, link.to_string_lossy());
    }
    env
}

/// Gives the sessions of the data folder `home` whose ssh agent has gone the one at `socket`, which
/// is the `SSH_AUTH_SOCK` of a later login. It needs no supervisor.
pub fn renew_ssh_agents(home: impl AsRef<Path>, socket: impl AsRef<Path>) {
    let links =
        fs::read_dir(folder(home.as_ref())).into_iter().flatten().flatten().map(|it| it.path());
    let (socket, mut known) = (socket.as_ref(), HashMap::new());
    let mut answers = |path: &Path| {
        *known.entry(path.to_owned()).or_insert_with(|| UnixStream::connect(path).is_ok())
    };
    for link in links.filter(|link| link.extension().is_none()) {
        let is_dead =
            fs::read_link(&link).is_ok_and(|target| target != socket && !answers(&target));
        if is_dead && socket.is_absolute() && socket.parent() != link.parent() && answers(socket) {
            let draft = link.with_extension(std::process::id().to_string());
            if let Err(error) = symlink(socket, &draft).and_then(|()| fs::rename(&draft, &link)) {
                tracing::warn!(%error, link = %link.display(), "the link to an ssh agent was not renewed");
            }
        }
    }
}
