//! The errors that are the same on every forge.

use ao_core::{
    Error, ErrorCode,
    ports::{ForgeRepo, PullRequest},
};

pub(crate) fn failed(message: String) -> Error {
    Error::new(ErrorCode::ForgeFailed, message)
}

pub(crate) fn unknown_host(name: &str) -> Error {
    failed(format!("{name} is not a known forge")).hint(format!(
        "to watch it, add [forges.{name:?}] with kind = \"github\" or \"gitea\" to your settings, \
         and restart the daemon"
    ))
}

pub(crate) fn no_such_repo(host: &str, name: &str) -> Error {
    failed(format!("{host} shows no repo {name} to this token"))
        .hint("check the remote's URL, and that the token may read the repo")
}

pub(crate) fn no_such_pull(repo: &ForgeRepo, number: u64) -> Error {
    Error::new(ErrorCode::PrNotFound, format!("{} has no pull request #{number}", repo.name))
        .hint("check the number, or give the pull request's URL")
}

pub(crate) fn merge_refused(pull: &PullRequest, reason: &str) -> Error {
    let message = format!("pull request #{} was not merged: {reason}", pull.number);
    Error::new(ErrorCode::MergeRefused, message).hint(format!("look at {}", pull.url))
}

pub(crate) fn not_opened(reason: &str) -> Error {
    failed(format!("the branch was pushed, but no pull request was opened: {reason}"))
        .hint("check that the token may write pull requests, and that the remote has the base")
}
