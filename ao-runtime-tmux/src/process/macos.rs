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

use super::{Identity, Status};

fn checked(result: c_int) -> io::Result<c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

fn bsd_info(pid: u32) -> io::Result<Option<libc::proc_bsdinfo>> {
    let Ok(pid) = c_int::try_from(pid) else { return Ok(None) };
    let size = size_of::<libc::proc_bsdinfo>() as c_int;
    // SAFETY: the struct is plain integers, and the call writes at most `size` bytes of it.
    let (written, info) = unsafe {
        let mut info: libc::proc_bsdinfo = mem::zeroed();
        (libc::proc_pidinfo(pid, libc::PROC_PIDTBSDINFO, 0, (&raw mut info).cast(), size), info)
    };
    if written == size {
        return Ok(Some(info));
    }
    // A zombie reads as ESRCH. EPERM is another user's process, which none of ours has become.
    let error = io::Error::last_os_error();
    match error.raw_os_error() {
        Some(libc::ESRCH | libc::EPERM) => Ok(None),
        _ => Err(error),
    }
}

fn text(name: &[c_char]) -> String {
    let bytes: Vec<u8> = name.iter().take_while(|c| **c != 0).map(|c| *c as u8).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

pub(crate) fn status(pid: u32) -> io::Result<Option<Status>> {
    Ok(bsd_info(pid)?.map(|info| Status {
        identity: Identity { pid, start: info.pbi_start_tvsec * 1_000_000 + info.pbi_start_tvusec },
        parent: info.pbi_ppid,
        program: text(if info.pbi_name[0] == 0 { &info.pbi_comm } else { &info.pbi_name }),
        zombie: info.pbi_status == libc::SZOMB,
        stopped: info.pbi_status == libc::SSTOP,
        controls_jobs: false,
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

pub(crate) fn environment(pid: u32) -> io::Result<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid as c_int];
    // A buffer that is too short gets the wrong end of the block, so it has room for ARG_MAX.
    let mut block = vec![0_u8; 1 << 20];
    let mut size = block.len();
    // SAFETY: `name` has 3 entries, and the call writes at most `size` bytes of `block`.
    checked(unsafe {
        libc::sysctl(name.as_mut_ptr(), 3, block.as_mut_ptr().cast(), &mut size, ptr::null_mut(), 0)
    })?;
    // The block is: the count of arguments, the program's path, padding, arguments, variables.
    let (count, strings) = block[..size].split_first_chunk().ok_or(io::ErrorKind::InvalidData)?;
    let variables: Vec<&[u8]> = strings
        .split(|byte| *byte == 0)
        .skip(1)
        .skip_while(|padding| padding.is_empty())
        .skip(u32::from_ne_bytes(*count) as usize)
        .collect();
    Ok(variables.join(&0))
}

pub(crate) fn reads_a_terminal(pid: u32) -> bool {
    const NO_DEVICE: u32 = u32::MAX;
    matches!(bsd_info(pid), Ok(Some(info)) if info.e_tdev != NO_DEVICE)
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
