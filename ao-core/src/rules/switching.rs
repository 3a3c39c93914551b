//! Carrying a session on with another agent or model.

use std::fmt::Write;

use super::{
    feedback::quote,
    guard,
    recipe::Recipe,
    record::{Phase, Record},
};
use crate::{
    AgentChoice, Cause, Change, Error, ErrorCode, LONGEST_PROMPT, Result, Switch, Task,
    agent::COMMAND,
    diff::FileChange,
    settings::Settings,
    text::{counted, one_line, short_commit},
};

const MOST_FILES: usize = 50;
/// In characters, of which a handover has room for this many of the widest.
const LONGEST_TASK: usize = LONGEST_PROMPT / 6;
const LONGEST_REPORT: usize = 4000;

/// The order, or `None` if the session has that agent and model already. What is left open is as it
/// was the last time that the session had that agent.
pub fn decide(
    record: &Record,
    recipe: &Recipe,
    switch: &Switch,
    settings: &Settings,
    cause: &Cause,
) -> Result<Option<Change>> {
    let id = record.id();
    // Another agent may have no budget, or other permissions.
    guard::not_an_agent(cause, "switch a session's agent or model")?;
    if *switch == Switch::default() {
        return Err(Error::new(ErrorCode::InvalidInput, "there is nothing to switch to")
            .hint("give --agent, --model or both"));
    }
    if matches!(record.phase, Phase::Terminating(_) | Phase::Terminated(_) | Phase::Purging(_)) {
        return Err(Error::new(ErrorCode::WrongState, format!("{id} is {}", record.phase.state()))
            .hint(format!("run `ao restore {id}` first")));
    }
    let agent = switch.agent.clone().unwrap_or_else(|| record.harness.clone());
    if record.harness == COMMAND {
        let message = format!("{id} runs a command, and has no task to hand over");
        return Err(Error::new(ErrorCode::InvalidInput, message)
            .hint(format!("spawn an agent on its work with `ao spawn --base {id}`")));
    }
    let from = AgentChoice {
        agent: record.harness.clone(),
        model: recipe.model.clone(),
        permission: recipe.permission.clone(),
        reports: record.reports,
    };
    let earlier = record.earlier_agents.get(&agent).map(|it| &it.choice);
    let known = if agent == from.agent { Some(&from) } else { earlier };
    let task = Task {
        model: switch.model.clone().or_else(|| known?.model.clone()),
        permission: switch.permission.clone().or_else(|| known.unwrap_or(&from).permission.clone()),
        ..Task::default()
    };
    task.check()?;
    let Recipe { profile, model, permission, .. } =
        Recipe::new(&task, settings.profile(&agent)?.clone(), settings)?;
    let to = AgentChoice { agent, model, permission, reports: profile.reports() };
    Ok((to != from).then(|| Change::SwitchOrdered { from: Box::new(from), to: Box::new(to) }))
}

/// What the agent that takes over is told. `last_words` are the other's report or last answer.
pub fn handover(
    record: &Record,
    task: Option<&str>,
    last_words: Option<&str>,
    files: &[FileChange],
) -> String {
    let mut text = format!(
        "[ao] You are taking over from another agent, {}, in its worktree.",
        record.harness
    );
    if let Some(task) = task {
        let _ = write!(text, "\n\nThe task:{}", quote(task, LONGEST_TASK));
    }
    if let Some(words) = last_words {
        let _ = write!(text, "\n\nIts last report:{}", quote(words, LONGEST_REPORT));
    }
    let (base, count) = (short_commit(&record.site.base_commit), counted(files.len(), "file"));
    let _ = write!(text, "\n\nThe work so far, committed or not, changes {count} since {base}.");
    for FileChange { path, added, removed, .. } in files.iter().take(MOST_FILES) {
        let _ = write!(text, "\n- {} (+{added} -{removed})", one_line(path, 100));
    }
    text + "\n\nRead git log, git status and git diff before you change anything. `ao transcript .` \
            has the whole task and what was said since. Then carry on from there."
}
