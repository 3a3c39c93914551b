//! The sessions, under their projects.

use ao_core::text::counted;
use ao_core::{SessionInfo, Status};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::layout::{CYAN, YELLOW, bottom, inset, paint, top};
use crate::format::session::{joined, place, pull_numbers, remarks_and_report, size, status_style};
use crate::format::{BOLD, Column, DIM, PLAIN, Table, Text, units, usage};
use crate::views::top::app::App;
use crate::views::top::session_list::SessionList;
use crate::views::top::styled_lines;

/// The cells before the table: the marks for the selected one and for those that need a person.
const GUTTER: u16 = 4;

enum Row<'a> {
    Project(&'a [&'a SessionInfo]),
    /// With its line of the table.
    Session(&'a SessionInfo, &'a str),
}

/// The rows that the whole list takes.
pub(super) fn height(sessions: &SessionList) -> usize {
    let listed: Vec<_> = sessions.listed().collect();
    1 + listed.len() + listed.chunk_by(|a, b| a.project_id == b.project_id).count()
}

pub(super) fn draw(frame: &mut Frame, mut area: Rect, app: &mut App) {
    let listed: Vec<_> = app.sessions.listed().collect();
    if listed.is_empty() {
        return draw_nothing(frame, inset(area), &app.sessions);
    }
    let table = table(&listed, area.width.saturating_sub(GUTTER + 1)).render(true);
    let mut table = table.lines();
    let titles = table.next().unwrap_or_default();
    if area.height > 4 {
        paint(frame, top(&mut area, 1), &styled_lines::parse(&format!("    {titles}")));
    }
    let mut rows = Vec::new();
    for group in listed.chunk_by(|a, b| a.project_id == b.project_id) {
        rows.push(Row::Project(group));
        rows.extend(group.iter().zip(&mut table).map(|(it, line)| Row::Session(it, line)));
    }
    let overflow =
        (rows.len() > area.height.into() && area.height > 4).then(|| bottom(&mut area, 1));

    let is_selected =
        |row: &Row| matches!(row, Row::Session(it, _) if app.sessions.is_selected(&it.id));
    let height = usize::from(area.height);
    let mut first = app.first_row;
    if let Some(at) = rows.iter().position(is_selected) {
        // The row above comes along: it may be the project's name.
        first = first.min(at - 1).max((at + 1).saturating_sub(height));
    }
    first = first.min(rows.len().saturating_sub(height));
    for (row, area) in rows[first..].iter().zip(area.rows()) {
        let line = match row {
            Row::Project(group) => heading(group),
            Row::Session(session, cells) => entry(session, cells, is_selected(row)),
        };
        frame.render_widget(if app.connection_error.is_some() { line.dim() } else { line }, area);
    }
    if let Some(area) = overflow {
        let (above, below) = (&rows[..first], &rows[first + height..]);
        let parts = [scrolled_out("↑", above), scrolled_out("↓", below)];
        paint(frame, area, &[parts.into_iter().flatten().collect()]);
    }
    (app.first_row, app.page_height) = (first, height.saturating_sub(1).max(1) as isize);
}

fn table(sessions: &[&SessionInfo], room: u16) -> Text {
    let mut table = Table::new([
        Column::Fixed("ID"),
        // As wide as the commonest statuses, so that the columns stand still as those change.
        Column::Fixed(if room > 40 { "STATUS     " } else { "STATUS" }),
        if room > 40 { Column::Fixed("FOR") } else { Column::Optional("FOR") },
        Column::Shrinkable("TASK"),
        Column::Shrinkable("NOTE"),
        Column::Optional("PR"),
        Column::Optional("WHERE"),
        Column::Optional("CHANGES"),
        Column::Optional("COST"),
        Column::Optional("TOKENS"),
        Column::Optional("CONTEXT"),
        Column::Optional("AGE"),
        Column::Optional("AGENT"),
    ]);
    for session in sessions {
        let (strong, default) = if session.is_terminated { (DIM, DIM) } else { (BOLD, PLAIN) };
        // The gutter already says "needs you".
        let remarks = remarks_and_report(session);
        let note = match remarks.trim_start_matches("needs you").trim_start_matches("; ") {
            "" if session.status == Status::Failed => "its turn ended in an error",
            "" if session.needs_person && session.is_idle => "finished its turn",
            note => note,
        };
        let task = session.display_name.iter().chain([&session.summary]);
        let task = joined(task.filter(|words| !words.is_empty()), ": ");
        table.row([
            (strong, session.id.as_str()),
            (status_style(session), session.status.label()),
            (default, &units::age(session.status_since)),
            (default, &task),
            (if session.needs_person { PLAIN } else { DIM }, note),
            (default, &pull_numbers(session)),
            (default, place(session)),
            (default, &size(session)),
            (default, &usage::cost(session)),
            (DIM, &usage::tokens(session)),
            (DIM, &usage::context(session)),
            (DIM, &units::age(session.created_at)),
            (DIM, &session.harness),
        ]);
    }
    table.fit(Some(room.into()))
}

fn heading(group: &[&SessionInfo]) -> Line<'static> {
    let name = Span::styled(format!(" {}", group[0].project_id), CYAN.bold());
    Line::from(vec![name, format!("  {}", counted(group.len(), "session")).dim()])
}

fn entry(session: &SessionInfo, cells: &str, is_selected: bool) -> Line<'static> {
    let mut line = Line::from(if is_selected { "> " } else { "  " });
    line.push_span(Span::styled(if session.needs_person { "● " } else { "  " }, YELLOW));
    line.extend(styled_lines::parse(cells).into_iter().flatten());
    if is_selected {
        // Reversed colours would look patchy. Plain reversed text suits any background, and NO_COLOR.
        line.spans.iter_mut().for_each(|span| span.style = Style::new());
        return line.reversed().bold();
    }
    line
}

/// Counts the sessions that are scrolled out of sight.
fn scrolled_out(arrow: &str, rows: &[Row]) -> Vec<Span<'static>> {
    let sessions = rows.iter().filter_map(|row| match row {
        Row::Session(session, _) => Some(session),
        Row::Project(_) => None,
    });
    let (all, urgent) = (sessions.clone().count(), sessions.filter(|it| it.needs_person).count());
    let parts = [
        (all > 0).then(|| format!("    {arrow} {all} more").dim()),
        (urgent > 0).then(|| Span::styled(format!(" ● {urgent}"), YELLOW)),
    ];
    parts.into_iter().flatten().collect()
}

fn draw_nothing(frame: &mut Frame, mut area: Rect, sessions: &SessionList) {
    let (success, next) = match &sessions.fleet {
        None => ("Asking the daemon…", ""),
        Some(_) if !sessions.filter.is_empty() => ("No session matches.", "Esc clears the filter."),
        Some(_) => ("No sessions.", "Press n to start an agent in a worktree of its own."),
    };
    let rows = styled_lines::wrap_all(&[success.bold().into(), next.dim().into()], area.width);
    let above = usize::from(area.height).saturating_sub(rows.len()) / 2;
    top(&mut area, above);
    paint(frame, area, &rows.into_iter().map(Line::centered).collect::<Vec<_>>());
}
