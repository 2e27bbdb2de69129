//! The `Stream` adapter: a thin driver of the gate.
//!
//! ```text
//! Holding ──verdict──► Releasing ──last piece──► Done
//!    └──────failover: one error, no bytes───────► Done
//! ```

mod attempt;
mod clock;
mod holding;
mod keep_alive;
mod progress;

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

pub use attempt::Attempt;
pub(crate) use attempt::{Observer, Watch};
use bytes::Bytes;
pub(crate) use clock::Clock;
use futures::stream::FusedStream;
use futures::{Stream, TryStream};
use holding::Step;
pub(crate) use holding::{Holding, HookUse};
pub use keep_alive::KeepAlive;
pub use progress::Progress;
use tokio::io::AsyncRead;
use tokio_util::io::ReaderStream;

use crate::failover::Failover;
use crate::gate::{Release, Shape};
use crate::policy::Policy;
use crate::report::{Report, Verdict};
use crate::wire::Dialect;

/// Releasing lets other tasks run after this many pieces.
const PIECES_PER_YIELD: usize = 64;

/// Adds healing to any `Stream<Item = Result<Bytes, E>>`.
///
/// ```
/// use futures::{TryStreamExt, stream};
/// use jsonheal::{Dialect, HealExt, Policy, Verdict};
///
/// # futures::executor::block_on(async {
/// let event = r#"data: {"choices":[{"delta":{"content":"Sure: {'a': 1}"},"finish_reason":"stop"}]}"#;
/// let upstream = stream::iter([Ok::<_, std::io::Error>(bytes::Bytes::from(event))]);
///
/// let healed = upstream.heal(Dialect::OpenAiChat, &Policy::default()).verdict().await?;
/// assert_eq!(healed.report().verdict, Verdict::Healed);
/// let released: Vec<_> = healed.try_collect().await?;
/// assert!(released[0].starts_with(br#"data: {"choices":[{"delta":{"content":"{\"a\": 1}"}"#));
/// # Ok::<(), jsonheal::Failover<_>>(()) }).unwrap();
/// ```
pub trait HealExt: TryStream<Ok = Bytes> + Sized {
    /// Holds a provider's event stream until it can be judged.
    fn heal(self, dialect: Dialect, policy: &Policy) -> HealStream<Self> {
        HealStream::new(Holding::new(self, dialect, policy, Shape::Stream), None)
    }

    /// Holds a provider's non-streaming body until it can be judged.
    fn heal_body(self, dialect: Dialect, policy: &Policy) -> HealStream<Self> {
        HealStream::new(Holding::new(self, dialect, policy, Shape::Body), None)
    }
}

impl<S: TryStream<Ok = Bytes>> HealExt for S {}

/// Makes an [`AsyncRead`] a source for [`HealExt`].
///
/// ```
/// # use jsonheal::{Dialect, HealExt, Policy};
/// let saved: &[u8] = b"data: [DONE]\n\n";
/// let stream = jsonheal::from_reader(saved).heal(Dialect::OpenAiChat, &Policy::default());
/// ```
pub fn from_reader<R: AsyncRead>(reader: R) -> ReaderStream<R> {
    ReaderStream::with_capacity(reader, 16 << 10)
}

/// A response that yields all its bytes, or one [`Failover`] and no bytes. Dropping it drops the upstream.
///
/// Bytes come before the verdict only where the policy says so, with [`Expect::Anything`](crate::Expect::Anything) or
/// [`Policy::observe_only`]; a failover may then follow them.
#[must_use = "a stream does nothing unless it is polled"]
pub struct HealStream<S: TryStream> {
    state: State<S>,
    /// Bytes that were passed while the verdict was awaited.
    passed: Option<Bytes>,
    report: Report,
    pub(crate) trail: Vec<Attempt>,
    watch: Option<Watch>,
}

enum State<S: TryStream> {
    Holding(Box<Holding<S>>),
    Releasing {
        release: Box<Release>,
        pieces: usize,
    },
    Done,
}

impl<S: TryStream<Ok = Bytes>> HealStream<S> {
    pub(crate) fn new(holding: Holding<S>, watch: Option<Watch>) -> Self {
        let state = State::Holding(Box::new(holding));
        Self {
            state,
            passed: None,
            report: Report::default(),
            trail: Vec::new(),
            watch,
        }
    }

    /// Keeps `progress` up to date while the response is held.
    pub fn with_progress(mut self, progress: &Progress) -> Self {
        if let State::Holding(holding) = &mut self.state {
            holding.progress = Some(progress.clone());
        }
        self
    }

    /// Waits until there are bytes to send, so that a gateway can hold back its status and headers.
    pub async fn verdict(mut self) -> Result<Self, Failover<S::Error>> {
        poll_fn(|cx| self.poll_verdict(cx)).await.map(|()| self)
    }

    /// The report. Its verdict is [`Verdict::Pending`] until there is one.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Every attempt that a [`Chain`](crate::Chain) made, this one last; empty for a lone stream.
    pub fn trail(&self) -> &[Attempt] {
        &self.trail
    }

    /// How many bytes are left to release, where that is known without rebuilding them.
    #[cfg(feature = "http")]
    pub(crate) fn exact_length(&self) -> Option<u64> {
        let State::Releasing { release, .. } = &self.state else {
            return None;
        };
        release.exact_length().map(|length| length as u64)
    }

    /// Whether all that has gone out is whole events, and more is being held.
    fn is_holding(&self) -> bool {
        matches!(&self.state, State::Holding(holding) if !holding.observes_only())
    }

    pub(crate) fn poll_verdict(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Failover<S::Error>>> {
        let (State::Holding(holding), None) = (&mut self.state, &self.passed) else {
            return Poll::Ready(Ok(()));
        };
        let outcome = match ready!(holding.poll(cx)) {
            Step::Passed(bytes) => {
                self.passed = Some(bytes);
                if self.trail.is_empty() {
                    self.trail.extend(
                        self.watch
                            .as_ref()
                            .map(|watch| watch.attempt(Report::default(), None)),
                    );
                }
                return Poll::Ready(Ok(()));
            }
            Step::Judged(outcome) => outcome,
        };

        match (std::mem::replace(&mut self.state, State::Done), &outcome) {
            (State::Holding(holding), Ok(())) => {
                let (release, report) = holding.gate.release();
                (self.state, self.report) = (
                    State::Releasing {
                        release: Box::new(release),
                        pieces: 0,
                    },
                    report,
                );
            }
            (_, Err(failover)) => self.report = failover.report().clone(),
            _ => {}
        }
        trace(&self.report, outcome.as_ref().err());
        if let Some(watch) = self.watch.take() {
            // This takes the place of what was noted when the first bytes were passed.
            self.trail.pop();
            self.trail.push(watch.end(
                self.report.clone(),
                outcome.as_ref().err().map(Failover::to_string),
            ));
        }
        Poll::Ready(outcome)
    }
}

impl<S: TryStream> Drop for HealStream<S> {
    fn drop(&mut self) {
        if let (Some(watch), State::Holding(holding)) = (&mut self.watch, &mut self.state) {
            watch.cancel(holding.gate.report());
        }
    }
}

fn trace<E>(report: &Report, failover: Option<&Failover<E>>) {
    let Report {
        verdict,
        bytes_read,
        bytes_held,
        ..
    } = *report;
    match (verdict, failover) {
        (Verdict::Failover(reason), _) => {
            let detail = failover.map(tracing::field::display);
            tracing::warn!(%verdict, %reason, blame = %reason.blame(), detail, bytes_read, "response judged");
        }
        _ => {
            tracing::debug!(%verdict, fixes = report.fixes.len(), bytes_read, bytes_held, "response judged")
        }
    }
}

impl<S: TryStream<Ok = Bytes>> Stream for HealStream<S> {
    type Item = Result<Bytes, Failover<S::Error>>;

    fn poll_next(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        ready!(self.poll_verdict(cx))?;
        if let Some(passed) = self.passed.take() {
            return Poll::Ready(Some(Ok(passed)));
        }
        let State::Releasing { release, pieces } = &mut self.state else {
            return Poll::Ready(None);
        };
        *pieces += 1;
        if *pieces % PIECES_PER_YIELD == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let piece = release.next_piece();
        if piece.is_none() {
            self.state = State::Done;
        }
        Poll::Ready(piece.map(Ok))
    }
}

impl<S: TryStream<Ok = Bytes>> FusedStream for HealStream<S> {
    fn is_terminated(&self) -> bool {
        matches!(self.state, State::Done)
    }
}

impl<S: TryStream> fmt::Debug for HealStream<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HealStream")
            .field("report", &self.report)
            .field("trail", &self.trail)
            .finish_non_exhaustive()
    }
}
