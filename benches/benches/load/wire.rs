//! Just enough HTTP/1 for upstreams and clients that must pace, or break, each write themselves.

use std::net::SocketAddr;

use jsonheal_kit::Event;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::{TcpSocket, TcpStream};

use crate::Result;

pub const STREAM_HEAD: &str =
    "HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n";
pub const LAST_CHUNK: &str = "0\r\n\r\n";

pub type Connection = BufReader<TcpStream>;

/// Starts an upstream on a free port, with a task for each connection.
pub fn listen<F>(converse: impl Fn(Connection) -> F + Send + 'static) -> Result<SocketAddr>
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    let socket = TcpSocket::new_v4()?;
    socket.bind(([127, 0, 0, 1], 0).into())?;
    let listener = socket.listen(8192)?;
    let address = listener.local_addr()?;
    tokio::spawn(async move {
        while let Ok((socket, _)) = listener.accept().await {
            let _ = socket.set_nodelay(true);
            tokio::spawn(converse(BufReader::new(socket)));
        }
    });
    Ok(address)
}

/// Reads the next request, and gives its query.
pub async fn read_request(connection: &mut Connection) -> Result<String> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head).await? == 0 {
            return Err("the connection has closed".into());
        }
    }
    let head = head.to_ascii_lowercase();
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    connection
        .read_exact(&mut vec![0; length.ok_or("no length")?.parse()?])
        .await?;
    let target = head.split(' ').nth(1).unwrap_or_default();
    Ok(target.split_once('?').unwrap_or_default().1.into())
}

/// A request in HTTP/1.0, which gets a response without chunks.
pub fn request(query: &str, headers: &str, body: &str) -> String {
    let length = body.len();
    format!(
        "POST /v1/chat/completions?{query} HTTP/1.0\r\nhost: localhost\r\n{headers}content-length: {length}\r\n\r\n{body}"
    )
}

/// The events, each as a chunk.
pub fn chunks(events: &[Event]) -> String {
    let events = events.iter().map(Event::to_string);
    events
        .map(|event| format!("{:x}\r\n{event}\r\n", event.len()))
        .collect()
}

pub fn whole_stream(events: &[Event]) -> String {
    [STREAM_HEAD, &chunks(events), LAST_CHUNK].concat()
}
