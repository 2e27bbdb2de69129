//! Connections: how many, how slow, and their end at shutdown.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::config::Config;
use super::proxy::Proxy;

/// How long a connection may take to send a request's head. It outlasts the idle time of usual load balancers.
const HEAD_TIME: Duration = Duration::from_secs(75);
const BACKLOG: u32 = 8192;

pub async fn serve(config: Config) -> anyhow::Result<()> {
    let (address, connections, grace) = (
        config.listen,
        config.max_connections.get(),
        *config.shutdown_grace,
    );
    // Each connection has one more to its upstream.
    let files = 2 * u64::from(connections) + 64;
    if let Some(allowed) = rlimit::increase_nofile_limit(files)
        .ok()
        .filter(|&allowed| allowed < files)
    {
        tracing::warn!(
            allowed,
            needed = files,
            "the limit on open files is too low for `max_connections`"
        );
    }
    let service = TowerToHyperService::new(Arc::new(Proxy::new(config)?).router());
    let listener = bind(address).with_context(|| format!("cannot listen on {address}"))?;
    let mut stop = pin!(stop_signal()?);
    tracing::info!(address = %listener.local_addr()?, "listening");

    let (room, graceful) = (
        Arc::new(Semaphore::new(connections as usize)),
        GracefulShutdown::new(),
    );
    let mut server = http1::Builder::new();
    server
        .timer(TokioTimer::new())
        .header_read_timeout(HEAD_TIME);
    loop {
        let (socket, permit) = tokio::select! {
            accepted = accept(&listener, &room) => accepted,
            () = &mut stop => break,
        };
        let connection =
            graceful.watch(server.serve_connection(TokioIo::new(socket), service.clone()));
        tokio::spawn(async move {
            // A client that goes away is no error of ours.
            let _ = connection.await;
            drop(permit);
        });
    }

    drop(listener);
    tracing::info!(
        connections = graceful.count(),
        "finishing the requests in flight"
    );
    tokio::select! {
        () = graceful.shutdown() => {}
        () = tokio::time::sleep(grace) => tracing::warn!("`shutdown_grace` has passed"),
        () = stop_signal()? => tracing::warn!("stopping at once"),
    }
    Ok(())
}

fn bind(address: std::net::SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }?;
    socket.set_reuseaddr(cfg!(unix))?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Connections beyond the limit wait in the backlog.
async fn accept(
    listener: &TcpListener,
    room: &Arc<Semaphore>,
) -> (TcpStream, OwnedSemaphorePermit) {
    let permit = room
        .clone()
        .acquire_owned()
        .await
        .expect("the semaphore is never closed");
    loop {
        match listener
            .accept()
            .await
            .and_then(|(socket, _)| socket.set_nodelay(true).map(|()| socket))
        {
            Ok(socket) => return (socket, permit),
            Err(error) => {
                tracing::warn!(%error, "a connection could not be accepted");
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
        }
    }
}

#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (
        signal(SignalKind::interrupt())?,
        signal(SignalKind::terminate())?,
    );
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

#[cfg(windows)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    let mut interrupt = tokio::signal::windows::ctrl_c()?;
    Ok(async move { drop(interrupt.recv().await) })
}
