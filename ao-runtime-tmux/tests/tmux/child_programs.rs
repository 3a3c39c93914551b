//! What the test program does when a test starts it again as a child process.

use std::{
    env,
    os::unix::process::CommandExt,
    path::Path,
    process::{Command, ExitCode, Stdio},
};

use ao_core::{
    Environment,
    ports::{Runtime, TmuxAddress},
};
use ao_runtime_tmux::{Subreaper, Tmux, start_outside};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::fixture;

pub(crate) fn run(subreaper: &Subreaper) -> Option<ExitCode> {
    let args: Vec<String> = env::args().skip(1).collect();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        // `setsid`, which macOS does not have.
        ["as-setsid", program, ref args @ ..] => {
            rustix::process::setsid().unwrap();
            panic!("{}", Command::new(program).args(args).exec());
        }
        ["as-cli", script] => {
            let env: Environment = env::vars().collect();
            drop(start_outside("/bin/sh", ["-c", script], &env, Stdio::null()).unwrap());
        }
        ["as-attach", socket, session] => {
            let mut address = TmuxAddress::default();
            (address.socket, address.session) = (socket.into(), session.to_owned());
            panic!("{}", Tmux::attach_command(&address, env::var_os("TMUX").as_deref()).exec());
        }
        // A daemon with a raised limit, whose program is deleted before it launches anything.
        ["as-daemon", home, scratch, name, script] => {
            let maximum = getrlimit(Resource::Nofile).maximum;
            setrlimit(Resource::Nofile, Rlimit { current: Some(900), maximum }).unwrap();
            let seat = fixture::seat(name, Path::new(scratch));
            let launch = fixture::launch_in(Path::new(scratch), &seat, script);
            if let Some(copy) = env::var_os("DELETE") {
                std::fs::remove_file(copy).unwrap();
            }
            let tmux = Tmux::new(home).subreaper(subreaper.clone());
            fixture::block_on(tmux.launch(&seat, &launch)).unwrap();
        }
        _ => return None,
    }
    Some(ExitCode::SUCCESS)
}
