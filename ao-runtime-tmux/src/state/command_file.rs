//! The private file that tells an agent's or a job's parent what to start.

use std::{
    ffi::OsString,
    fs::{self, OpenOptions},
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::Path,
    process::Command,
};

use ao_core::{
    Environment, Error, ErrorCode, Result,
    ports::{Marker, Seat},
};
use serde::{Deserialize, Serialize};

use super::{paths, run_files::RunFiles};
use crate::process::{detach::DETACHED, inherited::Limits};

/// Through these variables, the process that spawned a session passes on its umask (in octal) and
/// its soft limit on open files. They are applied, and not passed on to the agent.
const UMASK: &str = "AO_SESSION_UMASK";
const OPEN_FILES: &str = "AO_SESSION_OPEN_FILES";

/// The variables in which tmux describes itself. Agents go by them to ask for keys such as Shift+Enter.
pub(crate) const TERMINAL: [&str; 3] = ["TERM", "TERM_PROGRAM", "TERM_PROGRAM_VERSION"];

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct CommandFile {
    pub directory: OsString,
    pub program: String,
    pub args: Vec<String>,
    pub env: Environment,
    #[serde(flatten)]
    pub limits: Limits,
}

impl CommandFile {
    /// `open_files` is the limit to use if `env` names none.
    pub(crate) fn new(
        seat: &Seat,
        directory: &Path,
        argv: &[String],
        env: &Environment,
        open_files: Option<u64>,
    ) -> Result<Self> {
        let invalid = |message, hint| Error::new(ErrorCode::InvalidInput, message).hint(hint);
        let Some((program, args)) = argv.split_first() else {
            return Err(invalid("the command is empty".to_owned(), "name a program to run"));
        };
        if argv.iter().any(|word| word.contains('\0')) {
            return Err(invalid("the command holds a NUL byte".to_owned(), "remove that byte"));
        }
        let is_invalid = |(name, value): &(&str, &str)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        };
        if let Some((name, _)) = env.iter().find(is_invalid) {
            let hint = "give it a name with no `=`, and remove any NUL byte";
            return Err(invalid(format!("the variable {name:?} cannot be set"), hint));
        }
        fs::read_dir(directory).map_err(|error| Error::io("start in", directory, &error))?;

        let limits = Limits {
            open_files: env.get(OPEN_FILES).and_then(|limit| limit.parse().ok()).or(open_files),
            umask: env.get(UMASK).and_then(|mask| u16::from_str_radix(mask, 8).ok()),
        };
        let mut env = env.clone();
        // With TMUX set, an agent's own `tmux kill-server` would reach ours.
        for name in ["TMUX", "TMUX_PANE", DETACHED, UMASK, OPEN_FILES] {
            env.remove(name);
        }
        env.set(Marker::VARIABLE, seat.marker.as_str());
        Ok(Self {
            directory: std::path::absolute(directory).unwrap_or(directory.to_owned()).into(),
            program: program.clone(),
            args: args.to_vec(),
            env,
            limits,
        })
    }

    /// Writes it as JSON, for a subreaper.
    pub(crate) fn write(&self, files: &RunFiles) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(io::Error::from);
        write(files, &json.map_err(|error| Error::io("write", &files.command(), &error))?)
    }

    pub(crate) fn to_command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.directory).env_clear().envs(self.env.iter());
        command
    }
}

/// Writes a command file that only the user can read, and that is never seen half written.
pub(crate) fn write(files: &RunFiles, content: &[u8]) -> Result<()> {
    files.stem.parent().map_or(Ok(()), paths::make_private)?;
    let draft = files.file("draft");
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft);
    file.and_then(|mut file| file.write_all(content))
        .and_then(|()| fs::rename(&draft, files.command()))
        .map_err(|error| Error::io("write", &draft, &error))
}
