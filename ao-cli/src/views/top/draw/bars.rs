//! The first row, which counts the fleet, and the last, which offers keys.

use ao_core::text::{counted, one_line};
use ao_core::{SessionInfo, Status};
use ratatui::Frame;
use ratatui::layout::Rect;
use ratatui::style::{Style, Stylize};
use ratatui::text::{Line, Span};

use super::layout::{CYAN, GREEN, YELLOW};
use crate::client::attach;
use crate::format::session::joined;
use crate::views::top::app::{App, Mode};

type Key = (&'static str, &'static str);

pub(super) fn summary(frame: &mut Frame, area: Rect, app: &App) {
    let sessions = &app.sessions;
    let count =
        |is_one: fn(&SessionInfo) -> bool| sessions.all().iter().filter(|it| is_one(it)).count();
    let (urgent, working) = (count(|it| it.needs_person), count(|it| it.status == Status::Working));
    let terminated = sessions.fleet.as_ref().map_or(0, |fleet| fleet.terminated);
    let hidden = if sessions.shows_terminated { "" } else { " (t shows)" };
    let need = if urgent == 1 { "needs" } else { "need" };
    let filter = format!("filter: {}", one_line(&sessions.filter, 30));
    let parts = [
        (urgent > 0, YELLOW.bold(), format!("{urgent} {need} you")),
        (!sessions.filter.is_empty(), CYAN.bold(), filter),
        (working > 0, GREEN, format!("{working} working")),
        (sessions.fleet.is_some(), Style::new(), counted(count(|it| !it.is_terminated), "session")),
        (terminated > 0, Style::new().dim(), format!("{terminated} terminated{hidden}")),
    ];
    let mut line = Line::from(Span::styled(" ao ", CYAN.bold().reversed()));
    for (_, style, words) in parts.into_iter().filter(|part| part.0) {
        let part = Span::styled(format!("  {words}"), style);
        if line.spans.len() == 1 || line.width() + part.width() <= area.width.into() {
            line.push_span(part);
        }
    }
    frame.render_widget(line, area);

    let under_way = joined(app.results.under_way(), ", ");
    if !under_way.is_empty() {
        let words = Span::styled(format!("  {under_way}… "), CYAN.bold());
        frame.render_widget(Line::from(words).right_aligned(), area);
    }
}

/// As many of the keys as fit. The last one, which shows the help or closes, is always kept.
pub(super) fn keys(app: &App, width: u16) -> Line<'static> {
    let mut keys = match &app.mode {
        Mode::List if app.diff.is_some() => {
            vec![
                ("↑↓", "line"),
                ("←→", "file"),
                ("c", "comment"),
                ("R", "review"),
                ("C", "check"),
                ("M", "merge"),
                ("q", "back"),
            ]
        }
        Mode::List => list_keys(app),
        Mode::Comment(..) => vec![("Enter", "keep"), ("Ctrl-j", "new line"), ("Esc", "cancel")],
        Mode::Answer(_) => vec![("Esc", "back")],
        Mode::Start(_) => vec![("y", "start"), ("n", "leave")],
        Mode::Filter(_) => vec![("Enter", "keep"), ("↑↓", "move"), ("Esc", "clear")],
        Mode::Send(..) | Mode::Review(..) => {
            vec![("Enter", "send"), ("Ctrl-j", "new line"), ("Esc", "cancel")]
        }
        Mode::Spawn(_) => vec![
            ("Enter", "spawn"),
            ("Tab", "next field"),
            ("←→", "choose"),
            ("Ctrl-j", "new line"),
            ("Esc", "cancel"),
        ],
        Mode::Kill(_) => vec![("y", "kill"), ("n", "keep")],
        Mode::Merge(..) => vec![("y", "merge"), ("n", "leave")],
        Mode::Page(_) => {
            vec![("↑↓", "scroll"), ("Space b", "page"), ("g G", "ends"), ("q", "back")]
        }
    };
    let line = |keys: &[Key]| -> Line<'static> {
        let spans = |(key, job): &Key| {
            [Span::styled(format!(" {key}"), CYAN.bold()), format!(" {job} ").dim()]
        };
        keys.iter().flat_map(spans).collect()
    };
    while keys.len() > 1 && line(&keys).width() > usize::from(width) + 1 {
        keys.remove(keys.len() - 2);
    }
    line(&keys)
}

fn list_keys(app: &App) -> Vec<Key> {
    let is = |test: fn(&SessionInfo) -> bool| app.sessions.selected().is_some_and(test);
    let (any, has_agent) = (is(|_| true), is(attach::is_possible));
    let offers = [
        (app.results.has_failures(), ("Esc", "dismiss")),
        (is(|it| it.status == Status::NeedsInput), ("A", "answer")),
        (is(|it| it.status == Status::Ready), ("M", "merge")),
        (is(|it| it.status == Status::Blocked), ("S", "start")),
        (has_agent, ("Enter", "attach")),
        (any && !has_agent, ("r", "restore")),
        (is(|it| !it.is_terminated), ("x", "kill")),
        (has_agent, ("s", "send")),
        (true, ("n", "new")),
        (any, ("d", "diff")),
        (any, ("w", "why")),
        (any, ("p", if is(|it| it.is_pinned) { "unpin" } else { "pin" })),
        (app.sessions.listed().any(|it| it.needs_person), ("Tab", "next")),
        (any, ("/", "filter")),
        (any, ("z", if app.is_zoomed { "list" } else { "zoom" })),
        (true, ("q", "quit")),
        (true, ("?", "help")),
    ];
    offers.into_iter().filter_map(|(is_offered, key)| is_offered.then_some(key)).collect()
}
