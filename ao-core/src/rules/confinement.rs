//! What the agent of a sandbox or a host may do to other sessions, within what the guard allows any agent.

use super::{
    guard,
    record::{Phase, Record},
    status::{self, Facts},
};
use crate::{
    Cause, Error, ErrorCode, Kind, NetworkRule, NewSession, ProjectId, Result, SessionId,
    SessionInfo, Task,
    agent::{COMMAND, SHELL},
    ports::{Origin, Repo, Site},
    settings::Settings,
};

/// A session is told of no more refused addresses than this, so that its agent cannot fill the journal.
pub const MOST_REFUSED: usize = 20;
/// In the name of a signal's file, it says that the file holds a refused address.
pub const REFUSED: &str = "refused";

/// Whether `other` can do no more than `caller`: both are of one project, and are sandboxed or on one host.
pub fn is_peer(caller: &Record, other: &Record) -> bool {
    let place = |record: &Record| (record.site.sandboxed, record.site.host.clone());
    place(caller) == place(other) && caller.id().project() == other.id().project()
}

/// Whether `caller` may know of `other`: itself, what it has spawned, and an orchestrator's workers.
pub fn may_see(caller: &Record, other: &Record) -> bool {
    let is_its_own =
        caller.kind == Kind::Orchestrator || other.spawned_by.as_ref() == Some(caller.id());
    caller.id() == other.id() || (is_its_own && is_peer(caller, other))
}

/// A session's id and state, and nothing of its task or its work.
pub fn outline(record: &Record) -> SessionInfo {
    let site = Site::new(
        record.id().clone(),
        Repo::default(),
        Default::default(),
        String::new(),
        &Origin::default(),
    );
    let cause = Cause::Observed { source: "the journal".to_owned() };
    let mut bare = Record::new(&NewSession::new(site, record.marker.clone()), &cause, record.since);
    bare.phase = if record.phase.has_agent() {
        record.phase.clone()
    } else {
        Phase::Stopped { mid_turn: false }
    };
    status::describe(&bare, &Facts::default(), None, None)
}

/// Whether the words of `speaker` may be typed into `listener` with nobody's order.
pub fn may_be_quoted_to(speaker: &Record, listener: &Record) -> bool {
    !speaker.site.is_remote() || is_peer(speaker, listener)
}

/// Makes a task that a confined agent has given no wider than that agent's own session.
pub fn confine_spawn(spawner: &Record, project: &ProjectId, task: &mut Task) -> Result<()> {
    let site = &spawner.site;
    let is_elsewhere = task.sandbox.is_some_and(|it| it != site.sandboxed)
        || (task.host.is_some() && task.host != site.host);
    let forbidden = [
        (spawner.id().project() != project, "spawn in another project"),
        (is_elsewhere, "spawn anywhere else"),
        (task.branch.is_some() || task.pull_request.is_some(), "choose the branch of a spawn"),
        (task.kind == Kind::Orchestrator, "spawn an orchestrator"),
    ];
    if let Some((_, verb)) = forbidden.iter().find(|(is_asked, _)| *is_asked) {
        return Err(refusal(spawner, verb));
    }
    // No folder of its naming is opened, since one may be a link or a repo.
    let inner = task.cwd.as_ref().map(|it| it.strip_prefix(&site.path).unwrap_or(it));
    task.cwd = inner.filter(|it| it.is_relative()).map(Into::into).or(site.cwd.clone());
    (task.sandbox, task.host, task.from) = (Some(site.sandboxed), site.host.clone(), None);
    Ok(())
}

/// Each agent's sandbox has its own login and hosts, so a sandboxed agent may not choose just any.
/// `settings` are the user's own.
pub fn allow_agent(spawner: &Record, harness: &str, settings: &Settings) -> Result<()> {
    let mut allowed =
        settings.sandbox.agents.iter().chain(&settings.agent).chain([&spawner.harness]);
    if !spawner.site.sandboxed
        || [COMMAND, SHELL].contains(&harness)
        || allowed.any(|it| it == harness)
    {
        return Ok(());
    }
    Err(refusal(spawner, &format!("spawn {harness}, which has a login of its own")).hint(format!(
        "choose its own agent, or have a person set sandbox.agents = [\"{harness}\"]"
    )))
}

/// The checks run on this machine, so only a sandbox's work may be checked at a confined agent's own wish.
pub fn allow_check(caller: &Record, verb: &str) -> Result<()> {
    if caller.site.host.is_some() { Err(refusal(caller, verb)) } else { Ok(()) }
}

/// Whether the task runs in a sandbox. Only a person or a program may do without one that it would have had.
pub fn is_sandboxed(task: &Task, by_default: bool, cause: &Cause) -> Result<bool> {
    let is_sandboxed = task.sandbox.unwrap_or(by_default);
    let impossible =
        |why: &str| Err(Error::new(ErrorCode::InvalidInput, why).hint("add --no-sandbox"));
    if by_default && !is_sandboxed {
        guard::not_an_agent(cause, "spawn outside a sandbox")?;
    } else if is_sandboxed && task.adopt.is_some() {
        return impossible(
            "a worktree that is taken over cannot be sandboxed, as its repo is the user's",
        );
    } else if is_sandboxed && task.host.is_some() {
        return impossible("a session on a host cannot be sandboxed");
    }
    Ok(is_sandboxed)
}

/// `verb` completes "it may not …".
pub fn refusal(caller: &Record, verb: &str) -> Error {
    let place =
        caller.site.host.as_ref().map_or("is sandboxed".to_owned(), |it| format!("is on {it}"));
    Error::new(ErrorCode::NotPermitted, format!("{} {place}, and may not {verb}", caller.id()))
        .hint("ask a person to do it, from outside the session")
}

/// What an order that cannot be carried out yet tells its caller.
pub fn order_waits(id: &SessionId, mut error: Error) -> Error {
    if error.code == ErrorCode::HostUnreachable {
        let mend = error.hint.take().map(|hint| hint + ". ").unwrap_or_default();
        error.hint = Some(format!(
            "{mend}The order for {id} is stored, and is carried out once that is mended"
        ));
    }
    error
}

/// What is said of an address that a sandbox has refused, and how to allow it.
pub fn refused(address: &NetworkRule) -> [String; 2] {
    [
        format!("the sandbox has refused {address}"),
        format!(
            "to allow it, add it to this list in your config.toml: sandbox.network = [\"{address}\"]"
        ),
    ]
}
