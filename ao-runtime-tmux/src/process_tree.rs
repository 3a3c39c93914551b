//! Ends a tree of processes (TERM, then KILL), and checks that all of them have exited.

use std::{collections::HashSet, time::Duration};

use ao_core::{Error, ErrorCode, Result, ports::Marker};
use rustix::process::Signal;
use tokio::time::{Instant, timeout};

use crate::{
    probe::Started,
    process::{status::Identity, table::SharedTable},
    state::{
        paths::{self, Paths},
        run_files::RunFiles,
    },
    subreaper::SUPERVISOR_ENDING,
};

/// How long a process may take to exit after KILL.
const KILL_LIMIT: Duration = Duration::from_secs(5);
/// How often to look for processes that were started during the grace period.
const RESCAN_INTERVAL: Duration = Duration::from_millis(250);
/// How long a subreaper that has no descendants left is given to exit by itself.
const PARENT_EXIT_LIMIT: Duration = Duration::from_millis(50);

/// After the tmux server has died, ends the agents that ignored the hangup and have no subreaper to
/// end them. They have no terminal any more, so nobody could use them again.
pub(crate) async fn end_agents_without_terminal(paths: &Paths) -> Result<()> {
    let mut tree = ProcessTree::default();
    for seat in paths::names(&paths.seats())? {
        for files in RunFiles::all(&paths.seats().join(seat)).unwrap_or_default() {
            if let (Some(_), Ok(Some(started))) =
                (files.launch_number(), Started::read(&files, None))
                && (!started.claim.subreaper || started.parent.is_some_and(Identity::is_gone))
            {
                tree.programs.extend(started.program);
            }
        }
    }
    if !tree.programs.is_empty()
        && let Err(error) = tree.end(&SharedTable::default(), None, Duration::from_secs(1)).await
    {
        tracing::warn!(%error, "cannot end an agent that has lost its terminal");
    }
    Ok(())
}

/// The roots from which all of a session's processes descend.
#[derive(Default)]
pub(crate) struct ProcessTree {
    /// The subreapers and shell wrappers. They are ended last, because they hold the orphans.
    parents: Vec<Identity>,
    /// The agents and jobs.
    programs: Vec<Identity>,
    /// The pids of the shell wrappers.
    shells: Vec<u32>,
}

impl ProcessTree {
    pub(crate) fn add(&mut self, started: &Started) {
        if let Some(parent) = started.parent {
            if started.claim.subreaper {
                parent.signal(SUPERVISOR_ENDING);
            } else {
                self.shells.push(parent.pid);
            }
            parent.signal(Signal::CONT);
            self.parents.push(parent);
        }
        self.programs.extend(started.program);
    }

    /// Whether it is something like the wrapper's own `sleep`, which is not counted as the
    /// session's.
    fn is_wrappers_helper(&self, member: Identity) -> bool {
        !self.shells.is_empty()
            && !self.programs.contains(&member)
            && member.status().ok().flatten().is_none_or(|it| self.shells.contains(&it.parent))
    }

    /// Returns how many processes it ended, once the process table shows none left.
    pub(crate) async fn end(
        &self,
        table: &SharedTable,
        marker: Option<&Marker>,
        grace: Duration,
    ) -> Result<usize> {
        let began = Instant::now();
        let mut killing_since = None;
        let mut signalled = HashSet::new();
        let (mut count, mut only_parents_wait) = (0, false);
        loop {
            // A process that was found once stays a root, as it may lose its parent and its marker.
            let roots: Vec<Identity> =
                self.parents.iter().chain(&self.programs).chain(&signalled).copied().collect();
            let table = table.fresh().await.map_err(|error| {
                Error::new(ErrorCode::RuntimeFailed, format!("cannot list processes: {error}"))
                    .hint("try again")
            })?;
            let (parents, members): (Vec<_>, Vec<_>) = table
                .members(&roots, marker)
                .into_iter()
                .partition(|member| self.parents.contains(member));
            if parents.is_empty() && members.is_empty() {
                return Ok(count);
            }
            if killing_since.is_some_and(|since: Instant| since.elapsed() > KILL_LIMIT) {
                return Err(survivors(if members.is_empty() { &parents } else { &members }));
            }

            // They are counted before any is signalled, since one exit may cause others.
            let new: Vec<_> = members.iter().copied().filter(|it| signalled.insert(*it)).collect();
            count += new.iter().filter(|member| !self.is_wrappers_helper(**member)).count();
            new.iter().for_each(|member| member.terminate());
            let overdue = began.elapsed() >= grace;
            if overdue {
                members.iter().for_each(|member| member.signal(Signal::KILL));
                killing_since.get_or_insert_with(Instant::now);
            }
            // A subreaper does not exit by itself if it has adopted a detached process.
            if only_parents_wait && members.is_empty() {
                parents.iter().for_each(|parent| parent.signal(Signal::KILL));
            }
            // Interactive shells get HUP last, as they pass it on to jobs that may be cleaning up.
            let (shells, mut awaited): (Vec<_>, Vec<_>) = members.iter().partition(|member| {
                member.status().ok().flatten().is_some_and(|status| status.is_interactive_shell())
            });
            // What has started a shell, as a sandbox's launcher has, waits for that shell.
            let above: HashSet<_> = shells.iter().flat_map(|it| ancestors(*it, &members)).collect();
            awaited.retain(|member| !above.contains(member));
            if awaited.is_empty() {
                shells.iter().for_each(|shell: &Identity| shell.signal(Signal::HUP));
                awaited = shells;
            }
            let rest =
                if overdue { RESCAN_INTERVAL } else { grace.saturating_sub(began.elapsed()) };
            only_parents_wait =
                timeout(rest.min(RESCAN_INTERVAL), all_exited(&awaited)).await.is_ok()
                    && timeout(PARENT_EXIT_LIMIT, all_exited(&parents)).await.is_err();
        }
    }
}

fn ancestors(process: Identity, among: &[Identity]) -> impl Iterator<Item = Identity> {
    let parent = |child: &Identity| {
        let pid = child.status().ok().flatten()?.parent;
        among.iter().copied().find(|it| it.pid == pid)
    };
    std::iter::successors(parent(&process), parent).take(among.len())
}

/// One at a time, so that a large tree needs no more open files than a small one.
async fn all_exited(processes: &[Identity]) {
    for process in processes {
        process.exited().await;
    }
}

fn survivors(processes: &[Identity]) -> Error {
    let name = |process: &Identity| match process.status() {
        Ok(Some(status)) => format!("{} (pid {})", status.program, process.pid),
        _ => format!("pid {}", process.pid),
    };
    let names: Vec<String> = processes.iter().take(5).map(name).collect();
    Error::new(ErrorCode::RuntimeFailed, format!("cannot end {}", names.join(", ")))
        .hint("it may be another user's, or waiting on a disk; end it yourself, then try again")
}
