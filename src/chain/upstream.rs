//! What opening a candidate gives.

use std::future::poll_fn;
use std::pin::pin;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::TryStream;
use tokio::time::Instant;

use crate::head::Head;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::stream::opening::{Due, in_time};
use crate::wire::error::error_status;

/// At most this much of the body of an error is kept.
const MAX_ERROR_BODY: usize = 1 << 20;
/// Where there are deadlines, the body of an error gets this long. Its status has already said the most.
const ERROR_BODY_TIME: Duration = Duration::from_secs(2);

/// A candidate's response: its body, and what its head said.
///
/// With the `http` feature, an `http::Response` converts into one.
#[derive(Debug)]
pub struct Upstream<S> {
    pub(crate) head: Head,
    pub(crate) body: S,
}

impl<S: TryStream<Ok = Bytes>> Upstream<S> {
    /// A response with this HTTP status.
    pub fn new(status: u16, body: S) -> Self {
        let head = Head {
            status,
            ..Head::default()
        };
        Self { head, body }
    }

    /// Adds the value of the `Retry-After` header, in seconds or as a date. Anything else is ignored.
    pub fn with_retry_after(mut self, header: &str) -> Self {
        let until_date = || {
            let date = httpdate::parse_http_date(header).ok()?;
            Some(date.duration_since(SystemTime::now()).unwrap_or_default())
        };
        self.head.retry_after = self
            .head
            .retry_after
            .or(seconds(header))
            .or_else(until_date);
        self
    }

    /// Adds the value of the `retry-after-ms` header, which counts before `Retry-After`.
    pub fn with_retry_after_ms(mut self, header: &str) -> Self {
        let wait = seconds(header).map(|thousandfold| thousandfold / 1000);
        self.head.retry_after = wait.or(self.head.retry_after);
        self
    }
}

fn seconds(number: &str) -> Option<Duration> {
    Duration::try_from_secs_f64(number.trim().parse().ok()?).ok()
}

/// Reads the body of a response that is no success.
pub(super) async fn read_error<S: TryStream<Ok = Bytes>>(
    status: u16,
    body: S,
    due: Option<Due>,
) -> Rejection {
    let soon = Due::after(Instant::now(), Some(ERROR_BODY_TIME), Reason::IdleTimeout);
    let due = due
        .zip(soon)
        .map(|(due, soon)| std::cmp::min_by_key(due, soon, |due| due.at));
    let (mut body, mut bytes) = (pin!(body), Vec::new());
    let read = async {
        while bytes.len() < MAX_ERROR_BODY
            && let Some(Ok(chunk)) = poll_fn(|cx| body.as_mut().try_poll_next(cx)).await
        {
            bytes.extend_from_slice(&chunk);
        }
    };
    // A body that stalls is taken as far as it came.
    let _ = in_time(due, read).await;
    error_status(status, bytes.into())
}
