//! Connections: how many, how slow, and their end at shutdown.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use anyhow::Context;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, watch};
use tokio::time::{sleep, timeout};
use tokio_io_timeout::TimeoutWriter;

use super::args::Args;
use super::config::Config;
use super::proxy::{Proxy, Resources};
use super::signals::{Signal, Signals};
use super::workers::Workers;

/// How long a connection may take to send a request's head. It outlasts the idle time of usual load balancers.
const HEAD_TIME: Duration = Duration::from_secs(75);
/// While others wait, a connection that begins no request for this long gives up its place.
const CROWDED_TIME: Duration = Duration::from_millis(200);
const BACKLOG: u32 = 8192;
/// What a connection may have unread or unsent. It also bounds the head of a request.
const BUFFER: usize = 64 << 10;

/// What the listener tells all connections.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Notice {
    /// A connection is waiting for a place.
    Crowded,
    Stopping,
}

pub async fn serve(config: Config, mut args: Args) -> anyhow::Result<()> {
    let (address, connections) = (config.listen, config.max_connections.get());
    // A reload must ask for a token by the address that is in use.
    args.listen = Some(address);
    raise_file_limit(connections);
    let resources = Arc::new(Resources::new(&config)?);
    let proxy = watch::Sender::new(Arc::new(Proxy::new(config, resources)?));
    let listener = bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let mut signals = Signals::new()?;
    tracing::info!(address = %listener.local_addr()?, "listening");

    let room = Arc::new(Semaphore::new(connections as usize));
    let notices = watch::Sender::new(Notice::Crowded);
    let accepting = tokio::spawn(accept(
        listener,
        Workers::start()?,
        room.clone(),
        proxy.subscribe(),
        notices.clone(),
    ));
    while signals.next().await == Signal::Reload {
        let old = proxy.borrow().clone();
        match reload(&old, &args) {
            Ok(new) => {
                proxy.send_replace(Arc::new(new));
                tracing::info!("the settings are reloaded");
            }
            Err(error) => tracing::error!(error = format!("{error:#}"), "the old settings stay"),
        }
    }

    accepting.abort();
    let _ = accepting.await;
    notices.send_replace(Notice::Stopping);
    tracing::info!(
        connections = notices.receiver_count(),
        "finishing the requests in flight"
    );
    let grace = proxy.borrow().config.shutdown_grace;
    tokio::select! {
        _ = room.acquire_many(connections) => {}
        () = sleep(grace) => tracing::warn!("`shutdown_grace` has passed"),
        () = async { while signals.next().await != Signal::Stop {} } => tracing::warn!("stopping at once"),
    }
    Ok(())
}

fn reload(old: &Proxy, args: &Args) -> anyhow::Result<Proxy> {
    let mut config = Config::load(args)?;
    if config.max_connections != old.config.max_connections
        || config.max_held_bytes != old.config.max_held_bytes
    {
        tracing::warn!("`max_connections` and `max_held_bytes` change only with a restart");
        config.max_connections = old.config.max_connections;
        config.max_held_bytes = old.config.max_held_bytes;
    }
    Proxy::new(config, old.resources.clone())
}

fn raise_file_limit(connections: u32) {
    // Each connection has one more to its upstream.
    let needed = 2 * u64::from(connections) + 64;
    if let Ok(allowed) = rlimit::increase_nofile_limit(needed)
        && allowed < needed
    {
        tracing::warn!(
            allowed,
            needed,
            "the limit on open files is too low for `max_connections`"
        );
    }
}

fn bind(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// One connection beyond the limit waits here, and the others in the backlog.
async fn accept(
    listener: TcpListener,
    mut workers: Workers,
    room: Arc<Semaphore>,
    proxy: watch::Receiver<Arc<Proxy>>,
    notices: watch::Sender<Notice>,
) {
    loop {
        let socket = match listener
            .accept()
            .await
            .and_then(|(socket, _)| socket.into_std())
        {
            Ok(socket) => socket,
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                sleep(Duration::from_millis(50)).await;
                continue;
            }
        };
        let place = loop {
            if let Ok(Ok(place)) = timeout(CROWDED_TIME, room.clone().acquire_owned()).await {
                break place;
            }
            notices.send_replace(Notice::Crowded);
        };
        workers.spawn(converse(socket, place, proxy.clone(), notices.subscribe()));
    }
}

/// Serves one connection. A client that goes away, or stops reading, is no error of ours.
async fn converse(
    socket: std::net::TcpStream,
    _place: OwnedSemaphorePermit,
    proxy: watch::Receiver<Arc<Proxy>>,
    mut notices: watch::Receiver<Notice>,
) {
    let Ok(socket) = TcpStream::from_std(socket) else {
        return;
    };
    let _ = socket.set_nodelay(true);
    let mut socket = TimeoutWriter::new(socket);
    socket.set_timeout(Some(proxy.borrow().config.write_timeout));
    let requests = AtomicUsize::new(0);
    let service = service_fn(|request| {
        requests.fetch_add(1, Relaxed);
        let proxy = proxy.borrow().clone();
        async move { Ok::<_, Infallible>(proxy.respond(request).await) }
    });
    let mut connection = pin!(
        http1::Builder::new()
            .timer(TokioTimer::new())
            .header_read_timeout(HEAD_TIME)
            .max_buf_size(BUFFER)
            .serve_connection(TokioIo::new(Box::pin(socket)), service)
    );
    let mut at_last_notice = None;
    loop {
        tokio::select! {
            biased;
            _ = connection.as_mut() => return,
            notice = notices.changed() => {
                let now = Some(requests.load(Relaxed));
                if notice.is_err() || *notices.borrow() == Notice::Stopping || now == at_last_notice {
                    break;
                }
                at_last_notice = now;
            }
        }
    }
    // An idle connection closes now, and a busy one after its response.
    if requests.load(Relaxed) > 0 {
        connection.as_mut().graceful_shutdown();
        let _ = connection.await;
    }
}
