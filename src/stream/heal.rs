//! A response as a stream that yields its bytes once they are released.

use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::stream::FusedStream;
use futures::{Stream, TryStream};
use tokio::io::AsyncRead;
use tokio::time::Instant;
use tokio_util::io::ReaderStream;

use super::driver::{Driver, Hook, Step};
use super::observe::Observer;
use super::onlookers::{Items, Onlookers};
use super::pass::Passer;
use super::progress::Progress;
use crate::attempt::{Attempt, Watch};
use crate::failover::Failover;
use crate::gate::Gate;
use crate::head::Head;
use crate::healer::Preview;
use crate::limits::Deadlines;
use crate::policy::Policy;
use crate::report::{Report, Verdict};
use crate::wire::dialects::Dialect;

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
        HealStream::new(self, dialect, Gate::stream(dialect, policy), None)
    }

    /// Holds a provider's non-streaming body until it can be judged.
    fn heal_body(self, dialect: Dialect, policy: &Policy) -> HealStream<Self> {
        HealStream::new(self, dialect, Gate::body(dialect, policy), None)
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
/// Bytes come before the verdict only where the policy says so, with [`Release::Live`](crate::Release::Live),
/// [`Expect::Anything`](crate::Expect::Anything) or [`Policy::observe_only`]; a failover may then follow them.
#[must_use = "a stream does nothing unless it is polled"]
pub struct HealStream<S: TryStream> {
    state: State<S>,
    /// Bytes that were passed while the verdict was awaited.
    passed: Option<Bytes>,
    report: Report,
    dialect: Dialect,
    pub(crate) head: Option<Head>,
    pub(crate) trail: Vec<Attempt>,
    watch: Option<Watch>,
}

enum State<S: TryStream> {
    Holding(Box<Driver<S>>),
    Observing(Box<Observer<S>>),
    Passing(Passer<S>),
    Releasing {
        driver: Box<Driver<S>>,
        pieces: usize,
    },
    Done,
}

impl<S: TryStream<Ok = Bytes>> HealStream<S> {
    /// The deadlines count from `started`, or else from the first poll.
    pub(crate) fn new(
        upstream: S,
        dialect: Dialect,
        mut gate: Gate,
        started: Option<Instant>,
    ) -> Self {
        if gate.policy().settings().observe_only.is_some() {
            return Self::in_state(
                State::Observing(Box::new(Observer::new(upstream, gate))),
                dialect,
            );
        }
        if let Some(started) = started {
            // The driver looks at the gate next.
            let _ = gate.tick(started.into_std());
        }
        Self::in_state(
            State::Holding(Box::new(Driver::new(upstream, gate))),
            dialect,
        )
    }

    pub(crate) fn unjudged(
        upstream: S,
        dialect: Dialect,
        deadlines: &Deadlines,
        started: Instant,
    ) -> Self {
        let passer = Passer::new(upstream, deadlines, started);
        let mut stream = Self::in_state(State::Passing(passer), dialect);
        stream.report.verdict = Verdict::Passed;
        stream
    }

    fn in_state(state: State<S>, dialect: Dialect) -> Self {
        Self {
            state,
            passed: None,
            report: Report::default(),
            dialect,
            head: None,
            trail: Vec::new(),
            watch: None,
        }
    }

    /// Makes it an attempt of a chain.
    pub(crate) fn in_chain(mut self, watch: Watch, head: Head, hook_is_spent: bool) -> Self {
        if let State::Holding(driver) = &mut self.state {
            driver.candidate = Some(watch.candidate.clone());
            if hook_is_spent {
                driver.hook = Hook::Spent;
            }
        }
        self.head = Some(head);
        self.watch = Some(watch);
        self
    }

    /// The dialect that it is in.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The name of the candidate that won, in a [`Chain`](crate::Chain).
    pub fn candidate(&self) -> Option<&str> {
        self.trail.last().map(|attempt| &*attempt.candidate)
    }

    /// The head of that candidate's response. What it says of the body's length or digest is stale after healing.
    pub fn head(&self) -> Option<&Head> {
        self.head.as_ref()
    }

    /// Keeps `progress` up to date while the response is held.
    pub fn with_progress(self, progress: &Progress) -> Self {
        self.with_onlookers(|onlookers| onlookers.progress = Some(progress.clone()))
    }

    /// Calls `show` with a preview of the answer whenever more of it has been read.
    pub fn with_previews(self, show: impl Fn(Preview<'_>) + Send + Sync + 'static) -> Self {
        self.with_onlookers(|onlookers| onlookers.previews = Some(Arc::new(show)))
    }

    /// Also gives the answer's items, each as soon as it has closed. Call it before the first poll.
    pub fn with_items(self) -> (Self, Items) {
        let mut items = None;
        let stream = self.with_onlookers(|onlookers| items = Some(onlookers.add_items()));
        (
            stream,
            items.unwrap_or_else(|| Onlookers::default().add_items()),
        )
    }

    pub(crate) fn with_onlookers(mut self, change: impl FnOnce(&mut Onlookers)) -> Self {
        let (onlookers, gate) = match &mut self.state {
            State::Holding(driver) => (&mut driver.onlookers, &mut driver.gate),
            State::Observing(observer) => (&mut observer.onlookers, &mut observer.gate),
            State::Passing(_) | State::Releasing { .. } | State::Done => return self,
        };
        change(onlookers);
        onlookers.prepare(gate);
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
        let State::Releasing { driver, .. } = &self.state else {
            return None;
        };
        driver.gate.exact_length().map(|length| length as u64)
    }

    /// Whether all that has gone out is whole events, and more is being held.
    pub(super) fn is_holding(&self) -> bool {
        matches!(self.state, State::Holding(_))
    }

    /// Ready when there are bytes to send, or a verdict.
    pub(crate) fn poll_verdict(
        &mut self,
        cx: &mut Context<'_>,
    ) -> Poll<Result<(), Failover<S::Error>>> {
        let step = match &mut self.state {
            _ if self.passed.is_some() => return Poll::Ready(Ok(())),
            State::Holding(driver) => ready!(driver.poll(cx)),
            State::Observing(observer) => ready!(observer.poll(cx)),
            State::Passing(passer) => ready!(passer.poll(cx)),
            State::Releasing { .. } | State::Done => return Poll::Ready(Ok(())),
        };
        let mut outcome = match step {
            Step::Passed(bytes) => {
                self.passed = Some(bytes);
                if let Some(watch) = self.watch.as_ref().filter(|_| self.trail.is_empty()) {
                    self.trail.push(watch.attempt(self.report.clone()));
                }
                return Poll::Ready(Ok(()));
            }
            Step::Released => Ok(()),
            Step::Failed(failover) => Err(failover),
        };
        self.conclude(outcome.as_mut().err());
        Poll::Ready(outcome)
    }

    fn conclude(&mut self, failover: Option<&mut Failover<S::Error>>) {
        match (std::mem::replace(&mut self.state, State::Done), &failover) {
            (_, Some(failover)) => self.report = failover.report().clone(),
            (State::Holding(mut driver), None) => {
                self.report = driver.gate.take_report();
                self.state = State::Releasing { driver, pieces: 0 };
            }
            (State::Observing(mut observer), None) => self.report = observer.gate.take_report(),
            (State::Passing(_) | State::Releasing { .. } | State::Done, None) => {}
        }
        trace(&self.report, failover.as_deref());
        let Some(watch) = self.watch.take() else {
            return;
        };
        // This takes the place of what was noted when the first bytes were passed.
        self.trail.pop();
        self.trail.push(match failover.map(Failover::failure_mut) {
            Some(failure) => {
                failure.head.clone_from(&self.head);
                watch.fail(failure)
            }
            None => watch.end(self.report.clone()),
        });
    }
}

impl<S: TryStream> Drop for HealStream<S> {
    fn drop(&mut self) {
        let gate = match &mut self.state {
            State::Holding(driver) => &mut driver.gate,
            State::Observing(observer) => &mut observer.gate,
            State::Passing(_) | State::Releasing { .. } | State::Done => return,
        };
        if let Some(watch) = &mut self.watch {
            watch.cancel(gate.report().clone());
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
        let State::Releasing { driver, pieces } = &mut self.state else {
            return Poll::Ready(None);
        };
        *pieces += 1;
        if *pieces % PIECES_PER_YIELD == 0 {
            cx.waker().wake_by_ref();
            return Poll::Pending;
        }
        let piece = driver.gate.take_output();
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
