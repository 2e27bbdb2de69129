//! Passing a response on unjudged, within its deadlines.

use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use bytes::Bytes;
use futures::TryStream;
use tokio::time::{Instant, Sleep, sleep_until};

use super::driver::Step;
use super::opening::Due;
use crate::failover::Failover;
use crate::limits::Deadlines;
use crate::reason::Reason;

pub(super) struct Passer<S> {
    upstream: Pin<Box<S>>,
    idle: Option<Duration>,
    due: Option<Due>,
    timer: Option<Pin<Box<Sleep>>>,
}

impl<S: TryStream<Ok = Bytes>> Passer<S> {
    pub fn new(upstream: S, deadlines: &Deadlines, started: Instant) -> Self {
        Self {
            upstream: Box::pin(upstream),
            idle: deadlines.idle,
            due: Due::for_start(deadlines, started),
            timer: None,
        }
    }

    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Step<S::Error>> {
        Poll::Ready(match self.upstream.as_mut().try_poll_next(cx) {
            Poll::Ready(Some(Ok(chunk))) => {
                self.due = Due::after(Instant::now(), self.idle, Reason::IdleTimeout);
                Step::Passed(chunk)
            }
            Poll::Ready(Some(Err(error))) => {
                Step::Failed(Failover::new(Reason::broken_connection(), Some(error)))
            }
            Poll::Ready(None) => Step::Released,
            Poll::Pending => {
                let Some(due) = self.due else {
                    return Poll::Pending;
                };
                let timer = self
                    .timer
                    .get_or_insert_with(|| Box::pin(sleep_until(due.at)));
                if timer.deadline() != due.at {
                    timer.as_mut().reset(due.at);
                }
                ready!(timer.as_mut().poll(cx));
                Step::Failed(due.rejection().into())
            }
        })
    }
}
