//! Tokens, cost and context as text. What is not known is left out, and is never shown as 0.

use ao_core::{SessionInfo, Spent, UsageBy, UsageReport};

use super::table::{Column, Table};
use super::text::{BOLD, DIM, PLAIN, Text};
use super::units;

/// "$1.25", or "$1.25+" if that is not all of it.
pub(crate) fn cost(session: &SessionInfo) -> String {
    session.usage.as_ref().and_then(|usage| cost_of(usage.spent)).unwrap_or_default()
}

fn cost_of(spent: Spent) -> Option<String> {
    spent.cost_usd.map(|cost| format!("{cost}{}", if spent.has_unpriced_tokens { "+" } else { "" }))
}

/// Input and output together.
pub(crate) fn tokens(session: &SessionInfo) -> String {
    let sum = |spent: Spent| Some(spent.input_tokens?.saturating_add(spent.output_tokens?));
    session.usage.as_ref().and_then(|usage| sum(usage.spent)).map(units::count).unwrap_or_default()
}

/// "42%", or else "84k".
pub(crate) fn context(session: &SessionInfo) -> String {
    let Some(usage) = &session.usage else { return String::new() };
    let percent = usage.context_percent().map(|percent| format!("{percent}%"));
    percent.or(usage.context_tokens.map(units::count)).unwrap_or_default()
}

pub(crate) fn model(session: &SessionInfo) -> &str {
    session.usage.as_ref().and_then(|usage| usage.model.as_deref()).unwrap_or_default()
}

/// "$1.25, 1.2M tokens in, 8.0k out, context 42%".
pub(crate) fn summary(session: &SessionInfo) -> String {
    let Some(usage) = &session.usage else { return String::new() };
    let parts = [
        Some(cost_of(usage.spent).unwrap_or("cost unknown".to_owned())),
        usage.spent.input_tokens.map(|it| format!("{} tokens in", units::count(it))),
        usage.spent.output_tokens.map(|it| format!("{} out", units::count(it))),
        usage.context_tokens.map(|_| format!("context {}", context(session))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub(crate) fn report(report: &UsageReport, room: Option<usize>) -> Text {
    if report.rows.is_empty() {
        return "No usage has been reported. `ao agent ls` shows which agents report theirs."
            .into();
    }
    let title = match report.by {
        UsageBy::Project => "PROJECT",
        UsageBy::Day => "DAY",
        UsageBy::Model => "MODEL",
        _ => "SESSION",
    };
    let mut table = Table::new([
        Column::Shrinkable(title),
        Column::Fixed("INPUT"),
        Column::Fixed("OUTPUT"),
        Column::Fixed("COST"),
    ]);
    let rows =
        report.rows.iter().map(|row| (PLAIN, row.key.as_deref().unwrap_or("unknown"), row.spent));
    let earlier = report.earlier.map(|spent| (DIM, "earlier", spent));
    for (style, key, spent) in
        earlier.into_iter().chain(rows).chain([(BOLD, "total", report.total)])
    {
        let [input, output, cost] = [
            spent.input_tokens.map(units::count),
            spent.output_tokens.map(units::count),
            cost_of(spent),
        ]
        .map(|it| it.unwrap_or("unknown".to_owned()));
        table.row([(style, key), (style, &input), (style, &output), (style, &cost)]);
    }
    let mut text = table.fit(room);
    if let Some(first) = report.earlier.and(report.rows.first()).and_then(|row| row.key.as_ref()) {
        text.push(DIM, format!("Add --before {first} for the rows of the earlier sessions."))
            .line("");
    }
    if report.total.has_unpriced_tokens && report.total.cost_usd.is_some() {
        text.push(DIM, "A + marks a cost that leaves out agents which report none.").line("");
    }
    text
}
