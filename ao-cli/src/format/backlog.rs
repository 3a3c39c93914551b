//! A backlog's order, the inbox, reviews and attempts, as text.

use anstyle::{AnsiColor, Style};
use ao_core::diff::FileChange;
use ao_core::text::{counted, one_line};
use ao_core::{BacklogEntry, ChangeSize, InboxItem, InboxKind, SessionInfo, Status};

use super::session::{joined, status_style, title};
use super::table::{Column, Table};
use super::text::{BAD, BOLD, DIM, GOOD, PLAIN, Text, URGENT};
use super::{replies, units, usage};
use crate::api::{Reviewed, Sent, SpawnedAll};

/// How much of a report the inbox shows.
const REPORT_LINES: usize = 5;

/// What a dry run would do. Tasks of one step can run at the same time.
pub(crate) fn order(tasks: &[BacklogEntry], room: Option<usize>) -> Text {
    let mut table = Table::new([
        Column::Fixed("STEP"),
        Column::Shrinkable("NAME"),
        Column::Shrinkable("AFTER"),
        Column::Shrinkable("TASK"),
        Column::Fixed("SPAWNED AS"),
    ]);
    let mut in_order: Vec<_> = tasks.iter().collect();
    in_order.sort_by_key(|task| task.step);
    for task in in_order {
        table.row([
            (PLAIN, &task.step.to_string()),
            (BOLD, task.name.as_deref().unwrap_or_default()),
            (PLAIN, &task.after.join(", ")),
            (PLAIN, &task.summary),
            (DIM, task.session_id.as_ref().map_or("", |id| id.as_str())),
        ]);
    }
    let (new, mut text) = (tasks.iter().filter(|task| task.is_new).count(), table.fit(room));
    text.line(format!("This would spawn {}.", counted(new, "session")));
    text
}

pub(crate) fn spawned(SpawnedAll { sessions, tasks }: &SpawnedAll) -> Text {
    let count =
        |statuses: &[Status]| sessions.iter().filter(|it| statuses.contains(&it.status)).count();
    let held =
        sessions.iter().filter(|it| it.status == Status::Queued && it.retries_at.is_some()).count();
    let parts = [
        (count(&[Status::Waiting]), "waiting for others"),
        (count(&[Status::Queued]) - held, "waiting for a place under max_running"),
        (held, "waiting for an agent's usage limit to be reset"),
        (count(&[Status::Blocked]), "blocked"),
        (count(&[Status::NeedsInput]), "needing you"),
    ];
    let parts = parts
        .iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!(", {count} {what}"));
    let known = match tasks.len() - sessions.len() {
        0 => String::new(),
        known => format!(" {} had been spawned before.", counted(known, "task")),
    };
    let mut text = Text::from(match sessions.len() {
        0 => format!("Nothing is new.{known}"),
        new => format!(
            "Spawned {}{}.{known} `ao inbox` shows what needs you.",
            counted(new, "session"),
            joined(parts, "")
        ),
    });
    let warnings: std::collections::BTreeSet<_> =
        sessions.iter().flat_map(|it| &it.warnings).collect();
    text.warnings(warnings);
    text
}

pub(crate) fn kind_style(kind: InboxKind) -> Style {
    match kind {
        InboxKind::Failed | InboxKind::CheckFailed | InboxKind::MergeConflict => BAD,
        InboxKind::Ready | InboxKind::Landed => GOOD,
        InboxKind::Ended => DIM,
        _ => URGENT,
    }
}

/// "app-2 (api) ready: it is done (3 files, +40 -2)".
pub(crate) fn headline(item: &InboxItem) -> Text {
    let name = item.display_name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let size = item.changes.map(|size| format!(" ({size})")).unwrap_or_default();
    let mut text = Text::default();
    text.push(BOLD, format!("{}{name} ", item.session_id));
    text.push(kind_style(item.kind), item.kind.as_str().replace('_', " "));
    text.push(DIM, format!(" {}", units::age(item.at))).line(format!(": {}{size}", item.message));
    text
}

pub(crate) fn inbox(items: &[InboxItem]) -> Text {
    let mut text = Text::default();
    for item in items {
        let report: Vec<_> = item.report.iter().flat_map(|report| report.lines()).collect();
        let more = (report.len() > REPORT_LINES)
            .then(|| format!("… `ao session get {}` has the rest", item.session_id));
        let shown = report.iter().take(REPORT_LINES).map(|line| one_line(line, 400)).chain(more);
        text.append(headline(item)).quote(&joined(shown, "\n"));
        text.push(DIM, "  next: ").line(&item.hint);
    }
    if items.is_empty() {
        text.line("Nothing needs you, and there is no news.");
    }
    text
}

pub(crate) fn stat(files: &[FileChange], room: Option<usize>) -> Text {
    let mut table =
        Table::new([Column::Shrinkable("FILE"), Column::Fixed("ADDED"), Column::Fixed("REMOVED")]);
    let mut size = ChangeSize::default();
    for FileChange { path, added, removed, .. } in files {
        table.row([
            (PLAIN, path),
            (GOOD, &format!("+{added}")),
            (AnsiColor::Red.on_default(), &format!("-{removed}")),
        ]);
        (size.files, size.added, size.removed) =
            (size.files + 1, size.added + added, size.removed + removed);
    }
    let mut text = table.fit(room);
    text.line(size.to_string());
    text
}

pub(crate) fn commented(session: &SessionInfo) -> Text {
    let (id, kept) = (&session.id, counted(session.comments, "comment"));
    format!("Kept for {id}, which now has {kept}; `ao review {id}` sends them").into()
}

pub(crate) fn reviewed(Reviewed { receipt, session }: &Reviewed) -> Text {
    match receipt.clone() {
        Some(receipt) => replies::sent(&Sent { receipt, session: session.clone() }, false).into(),
        None => format!("Marked {} as reviewed; there was nothing to send", title(session)).into(),
    }
}

pub(crate) fn compared(sessions: &[SessionInfo], room: Option<usize>) -> Text {
    let mut table = Table::new([
        Column::Fixed("ID"),
        Column::Shrinkable("NAME"),
        Column::Fixed("AGENT"),
        Column::Fixed("STATUS"),
        Column::Fixed("CHANGES"),
        Column::Fixed("CHECK"),
        Column::Fixed("TIME"),
        Column::Fixed("COST"),
        Column::Fixed("TOKENS"),
        Column::Optional("CONTEXT"),
        Column::Optional("MODEL"),
    ]);
    for session in sessions {
        let check = match session.check_passed {
            Some(true) => (GOOD, "passed"),
            Some(false) => (BAD, "failed"),
            None => (DIM, "not run"),
        };
        table.row([
            (BOLD, session.id.as_str()),
            (PLAIN, session.display_name.as_deref().unwrap_or_default()),
            (PLAIN, &session.harness),
            (status_style(session), session.status.label()),
            (PLAIN, &session.changes.map(|size| size.to_string()).unwrap_or_default()),
            check,
            (PLAIN, &time_taken(session)),
            (PLAIN, &usage::cost(session)),
            (PLAIN, &usage::tokens(session)),
            (PLAIN, &usage::context(session)),
            (PLAIN, usage::model(session)),
        ]);
    }
    let mut text = table.fit(room);
    for (session, report) in sessions.iter().filter_map(|it| Some((it, it.report.as_ref()?))) {
        text.line("").push(BOLD, title(session)).line(" reports:").quote(report);
    }
    text
}

fn time_taken(session: &SessionInfo) -> String {
    let Some(start) = session.started_at else { return String::new() };
    match session.finished_at {
        Some(end) => units::duration(end.since(start)),
        None if session.state == ao_core::State::Running => {
            format!("{} so far", units::duration(units::now().since(start)))
        }
        None => "unfinished".to_owned(),
    }
}
