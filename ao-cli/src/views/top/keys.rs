//! What each key does. The daemon decides whether an action is allowed.

use ao_core::SessionInfo;
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers};

use super::actions::{Action, PageKind};
use super::app::{App, Mode, Next};
use super::pager::Page;
use super::styled_lines;
use super::text_field::Field;
use crate::api::Comment;
use crate::client::attach;
use crate::format::session::has_yet_to_start;
use crate::format::{BOLD, Text, backlog};

/// The manual has the same table.
const HELP: &[(&str, &str)] = &[
    ("↑ ↓ k j", "Move; also PgUp, PgDn, and g and G for the ends"),
    ("Tab", "Go to the next session that needs you"),
    ("Enter a", "Attach; Ctrl-q comes back. With no agent, show its last output"),
    ("i", "Show the whole inbox; I clears its news"),
    ("A", "Answer its dialog from here; Esc comes back"),
    ("s", "Send a message"),
    ("n", "Spawn a new session"),
    ("S", "Start it, once you have confirmed, without what it waits for"),
    ("d D", "Show its diff, or what is new since the last review; ← → turn the files"),
    ("c", "In a diff, comment on the line"),
    ("R", "Send your comments as one review"),
    ("C L", "Run the checks on it; show their log"),
    ("w", "Show why it is as it is, and its history"),
    ("o", "Show all its output"),
    ("m", "Mark it as seen, once it has finished"),
    ("M", "Merge it, once you have confirmed, at the head that is shown"),
    ("p", "Pin or unpin it"),
    ("x", "Kill it, once you have confirmed; its work is saved"),
    ("r", "Restore it"),
    ("/", "Filter by words of the id, name, status, agent, branch, task or note"),
    ("t", "Show or hide the terminated"),
    ("z", "Give the preview the whole screen, or take it back"),
    ("Esc", "Close, dismiss an error, or clear the filter"),
    ("?", "Show the keys"),
    ("q Ctrl-c", "Quit; the agents keep running"),
];

pub(super) fn press(app: &mut App, event: &Event) -> Next {
    // With a modifier it is another key: Alt-Enter adds a line, and Ctrl-x does not kill.
    let key = event.as_key_press_event();
    let held = key.map(|key| key.modifiers - KeyModifiers::SHIFT);
    let plain = match (key.map(|key| key.code), held) {
        (Some(KeyCode::Char('l')), Some(KeyModifiers::CONTROL)) => return Next::Redraw,
        (Some(KeyCode::Char('z')), Some(KeyModifiers::CONTROL)) => return Next::Suspend,
        (Some(KeyCode::Char('c')), Some(KeyModifiers::CONTROL)) => match app.mode {
            Mode::List => return Next::Quit,
            _ => Some(KeyCode::Esc),
        },
        (code, Some(KeyModifiers::NONE)) => code,
        _ => None,
    };
    match (std::mem::take(&mut app.mode), plain) {
        (Mode::List, Some(key)) if app.diff.is_some() => press_in_diff(app, key),
        (Mode::List, Some(key)) => return press_in_list(app, key),
        (Mode::Filter(_), Some(KeyCode::Esc)) => app.sessions.set_filter(""),
        (_, Some(KeyCode::Esc)) | (Mode::Filter(_), Some(KeyCode::Enter)) => {}
        (Mode::Kill(session), Some(KeyCode::Char('y' | 'Y'))) => {
            app.start(Action::Kill(session.id));
        }
        (Mode::Merge(session, head), Some(KeyCode::Char('y' | 'Y'))) => {
            app.start(Action::Merge(session.id, head));
        }
        (Mode::Start(session), Some(KeyCode::Char('y' | 'Y'))) => {
            app.start(Action::Start(session.id))
        }
        // Once the dialog has gone, what was still meant for it reaches neither the agent nor the list.
        (Mode::Answer(id), key) => {
            if let Some(key) = key.filter(|_| app.is_asking(&id)) {
                app.key_sender.press(&id, key);
            }
            app.mode = Mode::Answer(id);
        }
        (Mode::Review(session, field), Some(KeyCode::Enter)) => {
            app.start(Action::Review(session.id, field.text()))
        }
        (Mode::Comment(_, _, field), Some(KeyCode::Enter)) if field.text().is_empty() => {}
        (Mode::Comment(session, (path, line), field), Some(KeyCode::Enter)) => {
            app.start(Action::Comment(session.id, Comment { path, line, text: field.text() }));
        }
        (Mode::Kill(_) | Mode::Merge(..) | Mode::Start(_), Some(_))
        | (Mode::Page(_), Some(KeyCode::Char('q'))) => {}
        (Mode::Send(_, field), Some(KeyCode::Enter)) if field.text().is_empty() => {}
        (Mode::Send(session, field), Some(KeyCode::Enter)) => {
            app.start(Action::Send(session.id, field.text()));
        }
        (Mode::Spawn(form), Some(KeyCode::Enter)) => app.start(Action::Spawn(form)),
        (mode, _) => {
            app.mode = mode;
            edit(app, event, plain);
        }
    }
    Next::Stay
}

fn edit(app: &mut App, event: &Event, plain: Option<KeyCode>) {
    match (&mut app.mode, plain) {
        (Mode::Filter(_), Some(KeyCode::Up)) => app.sessions.step(-1),
        (Mode::Filter(_), Some(KeyCode::Down)) => app.sessions.step(1),
        (Mode::Filter(field), _) => {
            field.edit(event);
            app.sessions.set_filter(&field.text());
        }
        (Mode::Send(_, field) | Mode::Review(_, field) | Mode::Comment(_, _, field), _) => {
            field.edit(event)
        }
        (Mode::Spawn(form), _) => form.edit(event),
        (Mode::Page(page), Some(key)) => page.scroll(scroll_by(key, app.page_height).unwrap_or(0)),
        _ => {}
    }
}

fn press_in_diff(app: &mut App, key: KeyCode) {
    let Some(view) = &mut app.diff else { return };
    let session = Box::new(view.session.clone());
    view.step(scroll_by(key, app.page_height).unwrap_or(0));
    match key {
        KeyCode::Right | KeyCode::Char('l' | 'n') => view.turn(1),
        KeyCode::Left | KeyCode::Char('h' | 'p') => view.turn(-1),
        KeyCode::Char('c') => {
            if let Some(place) = view.place() {
                let draft = draft(app, &session);
                app.mode = Mode::Comment(session, place, draft);
            }
        }
        KeyCode::Char('d' | 'D') => {
            let now = app.sessions.all().iter().find(|it| it.id == session.id);
            press_on(app, now.cloned().map_or(session, Box::new), key);
        }
        KeyCode::Char('R' | 'C' | 'L' | 'M') => _ = press_on(app, session, key),
        KeyCode::Char('?') => app.mode = Mode::Page(help()),
        KeyCode::Esc if app.results.dismiss() => {}
        KeyCode::Esc | KeyCode::Char('q') => app.diff = None,
        _ => {}
    }
}

/// A field with the text that last failed to reach the session, if any did.
fn draft(app: &mut App, session: &SessionInfo) -> Field {
    Field::with_text(&app.unsent.remove(&session.id).unwrap_or_default())
}

fn press_in_list(app: &mut App, key: KeyCode) -> Next {
    if let Some(by) = scroll_by(key, app.page_height) {
        app.sessions.step(by);
    }
    match key {
        KeyCode::Char('q') => return Next::Quit,
        KeyCode::Char('?') => app.mode = Mode::Page(help()),
        KeyCode::Char('/') => app.mode = Mode::Filter(Field::with_text(&app.sessions.filter)),
        KeyCode::Char('n') => app.open_form(),
        KeyCode::Char('i') => app.mode = Mode::Page(page("Inbox", &backlog::inbox(&app.inbox))),
        KeyCode::Char('I') => app.start(Action::ClearInbox),
        KeyCode::Char('t') => app.toggle_terminated(),
        KeyCode::Char('z') => app.is_zoomed ^= true,
        KeyCode::Tab if !app.sessions.select_urgent() => app.results.show("No session needs you."),
        KeyCode::Esc if app.results.dismiss() => {}
        KeyCode::Esc if app.is_zoomed => app.is_zoomed = false,
        KeyCode::Esc => app.sessions.set_filter(""),
        _ => {
            if let Some(session) = app.sessions.selected() {
                return press_on(app, Box::new(session.clone()), key);
            }
        }
    }
    Next::Stay
}

fn press_on(app: &mut App, session: Box<SessionInfo>, key: KeyCode) -> Next {
    let id = session.id.clone();
    match key {
        KeyCode::Enter | KeyCode::Char('a') => {
            if attach::is_possible(&session) {
                return Next::Attach(session);
            }
            if session.needs_person {
                app.start(Action::MarkSeen(id));
            }
            app.read(PageKind::Output, &session);
        }
        KeyCode::Char('s') => app.mode = Mode::Send(session.clone(), draft(app, &session)),
        KeyCode::Char('R') => app.mode = Mode::Review(session.clone(), draft(app, &session)),
        KeyCode::Char('A') if app.is_asking(&id) => app.mode = Mode::Answer(id),
        KeyCode::Char('A') => {
            app.results.show(format!("{id} shows no dialog; s sends it a message."))
        }
        KeyCode::Char('S') if has_yet_to_start(&session) => app.mode = Mode::Start(session),
        KeyCode::Char('S') => app.results.show(format!("{id} does not wait.")),
        KeyCode::Char(letter @ ('d' | 'D')) => app.open_diff(*session, letter == 'D'),
        KeyCode::Char('C') => app.start(Action::Check(id)),
        KeyCode::Char('L') => app.read(PageKind::CheckLog, &session),
        KeyCode::Char('w') => app.read(PageKind::Why, &session),
        KeyCode::Char('o') => app.read(PageKind::Output, &session),
        KeyCode::Char('m') => app.start(Action::MarkSeen(id)),
        KeyCode::Char('M') => {
            match session.head.clone().filter(|head| *head != session.base_commit) {
                Some(head) => app.mode = Mode::Merge(session, head),
                None => app.results.show(format!("{id} has no commits to merge.")),
            }
        }
        KeyCode::Char('p') if session.is_pinned => app.start(Action::Unpin(id)),
        KeyCode::Char('p') => app.start(Action::Pin(id)),
        KeyCode::Char('r') => app.start(Action::Restore(id)),
        KeyCode::Char('x') if session.is_terminated => {
            app.results.show(format!("{id} is terminated, and holds nothing."));
        }
        KeyCode::Char('x') => app.mode = Mode::Kill(session),
        _ => {}
    }
    Next::Stay
}

/// How far a key moves through a list or a page.
fn scroll_by(key: KeyCode, page: isize) -> Option<isize> {
    Some(match key {
        KeyCode::Up | KeyCode::Char('k') => -1,
        KeyCode::Down | KeyCode::Char('j') => 1,
        KeyCode::PageUp | KeyCode::Char('b') => -page,
        KeyCode::PageDown | KeyCode::Char(' ') => page,
        KeyCode::Home | KeyCode::Char('g') => isize::MIN,
        KeyCode::End | KeyCode::Char('G') => isize::MAX,
        _ => return None,
    })
}

fn help() -> Page {
    let mut text = Text::default();
    for (keys, job) in HELP {
        text.push(BOLD, format!(" {keys:10}")).line(job);
    }
    page("Keys", &text)
}

fn page(title: &str, text: &Text) -> Page {
    let mut page = Page::new(0, title.to_owned(), false);
    page.fill(styled_lines::of(text));
    page
}
