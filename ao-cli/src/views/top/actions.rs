//! What a person can do with a session or read about it. The calls are the commands' own.

use ao_core::{Result, SessionId};

use super::spawn_form::Form;
use crate::api::{KillTerms, Merge, MergeTerms, RestoreTerms, SendMessage};
use crate::client::Client;
use crate::commands::send_output;
use crate::format::{BOLD, Text, events, landing, replies, session};
use crate::system::environment;

#[derive(Clone, Debug)]
pub(super) enum Action {
    Spawn(Box<Form>),
    Send(SessionId, String),
    Pin(SessionId),
    Unpin(SessionId),
    /// With the head that was on the screen.
    Merge(SessionId, String),
    Kill(SessionId),
    Restore(SessionId),
    MarkSeen(SessionId),
}

impl Action {
    /// "ending app-3".
    pub(super) fn doing(&self) -> String {
        match self {
            Self::Spawn(_) => "spawning".to_owned(),
            Self::Send(id, _) => format!("sending to {id}"),
            Self::Pin(id) => format!("pinning {id}"),
            Self::Unpin(id) => format!("unpinning {id}"),
            Self::Merge(id, _) => format!("merging {id}"),
            Self::Kill(id) => format!("ending {id}"),
            Self::Restore(id) => format!("restoring {id}"),
            Self::MarkSeen(id) => format!("marking {id} as seen"),
        }
    }

    pub(super) fn run(&self, client: &Client) -> Result<Text> {
        let mut text = match self {
            Self::Spawn(form) => replies::spawned(&client.spawn(&form.request())?.session),
            Self::Send(id, text) => {
                let message = SendMessage { message: text.clone(), ..SendMessage::default() };
                send_output::sent_in_words(&client.send(id.as_str(), &message)?, false).into()
            }
            Self::Pin(id) => replies::pinned(&client.pin(id.as_str())?),
            Self::Unpin(id) => replies::pinned(&client.unpin(id.as_str())?),
            Self::Merge(id, head) => {
                let terms = MergeTerms { head: Some(head.clone()), ..MergeTerms::default() };
                landing::landed(&client.merge(id.as_str(), &Merge { terms, timeout: None })?)
            }
            Self::Kill(id) => {
                let terms = KillTerms { confirmed: true, ..KillTerms::default() };
                replies::killed(&client.kill(id.as_str(), &terms)?)
            }
            Self::Restore(id) => {
                let terms = RestoreTerms {
                    environment: Some(environment::for_agent()),
                    ..Default::default()
                };
                replies::restored(&client.restore(id.as_str(), &terms)?)
            }
            Self::MarkSeen(id) => client.mark_seen(id.as_str()).map(|_| Text::default())?,
        };
        if matches!(self, Self::Spawn(_) | Self::Restore(_)) {
            text.warnings(environment::warnings());
        }
        Ok(text)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum PageKind {
    Diff,
    Why,
    Output,
}

impl PageKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Diff => "diff",
            Self::Why => "why",
            Self::Output => "output",
        }
    }

    pub(super) fn read(self, client: &Client, id: &SessionId) -> Result<Text> {
        Ok(match self {
            Self::Diff => {
                let (reply, mut text) = (client.diff(id.as_str())?, Text::default());
                match &reply.problem {
                    Some(problem) => _ = text.warning(problem),
                    None if reply.diff.is_empty() => {
                        _ = text.line(format!("{id} has changed nothing."))
                    }
                    None => {}
                }
                text.append(replies::diff(&reply.diff));
                text
            }
            Self::Output => client.output(id.as_str(), None)?.output.into(),
            Self::Why => {
                let why = client.why(id.as_str())?;
                let mut text = session::why(&why.session, &why.events);
                text.line("").append(session::details(&why.session));
                text.line("").push(BOLD, "History, the latest first").line("");
                for event in why.events.iter().rev() {
                    text.append(events::line(event));
                }
                text
            }
        })
    }
}
