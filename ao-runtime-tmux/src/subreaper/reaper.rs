//! What the subreaper does once its program has started: wait, report the exit, and clean up.

use std::{
    collections::HashSet,
    fs::File,
    io::{self, Write},
    os::unix::process::ExitStatusExt,
    process::ExitStatus,
};

use ao_core::ports::Exit;
use rustix::process::{Pid, Signal, WaitOptions, WaitStatus, kill_process_group, wait};

use super::{
    signals::{self, SUPERVISOR_ENDING},
    tty,
};
use crate::{
    process::{
        status::{Identity, exit_of},
        table::ProcessTable,
    },
    state::{json_link, run_files::RunFiles},
};

/// Seconds between asking processes to end and killing them.
const GRACE: u32 = 2;

const CLOSED: &str = "its terminal closed";

pub(super) struct Reaper {
    files: RunFiles,
    /// Set by HUP or TERM, after which every process here must end.
    lost: Option<&'static str>,
    supervisor_is_ending: bool,
    grace_is_over: bool,
}

impl Reaper {
    pub(super) fn new(files: RunFiles) -> Self {
        Self { files, lost: None, supervisor_is_ending: false, grace_is_over: false }
    }

    fn in_terminal(&self) -> bool {
        self.files.launch_number().is_some()
    }

    /// Reaps orphans until `child` itself exits. Until then, its pid cannot be reused.
    pub(super) fn wait_for_exit(&mut self, child: Pid) -> Exit {
        let status = loop {
            match reap(Some(child)) {
                // After Ctrl-Z, there is no shell in the pane that could continue it.
                Some(status) if status.stopping_signal() == Some(Signal::TSTP.as_raw()) => {
                    kill_process_group(child, Signal::CONT).ok();
                }
                Some(status) if !status.stopped() => break status,
                Some(_) | None => {}
            }
            if let Some(signal) = self.next_signal() {
                kill_process_group(child, signal).ok();
                kill_process_group(child, Signal::CONT).ok();
            }
            if self.grace_is_over {
                rustix::process::kill_process(child, Signal::KILL).ok();
            }
        };
        // A system shutdown signals all processes at once, so TERM may be queued behind SIGCHLD.
        while signals::is_pending() {
            self.next_signal();
        }
        if self.in_terminal() && tty::is_closed() {
            self.lost = Some(CLOSED);
        }
        match self.lost {
            Some(how) => Exit::Lost(how.to_owned()),
            None => exit_of(ExitStatus::from_raw(status.as_raw())),
        }
    }

    /// Records the exit. If that fails, the supervisor counts the program as lost.
    pub(super) fn report(&self, exit: &Exit) {
        if !self.in_terminal() {
            writeln!(io::stdout(), "{}", serde_json::json!(exit)).ok();
            return;
        }
        json_link::write(&self.files.exit(), exit).ok();
        if !self.supervisor_is_ending {
            tty::drain().ok();
            for folder in self.files.stem.ancestors().skip(1).take(2) {
                File::open(folder).and_then(|folder| folder.sync_all()).ok();
            }
        }
    }

    /// Returns when no descendant is left. It ends those of an agent, and lets those of a job run.
    pub(super) fn wait_for_descendants(&mut self) {
        let mut asked = HashSet::new();
        loop {
            reap(None);
            // Only on Linux do orphans become children. Elsewhere they are found by their POSIX
            // session, which works only for as long as this process, its leader, stays.
            if wait(WaitOptions::NOHANG).is_err()
                && (cfg!(target_os = "linux") || descendants().unwrap_or_default().is_empty())
            {
                return;
            }
            if self.lost.is_some() || (self.in_terminal() && !self.supervisor_is_ending) {
                if asked.is_empty() {
                    signals::alarm_in(GRACE);
                }
                match descendants() {
                    // The children that remain are detached.
                    Ok(members) if members.is_empty() && self.grace_is_over => return,
                    Ok(members) if self.grace_is_over => {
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
                self.grace_is_over = true;
                signals::alarm_in(1);
            }
            SUPERVISOR_ENDING => self.supervisor_is_ending = true,
            _ => {}
        }
        None
    }
}

/// Reaps every child that has exited, and returns the latest change in the state of `wanted`.
fn reap(wanted: Option<Pid>) -> Option<WaitStatus> {
    std::iter::from_fn(|| wait(WaitOptions::NOHANG | WaitOptions::UNTRACED).ok().flatten())
        .filter(|(pid, _)| Some(*pid) == wanted)
        .map(|(_, status)| status)
        .last()
}

fn descendants() -> io::Result<Vec<Identity>> {
    Ok(ProcessTable::read(None)?.members(&[Identity::of(std::process::id())?], None))
}
