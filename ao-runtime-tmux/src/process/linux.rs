//! Processes on Linux: `/proc` and pidfds.

use std::{
    collections::HashMap,
    fs::{self, File},
    io::{self, BufRead, BufReader, Read},
    net::{IpAddr, SocketAddr},
    os::{
        fd::OwnedFd,
        unix::fs::{DirEntryExt, FileTypeExt, MetadataExt},
    },
    path::PathBuf,
    sync::LazyLock,
    time::Duration,
};

use parking_lot::Mutex;
use rustix::{
    process::{Pid, PidfdFlags, Signal},
    time::{ClockId, clock_gettime},
};

use super::status::{Identity, State, Status};

pub(crate) fn status(pid: u32) -> io::Result<Option<Status>> {
    let mut line = [0; 2048];
    match File::open(format!("/proc/{pid}/stat")).and_then(|mut file| file.read(&mut line)) {
        Ok(length) => parse(pid, &String::from_utf8_lossy(&line[..length]))
            .map(Some)
            .ok_or_else(|| io::Error::other(format!("/proc/{pid}/stat has an unknown form"))),
        Err(error) if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::ESRCH)) => Ok(None),
        Err(error) => Err(error),
    }
}

fn parse(pid: u32, line: &str) -> Option<Status> {
    // A program can set its own name, which may hold spaces and brackets.
    let (program, rest) = line.split_once('(')?.1.rsplit_once(") ")?;
    let fields: Vec<&str> = rest.split(' ').collect();
    let [state, parent, _, session, .., threads, _, start] = *fields.first_chunk::<20>()?;
    Some(Status {
        identity: Identity { pid, start: start.parse().ok()? },
        parent: parent.parse().ok()?,
        session_leader: session.parse().unwrap_or(0),
        program: program.to_owned(),
        state: match (state, threads) {
            // A process whose first thread has exited shows as a zombie while the others still run.
            ("Z" | "X", "0" | "1") => State::Zombie,
            ("T", _) => State::Stopped,
            _ => State::Running,
        },
        ignored_signals: fields.get(30).and_then(|mask| mask.parse().ok()).unwrap_or(0),
    })
}

pub(crate) fn age(process: Identity) -> Duration {
    let now = Duration::try_from(clock_gettime(ClockId::Boottime)).unwrap_or_default();
    let ticks = rustix::param::clock_ticks_per_second().max(1);
    now.saturating_sub(Duration::from_millis(process.start * 1000 / ticks))
}

/// Every pid, each with a number that changes when the pid is reused.
pub(crate) fn pids() -> io::Result<Vec<(u32, Option<u64>)>> {
    let mut pids = Vec::new();
    for entry in fs::read_dir("/proc")? {
        let entry = entry?;
        if let Some(pid) = entry.file_name().to_str().and_then(|name| name.parse().ok()) {
            pids.push((pid, Some(entry.ino())));
        }
    }
    Ok(pids)
}

pub(crate) fn environment(pid: u32) -> io::Result<Vec<u8>> {
    let mut block = Vec::with_capacity(8192);
    File::open(format!("/proc/{pid}/environ"))?.read_to_end(&mut block)?;
    Ok(block)
}

pub(crate) fn arguments(pid: u32) -> io::Result<Vec<u8>> {
    fs::read(format!("/proc/{pid}/cmdline"))
}

pub(crate) fn reads_a_terminal(pid: u32) -> bool {
    // Opening the device to ask could block, or make it this process's own terminal. These are the
    // major numbers of consoles and serial lines, of `/dev/tty`, and of pseudo-terminals.
    fs::metadata(format!("/proc/{pid}/fd/0")).is_ok_and(|input| {
        input.file_type().is_char_device()
            && matches!(rustix::fs::major(input.rdev()), 4 | 5 | 136..=143)
    })
}

/// The TCP sockets that listen, each with a process that holds it. Every process's files are searched
/// only for a socket that is new, or that its holder has let go of.
pub(crate) fn listeners() -> Vec<(u32, SocketAddr)> {
    /// By the link that names a socket: its holder, and that process's descriptor.
    type Holders = HashMap<PathBuf, Option<(u32, PathBuf)>>;
    static HOLDERS: LazyLock<Mutex<Holders>> = LazyLock::new(Mutex::default);

    let sockets = listening_sockets(std::process::id());
    let mut holders = HOLDERS.lock();
    holders.retain(|socket, holder| {
        sockets.contains_key(socket)
            && holder.as_ref().is_none_or(|(_, fd)| fs::read_link(fd).is_ok_and(|it| it == *socket))
    });
    if holders.len() < sockets.len() {
        *holders = sockets.keys().map(|socket| (socket.clone(), None)).collect();
        for (pid, _) in pids().unwrap_or_default() {
            for fd in fs::read_dir(format!("/proc/{pid}/fd")).into_iter().flatten().flatten() {
                if let Some(holder) =
                    fs::read_link(fd.path()).ok().and_then(|socket| holders.get_mut(&socket))
                {
                    holder.get_or_insert((pid, fd.path()));
                }
            }
        }
    }
    holders
        .iter()
        .filter_map(|(socket, holder)| Some((holder.as_ref()?.0, sockets[socket])))
        .collect()
}

/// Those in the network namespace of this process, by the link that names each.
pub(crate) fn listening_sockets(pid: u32) -> HashMap<PathBuf, SocketAddr> {
    let tables = ["tcp", "tcp6"]
        .into_iter()
        .filter_map(|name| File::open(format!("/proc/{pid}/net/{name}")).ok());
    // Those that listen come first, and the rest may be many.
    let rows =
        |table| BufReader::new(table).lines().skip(1).map_while(|row| parse_listener(&row.ok()?));
    tables.flat_map(rows).collect()
}

/// A row of proc_net_tcp(5), whose addresses are words in the machine's own byte order.
fn parse_listener(row: &str) -> Option<(PathBuf, SocketAddr)> {
    let fields: Vec<&str> = row.split_whitespace().collect();
    let [_, local, _, "0A", .., inode] = *fields.first_chunk::<10>()? else { return None };
    let (host, port) = local.split_once(':')?;
    let words = (0..host.len())
        .step_by(8)
        .filter_map(|at| u32::from_str_radix(host.get(at..at + 8)?, 16).ok());
    let bytes: Vec<u8> = words.flat_map(u32::to_ne_bytes).collect();
    let host = <[u8; 4]>::try_from(&*bytes)
        .map(IpAddr::from)
        .or(<[u8; 16]>::try_from(&*bytes).map(IpAddr::from))
        .ok()?;
    Some((
        format!("socket:[{inode}]").into(),
        SocketAddr::new(host, u16::from_str_radix(port, 16).ok()?),
    ))
}

pub(crate) fn boot() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().to_owned())
}

/// A descriptor that becomes readable when the process exits.
pub(crate) fn exit_handle(pid: Pid) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(pid, PidfdFlags::empty())?)
}

pub(crate) fn signal(pid: Pid, handle: Option<OwnedFd>, signal: Signal) -> io::Result<()> {
    Ok(match handle {
        Some(handle) => rustix::process::pidfd_send_signal(handle, signal),
        None => rustix::process::kill_process(pid, signal),
    }?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_program_cannot_pass_for_dead_by_its_name() {
        let line = "7 (a) Z 1 (b) S 42 7 7 0 -1 0 0 0 0 0 0 0 0 0 20 0 1 0 9001 0 0";
        let status = parse(7, line).unwrap();
        assert_eq!((status.program.as_str(), status.parent), ("a) Z 1 (b", 42));
        assert_eq!((status.identity.start, status.state), (9001, State::Running));
    }
}
