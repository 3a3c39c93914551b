//! Starts, stops and replaces the daemon.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::net::TcpListener;
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::path::Path;
use std::time::{Duration, Instant};
use std::{fs, thread};

use ao_core::{Error, ErrorCode, Result};
use ao_runtime_tmux::start_outside;

use super::handle::Client;
use super::http;
use crate::api::ShuttingDown;
use crate::system::{environment, port_handover};

/// How long a daemon may take to come or go, when it is not this command's own child.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Growing pauses, for polling.
#[derive(Debug)]
pub(crate) struct Backoff {
    next: Duration,
    longest: Duration,
}

impl Backoff {
    pub(crate) fn up_to(longest: Duration) -> Self {
        Self { next: longest / 32, longest }
    }

    pub(crate) fn pause(&mut self) {
        thread::sleep(self.next);
        self.next = self.longest.min(self.next * 2);
    }
}

impl Client {
    /// Starts a daemon unless one is running, and says whether it did.
    pub(crate) fn start_daemon(&self) -> Result<bool> {
        if self.paths.is_bridged() || http::is_served(&self.paths) {
            return Ok(false);
        }
        self.start_locked(&self.lock_start()?, None)
    }

    /// Shuts the daemon down, and returns once it has gone. Agents keep running.
    pub(crate) fn stop_daemon(&self, reason: &str) -> Result<ShuttingDown> {
        // An order to a frozen daemon would wait for ever, and be carried out whenever it woke.
        self.identity()?;
        let going = self.shut_down(reason)?;
        self.wait_for_daemon(|pid| pid != going.pid)?;
        Ok(going)
    }

    /// Replaces the daemon, of whatever release, with this program. Says whether there was one.
    pub(crate) fn restart_daemon(&self) -> Result<bool> {
        // Held throughout, so that no command of the old release starts a daemon in between.
        let lock = self.lock_start()?;
        let was_running = self.wait_for_daemon(|_| http::is_served(&self.paths))?;
        let port = if was_running { self.stop_daemon_and_keep_port()? } else { None };
        self.start_locked(&lock, port)?;
        Ok(was_running)
    }

    fn stop_daemon_and_keep_port(&self) -> Result<Option<TcpListener>> {
        let path = self.paths.handover_socket();
        fs::remove_file(&path).ok();
        // If this fails, as it may on a full disk, the next daemon opens a new port.
        let inbox = UnixDatagram::bind(&path);
        let stopped = self.stop_daemon("ao restart");
        fs::remove_file(&path).ok();
        stopped.map(|_| inbox.ok().and_then(port_handover::receive))
    }

    /// Repeats `call`, which must be safe to repeat, each time that the daemon goes away under it.
    /// One that crashed is started again. One that was shut down is waited for, until `deadline`.
    pub(crate) fn across_restarts<T>(
        &self,
        deadline: Option<Instant>,
        mut call: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let mut backoff = Backoff::up_to(Duration::from_millis(500));
        loop {
            match call() {
                Err(error) if error.code == ErrorCode::Unavailable => {
                    if deadline.is_some_and(|deadline| deadline <= Instant::now()) {
                        let message = format!("time is up, and {error}");
                        let error = Error::new(ErrorCode::TimedOut, message);
                        return Err(error.hint("run `ao status`"));
                    }
                    if !self.paths.home.exists() {
                        return Err(error);
                    }
                    backoff.pause();
                    // In this order: a daemon that shuts down removes its socket, and then exits.
                    if self.paths.daemon_pid().is_none() && self.paths.socket.exists() {
                        self.start_daemon()?;
                    }
                }
                answered => return answered,
            }
        }
    }

    /// Takes the lock that lets only one command at a time start a daemon.
    fn lock_start(&self) -> Result<File> {
        let lock = self.paths.open("starting")?;
        lock.lock().map_err(|error| Error::io("lock", &self.paths.file("starting"), &error))?;
        Ok(lock)
    }

    fn start_locked(&self, _lock: &File, port: Option<TcpListener>) -> Result<bool> {
        self.paths.check_socket_folder()?;
        if self.wait_for_daemon(|_| http::is_served(&self.paths))? {
            return Ok(false);
        }
        self.launch(port).map(|()| true)
    }

    /// Waits until a daemon is there whose pid `is_wanted`. Returns false if there is no daemon.
    fn wait_for_daemon(&self, is_wanted: impl Fn(u32) -> bool) -> Result<bool> {
        let began = Instant::now();
        let mut backoff = Backoff::up_to(Duration::from_millis(32));
        while let Some(pid) = self.paths.daemon_pid() {
            if is_wanted(pid) {
                return Ok(true);
            }
            if began.elapsed() > TIMEOUT {
                let message = format!("the daemon (pid {pid}) neither answers nor exits");
                return Err(Error::new(ErrorCode::Unavailable, message)
                    .hint(format!("end it with `kill -9 {pid}`; the agents keep running")));
            }
            backoff.pause();
        }
        Ok(false)
    }

    fn launch(&self, port: Option<TcpListener>) -> Result<()> {
        let failed = |error| Error::io("start", Path::new("the daemon"), &error);
        let program = std::env::current_exe().map_err(failed)?;
        let mut environment = environment::for_daemon(&self.paths.settings_or_default());
        let Some(home) = self.paths.home.to_str() else {
            return Err(Error::new(ErrorCode::InvalidInput, "the data folder's path is not UTF-8")
                .hint("set AO_HOME to another path"));
        };
        environment.set("AO_HOME", home);
        let (reports, reporter) = UnixStream::pair().map_err(failed)?;
        if let Some(port) = port {
            port_handover::send(&reports, &port).map_err(failed)?;
        }
        let reporter = OwnedFd::from(reporter);
        let mut daemon = start_outside(program, ["daemon", "--detached"], &environment, reporter)?;

        let mut reports = BufReader::new(reports);
        let mut report = String::new();
        reports.read_line(&mut report).map_err(failed)?;
        if let Ok(start) = serde_json::from_str::<Result<()>>(&report) {
            // A command that lives on, such as `ao top`, must not keep a dead daemon as a zombie.
            thread::spawn(move || daemon.wait());
            return start;
        }
        reports.read_to_string(&mut report).ok();
        let status = daemon.wait().map_err(failed)?;
        Err(Error::new(ErrorCode::Internal, format!("the daemon died as it started ({status})"))
            .detail(report)
            .hint(format!("see {}", self.paths.file("log").display())))
    }
}
