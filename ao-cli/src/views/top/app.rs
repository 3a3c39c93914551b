//! All that is shown, and what each message does to it.

use std::collections::HashMap;
use std::sync::mpsc::Sender;
use std::thread;

use ao_core::{Error, ErrorCode, Result, SessionId, SessionInfo};
use ratatui::text::Line;

use super::action_results::Notices;
use super::actions::{Order, Reading};
use super::message::Message;
use super::pager::Page;
use super::session_list::Roster;
use super::spawn_form::Form;
use super::styled_lines;
use super::text_field::Field;
use super::updates::Feed;
use crate::api::AgentsQuery;
use crate::client::Client;
use crate::format::Text;
use crate::format::session::title;

/// What has the keys. A dialog holds its own session, whatever becomes of the list behind it.
#[derive(Debug, Default)]
pub(super) enum Mode {
    #[default]
    List,
    Filter(Field),
    Send(Box<SessionInfo>, Field),
    Spawn(Box<Form>),
    Kill(Box<SessionInfo>),
    Page(Page),
}

/// What only the owner of the terminal can do.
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
    pub roster: Roster,
    pub mode: Mode,
    pub notices: Notices,
    /// Why the list may be out of date.
    pub lost: Option<Error>,
    pub pane: Option<(SessionId, Result<Vec<Line<'static>>>)>,
    pub is_zoomed: bool,
    /// These three are as the view last drew them.
    pub shows_pane: bool,
    pub first_row: usize,
    pub page_height: isize,
    /// What was typed for an order that failed, for the next try.
    pub unsent: HashMap<SessionId, String>,
    unspawned: Option<Box<Form>>,
    feed: Feed,
    client: Client,
    outbox: Sender<Message>,
    last_number: u64,
}

impl App {
    pub(super) fn new(client: &Client, project: Option<String>, outbox: &Sender<Message>) -> Self {
        Self {
            roster: Roster::default(),
            mode: Mode::List,
            notices: Notices::default(),
            lost: None,
            pane: None,
            is_zoomed: false,
            shows_pane: false,
            first_row: 0,
            page_height: 1,
            unsent: HashMap::new(),
            unspawned: None,
            feed: Feed::start(client, project, outbox),
            client: client.clone(),
            outbox: outbox.clone(),
            last_number: 0,
        }
    }

    pub(super) fn take(&mut self, message: Message) -> Next {
        match (message, &mut self.mode) {
            (Message::End(signal), _) => return Next::End(signal),
            (Message::Fleet(Ok(fleet)), _) => {
                let before = self.roster.selected().map(|it| it.status);
                self.roster.update(*fleet);
                if self.lost.take().is_some()
                    || self.roster.selected().map(|it| it.status) != before
                {
                    self.feed.look_again();
                }
            }
            (Message::Fleet(Err(error)), _) => {
                self.lost = Some(match error.code {
                    // After an upgrade it is this program that is the old one.
                    ErrorCode::VersionMismatch => {
                        error.hint("quit, run `ao restart`, and open `ao top` again")
                    }
                    _ => error,
                });
            }
            // The last picture says more than a second word of the lost connection.
            (Message::Pane(id, Err(error)), _)
                if error.code == ErrorCode::Unavailable
                    && self.pane.as_ref().is_some_and(|(shown, _)| *shown == id) => {}
            (Message::Pane(id, pane), _) => self.pane = Some((id, pane)),
            (Message::Page(number, lines), Mode::Page(page)) if page.number == number => {
                page.fill(lines);
            }
            (Message::Agents(agents), Mode::Spawn(form)) => form.offer(agents),
            (Message::Done(number, result), _) => self.conclude(number, result),
            (
                Message::Page(..) | Message::Agents(_) | Message::Input(_) | Message::ChildChanged,
                _,
            ) => {}
        }
        Next::Stay
    }

    /// A pane is read only while it is on the screen.
    pub(super) fn tell_the_feed(&mut self) {
        let shown = self.roster.selected().filter(|_| self.shows_pane);
        self.feed.watch(shown.map(|it| (it.id.clone(), it.state)));
    }

    pub(super) fn toggle_terminated(&mut self) {
        self.roster.toggle_terminated();
        self.feed.include_terminated(self.roster.shows_terminated);
    }

    pub(super) fn order(&mut self, order: Order) {
        let number = self.next_number();
        self.notices.dismiss();
        self.notices.orders.insert(number, order.clone());
        self.ask(move |client| Message::Done(number, order.carry_out(client)));
    }

    pub(super) fn read(&mut self, reading: Reading, session: &SessionInfo) {
        let (number, id) = (self.next_number(), session.id.clone());
        let title = format!("{}: {}", title(session), reading.name());
        self.mode = Mode::Page(Page::new(number, title, reading == Reading::Output));
        self.ask(move |client| {
            let text = reading.read(client, &id);
            let text = text.unwrap_or_else(|error| Text::default().error(&error).clone());
            Message::Page(number, styled_lines::of(&text))
        });
    }

    pub(super) fn open_form(&mut self) {
        let projects = self.roster.fleet.as_ref().map_or(&[][..], |fleet| &fleet.projects);
        let wanted = self.roster.selected().map(|it| &it.project_id);
        let form = self.unspawned.take().unwrap_or_else(|| Box::new(Form::new(projects, wanted)));
        let query = AgentsQuery { project: form.project(), path: std::env::var("PATH").ok() };
        self.mode = Mode::Spawn(form);
        self.ask(move |client| {
            // Whatever fails this fails the spawn too, which then says why.
            let agents = client.agents(&query).into_iter().flat_map(|list| list.agents);
            Message::Agents(agents.filter(|it| it.path.is_some()).map(|it| it.name).collect())
        });
    }

    fn conclude(&mut self, number: u64, result: Result<Text>) {
        let order = self.notices.orders.remove(&number);
        self.feed.look_again();
        match result {
            Ok(news) => return self.notices.say(news),
            Err(error) => self.notices.fail(&error),
        }
        match order {
            Some(Order::Send(id, text)) => _ = self.unsent.insert(id, text),
            Some(Order::Spawn(form)) => self.unspawned = Some(form),
            _ => {}
        }
    }

    fn ask(&self, call: impl FnOnce(&Client) -> Message + Send + 'static) {
        let (client, outbox) = (self.client.clone(), self.outbox.clone());
        thread::spawn(move || outbox.send(call(&client)).ok());
    }

    fn next_number(&mut self) -> u64 {
        self.last_number += 1;
        self.last_number
    }
}
