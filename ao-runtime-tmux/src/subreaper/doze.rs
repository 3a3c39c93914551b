//! Giving back an idle subreaper's memory.
//!
//! The subreaper is the embedder's whole program, and the loader dirties a private copy of all its
//! relocated data: a megabyte or more in each pane, which nothing here needs. So once nothing has
//! happened for a while, the subreaper drops those pages, waits for a signal without touching them,
//! and then starts itself afresh. Children, blocked and pending signals all survive an exec.
#![allow(unsafe_code)]

use std::{
    ffi::{CString, c_char, c_int, c_long, c_void},
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    ptr,
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    process::Pid,
};

use super::{FLAG, SERVED, signals};
use crate::notes::Notes;

/// An agent that leaves many orphans wakes the subreaper often, and should not pay an exec for each.
const IDLE: Timespec = Timespec { tv_sec: 1, tv_nsec: 0 };

const MYSELF: &std::ffi::CStr = c"/proc/self/exe";

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// Returns if a signal is pending soon, or if dozing is not possible. Otherwise it never does.
pub(super) fn when_idle(notes: &Notes, child: Pid) {
    // SAFETY: the set is valid, and nothing else owns the descriptor that is returned.
    let pending = match unsafe { libc::signalfd(-1, &signals::awaited(), libc::SFD_CLOEXEC) } {
        -1 => return,
        // SAFETY: as above.
        descriptor => unsafe { OwnedFd::from_raw_fd(descriptor) },
    };
    if poll(&mut [PollFd::new(&pending, PollFlags::IN)], Some(&IDLE)) != Ok(0) {
        return;
    }
    let Some(pages) = relocated_pages() else { return };
    let child = child.as_raw_pid().to_string();
    let words = [b"ao", FLAG.as_bytes(), notes.0.as_os_str().as_bytes(), child.as_bytes()];
    let Ok(words) = words.into_iter().map(CString::new).collect::<Result<Vec<_>, _>>() else {
        return;
    };
    let argv: Vec<_> = words.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect();
    if rustix::fs::access(MYSELF, rustix::fs::Access::EXEC_OK).is_ok() {
        let mut wake = libc::pollfd { fd: pending.as_raw_fd(), events: libc::POLLIN, revents: 0 };
        // SAFETY: this process has one thread, and every pointer is to a value that outlives it.
        unsafe {
            let syscall = std::hint::black_box(libc::syscall as Syscall);
            doze(syscall, pages.0, pages.1, &mut wake, MYSELF.as_ptr(), argv.as_ptr(), environ)
        }
    }
}

type Syscall = unsafe extern "C" fn(c_long, ...) -> c_long;

/// The dropped pages hold the table through which this program calls any function. So from the
/// first line on, this may call nothing but `syscall`, whose address it already has.
#[inline(never)]
unsafe fn doze(
    syscall: Syscall,
    start: usize,
    length: usize,
    wake: *mut libc::pollfd,
    program: *const c_char,
    argv: *const *const c_char,
    variables: *const *const c_char,
) -> ! {
    // SAFETY: the caller vouches for the pointers; the C library's own pages are left alone.
    unsafe {
        syscall(libc::SYS_madvise, start, length, libc::MADV_DONTNEED as c_long);
        syscall(libc::SYS_ppoll, wake, 1_usize, 0_usize, 0_usize, 0_usize);
        syscall(libc::SYS_execve, program, argv, variables);
        loop {
            syscall(libc::SYS_exit_group, SERVED as c_long);
        }
    }
}

/// The start and length of the whole pages that the loader relocated and then made read-only.
fn relocated_pages() -> Option<(usize, usize)> {
    unsafe extern "C" fn first(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the loader passes a valid description, and `out` is the pair below.
        unsafe {
            let headers = std::slice::from_raw_parts((*info).dlpi_phdr, (*info).dlpi_phnum.into());
            if let Some(data) = headers.iter().find(|header| header.p_type == libc::PT_GNU_RELRO) {
                let start = (*info).dlpi_addr as usize + data.p_vaddr as usize;
                *out.cast() = (start, start + data.p_memsz as usize);
            }
        }
        1
    }
    let mut range = (0_usize, 0_usize);
    // SAFETY: the callback sees only the first object, which is the program, and writes `range`.
    let page = unsafe {
        libc::dl_iterate_phdr(Some(first), (&raw mut range).cast());
        usize::try_from(libc::sysconf(libc::_SC_PAGESIZE)).ok()?
    };
    let (start, end) = (range.0.next_multiple_of(page), range.1 / page * page);
    (start < end).then(|| (start, end - start))
}
