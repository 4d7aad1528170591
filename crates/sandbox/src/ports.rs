//! Ports in a command's own network that are served from outside it.
//!
//! A helper binds them in the sandbox before the command starts, and passes the sockets out over its standard input. So
//! no process of ours stays in there, and no byte is copied twice.

use std::{
    io::{self, IoSlice, IoSliceMut},
    mem::MaybeUninit,
    net::{SocketAddr, TcpListener},
    os::fd::AsFd,
    path::PathBuf,
};

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
    recvmsg, sendmsg,
};
use tokio::sync::mpsc::UnboundedSender;

/// The helper's first argument. The addresses follow, and it calls [`hand_over`] with them.
pub const COMMAND: &str = "listen-for-the-host";
/// As many as Linux passes in one message.
const MOST: usize = 253;

/// Loopback addresses to listen on, with ports from 1024 up.
#[derive(Debug, Clone)]
pub struct Ports {
    /// The helper, which has to be shown.
    pub program: PathBuf,
    pub addresses: Vec<SocketAddr>,
    /// Gets a listener for each.
    pub listeners: UnboundedSender<tokio::net::TcpListener>,
}

/// The helper's part. An address that cannot be bound, as where there is no IPv6, is left out.
pub fn hand_over(addresses: impl IntoIterator<Item = SocketAddr>) -> io::Result<()> {
    let listeners: Vec<_> = addresses.into_iter().flat_map(TcpListener::bind).take(MOST).collect();
    let sockets: Vec<_> = listeners.iter().map(AsFd::as_fd).collect();
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    control.push(SendAncillaryMessage::ScmRights(&sockets));
    sendmsg(io::stdin(), &[IoSlice::new(b".")], &mut control, SendFlags::empty())?;
    Ok(())
}

impl Ports {
    /// Takes what the helper has sent by now.
    pub(crate) fn receive(&self, socket: impl AsFd) -> io::Result<()> {
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(MOST))];
        let mut control = RecvAncillaryBuffer::new(&mut space);
        // Another task's command may be starting just now, and must not inherit them.
        #[cfg(target_os = "linux")]
        let flags = RecvFlags::DONTWAIT | RecvFlags::CMSG_CLOEXEC;
        #[cfg(not(target_os = "linux"))]
        let flags = RecvFlags::DONTWAIT;
        recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
        for message in control.drain() {
            let RecvAncillaryMessage::ScmRights(sockets) = message else { continue };
            for listener in sockets.map(TcpListener::from) {
                listener.set_nonblocking(true)?;
                // With nobody to take it, the port is closed.
                let _ = self.listeners.send(tokio::net::TcpListener::from_std(listener)?);
            }
        }
        Ok(())
    }
}
