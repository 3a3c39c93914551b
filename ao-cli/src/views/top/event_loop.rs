//! The main thread, which takes messages and draws.

use std::io::{self, IsTerminal};
use std::process::{Child, ExitStatus};
use std::sync::mpsc::{self, Receiver};
use std::time::Duration;

use ao_core::SessionInfo;
use rustix::process::{Pid, Signal, kill_process};

use super::app::{App, Next};
use super::message::Message;
use super::tty::Tty;
use super::{draw, keys, tty};
use crate::client::{Client, attach};

/// Ages are shown in seconds.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);

pub(crate) fn has_a_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && !crate::format::is_dumb()
}

/// Runs until the person quits, and returns what the unfinished actions are doing.
pub(crate) fn run(client: &Client, project: Option<String>) -> io::Result<Vec<String>> {
    let (outbox, inbox) = mpsc::channel();
    let app = &mut App::new(client, project, &outbox);
    let mut tty = Tty::open(&outbox)?;
    loop {
        app.sessions.arrange();
        tty.draw(|frame| draw::draw(frame, app))?;
        app.watch_selected_pane();
        for message in inbox.recv_timeout(REDRAW_INTERVAL).into_iter().chain(inbox.try_iter()) {
            let is_input = matches!(message, Message::Input(_));
            let mut next = match message {
                Message::Input(event) => keys::press(app, &event),
                message => app.take(message),
            };
            if let Next::Attach(session) = next {
                next = tty.release_for(|| attach_to(client, app, &session, &inbox))?;
            }
            match next {
                Next::Quit => return Ok(app.results.under_way().collect()),
                Next::End(signal) => tty.exit_by_signal(signal),
                Next::Suspend => tty.release_for(tty::suspend)?,
                Next::Redraw => tty.clear()?,
                Next::Attach(_) | Next::Stay => {}
            }
            if is_input {
                tty.next_key();
            }
        }
    }
}

/// Attaches. Messages are taken meanwhile, so that none pile up and a signal is still obeyed.
fn attach_to(
    client: &Client,
    app: &mut App,
    session: &SessionInfo,
    inbox: &Receiver<Message>,
) -> Next {
    app.shows_pane = false;
    app.watch_selected_pane();
    let mut next = Next::Stay;
    let wait = |tmux: &mut Child| -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = tmux.try_wait()? {
                return Ok(status);
            }
            if let Ok(message) = inbox.recv_timeout(REDRAW_INTERVAL)
                && let Next::End(signal) = app.take(message)
            {
                next = Next::End(signal);
                kill_process(Pid::from_child(tmux), Signal::TERM)?;
            }
        }
    };
    if let Err(error) = attach::attach(client, session, wait) {
        app.results.fail(&error);
    }
    next
}
