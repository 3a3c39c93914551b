//! `board`: turns the port on, and opens the page.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, io};

use ao_core::{Error, ErrorCode, Result};
use clap::Args;

use super::context::Context;
use crate::client::Backoff;
use crate::format::{Outcome, Text};

/// A program that opens a page may exit at once, or be the browser and stay.
const WAIT_FOR_FAILURE: Duration = Duration::from_secs(1);

#[derive(Debug, Args)]
pub(crate) struct Board {
    /// Only print the link; with --json, also the token for programs
    #[arg(long)]
    no_open: bool,
    /// Close the port, and revoke its tokens
    #[arg(long, conflicts_with = "no_open")]
    off: bool,
}

impl Board {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let (client, console) = (context.daemon()?, context.console);
        if self.off {
            return context.finish(
                &client.close_board()?,
                |_| "The port is off, and its tokens are revoked.",
            );
        }
        let board = client.open_board()?;
        console.note(format!(
            "The board is at {}. This link lets one browser in, within ten minutes:",
            board.url
        ));
        console.print(&board, |board| board.link.clone());
        if !self.no_open
            && let Err(error) = browse(&board.link)
        {
            let error = Error::new(ErrorCode::Io, format!("no browser could be opened: {error}"))
                .hint("open the link yourself, or set BROWSER to a program");
            console.eprint(Text::default().warning(&error));
        }
        Ok(Outcome::Done)
    }
}

fn browse(link: &str) -> io::Result<()> {
    let default = if cfg!(target_os = "macos") { "open" } else { "xdg-open" };
    let program = env::var_os("BROWSER").filter(|it| !it.is_empty()).unwrap_or(default.into());
    let failed = |how: String| io::Error::other(format!("{}: {how}", program.display()));
    let mut command = Command::new(&program);
    command.arg(link).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    // In a group of its own, a later Ctrl-C at this terminal does not close the browser.
    let mut opener = command.process_group(0).spawn().map_err(|error| failed(error.to_string()))?;
    let (began, mut backoff) = (Instant::now(), Backoff::up_to(WAIT_FOR_FAILURE / 10));
    while began.elapsed() < WAIT_FOR_FAILURE {
        match opener.try_wait()? {
            Some(status) if status.success() => break,
            Some(status) => return Err(failed(status.to_string())),
            None => backoff.pause(),
        }
    }
    Ok(())
}
