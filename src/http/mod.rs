//! Adapters for the `http`, `http-body` and tower crates.
//!
//! [`heal_response`] heals one response. [`HealLayer`] does that for every response of a service, with the policy that
//! each request asks for.

mod body;
mod layer;

pub use body::HealBody;
use bytes::Bytes;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, ETAG, RETRY_AFTER};
use http::{HeaderMap, Response};
use http_body::Body;
use http_body_util::BodyDataStream;
pub use layer::{HealLayer, HealService};

use crate::chain::Upstream;
use crate::failover::Failover;
use crate::policy::Policy;
use crate::reason::Reason;
use crate::report::Verdict;
use crate::stream::HealExt;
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
    let (mut head, body) = response.into_parts();
    let upstream = BodyDataStream::new(body);
    let healing = if is_stream(&head.headers) {
        HealExt::heal
    } else {
        HealExt::heal_body
    };
    let healing = healing(upstream, dialect, policy);
    if policy.settings().observe_only.is_some() {
        return Ok(Response::from_parts(head, healing.into()));
    }
    if head
        .headers
        .get(CONTENT_ENCODING)
        .is_some_and(|encoding| encoding != "identity")
    {
        return Err(Reason::WrongDialect
            .because("the response is compressed, and must be decompressed first")
            .into());
    }

    let healed = healing.verdict().await?;
    if healed.report().verdict != Verdict::Clean {
        for stale in [
            CONTENT_LENGTH.as_str(),
            ETAG.as_str(),
            "content-md5",
            "content-digest",
            "repr-digest",
        ] {
            head.headers.remove(stale);
        }
        head.headers.extend(
            healed
                .exact_length()
                .map(|length| (CONTENT_LENGTH, length.into())),
        );
    }
    head.extensions.insert(healed.report().clone());
    Ok(Response::from_parts(head, healed.into()))
}

fn is_stream(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|kind| {
        kind.as_bytes()
            .to_ascii_lowercase()
            .starts_with(b"text/event-stream")
    })
}

impl<B: Body<Data = Bytes>> From<Response<B>> for Upstream<BodyDataStream<B>> {
    fn from(response: Response<B>) -> Self {
        let (head, body) = response.into_parts();
        let retry_after = head
            .headers
            .get(RETRY_AFTER)
            .and_then(|value| value.to_str().ok());
        Self::new(head.status.as_u16(), BodyDataStream::new(body))
            .with_retry_after(retry_after.unwrap_or_default())
    }
}
