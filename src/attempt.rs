//! The record of one try at a response.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::failure::Failure;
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
    /// The HTTP status, if a response came.
    pub status: Option<u16>,
    /// Whether it asked the model again about an earlier reply.
    pub is_reask: bool,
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

/// What a chain does about a failure, whenever that comes.
pub(crate) type OnFailure = Box<dyn FnOnce(&mut Failure) + Send + Sync>;

/// An attempt under way. The observers hear of it exactly once: when it ends, or as cancelled when this is dropped.
pub(crate) struct Watch {
    pub candidate: Arc<str>,
    pub started: Instant,
    pub status: Option<u16>,
    is_reask: bool,
    observers: [Option<Observer>; 2],
    on_failure: Option<OnFailure>,
    has_ended: bool,
}

impl Watch {
    pub fn start(
        candidate: Arc<str>,
        is_reask: bool,
        observers: [Option<Observer>; 2],
        on_failure: OnFailure,
    ) -> Self {
        Self {
            candidate,
            started: Instant::now(),
            status: None,
            is_reask,
            observers,
            on_failure: Some(on_failure),
            has_ended: false,
        }
    }

    /// The attempt as it stands.
    pub fn attempt(&self, report: Report) -> Attempt {
        Attempt {
            candidate: self.candidate.clone(),
            report,
            error: None,
            status: self.status,
            is_reask: self.is_reask,
            cancelled: false,
            elapsed: self.started.elapsed(),
        }
    }

    pub fn end(mut self, report: Report) -> Attempt {
        let attempt = self.attempt(report);
        self.announce(&attempt);
        attempt
    }

    pub fn fail(mut self, failure: &mut Failure) -> Attempt {
        failure
            .rejection
            .set_candidate(Some(self.candidate.clone()));
        if let Some(on_failure) = self.on_failure.take() {
            on_failure(failure);
        }
        let attempt = Attempt {
            error: Some(failure.rejection.to_string()),
            ..self.attempt(failure.rejection.report().clone())
        };
        self.announce(&attempt);
        attempt
    }

    pub fn cancel(&mut self, report: Report) {
        if !self.has_ended && !std::thread::panicking() {
            self.announce(&Attempt {
                cancelled: true,
                ..self.attempt(report)
            });
        }
    }

    fn announce(&mut self, attempt: &Attempt) {
        self.has_ended = true;
        tracing::debug!(%attempt, elapsed = ?attempt.elapsed, "attempt ended");
        for observer in self.observers.iter().flatten() {
            observer(attempt);
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.cancel(Report::default());
    }
}
