//! What each key does. Whether an order is allowed is the daemon's to say.

use ao_core::{SessionInfo, State};
use ratatui::crossterm::event::{Event, KeyCode, KeyModifiers};

use super::{
    app::{App, Mode, Next},
    field::Field,
    lines,
    orders::{Order, Reading},
    page::Page,
};
use crate::show::{BOLD, Text};

/// The manual has the same table.
const HELP: &[(&str, &str)] = &[
    ("↑ ↓ k j", "Move; also PgUp, PgDn, and g and G for the ends"),
    ("Tab", "Go to the next session that needs you"),
    ("Enter a", "Attach; Ctrl-q comes back. With no agent, show its last output"),
    ("s", "Send a message"),
    ("n", "Spawn a new session"),
    ("d", "Show its diff"),
    ("w", "Show why it is as it is, and its history"),
    ("o", "Show all its output"),
    ("m", "Mark it as seen, once it has finished"),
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

impl App {
    pub(super) fn press(&mut self, event: &Event) -> Next {
        // A key that is held with another is not that key: Alt-Enter is a new line, Ctrl-x no kill.
        let key = event.as_key_press_event();
        let held = key.map(|key| key.modifiers - KeyModifiers::SHIFT);
        let plain = match (key.map(|key| key.code), held) {
            (Some(KeyCode::Char('l')), Some(KeyModifiers::CONTROL)) => return Next::Redraw,
            (Some(KeyCode::Char('z')), Some(KeyModifiers::CONTROL)) => return Next::Suspend,
            (Some(KeyCode::Char('c')), Some(KeyModifiers::CONTROL)) => match self.mode {
                Mode::List => return Next::Quit,
                _ => Some(KeyCode::Esc),
            },
            (code, Some(KeyModifiers::NONE)) => code,
            _ => None,
        };
        match (std::mem::take(&mut self.mode), plain) {
            (Mode::List, Some(key)) => return self.press_in_list(key),
            (Mode::Filter(_), Some(KeyCode::Esc)) => self.roster.set_filter(""),
            (_, Some(KeyCode::Esc)) | (Mode::Filter(_), Some(KeyCode::Enter)) => {}
            (Mode::Kill(session), Some(KeyCode::Char('y' | 'Y'))) => {
                self.order(Order::Kill(session.id));
            }
            (Mode::Kill(_), Some(_)) | (Mode::Page(_), Some(KeyCode::Char('q'))) => {}
            (Mode::Send(_, field), Some(KeyCode::Enter)) if field.text().is_empty() => {}
            (Mode::Send(session, field), Some(KeyCode::Enter)) => {
                self.order(Order::Send(session.id, field.text()));
            }
            (Mode::Spawn(form), Some(KeyCode::Enter)) => self.order(Order::Spawn(form)),
            (mode, _) => {
                self.mode = mode;
                self.edit(event, plain);
            }
        }
        Next::Stay
    }

    fn edit(&mut self, event: &Event, plain: Option<KeyCode>) {
        match (&mut self.mode, plain) {
            (Mode::Filter(_), Some(KeyCode::Up)) => self.roster.step(-1),
            (Mode::Filter(_), Some(KeyCode::Down)) => self.roster.step(1),
            (Mode::Filter(field), _) => {
                field.edit(event);
                self.roster.set_filter(&field.text());
            }
            (Mode::Send(_, field), _) => field.edit(event),
            (Mode::Spawn(form), _) => form.edit(event),
            (Mode::Page(page), Some(key)) => {
                page.scroll(motion(key, self.page_height).unwrap_or(0))
            }
            (Mode::Page(_) | Mode::Kill(_) | Mode::List, _) => {}
        }
    }

    fn press_in_list(&mut self, key: KeyCode) -> Next {
        if let Some(by) = motion(key, self.page_height) {
            self.roster.step(by);
        }
        match key {
            KeyCode::Char('q') => return Next::Quit,
            KeyCode::Char('?') => self.mode = Mode::Page(help()),
            KeyCode::Char('/') => self.mode = Mode::Filter(Field::holding(&self.roster.filter)),
            KeyCode::Char('n') => self.open_form(),
            KeyCode::Char('t') => self.toggle_terminated(),
            KeyCode::Char('z') => self.is_zoomed ^= true,
            KeyCode::Tab if !self.roster.select_urgent() => {
                self.notices.say("No session needs you.")
            }
            KeyCode::Esc if self.notices.dismiss() => {}
            KeyCode::Esc if self.is_zoomed => self.is_zoomed = false,
            KeyCode::Esc => self.roster.set_filter(""),
            _ => {
                if let Some(session) = self.roster.selected() {
                    return self.press_on(Box::new(session.clone()), key);
                }
            }
        }
        Next::Stay
    }

    fn press_on(&mut self, session: Box<SessionInfo>, key: KeyCode) -> Next {
        let id = session.id.clone();
        match key {
            KeyCode::Enter | KeyCode::Char('a') => {
                if matches!(session.state, State::Starting | State::Running) {
                    return Next::Attach(session);
                }
                if session.needs_person {
                    self.order(Order::MarkSeen(id));
                }
                self.read(Reading::Output, &session);
            }
            KeyCode::Char('s') => {
                let draft = Field::holding(&self.unsent.remove(&id).unwrap_or_default());
                self.mode = Mode::Send(session, draft);
            }
            KeyCode::Char('d') => self.read(Reading::Diff, &session),
            KeyCode::Char('w') => self.read(Reading::Why, &session),
            KeyCode::Char('o') => self.read(Reading::Output, &session),
            KeyCode::Char('m') => self.order(Order::MarkSeen(id)),
            KeyCode::Char('p') if session.is_pinned => self.order(Order::Unpin(id)),
            KeyCode::Char('p') => self.order(Order::Pin(id)),
            KeyCode::Char('r') => self.order(Order::Restore(id)),
            KeyCode::Char('x') if session.is_terminated => {
                self.notices.say(format!("{id} is terminated, and holds nothing."));
            }
            KeyCode::Char('x') => self.mode = Mode::Kill(session),
            _ => {}
        }
        Next::Stay
    }
}

/// How far a key moves through a list or a page.
fn motion(key: KeyCode, page: isize) -> Option<isize> {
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
    let mut page = Page::new(0, "Keys".to_owned(), false);
    page.fill(lines::of(&text));
    page
}

#[cfg(test)]
mod tests {
    use super::HELP;

    #[test]
    fn the_manual_has_every_key() {
        let manual = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/commands.md");
        let manual = std::fs::read_to_string(manual).unwrap().replace('`', "");
        for (keys, job) in HELP {
            assert!(manual.contains(&format!("| {keys} | {job} |")), "{keys}");
        }
    }
}
