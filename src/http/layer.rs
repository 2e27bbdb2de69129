//! The tower layer.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::ACCEPT_ENCODING;
use http::request::Parts;
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tokio::time::Instant;
use tower_layer::Layer;
use tower_service::Service;

use super::body::HealBody;
use super::error::{error_response, failed};
use super::heal::hold;
use crate::failover::Failover;
use crate::policy::Policy;
use crate::report::Verdict;
use crate::stream::opening::{Due, in_time};
use crate::wire::dialects::Dialect;

/// Heals the responses of a service that speaks a provider's API, by the policy that each request asks for.
///
/// The dialect comes from the request's path, unless the layer is [told](Self::with_dialect). A nested axum router
/// shortens that path, and with the `axum` feature the whole one is read. Other paths, and requests that want neither
/// JSON nor tools, pass untouched.
///
/// The policy's deadlines include the wait for the service's headers. A failover becomes a 502 in the dialect's error
/// shape, with the [`Rejection`](crate::Rejection) among its extensions, or the error event if text has already flowed.
/// A request whose schema cannot be enforced gets a 400.
///
/// ```
/// use axum::{Router, routing::post};
/// use jsonheal::{Policy, http::HealLayer};
///
/// # async fn forward() {}
/// let app: Router = Router::new().route("/v1/chat/completions", post(forward)).layer(HealLayer::new(Policy::default()));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct HealLayer {
    policy: Policy,
    dialect: Option<Dialect>,
    request_bytes: usize,
}

impl HealLayer {
    /// `policy` is what [`Policy::for_request`] starts from.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            dialect: None,
            request_bytes: 32 << 20,
        }
    }

    /// Takes every `POST` for a generating request in `dialect`, whatever its path.
    pub fn with_dialect(mut self, dialect: Dialect) -> Self {
        self.dialect = Some(dialect);
        self
    }

    fn dialect_of(&self, request: &Parts) -> Option<Dialect> {
        if request.method != Method::POST {
            return None;
        }
        #[cfg(feature = "axum")]
        if let Some(whole) = request.extensions.get::<axum::extract::OriginalUri>()
            && let Some(dialect) = self.dialect.or_else(|| Dialect::of_path(whole.path()))
        {
            return Some(dialect);
        }
        self.dialect
            .or_else(|| Dialect::of_path(request.uri.path()))
    }

    /// Sets the largest request that is read; a larger one gets a 413. 32 MiB by default.
    pub fn with_request_bytes(self, request_bytes: usize) -> Self {
        Self {
            request_bytes,
            ..self
        }
    }
}

impl<S> Layer<S> for HealLayer {
    type Service = HealService<S>;

    fn layer(&self, inner: S) -> Self::Service {
        HealService {
            inner,
            layer: self.clone(),
        }
    }
}

/// The service that [`HealLayer`] makes.
#[derive(Clone, Debug)]
pub struct HealService<S> {
    inner: S,
    layer: HealLayer,
}

impl<S, In, Out> Service<Request<In>> for HealService<S>
where
    S: Service<Request<In>, Response = Response<Out>, Future: Send> + Clone + Send + 'static,
    In: Body<Data: Send, Error: Into<Box<dyn std::error::Error + Send + Sync>>>
        + From<Bytes>
        + Send
        + 'static,
    Out: Body<Data = Bytes, Error: Send> + Send,
{
    type Response = Response<HealBody<Out>>;
    type Error = S::Error;
    type Future = BoxFuture<'static, Result<Self::Response, S::Error>>;

    fn poll_ready(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), S::Error>> {
        self.inner.poll_ready(cx)
    }

    fn call(&mut self, request: Request<In>) -> Self::Future {
        // It is this copy that was made ready.
        let fresh = self.clone();
        let Self { mut inner, layer } = std::mem::replace(self, fresh);
        Box::pin(async move {
            let (mut head, body) = request.into_parts();
            let Some(dialect) = layer.dialect_of(&head) else {
                let response = inner.call(Request::from_parts(head, body)).await?;
                return Ok(response.map(HealBody::untouched));
            };
            let body = match Limited::new(body, layer.request_bytes).collect().await {
                Ok(body) => body.to_bytes(),
                Err(cause) if cause.is::<LengthLimitError>() => {
                    let message =
                        format!("the request is larger than {} bytes", layer.request_bytes);
                    return Ok(error(dialect, StatusCode::PAYLOAD_TOO_LARGE, &message));
                }
                Err(_) => {
                    return Ok(error(
                        dialect,
                        StatusCode::BAD_REQUEST,
                        "the request could not be read",
                    ));
                }
            };
            let policy = match layer.policy.for_request(dialect, &body) {
                Ok(policy) => policy,
                Err(cause) if layer.policy.settings().observe_only.is_some() => {
                    tracing::warn!(%dialect, %cause, "the response is not observed");
                    None
                }
                Err(cause) => {
                    return Ok(error(dialect, StatusCode::BAD_REQUEST, &cause.to_string()));
                }
            };
            let Some(policy) = policy else {
                let response = inner.call(Request::from_parts(head, body.into())).await?;
                return Ok(response.map(HealBody::untouched));
            };
            head.headers
                .insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            let response = inner.call(Request::from_parts(head, body.into()));
            heal(response, dialect, &policy).await
        })
    }
}

async fn heal<B: Body<Data = Bytes>, E>(
    response: impl Future<Output = Result<Response<B>, E>>,
    dialect: Dialect,
    policy: &Policy,
) -> Result<Response<HealBody<B>>, E> {
    let (started, settings) = (Instant::now(), policy.settings());
    let holds = settings.observe_only.is_none();
    let due = Due::for_start(&settings.deadlines, started).filter(|_| holds);
    let response = match in_time(due, response).await {
        Ok(response) => response?,
        Err(timeout) => {
            return Ok(failed(dialect, &Failover::<()>::from(timeout)).map(HealBody::error));
        }
    };
    if !response.status().is_success() {
        return Ok(response.map(HealBody::untouched));
    }
    Ok(match hold(response, dialect, policy, Some(started)).await {
        Ok(response) if holds && response.body().report().verdict == Verdict::Pending => {
            response.map(HealBody::flowing)
        }
        Ok(response) => response.map(Into::into),
        Err(failover) => failed(dialect, &failover).map(HealBody::error),
    })
}

fn error<B: Body<Data = Bytes>>(
    dialect: Dialect,
    status: StatusCode,
    message: &str,
) -> Response<HealBody<B>> {
    error_response(dialect, status, message).map(HealBody::error)
}
