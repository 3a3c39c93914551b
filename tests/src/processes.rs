//! The processes that a lab has caused, and no others.

use std::{fs, os::unix::ffi::OsStrExt, path::Path, thread, time::Instant};

use rustix::process::{Pid, Signal, kill_process};

use crate::{Lab, PATIENCE};

/// One process, told apart from any later one with its pid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Process {
    /// Its pid.
    pub pid: u32,
    /// Its parent's pid, when it was looked at.
    pub parent: u32,
    /// Its program and arguments, with spaces between them.
    pub command: String,
    start: u64,
    is_zombie: bool,
}

impl Process {
    /// Whoever has this pid now.
    pub fn of(pid: u32) -> Option<Self> {
        let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        let command = fs::read(format!("/proc/{pid}/cmdline")).unwrap_or_default();
        Some(Self {
            pid,
            parent: fields.get(1)?.parse().ok()?,
            command: String::from_utf8_lossy(&command).replace('\0', " ").trim_end().to_owned(),
            start: fields.get(19)?.parse().ok()?,
            is_zombie: matches!(fields[0], "Z" | "X"),
        })
    }

    /// Whether it has yet to exit.
    pub fn is_alive(&self) -> bool {
        Self::of(self.pid).is_some_and(|now| now.start == self.start && !now.is_zombie)
    }

    /// Signals it, if it is still there.
    pub fn signal(&self, signal: Signal) {
        if let Some(pid) = Pid::from_raw(self.pid.cast_signed()).filter(|_| self.is_alive()) {
            kill_process(pid, signal).ok();
        }
    }

    /// `kill -9`, and waits until its last thread has let go of its files.
    pub fn kill(&self) {
        self.signal(Signal::KILL);
        let threads =
            || fs::read_dir(format!("/proc/{}/task", self.pid)).map_or(0, Iterator::count);
        let is_same = || Self::of(self.pid).is_some_and(|now| now.start == self.start);
        crate::eventually("a killed process went", || {
            !self.is_alive() && (threads() <= 1 || !is_same())
        });
    }

    /// The value that a variable had when it started.
    pub fn variable(&self, name: &str) -> Option<String> {
        let all = fs::read(format!("/proc/{}/environ", self.pid)).ok()?;
        let mut entries = all.split(|byte| *byte == 0);
        let value = entries.find_map(|it| it.strip_prefix(name.as_bytes())?.strip_prefix(b"="))?;
        Some(String::from_utf8_lossy(value).into_owned())
    }
}

impl Lab {
    /// All that live with the lab's `HOME`, and their descendants.
    pub fn processes(&self) -> Vec<Process> {
        with_home(&self.path("home"))
    }

    /// Those that have this session's id in their environment.
    pub fn processes_of(&self, session: &str) -> Vec<Process> {
        let is_its =
            |process: &Process| process.variable("AO_SESSION_ID").as_deref() == Some(session);
        self.processes().into_iter().filter(is_its).collect()
    }
}

fn with_home(home: &Path) -> Vec<Process> {
    with_descendants(|process| {
        process.variable("HOME").is_some_and(|its| its.as_bytes() == home.as_os_str().as_bytes())
    })
}

pub(crate) fn with_descendants(is_root: impl Fn(&Process) -> bool) -> Vec<Process> {
    let pids = fs::read_dir("/proc").unwrap().flatten();
    let pids = pids.filter_map(|entry| entry.file_name().to_str()?.parse().ok());
    let living = pids.filter_map(Process::of).filter(|process| !process.is_zombie);
    let (mut ours, mut others): (Vec<_>, Vec<_>) = living.partition(is_root);
    let mut next = 0;
    while let Some(parent) = ours.get(next).map(|process| process.pid) {
        ours.extend(others.extract_if(.., |process| process.parent == parent));
        next += 1;
    }
    ours
}

/// It never panics, since it runs during a panic too.
pub(crate) fn end_all(home: &Path) {
    let began = Instant::now();
    loop {
        // Stopped first, so that none starts another, or is orphaned out of sight.
        with_home(home).iter().for_each(|process| process.signal(Signal::STOP));
        let all = with_home(home);
        if all.is_empty() || began.elapsed() > PATIENCE {
            return;
        }
        all.iter().for_each(|process| process.signal(Signal::KILL));
        thread::yield_now();
    }
}
