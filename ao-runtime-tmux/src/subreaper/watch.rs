//! The subreaper's life once its program has started.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Write},
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
};

use ao_core::ports::Exit;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, wait};

use super::{HOLD, signals, tty};
use crate::{
    census::Census,
    notes::{self, Notes},
    order,
    process::Identity,
};

/// Seconds between asking processes to end and killing them.
const GRACE: u32 = 2;

const CLOSED: &str = "its terminal closed";

pub(super) struct Watch {
    notes: Notes,
    /// Why everything here must end, if a hangup or a shutdown has said so.
    lost: Option<&'static str>,
    /// The supervisor is ending these processes itself.
    held: bool,
    /// The grace period is over.
    overdue: bool,
}

impl Watch {
    pub(super) fn new(notes: Notes) -> Self {
        Self { notes, lost: None, held: false, overdue: false }
    }

    fn in_terminal(&self) -> bool {
        self.notes.launch().is_some()
    }

    /// Collects orphans until `child` itself exits. Its pid is safe to signal until then.
    pub(super) fn until_exit(&mut self, child: Pid) -> Exit {
        let status = loop {
            match collect(Some(child)) {
                // There is no shell here to bring it back after Ctrl-Z.
                Some(status) if status.stopping_signal() == Some(Signal::TSTP.as_raw()) => {
                    kill_process_group(child, Signal::CONT).ok();
                }
                Some(status) if !status.stopped() => break status,
                Some(_) | None => {}
            }
            #[cfg(target_os = "linux")]
            if self.in_terminal() && self.lost.is_none() && !self.held {
                super::doze::when_idle(&self.notes, child);
            }
            if let Some(signal) = self.next_signal() {
                kill_process_group(child, signal).ok();
                kill_process_group(child, Signal::CONT).ok();
            }
            if self.overdue {
                rustix::process::kill_process(child, Signal::KILL).ok();
            }
        };
        // A shutdown signals everyone at once, and ours may still be waiting behind SIGCHLD.
        while signals::is_pending() {
            self.next_signal();
        }
        if self.in_terminal() && tty::is_closed() {
            self.lost = Some(CLOSED);
        }
        match self.lost {
            Some(how) => Exit::Lost(how.to_owned()),
            None => order::exit_of(ExitStatus::from_raw(status.as_raw())),
        }
    }

    /// Tells the supervisor. If that fails, it sees this process go and counts the program lost.
    pub(super) fn report(&self, exit: &Exit) {
        if !self.in_terminal() {
            writeln!(io::stdout(), "{}", serde_json::json!(exit)).ok();
            return;
        }
        notes::write(&self.notes.exit(), exit).ok();
        if !self.held {
            tty::drain().ok();
            for folder in self.notes.0.ancestors().skip(1).take(2) {
                File::open(folder).and_then(|folder| folder.sync_all()).ok();
            }
        }
    }

    /// Ends what an agent left, or stays as the parent of what a job left, until nothing remains.
    pub(super) fn until_empty(&mut self) {
        let mut asked = HashSet::new();
        loop {
            collect(None);
            if wait(WaitOptions::NOHANG).is_err() {
                return;
            }
            if self.lost.is_some() || (self.in_terminal() && !self.held) {
                if asked.is_empty() {
                    signals::alarm_in(GRACE);
                }
                match descendants() {
                    // The children that remain were started outside the session.
                    Ok(members) if members.is_empty() && self.overdue => return,
                    Ok(members) if self.overdue => {
                        members.iter().for_each(|member| member.signal(Signal::KILL));
                    }
                    members => {
                        let members = members.unwrap_or_default().into_iter();
                        members.filter(|new| asked.insert(*new)).for_each(Identity::terminate);
                    }
                }
            }
            self.next_signal();
        }
    }

    /// Waits for one signal, and returns it if the program should get it too.
    fn next_signal(&mut self) -> Option<Signal> {
        let signal = signals::next()?;
        match signal {
            Signal::HUP | Signal::TERM if self.lost.is_none() => {
                self.lost = Some(if signal == Signal::HUP { CLOSED } else { "it was shut down" });
                signals::alarm_in(GRACE);
                return Some(signal);
            }
            Signal::ALARM => {
                self.overdue = true;
                signals::alarm_in(1);
            }
            HOLD => self.held = true,
            _ => {}
        }
        None
    }
}

/// Collects every child that has exited, and returns the news of `wanted`.
fn collect(wanted: Option<Pid>) -> Option<WaitStatus> {
    std::iter::from_fn(|| wait(WaitOptions::NOHANG | WaitOptions::UNTRACED).ok().flatten())
        .filter(|(pid, _)| Some(*pid) == wanted)
        .map(|(_, status)| status)
        .last()
}

fn descendants() -> io::Result<Vec<Identity>> {
    Ok(Census::take(None)?.members(&[Identity::of(std::process::id())?], None))
}
