//! Runs the project's `setup` and `teardown` commands in the session's worktree.

use ao_core::{
    CommandResult, Error, ErrorCode, Result, Span,
    ports::{Exit, Job, Presence},
    text::{last_lines, one_line},
};

use super::stored_session::StoredSession;

/// Goes before each set-up command of a standby, which must not slow down the agents that are working.
const LOW_PRIORITY: &str = "renice -n 10 -p $$ >/dev/null 2>&1; ";

async fn job(session: &StoredSession, limit: Span) -> Result<Job> {
    let mut job = Job::default();
    job.env = session.environment(session.folder().variables().unwrap_or_default()).await?.0;
    (job.directory, job.time_limit) = (session.record().site.path.clone(), Some(limit.0));
    Ok(job)
}

/// It stops at the first that fails.
pub(super) async fn set_up(session: &StoredSession) -> Result<()> {
    let (record, machine, limit) =
        (session.record(), session.machine()?, session.settings_or_default().setup_timeout);
    // Unlike a teardown, it must not go on without them.
    session.folder().variables()?;
    let mut job = job(session, limit).await?;
    for command in &session.recipe()?.setup {
        job.script = format!("{}{command}", if record.is_standby { LOW_PRIORITY } else { "" });
        let result = machine.runtime().run(&record.seat(), &job).await?;
        let (failure, hint) = match result.exit {
            Some(Exit::Code(0)) => continue,
            Some(exit) => (exit.to_string(), "mend the command, or `setup` in the settings"),
            None => (
                format!("did not finish within setup_timeout ({limit})"),
                "mend the command, or raise `setup_timeout`",
            ),
        };
        // The output may hold secrets, so it goes where the scrollback does, and expires with it.
        session.folder().save_screen(&result.output);
        let message =
            format!("the set-up command `{}` of {} {failure}", one_line(command, 200), record.id());
        let again = if record.is_standby {
            "; `ao restart` tries again with no change"
        } else {
            ", and try again"
        };
        let hint = format!("{hint}{again}");
        return Err(Error::new(ErrorCode::SetupFailed, message).hint(hint));
    }
    Ok(())
}

/// A failure is reported, and does not block.
pub(super) async fn tear_down(session: &StoredSession) -> Result<Vec<CommandResult>> {
    let (commands, mut results) = (&session.recipe().unwrap_or_default().teardown, Vec::new());
    if commands.is_empty() {
        return Ok(results);
    }
    let is_there = matches!(session.inspect().await?, Presence::Present | Presence::Locked);
    let (machine, limit) = (session.machine()?, session.settings_or_default().teardown_timeout);
    let (mut job, secrets) =
        (job(session, limit).await?, session.folder().variables().unwrap_or_default().merged());
    let last_line = |output: &str| one_line(&secrets.redact(last_lines(output, 1)), 200);
    for command in commands {
        job.script.clone_from(command);
        let mut result = CommandResult::default();
        result.command = one_line(command, 200);
        result.failure = if is_there {
            match machine.runtime().run(&session.record().seat(), &job).await {
                // They are all run again once the host answers.
                Err(error) if error.code == ErrorCode::HostUnreachable => return Err(error),
                Err(error) => Some(format!("could not be run: {error}")),
                Ok(ran) => match (ran.exit, last_line(&ran.output)) {
                    (Some(Exit::Code(0)), _) => None,
                    (None, _) => Some(format!("was ended after {limit}")),
                    (Some(exit), last) if last.is_empty() => Some(exit.to_string()),
                    (Some(exit), last) => Some(format!("{exit}: {last}")),
                },
            }
        } else {
            Some("was not run, as the worktree had gone".to_owned())
        };
        results.push(result);
    }
    Ok(results)
}
