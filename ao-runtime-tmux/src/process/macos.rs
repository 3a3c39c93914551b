//! Processes on macOS: libproc, sysctl and kqueue.
#![allow(unsafe_code)]

use std::{
    ffi::{c_char, c_int},
    io, mem,
    os::fd::{AsRawFd, FromRawFd, OwnedFd},
    ptr,
    time::{Duration, UNIX_EPOCH},
};

use rustix::process::{Pid, Signal};

use super::{
    macos_arguments,
    status::{Identity, State, Status},
};

/// The fields of `kinfo_proc` in `<sys/sysctl.h>` that are used. The libc crate lacks that struct.
#[repr(C)]
struct KernelProcess {
    started: libc::timeval,
    _skipped_1: [u8; 20],
    state: u8,
    _skipped_2: [u8; 195],
    ignored_signals: u32,
    _skipped_3: [u8; 7],
    program: [c_char; 17],
    _skipped_4: [u8; 300],
    parent: u32,
    _skipped_5: [u8; 8],
    terminal: u32,
    _skipped_6: [u8; 72],
}

const _: () = assert!(size_of::<KernelProcess>() == 648);

/// `vnode_fdinfo` in `<sys/proc_info.h>`, which the libc crate lacks too.
#[repr(C)]
struct OpenFile {
    _file_info: [u8; 24],
    vnode: libc::vnode_info,
}

const PROC_PIDFDVNODEINFO: c_int = 1;
const NO_DEVICE: u32 = u32::MAX;

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// Returns how many bytes were written. With an empty buffer, it returns how many are needed.
fn sysctl(name: &mut [c_int], buffer: &mut [u8]) -> io::Result<usize> {
    let mut size = buffer.len();
    let out = if size == 0 { ptr::null_mut() } else { buffer.as_mut_ptr().cast() };
    // SAFETY: the call reads `name.len()` entries, and writes at most `size` bytes of the buffer.
    checked(unsafe {
        libc::sysctl(name.as_mut_ptr(), name.len() as u32, out, &mut size, ptr::null_mut(), 0)
    })?;
    Ok(size)
}

fn text(name: &[c_char]) -> String {
    let bytes: Vec<u8> = name.iter().take_while(|c| **c != 0).map(|c| *c as u8).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// This uses sysctl, because `proc_pidinfo` refuses another user's process, such as `sudo`.
fn kernel_process(pid: u32) -> io::Result<Option<KernelProcess>> {
    let Ok(raw @ 1..) = c_int::try_from(pid) else { return Ok(None) };
    let mut bytes = [0; size_of::<KernelProcess>()];
    if sysctl(&mut [libc::CTL_KERN, libc::KERN_PROC, libc::KERN_PROC_PID, raw], &mut bytes)? == 0 {
        return Ok(None);
    }
    // SAFETY: the struct is plain integers, and has the same size as the bytes.
    Ok(Some(unsafe { mem::transmute::<[u8; size_of::<KernelProcess>()], KernelProcess>(bytes) }))
}

pub(crate) fn status(pid: u32) -> io::Result<Option<Status>> {
    let Some(info) = kernel_process(pid)? else { return Ok(None) };
    // SAFETY: the call takes no pointer.
    let leader = unsafe { libc::getsid(pid.cast_signed()) };
    let start = info.started.tv_sec as u64 * 1_000_000 + info.started.tv_usec as u64;
    Ok(Some(Status {
        identity: Identity { pid, start },
        parent: info.parent,
        // `getsid` fails for a zombie.
        session_leader: leader.try_into().unwrap_or(0),
        program: text(&info.program),
        state: match info.state.into() {
            libc::SZOMB => State::Zombie,
            libc::SSTOP => State::Stopped,
            _ => State::Running,
        },
        ignored_signals: info.ignored_signals.into(),
    }))
}

pub(crate) fn age(process: Identity) -> Duration {
    (UNIX_EPOCH + Duration::from_micros(process.start)).elapsed().unwrap_or_default()
}

/// Every pid. Nothing in this list shows that one was reused.
pub(crate) fn pids() -> io::Result<Vec<(u32, Option<u64>)>> {
    let mut pids: Vec<c_int> = vec![0; 4096];
    loop {
        let size = size_of_val(&pids[..]) as c_int;
        // SAFETY: the call writes at most `size` bytes, which is the buffer's length.
        let count = unsafe { libc::proc_listallpids(pids.as_mut_ptr().cast(), size) };
        match usize::try_from(count) {
            Ok(0) | Err(_) => return Err(io::Error::last_os_error()),
            Ok(count) if count >= pids.len() => pids.resize(count * 2, 0),
            Ok(count) => return Ok(pids[..count].iter().map(|pid| (*pid as u32, None)).collect()),
        }
    }
}

fn arguments_and_environment(pid: u32) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    // With a buffer that is too short the kernel returns the wrong end, so ask for the size first.
    let mut block = vec![0; sysctl(&mut name, &mut [])?];
    let size = sysctl(&mut name, &mut block)?;
    let (arguments, environment) =
        macos_arguments::split(&block[..size]).ok_or(io::ErrorKind::InvalidData)?;
    Ok((arguments.to_vec(), environment.to_vec()))
}

pub(crate) fn arguments(pid: u32) -> io::Result<Vec<u8>> {
    Ok(arguments_and_environment(pid)?.0)
}

pub(crate) fn environment(pid: u32) -> io::Result<Vec<u8>> {
    Ok(arguments_and_environment(pid)?.1)
}

/// A script that is run from a terminal keeps that as its controlling terminal, whatever its
/// standard input is. So the two devices are compared.
pub(crate) fn reads_a_terminal(pid: u32) -> bool {
    let terminal = kernel_process(pid).ok().flatten().map(|info| info.terminal);
    terminal.is_some_and(|it| it != NO_DEVICE && input_device(pid) == Some(it.into()))
}

/// The device number of its standard input, if that is a character device.
fn input_device(pid: u32) -> Option<u64> {
    let (pid, size) = (pid.try_into().ok()?, size_of::<OpenFile>() as c_int);
    // SAFETY: the struct is plain integers, and the call writes at most `size` bytes of it.
    let (written, input) = unsafe {
        let mut file: OpenFile = mem::zeroed();
        let written =
            libc::proc_pidfdinfo(pid, 0, PROC_PIDFDVNODEINFO, (&raw mut file).cast(), size);
        (written, file.vnode.vi_stat)
    };
    (written == size && input.vst_mode & libc::S_IFMT == libc::S_IFCHR)
        .then(|| input.vst_rdev.into())
}

/// The TCP sockets that listen, each with a process that holds it, as the system's `lsof` lists them.
pub(crate) fn listeners() -> Vec<(u32, std::net::SocketAddr)> {
    let lsof = std::process::Command::new("/usr/sbin/lsof")
        .args(["-nP", "-iTCP", "-sTCP:LISTEN", "-Fpn"])
        .output();
    let (listed, mut pid) = (lsof.map(|output| output.stdout).unwrap_or_default(), None);
    let read = |line: &str| {
        pid = line.strip_prefix('p').and_then(|it| it.parse().ok()).or(pid);
        pid.zip(line.strip_prefix('n')?.replace('*', "0.0.0.0").parse().ok())
    };
    String::from_utf8_lossy(&listed).lines().filter_map(read).collect()
}

pub(crate) fn boot() -> io::Result<String> {
    let name = c"kern.bootsessionuuid";
    let mut id: [c_char; 64] = [0; 64];
    let mut size = id.len();
    // SAFETY: the name ends in NUL, and the call writes at most `size` bytes of `id`.
    checked(unsafe {
        libc::sysctlbyname(name.as_ptr(), id.as_mut_ptr().cast(), &mut size, ptr::null_mut(), 0)
    })?;
    Ok(text(&id))
}

/// A descriptor that becomes readable when the process exits. No child inherits a kqueue.
pub(crate) fn exit_handle(pid: Pid) -> io::Result<OwnedFd> {
    // SAFETY: the call has no arguments, and nothing else owns the descriptor that it returns.
    let queue = unsafe { OwnedFd::from_raw_fd(checked(libc::kqueue())?) };
    let exit = libc::kevent {
        ident: pid.as_raw_pid() as usize,
        filter: libc::EVFILT_PROC,
        flags: libc::EV_ADD,
        fflags: libc::NOTE_EXIT,
        data: 0,
        udata: ptr::null_mut(),
    };
    // SAFETY: one change is read from `exit`, and no event is asked for.
    checked(unsafe { libc::kevent(queue.as_raw_fd(), &exit, 1, ptr::null_mut(), 0, ptr::null()) })?;
    Ok(queue)
}

pub(crate) fn signal(pid: Pid, _handle: Option<OwnedFd>, signal: Signal) -> io::Result<()> {
    Ok(rustix::process::kill_process(pid, signal)?)
}
