//! Passing every chunk on as it comes, while a gate judges a copy.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures::TryStream;

use super::driver::Step;
use super::onlookers::Onlookers;
use super::timer::now;
use crate::failover::Failover;
use crate::gate::{End, Gate};
use crate::reason::Reason;

pub(super) struct Observer<S> {
    pub gate: Gate,
    pub onlookers: Onlookers,
    upstream: Pin<Box<S>>,
}

impl<S: TryStream<Ok = Bytes>> Observer<S> {
    pub fn new(upstream: S, gate: Gate) -> Self {
        Self {
            gate,
            onlookers: Onlookers::default(),
            upstream: Box::pin(upstream),
        }
    }

    /// Only a broken connection fails the stream. The gate's own verdict goes to the policy's observer.
    pub fn poll(&mut self, cx: &mut Context<'_>) -> Poll<Step<S::Error>> {
        let error = match ready!(self.upstream.as_mut().try_poll_next(cx)) {
            Some(Ok(chunk)) => {
                let _ = self.gate.push(&chunk, now());
                self.onlookers.update(&mut self.gate);
                return Poll::Ready(Step::Passed(chunk));
            }
            Some(Err(error)) => Some(error),
            None => None,
        };
        let _ = self.gate.end(if error.is_some() {
            End::Broken
        } else {
            End::Closed
        });
        self.onlookers.update(&mut self.gate);
        let report = self.gate.report().clone();
        if let Some(observer) = &self.gate.policy().settings().observe_only {
            observer(&report);
        }
        Poll::Ready(match error {
            Some(error) => Step::Failed(Failover::new(
                Reason::broken_connection().with_report(report),
                Some(error),
            )),
            None => Step::Released,
        })
    }
}
