//! Lays out the whole screen. Each part takes rows from what is left, the most important first, so
//! any size works.

use ao_core::text::{counted, one_line, short_commit};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::layout::{bottom, inset, paint, rule, top};
use super::{bars, inbox, list, preview, warnings};
use crate::format::session::title;
use crate::format::{BAD, BOLD, Text, URGENT};
use crate::views::top::app::{App, Mode};
use crate::views::top::styled_lines;

/// From this width on, the preview is beside the list and not under it.
const WIDE: u16 = 170;
/// With fewer rows than this for the two of them, the list has them all.
const ROOM_FOR_BOTH: u16 = 10;

pub(in crate::views::top) fn draw(frame: &mut Frame, app: &mut App) {
    let mut rest = frame.area();
    let width = rest.width;
    if rest.height > 3 {
        paint(frame, bottom(&mut rest, 1), &[bars::keys(app, width)]);
    }
    let dialog = dialog(app, width, usize::from(rest.height).min(12));
    paint(frame, bottom(&mut rest, dialog.len()), &dialog);
    if rest.height > 2 {
        bars::summary(frame, top(&mut rest, 1), app);
    }
    let warnings = warnings::rows(app, width, usize::from(rest.height / 3).max(1));
    paint(frame, top(&mut rest, warnings.len()), &warnings);
    let mut results =
        styled_lines::wrap_all(&styled_lines::of(&app.results.text()), width.saturating_sub(2));
    results.truncate(usize::from(rest.height / 2).max(1));
    if !results.is_empty() {
        paint(frame, inset(bottom(&mut rest, results.len())), &results);
        if rest.height > 3 {
            paint(frame, bottom(&mut rest, 1), &[rule(Vec::new(), "", width)]);
        }
    }
    app.shows_pane = false;
    if let Mode::Page(page) = &mut app.mode {
        let (heading, title) = (top(&mut rest, 1), one_line(&page.title, 200));
        let (rows, place) = page.fit(rest.as_size());
        paint(frame, heading, &[rule(vec![title.bold()], &place, width)]);
        paint(frame, rest, rows);
        app.page_height = rest.height.saturating_sub(1).max(1) as isize;
    } else if let Some(view) = &mut app.diff {
        let (left, right) = view.heading();
        paint(frame, top(&mut rest, 1), &[rule(vec![one_line(&left, 200).bold()], &right, width)]);
        paint(frame, rest, &view.fit(rest.as_size()));
        app.page_height = rest.height.saturating_sub(1).max(1) as isize;
    } else {
        let inbox = if fills_screen(app) {
            Vec::new()
        } else {
            inbox::rows(&app.inbox, width, usize::from(rest.height / 4))
        };
        paint(frame, top(&mut rest, inbox.len()), &inbox);
        fleet(frame, rest, app);
    }
}

/// Whether the preview has the whole screen.
fn fills_screen(app: &App) -> bool {
    app.is_zoomed || matches!(app.mode, Mode::Answer(_))
}

fn fleet(frame: &mut Frame, mut area: Rect, app: &mut App) {
    let rows = list::height(&app.sessions);
    let preview = match app.sessions.selected() {
        Some(_) if fills_screen(app) => Some(std::mem::take(&mut area)),
        Some(_) if area.width >= WIDE => {
            let whole = area;
            area.width = (whole.width * 9 / 20).min(110);
            Some(Rect { x: area.right() + 1, width: whole.width - area.width - 1, ..whole })
        }
        Some(_) if area.height >= ROOM_FOR_BOTH => {
            let height = usize::from(area.height);
            Some(bottom(&mut area, height - (rows + 1).clamp(height / 4, height * 3 / 5)))
        }
        _ => None,
    };
    list::draw(frame, area, app);
    if let Some((area, session)) = preview.zip(app.sessions.selected()) {
        let pane = app.pane.as_ref().filter(|(id, _)| *id == session.id).map(|(_, pane)| pane);
        preview::draw(frame, area, session, pane);
        app.shows_pane = true;
    }
}

/// The rows of the open dialog, if there is one. With too little room, its heading is left out.
fn dialog(app: &App, width: u16, height: usize) -> Vec<Line<'static>> {
    let room = height.saturating_sub(1).max(1);
    let question = |style, asked: &str, more: &str| {
        let mut text = Text::default();
        text.push(style, format!(" {asked}")).line("");
        if !more.is_empty() {
            text.line(format!(" {more}"));
        }
        (String::new(), styled_lines::wrap_all(&styled_lines::of(&text), width))
    };
    let (heading, mut rows) = match &app.mode {
        Mode::List | Mode::Page(_) => return Vec::new(),
        Mode::Filter(field) => return field.labelled(" / ", "", (width, 1), true),
        Mode::Spawn(form) => ("New session".to_owned(), form.rows(width, room)),
        Mode::Send(session, field) => {
            (format!("Send to {}", title(session)), field.labelled(" > ", "", (width, room), true))
        }
        Mode::Review(session, field) => {
            let now = app.sessions.all().iter().find(|it| it.id == session.id).unwrap_or(session);
            let heading =
                format!("Review {}, with {}", title(session), counted(now.comments, "comment"));
            (heading, field.labelled(" > ", "", (width, room), true))
        }
        Mode::Comment(_, (path, line), field) => {
            (format!("Comment on {path}:{line}"), field.labelled(" > ", "", (width, room), true))
        }
        Mode::Answer(id) if app.is_asking(id) => {
            question(URGENT, &format!("Your keys go to the dialog of {id}."), "")
        }
        Mode::Answer(id) => {
            question(BOLD, &format!("{id} no longer shows a dialog. Esc goes back."), "")
        }
        Mode::Start(session) => question(
            BOLD,
            &format!("Start {} now? [y/N]", title(session)),
            "It will not have the work that it waits for.",
        ),
        Mode::Merge(session, head) => question(
            BOLD,
            &format!(
                "Merge {}, at {}, into {}? [y/N]",
                title(session),
                short_commit(head),
                session.base
            ),
            "It lands if the checks pass and no commit has been added since.",
        ),
        Mode::Kill(session) => question(
            BAD,
            &format!("Kill {}? [y/N]", title(session)),
            "Its work is saved; its processes and its worktree go. r brings it back.",
        ),
    };
    if height > 1 {
        let heading = (!heading.is_empty()).then(|| one_line(&heading, 200).bold());
        rows.insert(0, rule(heading.into_iter().collect(), "", width));
    }
    rows
}
