//! The one error of a stream or a chain.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;

use crate::attempt::Attempt;
use crate::reason::{Blame, Reason};
use crate::rejection::Rejection;
use crate::report::Report;

/// A response that was not released. `E` is the error type of the upstream.
///
/// `Display` and `Debug` leave out the upstream's own error, which often holds a URL with a key, and for that reason
/// it is not the [`source`](std::error::Error::source) either. Ask for it with [`upstream_error`](Self::upstream_error).
pub struct Failover<E>(Box<Details<E>>);

pub(crate) struct Details<E> {
    pub rejection: Rejection,
    pub upstream_error: Option<E>,
    pub refusal: Option<(u16, Bytes)>,
    pub retry_after: Option<Duration>,
    pub trail: Vec<Attempt>,
    pub hook_is_spent: bool,
}

impl<E> Failover<E> {
    pub(crate) fn new(rejection: Rejection, upstream_error: Option<E>) -> Self {
        Self(Box::new(Details {
            rejection,
            upstream_error,
            refusal: None,
            retry_after: None,
            trail: Vec::new(),
            hook_is_spent: false,
        }))
    }

    pub(crate) fn details_mut(&mut self) -> &mut Details<E> {
        &mut self.0
    }

    /// What was wrong, with the offset and the model's text.
    pub fn rejection(&self) -> &Rejection {
        &self.0.rejection
    }

    /// The kind of failure.
    pub fn reason(&self) -> Reason {
        self.0.rejection.reason()
    }

    /// Whose fault it was.
    pub fn blame(&self) -> Blame {
        self.reason().blame()
    }

    /// Whether the same request may well succeed if it is sent again, here or elsewhere.
    pub fn should_retry(&self) -> bool {
        !matches!(self.blame(), Blame::Request | Blame::Ours)
    }

    /// Whether this provider should be rested. A model's bad reply is no reason to.
    pub fn should_cool_down(&self) -> bool {
        self.blame() == Blame::Provider
    }

    /// How long the provider asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.0.retry_after
    }

    /// The finish reason, usage and sizes of the failed response.
    pub fn report(&self) -> &Report {
        self.0.rejection.report()
    }

    /// The upstream's own error, after a [`Reason::Transport`].
    pub fn upstream_error(&self) -> Option<&E> {
        self.0.upstream_error.as_ref()
    }

    /// Like [`upstream_error`](Self::upstream_error), by value.
    pub fn into_upstream_error(self) -> Option<E> {
        self.0.upstream_error
    }

    /// The status and body to send back as they are, when every candidate of a chain blamed the request.
    pub fn bad_request(&self) -> Option<(u16, &Bytes)> {
        self.0
            .refusal
            .as_ref()
            .map(|(status, body)| (*status, body))
    }

    /// Every attempt that a [`Chain`](crate::Chain) made; empty for a lone stream.
    pub fn trail(&self) -> &[Attempt] {
        &self.0.trail
    }
}

impl<E> From<Rejection> for Failover<E> {
    fn from(rejection: Rejection) -> Self {
        Self::new(rejection, None)
    }
}

impl<E> fmt::Display for Failover<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.trail.is_empty() {
            return self.0.rejection.fmt(f);
        }
        f.write_str("no candidate gave a usable reply")?;
        self.0
            .trail
            .iter()
            .try_for_each(|attempt| write!(f, "; {attempt}"))
    }
}

impl<E> fmt::Debug for Failover<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failover")
            .field("rejection", &self.0.rejection)
            .field("trail", &self.0.trail)
            .finish_non_exhaustive()
    }
}

impl<E> std::error::Error for Failover<E> {}
