//! Finding an agent's program before anything is made for it.

use std::{
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
};

use ao_core::{
    Environment, Error, ErrorCode, Result,
    agent::{BUILT_IN, Profile, SHELL},
    settings::Settings,
    text::one_line,
};

/// Where a process with this environment, in this directory, would find `program`. The `which`
/// crate would expand a `~` in the `PATH` with this process's home, which `exec` does not.
pub(crate) fn find(program: &str, env: &Environment, directory: &Path) -> Option<PathBuf> {
    let is_program = |path: &PathBuf| {
        path.metadata()
            .is_ok_and(|metadata| metadata.is_file() && metadata.permissions().mode() & 0o111 != 0)
    };
    if program.contains('/') {
        return Some(directory.join(program)).filter(is_program);
    }
    env.get("PATH")?.split(':').map(|folder| directory.join(folder).join(program)).find(is_program)
}

pub(crate) fn require(
    program: &str,
    profile: &Profile,
    env: &Environment,
    directory: &Path,
) -> Result<()> {
    if find(program, env, directory).is_some() {
        return Ok(());
    }
    let shown = one_line(program, 200);
    let (place, hint) = match (program.contains('/'), &profile.install) {
        (true, _) if program.starts_with('/') => {
            ("there", "check the path, and that the file is executable".to_owned())
        }
        (true, _) => {
            ("in the worktree", "commit it as an executable file, or give its full path".to_owned())
        }
        (false, Some(install)) => ("on the PATH", format!("install it with `{install}`")),
        (false, None) if program.contains(' ') => (
            "on the PATH",
            "give the program and each argument as words of their own, or use `sh -c`".to_owned(),
        ),
        (false, None) => ("on the PATH", "install it, or give its full path".to_owned()),
    };
    Err(Error::new(ErrorCode::ProgramNotFound, format!("the program {shown} is not {place}"))
        .hint(hint))
}

/// The profile that a spawn gets if it names none.
pub(crate) fn default_agent(settings: &Settings, env: &Environment) -> Result<String> {
    let agents = || BUILT_IN.iter().map(|(name, _)| *name).filter(|name| *name != SHELL);
    let is_installed = |name: &&str| {
        settings
            .profile(name)
            .is_ok_and(|profile| find(&profile.program(), env, Path::new("/")).is_some())
    };
    settings.agent.clone().or_else(|| agents().find(is_installed).map(str::to_owned)).ok_or_else(|| {
        Error::new(ErrorCode::AgentNotFound, format!("no agent is installed (looked for {})", agents().collect::<Vec<_>>().join(", ")))
            .hint("install one (`ao agent ls` says how), or use `--agent shell`, or give a command after `--`")
    })
}
