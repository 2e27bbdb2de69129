//! How much a reply may hold, and how long it may take.

use std::time::Duration;

/// Bounds on one reply. Passing one is a prompt failover that names it.
///
/// ```
/// # use jsonheal::{Limits, Policy, Finish, Reason};
/// let policy = Policy::default().with_limits(Limits::default().depth(2));
/// assert_eq!(policy.heal("[[[1]]]", Finish::Stop).unwrap_err().reason(), Reason::TooDeep);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) held_bytes: usize,
    pub(crate) event_bytes: usize,
    pub(crate) depth: usize,
    pub(crate) whitespace_run: usize,
    pub(crate) prose_bytes: Option<usize>,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self {
        held_bytes: 64 << 20,
        event_bytes: 16 << 20,
        depth: 512,
        whitespace_run: 8 << 10,
        prose_bytes: None,
    };

    /// The memory that one response may keep alive, and the longest plain text. 64 MiB by default.
    pub fn held_bytes(self, held_bytes: usize) -> Self {
        Self { held_bytes, ..self }
    }

    /// The size of one event of a stream. 16 MiB by default.
    pub fn event_bytes(self, event_bytes: usize) -> Self {
        Self {
            event_bytes,
            ..self
        }
    }

    /// How deep a value may nest. 512 by default.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// After this much white space in a row, a stream is dropped and judged as cut off. 8 KiB by default.
    pub fn whitespace_run(self, whitespace_run: usize) -> Self {
        Self {
            whitespace_run,
            ..self
        }
    }

    /// Gives up on a stream that has this much text outside reasoning, and no value begun. Off by default.
    pub fn prose_bytes(self, prose_bytes: usize) -> Self {
        Self {
            prose_bytes: Some(prose_bytes),
            ..self
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Bounds on waiting. None is set by default; setting one needs a Tokio runtime with its timer.
///
/// Answer text, reasoning and tool arguments are progress. Pings and comments are not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Deadlines {
    pub(crate) first_token: Option<Duration>,
    pub(crate) idle: Option<Duration>,
    pub(crate) total: Option<Duration>,
    pub(crate) drain: Option<Duration>,
}

impl Deadlines {
    /// The wait for a stream's first token or a body's first byte, and for the repair hook. In a
    /// [`Chain`](crate::Chain) it includes opening the candidate.
    pub fn first_token(self, wait: Duration) -> Self {
        Self {
            first_token: Some(wait),
            ..self
        }
    }

    /// The wait between two tokens of a stream, or two chunks of a body. It stands in for
    /// [`first_token`](Self::first_token) if that is not set.
    pub fn idle(self, wait: Duration) -> Self {
        Self {
            idle: Some(wait),
            ..self
        }
    }

    /// The wait for the verdict, the repair hook included.
    pub fn total(self, wait: Duration) -> Self {
        Self {
            total: Some(wait),
            ..self
        }
    }

    #[inline]
    pub(crate) fn is_any_set(&self) -> bool {
        self.first_token.is_some()
            || self.idle.is_some()
            || self.total.is_some()
            || self.drain.is_some()
    }

    /// How long a reply may take to begin.
    pub(crate) fn start(&self) -> Option<Duration> {
        self.first_token.or(self.idle)
    }

    /// How long the hook may take, when `spent` of the total is gone.
    pub(crate) fn hook(&self, spent: Duration) -> Option<Duration> {
        let left = self.total.map(|total| total.saturating_sub(spent));
        self.start().into_iter().chain(left).min()
    }

    /// After an early failover, reads on for this long to learn the usage, instead of dropping the upstream at once.
    pub fn drain(self, wait: Duration) -> Self {
        Self {
            drain: Some(wait),
            ..self
        }
    }
}
