//! Comments that keep a silent connection open while a response is held.

use std::convert::Infallible;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStream};
use tokio::time::{Instant, Sleep, sleep_until};

use super::heal::HealStream;
use crate::failover::Failover;
use crate::wire::dialects::Dialect;
use crate::wire::format::Shape;
use crate::wire::framing::strip_bom;

/// A response body for headers that have already gone out: comments while the verdict is awaited, then the released
/// stream, or the dialect's own error event. Gemini's SDKs break on comments, so its streams get none.
///
/// ```
/// # use std::time::Duration;
/// # use jsonheal::{Dialect, HealExt, KeepAlive, Policy};
/// # let upstream = jsonheal::from_reader(&b""[..]);
/// let verdict = upstream.heal(Dialect::Anthropic, &Policy::default()).verdict();
/// let body = KeepAlive::new(Dialect::Anthropic, verdict, Duration::from_secs(15));
/// ```
#[must_use = "a stream does nothing unless it is polled"]
pub struct KeepAlive<F, S: TryStream> {
    dialect: Dialect,
    state: State<F, S>,
    grace: Duration,
    period: Duration,
    timer: Option<Pin<Box<Sleep>>>,
    sent: Sent,
    relays: bool,
}

enum State<F, S: TryStream> {
    Awaiting(Pin<Box<F>>),
    Streaming(Box<HealStream<S>>),
    Done,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Sent {
    Nothing,
    Comments,
    Events,
}

impl<F, S, E> KeepAlive<F, S>
where
    F: Future<Output = Result<HealStream<S>, Failover<E>>>,
    S: TryStream<Ok = Bytes>,
{
    /// Awaits `verdict`, from [`HealStream::verdict`] or a [`Chain`](crate::Chain), and sends a comment after each
    /// `period` of silence. It needs a Tokio runtime with its timer.
    pub fn new(dialect: Dialect, verdict: F, period: Duration) -> Self {
        let period = period.max(Duration::from_millis(1));
        Self {
            dialect,
            state: State::Awaiting(Box::pin(verdict)),
            grace: period,
            period,
            timer: None,
            sent: Sent::Nothing,
            relays: false,
        }
    }

    /// Sends the first comment after `grace`, instead of after one period.
    pub fn with_grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    /// Makes a failure end in the provider's own words, where a client may see them.
    #[cfg(feature = "http")]
    pub(crate) fn relaying(self) -> Self {
        Self {
            relays: true,
            ..self
        }
    }

    fn poll_response(&mut self, cx: &mut Context<'_>) -> Poll<Option<Bytes>> {
        if let State::Awaiting(verdict) = &mut self.state {
            match std::task::ready!(verdict.as_mut().poll(cx)) {
                Ok(stream) => self.state = State::Streaming(Box::new(stream)),
                Err(failover) => return Poll::Ready(Some(self.fail(&failover))),
            }
        }
        let State::Streaming(stream) = &mut self.state else {
            return Poll::Ready(None);
        };
        let next = std::task::ready!(stream.poll_next_unpin(cx));
        Poll::Ready(next.map(|bytes| bytes.unwrap_or_else(|failover| self.fail(&failover))))
    }

    /// Ends the stream, and gives its last bytes.
    fn fail<Cause>(&mut self, failover: &Failover<Cause>) -> Bytes {
        self.state = State::Done;
        let (failure, reason) = (failover.failure(), failover.reason());
        if self.relays {
            if let Some(substitute) = &failure.substitute {
                return substitute.clone();
            }
            if let Some(error) = failure.public_error().filter(|error| !error.is_empty()) {
                let status = failure.status().filter(|&status| status >= 400);
                return self.dialect.relayed_error(
                    status.unwrap_or(failure.own_status()),
                    error,
                    Shape::Stream,
                );
            }
        }
        self.dialect.error(
            failure.own_status(),
            reason.into(),
            &failover.to_string(),
            Shape::Stream,
        )
    }

    fn poll_comment(&mut self, cx: &mut Context<'_>) -> Poll<Bytes> {
        let is_between_events =
            !matches!(&self.state, State::Streaming(stream) if !stream.is_holding());
        let wait = if self.sent == Sent::Nothing {
            self.grace
        } else {
            self.period
        };
        let comment = self
            .dialect
            .format()
            .framing()
            .keep_alive(self.sent == Sent::Events);
        let (true, Some(comment), Some(due)) =
            (is_between_events, comment, Instant::now().checked_add(wait))
        else {
            return Poll::Pending;
        };
        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(due)));
        std::task::ready!(timer.as_mut().poll(cx));
        self.timer = None;
        if self.sent == Sent::Nothing {
            self.sent = Sent::Comments;
        }
        Poll::Ready(Bytes::from_static(comment))
    }
}

impl<F, S, E> Stream for KeepAlive<F, S>
where
    F: Future<Output = Result<HealStream<S>, Failover<E>>>,
    S: TryStream<Ok = Bytes>,
{
    type Item = Result<Bytes, Infallible>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let bytes = match self.poll_response(cx) {
            Poll::Pending => return self.poll_comment(cx).map(|comment| Some(Ok(comment))),
            Poll::Ready(None) => return Poll::Ready(None),
            // A byte-order mark is one only at the very start.
            Poll::Ready(Some(bytes)) if self.sent == Sent::Comments => {
                bytes.slice_ref(strip_bom(&bytes))
            }
            Poll::Ready(Some(bytes)) => bytes,
        };
        self.sent = Sent::Events;
        self.timer = None;
        Poll::Ready(Some(Ok(bytes)))
    }
}

impl<F, S: TryStream> fmt::Debug for KeepAlive<F, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("KeepAlive")
            .field("dialect", &self.dialect)
            .field("period", &self.period)
            .finish_non_exhaustive()
    }
}
