//! The wait for a response to begin, while no gate keeps the time.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use crate::limits::Deadlines;
use crate::reason::Reason;
use crate::rejection::Rejection;

#[derive(Clone, Copy)]
pub(crate) struct Due {
    pub at: Instant,
    reason: Reason,
}

impl Due {
    /// The first of the deadlines by which a response that was asked for at `started` must begin.
    pub fn for_start(deadlines: &Deadlines, started: Instant) -> Option<Self> {
        let all = [
            Self::after(started, deadlines.first_token, Reason::FirstTokenTimeout),
            Self::after(started, deadlines.start(), Reason::IdleTimeout),
            Self::after(started, deadlines.total, Reason::TotalTimeout),
        ];
        all.into_iter().flatten().min_by_key(|due| due.at)
    }

    pub fn after(from: Instant, wait: Option<Duration>, reason: Reason) -> Option<Self> {
        let at = from.checked_add(wait?)?;
        Some(Self { at, reason })
    }

    pub fn rejection(self) -> Rejection {
        let name = match self.reason {
            Reason::FirstTokenTimeout => "first_token",
            Reason::IdleTimeout => "idle",
            _ => "total",
        };
        self.reason
            .because(format!("`Deadlines::{name}` has passed"))
    }
}

/// It needs a timer only if something is due.
pub(crate) async fn in_time<F: Future>(
    due: Option<Due>,
    future: F,
) -> Result<F::Output, Rejection> {
    match due {
        Some(due) => timeout_at(due.at, future)
            .await
            .map_err(|_| due.rejection()),
        None => Ok(future.await),
    }
}
