//! Configures the server: ao's defaults, then the user's config, then the options that ao requires.

use std::{os::unix::ffi::OsStrExt, path::Path};

use ao_core::Result;
use tmux_interface::SourceFile;

use super::client::{Client, Commands, LONG_TIMEOUT};

const DEFAULTS: &str = include_str!("defaults.conf");
const REQUIRED: &str = include_str!("required.conf");

/// Older releases of macOS have no terminfo entry for `tmux-256color`.
const TERM: &str = if cfg!(target_os = "macos") { "screen-256color" } else { "tmux-256color" };

/// Configures a server that is already running. If it read the files as it started, it would show
/// their errors in the first agent's pane and not return them.
pub(crate) async fn apply(client: &Client, user: Option<&Path>) -> Result<()> {
    let source = Commands::of(SourceFile::new().path("-").build());
    let ours = format!("set -s default-terminal {TERM}\n{DEFAULTS}{REQUIRED}");
    client.call(&source, ours.as_bytes(), LONG_TIMEOUT).await?;
    if let Some(user) = user {
        // One call does both. If the user's config turns `exit-empty` on, there is no second call.
        let both = format!("source-file \"{}\"\n{REQUIRED}", quote(user));
        if let Err(error) = client.call(&source, both.as_bytes(), LONG_TIMEOUT).await {
            tracing::warn!(config = %user.display(), %error, "the tmux config has a fault");
            client.call(&source, REQUIRED.as_bytes(), LONG_TIMEOUT).await?;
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
