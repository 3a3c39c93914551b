//! Starting an agent.

use std::{ffi::OsString, io};

use ao_core::{
    Error, Result,
    ports::{Launch, Seat},
};

use crate::{
    Subreaper,
    client::{self, PATIENT},
    folder,
    notes::{self, Notes},
    order::{self, Order},
    probe::{self, Backoff, Stage},
    server::Server,
    stand_in,
};

pub(crate) async fn launch(
    server: &Server,
    subreaper: Option<&Subreaper>,
    seat: &Seat,
    launch: &Launch,
) -> Result<()> {
    let notes = Notes::of_launch(&server.folder.seat(&seat.session), launch.number);
    if !matches!(stage(&notes, seat)?, Stage::Unclaimed) {
        return started(&notes, seat).await;
    }
    let order = Order::new(seat, &launch.directory, &launch.argv, &launch.env, subreaper)?;
    server.start().await?;
    let argv = match subreaper.and_then(|subreaper| subreaper.argv(&notes)) {
        Some(argv) => order.place(&notes).map(|()| argv),
        None => order::place(&notes, &stand_in::script(&order)).map(|()| stand_in::argv(&notes)),
    }?;
    let outcome = open(server, seat, launch.number, &notes, &argv).await;
    if outcome.is_err() {
        folder::remove(&notes.order())?;
    }
    outcome
}

async fn open(
    server: &Server,
    seat: &Seat,
    number: u32,
    notes: &Notes,
    argv: &[OsString],
) -> Result<()> {
    // This outlasts the order, so that `end` knows of a terminal whose order was never claimed.
    let asked = notes.file("asked");
    if let Err(error) = notes::write(&asked, &true)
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
    // The terminal of another try at this same launch will take the order.
    if !(is_taken(&opened) && server.has_terminal_of(&seat.session, number).await?) {
        opened?;
    }
    started(notes, seat).await
}

/// Waits until the agent's process exists or has existed.
async fn started(notes: &Notes, seat: &Seat) -> Result<()> {
    let mut backoff = Backoff::default();
    while matches!(stage(notes, seat)?, Stage::Unclaimed | Stage::Starting) {
        if !backoff.pause_within(PATIENT).await {
            return Err(client::failure("tmux opened a terminal, but nothing started in it"));
        }
    }
    Ok(())
}

fn stage(notes: &Notes, seat: &Seat) -> Result<Stage> {
    probe::stage(notes, &seat.marker).map_err(|error| Error::io("check", &notes.0, &error))
}
