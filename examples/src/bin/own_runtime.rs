//! A `Runtime` of one's own: plain child processes, with no tmux. It is put through the conformance
//! suite, and then runs a task. It needs Linux, for `/proc`.
//!
//! ```text
//! cargo run -p ao-examples --bin own_runtime -- DATA_FOLDER REPO sh -c 'echo hello'
//! ```

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    process::Stdio,
    time::{Duration, Instant},
};

use ao_actors::{
    Cause, Environment, Error, ErrorCode, Result, SessionId, Sessions, State, Supervisor, Task,
    ports::{
        Ended, Exit, Extent, Input, Job, JobResult, Launch, Marker, Probe, Runtime, Screen, Seat,
        Typed, async_trait,
    },
    testkit::conformance::{self, RuntimeFixture},
};
use ao_workspace_git::Git;
use rustix::process::{Pid, Signal, kill_process};
use tokio::{io::AsyncWriteExt, net::unix::pipe, process::Command, time::sleep};

/// Polling keeps this short. For hundreds of sessions, wait on a pidfd instead.
const TICK: Duration = Duration::from_millis(20);

/// Agents outlive the supervisor, so all that is known of one is in a folder of notes: the number
/// of its `launch`, a pipe for its `input`, its `output`, and at last its `status`.
#[derive(Debug)]
struct Processes(PathBuf);

impl Processes {
    fn notes(&self, seat: &Seat) -> PathBuf {
        self.0.join(seat.session.as_str())
    }

    fn read(&self, seat: &Seat, note: &str) -> Option<String> {
        Some(String::from_utf8_lossy(&fs::read(self.notes(seat).join(note)).ok()?).into_owned())
    }

    /// An agent inherits a lock on its output, which the kernel frees however it dies.
    fn is_held(&self, seat: &Seat) -> bool {
        File::open(self.notes(seat).join("output")).is_ok_and(|it| it.try_lock_shared().is_err())
    }
}

#[async_trait]
impl Runtime for Processes {
    async fn check(&self) -> Result<String> {
        Ok("plain processes".to_owned())
    }

    async fn launch(&self, seat: &Seat, launch: &Launch) -> Result<()> {
        let notes = self.notes(seat);
        let start = || {
            fs::create_dir_all(&notes)?;
            rustix::fs::mkfifoat(rustix::fs::CWD, notes.join("input"), 0o600.into())?;
            let input = File::options().read(true).write(true).open(notes.join("input"))?;
            let output = File::create(notes.join("output"))?;
            output.lock()?;
            fs::write(notes.join("launch"), launch.number.to_string())?;
            let mut sh = shell(r#""$@"; echo $? > "$0""#, seat, &launch.directory, &launch.env);
            sh.arg(notes.join("status")).args(&launch.argv);
            sh.stdin(input).stdout(output.try_clone()?).stderr(output).spawn()
        };
        start().map(drop).map_err(failed)
    }

    async fn probe(&self, seat: &Seat, launch: u32) -> Probe {
        // The lock first: the status is written before that is freed.
        let is_held = self.is_held(seat);
        match self.read(seat, "status").and_then(|status| status.trim().parse().ok()) {
            _ if self.read(seat, "launch") != Some(launch.to_string()) => Probe::Absent,
            Some(status) => Probe::Dead(Exit::Code(status)),
            None if is_held => Probe::Alive,
            None => Probe::Dead(Exit::Lost("it left no status".to_owned())),
        }
    }

    async fn wait(&self, seat: &Seat, launch: u32) -> Exit {
        loop {
            match self.probe(seat, launch).await {
                Probe::Dead(exit) => return exit,
                Probe::Absent => return Exit::Lost("its notes have gone".to_owned()),
                _ => sleep(TICK).await,
            }
        }
    }

    async fn screen(&self, seat: &Seat, _: Extent) -> Result<Option<Screen>> {
        Ok(self.read(seat, "output").map(|text| {
            let mut screen = Screen::default();
            screen.text = text;
            screen
        }))
    }

    async fn type_in(&self, seat: &Seat, input: &Input) -> Result<Typed> {
        let text = match input {
            Input::Paste(text) => text.clone(),
            Input::Keys(keys) => keys.replace('\r', "\n"),
            Input::Line(text) => format!("{text}\n"),
            _ => return Err(failed(io::ErrorKind::Unsupported.into())),
        };
        let pipe = pipe::OpenOptions::new().open_sender(self.notes(seat).join("input"));
        let (Ok(mut pipe), None) = (pipe, self.read(seat, "status")) else {
            return Ok(Typed::NoAgent);
        };
        let typing = tokio::time::timeout(Duration::from_secs(3), pipe.write_all(text.as_bytes()));
        typing.await.unwrap_or_else(|late| Err(late.into())).map(|()| Typed::Sent).map_err(failed)
    }

    async fn run(&self, seat: &Seat, job: &Job) -> Result<JobResult> {
        let start = || {
            fs::create_dir_all(self.notes(seat))?;
            let log = File::create(self.notes(seat).join("job"))?;
            let mut sh = shell(&job.script, seat, &job.directory, &job.env);
            sh.stdin(Stdio::null()).stdout(log.try_clone()?).stderr(log).spawn()
        };
        let mut child = start().map_err(failed)?;
        let status = tokio::time::timeout(job.time_limit.unwrap_or(Duration::MAX), child.wait());
        let status = status.await.ok().transpose().map_err(failed)?;
        let mut result = JobResult::default();
        result.exit = status.map(|status| match status.code() {
            Some(code) => Exit::Code(code),
            None => Exit::Signal(std::os::unix::process::ExitStatusExt::into_raw(status) & 0x7f),
        });
        result.output = self.read(seat, "job").unwrap_or_default();
        Ok(result)
    }

    async fn end(&self, seat: &Seat, grace: Duration) -> Result<Ended> {
        let (mut ended, began, mut left) = (Ended::default(), Instant::now(), members(seat));
        (ended.processes, ended.terminal) = (left.len(), self.read(seat, "output").is_some());
        left.iter().for_each(|pid| _ = kill_process(*pid, Signal::TERM));
        while !left.is_empty() || self.is_held(seat) {
            if began.elapsed() > grace + Duration::from_secs(5) {
                return Err(failed(io::Error::other("a process survived")));
            }
            sleep(TICK).await;
            left = members(seat);
            if began.elapsed() > grace {
                left.iter().for_each(|pid| _ = kill_process(*pid, Signal::KILL));
            }
        }
        match fs::remove_dir_all(self.notes(seat)) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed(error)),
            _ => Ok(ended),
        }
    }

    async fn owner(&self, pid: u32, seats: &[Seat]) -> Option<SessionId> {
        seats.iter().find(|seat| carries(pid, &seat.marker)).map(|seat| seat.session.clone())
    }

    async fn terminals(&self) -> Result<Vec<String>> {
        let folders = fs::read_dir(&self.0).into_iter().flatten().flatten();
        let launched = folders.filter(|notes| notes.path().join("output").exists());
        Ok(launched.filter_map(|notes| notes.file_name().into_string().ok()).collect())
    }
}

/// The marker makes the shell, and all that it starts, the session's.
fn shell(script: &str, seat: &Seat, directory: &Path, env: &Environment) -> Command {
    let mut sh = Command::new("/bin/sh");
    sh.args(["-c", script]).current_dir(directory).process_group(0);
    sh.env_clear().envs(env.iter()).env(Marker::VARIABLE, seat.marker.as_str());
    sh
}

fn carries(pid: u32, marker: &Marker) -> bool {
    let variable = format!("{}={}", Marker::VARIABLE, marker.as_str());
    let environment = fs::read(format!("/proc/{pid}/environ")).unwrap_or_default();
    environment.split(|byte| *byte == 0).any(|entry| entry == variable.as_bytes())
}

fn members(seat: &Seat) -> Vec<Pid> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    let pids = entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    pids.filter(|pid| carries(*pid, &seat.marker))
        .filter_map(|pid| Pid::from_raw(pid as i32))
        .collect()
}

fn failed(error: io::Error) -> Error {
    Error::new(ErrorCode::RuntimeFailed, error.to_string())
}

/// What the suite needs: a new value over the same notes at each call, and a place to start in.
struct Fixture(PathBuf);

impl RuntimeFixture for Fixture {
    fn runtime(&self) -> impl Runtime {
        Processes(self.0.join("notes"))
    }

    fn directory(&self) -> PathBuf {
        self.0.clone()
    }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [home, repo, command @ ..] = &args[..] else {
        anyhow::bail!("usage: own_runtime DATA_FOLDER REPO COMMAND...")
    };
    anyhow::ensure!(!command.is_empty(), "give the command to run");

    // In a crate of your own, this is a test.
    let scratch = tempfile::tempdir()?;
    conformance::runtime(&Fixture(scratch.path().canonicalize()?)).await;
    println!("the runtime conforms");

    let me = Cause::embedder("own-runtime");
    let ao = Supervisor::builder(home)
        .runtime(Processes(std::path::absolute(home)?.join("processes")))
        .workspace(Git::new(home))
        .environment(Environment::inherited(std::env::vars_os()))
        .start(me.clone())
        .await?;
    let outcome = async {
        let session = ao.spawn_in(repo, Task::command(command), me.clone()).await?;
        session.wait_until(|info| info.state != State::Running).await?;
        session.output().await
    };
    let outcome = outcome.await;
    ao.shutdown(Sessions::Terminate, me).await?.into_result()?;
    print!("{}", outcome?);
    Ok(())
}
