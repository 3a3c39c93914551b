//! The title and the text of a session's new pull request.

use crate::{
    Error, ErrorCode, OpenPr, Result, State,
    ports::{ForgeRepo, NewPullRequest},
    rules::record::Record,
    text::{cut, one_line},
};

/// Both are under the limits of GitHub and Gitea.
const LONGEST_TITLE: usize = 240;
const LONGEST_BODY: usize = 60_000;

/// Refuses what can be refused before anything is pushed.
pub fn check(record: &Record, terms: &OpenPr) -> Result<()> {
    let id = record.id();
    if matches!(record.phase.state(), State::Terminating | State::Terminated) {
        return Err(Error::new(ErrorCode::WrongState, format!("{id} is terminated"))
            .hint(format!("run `ao restore {id}` first")));
    }
    let is_unfit =
        |title: &String| title.trim().is_empty() || title.chars().count() > LONGEST_TITLE;
    if terms.title.as_ref().is_some_and(is_unfit) {
        let message = format!("a title has from 1 to {LONGEST_TITLE} characters");
        return Err(
            Error::new(ErrorCode::InvalidInput, message).hint("give another, or leave --title out")
        );
    }
    Ok(())
}

/// `messages` are those of the branch's commits, oldest first. The caller sets the repo that it comes from.
pub fn describe(
    record: &Record,
    terms: &OpenPr,
    messages: &[String],
    repo: ForgeRepo,
) -> NewPullRequest {
    let issue = record.pulls.issue.as_ref();
    let parts: Vec<_> =
        messages.iter().map(|it| it.trim().split_once('\n').unwrap_or((it.trim(), ""))).collect();
    let title = (terms.title.as_deref())
        .or(issue.map(|issue| issue.title.as_str()))
        .or(parts.first().map(|(subject, _)| *subject).filter(|subject| !subject.is_empty()))
        .unwrap_or(&record.site.branch);
    let text = match parts[..] {
        [(subject, rest)] if subject == title => rest.trim().to_owned(),
        _ => parts.iter().map(|(subject, _)| format!("- {subject}\n")).collect(),
    };
    let closes = issue.map(|issue| {
        let name = if issue.repo.is(&repo) { "" } else { &issue.repo.name };
        format!("\n\nCloses {name}#{}", issue.number)
    });
    NewPullRequest {
        title: one_line(title, LONGEST_TITLE),
        body: format!("{}{}", cut(text.trim_end(), LONGEST_BODY), closes.unwrap_or_default())
            .trim()
            .to_owned(),
        is_draft: terms.draft,
        base_branch: record.site.base.clone(),
        head_branch: record.site.branch.clone(),
        head_repo: repo.clone(),
        repo,
    }
}
