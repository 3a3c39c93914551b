//! The warning bars at the top of the screen.

use ao_core::text::one_line;
use ao_core::{Error, SessionInfo, State};
use ratatui::style::Style;
use ratatui::text::Line;

use super::layout::{RED, YELLOW};
use crate::format::lists;
use crate::format::session::joined;
use crate::views::top::app::App;
use crate::views::top::styled_lines;

/// At most `height` rows. To fit, each warning is cut to one row, and then the last are only counted.
pub(super) fn rows(app: &App, width: u16, height: usize) -> Vec<Line<'static>> {
    let warnings = warnings(app);
    let bars = |most: usize| {
        let bar = |(style, words): &(Style, String)| {
            let words = Line::from(one_line(words, 1000));
            let rows =
                styled_lines::wrap(&words, width.saturating_sub(3).into()).into_iter().take(most);
            let style = style.bold().reversed();
            rows.zip([" ! "].into_iter().chain(std::iter::repeat("   ")))
                .map(move |(row, mark)| Line::styled(format!("{mark}{row}"), style))
        };
        warnings.iter().flat_map(bar).collect::<Vec<_>>()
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

fn warnings(app: &App) -> Vec<(Style, String)> {
    let words = |error: &Error| joined([&error.message].into_iter().chain(&error.hint), " · ");
    let connection_error =
        app.connection_error.iter().map(|error| (RED, format!("Not connected: {}", words(error))));
    let mut warnings: Vec<_> = connection_error.collect();
    let Some(fleet) = &app.sessions.fleet else { return warnings };
    let faults = lists::faults(&fleet.projects, &fleet.health);
    warnings.extend(faults.iter().map(|error| (RED, words(error))));
    let is_stuck = |it: &&SessionInfo| it.state == State::Terminating && it.needs_person;
    for session in fleet.sessions.iter().filter(is_stuck) {
        let why = session.problem.as_ref().map(words).unwrap_or_default();
        warnings.push((RED, format!("the teardown of {} is stuck: {why}", session.id)));
    }
    let waiting = lists::stopped_warning(&fleet.projects);
    warnings.extend(waiting.map(|error| (YELLOW, words(&error.hint("r, or `ao start` for all")))));
    warnings
}
