//! The deadlines of one response, on one timer.

use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::time::{Instant, Sleep, sleep_until};

use crate::gate::Shape;
use crate::limits::Deadlines;
use crate::reason::Reason;
use crate::rejection::Rejection;

/// How long a stream whose terminator has come may take to close.
const LINGER: Duration = Duration::from_secs(1);

/// What a response is waiting for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Waiting {
    Tokens,
    Close,
    Usage,
    Hook,
}

pub(crate) struct Clock {
    deadlines: Deadlines,
    started: Instant,
    /// What was last seen, and when that was first seen.
    seen: (Waiting, usize),
    since: Instant,
    timer: Option<Pin<Box<Sleep>>>,
}

impl Clock {
    /// A clock that starts now, if there is any deadline.
    pub fn start(mut deadlines: Deadlines, shape: Shape) -> Option<Self> {
        // A body's first byte comes when all of it has been generated.
        deadlines.first_token.take_if(|_| shape == Shape::Body);
        (deadlines != Deadlines::default()).then(|| {
            let started = Instant::now();
            Self {
                deadlines,
                started,
                seen: (Waiting::Tokens, 0),
                since: started,
                timer: None,
            }
        })
    }

    pub fn drains(&self) -> bool {
        self.deadlines.drain.is_some()
    }

    /// Ready when the wait for a response to begin is over.
    pub fn poll_opening(&mut self, cx: &mut Context<'_>) -> Poll<Rejection> {
        self.poll(cx, Waiting::Tokens, 0)
    }

    /// Ready when a deadline has passed. `progress` is any count that grows with each token.
    pub(super) fn poll(
        &mut self,
        cx: &mut Context<'_>,
        waiting: Waiting,
        progress: usize,
    ) -> Poll<Rejection> {
        if std::mem::replace(&mut self.seen, (waiting, progress)) != (waiting, progress) {
            self.since = Instant::now();
        }
        let Deadlines {
            first_token,
            idle,
            total,
            drain,
        } = self.deadlines;
        let (wait, reason, name) = match waiting {
            Waiting::Tokens if progress == 0 => {
                (first_token, Reason::FirstTokenTimeout, "first_token")
            }
            Waiting::Tokens => (idle, Reason::IdleTimeout, "idle"),
            Waiting::Close => (Some(LINGER), Reason::IdleTimeout, "idle"),
            Waiting::Usage => (drain, Reason::IdleTimeout, "drain"),
            Waiting::Hook => (None, Reason::TotalTimeout, "total"),
        };
        let bounds = [
            (self.since, wait, reason, name),
            (self.started, total, Reason::TotalTimeout, "total"),
        ];
        let due = bounds.into_iter().filter_map(|(from, wait, reason, name)| {
            Some((from.checked_add(wait?)?, reason, name))
        });
        let Some((at, reason, name)) = due.min_by_key(|&(at, ..)| at) else {
            return Poll::Pending;
        };

        let timer = self.timer.get_or_insert_with(|| Box::pin(sleep_until(at)));
        if timer.deadline() != at {
            timer.as_mut().reset(at);
        }
        // An upstream that is always ready can use up the task's budget, and the timer would then never be seen to fire.
        if timer.as_mut().poll(cx).is_pending() && Instant::now() < at {
            return Poll::Pending;
        }
        Poll::Ready(reason.because(format!("`Deadlines::{name}` has passed")))
    }
}
