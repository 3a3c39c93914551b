//! Tables of sessions and projects, and the warnings that go below them.

use ao_actors::Health;
use ao_core::text::counted;
use ao_core::{Error, ErrorCode, ProjectInfo, SessionInfo};

use super::session::{joined, place, pull_numbers, remarks_and_report, size, status_style, title};
use super::table::{Column, Table};
use super::text::{BOLD, DIM, PLAIN, Text};
use super::{units, usage};

pub(crate) fn sessions(sessions: &[SessionInfo], room: Option<usize>) -> Text {
    let mut table = Table::new([
        Column::Fixed("ID"),
        Column::Shrinkable("NAME"),
        Column::Fixed("STATUS"),
        Column::Fixed("FOR"),
        Column::Optional("AGE"),
        Column::Fixed("WHERE"),
        Column::Fixed("PR"),
        Column::Fixed("CHANGES"),
        Column::Fixed("LISTENS"),
        Column::Optional("AGENT"),
        Column::Fixed("COST"),
        Column::Optional("TOKENS"),
        Column::Optional("CONTEXT"),
        Column::Optional("MODEL"),
        Column::Optional("BRANCH"),
        Column::Shrinkable("TASK"),
        Column::Shrinkable("NOTE"),
    ]);
    for session in sessions {
        table.row([
            (BOLD, session.id.as_str()),
            (PLAIN, session.display_name.as_deref().unwrap_or_default()),
            (status_style(session), session.status.label()),
            (PLAIN, &units::age(session.status_since)),
            (DIM, &units::age(session.created_at)),
            (PLAIN, place(session)),
            (PLAIN, &pull_numbers(session)),
            (PLAIN, &size(session)),
            (
                PLAIN,
                &joined(
                    session
                        .links
                        .iter()
                        .take(2)
                        .map(String::as_str)
                        .chain(session.links.get(2).map(|_| "…")),
                    " ",
                ),
            ),
            (PLAIN, &session.harness),
            (PLAIN, &usage::cost(session)),
            (PLAIN, &usage::tokens(session)),
            (PLAIN, &usage::context(session)),
            (PLAIN, usage::model(session)),
            (DIM, &session.branch),
            (PLAIN, &session.summary),
            (PLAIN, &remarks_and_report(session)),
        ]);
    }
    table.fit(room)
}

pub(crate) fn projects(projects: &[ProjectInfo], room: Option<usize>) -> Text {
    let mut table = Table::new([
        Column::Fixed("ID"),
        Column::Fixed("SESSIONS"),
        Column::Optional("TERMINATED"),
        Column::Shrinkable("PATH"),
        Column::Shrinkable("NOTE"),
    ]);
    for project in projects {
        let notes = [
            project.is_missing.then(|| "its folder has gone".to_owned()),
            (!project.open_breakers.is_empty()).then(|| "breaker open".to_owned()),
            (project.stopped > 0).then(|| format!("{} stopped", project.stopped)),
        ];
        table.row([
            (BOLD, project.id.as_str()),
            (PLAIN, &project.sessions.to_string()),
            (PLAIN, &project.terminated.to_string()),
            (PLAIN, &project.path.to_string_lossy()),
            (PLAIN, &joined(notes.into_iter().flatten(), "; ")),
        ]);
    }
    table.fit(room)
}

/// A line for each project, with its count and its names.
pub(crate) fn by_project<'a>(sessions: impl IntoIterator<Item = &'a SessionInfo>) -> Text {
    let mut sessions: Vec<_> = sessions.into_iter().collect();
    sessions.sort_by_key(|session| &session.id);
    let mut text = Text::default();
    for group in sessions.chunk_by(|a, b| a.project_id == b.project_id) {
        let names = joined(group.iter().map(|session| title(session)), ", ");
        text.push(BOLD, format!("  {}", group[0].project_id));
        text.line(format!(": {}: {names}", counted(group.len(), "session")));
    }
    text
}

/// Warnings of open breakers, damage, lost folders and stopped sessions.
pub(crate) fn warnings(projects: &[ProjectInfo], health: &Health) -> Text {
    let mut text = Text::default();
    text.warn_of(&faults(projects, health)).warn_of(&stopped_warning(projects));
    text
}

/// The same without stopped sessions, which are no fault.
pub(crate) fn faults(projects: &[ProjectInfo], health: &Health) -> Vec<Error> {
    let mut warnings = Vec::new();
    for ProjectInfo { id, path, is_missing, open_breakers, .. } in projects {
        if !open_breakers.is_empty() {
            let whose = joined(open_breakers, ", ");
            let message = format!("the breaker of {id} is open, and refuses endings by: {whose}");
            warnings.push(Error::new(ErrorCode::BreakerOpen, message).hint(format!(
                "read `ao log --project {id}`, then run `ao project reset-breaker {id}`"
            )));
        }
        if *is_missing {
            let message = format!("the folder of {id} has gone: {}", path.display());
            let hint = format!("put it back, or run `ao project rm {id}`");
            warnings.push(Error::new(ErrorCode::NotARepo, message).hint(hint));
        }
    }
    warnings.extend(damage(&health.damaged_lines, "nothing ends automatically"));
    warnings.extend(health.store_problem.iter().chain(&health.runtime_problem).cloned());
    warnings.extend(health.leftovers.iter().chain(&health.settings_problems).cloned());
    warnings
}

/// The warning that the journal is damaged, if it is.
pub(crate) fn damage(lines: &[u64], consequence: &str) -> Option<Error> {
    let count = counted(lines.len(), "line");
    let message = format!("the journal is damaged in {count}, so {consequence}");
    (!lines.is_empty()).then(|| Error::new(ErrorCode::StoreFailed, message).hint("run `ao doctor`"))
}

/// The warning that sessions are stopped, if any are.
pub(crate) fn stopped_warning(projects: &[ProjectInfo]) -> Option<Error> {
    let owed = || projects.iter().filter(|project| project.stopped > 0);
    let total = owed().map(|project| project.stopped).reduce(|a, b| a + b)?;
    let each = joined(owed().map(|project| format!("{} in {}", project.stopped, project.id)), ", ");
    let message = format!("{} waiting to be restored: {each}", counted(total, "stopped session"));
    Some(Error::new(ErrorCode::WrongState, message).hint("run `ao start`"))
}
