//! A response before its verdict: reading the upstream into the gate, then asking the hook if need be.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::TryStream;
use futures::future::BoxFuture;
use serde_json::Value;

use super::Progress;
use super::clock::{Clock, Waiting};
use crate::failover::Failover;
use crate::gate::{Gate, Match, Shape};
use crate::policy::Policy;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::wire::Dialect;

/// One poll reads at most this many chunks or about this many bytes, and then lets other tasks run.
const CHUNKS_PER_POLL: usize = 256;
const BYTES_PER_POLL: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum HookUse {
    Allowed,
    /// Allowed, but there are other candidates, so a value that does not fit the schema counts for nothing.
    OnlyIfFitting,
    Spent,
}

pub(crate) struct Holding<S: TryStream> {
    upstream: Option<Pin<Box<S>>>,
    upstream_error: Option<S::Error>,
    pub gate: Gate,
    policy: Policy,
    shape: Shape,
    /// `None` until the first poll.
    pub clock: Option<Option<Clock>>,
    pub progress: Option<Progress>,
    pub hook_use: HookUse,
    hook: Option<(BoxFuture<'static, Option<Value>>, Rejection)>,
}

pub(super) enum Step<E> {
    /// Bytes that go out before the verdict.
    Passed(Bytes),
    Judged(Result<(), Failover<E>>),
}

impl<S: TryStream<Ok = Bytes>> Holding<S> {
    pub fn new(upstream: S, dialect: Dialect, policy: &Policy, shape: Shape) -> Self {
        Self {
            upstream: Some(Box::pin(upstream)),
            upstream_error: None,
            gate: Gate::new(dialect, policy, shape),
            policy: policy.clone(),
            shape,
            clock: None,
            progress: None,
            hook_use: HookUse::Allowed,
            hook: None,
        }
    }

    pub fn observes_only(&self) -> bool {
        self.policy.0.observe_only.is_some()
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Step<S::Error>> {
        if self.observes_only() {
            return self.poll_observing(cx);
        }
        self.clock
            .get_or_insert_with(|| Clock::start(self.policy.0.deadlines, self.shape));
        if self.upstream.is_some() {
            let read = self.poll_upstream(cx);
            self.show_progress();
            if let Some(passed) = self.gate.take_passed() {
                return Poll::Ready(Step::Passed(passed));
            }
            if read.is_pending() {
                let timeout = ready!(self.poll_clock(cx));
                self.interrupt(timeout);
            }
        }
        let outcome = ready!(self.poll_verdict(cx));
        Poll::Ready(Step::Judged(outcome.map_err(|rejection| {
            let mut failover = Failover::new(rejection, self.upstream_error.take());
            failover.0.hook_is_spent = self.hook_use == HookUse::Spent;
            failover
        })))
    }

    /// Ready once the upstream has been dropped.
    fn poll_upstream(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let drains = self.clock.iter().flatten().any(Clock::drains);
        let (mut found, enough) = (Match::default(), self.gate.bytes_read() + BYTES_PER_POLL);
        for _ in 0..CHUNKS_PER_POLL {
            let Some(upstream) = &mut self.upstream else {
                return Poll::Ready(());
            };
            match ready!(upstream.as_mut().try_poll_next(cx)) {
                Some(Ok(chunk)) => self.gate.push(&chunk, &mut found),
                Some(Err(error)) => self.break_off(error),
                None => self.upstream = None,
            }
            if self.gate.is_settled() && !(drains && self.gate.can_drain()) {
                self.upstream = None;
            } else if self.gate.bytes_read() >= enough {
                break;
            }
        }
        if self.upstream.is_none() {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    #[cold]
    fn break_off(&mut self, error: S::Error) {
        self.upstream_error = (!self.gate.is_settled()).then_some(error);
        self.interrupt(Reason::broken_connection());
    }

    /// Stops reading. After the terminator, all that matters has come.
    fn interrupt(&mut self, rejection: Rejection) {
        self.upstream = None;
        if !self.gate.is_terminated() {
            self.gate.fail(rejection);
        }
    }

    fn poll_clock(&mut self, cx: &mut Context<'_>) -> Poll<Rejection> {
        let Some(Some(clock)) = &mut self.clock else {
            return Poll::Pending;
        };
        let waiting = match &self.gate {
            _ if self.hook.is_some() => Waiting::Hook,
            gate if gate.is_settled() => Waiting::Usage,
            gate if gate.is_terminated() => Waiting::Close,
            _ => Waiting::Tokens,
        };
        clock.poll(cx, waiting, self.gate.progress())
    }

    fn poll_verdict(&mut self, cx: &mut Context<'_>) -> Poll<Result<(), Rejection>> {
        if self.hook.is_none() {
            let Err(rejection) = self.gate.judge() else {
                return Poll::Ready(Ok(()));
            };
            let may_ask = self.hook_use != HookUse::Spent && self.gate.can_take_value();
            match may_ask.then(|| self.policy.ask_hook(&rejection)).flatten() {
                Some(call) => self.hook = Some((call, rejection)),
                None => return Poll::Ready(Err(rejection)),
            }
        }
        let value = match self.hook.as_mut().map(|(call, _)| call.as_mut().poll(cx)) {
            Some(Poll::Ready(value)) => value,
            _ => ready!(self.poll_clock(cx).map(|_| None)),
        };
        let must_fit =
            std::mem::replace(&mut self.hook_use, HookUse::Spent) == HookUse::OnlyIfFitting;
        let (_, rejection) = self.hook.take().expect("the hook was asked above");
        Poll::Ready(value.map_or(Err(rejection), |value| {
            self.gate.take_value(&value, must_fit)
        }))
    }

    /// Passes each chunk on, and judges a copy.
    fn poll_observing(&mut self, cx: &mut Context<'_>) -> Poll<Step<S::Error>> {
        let Some(upstream) = &mut self.upstream else {
            return Poll::Ready(Step::Judged(Ok(())));
        };
        let error = match ready!(upstream.as_mut().try_poll_next(cx)) {
            Some(Ok(chunk)) => {
                self.gate.push(&chunk, &mut Match::default());
                self.show_progress();
                return Poll::Ready(Step::Passed(chunk));
            }
            end => end.and_then(Result::err),
        };

        if error.is_some() {
            self.interrupt(Reason::broken_connection());
        }
        let _ = self.gate.judge();
        let report = self.gate.report();
        self.policy
            .0
            .observe_only
            .iter()
            .for_each(|observer| observer(&report));
        let failure = error.map(|error| {
            Failover::new(Reason::broken_connection().with_report(report), Some(error))
        });
        Poll::Ready(Step::Judged(failure.map_or(Ok(()), Err)))
    }

    fn show_progress(&self) {
        if let Some(progress) = &self.progress {
            progress.set(self.gate.bytes_read(), self.gate.progress());
        }
    }
}
