//! The tower layer.

use std::task::{Context, Poll};

use bytes::Bytes;
use futures::future::BoxFuture;
use http::header::{ACCEPT_ENCODING, CONTENT_TYPE};
use http::{HeaderValue, Method, Request, Response, StatusCode};
use http_body::Body;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use tower_layer::Layer;
use tower_service::Service;

use super::{HealBody, heal_response};
use crate::policy::Policy;
use crate::wire::dialects::Dialect;

/// Heals the responses of a service that speaks a provider's API, by the policy that each request asks for.
///
/// The dialect comes from the request's path. Other paths, and requests that want neither JSON nor tools, pass
/// untouched. A failover becomes a 502 in the dialect's error shape, with the [`Rejection`](crate::Rejection) among
/// its extensions, and a request whose schema cannot be enforced gets a 400.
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
    request_bytes: usize,
}

impl HealLayer {
    /// `policy` is what [`Policy::for_request`] starts from.
    pub fn new(policy: Policy) -> Self {
        Self {
            policy,
            request_bytes: 32 << 20,
        }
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
            let dialect =
                Dialect::of_path(request.uri().path()).filter(|_| request.method() == Method::POST);
            let Some(dialect) = dialect else {
                return Ok(inner.call(request).await?.map(HealBody::untouched));
            };

            let (mut head, body) = request.into_parts();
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
            if policy.is_some() {
                head.headers
                    .insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            }
            let response = inner.call(Request::from_parts(head, body.into())).await?;
            let Some(policy) = policy else {
                return Ok(response.map(HealBody::untouched));
            };
            Ok(heal_response(response, dialect, &policy)
                .await
                .unwrap_or_else(|failover| {
                    let mut response =
                        error(dialect, StatusCode::BAD_GATEWAY, &failover.to_string());
                    response
                        .extensions_mut()
                        .insert(failover.rejection().clone());
                    response
                }))
        })
    }
}

fn error<B: Body<Data = Bytes>>(
    dialect: Dialect,
    status: StatusCode,
    message: &str,
) -> Response<HealBody<B>> {
    let mut response = Response::new(HealBody::error(
        dialect.error_body(status.as_u16(), message),
    ));
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}
