//! `bridge`, which a daemon starts in a sandbox or on a host.

use std::env;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use ao_actors::LocalMachine;
use ao_core::ports::Runtime;
use ao_core::{Environment, Error, ErrorCode, Result};
use ao_hosts::{Kind, SANDBOX_AO_HOME, Visit};
use ao_runtime_tmux::{Subreaper, Tmux};
use ao_workspace_git::Git;
use clap::Args;

use crate::client::attach::not_run;
use crate::format::Outcome;
use crate::server::raise_open_file_limit;
use crate::system::paths::{Paths, make_private, real_path};
use crate::system::{environment, fail_point};

#[derive(Debug, Args)]
pub(crate) struct Bridge {
    /// What this runs in: sandbox, ssh or pod
    kind: Kind,
    /// Its folder, or the name of one in ~/.local/state/ao-bridges
    folder: PathBuf,
    /// Do this for a person, in place of serving a daemon
    #[arg(value_parser = Visit::from_word)]
    visit: Option<Visit>,
    /// It has the environment of a login already
    #[arg(long)]
    logged_in: bool,
}

impl Bridge {
    pub(crate) fn run(self, subreaper: Subreaper) -> Result<Outcome> {
        let program = env::current_exe()
            .map_err(|error| Error::io("find", "the ao program".as_ref(), &error))?;
        // sshd runs a command without the user's profile, which is where an agent's PATH and keys are.
        if self.kind == Kind::Ssh && !self.logged_in {
            let mut again = Command::new(&program);
            again
                .args(env::args_os().skip(1))
                .arg("--logged-in")
                .envs(environment::of_login_shell().iter());
            return Err(not_run(program.as_ref(), &again.exec()));
        }
        let folder =
            env::home_dir().unwrap_or_default().join(".local/state/ao-bridges").join(&self.folder);
        let folder = real_path(&folder).map_err(|error| Error::io("find", &folder, &error))?;
        let tmux = Tmux::new(&folder).subreaper(subreaper);
        if let Some(visit) = self.visit {
            let mut command = command_for(visit, &tmux);
            let error = command.exec();
            return Err(not_run(command.get_program(), &error));
        }

        make_private(&folder)?;
        raise_open_file_limit();
        // The daemon puts these in its own log.
        tracing_subscriber::fmt().with_writer(std::io::stderr).without_time().init();
        fail_point::arm()
            .map_err(|error| Error::new(ErrorCode::InvalidInput, error.to_string()))?;
        let git = Arc::new(Git::new(&folder));
        let machine = Arc::new(LocalMachine::open(&folder, Arc::new(tmux), git.clone(), &program)?);
        let socket = Paths::of_bridge(if self.kind == Kind::Sandbox {
            SANDBOX_AO_HOME.into()
        } else {
            folder.clone()
        })
        .socket;
        let bridge = ao_hosts::Bridge {
            kind: self.kind,
            folder,
            socket,
            machine,
            git,
            env: Environment::inherited(env::vars_os()),
        };
        let mut threads = match self.kind {
            Kind::Ssh => tokio::runtime::Builder::new_multi_thread(),
            Kind::Sandbox | Kind::Pod => tokio::runtime::Builder::new_current_thread(),
        };
        let runtime = threads
            .enable_all()
            .build()
            .map_err(|error| Error::io("start", "the bridge".as_ref(), &error))?;
        let served = runtime.block_on(bridge.serve());
        // Dropping it would wait for a read of standard input.
        runtime.shutdown_background();
        served.and(Ok(Outcome::Done))
    }
}

fn command_for(visit: Visit, tmux: &Tmux) -> Command {
    match visit {
        Visit::Attach(session) => {
            let mut command =
                Tmux::attach_command(&tmux.address(&session).unwrap_or_default(), None);
            // This machine may not know the person's own kind of terminal.
            command.env("TERM", "xterm-256color");
            command
        }
        Visit::Run { directory, argv, env: variables } => {
            let shell = env::var("SHELL").ok().filter(|shell| Path::new(shell).exists());
            let mut command =
                Command::new(argv.first().cloned().or(shell).unwrap_or("sh".to_owned()));
            command
                .args(argv.iter().skip(1))
                .envs(variables.iter())
                .env("PWD", &directory)
                .current_dir(directory);
            command
        }
    }
}
