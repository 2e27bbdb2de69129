//! Waking a task at a gate's deadline.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Instant;

use tokio::time::{Sleep, sleep_until};

use crate::gate::{Gate, Status};

/// The time on Tokio's clock, which tests can pause.
pub(crate) fn now() -> Instant {
    tokio::time::Instant::now().into_std()
}

/// It needs a runtime only once a deadline lies in the future.
#[derive(Default)]
pub(crate) struct Timer(Option<Pin<Box<Sleep>>>);

impl Timer {
    /// Ready when a deadline has made the gate stop reading.
    pub fn poll(&mut self, cx: &mut Context<'_>, gate: &mut Gate, now: Instant) -> Poll<()> {
        let mut deadline = gate.deadline();
        // An upstream that is always ready can use up the task's budget, so the timer alone would not be seen to fire.
        if deadline.is_none_or(|deadline| deadline <= now) {
            if gate.tick(now) != Status::Reading {
                return Poll::Ready(());
            }
            deadline = gate.deadline();
        }
        if let Some(deadline) = deadline.map(tokio::time::Instant::from_std) {
            let sleep = self
                .0
                .get_or_insert_with(|| Box::pin(sleep_until(deadline)));
            // A timer that fires early costs one poll, while moving it costs something for each token.
            if deadline < sleep.deadline() || sleep.is_elapsed() {
                sleep.as_mut().reset(deadline);
            }
            if sleep.as_mut().poll(cx).is_ready() {
                cx.waker().wake_by_ref();
            }
        }
        Poll::Pending
    }
}
