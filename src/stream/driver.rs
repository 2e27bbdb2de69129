//! Reading an upstream into a gate, and then asking the hook if need be.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::TryStream;
use futures::future::BoxFuture;

use super::onlookers::Onlookers;
use super::timer::{Timer, now};
use crate::failover::Failover;
use crate::gate::{End, Gate, Status};
use crate::hook;

/// One poll reads at most this many chunks or about this many bytes, and then lets other tasks run.
const CHUNKS_PER_POLL: usize = 256;
const BYTES_PER_POLL: usize = 1 << 20;

pub(crate) struct Driver<S: TryStream> {
    pub gate: Gate,
    pub onlookers: Onlookers,
    pub hook: Hook,
    /// The name that the hook is told, in a chain.
    pub candidate: Option<Arc<str>>,
    /// It is dropped as soon as the gate wants no more.
    upstream: Option<Pin<Box<S>>>,
    upstream_error: Option<S::Error>,
    timer: Timer,
}

/// The repair hook is asked once for each request.
pub(crate) enum Hook {
    Unasked,
    Asking(BoxFuture<'static, Option<String>>),
    Spent,
}

pub(super) enum Step<E> {
    /// Bytes that go out before the verdict.
    Passed(Bytes),
    Released,
    Failed(Failover<E>),
}

impl<S: TryStream<Ok = Bytes>> Driver<S> {
    pub fn new(upstream: S, gate: Gate) -> Self {
        Self {
            gate,
            onlookers: Onlookers::default(),
            hook: Hook::Unasked,
            candidate: None,
            upstream: Some(Box::pin(upstream)),
            upstream_error: None,
            timer: Timer::default(),
        }
    }

    pub(super) fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Step<S::Error>> {
        if self.upstream.is_some() {
            let read = self.poll_upstream(cx);
            self.onlookers.update(&mut self.gate);
            if read.is_ready() {
                self.upstream = None;
            }
        }
        // What flowed before a fault goes out before the fault does.
        if self.gate.status() != Status::Released
            && let Some(passed) = self.gate.take_output()
        {
            return Poll::Ready(Step::Passed(passed));
        }
        if self.upstream.is_some() {
            return Poll::Pending;
        }
        ready!(self.poll_hook(cx));
        // This ends the stream of items.
        std::mem::take(&mut self.onlookers).update(&mut self.gate);
        let Some(rejection) = self.gate.rejection() else {
            return Poll::Ready(Step::Released);
        };
        let mut failover = Failover::new(rejection.clone(), self.upstream_error.take());
        failover.details_mut().hook_is_spent = matches!(self.hook, Hook::Spent);
        Poll::Ready(Step::Failed(failover))
    }

    /// Ready when the gate wants no more.
    fn poll_upstream(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        let Some(upstream) = &mut self.upstream else {
            return Poll::Ready(());
        };
        let (now, enough) = (now(), self.gate.bytes_read() + BYTES_PER_POLL);
        for _ in 0..CHUNKS_PER_POLL {
            let status = match upstream.as_mut().try_poll_next(cx) {
                Poll::Ready(Some(Ok(chunk))) => self.gate.push(&chunk, now),
                Poll::Ready(Some(Err(error))) => {
                    self.upstream_error = Some(error);
                    self.gate.end(End::Broken)
                }
                Poll::Ready(None) => self.gate.end(End::Closed),
                Poll::Pending => return self.timer.poll(cx, &mut self.gate, now),
            };
            if status != Status::Reading {
                return Poll::Ready(());
            }
            if self.gate.bytes_read() >= enough {
                break;
            }
        }
        if self.gate.policy().settings().deadlines.is_any_set()
            && self.timer.poll(cx, &mut self.gate, now).is_ready()
        {
            return Poll::Ready(());
        }
        cx.waker().wake_by_ref();
        Poll::Pending
    }

    fn poll_hook(&mut self, cx: &mut Context<'_>) -> Poll<()> {
        if let (Hook::Unasked, Some(rejection)) = (&self.hook, self.gate.rejection())
            && self.gate.is_repairable()
        {
            let settings = self.gate.policy().settings();
            let limit = settings.deadlines.hook(self.gate.elapsed(now()));
            if let Some(call) = hook::ask(
                settings.repair.as_ref(),
                rejection,
                self.candidate.clone(),
                limit,
            ) {
                self.hook = Hook::Asking(call);
            }
        }
        if let Hook::Asking(call) = &mut self.hook {
            let json = ready!(call.as_mut().poll(cx));
            self.hook = Hook::Spent;
            if let Some(json) = json {
                // The caller looks at the gate next.
                let _ = self.gate.repair(&json);
            }
        }
        Poll::Ready(())
    }
}
