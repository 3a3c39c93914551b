//! Ending a session's processes, and checking that they are gone.

use std::{collections::HashSet, fs, io, path::Path, time::Duration};

use ao_core::{
    Error, ErrorCode, Result,
    ports::{Ended, Marker, Seat},
};
use rustix::process::Signal;
use tokio::time::{Instant, timeout};

use crate::{
    census::SharedCensus,
    folder::{self, Folder},
    notes::Notes,
    probe::Started,
    process::Identity,
    server::Server,
    subreaper::HOLD,
};

/// How long a killed process may take to go.
const KILL_LIMIT: Duration = Duration::from_secs(5);
/// How soon a process that was started during the grace period is asked to end too.
const RECOUNT: Duration = Duration::from_millis(250);
/// How long a subreaper with nothing left under it is given to exit by itself.
const LINGER: Duration = Duration::from_millis(50);

pub(crate) async fn end(
    server: &Server,
    census: &SharedCensus,
    seat: &Seat,
    grace: Duration,
) -> Result<Ended> {
    let folder = server.folder.seat(&seat.session);
    let all = Notes::all(&folder)?;
    let mut tree = Tree::default();
    for notes in &all {
        // First, so that either nothing will start or its claim is there to be read.
        folder::remove(&notes.order())?;
        match Started::read(notes, Some(&seat.marker)) {
            Ok(started) => started.into_iter().for_each(|started| tree.add(&started)),
            // A damaged note must not make a session immortal. The marker still finds its tree.
            Err(error) if is_damage(&error) => {
                tracing::warn!(notes = %notes.0.display(), %error, "cannot read a note");
            }
            Err(error) => return Err(Error::io("read", &notes.0, &error)),
        }
    }
    let mut ended = Ended::default();
    ended.processes = tree.end(census, Some(&seat.marker), grace).await?;

    if let Some(launch) = all.iter().filter_map(Notes::launch).max() {
        match server.remove(&seat.session, launch).await {
            Ok(removed) => ended.terminal = removed,
            Err(error) => {
                server.leave(&seat.session, launch)?;
                ended.terminal_left = Some(error.message);
            }
        }
    }
    clear(&folder)?;
    Ok(ended)
}

/// After the server's death, ends the agents that ignored the hangup and have no subreaper to do
/// it. Nobody could ever reach them again.
pub(crate) async fn end_stranded(folder: &Folder) -> Result<()> {
    let mut tree = Tree::default();
    for seat in folder::names(&folder.seats())? {
        for notes in Notes::all(&folder.seats().join(seat)).unwrap_or_default() {
            if let (Some(_), Ok(Some(started))) = (notes.launch(), Started::read(&notes, None))
                && (!started.claim.subreaper || started.parent.is_some_and(Identity::is_gone))
            {
                tree.programs.extend(started.program);
            }
        }
    }
    if !tree.programs.is_empty()
        && let Err(error) = tree.end(&SharedCensus::default(), None, Duration::from_secs(1)).await
    {
        tracing::warn!(%error, "cannot end an agent that has lost its terminal");
    }
    Ok(())
}

/// The processes from which a session's others descend.
#[derive(Default)]
struct Tree {
    /// The runtime's own. They go last, since they hold the orphans.
    parents: Vec<Identity>,
    programs: Vec<Identity>,
    /// The pids of parents that are shells, whose other children are the runtime's own too.
    shells: Vec<u32>,
}

impl Tree {
    fn add(&mut self, started: &Started) {
        if let Some(parent) = started.parent {
            if started.claim.subreaper {
                parent.signal(HOLD);
            } else {
                self.shells.push(parent.pid);
            }
            parent.signal(Signal::CONT);
            self.parents.push(parent);
        }
        self.programs.extend(started.program);
    }

    fn is_own(&self, member: Identity) -> bool {
        !self.shells.is_empty()
            && !self.programs.contains(&member)
            && member.status().ok().flatten().is_none_or(|it| self.shells.contains(&it.parent))
    }

    /// Returns how many it ended, once a census has found none left.
    async fn end(
        &self,
        census: &SharedCensus,
        marker: Option<&Marker>,
        grace: Duration,
    ) -> Result<usize> {
        let began = Instant::now();
        let mut killing_since = None;
        let mut signalled = HashSet::new();
        let (mut count, mut idle) = (0, false);
        loop {
            // Those found once stay roots: they may since have lost their parent and the marker.
            let roots: Vec<Identity> =
                self.parents.iter().chain(&self.programs).chain(&signalled).copied().collect();
            let census = census.fresh().await.map_err(|error| {
                Error::new(ErrorCode::RuntimeFailed, format!("cannot list processes: {error}"))
                    .hint("try again")
            })?;
            let (parents, members): (Vec<_>, Vec<_>) = census
                .members(&roots, marker)
                .into_iter()
                .partition(|member| self.parents.contains(member));
            if parents.is_empty() && members.is_empty() {
                return Ok(count);
            }
            if killing_since.is_some_and(|since: Instant| since.elapsed() > KILL_LIMIT) {
                return Err(survivors(if members.is_empty() { &parents } else { &members }));
            }

            // Counted before any is signalled, since one's death may be another's.
            let new: Vec<_> = members.iter().copied().filter(|it| signalled.insert(*it)).collect();
            count += new.iter().filter(|member| !self.is_own(**member)).count();
            new.iter().for_each(|member| member.terminate());
            let overdue = began.elapsed() >= grace;
            if overdue {
                members.iter().for_each(|member| member.signal(Signal::KILL));
                killing_since.get_or_insert_with(Instant::now);
            }
            // A parent stays if it has adopted a process that was started outside the session.
            if idle && members.is_empty() {
                parents.iter().for_each(|parent| parent.signal(Signal::KILL));
            }
            // Shells go last, since they pass a hangup on to jobs that may still be cleaning up.
            let (shells, mut awaited): (Vec<_>, Vec<_>) = members.iter().partition(|member| {
                member.status().ok().flatten().is_some_and(|status| status.controls_jobs)
            });
            if awaited.is_empty() {
                shells.iter().for_each(|shell: &Identity| shell.signal(Signal::HUP));
                awaited = shells;
            }
            let rest = if overdue { RECOUNT } else { grace.saturating_sub(began.elapsed()) };
            idle = timeout(rest.min(RECOUNT), all_exited(&awaited)).await.is_ok()
                && timeout(LINGER, all_exited(&parents)).await.is_err();
        }
    }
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

fn is_damage(error: &io::Error) -> bool {
    use io::ErrorKind::{InvalidData, InvalidInput, UnexpectedEof};
    matches!(error.kind(), InvalidData | InvalidInput | UnexpectedEof)
}

fn clear(folder: &Path) -> Result<()> {
    // A subreaper that is just finding its order revoked can put a note in the way, once.
    match fs::remove_dir_all(folder).or_else(|_| fs::remove_dir_all(folder)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(Error::io("remove", folder, &error))
        }
        _ => Ok(()),
    }
}
