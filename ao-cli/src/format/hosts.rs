//! What is said of hosts.

use ao_core::HostInfo;
use ao_core::text::counted;

use super::table::{Column, Table};
use super::text::{BOLD, PLAIN, Text};

pub(crate) fn added(HostInfo { host, .. }: &HostInfo) -> Text {
    let mut text = Text::from(format!(
        "Added {}: {}, with {}.",
        host.name,
        host.address,
        host.tools.join(", ")
    ));
    match host.agents.as_deref() {
        Some([]) => text.warnings(["it has no agent that ao knows, so only commands can run there; `ao agent ls` says how to install one"]),
        Some(agents) => text.line(format!("Its agents: {}. Each must be logged in there.", agents.join(", "))),
        None => text.line("Its image is checked by the first spawn."),
    };
    text
}

pub(crate) fn removed(HostInfo { host, sessions, problem, .. }: &HostInfo) -> String {
    let removed = match sessions {
        0 => format!("Removed {}.", host.name),
        _ => format!(
            "Removed {}, and terminated {}; `ao why` says what was saved of each.",
            host.name,
            counted(*sessions, "session")
        ),
    };
    let Some(problem) = problem else { return removed };
    format!("{removed} The folder {} stays there: {}", host.folder.display(), problem.message)
}

pub(crate) fn table(hosts: &[HostInfo], room: Option<usize>) -> Text {
    if hosts.is_empty() {
        return "No hosts. `ao host add` adds one.".into();
    }
    let mut table = Table::new([
        Column::Fixed("NAME"),
        Column::Fixed("STATUS"),
        Column::Fixed("RUNNING"),
        Column::Optional("SESSIONS"),
        Column::Shrinkable("ADDRESS"),
        Column::Optional("AGENTS"),
        Column::Shrinkable("NOTE"),
    ]);
    for HostInfo { host, sessions, running, max_running, problem, .. } in hosts {
        table.row([
            (BOLD, host.name.as_str()),
            (PLAIN, if problem.is_some() { "unknown" } else { "up" }),
            (
                PLAIN,
                &max_running.map_or(running.to_string(), |most| format!("{running} of {most}")),
            ),
            (PLAIN, &sessions.to_string()),
            (PLAIN, &host.address.to_string()),
            (PLAIN, &host.agents.as_deref().unwrap_or_default().join(", ")),
            (PLAIN, problem.as_ref().map_or("", |it| &it.message)),
        ]);
    }
    table.fit(room)
}
