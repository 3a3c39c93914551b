//! The text of `ao --help`, which lists the commands by job.

use clap::Command;

#[rustfmt::skip]
const GROUPS: [(&str, &[&str]); 7] = [
    ("Give out work", &["init", "spawn", "adopt", "done"]),
    ("Watch", &["inbox", "ls", "top", "board", "output", "transcript", "wait", "usage"]),
    ("Steer", &["send", "attach", "exec", "open", "path"]),
    ("Review and land", &["diff", "comment", "review", "compare", "check", "merge", "queue", "pr"]),
    ("End and bring back", &["kill", "restore", "cleanup", "pin", "unpin", "why", "log", "session"]),
    ("Set up", &["project", "host", "config", "agent", "orchestrator", "mcp", "completion"]),
    ("The daemon", &["start", "stop", "restart", "status", "doctor", "daemon", "version"]),
];

/// clap has headings for options, and none for subcommands.
pub(super) fn grouped(command: Command) -> Command {
    let (heading, name_style) =
        (*command.get_styles().get_header(), *command.get_styles().get_literal());
    let mut template = "{about}\n\n{usage-heading} {usage}\n".to_owned();
    for (title, names) in GROUPS {
        template += &format!("\n{heading}{title}:{heading:#}\n");
        for name in names {
            let about = command
                .find_subcommand(name)
                .and_then(Command::get_about)
                .cloned()
                .unwrap_or_default();
            template += &format!("  {name_style}{name:<13}{name_style:#}{about}\n");
        }
    }
    command.help_template(format!(
        "{template}\n{heading}Options:{heading:#}\n{{options}}{{after-help}}"
    ))
}
