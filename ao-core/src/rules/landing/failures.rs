//! The words for a landing that has failed.

use crate::{
    Cause, Change, Error, ErrorCode, Goal,
    ports::LeftOut,
    rules::record::Record,
    text::{one_line, some_of},
};

/// The most conflicting files that an event lists.
const MOST_FILES: usize = 100;

/// A set-up or check command that has failed on a candidate.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct FailedCommand {
    pub command: String,
    /// "fails", or "does not finish within …".
    pub how: String,
}

pub fn check_failed(record: &Record, failed: &FailedCommand) -> Change {
    let (FailedCommand { command, how }, base) = (failed, &record.site.base);
    let why = format!("`{}` {how} with its work on top of {base}", one_line(command, 200));
    failure(record, ErrorCode::CheckFailed, &why, see_log(record), true)
}

pub fn base_is_red(record: &Record, failed: &FailedCommand) -> Change {
    let (FailedCommand { command, how }, base) = (failed, &record.site.base);
    let why = format!("{base} is red: `{}` {how} on {base} alone", one_line(command, 200));
    let hint =
        format!("no session is to blame; land a repair of {base} first. {}", see_log(record));
    failure(record, ErrorCode::CheckFailed, &why, hint, false)
}

pub fn left_out(record: &Record, why: &LeftOut) -> Change {
    let base = &record.site.base;
    match why {
        LeftOut::Conflict(files) => {
            let why = format!("it conflicts with {base} in {}", some_of(files.iter()));
            let hint = format!("have its agent merge {base} or rebase onto it, then try again");
            let error = error(record, ErrorCode::MergeConflict, &why, hint);
            let files = files[..files.len().min(MOST_FILES)].join("\n");
            Change::LandingFailed { error: error.detail(files), is_at_fault: true }
        }
        // A missing identity or signing key is refused in the same way, so no agent is blamed.
        LeftOut::Refused(_) => {
            let why = format!("git or one of its hooks refused to merge it into {base}");
            failure(record, ErrorCode::MergeRefused, &why, see_log(record), false)
        }
    }
}

pub fn withdrawn(record: &Record, by: &Cause) -> Change {
    let hint = format!("its commits are kept, and `ao merge {}` can still land them", record.id());
    failure(
        record,
        ErrorCode::WrongState,
        &format!("that was called off, because {by}"),
        hint,
        false,
    )
}

/// A failure that is not about the session's work, such as uncommitted work in the checkout.
pub fn obstructed(record: &Record, cause: Error) -> Change {
    let mut error = error(record, cause.code, &cause.message, cause.hint.unwrap_or_default());
    error.detail = cause.detail;
    Change::LandingFailed { error, is_at_fault: false }
}

/// Whether the session's check log goes with this failure.
pub fn has_log(error: &Error) -> bool {
    error.hint.as_ref().is_some_and(|hint| hint.ends_with(SEE_LOG))
}

const SEE_LOG: &str = "--log` shows the whole log";

fn see_log(record: &Record) -> String {
    format!("`ao check {} {SEE_LOG}", record.id())
}

fn failure(record: &Record, code: ErrorCode, why: &str, hint: String, is_at_fault: bool) -> Change {
    Change::LandingFailed { error: error(record, code, why, hint), is_at_fault }
}

fn error(record: &Record, code: ErrorCode, why: &str, hint: String) -> Error {
    let is_check = record.landing.pending.as_ref().is_some_and(|it| it.order.goal == Goal::Check);
    let what = if is_check { "did not pass" } else { "was not merged" };
    Error::new(code, format!("{} {what}: {why}", record.id())).hint(hint)
}
