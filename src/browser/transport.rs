//! Carries a connection's messages: over pipes to a browser of our own, else over a websocket.

use futures::{SinkExt, StreamExt};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{self, Message};

use super::connection::Connection;

/// Connects over the two pipes of `--remote-debugging-pipe`, where each message ends with a zero byte.
#[cfg(unix)]
pub(super) fn over_pipes(
    mut commands: tokio::process::ChildStdin,
    answers: tokio::process::ChildStdout,
) -> Connection {
    use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

    let (connection, mut outgoing) = Connection::new();
    let write = async move {
        let mut batch = Vec::new();
        while outgoing.recv_many(&mut batch, 256).await > 0 {
            batch.push(Vec::new());
            if commands.write_all(&batch.join(&0)).await.is_err() {
                break;
            }
            batch.clear();
        }
    };
    let receiver = connection.clone();
    let read = async move {
        let mut messages = BufReader::with_capacity(1 << 16, answers).split(0);
        while let Ok(Some(message)) = messages.next_segment().await {
            receiver.receive(&String::from_utf8_lossy(&message));
        }
    };
    drive(&connection, read, write);
    connection
}

pub(super) async fn over_websocket(url: &str) -> Result<Connection, tungstenite::Error> {
    let unlimited = WebSocketConfig::default().max_message_size(None).max_frame_size(None);
    // With Nagle's algorithm on, each pipelined command would wait for a delayed acknowledgement.
    let (socket, _) = tokio_tungstenite::connect_async_with_config(url, Some(unlimited), true).await?;
    let (mut commands, mut answers) = socket.split();
    let (connection, mut outgoing) = Connection::new();
    let write = async move {
        while let Some(message) = outgoing.recv().await {
            if commands.send(Message::text(&*String::from_utf8_lossy(&message))).await.is_err() {
                break;
            }
        }
    };
    let receiver = connection.clone();
    let read = async move {
        while let Some(Ok(message)) = answers.next().await {
            if let Message::Text(message) = message {
                receiver.receive(&message);
            }
        }
    };
    drive(&connection, read, write);
    Ok(connection)
}

/// Runs both directions until either ends, or the connection is closed.
fn drive(
    connection: &Connection,
    read: impl Future<Output = ()> + Send + 'static,
    write: impl Future<Output = ()> + Send + 'static,
) {
    /// Ends the connection even if a listener panics, so that nobody waits for answers that cannot come.
    struct Ending(Connection);
    impl Drop for Ending {
        fn drop(&mut self) {
            self.0.end();
        }
    }

    let ending = Ending(connection.clone());
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = read => {}
            () = write => {}
            () = ending.0.ended().cancelled() => {}
        }
    });
}
