//! `done`, which an agent runs, often from inside a sandbox of its own.

use std::path::Path;
use std::process::Command;

use ao_core::rules::backlog::finishing::{self, DONE_FILE, DoneNote};
use ao_core::{Error, ErrorCode, LONGEST_REPORT, Result};
use clap::Args;
use serde_json::json;

use super::context::Context;
use super::{completion, value_parsers};
use crate::api::{self, OneSession};
use crate::format::Outcome;
use crate::format::session::title;

#[derive(Debug, Args)]
pub(crate) struct Done {
    /// What was done, in a few sentences, or - to read that from standard input
    #[arg(allow_hyphen_values = true)]
    report: Option<String>,
    /// Say it for this session, as a person [default: the one that you are in]
    #[arg(long, add = completion::unterminated_sessions())]
    session: Option<String>,
}

impl Done {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let read = |text| value_parsers::text_or_input(text, "the report", LONGEST_REPORT);
        let done = api::Done { report: self.report.map(read).transpose()? };
        finishing::check_report(done.report.as_deref())?;
        let own = std::env::var("AO_SESSION_ID").ok().zip(std::env::var_os(DONE_FILE));
        let reply = match (self.session, own) {
            (None, Some((id, file))) => match context.client.done(&id, &done) {
                // Codex's sandbox blocks the daemon's socket, and a daemon may be down.
                Err(error)
                    if error.code == ErrorCode::Unavailable
                        || context.client.identity().is_err() =>
                {
                    let head = leave_note(file.as_ref(), done.report)?;
                    return context.finish(
                        &json!({ "sessionId": id, "head": head }),
                        |_| "Noted that the work is done. ao takes that up when your turn ends.",
                    );
                }
                reply => reply,
            },
            (name, _) => {
                context.client.done(&context.session(name.as_deref().unwrap_or("."))?, &done)
            }
        };
        context.finish(&reply?, |OneSession { session }| {
            let next = if session.land {
                "It will be checked and landed"
            } else {
                "It waits for a person"
            };
            format!("{} is done ({}). {next}.", title(session), session.changes.unwrap_or_default())
        })
    }
}

/// The supervisor verifies the note again. Looking here too tells the agent of a mistake at once.
fn leave_note(file: &Path, report: Option<String>) -> Result<String> {
    let changed = git(&["--no-optional-locks", "status", "--porcelain"])?;
    if !changed.is_empty() {
        let error = Error::new(ErrorCode::UncommittedWork, "there is uncommitted work");
        return Err(error.detail(changed).hint("commit or discard it, and run `ao done` again"));
    }
    let note = DoneNote { head: git(&["rev-parse", "HEAD"])?, report };
    let draft = file.with_extension("tmp");
    std::fs::write(&draft, json!(note).to_string())
        .and_then(|()| std::fs::rename(&draft, file))
        .map_err(|error| Error::io("write", file, &error))?;
    Ok(note.head)
}

fn git(arguments: &[&str]) -> Result<String> {
    let output = Command::new("git")
        .args(arguments)
        .output()
        .map_err(|error| Error::io("run", "git".as_ref(), &error))?;
    if !output.status.success() {
        let error = Error::new(ErrorCode::WorkspaceFailed, "git cannot read the worktree");
        return Err(error
            .detail(String::from_utf8_lossy(&output.stderr))
            .hint("run `ao done` inside it"));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}
