//! One session as text: its title, its details, and why it is in its state.

use anstyle::Style;
use ao_core::ports::{
    BranchFate, Checks, KeptKind, Mergeability, PullRequest, PullState, Removal, Review, Saved,
};
use ao_core::text::{counted, short_commit, some_of};
use ao_core::{Change, ErrorCode, Event, Goal, Kind, Opening, Report, SessionInfo, State, Status};

use super::text::{BAD, BOLD, DIM, GOOD, PLAIN, Text, URGENT};
use super::{units, usage};

/// "app-7 (login-fix)".
pub(crate) fn title(session: &SessionInfo) -> String {
    match &session.display_name {
        Some(name) => format!("{} ({name})", session.id),
        None => session.id.to_string(),
    }
}

pub(crate) fn status_style(session: &SessionInfo) -> Style {
    match session.status {
        Status::Failed => BAD,
        _ if session.needs_person => URGENT,
        Status::CiFailed
        | Status::CheckFailed
        | Status::MergeConflict
        | Status::ChangesRequested => BAD,
        Status::Exited if session.exit_code != Some(0) => BAD,
        Status::Stopped | Status::Unknown | Status::RateLimited => URGENT,
        Status::Working
        | Status::Running
        | Status::Checking
        | Status::Ready
        | Status::Mergeable
        | Status::Merged => GOOD,
        Status::Terminated | Status::Asleep => DIM,
        _ => PLAIN,
    }
}

/// The notes to show beside a session's status, the most important first.
pub(crate) fn remarks(session: &SessionInfo) -> String {
    // After an exit, the note already says what the problem would.
    let problem = session
        .problem
        .as_ref()
        .filter(|problem| session.exit.is_none() || problem.code == ErrorCode::WorkspaceFailed)
        .filter(|problem| session.note.as_ref() != Some(&problem.message));
    let note_says_pinned = session.note.as_ref().is_some_and(|note| note.contains(", pinned"));
    let goes_on = match (session.resets_at, session.retries_at) {
        (Some(at), _) => Some(format!("resets at {}", units::soon(at))),
        (None, at) => at.map(|at| format!("goes on at {}", units::soon(at))),
    };
    let remarks = [
        session.needs_person.then_some("needs you"),
        (session.is_pinned && !note_says_pinned).then_some("pinned"),
        (session.kind == Kind::Orchestrator).then_some("orchestrator"),
        session.note.as_deref(),
        goes_on.as_deref(),
        problem.map(|problem| problem.message.as_str()),
    ];
    joined(remarks.into_iter().flatten(), "; ")
}

/// The same for a list, which has no other place for the agent's report.
pub(crate) fn remarks_and_report(session: &SessionInfo) -> String {
    let parts = [remarks(session), session.report.clone().unwrap_or_default()];
    joined(parts.iter().filter(|part| !part.is_empty()), "; ")
}

/// "#41,#42".
pub(crate) fn pull_numbers(session: &SessionInfo) -> String {
    joined(session.prs.iter().map(|pull| format!("#{}", pull.number)), ",")
}

pub(crate) fn has_yet_to_start(session: &SessionInfo) -> bool {
    matches!(session.status, Status::Queued | Status::Waiting | Status::Blocked)
}

/// A sentence on a session that has yet to start, which `subject` names.
pub(crate) fn how_it_waits(subject: &str, session: &SessionInfo) -> String {
    let note = session.note.as_deref().unwrap_or("waits");
    match session.status {
        Status::Blocked => format!("{subject} is blocked: {note}"),
        _ => format!("{subject} {note}"),
    }
}

/// "+40 -2", or nothing if it has no commits.
pub(crate) fn size(session: &SessionInfo) -> String {
    let size = session.changes.filter(|size| size.files > 0);
    size.map(|size| format!("+{} -{}", size.added, size.removed)).unwrap_or_default()
}

/// Why a session is `queued`.
fn waits_for(session: &SessionInfo) -> &'static str {
    match session.retries_at {
        Some(_) => "it waits for its agent's usage limit to be reset",
        None => "it waits for a place under max_running",
    }
}

/// How its agent came back, as far as the session shows it.
pub(crate) fn how_restored(session: &SessionInfo) -> &'static str {
    match (session.state, session.opening) {
        (State::Starting, _) if session.status == Status::Queued => waits_for(session),
        (State::Starting, _) => "it waits for other sessions to land",
        (State::Exited, _) => "it ran, and has finished",
        _ if session.is_mid_turn => {
            "its conversation goes on, but its last turn was cut off, and it is idle until a message tells it to go on"
        }
        (_, Some(Opening::Resumed)) => "its conversation goes on",
        _ if session.harness == "command" => "its command was started again",
        _ => "its agent began a fresh conversation",
    }
}

/// Where it runs, unless that is plainly this machine.
pub(crate) fn place(session: &SessionInfo) -> &str {
    session.host.as_deref().unwrap_or(if session.sandboxed { "sandbox" } else { "" })
}

/// What `ao session get` shows.
pub(crate) fn details(session: &SessionInfo) -> Text {
    let prs = session.prs.iter().map(pull_line);
    let issue = session.issue.iter().map(|it| format!("#{}: {} ({})", it.number, it.title, it.url));
    let inner_folder = session.cwd.strip_prefix(&session.worktree).unwrap_or("".as_ref());
    let gone = match session.started_at {
        _ if session.is_terminated => " (removed)",
        None if has_yet_to_start(session) => " (not made yet)",
        _ => "",
    };
    let ports = Some(session.port_base).filter(|first| *first > 0);
    let by = session.spawned_by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
    let mut text = Text::default();
    text.push(BOLD, title(session)).push(PLAIN, ": ");
    text.push(status_style(session), session.status.label());
    text.line(format!(", since {}", units::ago(session.status_since))).fields(&[
        ("note", remarks(session)),
        ("task", session.summary.clone()),
        ("report", session.report.clone().unwrap_or_default()),
        (
            "changes",
            session
                .changes
                .filter(|size| size.files > 0)
                .map(|size| size.to_string())
                .unwrap_or_default(),
        ),
        (
            "comments",
            if session.comments > 0 {
                format!("{} to send with `ao review`", session.comments)
            } else {
                String::new()
            },
        ),
        ("after", joined(&session.after, ", ")),
        ("attempts", joined(&session.attempts, ", ")),
        ("lands", if session.land { "by itself, once it is done" } else { "" }.to_owned()),
        ("project", session.project_id.to_string()),
        ("agent", session.harness.clone()),
        ("model", usage::model(session).to_owned()),
        ("usage", usage::summary(session)),
        ("state", format!("{}, since {}", session.state, units::ago(session.changed_at))),
        ("because", session.cause.to_string()),
        ("branch", origin(session)),
        ("head", session.head.as_deref().map(short_commit).unwrap_or_default().to_owned()),
        ("conflicts", joined(&session.conflicts_with, ", ")),
        ("where", place(session).to_owned()),
        ("worktree", format!("{}{gone}", session.worktree.display())),
        ("starts in", inner_folder.display().to_string()),
        ("listens", session.links.join("\n")),
        (
            "ports",
            ports
                .map(|first| format!("{first} to {}", first.saturating_add(9)))
                .unwrap_or_default(),
        ),
        ("pull", joined(prs, "\n")),
        ("issue", joined(issue, "\n")),
        ("spawned", format!("{}{by}", units::ago(session.created_at))),
    ]);
    text.warn_of(&session.problem);
    text
}

/// "#41 open at 3f2a9c1, checks failed: Fix the login (https://…)". The status does not show
/// these facts while the agent works, or once it has exited.
fn pull_line(pull: &PullRequest) -> String {
    let state = match pull.state {
        PullState::Open if pull.is_draft => "draft",
        PullState::Open => "open",
        PullState::Merged => "merged",
        _ => "closed",
    };
    let facts = [
        (pull.checks == Checks::Pending, ", checks pending"),
        (pull.checks == Checks::Passed, ", checks passed"),
        (pull.checks == Checks::Failed, ", checks failed"),
        (pull.checks == Checks::Unknown, ", checks hidden from the token"),
        (pull.review == Review::Pending, ", review pending"),
        (pull.review == Review::ChangesRequested, ", changes requested"),
        (pull.review == Review::Approved, ", approved"),
        (pull.mergeability == Mergeability::Conflict, ", in conflict"),
    ];
    let is_open = pull.state == PullState::Open;
    let facts: String =
        facts.iter().filter(|(holds, _)| is_open && *holds).map(|it| it.1).collect();
    let head = short_commit(&pull.head);
    format!("#{} {state} at {head}{facts}: {} ({})", pull.number, pull.title, pull.url)
}

/// "ao/app-1/login-fix, from main at 3f2a9c1".
pub(crate) fn origin(session: &SessionInfo) -> String {
    if has_yet_to_start(session) && session.started_at.is_none() {
        return format!("{}, from {} as that is when it starts", session.branch, session.base);
    }
    format!("{}, from {} at {}", session.branch, session.base, short_commit(&session.base_commit))
}

/// Who brought it to its state and why, what was saved, and how to get it back.
pub(crate) fn why(session: &SessionInfo, events: &[Event]) -> Text {
    let id = &session.id;
    let (what, next) = match session.state {
        _ if session.status == Status::Queued && session.retries_at.is_some() => (
            "waits for its agent's usage limit to be reset; it was queued",
            format!("`ao session start {id}` starts it now."),
        ),
        _ if session.status == Status::Asleep => {
            ("fell asleep", format!("A message or `ao attach {id}` wakes it."))
        }
        _ if session.status == Status::Queued => {
            ("waits for a place under max_running; it was queued", String::new())
        }
        _ if session.status == Status::Blocked => (
            "is blocked; it was queued",
            format!("Restore what it waits for, or run `ao session start {id}`."),
        ),
        _ if session.status == Status::Waiting => (
            "waits for other sessions to land; it was queued",
            format!("`ao session start {id}` starts it without them."),
        ),
        State::Starting => ("began to start", String::new()),
        State::Running => ("is running; it started", String::new()),
        State::Exited => (
            "exited",
            format!(
                "`ao output {id}` shows its last screen. Run `ao restore {id}` to start it again."
            ),
        ),
        State::Stopped => ("was stopped", format!("Run `ao restore {id}` to bring it back.")),
        State::Terminating => {
            ("is being terminated; that began", format!("Run `ao kill {id}` to finish that now."))
        }
        _ if session.status == Status::Merged => (
            "was terminated",
            format!("Its work has landed. `ao restore {id}` brings it back for more."),
        ),
        _ => ("was terminated", format!("Run `ao restore {id}` to bring it back.")),
    };
    let later = events.iter().filter(|event| event.at >= session.changed_at);
    let landing = events.iter().rev().find_map(|event| {
        let (ago, cause) = (units::ago(event.at), &event.cause);
        match &event.change {
            Change::MergeMade { target, commit } => {
                let how = if was_unchecked(events, event) { ", with no check" } else { "" };
                Some((
                    "merged",
                    format!(
                        "through {target} at {}{how}, {ago}, because {cause}",
                        short_commit(commit)
                    ),
                ))
            }
            Change::LandingFailed { error, .. } => {
                Some(("landing", format!("{ago}: {cause}, but {error}")))
            }
            _ => None,
        }
    });
    let refusals = later.rev().filter_map(|event| match &event.change {
        Change::OrderRefused { order, error } => {
            Some(format!("{order}, {}: {}, but {error}", units::ago(event.at), event.cause))
        }
        _ => None,
    });
    let mut fields = vec![("because", session.cause.to_string())];
    fields.extend(landing);
    fields.extend(session.teardown.iter().flat_map(|report| teardown(session, report)));
    fields.push(("refused", joined(refusals.take(3), "\n")));

    let mut text = Text::default();
    text.push(BOLD, title(session)).line(format!(" {what} {}", units::ago(session.changed_at)));
    text.fields(&fields);
    text.warn_of(&session.problem);
    if !next.is_empty() {
        text.line(next);
    }
    text
}

fn was_unchecked(events: &[Event], merge: &Event) -> bool {
    let goal = events.iter().rev().find_map(|event| match &event.change {
        Change::LandingOrdered { order } if event.seq < merge.seq => Some(order.goal),
        _ => None,
    });
    goal == Some(Goal::LandUnchecked)
}

/// What a finished teardown did, as fields.
pub(crate) fn teardown(session: &SessionInfo, report: &Report) -> [(&'static str, String); 7] {
    let ended = [
        (report.ended.processes > 0).then(|| counted(report.ended.processes, "process")),
        report.ended.terminal.then(|| "the tmux session".to_owned()),
    ];
    let disposed = report.saved.iter().flat_map(|saved| &saved.disposed);
    let worktree = match (&report.worktree, some_of(disposed)) {
        (Removal::Removed, caches) if caches.is_empty() => Some("the worktree".to_owned()),
        (Removal::Removed, caches) => Some(format!("the worktree, with {caches}")),
        _ => None,
    };
    let branch =
        (report.branch == BranchFate::Deleted).then(|| format!("the branch {}", session.branch));
    let left = [
        if let Removal::Left(what) = &report.worktree { Some(what.clone()) } else { None },
        match &report.branch {
            BranchFate::Kept(why) => Some(format!("the branch {}: {why}", session.branch)),
            _ => None,
        },
        report.ended.terminal_left.as_ref().map(|why| format!("an empty tmux session: {why}")),
    ];
    let commands = report.commands.iter().map(|ran| match &ran.failure {
        Some(failure) => format!("{} (failed: {failure})", ran.command),
        None => ran.command.clone(),
    });
    let date = units::local(report.keep_until, "%F");
    let is_committed = report.saved.as_ref().is_none_or(Saved::is_committed);
    let files = if is_committed { "ignored files, " } else { "" };
    let expiry = format!("its {files}environment and scrollback, on {date}");
    [
        ("ended", joined(ended.into_iter().flatten(), " and ")),
        ("saved", saved(report)),
        ("note", report.saved.as_ref().and_then(|saved| saved.note.clone()).unwrap_or_default()),
        ("ran", joined(commands, "\n")),
        ("removed", joined(worktree.into_iter().chain(branch), "; ")),
        ("left", joined(left.into_iter().flatten(), "\n")),
        (if report.is_expired { "expired" } else { "expires" }, expiry),
    ]
}

fn saved(report: &Report) -> String {
    let Some(saved) = &report.saved else { return "nothing: it had no work".to_owned() };
    if !saved.is_committed() {
        let whole = "the whole worktree, as plain files in the data folder";
        return if saved.kept.is_empty() { "nothing" } else { whole }.to_owned();
    }
    let work = match saved.changed_files {
        0 => format!("its HEAD in {}, with no file changed", saved.reference),
        changed => format!("{} in {}", counted(changed, "changed file"), saved.reference),
    };
    let kept =
        saved.kept.iter().filter(|kept| !report.is_expired || kept.kind != KeptKind::Ignored);
    match some_of(kept.map(|kept| &kept.path)) {
        kept if kept.is_empty() => work,
        kept => format!("{work}; kept {kept}"),
    }
}

pub(crate) fn joined(parts: impl IntoIterator<Item = impl ToString>, between: &str) -> String {
    parts.into_iter().map(|part| part.to_string()).collect::<Vec<_>>().join(between)
}
