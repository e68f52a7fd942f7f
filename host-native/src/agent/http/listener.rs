//! Who gets a connection to a port, and how many do, since each takes locked memory.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::net::{Shutdown, SocketAddr, SocketAddrV4};
use std::os::fd::{AsFd, OwnedFd};

use axum::serve::{Listener, ListenerExt};
use rustix::process::getuid;
use tokio::net::{TcpListener, TcpStream};

const MOST_CONNECTIONS: usize = 32;

/// Drops the oldest connection, rather than refuse the newest, so that the kubelet's probes get through.
pub fn capped(listener: TcpListener, admits: fn(&TcpStream) -> bool) -> impl Listener<Addr = SocketAddr> {
    let mut recent: VecDeque<OwnedFd> = VecDeque::new();
    listener.tap_io(move |socket| {
        if !admits(socket) {
            return socket.as_fd().try_clone_to_owned().into_iter().for_each(hang_up);
        }
        recent.extend(socket.as_fd().try_clone_to_owned());
        if let Some(oldest) = (recent.len() > MOST_CONNECTIONS).then(|| recent.pop_front()).flatten() {
            hang_up(oldest);
        }
    })
}

fn hang_up(socket: OwnedFd) {
    let _ = std::net::TcpStream::from(socket).shutdown(Shutdown::Both);
}

/// Whether the client of a connection on loopback runs as root or as the agent's own user. A port-forward does.
pub fn is_trusted(socket: &TcpStream) -> bool {
    let (Ok(SocketAddr::V4(client)), Ok(SocketAddr::V4(server))) = (socket.peer_addr(), socket.local_addr())
    else {
        return false;
    };
    let user =
        File::open("/proc/self/net/tcp").ok().and_then(|table| owner(BufReader::new(table), client, server));
    user.is_some_and(|user| [0, getuid().as_raw()].contains(&user))
}

/// The user of the established socket between these addresses, in the kernel's table.
fn owner(table: impl BufRead, from: SocketAddrV4, to: SocketAddrV4) -> Option<u32> {
    let [from, to] =
        [from, to].map(|one| format!("{:08X}:{:04X}", u32::from_ne_bytes(one.ip().octets()), one.port()));
    let sought = format!("{from} {to} 01 ");
    let line = table.lines().map_while(Result::ok).find(|line| line.contains(&sought))?;
    line.split_whitespace().nth(7)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_clients_end_of_a_connection_names_its_user() {
        let table = "0: 0100007F:2608 0100007F:C000 01 0:0 00:0 0 0 0 11\n1: 0100007F:C000 0100007F:2608 01 0:0 00:0 0 1000 0 12";
        let [client, server, other] =
            ["127.0.0.1:49152", "127.0.0.1:9736", "127.0.0.1:49153"].map(|text| text.parse().unwrap());
        assert_eq!([client, other].map(|from| owner(table.as_bytes(), from, server)), [Some(1000), None]);
    }
}
