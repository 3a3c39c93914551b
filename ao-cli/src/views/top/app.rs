//! The state of `ao top`, and how each message changes it.

use std::collections::HashMap;
use std::sync::mpsc::Sender;
use std::thread;

use ao_core::{Error, ErrorCode, InboxItem, Result, SessionId, SessionInfo, Status};
use ratatui::text::Line;

use super::action_results::ActionResults;
use super::actions::{Action, PageKind};
use super::answering::KeySender;
use super::diff_view::DiffView;
use super::message::Message;
use super::pager::Page;
use super::session_list::SessionList;
use super::spawn_form::Form;
use super::styled_lines;
use super::text_field::Field;
use super::updates::Updates;
use crate::api::{AgentsQuery, DiffQuery};
use crate::client::Client;
use crate::format::Text;
use crate::format::session::title;

/// What receives the keys. A dialog keeps a copy of its session, since the list may change.
#[derive(Debug, Default)]
pub(super) enum Mode {
    /// The list, or the diff if one is open.
    #[default]
    List,
    Filter(Field),
    Send(Box<SessionInfo>, Field),
    Spawn(Box<Form>),
    Kill(Box<SessionInfo>),
    Start(Box<SessionInfo>),
    /// With the head that the question names.
    Merge(Box<SessionInfo>, String),
    /// With the words to go before the comments.
    Review(Box<SessionInfo>, Field),
    /// On this file and line.
    Comment(Box<SessionInfo>, (String, u32), Field),
    /// Keys go to this session's dialog.
    Answer(SessionId),
    Page(Page),
}

/// What the event loop, which owns the terminal, is to do next.
#[derive(Debug)]
pub(super) enum Next {
    Stay,
    Attach(Box<SessionInfo>),
    Redraw,
    Suspend,
    Quit,
    End(i32),
}

#[derive(Debug)]
pub(super) struct App {
    pub sessions: SessionList,
    pub inbox: Vec<InboxItem>,
    pub diff: Option<DiffView>,
    pub mode: Mode,
    pub key_sender: KeySender,
    pub results: ActionResults,
    /// Why the list may be out of date.
    pub connection_error: Option<Error>,
    pub pane: Option<(SessionId, Result<Vec<Line<'static>>>)>,
    pub is_zoomed: bool,
    /// These three are as the view last drew them.
    pub shows_pane: bool,
    pub first_row: usize,
    pub page_height: isize,
    /// The text of each message that could not be sent, for the next try.
    pub unsent: HashMap<SessionId, String>,
    failed_form: Option<Box<Form>>,
    updates: Updates,
    client: Client,
    outbox: Sender<Message>,
    last_number: u64,
}

impl App {
    pub(super) fn new(client: &Client, project: Option<String>, outbox: &Sender<Message>) -> Self {
        Self {
            sessions: SessionList::default(),
            inbox: Vec::new(),
            diff: None,
            mode: Mode::List,
            key_sender: KeySender::start(client, outbox),
            results: ActionResults::default(),
            connection_error: None,
            pane: None,
            is_zoomed: false,
            shows_pane: false,
            first_row: 0,
            page_height: 1,
            unsent: HashMap::new(),
            failed_form: None,
            updates: Updates::start(client, project, outbox),
            client: client.clone(),
            outbox: outbox.clone(),
            last_number: 0,
        }
    }

    pub(super) fn take(&mut self, message: Message) -> Next {
        match (message, &mut self.mode) {
            (Message::End(signal), _) => return Next::End(signal),
            (Message::Fleet(Ok((fleet, inbox))), _) => {
                self.inbox = inbox.items;
                let before = self.sessions.selected().map(|it| it.status);
                self.sessions.update(*fleet);
                if self.connection_error.take().is_some()
                    || self.sessions.selected().map(|it| it.status) != before
                {
                    self.updates.refresh_pane();
                }
            }
            (Message::Fleet(Err(error)), _) => {
                self.connection_error = Some(match error.code {
                    // After an upgrade it is this program that is the old one.
                    ErrorCode::VersionMismatch => {
                        error.hint("quit, run `ao restart`, and open `ao top` again")
                    }
                    _ => error,
                });
            }
            // The lost connection is already shown, so keep the last screen.
            (Message::Pane(id, Err(error)), _)
                if error.code == ErrorCode::Unavailable
                    && self.pane.as_ref().is_some_and(|(shown, _)| *shown == id) => {}
            (Message::Pane(id, pane), _) => self.pane = Some((id, pane)),
            (Message::Page(number, lines), Mode::Page(page)) if page.number == number => {
                page.fill(lines);
            }
            (Message::Diff(number, diff), _) => {
                if let Some(view) = self.diff.as_mut().filter(|view| view.number == number) {
                    view.fill(diff);
                }
            }
            (Message::Pressed(Ok(())), _) => self.updates.refresh_pane(),
            (Message::Pressed(Err(error)), _) => self.results.fail(&error),
            (Message::Agents(agents), Mode::Spawn(form)) => form.set_agents(agents),
            (Message::Done(number, result), _) => self.finish_action(number, result),
            _ => {}
        }
        Next::Stay
    }

    /// A pane is read only while it is on the screen.
    pub(super) fn watch_selected_pane(&mut self) {
        let shown = self.sessions.selected().filter(|_| self.shows_pane);
        self.updates.watch(shown.map(|it| (it.id.clone(), it.state)));
    }

    pub(super) fn toggle_terminated(&mut self) {
        self.sessions.toggle_terminated();
        self.updates.include_terminated(self.sessions.shows_terminated);
    }

    pub(super) fn start(&mut self, action: Action) {
        let number = self.next_number();
        self.results.dismiss();
        self.results.running.insert(number, action.clone());
        self.call_in_background(move |client| Message::Done(number, action.run(client)));
    }

    pub(super) fn read(&mut self, kind: PageKind, session: &SessionInfo) {
        let (number, id) = (self.next_number(), session.id.clone());
        let title = format!("{}: {}", title(session), kind.name());
        self.mode = Mode::Page(Page::new(number, title, kind != PageKind::Why));
        self.call_in_background(move |client| {
            let text = kind.read(client, &id);
            let text = text.unwrap_or_else(|error| Text::default().error(&error).clone());
            Message::Page(number, styled_lines::of(&text))
        });
    }

    pub(super) fn open_diff(&mut self, session: SessionInfo, since_review: bool) {
        let (number, id) = (self.next_number(), session.id.clone());
        self.diff = Some(DiffView::new(number, session, since_review));
        self.call_in_background(move |client| {
            Message::Diff(number, client.diff(id.as_str(), &DiffQuery { since_review }))
        });
    }

    /// Whether the session shows a dialog, going by the latest list.
    pub(super) fn is_asking(&self, id: &SessionId) -> bool {
        self.sessions.all().iter().any(|it| it.id == *id && it.status == Status::NeedsInput)
    }

    pub(super) fn open_form(&mut self) {
        let projects = self.sessions.fleet.as_ref().map_or(&[][..], |fleet| &fleet.projects);
        let wanted = self.sessions.selected().map(|it| &it.project_id);
        let form = self.failed_form.take().unwrap_or_else(|| Box::new(Form::new(projects, wanted)));
        let query = AgentsQuery { project: form.project(), path: std::env::var("PATH").ok() };
        self.mode = Mode::Spawn(form);
        self.call_in_background(move |client| {
            // If this fails, so will the spawn, which reports the error.
            let agents = client.agents(&query).into_iter().flat_map(|list| list.agents);
            Message::Agents(agents.filter(|it| it.path.is_some()).map(|it| it.name).collect())
        });
    }

    fn finish_action(&mut self, number: u64, result: Result<Text>) {
        let action = self.results.running.remove(&number);
        self.updates.refresh_pane();
        match result {
            Ok(success) => return self.results.show(success),
            Err(error) => self.results.fail(&error),
        }
        match action {
            Some(Action::Send(id, text) | Action::Review(id, text)) => {
                _ = self.unsent.insert(id, text)
            }
            Some(Action::Comment(id, comment)) => _ = self.unsent.insert(id, comment.text),
            Some(Action::Spawn(form)) => self.failed_form = Some(form),
            _ => {}
        }
    }

    fn call_in_background(&self, call: impl FnOnce(&Client) -> Message + Send + 'static) {
        let (client, outbox) = (self.client.clone(), self.outbox.clone());
        thread::spawn(move || outbox.send(call(&client)).ok());
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}
