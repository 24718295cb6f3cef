//! The server's side of as much of SOCKS5 (RFC 1928) as Chromium speaks: no login, and CONNECT by name.

use std::io;

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::Destination;

const VERSION: u8 = 5;
const NO_LOGIN: u8 = 0;
const CONNECT: u8 = 1;
const BY_IPV4: u8 = 1;
const BY_NAME: u8 = 3;
const HOST_UNREACHABLE: u8 = 4;

pub(super) async fn read_request(browser: &mut TcpStream) -> io::Result<Destination> {
    let [VERSION, 1, NO_LOGIN] = read(browser).await? else { return Err(io::ErrorKind::InvalidData.into()) };
    browser.write_all(&[VERSION, NO_LOGIN]).await?;
    let [VERSION, CONNECT, _, BY_NAME, length] = read(browser).await? else {
        return Err(io::ErrorKind::InvalidData.into());
    };
    let mut name = vec![0; length.into()];
    browser.read_exact(&mut name).await?;
    let name = String::from_utf8_lossy(&name);
    // Addresses come as names too, those of IPv6 without their brackets.
    let host = if name.contains(':') { format!("[{name}]") } else { name.into_owned() };
    Ok(Destination { host, port: browser.read_u16().await? })
}

pub(super) async fn reply(browser: &mut TcpStream, connected: bool) -> io::Result<()> {
    let status = if connected { 0 } else { HOST_UNREACHABLE };
    browser.write_all(&[VERSION, status, 0, BY_IPV4, 0, 0, 0, 0, 0, 0]).await
}

async fn read<const N: usize>(browser: &mut TcpStream) -> io::Result<[u8; N]> {
    let mut bytes = [0; N];
    browser.read_exact(&mut bytes).await?;
    Ok(bytes)
}

/// Chromium cannot log in to a SOCKS server, yet the machine's other users must not get the use of a
/// proxy's credentials. Linux tells who owns the other end of a loopback connection.
#[cfg(target_os = "linux")]
pub(super) async fn is_from_this_user(peer: &TcpStream) -> io::Result<bool> {
    let loopback = u32::from_ne_bytes([127, 0, 0, 1]);
    let [theirs, ours] =
        [peer.peer_addr()?, peer.local_addr()?].map(|end| format!("{loopback:08X}:{:04X}", end.port()));
    let user = rustix::process::geteuid().as_raw().to_string();
    let sockets = tokio::fs::read_to_string("/proc/net/tcp").await?;
    Ok(peer.peer_addr()?.ip() == std::net::Ipv4Addr::LOCALHOST
        && sockets.lines().any(|line| {
            let columns: Vec<_> = line.split_whitespace().collect();
            matches!(columns[..], [_, from, to, "01", _, _, _, owner, ..] if from == theirs && to == ours && owner == user)
        }))
}

#[cfg(not(target_os = "linux"))]
pub(super) async fn is_from_this_user(_: &TcpStream) -> io::Result<bool> {
    Ok(true)
}
