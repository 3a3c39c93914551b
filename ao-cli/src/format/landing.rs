//! The landing queue, and the replies to merges, checks and pushes, as text.

use ao_core::text::{counted, short_commit};
use ao_core::{Error, ErrorCode, Goal, Queue, QueueEntry, SessionId};

use super::session::title;
use super::table::{Column, Table};
use super::text::{BAD, BOLD, DIM, GOOD, PLAIN, Text};
use super::units;
use crate::api::{Landed, Ordered, Passed, PrPushed, TakenOrder};

pub(crate) fn landed(landed: &Landed) -> Text {
    let Landed { target, commit, pull_request, was_merged, session } = landed;
    let (title, commit) = (title(session), short_commit(commit));
    let what = match pull_request {
        Some(number) => format!("pull request #{number} of {title}, at {commit},"),
        None => title,
    };
    Text::from(match pull_request {
        _ if *was_merged => format!("Nothing to do: {what} is in {target} already"),
        Some(_) => format!("Merged {what} into {target}"),
        None => format!("Merged {what} into {target}, which is now at {commit}"),
    })
}

pub(crate) fn enqueued(TakenOrder { ticket, session }: &TakenOrder) -> Text {
    let title = title(session);
    Text::from(match &ticket.merged {
        Some(merged) => format!("Nothing to do: {title} is in {} already", merged.target),
        None if ticket.is_repeat => format!("{title} was in the landing queue already"),
        None => format!("Queued {title} to land; `ao queue` shows the result"),
    })
}

pub(crate) fn cancelled(Ordered { session, changed, .. }: &Ordered) -> Text {
    Text::from(match changed {
        true => format!("Took {} out of the landing queue", title(session)),
        false => format!("Nothing to do: {} is not in the landing queue", title(session)),
    })
}

pub(crate) fn passed(Passed { head, session, .. }: &Passed) -> Text {
    let (title, head) = (title(session), short_commit(head));
    format!("{title}, at {head}, passes the checks on top of {}", session.base).into()
}

pub(crate) fn pushed(reply: &PrPushed) -> Text {
    let PrPushed { pull_request: pull, is_new, has_uncommitted_work, session } = reply;
    let (id, number, kind) =
        (&session.id, pull.number, if pull.is_draft { "draft" } else { "pull request" });
    let mut text = Text::from(match is_new {
        true => format!("Opened {kind} #{number} for {}: {}", title(session), pull.url),
        false => format!(
            "Pushed {}; its {kind} #{number} is at {}: {}",
            title(session),
            short_commit(&pull.head),
            pull.url
        ),
    });
    if *has_uncommitted_work {
        let warning = Error::new(
            ErrorCode::UncommittedWork,
            format!("{id} has uncommitted work, which was not pushed"),
        );
        text.warning(&warning.hint(format!("have it committed, and run `ao pr {id}` again")));
    }
    text
}

/// One line on where the session stands in its project's queue.
pub(crate) fn progress(id: &SessionId, queue: &Queue) -> String {
    let own = |entry: &&QueueEntry| entry.session_id == *id;
    match (queue.checking.iter().find(own), queue.waiting.iter().find(own), &queue.checking[..]) {
        (Some(entry), ..) => format!("{id}: {} ({})", entry.message, units::age(entry.at)),
        (None, Some(entry), []) => format!("{id} {}", entry.message),
        (None, Some(_), ahead @ [first, ..]) => {
            format!("{id} waits behind {}: {}", counted(ahead.len(), "session"), first.message)
        }
        (None, None, _) => format!("{id}: landing"),
    }
}

pub(crate) fn queue(queue: &Queue, room: Option<usize>) -> Text {
    let mut table = Table::new([
        Column::Fixed("ID"),
        Column::Shrinkable("NAME"),
        Column::Fixed("STATUS"),
        Column::Fixed("AGE"),
        Column::Optional("ORDER"),
        Column::Optional("HEAD"),
        Column::Optional("BASE"),
        Column::Shrinkable("NOTE"),
    ]);
    let results = queue.results.iter().map(|entry| match (&entry.error, entry.goal) {
        (Some(_), _) => (entry, BAD, "refused"),
        (None, Goal::Check) => (entry, GOOD, "passed"),
        (None, _) => (entry, GOOD, "landed"),
    });
    let rows: Vec<_> = (queue.checking.iter().map(|entry| (entry, BOLD, "checking")))
        .chain(queue.waiting.iter().map(|entry| (entry, PLAIN, "waiting")))
        .chain(results)
        .collect();
    for (entry, style, status) in &rows {
        let order = match entry.goal {
            Goal::Check => "check",
            Goal::LandUnchecked => "merge, no check",
            _ => "merge",
        };
        // An error begins by saying which session was not merged.
        let why = entry.error.as_ref().and_then(|error| error.message.split_once(": "));
        table.row([
            (BOLD, entry.session_id.as_str()),
            (PLAIN, entry.display_name.as_deref().unwrap_or_default()),
            (*style, status),
            (DIM, &units::age(entry.at)),
            (PLAIN, order),
            (DIM, short_commit(&entry.head)),
            (DIM, &entry.base),
            (PLAIN, why.map_or(&entry.message, |(_, why)| why)),
        ]);
    }
    if rows.is_empty() {
        "The landing queue is empty. `ao merge` adds to it.".into()
    } else {
        table.fit(room)
    }
}
