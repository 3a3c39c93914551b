//! The daemon's replies as text, for those that both a command and `ao top` show.

use anstyle::AnsiColor;
use ao_core::{Delivery, SessionInfo, State, Status};

use super::session;
use super::text::{BOLD, GOOD, PLAIN, Text};
use crate::api::{Ordered, Sent};

pub(crate) fn spawned(session: &SessionInfo) -> Text {
    let (title, origin) = (session::title(session), session::origin(session));
    let mut text = Text::from(match session.state {
        _ if session::has_yet_to_start(session) => session::how_it_waits(&title, session),
        State::Exited => format!("{title} has finished, on {origin}"),
        state => format!("{title} is {state}, on {origin}"),
    });
    let asks = session.note.iter().filter(|_| session.status == Status::NeedsInput);
    let asks = asks.map(|note| format!("it needs you ({note}): run `ao attach {}`", session.id));
    text.warnings(&session.warnings).warnings(asks);
    text
}

pub(crate) fn killed(Ordered { session, changed }: &Ordered) -> Text {
    let title = session::title(session);
    match &session.teardown {
        Some(_) if !changed => format!("{title} was already terminated").into(),
        Some(report) => {
            let mut text = Text::from(format!("Terminated {title}"));
            let [done @ .., _expiry] = session::teardown(session, report);
            text.fields(&done);
            text
        }
        None => format!("{title} was terminated, and is now {} again", session.state).into(),
    }
}

pub(crate) fn restored(Ordered { session, changed }: &Ordered) -> Text {
    let title = session::title(session);
    if *changed {
        let mut text = Text::from(format!("Restored {title}: {}", session::how_restored(session)));
        text.warnings(&session.warnings);
        text
    } else if session::has_yet_to_start(session) {
        format!("{title} is already {}", session.status.label()).into()
    } else {
        format!("{title} is already {}", session.state).into()
    }
}

pub(crate) fn asleep(Ordered { session, changed }: &Ordered) -> Text {
    let (title, already) = (session::title(session), if *changed { "" } else { "already " });
    match session.state {
        State::Stopped => {
            format!("{title} is {already}asleep; a message or an attach wakes it").into()
        }
        state => format!("{title} was put to sleep, and is {state} now").into(),
    }
}

pub(crate) fn switched(Ordered { session, changed }: &Ordered) -> Text {
    let (title, agent) = (session::title(session), &session.harness);
    if !changed {
        return format!("{title} has that agent and model already").into();
    }
    let mut text = Text::from(format!(
        "Switched {title}, which has {agent}: {}",
        session::how_restored(session)
    ));
    text.warnings(&session.warnings);
    text
}

pub(crate) fn pinned(Ordered { session, changed }: &Ordered) -> Text {
    let title = session::title(session);
    match (session.is_pinned, changed) {
        (true, true) => format!("Pinned {title}").into(),
        (true, false) => format!("{title} was already pinned").into(),
        (false, true) => format!("Unpinned {title}").into(),
        (false, false) => format!("{title} was not pinned").into(),
    }
}

pub(crate) fn sent(Sent { receipt, session }: &Sent, waited: bool) -> String {
    let id = &session.id;
    let fate = match (receipt.delivery, &receipt.waits_for) {
        (Delivery::Queued, Some(what)) => format!("Queued for {id}: it waits for {what}"),
        (Delivery::Queued, None) => format!("Queued for {id}"),
        (Delivery::Sending, _) => format!("Typed into {id}, which has yet to confirm it"),
        (Delivery::Delivered, _) => format!("Delivered to {id}"),
        (Delivery::Confirmed, _) => format!("Delivered to {id}, which confirmed it"),
        _ => format!("It may not have reached {id}, and is not sent again: see `ao output {id}`"),
    };
    let status = session.status.label();
    match &session.note {
        _ if !waited => fate,
        Some(note) => format!("{fate}; its status is now {status} ({note})"),
        None => format!("{fate}; its status is now {status}"),
    }
}

pub(crate) fn diff(diff: &str) -> Text {
    let mut text = Text::default();
    let mut is_heading = true;
    for line in diff.lines() {
        is_heading = line.starts_with("diff ") || (is_heading && !line.starts_with("@@"));
        let style = match line.bytes().next() {
            _ if is_heading => BOLD,
            Some(b'+') => GOOD,
            Some(b'-') => AnsiColor::Red.on_default(),
            Some(b'@') => AnsiColor::Cyan.on_default(),
            _ => PLAIN,
        };
        text.push(style, line).line("");
    }
    text
}
