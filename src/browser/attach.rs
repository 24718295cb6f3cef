//! Connects to a browser that is already running.

use std::time::Duration;

use url::Url;

use super::connection::Connection;
use super::http::{Transport, read_body};
use super::{Error, Options, transport};

const DEADLINE: Duration = Duration::from_secs(10);

pub(super) async fn connect(address: &str) -> Result<Connection, Error> {
    let connecting = async {
        let socket = match parse(address) {
            Some(url) if url.scheme() == "ws" => url,
            Some(url) if url.scheme() == "http" => discover(url).await?,
            _ => return Err("the address must start with http:// or ws://".into()),
        };
        transport::over_websocket(socket.as_str()).await.map_err(|error| error.to_string())
    };
    let connected = tokio::time::timeout(DEADLINE, connecting).await;
    connected.unwrap_or_else(|_| Err("it does not answer".into())).map_err(|reason| failure(address, reason))
}

/// Names only the host and port: the rest of the address may be a token.
pub(super) fn failure(address: &str, reason: String) -> Error {
    let shown = parse(address).map(|url| url[url::Position::BeforeHost..url::Position::AfterPort].to_owned());
    Error::Attach { address: shown.unwrap_or_else(|| "that address".into()), reason }
}

fn parse(address: &str) -> Option<Url> {
    let scheme = if address.contains("://") { "" } else { "http://" };
    Url::parse(&format!("{scheme}{}", address.trim())).ok()
}

/// Asks the browser's debugging server for its websocket.
async fn discover(mut server: Url) -> Result<Url, String> {
    server.set_path("/json/version");
    let client = Transport::new(&Options::default()).map_err(|error| error.to_string())?;
    let answer = async { read_body(client.send("GET", &server, &[], None).await?).await };
    let answer = answer.await.map_err(|hitch| hitch.to_string())?;
    let version: serde_json::Value = serde_json::from_slice(&answer).unwrap_or_default();
    let socket = version["webSocketDebuggerUrl"].as_str().and_then(|socket| Url::parse(socket).ok());
    socket.ok_or_else(|| "what answers there is not a browser's debugging server".into())
}
