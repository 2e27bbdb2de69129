//! What holding costs in the sidecar: the memory of many streams at once, and the wait after the last byte.

use std::net::SocketAddr;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use jsonheal_benches::documents;
use jsonheal_kit::{Reply, reader};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::Barrier;

use crate::process::Server;
use crate::wire::{self, Connection};
use crate::{DIALECT, Result};

const STREAMS: usize = 5000;
const ROUND_TRIPS: usize = 1000;
const ANSWER_BYTES: usize = 4 << 10;

pub async fn memory() -> Result<()> {
    rlimit::increase_nofile_limit(4 * STREAMS as u64)?;
    for (pace, events_at_once) in [
        ("8 events every 100 ms", 8),
        ("all events at once", usize::MAX),
    ] {
        let sidecar = Server::sidecar_for(Upstream::new(STREAMS, events_at_once).start()?)?;
        let clients = (0..STREAMS).map(|id| tokio::spawn(ask(sidecar.address, id, true)));
        for outcome in try_join_all(clients).await? {
            outcome?;
        }
        let peak = sidecar.peak_megabytes()?;
        println!(
            "{STREAMS} streams held at once, {pace}, each answer right: {peak} MB at the peak"
        );
    }
    Ok(())
}

pub async fn wait() -> Result<()> {
    let upstream = Upstream::new(1, usize::MAX);
    let direct = upstream.start()?;
    let (sidecar, mut waits) = (Server::sidecar_for(direct)?, [Vec::new(), Vec::new()]);
    for id in 0..ROUND_TRIPS {
        for (waits, address) in waits.iter_mut().zip([direct, sidecar.address]) {
            let arrival = ask(address, id, address == sidecar.address).await?;
            waits.push(arrival - *upstream.last_byte.lock().expect("no panic"));
        }
    }
    for (mut waits, way) in waits.into_iter().zip(["direct", "through the sidecar"]) {
        waits.sort();
        println!(
            "After the upstream's last byte, {way}: p50 {:.0?}, p99 {:.0?}",
            waits[ROUND_TRIPS / 2],
            waits[ROUND_TRIPS * 99 / 100]
        );
    }
    Ok(())
}

fn answer(id: usize) -> Value {
    thread_local!(static DATA: Vec<Value> = (0..16).map(|seed| documents::value(seed, ANSWER_BYTES)).collect());
    DATA.with(|data| json!({"id": id, "data": data[id % data.len()]}))
}

/// Checks the response, and says when its first byte came if it is held, or else its last.
async fn ask(address: SocketAddr, id: usize, is_held: bool) -> Result<Instant> {
    let body = json!({"stream": true, "response_format": {"type": "json_object"}}).to_string();
    let request = wire::request(&id.to_string(), "", &body);
    let (mut socket, mut response) = (TcpStream::connect(address).await?, Vec::with_capacity(4096));
    socket.write_all(request.as_bytes()).await?;
    socket.read_buf(&mut response).await?;
    let first = Instant::now();
    socket.read_to_end(&mut response).await?;
    if !is_held {
        return Ok(Instant::now());
    }
    let text = reader::stream(DIALECT, &response)
        .ok_or("an event is not JSON")?
        .texts()
        .concat();
    assert_eq!(
        text.parse::<Value>()?,
        answer(id),
        "{}",
        response[..200].escape_ascii()
    );
    Ok(first)
}

/// It sends no stream's last event until all streams have sent all their others.
struct Upstream {
    events_at_once: usize,
    all_held: Barrier,
    last_byte: Mutex<Instant>,
}

impl Upstream {
    fn new(streams: usize, events_at_once: usize) -> Arc<Self> {
        Arc::new(Self {
            events_at_once,
            all_held: Barrier::new(streams),
            last_byte: Mutex::new(Instant::now()),
        })
    }

    fn start(self: &Arc<Self>) -> Result<SocketAddr> {
        let upstream = self.clone();
        wire::listen(move |connection| upstream.clone().respond(connection))
    }

    async fn respond(self: Arc<Self>, mut connection: Connection) -> Result<()> {
        let id = wire::read_request(&mut connection).await?.parse()?;
        let mut events = Reply::text(&documents::fenced(&answer(id).to_string())).events(DIALECT);
        let last = wire::chunks(&events.split_off(events.len() - 1)) + wire::LAST_CHUNK;
        let pause = if self.events_at_once < events.len() {
            100
        } else {
            5
        };

        let head = wire::STREAM_HEAD.replace("\r\n\r\n", "\r\nconnection: close\r\n\r\n");
        connection.write_all(head.as_bytes()).await?;
        for some in events.chunks(self.events_at_once) {
            connection.write_all(wire::chunks(some).as_bytes()).await?;
            tokio::time::sleep(Duration::from_millis(pause)).await;
        }
        drop(events);
        self.all_held.wait().await;
        *self.last_byte.lock().expect("no panic") = Instant::now();
        Ok(connection.write_all(last.as_bytes()).await?)
    }
}
