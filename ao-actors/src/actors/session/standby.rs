//! The steps of a standby, and of the session that has taken one.

use ao_core::{
    Change, Error, NoticeKind, Result,
    ports::{StandbyPlace, Worktree},
};

use super::{commands, stored_session::StoredSession};
use crate::files::blocking;

/// Gives a standby the project's present commands and environment, and notes what it is made from.
pub(super) async fn prepare(session: &mut StoredSession) -> Result<()> {
    let (context, record) = (session.context().clone(), session.record().clone());
    let (settings, recipe, variables) = context.for_standby(record.id().project()).await?;
    let (folder, own) = (session.folder().clone(), (recipe.clone(), variables.clone()));
    blocking(move || folder.save_recipe(&own.0).and(folder.save_variables(&own.1))).await?;
    session.folder().save_screen("");
    let files = context
        .workspace
        .setup_files(&context.worktree(&record), settings.setup_inputs.as_deref())
        .await?;
    let inputs = context.setup_inputs(&record.site.repo, &recipe, &variables, files);
    context.standbys.begin(record.id(), inputs, record.site.base_commit.clone());
    session.set_recipe(recipe.into());
    Ok(())
}

/// Keeps the standby's worktree if it is what a new one would be, and else discards it.
pub(super) async fn take(session: &StoredSession, worktree: &Worktree) -> Result<Change> {
    let (context, record) = (session.context(), session.record());
    let prepared = context.standbys.get(session.id()).filter(|it| !it.is_spoiled);
    let why = match prepared {
        _ if record.is_standby => "it is out of date".to_owned(),
        None => "what its set-up started may have ended".to_owned(),
        Some(prepared) => {
            context.standbys.forget(session.id());
            let patterns = session.settings_or_default().setup_inputs.clone();
            let files = context.workspace.setup_files(worktree, patterns.as_deref()).await?;
            let own = context.setup_inputs(
                &record.site.repo,
                &*session.recipe()?,
                &session.folder().variables()?,
                files,
            );
            let mut from = StandbyPlace::default();
            (from.branch, from.commit) =
                (record.standby_branch.clone().unwrap_or_default(), prepared.commit);
            match own.change_since(&prepared.inputs) {
                Some(why) => why,
                None => match session.machine()?.take_standby(worktree, &from).await {
                    Ok(()) => return Ok(Change::StandbyTaken),
                    Err(error) => session.folder().redact(error).message,
                },
            }
        }
    };
    discard(session, why).await
}

/// Undoes the set-up, and deletes the worktree and its branch.
pub(super) async fn discard(session: &StoredSession, why: String) -> Result<Change> {
    let (record, worktree) = (session.record(), session.context().worktree(session.record()));
    session.end_processes().await?;
    commands::tear_down(session).await?;
    session.end_processes().await?;
    let branch = record.standby_branch.as_deref().unwrap_or(&record.site.branch);
    session.machine()?.discard_standby(&worktree, branch).await?;
    Ok(Change::StandbyDiscarded { why })
}

/// A person hears of a failure once, until one has been ready again.
pub(super) fn report_failure(session: &StoredSession, error: &Error) {
    if !session.record().has_standby_failed {
        let message =
            format!("a standby has failed, and no more are made until something changes: {error}");
        session.context().announce(NoticeKind::Failed, session.id().project(), None, &message);
    }
}
