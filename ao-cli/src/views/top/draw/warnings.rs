//! The bars that a person must not miss.

use ao_core::text::one_line;
use ao_core::{Error, SessionInfo, State};
use ratatui::style::Style;
use ratatui::text::Line;

use super::layout::{RED, YELLOW};
use crate::format::lists;
use crate::format::session::joined;
use crate::views::top::app::App;
use crate::views::top::styled_lines;

/// At most `height` rows. Each alarm is cut to one, and then the last are counted, to fit.
pub(super) fn rows(app: &App, width: u16, height: usize) -> Vec<Line<'static>> {
    let alarms = alarms(app);
    let bars = |most: usize| {
        let bar = |(style, words): &(Style, String)| {
            let words = Line::from(one_line(words, 1000));
            let rows =
                styled_lines::wrap(&words, width.saturating_sub(3).into()).into_iter().take(most);
            let style = style.bold().reversed();
            rows.zip([" ! "].into_iter().chain(std::iter::repeat("   ")))
                .map(move |(row, mark)| Line::styled(format!("{mark}{row}"), style))
        };
        alarms.iter().flat_map(bar).collect::<Vec<_>>()
    };
    let mut rows = Some(bars(3)).filter(|rows| rows.len() <= height).unwrap_or_else(|| bars(1));
    if rows.len() > height && height > 1 {
        let more = rows.len() - (height - 1);
        let words = format!(" ! and {more} more; `ao ls` has them all");
        rows[height - 1] = Line::styled(words, RED.bold().reversed());
    }
    rows.truncate(height);
    rows
}

fn alarms(app: &App) -> Vec<(Style, String)> {
    let words = |error: &Error| joined([&error.message].into_iter().chain(&error.hint), " · ");
    let lost = app.lost.iter().map(|error| (RED, format!("Not connected: {}", words(error))));
    let mut alarms: Vec<_> = lost.collect();
    let Some(fleet) = &app.roster.fleet else { return alarms };
    let troubles = lists::troubles(&fleet.projects, &fleet.health);
    alarms.extend(troubles.iter().map(|error| (RED, words(error))));
    let is_stuck = |it: &&SessionInfo| it.state == State::Terminating && it.needs_person;
    for session in fleet.sessions.iter().filter(is_stuck) {
        let why = session.problem.as_ref().map(words).unwrap_or_default();
        alarms.push((RED, format!("the teardown of {} is stuck: {why}", session.id)));
    }
    let waiting = lists::waiting(&fleet.projects);
    alarms.extend(waiting.map(|error| (YELLOW, words(&error.hint("r, or `ao start` for all")))));
    alarms
}
