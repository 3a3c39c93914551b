//! The daemon's replies as text, for those that both a command and `ao top` show.

use anstyle::AnsiColor;
use ao_core::{SessionInfo, State, Status};

use super::session;
use super::text::{BOLD, GOOD, PLAIN, Text};
use crate::api::Ordered;

pub(crate) fn spawned(session: &SessionInfo) -> Text {
    let stands = match (session.state, session.status) {
        (_, Status::Queued) => "waits for a place under max_running".to_owned(),
        (State::Exited, _) => "has finished".to_owned(),
        (state, _) => format!("is {state}"),
    };
    let (title, origin) = (session::title(session), session::origin(session));
    let mut text = Text::from(format!("{title} {stands}, on {origin}"));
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
    } else if session.status == Status::Queued {
        format!("{title} is already queued").into()
    } else {
        format!("{title} is already {}", session.state).into()
    }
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
