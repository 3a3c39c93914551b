//! Lays out the whole screen. Each part takes rows from what is left, the most important first, so
//! any size works.

use ao_core::text::one_line;
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::Stylize;
use ratatui::text::Line;

use super::layout::{bottom, inset, paint, rule, top};
use super::{bars, list, preview, warnings};
use crate::format::Text;
use crate::format::session::title;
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
    let dialog = dialog(&app.mode, width, usize::from(rest.height).min(12));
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
    } else {
        fleet(frame, rest, app);
    }
}

fn fleet(frame: &mut Frame, mut area: Rect, app: &mut App) {
    let rows = list::height(&app.sessions);
    let preview = match app.sessions.selected() {
        Some(_) if app.is_zoomed => Some(std::mem::take(&mut area)),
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
fn dialog(mode: &Mode, width: u16, height: usize) -> Vec<Line<'static>> {
    let room = height.saturating_sub(1).max(1);
    let (heading, mut rows) = match mode {
        Mode::List | Mode::Page(_) => return Vec::new(),
        Mode::Filter(field) => return field.labelled(" / ", "", (width, 1), true),
        Mode::Spawn(form) => ("New session".to_owned(), form.rows(width, room)),
        Mode::Send(session, field) => {
            (format!("Send to {}", title(session)), field.labelled(" > ", "", (width, room), true))
        }
        Mode::Merge(session, head) => {
            let (mut text, head) = (Text::default(), ao_core::text::short_commit(head));
            let question =
                format!(" Merge {}, at {head}, into {}? [y/N]", title(session), session.base);
            text.push(crate::format::BOLD, question).line("");
            text.line(" It lands if the checks pass and no commit has been added since.");
            (String::new(), styled_lines::wrap_all(&styled_lines::of(&text), width))
        }
        Mode::Kill(session) => {
            let mut text = Text::default();
            text.push(crate::format::BAD, format!(" Kill {}? [y/N]", title(session))).line("");
            text.line(" Its work is saved; its processes and its worktree go. r brings it back.");
            (String::new(), styled_lines::wrap_all(&styled_lines::of(&text), width))
        }
    };
    if height > 1 {
        let heading = (!heading.is_empty()).then(|| one_line(&heading, 200).bold());
        rows.insert(0, rule(heading.into_iter().collect(), "", width));
    }
    rows
}
