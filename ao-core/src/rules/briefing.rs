//! What agents are told: their standing instructions, and the automatic messages.

use super::{
    confinement,
    feedback::{headline, may_steer, quote},
    record::Record,
};
use crate::{
    Kind, Notice, NoticeKind,
    ports::{Issue, Site},
    settings::FeedbackSettings,
    task::LONGEST_PROMPT,
    text::{counted, one_line},
};

/// For an agent that was stopped in mid-turn, when the restore asks for it.
pub const GO_ON: &str = "[ao] You were stopped in the middle of your turn, and have been restored. Go on from where you were.";

/// For an agent whose turn ended at its limit, or at an overloaded model.
pub const RETRY: &str =
    "[ao] Your last turn ended in an error that should have passed. Go on from where you were.";

/// In characters.
const LONGEST_ISSUE: usize = 30_000;
const LONGEST_COMMENT: usize = 4000;
/// The most bytes that an issue's comments add to a prompt.
const ROOM_FOR_COMMENTS: usize = 30_000;

/// The instructions for the session's agent, followed by the project's own.
pub fn instructions(record: &Record, standing: Option<&str>) -> String {
    let (id, branch, base) = (record.id(), &record.site.branch, &record.site.base);
    let project = id.project();
    let mut text = match record.kind {
        Kind::Worker => format!(
            "You are the worker session {id}, supervised by ao. You have a git worktree to yourself, on the branch {branch}, which started \
             from {base}. Work only there, and commit to that branch. The ten ports from $AO_PORT_BASE up are yours alone. \
             When the work is finished and committed, run this as a command of its own: ao done \"A SHORT REPORT\". Then end your turn. \
             If you have a question or cannot go on, do not run it, and end your turn with the question. \
             Any later message or commit takes it back, so run it again each time that you are finished. \
             Messages that start with [ao] come from the supervisor, about your pull request for instance."
        ),
        Kind::Orchestrator => format!(
            "You are {id}, the orchestrator of the project {project} for the branch {base}, supervised by ao. Split the work into tasks and \
             give each to a worker, which gets its own worktree and branch. Do not edit the code yourself. \
             Use the MCP tools of the server \"ao\" if you have them, and otherwise these commands:\n\
             - ao spawn --name NAME \"TASK\" starts a worker and prints its id. It knows nothing but what TASK says. With --after ID it waits until that work has landed, and with --land its own work lands once it is done.\n\
             - ao ls lists the sessions, ao inbox has their reports and questions, ao output ID shows a worker's screen, and ao diff ID its work.\n\
             - ao send ID \"TEXT\" gives a worker a message.\n\
             - ao check ID runs the project's checks on a worker's commits merged into the base, and ao queue shows the results.\n\
             - ao kill ID --reason \"WHY\" ends a worker and saves its work. ao restore ID brings it back.\n\
             You get one message that starts with [ao] whenever a worker of yours finishes, fails, needs input or dies, so end your turn rather than poll. \
             Only a person can answer a worker's permission dialog or end a pinned worker. If ao refuses an order, tell the person; do not work around it."
        ),
    };
    if record.site.sandboxed {
        text += " You run in a sandbox, which reaches only the hosts that the person has allowed.";
    }
    if record.site.is_remote() {
        text += " Your repo has no remote: the base is kept up to date in it, and ao pr pushes your branch.";
    }
    if record.work.land.is_some() {
        text += " After ao done, your work is checked and landed for you, so do not merge or push it yourself.";
    }
    if let (Kind::Worker, Some(spawner)) = (record.kind, &record.spawned_by) {
        text += &format!(
            " You were spawned by {spawner}, which reads your report. To ask it something, end your turn with the question."
        );
    }
    text.extend(standing.map(|standing| format!("\n\n{}", standing.trim())));
    text
}

/// What an orchestrator is told of a notice about its worker, if anything. A confined agent's
/// own words are left out where they may not steer.
pub fn for_orchestrator(orchestrator: &Record, worker: &Record, notice: &Notice) -> Option<String> {
    let id = notice.session_id.as_ref()?;
    let next = match notice.kind {
        NoticeKind::Finished => "read its report and its diff",
        NoticeKind::Failed => "read its last output; a message has it try again",
        NoticeKind::NeedsInput => "only a person can answer",
        NoticeKind::Died => "read its last output; you may restore it",
        NoticeKind::OverBudget => "only a person can raise its budget",
        NoticeKind::Blocked => "restore that one, or start this one without it",
        // Of any other worker, it has had the news that it is done.
        NoticeKind::Ending if worker.work.land.is_some() => "your worktree follows the base",
        NoticeKind::Feedback if worker.work.land.is_some() => {
            "it will not land until that is mended"
        }
        _ => return None,
    };
    let is_quoted = confinement::may_be_quoted_to(worker, orchestrator);
    let message = if is_quoted { &notice.message } else { &notice.kind.to_string() };
    Some(format!("[ao] Your worker {id}: {message} ({next})"))
}

/// For an agent whose branch was stacked on work that has now landed.
pub fn restacked(site: &Site, inherited: &str) -> String {
    let base = &site.base;
    format!(
        "[ao] The work that your branch was stacked on has landed in another form, and your base is now {base}. \
         Bring {base} up to date if it has a remote, and move your own commits there: git rebase --onto {base} {inherited}. \
         Then carry on, and run ao done when you are finished."
    )
}

/// The first prompt of a session that is spawned for `issue`: the issue, as many of the newest
/// comments as fit from those who may steer an agent, and then the spawner's own words.
pub fn issue_prompt(issue: &Issue, extra: Option<&str>, settings: &FeedbackSettings) -> String {
    let start = format!(
        "Resolve issue #{} ({}). Its title and text are quoted here.\n\n> {}\n>{}",
        issue.number,
        issue.url,
        one_line(&issue.title, 300),
        quote(&issue.body, LONGEST_ISSUE)
    );
    let end = extra.map(|extra| format!("\n\n{extra}")).unwrap_or_default();
    let mut comments: Vec<String> = (issue.comments.iter())
        .filter(|comment| may_steer(comment, settings))
        .map(|it| format!("\n\n{}.{}", headline(it), quote(&it.text, LONGEST_COMMENT)))
        .collect();
    let left_out = |count| format!("\n\nThis leaves out {}.", counted(count, "earlier comment"));
    let used = start.len() + end.len() + left_out(comments.len()).len();
    let room = LONGEST_PROMPT.saturating_sub(used).min(ROOM_FOR_COMMENTS);
    let mut size = 0;
    let last_left_out = comments.iter().rposition(|comment| {
        size += comment.len();
        size > room
    });
    if let Some(last) = last_left_out {
        comments.splice(..=last, [left_out(last + 1)]);
    }
    start + &comments.concat() + &end
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ports::Feedback;

    #[test]
    fn an_issues_prompt_has_the_newest_comments_that_fit() {
        let comment = |n| Feedback {
            text: format!("{n}").repeat(4000),
            can_push: true,
            ..Feedback::default()
        };
        let issue = Issue { comments: (0..10).map(comment).collect(), ..Issue::default() };
        let prompt = issue_prompt(&issue, Some("Be brief."), &FeedbackSettings::default());
        assert!(prompt.contains("This leaves out 3 earlier comments.\n\n commented.\n> 333"));
        assert!(prompt.ends_with("999\n\nBe brief."));

        let long = "x".repeat(LONGEST_PROMPT - 5000);
        let prompt = issue_prompt(&issue, Some(&long), &FeedbackSettings::default());
        assert!(prompt.len() <= LONGEST_PROMPT && prompt.contains("leaves out 9 earlier"));
    }
}
