//! Healing one `http::Response`.

use bytes::Bytes;
use http::Response;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, RETRY_AFTER};
use http_body::Body;
use http_body_util::BodyDataStream;
use tokio::time::Instant;

use super::body::HealBody;
use super::headers::{is_stream, remove_stale};
use crate::chain::upstream::Upstream;
use crate::failover::Failover;
use crate::gate::Gate;
use crate::policy::Policy;
use crate::reason::Reason;
use crate::report::Verdict;
use crate::stream::HealStream;
use crate::wire::dialects::Dialect;

/// Holds a response until its verdict, and gives it back with its [`Report`](crate::Report) among its extensions.
///
/// It is a stream if its `Content-Type` says so. A response that is no success comes back untouched. A compressed one
/// is a failover, so decompress it first.
///
/// ```
/// use http_body_util::{BodyExt, Full};
/// use jsonheal::{Dialect, Policy, http::heal_response};
///
/// # futures::executor::block_on(async {
/// let body = r#"{"choices":[{"message":{"content":"Sure: ['a']"},"finish_reason":"stop"}]}"#;
/// let response = http::Response::new(Full::from(body));
///
/// let healed = heal_response(response, Dialect::OpenAiChat, &Policy::default()).await?;
/// let length = healed.headers()["content-length"].clone();
/// assert_eq!(length, healed.collect().await?.to_bytes().len().to_string());
/// # Ok::<(), jsonheal::Failover<_>>(()) }).unwrap();
/// ```
pub async fn heal_response<B: Body<Data = Bytes>>(
    response: Response<B>,
    dialect: Dialect,
    policy: &Policy,
) -> Result<Response<HealBody<B>>, Failover<B::Error>> {
    if !response.status().is_success() {
        return Ok(response.map(HealBody::untouched));
    }
    Ok(hold(response, dialect, policy, None).await?.map(Into::into))
}

/// Holds a successful response until it has bytes to send, and mends its head.
pub(super) async fn hold<B: Body<Data = Bytes>>(
    response: Response<B>,
    dialect: Dialect,
    policy: &Policy,
    started: Option<Instant>,
) -> Result<Response<HealStream<BodyDataStream<B>>>, Failover<B::Error>> {
    let (mut head, body) = response.into_parts();
    let gate = if is_stream(&head.headers, dialect) {
        Gate::stream(dialect, policy)
    } else {
        Gate::body(dialect, policy)
    };
    let healing = HealStream::new(BodyDataStream::new(body), dialect, gate, started);
    if policy.settings().observe_only.is_some() {
        // A server stops reading a body at its stated length, and the observer must see the end.
        head.headers.remove(CONTENT_LENGTH);
        return Ok(Response::from_parts(head, healing));
    }
    let encoding = head.headers.get(CONTENT_ENCODING);
    if encoding.is_some_and(|encoding| encoding != "identity") {
        let detail = "the response is compressed, and must be decompressed first";
        return Err(Reason::WrongDialect.because(detail).into());
    }

    let healed = healing.verdict().await?;
    if healed.report().verdict != Verdict::Clean {
        remove_stale(&mut head.headers);
        if let Some(length) = healed.exact_length() {
            head.headers.insert(CONTENT_LENGTH, length.into());
        }
    }
    head.extensions.insert(healed.report().clone());
    Ok(Response::from_parts(head, healed))
}

impl<B: Body<Data = Bytes>> From<Response<B>> for Upstream<BodyDataStream<B>> {
    fn from(response: Response<B>) -> Self {
        let (head, body) = response.into_parts();
        let mut upstream = Self::new(head.status.as_u16(), BodyDataStream::new(body));
        let header = |name| head.headers.get(name)?.to_str().ok();
        if let Some(wait) = header(RETRY_AFTER.as_str()) {
            upstream = upstream.with_retry_after(wait);
        }
        if let Some(wait) = header("retry-after-ms") {
            upstream = upstream.with_retry_after_ms(wait);
        }
        upstream.head.headers = head.headers;
        upstream
    }
}
