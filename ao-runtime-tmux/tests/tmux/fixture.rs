//! A runtime in a scratch folder, and ways to look at it from outside.

use std::{
    cell::RefCell,
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Duration,
};

use ao_core::{
    Environment,
    ports::{Ended, Extent, Job, Launch, Marker, Runtime, Seat},
    testkit::eventually_async,
};
use ao_runtime_tmux::{Subreaper, Tmux, process};
use rustix::process::{Pid, Signal};
use tempfile::TempDir;

/// An agent that does nothing, once it has said who it is.
pub(crate) const IDLE: &str = "echo $$ > $NAME; exec sleep 600";
/// The same, but only KILL ends it.
pub(crate) const STUBBORN: &str = "trap '' HUP TERM; echo $$ > $NAME; exec sleep 600";

pub(crate) struct Fixture {
    pub tmux: Tmux,
    pub home: PathBuf,
    pub subreaper: Option<Subreaper>,
    scratch: TempDir,
    seats: RefCell<Vec<Seat>>,
}

impl Fixture {
    pub(crate) fn new(subreaper: Option<Subreaper>) -> Self {
        let scratch = tempfile::tempdir_in("/tmp").unwrap();
        let home = scratch.path().join("home");
        let mut fixture =
            Self { tmux: Tmux::new(&home), home, subreaper, scratch, seats: RefCell::default() };
        fixture.restart();
        fixture
    }

    /// Replaces the runtime with a new one over the same folder, as a new supervisor would.
    pub(crate) fn restart(&mut self) {
        self.tmux = self.subreaper.iter().cloned().fold(Tmux::new(&self.home), Tmux::subreaper);
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.scratch.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn seat(&self, name: &str) -> Seat {
        let seat = seat(name, &self.path(""));
        self.seats.borrow_mut().push(seat.clone());
        seat
    }

    /// A first launch of a shell script in the scratch folder. `$NAME` is the session's name.
    pub(crate) fn script(&self, seat: &Seat, script: &str) -> Launch {
        launch_in(&self.path(""), seat, script)
    }

    pub(crate) async fn start(&self, name: &str, script: &str) -> Seat {
        let seat = self.seat(name);
        self.tmux.launch(&seat, &self.script(&seat, script)).await.unwrap();
        seat
    }

    pub(crate) fn job(&self, script: &str) -> Job {
        let mut job = Job::default();
        (job.script, job.directory, job.env) =
            (script.to_owned(), self.path(""), env(&self.path("")));
        job
    }

    pub(crate) async fn end(&self, seat: &Seat) -> Ended {
        self.tmux.end(seat, Duration::from_millis(200)).await.unwrap()
    }

    pub(crate) async fn history(&self, seat: &Seat) -> String {
        self.tmux.screen(seat, Extent::History).await.unwrap().unwrap().text
    }

    pub(crate) async fn shows(&self, seat: &Seat, text: &str) {
        eventually_async(&format!("the screen showed {text:?}"), async || {
            self.history(seat).await.contains(text)
        })
        .await;
    }

    /// The line that a script writes to this file.
    pub(crate) async fn line(&self, file: &str) -> String {
        let read = || fs::read_to_string(self.path(file)).unwrap_or_default();
        eventually_async(&format!("{file} had a line"), async || read().ends_with('\n')).await;
        read().trim_end().to_owned()
    }

    pub(crate) async fn pid(&self, file: &str) -> u32 {
        self.line(file).await.parse().unwrap()
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.tmux.address(&"any-1".parse().unwrap()).unwrap().socket
    }

    /// Runs tmux on the runtime's server, as a person might.
    pub(crate) fn by_hand(&self, args: &[&str]) -> String {
        output(Command::new("tmux").arg("-NS").arg(self.socket()).args(args))
    }

    pub(crate) fn server(&self) -> u32 {
        self.by_hand(&["display", "-p", "#{pid}"]).parse().unwrap()
    }

    /// Makes a program of a script. A shell writes it, since a file that this process had open
    /// could still be busy in another thread's fork.
    pub(crate) fn program(&self, name: &str, script: &str) -> PathBuf {
        let write = r#"printf '#!/bin/sh\n%s\n' "$1" > "$0"; chmod +x "$0""#;
        output(Command::new("sh").args(["-c", write]).arg(self.path(name)).arg(script));
        self.path(name)
    }

    pub(crate) fn state_file(&self, name: &str) -> PathBuf {
        self.home.join("tmux").join(name)
    }

    /// Changes one field of a state file.
    pub(crate) fn edit_state(&self, name: &str, field: &str, value: impl Into<serde_json::Value>) {
        let text = fs::read_link(self.state_file(name)).unwrap();
        let mut note: serde_json::Value = serde_json::from_str(text.to_str().unwrap()).unwrap();
        *note.pointer_mut(field).unwrap() = value.into();
        fs::remove_file(self.state_file(name)).unwrap();
        std::os::unix::fs::symlink(note.to_string(), self.state_file(name)).unwrap();
    }
}

impl Drop for Fixture {
    fn drop(&mut self) {
        let (tmux, seats) = (self.tmux.clone(), self.seats.take());
        let end = move || {
            block_on(async {
                for seat in &seats {
                    tmux.end(seat, Duration::ZERO).await.ok();
                }
            });
        };
        std::thread::spawn(end).join().ok();
        self.by_hand(&["kill-server"]);
        fs::remove_file(self.socket()).ok();
    }
}

pub(crate) fn seat(name: &str, scratch: &Path) -> Seat {
    Seat::new(name.parse().unwrap(), Marker::new(format!("{}{name}", scratch.display())))
}

pub(crate) fn env(scratch: &Path) -> Environment {
    let path = std::env::var("PATH").unwrap();
    [("PATH", path.as_str()), ("HOME", scratch.to_str().unwrap())].into_iter().collect()
}

pub(crate) fn launch_in(scratch: &Path, seat: &Seat, script: &str) -> Launch {
    let mut launch = Launch::default();
    (launch.number, launch.directory, launch.env) = (1, scratch.to_owned(), env(scratch));
    launch.argv = ["sh", "-c", script].map(str::to_owned).into();
    launch.env.set("NAME", seat.session.as_str());
    launch.env.set("TEST_PROGRAM", std::env::current_exe().unwrap().to_str().unwrap());
    launch
}

pub(crate) fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

pub(crate) fn output(command: &mut Command) -> String {
    let output = command.stdin(Stdio::null()).output().unwrap();
    String::from_utf8_lossy(&output.stdout).trim_end().to_owned()
}

/// The process's state by `ps`, which shares no code with the runtime.
pub(crate) fn state(pid: u32) -> Option<char> {
    output(Command::new("ps").args(["-o", "stat=", "-p", &pid.to_string()])).trim().chars().next()
}

pub(crate) fn lives(pid: u32) -> bool {
    state(pid).is_some_and(|state| state != 'Z')
}

pub(crate) async fn dies(pid: u32) {
    eventually_async("a process had exited", async || !lives(pid)).await;
}

pub(crate) fn parent(pid: u32) -> u32 {
    process::describe(pid).unwrap().parent.unwrap()
}

pub(crate) fn signal(pid: u32, signal: Signal) {
    rustix::process::kill_process(Pid::from_raw(pid as i32).unwrap(), signal).unwrap();
}

/// Sends a signal when dropped, so that a failed test leaves nothing running or stopped.
pub(crate) struct SignalOnDrop(pub u32, pub Signal);

impl Drop for SignalOnDrop {
    fn drop(&mut self) {
        if let Some(pid) = Pid::from_raw(self.0 as i32) {
            rustix::process::kill_process(pid, self.1).ok();
        }
    }
}

/// Stops a process until the result is dropped.
pub(crate) async fn freeze(pid: u32) -> SignalOnDrop {
    signal(pid, Signal::STOP);
    eventually_async("a process had stopped", async || state(pid) == Some('T')).await;
    SignalOnDrop(pid, Signal::CONT)
}
