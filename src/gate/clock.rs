//! The deadlines of one response. The time is always an argument.

use std::time::{Duration, Instant};

use crate::limits::Deadlines;
use crate::reason::Reason;
use crate::rejection::Rejection;

/// How long a stream may take to close after its terminator. Waiting lets its connection be used again.
const CLOSE: Duration = Duration::from_secs(1);
/// How long a stream may take to bring its usage or an error, after the last finish reason.
const TRAILER: Duration = Duration::from_secs(5);

/// What a response is waiting for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Wait {
    /// The next token, after this much progress.
    Token(usize),
    Trailer,
    Close,
    /// The usage of a response that has failed.
    Usage,
}

pub(super) struct Clock {
    deadlines: Deadlines,
    has_deadlines: bool,
    pub started: Instant,
    wait: Wait,
    /// When that wait began.
    since: Instant,
}

/// A deadline, and the rejection that passing it gives.
#[derive(Clone, Copy)]
pub(super) struct Deadline {
    pub at: Instant,
    reason: Reason,
    name: &'static str,
}

impl Deadline {
    pub fn rejection(self) -> Rejection {
        self.reason
            .because(format!("`Deadlines::{}` has passed", self.name))
    }
}

impl Clock {
    pub fn start(deadlines: Deadlines, now: Instant) -> Self {
        Self {
            deadlines,
            has_deadlines: deadlines.is_any_set(),
            started: now,
            wait: Wait::Token(0),
            since: now,
        }
    }

    #[inline]
    pub fn has_deadlines(&self) -> bool {
        self.has_deadlines
    }

    #[inline]
    pub fn note(&mut self, wait: Wait, now: Instant) {
        if self.wait != wait {
            self.wait = wait;
            self.since = now;
        }
    }

    pub fn next(&self) -> Option<Deadline> {
        let Deadlines {
            first_token,
            idle,
            total,
            drain,
        } = self.deadlines;
        // A caller that sets no deadline may have no timer, so nothing is put off to a later time.
        let has_timer = self.has_deadlines;
        let (wait, reason, name) = match self.wait {
            Wait::Token(0) if first_token.is_some() => {
                (first_token, Reason::FirstTokenTimeout, "first_token")
            }
            Wait::Token(_) => (idle, Reason::IdleTimeout, "idle"),
            Wait::Trailer => (has_timer.then_some(TRAILER), Reason::IdleTimeout, "idle"),
            Wait::Close => (
                Some(if has_timer { CLOSE } else { Duration::ZERO }),
                Reason::IdleTimeout,
                "idle",
            ),
            Wait::Usage => (drain, Reason::IdleTimeout, "drain"),
        };
        let after = |from: Instant, wait: Option<Duration>, reason, name| {
            Some(Deadline {
                at: from.checked_add(wait?)?,
                reason,
                name,
            })
        };
        let deadlines = [
            after(self.since, wait, reason, name),
            after(self.started, total, Reason::TotalTimeout, "total"),
        ];
        deadlines
            .into_iter()
            .flatten()
            .min_by_key(|deadline| deadline.at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn idle_also_bounds_a_silent_start() {
        let now = Instant::now();
        let clock = Clock::start(Deadlines::default().idle(SECOND), now);
        assert_eq!(clock.next().map(|deadline| deadline.at), Some(now + SECOND));
    }

    #[test]
    fn only_progress_puts_a_deadline_off_and_never_past_the_total() {
        let now = Instant::now();
        let mut clock = Clock::start(Deadlines::default().idle(3 * SECOND).total(7 * SECOND), now);
        for (progress, second, due) in [(1, 1, 4), (1, 2, 4), (2, 3, 6), (3, 5, 7)] {
            clock.note(Wait::Token(progress), now + second * SECOND);
            assert_eq!(
                clock.next().map(|deadline| deadline.at),
                Some(now + due * SECOND)
            );
        }
    }
}
