//! The server's options: our looks, then the user's config, then what we rely on.

use std::{os::unix::ffi::OsStrExt, path::Path};

use ao_core::Result;
use tmux_interface::SourceFile;

use crate::client::{Client, PATIENT, Script};

const LOOKS: &str = include_str!("looks.conf");
const REQUIRED: &str = include_str!("required.conf");

/// macOS long shipped no description of the better one.
const TERM: &str = if cfg!(target_os = "macos") { "screen-256color" } else { "tmux-256color" };

/// Configures a running server. Errors in a file that the server read as it started would be shown
/// in the first pane; this way they come back to us.
pub(crate) async fn apply(client: &Client, user: Option<&Path>) -> Result<()> {
    let source = Script::of(SourceFile::new().path("-").build());
    let ours = format!("set -s default-terminal {TERM}\n{LOOKS}{REQUIRED}");
    client.call(&source, ours.as_bytes(), PATIENT).await?;
    if let Some(user) = user {
        // In one call, since with `exit-empty` on the server would not wait for a second.
        let both = format!("source-file \"{}\"\n{REQUIRED}", quote(user));
        if let Err(error) = client.call(&source, both.as_bytes(), PATIENT).await {
            tracing::warn!(config = %user.display(), %error, "the tmux config has a fault");
            client.call(&source, REQUIRED.as_bytes(), PATIENT).await?;
        }
    }
    Ok(())
}

/// The path in octal escapes, so that neither tmux's parser nor its glob reads anything into it.
fn quote(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or(path.to_owned());
    let escape = |byte: &u8| {
        let glob = if br"*?[\".contains(byte) { r"\\" } else { "" };
        format!("{glob}\\{byte:03o}")
    };
    path.as_os_str().as_bytes().iter().map(escape).collect()
}
