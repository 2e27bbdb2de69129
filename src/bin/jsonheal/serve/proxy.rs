//! One request: it is enforced down the chain, or passed through.

use std::collections::HashMap;
use std::future::ready;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{Router, get};
use bytes::Bytes;
use futures::{FutureExt, StreamExt};
use http::StatusCode;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use http_body_util::BodyDataStream;
use jsonheal::{
    Budget, Candidate, Chain, Dialect, Failover, HealStream, KeepAlive, Policy, RequestError,
};

use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::config::Config;
use super::forward::Incoming;
use super::guard;
use super::metrics::Metrics;
use super::refusal::Refusal;
use super::respond::{self, Head};
use super::route::Route;

const CONNECT_TIME: Duration = Duration::from_secs(10);
const UPLOAD_TIME: Duration = Duration::from_secs(120);
/// How long an upstream that is passed through may be silent.
const SILENCE: Duration = Duration::from_secs(3600);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

pub struct Proxy {
    config: Config,
    client: reqwest::Client,
    policy: Policy,
    /// For each dialect, the positions of the upstreams that speak it.
    chains: HashMap<Dialect, Chain<usize>>,
    /// A permit for each byte of the requests in flight.
    request_memory: Semaphore,
    metrics: Arc<Metrics>,
}

type Released = HealStream<BodyDataStream<reqwest::Body>>;

impl Proxy {
    pub fn new(config: Config) -> anyhow::Result<Self> {
        let budget = Budget::new(config.max_held_bytes.get());
        let metrics = Arc::new(Metrics::new(budget.clone()));
        let chain = |&dialect: &Dialect| {
            let upstreams = config
                .upstreams
                .iter()
                .enumerate()
                .filter(|(_, upstream)| upstream.speaks(dialect));
            let candidates = upstreams.map(|(position, upstream)| {
                let candidate =
                    Candidate::new(&upstream.name.0, position).with_deadlines(upstream.deadlines());
                let candidate = upstream
                    .model
                    .iter()
                    .fold(candidate, |candidate, model| candidate.with_model(model));
                if upstream.gets_client_key() {
                    candidate
                } else {
                    candidate.with_own_credential()
                }
            });
            let (chain, metrics) = (
                Chain::new(candidates).with_cooldown(*config.cooldown),
                metrics.clone(),
            );
            (
                dialect,
                chain.with_observer(move |attempt| metrics.record(attempt)),
            )
        };
        let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
        Ok(Self {
            client: client
                .connect_timeout(CONNECT_TIME)
                .read_timeout(SILENCE)
                .build()?,
            policy: Policy::default()
                .with_level(config.level.0)
                .with_budget(budget),
            chains: Dialect::ALL.iter().map(chain).collect(),
            request_memory: Semaphore::new(config.max_held_bytes.get().min(Semaphore::MAX_PERMITS)),
            metrics,
            config,
        })
    }

    pub fn router(self: Arc<Self>) -> Router {
        let handle = |State(proxy): State<Arc<Self>>, request: Request| async move {
            let (head, body) = request.into_parts();
            let route = Route::of(&head);
            let dialect = route.dialect;
            proxy
                .handle(head, route, body)
                .await
                .unwrap_or_else(|refusal| refusal.into_response(dialect))
        };
        Router::new()
            .route("/healthz", get("ok\n"))
            .fallback(handle)
            .with_state(self)
    }

    async fn handle(
        self: Arc<Self>,
        head: Parts,
        route: Route,
        body: Body,
    ) -> Result<Response, Refusal> {
        guard::admit(&head, self.config.token.as_ref())?;
        if head.uri.path() == "/metrics" {
            return Ok(([(CONTENT_TYPE, OPEN_METRICS)], self.metrics.encode()).into_response());
        }
        let nowhere = || {
            Refusal::new(
                StatusCode::NOT_FOUND,
                format!("no upstream speaks {}", route.dialect),
            )
        };
        let first = self
            .config
            .upstreams
            .iter()
            .position(|upstream| route.leads_to(upstream))
            .ok_or_else(nowhere)?;

        let too_slow = |_| {
            Refusal::new(
                StatusCode::REQUEST_TIMEOUT,
                "the request took too long to arrive",
            )
        };
        let body = timeout(UPLOAD_TIME, self.read(body))
            .await
            .map_err(too_slow)??;
        let bad_request =
            |error: RequestError| Refusal::new(StatusCode::BAD_REQUEST, error.to_string());
        let (mut parsed, mut policy) = (None, None);
        if route.generates {
            let target = head
                .uri
                .path_and_query()
                .map_or("", |target| target.as_str());
            let request = jsonheal::Request::parse(route.dialect, target, body.clone())
                .map_err(bad_request)?;
            policy = request.policy(&self.policy).map_err(bad_request)?;
            parsed = Some(request);
        }
        let request = Incoming {
            head,
            route,
            body,
            parsed,
        };
        match policy {
            Some(policy) => Ok(self.enforce(request, policy).await),
            None => self.pass_through(&request, first).await,
        }
    }

    /// Reads a request's body, which counts against the memory for requests until it is dropped.
    async fn read(self: &Arc<Self>, body: Body) -> Result<Bytes, Refusal> {
        let (mut chunks, mut upload) = (
            body.into_data_stream(),
            Upload {
                bytes: Vec::new(),
                proxy: self.clone(),
            },
        );
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|_| {
                Refusal::new(StatusCode::BAD_REQUEST, "the request could not be read")
            })?;
            let limit = self.config.max_request_bytes;
            if upload.bytes.len() + chunk.len() > limit.get() as usize {
                let message = format!("the request is larger than `max_request_bytes` ({limit})");
                return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
            }
            let busy = |_| {
                Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "requests in flight fill `max_held_bytes`",
                )
            };
            self.request_memory
                .try_acquire_many(chunk.len() as u32)
                .map_err(busy)?
                .forget();
            upload.bytes.extend_from_slice(&chunk);
        }
        upload.bytes.shrink_to_fit();
        Ok(Bytes::from_owner(upload))
    }

    async fn send(
        &self,
        request: &Incoming,
        position: usize,
    ) -> reqwest::Result<reqwest::Response> {
        self.client
            .execute(request.to(&self.config.upstreams[position], self.config.token.as_ref()))
            .await
    }

    async fn pass_through(&self, request: &Incoming, position: usize) -> Result<Response, Refusal> {
        let upstream = &self.config.upstreams[position].name.0;
        let failed = |why: &str| {
            tracing::warn!(%upstream, error = why, "passing through failed");
            Refusal::new(StatusCode::BAD_GATEWAY, format!("{upstream}: {why}"))
        };
        let response = self
            .send(request, position)
            .await
            .map_err(|_| failed("the provider could not be reached"))?;
        // The client would follow it, and take its key along.
        if response.status().is_redirection() && response.status() != StatusCode::NOT_MODIFIED {
            return Err(failed(
                "the provider redirects, and redirects are not followed",
            ));
        }
        self.metrics.count(upstream, "passed");
        let head = Head::of(&response);
        let mut response = head.with_body(Body::new(reqwest::Body::from(response)));
        respond::set(&mut response, "x-jsonheal-verdict", "passed");
        respond::set(&mut response, "x-jsonheal-upstream", upstream);
        Ok(response)
    }

    async fn enforce(self: Arc<Self>, request: Incoming, policy: Policy) -> Response {
        let (dialect, (model, is_stream)) = (request.route.dialect, request.model_and_streaming());
        let period = self
            .config
            .keep_alive
            .filter(|_| is_stream && dialect.has_keep_alives())
            .map(|period| *period);
        let mut verdict = self
            .first_released(request, policy, model, is_stream)
            .boxed();
        let Ok(outcome) = timeout(period.unwrap_or(Duration::MAX), &mut verdict).await else {
            let verdict = verdict.map(|outcome| outcome.map(|(_, stream)| stream));
            let body = KeepAlive::new(dialect, verdict, period.unwrap_or_default())
                .with_grace(Duration::ZERO);
            let headers = [
                ("content-type", dialect.stream_content_type()),
                ("x-jsonheal-verdict", "streaming"),
            ];
            return (headers, Body::from_stream(body)).into_response();
        };
        let (head, stream) = match outcome {
            Ok(released) => released,
            Err(failover) => return respond::failure(dialect, &failover),
        };
        let response = respond::with_trail(head.with_body(Body::empty()), stream.trail());
        let body = match is_stream {
            // A stream that is not held can still fail, and that becomes an error event.
            true => Body::from_stream(KeepAlive::new(
                dialect,
                ready(Ok(stream)),
                period.unwrap_or(Duration::MAX),
            )),
            false => Body::new(jsonheal::http::HealBody::from(stream)),
        };
        response.map(|_| body)
    }

    async fn first_released(
        self: Arc<Self>,
        request: Incoming,
        policy: Policy,
        model: String,
        is_stream: bool,
    ) -> Result<(Head, Released), Failover<reqwest::Error>> {
        let latest = Mutex::new(Head::default());
        let open = |&position: &usize| {
            self.send(&request, position).map(|response| {
                let response = response?;
                *latest.lock().unwrap_or_else(PoisonError::into_inner) = Head::of(&response);
                Ok(http::Response::from(response).into())
            })
        };

        let credential: Vec<_> = guard::keys(&request.head).collect();
        let chain = self.chains[&request.route.dialect].request(request.route.dialect, &policy);
        let chain = chain
            .with_credential(credential.join(&0))
            .with_model(&model);
        let stream = if is_stream {
            chain.stream(open).await?
        } else {
            chain.body(open).await?
        };
        Ok((
            latest.into_inner().unwrap_or_else(PoisonError::into_inner),
            stream,
        ))
    }
}

struct Upload {
    bytes: Vec<u8>,
    proxy: Arc<Proxy>,
}

impl AsRef<[u8]> for Upload {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Drop for Upload {
    fn drop(&mut self) {
        self.proxy.request_memory.add_permits(self.bytes.len());
    }
}
