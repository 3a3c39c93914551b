//! The private file that says what to start.

use std::{
    ffi::OsString,
    fs::{self, OpenOptions},
    io::{self, Write},
    os::unix::{fs::OpenOptionsExt, process::ExitStatusExt},
    path::Path,
    process::{Command, ExitStatus},
};

use ao_core::{
    Environment, Error, ErrorCode, Result,
    ports::{Exit, Marker, Seat},
};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::{Deserialize, Serialize};

use crate::{Subreaper, folder, notes::Notes, outside::OUTSIDE};

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Order {
    pub directory: OsString,
    pub program: String,
    pub args: Vec<String>,
    pub env: Environment,
    /// The soft limit on open files. Ours or the server's may have been raised.
    pub open_files: Option<u64>,
}

impl Order {
    pub(crate) fn new(
        seat: &Seat,
        directory: &Path,
        argv: &[String],
        env: &Environment,
        subreaper: Option<&Subreaper>,
    ) -> Result<Self> {
        let invalid = |message, hint| Error::new(ErrorCode::InvalidInput, message).hint(hint);
        let Some((program, args)) = argv.split_first() else {
            return Err(invalid("the command is empty".to_owned(), "name a program to run"));
        };
        if argv.iter().any(|word| word.contains('\0')) {
            return Err(invalid("the command holds a NUL byte".to_owned(), "remove that byte"));
        }
        let unfit = |(name, value): &(&str, &str)| {
            name.is_empty() || name.contains(['=', '\0']) || value.contains('\0')
        };
        if let Some((name, _)) = env.iter().find(unfit) {
            let hint = "give it a name with no `=`, and remove any NUL byte";
            return Err(invalid(format!("the variable {name:?} cannot be set"), hint));
        }
        fs::read_dir(directory).map_err(|error| Error::io("start in", directory, &error))?;

        let mut env = env.clone();
        // With TMUX set, an agent's own `tmux kill-server` would reach ours.
        for name in ["TMUX", "TMUX_PANE", OUTSIDE] {
            env.remove(name);
        }
        env.set(Marker::VARIABLE, seat.marker.as_str());
        Ok(Self {
            directory: std::path::absolute(directory).unwrap_or(directory.to_owned()).into(),
            program: program.clone(),
            args: args.to_vec(),
            env,
            open_files: subreaper.map_or(getrlimit(Resource::Nofile).current, |s| s.open_files),
        })
    }

    /// Leaves the order for a subreaper.
    pub(crate) fn place(&self, notes: &Notes) -> Result<()> {
        let json = serde_json::to_vec(self).map_err(io::Error::from);
        place(notes, &json.map_err(|error| Error::io("write", &notes.order(), &error))?)
    }

    pub(crate) fn command(&self) -> Command {
        let mut command = Command::new(&self.program);
        command.args(&self.args).current_dir(&self.directory).env_clear().envs(self.env.iter());
        command
    }
}

/// Writes an order that only the user can read, and that nobody can read in part.
pub(crate) fn place(notes: &Notes, content: &[u8]) -> Result<()> {
    notes.0.parent().map_or(Ok(()), folder::make_private)?;
    let draft = notes.file("draft");
    let file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&draft);
    file.and_then(|mut file| file.write_all(content))
        .and_then(|()| fs::rename(&draft, notes.order()))
        .map_err(|error| Error::io("write", &draft, &error))
}

/// Sets this process's soft limit on open files, as far as the hard limit allows.
pub(crate) fn limit_open_files(soft: Option<u64>) {
    let maximum = getrlimit(Resource::Nofile).maximum;
    let current = soft.into_iter().chain(maximum).min();
    // If the system refuses, the present limit serves.
    setrlimit(Resource::Nofile, Rlimit { current, maximum }).ok();
}

pub(crate) fn exit_of(status: ExitStatus) -> Exit {
    status.signal().map_or_else(|| Exit::Code(status.code().unwrap_or(-1)), Exit::Signal)
}
