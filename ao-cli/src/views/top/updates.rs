//! The threads that keep the list and the preview up to date.

use std::collections::HashSet;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender, SyncSender};
use std::thread;
use std::time::Duration;

use ao_core::text::inert;
use ao_core::{Result, SessionId, State};
use ratatui::text::Line;

use super::message::Message;
use super::styled_lines;
use crate::api::{InboxQuery, LogQuery, Sessions, SessionsQuery};
use crate::client::Client;

/// A daemon that takes longer than this over a read is shown as lost.
const READ_TIMEOUT: Duration = Duration::from_secs(10);
/// The least time between two reads of the list, however busy the agents are.
const LIST_INTERVAL: Duration = Duration::from_millis(150);
/// A frozen daemon keeps its stream open, so a quiet one is asked this often whether it is there.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// No event tells of a pane's output. One that is printing is read this often, and a still one
/// less and less often.
const FASTEST_POLL: Duration = Duration::from_millis(200);
const SLOWEST_POLL: Duration = Duration::from_secs(2);
const LAST_LINES: usize = 200;

/// The pane to preview. Its state says whether it can still change.
pub(super) type Watched = Option<(SessionId, State)>;

#[derive(Debug)]
pub(super) struct Updates {
    /// Asks for the list to be read again. One waiting request is enough.
    stale: SyncSender<()>,
    with_terminated: Sender<bool>,
    watch: Sender<Watched>,
    watched: Watched,
}

impl Updates {
    pub(super) fn start(
        client: &Client,
        project: Option<String>,
        outbox: &Sender<Message>,
    ) -> Self {
        let client = client.with_timeout(Some(READ_TIMEOUT));
        let (stale, wakeups) = mpsc::sync_channel(1);
        let (with_terminated, choices) = mpsc::channel();
        let (watch, panes) = mpsc::channel();
        let query = SessionsQuery { project, ..SessionsQuery::default() };
        let (reader, to_main) = (client.clone(), outbox.clone());
        thread::spawn(move || follow_list(&reader, query, &wakeups, &choices, &to_main));
        let (reader, to_main) = (client.clone(), outbox.clone());
        thread::spawn(move || follow_pane(&reader, &panes, &to_main));
        let wake = stale.clone();
        thread::spawn(move || follow_events(&client, &wake));
        Self { stale, with_terminated, watch, watched: None }
    }

    pub(super) fn include_terminated(&self, included: bool) {
        self.with_terminated.send(included).ok();
        self.stale.try_send(()).ok();
    }

    pub(super) fn watch(&mut self, pane: Watched) {
        if self.watched != pane {
            self.watched = pane;
            self.refresh_pane();
        }
    }

    /// The pane is likely to have changed just now.
    pub(super) fn refresh_pane(&self) {
        self.watch.send(self.watched.clone()).ok();
    }
}

/// The end of the stream also causes a read of the list, which then reports the error.
fn follow_events(client: &Client, stale: &SyncSender<()>) {
    let listen = || -> Result<()> {
        let mut stream = client.events(&LogQuery::default())?;
        loop {
            stream.next()?;
            stale.try_send(()).ok();
        }
    };
    loop {
        client.across_restarts(None, || listen().inspect_err(|_| _ = stale.try_send(()))).ok();
        thread::sleep(SLOWEST_POLL);
    }
}

fn follow_list(
    client: &Client,
    mut query: SessionsQuery,
    wakeups: &Receiver<()>,
    choices: &Receiver<bool>,
    outbox: &Sender<Message>,
) {
    let mut active = HashSet::new();
    while wakeups.recv_timeout(HEARTBEAT) != Err(RecvTimeoutError::Disconnected) {
        query.include_terminated = choices.try_iter().last().unwrap_or(query.include_terminated);
        let inbox = || client.inbox(&InboxQuery { project: query.project.clone(), all: false });
        let fleet =
            list(client, &query, &mut active).and_then(|list| Ok((Box::new(list), inbox()?)));
        outbox.send(Message::Fleet(fleet)).ok();
        thread::sleep(LIST_INTERVAL);
    }
}

/// The list, with those that were `active` at the last read and have left it since.
fn list(
    client: &Client,
    query: &SessionsQuery,
    active: &mut HashSet<SessionId>,
) -> Result<Sessions> {
    let mut list = client.sessions(query)?;
    for session in &list.sessions {
        active.remove(&session.id);
    }
    let ended = active.drain().filter_map(|id| client.session(id.as_str()).ok());
    list.sessions.extend(ended.map(|reply| reply.session));
    active.extend(list.sessions.iter().filter(|it| !it.is_terminated).map(|it| it.id.clone()));
    Ok(list)
}

fn follow_pane(client: &Client, panes: &Receiver<Watched>, outbox: &Sender<Message>) {
    let (mut watched, mut shown, mut pause) = (None, None, Duration::MAX);
    loop {
        match panes.recv_timeout(pause) {
            Ok(next) => (watched, shown) = (panes.try_iter().last().unwrap_or(next), None),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => return,
        }
        let Some((id, state)) = &watched else {
            pause = Duration::MAX;
            continue;
        };
        let has_agent = matches!(state, State::Starting | State::Running);
        let pane = pane(client, id, has_agent);
        let has_changed = shown.as_ref() != Some(&pane);
        pause = match &pane {
            Err(_) => SLOWEST_POLL,
            Ok(_) if !has_agent => Duration::MAX,
            Ok(_) if has_changed => FASTEST_POLL,
            Ok(_) => SLOWEST_POLL.min(pause.mul_f32(1.3)),
        };
        if has_changed {
            outbox.send(Message::Pane(id.clone(), shown.insert(pane).clone())).ok();
        }
    }
}

fn pane(client: &Client, id: &SessionId, has_agent: bool) -> Result<Vec<Line<'static>>> {
    if has_agent && let Some(screen) = client.screen(id.as_str())?.screen {
        return Ok(styled_lines::parse(&screen.text));
    }
    Ok(styled_lines::parse(&inert(&client.output(id.as_str(), Some(LAST_LINES))?.output)))
}
