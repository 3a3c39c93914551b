//! Standbys: worktrees that are set up ahead, and when one is as good as a new one.

use super::{
    recipe::Recipe,
    record::{Checkout, Phase, Record},
};
use crate::{
    Cause, Environment, NewSession, SessionId, StandbyInfo, StandbyState, Timestamp,
    ports::{BRANCH_FOLDERS, Marker, Origin, Repo, SetupFiles, Site},
};

/// Variables that differ between two terminals of one person, beside those of a login.
#[rustfmt::skip]
const OF_A_TERMINAL: &[&str] = &[
    "SSH_TTY", "GPG_TTY", "TTY", "WINDOWID", "COLORTERM", "XDG_SESSION_*", "XDG_ACTIVATION_TOKEN", "GNOME_TERMINAL_*",
    "VSCODE_*", "SECURITYSESSIONID", "STARSHIP_SESSION_KEY", "ATUIN_SESSION", "ATUIN_HISTORY_ID",
];

/// All that the making and the set-up of a worktree depend on, beside its id.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    commands: [Vec<String>; 2],
    env: Environment,
    pub files: SetupFiles,
}

impl Inputs {
    pub fn new(recipe: &Recipe, mut env: Environment, files: SetupFiles) -> Self {
        env.login_and(OF_A_TERMINAL).iter().for_each(|(name, _)| env.remove(name));
        // Every command gets the supervisor's own.
        env.remove("AO_HOME");
        Self { commands: [recipe.setup.clone(), recipe.teardown.clone()], env, files }
    }

    /// What has changed since `earlier`, in words that follow "as".
    pub fn change_since(&self, earlier: &Self) -> Option<String> {
        let mut names = self.env.iter().chain(earlier.env.iter()).map(|(name, _)| name);
        let variable = names.find(|name| self.env.get(name) != earlier.env.get(name));
        let changes = [
            (self.commands != earlier.commands).then(|| "setup or teardown has changed".to_owned()),
            variable.map(|name| format!("the variable {name} differs")),
            (self.files.included != earlier.files.included)
                .then(|| "what a worktree takes from your checkout has changed".to_owned()),
            (self.files.tracked != earlier.files.tracked)
                .then(|| "what setup may read of the base has changed".to_owned()),
        ];
        changes.into_iter().flatten().next()
    }
}

pub fn new_session(
    id: SessionId,
    repo: Repo,
    path: std::path::PathBuf,
    marker: Marker,
    origin: &Origin,
) -> NewSession {
    let folder = origin.branch_folder.as_deref().unwrap_or(BRANCH_FOLDERS[0]);
    let branch = format!("{folder}/{id}/standby");
    NewSession::new(Site::new(id, repo, path, branch, origin), marker)
}

pub fn new_record(spawned: &NewSession, cause: &Cause, at: Timestamp) -> Record {
    Record { is_standby: true, ..Record::new(spawned, cause, at) }
}

pub fn state(record: &Record) -> StandbyState {
    match record.phase {
        Phase::Starting(_) if record.checkout == Checkout::Ready => StandbyState::Ready,
        Phase::Starting(_) => StandbyState::Preparing,
        Phase::Exited { .. } => StandbyState::Failed,
        _ => StandbyState::Ending,
    }
}

pub fn describe(record: &Record, bytes: Option<u64>) -> StandbyInfo {
    let problem = match &record.phase {
        Phase::Exited { error, .. } => error.clone(),
        phase => phase.teardown().stuck.map(|stuck| stuck.error),
    };
    StandbyInfo { id: record.id().clone(), state: state(record), bytes, problem }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_terminal_is_no_change_and_any_other_variable_is() {
        let with = |variables: &[(&str, &str)]| {
            Inputs::new(
                &Recipe::default(),
                variables.iter().copied().collect(),
                SetupFiles::default(),
            )
        };
        let first = with(&[("PATH", "/bin"), ("GPG_TTY", "/dev/pts/1"), ("SSH_AUTH_SOCK", "a")]);
        assert_eq!(with(&[("PATH", "/bin"), ("GPG_TTY", "/dev/pts/2")]).change_since(&first), None);
        assert_eq!(with(&[("PATH", "/bin"), ("AO_HOME", "data")]).change_since(&first), None);
        assert_eq!(with(&[]).change_since(&first).unwrap(), "the variable PATH differs");
        assert_eq!(
            with(&[("PATH", "/bin"), ("CI", "")]).change_since(&first).unwrap(),
            "the variable CI differs"
        );
    }
}
