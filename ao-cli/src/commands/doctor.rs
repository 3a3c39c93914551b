//! `doctor`.

use ao_actors::Diagnosis;
use ao_core::{Error, ErrorCode, Result};
use clap::Args;

use super::context::Context;
use crate::format::{BOLD, Column, GOOD, Outcome, PLAIN, Table, Text, units};

#[derive(Debug, Args)]
pub(crate) struct Doctor {
    /// Say that you have looked at the journal's damaged lines, so that automatic endings go on
    #[arg(long)]
    accept_damage: bool,
}

impl Doctor {
    pub(crate) fn run(self, context: &Context) -> Result<Outcome> {
        let client = context.daemon()?;
        if self.accept_damage {
            client.accept_damage()?;
        }
        let diagnosis = context.console.with_progress(|| "checking".into(), || client.doctor())?;
        context.console.print(&diagnosis, |diagnosis| words(diagnosis, context.console.width()));
        Ok(if is_healthy(&diagnosis) { Outcome::Done } else { Outcome::Failed })
    }
}

/// A forge that is not watched is no fault, since `ao` works without one.
fn is_fault(finding: &Error) -> bool {
    finding.code != ErrorCode::ForgeFailed
}

fn is_healthy(diagnosis: &Diagnosis) -> bool {
    !diagnosis.findings.iter().any(is_fault)
}

fn words(diagnosis: &Diagnosis, room: Option<usize>) -> Text {
    let mut text = Text::from(format!("ao {}", crate::api::version()));
    for tool in &diagnosis.tools {
        text.line(tool);
    }
    let mut disk = Table::new(["SESSION", "WORKTREE", "SAVED"].map(Column::Fixed));
    for used in &diagnosis.disk {
        // One that is on a host is not measured.
        let worktree = Some(used.worktree_bytes).filter(|it| *it > 0).map(units::bytes);
        disk.row([
            (BOLD, used.session_id.as_str()),
            (PLAIN, &worktree.unwrap_or_default()),
            (PLAIN, &units::bytes(used.saved_bytes)),
        ]);
    }
    if diagnosis.other_saved_bytes > 0 {
        disk.row([
            (PLAIN, "others"),
            (PLAIN, ""),
            (PLAIN, &units::bytes(diagnosis.other_saved_bytes)),
        ]);
    }
    if !diagnosis.disk.is_empty() {
        text.line("").append(disk.fit(room));
    }
    text.line("");
    let (faults, notes): (Vec<_>, Vec<_>) = diagnosis.findings.iter().partition(|it| is_fault(it));
    for note in notes {
        text.push(BOLD, "note: ").explain(note);
    }
    text.warn_of(faults);
    if is_healthy(diagnosis) {
        let nothing = if diagnosis.findings.is_empty() { "Nothing" } else { "Nothing else" };
        text.push(GOOD, format!("{nothing} is wrong.")).line("");
    }
    text
}
