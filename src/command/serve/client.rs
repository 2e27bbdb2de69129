//! The HTTP client: TLS, the proxies that the environment names, and small buffers.

use std::cell::OnceCell;
use std::error::Error;
use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::PROXY_AUTHORIZATION;
use http::uri::Scheme;
use http::{HeaderMap, HeaderValue, Request, Response, Uri};
use http_body_util::Full;
use hyper::body::Incoming;
use hyper::rt::{Read, ReadBufCursor, Write};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder, MaybeHttpsStream};
use hyper_util::client::legacy;
use hyper_util::client::legacy::connect::proxy::Tunnel;
use hyper_util::client::legacy::connect::{Connected, Connection, HttpConnector};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use rustls::ClientConfig;
use rustls_platform_verifier::ConfigVerifierExt;
use tokio::net::TcpStream;
use tower_service::Service;

use super::decode::{Decoded, decode};

const CONNECT_TIME: Duration = Duration::from_secs(10);
/// After this much silence, TCP probes whether the peer is still there.
const PROBE_TIME: Duration = Duration::from_secs(15);
/// What one stream may have in flight. It also bounds the head of a response, at the size that Node's clients take.
const READ_BUFFER: usize = 16 << 10;
const HTTP2_WINDOW: u32 = 256 << 10;

pub type BoxError = Box<dyn Error + Send + Sync>;
pub type UpstreamBody = Decoded<'static, Incoming>;

type Pool = legacy::Client<Timed, Full<Bytes>>;

thread_local! {
    /// Each worker keeps connections of its own, so that a response never crosses threads.
    static POOL: OnceCell<Pool> = const { OnceCell::new() };
}

/// A process has one.
pub struct Client {
    connector: Timed,
    proxies: Arc<Matcher>,
}

impl Client {
    pub fn new() -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_keepalive(Some(PROBE_TIME));
        tcp.set_connect_timeout(Some(CONNECT_TIME));
        let tls = ClientConfig::with_platform_verifier()?;
        let with_tls = || {
            let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone());
            builder.https_or_http().enable_http1()
        };
        let proxies = Arc::new(Matcher::from_env());
        let dialer = Dialer {
            to_proxy: with_tls().wrap_connector(tcp.clone()),
            tcp,
            proxies: proxies.clone(),
        };
        let connector = Timed(with_tls().enable_http2().wrap_connector(dialer));
        Ok(Self { connector, proxies })
    }

    fn new_pool(&self) -> Pool {
        legacy::Client::builder(TokioExecutor::new())
            .timer(TokioTimer::new())
            .pool_timer(TokioTimer::new())
            .http1_max_buf_size(READ_BUFFER)
            .http2_initial_stream_window_size(HTTP2_WINDOW)
            .build(self.connector.clone())
    }

    /// Sends a request, and gives the response decompressed. It follows no redirect.
    pub fn send(
        &self,
        request: Result<Request<Full<Bytes>>, BoxError>,
    ) -> impl Future<Output = Result<Response<UpstreamBody>, BoxError>> + use<> {
        let sending = request.map(|mut request| {
            // A request inside TLS gives this when it opens its tunnel.
            if request.uri().scheme() == Some(&Scheme::HTTP)
                && let Some(proxy) = self.proxies.intercept(request.uri())
                && let Some(auth) = proxy.basic_auth()
            {
                request
                    .headers_mut()
                    .insert(PROXY_AUTHORIZATION, auth.clone());
            }
            POOL.with(|pool| pool.get_or_init(|| self.new_pool()).request(request))
        });
        async move {
            let (mut head, body) = sending?.await?.into_parts();
            detach(&mut head.headers);
            let body = decode(&mut head.headers, body);
            Ok(Response::from_parts(head, body))
        }
    }
}

/// Copies the values into one small buffer, so that a held response does not keep the connection's large one alive.
fn detach(headers: &mut HeaderMap) {
    let mut copies = Vec::with_capacity(headers.values().map(HeaderValue::len).sum());
    for value in headers.values() {
        copies.extend_from_slice(value.as_bytes());
    }
    let mut copies = Bytes::from(copies);
    for value in headers.values_mut() {
        if let Ok(copy) = HeaderValue::from_maybe_shared(copies.split_to(value.len())) {
            *value = copy;
        }
    }
}

/// Bounds all of connecting: the name, the tunnel and the handshake too.
#[derive(Clone)]
struct Timed(HttpsConnector<Dialer>);

impl Service<Uri> for Timed {
    type Response = MaybeHttpsStream<Link>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.0.poll_ready(cx)
    }

    fn call(&mut self, upstream: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_TIME, self.0.call(upstream));
        Box::pin(async move { connecting.await? })
    }
}

/// Connects to an upstream, to a tunnel to it, or to the proxy that stands in for it.
#[derive(Clone)]
struct Dialer {
    tcp: HttpConnector,
    to_proxy: HttpsConnector<HttpConnector>,
    proxies: Arc<Matcher>,
}

impl Service<Uri> for Dialer {
    type Response = Link;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Link, BoxError>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        self.tcp.poll_ready(cx).map_err(Into::into)
    }

    fn call(&mut self, upstream: Uri) -> Self::Future {
        let mut dialer = self.clone();
        Box::pin(async move {
            let proxy = dialer.proxies.intercept(&upstream);
            let is_proxy = proxy.is_some() && upstream.scheme() == Some(&Scheme::HTTP);
            let stream = match proxy {
                None => MaybeHttpsStream::Http(dialer.tcp.call(upstream).await?),
                Some(proxy) if is_proxy => dialer.to_proxy.call(proxy.uri().clone()).await?,
                Some(proxy) => {
                    let mut tunnel = Tunnel::new(proxy.uri().clone(), dialer.to_proxy);
                    if let Some(auth) = proxy.basic_auth() {
                        tunnel = tunnel.with_auth(auth.clone());
                    }
                    tunnel.call(upstream).await?
                }
            };
            Ok(Link { stream, is_proxy })
        })
    }
}

/// A connection that says whether it ends at a proxy, which needs whole URLs.
struct Link {
    stream: MaybeHttpsStream<TokioIo<TcpStream>>,
    is_proxy: bool,
}

impl Connection for Link {
    fn connected(&self) -> Connected {
        self.stream.connected().proxy(self.is_proxy)
    }
}

impl Read for Link {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        buffer: ReadBufCursor<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(cx, buffer)
    }
}

impl Write for Link {
    fn poll_write(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(cx, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(cx)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(cx)
    }
}
