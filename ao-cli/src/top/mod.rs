//! `ao top`: the fleet in a terminal.
//!
//! ```text
//! tty (keys, signals) ─┐
//! feed (list, pane)  ──┼─ Message ─▶ App ─▶ view
//! orders (one each)  ──┘
//! ```
//!
//! Whatever can block has a thread of its own, so the main one only takes messages and draws.

mod app;
mod feed;
mod field;
mod form;
mod keys;
mod lines;
mod notices;
mod orders;
mod page;
mod roster;
mod tty;
mod view;

use std::{
    io::{self, IsTerminal},
    process::{Child, ExitStatus},
    sync::mpsc::{self, Receiver},
    time::Duration,
};

use ao_core::{Error, ErrorCode, Result, SessionId, SessionInfo};
use app::{App, Next};
use clap::Args;
use ratatui::{crossterm::event::Event, text::Line};
use rustix::process::{Pid, Signal, kill_process};
use tty::Tty;

use crate::{
    api::Sessions,
    commands::{Context, completion, visiting},
    outcome::Outcome,
    show::Text,
};

/// Ages are shown in seconds.
const CLOCK: Duration = Duration::from_secs(1);

/// What the other threads tell the main one.
#[derive(Debug)]
enum Message {
    Input(Event),
    /// A signal, or the loss of the terminal, ends the program.
    End(i32),
    ChildChanged,
    Fleet(Result<Box<Sessions>>),
    Pane(SessionId, Result<Vec<Line<'static>>>),
    /// The text of the page with this number.
    Page(u64, Vec<Line<'static>>),
    /// The installed agents, for the spawn form.
    Agents(Vec<String>),
    /// The order with this number is over.
    Done(u64, Result<Text>),
}

#[derive(Debug, Default, Args)]
pub(crate) struct Top {
    /// Only this project's sessions
    #[arg(long, short, add = completion::projects())]
    project: Option<String>,
}

pub(crate) fn has_a_terminal() -> bool {
    io::stdin().is_terminal() && io::stdout().is_terminal() && !crate::show::is_dumb()
}

impl Top {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        if context.console.is_json() || !has_a_terminal() {
            return Err(Error::new(ErrorCode::InvalidInput, "`ao top` draws on a terminal")
                .hint("from a script, use `ao ls` and `ao log --follow`"));
        }
        let client = context.daemon_quietly()?;
        let project = context.only_project(self.project.as_deref())?;
        if let Some(project) = &project {
            client.project(project)?;
        }
        let (outbox, inbox) = mpsc::channel();
        let mut app = App::new(client, project, &outbox);
        let shown = Tty::open(&outbox).and_then(|tty| serve(context, &mut app, tty, &inbox));
        shown.map_err(|error| Error::io("draw on", "the terminal".as_ref(), &error))?;
        for unfinished in app.notices.under_way() {
            context.console.note(format!("Still {unfinished}; `ao ls` shows how that ends."));
        }
        Ok(Outcome::Done)
    }
}

fn serve(
    context: &Context,
    app: &mut App,
    mut tty: Tty,
    inbox: &Receiver<Message>,
) -> io::Result<()> {
    loop {
        app.roster.arrange();
        tty.draw(|frame| view::draw(frame, app))?;
        app.tell_the_feed();
        for message in inbox.recv_timeout(CLOCK).into_iter().chain(inbox.try_iter()) {
            let is_input = matches!(message, Message::Input(_));
            let next = match app.take(message) {
                Next::Attach(session) => tty.lend(|| visit(context, app, &session, inbox))?,
                next => next,
            };
            match next {
                Next::Quit => return Ok(()),
                Next::End(signal) => tty.die_of(signal),
                Next::Suspend => tty.lend(tty::suspend)?,
                Next::Redraw => tty.wipe()?,
                Next::Attach(_) | Next::Stay => {}
            }
            if is_input {
                tty.read_on();
            }
        }
    }
}

/// Attaches. Messages are taken meanwhile, so that none pile up and a signal is still obeyed.
fn visit(
    context: &Context,
    app: &mut App,
    session: &SessionInfo,
    inbox: &Receiver<Message>,
) -> Next {
    app.shows_pane = false;
    app.tell_the_feed();
    let mut next = Next::Stay;
    let outlast = |tmux: &mut Child| -> io::Result<ExitStatus> {
        loop {
            if let Some(status) = tmux.try_wait()? {
                return Ok(status);
            }
            if let Ok(message) = inbox.recv_timeout(CLOCK)
                && let Next::End(signal) = app.take(message)
            {
                next = Next::End(signal);
                kill_process(Pid::from_child(tmux), Signal::TERM)?;
            }
        }
    };
    if let Err(error) = visiting::attach_with(context, session, outlast) {
        app.notices.fail(&error);
    }
    next
}
