//! What opening a candidate gives.

use std::pin::pin;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::TryStream;

use crate::failover::Failover;
use crate::reason::Reason;

/// At most this much of the body of a 400 is kept to be sent back.
const MAX_ERROR_BODY: usize = 1 << 20;

/// A candidate's response: its body, and what its head said.
///
/// With the `http` feature, an `http::Response` converts into one.
#[derive(Debug)]
pub struct Upstream<S> {
    pub(super) body: S,
    status: u16,
    retry_after: Option<Duration>,
}

impl<S: TryStream<Ok = Bytes>> Upstream<S> {
    /// A response with this HTTP status.
    pub fn new(status: u16, body: S) -> Self {
        Self {
            body,
            status,
            retry_after: None,
        }
    }

    /// Adds the value of the `Retry-After` header, in seconds or as a date. Anything else is ignored.
    pub fn with_retry_after(self, header: &str) -> Self {
        let seconds = header
            .trim()
            .parse()
            .ok()
            .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
        let until_date = || {
            Some(
                httpdate::parse_http_date(header)
                    .ok()?
                    .duration_since(SystemTime::now())
                    .unwrap_or_default(),
            )
        };
        Self {
            retry_after: seconds.or_else(until_date),
            ..self
        }
    }

    /// The body of a successful response.
    pub(super) async fn into_success(self) -> Result<S, Failover<S::Error>> {
        let Self {
            body,
            status,
            retry_after,
        } = self;
        let reason = match status {
            200..300 => return Ok(body),
            400 | 413 | 422 => Reason::BadRequest,
            _ => Reason::HttpStatus,
        };
        let mut failover =
            Failover::from(reason.because(format!("the provider answered {status}")));
        failover.details_mut().retry_after = retry_after;
        if reason == Reason::BadRequest {
            let (mut body, mut bytes) = (pin!(body), Vec::new());
            while bytes.len() < MAX_ERROR_BODY
                && let Some(Ok(chunk)) =
                    std::future::poll_fn(|cx| body.as_mut().try_poll_next(cx)).await
            {
                bytes.extend_from_slice(&chunk);
            }
            failover.details_mut().refusal = Some((status, bytes.into()));
        }
        Err(failover)
    }
}
