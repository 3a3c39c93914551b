//! Starts an agent in a new terminal.

use std::{ffi::OsString, io};

use ao_core::{
    Error, Result,
    ports::{Launch, Seat},
};

use crate::{
    backoff::Backoff,
    probe::{self, Stage},
    shell_wrapper,
    state::{
        command_file::{self, CommandFile},
        json_link, paths,
        run_files::RunFiles,
    },
    subreaper::{Subreaper, default_open_files},
    tmux::{
        client::{self, LONG_TIMEOUT},
        server::Server,
    },
};

pub(crate) async fn launch(
    server: &Server,
    subreaper: Option<&Subreaper>,
    seat: &Seat,
    launch: &Launch,
) -> Result<()> {
    let files = RunFiles::of_launch(&server.paths.seat(&seat.session), launch.number);
    if !matches!(stage(&files, seat)?, Stage::Unclaimed) {
        return wait_until_started(&files, seat).await;
    }
    let open_files = default_open_files(subreaper);
    let command = CommandFile::new(seat, &launch.directory, &launch.argv, &launch.env, open_files)?;
    server.start().await?;
    let argv = match subreaper.and_then(|subreaper| subreaper.argv(&files)) {
        Some(argv) => command.write(&files).map(|()| argv),
        None => command_file::write(&files, &shell_wrapper::script(&command))
            .map(|()| shell_wrapper::argv(&files)),
    }?;
    let outcome = open_terminal(server, seat, launch.number, &files, &argv).await;
    if outcome.is_err() {
        paths::remove(&files.command())?;
    }
    outcome
}

async fn open_terminal(
    server: &Server,
    seat: &Seat,
    number: u32,
    files: &RunFiles,
    argv: &[OsString],
) -> Result<()> {
    // This file tells `end` that a terminal may exist, even if the command file is never claimed.
    let asked = files.file("asked");
    if let Err(error) = json_link::write(&asked, &true)
        && error.kind() != io::ErrorKind::AlreadyExists
    {
        return Err(Error::io("write", &asked, &error));
    }
    let is_taken = |opened: &Result<()>| {
        opened.as_ref().is_err_and(|error| error.message.contains("duplicate session"))
    };
    let mut opened = server.open(seat, number, argv).await;
    if is_taken(&opened) {
        server.remove(&seat.session, number.saturating_sub(1)).await?;
        opened = server.open(seat, number, argv).await;
    }
    // A terminal from another attempt at this same launch will claim the command file.
    if !(is_taken(&opened) && server.has_terminal_of(&seat.session, number).await?) {
        opened?;
    }
    wait_until_started(files, seat).await
}

/// Waits until the agent's process exists or has existed.
async fn wait_until_started(files: &RunFiles, seat: &Seat) -> Result<()> {
    let mut backoff = Backoff::default();
    while matches!(stage(files, seat)?, Stage::Unclaimed | Stage::Starting) {
        if !backoff.pause_within(LONG_TIMEOUT).await {
            return Err(client::failure("tmux opened a terminal, but nothing started in it"));
        }
    }
    Ok(())
}

fn stage(files: &RunFiles, seat: &Seat) -> Result<Stage> {
    probe::stage(files, &seat.marker).map_err(|error| Error::io("check", &files.stem, &error))
}
