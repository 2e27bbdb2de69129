//! The sidecar under load on loopback, and the commands on files. It reads memory from `/proc`, so it needs Linux.

use std::io::{BufRead, BufReader};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use jsonheal::Dialect;
use jsonheal_benches::{documents, median, size_name, time};
use jsonheal_kit::{Event, Reply, reader};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::sync::Barrier;

const STREAMS: usize = 5000;
const ROUND_TRIPS: usize = 1000;
const ANSWER_BYTES: usize = 4 << 10;
const DIALECT: Dialect = Dialect::OpenAiChat;
const BINARY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../release/jsonheal");

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let build = [
        "build",
        "--release",
        "--package",
        "jsonheal",
        "--features",
        "serve",
    ];
    assert!(Command::new(env!("CARGO")).args(build).status()?.success());
    rlimit::increase_nofile_limit(4 * STREAMS as u64)?;

    for (pace, events_at_once) in [
        ("8 events every 100 ms", 8),
        ("all events at once", usize::MAX),
    ] {
        let upstream = Upstream::start(STREAMS, events_at_once)?;
        let sidecar = Sidecar::start(upstream.address)?;
        let clients = (0..STREAMS).map(|id| tokio::spawn(ask(sidecar.address, id, true)));
        try_join_all(clients)
            .await?
            .into_iter()
            .try_for_each(|outcome| outcome.map(drop))?;
        println!(
            "{STREAMS} streams held at once, {pace}, each answer right: {} MB at the peak",
            sidecar.peak()? >> 20
        );
    }

    let upstream = Upstream::start(1, usize::MAX)?;
    let (sidecar, mut waits) = (Sidecar::start(upstream.address)?, [Vec::new(), Vec::new()]);
    for id in 0..ROUND_TRIPS {
        for (waits, address) in waits.iter_mut().zip([upstream.address, sidecar.address]) {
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
    commands()
}

fn answer(id: usize) -> Value {
    thread_local!(static DATA: Vec<Value> = (0..16).map(|seed| documents::value(seed, ANSWER_BYTES)).collect());
    DATA.with(|data| json!({"id": id, "data": data[id % data.len()]}))
}

/// Checks the response, and says when its first byte came if it is held, or else its last.
async fn ask(address: SocketAddr, id: usize, is_held: bool) -> Result<Instant> {
    let body = json!({"stream": true, "response_format": {"type": "json_object"}}).to_string();
    // HTTP/1.0 gets a response without chunks.
    let head = format!(
        "POST /v1/chat/completions?{id} HTTP/1.0\r\nhost: localhost\r\ncontent-length: {}",
        body.len()
    );
    let (mut socket, mut response) = (TcpStream::connect(address).await?, Vec::with_capacity(4096));
    socket
        .write_all(format!("{head}\r\n\r\n{body}").as_bytes())
        .await?;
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

struct Upstream {
    address: SocketAddr,
    last_byte: Arc<Mutex<Instant>>,
}

impl Upstream {
    /// It sends no stream's last event until `streams` streams have sent all their others.
    fn start(streams: usize, events_at_once: usize) -> Result<Self> {
        let socket = TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let (listener, all_held) = (socket.listen(8192)?, Arc::new(Barrier::new(streams)));
        let upstream = Self {
            address: listener.local_addr()?,
            last_byte: Arc::new(Mutex::new(Instant::now())),
        };
        let last_byte = upstream.last_byte.clone();
        tokio::spawn(async move {
            while let Ok((socket, _)) = listener.accept().await {
                tokio::spawn(Self::respond(
                    socket,
                    events_at_once,
                    all_held.clone(),
                    last_byte.clone(),
                ));
            }
        });
        Ok(upstream)
    }

    async fn respond(
        socket: TcpStream,
        at_once: usize,
        all_held: Arc<Barrier>,
        last_byte: Arc<Mutex<Instant>>,
    ) -> Result<()> {
        socket.set_nodelay(true)?;
        let (mut socket, mut request) = (tokio::io::BufReader::new(socket), Vec::new());
        while !request.ends_with(b"true}") && socket.read_until(b'}', &mut request).await? > 0 {}
        let id = str::from_utf8(&request)?
            .split(['?', ' '])
            .nth(2)
            .ok_or("no id")?
            .parse()?;
        let mut events = Reply::text(&documents::fenced(&answer(id).to_string())).events(DIALECT);
        let chunk = |event: &Event| format!("{:x}\r\n{event}\r\n", event.to_string().len());
        let last = events
            .pop()
            .map(|event| chunk(&event) + "0\r\n\r\n")
            .unwrap_or_default();

        socket
            .write_all(
                b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\nconnection: close\r\n\r\n",
            )
            .await?;
        for some in events.chunks(at_once) {
            socket
                .write_all(String::from_iter(some.iter().map(chunk)).as_bytes())
                .await?;
            tokio::time::sleep(Duration::from_millis(if at_once < events.len() {
                100
            } else {
                5
            }))
            .await;
        }
        drop(events);
        all_held.wait().await;
        *last_byte.lock().expect("no panic") = Instant::now();
        Ok(socket.write_all(last.as_bytes()).await?)
    }
}

struct Sidecar {
    process: Child,
    address: SocketAddr,
}

impl Sidecar {
    fn start(upstream: SocketAddr) -> Result<Self> {
        let arguments = [
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--upstream",
            &format!("http://{upstream}/v1"),
        ];
        let mut process = Command::new(BINARY)
            .args(arguments)
            .env_clear()
            .stderr(Stdio::piped())
            .spawn()?;
        let mut log = BufReader::new(process.stderr.take().ok_or("no log")?)
            .lines()
            .map_while(|line| line.ok());
        let address = log.find_map(|line| {
            line.parse::<Value>().ok()?["address"]
                .as_str()?
                .parse()
                .ok()
        });
        std::thread::spawn(move || log.count());
        Ok(Self {
            process,
            address: address.ok_or("the sidecar did not start")?,
        })
    }

    fn peak(&self) -> Result<usize> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.id()))?;
        let kilobytes = status
            .split("VmHWM:")
            .nth(1)
            .and_then(|rest| rest.split_whitespace().next());
        Ok(kilobytes.ok_or("no peak")?.parse::<usize>()? << 10)
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

fn commands() -> Result<()> {
    let file = concat!(env!("CARGO_TARGET_TMPDIR"), "/input");
    for size in [4 << 10, 64 << 10, 640 << 10] {
        let text = documents::fenced(&documents::value(0, size).to_string());
        let reply = Reply::text(&text);
        for (command, input) in [
            ("text", text),
            ("body", reply.body(DIALECT)),
            ("stream", reply.stream(DIALECT)),
        ] {
            std::fs::write(file, input)?;
            let run = || {
                assert!(
                    Command::new(BINARY)
                        .args([command, file])
                        .stdout(Stdio::null())
                        .status()
                        .is_ok_and(|status| status.success())
                )
            };
            println!(
                "jsonheal {command}, an answer of {}: {:.1?}",
                size_name(size),
                median((0..21).map(|_| time(run)))
            );
        }
    }
    Ok(())
}
