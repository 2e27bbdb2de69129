//! The record of one try at a response.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::report::{Report, Verdict};

/// One try of one candidate of a [`Chain`](crate::Chain).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Attempt {
    /// The candidate's name.
    pub candidate: Arc<str>,
    /// Its verdict and usage. The verdict is [`Verdict::Pending`] if it was cancelled, or is streaming on unheld.
    pub report: Report,
    /// What was wrong, if it failed. It holds no model text.
    pub error: Option<String>,
    /// Whether the caller went away during it.
    pub cancelled: bool,
    /// The time from opening it to its verdict.
    pub elapsed: Duration,
}

impl fmt::Display for Attempt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.error, self.report.verdict) {
            (Some(error), _) => write!(f, "{}: {error}", self.candidate),
            (_, Verdict::Pending) if self.cancelled => write!(f, "{}: cancelled", self.candidate),
            (_, verdict) => write!(f, "{}: {verdict}", self.candidate),
        }
    }
}

pub(crate) type Observer = Arc<dyn Fn(&Attempt) + Send + Sync>;

/// An attempt under way. The observer hears of it exactly once: when it ends, or as cancelled when this is dropped.
pub(crate) struct Watch {
    candidate: Arc<str>,
    started: Instant,
    observer: Option<Observer>,
    has_ended: bool,
}

impl Watch {
    pub fn start(candidate: Arc<str>, observer: Option<Observer>) -> Self {
        Self {
            candidate,
            started: Instant::now(),
            observer,
            has_ended: false,
        }
    }

    /// The attempt as it stands.
    pub fn attempt(&self, report: Report, error: Option<String>) -> Attempt {
        Attempt {
            candidate: self.candidate.clone(),
            report,
            error,
            cancelled: false,
            elapsed: self.started.elapsed(),
        }
    }

    pub fn end(mut self, report: Report, error: Option<String>) -> Attempt {
        let attempt = self.attempt(report, error);
        self.announce(&attempt);
        attempt
    }

    pub fn cancel(&mut self, report: Report) {
        if !self.has_ended && !std::thread::panicking() {
            self.announce(&Attempt {
                cancelled: true,
                ..self.attempt(report, None)
            });
        }
    }

    fn announce(&mut self, attempt: &Attempt) {
        self.has_ended = true;
        tracing::debug!(%attempt, elapsed = ?attempt.elapsed, "attempt ended");
        if let Some(observer) = &self.observer {
            observer(attempt);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.cancel(Report::default());
    }
}
