//! Passes keys to an agent's dialog, so that a person can answer it without attaching.

use std::sync::mpsc::{self, Sender};
use std::thread;

use ao_core::SessionId;
use ratatui::crossterm::event::KeyCode;

use super::message::Message;
use crate::api::Keys;
use crate::client::Client;

/// One thread sends them all, which keeps them in order.
#[derive(Debug)]
pub(super) struct KeySender(Sender<(SessionId, String)>);

impl KeySender {
    pub(super) fn start(client: &Client, outbox: &Sender<Message>) -> Self {
        let (sender, pressed) = mpsc::channel::<(SessionId, String)>();
        let (client, outbox) = (client.clone(), outbox.clone());
        thread::spawn(move || {
            for (id, keys) in pressed {
                let sent = client.press_keys(id.as_str(), &Keys { keys, paste: false });
                outbox.send(Message::Pressed(sent.map(drop))).ok();
            }
        });
        Self(sender)
    }

    pub(super) fn press(&self, id: &SessionId, key: KeyCode) {
        let keys = match key {
            KeyCode::Char(c) => &c.to_string(),
            KeyCode::Enter => "\r",
            KeyCode::Tab => "\t",
            KeyCode::Backspace => "\x7f",
            KeyCode::Up => "\x1b[A",
            KeyCode::Down => "\x1b[B",
            KeyCode::Right => "\x1b[C",
            KeyCode::Left => "\x1b[D",
            _ => return,
        };
        self.0.send((id.clone(), keys.to_owned())).ok();
    }
}
