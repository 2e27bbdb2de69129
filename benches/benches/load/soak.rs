//! Ten minutes of large answers, faulty upstreams, rude clients and reloads. It fails if a polite client gets anything
//! but its answer, or if memory or descriptors grow.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::try_join_all;
use jsonheal_benches::documents;
use jsonheal_kit::{Reply, reader};
use serde_json::{Value, json};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpSocket, TcpStream};
use tokio::time::sleep;

use crate::process::Server;
use crate::wire::{self, Connection};
use crate::{DIALECT, Result, SCRATCH};

const MINUTES: u64 = 10;
const CLIENTS: u64 = 48;
const ANSWER_BYTES: usize = 40 << 10;
const MAX_REQUEST_BYTES: usize = 1 << 20;
/// Longer than each of the sidecar's timeouts here.
const STALL: Duration = Duration::from_secs(8);

const KINDS: &[&str] = &["held", "live", "body", "call", "chat"];
/// What the first upstream does. The second always answers.
const FAULTS: &[&str] = &[
    "none", "none", "none", "prose", "status", "garbage", "drop", "stall",
];

#[derive(Clone, Copy)]
enum Manners {
    Polite,
    Leaves,
    StopsReading,
    Trickles,
    SendsTooMuch,
    SendsNothing,
}

/// The one answer, in each form in which the upstreams send it.
struct Responses {
    value: Value,
    text: String,
    call: String,
    body: String,
    prose: String,
}

pub async fn run() -> Result<()> {
    let responses = Arc::new(Responses::new());
    let sidecar = start_sidecar(&responses)?;
    // Its workers open theirs just after it has begun to listen.
    sleep(Duration::from_secs(1)).await;
    let idle_descriptors = sidecar.descriptors()?;
    let end = Instant::now() + Duration::from_mins(MINUTES);
    let client = |seed| tokio::spawn(client(seed, sidecar.address, responses.clone(), end));
    let clients: Vec<_> = (0..CLIENTS).map(client).collect();

    println!("| Minute | Most MB resident | Most descriptors |\n|--:|--:|--:|");
    let mut minutes = Vec::new();
    for minute in 1..=MINUTES {
        let (mut memory, mut descriptors) = (0, 0);
        for _ in 0..12 {
            sleep(Duration::from_secs(5)).await;
            memory = sidecar.resident_megabytes()?.max(memory);
            descriptors = sidecar.descriptors()?.max(descriptors);
            sidecar.reload()?;
        }
        println!("| {minute} | {memory} | {descriptors} |");
        minutes.push([memory, descriptors]);
    }
    let mut requests = 0;
    for count in try_join_all(clients).await? {
        requests += count?;
    }

    let (first, second) = minutes.split_at(minutes.len() / 2);
    for nth in 0..2 {
        let most = |half: &[[usize; 2]]| half.iter().fold(0, |most, minute| minute[nth].max(most));
        assert!(most(second) <= most(first) * 6 / 5, "it grows");
    }
    // The upstreams close their idle connections meanwhile.
    sleep(2 * STALL).await;
    assert_eq!(sidecar.descriptors()?, idle_descriptors);
    assert!(
        metrics(sidecar.address)
            .await?
            .contains("\njsonheal_held_bytes 0\n")
    );
    println!(
        "After {requests} requests, nothing is held, and {idle_descriptors} descriptors are open as at the start"
    );
    Ok(())
}

impl Responses {
    fn new() -> Self {
        let value = documents::value(0, ANSWER_BYTES);
        let reply = Reply::text(&documents::fenced(&value.to_string()));
        let stream = |reply: &Reply| wire::whole_stream(&reply.events(DIALECT));
        let body = reply.body(DIALECT);
        Self {
            text: stream(&reply),
            call: stream(&Reply::calls(&[&value.to_string()])),
            body: format!(
                "HTTP/1.1 200 OK\r\ncontent-length: {}\r\n\r\n{body}",
                body.len()
            ),
            prose: stream(&Reply::text(&"No value here. ".repeat(ANSWER_BYTES / 15))),
            value,
        }
    }
}

fn start_sidecar(responses: &Arc<Responses>) -> Result<Server> {
    let mut settings =
        format!("cooldown = '0s'\nwrite_timeout = '4s'\nmax_request_bytes = {MAX_REQUEST_BYTES}\n");
    for is_faulty in [true, false] {
        let responses = responses.clone();
        let address =
            wire::listen(move |connection| upstream(connection, responses.clone(), is_faulty))?;
        settings += &format!("[[upstream]]\nurl = 'http://{address}/v1'\nidle = '4s'\n");
    }
    let file = format!("{SCRATCH}/soak.toml");
    std::fs::write(&file, settings)?;
    Server::sidecar(&["--config", &file])
}

async fn upstream(
    mut connection: Connection,
    responses: Arc<Responses>,
    is_faulty: bool,
) -> Result<()> {
    loop {
        let query = tokio::time::timeout(STALL, wire::read_request(&mut connection)).await??;
        let (kind, fault) = query.split_once('&').ok_or("no fault")?;
        let good = match kind {
            "body" => &responses.body,
            "call" => &responses.call,
            _ => &responses.text,
        };
        let half = &good.as_bytes()[..good.len() / 2];
        match fault {
            _ if !is_faulty => connection.write_all(good.as_bytes()).await?,
            "prose" => connection.write_all(responses.prose.as_bytes()).await?,
            "status" => {
                connection
                    .write_all(b"HTTP/1.1 500 Error\r\ncontent-length: 2\r\n\r\n{}")
                    .await?
            }
            "garbage" => return Ok(connection.write_all(b"no HTTP at all\r\n\r\n").await?),
            "drop" => return Ok(connection.write_all(half).await?),
            "stall" => {
                connection.write_all(half).await?;
                sleep(STALL).await;
                return Ok(());
            }
            _ => connection.write_all(good.as_bytes()).await?,
        }
    }
}

/// Gives the number of requests that it made.
async fn client(
    seed: u64,
    address: SocketAddr,
    responses: Arc<Responses>,
    end: Instant,
) -> Result<usize> {
    use Manners::*;
    let (mut rng, mut requests) = (fastrand::Rng::with_seed(seed), 0);
    while Instant::now() < end {
        let kind = KINDS[rng.usize(..KINDS.len())];
        // Text that flows cannot fail over once it has begun.
        let flows = matches!(kind, "live" | "chat");
        let faults = FAULTS
            .iter()
            .filter(|&&fault| !flows || matches!(fault, "none" | "status" | "garbage"));
        let fault = rng.choice(Vec::from_iter(faults)).expect("a fault");
        let rude = [Leaves, StopsReading, Trickles, SendsTooMuch, SendsNothing];
        let manners = rude
            .get(rng.usize(..4 * rude.len()))
            .copied()
            .unwrap_or(Polite);
        if let Some(response) = ask(address, kind, fault, manners).await? {
            check(kind, &response, &responses.value);
        }
        requests += 1;
        sleep(Duration::from_millis(rng.u64(..4000))).await;
    }
    Ok(requests)
}

/// Gives the response, if it reads all of it.
async fn ask(
    address: SocketAddr,
    kind: &str,
    fault: &str,
    manners: Manners,
) -> Result<Option<Vec<u8>>> {
    let mut body = json!({"stream": kind != "body"});
    match kind {
        "call" => body["tools"] = json!([{"type": "function", "function": {"name": "lookup"}}]),
        "chat" => {}
        _ => {
            body["response_format"] =
                json!({"type": "json_schema", "json_schema": {"schema": documents::schema()}})
        }
    }
    if kind == "call" {
        body["tool_choice"] = json!("required");
    }
    if matches!(manners, Manners::SendsTooMuch) {
        body["user"] = json!("x".repeat(MAX_REQUEST_BYTES));
    }
    let headers = if kind == "live" {
        "x-jsonheal-release: live\r\n"
    } else {
        ""
    };
    let request = wire::request(&format!("{kind}&{fault}"), headers, &body.to_string());

    // With the usual buffer, the kernel would take most of a response that no one reads.
    let socket = TcpSocket::new_v4()?;
    socket.set_recv_buffer_size(64 << 10)?;
    let (mut socket, mut response) = (socket.connect(address).await?, Vec::new());
    if !matches!(manners, Manners::SendsNothing) {
        socket.write_all(request.as_bytes()).await?;
    }
    match manners {
        Manners::Polite => {
            socket.read_to_end(&mut response).await?;
            return Ok(Some(response));
        }
        Manners::SendsTooMuch => {
            socket.read_to_end(&mut response).await?;
            assert!(response.starts_with(b"HTTP/1.0 413"));
        }
        Manners::Leaves => sleep(Duration::from_millis(5)).await,
        Manners::StopsReading | Manners::SendsNothing => sleep(STALL).await,
        Manners::Trickles => {
            for _ in 0..STALL.as_secs() {
                socket.read_u8().await?;
                sleep(Duration::from_secs(1)).await;
            }
        }
    }
    Ok(None)
}

fn check(kind: &str, response: &[u8], value: &Value) {
    let response = str::from_utf8(response).expect("UTF-8");
    let (head, body) = response.split_once("\r\n\r\n").expect("a head");
    assert!(head.starts_with("HTTP/1.0 200"), "{kind}: {head}");
    let seen = match kind {
        "body" => reader::body(DIALECT, body.as_bytes()),
        _ => reader::stream(DIALECT, body.as_bytes()),
    };
    let seen = seen.expect("a whole response");
    let expected = match kind {
        "chat" => documents::fenced(&value.to_string()),
        _ => value.to_string(),
    };
    assert!(
        seen.texts().concat() + &seen.calls().concat() == expected,
        "{kind}: {head}"
    );
}

async fn metrics(address: SocketAddr) -> Result<String> {
    let (mut socket, mut response) = (TcpStream::connect(address).await?, String::new());
    socket
        .write_all(b"GET /metrics HTTP/1.0\r\nhost: localhost\r\n\r\n")
        .await?;
    socket.read_to_string(&mut response).await?;
    Ok(response)
}
