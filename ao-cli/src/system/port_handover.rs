//! Passes the port's listening socket from one process to another.
//!
//! During `ao restart` it goes from the old daemon to the command, and from there to the new
//! daemon. It is never closed, so no other program can listen on the port in between.

use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::TcpListener;
use std::os::fd::AsFd;

use rustix::cmsg_space;
use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer,
    SendAncillaryMessage, SendFlags, recvmsg, sendmsg,
};

/// Sends `listener` over the Unix socket `to`.
pub(crate) fn send(to: impl AsFd, listener: &TcpListener) -> io::Result<()> {
    let descriptors = [listener.as_fd()];
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&descriptors));
    sendmsg(to, &[IoSlice::new(&[0])], &mut control, SendFlags::DONTWAIT)?;
    Ok(())
}

/// The listener that has been sent over the Unix socket `from`, if any has. It does not wait.
pub(crate) fn receive(from: impl AsFd) -> Option<TcpListener> {
    let mut space = [MaybeUninit::uninit(); cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    recvmsg(from, &mut [IoSliceMut::new(&mut [0])], &mut control, RecvFlags::DONTWAIT).ok()?;
    let RecvAncillaryMessage::ScmRights(mut descriptors) = control.drain().next()? else {
        return None;
    };
    // Child processes would inherit the received descriptor, but not its copy.
    descriptors.next()?.try_clone().ok().map(TcpListener::from)
}
