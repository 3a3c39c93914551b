//! What the subreaper does with its pane's terminal.

use std::{
    io,
    time::{Duration, Instant},
};

use rustix::{
    event::{PollFd, PollFlags, Timespec, poll},
    stdio::stdin,
    termios::{self, OptionalActions},
};

/// A hung tmux never answers.
const DRAIN_LIMIT: Duration = Duration::from_secs(2);

/// Makes this process's group the one that reads the terminal and gets its Ctrl-C.
pub(super) fn take_foreground() -> io::Result<()> {
    Ok(termios::tcsetpgrp(stdin(), rustix::process::getpgrp())?)
}

/// Whether tmux has closed the terminal. An agent that is reading sees that before SIGHUP is sent,
/// so it can exit before the subreaper gets the signal.
pub(super) fn is_closed() -> bool {
    events(Duration::ZERO).contains(PollFlags::HUP) || !termios::isatty(stdin())
}

/// Waits until tmux has read all output so far, because it drops unread output when a pane's
/// process exits. This sends a status query, which tmux answers only after reading what came before
/// it.
pub(super) fn drain() -> io::Result<()> {
    take_foreground()?;
    let mut modes = termios::tcgetattr(stdin())?;
    modes.make_raw();
    termios::tcsetattr(stdin(), OptionalActions::Now, &modes)?;
    rustix::io::ioctl_fionbio(stdin(), true)?;

    let deadline = Instant::now() + DRAIN_LIMIT;
    let (mut asked, mut last) = (false, [0; 4]);
    while &last != b"\x1b[0n" && Instant::now() < deadline && !is_closed() {
        // The write fails while the agent's output still fills the terminal's buffer.
        asked = asked || rustix::io::write(stdin(), b"\x1b[5n").is_ok();
        let mut byte = [0];
        if rustix::io::read(stdin(), &mut byte) == Ok(1) {
            last = [last[1], last[2], last[3], byte[0]];
        } else {
            events(Duration::from_millis(20));
        }
    }
    Ok(())
}

fn events(within: Duration) -> PollFlags {
    let mut terminal = [PollFd::from_borrowed_fd(stdin(), PollFlags::IN)];
    let polled = poll(&mut terminal, Timespec::try_from(within).ok().as_ref());
    polled.map_or(PollFlags::empty(), |_| terminal[0].revents())
}
