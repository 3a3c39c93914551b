//! What a person can do with a session or read about it. The calls are the commands' own.

use ao_core::text::counted;
use ao_core::{Result, SessionId};

use super::spawn_form::Form;
use crate::api::{Check, Comment, KillTerms, Merge, MergeTerms, RestoreTerms, Review, SendMessage};
use crate::client::Client;
use crate::format::{BOLD, Text, backlog, events, landing, replies, session};
use crate::system::environment;

#[derive(Clone, Debug)]
pub(super) enum Action {
    Spawn(Box<Form>),
    Send(SessionId, String),
    Comment(SessionId, Comment),
    Review(SessionId, String),
    Check(SessionId),
    Start(SessionId),
    ClearInbox,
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
            Self::Comment(id, _) => format!("commenting on {id}"),
            Self::Review(id, _) => format!("sending a review to {id}"),
            Self::Check(id) => format!("checking {id}"),
            Self::Start(id) => format!("starting {id}"),
            Self::ClearInbox => "clearing the inbox".to_owned(),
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
                replies::sent(&client.send(id.as_str(), &message)?, false).into()
            }
            Self::Comment(id, comment) => {
                let kept =
                    counted(client.comment(id.as_str(), comment)?.session.comments, "comment");
                format!("{id} now has {kept}; R sends them.").into()
            }
            Self::Review(id, text) => backlog::reviewed(
                &client.review(id.as_str(), &Review { text: Some(text.clone()) })?,
            ),
            Self::Check(id) => landing::passed(&client.check(id.as_str(), &Check::default())?),
            Self::Start(id) => replies::spawned(&client.start(id.as_str())?.session),
            Self::ClearInbox => client.clear_inbox().map(|_| Text::default())?,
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
    CheckLog,
    Why,
    Output,
}

impl PageKind {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::CheckLog => "last check",
            Self::Why => "why",
            Self::Output => "output",
        }
    }

    pub(super) fn read(self, client: &Client, id: &SessionId) -> Result<Text> {
        Ok(match self {
            Self::CheckLog => match client.check_log(id.as_str())?.output {
                log if log.is_empty() => format!("{id} has no log of a check.").into(),
                log => log.into(),
            },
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
