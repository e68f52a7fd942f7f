//! A cap on a port's connections, since each takes locked memory.

use std::collections::VecDeque;
use std::net::{Shutdown, SocketAddr};
use std::os::fd::{AsFd, OwnedFd};

use axum::serve::{Listener, ListenerExt};
use tokio::net::TcpListener;

const MOST_CONNECTIONS: usize = 32;

/// Drops the oldest connection, rather than refuse the newest, so that the kubelet's probes get through.
pub fn capped(listener: TcpListener) -> impl Listener<Addr = SocketAddr> {
    let mut recent: VecDeque<OwnedFd> = VecDeque::new();
    listener.tap_io(move |socket| {
        recent.extend(socket.as_fd().try_clone_to_owned());
        if let Some(oldest) = (recent.len() > MOST_CONNECTIONS).then(|| recent.pop_front()).flatten() {
            let _ = std::net::TcpStream::from(oldest).shutdown(Shutdown::Both);
        }
    })
}
