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

impl<F, S> KeepAlive<F, S>
where
    F: Future<Output = Result<HealStream<S>, Failover<S::Error>>>,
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
        }
    }

    /// Sends the first comment after `grace`, instead of after one period.
    pub fn with_grace(self, grace: Duration) -> Self {
        Self { grace, ..self }
    }

    fn poll_response(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Bytes, Failover<S::Error>>>> {
        if let State::Awaiting(verdict) = &mut self.state {
            self.state = State::Streaming(Box::new(std::task::ready!(verdict.as_mut().poll(cx))?));
        }
        match &mut self.state {
            State::Streaming(stream) => stream.poll_next_unpin(cx),
            _ => Poll::Ready(None),
        }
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

impl<F, S> Stream for KeepAlive<F, S>
where
    F: Future<Output = Result<HealStream<S>, Failover<S::Error>>>,
    S: TryStream<Ok = Bytes>,
{
    type Item = Result<Bytes, Infallible>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let bytes = match self.poll_response(cx) {
            Poll::Pending => return self.poll_comment(cx).map(|comment| Some(Ok(comment))),
            Poll::Ready(None) => return Poll::Ready(None),
            // A byte-order mark is one only at the very start.
            Poll::Ready(Some(Ok(bytes))) if self.sent == Sent::Comments => {
                bytes.slice_ref(strip_bom(&bytes))
            }
            Poll::Ready(Some(Ok(bytes))) => bytes,
            Poll::Ready(Some(Err(failover))) => {
                self.state = State::Done;
                self.dialect.error_event(&failover.to_string())
            }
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
